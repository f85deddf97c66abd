//! `cargo xtask` and `cargo test --workspace` must share one build of every crate.

use std::collections::BTreeSet;

/// Each crate that these options of `cargo tree` select, with its features.
fn crates(options: &str) -> BTreeSet<String> {
    let arguments = format!("tree --locked --offline --prefix none --format {{p}}:{{f}} {options}");
    let tree = duct::cmd(env!("CARGO"), arguments.split(' ')).read().unwrap();
    tree.lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
}

#[test]
fn the_tests_turn_on_no_feature_of_a_crate_that_xtask_builds() {
    let for_xtask = crates("--package xtask --edges normal,build");
    let for_tests = crates("--workspace --edges normal,build,dev");
    let rebuilt: Vec<_> = for_xtask.difference(&for_tests).collect();
    assert!(rebuilt.is_empty(), "give these the tests' features in xtask/Cargo.toml: {rebuilt:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn no_crate_is_built_once_for_macros_and_again_for_the_program() {
    // Without a target, the tree shows a crate with the same features on both sides only once, and
    // so hides any difference in the crates under it.
    let built = crates("--package xtask --edges normal,build --target host-tuple");
    let packages: Vec<_> = built.iter().filter_map(|line| Some(line.rsplit_once(':')?.0)).collect();
    let twice: Vec<_> = packages.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    assert!(twice.is_empty(), "match their features under [build-dependencies]: {twice:?}");
}
