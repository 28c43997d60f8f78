//! `output`, in Terraform's formats.

use std::io::{self, IsTerminal};

use purlin_model::nearest;

use super::context::Context;
use super::session::Session;
use crate::exit::Exit;
use crate::failure::{Failure, Result, warning};
use crate::render::text::escape_lines;
use crate::values::{Fields, Shape, hides_something};
use crate::{json, render};

pub async fn output(
    context: &Context,
    name: Option<String>,
    as_json: bool,
    raw: bool,
) -> Result<Exit> {
    let console = &context.console;
    let session = context.join().await?;
    let mut outputs = session.outputs(context.scope.clone(), false).await?;
    let mut reveal = as_json || name.is_some();
    // Revealing takes a higher role, so ask for it only when it matters.
    let mut wanted =
        (outputs.iter()).filter(|(key, _)| name.as_ref().is_none_or(|name| name == *key));
    if reveal && wanted.any(|(_, value)| hides_something(value)) {
        let revealed = match name {
            Some(_) => Some(session.outputs(context.scope.clone(), true).await?),
            None => revealed_if_allowed(&session).await?,
        };
        reveal = revealed.is_some();
        outputs = revealed.unwrap_or(outputs);
    }
    let Some(name) = name else {
        if as_json {
            console.data(&json::pretty(&json::value::outputs(&outputs, reveal)));
        } else if outputs.is_empty() {
            let help = "declare an `output` block, then run `purlin apply`";
            console.diagnostics(&[warning("no_outputs", "the state has no outputs", help)]);
        } else {
            console.print(&render::outputs(&outputs));
        }
        return Ok(Exit::Success);
    };
    let value = outputs.get(&name).ok_or_else(|| {
        let help = match nearest(&name, outputs.keys().map(String::as_str)) {
            Some(near) => format!("did you mean {near:?}?"),
            None => "`purlin output` lists them; a new one appears after `purlin apply`".to_owned(),
        };
        Failure::new(
            "output_not_found",
            format!("the state has no output \"{name}\""),
        )
        .help(help)
    })?;
    if as_json {
        console.data(&json::line(&json::value::plain(value, reveal)));
    } else if raw {
        let text = Shape::revealing(value).primitive_text().ok_or_else(|| {
            let summary =
                format!("-raw prints a string, number or bool, and \"{name}\" is none of these");
            Failure::new("output_not_raw", summary).help("use -json")
        })?;
        // A pipe or file needs the exact bytes; a terminal would obey them.
        console.data(&if io::stdout().is_terminal() {
            escape_lines(&text)
        } else {
            text
        });
    } else {
        console.print(&format!("{}\n", render::output(value)));
    }
    Ok(Exit::Success)
}

/// One sensitive output must not keep a viewer from all the others.
async fn revealed_if_allowed(session: &Session<'_>) -> Result<Option<Fields>> {
    let (context, mut grants) = (session.context, session.engine.principal.grants.iter());
    // Asking in vain would put a refusal on the audit record.
    if grants.any(|grant| matches!(grant.role.as_str(), "operator" | "admin")) {
        match session.outputs(context.scope.clone(), true).await {
            Err(failure) if failure.diagnostics[0].code == "permission_denied" => {}
            result => return result.map(Some),
        }
    }
    let summary = "the sensitive outputs have no value here";
    let withheld = warning(
        "outputs_withheld",
        summary,
        "reading those takes the role operator",
    );
    context.console.diagnostics(&[withheld]);
    Ok(None)
}
