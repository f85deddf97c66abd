//! Reads clusters. All that is seen here becomes journal entries.

mod api;
mod background;
pub mod capture;
mod context;
mod discovery;
mod feed;
mod focus;
mod logs;
mod marks;
mod observer;
mod prune;
mod recorder;
mod recover;
mod redact;
pub mod removed_apis;
mod retry;
mod route;
mod scrub;
pub mod series;

pub use api::{Api, ApiError, Applied, KubeconfigError, MediaType};
pub use focus::Focus;
pub use logs::LogSource;
pub use observer::Observer;
#[cfg(test)]
pub use prune::unseen_bulk;
pub use recorder::Recorder;
pub use redact::{redact, redact_patch, redact_vars, use_key};
pub use retry::{repeat, retry_briefly, retry_optional};
pub use scrub::{Scrubber, learn_secret, looks_secret, scrub_output, scrub_text};
