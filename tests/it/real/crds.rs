//! What only a live cluster shows: changes that come with no write, and names that match nothing.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{items, until};

fn versions(fields: Value) -> Value {
    let spec = json!({"type": "object", "properties": fields});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"spec": {"versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}})
}

#[test]
fn pruning_and_defaulting_are_seen_and_a_new_crd_is_no_gap() {
    let site = Site::borrowed();
    let text = json!({"type": "string"});
    let crd = site.define("Gadget", "pruned.example.com", &["v1"]);
    site.create(json!({
        "apiVersion": "pruned.example.com/v1", "kind": "Gadget",
        "metadata": {"name": "g", "namespace": "default"}, "spec": {"colour": "blue", "size": "big"},
    }));
    let watch = site.watch(
        "kc",
        "- {name: coloured, for: Gadget, always: has(self.spec.colour)}
- {name: sized, for: Gadget, onChange: self.spec.size == oldSelf.spec.size, onDelete: 'false'}
- {name: shapeless, for: Gadget, atEnd: '!has(self.spec.shape)'}",
    );
    site.api.send("PATCH", &crd, versions(json!({"size": text})));
    watch.until_it_says("spec.colour changed with no write");

    // The run ends before the server has closed the watch.
    let shape = json!({"type": "string", "default": "round"});
    site.api.send("PATCH", &crd, versions(json!({"size": text, "shape": shape})));
    until("the default is served", || {
        let gadget = site.api.get("/apis/pruned.example.com/v1/namespaces/default/gadgets/g");
        (gadget["spec"]["shape"] == "round").then_some(())
    });
    watch.signal(Signal::SIGHUP);
    let ran = watch.finish().exits(1);
    site.api.send("DELETE", &crd, Value::Null);
    let mut findings = ran.findings();
    findings.sort();
    let expected = [
        "coloured: Gadget/default/g",
        "crd-keeps-defaults: CustomResourceDefinition/gadgets.pruned.example.com",
        "crd-keeps-fields: CustomResourceDefinition/gadgets.pruned.example.com",
        "shapeless: Gadget/default/g",
    ];
    assert_eq!(findings, expected);
    assert_eq!(ran.outcome("sized"), "held");
    assert_eq!((site.entries("blind"), site.entries("gap")), (vec![], vec![]));
}

#[test]
fn a_step_that_tested_nothing_is_inconclusive_and_its_look_alike_passes() {
    let site = Site::borrowed();
    let crd = site.define("Machine", "machine.openshift.io", &["v1beta1"]);
    site.create(json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine",
        "metadata": {"name": "m", "namespace": "default"},
        "status": {"phase": "Running", "nodeRef": {"name": "master-0"}},
    }));
    let steps = [
        (
            "passed",
            "apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default, labels: {app: web}}, data: {password: hunter22}}]}",
        ),
        ("passed", "assert: {for: ConfigMap/default/a, matches: {data: {password: hunter22}}}"),
        ("passed", "delete: {for: ConfigMap/default/a}"),
        ("passed", "assert: {for: ConfigMap, selector: app=web, absent: true, that: 'true'}"),
        ("inconclusive", "assert: {for: ConfigMap, selector: app=wbe, absent: true, that: 'true'}"),
        ("passed", "assert: {for: Pod, namespace: kube-public, absent: true}"),
        ("inconclusive", "assert: {for: Pod, namespace: shpo, absent: true}"),
        (
            "passed",
            "assert: {for: Node, that: \"self.condition('NetworkUnavailable').status != 'True'\"}",
        ),
        (
            "inconclusive",
            "assert: {for: Node, that: \"self.condition('NotReady').status != 'True'\"}",
        ),
        (
            "passed",
            "assert: {for: Node, with: {p: {kind: Pod, selector: a=b}}, that: size(p) == 0}",
        ),
        (
            "inconclusive",
            "assert: {for: Node, with: {p: {kind: Pod, selector: a=b}}, that: 'p.all(x, false)'}",
        ),
        ("inconclusive", "assert: {for: Node, with: {w: Wigdet}, that: size(w) == 0}"),
        ("failed", "assert: {for: Machine, absent: true, matches: {status: {phase: Running}}}"),
    ];
    // Every step of a `finally` runs, however the one before it ended.
    let all: String = steps.iter().map(|(_, step)| format!("  - {step}\n")).collect();
    let log = "{name: quiet, for: Log/x, log: {namespace: openshift-cluster-version, container: nosuch, pattern: '.'}, onChange: 'false', optional: true}";
    site.home.suite("s", &format!("rules: [{log}]\nsteps: [{{run: ['true']}}]\nfinally:\n{all}"));
    let ran = site.home.run("e2e --profile openshift --kubeconfig kc --yes --suite s").exits(1);
    site.api.send("DELETE", &crd, Value::Null);
    let verdicts =
        items(&ran.result["suites"][0]["steps"])[1..].iter().map(|step| &step["verdict"]);
    assert_eq!(verdicts.collect::<Vec<_>>(), steps.map(|(verdict, _)| verdict), "{}", ran.output);
    assert_eq!(ran.outcome("quiet"), "inconclusive");
    assert!(!ran.file("journal.jsonl").contains("hunter22"));
}
