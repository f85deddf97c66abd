//! An object's JSON with holes in it. Filling them is many times quicker than building the object.

use serde_json::Value;

/// Text, and between each two pieces of it the name of a hole.
pub struct Template(Vec<String>);

impl Template {
    /// A hole is written `~name~`, inside any string.
    pub fn new(object: &Value) -> Self {
        Self(object.to_string().split('~').map(str::to_owned).collect())
    }

    pub fn fill<'a>(&self, value_of: impl Fn(&str) -> &'a str) -> String {
        let mut text = String::with_capacity(8192);
        for (index, piece) in self.0.iter().enumerate() {
            text += if index % 2 == 0 { piece } else { value_of(piece) };
        }
        text
    }
}
