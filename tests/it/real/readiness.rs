//! `uplevel preflight`, and the removed APIs that a run finds.

use rstest::rstest;
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Home, Turn, home, items, shared_turn, until};

const OLD: &str = "flowcontrol.apiserver.k8s.io/v1beta3";
const CALL: &str =
    "preflight-removed-apis: DeprecatedAPI/flowschemas.v1beta3.flowcontrol.apiserver.k8s.io";

#[test]
fn it_names_each_hazard_and_writes_nothing() {
    let site =
        Site::start("openshift", "--set masters=1 --set workers=2 --fault upgrade-gated", "");
    site.add_accounts();
    let ask = |to: &str| site.home.run(&format!("preflight --kubeconfig watch.kc --to {to}"));
    // Its own reads count as no call.
    (0..2).for_each(|_| assert_eq!(ask("1.32.3").exits(0).findings(), [""; 0]));
    site.api.get(&format!("/apis/{OLD}/flowschemas"));
    assert_eq!(ask("1.32.3").exits(1).findings(), [CALL]);
    // No source of uses is given up for one refusal.
    site.proxy.state().throttles = vec!["/metrics", "/secrets?", "/flowschemas"];
    assert_eq!(ask("1.32.3").exits(1).findings(), [CALL]);
    assert_eq!(site.proxy.state().throttles, [""; 0]);
    ask("1.31.9").exits(0);
    ask("1.32.3 --allow removed-apis").exits(0);
    ask("1.32.3 --allow removed-api").exits(2).says("removed-apis");

    let labels = json!({"app": "ledger"});
    let metadata = json!({"namespace": "default", "name": "ledger"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    site.create(
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    );
    let spec = json!({"selector": {"matchLabels": labels}, "minAvailable": 1});
    site.create(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}));
    let pool = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/worker";
    site.api.send("PATCH", pool, json!({"spec": {"paused": true}}));
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/ledger";
    until("its pod runs", || (site.api.get(budget)["status"]["currentHealthy"] == 1).then_some(()));
    let blocked = ask("4.19.5").exits(1);
    let hazards = [
        "preflight-paused-pools: MachineConfigPool/worker",
        "preflight-budgets: PodDisruptionBudget/default/ledger",
        "preflight-gates: ClusterVersion/version",
        "preflight-gates: ConfigMap/openshift-config-managed/admin-gates",
        CALL,
        "preflight-interrupted-workloads: Deployment/default/ledger",
    ];
    assert_eq!(blocked.findings(), hazards);
    assert!(items(&blocked.result["findings"]).iter().all(|one| one["remedy"].is_string()));
    let again = site.home.run(&format!("check {}", blocked.folder.display())).exits(1);
    assert_eq!(again.result["findings"], blocked.result["findings"]);
    assert_eq!(site.writes("watch"), [""; 0]);

    let binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/uplevel-helm";
    site.api.send("DELETE", binding, Value::Null);
    ask("1.32.3 --allow budgets").exits(1).says("Helm's releases cannot be read");
}

#[rstest]
fn a_chart_s_removed_api_fails_the_run_before_the_upgrade(home: Home, _shared_turn: Turn) {
    home.write("suites/chart/Chart.yaml", "{ apiVersion: v2, name: shop, version: 1.0.0 }");
    let spec = "spec: { priorityLevelConfiguration: { name: workload-low } }";
    home.write(
        "suites/chart/templates/flow.yaml",
        format!("apiVersion: {OLD}\nkind: FlowSchema\nmetadata: {{ name: shop }}\n{spec}\n"),
    );
    home.suite(
        "old",
        "steps:\n  - upgrade: { helm: shop/shop, chart: chart }\n  - upgrade: { to: 1.32.3 }",
    );
    let e2e = "e2e --profile kubernetes --set workers=1 --suite old";
    let Some(running) = home.start_with(&["UPLEVEL_HELM3"], e2e) else { return };
    let run = running.finish().exits(1).says("has FlowSchema/shop in its manifest");
    let warned = "server-warning: Release/shop/shop";
    assert_eq!(run.findings(), [warned, CALL, "preflight-removed-apis: Release/shop/shop"]);
    assert_eq!(run.result["suites"][0]["steps"][1]["verdict"], "passed");
}

/// A ClusterVersion and nothing else.
fn capture(upgradeable: &str) -> String {
    let conditions = json!([{"type": "Available", "status": "True"}, {"type": "Upgradeable", "status": upgradeable, "reason": "AdminAckRequired"}]);
    let history = json!([{"state": "Completed", "version": "4.18.0", "image": "r/ocp:4.18.0", "completionTime": "2025-06-01T00:00:00Z"}]);
    let desired = json!({"version": "4.18.0", "image": "r/ocp:4.18.0"});
    let status = json!({"conditions": conditions, "desired": desired, "history": history});
    json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "spec": {}, "status": status}).to_string()
}

#[rstest]
#[case::a_closed_gate("False", "4.19.5", 1, "AdminAckRequired")]
#[case::too_little_to_tell("True", "4.19.5", 3, "the capture holds no ClusterOperator")]
#[case::too_far("True", "4.20.0", 1, "would skip a minor")]
#[case::no_such_object("True", "4.19.5 --for HostedCluster/a/b", 2, "correct --for")]
#[case::another_moment(
    "True",
    "4.19.5 --prometheus http://127.0.0.1:1",
    2,
    "goes with --kubeconfig"
)]
fn a_capture_is_ready_only_if_it_shows_enough(
    home: Home,
    #[case] upgradeable: &str,
    #[case] to: &str,
    #[case] code: i32,
    #[case] says: &str,
) {
    home.write("version.json", capture(upgradeable));
    home.run(&format!("preflight version.json --to {to}")).exits(code).says(says);
}

#[rstest]
fn a_user_s_check_and_a_saved_alert_count(home: Home) {
    home.write("in/version.json", capture("True"));
    let alert = json!({"labels": {"alertname": "Full", "severity": "critical"}, "state": "firing"});
    home.write(
        "in/alerts.json",
        json!({"status": "success", "data": {"alerts": [alert]}}).to_string(),
    );
    let check = "{ name: channel, require: has(self.spec.channel), remedy: Choose a channel. }";
    home.write("mine.yaml", format!("apiVersion: uplevel/v1\nkind: Rules\npreflight: [{check}]\n"));
    let run =
        home.run("preflight in --to 4.18.2 --rules mine.yaml").exits(1).says("Choose a channel.");
    assert_eq!(
        run.findings(),
        ["preflight-firing-alerts: Alert/Full", "preflight-channel: ClusterVersion/version"]
    );
}

#[rstest]
fn a_saved_alert_blames_an_operator_that_was_not_saved(home: Home) {
    home.write("in/version.json", capture("True"));
    let down = json!({"alertname": "ClusterOperatorDown", "severity": "critical", "name": "dns"});
    // No upgrade is under way for this one to hold up.
    let budget = json!({"alertname": "PodDisruptionBudgetAtLimit", "severity": "warning"});
    let alerts = [down, budget].map(|labels| json!({"labels": labels, "state": "firing"}));
    home.write(
        "in/alerts.json",
        json!({"status": "success", "data": {"alerts": alerts}}).to_string(),
    );
    let run = home.run("check in").says("caused by ClusterOperator/dns\n");
    assert_eq!(run.findings(), ["no-new-alerts: ClusterOperator/dns"]);
}
