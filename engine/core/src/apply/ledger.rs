//! A run's view of its stage's rows, and its only way to write them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use purlin_model::plan::{Action, Entry, Plan};
use purlin_model::row::{ResourceRow, Row};
use purlin_model::store::{RowWrite, Snapshot, StoreError, Transaction};
use purlin_model::{Address, KnownValue, Version};

use crate::Context;
use crate::session::{Fallible, Fault};

/// In no useful order, but in the same one whenever a run is repeated.
type Rows = IndexMap<Address, Row, RandomState>;

pub(super) struct Ledger<'a> {
    context: &'a Context,
    plan: &'a Plan,
    /// As last written, or before that, as planning revised them.
    rows: RefCell<Rows>,
    versions: RefCell<HashMap<Address, Version>>,
    broken: Cell<bool>,
}

impl<'a> Ledger<'a> {
    pub fn new(context: &'a Context, plan: &'a Plan, stored: Snapshot) -> Self {
        let stored = stored.rows;
        let versions: HashMap<_, _> = stored.iter().map(|(a, r)| (a.clone(), r.version)).collect();
        let mut rows: Rows = stored.into_iter().map(|(a, r)| (a, r.row)).collect();
        for (address, row) in &plan.relocations {
            set(&mut rows, address, row.clone());
        }
        for entry in &plan.entries {
            // A row outside the footprint may have moved on, and then knows better than the plan.
            if entry.revised.is_some() && versions.get(&entry.address) == entry.version.as_ref() {
                set(&mut rows, &entry.address, entry.revised.clone());
            }
        }
        Self {
            context,
            plan,
            rows: RefCell::new(rows),
            versions: RefCell::new(versions),
            broken: Cell::new(false),
        }
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Rows) -> T) -> T {
        look(&self.rows.borrow())
    }

    pub fn row(&self, address: &Address) -> Option<Row> {
        self.rows.borrow().get(address).cloned()
    }

    pub fn resource(&self, address: &Address) -> Option<ResourceRow> {
        self.rows.borrow().get(address)?.as_resource().cloned()
    }

    /// Whether a write has failed, which stops the run.
    pub fn is_broken(&self) -> bool {
        self.broken.get()
    }

    /// Makes all of the plan's renames in one write, so that no crash shows a row twice or not at all.
    pub async fn relocate(&self, outputs: BTreeMap<String, Option<KnownValue>>) -> Fallible<()> {
        let writes = (self.plan.relocations.iter())
            .map(|(address, row)| self.write(address, row.clone(), self.plan.entry(address)));
        self.commit(Transaction {
            rows: writes.collect(),
            outputs,
            settings: (self.plan.lineage.iter())
                .flat_map(|lineage| crate::migration::settings_for(&self.plan.stage, lineage))
                .collect(),
            ended_links: self.plan.ended_links.clone(),
        })
        .await
    }

    pub async fn put(&self, entry: &Entry, row: impl Into<Row>) -> Fallible<()> {
        self.replace(entry, Some(row.into())).await
    }

    /// Takes in newer knowledge of a row, which its next write will save.
    pub fn revise(&self, entry: &Entry, row: Row) {
        set(&mut self.rows.borrow_mut(), &entry.address, Some(row));
    }

    pub async fn remove(&self, entry: &Entry) -> Fallible<()> {
        self.replace(entry, None).await
    }

    /// Saves what a refresh found, unless another run has the row or has written it since.
    pub async fn offer_observation(&self, entry: &Entry) -> Fallible<()> {
        let write = RowWrite {
            expected: entry.version,
            ..self.write(&entry.address, entry.revised.clone(), None)
        };
        match self
            .context
            .store
            .commit(self.context.run_id, only(write))
            .await
        {
            Ok(_) | Err(StoreError::Conflict(_) | StoreError::Claimed { .. }) => Ok(()),
            Err(error) => Err(self.fail(error)),
        }
    }

    pub async fn put_outputs(&self, outputs: BTreeMap<String, Option<KnownValue>>) -> Fallible<()> {
        self.commit(Transaction {
            outputs,
            ..Transaction::default()
        })
        .await
    }

    async fn replace(&self, entry: &Entry, row: Option<Row>) -> Fallible<()> {
        self.commit(only(self.write(&entry.address, row.clone(), Some(entry))))
            .await?;
        set(&mut self.rows.borrow_mut(), &entry.address, row);
        Ok(())
    }

    fn write(&self, address: &Address, row: Option<Row>, planned: Option<&Entry>) -> RowWrite {
        RowWrite {
            address: address.clone(),
            expected: self.versions.borrow().get(address).copied(),
            row,
            action: planned.map_or(Action::Noop, Entry::action),
            delete_first: planned.is_some_and(Entry::deletes_first),
            moved_from: self.plan.moves.get(address).cloned(),
        }
    }

    async fn commit(&self, transaction: Transaction) -> Fallible<()> {
        if transaction == Transaction::default() {
            return Ok(());
        }
        let written = transaction.rows.iter();
        let written: Vec<_> = written
            .map(|w| (w.address.clone(), w.row.is_some()))
            .collect();
        let committed = self
            .context
            .store
            .commit(self.context.run_id, transaction)
            .await;
        let version = committed.map_err(|error| self.fail(error))?;
        let mut versions = self.versions.borrow_mut();
        for (address, exists) in written {
            match exists {
                true => versions.insert(address, version),
                false => versions.remove(&address),
            };
        }
        Ok(())
    }

    /// Nothing more may change while it cannot be recorded.
    fn fail(&self, error: StoreError) -> Fault {
        self.broken.set(true);
        self.context.interrupt.stop();
        error.into()
    }
}

fn only(write: RowWrite) -> Transaction {
    Transaction {
        rows: vec![write],
        ..Transaction::default()
    }
}

fn set(map: &mut Rows, address: &Address, value: Option<Row>) {
    match value {
        Some(value) => map.insert(address.clone(), value),
        None => map.swap_remove(address),
    };
}
