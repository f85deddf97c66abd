//! What follows each command's flags in `--help`.

macro_rules! judged {
    ($examples:literal) => {
        concat!($examples, "\n\nExit codes: 0 passed, 1 failed, 2 bad usage or input, 3 inconclusive, 130 interrupted.")
    };
}

/// The end of `uplevel --help`.
pub const UPLEVEL: &str = judged!(
    "Examples:
  uplevel e2e --profile hypershift
  uplevel check must-gather.tar.gz
  uplevel doctor"
);

/// The end of `uplevel e2e --help`.
pub const E2E: &str = judged!(
    "Examples:
  uplevel e2e --profile hypershift --fault pdb-blocks-drain
  uplevel e2e --profile kind --suite tests/upgrade.yaml
  uplevel e2e --profile openshift --kubeconfig lab.kubeconfig --to 4.19.5 --dry-run
  uplevel e2e --profile openshift --fault operator-flaps@0.4 --repeat 16 --jobs 2
  uplevel e2e --profile nightly.yaml --shard 2/3 --artifacts shard-2"
);

/// The end of `uplevel up --help`.
pub const UP: &str = "Example:
  uplevel up --profile hypershift --kubeconfig-out hub.kubeconfig";

/// The end of `uplevel watch --help`.
pub const WATCH: &str = judged!(
    "Examples:
  uplevel watch --kubeconfig hub.kubeconfig --until settled --for 3h
  uplevel watch --kubeconfig hub.kubeconfig --rules ours.yaml"
);

/// The end of `uplevel resume --help`.
pub const RESUME: &str = judged!(
    "Example:
  uplevel resume artifacts/lab"
);

/// The end of `uplevel check --help`.
pub const CHECK: &str = judged!(
    "Examples:
  uplevel check must-gather.tar.gz
  uplevel check artifacts/lab --rules ours.yaml
  uplevel check --kubeconfig hub.kubeconfig"
);

/// The end of `uplevel report --help`.
pub const REPORT: &str = judged!(
    "Examples:
  uplevel report artifacts/lab
  uplevel report shard-1 shard-2 shard-3 --artifacts merged"
);

/// The end of `uplevel lint --help`.
pub const LINT: &str = "Example:
  uplevel lint suites/shop.yaml --profile openshift";

/// The end of `uplevel doctor --help`.
pub const DOCTOR: &str = "Examples:
  uplevel doctor kind
  uplevel doctor kubeconfig --kubeconfig hub.kubeconfig";

/// The end of `uplevel completions --help`.
pub const COMPLETIONS: &str = "Examples:
  uplevel completions bash >~/.local/share/bash-completion/completions/uplevel
  uplevel completions zsh >~/.zfunc/_uplevel
  uplevel completions fish >~/.config/fish/completions/uplevel.fish";

/// The end of `uplevel preflight --help`.
pub const PREFLIGHT: &str = "Examples:
  uplevel preflight --to 4.19.5 --kubeconfig prod.kubeconfig
  uplevel preflight --to 4.19.5 must-gather.tar.gz
  uplevel preflight --to 4.19.5 --kubeconfig hub.kubeconfig --for HostedCluster/clusters/shop

Exit codes: 0 ready, 1 blocked, 2 bad usage or input, 3 could not tell.";

/// The end of `uplevel compare --help`.
pub const COMPARE: &str = "Examples:
  uplevel compare nightly/last-week nightly/this-week
  uplevel compare --state fresh-install upgraded

Exit codes: 0 no worse, 1 worse, 2 bad usage or input, 3 could not tell.";
