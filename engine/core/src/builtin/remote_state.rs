//! `data "terraform_remote_state"`: the outputs in a state file that a backend holds.

use purlin_model::object::overlay;
use purlin_model::schema::{Traits, TypeSchema};
use purlin_model::store::Store;
use purlin_model::{BlockKind, Diagnostic, Path, Presence, Schema, Type, Value, imported_stages};

use crate::statefile::StateFile;
use crate::{Backends, migration};

pub(super) fn schema() -> TypeSchema {
    TypeSchema {
        kind: BlockKind::Data,
        name: "terraform_remote_state".to_owned(),
        schema: Schema::of([
            ("backend", Type::String, Presence::Required),
            ("config", Type::Dynamic, Presence::Optional),
            ("defaults", Type::Dynamic, Presence::Optional),
            ("outputs", Type::Dynamic, Presence::Computed),
            ("workspace", Type::String, Presence::Optional),
        ]),
        version: 0,
        traits: Traits::default(),
    }
}

/// Also gives a warning, if the state is no longer the one that is applied.
pub(super) async fn read(
    backends: &dyn Backends,
    store: &dyn Store,
    inputs: &Value,
) -> Result<(Value, Option<Diagnostic>), Diagnostic> {
    let null = Value::null(Type::Dynamic);
    let input = |name| inputs.attribute(name).unwrap_or(&null);
    let invalid = |name: &str, rule: &str| {
        let error = Diagnostic::error("invalid_value", format!("`{name}` {rule}"));
        Err(error.with_path(Path::attribute(name)))
    };
    let (backend, defaults) = (input("backend"), input("defaults"));
    if !defaults.is_null() && defaults.fields().is_none() {
        return invalid("defaults", "must be an object");
    } else if backend.marks().sensitive {
        return invalid("backend", "cannot be sensitive");
    }
    let (backend, workspace) = (
        backend.as_str().unwrap_or_default(),
        input("workspace").as_str(),
    );
    let Some(content) = backends.fetch(backend, input("config"), workspace).await? else {
        let summary = format!("the {backend} backend has no state there");
        return Err(Diagnostic::error("remote_state_not_found", summary)
            .with_help("Check `config` and `workspace`, and apply that stack first."));
    };
    let stored =
        StateFile::read(&content).and_then(|file| Ok((file.output_values()?, file.lineage)));
    let (stored, lineage) = stored.map_err(|error| match error.code.as_str() {
        "invalid_state" => error.with_help("Check that `config` leads to a state file."),
        _ => error,
    })?;
    let fallbacks = defaults.fields().into_iter().flatten();
    let fallbacks =
        fallbacks.map(|(name, v)| (name.clone(), v.clone().with_marks(defaults.marks())));
    // As in OpenTofu, an output that was sensitive there is not sensitive here.
    let stored = stored
        .into_iter()
        .map(|(name, value)| (name.into(), value.unmarked_deep()));
    let outputs = Value::object(fallbacks.chain(stored));
    let has_moved = migration::is_imported(store, &lineage).await?
        || (backend == "local"
            && is_listed_as_imported(backends, input("config"), workspace).await);
    let outputs = Value::object([("outputs".to_owned(), outputs)]);
    Ok((outputs, has_moved.then(moved)))
}

/// Whether the folder that a local state file is in says that Purlin has imported it.
async fn is_listed_as_imported(
    backends: &dyn Backends,
    config: &Value,
    workspace: Option<&str>,
) -> bool {
    let setting = |name| config.attribute(name).and_then(Value::as_str);
    let (place, workspace) = match workspace.filter(|name| *name != "default") {
        Some(name) => (setting("workspace_dir"), name),
        None => (setting("path"), "default"),
    };
    let Some(place) = place.map(std::path::Path::new) else {
        return false;
    };
    let (folder, stage) = match (place.parent(), place.ancestors().nth(2)) {
        (Some(own), Some(all)) if all.ends_with("terraform.tfstate.d") => {
            (all, own.file_name().and_then(|name| name.to_str()))
        }
        _ => (place, Some(workspace)),
    };
    let list = folder.with_file_name(imported_stages::FILE);
    let config = Value::object([("path", Value::from(&*list.to_string_lossy()))]);
    let content = backends.fetch("local", &config, None).await.ok().flatten();
    let text = content.and_then(|bytes| purlin_lang::decode_text(&bytes).ok());
    text.is_some_and(|text| imported_stages::names(&text).any(|name| Some(name) == stage))
}

fn moved() -> Diagnostic {
    let summary = "this state has been imported into Purlin, whose applies do not update it";
    Diagnostic::warning("remote_state_moved", summary)
        .with_help("Read that stack with `data \"purlin_stack\"` instead.")
}

/// In a sandbox, the outputs that a mock gives, over the block's own `defaults`.
pub(super) fn fake(mock: Option<&Value>, inputs: &Value) -> Result<Value, Diagnostic> {
    let sources = [
        inputs.attribute("defaults"),
        mock.and_then(|mock| mock.attribute("outputs")),
    ];
    let sources = sources
        .into_iter()
        .flatten()
        .filter(|source| source.fields().is_some());
    let outputs = sources.fold(None, |all: Option<Value>, more| {
        Some(overlay(&all.unwrap_or_else(Value::empty_object), more))
    });
    let outputs = outputs.ok_or_else(|| {
        Diagnostic::error("missing_fake", "a sandbox reads no remote state, and has no outputs for this one")
            .with_help(r#"Give it `outputs` in a mock_data or override_data block of mock_provider "terraform"."#)
    })?;
    Ok(Value::object([("outputs".to_owned(), outputs)]))
}
