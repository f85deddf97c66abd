//! A sandbox that plays somebody's cluster: with an audit log, accounts, and a proxy in front.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::proxy::Proxy;
use crate::shared::{Loan, borrow_cluster};
use crate::support::{Api, Home, Running, SMALL, Turn, home, items, shared_turn, until};

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const TOKEN: &str = "PLANTED-token";

/// A cluster, and the ways into it. Its fields are dropped in this order.
pub struct Site {
    pub proxy: Proxy,
    pub api: Api,
    /// The `up` that runs the cluster, unless that is borrowed.
    pub up: Option<Running>,
    _loan: Option<Loan>,
    pub home: Home,
    _turn: Turn,
}

impl Site {
    /// A small cluster that other tests use before and after. It has no audit log.
    pub fn borrowed() -> Self {
        let turn = shared_turn();
        let home = home();
        let loan = borrow_cluster(&home);
        Self { _loan: Some(loan), ..Self::connect(home, turn) }
    }

    /// A small cluster of the test's own.
    pub fn small() -> Self {
        Self::start("openshift", SMALL, "")
    }

    /// The file `kc` leads straight to it, and `proxied` through the proxy, both as its administrator.
    pub fn start(profile: &str, arguments: &str, server_flags: &str) -> Self {
        let turn = shared_turn();
        let home = home();
        let accounts =
            json!({"level": "Metadata", "userGroups": ["system:serviceaccounts:default"]});
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [accounts]});
        home.write("policy.json", policy.to_string());
        let [policy, log] =
            ["policy.json", "audit.log"].map(|name| home.path(name).display().to_string());
        let flags = format!("--audit-policy-file={policy} --audit-log-path={log} {server_flags}");
        let lab = json!({"apiVersion": "uplevel/v1", "kind": "Profile", "name": "lab", "extends": profile, "vars": {"apiServerFlags": flags}});
        home.write("profiles/lab.yaml", lab.to_string());
        let up = home.up(&format!("--profile lab {arguments}"));
        Self { up: Some(up), ..Self::connect(home, turn) }
    }

    fn connect(home: Home, _turn: Turn) -> Self {
        let api = home.api();
        let proxy = Proxy::start(&home.read("kc"));
        proxy.state().token = Some(TOKEN.into());
        home.write("proxied", proxy.kubeconfig(json!({"token": TOKEN})).to_string());
        Self { proxy, api, up: None, _loan: None, home, _turn }
    }

    /// Applies rbac/, and writes `watch.kc` and `drive.kc`, which go through the proxy.
    pub fn add_accounts(&self) {
        let hosted = !self.api.get("/api/v1/namespaces/clusters").is_null();
        for name in ["watch", "drive", "helm", "guests"].into_iter().take(3 + usize::from(hosted)) {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("rbac/{name}.yaml"));
            for document in
                serde_yaml::Deserializer::from_str(&std::fs::read_to_string(file).unwrap())
            {
                self.create(Value::deserialize(document).unwrap());
            }
        }
        self.proxy.state().token = None;
        for name in ["watch", "drive"] {
            let path = format!("/api/v1/namespaces/default/serviceaccounts/uplevel-{name}/token");
            let token =
                self.api.send("POST", &path, json!({"spec": {}}))["status"]["token"].clone();
            self.home.write(
                &format!("{name}.kc"),
                self.proxy.kubeconfig(json!({"token": token})).to_string(),
            );
        }
    }

    /// It waits for a new CRD's kind to be served.
    pub fn create(&self, object: Value) -> Value {
        let version = object["apiVersion"].as_str().unwrap();
        let kind = object["kind"].as_str().unwrap();
        let root = if version == "v1" { "api" } else { "apis" };
        let namespace =
            object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
        let path =
            format!("/{root}/{version}{}/{}s", namespace.unwrap_or_default(), kind.to_lowercase());
        until(&format!("{path} takes {object}"), || self.api.try_send("POST", &path, &object))
    }

    /// A namespaced kind with no schema, served in the first of its versions.
    pub fn define(&self, kind: &str, group: &str, versions: &[&str]) -> String {
        let plural = format!("{}s", kind.to_lowercase());
        self.create(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": served(versions)},
        }));
        format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}")
    }

    /// It waits out an API server that an upgrade is replacing.
    pub fn put_map(&self, name: &str, n: u32) {
        let data = json!({"metadata": {"name": name}, "data": {"n": n.to_string()}});
        until(&format!("the API server takes {name}={n}"), || {
            let patched = self.api.try_send("PATCH", &format!("{MAPS}/{name}"), &data);
            patched.or_else(|| self.api.try_send("POST", MAPS, &data))
        });
    }

    /// Starts `watch` into the folder `run`, and returns once it has read the clusters.
    pub fn watch(&self, kubeconfig: &str, rules: &str) -> Running {
        self.home
            .write("rules.yaml", format!("apiVersion: uplevel/v1\nkind: Rules\nrules:\n{rules}"));
        let watch = self
            .home
            .start(&format!("watch --kubeconfig {kubeconfig} --rules rules.yaml --artifacts run"));
        watch.until_it_says("watching https://");
        watch
    }

    /// The entries so far, in the folder `run`.
    pub fn entries(&self, key: &str) -> Vec<Value> {
        let journal = self.home.read("run/journal.jsonl");
        let lines = journal.lines().filter(|line| line.contains(&format!("\",\"{key}\":")));
        lines
            .filter_map(|line| serde_json::from_str::<Value>(line).ok()?.get(key).cloned())
            .collect()
    }

    /// Waits until that run has this ConfigMap, and has the cluster in sight.
    pub fn until_seen(&self, name: &str, n: u32) {
        until(&format!("{name}={n} is in the journal"), || {
            let is_it = |entry: &Value| {
                entry["object"]["metadata"]["name"] == name
                    && entry["object"]["data"]["n"] == n.to_string().as_str()
            };
            (self.entries("object").iter().any(is_it)
                && self.entries("blind").len() == self.entries("sighted").len())
            .then_some(())
        });
    }

    /// What one of the accounts did, by the API server's own account: `verb resource code`.
    pub fn audit(&self, account: &str) -> Vec<String> {
        let log = self.home.read("audit.log");
        let events: Value =
            log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).collect();
        let user = format!("system:serviceaccount:default:uplevel-{account}");
        let line = |event: &Value| {
            let verb = event["verb"].as_str();
            let resource = event["objectRef"]["resource"].as_str();
            format!(
                "{} {} {}",
                verb.unwrap(),
                resource.unwrap_or("-"),
                event["responseStatus"]["code"]
            )
        };
        items(&events).iter().filter(|event| event["user"]["username"] == user).map(line).collect()
    }

    /// The same, without its reads and its Lease.
    pub fn writes(&self, account: &str) -> Vec<String> {
        let mut all = self.audit(account);
        assert!(all.len() > 10, "the audit log does not know {account}");
        all.retain(|line| !["get ", "list ", "watch "].iter().any(|verb| line.starts_with(verb)));
        all.retain(|line| !(account == "drive" && line.contains(" leases ")));
        all
    }
}

pub fn served(versions: &[&str]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let each = versions.iter().enumerate();
    each.map(|(index, name)| json!({"name": name, "served": index == 0, "storage": index == 0, "schema": schema})).collect()
}
