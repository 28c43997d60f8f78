//! Paths, as text.

use purlin_model::value::Type;

use super::{Function, Invocation};
use crate::eval::pending;
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let function = |name, body| Function::on_text(name, ["path"], body);
    vec![
        function("abspath", |call| {
            let path = call.text(0)?;
            Ok(match call.scope.surroundings() {
                _ if path.starts_with('/') => clean(path).into(),
                Some(run) => clean(&format!("{}/{path}", run.working_dir)).into(),
                None => pending(Type::String),
            })
        }),
        function("basename", |call| {
            let path = call.text(0)?;
            let name = path.split('/').rfind(|name| !name.is_empty());
            Ok(name
                .unwrap_or(if path.is_empty() { "." } else { "/" })
                .into())
        }),
        function("dirname", |call| {
            Ok(clean(call.text(0)?.trim_end_matches(|c| c != '/')).into())
        }),
        function("pathexpand", |call| {
            let Some(rest) = after_home(call)? else {
                return Ok(call.arguments[0].clone());
            };
            let home = call
                .files()
                .home()
                .ok_or_else(|| call.fail("HOME is not set"))?;
            Ok(clean(&format!("{home}{rest}")).into())
        }),
    ]
}

/// What follows the `~` that the first argument starts with.
pub(super) fn after_home<'a>(call: &'a Invocation) -> Outcome<Option<&'a str>> {
    match call.text(0)?.strip_prefix('~') {
        Some(rest) if !rest.is_empty() && !rest.starts_with('/') => {
            Err(call.bad(0, "`~` stands only for your own home folder"))
        }
        rest => Ok(rest),
    }
}

/// Resolves `.` and `..` as text.
pub(super) fn clean(path: &str) -> String {
    let (rooted, mut segments) = (path.starts_with('/'), Vec::new());
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            ".." if rooted => {}
            _ => segments.push(segment),
        }
    }
    match (rooted, segments.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".to_owned(),
        (false, path) => path,
    }
}
