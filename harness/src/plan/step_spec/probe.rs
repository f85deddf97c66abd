//! `probe`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checked, Context, Parts, refuse};
use crate::{
    journal::Backend,
    model::{HumanDuration, Role},
    plan::{Answer, Body, Probe, Probing, Reach, ServicePort},
    rules::CompileError,
};

/// For the backend's first answer.
const PROBE_TIMEOUT: HumanDuration = HumanDuration::minutes(5);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProbeSpec {
    cluster: Option<Role>,
    name: Option<String>,
    url: Option<String>,
    service: Option<String>,
    port: Option<String>,
    path: Option<String>,
    https: Option<bool>,
    interval: Option<HumanDuration>,
    budget: Option<HumanDuration>,
    request_timeout: Option<HumanDuration>,
    contains: Option<String>,
    #[serde(default)]
    insecure: bool,
}

impl ProbeSpec {
    /// The way in, and the name that it suggests.
    fn reach(&self) -> Checked<(Reach, String)> {
        match (&self.url, &self.service) {
            (Some(url), None) => {
                let given = [
                    ("port", self.port.is_some()),
                    ("path", self.path.is_some()),
                    ("https", self.https.is_some()),
                ];
                if let Some((key, _)) = given.into_iter().find(|(_, given)| *given) {
                    return refuse(&[key], "this goes with `service`; put it in the `url`");
                }
                match reqwest::Url::parse(url) {
                    Ok(url) if matches!(url.scheme(), "http" | "https") => {
                        let name = url.host_str().unwrap_or_default().to_owned();
                        Ok((Reach::Url(url), name))
                    }
                    _ => refuse(&["url"], "write a whole URL, starting with http:// or https://"),
                }
            }
            (None, Some(service)) => {
                let label = |part: &str| {
                    !part.is_empty()
                        && part
                            .chars()
                            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
                };
                let Some((namespace, name)) =
                    service.split_once('/').filter(|(a, b)| label(a) && label(b))
                else {
                    return refuse(&["service"], "write the Service as NAMESPACE/NAME");
                };
                let path = self.path.clone().unwrap_or_else(|| "/".into());
                if !path.starts_with('/') || path.parse::<http::uri::PathAndQuery>().is_err() {
                    return refuse(&["path"], "write a path like /healthz, with no spaces in it");
                }
                let namespace = namespace.to_owned();
                let name = name.to_owned();
                let port = self.port.clone();
                let https = self.https.unwrap_or_default();
                Ok((
                    Reach::Service(ServicePort {
                        namespace,
                        name: name.clone(),
                        port,
                        https,
                        path,
                    }),
                    name,
                ))
            }
            _ => refuse(&[], "give either `url` or `service`"),
        }
    }

    pub fn check(self, context: &Context) -> Checked<Parts> {
        let (reach, suggested) = self.reach()?;
        let name = self.name.unwrap_or(suggested);
        if name == Backend::API || name.is_empty() || name.contains('/') {
            let why = format!("choose another name: one with no slash, and not `{}`", Backend::API);
            return refuse(&["name"], &why);
        }
        if self.request_timeout == Some(HumanDuration::ZERO) {
            return refuse(&["requestTimeout"], "no request could pass; allow some time");
        }
        let interval = Probing::interval(self.interval.unwrap_or(context.probing.interval));
        let probe = Probe {
            // A URL is reached from here, whichever cluster it is filed under.
            cluster: match (&reach, self.cluster) {
                (Reach::Url(_), None) => Role::Hub,
                (_, cluster) => context.role(cluster)?,
            },
            interval: interval.map_err(|why| CompileError::at(&["interval"], why))?,
            budget: context.scale.apply(self.budget.unwrap_or_default()),
            answer: Answer {
                within: self.request_timeout.unwrap_or(Answer::default().within),
                contains: self.contains,
                insecure: self.insecure,
            },
            name: name.clone(),
            reach,
        };
        Ok((Body::Probe(probe), format!("probe {name}"), PROBE_TIMEOUT))
    }
}
