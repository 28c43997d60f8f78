//! Chooses the work for one declared resource.

use purlin_model::object::{Object, overlay};
use purlin_model::plan::{Change, Choice, Order, Reason, Work};
use purlin_model::provider::{Finding, Verdict};
use purlin_model::row::{Generation, Progress, ResourceRow};
use purlin_model::{Mode, Type, Value};
use tracing::Instrument;

use super::observe::{Observed, Sighting};
use super::resource::Resource;
use super::walk::Decision;
use super::{answers, linking, problems, questions};
use crate::judge::{Course, Judgement, foresee, judge};
use crate::session::{Endpoint, Fallible, Fault};
use crate::wanted::Wanted;
use crate::{Answer, search};

impl Resource<'_> {
    /// Without `probe`, a resource that has no row is taken to have no object.
    pub async fn decide(&self, wanted: &Wanted, probe: bool) -> Fallible<Decision> {
        let span = tracing::info_span!("diff", address = %self.address);
        let decide = async {
            let wanted = &self.pinned(wanted).await?;
            let decision = match &self.observed {
                None => self.decide_new(wanted, probe).await?,
                Some(observed) => self.decide_existing(observed, wanted).await?,
            };
            let need = match decision.entry.work {
                _ if !self.batch.block.schema.traits.read_only => return Ok(decision),
                Work::Create(_) => "does not exist",
                Work::Update(_) | Work::Replace(_) => "would have to change",
                _ => return Ok(decision),
            };
            Err(problems::read_only(self.planner, &self.address, need).into())
        };
        decide.instrument(span).await
    }

    async fn decide_new(&self, wanted: &Wanted, probe: bool) -> Fallible<Decision> {
        let planner = self.planner;
        let endpoint = self.endpoint(self.next_id)?;
        let foreseen = foresee(&endpoint, wanted).await?;
        let mut write = self.write(self.next_id, wanted, &foreseen);
        write.no_probe = planner.renames.was_vacated(&self.address, planner.rows)
            || planner.still_marked.contains(&self.address);
        // The lockfile names live objects, which a local stand-in neither finds nor replaces.
        let is_live = endpoint.target.origin.effective_mode() == Mode::Live;
        let listed = planner.restoration.link(&self.address).filter(|_| is_live);
        let unread = || Value::unknown(Type::Dynamic);
        if let Some(locator) = super::imports::locator(planner, &self.address) {
            let (object, seen) = linking::require(&endpoint, &wanted.inputs, &locator).await?;
            let passed_over = listed.filter(|link| object.id() != Some(&link.id));
            let mut decision = self.adopt(object, seen, wanted, Reason::Given).await?;
            if let Some(link) = passed_over {
                let change = decision.entry.change.get_or_insert_default();
                self.let_go(change, Some(&link.id), unread());
            }
            return Ok(decision);
        }
        let mut change = self.change(None, wanted);
        if let Some(link) = listed {
            let recreates = questions::chosen(planner, &self.address) == Some(Choice::Recreate);
            match self.find_listed(link, &wanted.inputs).await {
                Ok(Some((object, seen))) => {
                    answers::refuse_choice(planner, &self.address)?;
                    return self.adopt(object, seen, wanted, Reason::Lockfile).await;
                }
                Ok(None) => {}
                // Many types cannot be looked up by id at all, so a person may overrule the file.
                Err(Fault::Failed(_)) if recreates => {
                    self.let_go(&mut change, Some(&link.id), unread());
                }
                Err(fault) => return Err(fault),
            }
            let fate =
                questions::settle_gone(planner, &self.address, endpoint.traits(), Some(&link.id));
            if let Some(work) = fate? {
                return Ok(self.without_object(work, None));
            }
            change.reason = Some(Reason::Gone);
        }
        write.probed =
            probe && !write.no_probe && search::can_search(endpoint.traits(), &wanted.inputs);
        if write.probed
            && let Finding::Found {
                object,
                owned,
                observed_inputs,
            } = search::probe(&endpoint, &wanted.inputs).await?
        {
            if !(owned || self.may_take(&object)) {
                return Err(self.refuse(&endpoint, &object, wanted).await);
            }
            return self
                .adopt(object, observed_inputs, wanted, Reason::Found)
                .await;
        }
        Ok(self.changing(Work::Create(write), None, wanted, None, change))
    }

    async fn decide_existing(&self, observed: &Observed, wanted: &Wanted) -> Fallible<Decision> {
        let Observed { row, sighting } = observed;
        let endpoint = self.endpoint(row.current.instance_id)?;
        let described = || self.change(Some(row), wanted);
        match sighting {
            Sighting::AsRecorded => self.compare(row, None, false, wanted).await,
            Sighting::Relinked(locator) => match self.relink(row, locator, wanted).await? {
                Some(decision) => Ok(decision),
                None => self.compare(row, None, false, wanted).await,
            },
            Sighting::Drifted { inputs } => self.compare(row, inputs.as_ref(), true, wanted).await,
            Sighting::Unmarked(object) => self.resume_beside(row, object, wanted).await,
            Sighting::Elsewhere => {
                let (mut change, former) = (described(), row.current.origin.effective_mode());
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
                let stored = self
                    .planner
                    .resource_row(&self.address)
                    .map(|row| &row.current);
                // Nobody misses an object that was unfinished, or was on its way out anyway.
                let is_missed = |g: &&Generation| g.progress.is_finished() && !g.tainted;
                let id = stored.and_then(Generation::public_id);
                let is_settled = stored.filter(is_missed).is_none()
                    && questions::chosen(self.planner, &self.address).is_none();
                if !is_settled
                    && let Some(work) =
                        questions::settle_gone(self.planner, &self.address, endpoint.traits(), id)?
                {
                    return Ok(self.without_object(work, Some(last_seen)));
                }
                let foreseen = foresee(&endpoint, wanted).await?;
                let mut write = self.write(row.current.instance_id, wanted, &foreseen);
                write.probed = wanted.inputs.same_as(&row.current.declared.inputs);
                let change = Change {
                    before: (!row.chain.is_empty()).then(|| last_seen.clone()),
                    reason: Some(Reason::Gone),
                    ..described()
                };
                Ok(self.changing(Work::Create(write), Some(row.clone()), wanted, None, change))
            }
            Sighting::InDoubt(question) => {
                let work = Work::Ask(question.clone());
                let change = Change {
                    before: None,
                    ..described()
                };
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
            return Err(self.refuse(&endpoint, object, wanted).await);
        }
        self.compare(row, None, false, wanted).await
    }

    async fn refuse(&self, endpoint: &Endpoint<'_>, object: &Object, wanted: &Wanted) -> Fault {
        search::owned_by_someone_else(self.planner.session, endpoint, object, &wanted.inputs).await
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
        let wanted = evaluated.ignoring(self.batch.block.ignore_changes(), current, seen);
        let ignored = self.batch.block.ignored_by_provider();
        // A provider may fail to make sense of a tainted object, which goes whatever it says.
        let judgement = match current.tainted && endpoint.traits().diff_creates {
            true => foresee(&endpoint, evaluated).await?,
            false => judge(&endpoint, current, seen, &wanted, ignored).await?,
        };
        let order = judgement.order(row, endpoint.traits(), self.creates_first());

        let triggered = super::triggers::fire(self.planner, self.batch.block, &self.address)?;
        let requested = current.tainted || triggered || options.replace.contains(&self.address);
        let unseen_drift = drifted && seen.is_none() && !endpoint.traits().diff;
        let traits = endpoint.traits();
        let forced = (options.force && !traits.read_only)
            || (row.owes_update && traits.marks_objects())
            || (unseen_drift && !traits.read_only);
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
        let has_new_secret = wanted.has_new_secret(&current.declared, ignored);
        if has_new_secret && course == Course::Update {
            self.warn_of_version_argument(&endpoint, &wanted, row);
        }
        let linking = matches!(options.answers.get(&self.address), Some(Answer::Link(_)));
        let stored = self.planner.resource_row(&self.address);
        let is_given = linking && stored.is_some_and(|row| row.current.object().is_none());
        let given = (current.creation().and_then(|c| c.partial.clone())).filter(|_| linking);
        let reasons = [
            (is_given && given.is_some(), Reason::Given),
            (current.tainted, Reason::Tainted),
            (triggered, Reason::Triggered),
            (insisted && (requested || options.force), Reason::Requested),
            (insisted && row.owes_update, Reason::Moved),
            (unfinished && course != Course::Replace, Reason::Resumed),
            (drifted && course != Course::Keep, Reason::Drifted),
            (
                has_new_secret && course == Course::Update,
                Reason::SecretChanged,
            ),
            (course == Course::Keep, Reason::Cleanup),
        ];
        let describe = || Change {
            reason: reasons
                .into_iter()
                .find_map(|(holds, why)| holds.then_some(why)),
            before: Some(seen_value(row, seen)),
            replace_paths: judgement.replace_paths.clone(),
            adopting: matches!(current.progress, Progress::Updating { prior: None, .. }),
            ..self.change(Some(row), &wanted)
        };
        if course == Course::Keep {
            if drifted && seen.is_none() && judgement.by_inputs && !traits.read_only {
                self.warn_of_accepted_drift(&endpoint);
            }
            let change = (!row.chain.is_empty()).then(describe);
            return Ok(self.keep(row, &wanted, seen.is_some(), change));
        }
        let change = describe();
        // Only a person's word says that the object came of the lost create, so the run that links
        // it never deletes it.
        if course == Course::Replace
            && !options.replace.contains(&self.address)
            && let Some(object) = given
        {
            let change = Change {
                reason: Some(Reason::Given),
                replace_paths: Vec::new(),
                adopting: true,
                ..change
            };
            self.warn_of_replacement(&endpoint);
            return Ok(self.link(&endpoint, row.clone(), object, seen, change));
        }
        if course == Course::Replace {
            let verdict = (!requested && !cannot_wait).then_some(judgement);
            let mut decision = self.replace(row, evaluated, order, verdict, change).await?;
            if let Some(write) = decision.entry.write_mut() {
                write.observed_inputs = seen.cloned();
                write.forced = forced;
                write.triggered = triggered && !current.tainted;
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
                let known = (!judgement.may_replace()).then(|| judgement.known_attributes(object));
                self.changing(Work::Update(write), row, &wanted, known, change)
            }
            _ => {
                let old = row.as_ref().map(|row| &row.chain);
                let change = Change {
                    before: old.and_then(|chain| chain.first()).map(|g| g.value()),
                    ..change
                };
                let early = old.is_some_and(|c| c.delete_first()) && !self.creates_first();
                let mut decision = self.changing(Work::Create(write), row, &wanted, None, change);
                decision.entry.disposal.delete_first = early;
                decision
            }
        })
    }

    fn warn_of_accepted_drift(&self, endpoint: &Endpoint<'_>) {
        let summary = format!(
            "{} has changed outside Purlin, and this plan accepts that",
            self.address
        );
        let warning = purlin_model::Diagnostic::warning("drift_accepted", summary)
            .with_detail("Its provider reports new attributes, but not whether it still matches its arguments.")
            .with_help("To undo the change, run `purlin drift -repair` first, or afterwards apply with -force.");
        self.planner.session.report(endpoint.error(warning));
    }

    fn warn_of_version_argument(
        &self,
        endpoint: &Endpoint<'_>,
        wanted: &Wanted,
        row: &ResourceRow,
    ) {
        let schema = &endpoint.target.schema;
        let others = schema.schema.without_write_only(&wanted.inputs);
        if schema.traits.write_only_needs_version && others.same_as(&row.current.declared.inputs) {
            let summary = format!(
                "{} gets a new secret, and no other argument changes",
                self.address
            );
            let warning = purlin_model::Diagnostic::warning("secret_may_be_ignored", summary)
            .with_help("If the type has a version argument for that value, raise it too, or the provider may keep the old one.");
            self.planner.session.report(endpoint.error(warning));
        }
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
        change.adopting = false;
        let row = Some(row.clone());
        let mut decision = self.changing(Work::Replace(write), row, wanted, None, change);
        decision.entry.disposal.delete_first = order == Order::DeleteFirst;
        Ok(decision)
    }
}

/// The current object as it really is.
pub(super) fn seen_value(row: &ResourceRow, seen: Option<&Value>) -> Value {
    match (seen, row.current.object()) {
        (Some(inputs), Some(object)) => overlay(inputs, &object.attributes),
        _ => row.current.value(),
    }
}
