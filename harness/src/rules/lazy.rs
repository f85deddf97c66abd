//! Values that are converted for `cel` only if an evaluation comes to need that. Most read JSON as it is.

use std::{
    fmt::Debug,
    sync::{Arc, OnceLock},
};

use super::{CelValue, Footprint};
use crate::model::Json;

/// JSON, and the way to its conversion.
#[derive(Clone, Copy, Debug)]
pub struct LazyValue<'a> {
    pub json: &'a Json,
    /// The part to convert. `None` is all of it.
    pub within: Option<&'a Footprint>,
    /// Where the conversion is kept.
    pub converted: &'a OnceLock<CelValue>,
}

impl<'a> LazyValue<'a> {
    pub fn get(self) -> &'a CelValue {
        let convert = |footprint| CelValue::within(self.json, footprint);
        self.converted.get_or_init(|| self.within.map_or_else(|| self.json.into(), convert))
    }
}

/// JSON that many scopes have, with its conversion.
#[derive(Debug)]
pub struct SharedValue(Json, OnceLock<CelValue>);

impl SharedValue {
    pub fn new(json: impl Into<Json>) -> Self {
        Self(json.into(), OnceLock::new())
    }

    pub fn lazy(&self) -> LazyValue<'_> {
        LazyValue { json: &self.0, within: None, converted: &self.1 }
    }
}

/// An object that keeps its own conversion.
pub trait Convertible: Debug + Send + Sync {
    /// The whole of it, or only the part in a footprint.
    fn lazy_value<'a>(&'a self, within: Option<&'a Footprint>) -> LazyValue<'a>;
}

/// A list of objects, with its conversion.
#[derive(Debug)]
pub struct LazyList {
    items: Vec<Arc<dyn Convertible>>,
    within: Option<Arc<Footprint>>,
    converted: OnceLock<CelValue>,
}

impl LazyList {
    pub fn new(items: Vec<Arc<dyn Convertible>>, within: Option<Arc<Footprint>>) -> Self {
        Self { items, within, converted: OnceLock::new() }
    }

    pub fn items(&self) -> &[Arc<dyn Convertible>] {
        &self.items
    }

    pub fn get(&self) -> &CelValue {
        let convert =
            |item: &Arc<dyn Convertible>| item.lazy_value(self.within.as_deref()).get().clone();
        self.converted.get_or_init(|| CelValue::list(self.items.iter().map(convert)))
    }
}
