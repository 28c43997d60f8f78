use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use purlin_model::object::*;
use purlin_model::plan::{Action, Footprint, Goal, Plan};
use purlin_model::row::*;
use purlin_model::store::*;
use purlin_model::*;
use purlin_store::{KeySource, RocksStore};
use uuid::Uuid;

pub const KEY: &str = "8f3c1ad27be04956c1d7e2a3904b6f58d21e7ca09b35f4866e0ad1c47b92e35f";

pub fn try_open(dir: &Path) -> Result<RocksStore, Diagnostic> {
    RocksStore::open(dir, &KeySource::text(KEY)).map(|opened| opened.store)
}

pub fn open(dir: &Path) -> RocksStore {
    try_open(dir).unwrap()
}

pub fn code<T, E: Into<Diagnostic>>(result: Result<T, E>) -> String {
    result.map_or_else(|error| error.into().code.clone(), |_| "ok".into())
}

pub fn stage() -> StageId {
    StageId::new("shop", "prod")
}

pub fn address(name: impl Debug) -> Address {
    format!("fs_file.a[{name:?}]").parse().unwrap()
}

pub fn known(value: impl Into<Value>) -> KnownValue {
    value.into().try_into().unwrap()
}

pub fn origin() -> Origin {
    Origin {
        provider: Arc::new(ProviderRecord {
            source: ProviderSource::parse("fs"),
            version: "1".into(),
            address: ProviderAddress::new("fs", None),
            config: known(Value::empty_object()),
        }),
        type_name: "fs_file".into(),
        schema_version: 0,
        dynamic_parts: None,
        mode: None,
    }
}

pub fn row(physical_id: &str) -> Row {
    row_with(physical_id, physical_id.into())
}

pub fn row_with(physical_id: &str, inputs: Value) -> Row {
    let object = Object {
        physical_id: Some(physical_id.into()),
        ..Object::new(known(Value::empty_object()))
    };
    let generation = Generation {
        instance_id: Uuid::new_v4().into(),
        origin: origin(),
        declared: Declared {
            inputs: known(inputs),
            bindings: BTreeMap::new(),
            dependencies: Arc::default(),
            secrets: Vec::new(),
        },
        protection: Protection::default(),
        progress: Progress::Ready {
            object,
            updated: false,
        },
        tainted: false,
        hooks: None,
    };
    ResourceRow::new(generation).into()
}

pub fn identity(physical_id: &str) -> Identity {
    row(physical_id).held_identity().unwrap()
}

pub fn plan(stage: StageId, reads: &[u32], writes: &[u32]) -> Plan {
    let absent = |names: &[u32]| names.iter().map(|name| (address(name), None)).collect();
    Plan {
        id: Uuid::new_v4().into(),
        stage,
        goal: Goal::Converge,
        author: "ada".into(),
        created_at: Timestamp(1),
        made_by: "1.0.0".into(),
        variables: BTreeMap::new(),
        secrets: BTreeMap::new(),
        entries: Vec::new(),
        outputs: BTreeMap::new(),
        relocations: Default::default(),
        moves: Default::default(),
        review: Default::default(),
        deferred: Default::default(),
        prior: None,
        lineage: None,
        refreshed: true,
        relinks: Vec::new(),
        ended_links: Vec::new(),
        checks: Vec::new(),
        complete: true,
        footprint: Footprint {
            reads: absent(reads),
            writes: absent(writes),
            ..Footprint::default()
        },
    }
}

pub fn run_of(plan: &Plan) -> Run {
    Run {
        id: Uuid::new_v4().into(),
        stage: plan.stage.clone(),
        plan: plan.id,
        goal: plan.goal,
        actor: "ada".into(),
        started_at: Timestamp(2),
    }
}

pub async fn claim(store: &dyn Store, plan: &Plan) -> StoreResult<Run> {
    let run = run_of(plan);
    store.claim(&run, plan).await.map(|()| run)
}

/// A begun run with no claims.
pub async fn begin(store: &dyn Store, stage: StageId) -> RunId {
    let run = claim(store, &plan(stage, &[], &[])).await.unwrap();
    store.begin_run(&run, Default::default()).await.unwrap();
    run.id
}

pub fn write(address: Address, expected: Option<Version>, row: Option<Row>) -> Transaction {
    let action = if row.is_some() {
        Action::Create
    } else {
        Action::Delete
    };
    Transaction {
        rows: vec![RowWrite {
            address,
            expected,
            row,
            action,
            delete_first: false,
            moved_from: None,
        }],
        ..Transaction::default()
    }
}

pub fn create(name: u32) -> Transaction {
    write(address(name), None, Some(row(&format!("object-{name}"))))
}

/// Creates rows, each in a batch of its own.
pub async fn fill(store: &dyn Store, names: std::ops::Range<u32>) {
    let run = begin(store, stage()).await;
    for name in names {
        store.commit(run, create(name)).await.unwrap();
    }
}

pub async fn row_count(store: &dyn Store) -> usize {
    store.snapshot(&stage()).await.unwrap().rows.len()
}

/// Every file under a folder, by relative path.
pub type Image = BTreeMap<PathBuf, Vec<u8>>;

pub fn image(dir: &Path) -> Image {
    let mut files = Image::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let inside = image(&entry.path()).into_iter();
            files.extend(inside.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

pub fn restore(image: &Image) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, bytes) in image {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    dir
}
