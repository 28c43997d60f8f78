//! Chooses the work for one declared resource.

use purlin_model::plan::{Change, Order, Reason, Rewrite, Work, Write};
use purlin_model::provider::{Finding, Verdict};
use purlin_model::row::{Object, Progress, ResourceRow, overlay};
use purlin_model::{Address, Diagnostics, InstanceId, KnownValue, Value};
use tracing::Instrument;

use super::observe::{self, Observed, Sighting};
use super::walk::{Batch, Decision};
use super::{Planner, answers, pending_deletions};
use crate::judge::{Course, Judgement, Wanted, binding_actions, foresee, judge};
use crate::search;
use crate::session::{Endpoint, Fallible};
use crate::transition::Settings;

/// A declared resource, with its row as observed. Deciding changes neither, so a cycle can repeat it.
pub(super) struct Resource<'r> {
    planner: &'r Planner<'r>,
    pub batch: &'r Batch<'r>,
    pub address: Address,
    observed: Option<Observed>,
    /// For a new generation, should there be one.
    next_id: InstanceId,
    /// An earlier round of its cycle found that it must be replaced. Later rounds know less, since
    /// a replacement makes values unknown, so they do not take that back.
    pub doomed: bool,
}

impl<'r> Resource<'r> {
    pub async fn observe(
        planner: &'r Planner<'r>,
        batch: &'r Batch<'r>,
        address: &Address,
    ) -> Fallible<Self> {
        let observed = match planner.resource_row(address) {
            Some(row) => Some(observe::observe(planner, address, &batch.target, row).await?),
            None => None,
        };
        Ok(Self {
            planner,
            batch,
            address: address.clone(),
            observed,
            next_id: planner.session.new_id(),
            doomed: false,
        })
    }

    pub fn is_new(&self) -> bool {
        self.observed.is_none()
    }

    pub fn stored_value(&self) -> Option<Value> {
        let current = &self.observed.as_ref()?.row.current;
        current.object().map(|_| current.value())
    }

    pub fn wanted(&self) -> Result<Wanted, Diagnostics> {
        Wanted::evaluate(self.planner.session, self.batch.block, &self.address)
    }

    /// Without `probe`, a resource that has no row is taken to have no object.
    pub async fn decide(&self, wanted: &Wanted, probe: bool) -> Fallible<Decision> {
        let span = tracing::info_span!("diff", address = %self.address);
        let decide = async {
            match &self.observed {
                None => self.decide_new(wanted, probe).await,
                Some(observed) => self.decide_existing(observed, wanted).await,
            }
        };
        decide.instrument(span).await
    }

    async fn decide_new(&self, wanted: &Wanted, probe: bool) -> Fallible<Decision> {
        let planner = self.planner;
        let endpoint = self.endpoint(self.next_id)?;
        let foreseen = foresee(&endpoint, wanted).await?;
        let mut write = self.write(self.next_id, wanted, &foreseen);
        write.no_probe = planner.renames.was_vacated(&self.address, &planner.rows)
            || planner.still_marked.contains(&self.address);
        write.probed = probe && !write.no_probe && wanted.inputs.is_wholly_known();
        if let Some(locator) = super::imports::locator(planner, &self.address) {
            let known = KnownValue::omitting_unknowns(&wanted.inputs);
            let (object, seen) = answers::link(&endpoint, &known, &locator).await?;
            return self.adopt(object, seen, wanted, Reason::Given).await;
        }
        if write.probed
            && let Finding::Found {
                object,
                owned,
                observed_inputs,
            } = search::probe(&endpoint, &wanted.inputs).await?
        {
            if !(owned || self.may_take(&object)) {
                return Err(search::owned_by_someone_else(&endpoint).into());
            }
            return self
                .adopt(object, observed_inputs, wanted, Reason::Found)
                .await;
        }
        let change = self.change(None, wanted);
        Ok(self.changing(Work::Create(write), None, wanted, None, change))
    }

    async fn adopt(
        &self,
        object: Object,
        seen: Option<Value>,
        evaluated: &Wanted,
        reason: Reason,
    ) -> Fallible<Decision> {
        let mut current = self.settings().new_generation(self.next_id, evaluated);
        current.progress = Progress::Updating {
            object: object.clone(),
            prior: None,
            attempt: None,
        };
        let ignored = &self.batch.block.config.lifecycle.ignore_changes;
        let wanted = &evaluated.ignoring(ignored, &current, seen.as_ref());
        let endpoint = self.endpoint(self.next_id)?;
        let judgement = judge(&endpoint, &current, seen.as_ref(), wanted).await?;
        let mut row = ResourceRow::new(current);
        let change = Change {
            reason: Some(reason),
            before: Some(seen_value(&row, seen.as_ref())),
            adopting: true,
            ..self.change(None, wanted)
        };
        let link_only = self.planner.options.link_only;
        if !link_only && judgement.verdict < Verdict::Replace && !judgement.may_replace() {
            let mut write = self.write(self.next_id, evaluated, &judgement);
            write.provisional = !wanted.is_known();
            write.observed_inputs = seen;
            let known = Some(known_attributes(&judgement, &object));
            return Ok(self.changing(Work::Update(write), Some(row), wanted, known, change));
        }
        let summary = format!("{} will be linked, but not changed", self.address);
        let warning = purlin_model::Diagnostic::warning("link_needs_replacement", summary)
            .with_detail(
                "Matching the configuration may replace the object. The next plan shows that.",
            );
        if !link_only {
            self.planner.session.report(endpoint.error(warning));
        }
        if let Some(seen) = &seen {
            row.current.declared.inputs = KnownValue::omitting_unknowns(seen);
        }
        row.current.progress = Progress::Ready {
            object,
            updated: true,
        };
        // No call has marked the object as ours yet.
        row.owes_update = true;
        Ok(self.keeping(Rewrite::Link, row, Some(change)))
    }

    async fn decide_existing(&self, observed: &Observed, wanted: &Wanted) -> Fallible<Decision> {
        let Observed { row, sighting } = observed;
        let endpoint = self.endpoint(row.current.instance_id)?;
        let mut change = self.change(Some(row), wanted);
        match sighting {
            Sighting::AsRecorded => self.compare(row, None, false, wanted).await,
            Sighting::Drifted { inputs } => self.compare(row, inputs.as_ref(), true, wanted).await,
            Sighting::Unmarked(object) => self.resume_beside(row, object, wanted).await,
            Sighting::Elsewhere => {
                let former = row.current.origin.effective_mode();
                let switches = former != self.batch.target.origin.effective_mode();
                change.former_mode = switches.then_some(former);
                change.reason = Some(match switches {
                    true => Reason::ModeChanged,
                    false => Reason::ProviderChanged,
                });
                self.replace(row, wanted, Order::CreateFirst, None, change)
                    .await
            }
            Sighting::Gone { last_seen } => {
                let foreseen = foresee(&endpoint, wanted).await?;
                let mut write = self.write(row.current.instance_id, wanted, &foreseen);
                write.probed = wanted.inputs.same_as(&row.current.declared.inputs);
                change.before = (!row.chain.is_empty()).then(|| last_seen.clone());
                change.reason = Some(Reason::Gone);
                Ok(self.changing(Work::Create(write), Some(row.clone()), wanted, None, change))
            }
            Sighting::InDoubt(question) => {
                let work = Work::Ask(question.clone());
                change.before = None;
                Ok(self.changing(work, Some(row.clone()), wanted, None, change))
            }
        }
    }

    /// An interrupted create meets an object without our mark. That object joins the row only to be
    /// reconciled, never to be replaced: it would then be deleted without ever having been ours.
    async fn resume_beside(
        &self,
        row: &ResourceRow,
        object: &Object,
        wanted: &Wanted,
    ) -> Fallible<Decision> {
        if self.may_take(object) {
            let mut taken = row.clone();
            taken.current.set_object(object.clone());
            let decision = self.compare(&taken, None, false, wanted).await?;
            if !decision.entry.may_end_current() {
                return Ok(decision);
            }
        } else if wanted.inputs.same_as(&row.current.declared.inputs) {
            let endpoint = self.endpoint(row.current.instance_id)?;
            return Err(search::owned_by_someone_else(&endpoint).into());
        }
        self.compare(row, None, false, wanted).await
    }

    async fn compare(
        &self,
        row: &ResourceRow,
        seen: Option<&Value>,
        drifted: bool,
        evaluated: &Wanted,
    ) -> Fallible<Decision> {
        let (options, current) = (self.planner.options, &row.current);
        let endpoint = self.endpoint(current.instance_id)?;
        let ignored = &self.batch.block.config.lifecycle.ignore_changes;
        let wanted = evaluated.ignoring(ignored, current, seen);
        let judgement = judge(&endpoint, current, seen, &wanted).await?;
        let order = judgement.order(row, endpoint.traits(), self.creates_first());

        let triggered = super::triggers::fire(self.planner, self.batch.block, &self.address)?;
        let requested = current.tainted || triggered || options.replace.contains(&self.address);
        let unseen_drift = drifted && seen.is_none() && !endpoint.traits().diff;
        let forced = options.force || row.owes_update || unseen_drift;
        // A cycle's placeholder is made before the verdict can be asked for again. Made under this
        // generation, it could be another object than the one that the row describes.
        let blocks = self.planner.blocks;
        let needs_placeholder = judgement.can_precreate
            && current.object().is_none()
            && blocks.groups[self.batch.block.group].is_cycle;
        let cannot_wait = judgement.may_replace() && (needs_placeholder || self.doomed);
        let course = match requested || cannot_wait {
            true => Course::Replace,
            false => Course::of(judgement.verdict_if(forced), &current.progress),
        };
        let unfinished = !matches!(current.progress, Progress::Ready { .. });
        let insisted = requested || (forced && judgement.verdict == Verdict::Noop);
        let reasons = [
            (current.tainted, Reason::Tainted),
            (triggered, Reason::Triggered),
            (insisted && (requested || options.force), Reason::Requested),
            (insisted && row.owes_update, Reason::Moved),
            (unfinished && course != Course::Replace, Reason::Resumed),
            (drifted && course != Course::Keep, Reason::Drifted),
            (course == Course::Keep, Reason::Cleanup),
        ];
        let change = Change {
            reason: reasons
                .into_iter()
                .find_map(|(holds, why)| holds.then_some(why)),
            before: Some(seen_value(row, seen)),
            replace_paths: judgement.replace_paths.clone(),
            adopting: matches!(current.progress, Progress::Updating { prior: None, .. }),
            ..self.change(Some(row), &wanted)
        };
        if course == Course::Keep {
            return Ok(self.keep(row, &wanted, seen.is_some(), change));
        }
        if course == Course::Replace {
            let verdict = (!requested && !cannot_wait).then_some(judgement);
            let mut decision = self.replace(row, evaluated, order, verdict, change).await?;
            if let Some(write) = decision.entry.write_mut() {
                write.observed_inputs = seen.cloned();
                write.forced = forced;
            }
            return Ok(decision);
        }

        let mut write = self.write(current.instance_id, evaluated, &judgement);
        write.observed_inputs = seen.cloned();
        write.provisional = !wanted.is_known();
        write.may_replace = judgement.may_replace().then_some(order);
        write.forced = forced;
        write.planned.take_if(|_| judgement.may_replace());
        let row = Some(row.clone());
        Ok(match (course, current.object()) {
            (Course::Update, Some(object)) => {
                let known =
                    (!judgement.may_replace()).then(|| known_attributes(&judgement, object));
                self.changing(Work::Update(write), row, &wanted, known, change)
            }
            _ => {
                let old = row.as_ref().map(|row| &row.chain);
                let change = Change {
                    before: old.and_then(|chain| chain.first()).map(|g| g.value()),
                    delete_first: old.is_some_and(|c| c.delete_first()) && !self.creates_first(),
                    ..change
                };
                self.changing(Work::Create(write), row, &wanted, None, change)
            }
        })
    }

    /// With a `verdict`, the provider asked for this and may think again at apply.
    async fn replace(
        &self,
        row: &ResourceRow,
        wanted: &Wanted,
        order: Order,
        verdict: Option<Judgement>,
        mut change: Change,
    ) -> Fallible<Decision> {
        let endpoint = self.endpoint(self.next_id)?;
        let provisional = verdict.is_some() && order == Order::CreateFirst && !wanted.is_known();
        let foreseen = match verdict {
            Some(judgement) if !endpoint.traits().diff_creates => judgement,
            _ => foresee(&endpoint, wanted).await?,
        };
        let mut write = self.write(self.next_id, wanted, &foreseen);
        write.provisional = provisional;
        // The old object may yet stay, so nothing about the new one is certain.
        write.planned.take_if(|_| provisional);
        change.delete_first = order == Order::DeleteFirst;
        change.adopting = false;
        Ok(self.changing(
            Work::Replace(write),
            Some(row.clone()),
            wanted,
            None,
            change,
        ))
    }

    fn keep(
        &self,
        observed: &ResourceRow,
        wanted: &Wanted,
        seen: bool,
        change: Change,
    ) -> Decision {
        let mut row = observed.clone();
        self.settings().keep(&mut row.current, wanted, seen);
        let rewrite = if row != *observed {
            Rewrite::Settings
        } else if self.planner.resource_row(&self.address) != Some(observed) {
            Rewrite::Observation
        } else {
            Rewrite::No
        };
        let change = (!row.chain.is_empty()).then_some(change);
        self.keeping(rewrite, row, change)
    }

    fn keeping(&self, rewrite: Rewrite, row: ResourceRow, change: Option<Change>) -> Decision {
        let value = row.current.value();
        let change = change.map(|change| Change {
            after: Some(value.clone()),
            ..change
        });
        self.decision(Work::Keep(rewrite), Some(row), change, value)
    }

    /// Dependents see the known inputs, and of the attributes only the `known` or planned ones.
    fn changing(
        &self,
        work: Work,
        row: Option<ResourceRow>,
        wanted: &Wanted,
        known: Option<Value>,
        mut change: Change,
    ) -> Decision {
        let schema = &self.batch.block.schema.schema;
        let inputs = schema.with_computed_unknown(&schema.without_write_only(&wanted.inputs));
        let planned = work.write().and_then(|write| write.planned.as_ref());
        let value = match known
            .as_ref()
            .or(planned.map(|planned| &planned.attributes))
        {
            Some(attributes) => overlay(&inputs, attributes),
            None => inputs,
        };
        let value = schema.mark_sensitive(&value);
        // What is about to become sensitive is not shown one last time.
        change.before = change.before.map(|before| before.with_marks_from(&value));
        change.after = Some(value.clone());
        self.decision(work, row, Some(change), value)
    }

    fn decision(
        &self,
        work: Work,
        row: Option<ResourceRow>,
        change: Option<Change>,
        value: Value,
    ) -> Decision {
        let origin = self.batch.target.origin.clone();
        let mut entry =
            self.planner
                .entry(&self.address, origin, work, row.map(Into::into), change);
        let stored = self.planner.resource_row(&self.address);
        entry.drift = (self.observed.as_ref().zip(stored)).and_then(|(o, stored)| o.drift(stored));
        Decision { entry, value }
    }

    fn change(&self, row: Option<&ResourceRow>, wanted: &Wanted) -> Change {
        let old = row.map(|row| Wanted::as_stored(&row.current.declared).bindings);
        Change {
            before: row.map(|row| row.current.value()),
            bindings: binding_actions(&old.unwrap_or_default(), &wanted.bindings),
            pending_deletions: row.map(pending_deletions).unwrap_or_default(),
            retain: self.batch.block.lifecycle(&self.address).retain,
            ..Change::default()
        }
    }

    fn write(&self, instance_id: InstanceId, wanted: &Wanted, judgement: &Judgement) -> Box<Write> {
        let schema = &self.batch.block.schema.schema;
        Box::new(Write {
            planned: judgement.planned.clone(),
            adopt: self.adopts(),
            can_precreate: judgement.can_precreate,
            create_before_destroy: self.creates_first(),
            ..Write::new(instance_id, schema.without_write_only(&wanted.inputs))
        })
    }

    fn adopts(&self) -> bool {
        let own = self.batch.block.lifecycle(&self.address).adopt;
        own.unwrap_or(self.planner.options.adopt)
    }

    /// An object on this stage's record is not foreign. `heirs` checks that its row gives it up.
    fn may_take(&self, object: &Object) -> bool {
        let identity = self.batch.target.origin.identity(object);
        self.adopts() || identity.is_some_and(|id| self.planner.on_record.contains_key(&id))
    }

    fn creates_first(&self) -> bool {
        self.planner.create_first.contains(&self.address.resource)
    }

    fn settings(&self) -> Settings {
        Settings::declared(
            self.batch.block,
            &self.address,
            &self.batch.target,
            self.creates_first(),
        )
    }

    fn endpoint(&self, instance_id: InstanceId) -> Fallible<Endpoint<'_>> {
        let target = self.batch.target.clone();
        Ok(self
            .planner
            .session
            .endpoint(target, &self.address, Some(instance_id))?)
    }
}

/// The current object as it really is.
pub(super) fn seen_value(row: &ResourceRow, seen: Option<&Value>) -> Value {
    match (seen, row.current.object()) {
        (Some(inputs), Some(object)) => overlay(inputs, &object.attributes),
        _ => row.current.value(),
    }
}

/// The attributes that are certain to hold after an update.
fn known_attributes(judgement: &Judgement, object: &Object) -> Value {
    if let Some(planned) = &judgement.planned {
        return planned.attributes.clone();
    }
    let stable = judgement.stable_attributes.iter();
    Value::object(
        stable.filter_map(|name| Some((name.clone(), object.attributes.attribute(name)?.clone()))),
    )
}
