//! The trait that every driver implements. docs/background/extending.md has an example.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use futures::FutureExt;

use super::{Drained, Outlook, Standing, releases::NotRecommended};
use crate::{
    journal::{Asked, Fields, Missing, Object, Seen, Unseen, View},
    model::{GroupKind, HumanDuration, ObjectRef, Release, Version},
    run::{
        Goal, Inventory, Progress, ReadCx, Reads, Size, StepCx, StepError, StepFuture, Subject,
        UpgradeRequest,
    },
};

/// A cluster learns of its updates some time after a hop has ended, or its channel has changed.
const OFFER_TIMEOUT: HumanDuration = HumanDuration::minutes(10);

/// One entry in the list of drivers.
pub struct DriverKind {
    /// The kind of the objects that take the request.
    pub kind: GroupKind,
    /// Makes the driver of one object. The subject is there if a step named one.
    pub new: fn(ObjectRef, Option<&Subject>) -> Box<dyn Driver>,
    /// Set if a step may pick objects of this kind with `for` and `selector`.
    pub selectable: Option<Selectable>,
    /// Finds an option of the step that this driver cannot honour. The flag says whether the run
    /// has a hosted cluster.
    pub unsupported: fn(&UpgradeRequest, &Subject, bool) -> Option<Unsupported>,
}

/// How a kind is picked by its labels.
pub struct Selectable {
    /// Its objects, in a step's default name.
    pub plural: &'static str,
    /// Whether only a run with a hosted cluster can have them.
    pub needs_hosted: bool,
}

/// An option of an `upgrade` step that must be refused.
pub struct Unsupported {
    pub key: &'static str,
    pub why: &'static str,
}

impl Unsupported {
    pub const FORCE: Self = Self { key: "force", why: "a NodePool has no force flag; remove this" };
    pub const CHANNEL: Self =
        Self { key: "channel", why: "only an OpenShift control plane has a channel; remove this" };
    pub const NOT_WAITING: Self = Self {
        key: "wait",
        why: "on kind uplevel does the work itself, so it always waits; remove this",
    };
}

/// What an object makes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It holds the request, and will not start on it as things stand.
    Refused,
    /// It holds the request, and has neither started on it nor refused it.
    Awaited,
    /// It has started on the request, or no longer holds it.
    Moot,
}

/// Something that can be upgraded. The `upgrade` step calls [`Self::outlook`], applies the preflight
/// rules, and then calls [`Self::request`] and [`Self::settle`].
pub trait Driver {
    /// The object that takes the request.
    fn object(&self) -> &ObjectRef;

    /// The kinds that [`Self::progress`] reads.
    fn reads(&self) -> Reads;

    /// What it runs, or is on its way to.
    fn current(&self, view: View) -> Seen<Option<Release>>;

    /// Asks for the release, through [`StepCx::writer`].
    fn request<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        outlook: &'a Outlook,
        cx: &'a StepCx<'a>,
    ) -> StepFuture<'a, Asked>;

    /// How far it has come with a request.
    fn progress(&self, view: View, asked: &Asked) -> Seen<Progress>;

    /// The object that preflight rules know as `target`.
    fn target(&self, view: View) -> Seen<Option<Arc<Object>>> {
        Ok(view.get(self.object())?.cloned())
    }

    /// What preflight rules are told of that object.
    fn standing(&self, _view: View, _outlook: &Outlook) -> Seen<Standing> {
        Ok(Standing::default())
    }

    /// The nodes that the upgrade would drain, by name.
    fn drained(&self, _view: View) -> Seen<BTreeMap<String, Drained>> {
        Ok(BTreeMap::new())
    }

    /// The releases whose pullspecs the cluster itself knows.
    fn offers(&self, _view: View) -> Seen<Vec<Release>> {
        Ok(Vec::new())
    }

    /// The releases that the cluster knows and advises against.
    fn not_recommended(&self, _view: View) -> Seen<Vec<NotRecommended>> {
        Ok(Vec::new())
    }

    /// Whether it has yet to finish with the release that it was last asked for.
    fn under_way(&self, _view: View) -> Seen<bool> {
        Ok(false)
    }

    /// Whether to run `current` is to have `release` already.
    fn has(&self, current: &Release, release: &Release) -> bool {
        current.image == release.image
    }

    /// The kind whose upgrade, earlier in the run, tells this driver of new releases.
    fn learns_from(&self) -> Option<GroupKind> {
        None
    }

    /// Reads all that preflight needs beyond the view. It writes nothing.
    fn outlook<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        cx: ReadCx<'a>,
    ) -> StepFuture<'a, Outlook> {
        async move {
            let release = match request.channel {
                None => Some(await_offer(self, &request.goal, cx).await?),
                // Nothing may be written before preflight, and the new channel may be what offers it.
                Some(_) => resolve(self, &request.goal, cx.inventory, View::of(&cx.world())).ok(),
            };
            self.outlook_for(request, release, cx).await
        }
        .boxed_local()
    }

    /// The same without waiting for an offer, given the release if that is known already.
    fn outlook_for<'a>(
        &'a self,
        request: &'a UpgradeRequest,
        release: Option<Release>,
        cx: ReadCx<'a>,
    ) -> StepFuture<'a, Outlook> {
        async move {
            let from = self.current(View::of(&cx.world()))?.and_then(|current| current.version);
            Ok(Outlook::new(from, &request.goal, release))
        }
        .boxed_local()
    }

    /// Takes up a request that this step had made before the run was resumed, if it had.
    fn resume<'a>(
        &'a self,
        _request: &'a UpgradeRequest,
        _cx: &'a StepCx<'a>,
    ) -> StepFuture<'a, Option<Asked>> {
        async { Ok(None) }.boxed_local()
    }

    /// Whether it has started on a request, so that it can no longer be said to refuse it.
    fn has_begun(&self, view: View, asked: &Asked) -> Seen<bool> {
        Ok(self.current(view)?.is_some_and(|current| self.has(&current, &asked.release)))
    }

    /// What the object makes of a request, for a driver that plans the withdrawal of its requests.
    fn answer(&self, _object: &Object, _asked: &Asked) -> Answer {
        Answer::Moot
    }

    /// What a wait is for, given the object as it is now and any request that the run made of it.
    fn awaited(&self, view: View, object: &Object, asked: Option<Asked>) -> Seen<Option<Asked>> {
        let generation = object.generation();
        let standing =
            self.current(view)?.map(|release| Asked { release, generation, earlier: None });
        Ok(asked.or(standing))
    }

    /// Waits for this run's request or, if it made none, for whatever the object is on its way to.
    fn settle<'a>(&'a self, cx: ReadCx<'a>) -> StepFuture<'a> {
        async move {
            let at = self.object();
            let object = cx.read(at).await?;
            let awaited = self.awaited(View::of(&cx.world()), &object, cx.upgrades.asked(at))?;
            let mut asked = awaited.ok_or_else(|| {
                StepError::inconclusive(format!(
                    "{at} asks for no release that it knows an image of"
                ))
            })?;
            asked.earlier = asked.earlier.or(cx.upgrades.before_retarget(at));
            cx.wait(&self.reads(), |view| self.progress(view, &asked)).await
        }
        .boxed_local()
    }

    /// The same thing as a pool of nodes, if it can be resized.
    fn pool(&self) -> Option<&dyn Pool> {
        None
    }
}

impl dyn Driver + '_ {
    /// Waits until it has settled, after which the run no longer has to wait for it.
    pub async fn await_done(&self, cx: ReadCx<'_>) -> Result<(), StepError> {
        self.settle(cx).await?;
        cx.upgrades.note_done(self.object());
        Ok(())
    }
}

/// A pool of nodes that a `scale` step can resize.
pub trait Pool {
    /// The number of nodes that `size` means. `planned` is the number that earlier steps leave it
    /// with, if they change it.
    fn replicas(
        &self,
        object: &Object,
        planned: Option<i64>,
        size: Size,
    ) -> Result<i64, SizeError> {
        let now = planned.unwrap_or(object.number("spec.replicas"));
        size.from(now).ok_or(SizeError::TooFew { now, size })
    }

    fn resize<'a>(&'a self, size: Size, wait: bool, cx: &'a StepCx<'a>) -> StepFuture<'a>;
}

/// Why a pool cannot be given a size. It reads after the pool's name.
#[derive(Debug, thiserror::Error)]
pub enum SizeError {
    #[error("is autoscaled, so it has no size to add to; `replicas` takes it over")]
    Autoscaled,
    #[error("has {now} replicas, too few to scale {size}")]
    TooFew { now: i64, size: Size },
}

/// Why a goal cannot be turned into a release.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error(
        "no image is known for {version}; pass --to-image, or add it to the profile's `releases` ({object} knows: {})",
        .known.join(", ")
    )]
    NoImage { version: Version, object: Box<ObjectRef>, known: Vec<String> },
    #[error("{object} {update}; to accept that risk, add --to-image {}", .update.release.image)]
    NotRecommended { object: Box<ObjectRef>, update: Box<NotRecommended> },
    #[error(transparent)]
    Unseen(#[from] Unseen),
}

/// The release that a goal means. A pullspec is never guessed: it is given, in the profile, or on
/// offer from the cluster.
pub fn resolve(
    driver: &(impl Driver + ?Sized),
    goal: &Goal,
    inventory: &Inventory,
    view: View,
) -> Result<Release, ResolveError> {
    let given = (inventory.releases.iter())
        .map(|(version, image)| Release { version: Some(version.clone()), image: image.clone() });
    let offers = driver.offers(view)?;
    let mut known = given.chain(offers.iter().cloned());
    match goal {
        Goal::Image(image) => {
            let named = known.find(|release| release.image == *image);
            Ok(named.unwrap_or(Release { version: None, image: image.clone() }))
        }
        Goal::Version(version) => {
            let is_it = |release: &Release| release.version.as_ref() == Some(version);
            if let Some(release) = known.find(is_it) {
                return Ok(release);
            }
            let object = driver.object().clone().into();
            let risky = driver.not_recommended(view)?.into_iter().find(|one| is_it(&one.release));
            let listed = offers.iter().filter_map(|offer| offer.version.as_ref());
            Err(match risky {
                Some(update) => ResolveError::NotRecommended { object, update: update.into() },
                None => {
                    let known = listed.take(15).map(Version::to_string).collect();
                    ResolveError::NoImage { version: version.clone(), object, known }
                }
            })
        }
    }
}

/// Waits a while for the cluster to offer the release that a goal means.
pub async fn await_offer(
    driver: &(impl Driver + ?Sized),
    goal: &Goal,
    cx: ReadCx<'_>,
) -> Result<Release, StepError> {
    let found = RefCell::new(None);
    let test = |view: View| {
        let resolved = resolve(driver, goal, cx.inventory, view);
        let missing = resolved.is_err().then(|| Missing {
            object: driver.object().clone(),
            what: format!("does not offer {goal} yet"),
        });
        found.replace(Some(resolved));
        Ok(Vec::from_iter(missing).into())
    };
    let waited = cx.within(cx.scaled(OFFER_TIMEOUT)).wait(&driver.reads(), test).await;
    match (waited, found.into_inner()) {
        (Err(error), _) if error.halted_by().is_some() => Err(error),
        (_, Some(resolved)) => resolved.map_err(StepError::inconclusive),
        (_, None) => Err(StepError::inconclusive("the cluster could not be read")),
    }
}
