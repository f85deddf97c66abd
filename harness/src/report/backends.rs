//! What the probes measured.

use serde::Serialize;

use crate::{
    journal::{Backend, Connection, Event, Tally},
    model::Time,
};

#[derive(Clone, Debug, Serialize)]
pub struct BackendResult {
    #[serde(flatten)]
    pub totals: Backend,
    pub outages: Vec<Down>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Down {
    pub connection: Connection,
    pub from: Time,
    pub to: Time,
    pub error: String,
}

/// Keeps each backend's latest totals, and all its outages.
pub fn take(backends: &mut Vec<BackendResult>, event: &Event) {
    match event {
        Event::Backend(totals) => {
            let same = |known: &&mut BackendResult| {
                known.totals.cluster == totals.cluster && known.totals.name == totals.name
            };
            match backends.iter_mut().find(same) {
                Some(known) => known.totals = Backend::clone(totals),
                None => backends
                    .push(BackendResult { totals: Backend::clone(totals), outages: Vec::new() }),
            }
        }
        Event::Outage(outage) => {
            let same = |known: &&mut BackendResult| {
                known.totals.cluster == outage.cluster && known.totals.name == outage.backend
            };
            let connection = outage.connection;
            let from = outage.from;
            let to = outage.to;
            let error = outage.error.clone();
            backends.iter_mut().filter(same).for_each(|known| {
                known.outages.push(Down { connection, from, to, error: error.clone() })
            });
        }
        _ => {}
    }
}

impl BackendResult {
    pub fn outline(&self) -> String {
        let Backend { cluster, name, budget, new, reused, .. } = &self.totals;
        let sum = |count: fn(&Tally) -> u64| count(new) + count(reused);
        let failed = sum(|tally| tally.failed);
        let requests = sum(|tally| tally.requests);
        match failed {
            0 => format!("[{cluster}] {name}: none of {requests} requests failed"),
            _ => format!(
                "[{cluster}] {name}: down {:.1}s on new and {:.1}s on reused connections, of {budget} allowed; {failed} of {requests} requests failed",
                new.down_seconds, reused.down_seconds
            ),
        }
    }
}
