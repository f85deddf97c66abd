//! Repeats, a matrix and its shards, on clusters that a profile's own commands provide.

use std::path::Path;

use nix::sys::signal::Signal;
use rstest::rstest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Home, Ran, Turn, home, items, shared_turn, until};

const FRESH: &str = r#"
apiVersion: uplevel/v1
kind: Profile
name: fresh
matrix:
  versions: [{from: 4.18.0, to: 4.18.5}, {from: 4.18.0, to: 4.19.5}]
  suites: [ready, picky]
setup: [sh, -c, 'echo "up $UPLEVEL_RUN" >>../calls; test -z "$BROKEN" && cp ../kc "$KUBECONFIG"']
teardown: [sh, -c, 'echo "down $UPLEVEL_RUN" >>../calls; test -z "$BROKEN" || ! test -e "$KUBECONFIG" || echo wrong >>../calls']
"#;

/// Without times, and without the names of folders.
fn substance(run: &Ran) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|key, _| {
                    !["started", "seconds", "at", "since", "folder"].contains(&&**key)
                });
                fields.values_mut().for_each(strip);
            }
            Value::Array(all) => all.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut result = run.result.clone();
    strip(&mut result);
    result
}

fn three_shards_merge_into_the_unsharded_result(home: &Home) {
    let whole = home
        .run("e2e --profile fresh --seed 1 --jobs 2 --artifacts whole")
        .exits(1)
        .says("4 runs: 3 passed, 1 failed");
    for (shard, code) in [(1, 1), (2, 0), (3, 0)] {
        home.run(&format!("e2e -q --profile fresh --shard {shard}/3 --artifacts shards/{shard}"))
            .exits(code);
    }
    let merged = home.run("report shards/3 shards/1 shards/2").exits(1);
    assert_eq!(substance(&merged), substance(&whole));
    assert_eq!(substance(&home.run("report shards").exits(1)), substance(&whole));
    assert_eq!(
        items(&merged.result["pairs"]).iter().map(|pair| &pair["verdict"]).collect::<Vec<_>>(),
        ["passed", "failed"]
    );
    assert!(
        merged
            .folder
            .join(merged.result["runs"][3]["folder"].as_str().unwrap())
            .join("report.html")
            .exists()
    );
    home.run("report shards/2 shards/3")
        .exits(3)
        .says("shard 1/3 of batch")
        .says("4-4.18.0-to-4.19.5-picky");
    std::fs::remove_dir_all(home.path("shards/2/2-4.18.0-to-4.18.5-picky")).unwrap();
    home.run("report shards").exits(1).says("2-4.18.0-to-4.18.5-picky has left no result");
}

fn every_setup_has_its_teardown(home: &Home) {
    home.write("made", "somebody's own");
    let broken = home
        .command(
            "e2e --profile fresh --suite ready --to 4.18.5 --shard 1/1 --kubeconfig made --yes",
        )
        .env("BROKEN", "1");
    assert!(
        home.spawn(&broken)
            .finish()
            .exits(3)
            .says("setup ended with exit status: 1")
            .folder
            .join("1-4.18.0-to-4.18.5-ready/teardown.log")
            .exists()
    );
    home.run("e2e --profile fresh --suite z-stream --from 4.18.1 --to 4.18.5 --repeat 2")
        .exits(3)
        .says("is at 4.18.0, not 4.18.1");
    home.run("e2e --profile fresh --suite ready --to 4.18.5 --repeat 2 --kubeconfig made --yes")
        .exits(0)
        .says("no failure in 2 runs");
    let calls = home.read("calls");
    assert!(!calls.contains("wrong"), "teardown was led to a cluster that setup did not make");
    let runs = |word| {
        calls
            .lines()
            .filter_map(|line| line.strip_prefix(word))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!((runs("up ").len(), runs("up ")), (13, runs("down ")));
}

/// The job is killed while its `finally` still runs.
fn reports_are_written_as_soon_as_a_job_times_out(home: &Home) {
    home.suite("slow", "steps: [{run: [sleep, '600']}]\nfinally: [{run: [sleep, '600']}]");
    let run =
        home.start("e2e --profile openshift --suite slow --kubeconfig kc --yes --artifacts slow");
    run.until_it_says("start run sleep");
    run.signal(Signal::SIGTERM);
    until("there is a page", || {
        home.read("slow/report.html").contains("interrupted").then_some(())
    });
    assert!(
        home.read("slow/result.json").contains(r#""verdict": "interrupted""#)
            && home.read("slow/junit.xml").contains("<error")
    );
}

fn the_indexed_job_gives_each_shard_a_pod(site: &Site) {
    let manifests =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/ci/job.yaml"))
            .unwrap();
    for document in serde_yaml::Deserializer::from_str(&manifests) {
        let object = Value::deserialize(document).unwrap();
        let (root, plural) = if object["kind"] == "Job" {
            ("apis/batch", "jobs")
        } else {
            ("api", "persistentvolumeclaims")
        };
        site.api.send(
            "POST",
            &format!("/{root}/v1/namespaces/default/{plural}?fieldValidation=Strict"),
            object,
        );
    }
    let indexes = until("the job has its pods", || {
        let pods = site.api.get("/api/v1/namespaces/default/pods");
        let index = |pod: &Value| {
            pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]
                .as_str()
                .map(str::to_owned)
        };
        Some(
            items(&pods["items"])
                .iter()
                .filter_map(index)
                .collect::<std::collections::BTreeSet<_>>(),
        )
        .filter(|all| all.len() == 3)
    });
    assert_eq!(json!(indexes), json!(["0", "1", "2"]));
}

#[test]
fn runs_at_scale() {
    let site = Site::borrowed();
    let home = &site.home;
    home.write("profiles/fresh.yaml", FRESH);
    home.suite(
        "ready",
        "steps: [{assert: {for: Node, that: self.condition('Ready').status == 'True'}}]",
    );
    home.suite(
        "picky",
        "steps: [{assert: {for: ClusterVersion/version, that: vars.to == '4.18.5'}}]",
    );
    home.run("doctor kubeconfig --kubeconfig kc").exits(0).says("can be listed and watched");
    three_shards_merge_into_the_unsharded_result(home);
    every_setup_has_its_teardown(home);
    reports_are_written_as_soon_as_a_job_times_out(home);
    the_indexed_job_gives_each_shard_a_pod(&site);
}

#[rstest]
fn a_fault_that_comes_and_goes_has_a_rate_and_a_seed(home: Home, _shared_turn: Turn) {
    let e2e = "e2e --profile z-stream --set masters=1 --set workers=0 --set speedup=60 --fault release-not-accepted@0.5";
    let run = home
        .run(&format!("{e2e} --repeat 2 --seed 7 -v"))
        .exits(1)
        .says("1 of 2 runs (95% interval: 9% to 91%)")
        .says("Node/master-0: Rebooting");
    let rate = &run.result["pairs"][0]["rates"][0];
    assert_eq!(
        [&rate["seeds"], &rate["command"]],
        [&json!([8]), &json!(format!("uplevel {e2e} --seed 8"))]
    );
    assert_eq!(run.file("junit.xml").matches(r#"<testcase name="request-accepted""#).count(), 1);
}

#[rstest]
fn another_command_is_another_batch(home: Home) {
    let ids = [
        "--to 4.19.5",
        "--to 4.19.6",
        "--set workers=2",
        "--set workers=2 --shard 2/2",
        "--set workers=1",
    ]
    .map(|arguments| {
        let said = home
            .run(&format!("e2e --profile openshift --repeat 2 --seed 1 --dry-run {arguments}"))
            .exits(0)
            .output;
        said.split_once(" of batch ").unwrap().1[..12].to_owned()
    });
    assert_eq!((&ids[2], std::collections::BTreeSet::from_iter(&ids).len()), (&ids[3], 4));
}

#[rstest]
#[case("--profile openshift --kubeconfig kc --repeat 2", "cannot be upgraded twice")]
#[case("--profile pairs --kubeconfig kc --yes", "cannot be upgraded twice")]
#[case("--profile pairs --keep", "--keep holds the clusters of one run")]
#[case("--profile pairs --shard 0/3", "with I from 1 to N")]
#[case("--profile pairs --to 4.19.5", "nothing to upgrade")]
#[case("--profile pairs --fault api-outage@2", "not a probability")]
#[case("--profile both", "both.yaml:1:")]
#[case("--profile lost", "runs `./lost.sh`, and there is no such program")]
fn what_cannot_be_run_is_refused(home: Home, #[case] arguments: &str, #[case] why: &str) {
    let matrix = json!({"versions": [{"from": "4.18.0", "to": "4.19.5"}, {"from": "4.19.5", "to": "4.20.1"}]});
    for (name, mut profile) in [
        ("pairs", json!({"matrix": matrix})),
        ("both", json!({"matrix": matrix, "to": "4.19.5"})),
        ("lost", json!({"setup": ["true"], "teardown": ["./lost.sh"]})),
    ] {
        for (key, value) in [
            ("apiVersion", "uplevel/v1"),
            ("kind", "Profile"),
            ("name", name),
            ("extends", "openshift"),
        ] {
            profile[key] = value.into();
        }
        home.write(&format!("profiles/{name}.yaml"), profile.to_string());
    }
    home.run(&format!("e2e {arguments}")).exits(2).says(why);
    assert!(!home.path("artifacts").exists());
}
