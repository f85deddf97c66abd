//! What can go wrong with a call, in words that hold no credential.

use http::StatusCode;
use kube::client::AuthError;

use crate::{
    journal::Fields,
    model::{Json, open_files},
    observe::scrub_output,
};

/// How many characters of an answer are quoted. A proxy's error can be a whole page.
const LONGEST_PAGE: usize = 200;

/// Why a call to an API server failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The call was refused, with this HTTP status or one that stands for the reason.
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// No usable answer came.
    #[error("{0}")]
    Unreachable(String),
    /// The call could not be made, which says nothing about the server.
    #[error(
        "this machine allows uplevel no more open files; raise `ulimit -Hn`, or follow fewer hosted clusters"
    )]
    OutOfFiles,
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Unreachable(_) | Self::OutOfFiles => None,
        }
    }

    /// Whether the same request may work later, as it will once an API or OAuth server is back.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| matches!(code, 401 | 408 | 429 | 500..))
    }

    /// Whether the server turned the request away only because it has too many.
    pub fn is_throttled(&self) -> bool {
        self.code() == Some(429) && !self.is_failed_conversion()
    }

    /// Whether RBAC said no, as it does to everyone for a moment after a restart.
    pub fn denied(&self) -> bool {
        matches!(self, Self::Refused { code: 403, message } if message.contains(" cannot "))
    }

    /// Whether the server could not convert custom resources, for want of their webhook.
    pub fn is_failed_conversion(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("conversion webhook for"))
    }

    /// Whether a write may have been carried out all the same.
    pub fn ambiguous(&self) -> bool {
        self.code().is_none_or(|code| matches!(code, 408 | 500..))
    }

    /// The error for the log, which leaves out a refusal's message because that quotes a body.
    pub fn for_log(&self) -> String {
        match self {
            Self::Refused { code, .. } => format!("status {code}"),
            Self::Unreachable(why) => scrub_output(why),
            Self::OutOfFiles => self.to_string(),
        }
    }

    /// The error that a Status object in a watch reports.
    pub(in crate::observe) fn from_status(status: &Json) -> Self {
        let code = status.number("code").try_into().unwrap_or(500);
        Self::Refused { code, message: scrub_output(status.text("message")) }
    }

    /// The error for an answer with a failing status. `request` is named where the answer does not
    /// say what it is about.
    pub(super) fn from_answer(status: StatusCode, body: &str, request: &str) -> Self {
        let parsed: Json = serde_json::from_str(body).unwrap_or_default();
        let (code, message) = match (status.as_u16(), parsed.text("message")) {
            (401, _) => (401, "the credentials were refused; renew them in the kubeconfig".into()),
            (code, "") => {
                let page: String = body.trim().chars().take(LONGEST_PAGE).collect();
                (code, format!("{request} was answered {status}: {page}"))
            }
            // An apply with a value of the wrong type is answered with a 500, and will never do better.
            (_, said) if said.starts_with("failed to create typed patch") => (422, said.into()),
            (code, said) => (code, said.into()),
        };
        Self::Refused { code, message: scrub_output(&message) }
    }

    /// The error for a failure to get an answer, in the words of its root cause.
    pub fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        if open_files::ran_out(error) {
            return Self::OutOfFiles;
        }
        let root =
            std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        match root.to_string() {
            said if said.contains("close_notify") => {
                Self::Unreachable("the connection was cut".into())
            }
            said => Self::Unreachable(scrub_output(&said)),
        }
    }

    /// The error for a call that could not be made for want of a credential.
    pub(super) fn no_credential(why: impl ToString) -> Self {
        Self::Refused { code: 401, message: scrub_output(&why.to_string()) }
    }

    /// The error for a call that uplevel ended because its connection was silent.
    pub(super) fn hung_up() -> Self {
        Self::Unreachable("the connection went silent".into())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let mut causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        // Most of these errors would quote a command's output or a provider's answer.
        match causes.find_map(|cause| cause.downcast_ref()) {
            Some(AuthError::ReadTokenFile(why, file)) => Self::no_credential(format!(
                "cannot read the kubeconfig's tokenFile {}: {why}",
                file.display()
            )),
            Some(AuthError::Oidc(_)) => Self::no_credential(
                "the kubeconfig's OIDC id-token is missing or has expired, and could not be refreshed; log in again",
            ),
            Some(_) => Self::no_credential(
                "the kubeconfig's auth-provider or token cannot be used; try `kubectl version` with it",
            ),
            None => Self::unreachable(&error),
        }
    }
}
