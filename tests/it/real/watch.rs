//! `watch` and `check --kubeconfig`.

use base64::{Engine, engine::general_purpose::STANDARD};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{
    proxy::Failure,
    site::{MAPS, Site},
};
use crate::support::{SMALL, VERSION, items, until};

#[test]
fn of_1500_pairs_of_writes_exactly_the_reversed_ones_are_reported() {
    const REVERSED: [u32; 6] = [1, 77, 78, 640, 1111, 1500];
    let site = Site::borrowed();
    let account = |n: u32| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "first", "namespace": "default", "annotations": {"n": n.to_string()}}});
    site.create(account(0));
    site.put_map("second", 0);
    let watch = site.watch(
        "proxied",
        "- name: in-order
  for: ConfigMap/default/second
  with: {first: ServiceAccount/default/first}
  onChange: self.data.n == first.annotation('n')
  message: '{{ self.data.n }}'",
    );
    for n in 1..=1500 {
        let first = || {
            drop(site.api.send(
                "PATCH",
                "/api/v1/namespaces/default/serviceaccounts/first",
                account(n),
            ))
        };
        if !REVERSED.contains(&n) {
            first();
        }
        site.put_map("second", n);
        if REVERSED.contains(&n) {
            first();
        }
    }
    watch.signal(Signal::SIGINT);
    let run = watch.finish().exits(1);
    let found: Vec<_> =
        items(&run.result["findings"]).iter().map(|one| one["message"].as_str().unwrap()).collect();
    assert_eq!(found, REVERSED.map(|n| n.to_string()));
    assert_eq!(run.result["doubts"], json!([]));
}

#[test]
fn it_waits_for_the_api_and_then_for_an_upgrade_to_settle() {
    let site = Site::small();
    let Site { home, proxy, api, .. } = &site;
    let settled = "watch --kubeconfig proxied --until settled --settled-for 1s";
    home.run(&format!("{settled} --for 5s"))
        .exits(3)
        .says("did not settle in 5s: no upgrade has begun");
    home.run("watch --kubeconfig proxied --for 5s").exits(0);
    proxy.set(Failure::Cut);
    home.run("watch --kubeconfig proxied --for 1s").exits(3).says("never answered");
    let watch = home.start(&format!("{settled} --artifacts run"));
    watch.until_it_says("waiting for https://127.0.0.2");
    proxy.set(Failure::None);
    watch.until_it_says("watching https://");
    api.send(
        "PATCH",
        VERSION,
        json!({"spec": {"desiredUpdate": {"image": "r/ocp:4.19.5", "force": true}}}),
    );
    until("the upgrade has begun", || {
        (site
            .entries("object")
            .iter()
            .any(|one| one["object"]["status"]["desired"]["version"] == "4.19.5"))
        .then_some(())
    });
    drop(watch);
    let run = home.run("resume run").exits(0);
    let cluster = &run.result["clusters"][0];
    assert_eq!(
        (&cluster["to"], &cluster["phase"], &cluster["pools"]["master"]["updated"]),
        (&json!("4.19.5"), &json!("settled"), &json!(1))
    );
    assert_eq!(run.outcome("pools-before-level"), "held");
}

#[test]
fn an_install_is_followed_to_its_end() {
    let site = Site::start("installing", SMALL, "");
    site.add_accounts();
    let run = site
        .home
        .run("watch --kubeconfig watch.kc --until settled --settled-for 1s --for 5m")
        .exits(0);
    assert_eq!(
        (run.outcome("install-progresses"), &run.result["clusters"][0]["phase"]),
        (&json!("held"), &json!("settled"))
    );
}

/// The guest is the hub itself under another name, which is all that is needed of it.
#[test]
fn hosted_clusters_are_picked_up_and_let_go() {
    let site = Site::small();
    let watch = site.watch(
        "kc",
        "- {name: calm, cluster: hosted, for: ConfigMap/default/guest, always: self.data.n == '0'}",
    );
    site.define("HostedCluster", "hypershift.openshift.io", &["v1beta1"]);
    let late = json!({"name": "late", "namespace": "default"});
    site.create(json!({"apiVersion": "hypershift.openshift.io/v1beta1", "kind": "HostedCluster", "metadata": late, "spec": {}, "status": {"kubeconfig": {"name": "late"}}}));
    watch.until_it_says("[late] cannot be seen: cannot read Secret/default/late");
    site.put_map("guest", 1);
    site.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": late, "data": {"kubeconfig": STANDARD.encode(site.home.read("kc"))}}));
    watch.until_it_says("calm [late] ConfigMap/default/guest");
    site.api.send(
        "DELETE",
        "/apis/hypershift.openshift.io/v1beta1/namespaces/default/hostedclusters/late",
        Value::Null,
    );
    watch.until_it_says("[late] is being deleted");
    site.put_map("guest", 0);
    site.put_map("guest", 2);
    watch.signal(Signal::SIGINT);
    let run = watch.finish().exits(1);
    assert_eq!(
        (run.findings(), &run.result["doubts"]),
        (vec!["calm: ConfigMap/default/guest".to_owned()], &json!([]))
    );
}

#[test]
fn check_judges_the_present_and_names_what_it_may_not_read() {
    let site = Site::small();
    let home = &site.home;
    site.add_accounts();
    home.run("check --kubeconfig watch.kc").exits(0).says("4.18.0");
    // More than a page of them.
    (0..520).for_each(|n| {
        drop(site.api.send(
            "POST",
            MAPS,
            json!({"metadata": {"name": format!("m{n:03}")}, "data": {"n": n.to_string()}}),
        ))
    });
    home.write("rules.yaml", "apiVersion: uplevel/v1\nkind: Rules\nrules:\n- {name: last, for: ConfigMap, namespace: default, always: self.data.n != '519'}");
    let denied = home
        .run("check --kubeconfig watch.kc --rules rules.yaml")
        .exits(3)
        .says("cannot watch resource \"configmaps\"");
    assert_eq!(
        (denied.outcome("last"), denied.outcome("node-ready")),
        (&json!("inconclusive"), &json!("held"))
    );
    assert_eq!(
        home.run("check --kubeconfig kc --rules rules.yaml").exits(1).findings(),
        ["last: ConfigMap/default/m519"]
    );
    home.run("e2e --profile openshift --kubeconfig watch.kc --yes")
        .exits(2)
        .says("cannot get resource \"leases\"");
    assert_eq!(site.writes("watch"), [""; 0]);
}
