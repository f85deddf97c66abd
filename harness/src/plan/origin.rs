//! Where a step was written. One that uses a saved value is checked with a stand-in for it, and
//! read again when its turn comes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Body, Kubeadm, Problem, Step,
    decode::plain_value,
    document::Document,
    flow::Frame,
    node::Node,
    step_spec::{Context, StepSpec},
};
use crate::journal::Vars;

/// Tried in turn, after the variable's own name, until one is of the type that its place wants.
const STAND_INS: [&str; 8] = ["1", "1m", "4.19.0", "true", "hub", "Node", "a/b", "http://a"];

#[derive(Clone, Debug)]
pub(super) struct Origin {
    /// Its root is the step.
    pub document: Document,
    pub context: Context,
    pub frame: Frame,
    /// Its place in a chain of upgrades, and the chain's length.
    pub hop: (usize, usize),
    pub late: bool,
}

/// Runs `read`, and again with another stand-in whenever it stumbles on a value that is not saved yet.
pub(super) fn with_stand_ins<T>(
    document: &Document,
    node: &Node,
    context: &Context,
    read: impl Fn(&Context) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let mut context = context.clone();
    let mut tried = BTreeMap::new();
    let mut first = None;
    loop {
        let problem = match read(&context) {
            Err(problem) => problem,
            done => return done,
        };
        let place = problem.position_in(&document.file.label).and_then(|at| node.at(at));
        let Some(name) =
            context.late.iter().find(|name| place.is_some_and(|place| place.uses(name)))
        else {
            return Err(problem);
        };
        let count: &mut usize = tried.entry(name.clone()).or_default();
        let first = if *count == 0 { first.insert(problem) } else { first.get_or_insert(problem) };
        let stand_in: Value = plain_value(STAND_INS.get(*count).ok_or_else(|| first.clone())?);
        *count += 1;
        context.vars.insert(name.clone(), stand_in);
    }
}

impl Step {
    /// Whether it uses a saved value, so that its body holds a stand-in.
    pub fn is_late(&self) -> bool {
        self.origin.late
    }

    pub fn problem(&self, path: &[&str], why: impl Into<String>) -> Problem {
        let document = &self.origin.document;
        document.problem(document.root.toward(path), why)
    }

    /// The step as it is to be run, and the variables that its expressions see.
    pub fn resolve(&self, saved: &Vars) -> Result<(Self, Vars), Problem> {
        let Origin { document, context, frame, hop: (hop, hops), late } = &*self.origin;
        let vars = frame.vars(saved)?;
        if !late {
            return Ok((self.clone(), vars));
        }
        let context = Context { vars: vars.clone(), ..context.clone() };
        let mut deeds = StepSpec::read(document, &document.root, &context)?.deeds;
        if deeds.len() != *hops {
            return Err(
                self.problem(&[], "a saved value holds several versions; save each by itself")
            );
        }
        let (mut body, _, timeout) = deeds.swap_remove(*hop);
        if let (
            Body::Kubeadm(Kubeadm::Upgrade { part, .. }),
            Body::Kubeadm(Kubeadm::Upgrade { part: planned, .. }),
        ) = (&mut body, &self.body)
        {
            *part = *planned;
        }
        Ok((Self { body, timeout, ..self.clone() }, vars))
    }
}
