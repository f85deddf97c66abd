//! Child processes and ports that cannot outlive the run.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{LazyLock, mpsc},
};

use anyhow::{Context, Result, bail};
use tokio::net::TcpSocket;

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

/// Starts a command that leads a process group of its own, and that dies with uplevel.
pub fn start_tied(command: duct::Expression) -> io::Result<duct::Handle> {
    let (reply, started) = mpsc::channel();
    SPAWNER.send((command.before_spawn(tie_to_parent), reply)).ok();
    started.recv().map_err(io::Error::other)?
}

/// Killed when dropped.
pub struct Process {
    name: String,
    handle: duct::Handle,
    log: PathBuf,
}

impl Process {
    /// Runs `bin/name` in `folder`, with its output in `name.log` there.
    pub fn start(bin: &Path, name: &str, args: &[String], folder: &Path) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let output = File::options().create(true).append(true).open(&log)?;
        let command = duct::cmd(bin.join(name), args)
            .dir(folder)
            .full_env([("GOGC", "200")])
            .stdin_null()
            .stderr_to_stdout()
            .stdout_file(output)
            .unchecked();
        let handle = start_tied(command)
            .with_context(|| format!("cannot start {}", bin.join(name).display()))?;
        Ok(Self { name: name.to_owned(), handle, log })
    }

    pub fn check(&self) -> Result<()> {
        let Some(output) = self.handle.try_wait()? else { return Ok(()) };
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        bail!(
            "{} ended ({}); its last words:\n{}",
            self.name,
            output.status,
            lines[lines.len().saturating_sub(5)..].join("\n")
        )
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.handle.kill().ok();
        self.handle.wait().ok();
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

/// A free loopback port that stays ours while its server is being replaced. The socket is bound
/// and never listens: the kernel gives the port to nobody else, yet a server may still bind it.
pub struct Port {
    pub number: u16,
    _held: Option<TcpSocket>,
}

impl Port {
    pub fn reserve() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        // Only Linux lets two sockets share an address in this way.
        Ok(Self {
            number: socket.local_addr()?.port(),
            _held: cfg!(target_os = "linux").then_some(socket),
        })
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.number)
    }
}
