//! Binds a query's names outside a rule, for diagnosis.

use std::sync::Arc;

use super::{
    bind::{BindContext, BindingLog, bind},
    error::Undecided,
    index::{IndexBy, Indexed},
    projection::Projection,
};
use crate::{
    journal::{Cluster, Object, View},
    model::ClusterName,
    rules::{Binding, Query, Scope},
};

/// Gives `with` its values in one state of the world, and keeps the lists that it has made.
#[derive(Default)]
pub struct Binder(Projection);

impl Binder {
    /// Adds the names to the scope. Returns false if one is absent, so that the query does not apply.
    pub fn bind<'q>(
        &'q self,
        query: &'q Query,
        view: View<'q>,
        cluster: &ClusterName,
        object: &'q Object,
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
            reads_narrowly: false,
        };
        let mut log = BindingLog::default();
        bind(query, &context, scope, &mut log)?;
        Ok(log.absent.is_none())
    }

    /// The objects of a binding's kind that its join leaves, unless it has none or the key cannot be
    /// told.
    pub fn joined<'a>(
        &self,
        binding: &'a Binding,
        cluster: &'a Cluster,
        namespace: Option<&'a str>,
        scope: &Scope,
    ) -> Option<Vec<&'a Arc<Object>>> {
        let join = binding.join.as_ref()?;
        let objects = Indexed { snapshot: None, cluster, kind: &binding.kind, namespace };
        let by = IndexBy::Join(join.item_keys.clone());
        Some(self.0.indexes.look_up(objects, by, join.wanted(scope)?).objects)
    }
}
