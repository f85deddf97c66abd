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

/// Words an unknown name: with the nearest valid one, or else with all of them.
pub fn unknown<'a>(what: &str, typed: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<_> = valid.into_iter().collect();
    match nearest(typed, valid.iter().copied()) {
        Some(name) => format!("unknown {what} `{typed}`; did you mean `{name}`?"),
        None if valid.is_empty() => {
            format!("unknown {what} `{typed}`; there is none to choose from")
        }
        None => format!("unknown {what} `{typed}`; choose from: {}", valid.join(", ")),
    }
}

/// The name, and then the forms that it takes where it is taken: `name (2)` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.to_owned()).chain((2..).map(move |number| format!("{name} ({number})")))
}

/// A value, cut short enough to quote in a message.
pub fn brief(value: &impl std::fmt::Display) -> String {
    let text = value.to_string();
    text.char_indices().nth(120).map_or(text.clone(), |(cut, _)| format!("{}…", &text[..cut]))
}
