//! `check` of a large cluster in one YAML List, beside the same List in JSON.

use anyhow::Result;

use super::{
    Bench, Findings,
    check::Checks,
    inputs::{Cluster, Maker, Story, files},
};

pub fn run(bench: &Bench) -> Result<Findings> {
    let (nodes, pods_each) = bench.size((1_200, 25), (5, 10));
    let mut cluster = Cluster::openshift(Maker::dated(), nodes, pods_each);
    // It is the last item, so it is found only if the whole List is read.
    let broken = cluster.add_crashing_pod();
    let objects = cluster.maker().take();
    let sizes = [
        files::yaml_list(&bench.input("list.yaml"), &objects)?,
        files::json_list(&bench.input("list.json"), &objects)?,
    ];
    let mut found = Findings::default();
    let pods = nodes * pods_each;
    found.figure(format!("{nodes} nodes and {pods} pods, of {} objects in all", objects.len()));
    let [mut yaml, mut json] = ["list.yaml", "list.json"].map(|file| Checks::new(file, broken));
    yaml.run(bench)?;
    json.run(bench)?;
    found.figure(format!("as {:.0} MB of YAML: {yaml}", sizes[0]));
    found.figure(format!("as {:.0} MB of JSON: {json}", sizes[1]));
    found.target("the YAML in under 1 GB", yaml.median_megabytes() < 1000.0);
    Ok(found)
}
