//! Finds out who changed a field that the run had set.

use super::{Cause, StepError};
use crate::{
    journal::{Fields, Missing},
    model::Json,
    observe::{Api, retry_briefly},
};

/// The failure of a step whose request somebody else has replaced. The journal keeps no
/// managedFields, so the object is read again.
pub(super) async fn overruled(api: &Api, mut missing: Missing, field: &str) -> StepError {
    let stored = retry_briefly(|| api.get_raw(&missing.object)).await.unwrap_or_default();
    if let Some(manager) = manager(&stored, field) {
        missing.what += &format!("; the field manager is `{manager}`");
    }
    StepError::failed("it cannot finish", vec![missing]).caused_by(Cause::Missing)
}

/// The field manager that last wrote `spec.FIELD`. Nothing records who removed a field.
fn manager<'a>(object: &'a Json, field: &str) -> Option<&'a str> {
    let all = object.items("metadata.managedFields").iter();
    let others = all.filter(|entry| entry["manager"] != "uplevel");
    let key = format!("f:{field}");
    let owners = others.filter(|entry| !entry["fieldsV1"]["f:spec"][&*key].is_null());
    let newest = |entry: &&Json| entry.time("time");
    owners.max_by_key(newest).map(|entry| entry.text("manager"))
}
