//! Health entries and links, checked and compiled. Together they say what can cause what.

mod spec;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::spec::{HealthSpec, LinkSpec, Links, Rank, SharedBlame};
use super::{Binding, CompileError, Expr, Join, Query, Selection, Source, Template};

type Vars = BTreeMap<String, Value>;

fn expr(query: &Query, key: &str, source: &Option<Source>) -> Result<Option<Expr>, CompileError> {
    source.as_ref().map(|source| query.expr(key, source)).transpose()
}

fn template(
    query: &Query,
    key: &str,
    text: &Option<String>,
) -> Result<Option<Template>, CompileError> {
    let compiled = text.as_ref().map(|text| Template::compile(text, &query.names));
    compiled.transpose().map_err(|why| CompileError::in_expr(&[key], why))
}

/// The expressions that are there, and the holes of the templates, each with its key.
pub(super) fn keyed<'a>(
    exprs: Vec<(&'a str, &'a Option<Expr>)>,
    templates: Vec<(&'a str, &'a Option<Template>)>,
) -> impl Iterator<Item = (&'a str, &'a Expr)> {
    let holes = templates
        .into_iter()
        .flat_map(|(key, text)| text.iter().flat_map(Template::holes).map(move |hole| (key, hole)));
    exprs.into_iter().filter_map(|(key, expr)| Some((key, expr.as_ref()?))).chain(holes)
}

/// One way in which objects of a kind can be unwell or, with no `unwell`, how to describe them.
#[derive(Debug)]
pub struct Health {
    pub query: Query,
    pub unwell: Option<Expr>,
    pub since: Option<Expr>,
    pub says: Option<Template>,
    pub evidence: Option<Template>,
    pub remedy: Option<Template>,
}

impl Health {
    pub fn compile(spec: &HealthSpec, vars: &Vars) -> Result<Self, CompileError> {
        if spec.unwell.is_none() && spec.says.is_none() {
            return Err(CompileError::at(&[], "this entry says nothing; add `unwell` or `says`"));
        }
        if spec.tolerate.is_some() && (spec.unwell.is_none() || spec.since.is_none()) {
            return Err(CompileError::at(&["tolerate"], "`tolerate` needs `unwell` and `since`"));
        }
        let selection = Selection::new(&spec.target, None, None, None);
        let query = Query::compile(selection, &spec.with, &spec.lets, &["log", "warnings"], vars)?;
        let mut health = Self {
            unwell: expr(&query, "unwell", &spec.unwell)?,
            since: expr(&query, "since", &spec.since)?,
            says: template(&query, "says", &spec.says)?,
            evidence: template(&query, "evidence", &spec.evidence)?,
            remedy: template(&query, "remedy", &spec.remedy)?,
            query,
        };
        health.query.find_joins(&health.exprs().map(|(_, expr)| expr.clone()).collect::<Vec<_>>());
        Ok(health)
    }

    /// Its expressions, apart from its query's, each with its key.
    pub fn exprs(&self) -> impl Iterator<Item = (&str, &Expr)> {
        keyed(
            vec![("unwell", &self.unwell), ("since", &self.since)],
            vec![("says", &self.says), ("evidence", &self.evidence), ("remedy", &self.remedy)],
        )
    }

    /// Whether any of its expressions uses this name.
    pub fn reads(&self, name: &str) -> bool {
        self.exprs().any(|(_, expr)| expr.reads(name))
    }
}

/// A way from an object to those that can be the cause of its trouble.
#[derive(Debug)]
pub struct Link {
    pub query: Query,
    pub guard: Option<Expr>,
    pub to: Option<Binding>,
    pub reference: Option<Expr>,
    pub filter: Option<Expr>,
    pub says: Option<Template>,
}

impl Link {
    pub fn compile(spec: &LinkSpec, vars: &Vars) -> Result<Self, CompileError> {
        let selection = Selection::new(&spec.from, None, None, None);
        let given = ["health", "text", "words"];
        let query = Query::compile(selection, &spec.with, &spec.lets, &given, vars)?;
        let to = spec.to.as_ref().map(|to| Binding::compile("to", to, &query.names));
        let to = to.transpose().map_err(|why| CompileError::in_expr(&["to"], why))?;
        let named = spec.reference.is_some() || to.as_ref().is_some_and(|to| to.name.is_some());
        let slips = [
            ("to", to.is_none() && !named, "this link leads nowhere; add `to` or `ref`"),
            (
                "to",
                to.as_ref().is_some_and(|to| to.before || to.optional),
                "a link's `to` takes neither `before` nor `optional`; remove it",
            ),
            ("missing", spec.missing && !named, "`missing` needs a `name` in `to`, or `ref`"),
            (
                "unrecorded",
                spec.unrecorded && !named,
                "`unrecorded` needs a `name` in `to`, or `ref`",
            ),
        ];
        if let Some((key, _, why)) = slips.into_iter().find(|(_, slipped, _)| *slipped) {
            return Err(CompileError::at(&[key], why));
        }
        let own = ["target", "targetHealth"];
        let filter = spec.filter.as_ref().map(|test| query.expr_with("where", test, &own));
        let filter = filter.transpose()?;
        let known = query.known_before(query.bindings.len());
        let join = filter.as_ref().and_then(|test| Join::of_test("target", test, &known));
        let mut link = Self {
            guard: expr(&query, "if", &spec.guard)?,
            reference: expr(&query, "ref", &spec.reference)?,
            filter,
            says: template(&query, "says", &spec.says)?,
            to: to.map(|to| Binding { join, ..to }),
            query,
        };
        link.query.find_joins(&link.exprs().map(|(_, expr)| expr.clone()).collect::<Vec<_>>());
        Ok(link)
    }

    /// Its expressions, apart from its query's, each with its key.
    pub fn exprs(&self) -> impl Iterator<Item = (&str, &Expr)> {
        let own = vec![("if", &self.guard), ("ref", &self.reference), ("where", &self.filter)];
        let to = self.to.iter().flat_map(Binding::exprs).map(|expr| ("to", expr));
        keyed(own, vec![("says", &self.says)]).chain(to)
    }

    /// Whether any of its expressions uses this name.
    pub fn reads(&self, name: &str) -> bool {
        let own = self.exprs().map(|(_, expr)| expr);
        own.chain(self.query.binding_exprs()).any(|expr| expr.reads(name))
    }
}
