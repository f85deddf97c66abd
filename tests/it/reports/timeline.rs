//! Which lanes the timeline has, and how a chain is drawn and leads to them.

use rstest::rstest;
use serde_json::json;

use super::{LANES, NONE, bundled, chromium::Page, recorded};
use crate::support::{Home, home, items};

#[rstest]
fn a_chain_is_drawn_and_its_objects_lead_to_their_lanes(home: Home) {
    recorded(&home, "fault-hosted-network-crashloop");
    let run = home.run("report run").exits(1);
    let Some(mut page) = Page::open(&run.folder.join("report.html")) else { return };
    let pod = run.result["findings"][0]["blame"][0].as_str().unwrap();
    // Each box is below and to the right of the one whose cause it is.
    let steps_down = "[...document.querySelectorAll('.card .chain ol > li > .object')].map(box => {
        const [own, above] = [box, box.closest('ol').previousElementSibling].map(one => one.getBoundingClientRect());
        return own.left > above.left && own.top > above.bottom })";
    let steps_down = page.eval(steps_down);
    assert!(items(&steps_down).len() >= 3 && items(&steps_down).iter().all(|one| one == true));
    assert_eq!(page.text(".card .object.cause code"), pod);

    page.click(".card .object.cause code");
    assert_eq!(page.text("#panel h3"), format!("[hosted] {pod}"));
    assert!(page.text("#panel").contains("CrashLoopBackOff from"), "{}", page.text("#panel"));
    let lanes = page.text(LANES);
    assert!(
        lanes.contains("operatornetwork\nobjectDaemonSet ovnkube-node\nobjectPod ovnkube-node-"),
        "{lanes}"
    );
    assert_eq!(page.complaints(), NONE);
}

#[rstest]
fn idle_lanes_are_folded_until_they_are_asked_for(home: Home) {
    bundled(&home, "run");
    let run = home.run("report run").exits(1);
    let Some(mut page) = Page::open(&run.folder.join("report.html")) else { return };
    let shown = |page: &mut Page| {
        let names = page.eval("rows.map(row => row.name)");
        ["worker-0", "worker-1"].map(|name| items(&names).contains(&json!(name)))
    };
    assert_eq!(shown(&mut page), [true, false]);
    page.click(LANES);
    page.press("End");
    assert!(page.text("#rows .fold").contains("2 nodes, 9 hosts"), "{}", page.text("#rows .fold"));
    page.click("#rows .fold");
    assert_eq!(shown(&mut page), [true, true]);
    page.click("#rows .fold");
    assert_eq!(shown(&mut page), [true, false]);
    page.click("#filter");
    page.call("Input.insertText", json!({"text": "worker-1"}));
    assert_eq!(page.text(LANES), "nodeworker-1");
    assert_eq!(page.complaints(), NONE);
}

#[rstest]
fn of_thousands_of_objects_only_a_chain_s_and_a_rule_s_have_lanes(home: Home) {
    let event = |change, kind, name: &str, second: i64, ready| {
        let at = chrono::DateTime::from_timestamp(1_750_000_000 + second, 0);
        let conditions = json!([{"type": "Ready", "status": ready, "message": "<img src=x>", "lastTransitionTime": at}]);
        let metadata = json!({"namespace": "shop", "name": name});
        let object = json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "status": {"conditions": conditions}});
        json!({"type": change, "at": at, "object": object}).to_string()
    };
    let mut lines: Vec<_> =
        ["blue", "green"].map(|name| event("ADDED", "Widget", name, 0, "True")).into();
    lines.extend((0..3000).map(|index| event("ADDED", "Gadget", &format!("g{index}"), 0, "False")));
    let flaps = [(10, "False"), (20, "True"), (30, "False"), (200, "True")];
    lines.extend(flaps.map(|(second, ready)| event("MODIFIED", "Widget", "blue", second, ready)));
    home.write("stream.json", lines.join("\n"));
    home.write(
        "rules.yaml",
        "apiVersion: uplevel/v1
kind: Rules
rules:
- name: widgets-ready
  for: Widget.example.com
  with: {gadgets: Gadget.example.com}
  always: self.condition('Ready').status == 'True' && size(gadgets) == 3000
  tolerate: 1m",
    );
    let run = home.run("check stream.json --only-rules rules.yaml").exits(1);
    let intervals = run.intervals();
    let states = items(&intervals["items"]).iter().filter(|one| one["source"] == "UplevelState");
    let periods: Vec<_> = states.map(|one| [&one["from"], &one["to"]]).collect();
    let expected = [
        ["2025-06-15T15:06:50Z", "2025-06-15T15:07:00Z"],
        ["2025-06-15T15:07:10Z", "2025-06-15T15:10:00Z"],
    ];
    assert_eq!(periods, expected);
    let Some(mut page) = Page::open(&run.folder.join("report.html")) else { return };
    assert_eq!(page.text(LANES), "findingsall\nobjectWidget blue\nsuiteWidget green");
    page.click(".card .object code");
    assert!(page.text("#panel").contains("<img src=x>"));
    assert_eq!(page.eval("document.querySelectorAll('img').length"), 0);
    assert_eq!(page.complaints(), NONE);
}
