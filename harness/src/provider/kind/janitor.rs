//! Deletes the cluster when the run ends, however it ends.

use std::{
    io::{PipeWriter, Write},
    path::Path,
};

use anyhow::{Context, Result};

/// The script that deletes the cluster. It waits on a pipe, which closes even if uplevel is killed.
/// A `docker run` that was cut short may still bring its container into being, so unless told
/// otherwise it looks a second time.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r idle
sweep() { docker rm --force --volumes "$2"; kind delete cluster --name "$0" --kubeconfig "$1/kubeconfig"; }
sweep "$@"
[ -n "$idle" ] || { sleep 3; sweep "$@"; }
"#;

/// A process that deletes the cluster once uplevel has finished with it, or has died.
pub struct Janitor {
    pipe: PipeWriter,
    script: duct::Handle,
}

impl Janitor {
    /// Starts the script, which waits.
    pub fn start(cluster: &str, donor: &str, folder: &Path) -> Result<Self> {
        let (reader, pipe) = std::io::pipe()?;
        let script = duct::cmd!("sh", "-c", SCRIPT, cluster, folder, donor)
            .env("KIND_EXPERIMENTAL_PROVIDER", "docker")
            .stdin_file(reader)
            .stdout_null()
            .stderr_null()
            .unchecked();
        // A signal to the whole job must not reach it.
        #[cfg(unix)]
        let script = script.before_spawn(|command| {
            std::os::unix::process::CommandExt::process_group(command, 0);
            Ok(())
        });
        Ok(Self { pipe, script: script.start().context("cannot run `sh`")? })
    }

    /// Deletes the cluster now. `idle` says that no container was being started.
    pub async fn sweep(self, idle: bool) {
        let Self { mut pipe, script } = self;
        if idle {
            writeln!(pipe, "idle").ok();
        }
        drop(pipe);
        tokio::task::spawn_blocking(move || script.wait().map(drop)).await.ok();
    }
}
