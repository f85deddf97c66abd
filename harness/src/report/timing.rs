//! Words for where the time went, and for what changed.

use crate::{
    analysis::{
        Report, plain,
        state_changes::{StateChange, StateChangeKind},
        timing::Timing,
    },
    model::HumanDuration,
};

/// The most timings in a summary.
const MOST_SUMMARISED: usize = 5;

pub fn all(report: &Report) -> &[Timing] {
    report.timing.as_deref().unwrap_or_default()
}

/// The longest few of those that the upgrade was waiting on.
pub fn top(report: &Report) -> impl Iterator<Item = &Timing> {
    all(report).iter().filter(|one| one.critical).take(MOST_SUMMARISED)
}

/// The object, with its cluster if the run had several.
pub fn subject(timing: &Timing, report: &Report) -> String {
    let Timing { cluster, object, .. } = timing;
    plain(
        &if report.clusters.len() > 1 { format!("[{cluster}] {object}") } else { object.clone() },
        300,
    )
}

/// The length of each part, and whether the work ended.
pub fn detail(timing: &Timing) -> String {
    let parts = timing
        .parts()
        .into_iter()
        .map(|(part, seconds)| format!("{part} {}", HumanDuration::about(seconds)));
    parts.chain(timing.unfinished.then(|| "unfinished".into())).collect::<Vec<_>>().join(", ")
}

/// The lines of the closing summary.
pub fn lines(report: &Report) -> Vec<String> {
    let line = |one: &Timing| {
        let detail =
            Some(detail(one)).filter(|text| !text.is_empty()).map(|text| format!(" ({text})"));
        let length = HumanDuration::about(one.seconds).to_string();
        format!("{length:<6} {}{}", subject(one, report), detail.unwrap_or_default())
    };
    top(report).map(line).collect()
}

/// How a change's objects changed, as `4.18.0 → 4.19.5`.
pub fn values(change: &StateChange) -> String {
    match (change.was.as_deref(), change.now.as_deref(), change.kind) {
        (None, None, _) => String::new(),
        (None, Some(now), StateChangeKind::Api) => format!("{now} added"),
        (Some(was), None, StateChangeKind::Api) => format!("{was} removed"),
        (Some(was), Some(now), StateChangeKind::Image) if was == now => {
            format!("{now}, another digest")
        }
        (was, now, _) => format!("{} → {}", was.unwrap_or("none"), now.unwrap_or("none")),
    }
}
