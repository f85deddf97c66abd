//! The question that comes before the first write to a cluster that exists.

use std::{io::IsTerminal, time::Duration};

use crate::{model::Role, plan::Plan, report::Console, run::Subject};

/// How long a person at a terminal has to answer.
const TERMINAL_ANSWER_TIMEOUT: Duration = Duration::from_secs(3600);
/// How long a pipe has to answer. One that nobody writes to would otherwise hang a CI job.
const PIPED_ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Asks whether to go ahead, and returns whether the answer was yes.
pub async fn confirm(console: &Console, plan: &Plan) -> bool {
    let hub = plan
        .steps
        .iter()
        .any(|step| step.facts.writes() && step.facts.subject == Some(Subject::Cluster(Role::Hub)));
    let scope = if hub && plan.hosted { ", the hub included," } else { "" };
    console.print(&format!(
        "This changes the cluster{scope} and an upgrade cannot be undone. Go ahead? [yes/no]"
    ));
    let read = tokio::task::spawn_blocking(|| {
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).map(|_| answer)
    });
    let timeout =
        if std::io::stdin().is_terminal() { TERMINAL_ANSWER_TIMEOUT } else { PIPED_ANSWER_TIMEOUT };
    let answer = tokio::time::timeout(timeout, read).await;
    matches!(answer, Ok(Ok(Ok(answer))) if matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
