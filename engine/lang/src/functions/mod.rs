//! The built-in functions. Each declares its parameters, and [`Function::invoke`] deals with
//! conversion, nulls, unknowns and marks on its behalf.

mod base64;
mod charsets;
mod cidr;
mod conversions;
mod csv;
mod files;
mod float;
mod format;
mod format_number;
mod glob;
mod gzip;
mod hashes;
mod invocation;
mod json;
mod lists;
mod maps;
mod numbers;
mod paths;
mod pattern;
mod regex;
mod rsa;
mod search;
mod sensitivity;
mod sets;
mod signature;
mod strings;
mod tfvars;
mod time;
mod yaml;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use invocation::Invocation;
pub(crate) use signature::Function;
use signature::Parameter;

use crate::fault::{Fault, Outcome, Span};
use crate::syntax::Call;

static TABLE: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let families = [
        base64::functions(),
        charsets::functions(),
        cidr::functions(),
        conversions::functions(),
        csv::functions(),
        files::functions(),
        format::functions(),
        gzip::functions(),
        hashes::functions(),
        json::functions(),
        lists::functions(),
        maps::functions(),
        numbers::functions(),
        paths::functions(),
        regex::functions(),
        rsa::functions(),
        search::functions(),
        sensitivity::functions(),
        sets::functions(),
        strings::functions(),
        tfvars::functions(),
        time::functions(),
        yaml::functions(),
    ];
    families
        .into_iter()
        .flatten()
        .map(|function| (function.name, function))
        .collect()
});

pub(crate) enum Callee<'a> {
    Function(&'static Function),
    /// The names of a provider and of its function.
    Provided([&'a str; 2]),
    /// These two are the evaluator's own, since they take expressions.
    Try,
    Can,
}

/// The names of the built-in functions, without the optional prefix `core::`.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    TABLE.keys().copied().chain(["try", "can"])
}

pub(crate) fn can_takes_one(span: Span) -> Fault {
    Fault::new("invalid_call", span, "can() takes 1 argument")
}

/// Checks what can be checked without evaluating.
pub(crate) fn check_call(call: &Call) -> Outcome<Callee<'_>> {
    let (name, span) = (call.name.text.as_str(), call.name.span);
    let count = call.arguments.len();
    let plain = name
        .strip_prefix("core::")
        .filter(|rest| !rest.contains(':'));
    let plain = plain.unwrap_or(name);
    let unknown = || {
        Fault::new(
            "unknown_function",
            span,
            format!("there is no function named {name:?}"),
        )
    };
    let fault = match (plain, TABLE.get(plain)) {
        (_, Some(function)) if call.expands => return Ok(Callee::Function(function)),
        (_, Some(function)) => {
            return function
                .check_count(count, span)
                .map(|()| Callee::Function(function));
        }
        ("try", _) if count == 0 => {
            Fault::new("invalid_call", span, "try() takes at least 1 argument")
        }
        ("can", _) if count != 1 => can_takes_one(span),
        ("try", _) => return Ok(Callee::Try),
        ("can", _) => return Ok(Callee::Can),
        ("list", _) => unknown().help("Write tolist([a, b])."),
        ("map", _) => unknown().help("Write tomap({ key = value })."),
        _ => match name.split("::").collect::<Vec<_>>()[..] {
            ["provider", "terraform", ..] => unknown().suggest(plain, function_names()),
            ["provider", provider, function] => return Ok(Callee::Provided([provider, function])),
            ["provider", provider, _, function] => {
                Fault::unsupported(span, "functions of a provider's alias")
                    .help(format!("Write provider::{provider}::{function}()."))
            }
            _ => unknown().suggest(plain, function_names()),
        },
    };
    Err(fault.into())
}
