//! The states between which a feed moves.

use crate::observe::discovery::Resource;

/// What a feed does next.
pub enum FeedState {
    /// Lists the kind, and recovers what was missed.
    List,
    /// Watches the kind, which is served here.
    Watch(Resource),
    /// Does nothing until it is woken.
    Idle,
    /// Has given the kind up, but tries it again from time to time.
    Down,
}

/// Why a watch ended, if it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchEnd {
    /// Its time was up.
    Expired,
    /// The server closed it before its time, as it does when it stops or reloads a CRD.
    Closed,
    /// The server should have closed it and has not, so its connection may be dead.
    Overran,
    /// The kind is to be listed again.
    Refreshed,
}
