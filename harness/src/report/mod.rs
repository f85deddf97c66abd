//! Renders what `analysis` found: on the terminal as it happens, and in a file for each format.

mod basis;
mod causes;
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
mod status;
mod summary;
mod text;

pub use console::{Console, Verbosity};
pub use files::{RESULT_FILE, Reports, remove_reports};
pub use status::status;
pub use text::inert;
