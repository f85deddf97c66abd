//! What a `wait` or `assert` step demands.

use std::fmt;

use super::{Expr, MetricQuery, Query};
use crate::model::Json;

/// A compiled condition on the objects that a query selects, in one state of the world.
#[derive(Clone, Debug)]
pub struct Assertion {
    pub query: Query,
    /// What its objects are the series of, if it is about a metric.
    pub metric: Option<MetricQuery>,
    pub that: Option<Expr>,
    /// Part of an object, which each selected object must contain.
    pub matches: Option<Json>,
    pub count: Count,
    /// Whether no object may fit `that` and `matches`, where otherwise all must.
    pub absent: bool,
    /// Whether `count` was written with a `min` of 0, or as 0.
    pub may_be_empty: bool,
}

impl Assertion {
    /// Whether it tests the objects that a selector picks, and would hold if that picked none.
    pub fn needs_subjects(&self) -> bool {
        let tests = self.that.is_some() || self.matches.is_some();
        self.query.selection.selector.is_some() && !self.may_be_empty && (tests || !self.absent)
    }
}

/// How many objects a `for` may select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub min: usize,
    pub max: Option<usize>,
}

impl Count {
    pub fn allows(self, count: usize) -> bool {
        (self.min..=self.max.unwrap_or(usize::MAX)).contains(&count)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.max {
            None => write!(f, "at least {}", self.min),
            Some(max) if max == self.min => max.fmt(f),
            Some(max) => write!(f, "{} to {max}", self.min),
        }
    }
}
