//! A finding's message, and the objects that it blames.

use serde_json::Value;

use crate::{
    journal::{Fields, World},
    model::{GroupKind, HumanDuration, ObjectRef},
    rules::{Check, Expr, Rule, Scope},
};

/// Words a finding, from the rule's `message` or else from its check.
pub fn message(rule: &Rule, test: Option<&Expr>, scope: &Scope, lasted: HumanDuration) -> String {
    let default = || match (&rule.check, test) {
        (Check::Always { holds, .. }, _) => format!("`{}` is false", holds.source()),
        (Check::Spells { holds, most, .. }, _) => {
            format!("`{}` turned false more than {most} times", holds.source())
        }
        (Check::When { when, then, .. }, _) => {
            format!("`{}` turned true, but `{}` is false", when.source(), then.source())
        }
        (Check::Progress { score, .. }, _) => {
            format!("`{}` has reached no new high", score.source())
        }
        (_, test) => format!("`{}` is false", test.map_or("", Expr::source)),
    };
    let message = rule.message.as_ref().map_or_else(default, |message| message.render(scope));
    match rule.check {
        Check::Spells { .. } if lasted > HumanDuration::ZERO => format!("{message} (in {lasted})"),
        _ if lasted > HumanDuration::ZERO => format!("{message} (for {lasted})"),
        _ => message,
    }
}

/// Finds the objects that a `blame` expression gave: one, or a list.
pub fn blamed_objects(value: &Value, world: &World, subject: &ObjectRef) -> Vec<ObjectRef> {
    let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let named = objects.iter().filter(|object| !object.text("metadata.name").is_empty());
    let locate = |object: &Value| {
        let kind = GroupKind::from_api_version(object.text("apiVersion"), object.text("kind"));
        let at = |cluster| {
            ObjectRef::new(
                cluster,
                &kind,
                object.text("metadata.namespace"),
                object.text("metadata.name"),
            )
        };
        let clusters = std::iter::once(&subject.cluster).chain(world.clusters().map(|c| &c.name));
        let found = clusters
            .map(at)
            .find(|at| world.get(at).is_some_and(|o| o.uid() == object.text("metadata.uid")));
        found.unwrap_or_else(|| at(&subject.cluster))
    };
    named.map(locate).collect()
}
