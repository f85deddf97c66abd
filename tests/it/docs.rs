//! The manual and the shipped files are kept true.

use std::path::{Path, PathBuf};

use regex::Regex;
use rstest::rstest;

use crate::support::{Home, Turn, home, turn};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(root().join(folder)).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// Writes out a page's YAML, each block under the name on its first line if it has one. Returns
/// how many are uplevel's own.
fn unpack(page: &Path, home: &Home) -> usize {
    let (text, mut ours) = (read(page), 0);
    for (index, block) in
        Regex::new(r"(?s)```yaml\n(.*?)```").unwrap().captures_iter(&text).enumerate()
    {
        let (block, unnamed) = (&block[1], format!("examples/{index}.yaml"));
        let name = block.lines().next().and_then(|line| line.strip_prefix("# "));
        let own = block.contains("apiVersion: uplevel/v1");
        assert!(
            own || name.is_some() || block.contains("\njobs:"),
            "{} has a fragment that cannot be linted:\n{block}",
            page.display()
        );
        home.write(name.unwrap_or(&unnamed), block);
        ours += usize::from(own);
    }
    ours
}

#[test]
fn every_example_lints() {
    let mut total = 0;
    for page in pages() {
        let home = home();
        let count = unpack(&page, &home);
        if count > 0 {
            home.run("lint .").exits(0).says(&format!("no problems in {count} file"));
        }
        total += count;
    }
    assert!(total >= 30, "only {total} examples were found");
}

#[rstest]
fn a_newcomer_can_follow_the_first_page(home: Home, _turn: Turn) {
    home.run("new shop").exits(0);
    home.run("new shop").exits(2).says("already");
    assert_eq!(home.read("schemas/suite.json"), read("schemas/suite.json"));
    assert_eq!(
        home.run("e2e --profile z-stream --suite shop").exits(0).outcome("shop-nodes-come-back"),
        "held"
    );
    unpack(Path::new("docs/start/first-suite.md"), &home);
    assert_eq!(
        home.run("e2e --profile openshift --suite shop").exits(0).outcome("shop-stays-open"),
        "held"
    );
    home.run("e2e --profile shop-on-kind --dry-run").exits(0).says("images = shop:dev");
}

#[rstest]
fn the_shipped_files_lint_and_point_at_current_schemas(home: Home) {
    let folders = ["suites", "profiles", "rules", "links", "targets", "examples/kind"];
    let lint =
        duct::cmd(env!("CARGO_BIN_EXE_uplevel"), ["lint"].iter().chain(&folders)).dir(root());
    let all = folders.map(files).concat();
    home.spawn(&lint).finish().exits(0).says(&format!("no problems in {} files", all.len()));
    let nightly = duct::cmd!(
        env!("CARGO_BIN_EXE_uplevel"),
        "e2e",
        "--profile=examples/ci/nightly.yaml",
        "--shard=2/3",
        "--dry-run"
    );
    home.spawn(&nightly.dir(root()))
        .finish()
        .exits(0)
        .says("2 of 6 runs")
        .says("5-4.20.1-to-4.21.0-hypershift-upgrade");
    for file in all {
        let schema = read(&file)
            .lines()
            .next()
            .unwrap()
            .strip_prefix("# yaml-language-server: $schema=")
            .map(|path| file.with_file_name(path));
        assert!(schema.is_some_and(|schema| schema.exists()), "{} names no schema", file.display());
    }
    for kind in ["suite", "profile", "rules", "links", "targets"] {
        let printed = home.run(&format!("schema {kind}")).exits(0).output;
        assert!(
            printed == read(format!("schemas/{kind}.json")),
            "run: cargo xtask schema {kind} >schemas/{kind}.json"
        );
    }
}

fn pages() -> Vec<PathBuf> {
    let pages = files("docs")
        .into_iter()
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.chain([root().join("README.md")]).collect()
}

/// A page without its code blocks, where `#` starts a comment and `](` is no link.
fn prose(page: &Path) -> String {
    Regex::new(r"(?s)```.*?```").unwrap().replace_all(&read(page), "").into_owned()
}

/// The anchors that GitHub gives a page's headings. It numbers those that repeat.
fn anchors(page: &Path) -> Vec<String> {
    let punctuation = Regex::new(r"[^\w -]").unwrap();
    let mut anchors = Vec::new();
    for heading in Regex::new(r"(?m)^#+ (.*)").unwrap().captures_iter(&prose(page)) {
        let slug = punctuation.replace_all(&heading[1], "").to_lowercase().replace(' ', "-");
        let numbered = (1..).map(|count| format!("{slug}-{count}"));
        let unused = std::iter::once(slug.clone()).chain(numbered).find(|a| !anchors.contains(a));
        anchors.extend(unused);
    }
    anchors
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&prose(&page)) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let anchored =
                |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(anchored) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = read("README.md");
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let path = page.strip_prefix(root()).unwrap().display();
        assert!(readme.contains(&format!("]({path})")), "README.md does not link to {path}");
    }
}

#[rstest]
fn the_manual_shows_what_the_bundled_run_prints(home: Home) {
    let check =
        duct::cmd!(env!("CARGO_BIN_EXE_uplevel"), "check", root().join("examples/failed-run"));
    let mut printed =
        home.spawn(&check.dir(home.path("")).full_env([("NO_COLOR", "1")])).finish().exits(1);
    for page in ["README.md", "docs/guides/read-a-failure.md"].map(read) {
        let shown = page.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
        for line in shown.lines() {
            printed = printed.says(line.trim_end_matches(['…', ' ']));
        }
    }
}

#[test]
fn the_library_s_example_is_the_one_that_is_tested() {
    // Here it must also wait its turn for the machine.
    let example = read("tests/it/library/example.rs")
        .replace("use crate::support::{Turn, turn};\n\n", "")
        .replace("_turn: Turn, ", "");
    assert!(read("docs/guides/library.md").contains(&example));
}
