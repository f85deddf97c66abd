//! Decides whether what is wrong with a file casts doubt on the verdict. It does only if the file was
//! to hold objects that some rule reads.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    layout::{self, FileType, Place},
    limits::OverLimit,
};
use crate::model::{GroupKind, KindRef, Time, kinds};

/// What clients say of a kind that the cluster does not have.
const NOT_SERVED: [&str; 3] =
    ["have a resource type", "could not find the requested resource", "no matches for kind"];

/// What is wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("it is empty, as a failed command leaves it; capture it again")]
    Empty,
    #[error("its list is empty; capture it again")]
    EmptyList,
    #[error("it holds no objects ({0:?}); capture it again with -o yaml")]
    NoObjects(String),
    /// What a client or a collector said in place of objects.
    #[error("it holds an error ({0:?}); put that right, and capture it again")]
    Error(String),
    #[error("{0}")]
    Malformed(String),
    #[error("its fields are capitalised, as kubectl wrote them before 1.14; use a newer kubectl")]
    OldKubectl,
    /// `oc` writes the status last, so the file was cut short, or else the object is new.
    #[error("{kind}/{name} lacks its status; capture it again")]
    NoStatus { kind: GroupKind, name: String, created: Option<Time> },
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
}

/// What else in a capture would show that a damaged file lost nothing.
#[derive(Clone, Debug)]
pub enum Excuse {
    None,
    /// Another file holds objects of this kind.
    Holds(KindRef),
    /// The capture was taken soon after this time.
    TakenSoonAfter(Time),
}

/// A damaged file that was to hold objects which a rule reads.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub why: String,
    pub excuse: Excuse,
}

/// The resources that an error's text is about, each as `resource` or `resource.group`.
fn resources_in(error: &str) -> Vec<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let named = r#"([a-z][a-z0-9.-]*) is forbidden|resource(?: type)? \\?"([a-z.-]+)|\(get ([a-z0-9.-]+)\)"#;
        Regex::new(named).expect("the pattern is valid")
    });
    let first = |found: regex::Captures| {
        found.iter().skip(1).flatten().next().map(|one| one.as_str().to_owned())
    };
    let mut named: Vec<_> = NAMED.captures_iter(error).filter_map(first).collect();
    // An error names a resource with its group first, and then again without.
    named.dedup_by(|bare, full| full.split('.').next() == Some(bare));
    named
}

/// Whether a file's text has an object or a list of one of these kinds.
fn mentions(text: &[u8], kinds: &[KindRef]) -> bool {
    let names: Vec<_> = kinds.iter().map(KindRef::kind).collect();
    let pattern = format!(r#"(?m)(^[- ]{{0,2}}kind: |"kind": ?")({})(List)?\b"#, names.join("|"));
    regex::bytes::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(text))
}

/// Whether a file is a template, such as a chart's, and so was never a cluster's output.
fn is_template(text: &[u8]) -> bool {
    let has = |word: &str| memchr::memmem::find(text, word.as_bytes()).is_some();
    has("{{") && !has("resourceVersion") && !has("creationTimestamp")
}

impl Damage {
    /// The doubt that it casts, in a file with these contents, where the rules read these kinds.
    pub fn doubt(&self, place: Place, contents: &[u8], read: &[KindRef]) -> Option<Doubt> {
        let named = place.kind(read);
        let is_data = FileType::of(place.label) == FileType::Data;
        let expected = named.is_some() || place.may_hold_anything();
        // No OpenShift cluster is without these.
        let never_none = named
            .filter(|kind| kind.matches(&kinds::OPERATOR) || kind.matches(&kinds::CLUSTER_VERSION));
        let excuse = match self {
            Self::EmptyList => Excuse::Holds(never_none?.clone()),
            // A collector in Go writes an empty list so. By hand, it comes of a slip in a query.
            Self::NoObjects(text) if text == "null" && !place.is_loose => {
                Excuse::Holds(never_none?.clone())
            }
            Self::Malformed(_) if !place.is_loose && is_template(contents) => return None,
            Self::Error(text) if NOT_SERVED.iter().any(|absent| text.contains(absent)) => {
                Excuse::Holds(never_none?.clone())
            }
            Self::Error(text) => {
                let resources = resources_in(text);
                let is_read =
                    |resource: &String| read.iter().any(|kind| layout::is_name_of(resource, kind));
                let by_place = named.is_some() || (expected && !layout::holds_errors(place.label));
                let matters =
                    if resources.is_empty() { by_place } else { resources.iter().any(is_read) };
                matters.then_some(Excuse::None)?
            }
            Self::NoStatus { created, .. } => created.map_or(Excuse::None, Excuse::TakenSoonAfter),
            Self::OverLimit(_) if is_data => Excuse::None,
            Self::NoObjects(_) => named.filter(|_| is_data).map(|_| Excuse::None)?,
            Self::OldKubectl => expected.then_some(Excuse::None)?,
            _ => (expected || mentions(contents, read)).then_some(Excuse::None)?,
        };
        Some(Doubt { why: format!("{} is damaged: {self}", place.label), excuse })
    }
}
