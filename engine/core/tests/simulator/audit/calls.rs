//! The rules about provider calls.

use purlin_model::plan::{Entry, Goal, Order, Work};
use purlin_model::provider::Bindings;
use purlin_model::row::{Calls, Progress, ResourceRow, Row};
use purlin_model::{Address, Value};

use super::{Audit, Rule, Verdict, id_of, row_at, rows};
use crate::coverage::Seen;
use crate::stack::slot_of;
use crate::support::cloud::Cloud;
use crate::support::script::{Fault, Op, Request, Truth};
use crate::support::text;

fn name(request: &Request) -> String {
    format!("{}({})", request.letter(), request.address)
}

/// The ids of the objects that these inputs and bindings refer to.
fn used_ids<'a>(inputs: &'a Value, bindings: &'a Bindings) -> impl Iterator<Item = &'a str> {
    let texts = ["ref", "k"].map(|name| text(inputs, name)).into_iter();
    let texts = texts.chain(bindings.values().filter_map(Value::as_str));
    texts
        .flat_map(|text| text.split(','))
        .filter(|part| part.contains('-'))
}

impl Audit {
    pub fn call(&mut self, request: &Request, truth: &Truth) {
        if !request.changes() {
            return;
        }
        let verdict = (intent_is_durable(request, truth))
            .and_then(|()| self.plan_allows(request, truth))
            .and_then(|()| self.people_allow(request))
            .and_then(|()| self.used_results_are_durable(request))
            .and_then(|()| self.key_names_one_change(request));
        self.record(verdict);
        let seen = [
            (
                self.scene.stack.is_in_cycle(slot_of(&request.address)),
                Seen::Cycle,
            ),
            (request.op == Op::Precreate, Seen::Precreate),
            (request.op == Op::Delete, Seen::Delete),
            (request.old_inputs.is_some(), Seen::Update),
            (request.address.key.is_some(), Seen::Keyed),
            (!request.bindings.is_empty(), Seen::Binding),
        ];
        (seen.into_iter().filter(|(so, _)| *so)).for_each(|(_, seen)| self.coverage.saw(seen));
    }

    fn entry(&self, address: &Address) -> Option<&Entry> {
        self.scene.plan.as_ref()?.entry(address)
    }

    fn plan_allows(&self, request: &Request, truth: &Truth) -> Verdict {
        let entry = self.entry(&request.address);
        let in_cycle = self.scene.stack.is_in_cycle(slot_of(&request.address));
        let allowed = entry
            .zip(row_at(truth, &request.address))
            .is_some_and(|(entry, row)| match request.op {
                Op::Delete => allows_delete(entry, row, request),
                Op::Precreate if !in_cycle => false,
                _ => allows_write(entry, request, in_cycle),
            });
        Rule::OnlyPlannedCalls.demands(allowed, || {
            format!("{} under {:?}", name(request), entry.map(|e| &e.work))
        })
    }

    fn people_allow(&self, request: &Request) -> Verdict {
        let (scene, address) = (&self.scene, &request.address);
        let is_forbidden = scene
            .forbidden
            .is_some_and(|guarded| guarded.covers(request));
        Rule::OnlyPermittedCalls.demands(!is_forbidden, || name(request))?;
        Rule::StalePlansDoNothing.demands(!scene.is_stale, || name(request))?;
        // A row that gives up its object to another address takes its old generations along.
        let is_inherited = matches!(
            self.entry(address).map(|e| &e.work),
            Some(Work::Remove { heir: Some(_) })
        );
        let is_unasked = scene.stack.asks
            && scene.goal == Goal::Converge
            && scene.wanted(address).is_none()
            && !scene.answered.contains(address)
            && !is_inherited;
        Rule::OnlyAnsweredQuestions.demands(!is_unasked, || name(request))
    }

    fn used_results_are_durable(&self, request: &Request) -> Verdict {
        // Deletes and repairs are sent stored inputs, which may name objects that are long gone.
        if request.op == Op::Delete || self.scene.goal == Goal::Repair {
            return Ok(());
        }
        used_ids(&request.inputs, &request.bindings).try_for_each(|id| {
            // In a cycle, an object that the plan found is shown to peers before it is adopted.
            let entries = self.scene.plan.iter().flat_map(|plan| &plan.entries);
            let mut found = entries.flat_map(|e| &e.revised).flat_map(Row::generations);
            let held = self.recorded.contains(id) || found.any(|g| id_of(g) == Some(id));
            Rule::ResultIsDurableBeforeItsUse.demands(held, || {
                format!("{} uses {id}, which no row has held", name(request))
            })
        })
    }

    fn key_names_one_change(&mut self, request: &Request) -> Verdict {
        let key = request.attempt.expect("a changing call has a key").key;
        let first = self.keys.entry(key).or_insert_with(|| request.clone());
        let known =
            |request: &Request| purlin_model::KnownValue::omitting_unknowns(&request.inputs);
        let same = (first.op, first.instance) == (request.op, request.instance)
            && known(first).same_as(&known(request))
            && first.bindings == request.bindings;
        Rule::KeysNameOneChange.demands(same, || {
            format!("{} has the key of {}", name(request), name(first))
        })
    }

    /// Judges a call at the instant of its effect. The cloud refuses one that breaks a rule.
    pub fn permit(&mut self, request: &Request, truth: &Truth) -> Result<(), &'static str> {
        let Some(id) = Cloud::id_for(request).filter(|_| request.changes()) else {
            return Ok(());
        };
        let Some(remote) = truth.cloud.objects.get(&id) else {
            self.writers.remove(&id);
            return Ok(());
        };
        let verdict = if request.op == Op::Delete {
            (self.may_delete(request, &id, truth))
                .and_then(|()| self.users_went_first(request, &id, truth))
        } else {
            let [was, is] = [&remote.inputs, &request.inputs].map(|inputs| text(inputs, "k"));
            let in_place = remote.writer == request.instance && request.op == Op::Reconcile;
            Rule::TriggersNeverChangeInPlace
                .demands(!in_place || was.is_empty() || was == is, || {
                    format!("{} changes k from {was:?} to {is:?}", name(request))
                })
        };
        let permitted = verdict.is_ok().then_some(()).ok_or("the cloud refuses");
        self.record(verdict);
        permitted
    }

    fn may_delete(&self, request: &Request, id: &str, truth: &Truth) -> Verdict {
        let call = || format!("{} deletes {id}", name(request));
        Rule::ForeignObjectsAreUntouched.demands(!self.foreign.contains(id), call)?;
        let row = row_at(truth, &request.address);
        let retained = row.is_some_and(|row| self.scene.retains(&request.address, row));
        Rule::RetainedObjectsSurvive.demands(!retained, call)?;
        let live = rows(truth).any(|(address, row)| {
            // Another address's create is made again if this delete overtakes it.
            let loose = matches!(
                row.current.progress,
                Progress::Deleting { .. } | Progress::Creating(_)
            );
            let wanted =
                self.scene.wanted(address).is_some() && (!loose || *address == request.address);
            wanted && id_of(&row.current) == Some(id)
        });
        Rule::LiveObjectsSurvive.demands(!live, call)
    }

    fn users_went_first(&mut self, request: &Request, id: &str, truth: &Truth) -> Verdict {
        let (stack, slot) = (&self.scene.stack, slot_of(&request.address));
        let early = self.entry(&request.address).is_some_and(|entry| {
            entry.deletes_first() || entry.may_replace() == Some(Order::DeleteFirst)
        });
        for (user_id, user) in &truth.cloud.objects {
            let writes = |row: &ResourceRow| {
                row.generations()
                    .any(|g| Some(g.instance_id) == user.writer)
            };
            let Some((at, row)) = rows(truth).find(|(_, row)| writes(row)) else {
                continue;
            };
            let goes_early = self.entry(at).is_some_and(|entry| match &entry.work {
                Work::Replace(write) => !write.create_before_destroy,
                Work::Remove { heir } => heir.is_none(),
                _ => false,
            }) && !row
                .generations()
                .any(|g| g.protection.create_before_destroy);
            let unordered = (early && !goes_early)
                || self.scene.retains(at, row)
                || stack.ever_led(slot, slot_of(at))
                || (stack.blocks[slot].renamed_silently && request.kind.named);
            let uses = used_ids(&user.inputs, &user.bindings).any(|used| used == id);
            Rule::UsersGoFirst.demands(unordered || !uses, || {
                format!(
                    "{} deletes {id}, which {user_id} of {at} uses",
                    name(request)
                )
            })?;
        }
        if (0..stack.blocks.len())
            .any(|user| stack.ever_led(user, slot) && !stack.ever_led(slot, user))
        {
            self.coverage.saw(Seen::OrderedDelete);
        }
        Ok(())
    }

    pub fn wrote(&mut self, request: &Request, id: &str, fault: Option<Fault>) {
        let verdict = self.take_if_foreign(&request.address, id);
        self.record(verdict);
        self.released.remove(id);
        self.vanished.remove(id);
        let writers = self.writers.entry(id.to_owned()).or_default();
        let only_errors = writers.entry(request.instance.unwrap()).or_insert(true);
        *only_errors &= fault == Some(Fault::FailAfter);
    }

    pub(super) fn take_if_foreign(&mut self, address: &Address, id: &str) -> Verdict {
        if !self.foreign.remove(id) {
            return Ok(());
        }
        self.coverage.saw(Seen::ForeignAdopted);
        let consents = self.scene.consents_to_adopt(address, id);
        Rule::ForeignObjectsAreUntouched.demands(consents, || format!("{address} takes {id}"))
    }
}

fn allows_write(entry: &Entry, request: &Request, in_cycle: bool) -> bool {
    let Some(write) = entry.write() else {
        return false;
    };
    let as_planned = |(name, planned): (&purlin_model::FieldName, &Value)| {
        let sent = request.inputs.attribute(name);
        let may_wait = |sent: &Value| request.op == Op::Precreate && !sent.is_wholly_known();
        !planned.is_wholly_known() || sent.is_some_and(|s| s.same_as(planned) || may_wait(s))
    };
    // Convergence may restart a planned replacement.
    let may_restart = write.may_replace.is_some() || (in_cycle && entry.may_end_current());
    (request.instance == Some(write.instance_id) || may_restart)
        && write.inputs.fields().into_iter().flatten().all(as_planned)
}

fn allows_delete(entry: &Entry, row: &ResourceRow, request: &Request) -> bool {
    let mut shown = entry.disposal.old_objects.iter();
    let was_pending = shown.any(|old| Some(old.instance_id) == request.instance);
    let early = entry.deletes_first() || entry.may_replace() == Some(Order::DeleteFirst);
    match &entry.work {
        Work::Remove { heir } => was_pending || heir.is_none(),
        Work::Keep(_) => was_pending,
        Work::Create(_) | Work::Update(_) | Work::Replace(_) => {
            (was_pending || entry.may_end_current()) && (early || row.current.creation().is_none())
        }
        _ => false,
    }
}

/// A crash at this instant must leave a row that says what was being tried, and with which key.
fn intent_is_durable(request: &Request, truth: &Truth) -> Verdict {
    let row = row_at(truth, &request.address);
    let generation = row.and_then(|row| {
        row.generations()
            .find(|g| Some(g.instance_id) == request.instance)
    });
    let recorded = row.zip(generation).is_some_and(|(row, generation)| {
        let writes = request.op != Op::Delete && row.current.instance_id == generation.instance_id;
        let has_inputs =
            request.op != Op::Reconcile || generation.declared.inputs.same_as(&request.inputs);
        has_inputs
            && match &generation.progress {
                Progress::Creating(creation) => {
                    let on_record =
                        creation.partial.is_some() || creation.calls == Calls::Unanswered;
                    writes && on_record && creation.attempt == request.attempt
                }
                Progress::Updating { attempt, .. } => writes && *attempt == request.attempt,
                Progress::Deleting { attempt, .. } => {
                    request.op == Op::Delete && Some(attempt.key) == request.attempt.map(|a| a.key)
                }
                Progress::Ready { .. } => false,
            }
    });
    Rule::IntentIsDurableBeforeACall.demands(recorded, || {
        format!(
            "{} while the store has {:?}",
            name(request),
            generation.map(|g| &g.progress)
        )
    })
}
