//! What a kubeconfig that cannot be used is told, and what a server hears from one that can.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, home};

fn write_kubeconfig(home: &Home, cluster: Value, user: Value) {
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    });
    home.write("kc", kubeconfig.to_string());
}

#[rstest]
#[case(json!({"exec": {"command": "cloud-login", "installHint": "get it from the wiki"}}), "`cloud-login` is not installed; get it from the wiki")]
#[case(json!({"exec": {"command": "sh", "args": ["-c", "echo PLANTED; echo PLANTED >&2; exit 7"]}}), "`sh` failed (exit status: 7)")]
#[case(json!({"exec": {"command": "echo", "args": ["PLANTED"]}}), "it printed no ExecCredential")]
#[case(json!({"exec": {"command": "true", "interactiveMode": "Always"}}), "needs a terminal")]
#[case(json!({"tokenFile": "gone"}), "cannot read the kubeconfig's tokenFile")]
#[case(json!({"auth-provider": {"name": "oidc", "config": {}}}), "OIDC id-token is missing")]
#[case(json!({"client-certificate": "gone.crt"}), "cannot read its client-certificate")]
#[case(json!({"client-key-data": "UExBTlRFRA=="}), "needs both a client-certificate and a client-key")]
#[case(json!({"client-key-data": "UExBTlRFRA==", "client-certificate-data": "eA=="}), "its client-key cannot be used")]
fn the_message_names_the_cause(home: Home, #[case] user: Value, #[case] cause: &str) {
    let cluster = json!({"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": true});
    write_kubeconfig(&home, cluster, user);
    let run = home.run("check --kubeconfig kc").exits(2).says(cause);
    assert!(!run.output.contains("PLANTED"), "{}", run.output);
}

#[rstest]
fn a_request_names_uplevel_whatever_no_proxy_holds(home: Home) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let cluster = json!({"server": server, "insecure-skip-tls-verify": true});
    write_kubeconfig(&home, cluster, json!({"token": "abc"}));
    let command = home.command("check --kubeconfig kc").before_spawn(|command| {
        command.env("HTTPS_PROXY", "127.0.0.1:1").env("NO_PROXY", "a.example, <local>,");
        Ok(())
    });
    let _running = home.spawn(&command);
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = crate::support::until("uplevel connects", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    for header in
        [concat!("user-agent: uplevel/", env!("CARGO_PKG_VERSION")), "authorization: Bearer abc"]
    {
        assert!(head.iter().any(|line| line == header), "{head:?}");
    }
}
