//! What the chores generate is committed. These tests fail when it is wrong or out of date.

use std::path::Path;

#[test]
fn every_recording_is_current_and_gives_its_verdict_and_blame() {
    let replay = duct::cmd!(env!("CARGO_BIN_EXE_xtask"), "replay");
    let ran = replay.stderr_to_stdout().stdout_capture().unchecked().run().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
}

#[test]
fn the_field_list_is_of_the_locked_k8s_openapi() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let read = |file| std::fs::read_to_string(root.join(file)).unwrap();
    let list: serde_json::Value =
        serde_json::from_str(&read("harness/src/plan/kubernetes_fields.json")).unwrap();
    let locked = format!("name = \"k8s-openapi\"\nversion = {}\n", list["k8s-openapi"]);
    assert!(
        read("Cargo.lock").contains(&locked),
        "put the locked version in xtask/fields/Cargo.toml, and run `cargo xtask fields`"
    );
}
