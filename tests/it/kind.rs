//! What can be tested of kind with no Docker. `cargo xtask sweep --kind` does the real thing.

use rstest::rstest;

use crate::support::{Home, home};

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
