//! The one container log that a simulated cluster keeps.

use std::io;

use tokio::{net::TcpListener, sync::watch};

/// The name of the Cluster Version Operator's Deployment and container.
pub const VERSION_OPERATOR: &str = "cluster-version-operator";

/// One line of a log.
#[derive(Clone)]
pub struct LogLine {
    /// When it was written, in RFC 3339.
    pub time: String,
    pub text: String,
}

/// A cluster's log, and the port on which its simulated kubelets serve it.
pub struct Logs {
    pub listener: TcpListener,
    pub port: u16,
    /// The Cluster Version Operator's lines. No other simulated program keeps a log.
    pub lines: watch::Sender<Vec<LogLine>>,
}

impl Logs {
    /// Takes a free loopback port.
    pub async fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { port: listener.local_addr()?.port(), listener, lines: watch::Sender::default() })
    }

    /// Appends a line in klog's layout, unless it would repeat the last one.
    pub fn write(&self, text: &str) {
        let now = chrono::Utc::now();
        self.lines.send_if_modified(|lines| {
            let new = !lines.last().is_some_and(|last| last.text.ends_with(text));
            let line =
                format!("I{}       1 sync_worker.go:1] {text}", now.format("%m%d %H:%M:%S%.6f"));
            let time = now.to_rfc3339_opts(chrono::SecondsFormat::Nanos, true);
            lines.extend(new.then_some(LogLine { time, text: line }));
            new
        });
    }
}
