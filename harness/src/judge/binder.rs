//! Binds a query's names outside a rule, for diagnosis.

use super::{
    bind::{BindContext, BindingLog, bind},
    error::Undecided,
    projection::Projection,
};
use crate::{
    journal::{Object, View},
    model::ClusterName,
    rules::{Query, Scope},
};

/// Gives `with` its values in one state of the world, and keeps the lists that it has made.
#[derive(Default)]
pub struct Binder(Projection);

impl Binder {
    /// Adds the names to the scope. Returns false if one is absent, so that the query does not apply.
    pub fn bind<'q>(
        &self,
        query: &'q Query,
        view: View,
        cluster: &ClusterName,
        object: &Object,
        scope: &mut Scope<'q>,
    ) -> Result<bool, Undecided> {
        let world = view.world();
        let Some(home) = world.cluster(cluster) else { return Ok(false) };
        let context = BindContext {
            world,
            before: None,
            home,
            object,
            projection: &self.0,
            unneeded: &[],
            best_effort: true,
        };
        let mut log = BindingLog::default();
        bind(query, &context, scope, &mut log)?;
        Ok(log.absent.is_none())
    }
}
