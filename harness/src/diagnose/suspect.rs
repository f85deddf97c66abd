//! What diagnosis works out about one object.

use crate::{
    model::{ObjectRef, Time},
    rules::SharedBlame,
};

/// Whether an object is unwell, and since when.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The place of the health entry whose `unwell` holds.
    pub entry: Option<usize>,
    /// Whether that is so, or a link that propagates leads to an unwell object.
    pub unwell: bool,
    pub since: Option<Time>,
    /// What could not be read or evaluated on the way.
    pub notes: Vec<String>,
}

/// An object that may be a cause, and is to be inspected next.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub object: ObjectRef,
    /// All that is known of it if the journal lacks it.
    pub mention: String,
    /// Whether it is known not to exist.
    pub absent: bool,
    /// Whether the object that led to it is to blame as well.
    pub shared: SharedBlame,
}

impl Suspect {
    pub fn new(object: ObjectRef) -> Self {
        Self { object, mention: String::new(), absent: false, shared: SharedBlame::Never }
    }

    /// An object that something needs, and that does not exist.
    pub fn absent(object: ObjectRef) -> Self {
        Self { mention: "does not exist".into(), absent: true, ..Self::new(object) }
    }
}

/// The state of one object in words, and the objects that may have caused it.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub says: String,
    /// The Warning Event that explains it, as its reason and its message.
    pub event: Option<(String, String)>,
    pub remedy: Option<String>,
    /// When its own trouble began. One that only suffers has no such time.
    pub since: Option<Time>,
    /// Whether it is to blame whatever lies beneath it.
    pub shares_blame: bool,
    pub suspects: Vec<Suspect>,
}
