//! The record of a run: its entries, the file that holds them, and the state that they add up to.

mod backend;
mod departed;
mod entry;
mod facts;
mod file;
mod header;
mod hosted_choice;
pub mod hypershift;
mod location;
mod memory;
mod missing;
mod object;
mod objects;
mod onset;
mod partial;
mod preflight;
mod reader;
pub mod relations;
mod step_id;
mod view;
mod world;

pub use backend::{Backend, Connection, Outage, Tally};
pub use departed::Departed;
pub use entry::{
    Access, Action, Change, Ending, Entry, Event, Part, Request, StepEnd, StepStart, StepVerdict,
};
pub use facts::{Facts, Phase};
pub use file::Writer;
pub use header::{FORMAT, Header, PlannedStep, ProviderKind, RecordedRule};
pub use hosted_choice::HostedChoice;
pub use location::find;
pub use memory::{Asked, Intent, Invocation, Memory, Recipe, Task, Vars};
pub use missing::Missing;
pub use object::{Condition, Object, REDACTED, is_redacted};
pub use objects::Objects;
pub use onset::Onset;
pub use partial::PartialKind;
pub use preflight::{CheckMade, PreflightCheck, PreflightEffect, PreflightFinding, Readiness};
pub use reader::Reader;
pub use step_id::StepId;
pub use view::{ClusterView, Seen, Unseen, View};
pub use world::{Cluster, World};

pub use crate::model::json::Fields;
