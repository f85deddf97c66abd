//! JSON as CEL sees it, and back.

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    sync::Arc,
};

use cel::{
    ExecutionError,
    common::{
        traits::{Adder, Container, Indexer, Iterable, Sizer, Zeroer},
        types::{
            CelBool, CelDouble, CelDuration, CelInt, CelList, CelMap, CelMapKey, CelNull,
            CelOptional, CelString, CelTimestamp, CelUInt, DYN_TYPE, Type,
        },
        value::{Builtin, BuiltinRef, CowVal, StaticVal, Val},
    },
};
use serde_json::Value;

use super::{Depth, Footprint, opaque::Opaque, version_value::VersionValue};
use crate::model::{Json, Time};

/// A value that expressions can read. Cloning one is cheap, which matters because `cel` copies
/// its operand for every `.?`, `filter` and `map`.
#[derive(Clone, Debug)]
pub struct CelValue(Arc<dyn Val>);

impl CelValue {
    pub fn list(items: impl IntoIterator<Item = CelValue>) -> Self {
        let items: Vec<Box<dyn Val>> = items.into_iter().map(|item| Box::new(item) as _).collect();
        Self(Arc::new(CelList::from(items)))
    }

    pub fn time(time: Time) -> Self {
        Self(Arc::new(CelTimestamp::from(time.fixed_offset())))
    }

    /// Converts only the part of a value that the footprint covers.
    pub fn within(json: &Json, footprint: &Footprint) -> Self {
        Self(convert(json, Some(footprint)).into())
    }

    /// A list's items.
    pub(super) fn items(&self) -> Option<impl Iterator<Item = Box<dyn Val>>> {
        Some(self.0.downcast_ref::<CelList>()?.inner().iter().map(|item| item.clone_as_boxed()))
    }

    /// Makes a list in the form that [`Self::keep`] gives one.
    pub(super) fn of_parts(items: Vec<Box<dyn Val>>) -> Self {
        Self(Arc::new(Self(Arc::new(CelList::from(items)))))
    }

    /// Copies a result, so that it can outlast its evaluation. `None` is for a type that loops
    /// seldom give.
    pub(super) fn keep(val: &dyn Val) -> Option<Self> {
        Some(Self(owned_copy(val)?.into()))
    }

    /// Returns the value that [`Self::keep`] was given.
    pub(super) fn operand(&self) -> Box<dyn Val> {
        self.0.clone_as_boxed()
    }

    pub(super) fn val(&self) -> &dyn Val {
        &*self.0
    }
}

/// A value as a cache's key: equal only to its own clones. It holds the value, so the address that
/// it goes by cannot be reused.
#[derive(Debug)]
pub(super) struct Identity(pub CelValue);

impl Identity {
    /// Whether this is the very same value.
    pub fn is(&self, value: &CelValue) -> bool {
        Arc::ptr_eq(&self.0.0, &value.0)
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.is(&other.0)
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0.0).cast::<()>().hash(state);
    }
}

impl From<&Value> for CelValue {
    fn from(value: &Value) -> Self {
        Self::from(&Json::from(value))
    }
}

impl From<&Json> for CelValue {
    fn from(json: &Json) -> Self {
        Self(convert(json, None).into())
    }
}

/// Converts JSON, or the part of it in a footprint. As in Kubernetes, whole numbers are `int`, and
/// a null field is an absent one.
fn convert(json: &Json, within: Option<&Footprint>) -> Box<dyn Val> {
    let within = within.filter(|footprint| footprint.depth != Depth::Whole);
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(flag) => Box::new(CelBool::from(*flag)),
        Json::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Json::Text(text) => Box::new(CelString::from(text.to_string())),
        Json::List(items) => {
            let items: Vec<_> = items.iter().map(|item| convert(item, within)).collect();
            Box::new(CelValue(Arc::new(CelList::from(items))))
        }
        Json::Map(fields) => {
            let field = |(key, value): (&str, &Json)| {
                let value =
                    match within.map(|footprint| (footprint.fields.get(key), footprint.depth)) {
                        None => convert(value, None),
                        Some((Some(field), _)) => convert(value, Some(field)),
                        Some((None, Depth::Keys | Depth::ItemKeys)) => Box::new(CelNull),
                        Some((None, _)) => return None,
                    };
                Some((CelMapKey::String(key.to_owned().into()), value))
            };
            let fields: HashMap<_, _> =
                fields.iter().filter(|(_, value)| !value.is_null()).filter_map(field).collect();
            Box::new(CelValue(Arc::new(CelMap::from(fields))))
        }
    }
}

/// A copy that borrows nothing.
fn owned_copy(val: &dyn Val) -> Option<Box<dyn Val>> {
    fn copy<T: StaticVal + Clone>(val: &dyn Val) -> Option<Box<dyn Val>> {
        Some(Box::new(val.downcast_ref::<T>()?.clone()))
    }
    let text = |text: &CelString| CelString::from(text.inner().to_owned());
    let shared = |val: Arc<dyn Val>| Box::new(CelValue(val)) as Box<dyn Val>;
    let owned = [
        copy::<CelValue>,
        copy::<CelBool>,
        copy::<CelInt>,
        copy::<CelDouble>,
        copy::<CelTimestamp>,
        copy::<VersionValue>,
        copy::<Opaque>,
    ];
    owned.iter().find_map(|copy| copy(val)).or_else(|| match val.as_builtin() {
        BuiltinRef::String(string) => Some(Box::new(text(string))),
        BuiltinRef::List(list) => {
            let items: Option<Vec<_>> =
                list.inner().iter().map(|item| owned_copy(&**item)).collect();
            Some(shared(Arc::new(CelList::from(items?))))
        }
        BuiltinRef::Map(map) => {
            let field = |(key, value): (&CelMapKey, &dyn Val)| {
                Some((CelMapKey::String(text(key.inner().downcast_ref()?)), owned_copy(value)?))
            };
            let fields: Option<HashMap<_, _>> =
                map.inner().iter().map(|(key, value)| field((key, &**value))).collect();
            Some(shared(Arc::new(CelMap::from(fields?))))
        }
        _ => None,
    })
}

/// Converts an expression's result. Times, durations and versions become text.
pub(super) fn to_json(val: &dyn Val) -> Value {
    if let Some(text) = val.downcast_ref::<CelString>() {
        text.inner().into()
    } else if let Some(flag) = val.downcast_ref::<CelBool>() {
        (*flag.inner()).into()
    } else if let Some(number) = val.downcast_ref::<CelInt>() {
        (*number.inner()).into()
    } else if let Some(number) = val.downcast_ref::<CelUInt>() {
        (*number.inner()).into()
    } else if let Some(number) = val.downcast_ref::<CelDouble>() {
        (*number.inner()).into()
    } else if let Some(list) = val.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| to_json(&**item)).collect()
    } else if let Some(map) = val.downcast_ref::<CelMap>() {
        let key = |key: &CelMapKey| match to_json(key.inner()) {
            Value::String(text) => text,
            other => other.to_string(),
        };
        Value::Object(map.inner().iter().map(|(k, value)| (key(k), to_json(&**value))).collect())
    } else if let Some(optional) = val.downcast_ref::<CelOptional>() {
        optional.option().map_or(Value::Null, to_json)
    } else if let Some(time) = val.downcast_ref::<CelTimestamp>() {
        time.inner().to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true).into()
    } else if let Some(duration) = val.downcast_ref::<CelDuration>() {
        format!("{}s", duration.inner().num_seconds()).into()
    } else if let Some(version) = val.downcast_ref::<VersionValue>() {
        version.0.to_string().into()
    } else if let Some(parsed) = val.downcast_ref::<Opaque>() {
        parsed.to_string().into()
    } else {
        Value::Null
    }
}

impl StaticVal for CelValue {}

impl Val for CelValue {
    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }

    fn get_type(&self) -> &Type {
        self.0.get_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        self.0.as_adder()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.0.as_container()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        self.0.as_indexer()
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.0.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        self.0.as_zeroer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.0.as_builtin()
    }

    /// Functions that take a list by value, such as `sort`, panic without this.
    fn into_builtin<'v>(self: Box<Self>) -> Option<Builtin<'v>>
    where
        Self: 'v,
    {
        self.0.clone_as_boxed().into_builtin()
    }
}

impl Indexer for CelValue {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let inner = self.0.as_indexer();
        inner.ok_or_else(|| ExecutionError::function_error("[]", "not a list or map"))?.get(index)
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}
