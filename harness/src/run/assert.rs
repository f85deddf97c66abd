//! The `assert` step, and the `wait` for a state.

use std::cell::RefCell;

use super::{
    Outputs, Runner, StepError,
    wait::{Deadline, Reads, Sighting},
};
use crate::{
    driver::Progress,
    journal::{Vars, World},
    judge::{Asserted, check_assertion},
    model::{HumanDuration, Role, kinds},
    plan::Assertion,
    rules::{CelValue, Selection},
};

impl Runner<'_> {
    /// In a fleet, `cluster: hosted` is about each hosted cluster in turn.
    fn check(&self, assertion: &Assertion, vars: &Vars, world: &World) -> Asserted {
        let mut objects = Vec::new();
        let mut missing = Vec::new();
        for name in self.names(assertion.query.selection.cluster.unwrap_or(Role::Hub)) {
            let Some(home) = world.cluster(&name).filter(|home| home.blind.is_none()) else {
                return Asserted::Unknown(format!("{name} cannot be seen"));
            };
            match check_assertion(assertion, world, home, vars, self.session.recorder.now()) {
                Asserted::Holds(found) => objects.extend(found),
                Asserted::Fails(found) => missing.extend(found),
                unknown => return unknown,
            }
        }
        if missing.is_empty() { Asserted::Holds(objects) } else { Asserted::Fails(missing) }
    }

    /// Other hosted clusters' objects are kept out of the run, so to name one is not to find it absent.
    async fn refuse_hidden(
        &self,
        Selection { target, cluster, .. }: &Selection,
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let shared =
            [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].iter().any(|kind| target.kind.matches(kind));
        let named = target.name.is_some() || (target.namespace.is_some() && !shared);
        if !named || *cluster != Some(Role::Hub) || target.kind.is_own() {
            return Ok(());
        }
        let hub = &self.inventory.hub;
        let focus = self.inventory.focus();
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let listed =
            self.retry(limit, || self.inventory.api.list(&target.kind, namespace, &[])).await;
        let listed = listed.map_err(|error| StepError::unknown(error.to_string()))?;
        let hidden =
            listed.iter().find(|one| target.matches(&one.reference(hub)) && !focus.admits(one));
        hidden.map_or(Ok(()), |one| Err(super::calls::foreign(&one.reference(hub))))
    }

    /// The first look is at a fresh read, so that an earlier step's write cannot be missed.
    pub(super) async fn assert(
        &self,
        assertion: &Assertion,
        vars: &Vars,
        limit: &Deadline,
    ) -> Result<Outputs, StepError> {
        let query = &assertion.query;
        let role = query.selection.cluster.unwrap_or(Role::Hub);
        let mut reads: Reads = vec![(role, query.selection.target.kind.clone())];
        reads.extend(
            query
                .bindings
                .iter()
                .map(|binding| (binding.cluster.unwrap_or(role), binding.kind.clone())),
        );
        for name in reads.iter().flat_map(|(role, _)| self.names(*role)) {
            self.api_of(&name)?;
        }
        if assertion.count.allows(0) {
            self.served(role, &query.selection.target.kind, limit).await?;
            self.refuse_hidden(&query.selection, limit).await?;
        }
        if assertion.that.as_ref().is_some_and(|that| that.reads("cluster")) {
            reads.push((role, (&kinds::CLUSTER_VERSION).into()));
        }
        let world = self
            .retry(limit, || self.poll(&reads))
            .await
            .map_err(|error| StepError::unknown(error.to_string()))?;
        let latest = RefCell::new(self.check(assertion, vars, &world));
        let mut waited = Ok(Sighting::Poll);
        if matches!(*latest.borrow(), Asserted::Fails(_)) && limit.span != HumanDuration::ZERO {
            let test = |world: &World| {
                latest.replace(self.check(assertion, vars, world));
                match &*latest.borrow() {
                    Asserted::Holds(_) => Progress::Done,
                    Asserted::Fails(missing) => Progress::Waiting(missing.clone()),
                    Asserted::Unknown(_) => Progress::Waiting(Vec::new()),
                }
            };
            waited = self.first_sighting(&reads, limit, test).await;
        }
        match (latest.into_inner(), waited) {
            (_, Err(stop)) if stop.halted_by.is_some() => Err(stop),
            (Asserted::Unknown(why), _) => Err(StepError::unknown(why)),
            (_, Err(stop)) => Err(stop),
            (Asserted::Fails(missing), _) => Err(StepError::failed("it does not hold", missing)),
            (Asserted::Holds(objects), Ok(sighting)) => {
                let mut values =
                    vec![("objects", CelValue::list(objects.iter().map(|one| one.datum())))];
                if let [only] = &*objects {
                    values.push(("self", only.datum()));
                }
                Ok(Outputs { values, watched: sighting == Sighting::Watch })
            }
        }
    }
}
