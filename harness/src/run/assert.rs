//! The `assert` step, and the `wait` for an expression.

use std::cell::RefCell;

use super::{
    Runner, Stop,
    wait::{Limit, Reads},
};
use crate::{
    driver::Progress,
    journal::World,
    judge::{Asserted, check_assertion},
    model::{Role, Span, kinds},
    plan::Assertion,
};

impl Runner<'_> {
    /// The first look is at a fresh read, so that an earlier step's write cannot be missed.
    pub(super) async fn assert(&self, assertion: &Assertion, limit: &Limit) -> Result<(), Stop> {
        let query = &assertion.query;
        let role = query.selection.cluster.unwrap_or(Role::Hub);
        let mut reads: Reads = vec![(role, query.selection.target.kind.clone())];
        reads.extend(
            query
                .bindings
                .iter()
                .map(|binding| (binding.cluster.unwrap_or(role), binding.kind.clone())),
        );
        reads.iter().try_for_each(|(role, _)| self.api(*role).map(drop))?;
        if assertion.that.as_ref().is_some_and(|that| that.reads("cluster")) {
            reads.push((role, (&kinds::CLUSTER_VERSION).into()));
        }
        let check = |world: &World| match world.cluster(&self.name(role)) {
            Some(home) if home.blind.is_none() => check_assertion(
                assertion,
                world,
                home,
                &self.plan.rules.vars,
                self.session.recorder.now(),
            ),
            _ => Asserted::Unknown(format!("{} cannot be seen", self.name(role))),
        };
        let world = self
            .persist(limit, || self.poll(&reads))
            .await
            .map_err(|error| Stop::unknown(error.to_string()))?;
        match check(&world) {
            Asserted::Holds => return Ok(()),
            Asserted::Unknown(why) => return Err(Stop::unknown(why)),
            Asserted::Fails(missing) if limit.span == Span::ZERO => {
                return Err(Stop::failed("it does not hold", missing));
            }
            Asserted::Fails(_) => {}
        }
        let unknown = RefCell::new(None);
        let outcome = self.wait(&reads, limit, |world| match (check(world), unknown.take()) {
            (Asserted::Holds, _) => Progress::Done,
            (Asserted::Fails(missing), _) => Progress::Waiting(missing),
            (Asserted::Unknown(why), _) => {
                unknown.replace(Some(why));
                Progress::Waiting(Vec::new())
            }
        });
        outcome.await.map_err(|stop| {
            unknown.take().filter(|_| stop.halted_by.is_none()).map_or(stop, Stop::unknown)
        })
    }
}
