//! The releases that the sandbox can pretend to pull.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::plane::Package;
use crate::model::{Image, Version};

/// A release: its version and its image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload {
    pub version: Version,
    pub image: String,
}

impl Payload {
    /// The release as a ClusterVersion's status gives it.
    pub fn json(&self) -> Value {
        json!({"version": self.version, "image": self.image})
    }
}

/// Whether the sandbox has servers for this OpenShift release.
pub fn supported(version: &Version) -> bool {
    !version.is_kubernetes() && Package::for_release(version).is_some()
}

/// The sandbox's own version of Kubernetes that this one stands for, if it has one.
pub fn kubernetes(wanted: &Version) -> Option<Version> {
    let own = Package::for_release(wanted)?.version().parse().ok();
    own.filter(|own| wanted.stands_for(own))
}

/// A release's kubelet version, such as `v1.32.3`. Z-streams leave it unchanged.
pub fn kubelet_version(release: &Version) -> String {
    format!("v{}", Package::for_release(release).map_or("0.0.0", |package| package.version()))
}

/// The releases that one sandbox knows.
#[derive(Clone, Debug, Default)]
pub struct Releases {
    /// Pullspecs that the profile gives.
    pub named: BTreeMap<Version, Image>,
    /// Versions that the update service lists, besides its usual ones.
    pub offered: Vec<Version>,
}

impl Releases {
    /// The release with this version.
    pub fn of(&self, version: &Version) -> Payload {
        let usual = || format!("quay.io/openshift-release-dev/ocp-release:{version}-x86_64");
        Payload {
            version: version.clone(),
            image: self.named.get(version).map_or_else(usual, Image::to_string),
        }
    }

    /// What is inside an image, or `None` if it cannot be pulled.
    pub fn pull(&self, image: &str) -> Option<Payload> {
        let named = self
            .named
            .iter()
            .find(|(_, known)| known.as_str() == image)
            .map(|(version, _)| version.clone());
        let version =
            named.or_else(|| image.parse::<Image>().ok()?.tagged_version()).filter(supported)?;
        Some(Payload { version, image: image.to_owned() })
    }

    /// The updates on offer, newest first: the next few of this minor and of the next.
    pub fn updates(&self, current: &Version) -> Vec<Payload> {
        let major = current.major();
        let minor = current.minor();
        let usual = (0..=5).flat_map(|z| {
            [Version::new(major, minor, current.patch() + z), Version::new(major, minor + 1, z)]
        });
        let mut versions: Vec<_> = usual.chain(self.offered.iter().cloned()).collect();
        versions.retain(|version| {
            version > current && version.minor() <= minor + 1 && supported(version)
        });
        versions.sort_by(|a, b| b.cmp(a));
        versions.dedup();
        versions.iter().map(|version| self.of(version)).collect()
    }
}
