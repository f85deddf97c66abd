//! The shell command that makes a run again, with no credential in it.

use std::path::{Path, PathBuf};

use super::args::{Access, Check, Judging, Settings};
use crate::{
    journal::Task,
    observe::looks_secret,
    plan::{Options, RuleFiles},
    sandbox::Chosen,
};

struct Line(Vec<String>);

impl Line {
    fn new(command: &str) -> Self {
        Self(vec!["uplevel".into(), command.into()])
    }

    fn word(&mut self, word: &str) {
        let bare = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=,+".contains(c));
        let quoted = shlex::try_quote(word).ok().filter(|_| !bare || word.is_empty());
        self.0.push(quoted.map_or(word.to_owned(), Into::into));
    }

    fn flag(mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        for value in values {
            self.word(name);
            self.word(&value.to_string());
        }
        self
    }

    fn paths(self, name: &str, paths: &[PathBuf]) -> Self {
        self.flag(name, paths.iter().map(|path| path.display()))
    }

    fn rules<'a>(
        self,
        files: &RuleFiles,
        settings: impl IntoIterator<Item = &'a (String, String)>,
    ) -> Self {
        let shown = |(name, value): &(String, String)| {
            format!(
                "{name}={}",
                if looks_secret(name, &value.as_str().into()) { "redacted" } else { value }
            )
        };
        self.paths("--rules", &files.added)
            .paths("--only-rules", &files.only)
            .flag("--set", settings.into_iter().map(shown))
    }

    fn cluster(self, kubeconfig: Option<&Path>, access: &Access) -> Self {
        let guests =
            access.guest_kubeconfig.iter().map(|(name, file)| format!("{name}={}", file.display()));
        self.flag("--kubeconfig", kubeconfig.map(Path::display))
            .flag("--context", &access.context)
            .flag("--guest-kubeconfig", guests)
    }

    fn text(self) -> String {
        self.0.join(" ")
    }
}

/// `seed` is for a run that has a sandbox.
pub fn e2e(
    options: &Options,
    (seed, fault): (Option<u64>, Option<Chosen>),
    cluster: Option<(&Path, &Access)>,
) -> String {
    let is_version = |(key, value): &&(String, String)| {
        (key == "from" || key == "to") && value.parse::<crate::model::Version>().is_ok()
    };
    let version = |key| {
        options
            .settings
            .iter()
            .rfind(|(set, _)| set == key)
            .filter(is_version)
            .map(|(_, version)| version)
    };
    let line = Line::new("e2e")
        .flag("--profile", [&options.profile])
        .flag("--suite", &options.suites)
        .flag("--from", version("from"))
        .flag("--to", version("to"))
        .flag("--to-image", &options.to_image)
        .rules(&options.rules, options.settings.iter().filter(|setting| !is_version(setting)))
        .flag("--fault", fault)
        .flag("--seed", seed);
    cluster
        .into_iter()
        .fold(line, |line, (kubeconfig, access)| line.cluster(Some(kubeconfig), access))
        .text()
}

pub fn live(
    task: &Task,
    kubeconfig: &Path,
    access: &Access,
    judging: &Judging,
    settings: &Settings,
) -> String {
    let line = match task {
        Task::Watch { limit, settled_for } => Line::new("watch")
            .flag("--for", limit)
            .flag("--until", settled_for.map(|_| "settled"))
            .flag("--settled-for", settled_for),
        _ => Line::new("check"),
    };
    line.cluster(Some(kubeconfig), access).rules(&judging.files(), &settings.pairs).text()
}

pub fn check(args: &Check) -> String {
    let mut line = Line::new("check");
    args.paths.iter().for_each(|path| line.word(&path.to_string_lossy()));
    line.flag("--at", args.at.map(|at| at.to_rfc3339()))
        .flag("--log", args.log.iter().map(|(name, file)| format!("{name}={file}")))
        .rules(&args.judging.files(), &args.settings.pairs)
        .text()
}
