//! A control plane's servers, and their ports.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use tokio::net::TcpSocket;

use crate::model::process::Child;

/// One server's process, which is killed when dropped.
pub struct Process {
    name: String,
    handle: Child,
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
            .stdout_file(output);
        let handle = Child::start(&command)
            .with_context(|| format!("cannot start {}", bin.join(name).display()))?;
        Ok(Self { name: name.to_owned(), handle, log })
    }

    /// Fails, with the end of the log, if the process has ended.
    pub fn check(&self) -> Result<()> {
        let Some(status) = self.handle.ended() else { return Ok(()) };
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        bail!(
            "{} ended ({}); its last words:\n{}",
            self.name,
            status,
            lines[lines.len().saturating_sub(5)..].join("\n")
        )
    }
}

/// A free loopback port that stays ours while its server is being replaced. The socket is bound
/// and never listens: the kernel gives the port to nobody else, yet a server may still bind it.
pub struct Port {
    pub number: u16,
    _held: Option<TcpSocket>,
}

impl Port {
    /// Takes a free port.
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

    /// The port's https address.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.number)
    }
}
