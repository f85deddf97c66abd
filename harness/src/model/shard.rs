//! One share of a batch of runs.

use std::{fmt, str::FromStr};

use super::ParseError;

/// One of several equal shares of a list of runs, written `I/N` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// The share that holds every run.
    pub const WHOLE: Self = Self { number: 1, count: 1 };
    /// The most shares that a list can be split into.
    const MOST: usize = 10_000;

    pub fn count(self) -> usize {
        self.count
    }

    /// The share's places in a list of this length. Runs are dealt out in turn, so that a slow
    /// suite's repeats are spread evenly.
    pub fn places(self, length: usize) -> impl Iterator<Item = usize> {
        (self.number - 1..length).step_by(self.count)
    }

    /// All the shares of the same list, this one included.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        (1..=self.count).map(move |number| Self { number, ..self })
    }
}

impl FromStr for Shard {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parts = text
            .split_once('/')
            .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        match parts {
            Some((number, count @ ..=Self::MOST)) if (1..=count).contains(&number) => {
                Ok(Self { number, count })
            }
            _ => Err(ParseError::new(format!(
                "write it as I/N, such as 2/3, with I from 1 to N and N up to {}",
                Self::MOST
            ))),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

super::text_serde!(Shard);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_is_in_exactly_one_shard() {
        for shard in ["1/1", "2/3", "7/7"].map(|text| text.parse::<Shard>().unwrap()) {
            assert!((0..50).all(|index| {
                shard.siblings().filter(|one| one.places(50).any(|place| place == index)).count()
                    == 1
            }));
        }
        assert!(
            ["0/3", "4/3", "1/0", "3", "-1/2"].iter().all(|text| text.parse::<Shard>().is_err())
        );
    }
}
