//! A request that would harm the cluster is not sent, and one that it refuses does not stay.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{proxy::Failure, site::Site};
use crate::support::{VERSION, items, until};

const E2E: &str = "e2e --profile openshift --kubeconfig proxied";
const NODE: &str = "/api/v1/nodes/master-0";

/// The cluster is at 4.18.0, and an administrator's gate stands before 4.19.
#[test]
fn a_harmful_request_is_not_sent_and_a_refused_one_is_taken_back() {
    let site =
        Site::start("openshift", "--set masters=1 --set workers=0 --fault upgrade-gated", "");
    harmful_requests_are_not_sent(&site);
    refused_requests_are_taken_back(&site);
}

fn generation(site: &Site) -> i64 {
    site.api.get(VERSION)["metadata"]["generation"].as_i64().unwrap()
}

fn until_accepted(site: &Site, status: &str) {
    until(&format!("ReleaseAccepted is {status}"), || {
        let version = site.api.get(VERSION);
        let is_it = |one: &Value| one["type"] == "ReleaseAccepted" && one["status"] == status;
        items(&version["status"]["conditions"]).iter().any(is_it).then_some(())
    });
}

fn harmful_requests_are_not_sent(site: &Site) {
    let Site { home, api, .. } = site;
    let stopped = |arguments: &str, check: &str| {
        let before = generation(site);
        let run = home.run(&format!("{E2E} --yes {arguments}")).exits(1);
        assert_eq!(generation(site), before, "{}", run.output);
        run.says("nothing was written").says(check)
    };
    home.run(&format!("{E2E} --dry-run"))
        .exits(1)
        .says("blocked [gates] ClusterVersion/version")
        .says("warning [default-target]");
    stopped("--to-image r/ocp@sha256:1 --set force=true", "--set allow=gates").says("with --to");
    stopped("--to 4.17.9 --to-image r/ocp@sha256:1 --set force=true", "--set allow=downgrade");

    // All at once: a cordoned and degraded node, and somebody else's request.
    let degraded = json!({"machineconfiguration.openshift.io/state": "Degraded"});
    api.send(
        "PATCH",
        NODE,
        json!({"metadata": {"annotations": degraded}, "spec": {"unschedulable": true}}),
    );
    api.send("PATCH", VERSION, json!({"spec": {"desiredUpdate": {"version": "4.19.5"}}}));
    let pool = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/master";
    until("the pool notices", || {
        (api.get(pool)["status"]["degradedMachineCount"] == 1).then_some(())
    });
    until_accepted(site, "False");
    stopped("--to 4.18.1", "degraded-pools,unavailable-nodes")
        .says("update-running")
        .says("somebody else's request");

    let done = json!({"machineconfiguration.openshift.io/state": "Done"});
    api.send(
        "PATCH",
        NODE,
        json!({"metadata": {"annotations": done}, "spec": {"unschedulable": null}}),
    );
    api.send("PATCH", VERSION, json!({"spec": {"desiredUpdate": null}}));
    until_accepted(site, "True");
}

fn refused_requests_are_taken_back(site: &Site) {
    let Site { home, api, proxy, .. } = site;
    let wanted = || api.get(VERSION)["spec"]["desiredUpdate"]["version"].clone();
    let before = generation(site);
    home.suite(
        "ask",
        "steps:
- {upgrade: {to: 4.19.4, allow: [gates], wait: false}, if: vars.patience == '0s'}
- upgrade: {to: 4.19.5, allow: [gates], wait: false}
- wait: {for: ClusterVersion/version, that: \"self.condition('ReleaseAccepted').message.contains('4.19.5')\"}
- {name: held, wait: {for: ConfigMap/default/never}, timeout: '${patience}'}
vars: {patience: 1h}",
    );
    let ask = format!("{E2E} --yes --suite ask");

    // A later step fails, and neither of two requests stays.
    home.run(&format!("{ask} --set patience=0s")).exits(1).says("took back the request");
    assert_eq!((wanted(), generation(site)), (Value::Null, before + 3));
    until_accepted(site, "True");

    // The run is interrupted, and asks again when it is resumed.
    let run = home.start(&format!("{ask} --artifacts run"));
    run.until_it_says("start held");
    run.signal(Signal::SIGINT);
    run.finish().exits(130).says("took back the request");
    assert_eq!((wanted(), generation(site)), (Value::Null, before + 5));
    until_accepted(site, "True");
    let resumed = home.start("resume run");
    resumed.until_it_says("start held");
    assert_eq!(wanted(), "4.19.5");

    // It may no longer write, so its last lines say what to do.
    until("the run has seen the refusal", || {
        let versions = site.entries("object").into_iter().map(|entry| entry["object"].clone());
        let newest = versions.rev().find(|object| object["kind"] == "ClusterVersion")?;
        (newest["metadata"]["generation"] == before + 6
            && newest.to_string().contains("PreconditionChecks"))
        .then_some(())
    });
    proxy.set(Failure::Status(403));
    resumed.signal(Signal::SIGINT);
    let output = resumed.finish().exits(130).says("still holds the refused request").output;
    let command = shlex::split(output.lines().last().unwrap()).unwrap();
    assert_eq!(command[..4], ["oc", "patch", "clusterversion.config.openshift.io", "version"]);
    api.send("PATCH", VERSION, serde_json::from_str(command.last().unwrap()).unwrap());
    assert_eq!(wanted(), Value::Null);
}
