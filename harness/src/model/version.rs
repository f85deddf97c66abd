//! Versions of OpenShift and Kubernetes.

use std::{fmt, str::FromStr};

use super::ParseError;

/// An OpenShift or Kubernetes version. A leading `v` and build metadata (`+75ee307`) are
/// dropped, and `4.20` means `4.20.0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(semver::Version);

impl Version {
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }

    pub fn major(&self) -> u64 {
        self.0.major
    }

    pub fn minor(&self) -> u64 {
        self.0.minor
    }

    pub fn patch(&self) -> u64 {
        self.0.patch
    }

    /// Whether it is Kubernetes' own version, and not OpenShift's.
    pub fn is_kubernetes(&self) -> bool {
        self.0.major == 1
    }

    /// Whether `running` is this version, whatever a vendor has appended. One with no patch number,
    /// such as `1.34`, stands for every patch.
    pub fn stands_for(&self, running: &Self) -> bool {
        (self.major(), self.minor()) == (running.major(), running.minor())
            && [0, running.patch()].contains(&self.patch())
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// The `y` of the Kubernetes `1.y` that this release ships. It also counts minors across
    /// OpenShift's majors, since 5.0 stands in for 4.23.
    pub fn kubernetes_minor(&self) -> u64 {
        match self.0.major {
            4 => self.0.minor.saturating_add(13),
            5 => self.0.minor.saturating_add(36),
            _ => self.0.minor,
        }
    }
}

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bare = text.trim().trim_start_matches(['v', 'V']);
        let bare = bare.split('+').next().unwrap_or(bare);
        let (numbers, suffix) = bare.split_at(bare.find('-').unwrap_or(bare.len()));
        let patch = if numbers.matches('.').count() == 1 { ".0" } else { "" };
        semver::Version::parse(&format!("{numbers}{patch}{suffix}")).map(Self).map_err(|_| {
            ParseError::new(format!(
                "`{text}` is not a version; write one like 4.19.5 or 4.20.0-ec.4"
            ))
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

super::text_serde!(Version);

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("4.9.9", "4.10.0")]
    #[case("4.2", "4.20")]
    #[case("4.12.0-ec.4", "4.12.0-ec.10")]
    #[case("4.12.0-ec.4", "4.12.0-rc.0")]
    #[case("4.12.0-rc.0", "4.12.0")]
    #[case("4.8.0-0.nightly-2021-07-31-065602", "4.8.0-0.nightly-2021-08-01-000001")]
    #[case("v1.22.0-rc.0+75ee307", "v1.22.0")]
    #[case("4.22.3", "5.0.0")]
    fn orders(#[case] older: Version, #[case] newer: Version) {
        assert!(older < newer);
    }

    #[rstest]
    #[case("4.6.15", 19)]
    #[case("4.19.5", 32)]
    #[case("4.23.0", 36)]
    #[case("5.1.0", 37)]
    #[case("v1.31.4+abc", 31)]
    fn knows_its_kubernetes(#[case] version: Version, #[case] minor: u64) {
        assert_eq!(version.kubernetes_minor(), minor);
    }

    #[rstest]
    fn rejects(#[values("", "4", "latest", "4.x", "4.19.5.1")] text: &str) {
        assert!(text.parse::<Version>().unwrap_err().to_string().contains("not a version"));
    }
}
