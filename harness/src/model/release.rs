//! Release images, and the versions that they carry.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{ParseError, Version};

/// An image's pullspec, by tag or digest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Image(String);

impl Image {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The version that the tag claims. A tag can lie, so only a cluster's status settles it.
    pub fn tagged_version(&self) -> Option<Version> {
        let name = self.0.split('@').next()?.rsplit('/').next()?;
        let (_, tag) = name.split_once(':')?;
        let bare = ["-x86_64", "-multi", "-aarch64", "-ppc64le", "-s390x"]
            .iter()
            .fold(tag, |tag, suffix| tag.trim_end_matches(suffix));
        bare.parse().ok()
    }
}

impl FromStr for Image {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let pinned =
            text.rsplit('/').next().is_some_and(|name| name.trim_matches(':').contains(':'));
        // It is handed to programs, which would take a leading hyphen for a flag.
        let pinned = pinned && !text.starts_with('-');
        if pinned && !text.contains(char::is_whitespace) {
            Ok(Self(text.to_owned()))
        } else {
            Err(ParseError::new(format!(
                "`{text}` is not a pullspec; write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST"
            )))
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

super::text_serde!(Image);

/// What a cluster is asked to run. Without a version, the cluster's status supplies it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub version: Option<Version>,
    pub image: Image,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{version} ({})", self.image),
            None => self.image.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("example.com/ocp/release:4.19.5-x86_64", Some("4.19.5"))]
    #[case("example.com:5000/release:4.20.0-ec.4-multi", Some("4.20.0-ec.4"))]
    #[case("example.com:5000/release@sha256:abc", None)]
    #[case("example.com/release:latest", None)]
    #[case("local-node:v1.34.3", Some("1.34.3"))]
    fn reads_the_tag(#[case] image: Image, #[case] version: Option<&str>) {
        assert_eq!(image.tagged_version().map(|v| v.to_string()).as_deref(), version);
    }

    #[rstest]
    fn needs_a_tag_or_digest(#[values("4.19.5", "example.com:5000/release", "a/b: c")] text: &str) {
        assert!(text.parse::<Image>().is_err());
    }
}
