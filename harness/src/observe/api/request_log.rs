//! The line that each request leaves in the log. It holds no header and no body.

use std::time::Instant;

use http::{Method, Request, StatusCode};
use tracing::{Level, debug, enabled, field::display, trace};

use super::ApiError;
use crate::observe::scrub_output;

/// Why a request is made, which sets the level at which it is logged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To read or change the cluster. It is logged at debug level.
    Ordinary,
    /// To measure disruption. There are several a second, so it is logged at trace level.
    Probe,
}

/// Logs one request when it is dropped, so that a request that is abandoned is logged too.
pub struct RequestLog(Option<Record>);

/// What is known of a request so far.
struct Record {
    purpose: Purpose,
    server: String,
    method: Method,
    path: String,
    started: Instant,
    status: Option<StatusCode>,
    error: Option<String>,
}

impl RequestLog {
    /// Starts to time a request. If its level is off, nothing is done, and `server` is not called.
    pub fn start<B>(
        request: &Request<B>,
        purpose: Purpose,
        server: impl FnOnce() -> String,
    ) -> Self {
        let wanted = match purpose {
            Purpose::Ordinary => enabled!(Level::DEBUG),
            Purpose::Probe => enabled!(Level::TRACE),
        };
        Self(wanted.then(|| Record {
            purpose,
            server: server(),
            method: request.method().clone(),
            path: scrub_output(request.uri().to_string().trim_end_matches('?')),
            started: Instant::now(),
            status: None,
            error: Some("abandoned before its end".into()),
        }))
    }

    /// Notes the status with which the server answered.
    pub fn answered(&mut self, status: StatusCode) {
        if let Some(record) = &mut self.0 {
            record.status = Some(status);
        }
    }

    /// Logs the request, and hands its outcome on.
    pub fn finish<T>(mut self, outcome: Result<T, ApiError>) -> Result<T, ApiError> {
        if let Some(record) = &mut self.0 {
            // The error for a refusal quotes the answer's body.
            let refused = record.status.is_some_and(|status| status.as_u16() >= 400);
            let error = outcome.as_ref().err().filter(|_| !refused);
            record.error = error.map(|error| scrub_output(&error.to_string()));
        }
        outcome
    }
}

impl Drop for RequestLog {
    fn drop(&mut self) {
        let Some(record) = self.0.take() else { return };
        let Record { method, path, .. } = &record;
        let server = display(&record.server);
        let status = record.status.map(|status| status.as_u16());
        let error = record.error.as_deref();
        let ms = record.started.elapsed().as_millis();
        match record.purpose {
            Purpose::Ordinary => debug!(status, error, ms, server, "{method} {path}"),
            Purpose::Probe => trace!(status, error, ms, server, "{method} {path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs::File,
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        sync::Arc,
    };

    use serde_json::json;

    use crate::{journal::Connection, observe::Api};

    const TOKEN: &str = "PLANTED-bearer-token";

    /// Answers one request with each status and then stops. Returns the heads of the requests.
    fn serve(listener: TcpListener, statuses: &[u16]) -> String {
        let mut heads = String::new();
        for status in statuses {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            heads.extend(lines.take_while(|line| !line.is_empty()));
            let body = r#"{"message": "PLANTED body"}"#;
            let length = body.len();
            let head =
                format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}");
            stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        }
        heads
    }

    #[tokio::test]
    async fn each_request_is_logged_without_its_secrets() {
        crate::model::tls::provider();
        let file = tempfile::NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt()
            .with_env_filter("uplevel=debug")
            .with_ansi(false)
            .with_writer(Arc::new(File::create(file.path()).unwrap()));
        let _logging = tracing::subscriber::set_default(subscriber.finish());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let serving = std::thread::spawn(|| serve(listener, &[200, 403, 200]));
        let kubeconfig = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": server}}],
            "users": [{"name": "a", "user": {"token": TOKEN}}],
        });
        let api = Api::from_text(&kubeconfig.to_string()).await.unwrap();

        api.get_path("/served?limit=1&token=PLANTED").await.unwrap();
        api.get_path("/refused").await.unwrap_err();
        api.sample("/probed", crate::observe::MediaType::Any, Connection::New, 100).await.unwrap();
        assert!(serving.join().unwrap().contains(TOKEN), "the token was never sent");
        api.get_path("/unanswered").await.unwrap_err();

        let log = std::fs::read_to_string(file.path()).unwrap();
        let requests: Vec<_> = log.lines().filter(|line| line.contains("GET /")).collect();
        let expected = [
            "GET /served?limit=1&token=redacted status=200 ms=",
            "GET /refused status=403 ms=",
            "GET /unanswered error=",
        ];
        assert_eq!(requests.len(), expected.len(), "{log}");
        for (line, expected) in requests.iter().zip(expected) {
            assert!(line.contains(expected) && line.contains(&server), "{line}");
        }
        assert!(!log.contains("PLANTED"), "{log}");
    }
}
