//! `state import`, `state export` and `state replace-provider`.

use std::path::Path;
use std::{fs, io};

use purlin_model::imported_stages;
use purlin_packages::files::{read_at_most, rewrite};
use purlin_proto::v1::{self as pb, CreatePlanRequest, ExportStateRequest, Goal, StateEdit};

use super::apply::{confirm, require_prompt};
use super::context::Context;
use super::plan::{finished_plan, show_holds};
use super::prompts;
use crate::args::{ReplaceProvider, StateExport, StateImport};
use crate::exit::Exit;
use crate::failure::{Failure, Result, is_error};
use crate::{files, render};

/// It must fit in one message to the engine.
const MAX_FILE_MIB: u64 = 250;

pub async fn import(context: &Context, flags: StateImport) -> Result<Exit> {
    let mut variables = flags.variables.load()?;
    let path = flags.file;
    context.selection.require_workspace_of(&path)?;
    let file = tokio::task::spawn_blocking(move || read(&path)).await;
    let import = pb::StateImport {
        file: file.map_err(|_| Failure::interrupted())??,
        force: flags.force,
        allow_same_lineage: flags.allow_same_lineage,
    };
    let session = context.join().await?;
    if flags.input.forbids_prompt().is_none() {
        prompts::complete(context, &session.engine, &mut variables).await?;
    }
    let request = CreatePlanRequest {
        goal: Goal::Import.into(),
        state_import: Some(import),
        variables,
        ..CreatePlanRequest::default()
    };
    let running = flags.waiting.running();
    let planned = session.create_plan(&request, &running).await?;
    let plan = finished_plan(context, &planned)?;
    let mut listed = false;
    if !flags.dry_run {
        // First, so that no crash leaves an import without it.
        listed = list_as_imported(&plan.stage)?;
        let exit = session.apply(plan, &[], &running).await?.exit;
        if exit != Exit::Success {
            return Ok(exit);
        }
    }
    (context.console).print(&render::import(&planned.edits, &plan.stage, flags.dry_run));
    if flags.dry_run && show_holds(&session, &planned) {
        return Ok(Exit::Held);
    }
    if listed {
        let file = imported_stages::FILE;
        context.advise(&format!(
            "\nCommit {file}, so that a checkout without this state stops.\n"
        ));
    }
    Ok(Exit::Success)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let content = match path == "-" {
        true => read_at_most(io::stdin(), MAX_FILE_MIB),
        false => files::read(path, MAX_FILE_MIB),
    };
    let help = "name a state file, or pipe `tofu state pull` into `purlin state import -`";
    content.map_err(|error| files::unreadable(path.display(), &error, help))
}

/// Returns whether the file changed.
fn list_as_imported(stage: &str) -> Result<bool> {
    let file = imported_stages::FILE;
    let update = || {
        let text = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            bytes => purlin_lang::decode_text(&bytes?).map_err(io::Error::other)?,
        };
        let updated = imported_stages::with_stage(&text, stage);
        updated.map_or(Ok(false), |text| {
            rewrite(file.as_ref(), text.as_bytes()).map(|()| true)
        })
    };
    update().map_err(|error: io::Error| {
        let help = "nothing was imported; check the folder's permissions";
        files::unwritable(file, &error, help)
    })
}

pub async fn export(context: &Context, flags: StateExport) -> Result<Exit> {
    let session = context.join().await?;
    let request = ExportStateRequest {
        scope: context.configured_scope(&session.engine, &[]).await?,
        reader: flags.reader.unwrap_or_default().into(),
        partial: flags.partial,
        retire: flags.retire,
    };
    let mut replies = session.client().export_state(request).await?.into_inner();
    let (mut file, mut diagnostics) = (Vec::new(), Vec::new());
    while let Some(reply) = replies.message().await? {
        file.extend(reply.part);
        diagnostics.extend(reply.diagnostics);
    }
    context.console.diagnostics(&diagnostics);
    if diagnostics.iter().any(is_error) {
        return Ok(Exit::Failed);
    }
    context.console.bytes(&file);
    Ok(Exit::Success)
}

pub async fn replace_provider(context: &Context, flags: ReplaceProvider) -> Result<Exit> {
    let running = flags.waiting.running();
    if !flags.auto_approve {
        require_prompt(&running)?;
    }
    let request = CreatePlanRequest {
        goal: Goal::ReplaceProvider.into(),
        edit: Some(StateEdit {
            source: flags.from,
            destination: flags.to,
            ..StateEdit::default()
        }),
        ..CreatePlanRequest::default()
    };
    let session = context.join().await?;
    let planned = session.create_plan(&request, &running).await?;
    let plan = finished_plan(context, &planned)?;
    (context.console).print(&render::provider_replacement(&planned.edits));
    if !plan.has_changes {
        return Ok(Exit::Success);
    }
    if !flags.auto_approve {
        confirm(context, plan)?;
    }
    let exit = session.apply(plan, &[], &running).await?.exit;
    if exit == Exit::Success {
        let count = planned.edits.len();
        (context.console).print(&format!(
            "Successfully replaced provider for {count} resources.\n"
        ));
    }
    Ok(exit)
}
