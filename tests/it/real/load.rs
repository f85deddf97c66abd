//! What a run asks of a large cluster's API server, and of its own machine.

use base64::{Engine, engine::general_purpose::STANDARD};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::site::{MAPS, Site};
use crate::support::{Ran, items, until};

/// The requests that have gone through the proxy since the last call, and that hold this text.
fn take_requests(site: &Site, part: &str) -> Vec<String> {
    let all = std::mem::take(&mut site.proxy.state().requests).into_iter();
    all.map(|(_, address, _)| address).filter(|address| address.contains(part)).collect()
}

fn count(requests: &[String], part: &str) -> usize {
    requests.iter().filter(|address| address.contains(part)).count()
}

#[test]
fn a_large_kind_is_listed_once_and_its_changes_keep_their_order() {
    let site = Site::borrowed();
    for n in 0..520 {
        site.api.send("POST", MAPS, json!({"metadata": {"name": format!("m{n}")}}));
    }
    let account = |n: u32| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "first", "namespace": "default", "annotations": {"n": n.to_string()}}});
    let put_account =
        |n| site.api.send("PATCH", "/api/v1/namespaces/default/serviceaccounts/first", account(n));
    site.create(account(0));
    site.put_map("second", 0);
    site.proxy.state().throttles = vec!["continue=", "configmaps?watch", "/version", "nodes?limit"];
    let watch = site.watch(
        "proxied",
        "- name: in-order
  for: ServiceAccount/default/first
  with: {second: ConfigMap/default/second}
  onChange: self.annotation('n') == second.data.n
  message: \"{{ self.annotation('n') }}\"",
    );
    site.put_map("second", 1);
    put_account(1);
    put_account(2);
    site.put_map("second", 3);
    put_account(3);
    watch.signal(Signal::SIGINT);
    let run = watch.finish().exits(1);
    let found: Vec<_> = items(&run.result["findings"]).iter().map(|one| &one["message"]).collect();
    assert_eq!((found, &run.result["doubts"]), (vec![&json!("2")], &json!([])));
    assert_eq!((site.entries("blind"), site.proxy.state().throttles.len()), (vec![], 0));

    let requests = take_requests(&site, "/configmaps");
    assert_eq!(count(&requests, "/namespaces/default/"), requests.len(), "{requests:#?}");
    // The second page was asked for twice, and the first only once.
    assert_eq!([count(&requests, "?limit=500"), count(&requests, "continue=")], [3, 2]);
    for length in requests.iter().filter_map(|address| address.split_once("timeoutSeconds=")) {
        assert!(length.1.parse::<u32>().unwrap() < 60, "a load balancer would cut {length:?}");
    }

    let wider = "- {name: wider, for: ConfigMap, always: self.metadata.name != ''}";
    site.home.write("wider.yaml", format!("apiVersion: uplevel/v1\nkind: Rules\nrules:\n{wider}"));
    let replayed = site.home.run("check run --only-rules wider.yaml").exits(3);
    replayed.says("the run recorded only ConfigMap in default");

    site.home
        .suite("one", "steps: [assert: {for: ConfigMap/default/second, that: self.data.n == '3'}]");
    site.home.run("e2e --profile openshift --suite one --kubeconfig proxied --yes").exits(0);
    let requests = take_requests(&site, "/configmaps");
    assert_eq!(count(&requests, "default/configmaps?fieldSelector=metadata.name%3Dsecond"), 1);
    assert_eq!(count(&requests, "continue="), 1, "{requests:#?}");

    // Only a second watch can show that this one has stalled, and with it the rule's timer.
    std::fs::remove_dir_all(site.home.path("run")).unwrap();
    let brief =
        "- {name: brief, for: ConfigMap/default/second, always: self.data.n != '4', tolerate: 20s}";
    let watch = site.watch("proxied", brief);
    site.put_map("second", 4);
    site.until_seen("second", 4);
    site.proxy.mute_watches();
    site.put_map("second", 5);
    watch.until_it_says("cannot be seen");
    site.until_seen("second", 5);
    watch.signal(Signal::SIGINT);
    assert_eq!(watch.finish().findings(), [""; 0]);
}

/// A quiet watch is taken for proof of a large kind, so a server that lags can make that proof wrong.
#[test]
fn a_change_that_comes_after_its_mark_is_no_pass() {
    let site = Site::borrowed();
    for n in 0..210 {
        site.api.send("POST", MAPS, json!({"metadata": {"name": format!("m{n}")}}));
    }
    let gate = |n: &str| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "gate", "namespace": "default", "labels": {"n": n}}});
    let open =
        |n| site.api.send("PATCH", "/api/v1/namespaces/default/serviceaccounts/gate", gate(n));
    site.create(gate("0"));
    site.home.suite(
        "lag",
        "rules: [{name: named, for: ConfigMap, namespace: default, always: self.metadata.name != ''}]
steps:
- {wait: {for: ServiceAccount/default/gate, that: self.label('n') == '1'}}
- {wait: {for: ServiceAccount/default/gate, that: self.label('n') == '2'}}",
    );
    let e2e = site
        .home
        .start("e2e --profile openshift --suite lag --kubeconfig proxied --yes --artifacts run");
    until("the first step begins", || site.entries("stepStart").pop());
    site.proxy.lag(Some("configmaps"));
    let held = site.api.send("POST", MAPS, json!({"metadata": {"name": "held"}}));
    let held: u64 = held["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
    // The end of a step asks for a mark at once.
    open("1");
    until("a mark has passed the change", || {
        site.entries("mark").into_iter().find(|mark| mark["revision"].as_u64() >= Some(held))
    });
    site.proxy.lag(None);
    until("the change is a gap", || site.entries("gap").pop());
    open("2");
    let run = e2e.finish().exits(3);
    run.says("rule named could not be judged").says("ConfigMap/default/held late");
}

#[test]
fn a_rule_that_reads_only_metadata_is_sent_no_more() {
    let site = Site::borrowed();
    let secret = |name, team| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "default", "labels": {"team": team}}, "stringData": {"listed-key": "a"}});
    site.create(secret("old", "shop"));
    let watch = site.watch(
        "kc",
        "- {name: owned, for: Secret, namespace: default, always: self.label('team') != ''}",
    );
    site.create(secret("new", ""));
    watch.signal(Signal::SIGINT);
    let run = watch.finish().exits(1);
    assert_eq!(run.findings(), ["owned: Secret/default/new"]);
    assert!(!run.file("journal.jsonl").contains("listed-key"));
}

/// Each guest is the hub itself under another name, which is all that is needed of it.
#[test]
fn a_fleet_is_followed_as_far_as_it_is_chosen_and_as_open_files_allow() {
    let site = Site::small();
    let home = &site.home;
    site.define("HostedCluster", "hypershift.openshift.io", &["v1beta1"]);
    let kubeconfig = STANDARD.encode(home.read("kc"));
    site.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "admin", "namespace": "default"}, "data": {"kubeconfig": kubeconfig}}));
    for (name, wave) in [("shop", "1"), ("store", "2"), ("web", "2")] {
        let metadata = json!({"name": name, "namespace": "default", "labels": {"wave": wave}});
        site.create(json!({"apiVersion": "hypershift.openshift.io/v1beta1", "kind": "HostedCluster", "metadata": metadata, "spec": {}, "status": {"kubeconfig": {"name": "admin"}}}));
    }
    let clusters = |run: Ran| {
        let names = items(&run.result["clusters"]).iter().map(|one| &one["name"]);
        names.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    };
    let limited = |limit: &str, arguments: &str| {
        let script = format!(r#"ulimit {limit} && exec "$0" {arguments} --kubeconfig kc"#);
        home.spawn(&home.isolate(duct::cmd!("sh", "-c", script, env!("CARGO_BIN_EXE_uplevel"))))
    };
    let check = |flags: &str| limited("-S -n 40", &format!("check {flags}")).finish();
    let chosen = check("--hosted-selector wave=1 --hosted-cluster default/web").exits(0);
    assert_eq!(clusters(chosen), "hub shop web");
    assert_eq!(clusters(check("--no-hosted-clusters").exits(0)), "hub");
    check("--hosted-cluster shpo").exits(3).says("no HostedCluster `shpo`; did you mean `shop`?");
    check("--hosted-selector wave=3").exits(3).says("no HostedCluster has the labels wave=3");

    // The hub's watches fit under this limit, and its guests' do not.
    let watch = limited("-n 80", "watch --set apiBudget=1s --artifacts run");
    watch.until_it_says("no more open files; raise `ulimit -Hn`");
    drop(watch);
    assert_eq!(site.entries("outage"), [Value::Null; 0]);
}

#[test]
fn a_watch_opens_few_connections_to_probe_until_a_request_fails() {
    const PROBED: &str = "/api/v1/namespaces/default";
    let site = Site::borrowed();
    let watch =
        site.home.start("watch --kubeconfig proxied --set probeInterval=100ms --artifacts run");
    let until_probed = || {
        site.proxy.state().requests.clear();
        until("it has probed 40 times", || {
            let state = site.proxy.state();
            let probes = state.requests.iter().filter(|(_, address, _)| address == PROBED);
            (probes.count() >= 40).then_some(())
        });
    };
    until_probed();
    site.proxy.state().throttles = vec![PROBED];
    until_probed();
    watch.signal(Signal::SIGINT);
    watch.finish().exits(0);

    let totals = site.entries("backend");
    let sent =
        |totals: &Value| ["new", "reused"].map(|on| totals[on]["requests"].as_u64().unwrap());
    let has_failed = |one: &&Value| one["new"]["failed"] == 1 || one["reused"]["failed"] == 1;
    let [new, reused] = sent(totals.iter().find(has_failed).unwrap());
    assert!(new.abs_diff(reused / 10) <= 1, "{new} of {reused} while all was well");
    let [all_new, all_reused] = sent(totals.last().unwrap());
    let [new, reused] = [all_new - new, all_reused - reused];
    assert!(new * 2 > reused, "{new} of {reused} after the failure");
}
