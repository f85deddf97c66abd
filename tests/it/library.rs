//! The crate as a library. docs/guides/library.md quotes the example.

mod example;

use std::sync::{Arc, Mutex};

use rstest::rstest;
use uplevel::{Sandbox, Verdict};

use crate::support::{Home, Turn, home, shared_turn};

#[rstest]
fn steps_run_where_the_suite_says_and_a_panic_fails_one(home: Home, _shared_turn: Turn) {
    home.suite(
        "ours",
        "steps:
- apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}]}
- {assert: {for: Node}, save: {node: self.metadata.name}}
- custom: second
- assert: {for: Node/nowhere}
finally:
- custom: first",
    );
    home.suite("clean", "steps: [assert: {for: ConfigMap/default/made, absent: true}]");
    let suite = |name: &str| home.path(&format!("suites/{name}.yaml")).display().to_string();
    // A runtime of the caller's must not be in the way.
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut sandbox = Sandbox::start("single-node", &[("speedup", "60")]).unwrap();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let mut run = sandbox.suite(&suite("ours")).artifacts(home.path("one"));
        for name in ["first", "second"] {
            let seen = seen.clone();
            run = run.step(name, move |step| {
                seen.lock().unwrap().push(format!(
                    "{name} {:?} {}",
                    step.var("node"),
                    step.hosted_kubeconfig().is_some()
                ));
                Ok(())
            });
        }
        let outcome = run.run().unwrap();
        assert_eq!(
            (outcome.verdict(), outcome.blame()),
            (Verdict::Failed, vec!["Node/nowhere".into()]),
            "{outcome}"
        );
        assert_eq!(
            *seen.lock().unwrap(),
            [r#"second Some("master-0") false"#, r#"first Some("master-0") false"#]
        );

        let error = sandbox.suite(&suite("ours")).step("frist", |_| Ok(())).run().unwrap_err();
        assert!(
            error.to_string().contains("unknown custom step `first`; did you mean `frist`?"),
            "{error}"
        );

        let run = sandbox.suite(&suite("clean")).step("last", |_| panic!("on purpose"));
        let outcome = run.artifacts(home.path("two")).run().unwrap().to_string();
        assert!(
            outcome.contains("1 passed, 1 failed") && outcome.contains("it panicked: on purpose"),
            "{outcome}"
        );
        let kubeconfig = sandbox.kubeconfig().to_owned();
        drop(sandbox);
        assert!(!kubeconfig.exists());
    });
}
