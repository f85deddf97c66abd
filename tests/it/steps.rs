//! The steps that are not upgrades, and the ways of putting steps together.

use nix::sys::signal::Signal;
use rstest::rstest;
use serde_json::Value;

use crate::support::{Home, Ran, Turn, UNHURRIED, home, items, shared_turn, until};

/// Each step as `name: verdict`.
fn verdicts(run: &Ran) -> Vec<String> {
    let steps = items(&run.result["suites"]).iter().flat_map(|suite| items(&suite["steps"]));
    steps
        .map(|step| {
            format!("{}: {}", step["name"].as_str().unwrap(), step["verdict"].as_str().unwrap())
        })
        .collect()
}

const EVERYTHING: &str = r#"vars: {apiToken: hunter3, nasty: "a b; $(touch pwned) ' \" {x: 1}"}
steps:
- {assert: {for: Node, selector: node-role.kubernetes.io/worker, count: {min: 2, max: 2}}, save: {node: 'objects[1].metadata.name', n: size(objects)}}
- {name: first, include: make, with: {name: '${node}', words: '${nasty}'}}
- name: both
  parallel:
  - wait: {matches: {apiVersion: v1, kind: ConfigMap, metadata: {name: later}, data: {words: plain}}}
  - {include: make, with: {name: later}}
- run: {command: [sh, -ec, 'grep -c certificate-authority "$KUBECONFIG" >&2; printf %s "${words}"'], env: {words: '${nasty}'}}
  save: {echoed: stdout}
- run: [printf, '%s --password=%s', '${nasty}', hunter2]
- assert: {for: 'ConfigMap/default/${node}', that: self.data.words == vars.echoed && vars.echoed == vars.nasty}
- {name: never, if: vars.n > 2, assert: {for: Node/nowhere}}
- {drain: {node: '${node}'}, timeout: 1h}
- assert: {for: Pod, absent: true, that: "self.?spec.nodeName.orValue('') == vars.node && self.metadata.ownerReferences[0].kind == 'ReplicaSet'"}
- uncordon: {selector: node-role.kubernetes.io/worker}
- assert: {for: Node, count: 3, matches: {spec: {unschedulable: null}}}
- pause: {for: Deployment/openshift-ingress/router-default}
- assert: {for: Deployment/openshift-ingress/router-default, matches: {spec: {paused: true}}}
- unpause: {for: Deployment/openshift-ingress/router-default}
- delete: {for: ConfigMap, namespace: default, selector: made=here}
- assert: {for: ConfigMap, selector: made=here, count: 0}
- delete: {for: ConfigMap/default/later}
- apply: {files: [late.tmpl], template: true}
- assert: {for: ConfigMap/default/late, matches: {data: {node: worker-1, n: '2'}}}
- run: [sh, -c, 'cat "$KUBECONFIG"']"#;

#[rstest]
fn steps_work_together(home: Home, _shared_turn: Turn) {
    let up = home.up("--profile openshift --set masters=1 --set workers=2");
    let e2e = |body: &str| {
        home.suite("ours", body);
        home.start("e2e --profile openshift --kubeconfig kc --yes --suite ours")
    };
    home.suite(
        "make",
        "vars: {name: none, words: plain}
steps: [{name: make, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: '${name}', labels: {made: here}}, data: {words: '${words}'}}]}}]",
    );
    home.write(
        "suites/late.tmpl",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {node: '${node}', n: '${n}'}}",
    );
    let run = e2e(EVERYTHING)
        .finish()
        .exits(0)
        .says("skip  never: vars.n is 2, so `vars.n > 2` is false");
    let steps = verdicts(&run);
    assert_eq!(
        steps[1..4],
        ["first: make: passed", "both: wait for ConfigMap/later: passed", "both: make: passed"]
    );
    assert_eq!(
        steps.iter().filter(|step| !step.ends_with("passed")).collect::<Vec<_>>(),
        ["never: skipped"]
    );
    assert_eq!(
        (run.file("steps/05.stderr"), &run.result["suites"][0]["verdict"]),
        ("1\n".into(), &"passed".into())
    );
    assert_eq!(
        run.file("steps/06.stdout"),
        "a b; $(touch pwned) ' \" {x: 1} --password=redacted\n"
    );
    assert!(!home.path("suites/pwned").exists());
    assert!(run.file("steps/21.stdout").contains(r#""client-key-data":"redacted""#));
    assert!(!run.file("journal.jsonl").contains("hunter3"));

    let run = e2e("steps:
- parallel:
  - {name: slow, timeout: 1s, run: [sh, -c, 'echo begun; sleep 600 & echo $! >pid; wait']}
  - name: wrong
    assert:
      for: Node
      matches: {metadata: {labels: {a: b}}, status: {conditions: [{type: Ready, status: False}]}}
      that: self.status.nodeInfo.kubeletVersion == 'v1'
- {name: after, assert: {for: Node}}
finally:
- {name: bad exit, run: [sh, -c, 'echo oops >&2; exit 7']}
- {name: slip, assert: {for: Wigdet, absent: true}}
- {name: gone, assert: {for: Widget.example.com, absent: true}}
- {name: nothing, assert: {for: Node, selector: no=such}}");
    let run = run
        .finish()
        .exits(1)
        .says("not done in 1s; it last said: begun")
        .says("exit status: 7, not 0; it last said: oops");
    let wanted = [
        "slow: failed",
        "wrong: failed",
        "after: skipped",
        "bad exit: failed",
        "slip: inconclusive",
        "gone: passed",
        "nothing: failed",
    ];
    assert_eq!(verdicts(&run), wanted);
    let mismatch = r#"Node/worker-1 differs: metadata.labels.a is absent, not "b"; status.conditions[Ready].status is "True", not false; self.status.nodeInfo.kubeletVersion is "v1.31.4", so"#;
    let run = run.says(mismatch);
    assert_eq!(items(&run.result["suites"][0]["steps"][1]["missing"]).len(), 3);
    let status = format!("/proc/{}/status", home.read("suites/pid").trim());
    until("the command's child has ended", || {
        std::fs::read_to_string(&status)
            .ok()
            .is_none_or(|status| status.contains("zombie"))
            .then_some(())
    });

    let run =
        e2e("steps: [{timeout: 1s, steps: [wait: {for: Node/nowhere}, assert: {for: Node}]}]")
            .finish()
            .exits(1);
    assert_eq!(
        verdicts(&run.says("not done in 1s")),
        ["wait for Node/nowhere: failed", "assert Node: skipped"]
    );
    e2e("steps: [apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: [1]}}]}]").finish().exits(1).says("expected string");
    e2e("steps: [{if: false, assert: {for: Node}, save: {v: '1'}}, uncordon: {node: '${v}'}]")
        .finish()
        .exits(3)
        .says("`v` was never saved");
    e2e("steps: [{if: true, upgrade: {to: 4.18.0}}]").finish().exits(3).says("nothing to upgrade");
    e2e("steps: [assert: {absent: true, matches: {apiVersion: policy/v1beta1, kind: PodDisruptionBudget}}]").finish().exits(3).says("is read as policy/v1");
    e2e("steps: [{if: false, assert: {for: Node}}]\nfinally: [assert: {for: Node}]")
        .finish()
        .exits(3)
        .says("nothing was tested");

    let running =
        e2e("steps: [{name: forever, wait: {for: Node/nowhere}}]\nfinally: [run: [touch, tidied]]");
    running.until_it_says("start forever");
    running.signal(Signal::SIGINT);
    assert_eq!(
        verdicts(&running.finish().exits(130)),
        ["forever: interrupted", "run touch: passed"]
    );
    assert!(home.path("suites/tidied").exists());

    let running = e2e(
        "steps: [assert: {for: Node}]\nfinally: [run: [sh, -c, 'test -e tried || { touch tried; sleep 600; }']]",
    );
    until("the tidying has begun", || home.path("suites/tried").exists().then_some(()));
    running.signal(Signal::SIGINT);
    assert_eq!(verdicts(&running.finish().exits(130)), ["assert Node: passed", "run sh: passed"]);

    up.signal(Signal::SIGINT);
    up.finish().exits(0);
    assert_eq!(home.path("tmp").read_dir().unwrap().count(), 0, "a kubeconfig was left behind");
}

fn requests(run: &Ran) -> Vec<Value> {
    run.journal().into_iter().filter_map(|entry| entry.get("request").cloned()).collect()
}

#[rstest]
fn a_chain_goes_through_a_mirror_s_digest_and_two_nightlies(home: Home, _shared_turn: Turn) {
    const MIRROR: &str = "mirror.example.com:5000/ocp/release";
    let hops = [
        format!("{MIRROR}:4.18.0-0.nightly-2025-03-01-000001"),
        format!("{MIRROR}:4.18.0-0.nightly-2025-03-02-000001"),
        format!("{MIRROR}@sha256:{}", "ab".repeat(32)),
    ];
    home.write(
        "profiles/lab.yaml",
        format!("apiVersion: uplevel/v1\nkind: Profile\nname: lab\nextends: hypershift\nreleases: {{4.18.9: '{}'}}\nvars: {{masters: 1, workers: 0, replicas: 1}}", hops[2]),
    );
    let chain = |subject: &str| format!("- upgrade: {{{subject}, to: {hops:?}}}\n");
    home.suite(
        "chain",
        &format!(
            "steps:\n{}{}{}",
            chain("cluster: hub, force: true"),
            chain("cluster: hosted"),
            chain("nodePool: workers")
        ),
    );
    let run = home
        .run(&format!("e2e --profile lab {UNHURRIED} --suite chain --to 4.18.9 --seed 1"))
        .exits(0)
        .says("ok    upgrade hosted, hop 3");
    let asked: Vec<_> = requests(&run)
        .iter()
        .map(|request| request["release"]["image"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(asked, [hops.clone(), hops.clone(), hops].concat());
    for cluster in items(&run.result["clusters"]) {
        assert_eq!(
            (&cluster["from"], &cluster["to"]),
            (&"4.18.0-0.nightly-2025-03-02-000001".into(), &"4.18.9".into())
        );
    }
}

#[rstest]
fn a_channel_brings_a_release_on_offer_and_no_run_ends_in_mid_upgrade(
    home: Home,
    _shared_turn: Turn,
) {
    let _up = home.up("--profile single-node");
    let api = home.api();
    api.send(
        "PATCH",
        crate::support::VERSION,
        serde_json::json!({"spec": {"channel": "stable-4.18"}}),
    );
    until("4.19 is off the list", || {
        (!api.get(crate::support::VERSION)["status"].to_string().contains("4.19.5")).then_some(())
    });
    let e2e = |keys: &str| {
        home.suite("ours", &format!("steps: [upgrade: {{to: 4.19.5{keys}}}]"));
        home.run("e2e --profile openshift --kubeconfig kc --yes --suite ours")
    };
    e2e("").exits(2).says("no image is known for 4.19.5");
    let run = e2e(", channel: fast-4.19, wait: false").exits(0).says("so the run does");
    let cluster = &run.result["clusters"][0];
    assert_eq!((&cluster["to"], &cluster["phase"]), (&"4.19.5".into(), &"settled".into()));
}

#[rstest]
fn a_fleet_is_upgraded_so_many_at_a_time(home: Home, _shared_turn: Turn) {
    let run = home
        .run("e2e --profile fleet --set speedup=30 --to 4.18.4 --seed 1 --set masters=1 --set workers=0")
        .exits(0);
    let clusters: Vec<_> = items(&run.result["clusters"])
        .iter()
        .map(|one| format!("{} {}", one["name"], one["to"]).replace('"', ""))
        .collect();
    assert_eq!(clusters, ["hub 4.18.0", "hosted 4.18.4", "hosted-2 4.18.4", "hosted-3 4.18.4"]);
    let mut busy = std::collections::BTreeSet::new();
    let mut most = 0;
    for entry in run.journal() {
        let object = &entry["object"]["object"];
        if object["kind"] == "HostedCluster" {
            let newest = &object["status"]["version"]["history"][0];
            let name = object["metadata"]["name"].to_string();
            let arrived = newest["image"] == object["spec"]["release"]["image"]
                && newest["state"] == "Completed";
            if arrived {
                busy.remove(&name)
            } else {
                busy.insert(name)
            };
            most = most.max(busy.len());
        }
    }
    assert_eq!((most, requests(&run).len()), (2, 6));
}

#[rstest]
fn another_hosted_cluster_is_neither_touched_nor_overlooked(home: Home, _shared_turn: Turn) {
    let _up = home.up(
        "--profile fleet --set hostedClusters=2 --set masters=1 --set workers=2 --set replicas=1",
    );
    let api = home.api();
    let e2e = |steps: &str| {
        home.suite("ours", &format!("steps: [{steps}]"));
        home.run("e2e --profile hypershift --kubeconfig kc --yes --suite ours --set hostedCluster=hosted")
    };
    e2e("{if: true, scale: {nodePool: workers-2, by: 1}}").exits(3).says("is not this run's");
    e2e("assert: {cluster: hub, for: HostedCluster/clusters/hosted-2, absent: true}")
        .exits(3)
        .says("is not this run's");
    e2e("upgrade: {for: NodePool, selector: no=such, to: 4.18.1}")
        .exits(2)
        .says("no NodePool has the labels `no=such`");
    let pods = || api.get("/api/v1/namespaces/clusters-hosted-2/pods")["items"].clone();
    let node = pods()[0]["spec"]["nodeName"].clone();
    e2e(&format!("drain: {{cluster: hub, node: {node}}}")).exits(0);
    assert!(items(&pods()).iter().all(|pod| pod["spec"]["nodeName"] != node));

    // The time is up before the refusal has lasted long enough to count.
    e2e("{upgrade: {nodePool: workers, to: 'r/ocp:4.19.5', expect: refusal}, timeout: 2s}")
        .exits(1);
    let pool =
        api.get("/apis/hypershift.openshift.io/v1beta1/namespaces/clusters/nodepools/workers");
    assert!(
        pool["spec"]["release"]["image"].as_str().unwrap().contains("4.18.0")
            && pool["metadata"]["generation"] == 3
    );
}

#[rstest]
fn all_faults_shows_what_a_suite_is_blind_to(home: Home, _shared_turn: Turn) {
    home.suite(
        "lax",
        "steps: [upgrade: {cluster: hosted, to: 4.18.1}]
waivers: [{rule: node-pool-left-alone, reason: to be blind}, {rule: guest-nodes-left-alone, reason: to be blind}]",
    );
    let run = home.run(&format!("e2e --profile hypershift {UNHURRIED} --suite lax --all-faults --seed 1 --set masters=1 --set workers=0 --artifacts runs"));
    let run = run
        .exits(1)
        .says("caught   hosted-network-crashloop")
        .says("blaming Pod/openshift-ovn-kubernetes/");
    run.says("MISSED   hub-upgrade-rolls-guests:hosted").says("Caught 1 of 2");
    assert!(
        home.path("runs/healthy/result.json").exists()
            && home.path("runs/hosted-network-crashloop/junit.xml").exists()
    );
}
