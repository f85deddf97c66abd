//! The CPU that one change on a hub costs, with few hosted clusters and with many.

use anyhow::Result;

use super::{
    Bench, Findings,
    check::Checks,
    inputs::{Hub, files},
};

/// A stream and the start of the same stream, so that the cost of the first state cancels out.
struct Pair {
    clusters: usize,
    runs: [(files::Stream, Checks); 2],
}

impl Pair {
    fn write(bench: &Bench, clusters: usize) -> Result<Self> {
        // Even the short one is long enough to be checked as it is read, which takes 512 changes.
        let [few, many] = bench.size([1_000, 31_000], [20, 80]);
        let write = |file: String, changes| -> Result<_> {
            let stream = files::stream(&bench.input(&file), Hub::recorded(clusters), changes)?;
            let checks = Checks::new(&file, stream.broken);
            Ok((stream, checks))
        };
        let short = write(format!("hub-{clusters}-short.json"), few)?;
        Ok(Self { clusters, runs: [short, write(format!("hub-{clusters}.json"), many)?] })
    }

    /// States every run, and returns the cost of a change in milliseconds.
    fn cost(&self, found: &mut Findings) -> f64 {
        let clusters = self.clusters;
        for (files::Stream { objects, changes, .. }, checks) in &self.runs {
            found.figure(format!(
                "{clusters} hosted clusters, {changes} changes to {objects} objects: {checks}"
            ));
        }
        let [(few, short), (many, long)] = &self.runs;
        1e3 * (long.median_cpu() - short.median_cpu()) / (many.changes - few.changes) as f64
    }
}

pub fn run(bench: &Bench) -> Result<Findings> {
    let [few, many] = bench.size([50, 500], [2, 4]);
    let mut pairs = [Pair::write(bench, few)?, Pair::write(bench, many)?];
    for _ in 0..bench.size(3, 1) {
        for (_, checks) in pairs.iter_mut().flat_map(|pair| &mut pair.runs) {
            checks.run(bench)?;
        }
    }
    let mut found = Findings::default();
    let [small, large] = pairs.map(|pair| pair.cost(&mut found));
    found.figure(format!(
        "one change: {small:.3} ms at {few} and {large:.3} ms at {many}, which is {:.2} times as much",
        large / small
    ));
    found.target(&format!("at most 1.5 times the CPU at {many} as at {few}"), large <= 1.5 * small);
    found.target("under 1 ms", large < 1.0);
    Ok(found)
}
