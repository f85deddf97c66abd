//! The walk from a finding's objects through their suspects, which gives the chain and the blame.

use std::collections::HashSet;

use indexmap::IndexMap;
use petgraph::{algo::kosaraju_scc, graph::DiGraph};
use serde::{Deserialize, Serialize};

use super::suspect::{Inspection, Suspect};
use crate::{model::ObjectRef, rules::SharedBlame};

/// The most links below a symptom. No real chain comes near it.
const DEEPEST: usize = 64;

/// One object on the way from a symptom to a cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// The cluster's own words.
    pub says: String,
    /// How many links lie above it. A chain branches where there is more than one cause.
    pub depth: usize,
    /// What to do about it, if it is a cause of a known kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// The chain from a finding's objects to their causes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    pub chain: Vec<Link>,
    /// The causes, the deepest first.
    pub blame: Vec<ObjectRef>,
}

/// An object that the walk has reached.
struct Visit {
    inspection: Inspection,
    depth: usize,
    /// The object above it that one of its suspects is, if it closes a loop.
    leads_back_to: Option<ObjectRef>,
}

/// The objects that have been reached, depth first.
#[derive(Default)]
struct Walk {
    visits: IndexMap<ObjectRef, Visit>,
    /// Their places, in the order in which they were left.
    left: Vec<usize>,
    path: Vec<ObjectRef>,
}

/// Follows each symptom down to its causes.
pub fn walk(symptoms: &[Suspect], inspect: &dyn Fn(&Suspect) -> Inspection) -> Diagnosis {
    let mut walk = Walk::default();
    symptoms.iter().for_each(|symptom| walk.visit(symptom, inspect));
    let blamed = walk.blamed();
    let in_order = walk.left.iter().filter(|place| blamed.contains(place));
    let blame =
        in_order.filter_map(|place| Some(walk.visits.get_index(*place)?.0.clone())).collect();
    let mut quoted = HashSet::new();
    let link = |(place, (object, visit)): (usize, (ObjectRef, Visit))| {
        let Inspection { mut says, event, remedy, .. } = visit.inspection;
        if let Some((heading, message)) = event.filter(|(_, message)| !repeats(message, &says))
            && quoted.insert(message.clone())
        {
            says +=
                &format!("{}Event {heading}: {message}", if says.is_empty() { "" } else { "; " });
        }
        if let Some(above) = visit.leads_back_to {
            says += &format!("; this is a loop, since it waits in turn for {above}");
        }
        Link {
            object,
            says,
            depth: visit.depth,
            remedy: remedy.filter(|_| blamed.contains(&place)),
        }
    };
    Diagnosis { chain: walk.visits.into_iter().enumerate().map(link).collect(), blame }
}

/// Whether an Event only repeats an object's words. It may begin differently, with a lead such as
/// `Error creating: ` and another pod's name, so its latter half decides.
fn repeats(event: &str, says: &str) -> bool {
    says.contains(&event[event.floor_char_boundary(event.len() / 2)..])
}

impl Walk {
    fn visit(&mut self, suspect: &Suspect, inspect: &dyn Fn(&Suspect) -> Inspection) {
        if self.visits.contains_key(&suspect.object) {
            return;
        }
        let mut inspection = inspect(suspect);
        if self.path.len() == DEEPEST {
            inspection.suspects.clear();
        }
        let suspects = inspection.suspects.clone();
        let above = suspects.iter().map(|next| &next.object).find(|next| self.path.contains(next));
        let visit = Visit { inspection, depth: self.path.len(), leads_back_to: above.cloned() };
        let (place, _) = self.visits.insert_full(suspect.object.clone(), visit);
        self.path.push(suspect.object.clone());
        suspects.iter().for_each(|next| self.visit(next, inspect));
        self.path.pop();
        self.left.push(place);
    }

    fn inspection(&self, place: usize) -> &Inspection {
        &self.visits[place].inspection
    }

    fn next(&self, place: usize) -> impl Iterator<Item = usize> {
        let suspects = self.inspection(place).suspects.iter();
        suspects.filter_map(|suspect| self.visits.get_index_of(&suspect.object))
    }

    /// Whether an object is to blame along with what lies beneath it.
    fn shares_blame(&self, place: usize) -> bool {
        let Inspection { shares_blame, suspects, .. } = self.inspection(place);
        let is_last = |next: &Suspect| self.visits[&next.object].inspection.suspects.is_empty();
        *shares_blame
            || suspects.iter().any(|next| next.shared == SharedBlame::Always)
            || (suspects.iter().all(|next| next.shared == SharedBlame::IfLast)
                && suspects.iter().any(is_last))
    }

    /// The places of the objects to blame: where the walk ends, and those that share the blame.
    /// It can end in a loop, and gives the same answer wherever it came into that.
    fn blamed(&self) -> HashSet<usize> {
        let places = 0..self.visits.len();
        let mut blamed: HashSet<_> =
            places.clone().filter(|place| self.shares_blame(*place)).collect();
        let mut graph = DiGraph::<(), (), usize>::default();
        let nodes: Vec<_> = places.clone().map(|_| graph.add_node(())).collect();
        graph.extend_with_edges(
            places
                .flat_map(|from| self.next(from).map(move |to| (from, to)))
                .map(|(from, to)| (nodes[from], nodes[to])),
        );
        for component in kosaraju_scc(&graph) {
            let members: HashSet<_> = component.iter().map(|node| node.index()).collect();
            let is_end =
                members.iter().all(|place| self.next(*place).all(|to| members.contains(&to)));
            if is_end && members.is_disjoint(&blamed) {
                let earliest = |place: &&usize| {
                    let since = self.inspection(**place).since;
                    (
                        since.is_none(),
                        since,
                        self.visits.get_index(**place).map(|(object, _)| object),
                    )
                };
                blamed.extend(members.iter().min_by_key(earliest));
            }
        }
        blamed
    }
}
