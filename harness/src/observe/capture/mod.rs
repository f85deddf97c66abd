//! Reads captures and event streams into the entries that a live run would have journalled.

mod clusters;
mod compression;
mod damage;
mod dating;
mod error;
mod files;
mod layout;
mod limits;
mod long_lists;
mod moments;
mod parse;
mod stray;
mod stream;
mod whole;

pub use dating::Times;
pub use whole::{Capture, Wanted};
