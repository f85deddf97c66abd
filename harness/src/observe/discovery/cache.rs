//! What has been learnt of the kinds that one cluster serves.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use tokio::sync::OnceCell;

use crate::model::{GroupKind, Json, KindRef};

/// Discovery documents by path. Each is fetched by itself, so that a group that hangs holds up no
/// other.
pub type Documents = HashMap<String, Arc<OnceCell<Arc<Json>>>>;

/// A cluster's discovery documents, and what they have said of each kind.
#[derive(Default)]
pub struct DiscoveryCache {
    pub(super) documents: Mutex<Documents>,
    /// The platform's kinds that have been seen to be served.
    pub(super) served: Mutex<BTreeSet<GroupKind>>,
    /// The kinds that a server which had finished starting did not serve.
    pub(super) absent: Mutex<BTreeSet<KindRef>>,
}
