//! Reads clusters. All that is seen here becomes journal entries.

mod api;
mod discovery;
mod feed;
mod focus;
mod observer;
mod recorder;
mod recover;
mod redact;

pub use api::{Api, ApiError, PatchKind};
pub use focus::Focus;
pub use observer::Observer;
pub use recorder::Recorder;
pub use redact::scrub_text;
