//! The health entries and links in force, each compiled when it is first needed.

use std::sync::OnceLock;

use include_dir::{Dir, include_dir};

use crate::{
    journal::Vars,
    model::{ObjectRef, yaml},
    rules::{CompileError, Health, HealthSpec, Link, LinkSpec, Links},
};

/// The files of the built-in entries.
pub static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/links");

/// The built-in entries, in the order of their files' names.
pub fn built_in_links() -> Links {
    let mut files: Vec<_> = BUILT_IN.files().collect();
    files.sort_by_key(|file| file.path());
    let mut all = Links::default();
    for file in files {
        let text = file.contents_utf8().expect("a built-in file is UTF-8");
        let document = yaml::documents(text).expect("a built-in file is YAML").remove(0);
        all.extend(serde_json::from_value(document).expect("a test lints every built-in file"));
    }
    all
}

/// An entry as it was written, and compiled. Most runs find nothing, and so never compile one.
pub struct Entry<S, C> {
    pub spec: S,
    compiled: OnceLock<Result<C, CompileError>>,
}

pub type HealthEntry = Entry<HealthSpec, Health>;
pub type LinkEntry = Entry<LinkSpec, Link>;

/// What diagnosis knows of particular kinds.
pub struct Catalog {
    pub health: Vec<HealthEntry>,
    pub links: Vec<LinkEntry>,
    vars: Vars,
}

fn entries<S, C>(specs: Vec<S>) -> Vec<Entry<S, C>> {
    specs.into_iter().map(|spec| Entry { spec, compiled: OnceLock::new() }).collect()
}

impl Catalog {
    pub fn new(links: Links, vars: Vars) -> Self {
        Self { health: entries(links.health), links: entries(links.links), vars }
    }

    pub fn health<'a>(&self, entry: &'a HealthEntry) -> Result<&'a Health, &'a CompileError> {
        entry.compiled.get_or_init(|| Health::compile(&entry.spec, &self.vars)).as_ref()
    }

    pub fn link<'a>(&self, entry: &'a LinkEntry) -> Result<&'a Link, &'a CompileError> {
        entry.compiled.get_or_init(|| Link::compile(&entry.spec, &self.vars)).as_ref()
    }

    /// The places of the health entries for an object: its kind's own, and then those for any kind.
    pub fn health_of(&self, at: &ObjectRef) -> Vec<usize> {
        let spec = |index: &usize| &self.health[*index].spec;
        let matching = (0..self.health.len()).filter(|index| spec(index).target.matches(at));
        let (general, mut own): (Vec<_>, Vec<_>) =
            matching.partition(|index| spec(index).target.kind.is_wildcard());
        let has_own_test = own.iter().any(|index| spec(index).unwell.is_some());
        own.extend(general.into_iter().filter(|index| !(spec(index).fallback && has_own_test)));
        own
    }

    pub fn links_from<'a>(&'a self, at: &ObjectRef) -> impl Iterator<Item = &'a LinkEntry> {
        self.links.iter().filter(move |entry| entry.spec.from.matches(at))
    }
}
