//! Makes a cluster's text safe to keep in a report, and to show.

/// Whether a character is a control character, reorders what is shown, or is forbidden in XML.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}')
}

/// Breaks up the commands that CI runners obey anywhere in a line: `##[…]` on GitHub, and
/// `##vso[…]` on Azure.
pub fn defuse(line: &str) -> String {
    line.replace("##[", "## [").replace("##vso[", "## vso[")
}

/// A cluster's text on one line of at most `most` characters, with nothing in it that a terminal
/// would obey.
pub fn plain(text: &str, most: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || is_unsafe(c)).filter(|word| !word.is_empty());
    let line = defuse(&words.collect::<Vec<_>>().join(" "));
    match line.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}
