//! Whether the release is one that the cluster should be asked for.

use super::Checks;
use crate::{
    drivers::{
        Outlook, Weight,
        releases::{not_recommended, offered, release},
    },
    journal::{Fields, PreflightCheck as Check},
    model::{Json, ObjectRef, Version},
};

impl Checks<'_> {
    /// Holds the release against the history and the updates in a control plane's version status.
    pub fn release(&mut self, status: &Json) {
        self.skipped_minor(self.at);
        let history = status.items("history").iter();
        let mut versions = history.filter_map(|entry| entry.text("version").parse().ok());
        self.downgrade(versions.find(|version| Some(version) != self.outlook.from.as_ref()));
        self.version_mismatch(status);
        let Outlook { to, release, .. } = self.outlook;
        let risky = not_recommended(status).into_iter().find(|update| {
            release.as_ref().is_some_and(|release| release.image == update.release.image)
                || (to.is_some() && *to == update.release.version)
        });
        if let Some(update) = risky {
            self.note(Check::NotRecommended, Weight::Warns, self.at, update.to_string());
        }
    }

    /// A control plane moves by one minor at most.
    pub fn skipped_minor(&mut self, at: &ObjectRef) {
        if self.outlook.unchecked() {
            let what = "is forced to an image of unknown version, so nothing checks that it \
                        neither skips a minor nor goes back; say which it is with --to";
            self.note(Check::SkippedMinor, Weight::Warns, at, what.into());
        }
        let Outlook { from: Some(from), to: Some(to), .. } = self.outlook else { return };
        if self.outlook.minors() > Some(1) {
            let what =
                format!("would skip a minor, from {from} to {to}; upgrade through each in turn");
            self.note(Check::SkippedMinor, Weight::Blocks, at, what);
        }
    }

    /// The only way back is to the `previous` release, and only within a minor.
    pub fn downgrade(&mut self, previous: Option<Version>) {
        let Outlook { from: Some(from), to: Some(to), .. } = self.outlook else { return };
        let same_minor = |version: &Version| version.kubernetes_minor() == from.kubernetes_minor();
        let previous = previous.filter(|previous| same_minor(previous) && previous < from);
        let goes_back = if same_minor(to) {
            // A nightly's version does not say which z-stream it follows.
            let comparable = from.is_nightly() || !to.is_nightly();
            comparable && to < from && previous.as_ref() != Some(to)
        } else {
            to.kubernetes_minor() < from.kubernetes_minor()
        };
        if goes_back {
            let way_back = previous.map(|previous| format!("; it can go back only to {previous}"));
            let what =
                format!("would downgrade, from {from} to {to}{}", way_back.unwrap_or_default());
            self.refusable(Check::Downgrade, what);
        }
    }

    /// The image must not be listed under another version, nor be tagged with another minor.
    fn version_mismatch(&mut self, status: &Json) {
        let Some(asked) = &self.outlook.release else { return };
        let conditional = not_recommended(status).into_iter().map(|update| update.release);
        let mut listed = offered(status).into_iter().chain(conditional);
        let listed = listed.find(|known| known.image == asked.image).and_then(|one| one.version);
        let Some(claimed) = &asked.version else { return };
        let tagged = asked.image.tagged_version().filter(|tagged| {
            tagged.major() == claimed.major() && tagged.minor() != claimed.minor()
        });
        if let Some(actual) = listed.or(tagged).filter(|actual| actual != claimed) {
            let image = &asked.image;
            let what = format!(
                "would get {actual} from {image}, not {claimed}; correct --to or --to-image"
            );
            self.refusable(Check::VersionMismatch, what);
        }
    }

    /// A signature is for a digest, so the Cluster Version Operator takes a tag only by force. A
    /// cluster that was itself installed from a tag is left to answer for itself.
    pub fn unforced_tag(&mut self, status: &Json) {
        let Some(asked) = &self.outlook.release else { return };
        let installed = status.items("history").last().and_then(release);
        let is_offered = status.items("availableUpdates").iter().filter_map(release);
        let is_offered = is_offered.map(|offer| offer.image).any(|image| image == asked.image);
        if !(self.outlook.forced || asked.image.has_digest() || is_offered)
            && installed.is_some_and(|installed| installed.image.has_digest())
        {
            let what = format!(
                "cannot verify {}, which is a tag; give its digest, or set `force`",
                asked.image
            );
            self.refusable(Check::UnforcedTag, what);
        }
    }

    /// Notes a blocker, unless the step means to see the cluster itself refuse the release.
    fn refusable(&mut self, check: Check, what: String) {
        if self.outlook.forced || !self.outlook.expects_refusal {
            self.note(check, Weight::Blocks, self.at, what);
        }
    }
}
