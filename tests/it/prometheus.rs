//! Alerts and PromQL, against a real Prometheus that scrapes a sandbox's real API server.

mod router;

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rstest::rstest;
use serde_json::{Value, json};

use self::router::Router;
use crate::{
    shared::borrow_cluster,
    support::{Api, Home, Ran, Running, SMALL, Turn, free_port, home, not_run, shared_turn, until},
};

/// It counts the requests that only these tests make.
const DELETES: &str =
    r#"sum(apiserver_request_total{resource="podtemplates",verb="DELETE",code="404"})"#;
const E2E: &str = "e2e --profile openshift --kubeconfig kc --yes";

struct Prometheus {
    port: u16,
    _process: Running,
}

impl Prometheus {
    /// `Standing` fires from the start, and `Deleted` from the first such request until the second.
    fn start(home: &Home) -> Option<Self> {
        let Some(program) = std::env::var_os("UPLEVEL_TEST_PROMETHEUS") else {
            not_run("UPLEVEL_TEST_PROMETHEUS names no program");
            return None;
        };
        let kubeconfig: Value = serde_yaml::from_str(&home.read("kc")).unwrap();
        let (cluster, user) =
            (&kubeconfig["clusters"][0]["cluster"], &kubeconfig["users"][0]["user"]);
        let parts = [
            ("ca", &cluster["certificate-authority-data"]),
            ("cert", &user["client-certificate-data"]),
            ("key", &user["client-key-data"]),
        ];
        parts.iter().for_each(|(file, data)| {
            home.write(file, STANDARD.decode(data.as_str().unwrap()).unwrap())
        });
        let scrape = json!({
            "job_name": "apiserver", "scheme": "https",
            "tls_config": {"ca_file": "ca", "cert_file": "cert", "key_file": "key"},
            "static_configs": [{"targets": [cluster["server"].as_str().unwrap().trim_start_matches("https://")]}],
            "metric_relabel_configs": [{"action": "keep", "source_labels": ["__name__"], "regex": "apiserver_request_total"}],
        });
        let global = json!({"scrape_interval": "2s", "evaluation_interval": "500ms"});
        let config =
            json!({"global": global, "rule_files": ["alerts.json"], "scrape_configs": [scrape]});
        home.write("prometheus.json", config.to_string());
        let alerts = json!([
            {"alert": "Standing", "expr": "vector(1)", "labels": {"severity": "critical"}},
            {"alert": "Deleted", "expr": format!("{DELETES} % 2 == 1"), "labels": {"severity": "critical", "node": "master-0"}},
        ]);
        home.write(
            "alerts.json",
            json!({"groups": [{"name": "all", "rules": alerts}]}).to_string(),
        );
        let port = free_port();
        let command = duct::cmd!(
            program,
            "--config.file=prometheus.json",
            format!("--web.listen-address=127.0.0.1:{port}")
        );
        let started = Self { port, _process: home.spawn(&home.isolate(command)) };
        until("Prometheus has scraped", || {
            started.get("query?query=apiserver_request_total").contains("verb").then_some(())
        });
        started.until_firing("Standing", true);
        Some(started)
    }

    fn get(&self, endpoint: &str) -> String {
        let mut answer = String::new();
        if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.port)) {
            write!(stream, "GET /api/v1/{endpoint} HTTP/1.0\r\n\r\n").ok();
            stream.read_to_string(&mut answer).ok();
        }
        answer
    }

    fn until_firing(&self, alert: &str, firing: bool) {
        until(alert, || {
            let answer = self.get("alerts");
            (answer.contains("success") && answer.contains(alert) == firing).then_some(())
        });
    }

    /// Has `Deleted` fire, or stop.
    fn toggle(&self, api: &Api, firing: bool) {
        api.try_send("DELETE", "/api/v1/namespaces/default/podtemplates/absent", &Value::Null);
        self.until_firing("Deleted", firing);
    }
}

/// Judges a run's folder again, and requires the same verdict and findings.
#[track_caller]
fn replays_alike(home: &Home, run: &Ran) {
    let again = home.run(&format!("check {}", run.folder.display()));
    assert_eq!((again.code, &again.result["findings"]), (run.code, &run.result["findings"]));
}

/// Starts a run whose one step lasts until the file `suites/end` exists, and waits until it is in that step.
fn start_held(home: &Home, before: &str, after: &str, options: &str) -> Running {
    let hold = "run: [sh, -c, 'touch held; until [ -e end ]; do sleep 0.1; done; rm held end']";
    home.suite("held", &format!("steps:\n{before}  - {hold}\n{after}"));
    let running = home.start(&format!("{E2E} --suite held {options}"));
    until("the step has begun", || home.path("suites/held").exists().then_some(()));
    running
}

#[rstest]
fn a_named_server_s_alerts_and_metrics_are_judged(home: Home, _shared_turn: Turn) {
    let _cluster = borrow_cluster(&home);
    let Some(prometheus) = Prometheus::start(&home) else { return };
    let named = format!("--prometheus http://127.0.0.1:{}", prometheus.port);

    home.suite("up", "steps:\n  - assert: { for: Metric/up, query: up, that: \"self.value == 1 && self.labels.job == 'apiserver'\" }");
    let quiet = home.run(&format!("{E2E} --suite up {named}")).exits(0);
    assert_eq!(quiet.findings(), ["no-new-alerts: Alert/Standing"]);
    assert_eq!(quiet.result["findings"][0]["preexisting"], true);
    replays_alike(&home, &quiet);
    home.run(&format!("preflight --to 4.18.1 --kubeconfig kc {named}"))
        .exits(1)
        .says("Alert/Standing");

    let rule = format!(
        "rules:\n  - {{ name: even, for: Metric/deletes, query: '{DELETES} % 2 or vector(0)', every: 1s, always: self.value < 1 }}"
    );
    let running = start_held(&home, "", &rule, &named);
    prometheus.toggle(&home.api(), true);
    home.write("suites/end", "");
    let failed = running.finish().exits(1);
    let mut findings = failed.findings();
    findings.sort();
    assert_eq!(
        findings,
        [
            "even: Metric/deletes",
            "no-new-alerts: Alert/Standing",
            "no-new-alerts: Node/master-0, Alert/Deleted"
        ]
    );
    assert!(failed.file("report.html").contains(r#""sort":"alert""#));
    replays_alike(&home, &failed);

    home.suite("slip", "steps:\n  - assert: { for: Metric/up, query: 'up{', absent: true }");
    home.run(&format!("{E2E} --suite slip {named}")).exits(3).says("was refused");

    drop(prometheus);
    let down = home
        .run(&format!("watch --kubeconfig kc --for 1s {named}"))
        .exits(3)
        .says("cannot be read");
    replays_alike(&home, &down);
}

#[rstest]
fn openshift_s_is_found_by_its_route_and_an_outage_is_filled_in(home: Home, _shared_turn: Turn) {
    let _up = home.up(&format!("--profile openshift {SMALL}"));
    let Some(prometheus) = Prometheus::start(&home) else { return };
    let (api, router) = (home.api(), Router::start(prometheus.port));
    router.admit(&api, &["openshift-monitoring/thanos-querier", "openshift-console/console"]);
    let account = json!({"metadata": {"name": "prometheus-k8s"}});
    api.send("POST", "/api/v1/namespaces/openshift-monitoring/serviceaccounts", account);
    // The sandbox's kubeconfig, like an installer's, has only a certificate.
    home.run("preflight --to 4.18.1 --kubeconfig kc").exits(3).says("takes only a bearer token");

    let before = "  - wait: { for: Alert/Standing }\n  - probe: { route: openshift-console/console, path: /healthz }\n";
    let rule = format!(
        "rules:\n  - {{ name: even, for: Metric/deletes, query: '{DELETES} % 2 or vector(0)', every: 250ms, always: self.value < 1 }}"
    );
    let running = start_held(&home, before, &rule, "");
    router.set_serving(false);
    prometheus.toggle(&api, true);
    prometheus.toggle(&api, false);
    router.set_serving(true);
    home.write("suites/end", "");
    let run = running.finish().exits(1);
    assert!(
        run.findings().contains(&"no-new-alerts: Node/master-0, Alert/Deleted".into()),
        "{}",
        run.output
    );
    assert_eq!(run.outcome("even"), "violated");
    replays_alike(&home, &run);

    let probed: Vec<_> =
        run.result["backends"].as_array().unwrap().iter().map(|one| &one["name"]).collect();
    assert_eq!(json!(probed), json!(["kube-api", "ingress-to-console", "console"]));
    let token = router.token();
    let review = api.send(
        "POST",
        "/apis/authentication.k8s.io/v1/tokenreviews",
        json!({"spec": {"token": token}}),
    );
    assert_eq!(
        review["status"]["user"]["username"],
        "system:serviceaccount:openshift-monitoring:prometheus-k8s"
    );
    assert!(!run.file("journal.jsonl").contains(&token));
}

#[rstest]
#[case("for: Metric/up, always: 'true'", "needs `query`")]
#[case("for: Node, query: up, always: 'true'", "needs `for: Metric/NAME`")]
#[case("for: Alert, namespace: shop, always: 'true'", "selector: namespace=NAME")]
fn a_slip_is_refused(home: Home, #[case] keys: &str, #[case] why: &str) {
    home.write(
        "mine.yaml",
        format!("apiVersion: uplevel/v1\nkind: Rules\nrules:\n  - {{ name: mine, {keys} }}\n"),
    );
    home.run("lint mine.yaml").exits(2).says("mine.yaml:4:").says(why);
}
