//! Functions that read files, and templates.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use purlin_model::value::{Type, Value};

use super::paths::{after_home, clean};
use super::{Function, Invocation, Parameter, base64, glob};
use crate::eval::Template;
use crate::fault::{Fault, Faults, Outcome};
use crate::files::PathKind;
use crate::syntax::is_identifier;

pub(super) fn functions() -> Vec<Function> {
    let path = || Parameter::text("path");
    // `marked` tells a secret template from one that is only given secrets.
    let source = |name| Parameter::text(name).marked();
    vec![
        Function::on_text("file", ["path"], |call| {
            text(call, &read(call)?).map(Value::string)
        }),
        Function::on_text("filebase64", ["path"], |call| {
            base64::encode(call, &read(call)?)
        }),
        Function::new("fileexists", [path()], Type::Bool, exists),
        Function::new(
            "fileset",
            [path(), Parameter::text("pattern")],
            Type::set(Type::String),
            glob::file_set,
        ),
        Function::new(
            "templatefile",
            [source("path"), Parameter::any("vars").with_unknown_parts()],
            Type::Dynamic,
            |call| {
                render(
                    call,
                    &call.arguments[0].to_string(),
                    text(call, &read(call)?)?,
                )
            },
        )
        .maybe_null(),
        Function::new(
            "templatestring",
            [source("template"), Parameter::container("vars")],
            Type::Dynamic,
            |call| render(call, "the template", call.text(0)?),
        )
        .maybe_null(),
    ]
}

/// The first argument, cleaned so that each file is asked for by one name.
pub(super) fn path(call: &Invocation) -> Outcome<String> {
    Ok(match after_home(call)? {
        Some(rest) => format!("~/{}", clean(&format!("./{rest}"))),
        None => clean(call.text(0)?),
    })
}

pub(super) fn unreadable(call: &Invocation, error: &io::Error) -> Faults {
    let fault = |code, reason: &str| {
        Fault::new(
            code,
            call.span,
            format!("cannot read {}: {reason}", call.show(0)),
        )
    };
    match error.kind() {
        ErrorKind::NotFound => fault("file_not_found", "there is no such file")
            .help("Paths start at the stack's folder. The file must exist before the run starts."),
        ErrorKind::FileTooLarge => fault("file_too_large", "it is larger than 64 MiB").fatal(),
        // The error's own text may repeat the path.
        kind if call.careful_scope().is_secret() => fault("unreadable_file", &kind.to_string()),
        _ => fault("unreadable_file", &error.to_string()),
    }
    .into()
}

fn read(call: &Invocation) -> Outcome<Arc<[u8]>> {
    let content = call.files().read(&path(call)?);
    content.map_err(|error| unreadable(call, &error))
}

fn text<'a>(call: &Invocation, bytes: &'a [u8]) -> Outcome<&'a str> {
    str::from_utf8(bytes).map_err(|_| {
        call.fail(format!(
            "{} is not UTF-8 text (filebase64() reads any file)",
            call.show(0)
        ))
    })
}

fn exists(call: &Invocation) -> Outcome<Value> {
    match call.files().kind(&path(call)?) {
        Ok(PathKind::File) => Ok(true.into()),
        Ok(PathKind::Absent) => Ok(false.into()),
        Ok(PathKind::Folder) => Err(call.bad(0, format!("{} is a folder", call.show(0)))),
        Ok(PathKind::Special) => {
            Err(call.bad(0, format!("{} is not a regular file", call.show(0))))
        }
        Err(error) => Err(unreadable(call, &error)),
    }
}

fn render(call: &Invocation, name: &str, text: &str) -> Outcome<Value> {
    let variables = call.arguments[1].fields();
    let variables = variables.ok_or_else(|| call.wrong(1, "a map or object"))?;
    if !variables.keys().all(|name| is_identifier(name)) {
        return Err(call.bad(1, "each key must be a name, starting with a letter"));
    }
    let marks = call.arguments[0].marks();
    let template = Template {
        name,
        text: text.strip_prefix('\u{feff}').unwrap_or(text),
        secret: !marks.is_empty() || call.scope.is_secret(),
    };
    Ok(call
        .careful_scope()
        .include(&template, variables, call.span)?
        .with_marks(marks))
}
