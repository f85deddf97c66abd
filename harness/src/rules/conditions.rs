//! The types of condition that each kind is known to have.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::model::{KindRef, yaml};

/// The variable that lists more types of condition which may rightly be absent throughout.
pub const OPTIONAL_CONDITIONS: &str = "optionalConditions";

/// The key of the types that an object of any kind may have.
const ANY: &str = "*";

static KNOWN: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let mut documents = yaml::documents(include_str!("conditions.yaml")).expect("it is valid YAML");
    serde_json::from_value(documents.remove(0)).expect("it lists names")
});

/// The types that a kind's conditions can have, even if no object has one just now. A controller
/// may add others.
pub fn known_conditions(kind: &KindRef) -> impl Iterator<Item = &'static str> + use<> {
    let own = KNOWN.get(kind.kind()).unwrap_or(&KNOWN[ANY]);
    own.iter().map(String::as_str)
}
