//! `compare`, and what a result says of time and of changes.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, Ran, Turn, home, items, repository, shared_turn};

fn subjects(ran: &Ran) -> Vec<String> {
    let one = |one: &Value| {
        format!("{} {}", one["kind"].as_str().unwrap(), one["subject"].as_str().unwrap())
    };
    items(&ran.result["regressions"]).iter().map(one).collect()
}

fn recording(name: &str) -> String {
    repository("tests/recordings").join(name).display().to_string()
}

/// A stream in which three operators are updated in turn, and the second takes this long.
fn stream(seconds: i64) -> String {
    let event = |second: i64, kind: &str, name: &str, status: Value| {
        let at = chrono::DateTime::from_timestamp(1_750_000_000 + second, 0).unwrap();
        let metadata =
            json!({"name": name, "uid": name, "resourceVersion": (second + 1).to_string()});
        let object = json!({"apiVersion": "config.openshift.io/v1", "kind": kind, "metadata": metadata, "spec": {}, "status": status});
        json!({"at": at, "type": if second == 0 { "ADDED" } else { "MODIFIED" }, "object": object})
            .to_string()
            + "\n"
    };
    let conditions =
        json!([{"type": "Available", "status": "True"}, {"type": "Degraded", "status": "False"}]);
    let operator = |second, name, version| {
        event(
            second,
            "ClusterOperator",
            name,
            json!({"versions": [{"name": "operator", "version": version}], "conditions": conditions}),
        )
    };
    let version = |second, states: &[(&str, &str)]| {
        let history = Vec::from_iter(states.iter().map(|(version, state)| json!({"version": version, "state": state, "startedTime": "2025-06-15T15:06:45Z", "completionTime": (*state == "Completed").then_some("2025-06-15T15:06:45Z"), "image": format!("r/ocp:{version}")})));
        event(
            second,
            "ClusterVersion",
            "version",
            json!({"desired": history[0], "history": history, "conditions": conditions}),
        )
    };
    let old = ("4.20.1", "Completed");
    let mut lines = vec![version(0, &[old])];
    lines.extend(["etcd", "network", "dns"].map(|name| operator(0, name, "4.20.1")));
    lines.extend([
        version(5, &[("4.20.2", "Partial"), old]),
        operator(60, "etcd", "4.20.2"),
        operator(60 + seconds, "network", "4.20.2"),
        operator(90 + seconds, "dns", "4.20.2"),
        version(91 + seconds, &[("4.20.2", "Completed"), old]),
    ]);
    lines.concat()
}

#[rstest]
fn the_slower_operator_is_named_in_every_format(home: Home) {
    home.write("quick.jsonl", stream(20));
    home.write("slow.jsonl", stream(620));
    home.run("check quick.jsonl --artifacts quick").exits(0);
    let slow = home
        .run("check slow.jsonl --artifacts slow")
        .exits(0)
        .says("slowest  10m20s ClusterOperator/network");
    let first = &slow.result["timing"][0];
    assert_eq!(
        json!([first["object"], first["seconds"], first["critical"]]),
        json!(["ClusterOperator/network", 620.0, true])
    );
    let operators = items(&slow.result["changes"])
        .iter()
        .find(|one| one["subject"] == "ClusterOperator")
        .unwrap();
    assert_eq!(
        json!([operators["was"], operators["now"], operators["count"]]),
        json!(["4.20.1", "4.20.2", 3])
    );

    let worse = home.run("compare quick slow/result.json --artifacts out").exits(1);
    assert_eq!(subjects(&worse), ["time ClusterOperator/network"]);
    for file in ["report.html", "summary.md", "junit.xml"] {
        assert!(
            worse.file(file).contains("ClusterOperator/network took 10m20s, against 20s"),
            "{file}"
        );
    }
    let better = home.run("compare slow quick --artifacts out").exits(0);
    assert_eq!(better.result["improvements"][0]["subject"], "ClusterOperator/network");
    home.run("compare quick slow --margin-time 11m").exits(0);
    home.run("compare quick slow --state").exits(2).says("has no journal");
    home.run("compare quick slow --artifacts slow").exits(2).says("choose another --artifacts");
    home.run("compare quick nowhere").exits(2).says("there is no folder nowhere");
}

#[rstest]
fn a_recorded_fault_is_worse_than_a_healthy_run(home: Home) {
    let (healthy, faulty) = (recording("hypershift"), recording("fault-hosted-network-crashloop"));
    let worse = home.run(&format!("compare {healthy} {faulty}")).exits(1);
    assert!(subjects(&worse)[0].starts_with("finding "), "{}", worse.output);
    home.run(&format!("compare --state {healthy} {healthy}")).exits(0).says("The last states of");
}

#[rstest]
fn a_batch_of_the_first_release_is_timed_from_its_journals(home: Home) {
    home.copy("tests/released/0.1.0/batch", "old");
    let same = home.run("compare old old").exits(0);
    assert_eq!(same.result["compared"], json!(["finding", "time", "disruption"]));
    assert!(!same.output.contains("neither timings"), "{}", same.output);
}

/// A chart in which `sticky` keeps a ConfigMap that version 2 has dropped, and version 1's port.
fn write_chart(home: &Home) {
    home.write("suites/chart/Chart.yaml", "{ apiVersion: v2, name: shop, version: 1.0.0 }");
    let objects = r#"
{{- $old := eq (toString .Values.release) "1" }}
{{- $sticky := eq (toString .Values.sticky) "true" }}
{{- $live := lookup "v1" "Service" .Release.Namespace "shop" }}
apiVersion: v1
kind: Service
metadata: { name: shop }
spec:
  type: NodePort
  ports:
    - name: web
      port: {{ if $old }}80{{ else if and $live $sticky }}{{ (first $live.spec.ports).port }}{{ else }}8080{{ end }}
---
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData: { password: {{ randAlpha 12 }} }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings-{{ .Values.release }}
  annotations: { {{ if and $old $sticky }}helm.sh/resource-policy: keep{{ end }} }
data: { motto: unrecorded-value }
"#;
    home.write("suites/chart/templates/all.yaml", objects);
}

#[rstest]
fn what_a_chart_s_upgrade_leaves_behind_is_named(home: Home, _shared_turn: Turn) {
    write_chart(&home);
    let step = |release| {
        format!(
            "  - upgrade: {{ helm: shop/shop, chart: chart, set: {{ release: '{release}', sticky: '${{sticky}}' }} }}\n"
        )
    };
    let finally = "finally: [{ run: [helm, uninstall, shop, --namespace, shop] }]";
    home.suite("fresh", &format!("vars: {{ sticky: 'false' }}\nsteps:\n{}{finally}", step(2)));
    home.suite(
        "upgraded",
        &format!("vars: {{ sticky: 'false' }}\nsteps:\n{}{}{finally}", step(1), step(2)),
    );
    for run in [
        "fresh --artifacts fresh",
        "upgraded --artifacts clean",
        "upgraded --set sticky=true --artifacts sticky",
    ] {
        let e2e = format!("e2e --profile kubernetes --set workers=1 --suite {run}");
        let Some(running) = home.start_with(&["UPLEVEL_HELM3"], &e2e) else { return };
        let ran = running.finish().exits(0);
        assert_eq!(ran.result["timing"][0]["object"], "Release/shop/shop");
        assert!(!json!(ran.journal()).to_string().contains("unrecorded-value"));
    }
    home.run("compare --state fresh clean").exits(0);
    let left = home
        .run("compare --state fresh sticky")
        .exits(1)
        .says("spec.ports[web].port is 80, and 8080 in BASE");
    assert_eq!(subjects(&left), ["state ConfigMap/shop/settings-1", "state Service/shop/shop"]);
}
