//! Renders what `analysis` found: on the terminal as it happens, and in a file for each format.

pub mod attachments;
mod basis;
mod causes;
mod chain;
mod commands;
mod comparison;
mod console;
mod files;
mod formats;
mod github;
mod html;
mod intervals;
mod junit;
mod markdown;
mod merge;
mod outline;
mod requests;
mod status;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod timing;
mod versions;

pub use console::{Console, Verbosity};
pub use files::{RESULT_FILE, Reports, remove_reports};
pub use formats::write_linking_reports;
pub use status::status;
pub use summary::closing_state;
pub use text::inert;
