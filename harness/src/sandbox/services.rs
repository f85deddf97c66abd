//! What kube-proxy would do: finds the process that answers for a Service or for one of its pods.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;
use serde_json::Value;

use super::{json_ext::JsonExt, plane::Refusal, resources::Res, site::Site};
use crate::model::{Selector, stand_in::StandIn};

/// Starts to route the calls of this cluster's API server.
pub fn route(site: &Arc<Site>) -> Result<()> {
    let weak = Arc::downgrade(site);
    site.plane()?.egress.route(move |address| {
        let site = weak.upgrade().ok_or(Refusal::NotLoopback)?;
        let maps = site.store.list(Res::ConfigMap);
        let mut stand_ins = maps.iter().filter_map(|map| StandIn::of(map));
        stand_ins
            .find_map(|one| port_for(&site, &one, address))
            .unwrap_or(Err(Refusal::NotLoopback))
    });
    Ok(())
}

/// The stand-in's port for an address, if that is its Service's or that of a pod behind it.
fn port_for(site: &Site, stand_in: &StandIn, address: SocketAddr) -> Option<Result<u16, Refusal>> {
    let service = site.store.get(Res::Service, &stand_in.namespace, &stand_in.service)?;
    let (ip, port) = (address.ip().to_string(), address.port());
    let labels = &service["spec"]["selector"];
    let selector = Selector::from_json(&serde_json::json!({"matchLabels": labels}));
    let ready = site.store.select(Res::Pod, |pod| {
        let selected = selector.as_ref().is_some_and(|all| all.matches(&pod["metadata"]["labels"]));
        labels.is_object() && selected && pod.namespace() == service.namespace() && pod.is("Ready")
    });
    let ports = service.all("/spec/ports").iter();
    let mut reached = if service.str("/spec/clusterIP") == ip {
        if labels.is_object() && ready.is_empty() {
            return Some(Err(Refusal::NoEndpoints));
        }
        ports.filter(|one| one["port"] == port).collect::<Vec<_>>()
    } else {
        let pod = ready.iter().find(|pod| pod.str("/status/podIP") == ip)?;
        ports.filter(|one| *target_port(one, pod) == port).collect()
    };
    let local =
        reached.pop().and_then(|one| stand_in.ports.get(&one.int("/port").try_into().ok()?));
    Some(local.copied().ok_or(Refusal::NotListening))
}

/// The number of the pod's port to which a Service's port leads.
fn target_port<'a>(port: &'a Value, pod: &'a Value) -> &'a Value {
    let target = &port["targetPort"];
    let mut declared = pod.all("/spec/containers").iter().flat_map(|one| one.all("/ports"));
    declared.find(|one| one["name"] == *target).map_or(target, |one| &one["containerPort"])
}
