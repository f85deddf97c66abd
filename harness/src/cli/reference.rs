//! The manual's reference tables, made from the code. `UPDATE_DOCS=1` rewrites them.

use std::path::Path;

use clap::{CommandFactory, Parser};
use regex::{Captures, Regex};

use super::args::Cli;
use crate::{
    job::plan_view,
    plan::{FileKind, RuleFiles, RuleSet, STRICT},
    rules::Rule,
    sandbox::CATALOGUE,
};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let rows: String = rows.into_iter().map(line).collect();
    format!("{}{}|\n{rows}", line(headings.map(str::to_owned)), "|---".repeat(N))
}

fn flags(command: &clap::Command) -> String {
    let row = |arg: &clap::Arg| {
        let takes = arg.get_action().takes_values();
        let value = arg
            .get_value_names()
            .map_or(arg.get_id().as_str().to_uppercase(), |names| names[0].to_string());
        let names = [
            arg.get_short().map(|short| format!("-{short},")),
            arg.get_long().map(|long| format!("--{long}")),
            takes.then_some(value),
        ];
        let choices: Vec<_> = arg
            .get_possible_values()
            .iter()
            .filter(|_| takes)
            .map(|one| format!("`{}`", one.get_name()))
            .collect();
        let mut meaning = arg.get_help().expect("every argument has help").to_string();
        meaning.extend((!choices.is_empty()).then(|| format!(" ({})", choices.join(", "))));
        meaning.extend(
            arg.get_default_values()
                .iter()
                .filter(|_| takes)
                .map(|value| format!(" [default: {}]", value.display())),
        );
        [format!("`{}`", names.into_iter().flatten().collect::<Vec<_>>().join(" ")), meaning]
    };
    table(["Argument", "Meaning"], command.get_arguments().map(row))
}

fn examples(command: &clap::Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.lines().filter_map(|line| line.strip_prefix("  ")).map(str::to_owned).collect()
}

fn commands() -> String {
    let section = |command: &clap::Command| {
        let shown = Some(examples(command).join("\n")).filter(|lines| !lines.is_empty());
        let shown = shown.map(|lines| format!("```sh\n{lines}\n```\n\n")).unwrap_or_default();
        format!(
            "\n## {}\n\n{}.\n\n{shown}{}",
            command.get_name(),
            command.get_about().unwrap(),
            flags(command)
        )
    };
    flags(&Cli::command()) + &Cli::command().get_subcommands().map(section).collect::<String>()
}

/// Those of one file under rules/.
fn rules(file: &str) -> String {
    let source = std::fs::read_to_string(root().join(format!("rules/{file}.yaml"))).unwrap();
    let written = crate::model::yaml::documents(&source).unwrap().remove(0);
    let added = Vec::from_iter(file.starts_with(STRICT).then(|| STRICT.into()));
    let set = RuleSet::load(&RuleFiles { added, only: Vec::new() }, &[]).unwrap();
    let row = |written: &serde_json::Value| {
        let spec = &set.rules.iter().find(|one| written["name"] == one.rule.name.0).unwrap().rule;
        let rule = Rule::compile(spec, &set.vars, set.scale).unwrap();
        let limits = ["tolerate", "within", "spells"]
            .into_iter()
            .filter_map(|key| written[key].as_str()?.strip_prefix("${"));
        [
            format!("`{}`", spec.name),
            spec.description.clone().unwrap(),
            plan_view::terms(&rule) + if rule.halts() { "; halts" } else { "" },
            limits
                .map(|name| format!("`{}`", name.trim_end_matches('}')))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    };
    table(
        ["Rule", "What must hold", "Finding", "Variable"],
        written["rules"].as_array().unwrap().iter().map(row),
    )
}

/// What a run with this fault blames, in words. `cargo xtask sweep --faults` checks the objects.
fn blamed(fault: &str) -> &'static str {
    match fault {
        "master-pool-lags" => "The master MachineConfigPool",
        "hosts-stuck-provisioning" => "The five stuck hosts",
        "hosted-network-crashloop" => "The crashing pod",
        "hub-waits-on-network" => "The network ClusterOperator",
        "master-not-ready" => {
            "The node, once for all four operators. With `second-cause`, also the crashing pod"
        }
        "install-overrides-ignored" => "The ClusterVersion",
        "pdb-blocks-drain" => "The PodDisruptionBudget and the node",
        "worker-pool-paused" => "The worker MachineConfigPool",
        "release-not-accepted" => "The ClusterVersion, with its reason for refusing",
        "upgrade-gated" => "The ClusterVersion, and the ConfigMap that names the gate",
        "node-left-behind" => "The node",
        "node-left-cordoned" => "The node",
        "nodepool-never-rolls" => "The NodePool",
        "hub-upgrade-rolls-guests" => "The NodePool",
        "operator-flaps" => "The flapping ClusterOperator",
        "api-outage" => "`Backend/kube-api`",
        _ => panic!("say here what the fault `{fault}` blames"),
    }
}

fn made(name: &str) -> String {
    let shelf = |heading, shelf: FileKind| {
        table(
            [heading, "Description"],
            shelf.names().iter().map(|name| [format!("`{name}`"), shelf.describe(name)]),
        )
    };
    match name.split_once(' ') {
        Some(("rules", file)) => rules(file),
        _ if name == "checks" => table(
            ["Check", "What must hold"],
            RuleSet::load(&RuleFiles::default(), &[])
                .unwrap()
                .preflight
                .iter()
                .filter_map(|spec| Some([format!("`{}`", spec.name), spec.description.clone()?]))
                .collect::<indexmap::IndexSet<_>>(),
        ),
        _ if name == "commands" => commands(),
        _ if name == "suites" => shelf("Suite", FileKind::Suite),
        _ if name == "profiles" => shelf("Profile", FileKind::Profile),
        _ if name == "faults" => table(
            ["Fault", "What the cluster shows", "What uplevel blames"],
            CATALOGUE
                .iter()
                .map(super::list::fault)
                .map(|(name, about)| [format!("`{name}`"), about, blamed(&name).to_owned()]),
        ),
        _ => panic!("there is no table `{name}`"),
    }
}

#[test]
fn the_manual_s_tables_are_current() {
    let marked = Regex::new(r"(?s)(<!-- table: (.*?) -->\n).*?(<!-- end -->)").unwrap();
    let pages = walkdir::WalkDir::new(root().join("docs"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let mut tables = 0;
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        let current = marked.replace_all(&text, |found: &Captures| {
            tables += 1;
            format!("{}\n{}\n{}", &found[1], made(&found[2]), &found[3])
        });
        match std::env::var_os("UPDATE_DOCS") {
            Some(_) => std::fs::write(&page, &*current).unwrap(),
            None => assert!(
                current == text,
                "{} is out of date; run: UPDATE_DOCS=1 cargo test --workspace --lib reference",
                page.display()
            ),
        }
    }
    let files = walkdir::WalkDir::new(root().join("rules")).into_iter().flatten();
    // The checks of preflight share one table.
    let has_table = |path: &std::path::Path| {
        path.is_file() && !path.starts_with(root().join("rules/preflight"))
    };
    assert_eq!(tables, 5 + files.filter(|entry| has_table(entry.path())).count());
}

#[test]
fn every_example_in_the_help_parses() {
    let program = Cli::command();
    let lines: Vec<_> = program.get_subcommands().chain([&program]).flat_map(examples).collect();
    assert!(lines.len() > 20);
    for line in lines {
        let words = line.split(' ').take_while(|word| !word.starts_with('>'));
        assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{line}");
    }
}
