//! Signals: what a run measures besides the objects that it watches, such as logs and probes. Each
//! has a file, and writes its results into the journal.

mod crash_log;
mod deprecated_apis;
mod judged;
mod logs;
mod probe;
mod prometheus;
mod schemas;
mod signal;

pub use judged::{Judged, OpenTimer};
pub use probe::{
    Answer, Pace, Probe, ProbeHistory, ProbeSettings, ProbeTotals, ServicePort, Target,
    TargetError, openshift_backends,
};
pub use prometheus::PrometheusChoice;
pub use signal::{Signal, SignalCx, StartSignal};

/// The signals that every cluster of a run or a watch has. Probes are started one by one instead.
pub const SIGNALS: &[StartSignal] = &[
    logs::start,            // The lines that rules about logs look for.
    crash_log::start,       // The last lines of a crashing container, for diagnosis.
    schemas::start,         // What a change to a CRD does to the objects that are stored.
    prometheus::start,      // Alerts, and the series of PromQL queries.
    deprecated_apis::start, // The uses of APIs that an upgrade may remove.
];
