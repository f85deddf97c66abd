//! `watch` of a busy hub and some of its hosted clusters, on real API servers.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use super::{
    Bench, Findings, WATCHING,
    inputs::{Cluster, FOLLOWED, Hub, Maker, Story, secret_name},
    journal::Journal,
    process::Process,
    server::{Server, Writes},
    throttle::{REFUSED_PERCENT, Throttle},
};
use crate::{items, read_json};

const SECRETS: &str = "/api/v1/namespaces/clusters/secrets";
/// The usual soft limit.
const OPEN_FILES: u32 = 1024;

struct Fleet {
    hub: Server,
    /// Every hosted cluster's kubeconfig leads here.
    guest: Server,
    story: Hub,
}

impl Fleet {
    async fn fill(mut story: Hub) -> Result<Self> {
        let (hub, guest) = futures::try_join!(Server::start(), Server::start())?;
        futures::try_join!(
            hub.define("hypershift.openshift.io", "v1beta1", "HostedCluster"),
            hub.define("hypershift.openshift.io", "v1beta1", "NodePool"),
            hub.define("cluster.x-k8s.io", "v1beta2", "Machine"),
            guest.fill(Cluster::plain(Maker::current(), 4, 12).maker().take()),
        )?;
        hub.fill(story.maker().take()).await?;
        for name in story.followed() {
            let secret = json!({"metadata": {"name": secret_name(name)}});
            hub.client.send("POST", SECRETS, secret.to_string()).await?;
        }
        Ok(Self { hub, guest, story })
    }

    async fn lead_to_guest(&self, kubeconfig: &Value) -> Result<()> {
        let patch = json!({"stringData": {"kubeconfig": serde_yaml::to_string(kubeconfig)?}});
        for name in self.story.followed() {
            let path = format!("{SECRETS}/{}", secret_name(name));
            self.hub.client.send("PATCH", &path, patch.to_string()).await?;
        }
        Ok(())
    }

    fn next_changes(&mut self, rate: u32, span: Duration) -> Result<Writes> {
        self.story.maker().resume(Duration::from_secs(1) / rate);
        (0..u64::from(rate) * span.as_secs()).for_each(|_| self.story.advance());
        Writes::of(self.story.maker().take())
    }

    /// One run of `watch`, which reaches the hub and the guests at these URLs if there are any.
    fn watch(
        &mut self,
        bench: &Bench,
        title: &str,
        through: Option<[&str; 2]>,
        found: &mut Findings,
    ) -> Result<()> {
        let (rate, seconds) = bench.size((200, 60), (60, 1));
        let span = Duration::from_secs(seconds);
        let name = if through.is_some() { "fleet-throttled" } else { "fleet" };
        let [hub, guest] = through.map_or([None; 2], |urls| urls.map(Some));
        bench.write(&format!("{name}.kubeconfig"), &self.hub.kubeconfig(hub))?;
        bench.runtime.block_on(self.lead_to_guest(&self.guest.kubeconfig(guest)))?;
        let writes = self.next_changes(rate, span)?;

        let (key, value) = FOLLOWED;
        // A probe rightly counts a 429 as downtime.
        let budget = if through.is_some() { "--set apiBudget=1h" } else { "" };
        let arguments = format!(
            "watch --kubeconfig {name}.kubeconfig --artifacts {name} --hosted-selector {key}={value} {budget}"
        );
        let started = Instant::now();
        let mut watch = Process::limited(OPEN_FILES, &bench.program, &arguments, &bench.folder)?;
        let first_lists = watch.until(WATCHING)? - started;
        let started = Instant::now();
        let written = bench.runtime.block_on(self.hub.play(&writes, span))?;
        let reached = written.len() as f64 / started.elapsed().as_secs_f64();
        let interrupted = Instant::now();
        watch.interrupt()?;
        // A gap makes it inconclusive, and is a missed target below.
        let ended = watch.finish()?.exits(&[0, 3])?;
        let ending = (ended.at - interrupted).as_secs_f64();

        let result = read_json(&bench.path(name).join("result.json"))?;
        ensure!(items(&result["findings"]).next().is_none(), "a false alarm:\n{}", ended.said);
        let journal = Journal::read(&bench.path(name))?;
        let delays = written.iter().filter_map(|write| {
            Some((write.at, (*journal.received.get(&write.trace)? - write.at).as_seconds_f64()))
        });
        let delays: Vec<_> = delays.collect();
        let last = delays.iter().max_by_key(|(at, _)| *at).map_or(f64::NAN, |(_, delay)| *delay);
        let worst = delays.iter().map(|(_, delay)| *delay).fold(f64::NAN, f64::max);
        let (guests, wanted) = (journal.guests.len(), self.story.followed().count());
        ensure!(guests <= wanted, "it followed {guests} hosted clusters, and {wanted} were chosen");
        let whole = delays.len() == written.len();
        let Journal { gaps, blind, .. } = journal;
        // Otherwise a run that saw nothing would pass for one that still works.
        ensure!(
            !bench.small || (whole && guests == wanted),
            "it missed something:\n{}",
            ended.said
        );

        for figure in [
            format!("{guests} guests read, and watching after {first_lists:.1?}"),
            format!(
                "{} writes at {reached:.0} a second, and {} in the journal",
                written.len(),
                delays.len()
            ),
            format!("the last arrived after {last:.2} s, and the slowest after {worst:.2} s"),
            format!(
                "{gaps} gaps, `cannot be seen` {blind} times, and the verdict {}",
                result["verdict"]
            ),
            format!(
                "{:.1} s of CPU and {:.0} MB; it ended {ending:.1} s after the interrupt",
                ended.cpu, ended.megabytes
            ),
        ] {
            found.figure(format!("{title}: {figure}"));
        }
        for (target, met) in [
            (
                format!("the server took {rate} writes a second, within 5%"),
                reached >= 0.95 * f64::from(rate),
            ),
            ("every write is in the journal".into(), whole),
            (format!("all {wanted} guests were read"), guests == wanted),
            (
                "no gap, never `cannot be seen`, and it passes".into(),
                gaps + blind == 0 && ended.code == Some(0),
            ),
            (
                "the last write arrives within 2 s, and it ends within 30 s".into(),
                last < 2.0 && ending < 30.0,
            ),
            ("under 1 GB".into(), ended.megabytes < 1000.0),
        ] {
            found.target(&format!("{title}, {target}"), met);
        }
        Ok(())
    }
}

pub fn run(bench: &Bench) -> Result<Findings> {
    // The proxies hold two sockets for each of uplevel's.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    let (clusters, followed, pods_each) = bench.size((500, 100, 40), (4, 2, 8));
    let mut fleet =
        bench.runtime.block_on(Fleet::fill(Hub::live(clusters, followed, pods_each)))?;
    let mut found = Findings::default();
    found.figure(format!(
        "{clusters} hosted clusters and {} pods, following {followed} with a soft limit of {OPEN_FILES} files",
        clusters * pods_each
    ));
    fleet.watch(bench, "directly", None, &mut found)?;

    let hub = bench.runtime.block_on(Throttle::start(&fleet.hub.client))?;
    let guest = bench.runtime.block_on(Throttle::start(&fleet.guest.client))?;
    let title = format!("with {REFUSED_PERCENT}% refused");
    fleet.watch(bench, &title, Some([&hub.url, &guest.url]), &mut found)?;
    for (whom, [refused, requests]) in [("hub", hub.counts()), ("guests", guest.counts())] {
        found.figure(format!("{title}: 429 for {refused} of {requests} requests to the {whom}"));
    }
    Ok(found)
}
