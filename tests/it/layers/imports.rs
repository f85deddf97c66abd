//! Works out which file each `use` leads to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

/// The segments of a path, such as a module's from the crate's root.
type Segments = Vec<String>;

/// One name that a `use` brings in.
struct Import {
    path: Segments,
    name: String,
    reexported: bool,
}

/// One source file, without its unit tests.
struct Module {
    file: String,
    code: String,
    imports: Vec<Import>,
}

/// Every file of a crate, by the path of its module.
pub struct Modules(BTreeMap<Segments, Module>);

/// Spells out a `use` tree, so that `a::{b, c}` becomes `a::b` and `a::c`.
fn expand(tree: &str) -> Vec<String> {
    static INNERMOST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"((?:\w+::)*)\{([^{}]*)\}").unwrap());
    let members = |list: &str| -> Vec<String> {
        list.split(',').map(str::trim).filter(|one| !one.is_empty()).map(str::to_owned).collect()
    };
    let mut tree = tree.to_owned();
    while tree.contains('{') {
        let distribute = |found: &regex::Captures| {
            let paths = members(&found[2]).into_iter().map(|one| format!("{}{one}", &found[1]));
            paths.collect::<Vec<_>>().join(",")
        };
        let flatter = INNERMOST.replace_all(&tree, distribute).into_owned();
        assert_ne!(flatter, tree, "this `use` cannot be read");
        tree = flatter;
    }
    members(&tree)
}

impl Import {
    fn new(text: &str, reexported: bool) -> Self {
        let (path, alias) = text.split_once(" as ").unwrap_or((text, ""));
        let path: Segments =
            path.trim_end_matches("::self").split("::").map(str::to_owned).collect();
        let name = if alias.is_empty() { path[path.len() - 1].clone() } else { alias.to_owned() };
        Self { path, name, reexported }
    }
}

impl Modules {
    /// Takes each file's path from the source root, and its code without comments.
    pub fn new(sources: impl IntoIterator<Item = (String, String)>) -> Self {
        let unit_tests = Regex::new(r"#\[cfg\(test\)\]\s*(pub\S* )?mod \w+ \{").unwrap();
        let statement = Regex::new(r"(?m)^\s*(pub\S* )?use ([^;]+);").unwrap();
        let mut modules = BTreeMap::new();
        for (file, code) in sources {
            let code = unit_tests.split(&code).next().unwrap().to_owned();
            let mut imports = Vec::new();
            for found in statement.captures_iter(&code) {
                let reexported = found.get(1).is_some();
                imports.extend(expand(&found[2]).iter().map(|one| Import::new(one, reexported)));
            }
            let path = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/');
            modules.insert(path.map(str::to_owned).collect(), Module { file, code, imports });
        }
        Self(modules)
    }

    /// The module that defines what `path` names in `from`, unless that is another crate's.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut module = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if index == 0 => return None,
                _ => return self.resolve_item(&module, segment, &path[index + 1..]),
            }
        }
        Some(module)
    }

    /// Follows a name that `module` offers to where it is defined. `rest` is the path beyond it.
    fn resolve_item(&self, module: &[String], name: &str, rest: &[String]) -> Option<Segments> {
        let imports = &self.0.get(module)?.imports;
        if let Some(import) = imports.iter().find(|one| one.name == name && name != "*") {
            return self.resolve(module, &[&import.path[..], rest].concat());
        }
        let defines = |other: &Segments| {
            let item =
                format!(r"\b(struct|enum|trait|type|fn|const|static) {}\b", regex::escape(name));
            Regex::new(&item).unwrap().is_match(&self.0[other].code)
        };
        let globs = imports.iter().filter(|one| one.name == "*");
        let mut globbed =
            globs.filter_map(|one| self.resolve(module, &one.path[..one.path.len() - 1]));
        Some(globbed.find(defines).unwrap_or_else(|| module.to_vec()))
    }

    /// The files that each file imports from. A re-export only passes a name on, so it is left out.
    fn dependencies(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut all = BTreeMap::new();
        for (path, module) in &self.0 {
            let used = module.imports.iter().filter(|import| !import.reexported);
            let defining = used.filter_map(|import| self.0.get(&self.resolve(path, &import.path)?));
            let others = defining.map(|other| &*other.file).filter(|file| *file != module.file);
            all.insert(&*module.file, others.collect());
        }
        all
    }

    /// Each largest set of files that all import from one another, directly or not.
    pub fn circles(&self) -> BTreeSet<Vec<&str>> {
        let dependencies = self.dependencies();
        let mut reached = BTreeMap::new();
        for (file, direct) in &dependencies {
            let mut seen = BTreeSet::new();
            let mut pending = Vec::from_iter(direct);
            while let Some(next) = pending.pop() {
                if seen.insert(*next) {
                    pending.extend(&dependencies[next]);
                }
            }
            reached.insert(*file, seen);
        }
        let circles = reached.iter().map(|(file, seen)| {
            seen.iter().copied().filter(|other| reached[other].contains(file)).collect::<Vec<_>>()
        });
        circles.filter(|circle| !circle.is_empty()).collect()
    }
}

#[test]
fn a_circle_is_found_through_re_exports() {
    let sources = [
        ("a/mod.rs", "pub use one::One;\npub use self::two::Two as Second;\npub use three::*;"),
        ("a/one.rs", "use std::fmt;\nuse super::{Second, four::{self}};"),
        ("a/two.rs", "use crate::{\n    a::Three,\n};"),
        ("a/three.rs", "use super::One;\npub struct Three;"),
        ("a/four.rs", "#[cfg(test)]\nmod tests {\n    use crate::a::One;\n}"),
    ];
    let modules = Modules::new(sources.map(|(file, code)| (file.to_owned(), code.to_owned())));
    assert_eq!(Vec::from_iter(modules.circles()), [["a/one.rs", "a/three.rs", "a/two.rs"]]);
}
