//! `check`, on small captures written here. `cargo xtask corpus` runs it on real ones.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, home, items};

const STARTED: &str = "2025-07-01T08:00:00Z";

fn version(state: &str, revision: u32) -> Value {
    let old = json!({"state": "Completed", "version": "4.18.0", "image": "r/ocp:old", "startedTime": STARTED, "completionTime": STARTED});
    let new = json!({"state": state, "version": "4.19.5", "image": "r/ocp:new", "startedTime": STARTED, "completionTime": STARTED});
    json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
        "metadata": {"name": "version", "uid": "a", "resourceVersion": revision.to_string()},
        "spec": {"clusterID": "one"},
        "status": {"desired": {"image": "r/ocp:new"}, "history": [new, old], "conditions": [{"type": "Available", "status": "True"}]},
    })
}

fn operator(version: &str, degraded: &str, revision: u32) -> Value {
    let conditions = [("Available", "True"), ("Degraded", degraded)].map(
        |(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": STARTED}),
    );
    json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator",
        "metadata": {"name": "dns", "uid": "b", "resourceVersion": revision.to_string()},
        "status": {"versions": [{"name": "operator", "version": version}], "conditions": conditions},
    })
}

fn degraded() -> [Value; 2] {
    [version("Completed", 1), operator("4.19.5", "True", 2)]
}

fn yaml_list(objects: &[Value]) -> String {
    serde_yaml::to_string(&json!({"apiVersion": "v1", "items": objects, "kind": "List"})).unwrap()
}

fn archive(name: &str, contents: &[u8]) -> Vec<u8> {
    let mut tar =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(contents.len() as u64);
    tar.append_data(&mut header, name, contents).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

fn kindless(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    object
}

#[rstest]
#[case::list("all.yaml", yaml_list(&degraded()).into())]
#[case::documents("all.yml", degraded().map(|object| serde_yaml::to_string(&object).unwrap()).join("---\r\n").into())]
#[case::joined_json("all.json", degraded().map(|object| format!("{object:#}")).concat().into())]
#[case::powershell("all.yaml", [0xFEFF].into_iter().chain(yaml_list(&degraded()).encode_utf16()).flat_map(u16::to_le_bytes).collect())]
#[case::insights("config/all.json", json!(degraded().map(kindless)).to_string().into())]
#[case::archive("must-gather.tar.gz", archive("a/b/all.yaml", yaml_list(&degraded()).as_bytes()))]
#[case::nested("outer.tgz", archive("inner.tar.gz", &archive("all.yaml", yaml_list(&degraded()).as_bytes())))]
fn every_layout_gives_the_same_finding(home: Home, #[case] name: &str, #[case] contents: Vec<u8>) {
    home.write(&format!("capture/{name}"), contents);
    home.write("capture/notes.txt", "not: [yaml");
    let run = home
        .run("check capture --at 2025-07-01T09:00:00Z")
        .exits(1)
        .says("1 read, 1 skipped, 0 damaged")
        .says("1 of 1 updated");
    assert_eq!(run.findings(), ["operator-not-degraded: ClusterOperator/dns"]);
    assert_eq!(
        run.result["clusters"][0]["operators"],
        json!({"total": 1, "atTarget": 1, "unhealthy": ["dns"]})
    );
    assert_eq!(
        (run.outcome("history-kept"), run.outcome("operator-steady")),
        (&json!("unexercised"), &json!("unexercised"))
    );
    // With no --at, now is the latest time in the capture, when the spell had only begun.
    assert_eq!(home.run("check capture").exits(0).outcome("operator-not-degraded"), "pending");
}

#[rstest]
#[case::bad_yaml("nodes.yaml", "items: [".into())]
#[case::bad_json("nodes.json", "{\"items\": [".into())]
#[case::cut_list("co.yaml", yaml_list(&[operator("4.19.5", "False", 1)]).replace("kind: List", "").into())]
#[case::error_text("mcp.yaml", "error: You must be logged in to the server (Unauthorized)".into())]
#[case::cut_object("mcp.yaml", "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfigPool\nmetadata: {name: master}".into())]
#[case::cut_archive("more.tar.gz", archive("a.yaml", &[b'#'; 9000])[..60].to_vec())]
fn a_damaged_file_is_named_and_the_rest_is_judged(
    home: Home,
    #[case] name: &str,
    #[case] contents: Vec<u8>,
) {
    home.write(&format!("capture/{name}"), contents);
    home.write("capture/all.yaml", yaml_list(&degraded()));
    home.run("check capture").exits(3).says(&format!("capture/{name}"));
    home.run("check capture --at 2025-07-01T09:00:00Z").exits(1).says(&format!("capture/{name}"));
}

#[rstest]
fn a_path_with_nothing_to_judge_is_refused(home: Home) {
    home.write("empty/readme.json", "{\"hello\": 1}");
    home.run("check empty").exits(2).says("empty holds nothing to judge");
    home.run("check nowhere").exits(2).says("there is no file or folder nowhere");
    let mut other = version("Completed", 1);
    other["spec"]["clusterID"] = "two".into();
    home.write("mixed/a.json", version("Completed", 1).to_string());
    home.write("mixed/b.json", other.to_string());
    home.run("check mixed").exits(2).says("are of different clusters");
    assert_eq!(
        home.run("check mixed/a.json mixed/b.json").exits(0).result["clusters"][1]["name"],
        "cluster-2"
    );
}

/// The operator's write arrives second. Only its revision says which was made first.
#[rstest]
fn a_stream_is_judged_in_revision_order(
    home: Home,
    #[values(true, false)] timed: bool,
    #[values((3, 0), (5, 1))] case: (u32, i32),
) {
    let events = [
        ("ADDED", version("Partial", 1)),
        ("ADDED", operator("4.18.0", "False", 2)),
        ("MODIFIED", version("Completed", 4)),
        ("MODIFIED", operator("4.19.5", "False", case.0)),
    ];
    let line = |(index, (change, object)): (usize, (&str, Value))| {
        if timed {
            let at = format!("2025-07-01T08:00:00.{index}Z");
            format!("{}\n", json!({"at": at, "type": change, "object": object}))
        } else {
            format!("{:#}\n", json!({"type": change, "object": object}))
        }
    };
    home.write("stream", events.into_iter().enumerate().map(line).collect::<String>());
    let run = home.run("check stream").exits(case.1);
    assert_eq!(run.outcome("operators-before-level"), ["held", "violated"][case.1 as usize]);
}

#[rstest]
fn a_log_is_judged_from_a_file(home: Home) {
    let sync = |state: &str| {
        format!(
            "I0101 sync_worker.go:1] Running sync 4.9.0 (force=false) on generation 2 in state {state} at attempt 0\n"
        )
    };
    home.write(
        "bootstrap.log",
        format!(
            "{}noise\nI0101 sync_worker.go:2] Detected overrides change\n{}",
            sync("Initializing"),
            sync("Updating")
        ),
    );
    let run = home.run("check --log cluster-version-operator=bootstrap.log").exits(1);
    assert_eq!(run.findings(), ["install-stays-initializing: ClusterVersion/version"]);
    home.run("check --log cvo=bootstrap.log")
        .exits(2)
        .says("choose from: cluster-version-operator");
}

/// A file that is named is judged as it is read, and one in a folder is read whole first.
#[rstest]
fn a_long_stream_gives_the_same_result_either_way(
    home: Home,
    #[values("dated", "undated", "undated-late", "pretty", "shuffled", "torn")] manner: &str,
) {
    let event = |index: u32| {
        let at = chrono::DateTime::from_timestamp(1_751_360_000 + i64::from(index) * 20, 0);
        let mut object = if index == 0 {
            version("Completed", 1)
        } else {
            operator("4.19.5", ["False", "True"][(index / 100 % 2) as usize], index + 1)
        };
        object["status"]["conditions"][0]["lastTransitionTime"] = json!(at);
        let mut event =
            json!({"type": if index < 2 { "ADDED" } else { "MODIFIED" }, "object": object});
        if !manner.starts_with("undated") {
            event["at"] = json!(at);
        }
        if manner == "pretty" { format!("{event:#}") } else { event.to_string() }
    };
    let mut lines: Vec<_> = (0..1000).map(event).collect();
    match manner {
        "shuffled" => lines.swap(50, 950),
        "undated-late" => lines[2..].rotate_left(250),
        "torn" => lines[999].truncate(70),
        _ => lines.swap(699, 701),
    }
    home.write("whole/stream.json", lines.join("\n"));
    let [named, whole] = ["check whole/stream.json", "check whole"].map(|arguments| {
        let mut result = home.run(arguments).exits(1).result;
        assert_eq!(
            (items(&result["findings"]).len(), items(&result["doubts"].take()).len()),
            (5, usize::from(manner == "torn"))
        );
        result["command"].take();
        result
    });
    assert_eq!(named, whole);
}

#[rstest]
fn a_stream_of_two_clusters_is_refused(home: Home, #[values(1, 1000)] changes: u32) {
    let mut other = version("Completed", 2);
    other["spec"]["clusterID"] = "two".into();
    let opening = [version("Completed", 1), other].map(|object| ("ADDED", object));
    let later = (0..changes).map(|index| ("MODIFIED", operator("4.19.5", "False", index + 3)));
    let line = |(change, object)| {
        format!("{}\n", json!({"at": "2025-07-01T08:00:00Z", "type": change, "object": object}))
    };
    home.write("stream.json", opening.into_iter().chain(later).map(line).collect::<String>());
    home.run("check stream.json").exits(2).says("holds the ClusterVersions of two clusters");
}

#[rstest]
fn a_long_list_is_read_in_pieces_and_damage_costs_only_its_own(home: Home) {
    let filler = |n| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("m{n}")}, "data": {"text": "x".repeat(9000)}});
    let [version, operator] = degraded();
    let objects: Vec<_> =
        [version].into_iter().chain((0..60).map(filler)).chain([operator]).collect();
    let text = yaml_list(&objects);
    home.write("all.yaml", &text);
    home.write("all.json", json!(objects).to_string());
    let check = |file| home.run(&format!("check {file} --at 2025-07-01T12:00:00Z")).exits(1);
    let whole = check("all.json").findings();
    assert_eq!(check("all.yaml").findings(), whole);

    let line = 1 + text.lines().position(|line| line.ends_with("name: m30")).unwrap();
    home.write("all.yaml", text.replace("name: m30", "name: m30: x"));
    assert_eq!(check("all.yaml").says(&format!("at line {line} column")).findings(), whole);
}
