//! Writes stories as the files that `check` reads.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::Result;
use serde_json::Value;

use super::{Change, Story, Verb, yaml};

/// A stream that has been written.
pub struct Stream {
    pub objects: usize,
    /// Those that follow the first state of each object.
    pub changes: usize,
    pub megabytes: f64,
    /// The one rule that it breaks, with its last change.
    pub broken: &'static str,
}

fn create(path: &Path) -> Result<BufWriter<File>> {
    Ok(BufWriter::with_capacity(1 << 20, File::create(path)?))
}

/// Returns its size in megabytes.
fn close(out: BufWriter<File>) -> Result<f64> {
    let file = out.into_inner()?;
    // Or the kernel would write it out during the measurement.
    file.sync_all()?;
    Ok(file.metadata()?.len() as f64 / 1e6)
}

fn write_changes(out: &mut impl Write, story: &mut impl Story) -> Result<usize> {
    let changes = story.maker().take();
    for Change { verb, at, object } in &changes {
        let kind = match verb {
            Verb::Create => "ADDED",
            Verb::Edit | Verb::Status | Verb::Terminate => "MODIFIED",
            Verb::Remove => "DELETED",
        };
        let at = chrono::DateTime::from_timestamp_millis(*at).unwrap_or_default();
        let at = at.to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
        writeln!(out, r#"{{"at":"{at}","type":"{kind}","object":{object}}}"#)?;
    }
    Ok(changes.len())
}

/// Writes watch events, one on each line, until there have been at least so many changes.
pub fn stream(path: &Path, mut story: impl Story, least: usize) -> Result<Stream> {
    let mut out = create(path)?;
    let objects = write_changes(&mut out, &mut story)?;
    let mut changes = 0;
    while changes + 1 < least {
        story.advance();
        changes += write_changes(&mut out, &mut story)?;
    }
    let broken = story.violate();
    changes += write_changes(&mut out, &mut story)?;
    Ok(Stream { objects, changes, megabytes: close(out)?, broken })
}

/// Writes one List as `oc get -o yaml` does, and returns its size in megabytes.
pub fn yaml_list(path: &Path, objects: &[Change]) -> Result<f64> {
    let mut out = create(path)?;
    writeln!(out, "apiVersion: v1\nitems:")?;
    for change in objects {
        let mut text = "- ".to_owned();
        yaml::write(&mut text, &change.object.parse()?, 2);
        writeln!(out, "{text}")?;
    }
    writeln!(out, "kind: List\nmetadata:\n  resourceVersion: \"\"")?;
    close(out)
}

/// The same as `oc get -o json` does, which indents by four.
pub fn json_list(path: &Path, objects: &[Change]) -> Result<f64> {
    let mut out = create(path)?;
    write!(out, "{{\n    \"apiVersion\": \"v1\",\n    \"items\": [")?;
    for (index, change) in objects.iter().enumerate() {
        let mut text = String::from(if index == 0 { "" } else { "," });
        for line in format!("{:#}", change.object.parse::<Value>()?).lines() {
            text += "\n        ";
            text += &line[..line.len() - line.trim_ascii_start().len()];
            text += line;
        }
        out.write_all(text.as_bytes())?;
    }
    let metadata = "\"metadata\": {\n        \"resourceVersion\": \"\"\n    }";
    writeln!(out, "\n    ],\n    \"kind\": \"List\",\n    {metadata}\n}}")?;
    close(out)
}
