//! Why the judge cannot start, or cannot judge one object.

use crate::{
    model::{ClusterName, GroupKind, KindRef},
    rules::{CompileError, EvalError, RuleName},
};

/// A rule in a journal's header that does not compile.
#[derive(Clone, Debug, thiserror::Error)]
#[error("rule `{rule}`: {error}")]
pub struct InvalidRule {
    pub rule: RuleName,
    pub error: CompileError,
}

/// Why a rule or an assertion could be found neither to hold nor to fail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    #[error("{cluster}: {why}")]
    KindDenied { cluster: ClusterName, why: String },
    /// The object's own kind can no longer be read, so the last version seen may be out of date.
    #[error("{why}")]
    ObjectDenied { why: String },
    #[error("{cluster}: {kind} was not recorded")]
    NotRecorded { cluster: ClusterName, kind: KindRef },
    #[error("{cluster}: {kind} is ambiguous; write one of {}", with_groups(candidates))]
    AmbiguousKind { cluster: ClusterName, kind: KindRef, candidates: Vec<GroupKind> },
    #[error("more than one {kind} is named {name}; give `{alias}` a namespace")]
    AmbiguousName { kind: KindRef, name: String, alias: String },
    #[error("this cluster's {kind} is read as {read}, not {wanted}; write `matches` for that")]
    OtherApiVersion { kind: GroupKind, read: String, wanted: String },
    #[error(transparent)]
    Eval(#[from] EvalError),
}

impl Undecided {
    /// Whether all that is wrong is that the run did not set out to record a kind.
    pub fn is_unrecorded(&self) -> bool {
        matches!(self, Self::NotRecorded { .. })
    }
}

/// Lists kinds as `Kind.group`.
fn with_groups(kinds: &[GroupKind]) -> String {
    kinds.iter().map(|kind| format!("{kind}.{}", kind.group)).collect::<Vec<_>>().join(", ")
}
