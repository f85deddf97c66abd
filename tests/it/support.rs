//! Runs `uplevel` as a user would, each test in a folder of its own.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use nix::{sys::signal::Signal, unistd::Pid};
use rstest::fixture;
use serde_json::Value;

/// Long enough for a first download on a slow line. Nothing waits this long unless it is broken.
const WAIT_TIMEOUT: Duration = Duration::from_secs(600);

/// The smallest hub, for a test that is not about its nodes.
pub const SMALL: &str = "--set masters=1 --set workers=0";

/// Time limits three times the usual, for a run in a sandbox that shares the machine.
pub const UNHURRIED: &str = "--set speedup=60";

/// Says that a test cannot run for want of a tool. Under CI, that is a failure.
#[track_caller]
pub fn not_run(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "NOT RUN, which CI forbids: {why}");
    eprintln!("NOT RUN: {why}");
}

/// A loopback port on which nothing listens.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A path in this checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A test's own working folder.
pub struct Home(tempfile::TempDir);

#[fixture]
pub fn home() -> Home {
    let home = Home(tempfile::tempdir().unwrap());
    std::fs::create_dir(home.path("tmp")).unwrap();
    home
}

/// The right to run a sandbox. Tests wait for it, across processes too.
pub struct Turn(#[expect(dead_code, reason = "held for their locks")] Vec<File>);

fn lock_file(name: &str) -> File {
    File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)).unwrap()
}

/// Locks the machine in one way or the other. The queue keeps later tests from overtaking.
fn lock_machine(lock: fn(&File) -> std::io::Result<()>) -> File {
    let queue = lock_file("queue.lock");
    queue.lock().unwrap();
    let machine = lock_file("sandbox.lock");
    lock(&machine).unwrap();
    machine
}

/// A turn with no other sandbox running, for a test that has to meet a short time limit.
#[fixture]
pub fn turn() -> Turn {
    Turn(vec![lock_machine(File::lock)])
}

/// A turn beside a few others. A run in its own sandbox then needs [`UNHURRIED`].
#[fixture]
pub fn shared_turn() -> Turn {
    let machine = lock_machine(File::lock_shared);
    // A sandbox spends about a third of its time waiting.
    let slots = std::thread::available_parallelism().map_or(1, usize::from).min(7) + 1;
    let slot = until("another test has ended", || {
        let mut files = (0..slots).map(|slot| lock_file(&format!("slot-{slot}.lock")));
        files.find(|file| file.try_lock().is_ok())
    });
    Turn(vec![machine, slot])
}

pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        match probe() {
            Some(found) => return found,
            None => assert!(Instant::now() < deadline, "gave up waiting until {what}"),
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

impl Home {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Copies a folder of this checkout to the folder `to`.
    pub fn copy(&self, folder: &str, to: &str) {
        let folder = repository(folder);
        let entries = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let name = Path::new(to).join(file.path().strip_prefix(&folder).unwrap());
            self.write(name.to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
    }

    /// Writes `suites/NAME.yaml`; `body` begins on its fourth line.
    pub fn suite(&self, name: &str, body: &str) {
        self.write(
            &format!("suites/{name}.yaml"),
            format!("apiVersion: uplevel/v1\nkind: Suite\nname: {name}\n{body}"),
        );
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn command(&self, arguments: &str) -> duct::Expression {
        self.isolate(duct::cmd(env!("CARGO_BIN_EXE_uplevel"), arguments.split_whitespace()))
    }

    /// Keeps a command to this folder, and away from the machine's own settings.
    pub fn isolate(&self, command: duct::Expression) -> duct::Expression {
        // These runs fail on purpose, which a job's summary must not show.
        let command = ["GITHUB_ACTIONS", "ARTIFACT_DIR", "ARTIFACTS"]
            .iter()
            .fold(command, |command, name| command.env_remove(name))
            .env("NO_PROXY", "127.0.0.0/8");
        command.dir(self.0.path()).env("TMPDIR", self.path("tmp")).env("KUBECONFIG", "/nonexistent")
    }

    pub fn spawn(&self, command: &duct::Expression) -> Running {
        let log = tempfile::NamedTempFile::new_in(self.0.path()).unwrap();
        let handle = command
            .stdin_null()
            .stderr_to_stdout()
            .stdout_path(log.path())
            .unchecked()
            .start()
            .unwrap();
        Running { handle, log, home: self.0.path().to_owned() }
    }

    /// Starts uplevel with the programs that these variables name on its `PATH`, or says that one is missing.
    pub fn start_with(&self, tools: &[&str], arguments: &str) -> Option<Running> {
        let mut folders = Vec::new();
        for tool in tools {
            let Some(program) = std::env::var_os(tool) else {
                not_run(&format!("{tool} names no program"));
                return None;
            };
            folders.push(Path::new(&program).parent()?.to_owned());
        }
        folders.extend(std::env::split_paths(&std::env::var_os("PATH")?));
        Some(self.spawn(&self.command(arguments).env("PATH", std::env::join_paths(folders).ok()?)))
    }

    pub fn start(&self, arguments: &str) -> Running {
        self.spawn(&self.command(arguments))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.start(arguments).finish()
    }

    /// Starts `up`, whose kubeconfig is then in the file `kc`.
    pub fn up(&self, arguments: &str) -> Running {
        let up = self.start(&format!("up --kubeconfig-out kc --seed 1 {arguments}"));
        up.until_it_says("ready until Ctrl-C");
        assert!(self.path("kc").exists());
        up
    }

    pub fn api(&self) -> Api {
        self.client(true)
    }

    /// For a request that is meant to fail: the usual client repeats a 503 for minutes.
    pub fn api_without_retries(&self) -> Api {
        self.client(false)
    }

    fn client(&self, retries: bool) -> Api {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let kubeconfig = kube::config::Kubeconfig::read_from(self.path("kc")).unwrap();
        let client = runtime.block_on(async {
            let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
                .await
                .unwrap();
            config.proxy_url = None;
            config.default_retry = retries;
            kube::Client::try_from(config).unwrap()
        });
        Api { runtime, client }
    }
}

pub struct Running {
    handle: duct::Handle,
    log: tempfile::NamedTempFile,
    home: PathBuf,
}

impl Running {
    fn output(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn until_it_says(&self, text: &str) {
        until(&format!("uplevel says `{text}`"), || {
            let ended = self.handle.try_wait().unwrap().is_some();
            let said = self.output().contains(text);
            assert!(said || !ended, "uplevel ended without saying `{text}`:\n{}", self.output());
            said.then_some(())
        });
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.handle.pids()[0].cast_signed()), signal).unwrap();
    }

    pub fn finish(self) -> Ran {
        let code = until("uplevel ends", || {
            self.handle.try_wait().unwrap().map(|output| output.status.code())
        });
        let output = self.output();
        let folder = output
            .lines()
            .find_map(|line| line.split_once("reports are in "))
            .map(|(_, folder)| self.home.join(folder));
        let result = folder.as_ref().map(|folder| {
            serde_json::from_slice(&std::fs::read(folder.join("result.json")).unwrap()).unwrap()
        });
        Ran { code, output, result: result.unwrap_or_default(), folder: folder.unwrap_or_default() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "a process that was still running had said:\n{}",
                String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default())
            );
        }
        self.handle.kill().ok();
        self.handle.wait().ok();
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub output: String,
    pub result: Value,
    pub folder: PathBuf,
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.output);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output.contains(text), "`{text}` is not in:\n{}", self.output);
        self
    }

    /// Each finding as `rule: blame, blame`.
    pub fn findings(&self) -> Vec<String> {
        let line = |finding: &Value| {
            let blame: Vec<_> = items(&finding["blame"]).iter().filter_map(Value::as_str).collect();
            format!("{}: {}", finding["rule"].as_str().unwrap(), blame.join(", "))
        };
        items(&self.result["findings"]).iter().map(line).collect()
    }

    pub fn outcome(&self, rule: &str) -> &Value {
        &items(&self.result["rules"]).iter().find(|result| result["name"] == rule).unwrap()["outcome"]
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap()
    }

    pub fn intervals(&self) -> Value {
        let mut names = self
            .folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        serde_json::from_str(
            &self.file(&names.find(|name| name.starts_with("e2e-events_2")).unwrap()),
        )
        .unwrap()
    }

    pub fn journal(&self) -> Vec<Value> {
        self.file("journal.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The test's own way into a sandbox.
pub struct Api {
    runtime: tokio::runtime::Runtime,
    client: kube::Client,
}

pub const VERSION: &str = "/apis/config.openshift.io/v1/clusterversions/version";

impl Api {
    pub fn try_send(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        self.request(method, path, body).ok()
    }

    /// Why the server refuses a request, if it does.
    pub fn refusal(&self, method: &str, path: &str, body: &Value) -> Option<String> {
        self.request(method, path, body).err().map(|error| error.to_string())
    }

    fn request(&self, method: &str, path: &str, body: &Value) -> kube::Result<Value> {
        let media =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", media);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.runtime.block_on(self.client.request(request.body(body).unwrap()))
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: Value) -> Value {
        self.try_send(method, path, &body).unwrap_or_else(|| panic!("{method} {path} failed"))
    }

    pub fn get(&self, path: &str) -> Value {
        self.try_send("GET", path, &Value::Null).unwrap_or_default()
    }
}
