//! A Helm release, through the user's own `helm`. Nothing here reads or keeps a release's values.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    analysis::{ChangedField, differences},
    journal::{Fields, Missing, Object},
    model::{HumanDuration, Json, ObjectRef, kinds, yaml},
    observe::scrub_output,
    run::{Program, ReadCx, StepError},
};

/// A release, and the chart that it is to have.
#[derive(Debug)]
pub struct Helm {
    /// `helm`, with no arguments.
    pub program: Program,
    pub namespace: String,
    pub release: String,
    /// The chart, with any options that say where it is and which version.
    pub chart: Vec<String>,
    /// The options that give values.
    pub values: Vec<String>,
}

/// One line of `helm history`.
#[derive(Debug, Deserialize)]
pub struct Revision {
    pub revision: i64,
    pub status: Status,
    /// The chart's name and version, with a hyphen between them.
    pub chart: String,
}

/// The state of a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Failed,
    #[serde(
        alias = "pending-install",
        alias = "pending-upgrade",
        alias = "pending-rollback",
        alias = "uninstalling"
    )]
    Pending,
    #[serde(other)]
    Inactive,
}

impl Revision {
    /// Its state, to read after the release's name.
    pub fn describe(&self) -> String {
        let Self { revision, chart, .. } = self;
        match self.status {
            Status::Deployed => format!("has {chart} deployed as revision {revision}"),
            Status::Failed => format!("has failed at revision {revision}, of {chart}"),
            Status::Pending => format!(
                "is pending at revision {revision}, so Helm refuses other upgrades; if no helm is at work on it, use `helm rollback`"
            ),
            Status::Inactive => format!("is not deployed at revision {revision}"),
        }
    }
}

impl Helm {
    fn with<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Program {
        let mut program = self.program.clone();
        program.words.extend(words.into_iter().map(str::to_owned));
        program
    }

    /// The command that installs or upgrades it, and gives each hook this long.
    pub fn upgrade(&self, hook_limit: HumanDuration) -> Program {
        let limit = format!("--timeout={}s", hook_limit.duration().as_secs().max(1));
        let own = [
            "upgrade",
            "--install",
            "--create-namespace",
            "--namespace",
            &self.namespace,
            &limit,
            &self.release,
        ];
        self.with(own.into_iter().chain(self.chart.iter().chain(&self.values).map(String::as_str)))
    }

    /// Its latest revision, or `None` if there is no such release.
    pub async fn latest(&self, cx: ReadCx<'_>) -> Result<Option<Revision>, StepError> {
        let words =
            ["history", &self.release, "--namespace", &self.namespace, "--max=1", "--output=json"];
        let answer = self.with(words).ask(cx).await?;
        if !answer.succeeded && answer.stderr.contains("release: not found") {
            return Ok(None);
        }
        let revisions = serde_json::from_str::<Vec<Revision>>(&answer.stdout);
        let unread = |_| {
            StepError::inconclusive(format!(
                "`helm history` failed: {}",
                error_in(&scrub_output(&answer.stderr))
            ))
        };
        Ok(revisions.map_err(unread)?.pop())
    }

    /// Whether Helm made an object as part of the release.
    pub fn owns(&self, object: &Object) -> bool {
        object.annotation("meta.helm.sh/release-name") == self.release
            && object.annotation("meta.helm.sh/release-namespace") == self.namespace
    }

    /// The CRDs in the chart's `crds/` that the cluster does not have as they are there.
    pub async fn stale_crds(&self, cx: ReadCx<'_>) -> Result<Vec<Missing>, StepError> {
        let answer = self
            .with(["show", "crds"].into_iter().chain(self.chart.iter().map(String::as_str)))
            .ask(cx)
            .await?;
        let unread = |why: String| {
            StepError::inconclusive(format!(
                "`helm show crds` failed: {why}; to go on without it, `allow: [stale-crds]`"
            ))
        };
        if !answer.succeeded {
            return Err(unread(error_in(&scrub_output(&answer.stderr))));
        }
        // Helm 3 may put nothing between two files, and so repeat a key.
        let text = answer.stdout.replace(
            "\napiVersion: apiextensions.k8s.io/",
            "\n---\napiVersion: apiextensions.k8s.io/",
        );
        let documents = yaml::documents(&answer.stdout)
            .or_else(|_| yaml::documents(&text))
            .map_err(|why| unread(why.to_string()))?;
        let (api, cluster) =
            (cx.api(self.program.cluster)?, cx.inventory.name(self.program.cluster));
        let mut stale = Vec::new();
        for wanted in documents.iter().filter(|one| one["kind"] == *kinds::CRD.kind) {
            let at = ObjectRef::new(&cluster, &kinds::CRD, "", wanted.text("metadata.name"));
            let lack = match cx.retry(|| api.get_raw(&at)).await {
                Ok(live) => {
                    first_lack(&live, wanted).map(|path| format!("lacks the chart's {path}"))
                }
                Err(error) if error.code() == Some(404) => Some("is not there".into()),
                Err(error) => {
                    return Err(StepError::inconclusive(format!("cannot read {at}: {error}")));
                }
            };
            let remedy = "Helm upgrades nothing in crds/, so `apply` that folder first";
            stale
                .extend(lack.map(|lack| Missing { object: at, what: format!("{lack}; {remedy}") }));
        }
        Ok(stale)
    }
}

/// The first field of a chart's CRD that the cluster's has otherwise.
fn first_lack(live: &Json, wanted: &Value) -> Option<String> {
    // The server drops what is empty, and writes numbers in its own way.
    let matters = |ChangedField { path, was, now }: &ChangedField| {
        let number = |text: &Option<String>| text.as_ref()?.parse::<f64>().ok();
        now.as_deref().is_some_and(|now| !["", "false", "[]", "{}"].contains(&now))
            && !path.ends_with(".description")
            && (number(now).is_none() || number(now) != number(was))
    };
    let found = differences(live.at("spec.versions"), &wanted.at("spec.versions").into());
    found.into_iter().find(matters).map(|field| {
        format!(
            "spec.versions{}",
            field.path.replace("schema.openAPIV3Schema.", "").replace("properties.", "")
        )
    })
}

/// The error with which Helm's output ends, on one line.
pub fn error_in(stderr: &str) -> String {
    let start = stderr
        .match_indices("Error: ")
        .map(|(at, _)| at)
        .find(|at| *at == 0 || stderr[..*at].ends_with('\n'));
    let error = stderr[start.unwrap_or_default()..].trim_start_matches("Error: ");
    error.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(1000).collect()
}

/// The API server's warnings of deprecated APIs, as Helm passes them on.
pub fn deprecations(stderr: &str) -> indexmap::IndexSet<&str> {
    static WARNING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[\w./-]+ \w+ is deprecated[^"\n]*"#).expect("the pattern is valid")
    });
    WARNING
        .find_iter(stderr)
        .map(|found| found.as_str())
        .filter(|text| text.contains("/v"))
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"size": {"type": "integer", "minimum": 1.0, "nullable": false, "description": "new"}}), None)]
    #[case(json!({}), None)]
    #[case(json!({"size": {"type": "string"}}), Some("spec.versions[v1].size.type"))]
    #[case(json!({"colour": {"type": "string"}}), Some("spec.versions[v1].colour.type"))]
    fn a_crd_is_stale_only_where_the_chart_s_would_serve_otherwise(
        #[case] fields: Value,
        #[case] lack: Option<&str>,
    ) {
        let crd = |fields| json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"properties": fields}}}]}});
        let live = crd(json!({"size": {"type": "integer", "minimum": 1}}));
        assert_eq!(first_lack(&live.into(), &crd(fields)).as_deref(), lack);
    }

    #[test]
    fn helm_s_output_gives_its_error_and_the_server_s_warnings() {
        let warning = "example.com/v1beta3 Flow is deprecated in v1.29+, unavailable in v1.32+";
        let stderr = format!(
            "I0101 warnings.go:110] \"Warning: {warning}\"\nError: hooks failed:\n\t* Error: job a failed\n"
        );
        assert_eq!(error_in(&stderr), "hooks failed: * Error: job a failed");
        assert_eq!(Vec::from_iter(deprecations(&stderr)), [warning]);
    }
}
