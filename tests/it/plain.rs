//! The sandbox of plain Kubernetes, started processes, restarts, and upgrades by a command.

use nix::sys::signal::Signal;
use rstest::rstest;
use serde_json::json;

use crate::support::{Home, SMALL, Turn, VERSION, home, shared_turn, until};

const WORKLOAD: &str = "
  - apply:
      wait: true
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: web }
          spec:
            selector: { matchLabels: { app: web } }
            template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: web, image: web }] } }";

#[rstest]
fn it_goes_through_three_minors_and_restarts(home: Home, _shared_turn: Turn) {
    let rest = "
  - start: { name: helper, command: [sh, -c, 'echo >>starts; exec sleep 600'] }
  - snapshot: { name: web, for: Deployment/default/web }
  - parallel:
      - upgrade: { to: [1.32, 1.33, 1.34] }
      - steps: [restart: { apiServer: hub }, restart: { node: worker-0 }, restart: { process: helper }]
  - scale: { nodePool: workers, by: 1 }
  - run: [sh, -c, 'until [ $(wc -l <starts) = 2 ]; do sleep 0.1; done']
  - stop: helper
  - assert: { unchanged: web, ignore: [status] }";
    home.suite("rough", &format!("steps:{WORKLOAD}{rest}"));
    let run = home
        .run("e2e --profile kubernetes --suite rough --set speedup=10")
        .exits(0)
        .says("restarted Node/worker-0");
    assert_eq!(run.result["clusters"][0]["kubelets"], json!({"v1.34.3": 4}));
    assert_eq!(run.outcome("process-keeps-running"), "held");
}

#[rstest]
fn a_process_that_dies_ends_the_wait_and_is_blamed(home: Home, _shared_turn: Turn) {
    let steps = "steps:
  - start: { name: operator, command: [sh, -c, 'until [ -e go ]; do sleep 0.1; done; echo no such flag >&2; exit 3'] }
  - parallel: [wait: { for: ConfigMap/default/never }, run: [touch, go]]";
    home.suite("dies", steps);
    let run = home
        .run("e2e --profile kubernetes --suite dies")
        .exits(1)
        .says("no such flag")
        .says("stopped by process-keeps-running");
    assert!(run.findings().contains(&"process-keeps-running: Process/operator".into()));
    assert_eq!(run.file("steps/01.stdout"), "no such flag\n");
}

#[rstest]
fn an_apply_that_waits_blames_a_crashing_image(home: Home, _shared_turn: Turn) {
    home.suite("crash", &format!("steps:{WORKLOAD}"));
    let run = home
        .run(
            "e2e --profile kubernetes --suite crash --set crashingImages=we* --set upgradeStall=8m",
        )
        .exits(1);
    assert!(
        run.says("CrashLoopBackOff")
            .findings()
            .iter()
            .all(|one| one.contains(": Pod/default/web-"))
    );
}

/// OpenShift's sandbox stands in for a managed cluster: the test plays the cloud, and the command only asks.
#[rstest]
fn a_command_s_upgrade_is_followed_through_a_kill(
    home: Home,
    _shared_turn: Turn,
    #[values("1.32", "4.19.5")] to: &str,
) {
    let command =
        "[sh, -c, 'echo >>asked; until [ -e answered ]; do sleep 0.1; done; echo accepted']";
    home.suite("managed", &format!("steps:\n  - upgrade: {{ to: \"{to}\", run: {command} }}"));
    let _up = home.up(&format!("--profile openshift {SMALL}"));
    let e2e = "e2e --profile kubernetes --kubeconfig kc --yes --suite managed --artifacts run";
    let killed = home.start(e2e);
    until("the command is running", || home.path("suites/asked").exists().then_some(()));
    killed.signal(Signal::SIGKILL);
    killed.finish();

    let resumed = home.start("resume run");
    resumed.until_it_says("upgrade cluster");
    home.write("suites/answered", "");
    home.api().send("PATCH", VERSION, json!({"spec": {"desiredUpdate": {"version": "4.19.5"}}}));
    let run = resumed.finish().exits(0);
    assert_eq!(run.result["clusters"][0]["kubelets"], json!({"v1.32.3": 1}));
    assert_eq!(
        (home.read("suites/asked"), run.file("steps/01.stdout")),
        ("\n".into(), "accepted\n".into())
    );
}

#[rstest]
#[case("upgrade: { helm: web, chart: a }", "write NAMESPACE/RELEASE")]
#[case("upgrade: { helm: a/b }", "add `chart`")]
#[case("upgrade: { helm: a/b, chart: a, force: true }", "`force` does not apply to a Helm release")]
#[case("upgrade: { to: 1.32, chart: a }", "`chart` does not apply")]
#[case("upgrade: { to: [1.32, 1.33], run: [a] }", "one version")]
#[case("upgrade: { for: Kafka/a/b, to: 3 }", "uplevel list targets")]
#[case("upgrade: { for: Subscription, to: 3 }", "name one object")]
#[case("upgrade: { for: ClusterExtension/a, to: 3, channel: b }", "has no channel")]
#[case("assert: { unchanged: widgets }", "no `snapshot` step before this one")]
#[case("assert: { for: Node, ignore: [status] }", "`ignore` needs `unchanged`")]
#[case("stop: operator", "no `start` step before this one")]
#[case("start: { name: a, command: [a], ports: { 443: 9443 } }", "add `service`")]
#[case("restart: { node: a, process: b }", "give one of")]
fn a_slip_is_refused(home: Home, #[case] step: &str, #[case] why: &str) {
    home.suite("slip", &format!("steps:\n  - {step}"));
    home.run("lint --profile kubernetes slip").exits(2).says("slip.yaml:5:").says(why);
}

#[rstest]
#[case(true, false, 0)]
#[case(true, true, 2)]
#[case(false, false, 2)]
fn only_the_nodes_may_follow_a_command_to_the_same_version(
    home: Home,
    #[case] first: bool,
    #[case] second: bool,
    #[case] code: i32,
) {
    let step = |only| format!("  - upgrade: {{ to: 1.32, run: [sh], controlPlaneOnly: {only} }}\n");
    home.suite("parts", &format!("steps:\n{}{}", step(first), step(second)));
    home.run("lint --profile kubernetes parts").exits(code);
}

#[rstest]
fn lint_warns_of_a_service_that_nothing_will_answer_for(home: Home) {
    let probe = "  - probe: { service: shop/web }";
    home.suite("alone", &format!("steps:\n{probe}"));
    home.suite(
        "served",
        &format!("steps:\n  - start: {{ name: a, command: [a], service: shop/web }}\n{probe}"),
    );
    home.run("lint --profile kubernetes alone").exits(0).says("nothing will answer");
    for quiet in ["--profile kubernetes served", "--profile kind alone"] {
        assert!(!home.run(&format!("lint {quiet}")).exits(0).output.contains("warning"));
    }
}
