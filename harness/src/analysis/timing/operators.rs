//! When each ClusterOperator had its turn.
//!
//! The Cluster Version Operator updates operators in run levels, and no object says which level an
//! operator is in. Many operators never report Progressing, and the others do so only once their
//! new pod runs. So a turn begins at the last handover before the first sign of it: the start of
//! the update, or the moment when another operator reported its new version.
//!
//! The two kinds are watched apart, so their changes can arrive out of order. Revisions correct that.

use std::collections::BTreeMap;

use super::activity::is_updating;
use crate::{
    journal::{Fields, Object},
    model::{Revision, Time},
};

/// What shows that an operator's turn has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Progressing,
    /// It was Progressing, and may report its version next.
    Progressed,
    /// The ClusterVersion says that it is waiting on the operator.
    Named,
}

#[derive(Clone, Copy)]
struct Turn {
    since: Time,
    sign: Sign,
    /// That of the first sign.
    revision: Option<Revision>,
}

#[derive(Default)]
struct Operator {
    version: String,
    progressing: bool,
    revision: Option<Revision>,
    turn: Option<Turn>,
}

/// The cluster's latest update.
struct Update {
    target: String,
    /// When it began, or when an operator last finished.
    handover: Time,
    /// The revision at which it completed, if it has.
    completed: Option<Revision>,
}

/// The turns of one cluster's operators.
#[derive(Default)]
pub struct Turns {
    operators: BTreeMap<String, Operator>,
    update: Option<Update>,
    has_cluster_version: bool,
}

impl Turns {
    pub fn note_cluster_version(&mut self, version: &Object, at: Time) {
        self.has_cluster_version = true;
        let (target, revision) = (version.text("status.history.0.version"), version.revision());
        let running = self.update.as_mut().filter(|update| update.completed.is_none());
        if !is_updating(version, "status.history") {
            running
                .into_iter()
                .for_each(|update| update.completed = Some(revision.unwrap_or_default()));
            return;
        }
        let handover = match running {
            Some(update) => {
                target.clone_into(&mut update.target);
                update.handover
            }
            None => {
                for one in self.operators.values_mut() {
                    let has_begun =
                        one.progressing && one.version != target && one.revision > revision;
                    one.turn =
                        has_begun.then_some(Turn { since: at, sign: Sign::Progressing, revision });
                }
                self.update =
                    Some(Update { target: target.to_owned(), handover: at, completed: None });
                at
            }
        };
        for word in version.condition("Progressing").message().split([' ', ',', ':']) {
            if let Some(named) = self.operators.get_mut(word).filter(|one| one.version != target) {
                let first = Turn { since: handover, sign: Sign::Named, revision };
                named.turn.get_or_insert(first).sign = Sign::Named;
            }
        }
    }

    /// If the operator has just reported a new version, returns when its turn began.
    pub fn note_operator(&mut self, object: &Object, at: Time) -> Option<Time> {
        let (version, revision) = (object.version_of("operator"), object.revision());
        let progressing = object.condition("Progressing").is_true();
        let seen = self.operators.contains_key(object.name());
        let operator = self.operators.entry(object.name().to_owned()).or_default();
        // A spell that began before the update is no sign of it.
        let begins = progressing && !operator.progressing;
        operator.progressing = progressing;
        operator.revision = revision;
        let is_during = |update: &&mut Update| {
            update.completed.is_none_or(|end| revision.is_some_and(|own| own < end))
        };
        let update = self.update.as_mut().filter(is_during);
        let handover = update.as_ref().map(|update| update.handover);
        if !version.is_empty() && operator.version != version {
            version.clone_into(&mut operator.version);
            let since =
                operator.turn.take().map(|turn| turn.since).or(handover).filter(|_| seen)?;
            update.into_iter().for_each(|update| update.handover = at);
            for other in self.operators.values_mut().filter(|_| handover.is_some()) {
                // An operator also reports Progressing when another one's rollout disturbs it.
                other.turn.take_if(|turn| turn.sign == Sign::Progressed);
                other
                    .turn
                    .iter_mut()
                    .filter(|turn| turn.revision > revision)
                    .for_each(|turn| turn.since = at);
            }
            return Some(since);
        }
        let is_due = match update {
            Some(update) => update.target != version,
            None => !self.has_cluster_version && !version.is_empty(),
        };
        match &mut operator.turn {
            Some(Turn { sign: Sign::Named, .. }) => {}
            Some(Turn { sign, .. }) if handover.is_some() || !begins => {
                *sign = if progressing { Sign::Progressing } else { Sign::Progressed }
            }
            turn if begins && is_due => {
                *turn =
                    Some(Turn { since: handover.unwrap_or(at), sign: Sign::Progressing, revision })
            }
            _ => {}
        }
        None
    }

    /// The operators that an update is waiting on, and since when.
    pub fn open(&self) -> impl Iterator<Item = (&str, Time)> {
        let is_running = self.update.as_ref().is_some_and(|update| update.completed.is_none());
        self.operators.iter().filter_map(move |(name, one)| {
            let turn = one.turn.filter(|turn| is_running && turn.sign != Sign::Progressed)?;
            Some((&**name, turn.since))
        })
    }
}
