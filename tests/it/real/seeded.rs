//! Whole upgrades under random misfortune, with the shipped RBAC. `cargo xtask rough` tries more seeds.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{
    proxy::{Failure, Proxy},
    site::Site,
};
use crate::support::{Ran, SMALL, items, until};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/uplevel";

fn seeds(usual: u64) -> std::ops::RangeInclusive<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("UPLEVEL_FIRST_SEED", 1);
    first..=first + number("UPLEVEL_SEEDS", usual) - 1
}

struct Case {
    site: Site,
    e2e: String,
    faulty: bool,
    hosted: bool,
}

impl Case {
    /// The fault lasts for one write, so a run that misses anything misses it. A hosted cluster
    /// takes three times as long, so only one healthy run in ten has one.
    fn new(faulty: bool, seed: u64) -> Self {
        let hosted = !faulty && seed % 10 == 1;
        let profile = if hosted { "hypershift" } else { "openshift" };
        let fault = if faulty { "--fault master-pool-lags:one-write" } else { "" };
        let site = Site::start(profile, &format!("{SMALL} {fault}"), "");
        site.add_accounts();
        Self {
            site,
            e2e: format!(
                "e2e --profile {profile} --kubeconfig drive.kc --to 4.19.5 --yes --artifacts run"
            ),
            faulty,
            hosted,
        }
    }

    /// It has the right verdict, or says what it could not see.
    fn check(&self, what: &str, run: Ran) -> Ran {
        eprintln!(
            "{what}, {}: {} {}",
            if self.faulty { "faulty" } else { "healthy" },
            run.result["verdict"],
            run.result["doubts"]
        );
        if run.code == Some(3) {
            let unseen = |doubt: &Value| doubt.as_str().unwrap().contains("unseen");
            assert!(items(&run.result["doubts"]).iter().all(unseen), "{what}: {}", run.output);
        } else {
            assert_eq!(run.code, Some(i32::from(self.faulty)), "{what}: {}", run.output);
            let found = Vec::from_iter(
                self.faulty.then_some("pools-before-level: MachineConfigPool/master"),
            );
            assert_eq!(run.findings(), found, "{what}: {}", run.output);
        }
        run
    }

    fn check_writes(&self, what: &str) {
        let all = ["clusterversions", "hostedclusters", "nodepools", "nodepools", "nodepools"];
        let expected = all
            .iter()
            .take(if self.hosted { 5 } else { 1 })
            .map(|kind| format!("patch {kind} 200"));
        assert_eq!(self.site.writes("drive"), expected.collect::<Vec<_>>(), "{what}");
    }
}

/// Goes through every kind of failure, in an order and for times that the seed picks, until told to stop.
fn disrupt(proxy: &Proxy, seed: u64, stop: &mpsc::Receiver<()>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all =
        [Failure::Cut, Failure::Stall, Failure::Gone, Failure::Status(429), Failure::Status(503)];
    loop {
        random.shuffle(&mut all);
        for failure in all {
            let longest = if failure == Failure::Stall && random.bool() { 12_000 } else { 1500 };
            for (now, millis) in
                [(failure, random.u64(100..longest)), (Failure::None, random.u64(1000..5000))]
            {
                proxy.set(now);
                if stop.recv_timeout(Duration::from_millis(millis))
                    != Err(RecvTimeoutError::Timeout)
                {
                    return proxy.set(Failure::None);
                }
            }
        }
    }
}

#[rstest::rstest]
fn a_bad_connection_changes_no_verdict(#[values(false, true)] faulty: bool) {
    for seed in seeds(1) {
        let case = Case::new(faulty, seed);
        let Site { home, proxy, .. } = &case.site;
        proxy.state().loses_answers = (seed % 2 == 0) == faulty;
        let watch = home.start("watch --kubeconfig watch.kc");
        watch.until_it_says("watching https://");
        let e2e = home.start(&case.e2e);
        e2e.until_it_says("start upgrade");
        let run = std::thread::scope(|threads| {
            let (_running, stop) = mpsc::channel();
            threads.spawn(move || disrupt(proxy, seed, &stop));
            e2e.finish()
        });
        watch.signal(Signal::SIGINT);
        case.check(&format!("seed {seed}, watch"), watch.finish());
        let run = case.check(&format!("seed {seed}, e2e"), run);
        assert!(run.journal().iter().any(|entry| entry.get("blind").is_some()));
        case.check_writes(&format!("seed {seed}"));
        assert_eq!(case.site.writes("watch"), [""; 0]);
    }
}

#[test]
fn a_killed_run_is_resumed() {
    for seed in seeds(2) {
        let case = Case::new(seed % 2 == 0, seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let Site { home, api, .. } = &case.site;
        let mut running = home.start(&case.e2e);
        until("there is a journal", || home.read("run/journal.jsonl").contains('\n').then_some(()));
        for _ in 0..3 {
            // Some kills come as a request is on its way, which chance alone would never hit.
            let intents = case.site.entries("intent").len();
            let aimed = random.bool();
            let moment = std::time::Instant::now() + Duration::from_millis(random.u64(..7000));
            until("it is time", || {
                (moment < std::time::Instant::now()
                    || (aimed && case.site.entries("intent").len() > intents))
                    .then_some(())
            });
            drop(running);
            std::thread::sleep(Duration::from_millis(random.u64(..2000)));
            running = home.start("resume run");
        }
        let run = running.finish();
        let what = format!("seed {seed}, killed three times");
        let run = case.check(&what, run);
        case.check_writes(&what);
        assert_eq!(api.get(LEASE), Value::Null);
        let replay = home.run("check run");
        assert_eq!((replay.code, &replay.result["findings"]), (run.code, &run.result["findings"]));
    }
}
