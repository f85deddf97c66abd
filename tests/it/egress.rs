//! The sandbox calls nothing but loopback. This runs in a network namespace of its own, in which one
//! more address answers.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use rstest::rstest;
use serde_json::json;

use crate::{
    shared::borrow_cluster,
    support::{Home, SMALL, home, not_run, shared_turn, until},
};

/// Set in the copy of the test that runs inside the namespace.
const INSIDE: &str = "UPLEVEL_TEST_IN_NAMESPACE";
/// An address in the sandbox's range for Services, which plays somebody else's host.
const STRANGER: &str = "172.30.0.99";

fn listen(address: &str) -> (TcpListener, u16) {
    let listener = TcpListener::bind((address, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn call_everything(home: &Home) {
    let (stranger, port) = listen(STRANGER);
    let (own, own_port) = listen("127.0.0.1");
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
    let command = home.command(&format!("up --profile openshift {SMALL} --kubeconfig-out kc"));
    let proxy = format!("http://{STRANGER}:{port}");
    let up = home.spawn(&proxies.iter().fold(command, |command, name| command.env(name, &proxy)));
    up.until_it_says("ready until Ctrl-C");
    let api = home.api();
    let spec = json!({"clusterIP": STRANGER, "ports": [{"port": port}]});
    let service = json!({"metadata": {"name": "hook"}, "spec": spec});
    api.send("POST", "/api/v1/namespaces/default/services", service);
    let by_service = json!({"namespace": "default", "name": "hook", "port": port});
    let aggregated = json!({"group": "example.com", "version": "v1", "service": by_service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 1, "versionPriority": 1});
    let aggregated = json!({"metadata": {"name": "v1.example.com"}, "spec": aggregated});
    api.send("POST", "/apis/apiregistration.k8s.io/v1/apiservices", aggregated);
    let node = json!({"addresses": [{"type": "InternalIP", "address": STRANGER}], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
    api.send("POST", "/api/v1/nodes", json!({"metadata": {"name": "far"}, "status": node}));
    let proxied = "/api/v1/nodes/far/proxy/healthz";
    assert_eq!(home.api_without_retries().try_send("GET", proxied, &json!(null)), None);

    let targets = [
        ("service", json!({"service": by_service})),
        ("url", json!({"url": format!("https://{STRANGER}:{port}")})),
        ("own", json!({"url": format!("https://127.0.0.1:{own_port}")})),
    ];
    for (name, target) in targets {
        let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]});
        let hook = json!({
            "name": format!("{name}.example.com"), "clientConfig": target, "rules": [rule], "timeoutSeconds": 1,
            "objectSelector": {"matchLabels": {"hook": name}}, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
        api.send("POST", hooks, json!({"metadata": {"name": name}, "webhooks": [hook]}));
        let map = json!({"metadata": {"generateName": "a-", "labels": {"hook": name}}});
        let refusal = until("the webhook is in force", || {
            api.refusal("POST", "/api/v1/namespaces/default/configmaps", &map)
        });
        assert_eq!(
            refusal.contains("the sandbox calls only 127.0.0.1"),
            name != "own",
            "{refusal}"
        );
    }
    assert!(own.accept().is_ok(), "a webhook on loopback was not called");
    assert!(stranger.accept().is_err(), "something in the sandbox called {STRANGER}");
    up.signal(Signal::SIGINT);
    up.finish();
}

#[rstest]
fn the_sandbox_calls_only_loopback(home: Home) {
    if std::env::var_os(INSIDE).is_some() {
        return call_everything(&home);
    }
    let in_namespace = |then: &str| {
        let script = format!("ip link set lo up && ip address add {STRANGER}/32 dev lo && {then}");
        let this = std::env::current_exe().unwrap();
        duct::cmd!("unshare", "--map-root-user", "--net", "sh", "-c", script, this).env(INSIDE, "1")
    };
    if in_namespace("true").stderr_null().run().is_err() {
        return not_run("it needs `unshare`, `ip`, and the right to make a network namespace");
    }
    let _turn = shared_turn();
    // The servers have to be downloaded while there is a network.
    drop(borrow_cluster(&home));
    std::fs::remove_file(home.path("kc")).unwrap();
    let test = r#""$0" --exact egress::the_sandbox_calls_only_loopback"#;
    home.spawn(&in_namespace(test)).finish().exits(0).says("1 passed");
}
