//! The functions that uplevel adds to CEL. docs/reference/rules.md describes each.

mod call;
pub(super) mod cost;
pub(super) mod equality;
mod formats;
mod lists;
pub(super) mod macros;
pub(super) mod objects;
mod parsed;
pub mod patterns;
pub mod signatures;

use std::sync::{Arc, LazyLock};

use cel::{Context, DeclarationError, Env};

/// CEL's standard functions and extensions, Kubernetes' and uplevel's own.
pub(super) static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(declare().expect("function names are distinct")));

/// Builds [`ENV`].
fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    let libraries = [
        cel::extensions::strings,
        cel::extensions::lists,
        cel::extensions::math,
        cost::declare,
        equality::declare,
        formats::declare,
        lists::declare,
        macros::declare,
        objects::declare,
        parsed::declare,
        patterns::declare,
    ];
    libraries.into_iter().try_for_each(|declare| declare(&mut env))?;
    Ok(env)
}

/// Whether there is a function of this name. `cel` has no list of them, but it refuses to declare
/// one twice.
pub(super) fn exists(name: &str) -> bool {
    Context::with_env(ENV.clone()).add_function(name, || true).is_err()
}
