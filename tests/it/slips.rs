//! A slip in a user's rule never passes, and the rule that was meant does.

use rstest::rstest;
use serde_json::json;

use crate::support::{Home, Ran, home, items};

const CLUSTER: &str = r#"
- apiVersion: v1
  kind: Node
  metadata: {name: n}
  status: {conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2025-07-01T12:00:00Z"}]}
- {apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {app: web}}, status: {phase: Running}}
- apiVersion: example.com/v1
  kind: Widget
  metadata: {name: blue, namespace: shop}
  status: {errors: 0, conditions: [{type: Synced, status: "True"}]}
- {apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: m, namespace: a}, status: {phase: Failed}}
"#;

fn check(home: &Home, capture: &str, rules: &str) -> Ran {
    home.write("capture.yaml", capture);
    home.write("rules.yaml", format!("apiVersion: uplevel/v1\nkind: Rules\n{rules}"));
    home.run("check capture.yaml --rules rules.yaml --artifacts out")
}

#[rstest]
#[case("for: Node, always: '!has(self.spec.unscheduleable)'", 2, "did you mean `unschedulable`")]
#[case(
    "for: Node, always: \"self.condition('Redy').status != 'False'\"",
    2,
    "did you mean \"Ready\""
)]
#[case("for: Node, always: \"self.condition('NotReady').status != 'True'\"", 3, "(they had Ready)")]
#[case("for: Node, always: \"self.condition('DiskPressure').status != 'True'\"", 0, "")]
#[case("for: Widget, always: \"self.condition('Syncd').status != 'False'\"", 3, "type `Syncd`")]
#[case("for: Widget, always: \"self.condition('Broken').status != 'True'\", optional: true", 0, "")]
#[case("for: Widget, always: 'self.?status.erors.orValue(0) == 0'", 3, "did you mean `errors`")]
#[case("for: Widget, always: 'self.?status.warnings.orValue(0) == 0'", 0, "")]
#[case("for: Widget, always: \"self.status.errors != '0'\"", 3, "different types")]
#[case("for: Widget, always: self.status.nosuch, severity: warning", 3, "could not be judged")]
#[case("for: Widget, always: 'false', severity: warning, blame: self.nosuch", 3, "`blame` failed")]
#[case("for: Widget, always: 'false', tolerate: 5m", 3, "give the rule a `since`")]
#[case(
    "for: Node, with: {p: {kind: Pod, selector: app=wbe}}, always: 'p.all(x, false)'",
    3,
    "never held a Pod"
)]
#[case(
    "for: Node, with: {p: {kind: Pod, selector: app=wbe, optional: true}}, always: 'p.all(x, false)'",
    0,
    ""
)]
#[case("for: Node, with: {p: {kind: Pod, selector: app=canary}}, always: size(p) == 0", 0, "")]
#[case(
    "for: Node, with: {p: {kind: Pod, namespace: shpo}}, always: size(p) == 0",
    3,
    "namespace `shpo`"
)]
#[case("for: Node, with: {w: Wigdet}, always: size(w) == 0", 3, "Wigdet of `w` was never seen")]
#[case("for: Node, with: {m: Machine}, always: \"m.all(x, x.status.phase != 'Failed')\"", 1, "")]
#[case("for: Node, let: {a: b + 1, b: '1'}, always: a == 2", 0, "")]
#[case("for: Node, let: {a: b, b: a}, always: a", 2, "in a circle")]
#[case(
    "for: Node, let: {n: lists.range(600000)}, always: 'n.exists(a, n.exists(b, false))'",
    3,
    "rule mine could not be judged"
)]
fn a_rule(home: Home, #[case] rule: &str, #[case] code: i32, #[case] said: &str) {
    check(&home, CLUSTER, &format!("rules: [{{name: mine, {rule}}}]")).exits(code).says(said);
}

#[rstest]
#[case(
    "vars: {nodeTolerence: 5m}\ntune: {}",
    2,
    "rules.yaml:3:8: unknown variable `nodeTolerence`; did you mean `nodeTolerance`?"
)]
#[case("vars: {nodeTolerance: 5m, mine: 1m}\ntune: {node-ready: {tolerate: '${mine}'}}", 0, "")]
#[case("waivers: [{rule: node-ready, message: '', reason: r}]", 2, "every message contains this")]
#[case("rules:\n- name: r\n  for: Node\n  always: true #1 && false", 2, "for a comment")]
#[case("rules:\n- name: r\n  for: Node\n  always: true # Was `a && b`.", 0, "")]
#[case(
    "vars: {optionalConditions: Broken}\nrules: [{name: r, for: Widget, always: \"self.condition('Broken').status == ''\"}]",
    0,
    ""
)]
fn a_file(home: Home, #[case] rules: &str, #[case] code: i32, #[case] said: &str) {
    home.write("out/result.json", "{\"verdict\": \"passed\"}");
    check(&home, CLUSTER, rules).exits(code).says(said);
    assert_eq!(home.path("out/result.json").exists(), code != 2);
}

#[rstest]
fn a_profile_sets_only_variables_that_something_reads(home: Home) {
    home.suite("other", "steps: [{run: [echo, '${greeting}']}]");
    let lint = |vars: &str| {
        let profile = format!(
            "apiVersion: uplevel/v1\nkind: Profile\nname: p\nextends: openshift\nvars: {vars}"
        );
        home.write("p.yaml", profile);
        home.run("lint p.yaml")
    };
    lint("{apibudget: 5s}").exits(2).says("did you mean `apiBudget`?");
    lint("{apiBudget: 5s, workers: 1, greeting: hello}").exits(0);
    lint("{moreIgnoredAlerts: [Noisy]}").exits(0);
    lint("{moreIgnoredAlert: [Noisy]}").exits(2).says("did you mean `moreIgnoredAlerts`?");
}

/// A stream in which an operator is Degraded from 08:00, with each of these messages for an hour.
fn degraded(messages: &[&str]) -> String {
    let event = |(hour, message)| {
        let degraded = json!({"type": "Degraded", "status": "True", "message": message, "lastTransitionTime": "2025-07-01T08:00:00Z"});
        let status = json!({"conditions": [{"type": "Available", "status": "True"}, degraded]});
        let metadata = json!({"name": "dns", "resourceVersion": format!("{hour}")});
        let object = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": metadata, "status": status});
        let change = if hour == 10 { "ADDED" } else { "Modified" };
        format!(
            "{}\n",
            json!({"at": format!("2025-07-01T{hour}:00:00Z"), "type": change, "object": object})
        )
    };
    (10..).zip(messages).map(event).collect()
}

#[rstest]
#[case(&["no route (try 1)", "no route (try 2)", "no route (try 3)"], 0, 1)]
#[case(&["no route", "disk full", "disk full"], 1, 2)]
fn a_waiver_covers_only_the_reason_that_it_names(
    home: Home,
    #[case] messages: &[&str],
    #[case] code: i32,
    #[case] findings: usize,
) {
    let waiver = "waivers: [{rule: operator-not-degraded, message: no route, reason: a lab}]";
    let ran = check(&home, &degraded(messages), waiver).exits(code);
    assert_eq!(items(&ran.result["findings"]).len(), findings, "{}", ran.output);
}

#[rstest]
#[case("self.metadata.name == 'dns'", 0, "held")]
#[case("self.metadata.name == 'dsn'", 3, "unexercised")]
fn a_rule_against_change_has_held_if_it_watched_an_object(
    home: Home,
    #[case] guard: &str,
    #[case] code: i32,
    #[case] outcome: &str,
) {
    let rule = format!("{{name: kept, for: ClusterOperator, if: \"{guard}\", onDelete: 'false'}}");
    let rules = format!("rules: [{rule}]\nwaivers: [{{rule: operator-not-degraded, reason: r}}]");
    assert_eq!(check(&home, &degraded(&["a", "b"]), &rules).exits(code).outcome("kept"), outcome);
}

#[rstest]
fn a_log_that_a_run_did_not_record_cannot_be_judged(home: Home) {
    home.copy("examples/failed-run", "run");
    let rule = "{name: quiet, for: Log/etcd, log: {namespace: a, pattern: x}, onChange: 'false', optional: true}";
    home.write("rules.yaml", format!("apiVersion: uplevel/v1\nkind: Rules\nrules: [{rule}]"));
    assert_eq!(home.run("check run --only-rules rules.yaml").outcome("quiet"), "inconclusive");
}
