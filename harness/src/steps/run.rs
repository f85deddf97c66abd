//! `run`: runs one of the user's commands, with the cluster in `$KUBECONFIG`.

mod transcript;
mod words;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use self::transcript::Transcript;
use crate::{
    journal::Action,
    model::{
        HumanDuration, Json, Release, Role,
        process::{self, Child},
    },
    plan::{Checked, Context, Either, NewStep, StepKind, refuse},
    rules::{CelValue, Source},
    run::{Outputs, Step, StepCx, StepError, StepFacts, StepFuture},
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
    cluster: Role,
    /// The program, and then its arguments.
    words: Vec<String>,
    env: BTreeMap<String, String>,
    dir: PathBuf,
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
        let words = words::fill(&spec.command, &spec.env, cx).map_err(|error| error.under(key))?;
        let Some(program) = words.first().filter(|program| !program.is_empty()) else {
            return refuse(key, "there is no command; write a list such as [oc, get, nodes]");
        };
        // After an option, or as a first argument, one of these is more likely a separator or a pattern.
        let syntax = |pair: &[String]| {
            ["&&", "||", "|", ">", ">>", "2>&1"].contains(&&*pair[1])
                && (pair[1].len() > 1 || !pair[0].starts_with('-'))
        };
        if (program.contains(' ') && !program.contains('/')) || words[1..].windows(2).any(syntax) {
            return refuse(
                key,
                "no shell reads this; make each argument an item of the list, or write [sh, -c, SCRIPT]",
            );
        }
        if let Some(name) = spec
            .env
            .keys()
            .find(|name| *name == "KUBECONFIG" || name.is_empty() || name.contains('='))
        {
            return refuse(
                &["env", name],
                "this cannot be set; KUBECONFIG comes from `cluster`, and a name holds no `=`",
            );
        }
        let name = format!("run {}", Path::new(program).file_name().unwrap_or_default().display());
        let command = Command {
            cluster: if spec.cluster.is_some() { cx.role(spec.cluster)? } else { Role::Hub },
            dir: cx.folder.join(spec.dir.unwrap_or(".".into())),
            exit_code: spec.exit_code.unwrap_or(0),
            env: spec.env,
            words,
        };
        let step = NewStep::new(command, name, RUN_TIMEOUT);
        Ok(vec![NewStep { outputs: &["stdout", "stderr"], ..step }])
    }
}

impl Step for Command {
    fn facts(&self) -> StepFacts {
        StepFacts::new(Action::Run, self.cluster)
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("{:?}, with {}", self.words, self.cluster)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.execute(cx).boxed_local()
    }

    fn missing_program(&self) -> Option<&str> {
        self.find_program().is_none().then(|| self.words[0].as_str())
    }
}

impl Command {
    fn find_program(&self) -> Option<PathBuf> {
        process::find_program(&self.words[0], &self.dir, self.env.get("PATH").map(String::as_str))
    }

    async fn execute(&self, cx: &StepCx<'_>) -> Result<Outputs, StepError> {
        let program = &self.words[0];
        let kubeconfig = cx.kubeconfig(self.cluster).await?;
        let cannot = |error: io::Error| {
            let dir = self.dir.display();
            StepError::inconclusive(format!("cannot run `{program}` in {dir}: {error}"))
        };
        let path = self
            .find_program()
            .ok_or_else(|| cannot(io::Error::other("there is no such program")))?;
        let stem = format!("steps/{:02}", cx.id.0 + 1);
        let transcript = |stream: &str| {
            Transcript::new(cx.session.folder.join(format!("{stem}.{stream}"))).map_err(cannot)
        };
        let out = transcript("stdout")?;
        let err = transcript("stderr")?;
        let expression =
            duct::cmd(path, &self.words[1..]).dir(&self.dir).env("KUBECONFIG", kubeconfig.path());
        let expression = self
            .env
            .iter()
            .fold(expression, |expression, (name, value)| expression.env(name, value));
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
