//! YAML as it was typed. Every value keeps its place in the file, and every scalar its text, so
//! that errors can point and an unquoted `4.20` is never read as 4.2.

use std::collections::HashMap;

use granit_parser::{Event, Marker, Parser, ScalarStyle};

use super::problem::{Position, ProblemKind};

const MAX_DEPTH: usize = 64;
/// Counts what aliases expand to as well.
const MAX_WEIGHT: usize = 8 << 20;
const NODE_WEIGHT: usize = 64;
const LEADING_BANG: &str = "YAML takes a leading `!` for a tag; quote the value";

/// A YAML value, with where it starts.
#[derive(Clone, Debug)]
pub struct Node {
    pub position: Position,
    pub content: Content,
}

/// What a node holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// `plain` is false for quoted and block text, which is always a string.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, plain: true } if matches!(&**text, "" | "~" | "null"))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    /// The items of the list under `key`.
    pub fn list(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// The deepest node along a path of keys and list positions.
    pub fn toward(&self, path: &[impl AsRef<str>]) -> &Node {
        let child =
            |key: &str| self.get(key).or_else(|| self.items().get(key.parse::<usize>().ok()?));
        match path.split_first().and_then(|(key, rest)| Some((child(key.as_ref())?, rest))) {
            Some((next, rest)) => next.toward(rest),
            None => self,
        }
    }

    fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.entries().iter().flat_map(|(key, value)| [key, value]))
    }

    /// The innermost node that starts at a place.
    pub fn at(&self, position: Position) -> Option<&Node> {
        let inner = self.children().filter_map(|child| child.at(position)).last();
        inner.or(Some(self).filter(|_| self.position == position))
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.text().is_some_and(|text| text.contains(words))
            || self.children().any(|child| child.mentions(words))
    }

    /// Whether `${name}` is anywhere in it.
    pub fn uses(&self, name: &str) -> bool {
        self.mentions(&format!("${{{name}}}"))
    }

    /// Its weight and depth.
    fn measure(&self) -> (usize, usize) {
        let own = (NODE_WEIGHT + self.text().map_or(0, str::len), 0);
        self.children()
            .map(Node::measure)
            .fold(own, |(w, d), (weight, depth)| (w + weight, d.max(depth + 1)))
    }
}

/// What is wrong at one position of a file.
#[derive(Debug)]
pub struct Fault {
    pub position: Position,
    pub why: String,
    pub kind: ProblemKind,
}

impl Fault {
    fn at(position: Position, why: impl Into<String>) -> Self {
        Self { position, why: why.into(), kind: ProblemKind::Other }
    }
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

/// A list or a map whose end has not been read yet.
struct Open {
    position: Position,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

/// The documents of a file that are not empty.
pub fn parse(text: &str) -> Result<Vec<Node>, Fault> {
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Node> = HashMap::new();
    let mut weight = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| syntax(text, position(error.marker()), error.info()))?;
        let position = position(&span.start);
        let is_map = matches!(event, Event::MappingStart(..));
        let (node, anchor) = match event {
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                if open.len() == MAX_DEPTH {
                    return Err(Fault::at(
                        position,
                        format!("this nests over {MAX_DEPTH} levels; flatten it"),
                    ));
                }
                weight += NODE_WEIGHT;
                open.push(Open { position, anchor, is_map, children: Vec::new() });
                continue;
            }
            Event::Scalar(text, style, anchor, tag) => {
                weight += NODE_WEIGHT + text.len();
                let plain = style == ScalarStyle::Plain && tag.is_none();
                // YAML reads an unquoted `!has(x) || y` as a tag and `|| y`.
                if tag.is_some_and(|tag| !tag.to_string().ends_with("str")) {
                    return Err(Fault::at(position, LEADING_BANG));
                }
                (
                    Node { position, content: Content::Scalar { text: text.into_owned(), plain } },
                    anchor,
                )
            }
            Event::Alias(anchor) => {
                let node = anchors
                    .get(&anchor)
                    .ok_or(Fault::at(position, "an alias cannot be inside its own anchor"))?;
                let (size, depth) = node.measure();
                weight += size;
                if open.len() + depth > MAX_DEPTH {
                    return Err(Fault::at(
                        position,
                        format!("this nests over {MAX_DEPTH} levels; flatten it"),
                    ));
                }
                (node.clone(), 0)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { position, anchor, is_map, children }) = open.pop() else {
                    continue;
                };
                let content = if is_map { map(children)? } else { Content::List(children) };
                (Node { position, content }, anchor)
            }
            _ => continue,
        };
        if weight > MAX_WEIGHT {
            return Err(Fault::at(
                position,
                "the file is too large once its aliases are expanded; split it",
            ));
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

/// The first line of a file, with its index, if that cannot begin a map, as a shell's prompt cannot.
fn stray_first_line(text: &str) -> Option<(usize, &str)> {
    let mut lines = text.lines().map(str::trim).enumerate();
    let (index, first) = lines.find(|(_, line)| !line.is_empty() && !line.starts_with('#'))?;
    let is_yaml = first.starts_with(['{', '-', '%', '"', '\''])
        || first.split_once(':').is_some_and(|(key, _)| !key.trim().contains(' '));
    (!is_yaml).then_some((index, first))
}

/// A syntax error, with advice for the usual slips.
fn syntax(text: &str, position: Position, info: String) -> Fault {
    let line = text.lines().nth(position.line.saturating_sub(1)).unwrap_or_default();
    let why = if line[..line.len() - line.trim_start().len()].contains('\t') {
        "YAML cannot be indented with tabs; use spaces".into()
    } else if let Some(line) =
        text.lines().take(position.line).position(|line| line.contains('\u{a0}'))
    {
        format!(
            "this is not valid YAML, and line {} has a no-break space, as pasted text often does; retype it",
            line + 1
        )
    } else if line.starts_with("```") {
        "this is Markdown's fence, and not YAML; remove the line".into()
    } else if let Some((index, first)) = stray_first_line(text) {
        format!("line {} is no part of the YAML ({first:?}); remove it", index + 1)
    } else if line.contains(": !") {
        LEADING_BANG.into()
    } else if line.contains(" ${") && line.contains(" {") {
        format!("this is not valid YAML: {info}; inside `{{ }}`, put quotes around \"${{…}}\"")
    } else {
        format!("this is not valid YAML: {info}")
    };
    Fault::at(position, why)
}

/// Pairs keys with values, and resolves merge keys (`<<`), which explicit keys override.
fn map(children: Vec<Node>) -> Result<Content, Fault> {
    let mut entries = Vec::new();
    let mut lines: HashMap<String, usize> = HashMap::new();
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let Some((key, value)) = children.next().zip(children.next()) {
        let name = key.text().ok_or(Fault::at(
            key.position,
            "a key must be text; quote the value that this is in",
        ))?;
        if name == "<<" {
            let sources =
                if value.items().is_empty() { std::slice::from_ref(&value) } else { value.items() };
            if sources.iter().any(|source| !matches!(source.content, Content::Map(_))) {
                return Err(Fault::at(key.position, "`<<` takes a map, or a list of maps"));
            }
            merged.extend(sources.iter().flat_map(Node::entries).cloned());
        } else if let Some(line) = lines.insert(name.to_owned(), key.position.line) {
            return Err(Fault::at(
                key.position,
                format!("duplicate key `{name}`, first on line {line}; remove one"),
            ));
        } else {
            entries.push((key, value));
        }
    }
    merged.retain(|(key, _)| lines.insert(key.text().unwrap_or_default().to_owned(), 0).is_none());
    entries.extend(merged);
    Ok(Content::Map(entries))
}
