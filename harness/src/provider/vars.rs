//! Reads the variables that more than one provider has.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use crate::plan::Draft;

/// Reads a variable that is a number of things, and refuses one outside the range.
pub fn count(draft: &Draft, key: &str, range: RangeInclusive<usize>) -> Result<usize> {
    let count = draft.parse(key)?;
    ensure!(
        range.contains(&count),
        "{key}={count}: choose from {} to {}",
        range.start(),
        range.end()
    );
    Ok(count)
}
