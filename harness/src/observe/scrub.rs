//! Keeps secrets out of free text.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{LazyLock, PoisonError, RwLock},
};

use regex::Regex;
use serde_json::Value;

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Text that is, or holds, a key, a kubeconfig or an ignition file.
pub(super) static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"PRIVATE KEY-----|client-key-data|current-context"?:|"ignition"\s*:|\signition:\s*\n|"auths"\s*:"#,
    )
});
/// The names of variables and options that are likely to hold a secret.
pub(super) static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)pass(word|wd|phrase|$|_)|pwd|secret|token|credential|[_-]key$|(access|api|private)_?key",
    )
});
/// A credential inside a text, with groups for the parts around it that are kept.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?<user>://[^/:@\s]*:) [^/\s]+ (?<host>@)
              | (?<bearer>Bearer\x20) [A-Za-z0-9._~+/=-]{16,}
              | (?<key>(?i:password|passwd|pwd|secret|token|(?:api|access|secret)[_-]?key)=) [^\s&;"']+"#,
    )
});

/// The secrets that this process has been handed, which a program may print with no label.
static KNOWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Has a value masked in all output from here on.
pub fn learn_secret(value: &str) {
    /// The length of the shortest secret that is learnt. A shorter one would mask ordinary words.
    const SHORTEST: usize = 8;
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).extend(lines.map(str::to_owned));
}

/// Has the credentials of a kubeconfig's first user masked in all output from here on.
pub(super) fn learn_credentials(kubeconfig: &Value) {
    for key in ["token", "password", "client-key-data"] {
        kubeconfig["users"][0]["user"][key].as_str().into_iter().for_each(learn_secret);
    }
}

/// Whether a variable must stay out of the journal, by its name or by its value.
pub fn looks_secret(name: &str, value: &Value) -> bool {
    fn holds_secret(value: &Value) -> bool {
        match value {
            Value::String(text) => SECRET_TEXT.is_match(text) || scrub_output(text) != *text,
            Value::Array(items) => items.iter().any(holds_secret),
            Value::Object(fields) => fields.values().any(holds_secret),
            _ => false,
        }
    }
    SECRET_NAME.is_match(name) || holds_secret(value)
}

/// What a [`Scrubber`] makes of a whole text.
pub fn scrub_output(text: &str) -> String {
    let mut scrubber = Scrubber::default();
    text.split('\n').map(|line| scrubber.line(line)).collect::<Vec<_>>().join("\n")
}

/// Whether it is certain, at a glance, that neither [`SECRET_TEXT`] nor [`scrub_text`] finds
/// anything. Most of an object's text is words, names and times.
pub(super) fn is_plain(text: &str) -> bool {
    let word = |byte: u8| byte.is_ascii_alphanumeric() | matches!(byte, b'.' | b'/' | b'_');
    let time = |byte: u8| matches!(byte, b'0'..=b'9' | b'-' | b':' | b'.' | b'T' | b'Z');
    text.len() <= 4 || text.bytes().all(word) || text.bytes().all(time)
}

/// Masks the passwords in URLs, bearer tokens, and the likes of `--password=…`.
pub fn scrub_text(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| matches!(byte, b'@' | b'=' | b'B')) {
        CREDENTIAL.replace_all(text, "${user}${bearer}${key}redacted${host}")
    } else {
        text.into()
    }
}

/// Masks a program's output a line at a time: besides what [`scrub_text`] does, a kubeconfig's
/// credentials, bare tokens, private keys, and the secrets that have been learnt.
#[derive(Default)]
pub struct Scrubber {
    in_key: bool,
}

impl Scrubber {
    /// Masks the next line.
    pub fn line(&mut self, line: &str) -> String {
        static BARE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) (?<key>(?i:token|password|client-key-data|client-secret|kubeconfig|tls\.key|dockerconfigjson)\\?"?:\s*\\?["']?
                            | "auth\\?":\s*\\?" | --(?:password|token)\s+ ["']?
                            | (?i:password|passwd|secret|token|(?:api|access|secret)[_-]?key)=["']) [^\s",{]+
                      | sha256~[\w-]{20,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"#,
            )
        });
        let marks = |edge| line.contains(edge) && line.contains("PRIVATE KEY-----");
        let hidden = self.in_key || marks("-----BEGIN");
        self.in_key = hidden && !marks("-----END");
        if hidden {
            return "redacted".into();
        }
        let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
        // Backwards, so that a secret goes before any that it begins with.
        let line = known
            .iter()
            .rev()
            .fold(line.to_owned(), |line, secret| line.replace(secret, "redacted"));
        BARE.replace_all(&scrub_text(&line), "${key}redacted").into_owned()
    }
}

#[cfg(test)]
mod installers {
    use rstest::rstest;

    #[rstest]
    #[case("oc login -u kubeadmin --password PLANTED-X")]
    #[case(r#"msg="Login with user: \"kubeadmin\", and password: \"PLANTED-X\"""#)]
    #[case(r#"AWS_SECRET_ACCESS_KEY="PLANTED" + PASSWORD='a!PLANTED'"#)]
    #[case(r#"{"auths":{"registry":{"auth":"PLANTED"}}}"#)]
    #[case("password: a'PLANTED")]
    fn what_an_installer_prints_is_masked(#[case] line: &str) {
        assert!(!super::scrub_output(line).contains("PLANTED"), "{}", super::scrub_output(line));
    }
}
