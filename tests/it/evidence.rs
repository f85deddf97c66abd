//! A capture passes only on what it shows, and is read as people really save it.

use proptest::{prelude::*, test_runner::RngSeed};
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, home, items};

const NOON: &str = "2025-07-01T12:00:00Z";
const EARLY: &str = "2025-07-01T08:00:00Z";

fn node(uid: &str, revision: u32, ready: &str, heartbeat: &str) -> Value {
    let ready = json!({"type": "Ready", "status": ready, "lastTransitionTime": EARLY, "lastHeartbeatTime": heartbeat});
    let metadata = json!({"name": "n", "uid": uid, "resourceVersion": revision.to_string()});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"conditions": [ready]}})
}

fn healthy_node() -> Value {
    node("a", 9, "True", NOON)
}

fn operator(degraded_since: &str) -> Value {
    let conditions = [("Available", "True"), ("Degraded", "True"), ("Progressing", "False")]
        .map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": degraded_since}));
    json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": "dns"}, "status": {"conditions": conditions}})
}

fn crashing_pod(name: &str) -> Value {
    let container = json!({"name": "main", "ready": false, "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    let ready = json!({"type": "Ready", "status": "False", "lastTransitionTime": EARLY});
    let status =
        json!({"phase": "Running", "conditions": [ready], "containerStatuses": [container]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "kube-system"}, "status": status})
}

fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "items": objects, "kind": "List"})
}

fn yaml(objects: &[Value]) -> String {
    serde_yaml::to_string(&list(objects)).unwrap()
}

fn tar(files: &[(&str, String)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

#[rstest]
#[case::failed_redirect("co.yaml", "", 3)]
#[case::any_name("out.yaml", "# nothing\n", 3)]
#[case::client_error("co.json", "Unable to connect to the server: EOF\n", 3)]
#[case::status(
    "a.json",
    r#"{"kind": "Status", "status": "Failure", "message": "Unauthorized"}"#,
    3
)]
#[case::no_operators("co.yaml", "apiVersion: v1\nitems: []\nkind: List\n", 3)]
#[case::table("nodes.yaml", "NAME   STATUS\nn      Ready\n", 3)]
#[case::deep_and_cut("a/core/pods.yaml", "items: [", 3)]
#[case::collector("cluster-resources/pods-errors.json", r#"["timed out"]"#, 3)]
#[case::forbidden("a/b.yaml", "Error from server (Forbidden): pods is forbidden: no\n", 3)]
#[case::one_page(
    "pods.json",
    r#"{"kind": "PodList", "metadata": {"continue": "a"}, "items": []}"#,
    3
)]
#[case::unknown_archive("a/must-gather.7z", "7z, and then much more", 3)]
#[case::failed_query("pods.json", "null\n", 3)]
#[case::no_operators_found("co.yaml", "No resources found\n", 3)]
#[case::no_pods_found("pods.yaml", "No resources found in a namespace.\n", 0)]
#[case::null_items(
    "a/apps/statefulsets.yaml",
    "apiVersion: apps/v1\nitems: null\nkind: StatefulSetList\nmetadata: {}\n",
    0
)]
#[case::null_list("cluster-resources/pods/a.json", "null", 0)]
#[case::empty_array("cluster-resources/pods/a.json", "[]", 0)]
#[case::template("chart/templates/deployment.yaml", "kind: Deployment\n{{- if a }}\nb: c\n", 0)]
#[case::empty_download("must-gather.tar.gz", "", 3)]
#[case::empty_inner_archive("nodes/n/sysinfo.tgz", "", 0)]
#[case::no_pods("pods.yaml", "apiVersion: v1\nitems: []\nkind: List\n", 0)]
#[case::unread_kind("events.yaml", "", 0)]
#[case::unrelated("etcd_info/alarms.json", "", 0)]
#[case::unrelated_error("a.yaml", "Error from server (Forbidden): secrets is forbidden: no\n", 0)]
#[case::not_served("mcp.yaml", "error: the server doesn't have a resource type \"mcp\"\n", 0)]
#[case::other_collector("helm/errors.json", r#"["no release"]"#, 0)]
#[case::plain_values("config/id.json", r#""abc""#, 0)]
#[case::broken_and_unrelated("a/disks.example.com/b.yaml", "a: *b\n", 0)]
fn only_a_file_that_was_to_hold_evidence_casts_doubt(
    home: Home,
    #[case] name: &str,
    #[case] text: &str,
    #[case] code: i32,
) {
    home.write("in/all.yaml", yaml(&[healthy_node()]));
    home.write(&format!("in/{name}"), text);
    home.run("check in").exits(code).says(&format!("in/{name}"));
}

#[rstest]
#[case::prompt("[me@bastion ~]$ oc get co -o yaml\n", "", "line 1 of co.txt")]
#[case::warnings("Warning: a\nW0701 10:00:00.1 1 b.go:1] c\n", "$ \n", "Warning: a")]
#[case::fence("```yaml\n", "```\n", "```yaml")]
#[case::dump(
    "",
    "==== START logs for container a of pod b/c ====\n{\"a\": [\n==== END logs for container a of pod b/c ====\n",
    ""
)]
fn what_a_terminal_adds_is_left_out_and_named(
    home: Home,
    #[case] above: &str,
    #[case] below: &str,
    #[case] said: &str,
    #[values(true, false)] as_json: bool,
) {
    let objects = [operator(EARLY), healthy_node()];
    let text = if as_json { format!("{:#}\n", list(&objects)) } else { yaml(&objects) };
    home.write("co.txt", format!("{above}{text}{below}"));
    let ran = home.run("check co.txt").exits(1).says(said);
    assert_eq!(ran.result["doubts"], json!([]));
}

#[rstest]
fn a_pass_says_what_it_rests_on(home: Home) {
    home.write("in/all.yaml", yaml(&[healthy_node(), operator("2025-07-01T11:50:00Z")]));
    home.write("in/notes.txt", "Taken at noon.");
    let ran = home.run("check in").exits(0).says("seen     1 ClusterOperator, 1 Node");
    let ran = ran.says("skipped  in/notes.txt").says("warning: caused by ClusterOperator/dns");
    assert!(items(&ran.result["basis"]["absent"]).contains(&json!("Pod")));
    assert_eq!(ran.outcome("operator-not-degraded"), "pending");

    home.write("in/timestamp", "2025-07-01 14:30:00.5 +0200 CEST m=+0.1\n");
    assert_eq!(home.run("check in").exits(1).findings().len(), 1);
    home.run("check in --at 2024-07-01T12:00:00Z").exits(3).says("--at is before the data");

    home.write("fresh.yaml", yaml(&[healthy_node(), operator("2025-07-01T11:56:00Z")]));
    assert_eq!(home.run("check fresh.yaml").exits(0).findings(), [""; 0]);

    let mut tenant = crashing_pod("a");
    tenant["metadata"]["namespace"] = "shop".into();
    home.write("tenant.yaml", yaml(&[tenant]));
    let ran = home.run("check tenant.yaml").exits(3).says("no rule about the cluster applied");
    assert!(
        ran.file("junit.xml").contains(r#"<failure message="inconclusive" type="inconclusive""#)
    );
}

#[rstest]
#[case::another_cluster(node("b", 1, "False", NOON), 2, 1)]
#[case::another_moment(node("a", 1, "False", "2025-07-01T09:00:00Z"), 2, 1)]
#[case::judged_at_its_own_time(node("a", 1, "False", "2025-07-01T08:01:00Z"), 2, 0)]
#[case::the_same_again(healthy_node(), 1, 0)]
fn two_clusters_or_moments_are_judged_apart(
    home: Home,
    #[case] other: Value,
    #[case] clusters: usize,
    #[case] code: i32,
    #[values("in", "in/a in/b", "in/a/nodes.yaml in/b/nodes.yaml")] paths: &str,
) {
    home.write("in/a/nodes.yaml", yaml(&[other]));
    home.write("in/b/nodes.yaml", yaml(&[healthy_node()]));
    let ran = home.run(&format!("check {paths}")).exits(code);
    assert_eq!(items(&ran.result["clusters"]).len(), clusters);
}

#[rstest]
fn a_heartbeat_during_a_collection_splits_nothing(home: Home) {
    home.write("in/image-1/nodes.yaml", yaml(&[node("a", 1, "True", "2025-07-01T11:55:00Z")]));
    home.write("in/image-2/nodes.yaml", yaml(&[healthy_node()]));
    assert_eq!(items(&home.run("check in").exits(0).result["clusters"]).len(), 1);
}

#[rstest]
#[case::insights("insights-2025-06-30-120000.tar", None, 0)]
#[case::earlier_copy("previous.tar", Some(node("a", 1, "True", EARLY)), 0)]
#[case::more_of_the_same_capture("pods.tar", None, 1)]
fn an_earlier_capture_inside_another_is_left_out(
    home: Home,
    #[case] name: &str,
    #[case] beside: Option<Value>,
    #[case] code: i32,
) {
    let inner: Vec<_> = beside.into_iter().chain([crashing_pod("a")]).collect();
    home.write("in/nodes.yaml", yaml(&[healthy_node()]));
    home.write(&format!("in/data/{name}"), tar(&[("all.yaml", yaml(&inner))]));
    home.run("check in").exits(code).says(if code == 0 { name } else { "Pod/kube-system/a" });
}

#[rstest]
fn a_loose_file_does_not_hide_a_fuller_archive(
    home: Home,
    #[values("must-gather.tar", "insights-2025-07-01-115900.tar")] name: &str,
) {
    let inner = [node("a", 1, "True", NOON), operator(EARLY)];
    home.write("in/nodes.yaml", yaml(&[healthy_node()]));
    home.write(&format!("in/{name}"), tar(&[("all.yaml", yaml(&inner))]));
    let ran = home.run("check in").exits(1).says("caused by ClusterOperator/dns");
    assert_eq!(items(&ran.result["clusters"]).len(), 1);
}

#[rstest]
fn a_dump_s_guest_is_a_cluster_of_its_own(home: Home) {
    let mut hub_node = healthy_node();
    hub_node["status"]["nodeInfo"] = json!({"kubeletVersion": "v1.29.5"});
    let mut server = operator(NOON);
    server["metadata"]["name"] = "kube-apiserver".into();
    server["status"]["versions"] = json!([{"name": "kube-apiserver", "version": "1.27.6"}]);
    let files = [("nodes.yaml", yaml(&[hub_node])), ("hostedcluster-a/co.yaml", yaml(&[server]))];
    files.iter().for_each(|(name, text)| home.write(&format!("dump/{name}"), text));
    home.write("dump/hypershift-dump.tar", tar(&files));
    for path in ["dump", "dump/hypershift-dump.tar"] {
        let clusters = home.run(&format!("check {path}")).exits(0).result["clusters"].take();
        assert_eq!(
            items(&clusters).iter().map(|one| &one["name"]).collect::<Vec<_>>(),
            ["cluster", "hosted"]
        );
    }
}

#[rstest]
fn findings_that_are_alike_are_folded(home: Home) {
    let pods = (0..200).map(|index| crashing_pod(&format!("p{index}; ls")));
    home.write("in.json", list(&pods.chain([healthy_node()]).collect::<Vec<_>>()).to_string());
    let ran = home.spawn(&home.command("check in.json").before_spawn(|command| {
        command.env("GITHUB_ACTIONS", "true").env_remove("GITHUB_STEP_SUMMARY");
        Ok(())
    }));
    let ran = ran.finish().exits(1).says("… and 198 more like this");
    let ran = ran.says("oc logs 'p0; ls' -n kube-system -c main --previous");
    assert!(ran.output.lines().count() < 40, "{}", ran.output);
    // Each pod breaks two rules, since no workload answers for it.
    assert_eq!(ran.output.matches("::error").count(), 2 * 2);
    assert!(ran.file("junit.xml").contains("… and 180 more"));
    assert_eq!(ran.findings().len(), 200 * 2);
}

/// The ways to lose evidence from one file of a capture.
#[derive(Clone, Debug)]
enum Loss {
    Removed,
    /// Only this share of it is left.
    Cut(f64),
    Forbidden,
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_failing_capture_that_loses_a_file_never_passes_in_silence(
        broken in 0..2_usize,
        form in prop_oneof![Just("yaml"), Just("json"), Just("tar")],
        loss in prop_oneof![1 => Just(Loss::Removed), 4 => (0.0..1.0).prop_map(Loss::Cut), 1 => Just(Loss::Forbidden)],
    ) {
        let home = home();
        let (resource, object) = [("clusteroperators", operator(EARLY)), ("pods", crashing_pod("a"))][broken].clone();
        let kind = object["kind"].clone();
        let mut bytes = match form {
            "yaml" => yaml(&[object]).into_bytes(),
            "json" => list(&[object]).to_string().into_bytes(),
            _ => tar(&[("notes.txt", "a".into()), ("all.yaml", yaml(&[object]))]),
        };
        match loss {
            Loss::Cut(share) => bytes.truncate((bytes.len() as f64 * share) as usize),
            Loss::Forbidden => bytes = format!("Error from server (Forbidden): {resource} is forbidden\n").into(),
            Loss::Removed => {}
        }
        home.write("in/nodes.yaml", yaml(&[healthy_node()]));
        if !matches!(loss, Loss::Removed) {
            home.write(&format!("in/{resource}.{form}"), bytes);
        }
        let ran = home.run("check in");
        let says_so = matches!(loss, Loss::Removed) && items(&ran.result["basis"]["absent"]).contains(&kind);
        prop_assert!(matches!(ran.code, Some(1 | 3)) || says_so, "{}", ran.output);
    }
}
