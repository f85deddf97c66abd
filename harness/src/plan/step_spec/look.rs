//! `wait` and `assert`.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Checked, Context, Parts, UPGRADE_TIMEOUT, WAIT_TIMEOUT, refuse};
use crate::{
    model::{Role, Selector, Span},
    plan::{Assertion, Body, Kubeadm},
    rules::{BindingSpec, Query, Selection, Source, Target},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LookSpec {
    cluster: Option<Role>,
    node_pool: Option<String>,
    #[serde(rename = "for")]
    target: Option<Target>,
    namespace: Option<String>,
    selector: Option<Selector>,
    #[serde(default)]
    with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let")]
    lets: IndexMap<String, Source>,
    that: Option<Source>,
    count: Option<usize>,
}

impl LookSpec {
    pub fn wait(self, context: &Context) -> Checked<Parts> {
        let narrowed = self.that.is_some() || self.count.is_some() || self.selector.is_some();
        if self.target.is_some() || narrowed || self.namespace.is_some() || !self.with.is_empty() {
            let check = self.assertion(context)?;
            let name = format!("wait for {}", check.query.selection.target);
            return Ok((Body::Wait(check), name, WAIT_TIMEOUT));
        }
        let subject = context.subject(self.cluster, self.node_pool)?;
        let name = format!("wait for {}", context.describe(&subject));
        let by_kubeadm = context.by_kubeadm(&subject);
        let body = if by_kubeadm { Body::Kubeadm(Kubeadm::Settle) } else { Body::Settle(subject) };
        Ok((body, name, UPGRADE_TIMEOUT))
    }

    pub fn assert(self, context: &Context) -> Checked<Parts> {
        let check = self.assertion(context)?;
        let name = format!("assert {}", check.query.selection.target);
        Ok((Body::Assert(check), name, Span::ZERO))
    }

    fn assertion(self, context: &Context) -> Checked<Assertion> {
        if self.node_pool.is_some() {
            return refuse(
                &["nodePool"],
                "`nodePool` does not go with `for`; write `for: NodePool/NAME`",
            );
        }
        let Some(target) = &self.target else {
            return refuse(&[], "the key `for` is missing; add the kind to look at");
        };
        let role = context.role(self.cluster)?;
        let selection =
            Selection::new(target, Some(role), self.namespace.as_ref(), self.selector.as_ref());
        let query = Query::compile(selection, &self.with, &self.lets, &[], context.vars)?;
        let that = self.that.map(|source| query.expr("that", &source)).transpose()?;
        Ok(Assertion { query, that, count: self.count })
    }
}
