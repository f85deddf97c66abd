//! Comparisons of made-up results.

use rstest::rstest;
use serde_json::{Value, json};

use super::{Comparison, LastState, Margins, StateComparer, compare_runs};
use crate::{
    analysis::{Gathered, Verdict},
    journal::Entry,
};

/// What a run came to: the rules that failed it, and the seconds of each operator.
#[derive(Clone, Default)]
struct Run {
    failed: Vec<usize>,
    seconds: Vec<f64>,
    down: f64,
    inconclusive: bool,
}

fn result(run: &Run, seed: usize) -> Value {
    const AT: &str = "2025-07-01T00:00:00Z";
    let finding = |rule| json!({"rule": format!("rule-{rule}"), "severity": "error", "cluster": "hub", "at": AT, "since": AT, "message": "broke", "blame": ["Node/a"], "chain": [], "preexisting": false});
    let timing = |(index, seconds)| json!({"cluster": "hub", "object": format!("ClusterOperator/o{index}"), "seconds": seconds, "critical": true, "periods": []});
    let tally = json!({"requests": 9, "failed": 0, "outages": 0, "downSeconds": run.down, "longestSeconds": 0, "down": false, "error": ""});
    let backend = json!({"cluster": "hub", "name": "kube-api", "target": "", "interval": "1s", "budget": "1m", "new": tally, "reused": tally, "outages": []});
    let verdict = if run.inconclusive {
        "inconclusive"
    } else if run.failed.is_empty() {
        "passed"
    } else {
        "failed"
    };
    json!({
        "format": 1, "verdict": verdict, "doubts": [], "provider": "kubeconfig", "modelled": [], "seed": seed,
        "timeScale": crate::model::TimeScale::REAL, "started": AT, "seconds": 1, "suites": [], "rules": [], "waivers": [], "clusters": [],
        "findings": Vec::from_iter(run.failed.iter().map(finding)),
        "timing": Vec::from_iter(run.seconds.iter().enumerate().map(timing)),
        "backends": [backend],
    })
}

fn gathered(runs: &[Run]) -> Gathered {
    let mut gathered = Gathered::default();
    for (seed, run) in runs.iter().enumerate() {
        gathered.add(serde_json::from_value(result(run, seed)).unwrap(), "run", String::new());
    }
    gathered
}

fn compare(base: &[Run], new: &[Run]) -> Comparison {
    compare_runs(
        [(String::new(), &gathered(base)), (String::new(), &gathered(new))],
        Margins::default(),
    )
}

/// Runs of which the first `count` fail.
fn failing((count, of): (usize, usize)) -> Vec<Run> {
    (0..of)
        .map(|index| Run { failed: Vec::from_iter((index < count).then_some(0)), ..Run::default() })
        .collect()
}

#[rstest]
#[case::one_new((0, 1), (1, 1), Verdict::Failed)]
#[case::one_as_before((1, 1), (1, 1), Verdict::Passed)]
#[case::one_against_a_clean_week((0, 7), (1, 1), Verdict::Failed)]
#[case::one_against_a_known_flake((1, 7), (1, 1), Verdict::Passed)]
#[case::too_few((0, 3), (2, 3), Verdict::Inconclusive)]
#[case::few_and_clean((0, 2), (0, 2), Verdict::Passed)]
#[case::chance((2, 16), (4, 16), Verdict::Passed)]
#[case::new_and_not_yet_certain((0, 16), (4, 16), Verdict::Inconclusive)]
#[case::certain((0, 16), (5, 16), Verdict::Failed)]
fn a_finding_is_worse_by_its_rate(
    #[case] base: (usize, usize),
    #[case] new: (usize, usize),
    #[case] verdict: Verdict,
) {
    let comparison = compare(&failing(base), &failing(new));
    assert_eq!(comparison.verdict, verdict, "{comparison:#?}");
    let named: Vec<_> = comparison.regressions.iter().map(|one| &*one.subject).collect();
    assert_eq!(named, Vec::from_iter((verdict == Verdict::Failed).then_some("rule-0")));
    assert_eq!(compare(&failing(new), &failing(base)).improvements.len(), named.len());
}

#[rstest]
#[case::both_margins(&[100.0], &[200.0], Verdict::Failed)]
#[case::only_relative(&[10.0], &[60.0], Verdict::Passed)]
#[case::only_absolute(&[3000.0], &[3300.0], Verdict::Passed)]
#[case::within_last_week_s_range(&[100.0, 110.0, 300.0], &[290.0], Verdict::Passed)]
#[case::too_few(&[100.0, 110.0], &[200.0, 210.0], Verdict::Inconclusive)]
#[case::tested(&[100.0, 101.0, 102.0, 103.0, 104.0], &[140.0, 141.0, 142.0, 143.0, 144.0], Verdict::Failed)]
#[case::certain_and_slight(&[100.0, 101.0, 102.0, 103.0, 104.0], &[110.0, 111.0, 112.0, 113.0, 114.0], Verdict::Passed)]
fn a_time_is_worse_beyond_both_margins(
    #[case] base: &[f64],
    #[case] new: &[f64],
    #[case] verdict: Verdict,
) {
    let runs = |all: &[f64]| {
        Vec::from_iter(all.iter().map(|one| Run { seconds: vec![50.0, *one], ..Run::default() }))
    };
    let comparison = compare(&runs(base), &runs(new));
    assert_eq!(comparison.verdict, verdict, "{comparison:#?}");
    assert!(comparison.regressions.iter().all(|one| one.subject == "ClusterOperator/o1"));
}

#[test]
fn disruption_is_compared_and_a_run_that_saw_too_little_is_no_pass() {
    let clean = [Run::default()];
    let down = compare(&clean, &[Run { down: 12.0, ..Run::default() }]);
    assert_eq!(down.regressions[0].message, "Backend/kube-api was down for 12s, against 0s");
    let blind = compare(&failing((1, 1)), &[Run { inconclusive: true, ..Run::default() }]);
    assert_eq!((blind.verdict, blind.improvements.len()), (Verdict::Inconclusive, 0));
}

/// Five flaky rules, and twelve operators and a backend whose times vary far beyond the margins.
fn noisy(random: &mut fastrand::Rng, slower: f64) -> Run {
    let rates = [0.5, 0.3, 0.2, 0.1, 0.05];
    let failed = (0..rates.len()).filter(|rule| random.f64() < rates[*rule]).collect();
    let mut length = |usual: f64| (usual * (0.5 - random.f64().ln() / 2.0)).round();
    let mut seconds: Vec<_> = (1..=12).map(|index| length(60.0 * f64::from(index))).collect();
    seconds[2] += slower;
    Run { failed, seconds, down: length(8.0), inconclusive: false }
}

#[rstest]
fn like_with_like_is_seldom_worse_and_ten_minutes_more_is(#[values(7, 16, 30)] runs: usize) {
    const TRIALS: usize = 200;
    let mut random = fastrand::Rng::with_seed(18);
    let mut side = |slower| Vec::from_iter((0..runs).map(|_| noisy(&mut random, slower)));
    let alarms =
        (0..TRIALS).filter(|_| compare(&side(0.0), &side(0.0)).verdict == Verdict::Failed).count();
    assert!(alarms * 20 <= TRIALS, "{alarms} false regressions");
    assert_eq!(compare(&side(0.0), &side(600.0)).regressions[0].subject, "ClusterOperator/o2");
}

/// The state of a run that watched Services, and listed these ConfigMaps if there are any.
fn state(spec: Value, maps: Option<&[&str]>) -> LastState {
    let object = |kind, name: &str, spec: &Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": "shop", "name": name, "uid": format!("{:08x}-0000-0000-0000-000000000000", fastrand::u32(..))}, "spec": spec});
    let mut events = vec![
        json!({"cluster": {"cluster": "hub", "role": "hub"}}),
        json!({"object": {"cluster": "hub", "change": "ADDED", "object": object("Service", "web", &spec)}}),
        json!({"baseline": {"cluster": "hub"}}),
    ];
    events.extend(maps.map(|names| {
        let objects = Vec::from_iter(names.iter().map(|name| object("ConfigMap", name, &Value::Null)));
        json!({"listed": {"cluster": "hub", "kind": {"group": "", "kind": "ConfigMap"}, "namespace": "shop", "objects": objects}})
    }));
    let entry = |mut event: Value| {
        event["at"] = "2025-07-01T00:00:00Z".into();
        serde_json::from_value::<Entry>(event).unwrap()
    };
    LastState::of(&[], &[], events.into_iter().map(entry))
}

fn compare_states(base: Vec<LastState>, new: &LastState, ignore: &[&str]) -> Comparison {
    let mut base = base.into_iter();
    let masks: Vec<_> = ignore.iter().map(|text| text.parse().unwrap()).collect();
    let mut comparer = StateComparer::new(base.next().unwrap(), &masks);
    base.for_each(|state| comparer.learn(&state));
    comparer.check(new);
    let mut comparison = compare(&[Run::default()], &[Run::default()]);
    comparer.finish("", &mut comparison);
    comparison
}

#[test]
fn a_state_differs_only_where_two_fresh_installs_do_not() {
    let spec = |ip, token, kind| json!({"clusterIP": ip, "token": token, "type": kind, "key": format!("redacted:{token}")});
    let base = || {
        vec![
            state(spec("10.0.0.1", "a", "ClusterIP"), Some(&["x-1"])),
            state(spec("10.0.0.1", "b", "ClusterIP"), Some(&[])),
        ]
    };
    let new = state(spec("10.0.0.3", "c", "NodePort"), Some(&["old"]));
    let messages = |comparison: Comparison| {
        Vec::from_iter(comparison.regressions.into_iter().map(|one| one.message))
    };
    let wanted = [
        "ConfigMap/shop/old exists only in NEW",
        "Service/shop/web differs: spec.type is NodePort, and ClusterIP in BASE",
    ];
    assert_eq!(messages(compare_states(base(), &new, &[])), wanted);
    assert_eq!(
        messages(compare_states(base(), &new, &["ConfigMap/*/o*", "Service:spec.typ"])),
        wanted[1..]
    );
    assert_eq!(
        compare_states(base(), &new, &["ConfigMap/shop", "*:spec.type"]).verdict,
        Verdict::Passed
    );
}

#[test]
fn a_kind_that_one_side_did_not_record_is_not_taken_for_absent() {
    let comparison =
        compare_states(vec![state(json!({}), None)], &state(json!({}), Some(&["old"])), &[]);
    assert_eq!((comparison.verdict, comparison.regressions.len()), (Verdict::Inconclusive, 0));
}
