//! Follows a symptom down to its causes, through references, selectors, related objects and the
//! names in operators' messages. It knows kinds, never particular operators or workloads. Like
//! the judge, it is pure.

mod hosted;
mod mentions;
mod nodes;
mod operators;
mod workloads;

use serde::Serialize;

pub use self::workloads::{budgets_blocking, crashing};
use crate::{
    journal::{Cluster, Fields, Object, World},
    judge::Finding,
    model::{HumanDuration, ObjectRef, Time, TimeScale, kinds},
};

/// One object on the way from a symptom to a cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Link {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// The cluster's own words.
    pub says: String,
    /// How many links lie above it. A chain branches where there is more than one cause.
    pub depth: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    pub chain: Vec<Link>,
    /// The causes, the deepest first.
    pub blame: Vec<ObjectRef>,
}

/// Where to look next. An object that was not captured is known only by what was said of it.
struct Lead {
    object: ObjectRef,
    mention: String,
}

/// What a look at one object shows.
#[derive(Default)]
struct Inspection {
    says: String,
    leads: Vec<Lead>,
    share: Share,
}

/// Whether an object with causes beneath it is to blame as well.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Share {
    #[default]
    Never,
    /// If one of its leads is itself a cause, as a pool is with its own nodes.
    WithItsLeads,
    Always,
}

impl Inspection {
    fn new(says: impl ToString, leads: Vec<Lead>) -> Self {
        Self { says: says.to_string(), leads, share: Share::Never }
    }

    fn leaf(says: impl ToString) -> Self {
        Self::new(says, Vec::new())
    }
}

/// One cluster at the moment of a finding.
#[derive(Clone, Copy)]
struct DiagnosisCx<'a> {
    world: &'a World,
    here: &'a Cluster,
    now: Time,
    scale: TimeScale,
}

impl<'a> DiagnosisCx<'a> {
    fn lead(self, object: &Object) -> Lead {
        Lead { object: object.reference(&self.here.name), mention: String::new() }
    }

    fn leads(self, objects: impl IntoIterator<Item = &'a std::sync::Arc<Object>>) -> Vec<Lead> {
        objects.into_iter().map(|object| self.lead(object)).collect()
    }

    fn lasted(self, since: Option<Time>, span: HumanDuration) -> bool {
        since.is_some_and(|since| since + self.scale.apply(span).delta() <= self.now)
    }

    fn guest(self, object: &Object) -> Option<Self> {
        self.world.hosted_of(self.here, object).map(|here| Self { here, ..self })
    }

    fn examine(self, object: &'a Object) -> Inspection {
        match object.kind() {
            kind if *kind == kinds::CLUSTER_VERSION => operators::cluster_version(self, object),
            kind if *kind == kinds::OPERATOR => operators::operator(self, object),
            kind if workloads::KINDS.contains(kind) => workloads::workload(self, object),
            kind if *kind == kinds::POD => workloads::pod(self, object),
            kind if *kind == kinds::BUDGET => workloads::budget(self, object),
            kind if *kind == kinds::CONFIG_POOL => nodes::pool(self, object),
            kind if *kind == kinds::NODE => nodes::node(self, object),
            kind if *kind == kinds::HOSTED_CLUSTER => hosted::cluster(self, object),
            kind if *kind == kinds::NODE_POOL => hosted::pool(self, object),
            kind if *kind == kinds::MACHINE => hosted::machine(self, object),
            kind if *kind == kinds::AGENT_MACHINE => hosted::agent_machine(self, object),
            kind if *kind == kinds::AGENT => hosted::agent(self, object),
            kind if *kind == kinds::HOST => hosted::host(object),
            kind if *kind == kinds::BACKEND => backend(object),
            _ => Inspection::leaf(
                ["Ready", "Available"]
                    .map(|kind| object.condition(kind))
                    .iter()
                    .find(|c| !c.is_absent())
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            ),
        }
    }
}

fn backend(backend: &Object) -> Inspection {
    let errors = ["status.new.error", "status.reused.error"].map(|path| backend.text(path));
    let error = errors.into_iter().find(|error| !error.is_empty()).unwrap_or("no request failed");
    Inspection::leaf(format!("{}: {error}", backend.text("spec.target")))
}

pub fn diagnose(finding: &Finding, world: &World, scale: TimeScale) -> Diagnosis {
    let mut walk = Walk { world, finding, scale, diagnosis: Diagnosis::default() };
    for object in &finding.objects {
        walk.visit(
            &Lead { object: object.clone(), mention: finding.message.clone() },
            &mut Vec::new(),
        );
    }
    walk.diagnosis
}

struct Walk<'a> {
    world: &'a World,
    finding: &'a Finding,
    scale: TimeScale,
    diagnosis: Diagnosis,
}

impl Walk<'_> {
    /// Returns whether the object is itself a root cause.
    fn visit(&mut self, lead: &Lead, path: &mut Vec<ObjectRef>) -> bool {
        let at = &lead.object;
        if self.diagnosis.chain.iter().any(|link| link.object == *at) {
            return self.diagnosis.blame.contains(at);
        }
        let found = self.world.cluster(&at.cluster).zip(self.world.get(at));
        let mut examined = match found {
            Some((here, object)) => {
                DiagnosisCx { world: self.world, here, now: self.finding.at, scale: self.scale }
                    .examine(object)
            }
            None => Inspection::leaf(&lead.mention),
        };
        path.push(at.clone());
        examined.leads.retain(|lead| !self.finding.blamed && !path.contains(&lead.object));
        self.diagnosis.chain.push(Link {
            object: at.clone(),
            says: examined.says,
            depth: path.len() - 1,
        });
        let causes: Vec<_> = examined.leads.iter().map(|lead| self.visit(lead, path)).collect();
        path.pop();
        let shares = examined.share == Share::Always
            || (examined.share == Share::WithItsLeads && causes.contains(&true));
        if causes.is_empty() || shares {
            self.diagnosis.blame.push(at.clone());
        }
        causes.is_empty()
    }
}
