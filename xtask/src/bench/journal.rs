//! What a run's journal says that it saw.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::server::Trace;

#[derive(Default)]
pub struct Journal {
    /// When each change to the first cluster arrived.
    pub received: HashMap<Trace, DateTime<Utc>>,
    /// The kinds that it watched there, each as `Kind` or `Kind.group`.
    pub kinds: BTreeSet<String>,
    /// The other clusters whose first lists it read to the end.
    pub guests: BTreeSet<String>,
    pub gaps: usize,
    /// How often a cluster could not be seen.
    pub blind: usize,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Journal {
    pub fn read(folder: &Path) -> Result<Self> {
        let file: Box<dyn Read> = match File::open(folder.join("journal.jsonl.zst")) {
            Ok(packed) => Box::new(zstd::Decoder::new(packed)?),
            Err(_) => {
                Box::new(File::open(folder.join("journal.jsonl")).context("there is no journal")?)
            }
        };
        let mut journal = Self::default();
        let mut first = None;
        for line in BufReader::new(file).lines().skip(1) {
            let entry: Value = line?.parse()?;
            let mut fields = entry.as_object().into_iter().flatten();
            let Some((key, body)) = fields.find(|(key, _)| *key != "at") else { continue };
            if key == "cluster" {
                first.get_or_insert_with(|| body["cluster"].clone());
            }
            let of_first = first.as_ref() == Some(&body["cluster"]);
            match key.as_str() {
                "object" if of_first => {
                    let metadata = &body["object"]["metadata"];
                    let trace = match body["change"] == "DELETED" {
                        true => Trace::Removal(text(&metadata["name"])),
                        false => Trace::Revision(text(&metadata["resourceVersion"])),
                    };
                    journal.received.entry(trace).or_insert(text(&entry["at"]).parse()?);
                }
                "kind"
                    if of_first
                        && (body["access"] == "watched" || body["access"] == "unordered") =>
                {
                    journal.kinds.insert(text(&body["kind"]));
                }
                "baseline" if !of_first => {
                    journal.guests.insert(text(&body["cluster"]));
                }
                "gap" => journal.gaps += 1,
                "blind" => journal.blind += 1,
                _ => {}
            }
        }
        Ok(journal)
    }
}
