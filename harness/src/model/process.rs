//! Child processes that cannot outlive the run.

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::{Arc, LazyLock, mpsc},
};

/// A command for [`SPAWNER`] to start.
struct SpawnRequest {
    command: duct::Expression,
    reply: mpsc::Sender<io::Result<duct::Handle>>,
}

/// The thread that starts every child, and lasts as long as the process. Linux sends the
/// parent-death signal when the spawning *thread* ends.
static SPAWNER: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<SpawnRequest>();
    std::thread::spawn(move || {
        for SpawnRequest { command, reply } in requests {
            reply.send(command.start()).ok();
        }
    });
    sender
});

/// Finds an executable file on `path`, or else on this process's `PATH`. A name with a slash is
/// relative to `folder`.
pub fn find_program(program: &str, folder: &Path, path: Option<&str>) -> Option<PathBuf> {
    let path = path.map(Into::into).or(std::env::var_os("PATH"));
    std::path::absolute(which::which_in(program, path, folder).ok()?).ok()
}

/// Whether this process was started with SIGHUP ignored, as `nohup` starts it.
#[cfg(unix)]
pub fn ignores_hangup() -> bool {
    use nix::libc;
    // SAFETY: with no new action the call only reads, into a plain C struct for which zeros are valid.
    #[allow(unsafe_code)]
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A running command. Dropping it kills the command, and whatever the command started.
pub struct Child(Arc<duct::Handle>);

impl Child {
    /// Starts the command. No exit status counts as an error.
    pub fn start(command: &duct::Expression) -> io::Result<Self> {
        let (reply, started) = mpsc::channel();
        let command = command.unchecked().before_spawn(tie_to_parent);
        SPAWNER.send(SpawnRequest { command, reply }).ok();
        Ok(Self(started.recv().map_err(io::Error::other)??.into()))
    }

    /// Its exit status, if it has exited.
    pub fn ended(&self) -> Option<ExitStatus> {
        self.0.try_wait().ok().flatten().map(|output| output.status)
    }

    pub fn signal(&self, signal: Signal) {
        self.0.pids().into_iter().for_each(|leader| signal_group(leader, signal));
    }

    pub async fn wait(&self) -> io::Result<ExitStatus> {
        let handle = self.0.clone();
        tokio::task::spawn_blocking(move || handle.wait().map(|output| output.status)).await?
    }
}

/// How a process group is ended.
#[derive(Clone, Copy)]
pub enum Signal {
    Terminate,
    Kill,
}

/// Signals a process and all that it has started.
pub fn signal_group(leader: u32, signal: Signal) {
    #[cfg(unix)]
    {
        use nix::sys::signal::{Signal::*, killpg};
        let signal = if let Signal::Kill = signal { SIGKILL } else { SIGTERM };
        killpg(nix::unistd::Pid::from_raw(leader.cast_signed()), signal).ok();
    }
}

/// Starts the one sort of command that does outlive the run: a request for an upgrade, which would
/// do harm if it were cut short.
pub fn start_detached(command: &duct::Expression) -> io::Result<()> {
    let own_group = |_command: &mut std::process::Command| {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(_command, 0);
        Ok(())
    };
    command.unchecked().before_spawn(own_group).start().map(drop)
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::Kill);
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Gives the child a process group of its own, and on Linux makes it die with this process. The
/// group keeps a terminal's Ctrl-C from the child, which must stay up until the verdict is in.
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

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_file_without_the_execute_bit_is_passed_over() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        for (folder, mode) in [("plain", 0o644), ("executable", 0o755)] {
            let tool = root.join(folder).join("tool");
            fs::create_dir(root.join(folder)).unwrap();
            fs::write(&tool, "").unwrap();
            fs::set_permissions(&tool, fs::Permissions::from_mode(mode)).unwrap();
        }
        let path = format!("{0}/plain:{0}/executable", root.display());
        let executable = Some(root.join("executable/tool"));
        assert_eq!(find_program("tool", root, Some(&path)), executable);
        assert_eq!(find_program("./executable/tool", root, None), executable);
        assert_eq!(find_program("./plain/tool", root, None), None);
    }
}
