//! Commands whose whole output is compared with a file in `tests/released/snapshots`.
//!
//! A snapshot's first line is the command. The rest is what it printed, its exit code, and the
//! reports that it wrote to `out`. `UPDATE_SNAPSHOTS=1` rewrites the rest.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use rstest::rstest;

use crate::support::{Home, home, repository};

const PROMPT: &str = "$ uplevel ";
const REPORTS: [&str; 3] = ["out/result.json", "out/junit.xml", "out/summary.md"];

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn snapshots(group: &str) -> BTreeSet<PathBuf> {
    files_in(&repository(&format!("tests/released/snapshots/{group}")))
}

fn stems(files: BTreeSet<PathBuf>) -> BTreeSet<String> {
    files.iter().map(|file| file.file_stem().unwrap().to_str().unwrap().to_owned()).collect()
}

/// Runs a command, and returns its snapshot.
fn take(home: &Home, arguments: &str) -> String {
    std::fs::remove_dir_all(home.path("out")).ok();
    let command = home.command(arguments).stdin_null().stderr_to_stdout().stdout_capture();
    let ran = command.unchecked().run().unwrap();
    let output = String::from_utf8_lossy(&ran.stdout);
    let code = ran.status.code().unwrap_or(-1);
    let mut text = format!("{PROMPT}{arguments}\n{output}[exit {code}]\n");
    for report in REPORTS.iter().filter(|report| home.path(report).exists()) {
        text += &format!("[{report}]\n{}\n", home.read(report).trim_end());
    }
    // The manual's pages may move.
    let page = regex::Regex::new(r"docs/[a-z/-]+\.md(#[a-z-]+)?").unwrap();
    page.replace_all(&text, "docs/PAGE.md").into_owned()
}

/// A snapshot with the keys of its result.json in order, since JSON gives their order no meaning.
fn sort_keys(snapshot: &str) -> String {
    let result = regex::Regex::new(r"(?ms)^(\[out/result\.json\]\n)(\{$.*?^\})$").unwrap();
    let sorted = result.replace(snapshot, |found: &regex::Captures| {
        let mut json: serde_json::Value = serde_json::from_str(&found[2]).unwrap();
        json.sort_all_objects();
        format!("{}{json:#}", &found[1])
    });
    sorted.into_owned()
}

/// Where two texts part, with a few lines of each.
fn difference(expected: &str, actual: &str) -> String {
    let same = expected.lines().zip(actual.lines()).take_while(|(a, b)| a == b).count();
    let excerpt = |text: &str, sign: char| -> String {
        text.lines().skip(same).take(6).map(|line| format!("{sign} {line}\n")).collect()
    };
    format!("{}:\n{}{}", same + 1, excerpt(expected, '-'), excerpt(actual, '+'))
}

#[rstest]
fn output_is_unchanged(
    home: Home,
    #[values("help", "schema", "list", "dry-run", "files", "runs")] group: &str,
) {
    home.copy("tests/released/0.1.0", "0.1.0");
    let packed = std::fs::File::open(repository("tests/runs/format-1/journal.jsonl.gz")).unwrap();
    let journal = std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap();
    home.write("format-1/journal.jsonl", journal);
    home.copy("examples/failed-run", "failed-run");
    let mut differences = String::new();
    for file in snapshots(group) {
        let expected = std::fs::read_to_string(&file).unwrap();
        let arguments = expected.lines().next().and_then(|line| line.strip_prefix(PROMPT));
        let actual = take(&home, arguments.expect("a snapshot starts with its command"));
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&file, actual).unwrap();
        } else if sort_keys(&actual) != sort_keys(&expected) {
            let actual = sort_keys(&actual);
            let expected = sort_keys(&expected);
            differences += &format!("{}:{}\n", file.display(), difference(&expected, &actual));
        }
    }
    assert!(
        differences.is_empty(),
        "{differences}If users are meant to see this change, run again with UPDATE_SNAPSHOTS=1."
    );
}

#[rstest]
fn every_command_and_profile_has_a_snapshot(home: Home) {
    let help = home.run("--help").exits(0).output;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let commands = commands.filter(|command| *command != "help").chain(["uplevel"]);
    assert_eq!(stems(snapshots("help")), commands.map(str::to_owned).collect());

    let profiles = stems(files_in(&repository("profiles")));
    let covered = stems(snapshots("dry-run"));
    assert_eq!(profiles.difference(&covered).next(), None, "this profile has no snapshot");
}
