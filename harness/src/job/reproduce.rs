//! The shell command that makes a run again, with no credential in it.

use std::path::PathBuf;

use super::spec::{CheckSpec, ClusterAccess, Question, WatchSpec};
use crate::{
    journal::{HostedChoice, Task},
    observe::looks_secret,
    plan::{Options, RuleFiles},
    sandbox::Chosen,
};

/// The words of a command, quoted for a shell.
struct CommandLine(Vec<String>);

impl CommandLine {
    fn new(command: &str) -> Self {
        Self(vec!["uplevel".into(), command.into()])
    }

    fn word(&mut self, word: &str) {
        let bare = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=,+".contains(c));
        let quoted = shlex::try_quote(word).ok().filter(|_| !bare || word.is_empty());
        self.0.push(quoted.map_or(word.to_owned(), Into::into));
    }

    /// Adds the flag once for each value.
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

    /// Adds the rule files and the variables, with credentials redacted.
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

    fn cluster(self, access: &ClusterAccess) -> Self {
        let guests = access
            .guest_kubeconfigs
            .iter()
            .map(|(name, file)| format!("{name}={}", file.display()));
        self.flag("--kubeconfig", [access.kubeconfig.display()])
            .flag("--context", &access.context)
            .flag("--guest-kubeconfig", guests)
    }

    fn hosted(mut self, choice: &HostedChoice) -> Self {
        if *choice == HostedChoice::NONE {
            self.word("--no-hosted-clusters");
        }
        let HostedChoice::Only { names, selector } = choice else { return self };
        self.flag("--hosted-cluster", names).flag("--hosted-selector", selector)
    }

    fn text(self) -> String {
        self.0.join(" ")
    }
}

/// The command for one run. `seed` is for a run that has a sandbox.
pub fn e2e(
    options: &Options,
    seed: Option<u64>,
    fault: Option<Chosen>,
    cluster: Option<&ClusterAccess>,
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
    let line = CommandLine::new("e2e")
        .flag("--profile", [&options.profile])
        .flag("--suite", &options.suites)
        .flag("--from", version("from"))
        .flag("--to", version("to"))
        .flag("--to-image", &options.to_image)
        .rules(&options.rules, options.settings.iter().filter(|setting| !is_version(setting)))
        .flag("--fault", fault)
        .flag("--seed", seed);
    cluster.into_iter().fold(line, CommandLine::cluster).text()
}

/// The command for a `watch`, or for a `check` of a live cluster.
pub fn watch(WatchSpec { task, cluster, hosted, judging }: &WatchSpec) -> String {
    let line = match task {
        Task::Watch { limit, settled_for } => CommandLine::new("watch")
            .flag("--for", limit)
            .flag("--until", settled_for.map(|_| "settled"))
            .flag("--settled-for", settled_for),
        _ => CommandLine::new("check"),
    };
    line.cluster(cluster).hosted(hosted).rules(&judging.rules, &judging.settings).text()
}

/// The command for a `preflight`, from that for a `check` of the same input.
pub fn preflight(Question { to, subject, allow }: &Question, check: String) -> String {
    let line = CommandLine::new("preflight")
        .flag("--to", [to])
        .flag("--for", subject)
        .flag("--allow", allow);
    check.replacen(&CommandLine::new("check").text(), &line.text(), 1)
}

/// The command for a `check` of files.
pub fn check(spec: &CheckSpec) -> String {
    let mut line = CommandLine::new("check");
    spec.paths.iter().for_each(|path| line.word(&path.to_string_lossy()));
    line.flag("--at", spec.at.map(|at| at.to_rfc3339()))
        .flag("--log", spec.logs.iter().map(|(name, file)| format!("{name}={}", file.display())))
        .rules(&spec.judging.rules, &spec.judging.settings)
        .text()
}
