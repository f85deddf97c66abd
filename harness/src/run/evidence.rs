//! Saves the objects, events and container logs along each failure's chain.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};

use crate::{
    analysis::Report,
    journal::{Fields, Object, World},
    model::{ClusterName, ObjectRef, kinds, yaml},
    observe::{Api, scrub_output},
    report::attachments::{EVIDENCE, evidence_folder, file_name},
};

const MOST_OBJECTS: usize = 200;
const LOG_LINES: &str = "2000";

/// Returns the folder, if there was a failure to save anything for.
pub async fn save_evidence(
    report: &Report,
    world: &World,
    apis: &BTreeMap<ClusterName, Api>,
    folder: &Path,
) -> io::Result<Option<PathBuf>> {
    let links =
        report.findings.iter().filter(|finding| finding.fails()).flat_map(|finding| &finding.chain);
    let objects: BTreeSet<_> = links.map(|link| &link.object).collect();
    let root = folder.join(EVIDENCE);
    let saves =
        objects.into_iter().take(MOST_OBJECTS).filter_map(|at| Some((at, world.get(at)?))).map(
            |(at, object)| {
                let folder = folder.join(evidence_folder(at));
                async move {
                    std::fs::create_dir_all(&folder)?;
                    std::fs::write(folder.join("object.yaml"), yaml::to_string(object.json()))?;
                    let Some(api) = apis.get(&at.cluster) else { return Ok(()) };
                    // The cluster may be in no state to answer, and the verdict is already out.
                    tokio::time::timeout(Duration::from_secs(20), fetch(api, at, object, &folder))
                        .await
                        .unwrap_or(Ok(()))
                }
            },
        );
    futures::stream::iter(saves).buffer_unordered(8).try_collect::<()>().await?;
    Ok(root.exists().then_some(root))
}

async fn fetch(api: &Api, at: &ObjectRef, object: &Object, folder: &Path) -> io::Result<()> {
    if object.is_pruned()
        && let Some(whole) = api.get(at).await.ok().filter(|now| now.uid() == object.uid())
    {
        std::fs::write(folder.join("object.yaml"), yaml::to_string(whole.json()))?;
    }
    let about = format!("involvedObject.kind={},involvedObject.name={}", at.kind, at.name);
    let events = match api
        .list(&(&kinds::EVENT).into(), &at.namespace, &[("fieldSelector", &about)])
        .await
    {
        Ok(events) => yaml::to_string(&events.iter().map(|event| event.json()).collect::<Vec<_>>()),
        Err(error) => {
            format!("# They could not be read: {}\n", error.to_string().replace('\n', " "))
        }
    };
    std::fs::write(folder.join("events.yaml"), events)?;
    let containers = object
        .items("status.initContainerStatuses")
        .iter()
        .chain(object.items("status.containerStatuses"));
    for container in containers.filter(|_| at.kind == kinds::POD) {
        let name = container.text("name");
        for (previous, suffix) in [("", "log"), ("true", "previous.log")]
            .into_iter()
            .take(1 + usize::from(container.number("restartCount") > 0))
        {
            let log = api
                .pod_log(
                    at,
                    &[("container", name), ("previous", previous), ("tailLines", LOG_LINES)],
                )
                .await;
            let text = log.unwrap_or_else(|error| format!("The log could not be read: {error}\n"));
            std::fs::write(
                folder.join(format!("{}.{suffix}", file_name(name))),
                scrub_output(&text),
            )?;
        }
    }
    Ok(())
}
