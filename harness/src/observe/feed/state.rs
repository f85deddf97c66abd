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
