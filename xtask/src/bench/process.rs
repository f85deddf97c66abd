//! A program that is being measured: when it said what, and what it used.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

/// How long a program may go without printing a line.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(900);

/// Dropping it ends the program.
pub struct Process {
    handle: Arc<duct::ReaderHandle>,
    lines: mpsc::Receiver<(Instant, String)>,
    said: Vec<String>,
    pub pid: u32,
    started: Instant,
}

pub struct Ended {
    pub code: Option<i32>,
    pub at: Instant,
    pub seconds: f64,
    /// These two are as last read, at most 20 ms before the end.
    pub megabytes: f64,
    pub cpu: f64,
    pub said: String,
}

/// A process's user and system time so far.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(") ").context("its stat has no name")?.1.split(' ');
    // Linux counts these in hundredths of a second on every architecture that the sandbox runs on.
    Ok(fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0)
}

fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}

/// The one of this process's own children that runs the program.
pub fn child_named(program: &str) -> Result<u32> {
    let own = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let (head, rest) = stat.split_once(&format!(" ({program}) "))?;
        (rest.split(' ').nth(1)? == std::process::id().to_string()).then(|| head.parse().ok())?
    };
    std::fs::read_dir("/proc")?
        .flatten()
        .find_map(own)
        .with_context(|| format!("{program} is not running"))
}

impl Process {
    pub fn start(program: &Path, arguments: &str, folder: &Path) -> Result<Self> {
        let command = duct::cmd(program.as_os_str(), arguments.split_whitespace())
            .dir(folder)
            .env_remove("GITHUB_ACTIONS");
        let started = Instant::now();
        let handle = command.stdin_null().stderr_to_stdout().unchecked().reader();
        let handle = Arc::new(
            handle.with_context(|| format!("cannot run {}; install it", program.display()))?,
        );
        let (heard, lines) = mpsc::channel();
        let reader = handle.clone();
        std::thread::spawn(move || {
            let mut lines =
                BufReader::new(&*reader).lines().map_while(Result::ok).chain([String::new()]);
            lines.try_for_each(|line| heard.send((Instant::now(), line)).ok())
        });
        Ok(Self { pid: handle.pids()[0], handle, lines, said: Vec::new(), started })
    }

    /// When it next said this.
    pub fn until(&mut self, words: &str) -> Result<Instant> {
        while let Ok((at, line)) = self.lines.recv_timeout(SILENCE_TIMEOUT) {
            let found = line.contains(words);
            self.said.push(line);
            if found {
                return Ok(at);
            }
        }
        bail!("it never said `{words}`:\n{}", self.said.join("\n"))
    }

    pub fn interrupt(&self) -> Result<()> {
        Ok(duct::cmd!("sh", "-c", format!("kill -INT {}", self.pid)).run().map(drop)?)
    }

    pub fn finish(mut self) -> Result<Ended> {
        let mut at = Instant::now();
        let mut megabytes = 0.0;
        let mut cpu = 0.0;
        loop {
            megabytes = peak_megabytes(self.pid).unwrap_or(megabytes);
            cpu = cpu_seconds(self.pid).unwrap_or(cpu);
            match self.lines.recv_timeout(Duration::from_millis(20)) {
                Ok((heard, line)) => {
                    at = heard;
                    self.said.push(line);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
        }
        let code = self.handle.try_wait()?.and_then(|output| output.status.code());
        Ok(Ended {
            code,
            at,
            seconds: (at - self.started).as_secs_f64(),
            megabytes,
            cpu,
            said: self.said.join("\n"),
        })
    }
}

impl Ended {
    pub fn exits(self, codes: &[i32]) -> Result<Self> {
        if !self.code.is_some_and(|code| codes.contains(&code)) {
            bail!("it exited with {:?}:\n{}", self.code, self.said);
        }
        Ok(self)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.handle.kill().ok();
    }
}
