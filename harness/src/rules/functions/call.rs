//! What the functions have in common: their arguments, their results, and how they are declared.

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        types::{CelBool, CelInt, CelList, CelString, Type},
        value::{CowVal, Val},
    },
};

/// A function's arguments, with its receiver first.
pub type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
/// A function's result.
pub type Returned<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;
/// The result of declaring some functions.
pub type Declared = Result<(), DeclarationError>;

/// Declares `name(types…)`.
pub fn function(env: &mut Env, name: &str, types: Vec<Type>, body: Function) -> Declared {
    env.add_overload(name, &format!("{name}{types:?}"), types, body)
}

/// Declares `receiver.name(types…)`.
pub fn method(env: &mut Env, of: Type, name: &str, types: Vec<Type>, body: Function) -> Declared {
    env.add_member_overload(name, &format!("{of:?}.{name}{types:?}"), of, types, body)
}

/// A value's text, which is empty unless it is a string.
pub fn text<'b>(val: Option<&'b (dyn Val + '_)>) -> &'b str {
    val.and_then(|val| val.downcast_ref::<CelString>()).map_or("", CelString::inner)
}

/// The text of one argument.
pub fn text_at<'a>(args: &'a Args, index: usize) -> &'a str {
    text(args.get(index).map(|arg| &**arg))
}

/// A list's items. Anything else has none.
pub fn items<'b, 'v>(val: &'b (dyn Val + 'v)) -> &'b [Box<dyn Val + 'v>] {
    val.downcast_ref::<CelList>().map_or(&[], CelList::inner)
}

pub fn string<'b, 'v>(text: &str) -> Returned<'b, 'v> {
    Ok(CowVal::owned(CelString::from(text.to_owned())))
}

pub fn boolean<'b, 'v>(flag: bool) -> Returned<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(flag)))
}

pub fn int<'b, 'v>(number: impl TryInto<i64>) -> Returned<'b, 'v> {
    let number = number.try_into().map_err(|_| failure("int", "the number is too large"))?;
    Ok(CowVal::owned(CelInt::from(number)))
}

/// A list of strings.
pub fn strings<'v>(all: impl IntoIterator<Item = String>) -> CelList<'v> {
    let all = all.into_iter().map(|text| Box::new(CelString::from(text)) as Box<dyn Val>);
    CelList::from(all.collect::<Vec<_>>())
}

/// The error of a function that cannot give a result.
pub fn failure(function: &str, why: impl ToString) -> ExecutionError {
    ExecutionError::function_error(function, why)
}
