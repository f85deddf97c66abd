//! Child processes that cannot outlive the run.

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::{Arc, LazyLock, mpsc},
};

type Job = (duct::Expression, mpsc::Sender<io::Result<duct::Handle>>);

/// Linux sends the parent-death signal when the spawning *thread* ends, so every child is
/// started from this one, which lasts as long as the process.
static SPAWNER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    std::thread::spawn(move || {
        for (command, reply) in jobs {
            reply.send(command.start()).ok();
        }
    });
    sender
});

/// Where a program is, if it is anywhere. One with a slash starts from `folder`.
pub fn find_program(program: &str, folder: &Path, path: Option<&str>) -> Option<PathBuf> {
    let path = path.map(Into::into).or(std::env::var_os("PATH")).unwrap_or_default();
    let folders = if program.contains('/') {
        vec![folder.to_owned()]
    } else {
        std::env::split_paths(&path).collect()
    };
    let found = folders.into_iter().map(|folder| folder.join(program)).find(|path| path.is_file());
    std::path::absolute(found?).ok()
}

/// Dropping it kills the command, and whatever the command started.
pub struct Child(Arc<duct::Handle>);

impl Child {
    /// Any exit status is an answer, and no error.
    pub fn start(command: &duct::Expression) -> io::Result<Self> {
        let (reply, started) = mpsc::channel();
        SPAWNER.send((command.unchecked().before_spawn(tie_to_parent), reply)).ok();
        Ok(Self(started.recv().map_err(io::Error::other)??.into()))
    }

    pub fn ended(&self) -> Option<ExitStatus> {
        self.0.try_wait().ok().flatten().map(|output| output.status)
    }

    pub async fn wait(&self) -> io::Result<ExitStatus> {
        let handle = self.0.clone();
        tokio::task::spawn_blocking(move || handle.wait().map(|output| output.status)).await?
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        #[cfg(unix)]
        for leader in self.0.pids() {
            let group = nix::unistd::Pid::from_raw(leader.cast_signed());
            nix::sys::signal::killpg(group, nix::sys::signal::Signal::SIGKILL).ok();
        }
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Its own process group keeps a terminal's Ctrl-C from the child, which must stay up until the
/// verdict is in.
#[cfg(unix)]
fn tie_to_parent(command: &mut std::process::Command) -> io::Result<()> {
    use std::os::unix::process::CommandExt;
    command.process_group(0);
    #[cfg(target_os = "linux")]
    {
        let parent = nix::unistd::getpid();
        let die_with_parent = move || {
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
            // The parent may have died before the request took effect.
            if nix::unistd::getppid() == parent {
                Ok(())
            } else {
                Err(io::ErrorKind::Interrupted.into())
            }
        };
        // SAFETY: the closure makes two system calls, both async-signal-safe, and allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(die_with_parent)
        };
    }
    Ok(())
}

#[cfg(not(unix))]
fn tie_to_parent(_: &mut std::process::Command) -> io::Result<()> {
    Ok(())
}
