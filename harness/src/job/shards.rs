//! Tells which shards are of one batch, and which are missing from it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use chrono::TimeDelta;

use crate::analysis::Batch;

/// Shards that were given no name are of one batch if they began within this time of the first.
const ONE_NIGHT: TimeDelta = TimeDelta::hours(12);

/// One shard's batch.json, and the folder that holds it.
pub struct FoundShard {
    pub batch: Batch,
    pub folder: PathBuf,
}

/// Sorts shards into their batches.
pub fn batches(mut found: Vec<FoundShard>) -> Vec<Vec<FoundShard>> {
    found.sort_by_key(|one| one.batch.started);
    let mut commands = BTreeMap::<_, Vec<Vec<FoundShard>>>::new();
    for one in found {
        let Batch { id, command, shard, started, .. } = &one.batch;
        let nights =
            commands.entry((command.as_ref().unwrap_or(id).clone(), shard.count())).or_default();
        let is_its_night = |night: &&mut Vec<FoundShard>| {
            let times = started.zip(night[0].batch.started).filter(|_| command.is_some());
            times.is_none_or(|(own, first)| own - first < ONE_NIGHT)
        };
        match nights.last_mut().filter(is_its_night) {
            Some(night) => night.push(one),
            None => nights.push(vec![one]),
        }
    }
    commands.into_values().flatten().collect()
}

/// A sentence on each shard that a batch lacks, or may lack.
pub fn missing(shards: &[FoundShard]) -> Vec<String> {
    let whole = &shards[0].batch;
    // A shard that was downloaded twice began only once.
    let mut attempts = BTreeMap::<_, BTreeSet<_>>::new();
    for one in shards {
        attempts.entry(one.batch.shard).or_default().insert(one.batch.started);
    }
    let most = attempts.values().map(BTreeSet::len).max().unwrap_or_default();
    let lack = |shard| match attempts.get(&shard).map(BTreeSet::len) {
        None => {
            let runs: Vec<_> = whole.runs_of(shard).map(|(_, name)| name).collect();
            let runs = if runs.is_empty() { "none".into() } else { runs.join(", ") };
            Some(format!("shard {shard} of batch {} is missing, with its runs: {runs}", whole.id))
        }
        Some(count) if count < most && whole.command.is_some() => Some(format!(
            "shard {shard} of batch {} may be missing: there are {most} attempts at another shard, and {count} at this one; give each batch its own --batch NAME, which tells a retry from another batch",
            whole.id
        )),
        Some(_) => None,
    };
    whole.shard.siblings().filter_map(lack).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::model::Time;

    /// Each shard is its number of two, the minute at which it began, and the name of its batch.
    #[rstest]
    #[case::across_midnight(&[(1, -1, ""), (2, 1, "")], &[])]
    #[case::one_from_each_night(&[(1, 0, ""), (2, 1440, "")], &["2/2", "1/2"])]
    #[case::the_second_night_lacks_one(&[(1, 0, ""), (2, 0, ""), (1, 1440, "")], &["2/2"])]
    #[case::twice_in_an_hour(&[(1, 0, ""), (2, 0, ""), (1, 30, "")], &["2/2"])]
    #[case::downloaded_twice(&[(1, 0, ""), (1, 0, ""), (2, 0, "")], &[])]
    #[case::a_retry_next_day(&[(1, 0, "a"), (2, 0, "a"), (1, 1440, "a")], &[])]
    #[case::two_names(&[(1, 0, "a"), (2, 0, "b")], &["2/2", "1/2"])]
    fn a_missing_shard_is_noticed(#[case] shards: &[(u8, i64, &str)], #[case] lacking: &[&str]) {
        let found = |(number, minute, name): &(u8, i64, &str)| FoundShard {
            batch: Batch {
                id: format!("id{name}"),
                started: Some(Time::default() + TimeDelta::minutes(*minute)),
                command: name.is_empty().then(|| "command".into()),
                shard: format!("{number}/2").parse().unwrap(),
                runs: vec!["first".into(), "second".into()],
            },
            folder: PathBuf::new(),
        };
        let batches = batches(shards.iter().map(found).collect());
        let said: Vec<_> = batches.iter().flat_map(|batch| missing(batch)).collect();
        assert_eq!(said.iter().map(|one| &one[6..9]).collect::<Vec<_>>(), lacking);
    }
}
