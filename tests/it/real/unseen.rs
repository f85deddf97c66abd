//! What an account that may read only part of a cluster can and cannot be trusted to do.

use serde_json::{Value, json};

use super::site::Site;
use crate::support::{VERSION, items, until};

const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/uplevel-watch";
const BUDGET: &str =
    "/apis/policy/v1/namespaces/openshift-ingress/poddisruptionbudgets/router-default";

/// Leaves the accounts only these verbs on disruption budgets.
fn allow_on_budgets(site: &Site, verbs: &[&str]) {
    let mut rules = site.api.get(ROLE)["rules"].clone();
    let index = items(&rules).iter().position(|rule| rule["apiGroups"] == json!(["policy"]));
    rules[index.unwrap()]["verbs"] = Value::from(verbs);
    site.api.send("PATCH", ROLE, json!({"rules": rules}));
}

#[test]
fn preflight_sends_no_upgrade_past_a_budget_that_it_cannot_watch_or_read() {
    let site = Site::start("openshift", "--set masters=1 --set workers=2", "");
    site.add_accounts();
    site.api.send("PATCH", BUDGET, json!({"spec": {"maxUnavailable": 0}}));
    until("the budget closes", || {
        (site.api.get(BUDGET)["status"]["disruptionsAllowed"] == 0).then_some(())
    });
    site.home.suite("one", "steps: [{upgrade: {to: 4.18.1}, timeout: 30s}]");
    let attempt =
        || site.home.run("e2e --profile openshift --kubeconfig drive.kc --yes --suite one");

    allow_on_budgets(&site, &["list"]);
    attempt().exits(1).says("preflight stopped it").says("PodDisruptionBudget/openshift-ingress");

    allow_on_budgets(&site, &["get"]);
    attempt()
        .exits(3)
        .says("preflight could not look, so nothing was written (to go ahead, `allow: [budgets]`)")
        .says("PodDisruptionBudget cannot be read");
    assert_eq!(site.api.get(VERSION)["metadata"]["generation"], 1);
}
