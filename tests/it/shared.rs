//! Small clusters that tests borrow, because starting one costs more than most tests do.
//!
//! A borrower upgrades nothing, and leaves its objects in the namespace `default`.

use std::{io::PipeWriter, sync::Mutex};

use serde_json::Value;

use crate::support::{Home, SMALL, home};

/// The clusters that no test is using.
static IDLE: Mutex<Vec<Cluster>> = Mutex::new(Vec::new());

/// What an earlier borrower may have left.
const LEFTOVERS: [&str; 8] = [
    // A run waits to see whether a pod that is not ready recovers.
    "/apis/batch/v1/namespaces/default/jobs?propagationPolicy=Background",
    "/api/v1/namespaces/default/pods",
    "/api/v1/namespaces/default/persistentvolumeclaims",
    "/api/v1/namespaces/default/configmaps",
    "/api/v1/namespaces/default/secrets",
    "/api/v1/namespaces/default/serviceaccounts/first",
    "/apis/coordination.k8s.io/v1/namespaces/default/leases",
    "/apis/machineconfiguration.openshift.io/v1/machineconfigs/99-keys",
];

/// A running `up`. It ends when its pipe closes, as it does when the tests exit.
struct Cluster {
    kubeconfig: String,
    _pipe: PipeWriter,
}

impl Cluster {
    fn start() -> Self {
        let home = home();
        let (reader, _pipe) = std::io::pipe().unwrap();
        let script = format!(
            r#""$0" up --profile openshift {SMALL} --seed 1 --kubeconfig-out kc &
            read -r _; kill $!; wait; rm -r "$PWD""#
        );
        let command = duct::cmd!("sh", "-c", script, env!("CARGO_BIN_EXE_uplevel"));
        let up = home.spawn(&home.isolate(command).stdin_file(reader));
        up.until_it_says("ready until Ctrl-C");
        let kubeconfig = home.read("kc");
        // The script stops the cluster and removes the folder.
        std::mem::forget((up, home));
        Self { kubeconfig, _pipe }
    }
}

/// The sole use of a cluster, until this is dropped.
pub struct Loan(Option<Cluster>);

/// Borrows a cluster, whose kubeconfig is then in the file `kc`.
pub fn borrow_cluster(home: &Home) -> Loan {
    let idle = IDLE.lock().unwrap().pop();
    let cluster = idle.unwrap_or_else(Cluster::start);
    home.write("kc", &cluster.kubeconfig);
    let api = home.api();
    for path in LEFTOVERS {
        api.try_send("DELETE", path, &Value::Null);
    }
    Loan(Some(cluster))
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A test that failed may have left anything behind.
        if !std::thread::panicking() {
            IDLE.lock().unwrap().extend(self.0.take());
        }
    }
}
