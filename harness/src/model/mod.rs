//! The vocabulary that every layer shares: references, versions and lengths of time.

pub mod backoff;
pub mod json;
pub mod kinds;
pub mod open_files;
mod parse_error;
pub mod process;
mod quantity;
mod reference;
mod release;
mod selector;
mod shard;
pub mod stand_in;
mod suggest;
mod time;
pub mod tls;
mod version;
pub mod yaml;

pub use json::{Json, Tree};
pub use kinds::{GroupKind, KindRef};
pub use parse_error::ParseError;
pub use quantity::Quantity;
pub use reference::{ClusterName, ObjectRef, Revision, Role};
pub use release::{Image, Release};
pub use selector::Selector;
pub use shard::Shard;
pub use suggest::{UnknownName, brief, misspelling_of, nearest, numbered, unknown};
pub use time::{HumanDuration, Time, TimeScale, parse_time};
pub use version::Version;

/// Stores a type as its `Display` text and reads it back through `FromStr`.
macro_rules! text_serde {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string"})
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(source)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use text_serde;
