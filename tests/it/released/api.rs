//! The public Rust items. This stops compiling if one is removed, or changes its signature.

use std::{
    ffi::OsString,
    fmt::{Debug, Display},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use uplevel::{Outcome, Run, Sandbox, StepContext, Verdict};

#[test]
fn functions_keep_their_signatures() {
    let _: fn(Vec<OsString>) -> ExitCode = uplevel::main;
    let _: fn(std::env::ArgsOs) -> ExitCode = uplevel::main;

    type Vars<'a> = &'a [(&'a str, &'a str)];
    let _: fn(&str, Vars) -> Result<Sandbox> = Sandbox::start;
    let _: fn(&Sandbox) -> &Path = Sandbox::kubeconfig;
    let _: for<'a> fn(&'a mut Sandbox, &str) -> Run<'a> = Sandbox::suite;

    type Step = fn(&StepContext) -> Result<()>;
    let _: fn(Run<'static>, &str, &str) -> Run<'static> = Run::set;
    let _: fn(Run<'static>, PathBuf) -> Run<'static> = Run::artifacts;
    let _: fn(Run<'static>, &'static str) -> Run<'static> = Run::artifacts;
    let _: fn(Run<'static>, &str, Step) -> Run<'static> = Run::step;
    let _: fn(Run<'static>) -> Result<Outcome> = Run::run;

    let _: fn(&Outcome) -> Verdict = Outcome::verdict;
    let _: fn(&Outcome) -> Vec<String> = Outcome::blame;
    let _: fn(&Outcome) -> &Path = Outcome::folder;

    let _: fn(&StepContext) -> &Path = StepContext::kubeconfig;
    let _: fn(&StepContext) -> Option<&Path> = StepContext::hosted_kubeconfig;
    let _: fn(&StepContext, &str) -> Option<String> = StepContext::var;
}

#[test]
fn types_keep_their_traits() {
    fn sendable<T: Send>() {}
    fn shareable<T: Send + Sync + Debug>() {}
    fn printable<T: Debug + Display>() {}
    fn plain_data<T: Copy + Eq + Serialize + DeserializeOwned>() {}
    sendable::<Sandbox>();
    sendable::<Run<'static>>();
    sendable::<Outcome>();
    shareable::<StepContext>();
    shareable::<Verdict>();
    printable::<Outcome>();
    printable::<Verdict>();
    plain_data::<Verdict>();
}

#[test]
fn there_are_four_verdicts() {
    for verdict in [Verdict::Passed, Verdict::Failed, Verdict::Inconclusive, Verdict::Interrupted] {
        // A user's `match` needs no catch-all arm.
        let word = match verdict {
            Verdict::Passed => "passed",
            Verdict::Failed => "failed",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Interrupted => "interrupted",
        };
        assert_eq!(verdict.to_string(), word);
        assert_eq!(serde_json::to_value(verdict).unwrap(), word);
    }
}
