//! Credentials that expire, proxies, throttling, clocks, and guests that are out of reach.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::TimeDelta;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{
    proxy::{Failure, Proxy},
    site::{MAPS, Site, TOKEN},
};
use crate::support::{SMALL, until};

#[test]
fn credentials_and_authorities_change_and_a_server_throttles() {
    let site = Site::borrowed();
    let Site { home, proxy, .. } = &site;
    let issue = |token: &str| {
        let status = json!({"token": token, "expirationTimestamp": chrono::Utc::now() + TimeDelta::hours(1)});
        home.write("credential", json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string());
        proxy.state().token = Some(token.into());
    };
    let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", "echo \"$KUBERNETES_EXEC_INFO\" >>runs; cat credential"]}});
    issue("first");
    home.write("own", proxy.kubeconfig(plugin.clone()).to_string());
    site.put_map("counter", 0);
    let watch = site.watch("own", "- {name: in-steps, for: ConfigMap/default/counter, onChange: int(self.data.n) == int(oldSelf.data.n) + 1}");
    let told: Value = serde_json::from_str(&home.read("runs")).expect("the plugin ran once");
    assert_eq!(told["spec"], json!({"interactive": false}));
    let survives = |n| {
        proxy.cut();
        site.put_map("counter", n);
        site.until_seen("counter", n);
    };
    issue("second");
    survives(1);
    proxy.change_authority();
    home.write("own", proxy.kubeconfig(plugin).to_string());
    survives(2);
    // `oc login` renews the token, and leaves the file pointing at some other cluster.
    let mut login = proxy.kubeconfig(json!({"token": "third"}));
    login["current-context"] = "elsewhere".into();
    home.write("own", login.to_string());
    proxy.state().token = Some("third".into());
    survives(3);

    proxy.set(Failure::Status(429));
    let times = until("it has asked again", || {
        let requests = proxy.state().requests.clone();
        let refused = requests
            .iter()
            .filter(|(_, path, met)| path.contains("configmaps") && *met != Failure::None);
        <[_; 2]>::try_from(refused.map(|(at, ..)| *at).take(2).collect::<Vec<_>>()).ok()
    });
    assert!((times[1] - times[0]).as_secs() >= 2, "Retry-After was not obeyed");
    proxy.set(Failure::None);
    survives(4);
    watch.signal(Signal::SIGINT);
    assert_eq!(watch.finish().exits(0).outcome("in-steps"), "held");
}

/// A forward proxy that leads to one place. It tells of each CONNECT's head.
fn tunnel(to: std::net::SocketAddr) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (heard, heads) = mpsc::channel();
    let url = format!("http://me:PLANTED@{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            heard.send(lines.take_while(|line| !line.is_empty()).collect()).ok();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
            let Ok(server) = TcpStream::connect(to) else { return };
            for (mut from, mut into) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut into)
                        .and_then(|_| into.shutdown(std::net::Shutdown::Both))
                });
            }
        }
    });
    (url, heads)
}

#[test]
fn proxies_are_used_as_kubectl_uses_them_and_rules_go_by_the_cluster_s_clock() {
    let site = Site::borrowed();
    let Site { home, proxy, .. } = &site;
    let (url, heads) = tunnel(proxy.address);
    let tunnelled = |file: &str, exempt: &'static str| {
        let url = url.clone();
        let command =
            home.command(&format!("check --kubeconfig {file}")).before_spawn(move |command| {
                command.env("HTTPS_PROXY", &url).env("NO_PROXY", exempt);
                Ok(())
            });
        let run = home.spawn(&command).finish().exits(0);
        assert!(!(run.file("journal.jsonl") + &run.output).contains("PLANTED"));
        let heads: Vec<String> = heads.try_iter().collect();
        assert!(
            heads.iter().all(|head| head.contains(&STANDARD.encode("me:PLANTED"))),
            "{heads:?}"
        );
        !heads.is_empty()
    };
    let mut own = proxy.kubeconfig(json!({"token": TOKEN}));
    own["clusters"][0]["cluster"]["proxy-url"] = url.as_str().into();
    home.write("own", own.to_string());
    assert_eq!(
        [("proxied", "example.com"), ("proxied", "127.0.0.0/8"), ("own", "127.0.0.0/8")]
            .map(|(file, exempt)| tunnelled(file, exempt)),
        [true, false, true]
    );

    // By its own clock, which is two hours behind, the cluster's trouble has only just begun.
    let began = chrono::Utc::now() - TimeDelta::hours(2);
    site.api.send("POST", MAPS, json!({"metadata": {"name": "fever"}, "data": {"since": began}}));
    home.write("rules.yaml", "apiVersion: uplevel/v1\nkind: Rules\nrules:\n- {name: brief, for: ConfigMap/default/fever, always: 'false', tolerate: 1h, since: self.data.since}");
    let check = "check --kubeconfig proxied --only-rules rules.yaml";
    home.run(check).exits(1);
    proxy.state().skew = TimeDelta::hours(-2);
    assert_eq!(home.run(check).exits(0).says("its clock is -7").outcome("brief"), "pending");
}

#[test]
fn a_guest_s_kubeconfig_is_rotated_overridden_and_of_no_use() {
    const SECRET: &str = "/api/v1/namespaces/clusters/secrets/hosted-admin-kubeconfig";
    let site = Site::start("hypershift", SMALL, "");
    let Site { home, api, .. } = &site;
    let stored = api.get(SECRET);
    let direct = STANDARD.decode(stored["data"]["kubeconfig"].as_str().unwrap()).unwrap();
    let guest = Proxy::start(std::str::from_utf8(&direct).unwrap());
    home.write("direct", direct);
    let rotate = |token: &str| {
        guest.change_authority();
        guest.state().token = Some(token.into());
        let kubeconfig = guest.kubeconfig(json!({"token": token})).to_string();
        home.write("guest", &kubeconfig);
        guest.cut();
        json!({"data": {"kubeconfig": STANDARD.encode(kubeconfig)}})
    };

    api.send("PATCH", SECRET, rotate("first"));
    let watch = site.watch("kc", "- {name: any, for: Node, always: 'true'}");
    api.send("PATCH", SECRET, rotate("second"));
    watch.until_it_says("[hosted] can be seen again");
    watch.signal(Signal::SIGINT);
    watch.finish().exits(0);

    home.suite("grow", "steps: [scale: {nodePool: workers, by: 1}]");
    let e2e = "e2e --profile hypershift --suite grow --kubeconfig kc --yes --set guestPatience=1s --guest-kubeconfig";
    home.run(&format!("{e2e} nobody=direct")).exits(2).says("no hosted cluster `nobody`");
    home.run(&format!("{e2e} hosted=direct")).exits(0);
    let running = home.start(&format!("{e2e} clusters/hosted=guest"));
    running.until_it_says("start scale");
    guest.set(Failure::Cut);
    let run = running.finish().exits(3).says("the hub's word must do");
    assert_eq!(
        (&run.result["suites"][0]["steps"][0]["verdict"], run.outcome("node-ready")),
        (&json!("passed"), &json!("inconclusive"))
    );
    assert_eq!(run.outcome("hosted-cluster-available"), "held");
    home.run(&format!("{e2e} hosted=guest"))
        .exits(3)
        .says("it is driven from the hub")
        .says("ok    scale");
}
