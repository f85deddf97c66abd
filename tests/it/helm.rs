//! Helm releases, with the real Helm, and the example's real operator.

use nix::sys::signal::Signal;
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Home, Ran, Turn, free_port, home, items, shared_turn, until};

const HELM_3: &str = "UPLEVEL_HELM3";
const HELM_4: &str = "UPLEVEL_HELM4";

fn example(home: &Home, helm: &str, settings: &str) -> Option<Ran> {
    home.copy("examples/operator", "example");
    let arguments = format!(
        "e2e --profile kubernetes --suite example/suite.yaml --set port={} {settings}",
        free_port()
    );
    Some(home.start_with(&[helm, "UPLEVEL_KOPF"], &arguments)?.finish())
}

#[rstest]
fn the_example_passes(home: Home, _shared_turn: Turn, #[values(HELM_3, HELM_4)] helm: &str) {
    let Some(run) = example(&home, helm, "") else { return };
    let run =
        run.exits(0).says("the release has widgets-2.0.0 deployed as revision 2").says("not run ");
    assert_eq!(run.findings(), [""; 0]);
    assert_eq!(run.outcome("crd-keeps-fields"), "held");
    assert!(home.read("example/suite.yaml").lines().count() < 20);
}

#[rstest]
#[case::field(
    HELM_3,
    "field",
    "CustomResourceDefinition/widgets.example.com Widget/widgets/blue Widget/widgets/red",
    "spec.size is no longer in the schema, in Widget/widgets/blue"
)]
#[case::version(
    HELM_3,
    "version",
    "CustomResourceDefinition/widgets.example.com",
    "storedVersions"
)]
#[case::image(
    HELM_4,
    "image --set upgradeStall=8m --set missingImages=widget-operator:unpublished",
    "Pod/widgets/operator-",
    "ImagePullBackOff"
)]
#[case::hook(
    HELM_4,
    "hook --set failingImages=widget-operator:2",
    "Job/widgets/migrate Pod/widgets/migrate-",
    "exited with 1"
)]
#[case::scheduling(
    HELM_3,
    "scheduling --set upgradeStall=8m",
    "Pod/widgets/operator-",
    "Unschedulable"
)]
#[case::webhook(
    HELM_3,
    "webhook",
    "CustomResourceDefinition/widgets.example.com Service/widgets/operator",
    "selects no pod"
)]
fn each_broken_version_is_blamed(
    home: Home,
    _shared_turn: Turn,
    #[case] helm: &str,
    #[case] mistake: &str,
    #[case] blame: &str,
    #[case] words: &str,
) {
    let Some(run) = example(&home, helm, &format!("--set break={mistake}")) else { return };
    let run = run.exits(1).says(words);
    let blamed = items(&run.result["findings"]).iter().flat_map(|finding| items(&finding["blame"]));
    let blamed: std::collections::BTreeSet<_> = blamed.filter_map(Value::as_str).collect();
    let right = blamed.len() == blame.split(' ').count()
        && blamed.iter().zip(blame.split(' ')).all(|(one, start)| one.starts_with(start));
    assert!(right, "{blamed:?}\n{}", run.output);
}

/// Writes a chart whose CRD is in crds/, and has these fields. Its hook waits for a node with a label.
fn chart(home: &Home, folder: &str, version: &str, fields: Value) {
    home.write(
        &format!("{folder}/Chart.yaml"),
        format!("apiVersion: v2\nname: shop\nversion: {version}\n"),
    );
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": fields}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": "example.com", "scope": "Cluster", "names": {"kind": "Cart", "plural": "carts"}, "versions": versions});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "carts.example.com"}, "spec": spec});
    home.write(&format!("{folder}/crds/cart.json"), crd.to_string());
    home.write(&format!("{folder}/templates/NOTES.txt"), "Your phrase is {{ .Values.phrase }}");
    let all = "apiVersion: v1
kind: Service
metadata: { name: shop }
spec: { ports: [port: 80] }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata: { name: shop }
spec: { priorityLevelConfiguration: { name: workload-low } }
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: { name: migrate, annotations: { helm.sh/hook: pre-upgrade } }
spec: { template: { spec: { restartPolicy: Never, nodeSelector: { go: ahead }, containers: [{ name: a, image: a }] } } }
{{- end }}";
    home.write(&format!("{folder}/templates/all.yaml"), all);
}

#[rstest]
fn a_stale_crd_and_a_doomed_api_are_noticed_and_no_value_is_kept(
    home: Home,
    _shared_turn: Turn,
    #[values(HELM_3, HELM_4)] helm: &str,
) {
    chart(&home, "one", "1.0.0", json!({"size": {"type": "integer"}}));
    chart(
        &home,
        "two",
        "2.0.0",
        json!({"size": {"type": "integer"}, "colour": {"type": "string"}}),
    );
    let steps = "steps:
  - upgrade: { helm: shop/web, chart: ../one, to: 1.0.0, set: { phrase: open-sesame } }
  - upgrade: { helm: shop/web, chart: ../one }
  - upgrade: { helm: shop/web, chart: ../two }";
    home.suite("crds", steps);
    let Some(run) = home.start_with(&[helm], "e2e --profile kubernetes --suite crds") else {
        return;
    };
    let run = run
        .finish()
        .exits(1)
        .says("lacks the chart's spec.versions[v1].colour.type")
        .says("unavailable in v1.32+");
    assert!(
        run.findings().contains(&"step: CustomResourceDefinition/carts.example.com".into()),
        "{}",
        run.output
    );
    assert_eq!(run.result["suites"][0]["steps"][1]["verdict"], "passed");
    for file in walkdir::WalkDir::new(&run.folder)
        .into_iter()
        .flatten()
        .filter(|one| one.file_type().is_file())
    {
        let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        assert!(!text.contains("open-sesame"), "{}", file.path().display());
    }
}

#[rstest]
fn a_helm_that_is_at_work_blocks_another_and_outlives_a_kill(home: Home, _shared_turn: Turn) {
    chart(&home, "one", "1.0.0", json!({}));
    let upgrade = "  - upgrade: { helm: shop/web, chart: ../one, set: { hook: true } }\n";
    home.suite("twice", &format!("steps:\n{upgrade}{upgrade}"));
    let _up = home.up("--profile kubernetes");
    let api = home.api();
    let e2e = "e2e --profile kubernetes --kubeconfig kc --yes --suite twice";
    let Some(killed) = home.start_with(&[HELM_3], &format!("{e2e} --artifacts run")) else {
        return;
    };
    until("the hook is waiting", || {
        api.try_send("GET", "/apis/batch/v1/namespaces/shop/jobs/migrate", &Value::Null)
    });
    killed.signal(Signal::SIGKILL);
    killed.finish();
    let other = home.start_with(&[HELM_3], &format!("{e2e} --dry-run")).unwrap();
    other.finish().exits(1).says("is pending at revision 2");

    let resumed = home.start_with(&[HELM_3], "resume run").unwrap();
    resumed.until_it_says("upgrade release");
    api.send("PATCH", "/api/v1/nodes/worker-0", json!({"metadata": {"labels": {"go": "ahead"}}}));
    resumed.finish().exits(0).says("deployed as revision 2");
    assert_eq!(items(&api.get("/api/v1/namespaces/shop/secrets")["items"]).len(), 2);
}

#[rstest]
fn new_writes_a_suite_that_passes(home: Home, _shared_turn: Turn) {
    home.write("charts/web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    home.write(
        "charts/web/templates/a.yaml",
        "apiVersion: v1\nkind: Service\nmetadata: { name: web }\nspec: { ports: [port: 80] }\n",
    );
    home.run("new web --helm charts").exits(2).says("Chart.yaml");
    home.run("new My_web --helm charts/web").exits(0);
    assert!(home.read(".github/workflows/My_web.yaml").contains("previous=../previous/charts/web"));
    home.run("lint").exits(0).says("warning: suites/My_web.yaml:").says("runs no container");
    let Some(run) = home.start_with(&[HELM_4], "e2e --profile kubernetes --suite My_web") else {
        return;
    };
    run.finish().exits(0).says("5 passed");
}
