//! What `cargo xtask` builds: each crate once, shared with the tests, and none that it can do without.

use std::collections::BTreeSet;

/// Each crate that these options of `cargo tree` select, with its features.
fn crates(options: &str) -> BTreeSet<String> {
    // Without a target, the tree shows a crate with the same features for macros and for the
    // program only once, and so hides any difference in the crates under it.
    let arguments = format!(
        "tree --locked --offline --target host-tuple --prefix none --format {{p}}:{{f}} {options}"
    );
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
    let built = crates("--package xtask --edges normal,build");
    let packages: Vec<_> = built.iter().filter_map(|line| Some(line.rsplit_once(':')?.0)).collect();
    let twice: Vec<_> = packages.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    assert!(twice.is_empty(), "match their features under [build-dependencies]: {twice:?}");
}

/// Later versions bring in ICU and a stack switcher, which are slow to compile. uplevel gains from
/// neither: 1.1 also reads international host names, and pest parses only a kubeconfig's JSONPath.
#[test]
fn the_lock_file_keeps_the_versions_that_are_quick_to_build() {
    let built = crates("--package xtask --edges normal,build");
    for (name, version) in [("idna_adapter", "1.1.0"), ("pest", "2.9.2")] {
        assert!(
            built.iter().any(|line| line.starts_with(&format!("{name} v{version}:"))),
            "Cargo.lock should keep {name} at {version}; see `cargo update --precise`"
        );
    }
}
