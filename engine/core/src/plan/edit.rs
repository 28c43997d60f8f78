//! Plans `taint`, `untaint`, and `state mv|rm|replace-provider`. These need only the rows, so they
//! work whatever has become of the configuration and the providers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin_model::address::AddressPrefix;
use purlin_model::event::Event;
use purlin_model::plan::{
    Change, Disposal, Edit, Entry, Footprint, Goal, Plan, Reason, Rewrite, Work,
};
use purlin_model::row::{ResourceRow, Row};
use purlin_model::store::StoredRow;
use purlin_model::{
    Address, Diagnostic, Diagnostics, ProviderSource, ResourceAddress, Severity, StageId, Version,
    nearest,
};

use super::moves::Renames;
use super::{Rows, destinations, facts};
use crate::{Context, StateEdit, holders};

/// Works out the one write that makes an edit. It is applied like any other plan.
pub async fn plan_edit(
    context: &Context,
    stage: StageId,
    edit: &StateEdit,
) -> Result<Plan, Diagnostics> {
    let stored = context.store.snapshot(&stage).await?.rows;
    let mut editor = Editor::new(context, &stage, stored);
    let kind = match edit {
        StateEdit::Taint {
            address,
            tainted,
            allow_missing,
        } => {
            editor.taint(address, *tainted, *allow_missing)?;
            if *tainted { Edit::Taint } else { Edit::Untaint }
        }
        StateEdit::Move { from, to } => editor.relocate(from, to).map(|()| Edit::Move)?,
        StateEdit::Forget(prefixes) => editor.forget(prefixes).map(|()| Edit::Forget)?,
        StateEdit::ReplaceProvider { from, to } => {
            editor.replace_provider(from, to)?;
            Edit::ReplaceProvider
        }
    };
    Ok(editor.finish(kind))
}

/// The write that leaves a stage with `imported` and no other row.
pub(super) fn replace_all(
    context: &Context,
    stage: &StageId,
    stored: BTreeMap<Address, StoredRow>,
    imported: Rows,
) -> Plan {
    let mut editor = Editor::new(context, stage, stored);
    let dropped = editor.rows.keys().filter(|a| !imported.contains_key(a));
    for address in Vec::from_iter(dropped.cloned()) {
        editor.drop_row(address);
    }
    let former = std::mem::replace(&mut editor.rows, imported);
    for address in Vec::from_iter(editor.rows.keys().cloned()) {
        let row = &editor.rows[&address];
        let change = former.get(&address).map(|former| Change {
            after: Some(row.value()),
            ..change_from(former, row)
        });
        editor.enter(&address, Work::Keep(Rewrite::Link), change, None);
    }
    let rows = std::mem::take(&mut editor.rows).into_iter();
    (editor.writes).extend(rows.map(|(address, row)| (address, Some(row))));
    editor.entries.sort_by(|a, b| a.address.cmp(&b.address));
    editor.finish(Edit::Import)
}

struct Editor<'a> {
    context: &'a Context,
    stage: &'a StageId,
    rows: Rows,
    versions: BTreeMap<Address, Version>,
    entries: Vec<Entry>,
    writes: BTreeMap<Address, Option<Row>>,
    /// The blocks that rows move out of. A dependent that appeared later would be left behind.
    vacated: BTreeSet<ResourceAddress>,
}

impl<'a> Editor<'a> {
    fn new(context: &'a Context, stage: &'a StageId, stored: BTreeMap<Address, StoredRow>) -> Self {
        Self {
            context,
            stage,
            versions: stored.iter().map(|(a, r)| (a.clone(), r.version)).collect(),
            rows: stored.into_iter().map(|(a, r)| (a, r.row)).collect(),
            entries: Vec::new(),
            writes: BTreeMap::new(),
            vacated: BTreeSet::new(),
        }
    }

    fn finish(self, kind: Edit) -> Plan {
        let context = self.context;
        Plan {
            footprint: self.footprint(),
            relocations: self.writes,
            moves: (self.entries.iter())
                .filter_map(|entry| Some((entry.address.clone(), entry.former_address.clone()?)))
                .collect(),
            entries: self.entries,
            ..context.new_plan(self.stage, Goal::Edit(kind), context.clock.now())
        }
    }

    fn taint(
        &mut self,
        address: &Address,
        tainted: bool,
        allow_missing: bool,
    ) -> Result<(), Diagnostic> {
        let Some(row) = self.rows.get(address) else {
            let mut missing = not_in_state(self.stage, address, self.rows.keys());
            if !allow_missing {
                return Err(missing);
            }
            missing.severity = Severity::Warning;
            self.warn(missing);
            return Ok(());
        };
        let mut row = taintable(address, row, tainted)?.clone();
        row.current.tainted = tainted;
        let change = Change {
            reason: tainted.then_some(Reason::Tainted),
            ..Change::default()
        };
        self.enter(address, Work::Keep(Rewrite::Settings), Some(change), None);
        self.writes.insert(address.clone(), Some(row.into()));
        Ok(())
    }

    fn relocate(&mut self, from: &AddressPrefix, to: &AddressPrefix) -> Result<(), Diagnostic> {
        let renames = Renames::given(destinations::of(self.stage, &self.rows, from, to)?);
        self.writes = renames.relocate(&mut self.rows);
        for (from, to) in renames.pending() {
            self.vacated.insert(from.resource.clone());
            self.enter(to, Work::Keep(Rewrite::No), None, Some(from));
        }
        Ok(())
    }

    fn forget(&mut self, prefixes: &[AddressPrefix]) -> Result<(), Diagnostic> {
        let mut chosen = BTreeSet::new();
        for prefix in prefixes {
            let mut covered = prefix.among(&self.rows).peekable();
            if covered.peek().is_none() {
                return Err(not_in_state(self.stage, prefix, self.rows.keys()));
            }
            chosen.extend(covered.cloned());
        }
        let staying = self.rows.iter().filter(|(a, _)| !chosen.contains(a));
        let still_on_record = holders::objects_on_record(staying);
        for address in chosen {
            let row = &self.rows[&address];
            let other =
                (row.generations()).find_map(|g| still_on_record.get(&g.identity()?)?.first());
            if let Some(other) = other {
                let summary = format!("the object of {address} is also on record at {other}");
                let help = format!("To be sure that it is never deleted, remove {other} too.");
                self.warn(Diagnostic::warning("shared_object", summary).with_help(help));
            }
            self.drop_row(address);
        }
        Ok(())
    }

    fn drop_row(&mut self, address: Address) {
        let row = &self.rows[&address];
        let (change, disposal) = (change_from(row, row), Disposal::of(row.as_resource(), true));
        self.enter(&address, Work::Forget, Some(change), None)
            .disposal = disposal;
        self.writes.insert(address, None);
    }

    fn replace_provider(
        &mut self,
        from: &ProviderSource,
        to: &ProviderSource,
    ) -> Result<(), Diagnostic> {
        if let Some(source) = [from, to].into_iter().find(|s| s.parts().is_none()) {
            let summary = format!(
                "{:?} is not the source of a Terraform provider",
                source.as_str()
            );
            return Err(Diagnostic::error("invalid_provider_source", summary)
                .with_help("Write it as in required_providers: [HOST/]NAMESPACE/TYPE."));
        }
        let uses = |row: &Row| row.generations().any(|g| g.origin.provider.source == *from);
        let chosen = self.rows.iter().filter(|(_, row)| from != to && uses(row));
        for address in Vec::from_iter(chosen.map(|(address, _)| address.clone())) {
            if let Some(Row::Resource(row)) = self.rows.get_mut(&address) {
                let providers = row.generations_mut().map(|g| &mut g.origin.provider);
                for provider in providers.filter(|provider| provider.source == *from) {
                    Arc::make_mut(provider).source = to.clone();
                }
            }
            let change = Change {
                former_providers: [from.clone()].into(),
                ..Change::default()
            };
            self.enter(&address, Work::Keep(Rewrite::Settings), Some(change), None);
            let row = self.rows.get(&address).cloned();
            self.writes.insert(address, row);
        }
        Ok(())
    }

    /// Describes a write for whoever reviews the plan. Callers go in address order.
    fn enter(
        &mut self,
        at: &Address,
        work: Work,
        change: Option<Change>,
        from: Option<&Address>,
    ) -> &mut Entry {
        let origin = self.rows[at].origin();
        self.entries.push_mut(Entry {
            address: at.clone(),
            work,
            disposal: Disposal::default(),
            origin: origin.clone().into(),
            version: self.versions.get(at).copied(),
            revised: None,
            former_address: from.cloned(),
            change: change.map(Box::new),
            drift: None,
        })
    }

    fn footprint(&self) -> Footprint {
        let as_seen = |address: &Address| (address.clone(), self.versions.get(address).copied());
        let dependents = self.rows.iter().filter(|(address, row)| {
            !self.writes.contains_key(address)
                && row.dependencies().any(|d| self.vacated.contains(d))
        });
        Footprint {
            reads: dependents.map(|(address, _)| as_seen(address)).collect(),
            writes: self.writes.keys().map(as_seen).collect(),
            deletes_from: self.vacated.clone(),
        }
    }

    fn warn(&self, warning: Diagnostic) {
        self.context.events.emit(Event::Diagnostic(warning));
    }
}

/// A change that takes `former` off the record, at an address that `row` speaks for.
fn change_from(former: &Row, row: &Row) -> Change {
    let mut change = Change {
        before: Some(former.value()),
        ..Change::default()
    };
    facts::note_row(&mut change, former, &row.origin().provider.source);
    change
}

/// For an address, or a prefix of addresses, that names none of the `stored` ones exactly.
pub fn not_in_state<'a>(
    stage: &StageId,
    wanted: &impl ToString,
    stored: impl Iterator<Item = &'a Address>,
) -> Diagnostic {
    let wanted = wanted.to_string();
    let (stored, keyed) = (Vec::from_iter(stored), format!("{wanted}["));
    let texts = Vec::from_iter(stored.iter().map(ToString::to_string));
    // Of a module, that is the module's instance and not a resource in it.
    let instance = (stored.iter().zip(&texts))
        .find(|(_, text)| text.starts_with(&keyed))
        .map(|(at, text)| {
            let depths = 1..=at.module().steps().len();
            let mut modules = depths.map(|depth| at.module().truncated(depth).to_string());
            (modules.find(|module| module.starts_with(&keyed))).unwrap_or_else(|| text.clone())
        });
    let lack = match instance {
        Some(_) => "has only instances with keys in",
        None => "is not in",
    };
    let help = match (instance, nearest(&wanted, texts.iter().map(String::as_str))) {
        (Some(first), _) => format!("Name one instance, such as {first}."),
        (_, Some(similar)) => format!("Did you mean {similar}?"),
        _ => "`purlin state list` shows what is there.".to_owned(),
    };
    let summary = format!("{wanted} {lack} the state of stage {:?}", stage.stage);
    Diagnostic::error("not_in_state", summary).with_help(help)
}

fn taintable<'r>(
    address: &Address,
    row: &'r Row,
    tainted: bool,
) -> Result<&'r ResourceRow, Diagnostic> {
    let refuse = |code, problem: &str, help| {
        Err(Diagnostic::error(code, format!("{address} {problem}")).with_help(help))
    };
    match row.as_resource() {
        None => refuse(
            "not_taintable",
            "is a task, which has no object to replace",
            "To run it again, apply with -replace.",
        ),
        Some(row) if tainted && row.current.object().is_none() => refuse(
            "not_taintable",
            "has no object yet",
            "`purlin apply` finishes creating it.",
        ),
        Some(row) if !tainted && !row.current.tainted => refuse(
            "not_tainted",
            "is not tainted",
            "`purlin show` marks the resources that are.",
        ),
        Some(row) => Ok(row),
    }
}
