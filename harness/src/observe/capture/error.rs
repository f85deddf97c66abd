//! Why a capture cannot be judged at all. A damaged file among others is no such reason.

use std::path::PathBuf;

use crate::model::unknown;

/// Why the paths given to `check` cannot be judged.
#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    /// A path does not exist.
    #[error("there is no file or folder {}; check the path", .0.display())]
    NoSuchPath(PathBuf),
    /// No object of a wanted kind was found. `damaged` may say why.
    #[error(
        "{} holds nothing to judge; give the output of `oc get clusterversion,co,mcp,nodes -o yaml`, a must-gather, a watch stream or a run's folder{}",
        path.display(),
        damaged.iter().take(5).map(|why| format!("\n  {why}")).collect::<String>()
    )]
    NothingToJudge { path: PathBuf, damaged: Vec<String> },
    /// One file holds two clusters.
    #[error("{0} holds the ClusterVersions of two clusters; give each cluster its own file")]
    MixedFile(String),
    /// Two files under one path are of different clusters.
    #[error("{first} and {second} are of different clusters; give each cluster its own path")]
    MixedPath { first: String, second: String },
    /// No rule reads a log of this name.
    #[error("--log: no rule reads an {}", unknown("log", name, known.iter().map(String::as_str)))]
    UnknownLog { name: String, known: Vec<String> },
    /// A log's file cannot be read.
    #[error("cannot read {}: {why}", path.display())]
    UnreadableLog { path: PathBuf, why: std::io::Error },
    /// A log is the only input, and no rule wants any line of it.
    #[error(
        "no rule matches a line of {}, so there is nothing to judge; check that it is the {name} log",
        path.display()
    )]
    NoMatchingLine { name: String, path: PathBuf },
}
