//! A cluster's API as the simulated operators use it: cached reads, and writes that are skipped
//! when they would change nothing and otherwise wait until the cache shows them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use http::Method;
use kube::{api::DynamicObject, runtime::watcher};
use serde_json::{Value, json};

use super::{
    control::Changes,
    error::{Reconciled, TransientError},
    json_ext::JsonExt,
    resources::Res,
};

/// An object, as the cache holds it.
pub type SharedObject = Arc<Value>;
/// The objects of one kind, by namespace and name.
type Objects = BTreeMap<(String, String), SharedObject>;

/// One cluster's API, behind a cache.
pub struct Store {
    client: kube::Client,
    cache: Mutex<BTreeMap<Res, Objects>>,
    changes: Arc<Changes>,
}

/// An object's namespace and name.
fn key(object: &Value) -> (String, String) {
    (object.namespace().to_owned(), object.name().to_owned())
}

/// An object's resource version.
fn revision(object: &Value) -> u64 {
    object.str("/metadata/resourceVersion").parse().unwrap_or_default()
}

/// Whether writing `wanted` over `actual` would change nothing. Null stands for absent.
fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(key, field)| contains(&actual[key], field))
        }
        (Value::Array(have), Value::Array(want)) => {
            have.len() == want.len()
                && have.iter().zip(want).all(|(have, want)| contains(have, want))
        }
        (Value::Null, Value::Array(want)) => want.is_empty(),
        _ => actual == wanted,
    }
}

impl Store {
    /// Makes a store whose cache follows nothing yet.
    pub fn new(client: kube::Client, changes: Arc<Changes>) -> Self {
        Self { client, cache: Mutex::default(), changes }
    }

    /// Locks the cache.
    fn cache(&self) -> MutexGuard<'_, BTreeMap<Res, Objects>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps one kind's cache current, for ever.
    pub async fn follow(&self, res: Res) {
        let api = kube::Api::<DynamicObject>::all_with(self.client.clone(), &res.api());
        let convert = |mut object: DynamicObject| {
            object.metadata.managed_fields = None;
            let object = serde_json::to_value(object).unwrap_or_default();
            (key(&object), Arc::new(object))
        };
        loop {
            let mut events = watcher(api.clone(), watcher::Config::default()).boxed();
            let mut listed = Objects::new();
            // A controller needs only the latest state, so any error simply starts a new list.
            while let Some(Ok(event)) = events.next().await {
                match event {
                    watcher::Event::Init => listed.clear(),
                    watcher::Event::InitApply(object) => listed.extend([convert(object)]),
                    watcher::Event::InitDone => {
                        drop(self.cache().insert(res, std::mem::take(&mut listed)))
                    }
                    watcher::Event::Apply(object) => {
                        self.cache().entry(res).or_default().extend([convert(object)])
                    }
                    watcher::Event::Delete(object) => {
                        drop(self.cache().entry(res).or_default().remove(&convert(object).0))
                    }
                }
                self.changes.changed(res);
            }
            tokio::time::sleep(Duration::from_millis(150)).await;
        }
    }

    /// Whether this kind's cache has been filled.
    pub fn follows(&self, res: Res) -> bool {
        self.cache().contains_key(&res)
    }

    /// One cached object.
    pub fn get(&self, res: Res, namespace: &str, name: &str) -> Option<SharedObject> {
        self.cache().get(&res)?.get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    /// Every cached object of a kind.
    pub fn list(&self, res: Res) -> Vec<SharedObject> {
        self.select(res, |_| true)
    }

    /// The cached objects of a kind that pass a test.
    pub fn select(&self, res: Res, wanted: impl Fn(&Value) -> bool) -> Vec<SharedObject> {
        let all: Vec<_> =
            self.cache().get(&res).into_iter().flat_map(Objects::values).cloned().collect();
        all.into_iter().filter(|object| wanted(object)).collect()
    }

    /// The cached objects of a kind in one namespace.
    pub fn list_in(&self, res: Res, namespace: &str) -> Vec<SharedObject> {
        let start = (namespace.to_owned(), String::new());
        let cache = self.cache();
        let onwards = cache.get(&res).into_iter().flat_map(|all| all.range(&start..));
        onwards.take_while(|(key, _)| key.0 == namespace).map(|(_, one)| one.clone()).collect()
    }

    /// Sends one request, and tells a transient failure from a fatal one.
    async fn send(
        &self,
        method: Method,
        res: Res,
        object: &Value,
        tail: &str,
        media: &str,
        body: &Value,
    ) -> Reconciled<Value> {
        let api = res.api();
        let root = if api.group.is_empty() { "api" } else { "apis" };
        let namespace = match object.namespace() {
            "" => String::new(),
            namespace => format!("/namespaces/{namespace}"),
        };
        let url = format!(
            "/{root}/{}{namespace}/{}/{}{tail}",
            api.api_version,
            api.plural,
            object.name()
        );
        let request =
            http::Request::builder().method(method).uri(&url).header("content-type", media);
        let request = request.body(body.to_string().into_bytes()).map_err(anyhow::Error::from)?;
        match tokio::time::timeout(Duration::from_secs(30), self.client.request::<Value>(request))
            .await
        {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status)))
                if matches!(status.code, 400 | 415 | 422)
                    || status.message.contains("typed patch") =>
            {
                Err(anyhow::anyhow!("the API server rejected a write to {url}: {}", status.message)
                    .into())
            }
            Ok(Err(error)) => Err(TransientError::Request { url, error: error.into() }.into()),
            Err(_) => Err(TransientError::NoAnswer { url }.into()),
        }
    }

    /// Waits until the cache shows a write.
    ///
    /// Without this, the next pass could act again on the state from before the write.
    async fn until_cached(
        &self,
        res: Res,
        object: &Value,
        shows: impl Fn(Option<SharedObject>) -> bool,
    ) -> Reconciled {
        let shown = self.changes.until(|| {
            !self.follows(res) || shows(self.get(res, object.namespace(), object.name()))
        });
        let shown = tokio::time::timeout(Duration::from_secs(5), shown).await;
        shown.map_err(|_| TransientError::StaleCache { kind: format!("{res:?}") }.into())
    }

    /// Sends a write, and waits until the cache shows it.
    async fn write(
        &self,
        method: Method,
        res: Res,
        object: &Value,
        tail: &str,
        media: &str,
        body: &Value,
    ) -> Reconciled<SharedObject> {
        let existed = self.get(res, object.namespace(), object.name()).is_some();
        let mut answer = self.send(method, res, object, tail, media, body).await?;
        answer["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        let shows = |cached: Option<SharedObject>| {
            cached.map_or(existed, |cached| revision(&cached) >= revision(&answer))
        };
        self.until_cached(res, object, shows).await?;
        Ok(Arc::new(answer))
    }

    /// Creates the object, or brings it in line. A POST would stall for 2 s on a new CRD.
    pub async fn apply(&self, res: Res, mut object: Value) -> Reconciled<SharedObject> {
        let cached = self.get(res, object.namespace(), object.name());
        if let Some(cached) = cached.filter(|cached| contains(cached, &object)) {
            return Ok(cached);
        }
        let api = res.api();
        object["apiVersion"] = api.api_version.into();
        object["kind"] = api.kind.into();
        let tail = "?fieldManager=modelled-operators&force=true";
        self.write(Method::PATCH, res, &object, tail, "application/apply-patch+yaml", &object).await
    }

    /// Sends a merge patch, unless it would change nothing.
    pub async fn patch(
        &self,
        res: Res,
        object: &SharedObject,
        patch: Value,
    ) -> Reconciled<SharedObject> {
        if contains(object, &patch) {
            return Ok(object.clone());
        }
        let tail = "?fieldManager=modelled-operators&fieldValidation=Strict";
        self.write(Method::PATCH, res, object, tail, "application/merge-patch+json", &patch).await
    }

    /// Replaces an object's status.
    ///
    /// A PUT, because a merge patch cannot write the nulls that real schemas require.
    pub async fn set_status(
        &self,
        res: Res,
        object: &SharedObject,
        status: Value,
    ) -> Reconciled<SharedObject> {
        if object["status"] == status {
            return Ok(object.clone());
        }
        let api = res.api();
        let mut whole = Value::clone(object);
        whole["apiVersion"] = api.api_version.into();
        whole["kind"] = api.kind.into();
        whole["status"] = status;
        let tail = "/status?fieldManager=modelled-operators&fieldValidation=Strict";
        self.write(Method::PUT, res, object, tail, "application/json", &whole).await
    }

    /// Deletes an object.
    ///
    /// With no grace: there is no container to stop.
    pub async fn delete(&self, res: Res, object: &Value) -> Reconciled {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": object.uid()}});
        self.send(Method::DELETE, res, object, "", "application/json", &options).await?;
        let held =
            |cached: &Value| cached.deleting() && !cached.all("/metadata/finalizers").is_empty();
        self.until_cached(res, object, |cached| {
            cached.is_none_or(|c| c.uid() != object.uid() || held(&c))
        })
        .await
    }

    /// Evicts a pod.
    ///
    /// A budget's refusal comes back as a transient error.
    pub async fn evict(&self, pod: &Value) -> Reconciled {
        let metadata = json!({"name": pod.name(), "namespace": pod.namespace()});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
        self.send(Method::POST, Res::Pod, pod, "/eviction", "application/json", &eviction).await?;
        self.until_cached(Res::Pod, pod, |cached| {
            cached.is_none_or(|c| c.uid() != pod.uid() || c.deleting())
        })
        .await
    }
}
