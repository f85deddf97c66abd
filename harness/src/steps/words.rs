//! Checks a command, and fills variables into its arguments but never into a shell's script.

use std::{collections::BTreeMap, path::Path};

use regex::Regex;

use crate::{
    model::Role,
    plan::{Checked, Context, refuse},
    rules::Source,
    run::Program,
};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

/// Checks a command that is written under `key`, beside `env`. It runs in the suite's folder, on the hub.
pub fn program(
    command: &[Source],
    key: &[&str],
    env: BTreeMap<String, String>,
    cx: &Context,
) -> Checked<Program> {
    let words = fill(command, &env, cx).map_err(|error| error.under(key))?;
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
        env.keys().find(|name| *name == "KUBECONFIG" || name.is_empty() || name.contains('='))
    {
        return refuse(
            &["env", name],
            "this cannot be set; KUBECONFIG comes from `cluster`, and a name holds no `=`",
        );
    }
    Ok(Program { words, env, dir: cx.folder.join("."), cluster: Role::Hub })
}

/// The program and its arguments, as they will be run.
fn fill(command: &[Source], env: &BTreeMap<String, String>, cx: &Context) -> Checked<Vec<String>> {
    // A shell behind `oc exec` or `sudo` does not get this one's environment.
    let direct = command.first().is_some_and(|Source(program)| is_shell(program));
    let mut words = Vec::new();
    for (index, Source(word)) in command.iter().enumerate() {
        let word =
            if script_follows(&words) { script(word, direct, env, cx) } else { cx.fill(word) };
        words.push(word.map_err(|error| error.under(&[&index.to_string()]))?);
    }
    Ok(words)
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

/// Checks a script. In one, `${…}` is the shell's, since a value that was pasted in would become syntax.
fn script(
    text: &str,
    direct: bool,
    env: &BTreeMap<String, String>,
    cx: &Context,
) -> Checked<String> {
    let unescaped = text.replace("$${", "");
    let ours = |name: &&String| {
        let has = |pattern: String| {
            Regex::new(&pattern.replace("NAME", &regex::escape(name)))
                .is_ok_and(|found| found.is_match(&unescaped))
        };
        let the_script_s_own = has(r"\bNAME=|\b(for|read)\b[\w -]* NAME\b".into());
        has(r"\$\{NAME\}|\$NAME\b".into())
            && !the_script_s_own
            && !(direct && env.contains_key(*name))
    };
    match cx.vars.keys().find(ours) {
        Some(name) if !direct => refuse(
            &[],
            &format!(
                "a variable is never pasted into a script; write \"$1\" in it, and add `sh, \"${{{name}}}\"` after it"
            ),
        ),
        Some(name) => refuse(
            &[],
            &format!(
                "a variable is never pasted into a script; add `env: {{ {name}: \"${{{name}}}\" }}` beside `command`, and the shell will have it"
            ),
        ),
        None => Ok(text.replace("$${", "${")),
    }
}
