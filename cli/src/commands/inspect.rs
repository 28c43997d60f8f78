//! Commands that read the state: `show`, `state` and `history`.

use purlin_proto::v1::{GetRowRequest, ListHistoryRequest, ListRowsRequest, Row};

use super::context::Context;
use super::session::Session;
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::render::text::{escape, put};
use crate::{json, render};

pub async fn show(context: &Context) -> Result<Exit> {
    let session = context.join().await?;
    let request = ListRowsRequest {
        with_values: true,
        ..ListRowsRequest::default()
    };
    let mut separator = "";
    let rows = print_rows(&session, request, |text, row| {
        text.push_str(std::mem::replace(&mut separator, "\n"));
        render::row(text, row);
    })
    .await?;
    let outputs = session.outputs(context.scope.clone(), false).await?;
    context.console.print(&render::outputs_section(&outputs));
    if rows == 0 && outputs.is_empty() {
        context.console.tell("The state is empty.\n");
    }
    Ok(Exit::Success)
}

pub async fn list(context: &Context, addresses: Vec<String>) -> Result<Exit> {
    let wanted = addresses.join(", ");
    let request = ListRowsRequest {
        addresses,
        ..ListRowsRequest::default()
    };
    let line = |text: &mut String, row: &Row| put!(text, "{}\n", escape(&row.address));
    if print_rows(&context.join().await?, request, line).await? == 0 && !wanted.is_empty() {
        return Err(not_in_state(&wanted));
    }
    Ok(Exit::Success)
}

pub async fn show_row(context: &Context, address: String) -> Result<Exit> {
    let session = context.join().await?;
    let request = GetRowRequest {
        scope: Some(context.scope.clone()),
        address: address.clone(),
        reveal_sensitive: false,
    };
    let row = session.client().get_row(request).await?.into_inner().row;
    let mut text = String::new();
    render::row(&mut text, &row.ok_or_else(|| not_in_state(&address))?);
    context.console.print(&text);
    Ok(Exit::Success)
}

pub async fn history(context: &Context, as_json: bool, limit: Option<u32>) -> Result<Exit> {
    let session = context.join().await?;
    let request = ListHistoryRequest {
        scope: Some(context.scope.clone()),
        limit: limit.unwrap_or_default(),
        version: 0,
        with_plans: true,
    };
    let mut versions = session.client().list_history(request).await?.into_inner();
    let mut empty = true;
    while let Some(version) = versions.message().await? {
        if as_json {
            context.console.data(&json::line(&json::history(&version)));
        } else {
            let separator = if empty { "" } else { "\n" };
            context
                .console
                .print(&format!("{separator}{}", render::history(&version)));
        }
        empty = false;
    }
    if empty {
        context
            .console
            .tell("Nothing has been applied to this stage.\n");
    }
    Ok(Exit::Success)
}

/// Prints a page at a time, and gives the number of rows.
async fn print_rows(
    session: &Session<'_>,
    mut request: ListRowsRequest,
    mut render: impl FnMut(&mut String, &Row),
) -> Result<usize> {
    request.scope = Some(session.context.scope.clone());
    let mut pages = session.client().list_rows(request).await?.into_inner();
    let mut count = 0;
    while let Some(page) = pages.message().await? {
        let mut text = String::new();
        page.rows.iter().for_each(|row| render(&mut text, row));
        session.context.console.print(&text);
        count += page.rows.len();
    }
    Ok(count)
}

fn not_in_state(addresses: &str) -> Failure {
    Failure::new(
        "not_in_state",
        format!("the state has nothing at {addresses}"),
    )
    .help("`purlin state list` shows every address")
}
