//! Failures that the real API server and its controllers bring about, in their own words.

use std::sync::LazyLock;

use rstest::rstest;
use serde_json::Value;

use crate::support::{Home, SMALL, UNHURRIED, home, items, shared_turn};

/// Runs a suite of `tests/causes`, which must fail.
fn failed(suite: &str) -> Value {
    let (home, _turn) = (home(), shared_turn());
    home.copy("tests/causes", "causes");
    let arguments = "e2e --profile openshift --set recoveryTolerance=1s";
    home.run(&format!("{arguments} --suite causes/{suite}.yaml {SMALL} {UNHURRIED}"))
        .exits(1)
        .result
}

/// The result of one run, in which each namespace breaks in a way of its own.
static RESULT: LazyLock<Value> = LazyLock::new(|| failed("suite"));

/// The error whose chain starts at an object in this namespace, or of this name.
#[track_caller]
fn error_about(place: &str) -> &'static Value {
    let findings = items(&RESULT["findings"]);
    let about = |finding: &&Value| {
        let symptom = &finding["chain"][0];
        finding["severity"] == "error"
            && (symptom["namespace"] == place || symptom["name"] == place)
    };
    findings.iter().find(about).unwrap_or_else(|| panic!("none in {}", RESULT["findings"]))
}

fn words(finding: &Value) -> String {
    items(&finding["chain"])
        .iter()
        .map(|link| format!("{}\n", link["says"].as_str().unwrap()))
        .collect()
}

#[rstest]
#[case::webhook(
    "hooked",
    "Service/policy/policy ValidatingWebhookConfiguration/policy",
    "failed calling webhook"
)]
#[case::quota("rationed", "ResourceQuota/rationed/none", "exceeded quota")]
#[case::service_account("nameless", "ServiceAccount/nameless/robot", "does not exist")]
#[case::priority_class("ranked", "PriorityClass/urgent", "no PriorityClass with name")]
#[case::limit_range("limited", "LimitRange/limited/small", "maximum cpu usage")]
#[case::pod_security(
    "restricted",
    "Namespace/restricted Deployment/restricted/app",
    "violates PodSecurity"
)]
#[case::unbound_claim(
    "stateful",
    "PersistentVolumeClaim/stateful/data",
    "unbound immediate PersistentVolumeClaims"
)]
#[case::finalizer(
    "leaving",
    "Service/policy/absent APIService/v1.absent.example.com Widget/leaving/held",
    "example.com/keep"
)]
#[case::aggregated_api(
    "v1.absent.example.com",
    "Service/policy/absent APIService/v1.absent.example.com",
    "ServiceNotFound"
)]
#[case::custom_kind("custom", "Widget/custom/part", "NoQuorum")]
fn the_cause_is_named(#[case] place: &str, #[case] blame: &str, #[case] quoted: &str) {
    let finding = error_about(place);
    let blamed: Vec<_> = items(&finding["blame"]).iter().filter_map(Value::as_str).collect();
    assert_eq!(blamed.join(" "), blame, "{finding:#}");
    assert!(words(finding).contains(quoted), "{finding:#}");
}

#[test]
fn a_failed_command_is_diagnosed_from_what_broke_while_it_ran() {
    let result = failed("command");
    let step = items(&result["findings"]).iter().find(|finding| finding["rule"] == "step").unwrap();
    assert_eq!(step["blame"], serde_json::json!(["ServiceAccount/commanded/robot"]), "{step:#}");
}

const LINKS: &str = "apiVersion: uplevel/v1
kind: Links
health:
  - for: Certificate.example.com
    unwell: self.status.verdict == 'bad'
    says: 'was refused by {{ self.spec.issuer }}'
links:
  - from: Certificate.example.com
    to: { kind: Issuer.example.com, name: self.spec.issuer }
    missing: true
---
apiVersion: uplevel/v1
kind: Rules
rules:
  - { name: issued, for: Certificate.example.com, always: self.status.verdict == 'good', diagnose: true }
";

#[rstest]
fn a_user_s_own_links_are_followed(home: Home) {
    home.write("links.yaml", LINKS);
    let object = |kind, name, rest| {
        format!(
            "---\n{{apiVersion: example.com/v1, kind: {kind}, metadata: {{namespace: a, name: {name}}}, {rest}}}\n"
        )
    };
    let certificate = object("Certificate", "web", "spec: {issuer: gone}, status: {verdict: bad}");
    home.write("capture.yaml", certificate + &object("Issuer", "other", "spec: {}"));
    let ran =
        home.run("check capture.yaml --rules links.yaml").exits(1).says("was refused by gone");
    assert_eq!(ran.findings(), ["issued: Issuer/a/gone"]);
}

#[rstest]
#[case(
    "self.spec.issuer }\n    missing",
    "slef.spec.issuer }\n    missing",
    "did you mean `self`?"
)]
#[case("    missing: true", "    mising: true", "missing")]
#[case(", name: self.spec.issuer }", " }", "`missing` needs a `name`")]
fn a_slip_in_a_link_is_refused(
    home: Home,
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] why: &str,
) {
    home.write("links.yaml", LINKS.split("---").next().unwrap().replace(right, wrong));
    home.run("lint links.yaml").exits(2).says("links.yaml:").says(why);
}
