//! Bad input is refused before anything starts; files as people save them are not bad input.

use rstest::rstest;

use crate::support::{Home, home};

fn refused(home: &Home, arguments: &str, why: &str) {
    home.run(arguments).exits(2).says(why);
    assert!(!home.path("artifacts").exists() && home.path("tmp").read_dir().unwrap().count() == 0);
}

#[rstest]
#[case("--profile hypershfit", "unknown profile `hypershfit`; did you mean `hypershift`?")]
#[case("--profile hypershift --suite hosted-olny", "did you mean `hosted-only`?")]
#[case("--profile hypershift --fault master-pool-lag", "did you mean `master-pool-lags`?")]
#[case(
    "--profile hypershift --fault master-pool-lags:late",
    "choose from: rolling, one-write, not-started"
)]
#[case("--profile hypershift --set nodepool=a", "did you mean `nodePool`?")]
#[case("--profile hypershift --set updateStall=30", "`30` has no unit")]
#[case("--profile hypershift --set allow=budget", "did you mean `budgets`?")]
#[case("--profile hypershift --set upgradeType=inplace", "write InPlace or Replace")]
#[case("--profile hypershift --set crds=nowhere", "cannot read the folder nowhere")]
#[case("--profile hypershift --set binaries=nowhere", "lacks kube-apiserver")]
#[case("--profile hypershift --to 4.30.0", "the sandbox runs 4.18 to 4.21")]
#[case("--profile hypershift --to 4.18.0", "nothing to upgrade")]
#[case("--profile hypershift --rules nowhere.yaml", "there is no file nowhere.yaml")]
#[case("--profile hypershift --kubeconfig nowhere", "nowhere: cannot read it")]
#[case("--profile hypershift --kubeconfig kc --fault operator-flaps", "cannot be used with")]
#[case("--profile openshift --suite hosted-only", "this profile has no hosted cluster")]
#[case("--profile openshift --fault nodepool-never-rolls", "needs a hosted cluster")]
fn bad_arguments(home: Home, #[case] arguments: &str, #[case] why: &str) {
    refused(&home, &format!("e2e {arguments}"), why);
}

#[rstest]
#[case("stepz: []", "bad.yaml:4:1: unknown key `stepz`; did you mean `steps`?")]
#[case("steps:\n- upgade: {}", "bad.yaml:5:3: unknown key `upgade`; did you mean `upgrade`?")]
#[case(
    "steps:\n- upgrade:\n    cluster: hub\n    To: 4.19.5",
    "bad.yaml:7:5: unknown key `To`; did you mean `to`?"
)]
#[case("steps:\n- upgrade: {to: 4.19.5}", "add `cluster: hub` or `cluster: hosted`")]
#[case(
    "steps:\n- upgrade: {cluster: hub, to: '${too}'}",
    "unknown variable `too`; did you mean `to`?"
)]
#[case("steps:\n- upgrade: {cluster: hub, to: ${to}}", "put quotes around")]
#[case("steps:\n- {wait: {cluster: hub}, timeout: 90}", "bad.yaml:5:35: `90` has no unit")]
#[case("steps:\n- scale: {nodePool: a, by: 1, replicas: 2}", "give either `by` or `replicas`")]
#[case("steps:\n- scale: {nodePool: a, replicas: -1}", "out of range")]
#[case("steps:\n- assert: {cluster: hub, for: nodes}", "write `Node`")]
#[case("steps:\n- assert: {cluster: hub, for: Node, that: slef.spec}", "did you mean `self`?")]
#[case("steps:\n- assert:\n    cluster: hub\n    for: Node\n    that:", "but found nothing")]
#[case(
    "steps:\n- assert:\n    cluster: hub\n    for: Node\n    that: !has(self.a) || true",
    "quote the value"
)]
#[case("steps:\n\t- wait: {}", "tabs")]
#[case("steps: []\nsteps: []", "bad.yaml:5:1: duplicate key `steps`, first on line 4")]
#[case("steps: []", "at least one step")]
#[case("vars:\u{a0}{}\nsteps: []", "line 4 has a no-break space")]
#[case("steps: []\n```", "Markdown's fence")]
#[case("steps: [wait: {cluster: hub}]\nrules: [{name: a, for: Node}]", "this rule checks nothing")]
#[case(
    "steps: [wait: {cluster: hub}]\nrules: [{name: a, for: Node, always: 'true', within: 1m}]",
    "`within` needs"
)]
#[case(
    "steps: [wait: {cluster: hub}]\nwaivers: [{rule: node-redy, reason: x}]",
    "did you mean `node-ready`?"
)]
#[case(
    "steps: [wait: {cluster: hub}]\nwaivers: [{rule: node-ready}]",
    "the key `reason` is missing"
)]
#[case(&format!("steps: {}{}", "[".repeat(100), "]".repeat(100)), "nests over 64 levels")]
#[case(&(0..30).fold("a0: &a0 [x, x]".to_owned(), |text, n| format!("{text}\na{0}: &a{0} [*a{n}, *a{n}]", n + 1)), "once its aliases are expanded")]
fn bad_suites(home: Home, #[case] body: &str, #[case] why: &str) {
    home.suite("bad", body);
    refused(&home, "e2e --profile hypershift --suite bad", why);
}

#[rstest]
fn every_bad_step_is_reported_at_once(home: Home) {
    home.suite("bad", "steps:\n- wiat: {}\n- scale: {by: 1}");
    home.run("e2e --profile hypershift --suite bad")
        .exits(2)
        .says("bad.yaml:5:3")
        .says("bad.yaml:6:10");
}

const PROFILE: &str = "apiVersion: uplevel/v1
kind: Profile
name: lab
extends: hypershift
from: v4.19
to: 4.20
releases:
  4.20: mirror.example.com:5000/ocp/release@sha256:abc
vars: { nodePool: blue, updateStall: 1h30m }
tune: { node-ready: { severity: warning } }
";

#[rstest]
#[case::plain(PROFILE.into())]
#[case::windows([b"\xEF\xBB\xBF", PROFILE.replace('\n', "\r\n").as_bytes()].concat())]
#[case::powershell([0xFEFF].into_iter().chain(PROFILE.encode_utf16()).flat_map(u16::to_le_bytes).collect())]
fn a_dry_run_shows_the_values_in_force(home: Home, #[case] file: Vec<u8>) {
    home.write("profiles/lab.yml", file);
    let plan = home.run("e2e --profile lab --dry-run").exits(0);
    let plan = plan.says("upgrade node pool: blue to 4.20.0 (mirror.example.com:5000/ocp/release@sha256:abc) [within 1m20s]").says("from = 4.19.0");
    let words = plan.output.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("update-progresses error after 30s")
            && words.contains("node-ready warning after 10s"),
        "{words}"
    );
    assert!(!home.path("artifacts").exists());
}

#[rstest]
fn a_profile_cannot_extend_itself(home: Home) {
    for (name, parent) in [("a", "b"), ("b", "a")] {
        home.write(
            &format!("profiles/{name}.yaml"),
            format!("apiVersion: uplevel/v1\nkind: Profile\nname: {name}\nextends: {parent}"),
        );
    }
    refused(&home, "e2e --profile a", "ends up extending itself");
}

#[rstest]
fn up_does_not_overwrite_a_real_kubeconfig(home: Home) {
    home.write("kc", "apiVersion: v1");
    refused(&home, "up --profile openshift --kubeconfig-out kc", "is not a sandbox's kubeconfig");
    assert_eq!(home.read("kc"), "apiVersion: v1");
}

#[rstest]
fn to_may_be_a_chain(home: Home, #[values("--to ", "--set to=")] flag: &str) {
    home.run(&format!("e2e --profile openshift --dry-run {flag}4.19.5,v4.20.1"))
        .exits(0)
        .says("to 4.19.5 (")
        .says("to 4.20.1 (");
}
