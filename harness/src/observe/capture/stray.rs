//! Takes out of a file what a terminal or a tool put around its objects: prompts, warnings, colours
//! and the logs of `kubectl cluster-info dump`.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

const LOG_START: &str = "==== START logs";
const LOG_END: &str = "==== END logs";

/// The lines that no output of `kubectl get` has. They start in the first column, where YAML has only
/// keys and dashes.
static STRAY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^(?:
          (?<error> error:\x20 | Error(?:\x20from\x20server[^:]*)?:\x20 | Unable\x20to\x20connect\x20
                  | The\x20connection\x20to\x20the\x20server\x20 )
        | (?<prompt> ``` | (?:[$%>❯➜]|\++)(?:\s|$) | PS\x20\S.*> | \[?\w[\w.-]*@[\w.-]+[:\x20].*[$\#%](?:\s|$)
                   | (?:ba)?sh-[\d.]+[$\#] )
        | (?<none> No\x20resources\x20found )
        | Warning:\x20 | [IWEF]\d{4}\x20\d\d:\d\d:
        )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A line that was left out.
pub struct StrayLine {
    pub number: usize,
    pub text: String,
    pub says: Says,
}

/// What a stray line tells of the objects around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Says {
    /// It is a client's error, so something is missing.
    Error,
    /// The list that was asked for is empty.
    NoResources,
    Nothing,
}

/// A file's text without its stray lines.
pub struct Cleaned<'a> {
    pub text: Cow<'a, str>,
    pub strays: Vec<StrayLine>,
    pub is_json: bool,
    /// Whether it ends in the middle of a log.
    pub is_cut: bool,
}

/// Whether a line is neither indented nor part of a list, so that it is worth a closer look.
fn starts_at_margin(line: &str) -> bool {
    !line.starts_with([' ', '-', '"', '{', '}', '\t'])
}

/// Blanks the stray lines, so that a parser's line numbers stay true.
pub fn clean(text: &str) -> Cleaned<'_> {
    let mut text = Cow::Borrowed(text);
    if text.contains('\x1b') {
        text = console::strip_ansi_codes(&text).into_owned().into();
    }
    // A support bundle's redaction leaves this unquoted, and YAML takes it for an alias.
    for (noise, meaning) in [("\n\u{feff}", "\n"), ("***HIDDEN***", "HIDDEN")] {
        if text.contains(noise) {
            text = text.replace(noise, meaning).into();
        }
    }
    let is_stray = |line: &str| starts_at_margin(line) && STRAY.is_match(line);
    let first = text.lines().find(|line| !line.trim().is_empty() && !is_stray(line));
    let is_json = first.is_some_and(|line| line.trim_start().starts_with(['{', '[']));
    let separator = if is_json { "\n" } else { "---\n" };
    let mut edits = Vec::new();
    let mut strays = Vec::new();
    let mut in_log = false;
    let mut has_api_version = false;
    let mut offset = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let span = offset..offset + line.len();
        offset = span.end;
        has_api_version &= !line.starts_with("---");
        if in_log || line.starts_with(LOG_START) {
            // A log with no last newline runs into its banner.
            in_log = !line.contains(LOG_END);
            has_api_version = false;
            edits.push((span, if in_log { "\n" } else { separator }));
        } else if let Some(found) = is_stray(line).then(|| STRAY.captures(line)).flatten() {
            let is_prompt = found.name("prompt").is_some();
            has_api_version &= !is_prompt;
            edits.push((span, if is_prompt { separator } else { "\n" }));
            let text = line.trim().chars().take(300).collect();
            let says = match (found.name("error"), found.name("none")) {
                (Some(_), _) => Says::Error,
                (_, Some(_)) => Says::NoResources,
                _ => Says::Nothing,
            };
            strays.push(StrayLine { number: index + 1, text, says });
        } else if line.starts_with("apiVersion:") && std::mem::replace(&mut has_api_version, true) {
            // Two outputs were joined with `>>`.
            edits.push((span.start..span.start, separator));
        }
    }
    if !edits.is_empty() {
        let mut kept = String::new();
        let mut from = 0;
        for (span, replacement) in edits {
            kept.extend([&text[from..span.start], replacement]);
            from = span.end;
        }
        text = (kept + &text[from..]).into();
    }
    Cleaned { text, strays, is_json, is_cut: in_log }
}
