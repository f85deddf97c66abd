//! The `oc` and `kubectl` commands that reports offer.

use crate::{
    analysis::{Report, Reported, SentRequest, plain},
    journal::Action,
    model::{ClusterName, KindRef, ObjectRef, kinds},
};

/// A word of a command, quoted for a shell. A capture can hold any name at all.
fn quoted(word: &str) -> String {
    shlex::try_quote(&plain(word, 253)).map(Into::into).unwrap_or_default()
}

/// The program that a cluster's users have.
fn tool(report: &Report, cluster: &ClusterName) -> &'static str {
    let plain_kubernetes = report.clusters.iter().any(|one| one.name == *cluster && one.plain);
    if plain_kubernetes { "kubectl" } else { "oc" }
}

/// An object's resource, its name, and the flag for its namespace, as words of a command.
fn words(object: &ObjectRef) -> [String; 3] {
    let scope = if object.namespace.is_empty() {
        String::new()
    } else {
        format!(" -n {}", quoted(&object.namespace))
    };
    let ambiguous = object.kind == kinds::MACHINE
        || object.kind == kinds::MACHINE_SET
        || !kinds::RECORDED.contains(&object.kind);
    let group = if ambiguous && !object.kind.group.is_empty() {
        format!(".{}", object.kind.group)
    } else {
        String::new()
    };
    [quoted(&format!("{}{group}", object.kind.kind.to_lowercase())), quoted(&object.name), scope]
}

/// The cluster to look further on, and the command that shows more of a finding's cause.
pub fn next_look(finding: &Reported, report: &Report) -> Option<(String, String)> {
    let cause = finding.blame.first().filter(|cause| !KindRef::from(&cause.kind).is_own())?;
    let tool = tool(report, &cause.cluster);
    let [resource, name, scope] = words(cause);
    let command = match &finding.crashed {
        _ if cause.kind == kinds::HELM_RELEASE => format!("helm history {name}{scope}"),
        _ if cause.name == "*" => format!("{tool} get {resource}{scope}"),
        Some(container) => format!("{tool} logs {name}{scope} -c {} --previous", quoted(container)),
        None => format!("{tool} describe {resource} {name}{scope}"),
    };
    Some((plain(cause.cluster.as_str(), 200), command))
}

/// The command that makes the same request, if one command does and the journal has all of it.
pub fn repeat(request: &SentRequest, report: &Report) -> Option<String> {
    /// A longer patch is left to result.json.
    const LONGEST_PATCH: usize = 2000;
    let tool = tool(report, &request.object.cluster);
    let [resource, name, scope] = words(&request.object);
    match request.action {
        Action::Run | Action::Restart => None,
        Action::Delete => Some(format!("{tool} delete {resource} {name}{scope}")),
        // What these do to a node is done on its machine, or by evictions.
        Action::Upgrade | Action::Scale | Action::Drain if request.object.kind == kinds::NODE => {
            None
        }
        _ if request.patch.is_null() => None,
        _ => {
            let kind = if request.patch.is_array() { "json" } else { "merge" };
            let patch =
                Some(request.patch.to_string()).filter(|text| text.len() <= LONGEST_PATCH)?;
            // shlex would escape each of JSON's double quotes.
            let patch = patch.replace('\'', r"'\''");
            Some(format!("{tool} patch {resource} {name}{scope} --type={kind} -p '{patch}'"))
        }
    }
}
