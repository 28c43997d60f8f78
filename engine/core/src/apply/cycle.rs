//! Writes resources that depend on each other: each shows its peers a value, all are reconciled
//! once, and then those whose inputs have changed are updated until none has.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use purlin_model::event::Status;
use purlin_model::object::overlay;
use purlin_model::plan::{Entry, Work};
use purlin_model::provider::Verdict;
use purlin_model::{Diagnostic, ResourceAddress, Value};

use super::report::{Hold, Part};
use super::steps::has_write_step;
use super::write::{self, Job};
use super::{Run, Step};
use crate::blocks::{Block, Group};
use crate::graph::Signal;
use crate::judge::judge;
use crate::session::name_some;
use crate::wanted::Wanted;

const MOST_ROUNDS: usize = 10;

struct Member<'a> {
    entry: &'a Entry,
    block: &'a Block<'a>,
    /// Has no value to show until it has been reconciled.
    silent: bool,
    /// What it was last reconciled with, or compared against.
    last: Option<Wanted>,
    state: State,
}

enum State {
    Waiting,
    /// With the status to report once the cycle has converged.
    Written(Status),
    Held,
}

pub(super) async fn step<'a>(run: &'a Run<'a>, group: &Group<'a>, mut hold: Hold) -> Hold {
    let blocks = run.blocks.members(group);
    for block in &blocks {
        if hold.cause.is_none() {
            hold = run.expand_or_hold(block);
        }
    }
    let mut members: Vec<Member<'_>> = (blocks.iter())
        .flat_map(|&block| {
            run.entries_of(block)
                .iter()
                .map(move |entry| (block, entry))
        })
        .filter(|(_, entry)| has_write_step(entry) || matches!(entry.work, Work::Keep(_)))
        .map(|(block, entry)| Member::new(run, block, entry))
        .collect();
    for member in &mut members {
        if let Some(obstacle) = run.obstacle(member.entry) {
            hold.merge(&obstacle);
            member.state = State::Held;
        }
    }
    let changes = members.iter().any(|member| member.entry.needs_inputs());
    if hold.cause.is_none() {
        hold = each(
            run,
            &mut members,
            |_| true,
            async |m| m.without_call(run).await,
        )
        .await;
    }
    if hold.cause.is_none() && changes {
        hold = publish(run, &mut members).await;
    }
    if hold.cause.is_none() && changes {
        hold = first_pass(run, &mut members).await;
    }
    if hold.cause.is_none() && changes {
        hold = converge(run, &mut members).await;
    }
    // A hook is about the object as the cycle leaves it.
    if hold.cause.is_none() {
        let has_hooks = |member: &Member<'a>| !member.entry.invocations().is_empty();
        hold = each(run, &mut members, has_hooks, async |m| {
            m.finish_hooks(run).await
        })
        .await;
    }
    for member in &members {
        match member.state {
            State::Waiting => drop(write::skip(run, member.entry, &hold)),
            State::Written(status) => write::finished(run, member.entry, status),
            State::Held => {}
        }
    }
    hold
}

/// Does something for the chosen members side by side, and returns what went wrong.
async fn each<'a>(
    run: &Run<'_>,
    members: &mut [Member<'a>],
    chosen: impl Fn(&Member<'a>) -> bool,
    act: impl AsyncFn(&mut Member<'a>) -> Step,
) -> Hold {
    let act = &act;
    let acting = members
        .iter_mut()
        .filter(|m| chosen(m))
        .map(|member| async move {
            match Box::pin(act(member)).await {
                Ok(()) => Hold::default(),
                Err(halt) => member.halt(run, halt),
            }
        });
    let mut hold = Hold::default();
    for one in join_all(acting).await {
        hold.merge(&one);
    }
    hold
}

async fn publish<'a>(run: &'a Run<'a>, members: &mut [Member<'a>]) -> Hold {
    // Evaluated before any member shows a value, so that nothing here is provisional.
    let evaluate = async |member: &mut Member<'a>| {
        member.last = Some(run.evaluate(member.entry)?);
        Ok(())
    };
    let shows_early = |member: &Member<'a>| member.entry.needs_inputs() && !member.silent;
    let hold = each(run, members, shows_early, evaluate).await;
    if hold.cause.is_some() {
        return hold;
    }
    each(run, members, shows_early, async |member| {
        member.publish(run).await
    })
    .await
}

/// Goes in waves, since a member waits for any silent peer that it refers to.
async fn first_pass<'a>(run: &'a Run<'a>, members: &mut [Member<'a>]) -> Hold {
    let waiting =
        |member: &Member<'_>| member.entry.needs_inputs() && matches!(member.state, State::Waiting);
    let mut hold = Hold::default();
    loop {
        let awaited: BTreeSet<&ResourceAddress> = (members.iter())
            .filter(|member| member.silent && !matches!(member.state, State::Written(_)))
            .map(|member| member.block.address())
            .collect();
        let ready =
            |member: &Member<'a>| waiting(member) && member.block.needs.is_disjoint(&awaited);
        if !members.iter().any(ready) {
            return hold;
        }
        hold.merge(&each(run, members, ready, async |member| member.write(run).await).await);
        for member in members
            .iter()
            .filter(|m| m.silent && matches!(m.state, State::Written(_)))
        {
            run.publish(&member.entry.address);
        }
    }
}

async fn converge<'a>(run: &'a Run<'a>, members: &mut [Member<'a>]) -> Hold {
    for member in members.iter() {
        run.publish(&member.entry.address);
    }
    let names = name_some(members.iter().map(|member| &member.entry.address));
    for round in 0.. {
        let mut reconciled = false;
        for member in members.iter_mut() {
            match Box::pin(member.revisit(run, round < MOST_ROUNDS, &names)).await {
                Ok(changed) => reconciled |= changed,
                Err(halt) => return member.halt(run, halt),
            }
        }
        if !reconciled {
            break;
        }
    }
    Hold::default()
}

impl<'a> Member<'a> {
    fn new(run: &Run<'_>, block: &'a Block<'a>, entry: &'a Entry) -> Self {
        Self {
            entry,
            block,
            silent: entry.is_silent(run.ledger.row(&entry.address).as_ref()),
            last: None,
            state: State::Waiting,
        }
    }

    fn halt(&mut self, run: &Run<'_>, halt: super::Halt) -> Hold {
        let hold = run.halted(self.entry, Part::Write, halt);
        self.state = State::Held;
        hold
    }

    async fn without_call(&mut self, run: &Run<'_>) -> Step {
        write::without_call(run, self.entry).await
    }

    async fn finish_hooks(&mut self, run: &Run<'_>) -> Step {
        super::hooks::finish(run, self.entry).await?;
        if matches!(self.state, State::Waiting) {
            self.state = State::Written(Status::Ran);
        }
        Ok(())
    }

    async fn job(&self, run: &'a Run<'a>) -> Step<Option<Job<'a>>> {
        match self.entry.write() {
            Some(write) => Ok(Some(Job::declared(run, self.entry, write).await?)),
            None => Ok(None),
        }
    }

    /// Shows the peers its previous attributes, or a placeholder's, under the inputs known so far
    /// and any attributes that were planned, since the plan showed the peers those.
    async fn publish(&mut self, run: &'a Run<'a>) -> Step {
        let (Some(wanted), Some(job)) = (self.last.take(), self.job(run).await?) else {
            return Ok(());
        };
        let address = &self.entry.address;
        if self.entry.lacks_object(run.ledger.row(address).as_ref()) {
            job.precreate(&wanted).await?;
        }
        let current = run.resource_row(self.entry)?.current;
        let inputs = self.block.schema.schema.without_write_only(&wanted.inputs);
        let planned = job.write.planned.iter().map(|planned| &planned.attributes);
        let parts = std::iter::once(&inputs).chain(planned);
        let value = parts.fold(current.value(), |value, part| {
            overlay(&value, &settled(part))
        });
        run.session.publish(address, value);
        Ok(())
    }

    async fn write(&mut self, run: &'a Run<'a>) -> Step {
        // Peers' values are provisional, so these inputs are not held to the planned ones.
        let wanted = run.resolve(self.entry, None)?;
        if let Some(job) = self.job(run).await? {
            self.state = State::Written(job.perform(&wanted).await?);
        }
        self.last = Some(wanted);
        Ok(())
    }

    /// Updates the member if its inputs have changed, and says whether that took a call.
    async fn revisit(&mut self, run: &'a Run<'a>, may_call: bool, cycle: &str) -> Step<bool> {
        let (entry, address) = (self.entry, &self.entry.address);
        let (wanted, row) = (run.resolve(entry, None)?, run.resource_row(entry)?);
        let last = self.last.replace(wanted.clone());
        let last = last.unwrap_or_else(|| Wanted::as_stored(&row.current.declared));
        if last.same_as(&wanted) {
            return Ok(false);
        }
        if let Some(job) = self.job(run).await?.filter(|_| may_call) {
            let status = job.reconsider(row, &wanted, false, None).await?;
            if status == Status::Skipped {
                return Ok(false);
            }
            if matches!(self.state, State::Written(Status::Skipped)) || status == Status::Created {
                self.state = State::Written(status);
            }
            run.publish(address);
            return Ok(true);
        }
        let target = run.declared_target(entry).await?;
        let endpoint = run
            .session
            .endpoint(target, address, Some(row.current.instance_id))?;
        let effective = wanted.ignoring(self.block.ignore_changes(), &row.current, None);
        let ignored = self.block.ignored_by_provider();
        let judgement = judge(&endpoint, &row.current, None, &effective, ignored).await?;
        match judgement.verdict {
            Verdict::Noop => Ok(false),
            _ if may_call => Err(write::exceeds_plan(&endpoint, &judgement).into()),
            _ => Err(endpoint
                .error(not_converged(entry, cycle, &last, &wanted))
                .into()),
        }
    }
}

/// The fields of an object that have their final values.
fn settled(object: &Value) -> Value {
    let fields = object.fields().into_iter().flatten();
    let known = fields.filter(|(_, field)| field.is_wholly_known() && !field.is_null());
    Value::object(known.map(|(name, field)| (name.clone(), field.clone())))
}

fn not_converged(entry: &Entry, cycle: &str, last: &Wanted, next: &Wanted) -> Diagnostic {
    let inputs = next.inputs.fields().into_iter().flatten();
    let inputs = inputs.filter(|(name, new)| {
        !last
            .inputs
            .attribute(name)
            .is_some_and(|old| old.same_as(new))
    });
    let bindings = next.bindings.iter();
    let bindings =
        bindings.filter(|(sid, new)| !last.bindings.get(*sid).is_some_and(|old| old.same_as(new)));
    let inputs = inputs.map(|(name, _)| name.as_str());
    let changing = name_some(inputs.chain(bindings.map(|(sid, _)| sid.as_str())));
    let summary = format!("the cycle of {cycle} did not settle in {MOST_ROUNDS} rounds");
    Diagnostic::error("cycle_not_converged", summary)
        .with_detail(format!("Still changing in {}: {changing}.", entry.address))
        .with_help("Refer to attributes that do not change with every update.")
}
