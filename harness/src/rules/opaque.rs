//! The values that functions such as `quantity` and `url` make of text.

use std::{any::Any, cmp::Ordering, fmt};

use cel::{
    ExecutionError,
    common::{
        traits::Comparer,
        types::Type,
        value::{StaticVal, Val},
    },
};

use crate::model::Quantity;

static OPAQUE_TYPE: Type = Type::new_unspecified_type("parsed text");

/// A value that expressions can only compare, and call methods on.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Opaque {
    Quantity(Quantity),
    Semver(semver::Version),
    Url(Url),
    Ip(std::net::IpAddr),
    Cidr(ipnet::IpNet),
    /// A format of text, by its name.
    Format(&'static str),
}

/// An absolute URL, or an absolute path.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Url {
    pub written: String,
    pub parts: Box<http::Uri>,
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quantity(quantity) => quantity.fmt(f),
            Self::Semver(version) => version.fmt(f),
            Self::Url(url) => url.written.fmt(f),
            Self::Ip(address) => address.fmt(f),
            Self::Cidr(network) => network.fmt(f),
            Self::Format(name) => name.fmt(f),
        }
    }
}

impl StaticVal for Opaque {}

impl Val for Opaque {
    fn get_type(&self) -> &Type {
        &OPAQUE_TYPE
    }

    fn cel_type() -> &'static Type {
        &OPAQUE_TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>() == Some(self)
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

impl Comparer for Opaque {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        match (self, other.downcast_ref::<Self>()) {
            (Self::Quantity(one), Some(Self::Quantity(other))) => Ok(one.cmp(other)),
            (Self::Semver(one), Some(Self::Semver(other))) => Ok(one.cmp_precedence(other)),
            _ => Err(ExecutionError::function_error(
                "compareTo",
                "it compares two quantities, or two semantic versions",
            )),
        }
    }
}
