//! SHIM: lets callers that still hold a `World` or a `Cluster` call diagnosis.

use std::sync::Arc;

use super::{budgets, walk};
use crate::{
    journal::{Cluster, ClusterView, Object, Seen, View},
    judge::Finding,
    model::TimeScale,
};

pub fn diagnose<'a>(
    finding: &Finding,
    view: impl Into<View<'a>>,
    scale: TimeScale,
) -> walk::Diagnosis {
    walk::diagnose(finding, view.into(), scale)
}

type Budgets<'a> = Box<dyn Iterator<Item = &'a Arc<Object>> + 'a>;

pub trait AnyCluster<'a> {
    type Blocking;
    fn blocking(self, node: &'a Object) -> Self::Blocking;
}

impl<'a> AnyCluster<'a> for ClusterView<'a> {
    type Blocking = Seen<Budgets<'a>>;
    fn blocking(self, node: &'a Object) -> Self::Blocking {
        Ok(Box::new(budgets::budgets_blocking(self, node)?))
    }
}

impl<'a> AnyCluster<'a> for &'a Cluster {
    type Blocking = Budgets<'a>;
    fn blocking(self, node: &'a Object) -> Self::Blocking {
        Box::new(ClusterView::from(self).blocking(node).into_iter().flatten())
    }
}

pub fn budgets_blocking<'a, C: AnyCluster<'a>>(cluster: C, node: &'a Object) -> C::Blocking {
    cluster.blocking(node)
}
