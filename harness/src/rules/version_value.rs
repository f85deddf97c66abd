//! What `version(s)` returns: a value that compares, and has fields.

use std::{any::Any, cmp::Ordering};

use cel::{
    ExecutionError,
    common::{
        traits::{Comparer, Indexer},
        types::{CelInt, CelString, Type},
        value::{CowVal, StaticVal, Val},
    },
};

use crate::model::Version;

/// The CEL type of a version.
static VERSION_TYPE: Type = Type::new_unspecified_type("version");

/// A version as a CEL value.
#[derive(Clone, Debug)]
pub(super) struct VersionValue(pub Version);

impl StaticVal for VersionValue {}

impl Val for VersionValue {
    fn get_type(&self) -> &Type {
        &VERSION_TYPE
    }

    fn cel_type() -> &'static Type {
        &VERSION_TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.compare(other).is_ok_and(Ordering::is_eq)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Comparer for VersionValue {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        let error = |why: String| ExecutionError::function_error("version", why);
        if let Some(other) = other.downcast_ref::<Self>() {
            Ok(self.0.cmp(&other.0))
        } else if let Some(text) = other.downcast_ref::<CelString>() {
            Ok(self.0.cmp(&text.inner().parse::<Version>().map_err(|why| error(why.to_string()))?))
        } else {
            Err(error(format!("a version does not compare with {}", other.get_type().name())))
        }
    }
}

impl Indexer for VersionValue {
    fn get<'b, 'v>(&'b self, field: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let number = match field.downcast_ref::<CelString>().map_or("", CelString::inner) {
            "major" => self.0.major(),
            "minor" => self.0.minor(),
            "patch" => self.0.patch(),
            "kubernetes" => self.0.kubernetes_minor(),
            other => return Err(ExecutionError::no_such_key(other)),
        };
        Ok(CowVal::owned(CelInt::from(i64::try_from(number).unwrap_or(i64::MAX))))
    }

    fn steal<'v>(self: Box<Self>, field: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(field).map(CowVal::into_owned)
    }
}
