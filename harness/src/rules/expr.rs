//! CEL expressions: compiled once with every name checked, then evaluated many times.

mod explain;
mod link;
mod paths;
mod shortcut;
mod trace;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use indexmap::IndexMap;

use cel::{Context, ExecutionError, IdedExpr, common::value::CowVal, context::VariableResolver};
use serde_json::Value;

use self::{link::Linker, shortcut::Shortcut, trace::Trace};
pub use self::{paths::CONDITION, trace::Use};
use super::{CelValue, Footprint, cel_value::to_json, functions::ENV};

const MAX_LENGTH: usize = 4096;
const MAX_BRACKETS: usize = 32;

/// The names that an expression may use.
#[derive(Clone, Debug, Default)]
pub struct Names {
    values: BTreeSet<String>,
    /// A `let` is pasted in where it is named, so that one that is not reached cannot fail.
    pub(super) lets: IndexMap<String, Expr>,
    vars: BTreeSet<String>,
}

impl Names {
    pub fn new<'a>(values: &[&str], vars: impl IntoIterator<Item = &'a String>) -> Self {
        Self {
            values: values.iter().map(|name| (*name).to_owned()).collect(),
            lets: IndexMap::new(),
            vars: vars.into_iter().cloned().collect(),
        }
    }

    /// Adds a value, or with `meaning` a `let`.
    pub fn declare(&mut self, name: &str, meaning: Option<Expr>) -> Result<(), String> {
        let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Err(format!(
                "`{name}` cannot be used in an expression; use letters and digits"
            ));
        }
        if self.all().any(|taken| taken == name) {
            return Err(format!("the name `{name}` is taken; choose another"));
        }
        match meaning {
            Some(expr) => drop(self.lets.insert(name.to_owned(), expr)),
            None => drop(self.values.insert(name.to_owned())),
        }
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &str> {
        self.values.iter().chain(self.lets.keys()).map(String::as_str)
    }
}

/// The values of the names, for one evaluation.
#[derive(Clone, Debug, Default)]
pub struct Scope<'a>(Vec<(&'a str, CelValue)>);

impl<'a> Scope<'a> {
    pub fn set(&mut self, name: &'a str, value: CelValue) {
        self.0.push((name, value));
    }

    fn get(&self, name: &str) -> Option<&CelValue> {
        self.0.iter().rfind(|(known, _)| *known == name).map(|(_, value)| value)
    }
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        Some(CowVal::Borrowed(self.get(name)?.val()))
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    source: String,
    tree: IdedExpr,
    shortcut: Arc<Shortcut>,
    reads: BTreeSet<String>,
    nodes: usize,
    loops: bool,
}

impl Expr {
    pub fn compile(source: &str, names: &Names) -> Result<Self, String> {
        let mut tree = parse(source)?;
        let mut linker = Linker::new(names);
        linker.link(&mut tree, 0)?;
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self {
            source,
            shortcut: Shortcut::new(tree.clone()).into(),
            tree,
            reads: linker.reads,
            nodes: linker.nodes,
            loops: linker.loops,
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn reads(&self, name: &str) -> bool {
        self.reads.contains(name)
    }

    /// Each field that it reads, as a name and the fields down to it, and any value that it is compared with.
    pub fn paths(&self) -> Vec<(paths::Path, Option<Value>)> {
        let mut walk = paths::Walk::default();
        walk.visit(&self.tree);
        walk.found
    }

    /// Adds what it sees of each name.
    pub fn trace(&self, used: Use, seen: &mut BTreeMap<String, Footprint>) {
        Trace::add(&self.tree, used, seen);
    }

    /// Says that it is false, with the values that make it so.
    pub fn why_false(&self, scope: &Scope) -> String {
        let mut found = Vec::new();
        explain::readings(&self.tree, true, scope, &mut found);
        format!(
            "{}{}`{}` is false",
            found.join(", "),
            if found.is_empty() { "" } else { ", so " },
            self.source
        )
    }

    pub fn eval(&self, scope: &Scope) -> Result<Value, String> {
        match self.shortcut.eval(scope, to_json).map_or_else(|| resolve(&self.tree, scope), Ok) {
            Ok(result) => Ok(result),
            Err(ExecutionError::NoSuchKey(key)) => Err(format!(
                "`{}` reads `{key}`, which is absent; if it may be, write `.?{key}.orValue(…)`",
                self.source
            )),
            Err(error) => {
                // Some errors quote whole objects.
                let error: String = error.to_string().chars().take(200).collect();
                Err(format!("`{}` failed: {error}", self.source))
            }
        }
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, String> {
        let result = self.eval(scope)?;
        result.as_bool().ok_or_else(|| {
            let shown: String = result.to_string().chars().take(80).collect();
            format!("`{}` gave {shown}, not true or false", self.source)
        })
    }
}

fn resolve(tree: &IdedExpr, scope: &Scope) -> Result<Value, ExecutionError> {
    let mut context = Context::with_env(ENV.clone());
    context.set_variable_resolver(scope);
    cel::Value::resolve_val(tree, &context).map(|result| to_json(&*result))
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    if source.contains("${") {
        return Err("`${…}` is not replaced inside an expression; write `vars.NAME`".into());
    }
    if source.len() > MAX_LENGTH {
        return Err(format!("the expression is over {MAX_LENGTH} bytes; split it with `let`"));
    }
    let mut open = 0_usize;
    for c in source.chars() {
        match c {
            '(' | '[' | '{' => open += 1,
            ')' | ']' | '}' => open = open.saturating_sub(1),
            _ => {}
        }
        if open > MAX_BRACKETS {
            return Err(format!("the expression nests over {MAX_BRACKETS} brackets; simplify it"));
        }
    }
    // The parser recurses deeply and has panicked on bad input, so it gets a thread of its own.
    let parsed = std::thread::scope(|threads| {
        let parser = std::thread::Builder::new().stack_size(256 << 20);
        let parse = || {
            ENV.parser().parse(source).map_err(|errors| match errors.errors.first() {
                Some(error) => {
                    let what = error.msg.split(" expecting ").next().unwrap_or_default();
                    format!("{what} (at character {} of the expression)", error.pos.1)
                }
                None => String::new(),
            })
        };
        parser.spawn_scoped(threads, parse).ok().and_then(|thread| thread.join().ok())
    });
    parsed
        .unwrap_or_else(|| Err("the parser gave up".into()))
        .map_err(|why| format!("this is not valid CEL: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    fn eval(source: &str) -> Result<Value, String> {
        let object = json!({
            "metadata": {"labels": {"app": "web"}},
            "spec": {"replicas": 2, "gone": null, "ports": [{"port": 80}, {"port": 443}]},
            "status": {
                "conditions": [{"type": "Ready", "status": "True"}],
                "versions": [{"name": "operator", "version": "4.19.5"}],
            },
        });
        let mut names = Names::new(&["self", "vars"], &["limit".to_owned()]);
        let broken = Expr::compile("self.nowhere", &names)?;
        names.declare("broken", Some(broken))?;
        let ports = Expr::compile("self.spec.ports.map(p, p.port)", &names)?;
        names.declare("ports", Some(ports))?;
        let mut scope = Scope::default();
        scope.set("self", CelValue::from(&object));
        Expr::compile(source, &names)?.eval(&scope)
    }

    #[rstest]
    #[case("self.spec.replicas + 1", json!(3))]
    #[case("has(self.spec.gone)", json!(false))]
    #[case("self.?spec.nothing.orValue(7)", json!(7))]
    #[case("self.?spec.ports[?5].port.or(optional.of(1)).value()", json!(1))]
    #[case("self.spec.ports.filter(p, p.port > 80).map(p, p.port) + [1]", json!([443, 1]))]
    #[case("(self.spec.ports + self.spec.ports).size()", json!(4))]
    #[case("self.spec.ports == [{'port': 80}, {'port': 443}] && {'app': 'web'} == self.metadata.labels", json!(true))]
    #[case("'app' in self.metadata.labels && self.label('app') + self.annotation('x') == 'web'", json!(true))]
    #[case("self.condition('Ready').status + self.condition('Ready').reason", json!("True"))]
    #[case("self.condition('Absent').status + {}.condition('X').message", json!(""))]
    #[case("version(self.versionOf('operator')) > version('4.19.5-rc.1')", json!(true))]
    #[case("version('4.19.5').kubernetes == version('v1.32.3').minor", json!(true))]
    #[case("version('v4.20') == '4.20.0' && !isVersion('')", json!(true))]
    #[case("selects({'matchLabels': {'app': 'web'}}, self) && !selects('app=db', self)", json!(true))]
    #[case("[share('25%', 7), share(2, 7), math.greatest(1, 2)]", json!([1, 2, 2]))]
    #[case("true ? 1 : broken", json!(1))]
    #[case("self.?spec.ports.orValue([]).reverse()[0].port + ports.sort()[0]", json!(523))]
    #[case("[80, 81, 443].filter(n, n in ports && ports.exists(m, m == n)) + ports", json!([80, 443, 80, 443]))]
    #[case("[ports.max(), ports.sum(), ['b', 'c', 'a'].max()]", json!([443, 523, "c"]))]
    #[case("[ports.min(), 'a1b22'.find('[0-9]+'), 'a1b22'.findAll('[0-9]+'), 'a'.find('b')]", json!([80, "1", ["1", "22"], ""]))]
    #[case("[' A,b '.trim().lowerAscii().split(',').join('+'), [2, 1, 2].distinct().sort()]", json!(["a+b", [1, 2]]))]
    #[case("timestamp('2025-07-01T01:30:00Z') - timestamp('2025-07-01T00:00:00Z') == duration('1h30m')", json!(true))]
    #[case("duration('90s') > duration('1m')", json!(true))]
    #[case("['5.0.0', 'v1.22.0-rc.0+75ee307', '4.12.0', '4.12.0-ec.4', '4.12.0-0.nightly-2022-10-05-053337'].map(v, version(v)).min().minor", json!(22))]
    fn evaluates(#[case] source: &str, #[case] expected: Value) {
        assert_eq!(eval(source), Ok(expected));
    }

    #[rstest]
    #[case("slef.spec", "did you mean `self`?")]
    #[case("self.conditon('Ready')", "did you mean `condition`?")]
    #[case("vars.limt", "did you mean `limit`?")]
    #[case("self.spec.replicas == ${n}", "write `vars.NAME`")]
    #[case("self.spec.", "not valid CEL")]
    #[case("broken", "reads `nowhere`, which is absent")]
    #[case("[1].all(self, broken)", "`self` hides a name")]
    #[case("version('latest')", "not a version")]
    #[case(&"(".repeat(2000), "nests over 32 brackets")]
    #[case(&"1+".repeat(3000), "over 4096 bytes")]
    fn explains(#[case] source: &str, #[case] why: &str) {
        let error = eval(source).unwrap_err();
        assert!(error.contains(why), "{error}");
    }

    #[rstest]
    #[case(
        "self.a == 1 && self.b.c > 5 && self.?b.d.orValue(0) != 0",
        "self.b.c is 2; self.b.d is 0"
    )]
    #[case(
        "self.a == 2 || !has(self.b) || self.gone == 1",
        "self.a is 1; has(self.b) is true; self.gone is absent"
    )]
    #[case("self.condition('Ready').status in ['True']", r#"self.condition('Ready').status is """#)]
    #[case(
        "self.list.all(n, n > 1) && size(self.list) + 1 < self.a",
        "self.list is [1,2]; size(self.list) + 1 is 3; self.a is 1"
    )]
    fn says_what_it_read(#[case] source: &str, #[case] readings: &str) {
        let mut scope = Scope::default();
        scope.set("self", CelValue::from(&json!({"a": 1, "b": {"c": 2}, "list": [1, 2]})));
        let expr = Expr::compile(source, &Names::new(&["self"], [])).unwrap();
        assert_eq!(
            expr.why_false(&scope),
            format!("{}, so `{source}` is false", readings.replace(";", ","))
        );
    }

    /// One item at a time is replaced, as in a cluster, and now and then what the loops read besides.
    #[rstest]
    fn the_shortcut_agrees_with_the_expression_as_written(
        #[values(
            "list.filter(x, x.n > self.n).map(x, x.n)",
            "list.all(x, x.n < 4) || list.exists(x, x.m == self.n)",
            "list.filter(x, x.n in small).size()",
            "list.map(x, x.n < 2, [x.n, self.n])",
            "list.exists_one(x, x.n == 3)",
            "list.map(x, list.filter(y, y.n < x.n).size()).max()",
            "list.filter(x, !list.exists(x, x.n == self.n) && x.n > 1)",
            "list.map(x, string(x.n)).filter(s, s.matches('[12]')).sort()"
        )]
        source: &str,
    ) {
        let mut names = Names::new(&["self", "list"], []);
        names
            .declare(
                "small",
                Some(Expr::compile("list.map(x, x.n).filter(n, n < self.n)", &names).unwrap()),
            )
            .unwrap();
        let expr = Expr::compile(source, &names).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut object = || {
            CelValue::from(
                &json!({"n": random.u8(..5), "m": (random.u8(..9) > 0).then(|| random.u8(..40))}),
            )
        };
        let mut own = object();
        let mut items = [(); 12].map(|()| object());
        for turn in 0..300 {
            *if turn % 7 == 0 { &mut own } else { &mut items[turn % 12] } = object();
            let mut scope = Scope::default();
            scope.set("self", own.clone());
            scope.set("list", CelValue::list(items.clone()));
            assert_eq!(
                expr.shortcut.eval(&scope, to_json),
                resolve(&expr.tree, &scope).ok(),
                "at turn {turn}"
            );
        }
    }

    #[rstest]
    fn refuses_long_chains_without_overflowing(#[values("+1", ".a", "?1:1")] link: &str) {
        assert!(eval(&format!("self{}", link.repeat(1000))).is_err());
    }
}
