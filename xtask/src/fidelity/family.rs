//! The files in `xtask/fidelity`. The top of `machine-config.yaml` describes their format.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use jsonpath_rust::{
    parser::{errors::JsonPathError, model::JpQuery, parse_json_path},
    query::js_path_process,
};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

/// The comparisons with one folder of real traces.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    #[serde(default)]
    pub replace: Vec<Replacement>,
    /// Matches the names, such as hashes, that matter only by being the same or different.
    pub number: Option<Pattern>,
    pub views: BTreeMap<String, View>,
    pub scenarios: Vec<Scenario>,
    #[serde(default)]
    pub accept: Vec<Accepted>,
}

/// Text that differs between the two sides without meaning anything.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub text: Pattern,
    pub with: String,
}

/// Some fields of some objects, and how their histories must agree.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct View {
    pub kind: String,
    #[serde(default)]
    pub cluster: Cluster,
    pub name: Option<Pattern>,
    /// Keeps only the objects with a state that matches.
    pub having: Option<Pattern>,
    #[serde(default)]
    pub per_condition: bool,
    pub fields: BTreeMap<String, Field>,
    pub compare: Vec<Comparison>,
}

/// The cluster that an object is in.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cluster {
    #[default]
    Hub,
    Guest,
}

/// A way in which two sets of histories can agree.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Comparison {
    /// Both sides have the same histories.
    Sequence,
    /// Each modelled history is a real one, perhaps with states left out.
    Order,
    /// Both sides reach the same states.
    States,
    /// The models reach no state that the real controllers do not.
    Known,
    /// Both sides start in the same states.
    Start,
    /// Both sides end in the same states.
    End,
}

/// A real trace, and the sandbox's recording of the same events.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub real: String,
    pub case: String,
    /// The step at whose start the comparison begins.
    pub from: Option<String>,
    /// The step at whose start the comparison ends.
    pub until: Option<String>,
    pub views: Vec<String>,
    #[serde(default)]
    pub accept: Vec<Accepted>,
}

/// A difference that is known, with the reason to live with it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub view: String,
    pub difference: Pattern,
    pub why: String,
}

/// A regular expression.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

/// A JSONPath.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Field(JpQuery);

impl TryFrom<String> for Field {
    type Error = JsonPathError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_json_path(&text).map(Self)
    }
}

impl Field {
    /// The values that the path finds, sorted. Go writes absent, null and empty alike.
    pub fn read(&self, object: &Value) -> String {
        let found = js_path_process(&self.0, object).unwrap_or_default();
        let values = found.into_iter().map(|found| found.val()).filter(|value| !value.is_null());
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut values: Vec<_> = values.map(text).collect();
        values.sort();
        values.join(",")
    }
}

impl Family {
    /// Reads a file, and checks that its parts fit together.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let family: Self = serde_yaml::from_str(&std::fs::read_to_string(path)?)?;
            family.check().map(|()| family)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    fn check(&self) -> Result<()> {
        let accepted = self.scenarios.iter().flat_map(|scenario| &scenario.accept);
        let accepted: Vec<_> = accepted.chain(&self.accept).collect();
        let used: Vec<_> = self.scenarios.iter().flat_map(|scenario| &scenario.views).collect();
        for name in accepted.iter().map(|accepted| &accepted.view).chain(used.iter().copied()) {
            ensure!(self.views.contains_key(name), "there is no view `{name}`; add it to `views`");
        }
        for (name, view) in &self.views {
            ensure!(used.contains(&name), "no scenario uses the view `{name}`; remove it");
            ensure!(
                !view.fields.is_empty() && !view.compare.is_empty(),
                "the view `{name}` compares nothing; fill in `fields` and `compare`"
            );
        }
        for Accepted { view, why, .. } in accepted {
            ensure!(!why.trim().is_empty(), "say `why` the difference in `{view}` is accepted");
        }
        Ok(())
    }
}
