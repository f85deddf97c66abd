//! A profile's matrix: each pair of versions with each suite, on clusters of its own.

use super::{
    FileKind, Options, Problem, Problems,
    document::Document,
    profile::{self, Pair, ProfileSpec},
};

/// The options of each run that a profile asks for: one, unless it has a matrix. What the command
/// line gives takes the matrix's place.
pub fn cells(options: &Options) -> Result<Vec<Options>, Problems> {
    // Whatever else is wrong with the profile is found, all at once, when a draft is loaded.
    match profile::lineage(&options.profile, &mut Problems::default()) {
        Ok(lineage) => Ok(cells_of(options, &lineage)?),
        Err(_) => Ok(vec![options.clone()]),
    }
}

/// There is at least one.
pub(super) fn cells_of(
    options: &Options,
    lineage: &[(Document, ProfileSpec)],
) -> Result<Vec<Options>, Problem> {
    let nearest = |states: fn(&ProfileSpec) -> bool| lineage.iter().rfind(|(_, spec)| states(spec));
    let versions =
        nearest(|spec| spec.matrix.versions.is_some() || spec.from.is_some() || spec.to.is_some());
    let given = |key: &str| {
        options.settings.iter().any(|(set, _)| set == key)
            || (key == "to" && options.to_image.is_some())
    };
    let settings = |pair: &Pair| {
        let own =
            [("from", &pair.from), ("to", &pair.to)].into_iter().filter(|(key, _)| !given(key));
        own.map(|(key, version)| (key.to_owned(), version.to_string()))
            .chain(options.settings.clone())
            .collect()
    };
    let pairs = versions.and_then(|(_, spec)| spec.matrix.versions.as_ref());
    let settings: indexmap::IndexSet<Vec<_>> = match pairs {
        Some(pairs) => pairs.iter().map(settings).collect(),
        None => [options.settings.clone()].into(),
    };
    let mut suites = indexmap::IndexSet::new();
    let listed = nearest(|spec| spec.matrix.suites.is_some() || spec.suites.is_some());
    for (document, _) in listed.into_iter().filter(|_| options.suites.is_empty()) {
        for node in document.root.get("matrix").map_or(&[][..], |matrix| matrix.list("suites")) {
            let name = node.text().unwrap_or_default();
            // The command line's paths start elsewhere than the profile's.
            let path = FileKind::Suite
                .open(name, Some((document, node)))?
                .first()
                .and_then(|suite| suite.file.path.clone());
            suites.insert(vec![path.map_or(name.to_owned(), |path| path.display().to_string())]);
        }
    }
    if suites.is_empty() {
        suites.insert(options.suites.clone());
    }
    let cell = |settings: &Vec<_>, suites: &Vec<_>| Options {
        settings: settings.clone(),
        suites: suites.clone(),
        ..options.clone()
    };
    Ok(settings
        .iter()
        .flat_map(|settings| suites.iter().map(|suites| cell(settings, suites)))
        .collect())
}
