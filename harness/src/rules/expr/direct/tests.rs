//! Direct evaluation against `cel`, on expressions and objects that are made at random.

use std::sync::Arc;

use rstest::rstest;
use serde_json::{Value, json};

use crate::{
    model::Json,
    rules::{Cache, Convertible, Expr, Footprint, LazyList, LazyValue, Names, Scope, SharedValue},
};

/// Each `_` stands for another expression, and each `#` for a path.
const FORMS: &[&str] = &[
    "#",
    "#",
    "#",
    "has(#.a)",
    "has(#.?a.b)",
    "#.?a.orValue(_)",
    "#.?b.a.orValue(_)",
    "#[?0].a.orValue(_)",
    "#[?'b'].hasValue()",
    "#.?a[1].hasValue()",
    "#.?a",
    "#.orValue(1)",
    "_ == _",
    "_ != _",
    "#.?a == #.?b",
    "#.?a.b != #[?0]",
    "_ == 1",
    "_ != '1'",
    "_ == null",
    "_ == true",
    "_ < _",
    "_ >= _",
    "_ + _",
    "_ - 1",
    "_ * 9223372036854775807",
    "_ in _",
    "_ in ['a', 1]",
    "'a' in #",
    "!_",
    "_ && _",
    "_ || _",
    "_ ? _ : _",
    "size(_)",
    "_.size()",
    "[_, _]",
    "[_][0]",
    "[]",
    "{}",
    "'a'",
    "2",
    "true",
    "false",
    "null",
    "_.startsWith('a')",
    "_.endsWith(_)",
    "_.contains('b')",
    "_.matches('^a$')",
    "_.matches('(')",
    "#.label('a')",
    "self.annotation(_)",
    "self.versionOf(_)",
    "selects(_, self)",
    "selects(#.?a, #)",
    "share(_, _)",
    "math.greatest(#, size(_))",
    "math.greatest(#)",
    "_.sum()",
    "string(_)",
    "self.condition('a').status",
    "self.condition(_).type",
    "self.condition('b').a",
    "has(self.condition('a').reason)",
    "self.condition('a').?b.orValue(_)",
    "size(self.condition('a'))",
    "_.all(x, _)",
    "_.exists(x, _)",
    "_.filter(x, _)",
    "_.map(x, _)",
    "_.map(x, _, _)",
    "_.exists_one(x, _)",
    "[1, 2].map(x, _)",
    "self.list.exists(x, _)",
    "self.list.all(x, _)",
    "self.list.filter(x, x in looped)",
];
const PATHS: &[&str] =
    &["self", "self.a", "self.b", "self.a.b", "self.list", "self.list[0]", "self['a']", "x", "x.a"];

fn source(random: &mut fastrand::Rng, depth: u8) -> String {
    let form = FORMS[random.usize(..if depth == 0 { 3 } else { FORMS.len() })];
    let fill = |hole| match hole {
        '_' => format!("({})", source(random, depth - 1)),
        '#' => PATHS[random.usize(..PATHS.len())].into(),
        other => other.into(),
    };
    form.replace("exists_one", "existsOne").chars().map(fill).collect()
}

fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
    let leaves = [
        json!(null),
        json!(true),
        json!(false),
        json!(1),
        json!(1.0),
        json!("a"),
        json!("ab"),
        json!("1"),
    ];
    match random.usize(..leaves.len() + 8 * usize::from(depth > 0)) {
        leaf @ ..8 => leaves[leaf].clone(),
        8..11 => (0..random.u8(..3)).map(|_| value(random, depth - 1)).collect(),
        _ => json!({"a": value(random, depth - 1), "b": value(random, depth - 1)}),
    }
}

fn object(random: &mut fastrand::Rng) -> Json {
    let mut any = || value(random, 2);
    let conditions =
        [any(), json!({"type": "a", "status": any(), "b": any()}), json!({"type": any()})];
    let versions = [any(), json!({"name": "a", "version": any()})];
    let status = json!({"conditions": conditions, "versions": versions});
    let metadata = json!({"labels": any(), "annotations": any()});
    json!({"a": any(), "b": any(), "list": [any(), any()], "metadata": metadata, "status": status})
        .into()
}

/// `PROPTEST_CASES` tries more expressions.
#[test]
fn whatever_it_gives_cel_gives_too() {
    let mut names = Names::new(&["self", "x"], []);
    let looped = Expr::compile("self.list.map(y, y)", &names).unwrap();
    names.declare("looped", Some(looped.linked)).unwrap();
    let cases = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut answered = 0;
    for case in 0..cases {
        let source = source(&mut random, 1 + (case % 2) as u8);
        let expr = Expr::compile(&source, &names).unwrap();
        for _ in 0..30 {
            let values = [object(&mut random), value(&mut random, 1).into()].map(SharedValue::new);
            let mut scope = Scope::default();
            scope.set_lazily("self", values[0].lazy());
            scope.set_lazily("x", values[1].lazy());
            let Some(direct) = expr.direct.eval(&scope) else { continue };
            let written = scope.evaluate(&expr.guarded).ok();
            assert_eq!(
                Some(direct),
                written,
                "{source} on {:?}",
                values.each_ref().map(|one| one.lazy().json.to_string())
            );
            answered += 1;
        }
    }
    assert!(answered > cases * 5, "it answered only {answered} times");
}

/// Random values seldom have the shapes that these functions take.
#[rstest]
#[case("selects(self.?x, self)", json!({"matchLabels": {"a": "b"}}), true)]
#[case("selects(self.?x, self)", json!({"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b"]}]}), true)]
#[case("selects(self.?x, self)", json!(null), true)]
#[case("selects(self.x, self)", json!("a in (b,c),!d"), true)]
#[case("selects(self.x, self)", json!("a in b"), false)]
#[case("selects(self.x, self)", json!({"matchLabels": null, "a": "c"}), false)]
#[case("selects(self.x, self)", json!({"matchLabels": {"a": null}}), false)]
#[case("math.greatest(1, share(self.x, 7), share(2, 7))", json!("50%"), true)]
#[case("math.greatest(self.x)", json!([]), false)]
#[case("share(self.x, 7)", json!("half"), false)]
#[case("self.x.sum()", json!([]), true)]
#[case("self.x.sum()", json!([1, -3]), true)]
#[case("self.x.sum()", json!([i64::MAX, 1]), false)]
#[case("'a' + string(self.x)", json!(-12), true)]
#[case("int(timestamp(self.x))", json!("2025-07-01T01:30:00.9Z"), true)]
#[case("int(timestamp(self.x))", json!("0000-07-01T01:30:00Z"), false)]
#[case("int(timestamp(self.x))", json!("9999-12-31T23:30:00-01:00"), false)]
#[case("self.versionOf(self.x)", json!("operator"), true)]
#[case("self.versionOf(self.x)", json!("absent"), true)]
fn a_function_agrees_with_cel_or_leaves_the_case_to_it(
    #[case] source: &str,
    #[case] x: Value,
    #[case] answers: bool,
) {
    let expr = Expr::compile(source, &Names::new(&["self"], [])).unwrap();
    let status = json!({"versions": [{"name": "operator", "version": "4.19.5"}]});
    let own =
        SharedValue::new(json!({"x": x, "metadata": {"labels": {"a": "b"}}, "status": status}));
    let mut scope = Scope::default();
    scope.set_lazily("self", own.lazy());
    let expected = answers.then(|| scope.evaluate(&expr.guarded).unwrap());
    assert_eq!(expr.direct.eval(&scope), expected);
}

impl Convertible for SharedValue {
    fn lazy_value<'a>(&'a self, _: Option<&'a Footprint>) -> LazyValue<'a> {
        self.lazy()
    }
}

/// Each list is asked about by three objects in turn, as a rule's binding is.
#[rstest]
#[case("all.all(o, o.n > 0)", true)]
#[case("self.n > 0 && all.exists(o, [1, 2].exists(k, k == o.n))", true)]
#[case("all.exists(o, o.n == self.n)", false)]
#[case("all.all(o, o.n < 2 || o.n > self.n)", true)]
#[case("[self.n].exists(k, all.exists(o, o.n == k))", false)]
#[case("all.exists(o, [1].exists(k, k + o.n == self.n))", false)]
#[case("all.exists(o, o.n + self.n == 2 && all.exists(p, p.n == 0))", true)]
#[case("all.exists(o, all.exists(p, p.n > o.n + self.n))", false)]
fn a_loop_s_answer_is_kept_only_if_it_read_nothing_but_its_list(
    #[case] source: &str,
    #[case] is_reused: bool,
) {
    let expr = Expr::compile(source, &Names::new(&["self", "all"], [])).unwrap();
    let item = |n: u8| -> Arc<dyn Convertible> { Arc::new(SharedValue::new(json!({"n": n}))) };
    Cache::take_used();
    for numbers in [[0, 1], [1, 2], [0, 0], [2, 1]] {
        let list = Arc::new(LazyList::new(numbers.map(item).into(), None));
        for n in 0..3 {
            let own = SharedValue::new(json!({"n": n}));
            let mut scope = Scope::default();
            scope.set_lazily("self", own.lazy());
            scope.set_list("all", list.clone());
            let written = scope.evaluate(&expr.guarded).unwrap();
            assert_eq!(expr.direct.eval(&scope), Some(written), "{numbers:?}, asked by {n}");
        }
    }
    assert_eq!(Cache::take_used().contains(&Cache::LoopAnswer), is_reused);
}
