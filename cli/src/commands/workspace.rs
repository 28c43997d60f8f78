//! `workspace`. A workspace is a stage.

use std::collections::BTreeSet;

use purlin_model::nearest;
use purlin_proto::v1::{CreateStageRequest, DeleteStageRequest, ListStagesRequest, Scope};

use super::context::Context;
use crate::args::WorkspaceCommand;
use crate::engine::Engine;
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::render::text::{escape, put, quote, shell_word};
use crate::selection::{self, DEFAULT, Selection};

struct Stages<'a> {
    context: &'a Context,
    engine: Engine,
    names: BTreeSet<String>,
}

pub async fn run(context: &Context, command: WorkspaceCommand) -> Result<Exit> {
    let stages = Stages::read(context);
    let text = match command {
        WorkspaceCommand::Show => format!("{}\n", escape(context.selection.stage()?)),
        WorkspaceCommand::List => stages.await?.list(),
        WorkspaceCommand::Select { name, or_create } => {
            stages.await?.select(&name, or_create).await?
        }
        WorkspaceCommand::New { name, .. } => stages.await?.create(&name).await?,
        WorkspaceCommand::Delete { name, .. } => stages.await?.delete(&name).await?,
    };
    context.console.print(&text);
    Ok(Exit::Success)
}

impl<'a> Stages<'a> {
    async fn read(context: &'a Context) -> Result<Self> {
        let mut engine = context.engine(Some(&context.data_dir)).await?;
        let scope = scope(context, DEFAULT);
        let listed = engine.client.list_stages(ListStagesRequest { scope });
        let listed = listed.await?.into_inner().stages.into_iter();
        let mut names: BTreeSet<_> = listed.map(|id| id.stage).collect();
        names.insert(DEFAULT.to_owned());
        Ok(Self {
            context,
            engine,
            names,
        })
    }

    /// The selected one is there even if it holds nothing, since commands would work on it.
    fn list(mut self) -> String {
        let selected = self.context.selection.stage().ok();
        self.names.extend(selected.map(str::to_owned));
        let others = self.names.iter().filter(|name| *name != DEFAULT);
        let mut text = String::new();
        for name in [DEFAULT].into_iter().chain(others.map(String::as_str)) {
            let mark = if selected == Some(name) { '*' } else { ' ' };
            put!(text, "{mark} {}\n", escape(name));
        }
        text + "\n"
    }

    async fn select(mut self, name: &str, or_create: bool) -> Result<String> {
        if let Selection::Overridden { stage, by } = &self.context.selection
            && stage != name
        {
            let summary = format!("{by} names the stage {stage:?}, which overrides a selection");
            return Err(Failure::new("workspace_overridden", summary)
                .help(format!("run the command again without {by}")));
        }
        let exists = self.names.contains(name);
        if !exists && !or_create {
            let make = format!("make it with `purlin workspace new {}`", shell_word(name));
            let help = match nearest(name, self.names.iter().map(String::as_str)) {
                Some(near) => format!("did you mean {near:?}? If not, {make}"),
                None => make,
            };
            return Err(not_found(name).help(help));
        }
        // Even one that exists, so that it stays listed once it is emptied.
        let scope = scope(self.context, name);
        (self
            .engine
            .client
            .create_stage(CreateStageRequest { scope }))
        .await?;
        selection::keep(name, &self.context.data_dir)?;
        let done = if exists {
            "Switched"
        } else {
            "Created and switched"
        };
        Ok(format!("{done} to workspace {}.\n", quote(name)))
    }

    async fn create(self, name: &str) -> Result<String> {
        if self.names.contains(name) {
            let summary = format!("the workspace {name:?} already exists");
            return Err(Failure::new("workspace_exists", summary)
                .help("`purlin workspace select -or-create` works either way"));
        }
        self.select(name, true).await
    }

    async fn delete(mut self, name: &str) -> Result<String> {
        if !self.names.contains(name) {
            return Err(not_found(name));
        }
        if name == DEFAULT || self.context.selection.named() == Some(name) {
            let summary = format!("the workspace {name:?} cannot be deleted");
            return Err(Failure::new("workspace_in_use", summary)
                .help("the default workspace always exists; for any other, first select another"));
        }
        let scope = scope(self.context, name);
        (self
            .engine
            .client
            .delete_stage(DeleteStageRequest { scope }))
        .await?;
        Ok(format!("Deleted workspace {}.\n", quote(name)))
    }
}

fn scope(context: &Context, stage: &str) -> Option<Scope> {
    Some(Scope {
        stage: stage.to_owned(),
        ..context.scope.clone()
    })
}

fn not_found(name: &str) -> Failure {
    Failure::new(
        "workspace_not_found",
        format!("there is no workspace {name:?}"),
    )
    .help("`purlin workspace list` shows those that exist")
}
