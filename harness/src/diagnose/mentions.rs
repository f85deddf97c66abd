//! Finds the objects that a message names.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::{context::DiagnosisCx, inspection::Suspect};
use crate::model::{GroupKind, ObjectRef, kinds};

/// Every run of characters that could be an object's name.
pub fn words(message: &str) -> BTreeSet<&str> {
    let parts = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.');
    parts.map(|word| word.trim_matches('.')).collect()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// The lists in the Cluster Version Operator's messages, from 4.6 on.
static OPERATORS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:[Cc]luster operators?|waiting on|minutes on|these operators:) ((?:[a-z][a-z0-9-]*, )*[a-z][a-z0-9-]*)",
    )
});
/// The ways in which operators' messages name a node.
static NODES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\b[Nn]ode (?:"([a-z0-9][a-z0-9.-]*)"|([a-z0-9][a-z0-9.-]*) is reporting)"#)
});

/// The names of the operators that a ClusterVersion's message lists.
pub fn operators(message: &str) -> Vec<&str> {
    let lists = OPERATORS.captures_iter(message).filter_map(|found| found.get(1));
    // "some cluster operators have not yet rolled out" names nobody.
    lists
        .flat_map(|list| list.as_str().split(", "))
        .filter(|name| !matches!(*name, "have" | "are" | "is"))
        .collect()
}

/// A suspect that the journal does not hold, known only from a message.
pub fn mention(cx: DiagnosisCx, kind: &GroupKind, name: &str, message: &str) -> Suspect {
    // Of a long message, the line that says most about it starts with it soonest.
    let line = message
        .lines()
        .filter(|line| line.contains(name))
        .min_by_key(|line| line.find(name))
        .unwrap_or(message);
    Suspect {
        object: ObjectRef::new(cx.here.name(), kind, "", name),
        mention: format!("not recorded, but named in: {line}"),
    }
}

/// The nodes that a message names, where no nodes were recorded to look at.
pub fn unrecorded_nodes(cx: DiagnosisCx, message: &str) -> Vec<Suspect> {
    if cx.list(&kinds::NODE).next().is_some() {
        return Vec::new();
    }
    let names = NODES.captures_iter(message).filter_map(|found| found.get(1).or(found.get(2)));
    names.map(|name| mention(cx, &kinds::NODE, name.as_str(), message)).collect()
}
