//! Hiding evidence from a story that fails never gives a pass that does not say what is missing.

use proptest::{prelude::*, sample::Index, test_runner::TestRunner};

use super::{FILES, Story, script::Script, seeded, stories};
use crate::{
    analysis::{Report, Verdict},
    journal::{Access, Entry, Event},
    model::{KindRef, kinds},
};

/// The ways in which a record can lack evidence.
#[derive(Clone, Copy, Debug)]
enum Hiding {
    /// A kind may not be read.
    Denied,
    /// The run did not watch a kind.
    Unrecorded,
    /// A capture lacks a kind's file, and so cannot know that there were any.
    Removed,
    /// The journal stops part of the way through.
    Cut,
}

/// Takes every object of a kind out of the entries.
fn hide(entries: &mut Vec<Entry>, hidden: &KindRef, hiding: Hiding) {
    entries.retain_mut(|entry| match (&mut entry.event, hiding) {
        (Event::Object { object, .. }, _) => !hidden.matches(object.kind()),
        (Event::Kind { kind, .. }, Hiding::Unrecorded) => kind != hidden,
        (Event::Kind { kind, access, .. }, Hiding::Denied) if kind == hidden => {
            *access = Access::Denied("403".into());
            true
        }
        _ => true,
    });
}

/// Whether a report names a kind among those that it lacked.
fn names(report: &Report, kind: &KindRef) -> bool {
    let basis = report.basis.clone().unwrap_or_default();
    [basis.absent, basis.unreadable].concat().contains(&kind.to_string())
}

#[test]
fn hidden_evidence_is_never_a_silent_pass() {
    let all = super::rule_set(true);
    let failing: Vec<Story> =
        FILES.into_iter().flat_map(stories).filter(|story| story.fails.is_some()).collect();
    let hidings = [Hiding::Denied, Hiding::Unrecorded, Hiding::Removed, Hiding::Cut];
    let cases = (any::<Index>(), proptest::sample::select(hidings.to_vec()), any::<Index>());
    let check = |(story, hiding, which): (Index, Hiding, Index)| {
        let story = story.get(&failing);
        let mut rules = all.clone();
        rules.rules.retain(|recorded| recorded.rule.name.0 == story.rule);
        let kinds: Vec<_> =
            rules.rules[0].rule.kinds().filter(|kind| !kind.is_own()).cloned().collect();
        let mut script = Script::healthy(&story.given);
        script.driven = story.driven;
        script.play(story.start.iter().chain(story.fails.iter().flatten()));
        if matches!(hiding, Hiding::Cut) || kinds.is_empty() {
            script.entries.truncate(1 + which.index(script.entries.len()));
            let mut digest = script.digest(&rules);
            digest.cut_short(script.now);
            prop_assert_ne!(digest.report().verdict, Verdict::Passed, "{}", story.rule);
            return Ok(());
        }
        let kind = which.get(&kinds);
        // No run claims to have such a kind unless it was asked for, as it is in a capture.
        if kinds::WATCHED_ON_REQUEST.iter().any(|asked| kind.matches(asked)) {
            prop_assume!(!matches!(hiding, Hiding::Unrecorded));
            let (cluster, access) = ("hub".into(), Access::Watched);
            let event = Event::Kind { cluster, kind: kind.clone(), access };
            script.entries.insert(1, Entry { at: script.entries[0].at, event });
        }
        hide(&mut script.entries, kind, hiding);
        let report = script.judge(&rules);
        prop_assert!(
            report.verdict != Verdict::Passed || names(&report, kind),
            "{}: {kind}",
            story.rule
        );
        Ok(())
    };
    TestRunner::new(seeded(200)).run(&cases, check).unwrap();
}
