//! What can be tested of kind with no Docker. `cargo xtask sweep --kind` does the real thing.

use rstest::rstest;

use crate::support::{Home, Ran, home};

/// Runs uplevel with only a `kind` and these programs on the PATH. Each is a shell script that
/// notes its arguments in the file `calls`.
fn run_with(home: &Home, programs: &[(&str, &str)], arguments: &str) -> Ran {
    for (name, script) in [("kind", "echo kind v0.31.0")].iter().chain(programs) {
        let calls = home.path("calls");
        let script = format!("#!/bin/sh\necho \"{name} $*\" >>{}\n{script}", calls.display());
        home.write(&format!("bin/{name}"), script);
    }
    duct::cmd!("chmod", "-R", "+x", home.path("bin")).run().unwrap();
    home.spawn(&home.command(arguments).env("PATH", home.path("bin"))).finish()
}

/// A `docker` whose `info` has these fields, and whose `run` is this command.
fn docker(info: &str, run: &str) -> String {
    format!(
        r#"case $1 in
             --version) echo Docker version 28.0.4 ;;
             info) echo '{{"ServerVersion": "28.0.4", {info}}}' ;;
             run) {run} ;;
           esac"#
    )
}

const ROOTLESS: &str = r#""SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]"#;

#[rstest]
#[case::alone("podman", "podman version 4.3.1")]
#[case::behind_a_script("docker", "podman version 4.3.1")]
#[case::behind_a_link("docker", "docker version 4.3.1")]
fn podman_is_refused_by_name(
    home: Home,
    #[case] installed_as: &str,
    #[case] version: &str,
    #[values("doctor kind", "e2e --profile kind")] arguments: &str,
) {
    run_with(&home, &[(installed_as, &format!("echo {version}"))], arguments)
        .exits(3)
        .says(version)
        .says("does not support Podman");
    assert!(!home.read("calls").contains("create"));
}

#[rstest]
#[case(r#""CgroupVersion": "1""#, "only with cgroup v2")]
#[case(r#""CgroupVersion": "2", "MemoryLimit": true, "PidsLimit": true"#, "set Delegate=yes")]
fn a_rootless_docker_that_kind_cannot_use_is_refused(
    home: Home,
    #[case] cgroups: &str,
    #[case] why: &str,
    #[values("doctor kind", "e2e --profile kind")] arguments: &str,
) {
    let docker = docker(&format!("{ROOTLESS}, {cgroups}"), "true");
    run_with(&home, &[("docker", &docker)], arguments).exits(3).says(why);
    assert!(!home.read("calls").contains("create"));
}

#[rstest]
fn doctor_says_that_rootless_docker_hides_the_nodes(home: Home) {
    let limits =
        r#""CgroupVersion": "2", "MemoryLimit": true, "PidsLimit": true, "CPUShares": true"#;
    run_with(
        &home,
        &[("docker", &docker(&format!("{ROOTLESS}, {limits}"), "true"))],
        "doctor kind",
    )
    .exits(0)
    .says("a probe of a node port may not get through");
}

#[rstest]
#[case("true", 0, "a privileged container starts")]
#[case("echo 'docker: authorization denied' >&2; exit 125", 3, "authorization denied")]
#[case("echo 'docker: unable to apply caps' >&2; exit 126", 3, ".ci/shim")]
#[case("echo 'exec: docker-init: not found' >&2; exit 125", 0, "no container was tried")]
fn doctor_starts_a_container_and_removes_its_image(
    home: Home,
    #[case] run: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let docker = docker(r#""SecurityOptions": null"#, run);
    run_with(&home, &[("docker", &docker)], "doctor kind").exits(code).says(words);
    let calls = home.read("calls");
    assert!(calls.contains("--privileged"), "{calls}");
    assert!(calls.lines().last().unwrap().starts_with("docker image rm"), "{calls}");
}

#[rstest]
fn a_machine_with_neither_tool_is_told_what_to_install(home: Home) {
    let run =
        home.spawn(&home.command("e2e --profile kind").env("PATH", home.path("tmp"))).finish();
    let run = run.exits(3).says("kind is not on the PATH: install").says("install Docker Engine");
    assert_eq!(run.result["provider"], "kind");
    assert_eq!(home.path("tmp").read_dir().unwrap().count(), 0);
}

#[rstest]
#[case("kind", "kindest/node:v1.33.4, then kindest/node:v1.34.3", "the control plane to 1.34.3")]
#[case(
    "kind --set nodeImage=local-node --to 1.33.7",
    "local-node:v1.33.4, then local-node:v1.33.7",
    "the workers to 1.33.7"
)]
#[case(
    "hypershift-kind",
    "kindest/node:v1.33.4, then kindest/node:v1.34.3",
    "upgrade hub: every node to 4.21.0"
)]
fn a_dry_run_names_the_node_images(
    home: Home,
    #[case] profile: &str,
    #[case] images: &str,
    #[case] step: &str,
) {
    home.run(&format!("e2e --dry-run --profile {profile}"))
        .exits(0)
        .says(images)
        .says(step)
        .says("times are as written");
}

#[rstest]
#[case("--to 4.19.5", "kind runs Kubernetes")]
#[case("--to v1.33.4", "nothing to upgrade")]
#[case("--fault operator-flaps", "nothing on kind is modelled")]
#[case("--set nodeImage=kindest/node:v1.33.4", "leave out the tag")]
#[case("--set workers=900", "choose from 0 to 20")]
#[case("--set kindConfig=nowhere.yaml", "cannot read nowhere.yaml")]
#[case("--set kindConfig=pod.yaml", "pod.yaml is not a kind configuration")]
#[case("--set images=--all", "is not the name of an image")]
#[case("--set probeInterval=10ms", "write 50ms or more")]
fn bad_settings_are_refused_before_docker_is_asked(
    home: Home,
    #[case] arguments: &str,
    #[case] why: &str,
) {
    home.write("pod.yaml", "kind: Pod");
    let command =
        home.command(&format!("e2e --profile kind {arguments}")).env("PATH", home.path("tmp"));
    home.spawn(&command).finish().exits(2).says(why);
}
