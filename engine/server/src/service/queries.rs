//! The calls that read state.

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use prost::Message;
use purlin_model::address::AddressPrefix;
use purlin_model::{Diagnostic, StageId};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::stacks::{Naming, Purpose};
use super::{BATCH_BYTES, Engine, State, sensitivity};
use crate::files::DiskFiles;
use crate::wire::request::{self, Scope};
use crate::wire::value::Sensitive;
use crate::wire::{self, state};

/// The stage that a scope means. The configuration may be broken or missing.
pub async fn stage(state: &State, scope: &Scope) -> Result<StageId, Diagnostic> {
    stage_for(state, scope, Purpose::Look).await
}

pub async fn stage_for(
    state: &State,
    scope: &Scope,
    purpose: Purpose,
) -> Result<StageId, Diagnostic> {
    if let Some(stack) = &scope.stack {
        return Ok(StageId::new(stack, &scope.stage));
    }
    let (configuration, folder) = (
        Configuration::of_purlin_block(&scope.caller),
        &scope.caller.folder,
    );
    configuration.require_local()?;
    let naming = match configuration.naming() {
        named @ Naming::Named(_) => named,
        // Such a folder keeps its name whether or not the rest can be read.
        _ if state.stacks.has_random_name(folder).await? => Naming::Unnamed,
        _ => Configuration::from_disk(&scope.caller).naming(),
    };
    let stack = state.stacks.resolve(folder, naming, purpose);
    Ok(StageId::new(stack.await?, &scope.stage))
}

pub async fn locate(
    engine: &Engine,
    scope: Option<pb::Scope>,
) -> Result<(&State, StageId), Diagnostic> {
    let scope = request::scope(scope)?;
    let state = engine.state()?;
    Ok((state, stage(state, &scope).await?))
}

/// As [`locate`], for a call that would show the stage as empty if its state were elsewhere.
pub async fn locate_state(
    engine: &Engine,
    scope: Option<pb::Scope>,
) -> Result<(&State, StageId), Diagnostic> {
    let (scope, state) = (request::scope(scope)?, engine.state()?);
    let stage = stage(state, &scope).await?;
    let files = DiskFiles::new(&scope.caller, Default::default());
    let backend = || Configuration::from_disk(&scope.caller).config.backend();
    purlin_core::refuse_overlooked_state(&*state.store, &files, &stage, backend).await?;
    Ok((state, stage))
}

pub async fn list_rows(
    engine: &Engine,
    request: pb::ListRowsRequest,
) -> Result<BoxStream<'static, pb::ListRowsResponse>, Diagnostic> {
    let prefixes = request.addresses.iter().map(|text| request::address(text));
    let prefixes: Vec<AddressPrefix> = prefixes.collect::<Result<_, _>>()?;
    let (state, stage) = locate_state(engine, request.scope.clone()).await?;
    let sensitive = Sensitive::revealed_if(request.reveal_sensitive);
    let mut rows = Vec::from_iter(state.store.snapshot(&stage).await?.rows);
    rows.retain(|(address, _)| prefixes.is_empty() || prefixes.iter().any(|p| p.covers(address)));
    if request.with_values {
        let shown = Vec::from_iter(rows.iter_mut().map(|(_, stored)| &mut stored.row));
        sensitivity::mark(engine, request.scope, shown).await?;
    }
    rows.sort_by(|(a, _), (b, _)| a.listing_order(b));
    let rows = rows
        .into_iter()
        .map(move |(address, stored)| match request.with_values {
            true => state::row(&address, &stored.row, sensitive),
            false => state::row_summary(&address, &stored.row),
        });
    Ok(pages(rows)
        .map(|rows| pb::ListRowsResponse { rows })
        .boxed())
}

pub fn pages<T: Message>(mut items: impl Iterator<Item = T>) -> impl Stream<Item = Vec<T>> {
    let next_page = move || {
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(item) = items.next()
        {
            bytes += item.encoded_len();
            page.push(item);
        }
        (!page.is_empty()).then_some(page)
    };
    stream::iter(std::iter::from_fn(next_page))
}

pub async fn get_row(
    engine: &Engine,
    request: pb::GetRowRequest,
) -> Result<pb::GetRowResponse, Diagnostic> {
    let address = request::address(&request.address)?;
    let (state, stage) = locate_state(engine, request.scope.clone()).await?;
    let Some(mut stored) = state.store.row(&stage, &address).await? else {
        let rows = state.store.snapshot(&stage).await?.rows;
        return Err(purlin_core::not_in_state(&stage, &address, rows.keys()));
    };
    sensitivity::mark(engine, request.scope, vec![&mut stored.row]).await?;
    let sensitive = Sensitive::revealed_if(request.reveal_sensitive);
    Ok(pb::GetRowResponse {
        row: Some(state::row(&address, &stored.row, sensitive)),
    })
}

pub async fn get_outputs(
    engine: &Engine,
    request: pb::GetOutputsRequest,
) -> Result<pb::GetOutputsResponse, Diagnostic> {
    let (state, stage) = locate_state(engine, request.scope).await?;
    let sensitive = Sensitive::revealed_if(request.reveal_sensitive);
    let outputs = state.store.outputs(&stage).await?;
    if outputs.is_empty()
        && !request.allow_missing
        && state.store.history(&stage).await?.is_empty()
        && !super::stages::created(&*state.store)
            .await?
            .contains(&stage)
    {
        let summary = format!("nothing has been applied to {stage}");
        return Err(Diagnostic::error("stage_not_found", summary)
            .with_help("Check the names against ListStages, or set `allow_missing`."));
    }
    let outputs = outputs
        .into_iter()
        .map(|(name, value)| (name, wire::value::encode(&value, sensitive)));
    Ok(pb::GetOutputsResponse {
        outputs: outputs.collect(),
    })
}
