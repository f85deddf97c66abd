//! Nothing is left behind, however a run ends; and downloads are checked.

use std::io::{Read, Write};

use nix::sys::signal::Signal;
use rstest::rstest;

use crate::support::{Home, SMALL, Turn, UNHURRIED, home, shared_turn, until};

/// The sandbox's servers all run in its temporary folder.
fn servers(home: &Home) -> usize {
    let folders = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| process.path().join("cwd").read_link().ok());
    folders.filter(|folder| folder.starts_with(home.path("tmp"))).count()
}

fn folders(home: &Home) -> usize {
    std::fs::read_dir(home.path("tmp")).unwrap().count()
}

#[rstest]
#[case::pass("true", 0)]
#[case::failure("false", 1)]
fn a_verdict_leaves_nothing(home: Home, _shared_turn: Turn, #[case] that: &str, #[case] code: i32) {
    home.suite("short", &format!("steps: [assert: {{for: Node, that: '{that}'}}]"));
    home.run(&format!("e2e --profile openshift {SMALL} {UNHURRIED} --suite short")).exits(code);
    assert_eq!((servers(&home), folders(&home)), (0, 0));
}

#[rstest]
#[case::while_starting("starting a sandbox", 2, "skipped")]
#[case::in_a_step("asked ClusterVersion", 8, "interrupted")]
fn ctrl_c_leaves_nothing_but_reports(
    home: Home,
    _shared_turn: Turn,
    #[case] cue: &str,
    #[case] least: usize,
    #[case] step: &str,
) {
    let e2e = home.start(&format!("e2e --profile hypershift {SMALL} {UNHURRIED}"));
    e2e.until_it_says(cue);
    until("servers are running", || (servers(&home) >= least).then_some(()));
    e2e.signal(Signal::SIGINT);
    let run = e2e.finish().exits(130);
    assert_eq!(run.result["suites"][0]["steps"][0]["verdict"], step);
    assert_eq!((servers(&home), folders(&home)), (0, 0));
}

#[rstest]
fn sigkill_leaves_no_process_and_the_next_run_clears_the_folder(home: Home, _shared_turn: Turn) {
    let up = home.up("--profile single-node");
    assert_eq!(servers(&home), 4);
    up.signal(Signal::SIGKILL);
    until("the servers are gone", || (servers(&home) == 0).then_some(()));
    assert_eq!(folders(&home), 1);
    let _next = home.up("--profile single-node");
    assert_eq!((servers(&home), folders(&home)), (4, 1));
}

#[rstest]
fn a_download_with_the_wrong_hash_is_not_kept(home: Home) {
    let mirror = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mirror.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in mirror.incoming().flatten() {
            if client.read(&mut [0; 4096]).is_ok() {
                client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 8\r\nconnection: close\r\n\r\ntampered").ok();
            }
        }
    });
    let command = home.command(&format!("e2e --profile openshift --set mirror=http://{address}"));
    let command = command
        .env("UPLEVEL_CACHE", home.path("cache"))
        .env("NO_PROXY", "127.0.0.1")
        .env_remove("UPLEVEL_BINARIES");
    let run = home.spawn(&command).finish().exits(3).says("has SHA-256");
    assert_eq!(run.result["verdict"], "inconclusive");
    let kept = std::fs::read_dir(home.path("cache"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    assert_eq!((kept.count(), folders(&home)), (0, 0));
}
