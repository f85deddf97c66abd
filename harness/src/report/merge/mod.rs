//! The formats of a merged result.

mod formats;
mod junit;
mod page;
mod words;
