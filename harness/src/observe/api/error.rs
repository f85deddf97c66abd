//! What can go wrong with a call, in words that hold no credential.

use http::StatusCode;

use crate::{journal::Fields, model::Json, observe::scrub_output};

/// A proxy's error can be a whole page.
const LONGEST_PAGE: usize = 200;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Unreachable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Unreachable(_) => None,
        }
    }

    /// Whether the same request may work later, as it will once an API or OAuth server is back.
    pub fn passing(&self) -> bool {
        self.code().is_none_or(|code| matches!(code, 401 | 408 | 429 | 500..))
    }

    /// Whether RBAC said no, as it does to everyone for a moment after a restart.
    pub fn denied(&self) -> bool {
        matches!(self, Self::Refused { code: 403, message } if message.contains(" cannot "))
    }

    /// Whether a write may have been carried out all the same.
    pub fn ambiguous(&self) -> bool {
        self.code().is_none_or(|code| matches!(code, 408 | 500..))
    }

    pub(in crate::observe) fn from_status(status: &Json) -> Self {
        let code = status.number("code").try_into().unwrap_or(500);
        Self::Refused { code, message: scrub_output(status.text("message")) }
    }

    /// `request` is named where the answer does not say what it is about.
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

    pub(in crate::observe) fn unreachable(error: &dyn std::error::Error) -> Self {
        let root =
            std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        match root.to_string() {
            said if said.contains("close_notify") => {
                Self::Unreachable("the connection was cut".into())
            }
            said => Self::Unreachable(scrub_output(&said)),
        }
    }

    pub(super) fn hung_up() -> Self {
        Self::Unreachable("the connection went silent".into())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        // A plugin's error quotes its output.
        let mut causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        match causes.any(|cause| cause.is::<kube::client::AuthError>()) {
            true => Self::Refused {
                code: 401,
                message: "the kubeconfig's credential plugin or token file failed; try it by hand"
                    .into(),
            },
            false => Self::unreachable(&error),
        }
    }
}
