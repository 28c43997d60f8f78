//! Planning `state import`, and ExportState.

use std::sync::Arc;

use purlin_core::{ExportOptions, ImportRequest, Limits, Reader};
use purlin_model::event::Outcome;
use purlin_model::hosting::Phase;
use purlin_model::policy::User;
use purlin_model::{Diagnostic, Diagnostics, StageId};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::orders::Order;
use super::runs::{self, Run};
use super::stacks::Purpose;
use super::{BATCH_BYTES, Engine, planning, queries};
use crate::wire;
use crate::wire::request::{self, Scope};

pub async fn plan_import(
    run: &Run,
    order: Order,
    import: pb::StateImport,
) -> Result<Outcome, Diagnostics> {
    let scope = run.enter(order.scope, Some(Phase::Plan)).await?;
    let state = run.engine.state()?;
    let context = run.context(state.store.clone(), &scope.caller, order.limits);

    let inputs = request::inputs(order.variables, &scope.caller)?;
    let (configuration, variables) = Configuration::load_strictly(&scope.caller, &inputs)?;
    let stack = match scope.stack {
        Some(stack) => stack,
        None => {
            let (folder, naming) = (&scope.caller.folder, configuration.naming());
            state.stacks.resolve(folder, naming, Purpose::Plan).await?
        }
    };
    let request = ImportRequest {
        stage: StageId::new(stack, scope.stage),
        variables,
        file: import.file,
        replace: import.force,
        allow_same_lineage: import.allow_same_lineage,
    };
    let plan = purlin_core::plan_import(&context, configuration.source(), request).await?;
    planning::keep_edit(run, &context, plan, configuration.config.policies()).await
}

pub async fn admit_export(
    engine: &Engine,
    sent: pb::ExportStateRequest,
) -> Result<(Scope, ExportOptions), Diagnostic> {
    use pb::export_state_request::Reader as Sent;
    let options = ExportOptions {
        reader: match wire::enumeration(sent.reader, "Reader")? {
            Sent::Unspecified => None,
            Sent::Opentofu => Some(Reader::OpenTofu),
            Sent::Terraform => Some(Reader::Terraform),
        },
        partial: sent.partial,
        retire: sent.retire,
    };
    Ok((engine.admit(sent.scope).await?, options))
}

pub async fn export(
    run: &Run,
    scope: Scope,
    options: ExportOptions,
) -> Vec<pb::ExportStateResponse> {
    let (text, diagnostics) = match write(run, scope, options).await {
        Ok(export) => (export.text, export.warnings),
        Err(errors) => (String::new(), errors),
    };
    let first = pb::ExportStateResponse {
        diagnostics: diagnostics.iter().map(wire::diagnostic::encode).collect(),
        ..Default::default()
    };
    let parts = (text.as_bytes().chunks(BATCH_BYTES)).map(|part| pb::ExportStateResponse {
        part: part.to_vec(),
        ..Default::default()
    });
    std::iter::once(first).chain(parts).collect()
}

/// As [`export`], for a caller in this process.
pub async fn export_whole(
    engine: &Arc<Engine>,
    user: User,
    sent: pb::ExportStateRequest,
) -> Result<purlin_core::Export, Diagnostics> {
    let (scope, options) = admit_export(engine, sent).await?;
    let written = runs::answer(engine, user, async move |run| {
        write(run, scope, options).await
    });
    let leaving = |status: tonic::Status| Diagnostic::error("engine_failed", status.message());
    written.map_err(leaving)?.await?
}

async fn write(
    run: &Run,
    scope: Scope,
    options: ExportOptions,
) -> Result<purlin_core::Export, Diagnostics> {
    let scope = run.enter(scope, None).await?;
    let state = run.engine.state()?;
    let stage = queries::stage(state, &scope).await?;
    let context = run.context(state.store.clone(), &scope.caller, Limits::default());
    let configuration = Configuration::from_disk(&scope.caller);
    purlin_core::export(&context, configuration.source(), &stage, options).await
}
