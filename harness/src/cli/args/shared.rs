//! The arguments that several commands share.

use std::path::PathBuf;

use clap::Args;

use crate::{
    job::{ClusterAccess, JudgingSpec},
    journal::HostedChoice,
    model::Selector,
    plan::RuleFiles,
    signals::PrometheusChoice,
};

/// An argument's value that is not written in the form which it must have.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("write it as KEY=VALUE")]
    Setting,
    #[error("write it as NAME=FILE, with the HostedCluster's name")]
    NamedFile,
    #[error("write it like 2025-07-01T08:40:00Z")]
    Time,
}

pub fn setting(text: &str) -> Result<(String, String), ValueError> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or(ValueError::Setting)
}

#[derive(Args)]
pub struct VariableArgs {
    /// Set a variable
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    pub pairs: Vec<(String, String)>,
}

#[derive(Args)]
pub struct JudgingArgs {
    /// Add these rules to the built-in ones. `strict` adds the standard of OpenShift's own CI
    #[arg(long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Use these rules in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    pub only_rules: Vec<PathBuf>,
    /// Read alerts and metrics from this server, or from `none` [default: the cluster's own]
    #[arg(long, value_name = "URL")]
    pub prometheus: Option<String>,
    /// The folder to write to [default: $ARTIFACT_DIR, $ARTIFACTS, or a new one under artifacts/]
    #[arg(long, value_name = "DIR")]
    pub artifacts: Option<PathBuf>,
}

impl JudgingArgs {
    pub fn files(&self) -> RuleFiles {
        RuleFiles { added: self.rules.clone(), only: self.only_rules.clone() }
    }

    /// `--prometheus` as the variable that it stands for.
    pub fn setting(&self) -> Option<(String, String)> {
        self.prometheus.clone().map(|url| (PrometheusChoice::VARIABLE.into(), url))
    }

    pub fn spec(self, mut settings: VariableArgs) -> JudgingSpec {
        settings.pairs.extend(self.setting());
        JudgingSpec { rules: self.files(), settings: settings.pairs, artifacts: self.artifacts }
    }
}

#[derive(Args)]
pub struct AccessArgs {
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    pub context: Option<String>,
    /// Reach a hosted cluster with this kubeconfig, in place of its Secret
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, requires = "kubeconfig")]
    pub guest_kubeconfig: Vec<(String, PathBuf)>,
}

impl AccessArgs {
    pub fn spec(self, kubeconfig: PathBuf) -> ClusterAccess {
        ClusterAccess {
            kubeconfig,
            context: self.context,
            guest_kubeconfigs: self.guest_kubeconfig,
        }
    }
}

#[derive(Args)]
pub struct HostedArgs {
    /// Connect to this hosted cluster, and to no others but those named or selected [default: all]
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_delimiter = ',', requires = "kubeconfig")]
    pub hosted_cluster: Vec<String>,
    /// Connect to the hosted clusters whose HostedClusters have these labels
    #[arg(long, value_name = "SELECTOR", requires = "kubeconfig")]
    pub hosted_selector: Option<Selector>,
    /// Connect to no hosted cluster, and judge each by what the hub says of it
    #[arg(long, conflicts_with_all = ["hosted_cluster", "hosted_selector"], requires = "kubeconfig")]
    pub no_hosted_clusters: bool,
}

impl HostedArgs {
    pub fn choice(self) -> HostedChoice {
        match (self.hosted_cluster, self.hosted_selector) {
            (names, None) if names.is_empty() && !self.no_hosted_clusters => HostedChoice::All,
            (names, selector) => HostedChoice::Only { names, selector },
        }
    }
}

fn named_file(text: &str) -> Result<(String, PathBuf), ValueError> {
    let (name, file) = text.split_once('=').ok_or(ValueError::NamedFile)?;
    Ok((name.to_owned(), file.into()))
}
