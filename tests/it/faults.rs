//! A few of the known failures. All are recorded, and `cargo xtask sweep --faults` runs all live.

use rstest::rstest;

use crate::support::{Home, SMALL, Turn, UNHURRIED, home, items, shared_turn, turn};

#[rstest]
#[case::as_reported_in_a_z_stream("rolling --to 4.18.3 --set masters=3")]
#[case::late_by_one_write("one-write")]
#[case::never_started("not-started --to 4.18.3")]
fn a_lagging_master_pool_is_blamed(home: Home, _shared_turn: Turn, #[case] variant: &str) {
    let run = home
        .run(&format!("e2e --profile openshift {SMALL} {UNHURRIED} --seed 1 --fault master-pool-lags:{variant}"))
        .exits(1);
    assert_eq!(run.findings(), ["pools-before-level: MachineConfigPool/master"]);
    assert!(run.file("junit.xml").contains("<failure message=\"pools-before-level"));
}

#[rstest]
fn a_crash_loop_is_traced_into_the_guest_and_its_evidence_saved(home: Home, _shared_turn: Turn) {
    let run = home.run(&format!("e2e --profile hypershift {SMALL} {UNHURRIED} --suite hosted-only --seed 1 --fault hosted-network-crashloop --artifacts run")).exits(1);
    let step =
        items(&run.result["findings"]).iter().find(|finding| finding["rule"] == "step").unwrap();
    let kinds: Vec<_> =
        items(&step["chain"]).iter().map(|link| link["kind"].as_str().unwrap()).collect();
    assert!(kinds.ends_with(&["ClusterOperator", "DaemonSet", "Pod"]), "{kinds:?}");
    let pod = step["blame"][0].as_str().unwrap();
    assert!(
        run.findings().iter().all(|finding| finding.ends_with(&format!(": {pod}"))),
        "{:?}",
        run.findings()
    );
    assert!(
        step["message"].as_str().unwrap().starts_with("stopped by"),
        "a stall ends the step before its time limit"
    );
    assert!(
        run.file(&format!("evidence/hosted/{pod}/ovnkube-node.previous.log"))
            .contains("error waiting for node readiness")
    );
    assert!(run.file(&format!("evidence/hosted/{pod}/events.yaml")).contains("Scheduled"));
    assert!(run.file(&format!("evidence/hosted/{pod}/object.yaml")).contains("CrashLoopBackOff"));
    assert_eq!(run.output.matches("caused by").count(), 1, "{}", run.output);
    assert_eq!(home.run("check run").exits(1).result["findings"], run.result["findings"]);
}

/// The variant that shows in the status alone needs nothing that its recording does not hold.
#[rstest]
fn ignored_overrides_are_caught_by_the_log(home: Home, _turn: Turn) {
    let fault = "install-overrides-ignored:updating";
    let run =
        home.run(&format!("e2e --profile openshift {SMALL} --seed 1 --fault {fault}")).exits(1);
    let found = "install-stays-initializing: ClusterVersion/version".to_owned();
    assert!(run.findings().contains(&found), "{}", run.output);
}
