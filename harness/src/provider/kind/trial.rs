//! Tries whether the engine can start a container with a node's privileges.

use anyhow::{Result, bail};

use super::{
    cluster::NODE_OPTIONS,
    shell::{CommandError, Shell},
};

/// A tar archive with nothing in it is this many zeros.
const EMPTY_ARCHIVE_BYTES: usize = 1024;
/// Where `--init` mounts the engine's own static program.
const INIT: &str = "/sbin/docker-init";

/// Starts such a container, removes it, and says what that showed. Its image is empty and its
/// program is the engine's, so nothing is downloaded.
pub async fn start_container(shell: &Shell) -> Result<&'static str> {
    let image = format!("uplevel-doctor-{:06x}", fastrand::u32(..1 << 24));
    let archive = "\0".repeat(EMPTY_ARCHIVE_BYTES);
    if let Err(error) = shell.docker("import -").arg(&image).given(archive).run().await {
        bail!("Docker cannot store an image: {}", CommandError::words_of(&error));
    }
    let run = format!("run --rm --pull never --init {NODE_OPTIONS} {image} {INIT} --version");
    let ran = shell.docker(&run).run().await;
    shell.docker("image rm --force").arg(&image).run().await.ok();
    let Err(error) = ran else { return Ok("a privileged container starts") };
    let words = CommandError::words_of(&error);
    // kind itself does without it.
    if words.contains("docker-init") {
        return Ok("no container was tried, since the engine lacks docker-init to run in it");
    }
    bail!(
        "Docker cannot start a privileged container, which each node is: {words}{}",
        remedy(&words)
    )
}

/// What to add to an engine's error, where its cause is known.
pub fn remedy(words: &str) -> &'static str {
    if words.contains("unable to apply caps") {
        ". The host lacks a capability that --privileged asks for. If that is CAP_SYS_RESOURCE, put the folder .ci/shim of uplevel's source first on the PATH"
    } else {
        ""
    }
}
