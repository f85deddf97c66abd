//! The order in which a plan's steps run.

use crate::{journal::StepId, model::HumanDuration};

/// A tree of steps. `G` is the test of an `if`.
#[derive(Clone, Debug)]
pub enum Flow<G> {
    Step(StepId),
    Sequence(Vec<Self>),
    Parallel(Vec<Self>),
    /// The second runs once the first has begun, however that ends.
    Finally(Box<[Self; 2]>),
    If(Box<G>, Box<Self>),
    /// One time limit for all of it.
    Within(HumanDuration, Box<Self>),
}

impl<G> Flow<G> {
    /// The flows directly inside it.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Step(_) => &[],
            Self::Sequence(parts) | Self::Parallel(parts) => parts,
            Self::Finally(parts) => &parts[..],
            Self::If(_, inner) | Self::Within(_, inner) => std::slice::from_ref(inner),
        }
    }

    /// Every step in it, in the order of writing.
    pub fn steps(&self) -> Vec<StepId> {
        match self {
            Self::Step(id) => vec![*id],
            _ => self.parts().iter().flat_map(Self::steps).collect(),
        }
    }

    /// The steps of every part, however deep, that `pick` picks.
    pub fn steps_where(&self, pick: fn(&Self) -> Option<&Self>) -> Vec<StepId> {
        let deeper = self.parts().iter().flat_map(|part| part.steps_where(pick));
        pick(self).into_iter().flat_map(Self::steps).chain(deeper).collect()
    }
}
