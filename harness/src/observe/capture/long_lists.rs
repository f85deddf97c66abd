//! Cuts the long Lists out of a YAML text, so that they can be read a few items at a time. The YAML
//! parser takes twenty times the size of a document to read it.

use crate::model::{Json, Tree};

/// The size at which a piece is closed. A List with only one piece is left where it is.
const PIECE_BYTES: usize = 128 << 10;
/// The key of the map that takes the place of a List's items.
const PLACEHOLDER: &str = "uplevel/long-list";

/// Some whole items of a List, which are a YAML sequence by themselves.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub text: &'a str,
    /// How many lines of the file come before it.
    pub lines_before: usize,
}

/// A text with its long Lists taken out.
pub struct Split<'a> {
    /// What is left, with its lines where they were.
    pub rest: String,
    lists: Vec<Vec<Piece<'a>>>,
}

/// Reads the block sequence at the start of a text. Returns its pieces, and the lines that it takes.
fn sequence(text: &str, lines_before: usize) -> (Vec<Piece<'_>>, usize) {
    let mut pieces = Vec::new();
    let mut open = Piece { text, lines_before };
    let (mut length, mut lines) = (0, 0);
    let mut margin = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        let is_item =
            content.strip_prefix('-').is_some_and(|rest| rest.starts_with([' ', '\r', '\n']));
        if is_item && indent == *margin.get_or_insert(indent) {
            if length >= PIECE_BYTES {
                let (full, rest) = open.text.split_at(std::mem::take(&mut length));
                pieces.push(Piece { text: full, ..open });
                open = Piece { text: rest, lines_before: lines_before + lines };
            }
        } else if margin.is_none_or(|margin| indent <= margin)
            && !content.starts_with(['#', '\r', '\n'])
        {
            break;
        }
        length += line.len();
        lines += 1;
    }
    pieces.push(Piece { text: &open.text[..length], ..open });
    (pieces, lines)
}

impl<'a> Split<'a> {
    /// Finds each `items:` at the margin. The text must have no aliases, which could cross pieces.
    pub fn of(mut text: &'a str) -> Self {
        let mut split = Self { rest: String::new(), lists: Vec::new() };
        let mut lines_before = 0;
        while let Some(line) = text.split_inclusive('\n').next() {
            text = &text[line.len()..];
            lines_before += 1;
            let list = (line.trim_end() == "items:").then(|| sequence(text, lines_before));
            let Some((pieces, lines)) = list.filter(|(pieces, _)| pieces.len() > 1) else {
                split.rest += line;
                continue;
            };
            split.rest += &format!("items: {{{PLACEHOLDER}: {}}}", split.lists.len());
            split.rest += &"\n".repeat(1 + lines);
            text = &text[pieces.iter().map(|piece| piece.text.len()).sum()..];
            lines_before += lines;
            split.lists.push(pieces);
        }
        split
    }

    /// The pieces that were taken out of one of the documents in `rest`.
    pub fn pieces_of(&self, document: &Json) -> Option<&[Piece<'a>]> {
        let index = usize::try_from(document["items"][PLACEHOLDER].as_i64()?).ok()?;
        self.lists.get(index).map(Vec::as_slice)
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece<'a>> {
        self.lists.iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::Value;

    use super::*;
    use crate::model::yaml;

    #[rstest]
    fn the_pieces_hold_what_the_whole_does(
        #[values("", "  ")] indent: &str,
        #[values("\n", "\r\n")] newline: &str,
    ) {
        let item = |n| {
            let long = "x".repeat(9000);
            let lines = format!(
                "- name: a{n}|  text: !|    items:|    - {long}||    # kept|  parts:|  - 1|-|  name: b{n}"
            );
            let lines =
                lines.split('|').map(|line| format!("{indent}{}\n", line.replace('!', "|")));
            lines.collect::<String>() + "# A comment.\n"
        };
        let list = |count| {
            format!(
                "apiVersion: v1\nitems:\n{}kind: List\n",
                (0..count).map(item).collect::<String>()
            )
        };
        let text = [list(40), list(1), "items:\nkind: List\n".into(), list(20)]
            .join("---\n")
            .replace('\n', newline);
        let split = Split::of(&text);
        assert_eq!(split.lists.iter().map(Vec::len).collect::<Vec<_>>(), [3, 2]);
        assert_eq!(split.rest.lines().count(), text.lines().count());
        let mut documents = yaml::documents(&split.rest).unwrap();
        for document in &mut documents {
            let Some(pieces) = split.pieces_of(&Json::from(&*document)) else { continue };
            let items = |piece: &Piece| {
                assert_eq!(text.lines().nth(piece.lines_before), piece.text.lines().next());
                yaml::documents(piece.text).unwrap()[0].as_array().unwrap().clone()
            };
            document["items"] = pieces.iter().flat_map(items).collect::<Value>();
        }
        assert!(documents == yaml::documents(&text).unwrap());
    }
}
