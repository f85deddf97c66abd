//! The states between which a feed moves.

use crate::observe::discovery::Resource;

/// What a feed does next.
pub enum FeedState {
    /// Lists the kind, and recovers what was missed.
    List,
    /// Watches the kind, which is served here.
    Watch(Resource),
    /// The same, for only as long as it takes the server to say how far the kind has got.
    ShortWatch(Resource),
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
    /// A mark wants a short watch in its place.
    Hastened,
    /// The kind is to be listed again.
    Refreshed,
}
