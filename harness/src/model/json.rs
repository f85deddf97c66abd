//! JSON as a cluster's objects are held. Beside `serde_json::Value` it takes a fraction of the
//! memory and of the allocations: a map is one sorted slice, and short text is stored in place.

mod fields;
mod read;
mod value;

pub use self::{
    fields::{Fields, Tree},
    read::{Builder, Omissions},
    value::{Json, Map},
};

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    use super::*;

    const KEY: &str = "[a-c]{0,3}|a key that is too long to be stored in place";

    /// As text, so that keys come in any order, and more than once.
    fn document() -> impl Strategy<Value = String> {
        let leaf = prop_oneof![
            "null|true|false|-?[1-9][0-9]{0,21}|0\\.5|1e9",
            ".{0,30}".prop_map(|text| Value::from(text).to_string()),
        ];
        leaf.prop_recursive(3, 80, 8, |inner| {
            let field = (KEY, inner.clone()).prop_map(|(key, value)| format!("{key:?}:{value}"));
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(|all| format!("[{}]", all.join(","))),
                prop::collection::vec(field, 0..70)
                    .prop_map(|all| format!("{{{}}}", all.join(","))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_is_read_changed_and_written_as_serde_json_would(text in document(), keys in [KEY; 2]) {
            let mut json: Json = serde_json::from_str(&text).unwrap();
            let mut value: Value = serde_json::from_str(&text).unwrap();
            let [added, removed] = keys.each_ref().map(String::as_str);
            prop_assert_eq!(&json, &Json::from(&value));
            prop_assert_eq!(&Value::from(&json[added]), &value[added]);
            if let Some(fields) = value.as_object_mut() {
                fields.insert(added.into(), "new".into());
                fields.remove(removed);
                json[added] = "new".into();
                json.remove(removed);
            }
            prop_assert_eq!(json.to_string(), value.to_string());
        }
    }
}
