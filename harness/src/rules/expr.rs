//! CEL expressions: compiled once with every name checked, then evaluated many times.

mod cached;
mod direct;
mod explain;
mod guard;
mod join;
mod link;
mod names;
mod parse;
mod scope;
mod survey;
mod trace;

use std::{collections::BTreeMap, sync::Arc};

use cel::{ExecutionError, IdedExpr};
use serde_json::Value;

use self::{cached::CachedExpr, direct::DirectExpr, names::Linked, trace::Trace};
pub use self::{
    join::{ItemKeys, Join, Key},
    names::Names,
    scope::Scope,
    survey::{Call, Comparison, Operand, Survey},
    trace::Use,
};
use super::{Cache, EvalError, ExprError, Footprint, cel_value::to_json, functions::cost};
use crate::model::{Time, parse_time};

/// A compiled CEL expression.
#[derive(Clone, Debug)]
pub struct Expr {
    source: String,
    pub(super) linked: Linked,
    /// The tree as it is evaluated with no cache.
    guarded: Arc<IdedExpr>,
    cached: Arc<CachedExpr>,
    direct: Arc<DirectExpr>,
}

impl Expr {
    /// Parses an expression, and checks every name and function in it.
    pub fn compile(source: &str, names: &Names) -> Result<Self, ExprError> {
        let linked = link::link(parse::parse(source)?, names)?;
        Ok(Self {
            source: source.split_whitespace().collect::<Vec<_>>().join(" "),
            guarded: guard::guarded(&linked.tree).into(),
            cached: CachedExpr::new(linked.tree.clone()).into(),
            direct: DirectExpr::new(&linked.tree).into(),
            linked,
        })
    }

    /// Its text, on one line.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it uses this name, itself or through a `let`.
    pub fn reads(&self, name: &str) -> bool {
        self.linked.reads.contains(name)
    }

    /// What it reads, calls and compares.
    pub fn survey(&self) -> Survey {
        Survey::of(&self.linked.tree)
    }

    /// Adds what it can see of each name to that name's footprint.
    pub fn trace(&self, used: Use, seen: &mut BTreeMap<String, Footprint>) {
        Trace::add(&self.linked.tree, used, seen);
    }

    /// Says that it is false, with the values that make it so.
    pub fn why_false(&self, scope: &Scope) -> String {
        let mut found = Vec::new();
        explain::readings(&self.linked.tree, true, scope, &mut found);
        format!(
            "{}{}`{}` is false",
            found.join(", "),
            if found.is_empty() { "" } else { ", so " },
            self.source
        )
    }

    /// Evaluates it. Times, durations and versions in the result become text.
    pub fn evaluate(&self, scope: &Scope) -> Result<Value, EvalError> {
        if scope.caching.is_on()
            && let Some(value) = self.direct.eval(scope)
        {
            Cache::Direct.note_use();
            return Ok(value);
        }
        let too_costly = || EvalError::TooCostly { expr: self.source.clone(), limit: cost::LIMIT };
        if scope.caching.is_on()
            && let Some(value) =
                cost::within_limit(|| self.cached.eval(scope, to_json)).ok_or_else(too_costly)?
        {
            return Ok(value);
        }
        let result = cost::within_limit(|| scope.evaluate(&self.guarded)).ok_or_else(too_costly)?;
        result.map_err(|error| {
            let expr = self.source.clone();
            match error {
                ExecutionError::NoSuchKey(key) => {
                    EvalError::AbsentField { expr, key: key.to_string() }
                }
                error => EvalError::Failed { expr, why: error.to_string() },
            }
        })
    }

    /// Evaluates it as a time, or as the latest in a list of them. Empty text is no time.
    pub fn time(&self, scope: &Scope) -> Result<Option<Time>, EvalError> {
        fn latest(value: &Value) -> Result<Option<Time>, EvalError> {
            match value {
                Value::Array(items) => {
                    items.iter().try_fold(None, |so_far, item| Ok(latest(item)?.max(so_far)))
                }
                Value::Null => Ok(None),
                _ if *value == "" => Ok(None),
                _ => value
                    .as_str()
                    .and_then(parse_time)
                    .map(Some)
                    .ok_or_else(|| EvalError::NotTime(value.clone())),
            }
        }
        latest(&self.evaluate(scope)?)
    }

    /// Evaluates it as a condition.
    pub fn holds(&self, scope: &Scope) -> Result<bool, EvalError> {
        let value = self.evaluate(scope)?;
        value.as_bool().ok_or_else(|| EvalError::NotBool { expr: self.source.clone(), value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::CelValue;
    use rstest::rstest;
    use serde_json::json;

    fn eval(source: &str) -> anyhow::Result<Value> {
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
        names.declare("broken", Some(broken.linked))?;
        let ports = Expr::compile("self.spec.ports.map(p, p.port)", &names)?;
        names.declare("ports", Some(ports.linked))?;
        let mut scope = Scope::default();
        scope.set("self", CelValue::from(&object));
        Ok(Expr::compile(source, &names)?.evaluate(&scope)?)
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
    #[case("quantity('1.5Gi').isGreaterThan(quantity('1500M')) && quantity('500m').add(1) == quantity('1.5')", json!(true))]
    #[case("[quantity('2k').sub(quantity('1')).asInteger(), quantity('-1m').sign(), quantity(self.spec.replicas).compareTo(quantity('2'))]", json!([1999, -1, 0]))]
    #[case("[isQuantity('1Gb'), quantity('100m').isInteger(), quantity('50m').asApproximateFloat() == 0.05]", json!([false, false, true]))]
    #[case("[sets.contains(ports, [80]), sets.equivalent([1, 1], [1]), sets.intersects(ports, [1])]", json!([true, true, false]))]
    #[case("[url('https://u@[::1]:80/a b?k=1&k=2')].map(u, [u.getScheme(), u.getHost(), u.getHostname(), u.getPort(), u.getEscapedPath(), u.getQuery()])[0]", json!(["https", "[::1]:80", "::1", "80", "/a%20b", {"k": ["1", "2"]}]))]
    #[case("[isURL('/a'), isURL('example.com'), url('https://example.com').getEscapedPath()]", json!([true, false, ""]))]
    #[case("[cidr('10.1.2.3/8').containsIP('10.9.9.9'), string(cidr('10.1.2.3/8').masked()), ip('::1').family(), isIP('1.2.3')]", json!([true, "10.0.0.0/8", 6, false]))]
    #[case("[semver('1.10.0').isGreaterThan(semver('1.9.0')), semver('v1.02', true).minor(), isSemver('v1.2.3')]", json!([true, 2, false]))]
    #[case("self.metadata.labels.all(k, v, k + v == 'appweb') && ports.exists(i, p, i == 1 && p == 443) && ports.existsOne(i, p, p > 80)", json!(true))]
    #[case("ports.transformList(i, p, i > 0, ports.transformList(j, q, p - q + i + j))", json!([[364, 2]]))]
    #[case("[self.metadata.labels.transformMap(k, v, v + '!'), self.metadata.labels.transformMapEntry(k, v, {v: k})]", json!([{"app": "web!"}, {"web": "app"}]))]
    #[case("[ports.indexOf(443), ports.lastIndexOf(1), ports.isSorted(), ports.first().value(), [].last().hasValue(), 'abc'.indexOf('c')]", json!([1, -1, true, 80, false, 2]))]
    #[case("[[0.5, 1.0].sum(), [duration('1s'), duration('1m')].sum(), 'a1b22'.findAll('[0-9]+', 1)]", json!([1.5, "61s", ["1"]]))]
    #[case(r"['é'.matches(r'^\w$'), 'a{'.matches('a{'), 'axb'.matches(r'\Qa.b\E'), 'a1'.matches(r'^[\w-]{2}$')]", json!([false, true, false, true]))]
    #[case("{'namespace': {'a-b': 1}}.__namespace__.a__dash__b", json!(1))]
    #[case("[{'n': '10%'}, {'n': 1}].exists(x, x.n == 1)", json!(true))]
    #[case("[sign(quantity('-1m')), quantity('2').sign()]", json!([-1, 1]))]
    #[case("[ip.isCanonical('2001:db8::1'), ip.isCanonical('2001:DB8::1'), ip('10.0.0.1').isGlobalUnicast(), ip('fe80::1').isGlobalUnicast(), ip('ff02::1').isLinkLocalMulticast()]", json!([true, false, true, false, true]))]
    #[case("['a-1', 'A', 'a-', 'a.b', ''].map(s, format.dns1123Label().validate(s).hasValue())", json!([false, true, true, true, true]))]
    #[case("['a.b/C_d', 'a/b/c', '/a'].map(s, format.named('qualifiedName').value().validate(s).hasValue())", json!([false, true, true]))]
    #[case("[format.dns1035LabelPrefix().validate('a-'), format.date().validate('2025-02-30'), format.named('x')]", json!([null, ["it is not a valid date"], null]))]
    fn evaluates(#[case] source: &str, #[case] expected: Value) {
        assert_eq!(eval(source).unwrap(), expected);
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
    #[case("object.spec", "is `self` here")]
    #[case("ports.all(true)", "write `x.all(…)` with 2 or 3 arguments")]
    #[case("quantty('1').isLesThan(1)", "did you mean `quantity`?")]
    #[case("self.spec.replicas != '2'", "different types")]
    #[case("self.metadata.labels.app == true", "different types")]
    #[case(
        "[lists.range(600000)].exists(n, n.exists(a, n.exists(b, false))) || true",
        "costs over"
    )]
    #[case(&format!("['abcdefgh']{}", ".map(s, s + s)".repeat(30)), "costs over")]
    fn explains(#[case] source: &str, #[case] why: &str) {
        let error = eval(source).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }

    #[test]
    fn errors_quote_only_the_start_of_a_long_value() {
        let expr = || "x".to_owned();
        let failed = EvalError::Failed { expr: expr(), why: "é".repeat(300) };
        assert_eq!(failed.to_string(), format!("`x` failed: {}", "é".repeat(200)));
        let not_bool = EvalError::NotBool { expr: expr(), value: "é".repeat(300).into() };
        assert_eq!(
            not_bool.to_string(),
            format!("`x` gave \"{}, not true or false", "é".repeat(79))
        );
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
    fn the_cached_form_agrees_with_the_expression_as_written(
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
                Some(
                    Expr::compile("list.map(x, x.n).filter(n, n < self.n)", &names).unwrap().linked,
                ),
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
                expr.cached.eval(&scope, to_json),
                scope.evaluate(&expr.guarded).ok(),
                "at turn {turn}"
            );
        }
    }

    #[rstest]
    fn refuses_long_chains_without_overflowing(#[values("+1", ".a", "?1:1")] link: &str) {
        assert!(eval(&format!("self{}", link.repeat(1000))).is_err());
    }
}
