//! A suite, profile or rule file that has been parsed, and can say where a problem is in it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::de::DeserializeOwned;

use super::{
    Problem, SpecError,
    decode::decode,
    node::{self, Fault, Node},
};
use crate::{journal::Vars, model::yaml};

pub const API_VERSION: &str = "uplevel/v1";

/// The text of a file, and its name in messages.
#[derive(Debug)]
pub struct File {
    pub label: String,
    /// `None` for a built-in file.
    pub path: Option<PathBuf>,
    pub text: String,
}

impl File {
    pub fn parse(
        label: String,
        path: Option<PathBuf>,
        bytes: &[u8],
    ) -> Result<Vec<Document>, Problem> {
        let text = yaml::decode(bytes).map_err(|why| Problem::in_file(&label, why))?;
        let roots = node::parse(&text)
            .map_err(|fault| Problem::at(&label, &text, fault.position, fault.why))?;
        let file = Arc::new(Self { label, path, text });
        Ok(roots.into_iter().map(|root| Document { file: file.clone(), root }).collect())
    }
}

/// One YAML document.
#[derive(Clone, Debug)]
pub struct Document {
    pub file: Arc<File>,
    pub root: Node,
}

impl Document {
    /// Refuses a document of another version or kind.
    pub fn expect(self, kind: &str) -> Result<Self, Problem> {
        for (key, value) in [("apiVersion", API_VERSION), ("kind", kind)] {
            if self.root.get(key).and_then(Node::text) != Some(value) {
                return Err(self
                    .problem(self.root.toward(&[key]), format!("expected `{key}: {value}` here")));
            }
        }
        Ok(self)
    }

    pub fn same_file(&self, other: &Self) -> bool {
        let identity = |file: &File| {
            file.path.as_ref().and_then(|path| path.canonicalize().ok()).ok_or(file.label.clone())
        };
        identity(&self.file) == identity(&other.file)
    }

    /// One of its nodes, as a document by itself.
    pub fn part(&self, node: &Node) -> Self {
        Self { file: self.file.clone(), root: node.clone() }
    }

    pub fn problem(&self, node: &Node, why: impl std::fmt::Display) -> Problem {
        Problem::at(&self.file.label, &self.file.text, node.position, why)
    }

    /// The problem at the part of `node` that an error's keys lead to.
    pub fn locate(&self, node: &Node, error: impl Into<SpecError>) -> Problem {
        let SpecError { path, why, kind } = error.into();
        self.problem(node.toward(&path), why).of_kind(kind)
    }

    pub fn decode<T: DeserializeOwned>(
        &self,
        node: &Node,
        vars: Option<&Vars>,
    ) -> Result<T, Problem> {
        decode(node, vars).map_err(|Fault { position, why, kind }| {
            Problem::at(&self.file.label, &self.file.text, position, why).of_kind(kind)
        })
    }

    /// Refuses a value of this map that a `#` has cut short, where the rest reads as more of it.
    pub fn check_comments(&self, map: &Node) -> Result<(), Problem> {
        let is_cut = |value: &&Node| {
            let node::Content::Scalar { text, plain: true } = &value.content else { return false };
            let line = self.file.text.lines().nth(value.position.line.saturating_sub(1));
            let rest = line.and_then(|line| line.split_once(&format!("{text} #")));
            rest.is_some_and(|(_, rest)| {
                !rest.starts_with(' ') && ["&&", "||"].iter().any(|more| rest.contains(more))
            })
        };
        let why = "YAML takes all after the `#` for a comment; put the value in quotes";
        let cut = map.entries().iter().map(|(_, value)| value).find(is_cut);
        cut.map_or(Ok(()), |value| Err(self.problem(value, why)))
    }

    /// The folder that paths in this file start from.
    pub fn folder(&self) -> &Path {
        self.file.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The defaults under `vars:`.
    pub fn vars(&self) -> Result<Vars, Problem> {
        self.root.get("vars").map_or(Ok(Vars::new()), |node| self.decode(node, None))
    }
}
