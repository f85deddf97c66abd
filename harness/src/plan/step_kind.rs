//! How a kind of step is written. The planner is handed a list of these, and names none of them.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::{Checked, Context, Problem, document::Document, node::Node};
use crate::{model::HumanDuration, rules::Query, run::Step};

/// The default limit of a step that waits for an upgrade.
pub const UPGRADE_TIMEOUT: HumanDuration = HumanDuration::minutes(240);
/// The default limit of a step that waits for anything less.
pub const WAIT_TIMEOUT: HumanDuration = HumanDuration::minutes(60);

/// The YAML of a step. docs/background/extending.md has an example.
pub trait StepKind {
    /// What is written under the key.
    type Spec: DeserializeOwned + JsonSchema;

    const KEY: &'static str;
    /// The key's description, for editors.
    const ABOUT: Option<&'static str>;
    /// The advice for one who writes plain text under the key, where the type's own error is no help.
    const IF_TEXT: Option<&'static str> = None;
    /// Whether the order of the other steps can be checked even if this one cannot be read.
    const LEAVES_ORDER_ALONE: bool = false;

    /// Checks what was written. One entry in a suite may stand for several steps, which run in turn.
    fn check(spec: Self::Spec, cx: &Context) -> Checked<Vec<NewStep>>;
}

/// A step that has been checked, with the defaults that a suite may replace.
pub struct NewStep {
    pub body: Box<dyn Step>,
    pub name: String,
    pub timeout: HumanDuration,
    /// The names that its `save` can use.
    pub outputs: &'static [&'static str],
    /// What `self` is in its `save`, so that misspelt fields are caught.
    pub query: Option<Query>,
}

impl NewStep {
    /// A step that has nothing to save.
    pub fn new(body: impl Step + 'static, name: String, timeout: HumanDuration) -> Self {
        Self { body: Box::new(body), name, timeout, outputs: &[], query: None }
    }
}

/// One line in the list of steps.
#[derive(Debug)]
pub struct StepEntry {
    pub key: &'static str,
    pub(super) about: Option<&'static str>,
    pub(super) if_text: Option<&'static str>,
    pub(super) leaves_order_alone: bool,
    pub(super) read: fn(&Document, &Node, &Context) -> Result<Vec<NewStep>, Problem>,
    pub(super) schema: fn(&mut SchemaGenerator) -> Schema,
}

impl StepEntry {
    pub const fn of<K: StepKind>() -> Self {
        Self {
            key: K::KEY,
            about: K::ABOUT,
            if_text: K::IF_TEXT,
            leaves_order_alone: K::LEAVES_ORDER_ALONE,
            read: |document, node, cx| {
                let spec = document.decode(node, Some(&cx.vars))?;
                K::check(spec, cx).map_err(|error| document.locate(node, error))
            },
            schema: |generator| generator.subschema_for::<Option<K::Spec>>(),
        }
    }
}
