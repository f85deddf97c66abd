//! What every format makes of a chain.

use rstest::rstest;
use serde_json::{Value, json};

use super::{Reports, chain::ShownChain, commands, html, junit, requests};
use crate::analysis::Report;

const AT: &str = "2025-07-01T00:00:00Z";
const MESSAGE: &str = "0/3 nodes are available: 3 Insufficient cpu";

fn link(kind: &str, name: &str, depth: usize, says: &str) -> Value {
    json!({"cluster": "hub", "group": "", "kind": kind, "namespace": "shop", "name": name, "depth": depth, "says": says})
}

/// A failed run with one finding, about the first of these links.
fn stored(chain: Value) -> Value {
    json!({
        "format": 1, "verdict": "failed", "doubts": [], "provider": "capture", "modelled": [],
        "timeScale": {"factor": 1, "floor": "0s"}, "started": AT, "seconds": 1.0,
        "suites": [], "waivers": [], "clusters": [],
        "rules": [{"name": "r", "description": "", "outcome": "violated", "severity": "error", "builtIn": true, "optional": false}],
        "findings": [{
            "rule": "r", "severity": "error", "cluster": "hub", "at": AT, "since": AT,
            "message": format!("is stuck: {MESSAGE}"), "blame": ["Secret/shop/key"], "chain": chain, "preexisting": false,
        }],
    })
}

fn read(stored: Value) -> Report {
    serde_json::from_str(&stored.to_string()).unwrap()
}

/// Each format. Of JUnit it is the body, and of the page it is the card.
fn formats(report: &Report) -> [String; 5] {
    let between = |text: String, from: &str, to: &str| {
        text.split_once(from).unwrap().1.split_once(to).unwrap().0.to_owned()
    };
    [
        report.summary(),
        report.markdown(),
        report.annotations().concat(),
        between(junit::render(report).unwrap(), ">error: ", "</failure>"),
        between(html::render(report).unwrap(), "<section class=\"card", "</section>"),
    ]
}

#[test]
fn a_remedy_and_a_quoted_message_are_each_shown_once() {
    let remedied = |name| {
        let mut absent = link("Secret", name, 1, "does not exist");
        absent["remedy"] = "Create the <Secret>\n::error::\x1b[2J".into();
        absent
    };
    let says = format!("PodScheduled=False (Unschedulable): {MESSAGE}; 0/1 ready");
    let report =
        read(stored(json!([link("Pod", "web", 0, &says), remedied("key"), remedied("key2")])));
    for text in formats(&report) {
        let count = |words| text.to_lowercase().matches(words).count();
        assert_eq!(
            ["what to do: ", "create the ", "insufficient cpu"].map(count),
            [1; 3],
            "{text}"
        );
        assert!(text.contains("PodScheduled=False (Unschedulable); 0/1 ready"), "{text}");
        assert!(text.rfind("does not exist") < text.find("Create the"), "{text}");
        assert!(!text.contains("\x1b[2J") && !text.contains("\n::error::"), "{text}");
    }
    assert!(!html::render(&report).unwrap().contains("<Secret>"));
}

#[test]
fn several_remedies_name_their_objects() {
    let mut chain = json!([link("Secret", "key", 0, ""), link("Pod", "web", 0, "")]);
    chain[0]["remedy"] = "Create it.".into();
    chain[1]["remedy"] = "Delete it.".into();
    let expected =
        "what to do: Secret/shop/key: Create it.\n    what to do: Pod/shop/web: Delete it.";
    assert!(read(stored(chain)).summary().contains(expected));
}

#[rstest]
#[case::all_was_said("web", 0, MESSAGE, "")]
#[case::short_but_whole("web", 0, "is stuck", "")]
#[case::short_by_chance("web", 0, "available", "available")]
#[case::of_another_object("db", 1, MESSAGE, MESSAGE)]
#[case::of_an_object_that_is_only_mentioned("nodes", 1, MESSAGE, MESSAGE)]
#[case::further_down("web", 1, MESSAGE, "")]
#[case::only_its_start_was_said("web", 0, &format!("{MESSAGE} or memory"), &format!("{MESSAGE} or memory"))]
fn a_link_leaves_out_only_what_was_shown_in_full(
    #[case] name: &str,
    #[case] depth: usize,
    #[case] says: &str,
    #[case] shown: &str,
) {
    let report = read(stored(json!([link("Pod", name, depth, says)])));
    let line = format!("r [hub] Pod/shop/web: is stuck: {MESSAGE}");
    assert_eq!(ShownChain::new(&report.findings[0], &[line]).links[0].says, shown);
}

#[rstest]
#[case::capture(json!([]), "(already so before the upgrade)")]
#[case::run(json!([{"name": "s", "verdict": "failed", "steps": []}]), "(already so before the first step)")]
fn old_trouble_is_worded_by_whether_there_were_steps(#[case] suites: Value, #[case] words: &str) {
    let mut stored = stored(json!([link("Pod", "web", 0, "")]));
    stored["suites"] = suites;
    stored["findings"][0]["preexisting"] = true.into();
    formats(&read(stored)).iter().for_each(|text| assert!(text.contains(words), "{text}"));
}

fn request(action: &str, name: &str, patch: Value) -> Value {
    json!({"at": AT, "step": "s", "action": action, "cluster": "hub", "group": "example.com", "kind": "Widget", "name": name, "patch": patch})
}

#[test]
fn a_request_s_command_gives_a_shell_the_name_and_the_patch_as_they_were() {
    let patch = json!({"spec": {"note": "it's $(date)  `id` \\ \"x\"\n"}});
    let mut stored = stored(json!([]));
    stored["requests"] = json!([request("patch", "a;b", patch.clone())]);
    let report = read(stored);
    let words = shlex::split(&commands::repeat(&report.requests[0], &report).unwrap()).unwrap();
    assert_eq!(
        words,
        ["oc", "patch", "widget.example.com", "a;b", "--type=merge", "-p", &patch.to_string()]
    );
    assert!(report.markdown().contains(r"it'\''s $(date)  `id`"));
}

#[test]
fn many_applied_objects_do_not_crowd_out_a_later_patch() {
    let applied = (0..50).map(|index| request("apply", &format!("w{index}"), Value::Null));
    let mut stored = stored(json!([]));
    stored["requests"] = applied.chain([request("patch", "last", json!([]))]).collect();
    let script = requests::script(&read(stored), 2).unwrap();
    let expected = [
        "# 00:00:00 [hub] s: applied Widget/w0",
        "# 00:00:00 [hub] s",
        "oc patch widget.example.com last --type=json -p '[]'",
        "# … and 49 more, in result.json",
    ];
    assert_eq!(script.lines().collect::<Vec<_>>(), expected);
}
