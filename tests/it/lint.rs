//! What `lint` catches, and that it catches all of it at once.

use rstest::rstest;

use crate::support::{Home, home};

#[rstest]
#[case(
    "[assert: {for: Node, that: self.status.nodeInfo.kubeletVerison == ''}]",
    "Node has no field `status.nodeInfo.kubeletVerison`; did you mean `kubeletVersion`?"
)]
#[case(
    "[assert: {for: Pod, that: 'self.?spec.containers.orValue([]).all(c, c.imgae != \"\")'}]",
    "`spec.containers.imgae`"
)]
#[case(
    "[assert: {for: Node, with: {cv: ClusterVersion/version}, that: \"cv.status.history[0].State == ''\"}]",
    "did you mean `state`?"
)]
#[case(
    "[assert: {for: Node, that: \"self.condition('Ready').staus == ''\"}]",
    "a condition has no field `staus`"
)]
#[case("[{assert: {for: Node}, if: cluster.phaes == ''}]", "did you mean `phase`?")]
#[case("[assert: {for: NodePool, matches: {spec: {replica: 1}}}]", "did you mean `replicas`?")]
#[case(
    "[patch: {for: MachineConfigPool/worker, merge: {spec: {pause: true}}}]",
    "did you mean `paused`?"
)]
#[case("[patch: {for: Node/a, json: [{op: set, path: /a}]}]", "write an operation such as")]
#[case(
    "[apply: {objects: [{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {port: 1}}]}]",
    "did you mean `ports`?"
)]
#[case("[assert: {for: Node, count: 1, absent: true}]", "not both")]
#[case("[delete: {for: Pod, namespace: a}]", "this would delete every one")]
#[case("[run: oc get nodes]", "a command is a list")]
#[case("[run: [oc get nodes]]", "no shell reads this")]
#[case("[run: [bash, -o, pipefail, -ec, 'echo ${to}']]", "never pasted into a script")]
#[case("[run: [oc, exec, p, --, /bin/sh, -c, 'echo ${to}']]", "never pasted into a script")]
#[case(
    "[run: {command: [oc, exec, p, --, sh, -c, 'rm /a/${to}'], env: {to: x}}]",
    "write \"$1\" in it"
)]
#[case(
    "[assert: {for: Node, with: {old: {kind: Node, before: true}}}]",
    "a step sees only the present"
)]
#[case("[pause: {cluster: hosted, for: MachineConfigPool/worker}]", "has no MachineConfigPool")]
#[case("[run: [oc, get, nodes, '|', grep, a]]", "no shell reads this")]
#[case("[run: [sh, -c, 'echo $to']]", "never pasted into a script")]
#[case("[{assert: {for: Node}, if: cluster.phase == 'Settled'}]", r#"is never "Settled""#)]
#[case("[assert: {for: Node, that: \"self.condition('Ready').status != true\"}]", "is never true")]
#[case(
    "[assert: {for: Pod, absent: true, matches: {status: {phase: running}}}]",
    r#"is never "running""#
)]
#[case("[assert: {for: Pod, absent: true, matches: {kind: Deployment}}]", "could never match")]
#[case("[assert: {for: Node/default/a, absent: true}]", "a Node has no namespace")]
#[case("[assert: {for: Deployment.app, absent: true}]", "is not the group of Deployment")]
#[case("[assert: {for: Node, count: {}}]", "give `min` or `max`")]
#[case("[assert: {for: Node, matches: {}}]", "anything would match")]
#[case("[wait: {for: Node, timeout: 5m}]", "move it out, beside `wait`")]
#[case("[delete: {for: Deployment/a}]", "add `namespace`")]
#[case("[finally: []]", "`finally` is not a step")]
#[case("[parallel: []]", "there are no steps in this")]
#[case("[include: bad]", "ends up including itself (suites/bad.yaml → suites/bad.yaml)")]
#[case("[include: loop]", "ends up including itself")]
#[case("[{include: part, with: {sise: 1}}]", "unknown parameter `sise`; did you mean `size`?")]
#[case("[{include: part, with: {size: big}}]", "suites/part.yaml:5:")]
#[case("[{include: part, with: {patience: 1m}}]", "rules hold for the whole run")]
#[case(
    "[drain: {node: '${n}'}, {assert: {for: Node}, save: {n: self.metadata.name}}]",
    "`n` is not saved yet here"
)]
#[case(
    "[parallel: [{assert: {for: Node}, save: {n: '1'}}, drain: {node: '${n}'}]]",
    "`n` is not saved yet here"
)]
#[case(
    "[{assert: {for: Node}, save: {n: '1'}}, upgrade: {to: '${n}', wiat: true}]",
    "did you mean `wait`?"
)]
#[case("[{assert: {for: Node}, save: {to: '1'}}]", "`to` is a variable already")]
#[case("[{run: ['true'], save: {n: self}}]", "unknown name `self`")]
#[case("[upgrade: {to: [4.19, 4.21]}]", "skips a minor, from 4.19.0 to 4.21.0")]
#[case("[upgrade: {to: [4.20, 4.19.5]}]", "is an older minor")]
#[case("[upgrade: {to: 4.19.5}, upgrade: {to: v4.19.5}]", "has already gone to 4.19.5")]
#[case("[upgrade: {to: 4.19.5, wait: false}, upgrade: {to: 4.19.6}]", "is not waited for")]
#[case(
    "[upgrade: {nodePool: a, to: 4.19.5}, upgrade: {cluster: hosted, to: 4.19.5}]",
    "before their control plane"
)]
#[case(
    "[upgrade: {cluster: hosted, to: 4.19.5}, upgrade: {nodePool: a, to: 4.20.0}]",
    "before their control plane"
)]
#[case("[pause: {cluster: hosted}, upgrade: {cluster: hosted, to: 4.19.5}]", "`unpause` it first")]
#[case("[parallel: [upgrade: {to: 4.18.1}, upgrade: {to: 4.18.2}]]", "this would race")]
#[case("[upgrade: {for: NodePool, to: 4.19.5}]", "add a `selector`")]
#[case("[upgrade: {to: [4.19.5, 4.20.0, 4.21.0], channel: [a, b]}]", "one for each version")]
fn catches(home: Home, #[case] steps: &str, #[case] why: &str) {
    home.suite("bad", &format!("steps: {steps}"));
    home.suite("loop", "steps: [include: bad]");
    home.suite(
        "part",
        "vars: {size: 1, patience: 1m}\nsteps: [assert: {for: Node, count: '${size}'}]
rules: [{name: mine, for: Node, always: 'true', tolerate: '${patience}'}]",
    );
    let profile = if steps.contains("hosted") || steps.contains("for: NodePool, to") {
        "hypershift"
    } else {
        "openshift"
    };
    home.run(&format!("lint suites/bad.yaml --profile {profile}"))
        .exits(2)
        .says(why)
        .says("\n1 problem in 1 file");
    home.run(&format!("e2e --suite bad --profile {profile}")).exits(2).says(why);
}

#[rstest]
#[case("[run: [cut, -d, '|', -f1], run: [sh, -c, 'for to in a b; do echo $to; done']]")]
#[case("[run: [bash, ./check.sh, -c, '${to}']]")]
#[case(
    "[upgrade: {for: HostedCluster, selector: a=b, to: 4.19.5}, upgrade: {nodePool: workers, to: 4.19.5}]"
)]
#[case(
    "[upgrade: {cluster: hub, to: 4.19.5}, run: [sh, hop.sh], upgrade: {cluster: hub, to: 4.21.0}]"
)]
#[case(
    "[pause: {cluster: hosted}, parallel: [upgrade: {cluster: hosted, to: 4.19.5}, unpause: {cluster: hosted}]]"
)]
#[case(
    "[{assert: {cluster: hub, for: Node}, save: {v: '1', n: '1', t: '1'}}, {upgrade: {cluster: hub, to: '${v}'}, timeout: '${t}'}, scale: {nodePool: a, replicas: '${n}'}]"
)]
fn spares(home: Home, #[case] steps: &str) {
    home.suite("good", &format!("steps: {steps}"));
    home.run("lint").exits(0);
    home.run("e2e --profile hypershift --suite good --dry-run").exits(0);
}

#[rstest]
fn the_sandbox_does_not_shorten_a_command_s_time(home: Home) {
    home.suite(
        "own",
        "steps: [{timeout: 5m, steps: [run: [sh]]}, {timeout: 6m, steps: [wait: {}]}]",
    );
    home.run("e2e --profile openshift --suite own --dry-run")
        .exits(0)
        .says("within 5m:")
        .says("[within 10m]")
        .says("within 10s:");
}

#[rstest]
fn every_mistake_is_shown_in_one_go(home: Home) {
    home.suite(
        "bad",
        "descripton: x
steps:
- upgrade:
    Cluster: hub
    to: four
    forse: true
  timeout: 90
- assert: {for: Node, that: slef.a, cuont: 1}
rules:
- name: mine
  for: Node
  if: vars.nothing
  always: self.spec.unschedulabel
  tolerate: 5",
    );
    home.write(
        "profiles/lab.yml",
        "apiVersion: uplevel/v1\nkind: Profile\nname: lab\nextend: openshift\nto: soon",
    );
    home.write("rules/mine.yaml", "apiVersion: uplevel/v1\nkind: Rules\nrules:\n\t- {}");
    home.write("suites/manifest.yaml", "apiVersion: v1\nkind: Pod");
    let run = home
        .run("lint")
        .exits(2)
        .says("  9 |     forse: true\n    |     ^")
        .says("13 problems in 3 files");
    let places: Vec<_> = run
        .output
        .lines()
        .filter_map(|line| line.strip_prefix("error: ")?.split(':').nth(1))
        .collect();
    assert_eq!(
        places,
        ["4", "7", "8", "9", "10", "11", "11", "15", "16", "17", "4", "5", "4"],
        "{}",
        run.output
    );
}

#[rstest]
fn what_only_e2e_can_know_is_left_to_it(home: Home) {
    for (step, why) in [
        ("run: [no-such-program]", "there is no program `no-such-program`"),
        ("custom: ours", "only a Rust test"),
    ] {
        home.suite("own", &format!("steps: [{step}]"));
        home.run("lint").exits(0);
        home.run("e2e --profile openshift --suite own").exits(2).says(why).says("own.yaml:4:");
    }
    home.suite("own", "steps: [assert: {for: Node, that: self.spec.fromTheFuture}]");
    home.run("lint own").exits(2);
    home.run("lint own --set checkFields=false").exits(0);
}

#[rstest]
fn includes_cannot_multiply_without_end(home: Home) {
    for level in 0..12 {
        home.suite(
            &format!("s{level}"),
            &format!("steps: [{}]", format!("include: s{}, ", level + 1).repeat(9)),
        );
    }
    home.suite("s12", "steps: [wait: {}]");
    home.run("lint s0 --profile openshift").exits(2).says("over 1000 steps");
}

#[rstest]
fn a_version_keeps_its_digits_through_every_variable(home: Home) {
    home.suite("inner", "vars: {goal: 4.19}\nsteps:\n- upgrade:\n    to: ${goal}");
    home.suite(
        "outer",
        "vars: {next: 4.20, hops: [4.21]}\nsteps:\n- include: inner\n- include: inner\n  with:\n    goal: ${next}\n- upgrade: {to: '${hops}'}
---
apiVersion: uplevel/v1
kind: Rules
rules: [{name: beside, for: Node, always: 'true'}]",
    );
    let plan = home.run("e2e --profile openshift --suite outer --dry-run").exits(0);
    plan.says("1. upgrade cluster: to 4.19.0")
        .says("(2): to 4.20.0")
        .says("(3): to 4.21.0")
        .says("beside");
}

#[rstest]
fn all_faults_tries_only_those_that_the_suite_could_set_off(home: Home) {
    home.run("e2e --profile hypershift --suite hosted-only --all-faults --dry-run").exits(0).says(
        "These apply: hosts-stuck-provisioning, hosted-network-crashloop, nodepool-never-rolls, hub-upgrade-rolls-guests:hosted\n",
    );
    home.suite("idle", "steps: [assert: {for: Node}]");
    home.run("e2e --profile openshift --suite idle --all-faults").exits(2).says("no fault applies");
}

#[rstest]
#[case("", "vars: {updateStall: “45m”}", "p.yaml:5:21: `“45m”` is not a length of time")]
#[case("", "vars: {updateStall: PT30M}", "write `30m`")]
#[case("$ cat p.yaml\n", "", "line 1 is no part of the YAML")]
#[case("[me@lab ~]$ cat p.yaml\n", "", "line 1 is no part of the YAML")]
fn a_slip_in_a_profile_is_shown_where_it_was_made(
    home: Home,
    #[case] above: &str,
    #[case] below: &str,
    #[case] why: &str,
) {
    let profile = "apiVersion: uplevel/v1\nkind: Profile\nname: p\nextends: openshift\n";
    home.write("p.yaml", format!("{above}{profile}{below}"));
    home.run("lint p.yaml").exits(2).says(why);
}
