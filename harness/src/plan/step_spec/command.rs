//! `run` and `custom`.

use std::{collections::BTreeMap, path::Path};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checked, Context, Parts, forms::Either, refuse};
use crate::{
    model::{HumanDuration, Role, unknown},
    plan::{Body, Command, decode::fill},
    rules::{CompileError, Source},
};

const RUN_TIMEOUT: HumanDuration = HumanDuration::minutes(10);
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RunSpec {
    cluster: Option<Role>,
    /// The program and its arguments. No shell reads them.
    command: Vec<Source>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Where to run it. The default is the suite's folder.
    dir: Option<String>,
    /// The exit code that passes. The default is 0.
    exit_code: Option<i32>,
}

fn is_shell(word: &str) -> bool {
    Path::new(word).file_name().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell))
}

/// Whether the next argument is the script of a shell's `-c`.
fn script_follows(earlier: &[String]) -> bool {
    let after = earlier
        .iter()
        .rposition(|word| is_shell(word))
        .map_or(&[][..], |shell| &earlier[shell + 1..]);
    let asks =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let is_option = |word: &String| word.starts_with(['-', '+']);
    let is_value = |index: usize| {
        index > 0 && after[index - 1].ends_with(['o', 'O']) && is_option(&after[index - 1])
    };
    after.iter().any(asks)
        && after.iter().enumerate().all(|(index, word)| is_option(word) || is_value(index))
}

/// In a script `${…}` is the shell's, since a value that was pasted in would become syntax.
fn script(text: &str, spec: &RunSpec, context: &Context) -> Result<String, String> {
    // A shell behind `oc exec` or `sudo` does not get this one's environment.
    let direct = spec.command.first().is_some_and(|Source(program)| is_shell(program));
    let unescaped = text.replace("$${", "");
    let ours = |name: &&String| {
        let has = |pattern: String| {
            Regex::new(&pattern.replace("NAME", &regex::escape(name)))
                .is_ok_and(|found| found.is_match(&unescaped))
        };
        let the_script_s_own = has(r"\bNAME=|\b(for|read)\b[\w -]* NAME\b".into());
        has(r"\$\{NAME\}|\$NAME\b".into())
            && !the_script_s_own
            && !(direct && spec.env.contains_key(*name))
    };
    match context.vars.keys().find(ours) {
        Some(name) if !direct => Err(format!(
            "a variable is never pasted into a script; write \"$1\" in it, and add `sh, \"${{{name}}}\"` after it"
        )),
        Some(name) => Err(format!(
            "a variable is never pasted into a script; add `env: {{ {name}: \"${{{name}}}\" }}` beside `command`, and the shell will have it"
        )),
        None => Ok(text.replace("$${", "${")),
    }
}

pub fn check(written: Either<Vec<Source>, RunSpec>, context: &Context) -> Checked<Parts> {
    let (spec, key): (_, &[&str]) = match written {
        Either::Short(command) => (RunSpec { command, ..RunSpec::default() }, &[]),
        Either::Long(spec) => (spec, &["command"]),
    };
    let mut words = Vec::new();
    for (index, Source(word)) in spec.command.iter().enumerate() {
        let word = if script_follows(&words) {
            script(word, &spec, context)
        } else {
            fill(word, &context.vars)
        };
        words.push(word.map_err(|why| CompileError::at(&[&index.to_string()], why).under(key))?);
    }
    let Some(program) = words.first().filter(|program| !program.is_empty()) else {
        return refuse(key, "there is no command; write a list such as [oc, get, nodes]");
    };
    // After an option, or as a first argument, one of these is more likely a separator or a pattern.
    let syntax = |pair: &[String]| {
        ["&&", "||", "|", ">", ">>", "2>&1"].contains(&&*pair[1])
            && (pair[1].len() > 1 || !pair[0].starts_with('-'))
    };
    if (program.contains(' ') && !program.contains('/')) || words[1..].windows(2).any(syntax) {
        return refuse(
            key,
            "no shell reads this; make each argument an item of the list, or write [sh, -c, SCRIPT]",
        );
    }
    if let Some(name) =
        spec.env.keys().find(|name| *name == "KUBECONFIG" || name.is_empty() || name.contains('='))
    {
        return refuse(
            &["env", name],
            "this cannot be set; KUBECONFIG comes from `cluster`, and a name holds no `=`",
        );
    }
    let name = format!("run {}", Path::new(program).file_name().unwrap_or_default().display());
    let command = Command {
        cluster: if spec.cluster.is_some() { context.role(spec.cluster)? } else { Role::Hub },
        dir: context.folder.join(spec.dir.unwrap_or(".".into())),
        exit_code: spec.exit_code.unwrap_or(0),
        env: spec.env,
        words,
    };
    Ok((Body::Run(command), name, RUN_TIMEOUT))
}

pub fn custom(name: String, context: &Context) -> Checked<Parts> {
    match context.custom.as_deref() {
        Some([]) => refuse(
            &[],
            "only a Rust test can supply a `custom` step; run the suite from there, or use `run`",
        ),
        Some(known) if !known.contains(&name) => {
            refuse(&[], &unknown("custom step", &name, known.iter().map(String::as_str)))
        }
        _ => Ok((Body::Custom(name.clone()), name, RUN_TIMEOUT)),
    }
}
