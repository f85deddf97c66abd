//! What the probes measured.

use serde::{Deserialize, Serialize};

use crate::{
    journal::{Backend, Connection, Event},
    model::Time,
};

/// What the probes measured of one backend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendResult {
    #[serde(flatten)]
    pub totals: Backend,
    pub outages: Vec<Downtime>,
}

/// One outage of a backend, on one kind of connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Downtime {
    pub connection: Connection,
    pub from: Time,
    pub to: Time,
    pub error: String,
}

/// Keeps each backend's latest totals, and all its outages.
pub fn record(backends: &mut Vec<BackendResult>, event: &Event) {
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
                known.outages.push(Downtime { connection, from, to, error: error.clone() })
            });
        }
        _ => {}
    }
}
