//! The journal outlasts a full disk, a dead sandbox, and later versions.

use std::path::Path;

use rstest::rstest;
use serde_json::Value;

use super::site::Site;
use crate::support::{Home, SMALL, Turn, VERSION, home, items, shared_turn, until};

/// A limit on the size of files stands in for the disk. A z-stream replaces no API server, which
/// `resume` would find gone or not by chance.
#[test]
fn a_full_disk_ends_the_run_as_inconclusive() {
    let site = Site::start("z-stream", SMALL, "");
    let home = &site.home;
    let size = home.run("check --kubeconfig kc").exits(0).file("journal.jsonl").len() / 512 + 40;
    let limited = format!(
        "trap '' XFSZ; ulimit -f {size}; exec \"$0\" e2e --profile z-stream --kubeconfig proxied --yes --artifacts run"
    );
    let command = duct::cmd!("sh", "-c", limited, env!("CARGO_BIN_EXE_uplevel")).dir(home.path(""));
    let run = home
        .spawn(&command.env_remove("GITHUB_ACTIONS").env("NO_PROXY", "127.0.0.0/8"))
        .finish()
        .exits(3)
        .says("the journal could not be written");
    assert_eq!(run.result["verdict"], "inconclusive");
    home.run("check run").exits(3).says("stops before the end");
    // Once there is room, the run can go on, even with a server that lists no kinds at first.
    site.proxy.state().starting = 6;
    home.run("resume run").exits(0);
    assert_eq!(site.api.get(VERSION)["metadata"]["generation"], 2);
}

#[rstest]
fn a_sandbox_that_died_with_its_run_says_so(home: Home, _shared_turn: Turn) {
    home.run("resume .").exits(2).says("pass the folder of a run");
    let e2e = home.start("e2e --profile single-node --seed 7 --artifacts run");
    until("there is a journal", || {
        home.read("run/journal.jsonl").contains("stepStart").then_some(())
    });
    drop(e2e);
    home.run("resume run").exits(2).says("this run's sandbox died with it").says("--seed 7");
}

/// These runs were stored by a release, and are never made again.
#[rstest]
fn stored_runs_open(home: Home, #[values("format-1")] name: &str) {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runs").join(name);
    let packed = std::fs::File::open(stored.join("journal.jsonl.gz")).unwrap();
    home.write(
        "run/journal.jsonl",
        std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap(),
    );
    let mut then: Value =
        serde_json::from_slice(&std::fs::read(stored.join("result.json")).unwrap()).unwrap();
    // The one correction since: a guard that watched objects which never changed has held.
    let rules = then["rules"].as_array_mut().unwrap();
    let guard = rules.iter_mut().find(|rule| rule["name"] == "node-survives-update").unwrap();
    guard["outcome"] = "held".into();
    for command in ["check run", "resume run"] {
        assert_keeps(&home.run(command).exits(1).result, &then, command);
    }
}

/// Fields may have been added since, and nothing else.
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, then)| assert_keeps(&now[key], then, &format!("{path}: {key}"))),
        Value::Array(all) if items(now).len() == all.len() => {
            all.iter().zip(items(now)).for_each(|(then, now)| assert_keeps(now, then, path))
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}
