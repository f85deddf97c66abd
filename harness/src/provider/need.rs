//! What `doctor` learns of a provider.

/// Something that a provider needs.
pub enum Need {
    /// What there is of it.
    Met(String),
    /// What is lacking, and what to do about it.
    Unmet(String),
}
