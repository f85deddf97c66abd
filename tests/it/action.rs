//! The scripts of the GitHub action, with GitHub's variables.

use std::path::Path;

use rstest::rstest;

use crate::support::{Home, Ran, home, items, repository};

fn script(home: &Home, name: &str, arguments: &[&str]) -> Ran {
    let path = repository(".github").join(name);
    let words = [path.to_str().unwrap()].into_iter().chain(arguments.iter().copied());
    home.spawn(&duct::cmd("bash", words).dir(home.path(""))).finish()
}

/// Runs the action's main script with the `uplevel` in this folder, and returns the step's outputs.
fn outputs(home: &Home, program: &Path, inputs: &[(&str, &str)], flag: &str) -> String {
    let command = duct::cmd!("bash", repository(".github/run-action.sh"), flag)
        .env("PATH", format!("{}:/usr/bin:/bin", program.display()))
        .env("RUNNER_TEMP", home.path("tmp"))
        .env("GITHUB_OUTPUT", home.path("outputs"));
    let command = inputs.iter().fold(command, |command, (name, value)| command.env(name, value));
    home.spawn(&home.isolate(command)).finish();
    home.read("outputs")
}

/// Runs the script of one of action.yml's steps as a runner does, with `server` for GitHub.
fn step(home: &Home, id: &str, variables: &[(&str, &str)]) -> Ran {
    let text = std::fs::read_to_string(repository("action.yml")).unwrap();
    let action: serde_json::Value = serde_yaml::from_str(&text).unwrap();
    let step = items(&action["runs"]["steps"]).iter().find(|step| step["id"] == id).unwrap();
    let command = duct::cmd!("bash", "-eo", "pipefail", "-c", step["run"].as_str().unwrap())
        .env("GITHUB_ACTION_PATH", repository(""))
        .env("GITHUB_SERVER_URL", format!("file://{}", home.path("server").display()))
        .env("GITHUB_OUTPUT", home.path("outputs"))
        .env("RUNNER_TEMP", home.path("tmp"));
    let command = variables.iter().fold(command, |command, (name, value)| command.env(name, value));
    home.spawn(&home.isolate(command)).finish()
}

#[rstest]
fn the_files_that_key_the_action_s_caches_exist(home: Home) {
    step(&home, "source", &[]).exits(0);
    let outputs = home.read("outputs");
    let keys = outputs.lines().map(|line| line.split_once('=').unwrap());
    let lengths: Vec<_> = keys.map(|(name, digest)| (name, digest.len())).collect();
    assert_eq!(lengths, [("program", 32), ("servers", 32)]);
}

#[rstest]
#[case::by_tag("owner/uplevel", "v9.9.9", "", 0, true)]
#[case::by_commit("owner/uplevel", "0123abc", "", 0, false)]
#[case::by_commit_with_a_version("owner/uplevel", "0123abc", "9.9.9", 0, true)]
#[case::by_path_with_a_version("", "", "v9.9.9", 0, true)]
#[case::with_no_such_version("owner/uplevel", "v9.9.9", "latest", 2, false)]
fn the_action_fetches_the_release_that_is_named(
    home: Home,
    #[case] action_repository: &str,
    #[case] reference: &str,
    #[case] version: &str,
    #[case] code: i32,
    #[case] fetched: bool,
) {
    home.write("built/uplevel", "#!/bin/sh\necho uplevel 9.9.9");
    duct::cmd!("chmod", "+x", home.path("built/uplevel")).run().unwrap();
    let release = "server/owner/uplevel/releases/download/v9.9.9";
    script(&home, "pack-release.sh", &["built/uplevel", release]).exits(0);
    let variables = [
        ("REPOSITORY", action_repository),
        ("GITHUB_REPOSITORY", "owner/uplevel"),
        ("REF", reference),
        ("VERSION", version),
    ];
    step(&home, "release", &variables).exits(code);
    assert_eq!(home.read("outputs") == "fetched=true\n", fetched);
    assert_eq!(home.path("tmp/uplevel/bin/uplevel").exists(), fetched);
}

#[rstest]
fn the_action_takes_a_release_only_if_it_is_whole(home: Home) {
    home.write("built/uplevel", "#!/bin/sh\necho uplevel 9.9.9");
    duct::cmd!("chmod", "+x", home.path("built/uplevel")).run().unwrap();
    let url = format!("file://{}", home.path("release").display());
    script(&home, "fetch-release.sh", &[&url, "none"]).exits(1).says("will be built from source");
    script(&home, "pack-release.sh", &["built/uplevel", "release"]).exits(0);
    script(&home, "fetch-release.sh", &[&url, "whole"]).exits(0).says("uplevel 9.9.9");
    home.write(&format!("release/uplevel-Linux-{}.tar.gz", std::env::consts::ARCH), "changed");
    script(&home, "fetch-release.sh", &[&url, "changed"]).exits(1);
    assert_eq!(
        ["none", "whole", "changed"].map(|folder| home.path(folder).join("uplevel").exists()),
        [false, true, false]
    );
}

#[rstest]
fn the_action_takes_kind_only_if_it_is_whole(home: Home) {
    let name =
        format!("kind-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
    home.write(&format!("release/{name}"), "#!/bin/sh\necho kind");
    let sum = duct::cmd!("shasum", "-a", "256", &name).dir(home.path("release")).read().unwrap();
    home.write(&format!("release/{name}.sha256sum"), sum + "\n");
    let url = format!("file://{}", home.path("release").display());
    script(&home, "fetch-kind.sh", &[&url, "whole"]).exits(0);
    assert_eq!(duct::cmd!(home.path("whole/kind")).read().unwrap(), "kind");
    home.write(&format!("release/{name}"), "changed");
    script(&home, "fetch-kind.sh", &[&url, "changed"])
        .exits(1)
        .says("correct the input kind-version");
    assert!(!home.path("changed").exists());
}

#[rstest]
#[case("kind", "", "kind=true\nservers=false")]
#[case("hypershift-kind", "", "kind=true\nservers=true")]
#[case("openshift", "--repeat=2", "kind=false\nservers=true")]
#[case("kind", "--kubeconfig=lab\n--yes", "kind=false\nservers=false")]
#[case("misspelt", "", "kind=false\nservers=false")]
fn the_action_installs_only_what_the_profile_needs(
    home: Home,
    #[case] profile: &str,
    #[case] arguments: &str,
    #[case] needs: &str,
) {
    let program = Path::new(env!("CARGO_BIN_EXE_uplevel")).parent().unwrap();
    let outputs = outputs(&home, program, &[("PROFILE", profile), ("ARGS", arguments)], "--needs");
    assert!(outputs.starts_with(needs), "{outputs}");
}

#[rstest]
fn a_merge_of_no_folder_is_bad_input(home: Home) {
    let command = duct::cmd!("bash", repository(".github/run-action.sh"))
        .env("PROFILE", "kind")
        .env("MERGE", "shards");
    home.spawn(&home.isolate(command)).finish().exits(2).says("merge names no folder");
}

#[rstest]
#[case(1, "failed")]
#[case(101, "inconclusive")]
#[case(127, "inconclusive")]
#[case(143, "interrupted")]
fn only_a_signal_is_an_interrupt(home: Home, #[case] code: u8, #[case] verdict: &str) {
    home.write("bin/uplevel", format!("#!/bin/sh\nexit {code}"));
    duct::cmd!("chmod", "+x", home.path("bin/uplevel")).run().unwrap();
    let outputs = outputs(&home, &home.path("bin"), &[("PROFILE", "kind")], "");
    assert!(outputs.ends_with(&format!("verdict={verdict}\n")), "{outputs}");
}

#[rstest]
#[case::worse("base", "1", "comparison=failed\nverdict=failed\n")]
#[case::no_worse("base", "0", "comparison=passed\nverdict=passed\n")]
#[case::the_first_night("absent", "1", "\nverdict=passed\n")]
fn a_baseline_can_fail_a_run_that_passed(
    home: Home,
    #[case] baseline: &str,
    #[case] code: &str,
    #[case] ending: &str,
) {
    home.write("base/result.json", "{}");
    home.write("tmp/.keep", "");
    home.write(
        "bin/uplevel",
        "#!/bin/sh\n[ $1 = e2e ] || { [ \"$3 $5\" = '--state base' ] && exit $CODE; }",
    );
    duct::cmd!("chmod", "+x", home.path("bin/uplevel")).run().unwrap();
    let inputs =
        [("PROFILE", "kind"), ("BASELINE", baseline), ("BASELINE_ARGS", "--state"), ("CODE", code)];
    let outputs = outputs(&home, &home.path("bin"), &inputs, "");
    assert!(outputs.ends_with(ending), "{outputs}");
}
