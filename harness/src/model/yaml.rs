//! Kubernetes YAML (manifests, captures, kubeconfigs). The one place that uses `serde_yaml`.

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Why a file cannot be read as text, or its text as YAML.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum YamlError {
    #[error("line {line} is not valid UTF-8; save the file as UTF-8")]
    InvalidUtf8 { line: usize },
    #[error("it is not valid UTF-16; save it as UTF-8")]
    InvalidUtf16,
    #[error("it is not valid YAML: {0}")]
    Syntax(String),
    /// Two objects follow one another in one document.
    #[error("it is not valid YAML: {0}; put a line of `---` between two outputs")]
    MissingSeparator(String),
}

impl YamlError {
    fn from_parser(error: impl std::error::Error) -> Self {
        // serde_yaml tells its errors apart by their text alone.
        let why = error.to_string();
        if why.contains("duplicate entry with key \"apiVersion\"") {
            Self::MissingSeparator(why)
        } else {
            Self::Syntax(why)
        }
    }
}

/// Reads the documents of a YAML stream that are not empty. It ends after the first error.
pub fn stream(text: &str) -> impl Iterator<Item = Result<Value, YamlError>> {
    let mut source = Some(serde_yaml::Deserializer::from_str(text));
    let documents = std::iter::from_fn(move || {
        let document = read_document(source.as_mut()?.next()?);
        source.take_if(|_| document.is_err());
        Some(document)
    });
    documents.filter_map(Result::transpose)
}

/// Reads one document, with its merge keys applied. `None` is an empty one.
fn read_document(source: serde_yaml::Deserializer) -> Result<Option<Value>, YamlError> {
    let mut value = serde_yaml::Value::deserialize(source).map_err(YamlError::from_parser)?;
    value.apply_merge().map_err(YamlError::from_parser)?;
    if value.is_null() {
        return Ok(None);
    }
    serde_json::to_value(value).map(Some).map_err(YamlError::from_parser)
}

/// Reads every document of a YAML stream that is not empty.
pub fn documents(text: &str) -> Result<Vec<Value>, YamlError> {
    stream(text).collect()
}

/// Reads a file that is built into the program.
pub fn built_in<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_yaml::from_str(text).expect("the tests read every built-in file")
}

/// Writes a value as YAML.
pub fn to_string(value: &impl Serialize) -> String {
    // JSON is YAML too, should the emitter ever refuse.
    serde_yaml::to_string(value).or_else(|_| serde_json::to_string(value)).unwrap_or_default()
}

/// Decodes a text file as editors and PowerShell save them: UTF-8, or UTF-16 after a byte-order
/// mark.
pub fn decode(bytes: &[u8]) -> Result<String, YamlError> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if !malformed {
        Ok(text.into_owned())
    } else if encoding == UTF_8 {
        let valid = &bytes[..Encoding::utf8_valid_up_to(bytes)];
        Err(YamlError::InvalidUtf8 { line: valid.split(|byte| *byte == b'\n').count() })
    } else {
        Err(YamlError::InvalidUtf16)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::utf8(b"\xC3\xA9", Ok("é"))]
    #[case::utf8_with_a_mark(b"\xEF\xBB\xBF\xC3\xA9", Ok("é"))]
    #[case::utf16_le(b"\xFF\xFE\xE9\0", Ok("é"))]
    #[case::utf16_be(b"\xFE\xFF\0\xE9", Ok("é"))]
    #[case::latin1(b"a\nb\xE9\n", Err(YamlError::InvalidUtf8 { line: 2 }))]
    #[case::lone_surrogate(b"\xFF\xFE\0\xD8a\0", Err(YamlError::InvalidUtf16))]
    fn decodes(#[case] bytes: &[u8], #[case] text: Result<&str, YamlError>) {
        assert_eq!(decode(bytes), text.map(str::to_owned));
    }

    #[test]
    fn a_stream_skips_empty_documents_and_ends_at_its_first_error() {
        let read: Vec<_> =
            stream("a: 1\n---\n---\napiVersion: v1\napiVersion: v1\n---\nb: 2").collect();
        assert_eq!(read[0], Ok(json!({"a": 1})));
        assert!(matches!(read[1..], [Err(YamlError::MissingSeparator(_))]), "{read:?}");
    }
}
