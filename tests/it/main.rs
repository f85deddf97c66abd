//! The one integration-test binary. It runs the real program, on real control planes.

mod action;
mod captures;
mod causes;
mod compare;
mod docs;
#[cfg(target_os = "linux")]
mod egress;
mod evidence;
mod existing;
mod faults;
mod helm;
mod input;
#[cfg(target_os = "linux")]
mod install;
mod kind;
mod kubeconfigs;
mod layers;
mod library;
#[cfg(target_os = "linux")]
mod lifecycle;
mod lint;
mod main_job;
mod node_pools;
mod plain;
mod preflight;
mod probes;
mod prometheus;
#[cfg(target_os = "linux")]
mod real;
mod released;
#[cfg(unix)]
mod reports;
mod shared;
mod slips;
mod steps;
mod support;
mod targets;
mod unmodelled;
