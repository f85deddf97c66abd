//! Finds the objects that a message names.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use crate::{
    journal::Object,
    model::{GroupKind, KindRef, kinds},
};

/// Every run of characters that could be an object's name, in order.
pub fn words(message: &str) -> Vec<&str> {
    let parts = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.');
    parts.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty()).collect()
}

/// Of a long message, the line that says most about a name, which starts with it soonest.
pub fn line_about<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let lines = message.lines().filter(|line| line.contains(name));
    lines.min_by_key(|line| line.find(name))
}

/// Whether a word is a kind's name or its resource's, with or without a group.
fn is_name_of(word: &str, kind: &str) -> bool {
    let word = word.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let kind = kind.to_ascii_lowercase();
    let stem = kind.strip_suffix('y').map(|stem| format!("{stem}ie"));
    word.strip_prefix(&kind).is_some_and(|ending| ["", "s", "es"].contains(&ending))
        || stem.is_some_and(|stem| word.strip_suffix('s') == Some(&stem))
}

/// The same, or else the end of the kind's name, as in `quota` or `claim`.
fn stands_for(word: &str, kind: &str) -> bool {
    let last = kind.rfind(|c: char| c.is_ascii_uppercase()).map_or(kind, |start| &kind[start..]);
    is_name_of(word, kind) || (last.len() > 3 && word.eq_ignore_ascii_case(last))
}

/// A cluster's objects by name.
pub struct Names(HashMap<String, Vec<Arc<Object>>>);

impl Names {
    pub fn of<'a>(objects: impl Iterator<Item = &'a Arc<Object>>) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for object in objects.filter(|object| *object.kind() != kinds::EVENT) {
            index.entry(object.name().to_owned()).or_default().push(object.clone());
        }
        Self(index)
    }

    fn called(&self, name: &str) -> &[Arc<Object>] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The objects that a message from `speaker` names. Names such as `console` are words too, so a
    /// name counts only with its kind or its namespace beside it, or if it cannot be a word.
    pub fn named_in(&self, message: &str, speaker: &Object) -> Vec<&Arc<Object>> {
        let words = words(message);
        let mut found = Vec::new();
        for (index, word) in words.iter().enumerate() {
            if let [name, namespace, "svc", ..] = word.split('.').collect::<Vec<_>>()[..] {
                let served = |one: &&Arc<Object>| {
                    *one.kind() == kinds::SERVICE && one.namespace() == namespace
                };
                found.extend(self.called(name).iter().filter(served));
            }
            let before = |distance| index.checked_sub(distance).map_or("", |at| words[at]);
            let after = words.get(index + 1).copied().unwrap_or_default();
            let candidates = self.called(word);
            let beside_namespace = |one: &Object| index > 0 && before(1) == one.namespace();
            let near = |one: &Object| ["", speaker.namespace()].contains(&one.namespace());
            let beside_kind = |one: &Object| {
                let lead = before(if beside_namespace(one) { 2 } else { 1 });
                let placed = near(one) || candidates.len() == 1 || words.contains(&one.namespace());
                placed && [lead, after].iter().any(|word| stands_for(word, &one.kind().kind))
            };
            // A pod's messages are full of names that it shares with its workload and its Service.
            let distinct = |one: &Object| {
                word.contains(['-', '.'])
                    && near(one)
                    && *word != speaker.name()
                    && *speaker.kind() != kinds::POD
            };
            let tests: [&dyn Fn(&Object) -> bool; 3] = [&beside_kind, &beside_namespace, &distinct];
            let passing = |test: &&dyn Fn(&Object) -> bool| {
                Some(candidates.iter().filter(|one| test(one)).collect::<Vec<_>>())
                    .filter(|all| !all.is_empty())
            };
            found.extend(tests.iter().find_map(passing).unwrap_or_default());
        }
        found
    }
}

/// An object that a message says was not found.
#[derive(Debug, PartialEq, Eq)]
pub struct NotFound<'a> {
    pub kind: GroupKind,
    /// Only if the message gives it.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

/// The objects that a message says were not found, in the API server's words. Those often give
/// a resource for a kind, so `known` are the kinds to try.
pub fn not_found<'a>(message: &'a str, known: &[KindRef]) -> Vec<NotFound<'a>> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        let phrase = r#"([A-Za-z][A-Za-z0-9]*)(?:\.([a-z0-9.-]+))? \\?["'](?:([a-z0-9-]+)/)?([a-z0-9][a-z0-9.:-]*)\\?["'] (?:was |is )?(?:not found|does not exist)"#;
        Regex::new(phrase).expect("the pattern is valid")
    });
    let read = |found: regex::Captures<'a>| {
        let [written, group, namespace, name] =
            [1, 2, 3, 4].map(|at| found.get(at).map(|one| one.as_str()));
        let written = written?;
        let fits = |kind: &&KindRef| {
            is_name_of(written, kind.kind())
                && group.is_none_or(|group| kind.group() == Some(group))
        };
        let kind = match known.iter().find(fits) {
            Some(kind) => GroupKind::new(kind.group().unwrap_or_default(), kind.kind()),
            // A word in lower case may as well be a column or a table.
            None if written.starts_with(char::is_uppercase) => GroupKind::new(group?, written),
            None => return None,
        };
        Some(NotFound { kind, namespace, name: name? })
    };
    PHRASE.captures_iter(message).filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn object(path: &str) -> Arc<Object> {
        let [kind, namespace, name] = path.split('/').collect::<Vec<_>>()[..] else { panic!() };
        let metadata = json!({"namespace": namespace, "name": name});
        Arc::new(
            Object::new(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})).unwrap(),
        )
    }

    #[rstest]
    #[case("the console is down", "")]
    #[case("the console deployment is down", "Deployment/shop/console")]
    #[case("services \"console\" is down", "Service/shop/console")]
    #[case("exceeded quota: small", "ResourceQuota/shop/small")]
    #[case("waiting for orders-db.", "Database/shop/orders-db")]
    #[case("waiting for bank/orders-db", "Database/bank/orders-db")]
    #[case("dial console.shop.svc.cluster.local:80: refused", "Service/shop/console")]
    fn finds_what_is_named(#[case] message: &str, #[case] expected: &str) {
        let all = "Deployment/shop/console Service/shop/console ResourceQuota/shop/small \
                   Database/shop/orders-db Database/bank/orders-db";
        let objects: Vec<_> = all.split(' ').map(object).collect();
        let names = Names::of(objects.iter());
        let found = names.named_in(message, &object("App/shop/web"));
        let found: Vec<_> =
            found.iter().map(|one| one.reference(&"c".into()).to_string()).collect();
        assert_eq!(found.join(" "), expected);
    }

    #[rstest]
    #[case(r#"Error: secret "db" not found"#, Some("Secret"))]
    #[case(r#"secrets \"shop/db\" not found"#, Some("Secret"))]
    #[case(r#"Issuer.example.com "db" not found"#, Some("Issuer"))]
    #[case(r#"relation "db" does not exist"#, None)]
    #[case(r#"Database "db" does not exist"#, None)]
    fn finds_what_is_said_to_be_absent(#[case] message: &str, #[case] kind: Option<&str>) {
        let found = not_found(message, &[(&kinds::SECRET).into()]);
        assert_eq!(
            found.first().map(|one| (&*one.kind.kind, one.name)),
            kind.map(|kind| (kind, "db"))
        );
    }
}
