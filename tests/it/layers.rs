//! The invariants of docs/background/architecture.md that can be read off the source.

mod imports;

use std::path::Path;

use regex::Regex;

const LAYERS: [&str; 17] = [
    "cli", "job", "provider", "sandbox", "steps", "drivers", "plan", "run", "signals", "report",
    "analysis", "observe", "diagnose", "judge", "journal", "rules", "model",
];

/// Each file of a layer, without its comments.
fn sources(layer: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/src");
    let files = walkdir::WalkDir::new(root.join(layer))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let read = |entry: walkdir::DirEntry| {
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (entry.path().strip_prefix(&root).unwrap().display().to_string(), code.join("\n"))
    };
    let sources: Vec<_> = files.map(read).collect();
    assert!(!sources.is_empty(), "there is no layer {layer}");
    sources
}

#[test]
fn each_layer_imports_only_from_those_below_it() {
    // rustfmt puts each member of a long `use crate::{…}` on its own line, one level in.
    let import = Regex::new(r"crate::(\w+)|(?s)\nuse crate::\{(.*?)\};").unwrap();
    let member = Regex::new(r"(?m)^(?: {4})?(\w+)::|, (\w+)::").unwrap();
    for (index, layer) in LAYERS.into_iter().enumerate() {
        let allowed = if layer == "sandbox" { &["sandbox", "model"][..] } else { &LAYERS[index..] };
        for (path, code) in sources(layer) {
            for found in import.captures_iter(&format!("\n{code}")) {
                let members = found
                    .get(2)
                    .into_iter()
                    .flat_map(|list| member.captures_iter(list.as_str()))
                    .filter_map(|m| m.get(1).or(m.get(2)));
                for used in members
                    .chain(found.get(1))
                    .map(|name| name.as_str())
                    .filter(|name| LAYERS.contains(name))
                {
                    assert!(allowed.contains(&used), "{path} imports from {used}");
                }
            }
        }
    }
}

#[test]
fn judging_and_analysis_have_no_io_and_no_clock() {
    let impure = Regex::new(r"\b(tokio|kube|fs|net|process|env)::|::now\(|println!").unwrap();
    for (path, code) in ["judge", "diagnose", "analysis"].into_iter().flat_map(sources) {
        assert_eq!(impure.find(&code).map(|found| found.as_str()), None, "in {path}");
    }
}

#[test]
fn unmaintained_crates_stay_behind_one_module_each() {
    for (krate, home) in [("serde_yaml::", "yaml.rs"), ("use backoff::", "backoff.rs")] {
        let users: Vec<_> = LAYERS
            .into_iter()
            .flat_map(sources)
            .filter(|(_, code)| code.contains(krate))
            .map(|(path, _)| path)
            .collect();
        assert!(users.len() == 1 && users[0].ends_with(home), "{krate} is used in {users:?}");
    }
}

#[test]
fn no_files_import_one_another_in_a_circle() {
    let files = LAYERS.into_iter().flat_map(sources).filter(|(path, _)| path.ends_with(".rs"));
    let modules = imports::Modules::new(files);
    let circles = modules.circles();
    assert!(circles.is_empty(), "move what these files share into a file of its own: {circles:#?}");
}

#[test]
fn drivers_and_diagnosis_read_only_through_the_view() {
    let whole = Regex::new(r"\b(World|Cluster)\b[,;}>]").unwrap();
    for (path, code) in ["drivers", "diagnose"].into_iter().flat_map(sources) {
        let product = code.split("#[cfg(test)]").next().unwrap();
        let tests = path.ends_with("tests.rs");
        assert!(tests || !whole.is_match(product), "{path} cannot tell unseen from none");
    }
}

#[test]
fn steps_and_drivers_write_only_through_the_writer() {
    let write = Regex::new(r"api\s*\.(patch|apply|create|delete|evict)\(").unwrap();
    for (path, code) in ["steps", "drivers"].into_iter().flat_map(sources) {
        assert_eq!(write.find(&code).map(|found| found.as_str()), None, "in {path}");
    }
}
