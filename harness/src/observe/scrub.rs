//! Keeps secrets out of free text.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{LazyLock, PoisonError, RwLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, engine::general_purpose::STANDARD};
use regex::{Captures, Regex};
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
        "(?i)pass(word|wd|phrase|$|_)|pwd|secret|token|credential|[_-]key$|(access|api|private)_?key|^(proxy-)?authorization$|^cookie$",
    )
});
/// How a key ends whose value is a secret itself, and not the name of one or a setting.
const SECRET_KEY: &str = r"(?i:pass(?:word|wd|phrase)|[_.-]pass|pwd|token|(?:client|api|app|shared|hmac|jwt|oauth|webhook|consumer|signing)[_.-]?secret|(?:api|access|secret|private|account|license|encryption|signing)[_.-]?key|client-key-data|tls\.key|dockerconfigjson)";
/// The same in text, where `secret` and `kubeconfig` are seldom the names of fields.
const SECRET_KEY_IN_TEXT: &str = r"(?i:(?-u:\b|_)secret|kubeconfig)";

/// A credential inside a text. The last group that takes part is the secret. Each form needs a word in
/// [`has_keyword`].
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let key = format!("(?:{SECRET_KEY}|{SECRET_KEY_IN_TEXT})");
    let forms = [
        // A password in a URL.
        r"://[^/:@\s]*:([^/\s]+)@".to_owned(),
        r#"(?i:authorization)\\?["']?[:=] *\\?["']?(?i:basic|bearer|token|digest) +([^\s"'\\]+)"#.into(),
        r"Bearer ([A-Za-z0-9._~+/=-]{16,})".into(),
        // Tokens that say what they are: OpenShift's, JWTs, AWS's, GitHub's, GitLab's, Slack's, Vault's.
        r"(sha256~[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+|AKIA[0-9A-Z]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|hv[sb]\.[\w-]{20,})".into(),
        // A Secret's own data, as kubectl and kapp copy it into an annotation.
        r#""stringData\\?": ?\{([^}]+)\}"#.into(),
        r#""data\\?": ?\{([^}]+)\},\\?"(?:immutable\\?":\w+,\\?")?kind\\?":\\?"Secret"#.into(),
        r#""kind\\?":\\?"Secret\\?",.*?"data\\?": ?\{([^}]+)\}"#.into(),
        // A value in quotes, after a key or an option.
        format!(r#"(?:{key}|"auth)\\?["']?[ \t]*[:=][ \t]*(?:\\"([^"\\]+)|"((?:[^"\\\n]|\\.)+)|'([^'\n]+))"#),
        format!(r#"--[\w-]*{key}[ \t]+(?:"([^"\n]+)|'([^'\n]+)|([^\s"'-][^\s"';]*))"#),
        // A bare value: an option's or a variable's, one on a line of its own, and one in a sentence.
        format!(r#"{key}=([^\s&;"']+)"#),
        format!(r#"(?m)^[ \t-]*(?:export )?[\w.-]*{key}[ \t]*(?::[ \t]|=)[ \t]*([^\s"'|>{{\[][^\r\n]*)"#),
        r#"(?i:password|passwd):[ \t]*([^\s"',{]+)"#.into(),
        format!(r#"{key}:[ \t]+([^\s"',{{}}]*[0-9][^\s"',{{}}]*)"#),
    ];
    // Unicode's `\w` is so large that the regex would fall back on an engine many times as slow.
    pattern(
        &forms.map(|form| format!("(?:{form})")).join("|").replace(r"\w", r"[[:word:][:^ascii:]]"),
    )
});

/// Whether the value of a field with this name is a secret.
pub(super) fn is_secret_key(key: &str) -> bool {
    static ENDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(?:{SECRET_KEY}|^(?i:secret))$")));
    has_keyword(key) && ENDING.is_match(key)
}

/// Whether a value is of no use to a thief, or has been masked already.
pub(super) fn is_harmless(value: &str) -> bool {
    ["", "true", "false", "null"].contains(&value)
        || value.starts_with(MASK)
        || value.starts_with("$(")
}

/// What takes a secret's place.
pub(super) const MASK: &str = crate::journal::REDACTED;

/// The secrets that this process has been handed, which a program may print with no label.
static KNOWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Has a value masked in all output from here on.
pub fn learn_secret(value: &str) {
    /// The length of the shortest secret that is learnt. A shorter one would mask ordinary words.
    const SHORTEST: usize = 8;
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
    // A Secret holds it in base64, with or without the newline that `echo` adds.
    let forms = lines.flat_map(|line| {
        [line.to_owned(), STANDARD.encode(line), STANDARD.encode(format!("{line}\n"))]
    });
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).extend(forms);
}

/// Has the credentials of a kubeconfig's user masked in all output from here on.
pub(super) fn learn_credentials(user: &Value) {
    for key in ["token", "password", "client-key-data"] {
        user[key].as_str().into_iter().for_each(learn_secret);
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

/// Whether a text has any of the words without which neither [`SECRET_TEXT`] nor [`CREDENTIAL`] can
/// match. This is asked of every key and text of every object, and is many times quicker than they are.
pub(super) fn has_keyword(text: &str) -> bool {
    const KEYWORDS: &str = "pass pwd token secret key auth data kubeconfig dockerconfigjson ignition \
        current-context bearer :// sha256~ eyj akia ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox hvs. hvb.";
    static ANY: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).prefilter(false).kind(Some(AhoCorasickKind::DFA));
        builder.build(KEYWORDS.split_whitespace()).expect("the keywords are few")
    });
    // Unicode has other letters that count as `k` and `s`.
    ANY.is_match(text) || !text.is_ascii()
}

/// Replaces each credential in a text with what `mask` makes of it. Objects, commands' output and
/// messages all go through here.
pub(super) fn mask_credentials(text: &str, mask: impl Fn(&str) -> String) -> Cow<'_, str> {
    // Few texts hold one, and to look without capturing is much quicker.
    if !CREDENTIAL.is_match(text) {
        return text.into();
    }
    CREDENTIAL.replace_all(text, |found: &Captures| {
        let whole = found.get_match();
        let secret = found.iter().flatten().last().unwrap_or(whole);
        let masked = if is_harmless(secret.as_str()) {
            secret.as_str().into()
        } else {
            mask(secret.as_str())
        };
        format!(
            "{}{masked}{}",
            &text[whole.start()..secret.start()],
            &text[secret.end()..whole.end()]
        )
    })
}

/// Masks the passwords in URLs, tokens, and the values of the likes of `password:` and `--token`.
pub fn scrub_text(text: &str) -> Cow<'_, str> {
    mask_credentials(text, |_| MASK.into())
}

/// Masks text that is in base64, as a Secret's values are. In `data`, it need not decode to text.
fn mask_encoded(line: &str, in_data: bool) -> Cow<'_, str> {
    static ENCODED: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/_.-]{6,}={0,2}"));
    ENCODED.replace_all(line, |found: &Captures| {
        let word = &found[0];
        let is_text = |bytes: Vec<u8>| {
            bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
        };
        let is_mixed = word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
        let is_value = in_data && line.trim_end_matches(['"', ',', '\r']).ends_with(word);
        let is_long = word.len() >= 12 || word.ends_with('=');
        let hidden = STANDARD
            .decode(word)
            .is_ok_and(|bytes| is_mixed && (is_value || (is_long && is_text(bytes))));
        if hidden { MASK.to_owned() } else { word.to_owned() }
    })
}

/// What the lines that are indented under a key hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    /// The value of a secret key, or a Secret's `stringData`.
    Secret,
    /// The `data` of a Secret or a ConfigMap.
    Data,
}

/// Masks a program's output a line at a time. Besides what [`scrub_text`] does, it masks what takes
/// several lines to recognise, base64, and the secrets that have been learnt.
#[derive(Default)]
pub struct Scrubber {
    in_key: bool,
    /// The blocks that the last line was in, each with the indentation of its key.
    blocks: Vec<(usize, Block)>,
    /// Whether the last line was `name:` with that of a secret, as in a container's `env`.
    after_name: bool,
}

impl Scrubber {
    /// Masks the next line.
    pub fn line(&mut self, line: &str) -> String {
        let marks = |edge| line.contains(edge) && line.contains("PRIVATE KEY-----");
        let hidden = self.in_key || marks("-----BEGIN");
        self.in_key = hidden && !marks("-----END");
        if hidden {
            return MASK.into();
        }
        let content = line.trim_start_matches([' ', '-']);
        let indent = line.len() - content.len();
        self.blocks.retain(|(own, _)| *own < indent || content.is_empty());
        let block = self.blocks.last().map(|(_, block)| *block);
        let (key, value) = content.split_once(':').unwrap_or_default();
        let key = key.trim_matches('"');
        let value = value.trim().trim_matches(['"', ',']);
        let is_value =
            std::mem::replace(&mut self.after_name, key == "name" && is_secret_key(value))
                && key == "value";
        if block == Some(Block::Secret) {
            return format!("{}{MASK}", &line[..indent]);
        } else if is_value {
            return format!("{}value: {MASK}", &line[..indent]);
        }
        match (key, value) {
            ("data", "" | "{") => self.blocks.push((indent, Block::Data)),
            ("stringData", "" | "{") => self.blocks.push((indent, Block::Secret)),
            (_, "|" | "|-" | ">" | ">-") if is_secret_key(key) => {
                self.blocks.push((indent, Block::Secret))
            }
            _ => {}
        }
        let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
        // Backwards, so that a secret goes before any that it begins with.
        let line =
            known.iter().rev().fold(line.to_owned(), |line, secret| line.replace(secret, MASK));
        mask_encoded(&scrub_text(&line), block == Some(Block::Data)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("oc login -u kubeadmin --password PLANTED-X")]
    #[case(r#"msg="Login with user: \"kubeadmin\", and password: \"PLANTED-X\"""#)]
    #[case(r#"AWS_SECRET_ACCESS_KEY="PLANTED" + PASSWORD='a! PLANTED'"#)]
    #[case(r#"{"auths":{"registry":{"auth":"PLANTED"}}}"#)]
    #[case("password: a'PLANTED")]
    #[case("db:\n  password: two PLANTED words")]
    #[case("aws_secret_access_key = PLANTED")]
    #[case(r#"{"client_secret": "PLANTED"}"#)]
    #[case(r#"curl -H "Authorization: Basic PLANTED" x"#)]
    #[case(r#"{"kind":"Secret","stringData":{"dsn":"PLANTED"}}"#)]
    #[case(r#"{"apiVersion":"v1","data":{"a":"PLANTED"},"kind":"Secret"}"#)]
    #[case("upstream is eyJhbGciOiJSUzI1NiJ9.PLANTEDPLANTED.c2ln")]
    #[case("GH=ghp_PLANTEDPLANTEDPLANTED")]
    #[case("AKIAPLANTED000000000")]
    #[case("glpat-PLANTEDPLANTEDPLANTED")]
    #[case("xoxb-PLANTEDPLANTED")]
    #[case("hvs.PLANTEDPLANTEDPLANTED")]
    #[case("github_pat_PLANTEDPLANTEDPLANTED")]
    #[case("sha256~PLANTEDPLANTEDPLANTED")]
    #[case("Bearer PLANTEDPLANTEDPLANTED")]
    #[case("amqp://me:PLANTED@queue")]
    #[case("PWD=PLANTED")]
    #[case("kubeconfig=PLANTED")]
    #[case(".dockerconfigjson: PLANTED")]
    fn one_filter_masks_output_and_objects(#[case] text: &str) {
        assert!(has_keyword(text));
        for masked in [scrub_output(text), scrub_text(text).into_owned()] {
            assert!(!masked.contains("PLANTED"), "{masked}");
            assert_eq!(scrub_output(&masked), masked);
        }
    }

    #[rstest]
    #[case("data:\n  key: PLANTEDx/w==\nkind: Secret")]
    #[case("token: |\n  PLANTED\nkind: Config")]
    #[case("- name: DB_PASSWORD\n  value: PLANTED")]
    #[case(&format!(r#"{{"dsn":"{}"}}"#, STANDARD.encode("PLANTED-dsn")))]
    fn output_is_masked_across_lines_and_in_base64(#[case] text: &str) {
        let masked = scrub_output(text);
        assert!(!masked.contains("PLANTED") && !masked.contains("UExB"), "{masked}");
    }

    #[rstest]
    #[case("failed to get token: connection refused")]
    #[case(r#"MountVolume.SetUp failed: secret "tls" not found"#)]
    #[case("secretName: serving-cert\nautomountServiceAccountToken: true")]
    #[case("--token-file /var/run/token --tls-secret-name=a")]
    #[case("data:\n  mode: fast\n  replicas: three")]
    #[case(
        "ContainersNotReady CrashLoopBackOff MinimumReplicasUnavailable rendered-worker-0a1b2c3d"
    )]
    fn what_only_speaks_of_a_secret_is_kept(#[case] text: &str) {
        assert_eq!(scrub_output(text), text);
    }
}
