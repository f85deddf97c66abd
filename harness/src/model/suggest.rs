//! Wording that messages share.

use std::fmt;

/// The candidate that `typed` was most likely meant to be.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let score = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    candidates
        .into_iter()
        .map(|name| (score(name), name))
        .filter(|(score, _)| *score > 0.78)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// The candidate from which `typed` differs only by its case, or by a slip of the finger. It is
/// stricter than [`nearest`], for where a name that is not listed may yet be right.
pub fn misspelling_of<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let candidates: Vec<_> = candidates.into_iter().collect();
    let slips = usize::from(typed.len() >= 4);
    let close = |name: &&str| {
        strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase()) <= slips
    };
    candidates.iter().copied().find(close).filter(|_| !candidates.contains(&typed))
}

/// A name that is none of the valid ones. It prints with the nearest of them, or else with all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct UnknownName {
    /// What the name was meant to be of, such as `variable`.
    pub what: String,
    pub typed: String,
    pub valid: Vec<String>,
}

impl UnknownName {
    pub fn new<'a>(what: &str, typed: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        let valid = valid.into_iter().map(str::to_owned).collect();
        Self { what: what.to_owned(), typed: typed.to_owned(), valid }
    }

    /// The valid name that was most likely meant.
    pub fn suggestion(&self) -> Option<&str> {
        nearest(&self.typed, self.valid.iter().map(String::as_str))
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown {} `{}`; ", self.what, self.typed)?;
        match self.suggestion() {
            Some(name) => write!(f, "did you mean `{name}`?"),
            None if self.valid.is_empty() => f.write_str("there is none to choose from"),
            None => write!(f, "choose from: {}", self.valid.join(", ")),
        }
    }
}

/// The message of an [`UnknownName`].
pub fn unknown<'a>(what: &str, typed: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    UnknownName::new(what, typed, valid).to_string()
}

/// The name, and then the alternatives to try if it is taken: `name (2)` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.to_owned()).chain((2..).map(move |number| format!("{name} ({number})")))
}

/// A value, cut short enough to quote in a message.
pub fn brief(value: &impl fmt::Display) -> String {
    let text = value.to_string();
    text.char_indices().nth(120).map_or(text.clone(), |(cut, _)| format!("{}…", &text[..cut]))
}
