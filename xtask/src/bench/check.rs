//! Runs of `check` on one file, and what they cost.

use anyhow::{Result, ensure};

use super::{Bench, median};
use crate::{items, read_json};

pub struct Checks {
    file: String,
    broken: &'static str,
    /// In seconds, for each run.
    pub cpu: Vec<f64>,
    pub seconds: Vec<f64>,
    pub megabytes: Vec<f64>,
}

impl Checks {
    /// Of an input that breaks this one rule.
    pub fn new(file: &str, broken: &'static str) -> Self {
        let file = file.to_owned();
        Self { file, broken, cpu: Vec::new(), seconds: Vec::new(), megabytes: Vec::new() }
    }

    pub fn run(&mut self, bench: &Bench) -> Result<()> {
        let folder = format!("{}-{}", self.file, self.cpu.len());
        let command = format!("check ../{} --artifacts {folder}", self.file);
        let ended = bench.uplevel(&command)?.finish()?.exits(&[0, 1])?;
        let result = read_json(&bench.path(&folder).join("result.json"))?;
        ensure!(
            items(&result["findings"]).map(|finding| &finding["rule"]).eq([self.broken])
                && items(&result["doubts"]).next().is_none(),
            "in {}, it did not find the one violation of {} alone:\n{}",
            self.file,
            self.broken,
            ended.said
        );
        self.cpu.push(ended.cpu);
        self.seconds.push(ended.seconds);
        self.megabytes.push(ended.megabytes);
        Ok(())
    }

    pub fn median_cpu(&self) -> f64 {
        median(self.cpu.clone())
    }

    pub fn median_megabytes(&self) -> f64 {
        median(self.megabytes.clone())
    }
}

impl std::fmt::Display for Checks {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { cpu, seconds, megabytes, .. } = self;
        write!(out, "{cpu:.2?} s of CPU in {seconds:.2?} s, and {megabytes:.0?} MB")
    }
}
