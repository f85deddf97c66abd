//! Finds the files of a run to which its reports can link.

use std::path::{Path, PathBuf};

use crate::{
    analysis::{
        Report,
        attachments::{Attachment, Attachments},
    },
    journal::{self, StepId},
    model::ObjectRef,
};

/// The folder, within a run's, that holds what was saved of the objects on the chains.
pub const EVIDENCE: &str = "evidence";
/// What providers and profiles' commands write.
const LOGS: [&str; 3] = ["setup.log", "teardown.log", "kind/commands.log"];

fn is_safe(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_')
}

/// A name from a cluster as that of a file, which cannot lead out of its folder.
pub fn file_name(name: &str) -> String {
    name.trim_start_matches('.').replace(|c| !is_safe(c), "_")
}

/// The folder of one object's evidence, within a run's.
pub fn evidence_folder(at: &ObjectRef) -> String {
    let parts = [EVIDENCE, at.cluster.as_str(), &at.kind.kind, &at.namespace, &at.name];
    let parts = parts.into_iter().map(file_name).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("/")
}

/// The relative URL of one folder from another: empty, or ending in a slash.
fn url_between(from: &Path, to: &Path) -> String {
    let resolved = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path));
    let [from, to] = [from, to].map(|path| resolved(path).unwrap_or_default());
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    let down = to.iter().skip(shared).map(|part| {
        let encoded: String = form_urlencoded::byte_serialize(part.as_encoded_bytes()).collect();
        encoded.replace('+', "%20") + "/"
    });
    "../".repeat(from.iter().count() - shared) + &down.collect::<String>()
}

/// A run's folder, as it is reached from the folder of the reports.
struct RunFolder {
    path: PathBuf,
    url: String,
}

impl RunFolder {
    fn attachment(&self, name: &str) -> Attachment {
        let href = format!("{}{name}", self.url);
        Attachment { name: name.to_owned(), href, path: self.path.join(name) }
    }

    fn file(&self, name: &str) -> Option<Attachment> {
        let has_content = |file: std::fs::Metadata| file.is_file() && file.len() > 0;
        Some(self.attachment(name)).filter(|one| one.path.metadata().is_ok_and(has_content))
    }

    /// The files in a folder, by name. One with a name that no run writes is left out.
    fn files(&self, folder: &str) -> Vec<Attachment> {
        let entries = self.path.join(folder).read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| name.chars().all(is_safe)).collect();
        names.sort();
        names.iter().filter_map(|name| self.file(&format!("{folder}/{name}"))).collect()
    }
}

/// Finds what the folder `run` holds, for reports that are written to the folder `reports`.
pub fn find(report: &Report, run: &Path, reports: &Path) -> Attachments {
    let run = if run.as_os_str().is_empty() { Path::new(".") } else { run };
    let folder = RunFolder { path: run.to_owned(), url: url_between(reports, run) };
    let mut found = Attachments {
        evidence_folder: Some(folder.attachment(EVIDENCE)).filter(|one| one.path.is_dir()),
        logs: LOGS.into_iter().filter_map(|name| folder.file(name)).collect(),
        journal: journal::find(run).and_then(|path| folder.file(path.file_name()?.to_str()?)),
        ..Attachments::default()
    };
    if found.evidence_folder.is_some() {
        let each =
            report.chained().into_iter().map(|at| (at.clone(), folder.files(&evidence_folder(at))));
        found.evidence = each.filter(|(_, files)| !files.is_empty()).collect();
    }
    for file in folder.files("steps") {
        let number = file.file_name().split('.').next().and_then(|text| text.parse::<usize>().ok());
        if let Some(index) = number.and_then(|number| number.checked_sub(1)) {
            found.output.entry(StepId(index)).or_default().push(file);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("/none/run", "/none/run", "")]
    #[case("/none/run/again", "/none/run", "../")]
    #[case("/none/out", "/none/runs/a b#1", "../runs/a%20b%231/")]
    #[case("/none", "/none/javascript:x(1)", "javascript%3Ax%281%29/")]
    fn a_link_leads_from_the_reports_to_the_run(
        #[case] reports: &str,
        #[case] run: &str,
        #[case] url: &str,
    ) {
        assert_eq!(url_between(Path::new(reports), Path::new(run)), url);
    }
}
