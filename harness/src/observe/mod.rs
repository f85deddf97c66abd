//! Reads clusters. All that is seen here becomes journal entries.

mod api;
pub mod capture;
mod discovery;
mod feed;
mod focus;
mod logs;
mod observer;
mod probe;
mod recorder;
mod recover;
mod redact;

pub use api::{Api, ApiError};
pub use focus::Focus;
pub use observer::Observer;
pub use probe::{Prober, Target};
pub use recorder::Recorder;
pub use redact::{Scrubber, redact_patch, redact_vars, scrub_text};
