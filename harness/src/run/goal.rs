//! Where an upgrade is to go.

use std::fmt;

use crate::model::{Image, Version};

/// A release as a suite names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Version(Version),
    Image(Image),
}

impl Goal {
    /// The version that it names. An image's is only what its tag claims.
    pub fn version(&self) -> Option<Version> {
        match self {
            Self::Version(version) => Some(version.clone()),
            Self::Image(image) => image.tagged_version(),
        }
    }
}

impl std::str::FromStr for Goal {
    type Err = crate::model::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains(['/', ':']) {
            text.parse().map(Self::Image)
        } else {
            text.parse().map(Self::Version)
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => version.fmt(f),
            Self::Image(image) => image.fmt(f),
        }
    }
}

crate::model::text_serde!(Goal);

/// One release, or several to go through in turn. As text, they have commas between them.
pub struct Hops {
    via: Vec<Goal>,
    pub last: Goal,
}

impl std::str::FromStr for Hops {
    type Err = crate::model::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (via, last) = text.rsplit_once(',').unwrap_or(("", text));
        let via = via.split_terminator(',').map(|hop| hop.trim().parse());
        Ok(Self { via: via.collect::<Result<_, _>>()?, last: last.trim().parse()? })
    }
}

impl fmt::Display for Hops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.via.iter().try_for_each(|hop| write!(f, "{hop},"))?;
        self.last.fmt(f)
    }
}
