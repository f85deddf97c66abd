//! The requests that a run made, for somebody who is to make them again without uplevel.

use super::{commands, text};
use crate::{
    analysis::{Report, SentRequest, plain},
    journal::{Action, Fields},
    model::kinds,
};

/// Says what uplevel asked of a cluster.
pub fn describe(request: &SentRequest) -> String {
    let object = &request.object;
    let on_node = request.object.kind == kinds::NODE;
    match (request.action, &request.release) {
        _ if request.withdrawal => format!("took back the request to {object}"),
        (_, Some(release)) if on_node => format!("upgrading {object} to {release}"),
        (_, Some(release)) => format!("asked {object} for {release}"),
        (Action::Apply, _) => format!("applied {object}"),
        (Action::Run, _) => format!("ran {} to upgrade {object}", request.patch.text("command")),
        (Action::Restart, _) => format!("restarted {object}"),
        (Action::Delete, _) => format!("deleted {object}"),
        (Action::Drain, _) => format!("draining {object}"),
        (Action::Scale, _) if on_node => format!(
            "{} {object}",
            if request.patch["removed"] == true { "removed" } else { "added" }
        ),
        _ => format!("patched {object} with {}", request.patch),
    }
}

/// Up to `most` of the requests, in order, and how many are left out. Those for a release are the
/// last to be left out, since a suite may apply hundreds of objects before its upgrade.
fn chosen(report: &Report, most: usize) -> (Vec<&SentRequest>, usize) {
    let mut chosen: Vec<_> = report.requests.iter().enumerate().collect();
    chosen.sort_by_key(|(_, request)| (request.release.is_none(), request.action == Action::Apply));
    chosen.truncate(most);
    chosen.sort_by_key(|(index, _)| *index);
    let left_out = report.requests.len() - chosen.len();
    (chosen.into_iter().map(|(_, request)| request).collect(), left_out)
}

/// The requests as a shell's history: a comment on each, and its command where it has one.
pub fn script(report: &Report, most: usize) -> Option<String> {
    let (requests, left_out) = chosen(report, most);
    let lines = requests.into_iter().map(|request| {
        let SentRequest { at, step, object, .. } = request;
        let heading = format!("# {} [{}] {step}", at.format("%T"), object.cluster);
        match commands::repeat(request, report) {
            Some(command) => format!("{}\n{}\n", plain(&heading, 300), text::inert(&command)),
            None => plain(&format!("{heading}: {}", describe(request)), 600) + "\n",
        }
    });
    let rest = (left_out > 0).then(|| format!("# … and {left_out} more, in result.json\n"));
    Some(lines.chain(rest).collect()).filter(|script: &String| !script.is_empty())
}
