//! Follows an expression's values back to the objects that they come from, to find its footprint.
//! Whatever it does not understand, it takes to see its operands whole.

use std::collections::{BTreeMap, BTreeSet};

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr as Node, LiteralValue, operators as op},
};

use crate::rules::{Depth, Footprint, conventions};

/// Where a value may be from, perhaps inside an optional.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// A name, then fields.
    path: Vec<String>,
    /// How many lists the expression has put around what is there. It is -1 for an item of it.
    lists: i32,
}

type Places = BTreeSet<Place>;

/// The same places, inside one more list or one fewer.
fn wrapped(places: Places, by: i32) -> Places {
    places.into_iter().map(|place| Place { lists: place.lists + by, ..place }).collect()
}

/// How an expression's result is used.
#[derive(Clone, Copy)]
pub enum Use {
    Whole,
    /// Only to say which objects these are.
    Naming,
}

/// A walk over an expression's tree that builds a footprint for each name.
pub struct Trace<'a> {
    /// By name.
    seen: &'a mut BTreeMap<String, Footprint>,
    bound: Vec<(String, Places)>,
}

/// The text of a string literal.
fn text(tree: &IdedExpr) -> Option<&str> {
    if let Node::Literal(LiteralValue::String(text)) = &tree.expr {
        Some(text.inner())
    } else {
        None
    }
}

impl Trace<'_> {
    /// Adds what the tree can see to `seen`.
    pub fn add(tree: &IdedExpr, used: Use, seen: &mut BTreeMap<String, Footprint>) {
        let mut trace = Trace { seen, bound: Vec::new() };
        let result = trace.visit(tree);
        match used {
            Use::Whole => trace.see(&result, Depth::Whole),
            Use::Naming => {
                for path in
                    ["apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid"]
                {
                    trace.select(&result, &path.split('.').collect::<Vec<_>>());
                }
            }
        }
    }

    /// Adds these places to their names' footprints.
    fn see(&mut self, places: &Places, depth: Depth) {
        for Place { path, lists } in places {
            let depth = match (depth, lists) {
                (Depth::Keys, 1..) => Depth::Named,
                (Depth::Keys, ..=-1) => Depth::ItemKeys,
                _ => depth,
            };
            let fields = path[1..].iter().map(String::as_str);
            self.seen.entry(path[0].clone()).or_default().add(fields, depth);
        }
    }

    /// Goes down from each place through these fields, and records that they are read.
    fn select(&mut self, from: &Places, fields: &[&str]) -> Places {
        let extend = |place: &Place| {
            let fields = fields.iter().map(|field| (*field).to_owned());
            Place { path: place.path.iter().cloned().chain(fields).collect(), lists: 0 }
        };
        let places = from.iter().map(extend).collect();
        self.see(&places, Depth::Named);
        places
    }

    /// Records that each of these fields of each place is seen whole.
    fn see_fields(&mut self, places: &Places, fields: &[&str]) {
        for field in fields {
            let read = self.select(places, &[field]);
            self.see(&read, Depth::Whole);
        }
    }

    /// Visits a tree whose value is seen to this depth, and is not passed on.
    fn consume(&mut self, tree: &IdedExpr, depth: Depth) {
        let places = self.visit(tree);
        self.see(&places, depth);
    }

    /// Records what a tree reads, and returns the places that its value may be from.
    fn visit(&mut self, tree: &IdedExpr) -> Places {
        match &tree.expr {
            Node::Ident(name) => match self.bound.iter().rfind(|(bound, _)| bound == name) {
                Some((_, places)) => places.clone(),
                None => self.select(&[Place { path: vec![name.clone()], lists: 0 }].into(), &[]),
            },
            Node::Select(select) => {
                let operand = self.visit(&select.operand);
                let field = self.select(&operand, &[&select.field]);
                if select.test { Places::new() } else { field }
            }
            Node::Call(call) => self.call(call),
            Node::List(list) => {
                wrapped(list.elements.iter().flat_map(|element| self.visit(element)).collect(), 1)
            }
            Node::Comprehension(each) => {
                let items = self.visit(&each.iter_range);
                let mut so_far = self.visit(&each.accu_init);
                // A loop over a map is over its keys.
                self.see(&items, if each.iter_var2.is_some() { Depth::Whole } else { Depth::Keys });
                let outer = self.bound.len();
                // A macro's step only adds to what it has so far, so one pass finds all of that.
                self.bound.extend([
                    (each.iter_var.clone(), wrapped(items, -1)),
                    (each.accu_var.clone(), so_far.clone()),
                ]);
                self.consume(&each.loop_cond, Depth::Whole);
                so_far.extend(self.visit(&each.loop_step));
                self.bound.truncate(outer);
                self.bound.push((each.accu_var.clone(), so_far));
                let result = self.visit(&each.result);
                self.bound.truncate(outer);
                result
            }
            Node::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        [&entry.key, &entry.value]
                            .into_iter()
                            .for_each(|part| self.consume(part, Depth::Whole));
                    }
                }
                Places::new()
            }
            Node::Literal(_) | Node::Struct(_) | Node::Unspecified => Places::new(),
        }
    }

    /// Visits a call. A function that reads an object's fields needs an arm here, or it is taken to
    /// see the whole object.
    fn call(&mut self, call: &CallExpr) -> Places {
        let operands: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        let is_null = |tree: &IdedExpr| matches!(tree.expr, Node::Literal(LiteralValue::Null));
        let is_number = |tree: &IdedExpr| matches!(tree.expr, Node::Literal(LiteralValue::Int(_)));
        match (call.func_name.as_str(), &operands[..]) {
            (op::OPT_SELECT | op::INDEX | op::OPT_INDEX, [from, key])
                if let Some(key) = text(key) =>
            {
                let from = self.visit(from);
                return self.select(&from, &[key]);
            }
            (op::INDEX | op::OPT_INDEX, [list, index]) if is_number(index) => {
                return wrapped(self.visit(list), -1);
            }
            ("first" | "last", [list]) => return wrapped(self.visit(list), -1),
            // What `sortBy` stands for.
            ("@sortByAssociatedKeys", [list, keys]) => {
                self.consume(keys, Depth::Whole);
                return self.visit(list);
            }
            (op::CONDITIONAL, [test, then, otherwise]) => {
                self.consume(test, Depth::Whole);
                return [then, otherwise]
                    .into_iter()
                    .flat_map(|branch| self.visit(branch))
                    .collect();
            }
            (op::ADD | "orValue" | "or" | "value", _) => {
                return operands.iter().flat_map(|operand| self.visit(operand)).collect();
            }
            ("condition", [object, kind]) => {
                let object = self.visit(object);
                self.consume(kind, Depth::Whole);
                self.select(&object, &["status", "conditions", "type"]);
                return wrapped(self.select(&object, &["status", "conditions"]), -1);
            }
            ("conditionsWith", [object, wanted]) => {
                let object = self.visit(object);
                self.consume(wanted, Depth::Whole);
                let conditions = self.select(&object, &["status", "conditions"]);
                self.see_fields(&conditions, &["type", "status"]);
                return conditions;
            }
            ("describe", [conditions]) => {
                let conditions = self.visit(conditions);
                self.see_fields(&conditions, &conventions::DESCRIBED);
            }
            ("trouble", [object]) => {
                let object = self.visit(object);
                for path in conventions::FIELDS {
                    let read = self.select(&object, &path.split('.').collect::<Vec<_>>());
                    if path == "status.conditions" {
                        self.see_fields(&read, &conventions::DESCRIBED);
                        self.see_fields(&read, &["lastTransitionTime"]);
                    } else {
                        self.see(&read, Depth::Whole);
                    }
                }
            }
            ("size", [value]) => self.consume(value, Depth::Keys),
            ("hasValue", [value]) => self.consume(value, Depth::Named),
            (op::EQUALS | op::NOT_EQUALS, [value, null]) if is_null(null) => {
                self.consume(value, Depth::Named)
            }
            (name @ ("label" | "annotation"), [object, key]) => {
                let object = self.visit(object);
                let map = format!("{name}s");
                let path: Vec<_> = ["metadata", &map].into_iter().chain(text(key)).collect();
                let read = self.select(&object, &path);
                self.see(&read, Depth::Whole);
                self.consume(key, Depth::Whole);
            }
            (name @ "versionOf", [object, other]) | (name @ "selects", [other, object]) => {
                let object = self.visit(object);
                let read = self.select(
                    &object,
                    if name == "selects" {
                        &["metadata", "labels"]
                    } else {
                        &["status", "versions"]
                    },
                );
                self.see(&read, Depth::Whole);
                self.consume(other, Depth::Whole);
            }
            _ => operands.iter().for_each(|operand| self.consume(operand, Depth::Whole)),
        }
        Places::new()
    }
}

#[cfg(test)]
mod tests {
    use crate::model::{Json, json::Omissions};
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::rules::{CelValue, Expr, Names, Scope};

    fn footprint(expr: &Expr) -> Footprint {
        let mut seen = BTreeMap::new();
        expr.trace(Use::Whole, &mut seen);
        seen.remove("self").unwrap_or_default()
    }

    fn compile(source: &str) -> Expr {
        Expr::compile(source, &Names::new(&["self"], [])).unwrap()
    }

    #[rstest]
    #[case("[self].filter(n, n.condition('Ready').status == 'True').size() > 0", "status")]
    #[case("size(self.conditionsWith('Ready=False'))", "status type")]
    #[case("self.conditionsWith('Ready=False').map(c, c.reason)", "status type reason")]
    #[case("describe(self.condition('Ready'))", "status type reason message")]
    #[case("describe([self.conditionsWith('Ready=False'), 'a'])", "status type reason message")]
    #[case("self.trouble()", "status type reason message lastTransitionTime")]
    fn a_heartbeat_is_no_change_to_a_rule_that_reads_a_condition(
        #[case] source: &str,
        #[case] read: &str,
    ) {
        let ready = json!({
            "type": "Ready", "status": "False", "reason": "Down", "message": "it is down",
            "lastTransitionTime": "2025-07-01T00:00:00Z", "lastHeartbeatTime": "2025-07-01T00:05:00Z",
        });
        let node = |ready: &Value| Json::from(json!({"status": {"conditions": [ready]}}));
        let with = |field: &str| {
            let mut changed = ready.clone();
            changed[field] = "other".into();
            node(&changed)
        };
        let (expr, node) = (compile(source), node(&ready));
        let seen = footprint(&expr);
        assert!(!seen.tells_apart(&node, &with("lastHeartbeatTime")));
        for field in read.split(' ') {
            assert!(seen.tells_apart(&node, &with(field)), "{field}");
        }
        let [part, whole] = [CelValue::within(&node, &seen), CelValue::from(&node)].map(|value| {
            let mut scope = Scope::default();
            scope.set("self", value);
            expr.evaluate(&scope).unwrap()
        });
        assert_eq!(part, whole);
    }

    const SOURCES: [&str; 25] = [
        "self.a.last().value().b + self.b.first().orValue(self).a",
        "self.a.filter(x, true).map(x, size(x))",
        "size([self.a, self.b][0])",
        "[self.a].map(x, x.map(y, size(y)))",
        "self.a.filter(x, has(x.a)).size() + size(self.b[0])",
        "self.a.b",
        "has(self.a.b)",
        "self.?a.b.orValue(self.b)",
        "size(self.a)",
        "self.a.map(k, k).sort()",
        "self.a.all(k, self.a[k] == 1)",
        "self.a.filter(x, has(x.b)).map(x, x.a)",
        "(self.a + self.b).exists(x, x.?a.orValue(0) == 1)",
        "self.a[0].b",
        "self.a[?'b'].a.hasValue()",
        "self.a == self.b",
        "self.?a.orValue(null) == null",
        "'b' in self.a",
        "{'k': self.a}.k.b",
        "(has(self.b) ? self.b : self.a).a",
        "self.?a.optMap(x, x.b).orValue(2)",
        "self.a.map(x, [x.a, x.b])[0][1].a",
        "self.a.exists_one(x, x.a.size() == 1)",
        "self.a.sortBy(x, x.a)[0].b",
        "type(self.a) == map && self.a.b.map(x, self.b.map(y, y.a)).size() > 0",
    ];

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), Just(json!(2)), Just(json!("b"))];
        leaf.prop_recursive(4, 24, 3, |inner| {
            let maps = prop::collection::btree_map("[abc]", inner.clone(), 0..4)
                .prop_map(|fields| json!(fields));
            prop_oneof![1 => prop::collection::vec(inner, 0..3).prop_map(Value::from), 3 => maps]
        })
    }

    /// Puts `new` at the place that `turns` leads to.
    fn change(value: &mut Value, turns: &[usize], new: Value) {
        match (value, turns) {
            (Value::Object(fields), [turn, rest @ ..]) => {
                change(fields.entry(["a", "b", "c"][turn % 3]).or_insert(Value::Null), rest, new)
            }
            (Value::Array(items), [turn, rest @ ..]) if turn % 3 < items.len() => {
                change(&mut items[turn % 3], rest, new)
            }
            (value, _) => *value = new,
        }
    }

    #[test]
    fn what_lies_outside_a_footprint_changes_no_result() {
        let exprs = SOURCES.map(compile).map(|expr| (footprint(&expr), expr));
        let eval = |expr: &Expr, value| {
            let mut scope = Scope::default();
            scope.set("self", value);
            expr.evaluate(&scope).ok()
        };
        let mut runner = proptest::test_runner::TestRunner::deterministic();
        for _ in 0..12 {
            let cases = (values(), values(), prop::collection::vec(0..3_usize, 1..5), values());
            let check = |(a, b, turns, new): (Value, Value, Vec<usize>, Value)| {
                let one = json!({"a": a, "b": b});
                let mut other = json!({"a": a, "b": b});
                change(&mut other, &turns, new);
                let one = Json::from(one);
                let other = Json::from(other);
                for (seen, expr) in &exprs {
                    let whole = eval(expr, CelValue::from(&one));
                    prop_assert_eq!(
                        &eval(expr, CelValue::within(&one, seen)),
                        &whole,
                        "{}",
                        expr.source()
                    );
                    let mut unseen = Omissions::default();
                    for path in [&["a"][..], &["b", "a"], &["b", "c", "b"]] {
                        seen.omit_unseen(path, &mut unseen);
                    }
                    let pruned = eval(expr, CelValue::from(&unseen.apply(&one)));
                    prop_assert_eq!(&pruned, &whole, "{}", expr.source());
                    prop_assert!(
                        seen.tells_apart(&one, &other)
                            || eval(expr, CelValue::from(&other)) == whole,
                        "{}",
                        expr.source()
                    );
                }
                Ok(())
            };
            runner = proptest::test_runner::TestRunner::new_with_rng(
                Default::default(),
                runner.new_rng(),
            );
            runner.run(&cases, check).unwrap();
        }
    }
}
