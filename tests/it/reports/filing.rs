//! A failure can be filed as it is.

use std::path::Path;

use rstest::rstest;
use serde_json::{Value, json};

use super::{NONE, bundled, chromium::Page, recorded};
use crate::support::{Home, SMALL, Turn, UNHURRIED, home, items, shared_turn};

const RELEASE: &str = "quay.io/openshift-release-dev/ocp-release";

/// The files that a page and a summary link to, each of which must exist.
fn linked_files(folder: &Path) -> [Vec<String>; 2] {
    [("report.html", r#"<a href="([^"\#]+)""#), ("summary.md", r"[^\\]\]\(([^)]+)\)")].map(
        |(file, pattern)| {
            let text = std::fs::read_to_string(folder.join(file)).unwrap();
            let pattern = regex::Regex::new(pattern).unwrap();
            let links: Vec<_> = pattern.captures_iter(&text).map(|one| one[1].to_owned()).collect();
            links.iter().for_each(|link| assert!(folder.join(link).exists(), "{file}: {link}"));
            links
        },
    )
}

#[rstest]
fn a_pool_that_stays_behind_is_reported_with_all_that_a_bug_needs(home: Home) {
    recorded(&home, "fault-hosts-stuck-provisioning");
    let run = home.run("report run").exits(1);
    let hosted = &run.result["clusters"][1];
    let pool = &hosted["poolVersions"]["workers"];
    assert_eq!([&pool["version"], &pool["targetVersion"]], ["4.18.0", "4.19.5"]);
    assert_eq!(hosted["platform"], "Agent");
    let of_pool = items(&hosted["releases"]).iter().filter(|one| one["kind"] == "NodePool");
    assert_eq!(
        of_pool.map(|one| json!([one["stage"], one["image"]])).collect::<Value>(),
        json!([
            ["current", format!("{RELEASE}:4.18.0-x86_64")],
            ["partial", format!("{RELEASE}:4.19.5-x86_64")]
        ])
    );
    let actions: Vec<_> = items(&run.result["requests"]).iter().map(|one| &one["action"]).collect();
    assert_eq!(actions, ["upgrade", "upgrade", "upgrade", "scale", "scale"]);

    let mut texts = vec![run.output.clone(), run.file("summary.md")];
    if let Some(mut page) = Page::open(&run.folder.join("report.html")) {
        texts.push(page.eval("document.body.innerText").as_str().unwrap().to_owned());
        assert_eq!(page.complaints(), NONE);
    }
    for text in texts {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in [
            &*format!("NodePool/clusters/workers partly on 4.19.5 {RELEASE}:4.19.5-x86_64"),
            &format!("ClusterVersion/version was on 4.18.0 {RELEASE}:4.18.0-x86_64"),
            "workers 4.18.0 (target 4.19.5)",
            "master 4.19.5",
            "platform Agent",
            "workers 4.18.0 InPlace UpdatingVersion 1/2",
            "hardware-inventory/host-0 provisioning",
            r#"oc patch nodepool workers -n clusters --type=merge -p '{"spec":{"autoScaling":null,"replicas":1}}'"#,
            "caused by BareMetalHost/hardware-inventory/host-0 and 4 more of its kind",
        ] {
            assert!(text.contains(part), "`{part}` is not in:\n{text}");
        }
    }
    assert_eq!(home.run("check run").output.matches("= hosted =").count(), 1);
}

#[rstest]
fn a_run_that_passes_prints_its_pools_and_keeps_the_rest_for_its_files(home: Home) {
    recorded(&home, "openshift");
    let run = home.run("report run").exits(0).says("pools: master 4.19.5; worker 4.19.5");
    assert!(!run.output.contains(RELEASE) && run.file("summary.md").contains(RELEASE));
}

#[rstest]
fn a_digest_can_be_copied_and_a_hub_names_its_hypershift(home: Home) {
    let image = format!("example.com/release@sha256:{}", "0a".repeat(32));
    let operator =
        json!({"containers": [{"name": "operator", "image": "example.com/hypershift:v0.1.70"}]});
    let objects = json!([
        {
            "apiVersion": "hypershift.openshift.io/v1beta1", "kind": "HostedCluster",
            "metadata": {"namespace": "clusters", "name": "a"}, "spec": {"release": {"image": image}},
        },
        {
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"namespace": "hypershift", "name": "operator"}, "spec": {"template": {"spec": operator}},
        },
    ]);
    home.write("capture.json", objects.to_string());
    let markdown = home.run("check capture.json").file("summary.md");
    assert!(markdown.contains(&format!("asked for  -        {image}\n")), "{markdown}");
    assert!(markdown.contains("HyperShift example.com/hypershift:v0.1.70"), "{markdown}");
}

#[rstest]
fn reports_in_another_folder_link_back_to_the_files_that_the_run_has(home: Home) {
    bundled(&home, "run");
    let saved = "run/evidence/hub/Node/worker-0/object.yaml";
    for file in [saved, "run/steps/01.stderr", "run/steps/01.\"><b>.stdout"] {
        home.write(file, "text");
    }
    home.write("run/steps/01.stdout", "");
    for command in ["report run --artifacts one", "check run --artifacts two"] {
        let run = home.run(command).exits(1).says("evidence run/evidence\n");
        let run = run.says("output   of \"upgrade hub\": run/steps/01.stderr\n");
        for links in linked_files(&run.folder) {
            for file in [saved, "run/evidence", "run/steps/01.stderr", "run/journal.jsonl.zst"] {
                assert!(links.contains(&format!("../{file}")), "{file} is not in {links:?}");
            }
            assert!(links.iter().all(|link| !link.ends_with("stdout")), "{links:?}");
        }
    }
}

#[rstest]
fn a_live_run_links_to_its_evidence_and_shows_its_own_objects(home: Home, _shared_turn: Turn) {
    home.suite(
        "shop",
        "steps:
- apply:
    namespace: default
    objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
- wait: {for: Deployment/default/web, matches: {status: {availableReplicas: 1}}}
  timeout: 60m
- run: [echo, hello]
- assert: {for: Deployment/default/web, matches: {spec: {replicas: 2}}}",
    );
    let run = home.run(&format!("e2e --profile openshift --suite shop {SMALL} {UNHURRIED}"));
    let run = run.exits(1).says("= cluster =").says("applied Deployment/default/web");
    for links in linked_files(&run.folder) {
        for file in ["evidence/cluster/Deployment/default/web/object.yaml", "steps/03.stdout"] {
            assert!(links.iter().any(|link| link == file), "{file} is not in {links:?}");
        }
    }
    let Some(mut page) = Page::open(&run.folder.join("report.html")) else { return };
    let lanes = page.text(super::LANES);
    assert!(lanes.contains("Deployment web\n") && lanes.contains("suitePod web-"), "{lanes}");
}
