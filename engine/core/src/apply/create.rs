//! Brings a new generation into being, without ever taking or duplicating an object by accident.

use purlin_model::event::Status;
use purlin_model::object::{Identity, Object};
use purlin_model::plan::{Choice, Order, Work};
use purlin_model::provider::{Finding, Planned, Reconcile};
use purlin_model::row::{Calls, Creation, Extent, Generation, ResourceRow};
use purlin_model::{Address, InstanceId};

use super::write::Job;
use super::{Halt, Step};
use crate::session::{Changed, Endpoint, Fallible};
use crate::wanted::Wanted;
use crate::{holders, search, transition};

impl Job<'_> {
    pub(super) fn new_row(&self, wanted: &Wanted) -> ResourceRow {
        ResourceRow {
            no_probe: self.write.no_probe,
            ..ResourceRow::new(self.settings.new_generation(self.write.instance_id, wanted))
        }
    }

    /// Returns the row with a new current generation, and writes nothing. If the inputs are known,
    /// it first makes sure that no foreign object is in the way.
    pub(super) async fn begin_replacement(
        &self,
        mut row: ResourceRow,
        successor: InstanceId,
        order: Order,
        wanted: &Wanted,
    ) -> Step<ResourceRow> {
        let successor = self.settings.new_generation(successor, wanted);
        row.replace_with(successor, order == Order::DeleteFirst);
        self.run.cleared.borrow_mut().remove(&self.entry.address);
        if wanted.inputs.is_wholly_known() {
            let taken = self.check_place(&row, wanted).await?;
            match (order, taken) {
                // What was found may be the very object that is about to be deleted.
                (Order::DeleteFirst, Some(_)) => return Ok(row),
                (_, Some(object)) => row.current.set_object(object),
                (_, None) => {}
            }
            self.run
                .cleared
                .borrow_mut()
                .insert(self.entry.address.clone());
        }
        Ok(row)
    }

    pub(super) async fn create(
        &self,
        mut row: ResourceRow,
        wanted: &Wanted,
        planned: Option<&Planned>,
    ) -> Step<Status> {
        self.settings.resume_create(&mut row.current, wanted);
        if row.current.object().is_none() {
            self.look_before_creating(&mut row, wanted).await?;
        }
        let object = self.call(&mut row, wanted, Extent::Whole, planned).await?;
        let (run, address) = (self.run, &self.entry.address);
        let provisioned =
            (run.session.config).has_provisioners(&address.resource, purlin_lang::Occasion::Create);
        row.current.tainted |= provisioned;
        row.current
            .hooks
            .take_if(|_| self.entry.invocations().is_empty());
        self.finish(row, wanted, object, planned).await?;
        if provisioned && run.plan.goal == purlin_model::plan::Goal::Repair {
            let text = "a repair runs no provisioners, so the next apply replaces this object";
            run.session.note(address, text);
        } else if provisioned {
            super::provisioners::after_create(run, self.entry).await?;
        }
        Ok(Status::Created)
    }

    /// Makes a placeholder, which a cycle's other members can refer to.
    pub(super) async fn precreate(&self, wanted: &Wanted) -> Step {
        let id = self.write.instance_id;
        let mut row = match self.run.ledger.resource(&self.entry.address) {
            None => self.new_row(wanted),
            Some(row) if row.current.instance_id != id => {
                self.begin_replacement(row, id, Order::CreateFirst, wanted)
                    .await?
            }

            Some(mut row) => {
                self.settings.resume_create(&mut row.current, wanted);
                row
            }
        };
        if row.current.object().is_some() {
            return Ok(self.run.ledger.put(self.entry, row).await?);
        }
        let stub = match self.call(&mut row, wanted, Extent::Placeholder, None).await {
            Ok(stub) => stub,
            Err(refusal) => self.unmarked_predecessor(&row).await.ok_or(refusal)?,
        };
        self.save_unfinished(row, stub).await
    }

    /// The row's old object, if it stands where the new one goes and lacks our mark, as one that was
    /// only linked does. A provider takes it for foreign and refuses a placeholder, so it serves as one.
    async fn unmarked_predecessor(&self, row: &ResourceRow) -> Option<Object> {
        let creation = row.current.creation()?;
        if row.chain.is_empty() || creation.partial.is_some() || creation.calls != Calls::Answered {
            return None;
        }
        let endpoint = self.endpoint(row.current.instance_id).ok()?;
        match search::probe(&endpoint, &row.current.declared.inputs).await {
            Ok(Finding::Found {
                object,
                owned: false,
                ..
            }) if is_predecessor(&endpoint, row, &object) => Some(object),
            _ => None,
        }
    }

    /// Creates the object without its bindings, and leaves the create open for them.
    pub(super) async fn create_unbound(&self, wanted: &Wanted) -> Step {
        let mut row = self.run.resource_row(self.entry)?;
        let unbound = Wanted {
            inputs: wanted.inputs.clone(),
            bindings: Default::default(),
        };
        let object = self
            .call(&mut row, &unbound, Extent::WithoutBindings, None)
            .await?;
        self.save_unfinished(row, object).await
    }

    async fn save_unfinished(&self, mut row: ResourceRow, object: Object) -> Step {
        let creation = creation_of(&mut row.current);
        creation.partial = Some(object);
        creation.calls = Calls::Answered;

        Ok(self.run.ledger.put(self.entry, row).await?)
    }

    /// Makes the object, and makes it again if another address's delete may have hit it meanwhile.
    async fn call(
        &self,
        row: &mut ResourceRow,
        wanted: &Wanted,
        extent: Extent,
        planned: Option<&Planned>,
    ) -> Step<Object> {
        let (run, entry) = (self.run, self.entry);
        loop {
            let began = run.contests.now();
            let object = self.call_once(row, wanted, extent, planned).await?;
            let identity = row.current.origin.identity(&object);
            let Some(identity) = identity.filter(|id| self.rivals(id).next().is_some()) else {
                return Ok(object);
            };
            let turn = run.contests.turn(&identity).await;
            let overtaken = turn.deleted_since(began);
            let creation = creation_of(&mut row.current);
            creation.partial = Some(object.clone());
            // A service would answer the same key from memory, and make nothing.
            creation.attempt.take_if(|_| overtaken);
            // Once this is durable, any later delete sees a holder and leaves the object alone.
            run.ledger.put(entry, row.clone()).await?;
            if !overtaken {
                return Ok(object);
            }
        }
    }

    /// The other addresses that had this object on record when the run began.
    fn rivals(&self, identity: &Identity) -> impl Iterator<Item = &Address> {
        let holders = self.run.on_record.get(identity).into_iter().flatten();
        holders.filter(|holder| **holder != self.entry.address)
    }

    async fn call_once(
        &self,
        row: &mut ResourceRow,
        wanted: &Wanted,
        extent: Extent,
        planned: Option<&Planned>,
    ) -> Step<Object> {
        let (run, entry) = (self.run, self.entry);
        let endpoint = self.endpoint(row.current.instance_id)?;
        // The slot comes first, so that a crash leaves no more creates in doubt than were running.
        let slot = endpoint.slot().await?;
        // An object that is there before the first call is only taken over.
        if row.current.object().is_none() {
            row.current.hooks = Some(Default::default());
        }
        let creation = creation_of(&mut row.current);
        let earlier_calls = creation.calls;
        let attempt = transition::begin_create_call(creation, extent, run.session.new_id());
        run.ledger.put(entry, row.clone()).await?;
        let changed = match extent {
            Extent::Placeholder => {
                run.status(entry, Status::PreCreating);
                endpoint.precreate(slot, attempt, wanted.desired()).await
            }
            Extent::Whole | Extent::WithoutBindings => {
                run.status(
                    entry,
                    match self.is_replacement(row) {
                        true => Status::CreatingReplacement,
                        false => Status::Creating,
                    },
                );
                let request = Reconcile {
                    desired: wanted.desired(),
                    old_inputs: None,
                    object: row.current.object(),
                    planned,
                    ignored: self.ignored_by_provider,
                };
                endpoint.reconcile(slot, attempt, request, true).await
            }
        };
        match changed {
            Changed::Done(object) => Ok(object),
            Changed::Failed {
                errors,
                partial,
                answered,
            } => {
                let abandoned =
                    endpoint.traits().abandons_failed_work && row.current.object().is_none();
                let left_nothing =
                    answered && partial.is_none() && earlier_calls != Calls::Unanswered;
                if abandoned && left_nothing && row.chain.is_empty() {
                    run.ledger.remove(entry).await?;
                } else if answered || partial.is_some() {
                    row.current.tainted |= abandoned && partial.is_some();
                    let creation = creation_of(&mut row.current);
                    creation.partial = partial.or(creation.partial.take());
                    // This answer says nothing about an earlier call that got none.
                    creation.calls = earlier_calls.max(Calls::Answered);
                    run.ledger.put(entry, row.clone()).await?;
                }
                Err(errors.into())
            }
        }
    }

    fn is_replacement(&self, row: &ResourceRow) -> bool {
        !row.chain.is_empty() || matches!(self.entry.work, Work::Replace(_))
    }

    async fn look_before_creating(&self, row: &mut ResourceRow, wanted: &Wanted) -> Step {
        let endpoint = self.endpoint(row.current.instance_id)?;
        let cleared = self.run.cleared.borrow_mut().remove(&self.entry.address);
        let in_doubt = row.current.creation().is_some_and(Creation::is_in_doubt);
        let futile = !endpoint.traits().read || (endpoint.traits().unmarked && !in_doubt);
        if cleared || self.write.probed || row.no_probe || futile {
            return Ok(());
        }
        if self.is_replacement(row) {
            if let Some(object) = self.check_place(row, wanted).await? {
                row.current.set_object(object);
            }
            return Ok(());
        }
        // Written first, without attributes, so that a refusal never stores a foreign object's.
        if self.run.session.context.interrupt.is_stopped() {
            return Err(crate::session::Fault::Interrupted.into());
        }
        self.run.ledger.put(self.entry, row.clone()).await?;
        let finding = search::locate(&endpoint, row, &row.current).await?;
        let creation = creation_of(&mut row.current);
        match finding {
            Finding::Absent => creation.calls = Calls::None,
            Finding::Found { object, owned, .. } => {
                self.may_take(&endpoint, &object, wanted, owned).await?;
                creation.partial = Some(object);
            }
            Finding::CannotTell
                if creation.is_in_doubt() && endpoint.traits().create_not_repeatable =>
            {
                let question = search::question(&endpoint, row, &row.current, Choice::Recreate);
                return Err(Halt::Asked(question.await?));
            }
            Finding::CannotTell => {}
        }
        Ok(())
    }

    /// Checks the place of a replacement. An object marked as ours is probably the old generation's,
    /// and is not kept. One without the mark is returned if it may be taken over, since a provider
    /// overwrites such an object only when it is handed it.
    async fn check_place(&self, row: &ResourceRow, wanted: &Wanted) -> Fallible<Option<Object>> {
        if row.no_probe {
            return Ok(None);
        }
        let endpoint = self.endpoint(row.current.instance_id)?;
        let Finding::Found {
            object,
            owned: false,
            ..
        } = search::probe(&endpoint, &wanted.inputs).await?
        else {
            return Ok(None);
        };
        if !is_predecessor(&endpoint, row, &object) {
            let generations = row.generations();
            let as_former =
                search::under_former_addresses(&endpoint, &wanted.inputs, generations).await?;
            self.may_take(&endpoint, &object, wanted, as_former.is_some())
                .await?;
            let note = "its replacement takes over an object that already exists";
            self.run.session.note(&self.entry.address, note);
        }
        Ok(Some(object))
    }

    /// Another row's object may be taken only if that row is certain to give it up.
    async fn may_take(
        &self,
        endpoint: &Endpoint<'_>,
        object: &Object,
        wanted: &Wanted,
        owned: bool,
    ) -> Fallible<()> {
        let identity = endpoint.target.origin.identity(object);
        let rivals = Vec::from_iter(identity.iter().flat_map(|identity| self.rivals(identity)));
        let leaves = |rival| {
            let held = self
                .run
                .ledger
                .row(rival)
                .and_then(|row| row.held_identity());
            self.run
                .entry(rival)
                .is_some_and(|entry| match &entry.work {
                    Work::Replace(write) if !write.provisional => true,
                    _ => entry.is_removal() || (entry.may_end_any() && held != identity),
                })
        };
        match rivals.iter().find(|rival| !leaves(rival)) {
            Some(holder) => Err(endpoint
                .error(holders::linked_twice(&self.entry.address, holder))
                .into()),
            None if owned || self.write.adopt || !rivals.is_empty() => Ok(()),
            None => {
                let (session, inputs) = (self.run.session, &wanted.inputs);
                Err(search::owned_by_someone_else(session, endpoint, object, inputs).await)
            }
        }
    }
}

fn is_predecessor(endpoint: &Endpoint<'_>, row: &ResourceRow, object: &Object) -> bool {
    let identity = endpoint.target.origin.identity(object);
    identity.is_some() && row.chain.iter().any(|old| old.identity() == identity)
}

fn creation_of(generation: &mut Generation) -> &mut Creation {
    let creation = generation.creation_mut();
    creation.expect("only a generation that is being created gets a create call")
}
