//! A command's calls to the engine that stream events.

use std::io::IsTerminal;

use purlin_proto::v1::{
    ApplyRequest, CreatePlanRequest, Events, GetOutputsRequest, GetPlanRequest, Goal, PlanSummary,
    Scope, VariableArgument,
};
use tonic::{Response, Status, Streaming};

use super::context::Context;
use super::plan::finished_plan;
use super::{links, prompts};
use crate::args::Running;
use crate::engine::{Client, Engine};
use crate::exit::Exit;
use crate::failure::Result;
use crate::interrupts::RunGuard;
use crate::plan_file::PlanName;
use crate::run::{Operation, Report, follow};
use crate::values::Fields;

pub struct Session<'a> {
    pub context: &'a Context,
    pub engine: Engine,
}

impl Session<'_> {
    pub fn client(&self) -> Client {
        self.engine.client.clone()
    }

    /// Starts a run, and shows it to its end. A signal cancels it, and for as long as the guard is
    /// kept, does not end the process.
    pub async fn follow(
        &self,
        operation: Operation,
        start: impl AsyncFnOnce(Client) -> Result<Response<Streaming<Events>>, Status>,
    ) -> Result<(Report, RunGuard)> {
        let run = self.context.interrupts.begin_run()?;
        let stream = start(self.client()).await?.into_inner();
        let started = |id: &str| run.started(&self.engine.client, id);
        let (console, address) = (&self.context.console, self.engine.address.as_ref());
        let report = follow(stream, operation, console, address, started).await;
        Ok((report, run))
    }

    /// Asks for the variables that have no value, if there is someone to ask.
    pub async fn complete(&self, request: &mut CreatePlanRequest, running: &Running) -> Result<()> {
        let reads_variables = request.goal() != Goal::Rollback;
        if reads_variables && running.forbids_prompt().is_none() {
            prompts::complete(self.context, &self.engine, &mut request.variables).await?;
        }
        Ok(())
    }

    /// As [`Self::create_plan`], and first puts its questions to the person, if there is one.
    pub async fn create_plan_asking(
        &self,
        request: &mut CreatePlanRequest,
        running: &Running,
    ) -> Result<Report> {
        let mut asks = running.forbids_prompt().is_none() && std::io::stdin().is_terminal();
        loop {
            request.stop_at_questions = asks;
            let report = self.create_plan(request, running).await?;
            request.stop_at_questions = false;
            if report.plan.is_some() || report.exit != Exit::Unanswered || !asks {
                return Ok(report);
            }
            // Answers can raise further questions. Once one is left open, the plan goes ahead.
            let answers = match &mut request.later_round {
                Some(round) => &mut round.answers,
                None => &mut request.answers,
            };
            asks = prompts::answer(self.context, &report.questions, answers)?;
        }
    }

    pub async fn create_plan(
        &self,
        request: &CreatePlanRequest,
        running: &Running,
    ) -> Result<Report> {
        if !request.start_fresh && request.state_import.is_none() {
            self.context.refuse_local_state(&self.engine).await?;
        }
        let request = CreatePlanRequest {
            scope: self
                .context
                .configured_scope(&self.engine, &request.variables)
                .await?,
            limits: Some(running.limits()),
            ..request.clone()
        };
        let operation = match request.edit.is_some() || request.state_import.is_some() {
            true => Operation::Edit,
            false => Operation::Plan,
        };
        let call = async |mut client: Client| client.create_plan(request).await;
        let (report, _run) = self.follow(operation, call).await?;
        self.context.interrupts.check()?;
        Ok(report)
    }

    pub async fn get_plan(&self, name: &PlanName, operation: Operation) -> Result<Report> {
        let request = GetPlanRequest {
            plan_id: name.id.clone(),
            digest: name.digest.clone(),
            reveal_sensitive: false,
        };
        let stream = self.client().get_plan(request).await?.into_inner();
        Ok(follow(
            stream,
            operation,
            &self.context.console,
            self.engine.address.as_ref(),
            |_| {},
        )
        .await)
    }

    pub async fn digest_of(&self, name: &PlanName) -> Result<String> {
        if let Some(digest) = &name.digest {
            return Ok(digest.clone());
        }
        let report = self.get_plan(name, Operation::Recall).await?;
        Ok(finished_plan(self.context, &report)?.digest.clone())
    }

    /// There is nothing to wait for where nobody else can sign.
    pub fn approval_wait_ms(&self, running: &Running) -> u64 {
        if self.engine.sole_user {
            0
        } else {
            running.wait_ms
        }
    }

    pub fn apply_request(
        &self,
        plan: &PlanSummary,
        variables: &[VariableArgument],
        running: &Running,
    ) -> ApplyRequest {
        ApplyRequest {
            plan_id: plan.plan_id.clone(),
            digest: plan.digest.clone(),
            caller: Some(self.context.caller()),
            limits: Some(running.limits()),
            lock_timeout_ms: running.lock_timeout_ms,
            approval_wait_ms: self.approval_wait_ms(running),
            variables: variables.to_vec(),
            break_glass: running.handling.break_glass.clone().unwrap_or_default(),
            stack: self.context.scope.stack.clone(),
        }
    }

    pub async fn apply(
        &self,
        plan: &PlanSummary,
        variables: &[VariableArgument],
        running: &Running,
    ) -> Result<Report> {
        let request = self.apply_request(plan, variables, running);
        let call = async |mut client: Client| client.apply(request).await;
        let (report, _run) = self.follow(Operation::Apply, call).await?;
        super::runs::point_to_unfinished(self, &report);
        if plan.has_changes && report.exit != Exit::Held {
            links::keep_up_to_date(self, plan).await;
        }
        Ok(report)
    }

    pub async fn outputs(&self, scope: Scope, reveal_sensitive: bool) -> Result<Fields> {
        let request = GetOutputsRequest {
            scope: Some(scope),
            reveal_sensitive,
            allow_missing: true,
        };
        Ok(self
            .client()
            .get_outputs(request)
            .await?
            .into_inner()
            .outputs)
    }
}
