//! Catches the slips in an expression or an object that would quietly switch a check off.

mod known;

use serde_json::Value;

pub use self::known::SWITCH;
use self::known::{Field, FieldError};
use crate::{
    journal::Vars,
    model::{KindRef, Version},
    rules::{
        BadPattern, Call, Comparison, CompileError, Expr, ExprError, Operand, Query, Survey,
        ValueType, known_conditions, patterns,
        signatures::{signatures, usage},
    },
};

/// A slip in an expression that compiles.
#[derive(Debug, thiserror::Error)]
pub enum Slip {
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error(transparent)]
    Call(#[from] ExprError),
    #[error(transparent)]
    Pattern(#[from] BadPattern),
    #[error("this compares {0} with {1}, which are never equal; make both sides the same type")]
    UnlikeTypes(ValueType, ValueType),
    #[error(
        "this orders versions as text, in which 4.9 comes after 4.19; put `version(…)` around each"
    )]
    VersionsAsText,
}

/// Whether the user has left the checks of this file on.
pub fn is_strict(vars: &Vars) -> bool {
    vars.get(SWITCH).is_none_or(|on| *on != false)
}

/// Refuses a call with the wrong number of arguments, or with a pattern that does not compile.
fn check_call(Call { name, style, arguments }: &Call) -> Result<(), Slip> {
    let mut forms = signatures(name).peekable();
    if forms.peek().is_some()
        && !forms.any(|form| form.style == *style && form.arguments.contains(&arguments.len()))
    {
        return Err(ExprError::Arity { name: name.clone(), usage: usage(name) }.into());
    }
    let takes_pattern = patterns::cached_name(name).is_some();
    let pattern = if name == "matches" { arguments.last() } else { arguments.first() };
    if let Some(Operand::Literal(Value::String(pattern))) = pattern.filter(|_| takes_pattern) {
        patterns::compile(pattern)?;
    }
    Ok(())
}

/// Whether a value is text that names a version.
fn is_version_text(operand: &Operand) -> bool {
    match operand {
        Operand::Literal(Value::String(text)) => {
            text.contains('.') && text.parse::<Version>().is_ok()
        }
        Operand::Result(function, _) => function == "versionOf",
        Operand::Field(path) => match &path[..] {
            [root, field] if root == "cluster" => ["from", "to", "kubernetes"].contains(&&**field),
            _ => path.last().is_some_and(|field| field == "kubeletVersion"),
        },
        _ => false,
    }
}

/// Checks expressions against the kinds that their names stand for.
struct Checker<'a>(Option<&'a Query>);

impl Checker<'_> {
    fn field(&self, path: &[String]) -> Result<Field, FieldError> {
        let name = &*path[0];
        let root = match (self.0.and_then(|query| query.kind_of(name)), name) {
            (Some(kind), _) => Field::of_kind(kind),
            (_, Survey::CONDITION) => Field::of_value(name, "a condition".into()),
            (_, "cluster" | "run") => Field::of_value(&format!("@{name}"), format!("`{name}`")),
            _ => Field::of_value("", String::new()),
        };
        path[1..].iter().try_fold(root, |field, key| field.child(key))
    }

    fn value_type(&self, operand: &Operand) -> Option<ValueType> {
        match operand {
            Operand::Field(path) => self.field(path).ok()?.value_type(),
            // It is the usual stand-in for an absent field of any type.
            Operand::Literal(Value::String(text)) if text.is_empty() => None,
            Operand::Literal(Value::String(_)) => Some(ValueType::Text),
            Operand::Literal(Value::Bool(_)) => Some(ValueType::Bool),
            Operand::Literal(_) => Some(ValueType::Number),
            Operand::Result(_, result) => Some(*result),
            Operand::List(_) => Some(ValueType::Collection),
            Operand::Unknown => None,
        }
    }

    fn comparison(&self, comparison: &Comparison) -> Result<(), Slip> {
        if let Some((path, value)) = comparison.field_and_literal() {
            let field = self.field(path)?;
            field.may_be(value)?;
            let kind = self.0.and_then(|query| query.kind_of(&path[0]));
            if let Some(kind) = kind.filter(|_| field.is_condition_type()) {
                field.spelt_as_one_of(value, condition_types(kind))?;
            }
        }
        let [one, other] = comparison.sides.each_ref().map(|side| self.value_type(side));
        let is_text = |side| match side {
            Operand::Field(_) => self.value_type(&side).is_none_or(|one| one == ValueType::Text),
            side => self.value_type(&side) == Some(ValueType::Text),
        };
        match one.zip(other) {
            // A version compares with text that names one.
            Some((ValueType::Version, ValueType::Text)) => Ok(()),
            Some((one, other)) if one != other => Err(Slip::UnlikeTypes(one, other)),
            _ if comparison.orders
                && comparison.sides.iter().any(is_version_text)
                && comparison.sides.iter().cloned().all(is_text) =>
            {
                Err(Slip::VersionsAsText)
            }
            _ => Ok(()),
        }
    }
}

/// The types of condition whose misspellings are refused: a kind's own, and the usual ones.
fn condition_types(kind: &KindRef) -> impl Iterator<Item = &'static str> {
    known_conditions(kind).chain(["Ready", "Available", "Progressing", "Degraded"])
}

/// Checks an expression's calls, its comparisons, and its reads of `self`, of its `with` objects,
/// and of `cluster` and `run`.
pub fn check_expr(query: Option<&Query>, expr: &Expr) -> Result<(), Slip> {
    let Survey { paths, comparisons, calls, .. } = expr.survey();
    let checker = Checker(query);
    paths.iter().try_for_each(|path| checker.field(path).map(drop))?;
    calls.iter().try_for_each(check_call)?;
    comparisons.iter().try_for_each(|comparison| checker.comparison(comparison))
}

/// The same for a query's own expressions, and for others that go with it, each under its key.
pub fn check_query<'a>(
    query: &'a Query,
    others: impl IntoIterator<Item = (&'a str, &'a Expr)>,
) -> Result<(), CompileError> {
    let all = query.exprs().chain(others.into_iter().map(|(key, expr)| (vec![key], expr)));
    all.into_iter().try_for_each(|(path, expr)| {
        check_expr(Some(query), expr).map_err(|why| CompileError::at(&path, why))
    })
}

/// Checks an object, or part of one. The error's path leads into it.
pub fn check_object(kind: &KindRef, object: &Value) -> Result<(), CompileError> {
    check_part(kind, &Field::of_kind(kind), object, &[])
}

/// Checks the value of a field, to which the keys in `path` lead.
fn check_part(
    kind: &KindRef,
    field: &Field,
    value: &Value,
    path: &[&str],
) -> Result<(), CompileError> {
    let at = |why| CompileError::at(path, why);
    match value {
        Value::String(_) if field.is_condition_type() => {
            field.spelt_as_one_of(value, condition_types(kind)).map_err(at)
        }
        // `matches` forgives a flag that should have been quoted, so only text is checked.
        Value::String(_) => field.may_be(value).map_err(at),
        Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
            check_part(kind, field, item, &[path, &[&index.to_string()]].concat())
        }),
        Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
            let path = [path, &[key]].concat();
            let child = field.child(key).map_err(|why| CompileError::at(&path, why))?;
            check_part(kind, &child, value, &path)
        }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::{
        model::TimeScale,
        plan::{RuleFiles, RuleSet},
        rules::Rule,
    };

    #[test]
    fn the_built_in_rules_have_no_slip() {
        let files = RuleFiles { added: vec![crate::plan::STRICT.into()], only: Vec::new() };
        let set = RuleSet::load(&files, &[]).unwrap();
        for recorded in &set.rules {
            let rule = Rule::compile(&recorded.rule, &set.vars, set.scale).unwrap();
            check_query(&rule.query, rule.exprs())
                .unwrap_or_else(|why| panic!("{}: {why}", rule.spec.name));
        }
    }

    #[rstest]
    #[case(
        "ClusterOperator",
        "self.condition('Degarded').status == ''",
        "did you mean \"Degraded\""
    )]
    #[case("ClusterOperator", "self.condition('SCAAvailable').status == ''", "")]
    #[case(
        "Widget",
        "self.status.conditions.exists(c, c.type == 'ready')",
        "did you mean \"Ready\""
    )]
    #[case(
        "Node",
        "['Ready', 'DiskPresure'].all(t, self.condition(t).status != '')",
        "\"DiskPressure\""
    )]
    #[case("Node", "self.status.conditions.filter(c, true)[0].status == 'true'", "is one of")]
    #[case("Node", "self.condition('Ready') != 'True'", "a list or a map with text")]
    #[case("Node", "self.spec.unschedulable != 'true'", "true or false with text")]
    #[case("Node", "self.label('a') == 1", "text with a number")]
    #[case("Node", "self.condition('Ready').lastTransitionTime < now - duration('1m')", "")]
    #[case("Node", "self.metadata.creationTimestamp > '2025-01-01'", "")]
    #[case("Node", "self.status.nodeInfo.kubeletVersion >= cluster.kubernetes", "as text")]
    #[case("Node", "version(self.status.nodeInfo.kubeletVersion) >= '1.31'", "")]
    #[case(
        "Pod",
        "self.status.containerStatuses.all(c, c.state.waiting.reason != 'ImagePullBackoff')",
        "\"ImagePullBackOff\""
    )]
    #[case("Pod", "self.status.containerStatuses.all(c, c.state.waiting.reason != 'Sleeping')", "")]
    #[case("MachineConfigPool", "self.status.degradedMachineCount != '1'", "a number with text")]
    #[case("MachineConfigPool", "self.spec.maxUnavailable in ['10%', 1]", "")]
    #[case("Node", "self.metadata.name.matches('a(')", "not a regular expression")]
    #[case("Node", "self.metadata.name.startsWith('a', 'b')", "`x.startsWith(…)` with 1 argument")]
    #[case("Node", "condition(self, 'Ready').status == ''", "`x.condition(…)`")]
    fn a_slip_is_named_and_its_look_alike_is_not(
        #[case] kind: &str,
        #[case] always: &str,
        #[case] why: &str,
    ) {
        let spec = serde_json::from_value(json!({"name": "r", "for": kind, "always": always}));
        let rule = Rule::compile(&spec.unwrap(), &Default::default(), TimeScale::REAL).unwrap();
        let said =
            check_query(&rule.query, rule.exprs()).err().map_or(String::new(), |why| why.why);
        assert!(said.contains(why) && said.is_empty() == why.is_empty(), "{said}");
    }
}
