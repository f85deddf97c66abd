//! A program that is being measured: when it said what, and what it used.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::{
        resource::{UsageWho, getrusage},
        signal::{Signal, kill},
        time::TimeValLike,
    },
    unistd::Pid,
};

/// How long a program may take to say what it is expected to.
const PATIENCE: Duration = Duration::from_secs(900);

/// Dropping it ends the program.
pub struct Process {
    child: Child,
    lines: mpsc::Receiver<(Instant, String)>,
    said: Vec<String>,
    started: Instant,
}

pub struct Ended {
    pub code: Option<i32>,
    pub at: Instant,
    pub seconds: f64,
    /// Its peak, as last read, at most 10 ms before the end.
    pub megabytes: f64,
    /// Its user and system time, in seconds.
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

/// The user and system time of all the children that have been waited for.
fn children_s_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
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
        Self::spawn(Command::new(program), arguments, folder)
    }

    /// The same, with a soft limit on its open files.
    pub fn limited(files: u32, program: &Path, arguments: &str, folder: &Path) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!(r#"ulimit -S -n {files} && exec "$0" "$@""#)).arg(program);
        Self::spawn(shell, arguments, folder)
    }

    fn spawn(mut command: Command, arguments: &str, folder: &Path) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        command.args(arguments.split_whitespace()).current_dir(folder).env_remove("GITHUB_ACTIONS");
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let started = Instant::now();
        let child = command.spawn().with_context(|| {
            format!("cannot run {}; install it", command.get_program().display())
        })?;
        let (heard, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines =
                BufReader::new(reader).lines().map_while(Result::ok).chain([String::new()]);
            lines.try_for_each(|line| heard.send((Instant::now(), line)).ok())
        });
        Ok(Self { child, lines, said: Vec::new(), started })
    }

    /// When it next said this.
    pub fn until(&mut self, words: &str) -> Result<Instant> {
        let asked = Instant::now();
        while let Ok((at, line)) = self.lines.recv_timeout(PATIENCE.saturating_sub(asked.elapsed()))
        {
            let found = line.contains(words);
            self.said.push(line);
            if found {
                return Ok(at);
            }
        }
        bail!("it never said `{words}`:\n{}", self.said.join("\n"))
    }

    pub fn interrupt(&self) -> Result<()> {
        Ok(kill(Pid::from_raw(self.child.id().try_into()?), Signal::SIGINT)?)
    }

    pub fn finish(mut self) -> Result<Ended> {
        let mut at = Instant::now();
        let mut megabytes = 0.0;
        loop {
            megabytes = peak_megabytes(self.child.id()).unwrap_or(megabytes);
            match self.lines.recv_timeout(Duration::from_millis(10)) {
                Ok((heard, line)) => {
                    at = heard;
                    self.said.push(line);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
        }
        let others = children_s_seconds()?;
        let code = self.child.wait()?.code();
        let cpu = children_s_seconds()? - others;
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
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
