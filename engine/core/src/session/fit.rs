//! Holds what an earlier release of a provider stored to the schema of the present one.
//!
//! A value that the schema has no place for would be dropped, and its successor would get a default.
//! If it says where the object is, the provider would then change or delete another.

use purlin_model::row::{Generation, ProviderRecord};
use purlin_model::schema::TypeSchema;
use purlin_model::{Address, Diagnostic, Kind, Schema, Type, Value};

use super::Session;
use super::conform::field_type;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Types {
    /// The value goes to the provider as it is.
    MustMatch,
    /// It is converted first, which fails if it cannot be.
    MayDiffer,
}

/// The first field that holds something which the schema has no place for, at any depth.
pub(crate) fn misfit<'v>(schema: &Schema, stored: &'v Value, types: Types) -> Option<&'v str> {
    let mut fields = stored.fields()?.iter();
    let found = fields.find(|(name, value)| !fits(value, field_type(schema, name).as_ref(), types));
    found.map(|(name, _)| name.as_str())
}

fn fits(value: &Value, place: Option<&Type>, types: Types) -> bool {
    let all_fit = |ty: Option<&Type>| value.children().all(|child| fits(child, ty, types));
    match (value.kind(), place) {
        (Kind::Null(_), _) | (_, Some(Type::Dynamic)) => true,
        (_, None) => value.length().is_some() && all_fit(None),
        (Kind::Bool(_), Some(Type::Bool))
        | (Kind::Number(_), Some(Type::Number))
        | (Kind::String(_), Some(Type::String)) => true,
        (Kind::List(..) | Kind::Set(..) | Kind::Tuple(_), Some(Type::List(ty) | Type::Set(ty)))
        | (Kind::Map(..) | Kind::Object(_), Some(Type::Map(ty))) => all_fit(Some(ty)),
        (Kind::Tuple(items), Some(Type::Tuple(places))) => {
            (items.iter().enumerate()).all(|(at, item)| fits(item, places.get(at), types))
        }
        (Kind::Map(_, fields) | Kind::Object(fields), Some(Type::Object(places))) => {
            (fields.iter()).all(|(name, field)| fits(field, places.get(name.as_str()), types))
        }
        _ => types == Types::MayDiffer,
    }
}

fn no_place(address: &Address, record: &ProviderRecord, what: String) -> Diagnostic {
    let source = &record.source;
    let summary = format!("this release of provider {source} has no place for {what} of {address}");
    Diagnostic::error("provider_schema_changed", summary)
}

impl Session<'_> {
    /// For a generation that is at its type's present schema version.
    pub fn require_fit(
        &self,
        address: &Address,
        schema: &TypeSchema,
        generation: &Generation,
    ) -> Result<(), Diagnostic> {
        if schema.traits.tolerates_stale_fields {
            return Ok(());
        }
        let inputs = (generation.prior().into_iter().chain([&generation.declared]))
            .map(|declared| &declared.inputs);
        let mut stored = inputs.chain(generation.object().map(|object| &object.attributes));
        let Some(name) = stored.find_map(|value| misfit(&schema.schema, value, Types::MustMatch))
        else {
            return Ok(());
        };
        let record = &generation.origin.provider;
        let error = no_place(address, record, format!("the stored `{name}`"))
            .with_detail(
                "It was renamed, removed or reshaped under the same schema version. Without it, \
                 the provider could take another object for this one.",
            )
            .with_help(format!(
                "Go back to the release that wrote it, version {:?}. The provider's author must \
                 raise the type's schema version, and convert the value in Upgrade.",
                record.version
            ));
        Err(self.blame(address, error))
    }

    /// Settings have no Upgrade, so only a `provider` block can restate them.
    pub(super) async fn require_settings_fit(
        &self,
        address: &Address,
        record: &ProviderRecord,
    ) -> Result<(), purlin_model::Diagnostics> {
        let provider = self.provider(&record.source).await?;
        let schema = &provider.description().config;
        let Some(name) = misfit(schema, &record.config, Types::MustMatch) else {
            return Ok(());
        };
        let error = no_place(address, record, format!("the remembered setting `{name}`"))
            .with_detail("Without it, the provider could reach another account.")
            .with_help(format!(
                "Put the block of provider {} back, as this release spells it, until the object \
                 is deleted.",
                record.address
            ));
        Err(error.about(address).into())
    }
}

#[cfg(test)]
mod tests {
    use purlin_model::Presence;

    use super::*;

    #[test]
    fn only_a_value_that_would_be_lost_or_misread_is_a_misfit() {
        let rule = Type::object([("port".to_owned(), Type::Number)]);
        let schema = Schema::of([
            ("name", Type::String, Presence::Optional),
            ("rules", Type::list(rule), Presence::Optional),
        ]);
        let rules = |name: &str, value| Value::tuple([Value::object([(name, value)])]);
        for (name, value, if_sent, if_converted) in [
            ("name", "a".into(), true, true),
            ("name", 1.into(), false, true),
            ("title", "a".into(), false, false),
            ("title", Value::null(Type::String), true, true),
            ("title", Value::tuple([]), true, true),
            ("rules", rules("port", 1.into()), true, true),
            ("rules", rules("number", 1.into()), false, false),
            (
                "rules",
                rules("number", Value::null(Type::Number)),
                true,
                true,
            ),
        ] {
            let stored = Value::object([(name, value)]);
            let fits = |types| misfit(&schema, &stored, types).is_none();
            let found = (fits(Types::MustMatch), fits(Types::MayDiffer));
            assert_eq!(found, (if_sent, if_converted), "{stored}");
        }
    }
}
