//! Puts images on nodes, so that no node has to pull one.

use anyhow::Result;
use futures::future::try_join_all;

use super::{
    archive::Archive,
    cluster::{CTR, KindCluster},
};
use crate::report::Console;

/// The images that `kubeadm upgrade` replaces, so that nothing runs the old ones afterwards.
const UPGRADED: [&str; 6] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
    "etcd",
    "coredns",
];

/// Writes images from a container's containerd to an archive.
pub async fn export(
    cluster: &KindCluster,
    container: &str,
    names: impl IntoIterator<Item = &String>,
    archive: Archive,
) -> Result<()> {
    let ctr = |words| cluster.shell.on(container, CTR).words(words);
    // containerd 2 exports through its transfer service, which can cut the archive short and
    // still succeed. Before 1.7 there is no such service, and no flag.
    let has_flag = ctr("export --help").run().await?.contains("--local");
    let export = ctr(if has_flag { "export --local -" } else { "export -" }).args(names);
    export.writing(&cluster.file(archive.file_name())).run().await.map(drop)
}

/// Imports an archive into nodes. The images are left packed, as a node image's own are: containerd
/// unpacks one when a pod first needs it.
pub async fn load(cluster: &KindCluster, nodes: &[String], archive: Archive) -> Result<()> {
    let file = cluster.file(archive.file_name());
    let import = |node: &String| {
        cluster.shell.on(node, CTR).words("import --no-unpack -").reading(&file).run()
    };
    try_join_all(nodes.iter().map(import)).await.map(drop)
}

/// Copies images from Docker to every node, now and whenever a worker is added.
pub async fn preload(cluster: &KindCluster, names: &[String], archive: Archive) -> Result<()> {
    let save = cluster.shell.docker("save --").args(names);
    save.writing(&cluster.file(archive.file_name())).run().await?;
    load(cluster, &cluster.nodes().await?, archive).await?;
    cluster.state().preloaded.push(archive);
    Ok(())
}

/// Preloads the suites' busybox, which takes one pull with the user's own credentials, or none. If
/// Docker cannot get it, the nodes still may, through a mirror of theirs.
pub async fn preload_busybox(cluster: &KindCluster, name: &str, console: &Console) {
    let preloaded = async {
        if !cluster.shell.holds(name).await {
            console.status(&format!("pulling {name}"));
            cluster.shell.docker("pull --quiet --").arg(name).run().await?;
        }
        preload(cluster, &[name.to_owned()], Archive::Busybox).await
    };
    if let Err(error) = preloaded.await {
        console.warn(&format!(
            "each node will have to pull {name} itself, since {error}. If they cannot either, pass --set busybox=IMAGE with one that Docker holds"
        ));
    }
}

/// Gives an added worker what the other nodes were given, and the first node image's add-ons. The
/// network plugin's DaemonSet, for one, still names an image that a later node image does not hold.
pub async fn supply(cluster: &KindCluster, worker: &str, built_in: &[String]) -> Result<()> {
    let leader = cluster.leader();
    let lacking = lacking(built_in, &cluster.held(&leader).await?, &cluster.held(worker).await?);
    let mut archives = Vec::new();
    if !lacking.is_empty() {
        export(cluster, &leader, lacking, Archive::AddOns).await?;
        archives.push(Archive::AddOns);
    }
    archives.extend(&cluster.state().preloaded);
    for archive in archives {
        load(cluster, &[worker.to_owned()], archive).await?;
    }
    Ok(())
}

/// Those of the first node image's images that pods may still ask for, that the leader still holds,
/// and that a worker does not.
fn lacking<'a>(built_in: &'a [String], leader: &[String], worker: &[String]) -> Vec<&'a String> {
    let is_add_on = |name: &str| {
        // The names that are digests are further names of the same images.
        let repository = name.rsplit_once(':').map_or(name, |(repository, _)| repository);
        let last = repository.rsplit('/').next().unwrap_or_default();
        // An official node image also keeps the name that has the architecture in it.
        let component = last.trim_end_matches("-amd64").trim_end_matches("-arm64");
        !repository.ends_with("sha256") && !UPGRADED.contains(&component)
    };
    let lacks = |name: &&String| is_add_on(name) && leader.contains(name) && !worker.contains(name);
    built_in.iter().filter(lacks).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_worker_lacks_only_the_add_ons_of_the_first_image() {
        let names = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let kept = "docker.io/kindest/kindnetd:v1 docker.io/kindest/local-path-helper:v1
            registry.k8s.io/pause:3.10 registry.k8s.io/coredns/coredns:v1.12.0
            registry.k8s.io/kube-apiserver:v1.33.4 registry.k8s.io/kube-apiserver-amd64:v1.33.4
            import-2025-08-27@sha256:0a sha256:0b";
        let built_in = names(&format!("{kept} docker.io/kindest/removed:v1"));
        let worker = names("docker.io/kindest/kindnetd:v2 docker.io/kindest/local-path-helper:v1");
        assert_eq!(
            lacking(&built_in, &names(kept), &worker),
            ["docker.io/kindest/kindnetd:v1", "registry.k8s.io/pause:3.10"]
        );
    }
}
