//! `--kubeconfig`, against the clusters of `up`.

use nix::sys::signal::Signal;
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, Turn, VERSION, home, not_run, shared_turn, until};

const POOLS: &str = "/apis/hypershift.openshift.io/v1beta1/namespaces/clusters/nodepools";

#[rstest]
fn the_same_suite_runs_on_a_cluster_that_exists(home: Home, _shared_turn: Turn) {
    let up = home.up("--profile hypershift --set masters=1 --set workers=2 --set nodePool=blue");
    let e2e = "e2e --profile hypershift --kubeconfig kc";
    let api = home.api();
    let id = api.get(VERSION)["spec"]["clusterID"].as_str().unwrap().to_owned();
    home.run(e2e)
        .exits(2)
        .says("https://127.0.0.1:")
        .says(&id)
        .says("blue to 4.19.5")
        .says("nothing was changed");
    home.run(&format!("{e2e} --dry-run")).exits(0).says("[within 4h]").says("times are as written");
    home.run(&format!("{e2e} --yes --from 4.18.9")).exits(2).says("is at 4.18.0, not 4.18.9");
    home.run(&format!("{e2e} --yes --to 4.18.0")).exits(2).says("nothing to upgrade");
    home.run(&format!("{e2e} --yes --to 4.19.77"))
        .exits(2)
        .says("no image is known for 4.19.77; pass --to-image");
    home.run(&format!("{e2e} --yes --context nope")).exits(2).says("unknown context `nope`");

    // Another cluster's pool is in a bad way, and a second pool of ours makes the choice unclear.
    let pool = |name: &str, cluster: &str, image: &str| {
        let spec = json!({"clusterName": cluster, "replicas": 0, "release": {"image": image}, "management": {"upgradeType": "InPlace"}});
        json!({"apiVersion": "hypershift.openshift.io/v1beta1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec})
    };
    api.send("POST", POOLS, pool("foreign", "other", "r/ocp:4.18.0"));
    api.send("POST", POOLS, pool("green", "hosted", "r/ocp:4.18.0"));
    home.run(&format!("{e2e} --yes")).exits(2).says("--set nodePool=blue\n  --set nodePool=green");
    assert_eq!(api.get(VERSION)["metadata"]["generation"], 1, "nothing has been written so far");

    let run = home
        .spawn(&home.command(&format!("{e2e} --set nodePool=blue")).stdin_bytes("yes\n"))
        .finish()
        .exits(0);
    assert_eq!(
        (&run.result["provider"], &run.result["timeScale"]["factor"]),
        (&json!("kubeconfig"), &json!(1))
    );
    assert_eq!(
        run.result["clusters"][1]["pools"]["blue"],
        json!({"machines": 2, "updated": 2, "degraded": 0, "paused": false})
    );
    assert!(!run.file("journal.jsonl").contains("foreign"));
    assert_eq!(api.get("/version")["gitVersion"], "v1.32.3");

    up.signal(Signal::SIGINT);
    up.finish().exits(0);
    assert!(!home.path("kc").exists());
}

/// The harness is frozen while the API server is replaced and objects change, so that its
/// watches have nothing to resume from.
#[rstest]
fn changes_missed_across_a_restart_are_recovered(home: Home, _shared_turn: Turn) {
    const MAPS: &str = "/api/v1/namespaces/default/configmaps";
    let _up = home.up("--profile openshift --set masters=1 --set workers=0");
    let api = home.api();
    let create = |name: &str| {
        api.send("POST", MAPS, json!({"metadata": {"name": name}, "data": {"n": "0"}}))
    };
    let set = |name: &str, n: u32| {
        api.send("PATCH", &format!("{MAPS}/{name}"), json!({"data": {"n": n.to_string()}}))
    };
    create("counter");
    create("doomed");
    home.suite(
        "look",
        "steps:
- {name: the end, wait: {for: ConfigMap/default/end}}
rules:
- {name: in-steps, for: ConfigMap, namespace: default, onChange: int(self.data.n) == int(oldSelf.data.n) + 1}
- {name: never-three, for: ConfigMap, namespace: default, always: self.data.n != '3'}
- {name: kept, for: ConfigMap, namespace: default, onDelete: self.data.n != '4'}",
    );
    let e2e = home.start("e2e --profile openshift --kubeconfig kc --suite look");
    e2e.until_it_says("start the end");
    e2e.signal(Signal::SIGSTOP);
    let upgrade = |version: &str, server: &str| {
        api.send("PATCH", VERSION, json!({"spec": {"desiredUpdate": {"image": format!("r/ocp:{version}"), "force": true}}}));
        let done = |newest: &Value| newest["version"] == version && newest["state"] == "Completed";
        until("the upgrade is done", || {
            (done(&api.get(VERSION)["status"]["history"][0])
                && api.get("/version")["gitVersion"] == server)
                .then_some(())
        });
    };
    upgrade("4.19.5", "v1.32.3");
    create("newcomer");
    for n in 1..=4 {
        ["counter", "doomed", "newcomer"].iter().for_each(|name| drop(set(name, n)));
    }
    api.send("DELETE", &format!("{MAPS}/doomed"), Value::Null);
    create("end");
    e2e.signal(Signal::SIGCONT);

    let run = e2e.finish().exits(1);
    let found = [
        "never-three: ConfigMap/default/counter",
        "never-three: ConfigMap/default/doomed",
        "never-three: ConfigMap/default/newcomer",
        "kept: ConfigMap/default/doomed",
    ];
    assert_eq!(run.findings(), found, "{}", run.output);
    assert_eq!(
        (run.outcome("in-steps"), run.outcome("pools-before-level")),
        (&json!("held"), &json!("held"))
    );
    assert_eq!(run.result["doubts"], json!([]));
    assert!(
        run.journal().iter().any(|entry| entry.get("blind").is_some()),
        "the watches did break"
    );
}

/// Needs conda-forge's openshift-cli, which `.ci/run` installs and names in `UPLEVEL_OC`.
#[rstest]
fn the_real_oc_is_at_home(home: Home, _shared_turn: Turn) {
    let Some(program) = std::env::var_os("UPLEVEL_OC") else {
        return not_run("UPLEVEL_OC names no `oc`");
    };
    let _up = home.up("--profile hypershift --set masters=1 --set workers=2");
    let oc = |arguments: &str| {
        let command = duct::cmd(&program, arguments.split(' '))
            .env("KUBECONFIG", home.path("kc"))
            .env("HOME", home.path("tmp"));
        command
            .env("OC_ENABLE_CMD_UPGRADE_STATUS", "true")
            .stderr_to_stdout()
            .unchecked()
            .read()
            .unwrap()
    };
    let listing = oc("get clusterversion,co,mcp,hc,nodepool -A")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for row in [
        "version 4.18.0 True False",
        "/etcd 4.18.0 True False False",
        "UPDATEDMACHINECOUNT",
        "hosted-admin-kubeconfig Completed True",
        "workers hosted 2 2",
    ] {
        assert!(listing.contains(row), "`{row}` is not in {listing}");
    }
    let asked = oc(
        "adm upgrade --to-image quay.io/openshift-release-dev/ocp-release:4.19.5-x86_64 --allow-explicit-upgrade --force",
    );
    assert!(asked.contains("Requested update to 4.19.5"), "{asked}");
    let api = home.api();
    let mut followed = false;
    until("oc sees the update end", || {
        let newest = api.get(VERSION)["status"]["history"][0].clone();
        let status = oc("adm upgrade status");
        followed |= status.contains("4.19.5 (from 4.18.0)") && status.contains("Progressing");
        (newest["version"] == "4.19.5" && status.contains("not updating")).then_some(())
    });
    assert!(followed, "`oc adm upgrade status` never showed the update");
}
