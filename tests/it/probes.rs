//! Disruption probes, against a server of the test's own; and `apply`.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use rstest::rstest;
use serde_json::{Value, json};

use crate::shared::borrow_cluster;
use crate::support::{Home, Turn, home, items, shared_turn, turn, until};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const OUTAGE: Duration = Duration::from_secs(2);
const INTERVAL: f64 = 0.25;

/// During its outage it answers 503 at `/refuses`, and nothing at all at `/hangs`.
#[derive(Default)]
struct Server {
    outage: Mutex<Option<Instant>>,
    connections: AtomicUsize,
    requests: AtomicUsize,
    recovered: AtomicUsize,
}

impl Server {
    fn start() -> (Arc<Self>, u16) {
        let server = Arc::new(Self::default());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = server.clone();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                std::thread::spawn(move || server.serve(&stream));
            }
        });
        (server, port)
    }

    fn serve(&self, mut stream: &std::net::TcpStream) {
        self.connections.fetch_add(1, Ordering::SeqCst);
        for line in BufReader::new(stream)
            .lines()
            .map_while(Result::ok)
            .filter(|line| line.starts_with("GET "))
        {
            self.requests.fetch_add(1, Ordering::SeqCst);
            let down = self.outage.lock().unwrap().map(|start| start.elapsed() < OUTAGE);
            self.recovered.fetch_add(usize::from(down == Some(false)), Ordering::SeqCst);
            let status = match down {
                Some(true) if line.contains("/hangs") => continue,
                Some(true) => 503,
                _ => 200,
            };
            stream
                .write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: 2\r\n\r\nok").as_bytes())
                .ok();
        }
    }
}

#[rstest]
fn a_staged_outage_is_measured_to_within_two_intervals(home: Home, _turn: Turn) {
    let (server, port) = Server::start();
    let _loan = borrow_cluster(&home);
    home.suite(
        "look",
        &format!(
            "steps:
- probe: {{name: refuses, url: 'http://127.0.0.1:{port}/refuses', interval: 250ms, budget: 1s, contains: ok}}
- probe: {{name: hangs, url: 'http://127.0.0.1:{port}/hangs', interval: 250ms, budget: 1m, requestTimeout: 3s}}
- {{name: the end, wait: {{for: ConfigMap/default/end}}}}"
        ),
    );
    let e2e = home.start("e2e --profile openshift --kubeconfig kc --suite look");
    e2e.until_it_says("start the end");
    *server.outage.lock().unwrap() = Some(Instant::now());
    until("the probes have seen it end", || {
        (server.recovered.load(Ordering::SeqCst) > 20).then_some(())
    });
    home.api().send("POST", MAPS, json!({"metadata": {"name": "end"}}));

    let run = e2e.finish().exits(1).says("refuses was down for");
    assert_eq!(run.findings(), ["disruption-budget: Backend/refuses"]);
    let [api, refuses, hangs] = items(&run.result["backends"]) else { panic!("{}", run.output) };
    assert_eq!((&api["name"], &api["new"]["failed"]), (&json!("kube-api"), &json!(0)));
    let tallies = [refuses, hangs].map(|backend| [&backend["new"], &backend["reused"]]).concat();
    for tally in &tallies {
        let error = tally["downSeconds"].as_f64().unwrap() - OUTAGE.as_secs_f64();
        assert!(error.abs() <= 2.0 * INTERVAL && tally["outages"] == 1, "{tally}");
        assert!(
            tally["failed"].as_u64() >= Some(6),
            "a hanging request held the others up: {tally}"
        );
    }
    // Each probe first asks once on each kind of connection, unmeasured.
    let asked =
        tallies.iter().map(|tally| tally["requests"].as_u64().unwrap() + 1).sum::<u64>() as usize;
    assert_eq!(server.requests.load(Ordering::SeqCst), asked, "no request is retried");
    assert!(
        (asked / 2..asked * 3 / 4).contains(&server.connections.load(Ordering::SeqCst)),
        "half are reused"
    );
    assert_eq!(run.journal().iter().filter(|entry| entry.get("outage").is_some()).count(), 4);
    let intervals = run.intervals();
    let outages = items(&intervals["items"]).iter().filter(|item| {
        item["source"] == "Disruption" && item["message"]["reason"] == "DisruptionBegan"
    });
    let names: Vec<_> =
        outages.map(|item| &item["locator"]["keys"]["backend-disruption-name"]).collect();
    assert!(names.len() == 4 && names.contains(&&json!("hangs-reused-connections")), "{names:?}");
    let replay = home.run(&format!("check {}", run.folder.display())).exits(1);
    assert_eq!(replay.result["backends"], run.result["backends"]);
}

#[rstest]
fn apply_takes_away_only_what_it_made_and_github_hears_of_a_failure(
    home: Home,
    _shared_turn: Turn,
) {
    let _loan = borrow_cluster(&home);
    let api = home.api();
    api.send("POST", MAPS, json!({"metadata": {"name": "theirs"}}));
    let map = |name| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{script: 'echo ${{HOME}}'}}}}"
        )
    };
    home.write("suites/maps.yaml.in", [map("theirs"), map("ours")].join("\n---\n"));
    home.suite(
        "make",
        "steps:
- apply: {files: [maps.yaml.in]}
- apply: {cleanup: false, objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {to: '${to}'}}]}
- assert: {for: ConfigMap/default/ours, that: \"self.data.script.endsWith('{HOME}')\"}
- assert: {for: ConfigMap/default/absent}",
    );
    let command = home.command("e2e --profile openshift --kubeconfig kc --suite make --yes");
    let command = command.before_spawn(|command| {
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "job.md");
        Ok(())
    });
    let run = home
        .spawn(&command)
        .finish()
        .exits(1)
        .says("\n::error title=step%2C caused by ConfigMap/default/absent::");
    assert!(
        home.read("job.md").starts_with("## uplevel: failed")
            && home.read("job.md").trim() == run.file("summary.md").trim()
    );
    let left =
        ["theirs", "ours", "kept"].map(|name| api.get(&format!("{MAPS}/{name}"))["data"].clone());
    assert_eq!(left, [json!({"script": "echo ${HOME}"}), Value::Null, json!({"to": "4.19.5"})]);
}
