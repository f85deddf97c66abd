//! The reports, as people and CI systems read them.

mod chromium;
mod filing;
mod timeline;

use std::path::Path;

use rstest::rstest;
use serde_json::{Value, json};

use self::chromium::Page;
use crate::support::{Home, home, items};

const NONE: [&Value; 0] = [];
/// It shows the times that are in view, and where.
const AXIS: &str = "document.getElementById('axis').innerHTML";
const LANES: &str = "#rows .row:not(.group) .name";

/// Puts the journal of one of the recordings into the folder `run`.
fn recorded(home: &Home, name: &str) {
    home.copy(&format!("tests/recordings/{name}"), "run");
}

fn bundled(home: &Home, name: &str) {
    let journal =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/failed-run/journal.jsonl.zst");
    home.write(&format!("{name}/journal.jsonl.zst"), std::fs::read(journal).unwrap());
}

#[rstest]
fn a_failed_run_s_page_is_clicked_zoomed_and_filtered(home: Home) {
    bundled(&home, "run");
    let run = home.run("check run").exits(1);
    let Some(mut page) = Page::open(&run.folder.join("report.html")) else { return };
    assert!(page.text("h1").contains("failed"));
    assert!(page.text("main > nav + .card h2").contains("PodDisruptionBudget/shop/ledger"));
    let whole = page.eval(AXIS);

    page.click(".symptoms a");
    assert!(page.text("#panel .diff").contains("desiredDrain"), "{}", page.text("#panel"));
    assert!(page.text("[aria-selected=true] .name").contains("worker-"));
    assert_ne!(page.eval(AXIS), whole);
    page.press("0");
    assert_eq!(page.eval(AXIS), whole);
    page.press("ArrowRight");
    assert!(page.text("#panel").contains("v1.31.4 from"), "{}", page.text("#panel"));

    page.click("#zoom-in");
    assert_ne!(page.eval(AXIS), whole);
    page.click("#reset");
    page.drag("#axis .track", 60.0);
    assert_ne!(page.eval(AXIS), whole);

    page.click("#filter");
    page.call("Input.insertText", json!({"text": "hub node master"}));
    assert_eq!(page.text(LANES), "nodemaster-0\nnodemaster-1\nnodemaster-2");
    page.click("#rows .group");
    assert_eq!(page.text(LANES), "");

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.eval(background);
    page.click("#theme");
    assert_ne!(page.eval(background), light);
    assert_eq!(page.complaints(), NONE);
}

#[rstest]
fn of_500_nodes_over_3_hours_only_those_in_sight_are_drawn(home: Home) {
    let event = |kind, node: i64, second: i64, cordoned: bool| {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": "v1.32.3"}});
        let object = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("node-{node}")}, "spec": {"unschedulable": cordoned}, "status": status});
        json!({"type": kind, "at": chrono::DateTime::from_timestamp(1_750_000_000 + second, 0), "object": object}).to_string()
    };
    let opening = (0..500).map(|node| event("ADDED", node, 0, false));
    let changes = (0..5000)
        .map(|index| event("MODIFIED", index / 2 % 500, 1 + index * 10_800 / 5000, index % 2 == 0));
    home.write("stream.json", opening.chain(changes).collect::<Vec<_>>().join("\n"));
    let run = home.run("check stream.json").exits(0);
    let Some(mut page) = Page::open(&run.folder.join("report.html")) else { return };
    assert_eq!(page.text("#count"), "500 lanes");
    page.click(LANES);
    page.press("End");
    let drawn = page.text(LANES);
    assert!(drawn.ends_with("nodenode-499") && drawn.lines().count() < 60, "{drawn}");
    assert_eq!(page.complaints(), NONE);
}

#[rstest]
fn a_cluster_s_words_stay_text_in_every_format(home: Home) {
    const MARKUP: &str =
        "</script><img src=x onerror=alert(1)> ]]> <!-- [a](http://b) | ``` **c** &amp; @everyone";
    let message = format!(
        "{MARKUP}\n::error::forged\r\n##[error]x \x1b[2J\x1b]0;title\x07 \u{0}\u{9b}\u{202e}\u{ffff}"
    );
    let degraded = json!({"type": "Degraded", "status": "True", "reason": message, "message": message, "lastTransitionTime": "2025-07-01T00:00:00Z"});
    let operator = |name: &str| json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": name}, "status": {"conditions": [degraded]}});
    home.write(
        "capture.json",
        json!([operator("dns"), operator("::error::forged\x1b[2J<b>")]).to_string(),
    );
    let on_github = |arguments: &str| {
        let command =
            duct::cmd(env!("CARGO_BIN_EXE_uplevel"), arguments.split(' ')).dir(home.path(""));
        home.spawn(&command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "job.md"))
            .finish()
            .exits(1)
    };
    let one = on_github("check capture.json --at 2025-07-01T01:00:00Z --artifacts one");
    assert!(one.output.contains(MARKUP) && one.intervals().to_string().contains(MARKUP));
    for run in [one, on_github("report one --artifacts merged")] {
        let markdown = run.file("summary.md");
        let junit = run.file("junit.xml");
        for text in [&run.output, &markdown, &junit, &run.file("report.html")] {
            assert_eq!(
                text.chars().find(
                    |c| (c.is_control() && *c != '\n') || ['\u{202e}', '\u{ffff}'].contains(c)
                ),
                None,
                "{text}"
            );
            assert!(
                !text.contains("##[")
                    && text.lines().all(|line| !line.trim_start().starts_with("::error::")),
                "{text}"
            );
        }
        assert!(run.output.contains("\n::error title=") && home.read("job.md").contains(&markdown));
        let outside_fences: String = markdown.split("````").step_by(2).collect();
        assert!(
            ["<img", "[a](", "```x", "**c**", "@everyone"]
                .iter()
                .all(|live| !outside_fences.contains(live)),
            "{markdown}"
        );

        let Some(mut page) = Page::open(&run.folder.join("report.html")) else { continue };
        assert!(page.text(".card").contains(MARKUP));
        assert_eq!(
            page.eval("document.querySelectorAll('img, .card b:not([style]), .name b').length"),
            0
        );
        let parsed = format!("new DOMParser().parseFromString({}, 'text/xml')", json!(junit));
        assert_eq!(page.eval(&format!("{parsed}.querySelectorAll('parsererror, img').length")), 0);
        assert!(
            page.eval(&format!("{parsed}.documentElement.textContent"))
                .as_str()
                .unwrap()
                .contains(MARKUP)
        );
        assert_eq!(page.complaints(), NONE);
    }
}

#[rstest]
fn ci_systems_find_what_they_read(home: Home) {
    bundled(&home, "run");
    let collected = |name| {
        let command = duct::cmd!(env!("CARGO_BIN_EXE_uplevel"), "check", "run").dir(home.path(""));
        home.spawn(&command.full_env([(name, "ci")])).finish().exits(1)
    };
    let run = collected("ARTIFACT_DIR");
    let second = collected("ARTIFACTS");
    assert_eq!([&*run.folder, second.folder.parent().unwrap()], [home.path("ci"), home.path("ci")]);

    let junit = run.file("junit.xml");
    let pattern = regex::Regex::new(r#"<testcase name="[^"]*" classname="[^"]*""#).unwrap();
    let cases: std::collections::BTreeSet<_> =
        pattern.find_iter(&junit).map(|found| found.as_str()).collect();
    assert_eq!(
        cases.len(),
        items(&run.result["suites"][0]["steps"]).len() + items(&run.result["rules"]).len() + 1
    );

    let intervals = run.intervals();
    let find = |source: &str| {
        items(&intervals["items"]).iter().find(|item| item["source"] == source).unwrap()
    };
    let operator = find("OperatorState");
    assert_eq!(
        [
            &operator["locator"]["type"],
            &operator["level"],
            &operator["message"]["annotations"]["condition"]
        ],
        ["ClusterOperator", "Warning", "Progressing"]
    );
    assert!(
        operator["locator"]["keys"]["clusteroperator"].is_string()
            && operator["from"].as_str().unwrap().len() == 20
    );
    assert_eq!(find("KubeEvent")["message"]["reason"], "UpgradeStarted");
    assert_eq!(find("NodeState")["locator"]["type"], "Node");

    let markdown = run.file("summary.md");
    for part in [
        "4.18.0 → 4.19.5",
        "**Expected:** A drain",
        "**Actual**",
        "**Cause:**",
        "--fault pdb-blocks-drain --seed 1",
        "| upgrade hub | failed |",
    ] {
        assert!(markdown.contains(part), "`{part}` is not in:\n{markdown}");
    }
}

#[rstest]
fn report_rebuilds_one_run_and_refuses_what_is_none(home: Home) {
    bundled(&home, "run");
    let rebuilt = home.run("report run").exits(1);
    assert_eq!(
        (&rebuilt.folder, &rebuilt.result),
        (&home.path("run"), &home.run("check run").result)
    );
    // A copy of a run is not a second run, and one that was killed has only its journal.
    bundled(&home, "copy");
    assert_eq!(
        items(&home.run("report run copy").exits(1).says("1 of 1 runs").result["runs"]).len(),
        1
    );
    // The same run under other rules is another result, even in a folder beneath the first.
    home.write(
        "lax.yaml",
        "apiVersion: uplevel/v1\nkind: Rules\nrules: [{name: any, for: Node, always: 'true'}]",
    );
    home.run("check run --only-rules lax.yaml --artifacts copy/lax");
    assert_eq!(items(&home.run("report copy").exits(1).result["runs"]).len(), 2);
    home.run("report run --artifacts copy/lax").exits(2).says("holds the result of a `check`");
    home.write("torn/result.json", "{");
    home.run("report run torn").exits(1).says("result.json is damaged");
    home.run("report run tmp").exits(2).says("tmp holds no run");
    home.run("report nowhere").exits(2).says("there is no folder nowhere");
    home.run("report copy --artifacts run").exits(2).says("never overwritten");
}
