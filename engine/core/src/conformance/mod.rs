//! The conformance kit: holds a provider to `provider.proto`, with sample inputs.
//!
//! Each rule is tried on new objects, through the endpoints and verdicts that plan and apply use.
//! No row is stored. A [`Trial`] remembers what it made, and deletes it when its rule is over.

mod checks;
mod cleanup;
mod rules;
mod samples;
mod thing;
mod transcript;
mod trial;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::event::{Event, Events, Outcome};
use purlin_model::provider::Providers;
use purlin_model::{Address, BlockKind, Diagnostics, InstanceId, ProviderSource, StageId, Value};

use self::checks::{Check, Unmet};
pub use self::rules::Rule;
pub use self::samples::tested_provider;
use self::samples::{Inputs, Role, Sample};
use self::trial::Trial;
use crate::blocks::{Block, Blocks};
use crate::session::{Fault, Session, interrupted};
use crate::validate::checked_blocks;
use crate::{Context, Source};

/// The provider's process, and where results go.
#[async_trait]
pub trait Bench: Send + Sync {
    /// Kills the provider and waits until it is dead. The next call starts it again.
    async fn kill(&self);

    /// Closes the provider's standard input, and says whether it then exited by itself.
    async fn hang_up(&self) -> Result<bool, Diagnostics>;

    fn report(&self, event: ConformanceEvent);
}

pub struct ConformanceRequest<'a> {
    pub samples: Source<'a>,
    pub variables: &'a BTreeMap<String, Value>,
    pub provider: ProviderSource,
    pub previous: Option<PreviousRelease<'a>>,
}

pub struct PreviousRelease<'a> {
    /// The same providers, with an earlier release of the one under test.
    pub providers: Arc<dyn Providers>,
    /// The samples as that release spells them. Their prerequisites are not made again.
    pub samples: Source<'a>,
    pub variables: &'a BTreeMap<String, Value>,
}

pub enum ConformanceEvent {
    Result(RuleResult),
    Leftover(Leftover),
}

pub struct RuleResult {
    /// The provider's name, a type's name, or the address of a sample.
    pub subject: String,
    pub rule: Rule,
    pub status: RuleStatus,
    /// Why it did not pass.
    pub reason: String,
    /// For a failure: each call and its reply, without secrets.
    pub calls: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleStatus {
    Passed,
    Failed,
    /// The type makes no such promise.
    NotApplicable,
    /// It applies, but a sample is missing or an earlier rule failed.
    NotChecked,
}

/// An object that the kit made, or may have made, and could not delete.
pub struct Leftover {
    pub address: Address,
    pub stage: StageId,
    pub instance_id: InstanceId,
    pub id: Option<String>,
    pub reason: String,
}

struct Kit<'a> {
    /// The run's own. The sessions have one that goes on after a stop, in order to clean up.
    context: &'a Context,
    bench: &'a dyn Bench,
    provider: &'a ProviderSource,
    home: &'a Session<'a>,
    other_stack: &'a Session<'a>,
    other_stage: &'a Session<'a>,
    previous: Option<&'a Session<'a>>,
    failed: std::cell::Cell<bool>,
}

/// Notes and warnings would drown the results.
struct Unheard;

impl Events for Unheard {
    fn emit(&self, _: Event) {}
}

/// An error means that the samples are faulty. A faulty provider is a result.
pub async fn test_provider(
    context: &Context,
    bench: &dyn Bench,
    request: &ConformanceRequest<'_>,
) -> Result<Outcome, Diagnostics> {
    let quiet = Context {
        events: Arc::new(Unheard),
        interrupt: context.interrupt.only_abort(),
        ..context.clone()
    };
    let earlier = request.previous.as_ref().map(|release| Context {
        providers: release.providers.clone(),
        ..quiet.clone()
    });
    let stack = format!("test-{:08x}", context.random.uuid().as_fields().0);
    let stages = [
        StageId::new(&stack, "default"),
        StageId::new(format!("{stack}-other"), "default"),
        StageId::new(&stack, "other"),
    ];
    let surroundings = request.samples.surroundings(&stages[0]);
    let (samples, variables) = (request.samples, request.variables);
    let session = |stage| Session::new(&quiet, samples, stage, variables, &surroundings);
    let [home, other_stack, other_stage] = stages.each_ref().map(session);
    let previous = earlier.as_ref().zip(request.previous.as_ref());
    let previous = previous.map(|(context, release)| {
        Session::new(
            context,
            release.samples,
            &stages[0],
            release.variables,
            &surroundings,
        )
    });
    let kit = Kit {
        context,
        bench,
        provider: &request.provider,
        home: &home,
        other_stack: &other_stack,
        other_stage: &other_stage,
        previous: previous.as_ref(),
        failed: Default::default(),
    };
    let ran = kit.run().await;
    for session in kit.sessions() {
        session.disconnect().await;
    }
    ran?;
    Ok(match kit.failed.get() {
        _ if context.interrupt.is_stopped() => Outcome::Interrupted,
        true => Outcome::Failed,
        false => Outcome::Succeeded,
    })
}

impl<'a> Kit<'a> {
    fn sessions(&self) -> impl Iterator<Item = &'a Session<'a>> {
        let always = [self.home, self.other_stack, self.other_stage];
        always.into_iter().chain(self.previous)
    }

    async fn run(&self) -> Result<(), Diagnostics> {
        let (name, trial) = (self.provider.as_str(), Trial::default());
        let started = checks::starts(self).await;
        if self.record(name, Rule::Starts, started, &trial) == RuleStatus::Failed {
            return Ok(());
        }
        let described = checks::schema(self).await;
        if self.record(name, Rule::Schema, described, &trial) == RuleStatus::Failed {
            return Ok(());
        }
        let exited = checks::exits(self).await;
        self.record(name, Rule::Exits, exited, &trial);

        let (blocks, mut faults) = checked_blocks(self.home).await;
        faults.extend(samples::faults(self, &blocks));
        faults.retain(|fault| fault.is_error());
        faults.into_result()?;
        let prerequisites = Trial::default();
        let ran = self.run_samples(&blocks, &prerequisites).await;
        self.clean_up(&prerequisites).await;
        ran
    }

    async fn run_samples(
        &self,
        blocks: &Blocks<'a>,
        prerequisites: &Trial<'a>,
    ) -> Result<(), Diagnostics> {
        let in_order = blocks.groups.iter().flat_map(|group| blocks.members(group));
        for block in in_order.filter(|block| Role::of(block.address()).is_none()) {
            if !self.prepare(block, prerequisites).await? {
                return Ok(());
            }
        }
        let samples = samples::gather(self, blocks).await?;
        for sample in &samples {
            self.try_sample(sample).await?;
        }
        let provider = self.home.provider(self.provider).await?;
        for (kind, name) in &provider.description().types {
            let rule = match kind {
                BlockKind::Resource => Rule::Create,
                BlockKind::Data | BlockKind::Task => Rule::Invoke,
                _ => continue,
            };
            let is_tried = |block: &Block<'_>| {
                (block.schema.kind, &block.schema.name) == (*kind, name)
                    && (rule == Rule::Invoke || Role::of(block.address()).is_some())
            };
            if !blocks.iter().any(is_tried) {
                let unmet =
                    Unmet::NotChecked(format!("there is no sample of this {}", kind.noun()));
                self.record(name, rule, Err(unmet), prerequisites);
            }
        }
        Ok(())
    }

    /// Makes or reads a block that samples may refer to. False if that broke a rule.
    async fn prepare(&self, block: &Block<'_>, made: &Trial<'a>) -> Result<bool, Diagnostics> {
        self.go_on()?;
        let inputs = Inputs::of(self.home, block).await?;
        let value = if block.address().kind == BlockKind::Resource {
            match made.create(&inputs).await {
                Ok(thing) => thing.generation.value(),
                Err(unmet) => return Err(samples::unmade(&inputs, unmet)),
            }
        } else {
            let trial = Trial::default();
            let output = trial.invoke(&inputs).await;
            if inputs.target.origin.provider.source == *self.provider {
                let check = output.clone().map(drop).map_err(Unmet::from);
                let subject = inputs.address.to_string();
                if self.record(&subject, Rule::Invoke, check, &trial) == RuleStatus::Failed {
                    return Ok(false);
                }
            }
            purlin_model::object::overlay(&inputs.wanted.inputs, &*output?)
        };
        let has_block = |session: &&Session<'_>| session.config.resource(block.address()).is_some();
        for session in self.sessions().filter(has_block) {
            session.publish(&inputs.address, value.clone());
        }
        Ok(true)
    }

    async fn try_sample(&self, sample: &Sample<'a>) -> Result<(), Diagnostics> {
        // Each rule that gives no footing for others, with the failure behind that.
        let mut unsound: BTreeMap<Rule, Rule> = BTreeMap::new();
        let mut halted = None;
        let mut was_tried = false;
        for &rule in Rule::FOR_SAMPLES {
            self.go_on()?;
            if unsound.contains_key(&rule) {
                continue;
            }
            let trial = Trial::default();
            let cause = rule
                .needs()
                .iter()
                .find_map(|need| unsound.get(need))
                .copied();
            let check = match (halted, cause) {
                (Some(reason), _) => Err(Unmet::NotChecked(String::from(reason))),
                (_, Some(cause)) => Err(Unmet::NotChecked(format!("{} failed", cause.name()))),
                _ => checks::of_sample(rule, self, sample, &trial).await,
            };
            if self.context.interrupt.aborted.is_cancelled() {
                self.clean_up(&trial).await;
                return Err(interrupted().into());
            }
            let check = match check {
                Err(unmet) if unmet.is_invalid_reply() && rule != Rule::Upgrade => {
                    self.record(&sample.name, Rule::Replies, Err(unmet), &trial);
                    was_tried = false;
                    Err(Unmet::NotChecked(
                        halted.insert("replies failed").to_string(),
                    ))
                }
                check => check,
            };
            let status = self.record(&sample.name, rule, check, &trial);
            was_tried |= rule == Rule::Create && status == RuleStatus::Passed;
            unsound.extend((status == RuleStatus::Failed).then_some((rule, rule)));
            unsound.extend(cause.map(|cause| (rule, cause)));
            if let Some(reason) = self.clean_up(&trial).await {
                // This was the first delete, and its object leaves no room to try another.
                if rule == Rule::Create && status == RuleStatus::Passed {
                    self.record(&sample.name, Rule::Delete, checks::broken(reason), &trial);
                    unsound.insert(Rule::Delete, Rule::Delete);
                }
                halted.get_or_insert("an object is left in the way");
            }
        }
        if was_tried {
            self.record(&sample.name, Rule::Replies, Ok(()), &Trial::default());
        }
        Ok(())
    }

    fn go_on(&self) -> Result<(), Diagnostics> {
        match self.context.interrupt.is_stopped() {
            true => Err(Fault::Interrupted.into()),
            false => Ok(()),
        }
    }

    fn record(&self, subject: &str, rule: Rule, check: Check, trial: &Trial<'_>) -> RuleStatus {
        let (status, reason) =
            check.map_or_else(Unmet::explain, |()| (RuleStatus::Passed, String::new()));
        let failed = status == RuleStatus::Failed;
        self.failed.set(self.failed.get() || failed);
        self.bench.report(ConformanceEvent::Result(RuleResult {
            subject: subject.to_owned(),
            rule,
            status,
            reason: trial.transcript.mask(&reason),
            calls: Vec::from_iter(trial.transcript.lines().into_iter().filter(|_| failed)),
        }));
        status
    }

    /// Says why, if something that the trial made is left.
    async fn clean_up(&self, trial: &Trial<'_>) -> Option<String> {
        let leftovers = trial.clean_up().await;
        let reason = leftovers.first().map(|leftover| leftover.reason.clone());
        self.failed.set(self.failed.get() || reason.is_some());
        for leftover in leftovers {
            self.bench.report(ConformanceEvent::Leftover(leftover));
        }
        reason
    }
}
