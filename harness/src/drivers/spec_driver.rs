//! What OpenShift's drivers share: the request is a release in an object's spec, and an operator
//! does the rest.

use std::{collections::BTreeMap, sync::Arc};

use futures::FutureExt;
use serde_json::{Value, json};

use super::{
    Drained, Driver, Outlook, Standing,
    driver::{Answer, Pool, await_offer},
    gates,
    releases::{NotRecommended, not_recommended, release},
};
use crate::{
    journal::{Action, Asked, ClusterView, Fields, Missing, Object, Seen, View},
    model::{ClusterName, GroupKind, ObjectRef, Release, Role},
    run::{
        Inventory, Progress, ReadCx, Reads, StepCx, StepError, StepFuture, UpgradeRequest,
        WithdrawWhen,
    },
};

/// What one kind of OpenShift object has to say for [`SpecDriver`] to drive it.
pub trait ReleaseSpec {
    /// The field of the spec that holds the release.
    const FIELD: &'static str = "release";
    /// Whether it rolls by version, so that another image of the same version changes nothing.
    const ROLLS_BY_VERSION: bool = false;
    /// Whether it is done only once it has also acted on later changes to its spec, such as its size.
    const AWAITS_LATER_CHANGES: bool = false;
    /// Where its status has a history and a list of updates, if it is a control plane.
    const VERSION_STATUS: Option<&'static str> = None;
    /// See [`Driver::learns_from`].
    const LEARNS_FROM: Option<GroupKind> = None;
    /// The kinds that [`Self::progress`] reads.
    const READS: &'static [(Role, GroupKind)];

    fn object(&self) -> &ObjectRef;

    /// What it runs, or is on its way to.
    fn current(&self, object: &Object) -> Option<Release>;

    /// What its spec asks for.
    fn wanted(&self, object: &Object) -> Option<Release> {
        release(&object.at("spec")[Self::FIELD])
    }

    /// The releases whose pullspecs the cluster itself knows.
    fn offers(&self, view: View) -> Seen<Vec<Release>>;

    /// The cluster whose administrator's gates stand in its way, if any does.
    fn gated_by<'i>(&self, _inventory: &'i Inventory) -> Option<&'i ClusterName> {
        None
    }

    /// Adds to the outlook what only this kind's preflight needs.
    async fn look_ahead(&self, _outlook: &mut Outlook, _cx: ReadCx<'_>) {}

    /// See [`Driver::standing`].
    fn standing(&self, found: Found, outlook: &Outlook) -> Standing;

    /// See [`Driver::drained`].
    fn drained(&self, _found: Found) -> Seen<BTreeMap<String, Drained>> {
        Ok(BTreeMap::new())
    }

    /// See [`Driver::under_way`].
    fn under_way(&self, object: &Object) -> bool;

    /// Whether it waives its own checks even for a request that is not forced.
    fn always_forced(&self, _object: &Object) -> bool {
        false
    }

    /// The merge patch that asks the object for a release.
    fn patch(&self, object: &Object, release: &Release, force: bool) -> Value;

    /// The merge patch that takes a request back.
    fn withdrawal(&self, earlier: &Object) -> Value {
        json!({"spec": {"release": earlier.at("spec.release")}})
    }

    /// Whether it has started on a release since it was as `earlier`.
    fn began(&self, now: &Object, earlier: &Object) -> bool {
        self.current(now) != self.current(earlier)
    }

    /// Whether it has done anything towards a release that taking the request back would undo.
    fn committed(&self, now: &Object, earlier: &Object) -> bool {
        self.began(now, earlier)
    }

    /// Whether it declines to start on the request, even if only until something else has ended.
    fn refuses(&self, object: &Object, asked: &Asked) -> bool;

    /// How far it has come, once its spec is known to hold the request.
    fn progress(&self, found: Found, asked: &Asked) -> Seen<Progress>;

    /// See [`Driver::pool`].
    fn pool(&self) -> Option<&dyn Pool> {
        None
    }
}

/// The object that takes the request, and what is around it.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub view: View<'a>,
    pub hub: ClusterView<'a>,
    pub object: &'a Object,
}

impl<'a> Found<'a> {
    /// The object as it was last seen, if it exists.
    fn last_seen(view: View<'a>, at: &ObjectRef) -> Seen<Option<Self>> {
        let hub = view.cluster(&at.cluster)?;
        Ok(view.get(at)?.map(|object| Self { view, hub, object }))
    }

    /// Tests the object, once what is seen of it is at least as new as `generation`.
    pub fn test(
        view: View<'a>,
        at: &ObjectRef,
        generation: i64,
        test: impl FnOnce(Self) -> Seen<Progress>,
    ) -> Seen<Progress> {
        view.cluster(&at.cluster)?.live()?;
        let what = match Self::last_seen(view, at)? {
            None => "is not there",
            Some(found) if found.object.generation() < generation => {
                "does not show the request yet"
            }
            Some(found) => return test(found),
        };
        Ok(vec![Missing { object: at.clone(), what: what.into() }].into())
    }

    /// Its hosted cluster as it was last seen, if it ever was.
    pub fn hosted_last_seen(self) -> Option<ClusterView<'a>> {
        self.view.hosted_of(self.hub, self.object).filter(|hosted| hosted.was_read())
    }

    /// Its hosted cluster, unless that is out of reach. Such a cluster leaves its own rules
    /// inconclusive, and steps go by what the hub reports of it.
    pub fn hosted(self) -> Option<ClusterView<'a>> {
        self.hosted_last_seen().filter(|hosted| hosted.followed())
    }
}

/// The driver of any [`ReleaseSpec`].
pub struct SpecDriver<T>(pub T);

impl<T: ReleaseSpec> SpecDriver<T> {
    /// Where it is bound without a request from this run.
    fn bound_for(&self, view: View, object: &Object) -> Seen<Option<Release>> {
        let mut offers = self.0.offers(view)?.into_iter();
        Ok(match (self.0.wanted(object), object.text("spec.desiredUpdate.version").parse().ok()) {
            (Some(wanted), _) => {
                let version = wanted.version.clone().or(wanted.image.tagged_version());
                let tagged = Release { version, ..wanted };
                Some(offers.find(|offer| offer.image == tagged.image).unwrap_or(tagged))
            }
            (None, Some(version)) => offers.find(|offer| offer.version.as_ref() == Some(&version)),
            (None, None) => self.0.current(object),
        })
    }

    /// Whether the spec asks for what the run asked for.
    fn holds(&self, object: &Object, asked: &Asked) -> bool {
        self.0.wanted(object).is_some_and(|wanted| wanted.image == asked.release.image)
    }

    /// The end of a wait whose request the spec no longer holds, if it does not.
    fn overruled(&self, object: &Object, asked: &Asked) -> Option<Progress> {
        let wanted = self.0.wanted(object).map(|wanted| wanted.image);
        // A ClusterVersion can be asked by version alone.
        let version = object.text("spec.desiredUpdate.version").parse().ok();
        let by_version = wanted.is_none() && version.is_some() && asked.release.version == version;
        if asked.earlier.is_none() || by_version || wanted.as_ref() == Some(&asked.release.image) {
            return None;
        }
        let now = wanted.map_or("nothing".into(), |image| image.to_string());
        let what = format!("was changed by somebody else, from {} to {now}", asked.release.image);
        let missing = Missing { object: self.object().clone(), what }.into();
        Some(Progress::Overruled { missing, field: T::FIELD })
    }

    /// Sends the request whose intent is in the journal, unless it is known to have been accepted.
    async fn send(
        &self,
        request: &UpgradeRequest,
        release: Release,
        earlier: Arc<Object>,
        accepted: Option<i64>,
        cx: &StepCx<'_>,
    ) -> Result<Asked, StepError> {
        let at = self.object();
        let patch = self.0.patch(&earlier, &release, request.force);
        // A request of the run's own that came to nothing must not be what the spec goes back to.
        let unbegun = cx.writer.of_run().withdrawal(at).filter(|planned| {
            planned.when != WithdrawWhen::Never
                && self.answer(&earlier, &planned.asked) != Answer::Moot
        });
        let is_new = self.0.wanted(&earlier).is_none_or(|wanted| wanted.image != release.image);
        let when = if request.expects_refusal {
            WithdrawWhen::NotBegun
        } else if is_new || unbegun.is_some() {
            WithdrawWhen::Refused
        } else {
            WithdrawWhen::Never
        };
        let withdrawal =
            unbegun.map_or_else(|| self.0.withdrawal(&earlier), |planned| planned.patch);
        let plan = |asked: &Asked| cx.writer.plan_withdrawal(at, withdrawal.clone(), asked, when);
        let generation = accepted.unwrap_or(earlier.generation() + 1);
        let mut asked = Asked { release, generation, earlier: Some(earlier) };
        // An interrupt may come while the request is on its way.
        plan(&asked);
        if accepted.is_none() {
            asked.generation = cx.writer.merge(at, &patch).await?.generation();
            cx.writer.record_upgrade(at, asked.generation, patch, &asked.release, &request.allow);
            plan(&asked);
        }
        Ok(asked)
    }
}

impl<T: ReleaseSpec> Driver for SpecDriver<T> {
    fn object(&self) -> &ObjectRef {
        self.0.object()
    }

    fn reads(&self) -> Reads {
        reads::<T>()
    }

    fn current(&self, view: View) -> Seen<Option<Release>> {
        Ok(view.get(self.object())?.and_then(|object| self.0.current(object)))
    }

    fn offers(&self, view: View) -> Seen<Vec<Release>> {
        self.0.offers(view)
    }

    fn not_recommended(&self, view: View) -> Seen<Vec<NotRecommended>> {
        let status = view.get(self.object())?.zip(T::VERSION_STATUS);
        Ok(status.map(|(object, path)| not_recommended(object.at(path))).unwrap_or_default())
    }

    fn under_way(&self, view: View) -> Seen<bool> {
        Ok(view.get(self.object())?.is_some_and(|object| self.0.under_way(object)))
    }

    fn has(&self, current: &Release, release: &Release) -> bool {
        if T::ROLLS_BY_VERSION && release.version.is_some() {
            release.version == current.version
        } else {
            release.image == current.image
        }
    }

    fn learns_from(&self) -> Option<GroupKind> {
        T::LEARNS_FROM
    }

    fn outlook_for<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        release: Option<Release>,
        cx: ReadCx<'a>,
    ) -> StepFuture<'a, Outlook> {
        async move {
            let at = self.object();
            let object = cx.read(at).await?;
            let from = self.0.current(&object).and_then(|current| current.version);
            let own_request = match cx.upgrades.asked(at) {
                Some(asked) => self.holds(&object, &asked),
                None => cx.upgrades.before_retarget(at).is_some(),
            };
            let mut outlook = Outlook {
                forced: request.force || self.0.always_forced(&object),
                expects_refusal: request.expects_refusal,
                own_request,
                paused: cx.upgrades.paused(),
                ..Outlook::new(from, &request.goal, release)
            };
            if let Some(cluster) = self.0.gated_by(cx.inventory) {
                let read = async |at: &ObjectRef| gates::config_data(at, cx).await;
                outlook.gates =
                    gates::due(cluster, &request.acknowledge, outlook.from.as_ref(), read).await?;
            }
            self.0.look_ahead(&mut outlook, cx).await;
            Ok(outlook)
        }
        .boxed_local()
    }

    fn standing(&self, view: View, outlook: &Outlook) -> Seen<Standing> {
        let found = Found::last_seen(view, self.object())?;
        Ok(found.map(|found| self.0.standing(found, outlook)).unwrap_or_default())
    }

    fn drained(&self, view: View) -> Seen<BTreeMap<String, Drained>> {
        let found = Found::last_seen(view, self.object())?;
        found.map_or(Ok(BTreeMap::new()), |found| self.0.drained(found))
    }

    fn request<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        outlook: &'a Outlook,
        cx: &'a StepCx<'a>,
    ) -> StepFuture<'a, Asked> {
        async move {
            let at = self.object();
            if let Some(cluster) = self.0.gated_by(cx.inventory) {
                gates::acknowledge(cluster, request, self, cx).await?;
            }
            if let Some(channel) = &request.channel {
                cx.writer
                    .request(Action::Patch, at, &json!({"spec": {"channel": channel}}))
                    .await?;
            }
            let release = match outlook.release.clone() {
                Some(release) => release,
                None => await_offer(self, &request.goal, **cx).await?,
            };
            let earlier = cx.read(at).await?;
            // The precheck could not know this of a step with an `if`, or of one that a command forestalled.
            let is_it = |known: Release| known.image == release.image;
            let there = self.0.current(&earlier).is_some_and(is_it)
                && self.0.wanted(&earlier).is_none_or(is_it);
            if there && !request.in_fleet {
                return Err(StepError::inconclusive(format!(
                    "{at} already has {release}, so there is nothing to upgrade"
                )));
            }
            cx.writer.intend(at, Some(&earlier), Some(&release));
            self.send(request, release, earlier, None, cx).await
        }
        .boxed_local()
    }

    fn resume<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        cx: &'a StepCx<'a>,
    ) -> StepFuture<'a, Option<Asked>> {
        async move {
            let at = self.object();
            let intent = cx.writer.earlier_intent(at);
            let Some((release, earlier)) =
                intent.and_then(|intent| intent.release.clone().zip(intent.earlier.clone()))
            else {
                return Ok(None);
            };
            let wanted = self.0.wanted(&*cx.read(at).await?);
            let stands = wanted.is_some_and(|wanted| wanted.image == release.image);
            let accepted = cx.writer.accepted(Action::Upgrade, at).next().map(|one| one.generation);
            // One that was to be refused has been taken back, and must be made again.
            if !stands && (accepted.is_none() || request.expects_refusal) {
                return Ok(None);
            }
            self.send(request, release, earlier, accepted, cx).await.map(Some)
        }
        .boxed_local()
    }

    fn has_begun(&self, view: View, asked: &Asked) -> Seen<bool> {
        let both = view.get(self.object())?.zip(asked.earlier.as_ref());
        Ok(both.is_some_and(|(now, earlier)| self.0.began(now, earlier)))
    }

    fn answer(&self, object: &Object, asked: &Asked) -> Answer {
        let committed = asked.earlier.as_ref().is_none_or(|was| self.0.committed(object, was));
        if committed || !self.holds(object, asked) {
            Answer::Moot
        } else if self.0.refuses(object, asked) {
            Answer::Refused
        } else {
            Answer::Awaited
        }
    }

    fn awaited(&self, view: View, object: &Object, asked: Option<Asked>) -> Seen<Option<Asked>> {
        let generation = object.generation();
        Ok(match asked {
            Some(asked) if T::AWAITS_LATER_CHANGES => Some(Asked { generation, ..asked }),
            Some(asked) => Some(asked),
            None => {
                let standing = self.bound_for(view, object)?;
                standing.map(|release| Asked { release, generation, earlier: None })
            }
        })
    }

    fn progress(&self, view: View, asked: &Asked) -> Seen<Progress> {
        Found::test(view, self.object(), asked.generation, |found| {
            self.overruled(found.object, asked).map_or_else(|| self.0.progress(found, asked), Ok)
        })
    }

    fn pool(&self) -> Option<&dyn Pool> {
        self.0.pool()
    }
}

/// The kinds that a wait on this kind of object reads.
pub fn reads<T: ReleaseSpec>() -> Reads {
    T::READS.iter().map(|(role, kind)| (*role, kind.into())).collect()
}
