//! Folds a journal into a report. A live run, a replay and a capture all come through here.

mod state;

use std::collections::BTreeSet;

use self::state::{DigestState, seconds};
use super::{
    basis::Basis,
    cluster,
    finding::Reported,
    followed::Followed,
    readiness,
    request::SentRequest,
    result::Report,
    status,
    suites::suites,
    timeline::Timeline,
    timing::WorkLog,
    verdict::{Verdict, rule_doubt},
};
use crate::{
    journal::{Ending, Entry, Event, Header, StepVerdict},
    judge::InvalidRule,
    judge::{Judge, RuleOutcome, Sequencer},
    model::{ObjectRef, Time, Version},
    rules::{Footprint, RuleName},
};

/// All that a journal's entries so far come to.
pub struct Digest {
    sequencer: Sequencer,
    timeline: Timeline,
    followed: Followed,
    work: WorkLog,
    requests: Vec<SentRequest>,
    state: DigestState,
    skipped_files: Vec<String>,
}

/// Leaves out each early warning whose trouble went on to outlast its tolerance.
fn without_superseded(findings: &[Reported]) -> Vec<Reported> {
    fn spell(found: &Reported) -> (&RuleName, Time, Option<&ObjectRef>) {
        (&found.rule, found.since, found.chain.first().map(|link| &link.object))
    }
    let outlasted: BTreeSet<_> = findings.iter().filter(|found| !found.early).map(spell).collect();
    let stands = |found: &&Reported| !found.early || !outlasted.contains(&spell(found));
    findings.iter().filter(stands).cloned().collect()
}

impl Digest {
    /// Compiles the header's rules.
    pub fn new(header: Header) -> Result<Self, InvalidRule> {
        let state = DigestState::new(header)?;
        Ok(Self {
            sequencer: Sequencer::default(),
            timeline: Timeline::new(&state.header),
            followed: Followed::new(&state.header),
            work: WorkLog::default(),
            requests: Vec::new(),
            state,
            skipped_files: Vec::new(),
        })
    }

    /// Takes the journal's next entry, and returns the findings that it made possible.
    pub fn feed(&mut self, entry: Entry) -> &[Reported] {
        let known = self.state.findings.len();
        let at = entry.at;
        self.timeline.record(&entry);
        self.followed.record(&entry);
        self.work.record(&entry);
        if let Event::Request(request) = &entry.event {
            self.requests.push(SentRequest::of(request, at, &self.state.header));
        }
        self.sequencer.push(entry, &mut |entry| self.state.admit(entry));
        for link in self.state.findings[known..].iter().flat_map(|finding| &finding.chain) {
            self.followed.follow_chained(&link.object, self.state.judge.world(), at);
        }
        &self.state.findings[known..]
    }

    /// Takes a capture's next entry. Only its first entry can tell when it starts.
    pub fn feed_captured(&mut self, entry: Entry) {
        if !self.has_begun() {
            self.state.header.started = entry.at;
            self.state.judged_until = entry.at;
            self.state.judge.start_at(entry.at);
        }
        self.feed(entry);
    }

    /// The fields that the rules and the links see of any kind.
    pub fn footprint(&self) -> Footprint {
        let mut seen = self.state.diagnoser.footprint();
        seen.merge(&self.state.judge.footprint());
        seen
    }

    /// The same for a header. If its rules are not valid, nothing will be judged.
    pub fn footprint_of(header: Header) -> Footprint {
        Self::new(header).map(|digest| digest.footprint()).unwrap_or_default()
    }

    /// Whether any cluster has been seen.
    pub fn has_begun(&self) -> bool {
        !self.timeline.clusters.is_empty()
    }

    /// Notes that part of the record is lost, so that the verdict is at best inconclusive.
    pub fn doubt(&mut self, why: String) {
        self.state.doubts.push(why);
    }

    /// Notes the files of a capture that gave no objects.
    pub fn note_skipped(&mut self, files: Vec<String>) {
        self.skipped_files = files;
    }

    /// Notes that the record lacks what one rule is about.
    pub fn doubt_rule(&mut self, rule: &RuleName, why: &str) {
        self.state.judge.mark_inconclusive(rule, why);
    }

    pub fn judge(&self) -> &Judge {
        &self.state.judge
    }

    /// The time that the observers must vouch for, before judging can go on.
    pub fn awaited(&self) -> Option<Time> {
        self.state.gate.awaited()
    }

    pub fn judged_until(&self) -> Time {
        self.state.judged_until
    }

    /// Closes a journal that its run did not get to end, at the time of its last entry.
    pub fn cut_short(&mut self, at: Time) {
        if self.state.ending.is_none() {
            let ending = Ending::Broken("the journal stops before the end of its run".into());
            self.feed(Entry { at, event: Event::End { ending } });
        }
    }

    /// The report as it stands. It is at best inconclusive until the run has ended.
    pub fn report(&self) -> Report {
        self.report_as_if(Ending::Broken("the run has not ended".into()))
    }

    /// The report as it stands, with `ending` standing in until the run has its own.
    pub fn report_as_if(&self, ending: Ending) -> Report {
        let DigestState { header, judge, findings, steps, .. } = &self.state;
        let ending = self.state.ending.clone().unwrap_or(ending);
        let readiness = self.state.readiness.as_ref();
        let mut rules = judge.results();
        rules.extend(readiness.into_iter().flat_map(readiness::results));
        let mut doubts = self.state.doubts.clone();
        if let Ending::Broken(why) = &ending {
            doubts.push(why.clone());
        }
        let unsure = steps.iter().filter(|step| step.verdict == StepVerdict::Inconclusive);
        doubts.extend(
            unsure.map(|step| {
                format!("step \"{}\" could not be judged: {}", step.name, step.message)
            }),
        );
        if !steps.is_empty()
            && steps
                .iter()
                .zip(&header.steps)
                .all(|(step, planned)| step.left_out || planned.tidies)
        {
            doubts.push("every step was left out by an `if`, so nothing was tested".into());
        }
        // In a run that never began, it goes without saying that no rule applied.
        let began = steps.is_empty()
            || !matches!(ending, Ending::Broken(_))
            || steps.iter().any(|step| step.started.is_some());
        doubts.extend(rules.iter().filter(|_| began).filter_map(rule_doubt));
        let findings = &without_superseded(findings);
        if steps.is_empty()
            && doubts.is_empty()
            && rules.iter().all(|rule| rule.outcome == RuleOutcome::Unexercised)
        {
            doubts.push("no rule applied to anything, so nothing was judged; give it the cluster's version, operators or nodes".into());
        }
        let verdict = Verdict::of(findings.iter().any(Reported::fails), &ending, &doubts);
        let world = judge.world();
        let summarise = |one: &crate::journal::Cluster| {
            cluster::summarise(world, one, self.state.first_servers.get(&one.name).cloned())
        };
        let mut backends = self.state.backends.clone();
        backends.sort_by_key(|backend| {
            world.clusters().position(|one| one.name == backend.totals.cluster)
        });
        let clusters: Vec<_> =
            world.clusters().filter(|one| one.baselined).map(summarise).collect();
        let planned = |key| {
            let version = header.vars.get(key)?.as_str()?.parse::<Version>().ok()?;
            (!steps.is_empty()).then(|| version.to_string())
        };
        let skew = world.hub().map(|hub| hub.skew).unwrap_or_default();
        let ended = self.state.judged_until;
        let is_one_moment = self.timeline.is_one_moment(header.started, ended);
        let mut report = Report {
            journal_lost: false,
            format: Report::FORMAT,
            uplevel: header.uplevel.clone(),
            profile: header.profile.clone(),
            from: match readiness {
                Some(asked) => asked.from.as_ref().map(Version::to_string),
                None => planned("from").or_else(|| clusters.first()?.from.clone()),
            },
            to: readiness
                .map(|asked| asked.to.to_string())
                .or_else(|| planned("to"))
                .or_else(|| clusters.first()?.to.clone()),
            command: header.command.clone(),
            verdict,
            suites: suites(header, steps, findings, &ending, &doubts),
            doubts,
            provider: header.provider,
            modelled: header.modelled.clone(),
            not_run: header.not_run.clone(),
            seed: header.seed,
            time_scale: header.time_scale,
            started: header.started,
            seconds: seconds(header.started, self.state.judged_until),
            basis: Some(Basis::of(world, &clusters, judge.kinds(), &self.skipped_files))
                .filter(|_| readiness.is_none()),
            rules,
            findings: findings.clone(),
            waivers: header.waivers.clone(),
            backends,
            clusters,
            requests: self.requests.clone(),
            timing: Some(if is_one_moment { Vec::new() } else { self.work.timings(world, ended) }),
            changes: self.state.first_states.changes(world),
            timeline: self.timeline.clone(),
            status: status::of(world, self.state.judged_until + skew),
            attachments: Default::default(),
        };
        let lanes = self.followed.lanes(&report.chained(), world, self.state.judged_until);
        report.timeline.add(lanes);
        report
    }
}
