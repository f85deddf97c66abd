//! What rules and assertions have in common: the objects to look at, and those beside them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    BindingSpec, CompileError, EvalError, Expr, ExprError, Join, Names, Scope, Selection, Source,
    Target, spec::LongBinding,
};
use crate::model::{KindRef, Role, Selector, kinds};

/// Part of a `with` entry: fixed, or worked out for each object.
#[derive(Clone, Debug)]
pub enum Given<T> {
    Fixed(T),
    Computed(Expr),
}

impl Given<String> {
    /// Works out the text. An expression that gives none, such as an empty optional, names nothing.
    pub fn text(&self, scope: &Scope) -> Result<String, EvalError> {
        match self {
            Self::Fixed(text) => Ok(text.clone()),
            Self::Computed(expr) => match expr.evaluate(scope)? {
                Value::String(text) => Ok(text),
                Value::Null => Ok(String::new()),
                _ => Err(EvalError::NotName { expr: expr.source().to_owned() }),
            },
        }
    }
}

impl Given<Selector> {
    /// Works out the selector. `None` selects nothing.
    pub fn selector(&self, scope: &Scope) -> Result<Option<Selector>, EvalError> {
        match self {
            Self::Fixed(selector) => Ok(Some(selector.clone())),
            Self::Computed(expr) => match expr.evaluate(scope)? {
                Value::String(text) => Ok(Some(text.parse()?)),
                other => Ok(Selector::from_json(&other)),
            },
        }
    }
}

impl<T> Given<T> {
    fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Fixed(_) => None,
            Self::Computed(expr) => Some(expr),
        }
    }
}

/// One object (it has a `name`) or a list, made visible to expressions as `alias`.
#[derive(Clone, Debug)]
pub struct Binding {
    pub alias: String,
    pub kind: KindRef,
    pub cluster: Option<Role>,
    pub name: Option<Given<String>>,
    pub namespace: Option<Given<String>>,
    pub selector: Option<Given<Selector>>,
    pub optional: bool,
    pub before: bool,
    /// For a list, which of its items can matter, where that is known.
    pub join: Option<Join>,
}

impl Binding {
    /// Compiles one entry of `with`, which may use the names before it.
    pub(super) fn compile(
        alias: &str,
        spec: &BindingSpec,
        names: &Names,
    ) -> Result<Self, ExprError> {
        let alias = alias.to_owned();
        let LongBinding { kind, cluster, name, namespace, selector, optional, before } = match spec
        {
            BindingSpec::Long(long) => long.clone(),
            BindingSpec::Short(target) => {
                return Ok(Self {
                    alias,
                    kind: target.kind.clone(),
                    cluster: None,
                    name: target.name.clone().map(Given::Fixed),
                    namespace: target.namespace.clone().map(Given::Fixed),
                    selector: None,
                    optional: false,
                    before: false,
                    join: None,
                });
            }
        };
        let name = name.map(|name| {
            Expr::compile(&name.0, names)
                .map(Given::Computed)
                .map_err(|why| ExprError::BindingName(why.into()))
        });
        let namespace = namespace.map(|text| {
            if text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                return Ok(Given::Fixed(text));
            }
            Expr::compile(&text, names).map(Given::Computed)
        });
        let selector = selector.map(|text| match Expr::compile(&text, names) {
            Ok(expr) => Ok(Given::Computed(expr)),
            Err(why) => text.parse().map(Given::Fixed).map_err(|_| why),
        });
        let name = name.transpose()?;
        let namespace = namespace.transpose()?;
        let selector = selector.transpose()?;
        Ok(Self { alias, kind, cluster, name, namespace, selector, optional, before, join: None })
    }

    /// Its namespace, unless it has none or that depends on the object.
    pub fn fixed_namespace(&self) -> Option<&str> {
        if let Some(Given::Fixed(namespace)) = &self.namespace { Some(namespace) } else { None }
    }

    /// The objects that it may read, whichever object it is bound for.
    pub fn target(&self) -> Target {
        let name =
            if let Some(Given::Fixed(name)) = &self.name { Some(name.clone()) } else { None };
        Target {
            kind: self.kind.clone(),
            namespace: self.fixed_namespace().map(str::to_owned),
            name,
        }
    }

    pub(super) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let texts = self.name.iter().chain(&self.namespace).filter_map(Given::expr);
        texts.chain(self.selector.iter().filter_map(Given::expr))
    }
}

/// The objects that a rule or an assertion is about, with its `with` and `let`.
#[derive(Clone, Debug)]
pub struct Query {
    pub selection: Selection,
    pub bindings: Vec<Binding>,
    /// What the expressions that go with this query may name.
    pub names: Names,
    lets: IndexMap<String, Expr>,
}

impl Query {
    /// Compiles `with` and `let`. `given` are the names on offer besides `self`, `cluster`, `vars` and `now`.
    pub fn compile(
        selection: Selection,
        with: &IndexMap<String, BindingSpec>,
        lets: &IndexMap<String, Source>,
        given: &[&str],
        vars: &BTreeMap<String, Value>,
    ) -> Result<Self, CompileError> {
        let Target { kind, namespace, .. } = &selection.target;
        if namespace.is_some() && (kind.matches(&kinds::ALERT) || kind.matches(&kinds::METRIC)) {
            let why = "a series has only labels; write `selector: namespace=NAME` instead";
            return Err(CompileError::at(&["namespace"], why));
        }
        let mut names =
            Names::new(&[&["self", "cluster", "vars", "now"], given].concat(), vars.keys());
        let mut bindings = Vec::new();
        for (alias, spec) in with {
            let at = |why| CompileError::in_expr(&["with", alias], why);
            if spec.kind().is_wildcard() {
                return Err(CompileError::at(&["with", alias], "`with` takes one kind; name it"));
            }
            bindings.push(Binding::compile(alias, spec, &names).map_err(at)?);
            names.declare(alias, None).map_err(at)?;
        }
        let mut compiled = IndexMap::new();
        // Tools that sort keys may have put a name before one that it uses.
        let mut waiting: Vec<_> = lets.iter().collect();
        while !waiting.is_empty() {
            let uses_another = |alias: &str, result: &Result<Expr, ExprError>| {
                matches!(result, Err(ExprError::UnknownName(name))
                    if name.typed != alias && lets.contains_key(&name.typed))
            };
            let mut attempts = waiting
                .iter()
                .enumerate()
                .map(|(index, (alias, source))| (index, alias, Expr::compile(&source.0, &names)));
            let ready = attempts.find(|(_, alias, result)| !uses_another(alias, result));
            let Some((index, _, meaning)) = ready else {
                let why = "these names use one another in a circle; write one of them out";
                return Err(CompileError::at(&["let", waiting[0].0], why));
            };
            let (alias, _) = waiting.remove(index);
            let at = |why| CompileError::in_expr(&["let", alias], why);
            let meaning = meaning.map_err(at)?;
            names.declare(alias, Some(meaning.linked.clone())).map_err(at)?;
            compiled.insert(alias.clone(), meaning);
        }
        Ok(Self { selection, bindings, names, lets: compiled })
    }

    /// The names that have their values before this entry of `with` does, and are not lists.
    pub(super) fn known_before(&self, binding: usize) -> Vec<&str> {
        let earlier = self.bindings[..binding].iter().filter(|one| one.name.is_some());
        ["self", "vars"].into_iter().chain(earlier.map(|one| &*one.alias)).collect()
    }

    /// Finds a join for each list, given every expression that goes with this query.
    pub(super) fn find_joins(&mut self, exprs: &[Expr]) {
        for index in 0..self.bindings.len() {
            let Binding { alias, name: None, .. } = &self.bindings[index] else { continue };
            let all = exprs.iter().chain(self.binding_exprs());
            self.bindings[index].join = Join::of_list(alias, all, &self.known_before(index));
        }
    }

    /// Compiles the expression under `key`, with this query's names.
    pub fn expr(&self, key: &str, source: &Source) -> Result<Expr, CompileError> {
        Expr::compile(&source.0, &self.names).map_err(|why| CompileError::in_expr(&[key], why))
    }

    /// The same, for an expression that has some names of its own.
    pub fn expr_with(
        &self,
        key: &str,
        source: &Source,
        own: &[&str],
    ) -> Result<Expr, CompileError> {
        let mut names = self.names.clone();
        let declared = own.iter().try_for_each(|name| names.declare(name, None));
        let compiled = declared.and_then(|()| Expr::compile(&source.0, &names));
        compiled.map_err(|why| CompileError::in_expr(&[key], why))
    }

    /// The expressions of `with` and `let`, each with the keys that lead to it.
    pub fn exprs(&self) -> impl Iterator<Item = (Vec<&str>, &Expr)> {
        let with = self
            .bindings
            .iter()
            .flat_map(|one| one.exprs().map(|expr| (vec!["with", &one.alias], expr)));
        with.chain(self.lets.iter().map(|(alias, expr)| (vec!["let", alias], expr)))
    }

    /// The expressions of `with`.
    pub fn binding_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.bindings.iter().flat_map(Binding::exprs)
    }

    /// The kind of the object or list that a name stands for.
    pub fn kind_of(&self, name: &str) -> Option<&KindRef> {
        let bound = self.bindings.iter().find(|binding| binding.alias == name);
        let is_own = ["self", "oldSelf", "before", "objects"].contains(&name);
        bound.map(|binding| &binding.kind).or(is_own.then_some(&self.selection.target.kind))
    }

    /// The kind that it selects, and then the kind of each binding.
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        std::iter::once(&self.selection.target.kind).chain(self.bindings.iter().map(|b| &b.kind))
    }
}
