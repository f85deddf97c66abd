use rstest::{fixture, rstest};
use uplevel::{Sandbox, Verdict};

use crate::support::{Turn, turn};

#[fixture]
fn sandbox() -> Sandbox {
    Sandbox::start("single-node", &[("from", "4.18.0")]).expect("the sandbox starts")
}

#[rstest]
fn our_check_passes_after_an_upgrade(_turn: Turn, mut sandbox: Sandbox) -> anyhow::Result<()> {
    let reports = tempfile::tempdir()?;
    let outcome = sandbox
        .suite("openshift-upgrade")
        .set("to", "4.18.2")
        .step("our own check", |step| {
            let kubeconfig = std::fs::read_to_string(step.kubeconfig())?;
            anyhow::ensure!(kubeconfig.contains("https://"), "there is no server to talk to");
            anyhow::ensure!(step.var("to").as_deref() == Some("4.18.2"));
            Ok(())
        })
        .artifacts(reports.path())
        .run()?;
    assert_eq!(outcome.verdict(), Verdict::Passed, "{outcome}");
    Ok(())
}
