//! The calls that change a cluster.

use std::sync::Arc;

use http::{Method, header};
use serde_json::{Value, json};

use super::{Api, ApiError, JSON};
use crate::{
    journal::{Fields, Object},
    model::{ClusterName, Json, ObjectRef},
};

/// The query parameters of each request that sends fields.
const WRITE_OPTIONS: [(&str, &str); 2] =
    [("fieldManager", "uplevel"), ("fieldValidation", "Strict")];

/// What the server answered to an apply.
pub struct Applied {
    pub object: Arc<Object>,
    /// Such as that the manifest's API is deprecated.
    pub warnings: Vec<String>,
}

impl Api {
    /// Sends a body of the given media type, and parses the answer.
    async fn write(
        &self,
        method: Method,
        url: &str,
        media: &str,
        body: &Value,
    ) -> Result<Json, ApiError> {
        self.json(Self::request(method, url, header::CONTENT_TYPE, media, body.to_string().into())?)
            .await
    }

    /// Patches an object. A list is sent as a JSON patch, and a map as a merge patch.
    pub async fn patch(&self, at: &ObjectRef, patch: &Value) -> Result<Arc<Object>, ApiError> {
        let (resource, url) = self.url(at, &WRITE_OPTIONS).await?;
        let media = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        Self::expect_object(&resource, self.write(Method::PATCH, &url, media, patch).await?)
    }

    /// Creates an object. Fails with 409 if there is one already.
    pub async fn create(&self, at: &ObjectRef, manifest: &Value) -> Result<Arc<Object>, ApiError> {
        let (resource, url) =
            self.url(&ObjectRef { name: String::new(), ..at.clone() }, &WRITE_OPTIONS).await?;
        Self::expect_object(&resource, self.write(Method::POST, &url, JSON, manifest).await?)
    }

    /// Has a service account issued a token that lasts an hour. Nothing is stored.
    pub async fn request_token(&self, namespace: &str, account: &str) -> Result<String, ApiError> {
        let url = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({"spec": {"expirationSeconds": 3600}});
        Ok(self.write(Method::POST, &url, JSON, &request).await?.text("status.token").to_owned())
    }

    /// Where a manifest's object would be, or `None` if its kind and version are not served.
    pub async fn place(
        &self,
        cluster: &ClusterName,
        manifest: &Value,
        default_namespace: &str,
    ) -> Result<Option<ObjectRef>, ApiError> {
        Ok(self.resource_of(manifest).await?.map(|resource| {
            let namespace = match manifest.text("metadata.namespace") {
                _ if !resource.namespaced => "",
                "" => default_namespace,
                own => own,
            };
            ObjectRef::new(cluster, &resource.kind, namespace, manifest.text("metadata.name"))
        }))
    }

    /// Server-side apply. It takes over any field that another manager has set differently.
    pub async fn apply(&self, at: &ObjectRef, manifest: &Value) -> Result<Applied, ApiError> {
        let resource = self.resource_of(manifest).await?.ok_or_else(|| Self::unserved(at))?;
        let url = resource.url(
            &at.namespace,
            &at.name,
            &[WRITE_OPTIONS[0], WRITE_OPTIONS[1], ("force", "true")],
        );
        let (media, body) = ("application/apply-patch+yaml", manifest.to_string().into());
        let answer = self
            .exchange(Self::request(Method::PATCH, &url, header::CONTENT_TYPE, media, body)?)
            .await?;
        // Each is `299 - "TEXT"`.
        let warnings = answer.headers().get_all(header::WARNING).iter().filter_map(|warning| {
            let quoted = String::from_utf8_lossy(warning.as_bytes());
            serde_json::from_str(&quoted[quoted.find('"')?..]).ok()
        });
        let json =
            serde_json::from_str(answer.body()).map_err(|error| ApiError::unreachable(&error))?;
        Ok(Applied { warnings: warnings.collect(), object: Self::expect_object(&resource, json)? })
    }

    /// Deletes the object with this UID, and never a successor of the same name. It is no error
    /// if it has gone already.
    pub async fn delete(&self, at: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        let deleted =
            async { self.write(Method::DELETE, &self.url(at, &[]).await?.1, JSON, &options).await };
        unless_gone(deleted.await)
    }

    /// Evicts the pod with this UID, if its disruption budgets agree. If they do not, the error's
    /// code is 429. It is no error if it has gone already.
    pub async fn evict(&self, pod: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let at = ObjectRef { name: format!("{}/eviction", pod.name), ..pod.clone() };
        unless_gone(self.write(Method::POST, &self.url(&at, &[]).await?.1, JSON, &eviction).await)
    }
}

/// Takes a deletion for a success if its object had gone or been replaced.
fn unless_gone(outcome: Result<Json, ApiError>) -> Result<(), ApiError> {
    match outcome {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
        _ => Ok(()),
    }
}
