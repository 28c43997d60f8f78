//! What a call that needs the configuration says about its caller.

use purlin_proto::v1::{
    Caller, DescribeRequest, ListHistoryRequest, ListStagesRequest, Scope, VariableArgument,
};

use super::Context;
use crate::bundle::{self, Sources};
use crate::engine::Engine;
use crate::environment::terraform_dir;
use crate::failure::{Failure, Result};

impl Context {
    /// A shared engine is told only `TF_VAR_*`. The rest holds credentials that are not its own.
    pub fn caller(&self) -> Caller {
        let mut caller = self.here.clone();
        if self.remote.is_some() {
            caller.working_dir.clear();
            (caller.environment).retain(|variable| variable.name.starts_with(b"TF_VAR_"));
        }
        caller
    }

    /// First sends a shared engine the configuration as it is now. The sources of modules may need
    /// `variables`.
    pub async fn configured_scope(
        &self,
        engine: &Engine,
        variables: &[VariableArgument],
    ) -> Result<Option<Scope>> {
        let mut caller = self.caller();
        if self.remote.is_some() {
            caller.bundle = self.send_bundle(engine, variables).await?;
        }
        Ok(Some(self.scope_from(caller)))
    }

    /// A shared engine cannot see that this folder has state, and would plan to create everything again.
    pub async fn refuse_local_state(&self, engine: &Engine) -> Result<()> {
        if self.remote.is_none() || !self.data_dir.join("state").exists() {
            return Ok(());
        }
        let latest = ListHistoryRequest {
            scope: Some(self.scope.clone()),
            limit: 1,
            ..ListHistoryRequest::default()
        };
        let mut history = engine
            .client
            .clone()
            .list_history(latest)
            .await?
            .into_inner();
        if history.message().await?.is_some() {
            return Ok(());
        }
        // The local stack may have had another name, or none.
        let joined = Engine::join(Some(&self.data_dir), &self.console).await;
        let mut local = joined.map_err(|mut failure| {
            let error = &mut failure.diagnostics[0];
            let purpose = format!(
                "The shared engine has no state for this stage, so {} must be read to see if it has. \
                 Whoever has its key can run `purlin state transfer`; -start-fresh ignores it.\n",
                self.data_dir.display()
            );
            error.detail = (purpose + &error.detail).trim_end().to_owned();
            failure
        })?;
        let listed = local
            .client
            .list_stages(ListStagesRequest { scope: None })
            .await?;
        let stage = self.selection.stage()?;
        let Some(found) =
            (listed.get_ref().stages.iter()).find(|it| it.stage == stage && it.has_state)
        else {
            return Ok(());
        };
        let summary = format!(
            "the engine has no state for stage {stage:?}, but this folder has, as the stack {:?}",
            found.stack
        );
        Err(Failure::new("state_not_transferred", summary)
            .detail("A plan would create everything again.")
            .help("move it with `purlin state transfer`, or start with no state by -start-fresh"))
    }

    fn scope_from(&self, caller: Caller) -> Scope {
        Scope {
            caller: Some(caller),
            ..self.scope.clone()
        }
    }

    /// Faults in the configuration are left for the shared engine to report.
    async fn send_bundle(&self, engine: &Engine, variables: &[VariableArgument]) -> Result<String> {
        let mut local = Engine::join(None, &self.console).await?;
        let described = local.client.describe(DescribeRequest {
            scope: Some(self.scope_from(self.here.clone())),
            variables: variables.to_vec(),
            tests: None,
        });
        let described = described.await?.into_inner();
        // Such a folder may be anything, even the user's home.
        if (described.diagnostics.iter()).any(|found| found.code == "no_configuration") {
            return Ok(String::new());
        }
        let stack = &self.working_dir;
        let modules = (described.module_calls.iter().map(|call| &call.folder))
            .filter(|folder| !folder.is_empty() && stack.join(folder).is_dir());
        let sources = Sources {
            stack,
            named: modules
                .chain(&described.includes)
                .map(String::as_str)
                .collect(),
            terraform_dir: &terraform_dir(),
            data_dir: &self.data_dir,
        };
        bundle::send(engine.client.clone(), &self.scope, &sources, &self.console).await
    }
}
