//! The steps that a suite can use. Each has a file, with its YAML, its checks and what it does.
//! docs/reference/steps.md describes every key.

mod apply;
mod assert;
mod custom;
mod delete;
mod drain;
mod patch;
mod pause;
mod probe;
mod restart;
mod run;
mod scale;
mod snapshot;
mod start;
mod upgrade;
mod wait;
mod words;

use crate::plan::StepEntry;

/// Every step, in the order in which an error lists their keys.
pub const STEPS: &[StepEntry] = &[
    StepEntry::of::<upgrade::Upgrade>(),
    StepEntry::of::<scale::Scale>(),
    StepEntry::of::<apply::Apply>(),
    StepEntry::of::<delete::Delete>(),
    StepEntry::of::<patch::Patch>(),
    StepEntry::of::<pause::Pause>(),
    StepEntry::of::<pause::Unpause>(),
    StepEntry::of::<drain::Drain>(),
    StepEntry::of::<drain::Uncordon>(),
    StepEntry::of::<probe::Probe>(),
    StepEntry::of::<run::Command>(),
    StepEntry::of::<start::Start>(),
    StepEntry::of::<start::Stop>(),
    StepEntry::of::<restart::Restart>(),
    StepEntry::of::<snapshot::TakeSnapshot>(),
    StepEntry::of::<custom::Custom>(),
    StepEntry::of::<wait::Wait>(),
    StepEntry::of::<assert::Assert>(),
];
