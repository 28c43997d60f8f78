//! Keeps what a row knows to be sensitive hidden when its object is read for another row. A provider
//! sees only the object and the reader's inputs, so it cannot know.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_model::object::Object;
use purlin_model::provider::{Finding, Query};
use purlin_model::row::{Generation, Origin, Row};
use purlin_model::{Address, KnownValue, Marks, Value};

use super::{Endpoint, Fallible, Session};

/// A type, and the best name that an object of it has. Two objects that share one by chance only
/// hide more than they need.
type Name = (Arc<str>, String);

/// The recorded values of the stage's objects that have a sensitive part, with their addresses.
#[derive(Default)]
pub(super) struct SensitiveObjects(RefCell<BTreeMap<Name, Vec<(Address, Value)>>>);

fn name_of(origin: &Origin, object: &Object) -> Option<Name> {
    let id = || object.attributes.attribute("id")?.as_str();
    let name = object.physical_id.as_deref().or_else(id)?;
    Some((origin.type_name.clone(), name.to_owned()))
}

fn sensitive_value(generation: &Generation) -> Option<Value> {
    let prior = generation.prior().map(|prior| &prior.inputs);
    let parts = [
        &generation.declared.inputs,
        &generation.object()?.attributes,
    ];
    let mut parts = parts.into_iter().chain(prior);
    (parts.any(|part| part.deep_marks().sensitive)).then(|| generation.value())
}

impl Session<'_> {
    /// Comes before any read.
    pub fn note_sensitive<'r>(&self, rows: impl IntoIterator<Item = (&'r Address, &'r Row)>) {
        let mut known = self.sensitive.0.borrow_mut();
        for (address, row) in rows {
            for generation in row.generations() {
                if let Some(value) = sensitive_value(generation)
                    && let Some(name) =
                        (generation.object()).and_then(|o| name_of(&generation.origin, o))
                {
                    known
                        .entry(name)
                        .or_default()
                        .push((address.clone(), value));
                }
            }
        }
    }
}

impl Endpoint<'_> {
    /// Marks what was found as each row that has the object, in any stage, marks it.
    pub(super) async fn veil(&self, query: Query<'_>, finding: &mut Finding) -> Fallible<()> {
        let Finding::Found {
            object,
            observed_inputs,
            ..
        } = finding
        else {
            return Ok(());
        };
        let is_as_recorded = query
            .object
            .is_some_and(|own| own.attributes.same_as(&object.attributes))
            && observed_inputs
                .as_ref()
                .is_none_or(|seen| seen.same_as(query.inputs));
        if is_as_recorded {
            return Ok(());
        }
        for (is_own, recorded) in self.records_of(object).await? {
            if let Some(seen) = observed_inputs {
                *seen = seen.with_marks_from(&recorded);
            }
            if is_own {
                continue;
            }
            let attributes = object.attributes.with_marks_from(&recorded);
            object.attributes = KnownValue::omitting_unknowns(&attributes);
            // The other row may have put its secret there by way of another argument.
            if let Some(seen) = observed_inputs {
                *seen = seen.map_children(|step, part| {
                    let is_news = !part.is_null()
                        && recorded.child(&step).is_none_or(Value::is_null)
                        && query
                            .inputs
                            .child(&step)
                            .is_none_or(|asked| !asked.same_as(part));
                    match is_news {
                        true => part.clone().with_marks(Marks::SENSITIVE),
                        false => part.clone(),
                    }
                });
            }
        }
        Ok(())
    }

    /// Those with a sensitive part, each with whether it is this address's own.
    async fn records_of(&self, object: &Object) -> Fallible<Vec<(bool, Value)>> {
        let (session, origin) = (self.session, &self.target.origin);
        let here = name_of(origin, object)
            .and_then(|name| session.sensitive.0.borrow().get(&name).cloned());
        let here = here.into_iter().flatten();
        let mut records = Vec::from_iter(here.map(|(at, value)| (at == *self.address, value)));
        let Some(identity) = origin.identity(object) else {
            return Ok(records);
        };
        let store = &session.context.store;
        for holder in store.holders(&identity).await? {
            if holder.stage != *session.stage
                && let Some(stored) = store.row(&holder.stage, &holder.address).await?
            {
                let value = stored.row.generations().next().and_then(sensitive_value);
                records.extend(value.map(|value| (false, value)));
            }
        }
        Ok(records)
    }
}
