//! The logs that rules are about, and which of their lines the journal keeps.

use regex::Regex;

use super::scrub_output;
use crate::{journal::Header, model::Role, rules::LogSpec};

/// One named log, with the patterns of every rule about it.
pub struct LogSource {
    pub name: String,
    /// The clusters that have it, if not all do.
    pub role: Option<Role>,
    pub pods: LogSpec,
    patterns: Vec<Regex>,
}

impl LogSource {
    /// Every log that the run's rules name.
    pub fn all(header: &Header) -> Vec<Self> {
        let mut sources: Vec<Self> = Vec::new();
        for rule in header.rules.iter().map(|recorded| &recorded.rule) {
            let Some((log, name)) = rule.log.as_ref().zip(rule.target.name.as_ref()) else {
                continue;
            };
            match sources.iter_mut().find(|source| source.name == *name) {
                Some(source) => {
                    let installing = source.pods.installing && log.installing;
                    let fuller = if source.pods.namespace.is_none() { log } else { &source.pods };
                    source.pods = LogSpec { installing, ..fuller.clone() };
                    source.role = source.role.filter(|role| rule.cluster == Some(*role));
                    source.patterns.extend(log.regex());
                }
                None => sources.push(Self {
                    name: name.clone(),
                    role: rule.cluster,
                    pods: log.clone(),
                    patterns: Vec::from_iter(log.regex()),
                }),
            }
        }
        sources
    }

    /// The line as the journal keeps it, if any rule wants it.
    pub fn keep(&self, line: &str) -> Option<String> {
        self.patterns.iter().any(|pattern| pattern.is_match(line)).then(|| scrub_output(line))
    }
}
