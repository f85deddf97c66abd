//! The caches that make judging quick, and the one switch for them all. None may change a result,
//! which `stories/thorough.rs` checks against a judge that has them off.

/// Whether the judge and its expressions may skip work, and reuse earlier results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Caching {
    #[default]
    On,
    #[cfg(test)]
    Off,
}

impl Caching {
    pub fn is_on(self) -> bool {
        self == Self::On
    }
}

/// One way in which work is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cache {
    /// A rule is not evaluated on a change to its own object that is outside its footprint.
    OwnFootprint,
    /// Nor is it on such a change to an object that it binds.
    BindingFootprint,
    /// Only the fields that some rule sees are converted for CEL.
    Projection,
    /// A version that no rule can tell from the last one keeps that one's CEL value.
    UnchangedValue,
    /// A binding's list is kept until an object of its kind and namespace changes.
    List,
    /// A list is looked up by a selector's labels or a join's key, and depends only on those objects.
    Index,
    /// A loop's result is kept while it reads the very same values.
    Loop,
    /// A loop over a long list is evaluated again only for the items that are new.
    LoopItem,
    /// An expression is evaluated straight from JSON, without `cel`.
    Direct,
    /// Such an `all` or `exists` that reads only a list's items is answered once for that list.
    LoopAnswer,
    /// A regular expression is compiled once.
    Pattern,
}

#[cfg(test)]
thread_local! {
    /// The caches that this thread has used.
    static USED: std::cell::RefCell<std::collections::BTreeSet<Cache>> = Default::default();
}

impl Cache {
    /// Every cache, in order.
    #[cfg(test)]
    pub const ALL: [Self; 11] = [
        Self::OwnFootprint,
        Self::BindingFootprint,
        Self::Projection,
        Self::UnchangedValue,
        Self::List,
        Self::Index,
        Self::Loop,
        Self::LoopItem,
        Self::Direct,
        Self::LoopAnswer,
        Self::Pattern,
    ];

    /// Records that this cache has just saved work. It does nothing outside tests.
    pub fn note_use(self) {
        #[cfg(test)]
        USED.with_borrow_mut(|used| used.insert(self));
    }

    /// The caches that this thread has used since the last call.
    #[cfg(test)]
    pub fn take_used() -> std::collections::BTreeSet<Self> {
        USED.take()
    }
}
