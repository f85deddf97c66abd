//! The benchmarks' own way into a cluster, and the poller that uplevel is compared with.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{Bench, process::Process};

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[derive(Clone)]
pub struct Client {
    pub inner: kube::Client,
}

impl Client {
    pub async fn new(kubeconfig: &str) -> Result<Self> {
        let kubeconfig = kube::config::Kubeconfig::from_yaml(kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
        config.proxy_url = None;
        // What it passes on for others has to stay as the server sent it.
        config.disable_compression = true;
        Ok(Self { inner: config.try_into()? })
    }

    pub async fn send(&self, method: &str, path: &str, body: String) -> Result<String> {
        let media = match method {
            "PATCH" if body.starts_with('[') => "application/json-patch+json",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", media)
            .header("user-agent", "bench");
        Ok(self.inner.request_text(request.body(body.into_bytes())?).await?)
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        self.send("GET", path, String::new()).await
    }

    pub async fn create_map(&self, name: &str, value: &str) -> Result<()> {
        let map = json!({"metadata": {"name": name, "labels": {"bench": name.split('-').next()}}, "data": {"value": value}});
        self.send("POST", MAPS, map.to_string()).await.map(drop)
    }

    pub async fn set_map(&self, name: &str, value: &str) -> Result<()> {
        self.send("PATCH", &format!("{MAPS}/{name}"), json!({"data": {"value": value}}).to_string())
            .await
            .map(drop)
    }

    /// Reads a path at every interval, until it is stopped.
    pub fn poll(&self, path: String, interval: Duration) -> Poller {
        let client = self.clone();
        let (send, answers) = std::sync::mpsc::channel();
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(interval);
            loop {
                ticks.tick().await;
                let answer = client.get(&path).await;
                send.send(answer.map(|text| (Instant::now(), text))).ok();
            }
        });
        Poller { task, answers }
    }
}

pub struct Poller {
    task: JoinHandle<()>,
    answers: std::sync::mpsc::Receiver<Result<(Instant, String)>>,
}

impl Poller {
    /// Every answer, with when it came. They are parsed only now, so as not to slow the work.
    pub fn stop(self) -> Result<Vec<(Instant, Value)>> {
        self.task.abort();
        self.answers
            .try_iter()
            .map(|answer| answer.and_then(|(at, text)| Ok((at, serde_json::from_str(&text)?))))
            .collect()
    }
}

/// The `openshift` profile's sandbox. Its kubeconfig is the file `kc`.
pub struct Cluster {
    pub client: Client,
    up: Option<Process>,
}

impl Cluster {
    pub fn up(bench: &Bench) -> Result<Self> {
        let mut up = bench.uplevel("up --profile openshift --seed 1 --kubeconfig-out kc")?;
        up.until("ready until Ctrl-C")?;
        let client =
            bench.runtime.block_on(Client::new(&std::fs::read_to_string(bench.path("kc"))?))?;
        Ok(Self { client, up: Some(up) })
    }

    /// Starts `e2e` on it, with probes off.
    pub fn drive(&self, bench: &Bench, name: &str, steps: Vec<Value>) -> Result<Process> {
        bench.write(
            &format!("{name}.yaml"),
            &json!({"apiVersion": "uplevel/v1", "kind": "Suite", "name": name, "steps": steps}),
        )?;
        bench.uplevel(&format!("e2e --profile openshift --suite {name}.yaml --kubeconfig kc --yes --set probeApis=false --artifacts {name}"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.up.take().filter(|up| up.interrupt().is_ok()).map(Process::finish);
    }
}

/// A step that waits for a ConfigMap's value.
pub fn wait_for(map: &str, value: &str) -> Value {
    let test = json!({"for": format!("ConfigMap/default/{map}"), "that": format!("self.data.value == '{value}'")});
    json!({"name": format!("until {value}."), "wait": test, "timeout": "1h"})
}
