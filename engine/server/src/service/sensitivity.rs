//! Hides what a provider has come to call sensitive since it wrote a row.

use std::collections::BTreeMap;

use purlin_model::object::Object;
use purlin_model::provider::Providers;
use purlin_model::row::{Generation, Row};
use purlin_model::{BlockKind, Diagnostic, KnownValue, Schema, Value};
use purlin_proto::v1 as pb;

use super::Engine;
use crate::wire::request;

/// State can be read without its providers, so a row whose provider does not start keeps the marks
/// that it has.
pub async fn mark(
    engine: &Engine,
    scope: Option<pb::Scope>,
    rows: Vec<&mut Row>,
) -> Result<(), Diagnostic> {
    let mut grouped: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for row in rows {
        let Row::Resource(row) = row else { continue };
        for generation in row.generations_mut() {
            let origin = &generation.origin;
            let types = grouped.entry(origin.provider.source.clone()).or_default();
            let of_type = types.entry(origin.type_name.clone()).or_default();
            of_type.push(generation);
        }
    }
    grouped.retain(|source, _| !source.is_built_in());
    let session = engine.host.session(request::scope(scope)?.caller);
    for (source, types) in grouped {
        let Ok(provider) = session.open(&source).await else {
            continue;
        };
        for (name, generations) in types {
            if let Ok(Some(of_type)) = provider.schema(BlockKind::Resource, &name).await {
                (generations.into_iter()).for_each(|each| mark_generation(&of_type.schema, each));
            }
        }
    }
    session.close().await;
    Ok(())
}

fn mark_generation(schema: &Schema, generation: &mut Generation) {
    let marked = |value: &Value| KnownValue::omitting_unknowns(&schema.mark_stored(value));
    generation.declared.inputs = marked(&generation.declared.inputs);
    if let Some(object) = generation.object().cloned() {
        let attributes = marked(&object.attributes);
        generation.set_object(Object {
            attributes,
            ..object
        });
    }
}
