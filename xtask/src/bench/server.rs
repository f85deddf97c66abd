//! A real API server with no controllers, in which the benchmarks play out a story.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use futures::future::try_join_all;
use serde_json::{Value, json};
use uplevel::BarePlane;

use super::{
    client::Client,
    inputs::{Change, RELEASE, Verb},
};

/// With no controllers there are no service accounts. The others would only slow the writes.
const FLAGS: &str = "--disable-admission-plugins=ServiceAccount,LimitRanger,ResourceQuota,PodSecurity,TaintNodesByCondition";
/// How many requests may be under way at once.
const LANES: usize = 16;

pub struct Server {
    pub client: Client,
    kubeconfig: Value,
    _plane: BarePlane,
}

/// What tells a write's entry in a journal from any other.
#[derive(PartialEq, Eq, Hash)]
pub enum Trace {
    Revision(String),
    /// The answer to a deletion does not give its revision, so this is the object's name.
    Removal(String),
}

pub struct Written {
    pub trace: Trace,
    /// When the server had answered.
    pub at: DateTime<Utc>,
}

/// The request that makes a change.
struct Write {
    /// The path of its object, which is not always the request's.
    object: String,
    namespace: Option<String>,
    method: &'static str,
    path: String,
    body: String,
    removes: Option<String>,
}

impl Write {
    fn of(verb: Verb, object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let [api, kind, name] =
            ["/apiVersion", "/kind", "/metadata/name"].map(|field| text(field).unwrap_or_default());
        let namespace = text("/metadata/namespace").map(str::to_owned);
        let root = if api == "v1" { "api" } else { "apis" };
        let within = namespace.as_ref().map_or(String::new(), |name| format!("/namespaces/{name}"));
        let all = format!("/{root}/{api}{within}/{}s", kind.to_lowercase());
        let one = format!("{all}/{name}");
        let replace = |field: &str| {
            format!(r#"[{{"op":"add","path":"/{field}","value":{}}}]"#, object[field])
        };
        let (method, path, body) = match verb {
            Verb::Create => ("POST", all, object.to_string()),
            Verb::Edit => ("PATCH", one.clone(), replace("spec")),
            // It is the cheaper for the server, but custom kinds would need the last revision.
            Verb::Status if api == "v1" => ("PUT", format!("{one}/status"), object.to_string()),
            Verb::Status => ("PATCH", format!("{one}/status"), replace("status")),
            Verb::Terminate => ("DELETE", one.clone(), String::new()),
            Verb::Remove if kind == "Pod" => {
                ("DELETE", format!("{one}?gracePeriodSeconds=0"), String::new())
            }
            Verb::Remove => {
                ("PATCH", one.clone(), r#"[{"op":"remove","path":"/metadata/finalizers"}]"#.into())
            }
        };
        let removes = (verb == Verb::Remove).then(|| name.to_owned());
        Self { object: one, namespace, method, path, body, removes }
    }

    /// Those to one object take one lane, and so keep their order.
    fn lane(&self) -> usize {
        let mut hasher = DefaultHasher::new();
        self.object.hash(&mut hasher);
        hasher.finish() as usize % LANES
    }

    async fn send(&self, client: &Client) -> Result<Written> {
        let answer = client.send(self.method, &self.path, self.body.clone()).await;
        let answer = answer.with_context(|| format!("in {} {}", self.method, self.path))?;
        let at = Utc::now();
        let trace = match &self.removes {
            Some(name) => Trace::Removal(name.clone()),
            None => {
                let revision = answer.split_once(r#""resourceVersion":""#);
                let revision = revision.and_then(|(_, rest)| rest.split('"').next());
                Trace::Revision(revision.context("an answer has no revision")?.to_owned())
            }
        };
        Ok(Written { trace, at })
    }
}

/// Requests that are ready to be sent, so that making them is no part of a measurement.
pub struct Writes(Vec<Write>);

impl Writes {
    /// One for each change.
    pub fn of(changes: Vec<Change>) -> Result<Self> {
        Self::new(changes, false)
    }

    fn new(changes: Vec<Change>, with_status: bool) -> Result<Self> {
        let mut writes = Vec::new();
        for Change { verb, object, .. } in changes {
            let mut object: Value = object.parse()?;
            if let Some(metadata) = object["metadata"].as_object_mut() {
                let server_s =
                    ["uid", "resourceVersion", "deletionTimestamp", "deletionGracePeriodSeconds"];
                metadata.retain(|field, _| !server_s.contains(&field.as_str()));
            }
            writes.push(Write::of(verb, &object));
            // Only a Node is created with its status.
            if with_status && object["kind"] != "Node" {
                writes.push(Write::of(Verb::Status, &object));
            }
        }
        Ok(Self(writes))
    }
}

impl Server {
    pub async fn start() -> Result<Self> {
        let plane = BarePlane::start_with(RELEASE, FLAGS).await?;
        let kubeconfig = plane.kubeconfig()?;
        let client = Client::new(&kubeconfig).await?;
        Ok(Self { client, kubeconfig: serde_yaml::from_str(&kubeconfig)?, _plane: plane })
    }

    /// Its host and port.
    pub fn address(&self) -> &str {
        let url = self.kubeconfig["clusters"][0]["cluster"]["server"].as_str();
        url.unwrap_or_default().trim_start_matches("https://")
    }

    /// An administrator's, which leads to this URL if one is given.
    pub fn kubeconfig(&self, through: Option<&str>) -> Value {
        let mut kubeconfig = self.kubeconfig.clone();
        if let Some(url) = through {
            kubeconfig["clusters"][0]["cluster"]["server"] = url.into();
        }
        kubeconfig
    }

    /// Defines a custom kind that may hold anything, and waits until it is served.
    pub async fn define(&self, group: &str, version: &str, kind: &str) -> Result<()> {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let served = json!({"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [served]});
        let crd = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
        let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        self.client.send("POST", crds, crd.to_string()).await?;
        let deadline = Instant::now() + Duration::from_secs(60);
        while let Err(error) = self.client.get(&format!("/apis/{group}/{version}/{plural}")).await {
            ensure!(Instant::now() < deadline, "{kind} is not served: {error}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Creates a story's first objects and their namespaces, as fast as the server allows.
    pub async fn fill(&self, objects: Vec<Change>) -> Result<()> {
        let writes = Writes::new(objects, true)?;
        let names: BTreeSet<_> = writes.0.iter().flat_map(|write| &write.namespace).collect();
        let namespaces = names.iter().map(|name| {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            Write::of(Verb::Create, &namespace)
        });
        self.play(&Writes(namespaces.collect()), Duration::ZERO).await?;
        self.play(&writes, Duration::ZERO).await.map(drop)
    }

    /// Spreads the writes evenly over a span, or takes longer if the server cannot keep up.
    pub async fn play(&self, Writes(writes): &Writes, span: Duration) -> Result<Vec<Written>> {
        let mut lanes = vec![Vec::new(); LANES];
        let start = tokio::time::Instant::now();
        for (index, write) in writes.iter().enumerate() {
            let due = start + span.mul_f64((index + 1) as f64 / writes.len() as f64);
            lanes[write.lane()].push((due, write));
        }
        let lanes = lanes.into_iter().map(async |lane| {
            let mut written = Vec::new();
            for (due, write) in lane {
                tokio::time::sleep_until(due).await;
                written.push(write.send(&self.client).await?);
            }
            anyhow::Ok(written)
        });
        Ok(try_join_all(lanes).await?.into_iter().flatten().collect())
    }
}
