//! `run`: runs one of the user's commands, with the cluster in `$KUBECONFIG`.

use std::collections::BTreeMap;

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::words;
use crate::{
    journal::Action,
    model::{HumanDuration, Json, Release, Role, process::Child},
    plan::{Checked, Context, Either, NewStep, StepKind},
    rules::{CelValue, Source},
    run::{Outputs, Program, Step, StepCx, StepError, StepFacts, StepFuture, Transcript},
};

/// The default limit of the user's own code.
pub const RUN_TIMEOUT: HumanDuration = HumanDuration::minutes(10);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RunSpec {
    cluster: Option<Role>,
    /// The program and its arguments. No shell reads them.
    command: Vec<Source>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Where to run it. The default is the suite's folder.
    dir: Option<String>,
    /// The exit code that passes. The default is 0.
    exit_code: Option<i32>,
}

/// A command, with its variables filled in.
#[derive(Debug)]
pub struct Command {
    program: Program,
    exit_code: i32,
}

impl StepKind for Command {
    type Spec = Either<Vec<Source>, RunSpec>;

    const KEY: &'static str = "run";
    const ABOUT: Option<&'static str> = Some("Run a command, with the cluster in $KUBECONFIG.");
    const IF_TEXT: Option<&'static str> =
        Some("a command is a list; write it like [oc, get, nodes]");

    fn check(written: Self::Spec, cx: &Context) -> Checked<Vec<NewStep>> {
        let (spec, key): (_, &[&str]) = match written {
            Either::Short(command) => (RunSpec { command, ..RunSpec::default() }, &[]),
            Either::Long(spec) => (spec, &["command"]),
        };
        let program = Program {
            cluster: if spec.cluster.is_some() { cx.role(spec.cluster)? } else { Role::Hub },
            dir: cx.folder.join(spec.dir.unwrap_or(".".into())),
            ..words::program(&spec.command, key, spec.env, cx)?
        };
        let name = format!("run {}", program.short_name());
        let command = Command { program, exit_code: spec.exit_code.unwrap_or(0) };
        let step = NewStep::new(command, name, RUN_TIMEOUT);
        Ok(vec![NewStep { outputs: &["stdout", "stderr"], ..step }])
    }
}

impl Step for Command {
    fn facts(&self) -> StepFacts {
        StepFacts::new(Action::Run, self.program.cluster)
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("{:?}, with {}", self.program.words, self.program.cluster)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.execute(cx).boxed_local()
    }

    fn missing_program(&self) -> Option<&str> {
        self.program.missing()
    }
}

impl Command {
    async fn execute(&self, cx: &StepCx<'_>) -> Result<Outputs, StepError> {
        let program = self.program.name();
        let kubeconfig = cx.kubeconfig(self.program.cluster).await?;
        let cannot = |error| self.program.cannot(error);
        let expression = self.program.expression(&[], kubeconfig.path()).map_err(cannot)?;
        let stem = Program::stem(cx.id);
        let transcript = |stream: &str| {
            Transcript::new(cx.session.folder.join(format!("{stem}.{stream}"))).map_err(cannot)
        };
        let out = transcript("stdout")?;
        let err = transcript("stderr")?;
        let expression =
            expression.stdin_null().stdout_path(out.raw.path()).stderr_path(err.raw.path());
        let child = Child::start(&expression).map_err(cannot)?;
        cx.session.console.status(&format!("running {program}"));
        let ended = cx.supervise(Vec::new(), child.wait()).await;
        drop(child);
        let last = [err.keep().map_err(cannot)?, out.keep().map_err(cannot)?]
            .into_iter()
            .find(|line| !line.is_empty());
        let said = last.map_or(String::new(), |line| {
            format!("; it last said: {line} (all of it is in {stem}.*)")
        });
        let status = ended
            .map_err(|error| StepError { message: format!("{error}{said}"), ..error })?
            .map_err(cannot)?;
        if status.code() != Some(self.exit_code) {
            let what = format!("`{program}` ended with {status}, not {}{said}", self.exit_code);
            return Err(StepError::failed(what, Vec::new()));
        }
        let value = |text: String| CelValue::from(&Json::from(text));
        let stdout = out.text().map(value).map_err(cannot)?;
        let stderr = err.text().map(value).map_err(cannot)?;
        Ok(Outputs { values: vec![("stdout", stdout), ("stderr", stderr)], watched: false })
    }
}
