//! The calls to a provider. Secrets go in here, and what comes back is held to the schema.

use purlin_model::event::Event;
use purlin_model::object::Object;
use purlin_model::provider::{
    Call, Comparison, Converted, Deletion, Desired, Diff, Finding, Imported, Instance, Lease,
    Query, Reconcile, Reply, Stored, Subject,
};
use purlin_model::row::{Attempt, Generation, Origin};
use purlin_model::schema::Traits;
use purlin_model::{Address, Diagnostic, Diagnostics, InstanceId, KnownValue, Path, Value};

use super::calling::{CHANGE_TIMEOUT, LOOK_TIMEOUT};
use super::secrets::Unsealed;
use super::{Fallible, Session, Slot, Target, conform};

/// A provider, as seen by one generation of one resource.
pub(crate) struct Endpoint<'a> {
    pub(super) session: &'a Session<'a>,
    pub target: Target,
    pub address: &'a Address,
    pub(super) instance_id: Option<InstanceId>,
}

/// How `precreate` or `reconcile` ended.
pub(crate) enum Changed {
    Done(Object),
    Failed {
        errors: Diagnostics,
        partial: Option<Object>,
        answered: bool,
    },
}

impl<'a> Endpoint<'a> {
    pub(super) fn new(
        session: &'a Session<'a>,
        target: Target,
        address: &'a Address,
        instance_id: Option<InstanceId>,
    ) -> Self {
        Self {
            session,
            target,
            address,
            instance_id,
        }
    }

    /// The same generation, under another address.
    pub fn under<'e>(&'e self, address: &'e Address) -> Endpoint<'e> {
        Endpoint::new(self.session, self.target.clone(), address, self.instance_id)
    }

    pub fn traits(&self) -> &Traits {
        &self.target.schema.traits
    }

    pub async fn read(&self, query: Query<'_>) -> Fallible<Finding> {
        if !(self.traits().read || (self.traits().read_by_locator && query.locator.is_some())) {
            return Ok(Finding::CannotTell);
        }
        let sent = self.unseal(query.inputs);
        let inputs = &sent.inputs;
        let call = self
            .instance()
            .read(self.subject(), Query { inputs, ..query });
        let mut reply = self.look("read", call).await?;
        reply.diagnostics = reply.diagnostics.confined();
        let schema = &self.target.schema;
        let mut finding = self.checked(reply, |mut finding, errors| {
            if let Finding::Found {
                object,
                observed_inputs,
                ..
            } = &mut finding
            {
                *object = conform::object(schema, sent.scrub_object(object.clone()), errors);
                *observed_inputs = observed_inputs.as_ref().map(|seen| {
                    let seen = conform::known(schema, &sent.scrub_attributes(seen), errors);
                    let whole = purlin_model::object::overlay(query.inputs, &seen);
                    let storable = schema.schema.without_write_only(&whole);
                    (self.session.directory).as_sent(&schema.traits, query.inputs, storable)
                });
            }
            finding
        })?;
        self.veil(query, &mut finding).await?;
        Ok(finding)
    }

    pub async fn diff(&self, comparison: Comparison<'_>) -> Fallible<Diff> {
        let sent = self.unseal(comparison.new.inputs);
        let new = Desired {
            inputs: &sent.inputs,
            ..comparison.new
        };
        let call = self
            .instance()
            .diff(self.subject(), Comparison { new, ..comparison });
        let reply = self.look("diff", call).await?;
        self.checked(reply, |mut diff, errors| {
            if let Some(planned) = &mut diff.planned {
                let schema = &self.target.schema;
                let attributes = sent.scrub_attributes(&planned.attributes);
                planned.attributes = conform::attributes(schema, &attributes, errors);
                planned.private = sent.scrub_private(std::mem::take(&mut planned.private));
            }
            diff
        })
    }

    pub async fn diff_delete(&self, inputs: &Value, object: &Object) -> Fallible<()> {
        let call = self.instance().diff_delete(self.subject(), inputs, object);
        self.checked(self.look("diff", call).await?, |(), _| ())
    }

    /// A failure is laid at the door of the input `ref_input`.
    pub async fn resolve_ref(
        &self,
        clone_url: &Value,
        git_ref: Option<&str>,
        ref_input: &str,
    ) -> Fallible<String> {
        let call = self
            .instance()
            .resolve_ref(self.subject(), clone_url, git_ref);
        let mut reply = self.look("resolve_ref", call).await?;
        for diagnostic in reply.diagnostics.iter_mut() {
            diagnostic.is_problem = true;
            diagnostic
                .path
                .get_or_insert_with(|| Path::attribute(ref_input));
        }
        self.checked(reply, |revision, _| revision)
    }

    /// Brings what a generation stored under an older schema, or another type, to this type.
    pub async fn convert(
        &self,
        from: &Origin,
        inputs: &Value,
        object: Option<&Object>,
        same_type: bool,
    ) -> Fallible<(KnownValue, Option<Object>)> {
        // An object moves only once it is in its former type's present schema.
        let dynamic_parts = match same_type {
            true => from.dynamic_parts.clone(),
            false => {
                let former = self.session.stored_schema(self.address, from).await?;
                Some(crate::statefile::stored_type(&former.schema))
            }
        };
        let stored = Stored {
            schema_version: from.schema_version,
            dynamic_parts: dynamic_parts.as_ref(),
            inputs,
            object,
        };
        let (instance, subject) = (self.instance(), self.subject());
        let former = (&from.provider.source, &*from.type_name);
        let reply = match same_type {
            true => {
                self.look("upgrade", instance.upgrade(subject, stored))
                    .await?
            }
            false => {
                let call = instance.move_from(subject, former, stored);
                self.look("move", call).await?
            }
        };
        self.checked(reply, |converted, errors| {
            conform::converted(&self.target.schema, stored, converted, errors)
        })
    }

    /// The inputs and the object that a state file's attributes amount to.
    pub async fn import(&self, imported: Imported<'_>) -> Fallible<(KnownValue, Object)> {
        let call = self.instance().import(self.subject(), imported);
        let reply = self.look("import", call).await?;
        let schema = &self.target.schema;
        let both = self.checked(reply, |converted: Converted, errors| {
            let inputs = conform::refit(&schema.schema, &converted.inputs?);
            let inputs = conform::known(schema, &inputs, errors);
            Some((inputs, conform::object(schema, converted.object?, errors)))
        })?;
        let lacking = || conform::invalid_reply(schema, "It lacks the inputs or the state.");
        Ok(both.ok_or_else(|| self.error(lacking()))?)
    }

    pub async fn precreate(
        &self,
        slot: Slot<'_>,
        attempt: Attempt,
        desired: Desired<'_>,
    ) -> Changed {
        let (notes, sent) = (self.notes(), self.unseal(desired.inputs));
        let desired = Desired {
            inputs: &sent.inputs,
            ..desired
        };
        let call = self
            .instance()
            .precreate(self.call(Some(attempt), &notes), desired);
        self.changed(
            self.send(slot, "precreate", CHANGE_TIMEOUT, call).await,
            None,
            &sent,
        )
    }

    pub async fn reconcile(
        &self,
        slot: Slot<'_>,
        attempt: Attempt,
        request: Reconcile<'_>,
        is_create: bool,
    ) -> Changed {
        let (notes, sent) = (self.notes(), self.unseal(request.desired.inputs));
        let desired = Desired {
            inputs: &sent.inputs,
            ..request.desired
        };
        let request = Reconcile { desired, ..request };
        let call = self
            .instance()
            .reconcile(self.call(Some(attempt), &notes), request);
        let operation = if is_create { "create" } else { "update" };
        self.changed(
            self.send(slot, operation, CHANGE_TIMEOUT, call).await,
            request.object,
            &sent,
        )
    }

    pub async fn delete(
        &self,
        slot: Slot<'_>,
        attempt: Attempt,
        generation: &Generation,
        object: &Object,
    ) -> Fallible<Deletion> {
        let notes = self.notes();
        let inputs = &generation.declared.inputs;
        let call = self
            .instance()
            .delete(self.call(Some(attempt), &notes), inputs, object);
        let reply = self.send(slot, "delete", CHANGE_TIMEOUT, call).await;
        self.checked(reply, |deletion, _| deletion)
    }

    /// Runs a task or action, or without an attempt reads a data source.
    pub async fn invoke(
        &self,
        slot: Slot<'_>,
        attempt: Option<Attempt>,
        inputs: &Value,
    ) -> Fallible<KnownValue> {
        let (notes, sent) = (self.notes(), self.unseal(inputs));
        let call = self
            .instance()
            .invoke(self.call(attempt, &notes), &sent.inputs);
        let default = attempt.map_or(LOOK_TIMEOUT, |_| CHANGE_TIMEOUT);
        let reply = self.send(slot, "invoke", default, call).await;
        let schema = &self.target.schema;
        self.checked(reply, |output, errors| {
            conform::known(schema, &sent.scrub_attributes(&output), errors)
        })
    }

    /// Opens an ephemeral resource. `hold` gets its lease even if its attributes are faulty.
    pub async fn open(&self, inputs: &Value, hold: impl FnOnce(Lease)) -> Fallible<Value> {
        let sent = self.unseal(&self.session.stamp(inputs).map_err(|e| self.error(e))?);
        let call = self.instance().open(self.subject(), &sent.inputs);
        self.checked(
            self.look("open", call).await?,
            |(attributes, lease), errors| {
                hold(lease);
                conform::known(&self.target.schema, &attributes.unmarked_deep(), errors).into()
            },
        )
    }

    /// This and [`Self::close`] take no slot, so that neither a busy run nor a stopped one skips them.
    pub async fn renew(&self, lease: &Lease) -> Fallible<Lease> {
        let call = self.instance().renew(self.subject(), lease);
        self.checked(self.timed("renew", LOOK_TIMEOUT, call).await, |lease, _| {
            lease
        })
    }

    pub async fn close(&self, lease: &Lease) -> Fallible<()> {
        let call = self.instance().close(self.subject(), lease);
        self.checked(self.timed("close", LOOK_TIMEOUT, call).await, |(), _| ())
    }

    pub fn error(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.session.blame(self.address, diagnostic)
    }

    fn unseal(&self, inputs: &Value) -> Unsealed<'a> {
        let Target {
            origin,
            schema,
            connection,
        } = &self.target;
        let takes_secrets = || schema.schema.has_write_only();
        (self.session.secrets()).unseal(
            inputs,
            &origin.provider.config,
            &connection.secrets,
            takes_secrets,
        )
    }

    pub(super) fn instance(&self) -> &dyn Instance {
        &*self.target.connection.instance
    }

    fn subject(&self) -> Subject<'_> {
        Subject {
            stage: self.session.stage,
            address: self.address,
            kind: self.target.schema.kind,
            type_name: &self.target.origin.type_name,
            instance_id: self.instance_id,
            mode: self.target.origin.mode,
            provider_meta: (self.session.config).provider_meta(
                &self.address.resource.module,
                &self.target.origin.provider.source,
            ),
        }
    }

    fn call<'c>(
        &'c self,
        attempt: Option<Attempt>,
        notes: &'c (dyn Fn(String) + Send + Sync),
    ) -> Call<'c> {
        Call {
            subject: self.subject(),
            attempt: attempt.map(|attempt| (self.session.context.run_id, attempt)),
            notes,
        }
    }

    fn notes(&self) -> impl Fn(String) + Send + Sync {
        let (events, address) = (&self.session.context.events, self.address);
        let secrets = self.session.secrets();
        move |text| {
            let (address, text) = (address.clone(), secrets.mask(text));
            events.emit(Event::Note { address, text });
        }
    }

    fn changed(
        &self,
        reply: Reply<Object>,
        before: Option<&Object>,
        sent: &Unsealed<'_>,
    ) -> Changed {
        // A success without an object says nothing about what now exists.
        let answered = reply.answered && (reply.value.is_some() || reply.diagnostics.has_errors());
        let schema = &self.target.schema;
        match self.unpack(reply, |made, errors| {
            conform::changed(schema, sent.scrub_object(made), before, errors)
        }) {
            (Some(object), errors) if errors.is_empty() => Changed::Done(object),
            (partial, errors) => Changed::Failed {
                errors,
                partial,
                answered,
            },
        }
    }
}
