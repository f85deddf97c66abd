//! Reads captures and event streams into the entries that a live run would have journalled.

mod clusters;
mod dating;
mod error;
mod files;
mod parse;
mod prune;
mod stream;
mod whole;

pub use whole::Capture;
