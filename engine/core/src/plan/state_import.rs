//! Plans `state import`: one write that makes a stage's rows and outputs those of a state file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use purlin_model::plan::{Edit, Goal, Lineage, Plan};
use purlin_model::row::{Creation, Generation, ProviderRecord, Row};
use purlin_model::store::StoredRow;
use purlin_model::{
    Address, Diagnostic, Diagnostics, KnownValue, ProviderAddress, ProviderSource, StageId, Type,
    Value,
};

use super::moves::Renames;
use super::outline::Outline;
use super::outputs::output_changes;
use super::readiness::refuse_unloaded_module;
use super::{Planner, Rows, edit, walk};
use crate::blocks::Blocks;
use crate::migration::objects::{self, Found, Stored};
use crate::migration::{self, providers};
use crate::session::{Fallible, Session, name_some};
use crate::statefile::{StateFile, StoredProvider};
use crate::{Context, PlanOptions, Source};

/// Has no `Debug`, since the file holds secrets.
pub struct ImportRequest {
    pub stage: StageId,
    pub variables: BTreeMap<String, Value>,
    pub file: Vec<u8>,
    /// Drop the rows that the stage has, and keep their objects.
    pub replace: bool,
    /// Import it although another stage keeps a state of the same lineage.
    pub allow_same_lineage: bool,
}

/// Configures providers, and reads the data sources that they need. Reads no managed object.
pub async fn plan_import(
    context: &Context,
    source: Source<'_>,
    request: ImportRequest,
) -> Result<Plan, Diagnostics> {
    let file = StateFile::read(&request.file)?;
    let (objects, outputs) = (objects::by_provider(&file)?, file.output_values()?);
    let stage = &request.stage;
    crate::refuse_test_stage(stage)?;
    let before = context.store.snapshot(stage).await?;
    let is_opentofus = |p: &StoredProvider| p.source != p.source.on_terraform_registry();
    let lineage = Lineage {
        id: file.lineage.clone(),
        serial: file.serial,
        from_opentofu: objects.keys().any(is_opentofus),
    };
    if !request.allow_same_lineage {
        migration::refuse_second_import(&*context.store, stage, &lineage).await?;
    }
    if !(request.replace || before.rows.is_empty()) {
        let summary = format!("stage {:?} already has resources", stage.stage);
        let error = Diagnostic::error("stage_not_empty", summary)
            .with_detail(format!("They are {}.", name_some(before.rows.keys())))
            .with_help(
                "Import into another stage, or add -force. That touches no object, but forgets \
                 any that the file does not list. With -dry-run it only names them.",
            );
        return Err(error.into());
    }

    let mut surroundings = source.surroundings(stage);
    surroundings.planned_at = Some(context.clock.now());
    let session = Session::new(context, source, stage, &request.variables, &surroundings);
    let functions = crate::provider_functions(context.providers.clone());
    let outline = Outline::new(source, &request.variables, &surroundings, functions);
    let rows = session
        .holding_leases(convert(&session, &outline, objects))
        .await;
    session.disconnect().await;
    let rows = rows.map_err(Diagnostics::distinct)?;

    if migration::is_outdated(&*context.store, stage, &lineage).await? {
        session.report(outdated(stage, &lineage));
    }
    session.report(Diagnostics::from_iter(forgotten(&before.rows, &rows)));

    let outputs = outputs.into_iter().map(|(name, v)| (name, v.into()));
    Ok(Plan {
        outputs: output_changes(before.outputs, outputs.collect()),
        lineage: Some(lineage),
        ..edit::replace_all(context, stage, before.rows, rows)
    })
}

fn outdated(stage: &StageId, file: &Lineage) -> Diagnostic {
    let summary = format!(
        "stage {:?} has changed since serial {} of this state",
        stage.stage, file.serial
    );
    Diagnostic::warning("state_outdated", summary)
        .with_detail("The file knows nothing of those changes, and its records take their place.")
}

/// Names every object that the stage has and the file lacks, even where it has the address.
fn forgotten(stored: &BTreeMap<Address, StoredRow>, imported: &Rows) -> Option<Diagnostic> {
    fn name(generation: &Generation) -> Option<(&str, Option<&str>)> {
        let object = generation.object()?;
        let id = object.attributes.attribute("id").and_then(Value::as_str);
        let id = id.or(object.physical_id.as_deref());
        Some((&*generation.origin.type_name, id))
    }
    let listed = BTreeSet::from_iter(
        imported
            .values()
            .flat_map(Row::generations)
            .filter_map(name),
    );
    let lines = stored.iter().flat_map(|(address, stored)| {
        let is_lost = |g: &&Generation| match name(g) {
            Some((_, None)) => !imported.contains_key(address),
            Some(name) => !listed.contains(&name),
            None => g.creation().is_some_and(Creation::is_in_doubt),
        };
        let lost = stored.row.generations().filter(is_lost);
        Vec::from_iter(lost.map(|generation| match generation.public_id() {
            Some(id) => format!("{address} ({id})"),
            None => address.to_string(),
        }))
    });
    let lines = Vec::from_iter(lines);
    (!lines.is_empty()).then(|| {
        Diagnostic::warning(
            "objects_forgotten",
            "the file lacks these objects of the stage",
        )
        .with_detail(lines.join("\n"))
        .with_help("After the import nothing tracks any that still exist. Import or delete those.")
    })
}

/// The objects of one provider configuration.
struct Group<'f> {
    stored: StoredProvider,
    source: ProviderSource,
    address: ProviderAddress,
    objects: Vec<Stored<'f>>,
}

fn users(objects: &[Stored<'_>]) -> String {
    name_some(objects.iter().map(|object| &object.address))
}

/// A provider may be configured from another's objects, so this goes in rounds.
async fn convert<'a>(
    session: &'a Session<'a>,
    outline: &Outline<'_>,
    objects: BTreeMap<StoredProvider, Vec<Stored<'_>>>,
) -> Result<Rows, Diagnostics> {
    refuse_unloaded_module(session)?;
    session.load_secrets(None).await?;
    let (blocks, errors) = Blocks::load(session).await;
    errors.into_result()?;
    let (mut waiting, mut errors) = (Vec::new(), Diagnostics::new());
    for (stored, objects) in objects {
        match providers::resolve(session, &stored, &users(&objects)).await {
            Ok((source, address)) => waiting.push(Group {
                stored,
                source,
                address,
                objects,
            }),
            Err(found) => errors.extend(found),
        }
    }
    errors.into_result()?;

    let mut found = BTreeMap::<Address, Found>::new();
    let mut published = false;
    while !waiting.is_empty() {
        let (count, mut later) = (waiting.len(), Vec::new());
        for group in waiting {
            match connect(session, &group).await? {
                Some(record) => convert_group(session, &group, record, &mut found).await?,
                None => later.push(group),
            }
        }
        if published && later.len() == count {
            let unknown =
                |group: &Group<'_>| providers::not_known(&group.stored, &users(&group.objects));
            return Err(later.iter().map(unknown).collect());
        }
        if !later.is_empty() {
            publish(session, &blocks, outline, &found).await?;
            published = true;
        }
        waiting = later;
    }
    let rows = found.into_iter();
    Ok(
        (rows.filter_map(|(address, found)| Some((address, found.into_row(session)?.into()))))
            .collect(),
    )
}

/// `None` while the group's configuration holds unknowns.
async fn connect(
    session: &Session<'_>,
    group: &Group<'_>,
) -> Result<Option<Arc<ProviderRecord>>, Diagnostics> {
    let address = &group.address;
    if providers::takes_no_settings(session, &group.source).await? {
        return session.bare_record(&group.source, address).await.map(Some);
    }
    let Some(instances) = session.evaluation.provider_instances(address)? else {
        return Ok(None);
    };
    let has_block = session.config.provider(address).is_some();
    if has_block && !instances.contains(address) {
        return Err(providers::not_configured(&group.stored, &users(&group.objects)).into());
    }
    session.declared_record(address).await
}

async fn convert_group(
    session: &Session<'_>,
    group: &Group<'_>,
    record: Arc<ProviderRecord>,
    found: &mut BTreeMap<Address, Found>,
) -> Result<(), Diagnostics> {
    // Nothing shows that these are the variables with which the objects were made. So the rows
    // remember no block's settings until an apply, and cannot be reached without that block.
    let has_block = session.config.provider(&group.address).is_some();
    let kept = match has_block && record.config.length() != Some(0) {
        true => Arc::new(ProviderRecord {
            config: KnownValue::omitting_unknowns(&Value::null(Type::Dynamic)),
            ..ProviderRecord::clone(&record)
        }),
        false => record.clone(),
    };
    let convert_one = async |object: &Stored<'_>| -> Fallible<_> {
        let target = session.recorded_target(&object.address, &record).await?;
        object.generation(session, target, kept.clone()).await
    };
    let mut results = (stream::iter(&group.objects).map(convert_one))
        .buffered(session.width())
        .zip(stream::iter(&group.objects));
    let mut errors = Diagnostics::new();
    while let Some((result, object)) = results.next().await {
        let found = found.entry(object.address.clone()).or_default();
        match result {
            Ok(generation) if object.is_deposed() => found.deposed.push(generation),
            Ok(generation) => found.current = Some(generation),
            Err(fault) => errors.extend(Diagnostics::from(fault)),
        }
    }
    errors.into_result()
}

/// Gives `provider` blocks the values of the objects so far, and of the data sources they read.
async fn publish<'a>(
    session: &'a Session<'a>,
    blocks: &Blocks<'a>,
    outline: &Outline<'_>,
    found: &BTreeMap<Address, Found>,
) -> Result<(), Diagnostics> {
    let current = found.iter().filter_map(|(address, found)| {
        let row = purlin_model::row::ResourceRow::new(found.current.clone()?);
        Some((address.clone(), row.into()))
    });
    let mut rows: Rows = current.collect();
    Renames::resolve(session.config, blocks, outline, &rows)?.relocate(&mut rows);
    let planner = Planner {
        session,
        blocks,
        options: &PlanOptions {
            goal: Goal::Edit(Edit::Import),
            ..PlanOptions::default()
        },
        rows: &rows,
        index: rows.iter().collect(),
        survey: None,
        selection: Default::default(),
        restoration: Default::default(),
        renames: Renames::default(),
        identified: BTreeSet::new(),
        versions: Default::default(),
        reading: &super::Reading::All,
        on_record: BTreeMap::new(),
        still_marked: BTreeSet::new(),
        create_first: BTreeSet::new(),
        imports: Default::default(),
        changes: Default::default(),
        found: Default::default(),
    };
    walk::declared(&planner).await.map(drop)
}
