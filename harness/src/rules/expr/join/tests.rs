use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::rules::{CelValue, Names};

fn compile(source: &str) -> Expr {
    Expr::compile(source, &Names::new(&["self", "list", "later"], [])).unwrap()
}

fn join(expr: &Expr) -> Option<Join> {
    Join::of_list("list", [expr].into_iter(), &["self"])
}

/// An object whose fields are each one of a few texts, now and then absent or of another type.
fn object(random: &mut fastrand::Rng) -> Value {
    let mut field = || match random.u8(..30) {
        0 => Value::Null,
        1 => json!(7),
        other => json!(["a", "b", "c", "d"][usize::from(other % 4)]),
    };
    let owners = [(); 2].map(|()| json!({"uid": field(), "kind": field()}));
    json!({"x": field(), "y": field(), "names": [field(), field()], "owners": owners})
}

#[rstest]
fn the_items_with_the_key_give_what_the_whole_list_does(
    #[values(
        "list.filter(i, i.x == self.x).map(i, i.?y.orValue(''))",
        "list.exists(i, self.x == i.?x.orValue('') && i.y != 'a')",
        "list.exists_one(i, i.y == self.y && i.x == self.x + '')",
        "list.all(i, i.x != self.x || i.y == 'a')",
        "list.all(i, !(i.x == self.x && i.y == 'a'))",
        "list.map(i, i.x == self.x, i.y)",
        "list.filter(i, i.?y.orValue('') != 'a').filter(j, j.x == self.x).size()",
        "size(list) == 0 || list.exists(p, p.x == self.x && p.y == 'a') || list.filter(q, q.x == self.x).size() > 1",
        "list.filter(i, i.owners.exists(o, o.uid == self.x && o.kind == 'a')).size()",
        "list.filter(i, self.x in i.names).size()",
        "list.size() > 0"
    )]
    source: &str,
) {
    let expr = compile(source);
    let join = join(&expr).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut spared = 0;
    for _ in 0..300 {
        let mut scope = Scope::default();
        scope.set("self", CelValue::from(&object(&mut random)));
        let items: Vec<_> = (0..random.u8(..6)).map(|_| Json::from(object(&mut random))).collect();
        let Some(key) = join.wanted(&scope) else { continue };
        let matters = |item: &&Json| {
            !join.only_counts() && join.item_keys.of(item).is_none_or(|keys| keys.contains(&key))
        };
        let mut kept: Vec<_> = items.iter().filter(matters).collect();
        kept.extend(items.first().filter(|_| kept.is_empty()));
        spared += items.len() - kept.len();
        let [narrow, whole] = [kept, items.iter().collect()].map(|list| {
            let mut scope = scope.clone();
            scope.set("list", CelValue::list(list.into_iter().map(CelValue::from)));
            expr.evaluate(&scope).ok()
        });
        assert_eq!(narrow, whole, "{items:?}");
    }
    assert!(spared > 150, "only {spared} items were left out");
}

#[rstest]
fn a_list_stays_whole_if_any_item_may_matter(
    #[values(
        "size(list) > 1 && list.exists(i, i.x == self.x)",
        "list[0].x == self.x",
        "list.exists(i, i.x == self.x || i.y == self.y)",
        "list.all(i, i.x == self.x)",
        "list.exists(i, i.x != self.x)",
        "list.exists(i, i.x == self.x) && list.exists(i, i.y == self.y)",
        "list.exists(i, i.x == i.y)",
        "list.exists(i, i.x == later.x)",
        "list.exists(i, i.x == self.x && list.exists(j, j.y == i.y))",
        "later.exists(self, list.exists(i, i.x == self.x))",
        "list.exists(self, self.x == self.y)",
        "list.map(i, i.owners[0]).exists(i, i.x == self.x)",
        "list.map(i, true, i.owners[0]).exists(i, i.x == self.x)",
        "list.exists(i, i.owners.all(o, o.uid == self.x))",
        "list.exists(i, !i.owners.exists(o, o.uid == self.x))",
        "list.exists(n, i, i.x == self.x)"
    )]
    source: &str,
) {
    assert!(join(&compile(source)).is_none());
}
