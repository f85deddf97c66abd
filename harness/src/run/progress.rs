//! How far a request has come.

use crate::journal::Missing;

/// The answer to "is it done?".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    Waiting(Vec<Missing>),
    /// The cluster says no. It may yet relent: a registry's hiccup looks the same.
    Refused(Vec<Missing>),
    /// Somebody else has changed this field of the spec, so it can no longer be done.
    Overruled {
        missing: Box<Missing>,
        field: &'static str,
    },
}

impl From<Vec<Missing>> for Progress {
    fn from(missing: Vec<Missing>) -> Self {
        if missing.is_empty() { Self::Done } else { Self::Waiting(missing) }
    }
}
