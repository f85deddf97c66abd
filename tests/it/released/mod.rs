//! What users of a release rely on: its output, its files, its stored runs and its Rust items.
//!
//! `tests/released/0.1.0` holds what that release shipped and wrote, and never changes. Nothing in
//! this module needs a sandbox; `real::stored` resumes the interrupted run on one.

mod api;
mod snapshots;
