//! What inspecting one object yields.

use crate::model::ObjectRef;

/// An object that may be a cause, and is to be inspected next.
pub struct Suspect {
    pub object: ObjectRef,
    /// What was said of it, which is all that is known of an object that the journal lacks.
    pub mention: String,
}

/// The state of one object in words, and the objects that may have caused it.
pub struct Inspection {
    pub says: String,
    pub suspects: Vec<Suspect>,
    pub blame: SharedBlame,
}

/// Whether an object with causes beneath it is to blame as well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedBlame {
    /// Only what lies beneath it is to blame.
    Never,
    /// It is to blame if one of its own suspects is a root cause, as a pool is with its nodes.
    WithRootCause,
    /// It is to blame whatever lies beneath it.
    Always,
}

impl Inspection {
    /// An object that passes all blame on to its suspects, if it has any.
    pub fn new(says: impl ToString, suspects: Vec<Suspect>) -> Self {
        Self { says: says.to_string(), suspects, blame: SharedBlame::Never }
    }

    /// An object at which the chain ends.
    pub fn leaf(says: impl ToString) -> Self {
        Self::new(says, Vec::new())
    }
}
