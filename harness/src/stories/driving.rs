//! Drivers against stories: what preflight finds in tests/stories/preflight.yaml, and how far a
//! request has come in tests/stories/requests.yaml.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::script::{Script, reference};
use crate::{
    drivers::{self, Gates, Outlook, Preflight, Purpose},
    journal::{Access, Asked, Event, View, World},
    model::{Image, Release, Version},
    plan::{RuleFiles, RuleSet},
    rules::PreflightSpec,
    run::{Goal, Progress, outline},
};

/// A request for a release.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Ask {
    of: String,
    /// The default is the stories' pullspec for `to`.
    image: Option<Image>,
    to: Option<Version>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    expects_refusal: bool,
    /// Whether the run made the request that the object holds, and paused the object.
    #[serde(default)]
    own: bool,
    /// Whether `uplevel preflight` asks, and no step.
    #[serde(default)]
    command: bool,
    supported: Option<Vec<Version>>,
    /// The administrator's gates that are due, and what each of the others says.
    due: Option<Vec<String>>,
    #[serde(default)]
    cleared: Vec<String>,
}

impl Ask {
    fn release(&self) -> Release {
        let usual = || format!("r/ocp:{}", self.to.as_ref().unwrap()).parse().unwrap();
        Release { version: self.to.clone(), image: self.image.clone().unwrap_or_else(usual) }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PreflightStory {
    about: String,
    #[serde(default)]
    given: Vec<Value>,
    ask: Ask,
    /// Each concern's check, weight and object.
    finds: Vec<String>,
    #[serde(default)]
    says: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestStory {
    about: String,
    #[serde(default)]
    given: Vec<Value>,
    ask: Ask,
    /// The request's own write, and what followed.
    then: Vec<Value>,
    /// `done`, or the start of `waiting: …` or `refused: …`.
    is: String,
    /// The driver's answer, which decides whether the request is taken back.
    answer: Option<String>,
}

fn world(script: &Script) -> World {
    let mut world = World::default();
    script.entries.iter().for_each(|entry| drop(world.apply(&entry.event)));
    world
}

#[test]
fn preflight_finds_what_would_do_harm_and_nothing_else() {
    let rules = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
    let preflight = Preflight::new(&rules.preflight, &rules.vars);
    let named: Vec<_> = rules.preflight.iter().flat_map(PreflightSpec::kinds).collect();
    let stories: Vec<PreflightStory> =
        serde_json::from_value(super::read("preflight.yaml")).unwrap();
    let mut untold: BTreeSet<_> = rules.preflight.iter().map(|spec| &*spec.name.0).collect();
    let mut wrong = Vec::new();
    for PreflightStory { about, given, ask, finds, says } in stories {
        let mut script = Script::healthy(&given);
        for (cluster, kind) in
            ["hub", "hosted"].into_iter().flat_map(|one| named.iter().map(move |kind| (one, kind)))
        {
            script.push(Event::Kind {
                cluster: cluster.into(),
                kind: (*kind).clone(),
                access: Access::Watched,
            });
        }
        let world = world(&script);
        let at = reference(&ask.of);
        let driver = drivers::of_object(&at).unwrap();
        let current = driver.current(View::of(&world)).unwrap();
        let from = current.map_or("1.31.4".parse().ok(), |current| current.version);
        let release = ask.release();
        let list = reference("ConfigMap/managed/gates");
        let outlook = Outlook {
            purpose: if ask.command { Purpose::Live } else { Purpose::Step },
            supported: ask.supported,
            forced: ask.force,
            expects_refusal: ask.expects_refusal,
            own_request: ask.own,
            paused: Vec::from_iter(ask.own.then_some(at)),
            gates: ask.due.map(|due| Gates { list, due, cleared: ask.cleared }),
            ..Outlook::new(from, &Goal::Image(release.image.clone()), Some(release))
        };
        let concerns = preflight.check(&*driver, View::of(&world), &outlook, script.now).concerns;
        let found: Vec<_> = (concerns.iter())
            .map(|one| format!("{} {:?} {}", one.check, one.weight, one.missing.object))
            .collect();
        let said: String = concerns.iter().map(|one| &*one.missing.what).collect();
        untold.retain(|name| concerns.iter().all(|one| one.check.as_str() != *name));
        if found != finds || !said.contains(&says) || said.contains('?') {
            wrong.push(format!("{about}: it finds {found:?}, not {finds:?}: {said}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(untold.first(), None, "this check has no story");
}

#[test]
fn a_request_is_done_or_refused_only_when_the_real_controllers_mean_that() {
    let stories: Vec<RequestStory> = serde_json::from_value(super::read("requests.yaml")).unwrap();
    let mut wrong = Vec::new();
    for RequestStory { about, given, ask, then, is, answer } in stories {
        let at = reference(&ask.of);
        let mut script = Script::healthy(&given);
        let earlier = world(&script).get(&at).cloned();
        script.play(&then);
        let world = world(&script);
        let object = world.get(&at).unwrap();
        let asked = Asked { release: ask.release(), generation: object.generation(), earlier };
        let driver = drivers::of_object(&at).unwrap();
        let progress = match driver.progress(View::of(&world), &asked).unwrap() {
            Progress::Done => "done".to_owned(),
            Progress::Waiting(missing) => format!("waiting: {}", outline(&missing)),
            Progress::Refused(missing) => format!("refused: {}", outline(&missing)),
            Progress::Overruled { missing, .. } => format!("overruled: {missing}"),
        };
        let answered = format!("{:?}", driver.answer(object, &asked));
        if !progress.starts_with(&is) || answer.is_some_and(|answer| answer != answered) {
            wrong.push(format!("{about}: it is {progress}, and {answered}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
