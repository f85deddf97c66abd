//! Follows a symptom down to its causes. What it knows of particular kinds is in `links/`, as YAML.
//! It knows by itself only what holds for every kind: owners, Events, names in messages, and time.
//! Like the judge, it is pure.

mod catalog;
mod containers;
mod context;
mod diagnoser;
mod events;
mod follow;
mod health;
mod inspect;
mod mentions;
mod suspect;
#[cfg(test)]
mod tests;
mod walk;

pub use self::{
    catalog::{BUILT_IN, built_in_links},
    containers::crashing,
    diagnoser::Diagnoser,
    walk::{Diagnosis, Link},
};
