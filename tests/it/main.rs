//! The one integration-test binary. It runs the real program, on real control planes.

mod captures;
mod existing;
mod faults;
mod input;
mod kind;
mod layers;
#[cfg(target_os = "linux")]
mod lifecycle;
mod main_job;
mod preflight;
mod probes;
mod support;
