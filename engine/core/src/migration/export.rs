//! Writes a stage as a state file. Whatever the format cannot hold is named, never just dropped.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use purlin_model::object::{Locator, Object, overlay};
use purlin_model::row::{Calls, Generation, ResourceRow, Row};
use purlin_model::store::Snapshot;
use purlin_model::{
    Address, Diagnostic, Diagnostics, InstanceKey, ProviderSource, StageId, Type, Value,
};
use serde_json::Value as Json;

use super::lineage;
use crate::session::{Session, name_some};
use crate::statefile::{self, Output, Resource, ResourceMode, StateFile, StoredProvider};
use crate::{Context, Source};

#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// By default, the one whose state was imported, and otherwise Terraform.
    pub reader: Option<Reader>,
    /// Leave out, with a warning, the objects that would be refused.
    pub partial: bool,
    /// Refuse to plan for the stage from now on, until a state is imported.
    pub retire: bool,
}

/// Each looks for providers in its own registry. OpenTofu also plans from Terraform's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    OpenTofu,
    Terraform,
}

/// Has no `Debug`, since the text holds secrets.
pub struct Export {
    pub text: String,
    pub warnings: Diagnostics,
}

/// Why something cannot be written as it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Native,
    InDoubt,
    OtherProvider,
    KeptOldObject,
    Infinite,
    Task,
    FailedCreate,
    Retained,
}

/// Uses providers only for their schemas, and needs no configuration.
pub async fn export(
    context: &Context,
    source: Source<'_>,
    stage: &StageId,
    options: ExportOptions,
) -> Result<Export, Diagnostics> {
    if options.retire && options.partial {
        let summary = "-retire cannot go with -partial: no tool could change what is left out";
        let help = "Destroy or `state rm` what the export refuses, then use -retire alone.";
        let error = Diagnostic::error("incompatible_options", summary);
        return Err(error.with_help(help).into());
    }
    let store = &*context.store;
    let Snapshot { rows, outputs } = store.snapshot(stage).await?;
    let history = store.history(stage).await?;
    let Some(first) = history.last() else {
        let summary = format!("stage {:?} has no state to export", stage.stage);
        let help = "Check the folder and the stage. `purlin workspace list` shows the stages.";
        return Err(Diagnostic::error("no_state", summary)
            .with_help(help)
            .into());
    };
    if let Some(running) = history.iter().find(|entry| entry.outcome.is_none()) {
        let summary = format!("run {} is changing stage {:?}", running.run.id, stage.stage);
        let error = Diagnostic::error("state_locked", summary);
        return Err(error.with_help("Export once that run has ended.").into());
    }
    let from_opentofu = (lineage::imported(store, stage).await?).is_some_and(|l| l.from_opentofu);
    let (variables, surroundings) = (BTreeMap::new(), source.surroundings(stage));
    let generations = rows.values().flat_map(|stored| stored.row.generations());
    let mut writer = Writer {
        session: &Session::new(context, source, stage, &variables, &surroundings),
        for_opentofu: (options.reader).map_or(from_opentofu, |reader| reader == Reader::OpenTofu),
        sources: generations.map(|g| &g.origin.provider.source).collect(),
        resources: Vec::new(),
        gaps: BTreeMap::new(),
    };
    let mut rows = Vec::from_iter(&rows);
    rows.sort_by(|(a, _), (b, _)| a.listing_order(b));
    let together = |(a, _): &(&Address, _), (b, _): &(&Address, _)| {
        a.resource == b.resource && a.module() == b.module()
    };
    for block in rows.chunk_by(together) {
        (writer.block(block.iter().map(|(at, stored)| (*at, &stored.row)))).await?;
    }
    let outputs = outputs.iter().filter_map(|(name, value)| {
        let output = Output::of(value);
        if output.is_none() {
            writer.note(Gap::Infinite, format!("output.{name}"));
        }
        Some((name.clone(), output?))
    });
    let outputs = outputs.collect();

    let gaps = writer.gaps.into_iter();
    let warnings = Diagnostics::from_iter(gaps.map(|(gap, names)| gap.explain(names, options)));
    if warnings.has_errors() {
        return Err(warnings);
    }
    let lineage = lineage::exported(store, first).await?;
    let file = StateFile {
        version: statefile::VERSION,
        terraform_version: purlin_lang::language_version(),
        serial: lineage.serial,
        lineage: lineage.id,
        outputs,
        resources: writer.resources,
    };
    let text = serde_json::to_string_pretty(&file).expect("a state file always encodes") + "\n";
    if options.retire {
        lineage::retire(store, stage, &file.lineage).await?;
    }
    Ok(Export { text, warnings })
}

struct Writer<'a> {
    session: &'a Session<'a>,
    for_opentofu: bool,
    /// Of all the stage's rows.
    sources: BTreeSet<&'a ProviderSource>,
    resources: Vec<Resource>,
    gaps: BTreeMap<Gap, Vec<String>>,
}

impl Writer<'_> {
    fn note(&mut self, gap: Gap, name: impl ToString) {
        self.gaps.entry(gap).or_default().push(name.to_string());
    }

    /// The format gives a block one type and one `provider` block, and an instance one key of that.
    async fn block(
        &mut self,
        rows: impl Iterator<Item = (&Address, &Row)>,
    ) -> Result<(), Diagnostics> {
        let mut written: Vec<(&Address, StoredProvider, statefile::Object)> = Vec::new();
        for (address, row) in rows {
            let Some(row) = row.as_resource() else {
                self.note(Gap::Task, address);
                continue;
            };
            // The reader would delete a deposed object, even one that has no successor.
            let mut row = row.clone();
            row.call_off_replacement();
            let row = &row;
            if row.current.protection.retain {
                self.note(Gap::Retained, address);
            }
            for generation in row.generations() {
                let provider = self.provider_of(generation);
                let fits = written.last().is_none_or(|(at, other, _)| {
                    (&other.module, &other.source, &other.alias)
                        == (&provider.module, &provider.source, &provider.alias)
                        && (*at != address || other.key == provider.key)
                });
                let fits = fits && generation.origin.type_name == address.resource.type_name;
                let object = match exportable(row, generation) {
                    Ok(None) => continue,
                    Ok(Some(_)) if !fits => Err(Gap::OtherProvider),
                    Ok(Some(object)) => self.object(address, generation, object).await?,
                    Err(gap) => Err(gap),
                };
                let is_old = generation.instance_id != row.current.instance_id;
                match object {
                    Ok(mut object) => {
                        if is_old {
                            object.deposed = generation.instance_id.to_string()[..8].to_owned();
                        }
                        written.push((address, provider, object));
                    }
                    Err(gap) if is_old => self.note(gap, format!("an old object of {address}")),
                    Err(gap) => self.note(gap, address),
                }
            }
        }
        let Some((address, provider, _)) = written.first() else {
            return Ok(());
        };
        let keyed = written.iter().any(|(_, p, _)| p.key.is_some());
        self.resources.push(Resource {
            module: statefile::escaped(address.module()),
            mode: ResourceMode::Managed,
            r#type: address.resource.type_name.to_string(),
            name: address.resource.name.to_string(),
            provider: (!keyed).then(|| provider.to_string()),
            instances: Vec::from_iter(written.into_iter().map(|(_, provider, object)| {
                let provider = keyed.then(|| provider.to_string());
                statefile::Object { provider, ..object }
            })),
        });
        Ok(())
    }

    fn provider_of(&self, generation: &Generation) -> StoredProvider {
        let record = &generation.origin.provider;
        let twin = Some(record.source.on_terraform_registry());
        let twin = twin.filter(|twin| !self.for_opentofu && !self.sources.contains(twin));
        // A provider that has no block belongs to the root module, wherever it is used.
        let implied = record.address.alias.is_none()
            && self.session.config.provider(&record.address).is_none();
        StoredProvider {
            module: match implied && !has_settings(&record.config) {
                true => Default::default(),
                false => record.address.module.clone(),
            },
            source: twin.unwrap_or_else(|| record.source.clone()),
            alias: record.address.alias.clone(),
            key: record.address.key.clone(),
        }
    }

    async fn object(
        &self,
        address: &Address,
        generation: &Generation,
        object: &Object,
    ) -> Result<Result<statefile::Object, Gap>, Diagnostics> {
        let origin = &generation.origin;
        let present = self.session.stored_schema(address, origin).await?;
        let schema = &present.schema;
        // The reader decodes it by the version that the row names.
        let ty = match origin.schema_version == present.version {
            true => statefile::stored_type(schema),
            false => (origin.dynamic_parts.clone()).unwrap_or(Type::object([])),
        };
        let inputs = &generation.prior().unwrap_or(&generation.declared).inputs;
        let value = overlay(inputs, &object.attributes).unmarked_deep();
        let Some(attributes) = statefile::encode(&value, &ty) else {
            return Ok(Err(Gap::Infinite));
        };
        // A path that the reader would not find itself would have it plan an update.
        let marked = schema.mark_sensitive(&value.with_marks_from(inputs));
        let dependencies = generation.dependencies().flat_map(|used| &used.direct);
        let dependencies = BTreeSet::from_iter(dependencies.map(ToString::to_string));
        let private = &object.private.0;
        let identity = match &object.locator {
            Some(Locator::Identity(parts)) => statefile::encode(parts, &parts.ty()),
            _ => None,
        };
        Ok(Ok(statefile::Object {
            index_key: match &address.key {
                Some(InstanceKey::Index(index)) => Json::from(*index),
                Some(InstanceKey::Key(key)) => Json::from(&**key),
                None => Json::Null,
            },
            status: match generation.tainted || generation.creation().is_some() {
                true => statefile::TAINTED.to_owned(),
                false => String::new(),
            },
            schema_version: generation.origin.schema_version,
            attributes,
            sensitive_attributes: statefile::sensitive_paths(&marked),
            identity_schema_version: identity.is_some().then_some(object.identity_version),
            identity: identity.unwrap_or_default(),
            private: (!private.is_empty()).then(|| BASE64_STANDARD.encode(private)),
            dependencies: dependencies.into_iter().collect(),
            create_before_destroy: generation.protection.create_before_destroy,
            skip_destroy: generation.protection.retain,
            ..Default::default()
        }))
    }
}

/// Null stands for settings that the row does not remember.
fn has_settings(config: &Value) -> bool {
    let is_set = |value: &Value| !value.is_null() && value.length() != Some(0);
    config.is_null() || config.children().any(is_set)
}

/// `None` if there is no object that needs a record of its own.
fn exportable<'g>(
    row: &ResourceRow,
    generation: &'g Generation,
) -> Result<Option<&'g Object>, Gap> {
    let calls = generation.creation().map(|creation| creation.calls);
    let is_old = generation.instance_id != row.current.instance_id;
    // The reader would delete it as deposed, and the current object with it.
    let is_also_current = is_old
        && generation.identity().is_some()
        && generation.identity() == row.current.identity();
    match (generation.object(), calls) {
        (None, Some(Calls::None)) => Ok(None),
        _ if !generation.origin.provider.source.as_str().contains('/') => Err(Gap::Native),
        (None, Some(Calls::Unanswered)) => Err(Gap::InDoubt),
        (None, _) => Err(Gap::FailedCreate),
        _ if is_also_current => Ok(None),
        _ if is_old && row.current.protection.retain => Err(Gap::KeptOldObject),
        (object, _) => Ok(object),
    }
}

impl Gap {
    fn explain(self, names: Vec<String>, options: ExportOptions) -> Diagnostic {
        const FINISH: &str = "Finish that with `purlin apply`.";
        let names = name_some(names);
        let (why, remedy) = match self {
            Self::Native => (
                "Terraform and OpenTofu cannot run Purlin's own providers.",
                Some("Destroy them, or stop tracking them with `purlin state rm`."),
            ),
            Self::InDoubt => (
                "A create got no reply, so the object may exist. The format cannot say that.",
                Some(FINISH),
            ),
            Self::OtherProvider => (
                "A change of type or provider is under way, and the format has one for each block.",
                Some(FINISH),
            ),
            Self::KeptOldObject => (
                "A replacement that retains the old object is under way. The reader would delete it.",
                Some(FINISH),
            ),
            Self::Infinite => (
                "The format has no infinite number.",
                Some("Apply a finite one."),
            ),
            Self::Task => (
                "Terraform and OpenTofu have no tasks. A task holds no object.",
                None,
            ),
            Self::FailedCreate => (
                "The create failed, and the provider reported no object.",
                None,
            ),
            Self::Retained => {
                let summary = format!("the reader may not go on retaining {names}");
                return Diagnostic::warning("retain_not_exported", summary).with_help(
                    "Protect those objects with prevent_destroy, or with a removed block.",
                );
            }
        };
        match remedy.filter(|_| !options.partial) {
            Some(remedy) => {
                let summary = format!("a state file cannot hold {names}");
                let help = format!("{remedy} To leave them out, add -partial.");
                Diagnostic::error("not_exportable", summary).with_help(help)
            }
            None => Diagnostic::warning("not_exported", format!("the export leaves out {names}")),
        }
        .with_detail(why)
    }
}
