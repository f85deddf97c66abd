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

/// How long the server is asked to keep one watch open.
pub const WATCH_SECONDS: u64 = 300;
/// The Accept header that asks for a list of metadata alone, where the server can give one.
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// All the pages of a list, and the revision at which it was made.
pub struct Listing {
    pub revision: Revision,
    pub items: Vec<Json>,
}

impl Api {
    /// Lists every page. `query` narrows it; with `metadata_only`, items hold nothing else.
    pub(in crate::observe) async fn pages(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        metadata_only: bool,
    ) -> Result<Listing, ApiError> {
        let mut listing = Listing { revision: Revision::default(), items: Vec::new() };
        let mut next = String::new();
        loop {
            let paging = [("limit", "500"), ("continue", &next)];
            let path = resource.url(namespace, "", &[query, &paging].concat());
            let accept = if metadata_only { METADATA } else { JSON };
            let mut page = self
                .json(Self::request(Method::GET, &path, header::ACCEPT, accept, Vec::new())?)
                .await?;
            listing.revision =
                Revision::parse(page.text("metadata.resourceVersion")).unwrap_or_default();
            next = page.text("metadata.continue").to_owned();
            if let Json::List(items) = page.take("items") {
                listing.items.extend(items);
            }
            if next.is_empty() {
                return Ok(listing);
            }
        }
    }

    /// The revision that the store behind this kind has reached.
    pub(in crate::observe) async fn revision(
        &self,
        resource: &Resource,
    ) -> Result<Revision, ApiError> {
        let path = resource.url("", "", &[("limit", "1")]);
        let page = self
            .json(Self::request(Method::GET, &path, header::ACCEPT, METADATA, Vec::new())?)
            .await?;
        Ok(Revision::parse(page.text("metadata.resourceVersion")).unwrap_or_default())
    }

    /// The lines of an answer as they arrive. A hang-up ends them with an error.
    async fn lines(
        &self,
        path: &str,
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let request = Self::request(Method::GET, path, header::ACCEPT, JSON, Vec::new())?;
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

    /// Watch events, until the server ends them. A connection that has gone silent ends too.
    pub(in crate::observe) async fn watch(
        &self,
        resource: &Resource,
        from: Revision,
    ) -> Result<impl Stream<Item = Result<Json, ApiError>> + use<>, ApiError> {
        let from = from.to_string();
        let seconds = WATCH_SECONDS.to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &from),
            ("timeoutSeconds", &seconds),
        ];
        let lines = self.lines(&resource.url("", "", &query)).await?;
        let events = lines.map(|line| {
            serde_json::from_str(&line?).map_err(|error| ApiError::unreachable(&error))
        });
        Ok(events.take_until(tokio::time::sleep(Duration::from_secs(WATCH_SECONDS + 10))))
    }

    /// Finds out whether a kind may be listed and watched. One that is not served need not be.
    pub async fn try_watching(&self, kind: &GroupKind) -> Result<(), ApiError> {
        let Some(resource) = self.lasting_resource(&kind.into()).await? else { return Ok(()) };
        self.watch(&resource, self.revision(&resource).await?).await.map(drop)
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
        let mut items =
            self.pages(&resource, "", &[("labelSelector", selector)], false).await?.items;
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
        let listing = self.pages(&resource, namespace, &[], false).await?;
        Ok(listing.items.into_iter().filter_map(|item| resource.object(item)).collect())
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
            let listing = self.pages(&resource, namespace, query, false).await?;
            Ok(listing.items.into_iter().filter_map(|item| resource.object(item)).collect())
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
