//! Works out what a journal comes to: its verdict, its findings and its timeline, and what many
//! runs come to together. It is pure, with no I/O and no clock.

pub mod attachments;
mod backends;
mod basis;
mod change;
pub mod cluster;
pub mod compare;
mod digest;
mod explain;
mod finding;
mod followed;
pub mod indicators;
mod lane;
pub mod merge;
mod object_state;
mod own_objects;
mod readiness;
pub mod releases;
mod request;
mod result;
pub mod state_changes;
pub mod status;
mod suites;
pub mod text;
pub mod timeline;
pub mod timing;
mod verdict;

pub use backends::BackendResult;
pub use basis::UpgradeState;
pub use change::{ChangedField, ObjectChange, differences};
pub use digest::Digest;
pub use finding::Reported;
pub use merge::{Batch, Gathered, Merged};
pub use request::SentRequest;
pub use result::{Report, StepResult};
pub use text::plain;
pub use verdict::{Verdict, rule_doubt};
