//! The Cluster Version Operator: accepts a release, applies it a run level at a time, and reports.
//! The order and wording of its writes follow recordings of the real one.

mod sync;

use serde_json::{Value, json};

use super::{
    version_gates::{self, GateError, INVALID},
    workload,
};
use crate::model::Version;
use crate::sandbox::{
    error::Reconciled,
    json_ext::{JsonExt, Status, now},
    logs::VERSION_OPERATOR,
    releases::Payload,
    resources::Res,
    site::Site,
};

/// One pass over the ClusterVersion.
pub async fn reconcile_all(site: &Site) -> Reconciled {
    let Some(version) = site.cluster_version() else { return Ok(()) };
    let mut status = Status::of(&version);
    let applying = site.settings().releases.pull(version.str("/status/history/0/image"));
    let installing = !version.is("Available");
    // A hosted cluster's operator is simply restarted on another image, with no change of spec.
    let hub = site.sibling("").filter(|_| !site.is_hub());
    let restarted_on = hub.and_then(|hub| {
        workload::release(&*hub.store.get(Res::Deployment, &site.home, VERSION_OPERATOR)?)
    });
    let request = match (&applying, restarted_on) {
        (None, _) if site.is_hub() => {
            Request::Accepted(site.settings().releases.of(&site.settings().from))
        }
        (None, None) => return Ok(()),
        (_, Some(payload)) if applying.as_ref() != Some(&payload) => Request::Accepted(payload),
        // A request made during the install waits for its end.
        (Some(applying), _) if site.is_hub() && !installing => {
            consider(site, &version, applying, &mut status)
        }
        _ => Request::None,
    };
    match (request, applying) {
        (Request::Downloading, _) => return Ok(()),
        (Request::Accepted(payload), applying) => {
            let loaded = loaded(&payload);
            // One write changes only this message; the next moves everything else.
            let announced = version.condition("ReleaseAccepted")["message"] == loaded;
            status.set("ReleaseAccepted", true, "PayloadLoaded", &loaded);
            if announced || applying.is_none() {
                begin(&version, &payload, &mut status);
            }
        }
        (Request::Refused, Some(applying)) => {
            let seen = status.fields["observedGeneration"].clone();
            report(site, &version, &applying, &mut status).await?;
            // The generation catches up at the next idle pass, although nothing was accepted.
            if !site.after(format_args!("idle/{}", version.generation()), 1000..2000) {
                status.fields["observedGeneration"] = seen;
            }
        }
        (Request::None, Some(applying)) => {
            status.set("ReleaseAccepted", true, "PayloadLoaded", &loaded(&applying));
            report(site, &version, &applying, &mut status).await?;
        }
        (_, None) => {}
    }
    site.store.set_status(Res::ClusterVersion, &version, status.fields).await.map(drop)
}

/// What has become of `spec.desiredUpdate`.
enum Request {
    None,
    /// Meanwhile the status is not written at all, so the old release still reads `Completed`.
    Downloading,
    Refused,
    Accepted(Payload),
}

/// The message of `ReleaseAccepted=True`.
fn loaded(payload: &Payload) -> String {
    format!(
        "Payload loaded version=\"{}\" image={:?} architecture=\"amd64\"",
        payload.version, payload.image
    )
}

/// Decides what to do with `spec.desiredUpdate`.
fn consider(site: &Site, version: &Value, applying: &Payload, status: &mut Status) -> Request {
    status.remove("Invalid");
    let image = match version_gates::requested_image(version) {
        Ok(Some(image)) if image != applying.image => image,
        Ok(_) => return Request::None,
        Err(GateError { message, .. }) => {
            status.set("Invalid", true, INVALID, &message);
            return Request::Refused;
        }
    };
    if !site.after(format_args!("download/{}", version.generation()), 200..600) {
        return Request::Downloading;
    }
    match version_gates::accept(site, version, &image) {
        Ok(payload) => Request::Accepted(payload),
        Err(GateError { reason, message }) => {
            status.set("ReleaseAccepted", false, &reason, &message);
            Request::Refused
        }
    }
}

/// Starts a new entry of the history.
fn begin(version: &Value, payload: &Payload, status: &mut Status) {
    let mut history = version.all("/status/history").to_vec();
    // An abandoned entry stays Partial, yet gets a completion time.
    if let Some(abandoned) = history.first_mut().filter(|entry| entry["completionTime"].is_null()) {
        abandoned["completionTime"] = now().into();
    }
    let entry = json!({
        "state": "Partial", "version": payload.version, "image": payload.image,
        "startedTime": now(), "completionTime": null, "verified": false,
    });
    history.insert(0, entry);
    if history.len() == 1 {
        status.set("Available", false, "", "");
        status.set("Failing", false, "", "");
        status.set("RetrievedUpdates", true, "", "");
    }
    status.fields["history"] = history.into();
    status.fields["desired"] = payload.json();
    status.fields["observedGeneration"] = version.generation().into();
    status.fields["versionHash"] =
        format!("{:x}", crate::sandbox::json_ext::hash(&payload.image)).into();
    status.fields["availableUpdates"] = Value::Null;
    status.set("Progressing", true, "", &sync::working(payload, 2));
}

/// Applies the current release, and sets the conditions and the available updates.
async fn report(
    site: &Site,
    version: &Value,
    applying: &Payload,
    status: &mut Status,
) -> Reconciled {
    // A channel such as stable-4.19 lists nothing of a later minor.
    let newest = version
        .str("/spec/channel")
        .rsplit('-')
        .next()
        .and_then(|minor| minor.parse::<Version>().ok());
    let listed = |update: &&Payload| {
        !site.is_hub()
            || newest.as_ref().is_some_and(|newest| update.version.minor() <= newest.minor())
    };
    let updates: Vec<_> = site
        .settings()
        .releases
        .updates(&applying.version)
        .iter()
        .filter(listed)
        .map(Payload::json)
        .collect();
    status.fields["availableUpdates"] =
        if updates.is_empty() { Value::Null } else { updates.into() };
    match version_gates::closed_gate(site, version) {
        Some(GateError { reason, message }) => status.set("Upgradeable", false, &reason, &message),
        None => status.remove("Upgradeable"),
    }
    sync::run(site, version, applying, status).await?;
    if status.fields.all("/conditions").iter().any(|condition| condition["type"] == "Invalid")
        && site.completed()
    {
        status.set(
            "Progressing",
            false,
            INVALID,
            &format!("Stopped at {}: the cluster version is invalid", applying.version),
        );
    }
    Ok(())
}
