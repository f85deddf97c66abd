//! Lists and watches.

use std::{sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt, stream};
use http::{Method, header};
use http_body_util::BodyExt;

use super::{Api, ApiError, JSON, request_log::Purpose};
use crate::{
    journal::{Fields, Object},
    model::{GroupKind, Json, KindRef, Revision},
    observe::discovery::Resource,
};

/// The longest time for which the server is asked to keep a watch open. A quiet watch sends nothing
/// until its end, and load balancers commonly cut a connection that is idle for a minute.
pub const LONGEST_WATCH: Duration = Duration::from_secs(50);
/// The Accept header that asks for a list of metadata alone, where the server can give one.
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The same for a watch.
const WATCHED_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// How long to ask for a watch. It varies, so that a cluster's watches do not all end together.
pub fn usual_watch_length() -> Duration {
    LONGEST_WATCH - Duration::from_secs(fastrand::u64(..=10))
}

impl Api {
    /// Lists a page at a time, hands `take` each item, and returns the list's revision. `query`
    /// narrows it.
    pub(in crate::observe) async fn each_item(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        mut take: impl FnMut(Json),
    ) -> Result<Revision, ApiError> {
        let accept = if resource.metadata_only { METADATA } else { JSON };
        let mut next = String::new();
        loop {
            let paging = [("limit", "500"), ("continue", &next)];
            let path = resource.url(namespace, "", &[query, &paging].concat());
            // A first page that fails shows that the server is away. A later one must not lose the rest.
            let may_pass =
                if next.is_empty() { ApiError::is_throttled } else { ApiError::is_transient };
            let mut page = self.persist(&path, may_pass, || self.get_once(&path, accept)).await?;
            next = page.text("metadata.continue").to_owned();
            if let Json::List(items) = page.take("items") {
                items.into_iter().for_each(&mut take);
            }
            if next.is_empty() {
                return Ok(
                    Revision::parse(page.text("metadata.resourceVersion")).unwrap_or_default()
                );
            }
        }
    }

    /// The objects of a list.
    pub(in crate::observe) async fn objects(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let mut all = Vec::new();
        self.each_item(resource, namespace, query, |item| all.extend(resource.object(item)))
            .await?;
        Ok(all)
    }

    /// The revision that the store behind this kind has reached.
    pub(in crate::observe) async fn revision(
        &self,
        resource: &Resource,
    ) -> Result<Revision, ApiError> {
        let path = resource.url("", "", &[("limit", "1")]);
        let page = self.persist(&path, ApiError::is_throttled, || self.get_once(&path, METADATA));
        Ok(Revision::parse(page.await?.text("metadata.resourceVersion")).unwrap_or_default())
    }

    /// Lists one object, which need not exist. Since Kubernetes 1.31, that has the kind's watch cache
    /// catch up with etcd, so that its next bookmark has the present revision.
    pub(in crate::observe) async fn refresh_watch_cache(
        &self,
        resource: &Resource,
    ) -> Result<(), ApiError> {
        let namespace = if resource.namespace.is_empty() { "default" } else { "" };
        let query = [("fieldSelector", "metadata.name=uplevel")];
        self.each_item(resource, namespace, &query, drop).await.map(drop)
    }

    /// The lines of an answer as they arrive. A hang-up ends them with an error.
    async fn lines(
        &self,
        path: &str,
        accept: &str,
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let request = Self::request(Method::GET, path, header::ACCEPT, accept, Vec::new())?;
        self.transport.await_turn(request.uri().path()).await;
        let mut log = self.log(&request, Purpose::Ordinary);
        let answer = self.in_time(self.transport.ask(request, &mut log)).await;
        let (answer, hung_up) = log.finish(answer)?;
        let bytes =
            answer.into_body().into_data_stream().map_err(std::io::Error::other).into_async_read();
        let lines = bytes.lines().map(|line| line.map_err(|error| ApiError::unreachable(&error)));
        let ended = hung_up.clone();
        let cut =
            stream::once(async move { ended.is_cancelled().then(ApiError::hung_up).map(Err) });
        Ok(lines.take_until(hung_up.cancelled_owned()).chain(cut.filter_map(std::future::ready)))
    }

    /// Watch events, until the server ends them, which it is asked to do after `length`.
    pub(in crate::observe) async fn watch(
        &self,
        resource: &Resource,
        from: Revision,
        length: Duration,
    ) -> Result<impl Stream<Item = Result<Json, ApiError>> + use<>, ApiError> {
        let from = from.to_string();
        let seconds = length.as_secs().to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &from),
            ("timeoutSeconds", &seconds),
        ];
        let path = resource.url("", "", &query);
        let accept = if resource.metadata_only { WATCHED_METADATA } else { JSON };
        let lines = self
            .persist(&path, ApiError::is_throttled, || Box::pin(self.lines(&path, accept)))
            .await?;
        Ok(lines.map(|line| {
            serde_json::from_str(&line?).map_err(|error| ApiError::unreachable(&error))
        }))
    }

    /// Finds out whether a kind may be listed and watched. One that is not served need not be.
    pub async fn try_watching(&self, kind: &GroupKind) -> Result<(), ApiError> {
        let Some(resource) = self.lasting_resource(&kind.into()).await? else { return Ok(()) };
        self.watch(&resource, self.revision(&resource).await?, LONGEST_WATCH).await.map(drop)
    }

    /// The objects of a kind at one API version exactly as stored, secrets and all, or none if that is
    /// not served. They must not reach the journal.
    pub async fn list_raw(
        &self,
        api_version: &str,
        kind: &str,
        selector: &str,
    ) -> Result<Vec<Json>, ApiError> {
        let manifest = serde_json::json!({"apiVersion": api_version, "kind": kind});
        let Some(resource) = self.resource_of(&manifest).await? else { return Ok(Vec::new()) };
        let mut items = Vec::new();
        self.each_item(&resource, "", &[("labelSelector", selector)], |item| items.push(item))
            .await?;
        for item in &mut items {
            item["apiVersion"] = api_version.into();
            item["kind"] = kind.into();
        }
        Ok(items)
    }

    /// The objects of the same kind as one, in its version if that is still served.
    pub async fn list_like(
        &self,
        like: &Object,
        namespace: &str,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        self.forget_discovery();
        let Some(resource) = self.resource_of(&like.json().into()).await? else {
            return self.list(&like.kind().into(), namespace, &[]).await;
        };
        self.objects(&resource, namespace, &[]).await
    }

    /// The objects of a kind, of which one that is not served has none. An empty namespace means
    /// all of them.
    pub async fn list(
        &self,
        kind: &KindRef,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let list = || async {
            let Some(resource) = self.lasting_resource(kind).await? else { return Ok(Vec::new()) };
            self.objects(&resource, namespace, query).await
        };
        match list().await {
            // The kind has moved to another version, or the pages outlived their revision.
            Err(ApiError::Refused { code: 404 | 410, .. }) => {
                self.forget_discovery();
                list().await
            }
            listed => listed,
        }
    }
}
