//! The cluster belongs to somebody: one driver, no surprises, and no secrets taken home.

use base64::{Engine, engine::general_purpose::STANDARD};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::site::{MAPS, Site};
use crate::support::{SMALL, VERSION, until};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
const E2E: &str = "e2e --profile openshift --kubeconfig kc --yes";

fn map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{n: '0'}}}}")
}

#[test]
fn one_run_drives_at_a_time_and_a_meddler_is_named() {
    let site = Site::small();
    let Site { home, api, .. } = &site;
    let lease = format!("{LEASES}/uplevel");
    home.suite("hold", &format!("steps:\n- apply: {{objects: [{}]}}\n- {{name: held, wait: {{for: ConfigMap/default/go}}}}\nfinally: [run: [touch, tidied]]", map("mine")));
    home.suite("look", "steps: [assert: {for: Node}]");
    let first = home.start(&format!("{E2E} --suite hold --artifacts run"));
    first.until_it_says("start held");
    let holder = api.get(&lease)["spec"]["holderIdentity"].as_str().unwrap().to_owned();
    home.run(E2E).exits(2).says("another run is driving this cluster").says(&holder);
    home.run("resume run").exits(2).says("is still going");
    home.run(&format!("{E2E} --suite look")).exits(0);

    // One that finds its Lease taken writes nothing more.
    api.send(
        "PATCH",
        &lease,
        json!({"spec": {"holderIdentity": "rival", "leaseDurationSeconds": 1}}),
    );
    first.finish().exits(3).says("was taken over by rival");
    assert!(!home.path("suites/tidied").exists() && !api.get(&format!("{MAPS}/mine")).is_null());

    // The rival dies in its turn.
    api.send("PATCH", &lease, json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}));
    let second = home.start(E2E);
    second.until_it_says("asked ClusterVersion");
    api.send(
        "PATCH",
        &format!("{VERSION}?fieldManager=argocd"),
        json!({"spec": {"desiredUpdate": {"image": "r/ocp:4.19.9"}}}),
    );
    second
        .finish()
        .exits(1)
        .says("was changed by somebody else")
        .says("the field manager is `argocd`");
    assert_eq!(api.get(&lease), Value::Null);
}

#[test]
fn an_interrupt_tidies_up_and_resume_carries_on() {
    let site = Site::small();
    let Site { home, api, .. } = &site;
    let body = format!(
        "steps:
- {{run: [sh, -c, 'echo once >>count; echo kept'], save: {{word: stdout, token: \"'hush-hush'\"}}}}
- apply: {{objects: [{}]}}
- upgrade: {{to: '${{to}}', wait: false}}
- if: \"!has(vars.never) && cluster.to != ''\"
  name: held
  wait: {{for: ConfigMap/default/go}}
- assert: {{for: ConfigMap/default/mine, that: vars.word + vars.token == 'kepthush-hush'}}
finally:
- run: [sh, -c, 'echo tidy >>count; while [ -e slow ]; do sleep 0.1; done']",
        map("mine")
    );
    home.suite("long", &body);
    let e2e = home.start(&format!("{E2E} --suite long --artifacts run"));
    e2e.until_it_says("start held");
    e2e.signal(Signal::SIGINT);
    let run = e2e.finish().exits(130).says("uplevel resume run");
    assert!(run.file("junit.xml").contains("held") && run.file("summary.md").contains("held"));
    assert_eq!(
        (home.read("suites/count"), api.get(&format!("{MAPS}/mine"))),
        ("once\ntidy\n".into(), Value::Null)
    );
    assert_eq!(api.get(VERSION)["spec"]["desiredUpdate"]["version"], "4.19.5");
    until("the upgrade ends by itself", || {
        let newest = api.get(VERSION)["status"]["history"][0].clone();
        (newest["version"] == "4.19.5" && newest["state"] == "Completed").then_some(())
    });

    let resume = "resume run --set token=hush-hush";
    let journal = home.read("run/journal.jsonl");
    home.run(&format!("{E2E} --artifacts run")).exits(2).says("never overwritten");
    home.run("resume run").exits(2).says("give it again with --set token=");
    home.run(&format!("{resume} --set to=4.20.0"))
        .exits(2)
        .says("keeps the variables that it began with");
    home.suite("long", &body.replace("/go", "/stop"));
    home.run(resume).exits(2).says("suites/long.yaml has changed");
    home.suite("long", &body);
    let other = home.start("up --profile single-node --kubeconfig-out other");
    other.until_it_says("ready until Ctrl-C");
    home.run(&format!("{resume} --kubeconfig other"))
        .exits(2)
        .says("is not the cluster that this run was on");
    drop(other);
    assert_eq!(home.read("run/journal.jsonl"), journal);

    // A second interrupt does not wait for `finally`.
    home.write("suites/slow", "");
    let again = home.start(resume);
    again.until_it_says("start held");
    again.signal(Signal::SIGTERM);
    until("it tidies", || (home.read("suites/count").lines().count() == 3).then_some(()));
    again.signal(Signal::SIGINT);
    again.finish().exits(130);
    std::fs::remove_file(home.path("suites/slow")).unwrap();

    home.write("run/journal.jsonl", home.read("run/journal.jsonl") + "{\"at\":\"20\0\0\0");
    site.put_map("go", 0);
    let run = home.run(&format!("{resume} --kubeconfig proxied")).exits(0);
    assert_eq!(
        (home.read("suites/count"), api.get(VERSION)["metadata"]["generation"].clone()),
        ("once\ntidy\ntidy\ntidy\n".into(), json!(2))
    );
    assert_eq!(
        (run.outcome("pools-before-level"), api.get(&format!("{MAPS}/mine"))),
        (&json!("held"), Value::Null)
    );
    home.run("resume run").exits(0).says("had ended");
}

#[test]
fn a_planted_secret_reaches_no_artifact() {
    const SECRET: &str = "/api/v1/namespaces/default/secrets/theirs";
    let site = Site::borrowed();
    let Site { home, api, .. } = &site;
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": "{\"stringData\":{\"k\":\"PLANTED\"}}"});
    site.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs", "namespace": "default", "annotations": applied}, "stringData": {"k": "PLANTED"}}));
    let ignition = json!({"ignition": {"version": "3.4.0"}, "storage": {"files": [{"contents": {"source": "data:,PLANTED"}}]}});
    site.create(json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": "99-keys"}, "spec": {"config": ignition}}));
    let data = json!({"kubeconfig": home.read("proxied"), "proxy": "http://me:PLANTED@proxy:3128"});
    api.send("POST", MAPS, json!({"metadata": {"name": "settings"}, "data": data}));
    home.suite(
        "leaky",
        r#"vars: {password: unset}
steps:
- apply: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: ours}, stringData: {k: '${password}'}}]}
- patch: {for: Secret/default/ours, merge: {stringData: {k: PLANTED-patch}}}
- run: [sh, -c, 'cat $KUBECONFIG; ls -l $KUBECONFIG; echo $0 >&2', '${password}']
  save: {config: stdout}
- {name: held, wait: {for: ConfigMap/default/go}}
- assert: {for: ConfigMap/default/settings, that: self.data.proxy == vars.password}
rules:
- {name: unchanged, for: Secret/default/theirs, onChange: self.data == oldSelf.data}"#,
    );
    let e2e = "e2e --profile openshift --suite leaky --kubeconfig proxied --yes --set password=PLANTED-variable";
    let mut said = home.run(&format!("{e2e} --dry-run")).exits(0).output;
    let killed = home.start(&format!("{e2e} --artifacts run"));
    killed.until_it_says("start held");
    killed.signal(Signal::SIGKILL);
    said += &killed.finish().output;
    // Only the second is a change to the data, to the process that resumes as well.
    api.send("PATCH", SECRET, json!({"metadata": {"labels": {"a": "b"}}}));
    api.send("PATCH", SECRET, json!({"stringData": {"k": "PLANTED-again"}}));
    site.put_map("go", 0);
    let resume = home.command("resume run --set password=PLANTED-variable --set config=none");
    let run = home.spawn(&resume.env("UPLEVEL_LOG", "trace")).finish().exits(1);
    assert_eq!(
        run.findings(),
        ["unchanged: Secret/default/theirs", "step: ConfigMap/default/settings"]
    );
    assert!(run.file("steps/03.stdout").contains("-rw-------"));
    assert!(run.file("evidence/cluster/Secret/default/theirs/object.yaml").contains("redacted:"));

    let files = walkdir::WalkDir::new(&run.folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let texts = files.map(|file| {
        (file.path().display().to_string(), std::fs::read_to_string(file.path()).unwrap())
    });
    for (name, text) in texts.chain([("the output".into(), said + &run.output)]) {
        let leak = text
            .lines()
            .find(|line| line.contains("PLANTED") || line.contains(&STANDARD.encode("PLANTE")));
        assert_eq!(leak, None, "in {name}");
    }
}

/// The pool is never to end at another size than it began with, nor the run in mid-upgrade.
#[test]
fn an_interrupt_costs_a_resumed_run_neither_a_wait_nor_a_node() {
    let site = Site::start("hypershift", SMALL, "");
    let Site { home, api, .. } = &site;
    home.suite(
        "loose",
        &format!(
            "steps:
- apply: {{cluster: hub, objects: [{}]}}
- scale: {{nodePool: workers, by: 1}}
- upgrade: {{cluster: hub, to: '${{to}}', wait: false}}
finally:
- scale: {{nodePool: workers, by: -1}}
- assert: {{cluster: hub, for: ConfigMap/default/mine}}
- delete: {{cluster: hub, for: ConfigMap/default/mine}}
- assert: {{cluster: hub, for: ConfigMap/default/go}}",
            map("mine")
        ),
    );
    let e2e =
        home.start("e2e --profile hypershift --kubeconfig kc --yes --suite loose --artifacts run");
    e2e.until_it_says("no step waited");
    e2e.signal(Signal::SIGINT);
    e2e.finish().exits(1);
    site.put_map("go", 0);
    home.run("resume run").exits(0).says("no step waited");
    let pool =
        api.get("/apis/hypershift.openshift.io/v1beta1/namespaces/clusters/nodepools/workers");
    assert_eq!(
        (&pool["spec"]["replicas"], &pool["metadata"]["generation"]),
        (&json!(2), &json!(3))
    );
}
