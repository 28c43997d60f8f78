//! Functions that read files.

use std::io::ErrorKind;

use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::{Fault, Outcome};

pub(super) fn functions() -> Vec<Function> {
    vec![Function::new(
        "file",
        [Parameter::new("path", Type::String)],
        Type::String,
        file,
    )]
}

fn file(call: &Invocation) -> Outcome<Value> {
    let path = call.show(0);
    let bytes = call.files.read(&clean(call.text(0)?)).map_err(|error| {
        let fault = |code, reason: &str| {
            Fault::new(code, call.span, format!("cannot read {path}: {reason}"))
        };
        match error.kind() {
            ErrorKind::NotFound => fault("file_not_found", "there is no such file").help(
                "Paths start at the stack's folder. The file must exist before the run starts.",
            ),
            ErrorKind::FileTooLarge => fault("file_too_large", "it is larger than 64 MiB").fatal(),
            // The error's own text may repeat the path.
            kind if call.secret => fault("unreadable_file", &kind.to_string()),
            _ => fault("unreadable_file", &error.to_string()),
        }
    })?;
    let text =
        std::str::from_utf8(&bytes).map_err(|_| call.fail(format!("{path} is not UTF-8 text")))?;
    Ok(text.into())
}

/// Resolves `.` and `..` as text, so that each file is asked for by one name.
fn clean(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments
                .last()
                .is_some_and(|last| !matches!(*last, ".." | "~")) =>
            {
                segments.pop();
            }
            _ => segments.push(segment),
        }
    }
    format!(
        "{}{}",
        if path.starts_with('/') { "/" } else { "" },
        segments.join("/")
    )
}
