//! Journals the uses of deprecated APIs, for preflight. They are read when the run begins and before
//! each upgrade to another minor version, since an API server's metrics run to megabytes.

use std::collections::BTreeSet;

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::OnceCell;

use super::{Signal, SignalCx};
use crate::{
    journal::{Access, Header},
    model::{GroupKind, Time, kinds},
    observe::{
        ApiError,
        removed_apis::{self, ApiUse, Source, plural},
        retry_optional,
    },
};

struct DeprecatedApis {
    cx: SignalCx,
    /// Whether anything will read them.
    wanted: bool,
    /// When the run began, if it has steps that could add a use.
    started: Option<Time>,
    /// The APIs that had been called by then.
    called_before: OnceCell<Option<BTreeSet<String>>>,
}

pub fn start(cx: SignalCx, header: &Header) -> Box<dyn Signal> {
    Box::new(DeprecatedApis {
        cx,
        wanted: header.scope.iter().any(|kind| kind.matches(&kinds::DEPRECATED_API)),
        started: (!header.steps.is_empty()).then_some(header.started),
        called_before: OnceCell::new(),
    })
}

impl Signal for DeprecatedApis {
    fn follow(&self) -> BoxFuture<'_, ()> {
        async {
            if self.wanted {
                self.cx.set_access(&kinds::DEPRECATED_API, Access::Unordered);
                self.called_before().await;
            }
        }
        .boxed()
    }

    fn before_minor_upgrade(&self) -> BoxFuture<'_, ()> {
        async {
            if self.wanted {
                self.read().await;
            }
        }
        .boxed()
    }
}

impl DeprecatedApis {
    async fn called_before(&self) -> Option<&BTreeSet<String>> {
        let read = async || {
            self.started?;
            let text = retry_optional(|| self.cx.api.get_text("/metrics")).await.ok()?;
            Some(removed_apis::in_metrics(&text).into_iter().map(|one| one.name).collect())
        };
        self.called_before.get_or_init(read).await.as_ref()
    }

    async fn read(&self) {
        let (calls, releases, objects) = tokio::join!(
            retry_optional(|| self.calls()),
            retry_optional(|| self.releases()),
            retry_optional(|| self.objects())
        );
        let sources = [
            (Source::Metric, "the API server's /metrics", calls),
            (Source::Helm, "Helm's releases", releases),
            (Source::LastApplied, "the objects of kinds that move", objects),
        ];
        let uses = sources.into_iter().flat_map(|(source, what, found)| {
            found.unwrap_or_else(|why| {
                vec![ApiUse::unreadable(source, format!("{what} cannot be read: {why}"))]
            })
        });
        self.cx.set_access(&kinds::DEPRECATED_API, Access::Unordered);
        self.cx.replace(
            &kinds::DEPRECATED_API,
            |_| true,
            uses.filter_map(|one| one.object()).collect(),
        );
    }

    /// The APIs that the server has been called at. Of several servers, only the one that answers tells.
    async fn calls(&self) -> Result<Vec<ApiUse>, ApiError> {
        let earlier = self.called_before().await;
        let mut calls = removed_apis::in_metrics(&self.cx.api.get_text("/metrics").await?);
        for call in &mut calls {
            call.since_run_began = earlier.is_some_and(|names| !names.contains(&call.name));
            let group = GroupKind::from_api_version(&call.api, "").group;
            let versions = self.cx.api.versions_of(&group, &call.resource).await?;
            call.only_version = versions.first().is_none_or(|preferred| *preferred == call.api);
        }
        Ok(calls)
    }

    async fn releases(&self) -> Result<Vec<ApiUse>, ApiError> {
        let skew = self.cx.api.now() - chrono::Utc::now();
        let mut uses = Vec::new();
        for kind in ["Secret", "ConfigMap"] {
            let stored = self.cx.api.list_raw("v1", kind, "owner=helm,status=deployed").await?;
            uses.extend(stored.iter().flat_map(removed_apis::in_object));
        }
        for found in &mut uses {
            let times = self.started.zip(found.made);
            found.since_run_began = times
                .is_some_and(|(started, made)| (started + skew).timestamp() <= made.timestamp());
        }
        Ok(uses)
    }

    /// The uses that objects show, of each kind that is still served at a version which goes.
    async fn objects(&self) -> Result<Vec<ApiUse>, ApiError> {
        let mut listed = BTreeSet::new();
        let mut uses = Vec::new();
        for removal in removed_apis::removals() {
            let group = GroupKind::from_api_version(&removal.api, "").group;
            for kind in &removal.kinds {
                let versions = self.cx.api.versions_of(&group, &plural(kind)).await?;
                // To list them at the old version would itself count as a call.
                let preferred = versions.first().filter(|one| **one != removal.api);
                if let Some(preferred) = preferred.filter(|_| versions.contains(&removal.api))
                    && listed.insert(kind)
                {
                    let objects = self.cx.api.list_raw(preferred, kind, "").await?;
                    uses.extend(objects.iter().flat_map(removed_apis::in_object));
                }
            }
        }
        Ok(uses)
    }
}
