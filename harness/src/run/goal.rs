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
