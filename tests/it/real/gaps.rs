//! Breaks in the record: each is noticed, and casts doubt on just what it could have hidden.

use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{
    proxy::Failure,
    site::{MAPS, Site, served},
};
use crate::support::{Ran, Running, SMALL, items, until};

const IN_STEPS: &str = "onChange: int(self.data.n) == int(oldSelf.data.n) + 1";

fn stop(watch: Running) -> Ran {
    watch.signal(Signal::SIGINT);
    watch.finish()
}

fn inconclusive(run: &Ran) -> Vec<&str> {
    let rules = items(&run.result["rules"]).iter().filter(|rule| rule["outcome"] == "inconclusive");
    rules.map(|rule| rule["name"].as_str().unwrap()).collect()
}

#[test]
fn history_that_etcd_has_compacted() {
    let site = Site::start("openshift", SMALL, "--etcd-compaction-interval=1s --watch-cache=false");
    ["busy", "idle"].iter().for_each(|name| site.put_map(name, 0));
    let watch = site.watch("proxied", &format!("- {{name: busy, for: ConfigMap/default/busy, {IN_STEPS}}}\n- {{name: idle, for: ConfigMap/default/idle, {IN_STEPS}}}"));
    site.proxy.set(Failure::Cut);
    (1..=3).for_each(|n| site.put_map("busy", n));
    let revision = site.api.get(MAPS)["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    let then = format!("{MAPS}?resourceVersionMatch=Exact&resourceVersion={revision}");
    until("etcd has compacted", || site.api.get(&then).is_null().then_some(()));
    site.proxy.set(Failure::None);
    site.until_seen("busy", 3);
    site.put_map("idle", 1);
    let run = stop(watch).exits(3).says("changes to ConfigMap/default/busy were missed");
    assert_eq!(["busy", "idle"].map(|rule| run.outcome(rule)), ["inconclusive", "held"]);
    assert_eq!(run.findings(), [""; 0]);
}

/// The trouble ends well within its tolerance, but the news of that does not arrive.
#[rstest::rstest]
fn a_silent_connection_runs_no_timer_out(#[values(false, true)] only_the_watches: bool) {
    let site = Site::borrowed();
    site.put_map("fever", 0);
    let rule = |name, span| {
        format!(
            "- {{name: {name}, for: ConfigMap/default/fever, always: self.data.n != '1', tolerate: {span}}}\n"
        )
    };
    let watch = site.watch("proxied", &(rule("short", "5s") + &rule("long", "1h")));
    site.put_map("fever", 1);
    site.until_seen("fever", 1);
    if only_the_watches {
        site.proxy.mute_watches()
    } else {
        site.proxy.set(Failure::Stall)
    }
    site.put_map("fever", 2);
    watch.until_it_says(if only_the_watches {
        "cannot be seen: the watch of"
    } else {
        "cannot be seen: no answer"
    });
    site.proxy.set(Failure::None);
    site.until_seen("fever", 2);
    let run = stop(watch).exits(3);
    assert_eq!(
        (inconclusive(&run), run.outcome("long"), run.findings()),
        (vec!["short"], &json!("held"), vec![])
    );
}

/// Starts a second copy of one of the sandbox's servers, in another folder and on other ports.
fn clone_server(site: &Site, name: &str, ports: &mut Vec<(String, String)>) -> Running {
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|process| process.path());
    let mut ours = processes
        .filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd == folder(site)));
    let process = ours
        .find(|process| process.join("exe").read_link().is_ok_and(|exe| exe.ends_with(name)))
        .unwrap();
    let mut words = std::fs::read_to_string(process.join("cmdline")).unwrap();
    for found in regex::Regex::new(r"(?:127\.0\.0\.1:|secure-port=)(\d+)")
        .unwrap()
        .captures_iter(&words.clone())
    {
        if ports.iter().all(|(old, _)| *old != found[1]) {
            let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            ports.push((found[1].to_owned(), free.port().to_string()));
        }
    }
    for (old, new) in ports {
        words = words
            .replace(&format!(":{old}"), &format!(":{new}"))
            .replace(&format!("port={old}"), &format!("port={new}"));
    }
    let program = process.join("exe").read_link().unwrap();
    site.home.spawn(
        &duct::cmd(program, words.split_terminator('\0').skip(1)).dir(site.home.path("backup")),
    )
}

fn folder(site: &Site) -> PathBuf {
    let folders = std::fs::read_dir(site.home.path("tmp")).unwrap().flatten();
    folders.map(|entry| entry.path().join("hub")).find(|hub| hub.exists()).unwrap()
}

/// A real etcd and API server are started from a copy of the data, and take the first ones' place.
#[test]
fn an_etcd_that_is_restored() {
    let site = Site::small();
    site.put_map("counter", 0);
    let watch = site.watch(
        "proxied",
        &format!("- {{name: in-steps, for: ConfigMap/default/counter, {IN_STEPS}}}"),
    );
    duct::cmd!("cp", "-r", folder(&site), site.home.path("backup")).run().unwrap();
    (1..=200).for_each(|n| site.put_map("counter", n));
    site.until_seen("counter", 200);

    let mut ports = Vec::new();
    let _servers = ["etcd", "kube-apiserver"].map(|name| clone_server(&site, name, &mut ports));
    let moved = |text: String, (old, new): &(String, String)| {
        text.replace(&format!("127.0.0.1:{old}"), &format!("127.0.0.1:{new}"))
    };
    site.home.write("kc", ports.iter().fold(site.home.read("kc"), moved));
    let restored = site.home.api();
    until("the copy is up", || {
        (restored.get(&format!("{MAPS}/counter"))["data"]["n"] == "0").then_some(())
    });
    site.proxy.lead_to(&site.home.read("kc"));
    site.proxy.cut();
    watch.until_it_says("its revisions went back");
    restored.send("POST", MAPS, json!({"metadata": {"name": "after"}, "data": {"n": "0"}}));
    site.until_seen("after", 0);
    // Judging goes on, and the step back is not held against the cluster.
    restored.send("PATCH", &format!("{MAPS}/counter"), json!({"data": {"n": "7"}}));
    watch.until_it_says("in-steps [cluster]");
    let run = stop(watch).exits(1);
    assert_eq!((run.findings().len(), run.outcome("node-ready")), (1, &json!("inconclusive")));
}

#[test]
fn an_api_that_is_down_and_a_kind_that_appears_and_changes_version() {
    let site = Site::small();
    let nowhere = json!({"group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "absent"}});
    site.create(json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.metrics.example.com"}, "spec": nowhere}));
    until("it is listed", || {
        site.api.get("/apis").to_string().contains("metrics.example.com").then_some(())
    });
    let watch = site.watch("kc", &format!("- {{name: gauges, for: Gauge.metrics.example.com, always: 'true'}}\n- {{name: widgets, for: Widget.example.com, {IN_STEPS}}}"));
    watch.until_it_says("Gauge.metrics.example.com cannot be read");
    let crd = site.define("Widget", "example.com", &["v1"]);
    site.create(json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "default"}, "data": {"n": "0"}}));
    let set = |version: &str, n: &str| {
        let path = format!("/apis/example.com/{version}/namespaces/default/widgets/w");
        until("it is served", || site.api.try_send("PATCH", &path, &json!({"data": {"n": n}})));
    };
    set("v1", "1");
    site.until_seen("w", 1);
    site.api.send("PATCH", &crd, json!({"spec": {"versions": served(&["v2", "v1"])}}));
    ["2", "4"].iter().for_each(|n| set("v2", n));
    let run = stop(watch).exits(1);
    assert_eq!(
        (inconclusive(&run), run.findings()),
        (vec!["gauges"], vec!["widgets: Widget/default/w".to_owned()])
    );
}
