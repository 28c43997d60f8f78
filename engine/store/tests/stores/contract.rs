use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use purlin_model::event::Outcome;
use purlin_model::plan::{Action, Entry, Work};
use purlin_model::row::RowStatus;
use purlin_model::store::Holder;
use purlin_model::store::*;
use purlin_model::*;
use purlin_store::{MemoryStore, RocksStore};

use crate::fixtures::*;

enum Subject {
    Memory(MemoryStore),
    Disk(RocksStore, tempfile::TempDir),
}

impl std::ops::Deref for Subject {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Memory(store) => store,
            Self::Disk(store, _) => store,
        }
    }
}

impl Subject {
    fn restart(&mut self) {
        *self = match std::mem::replace(self, Self::Memory(MemoryStore::new())) {
            Self::Memory(store) => Self::Memory(store.reopen()),
            Self::Disk(store, dir) => {
                drop(store);
                Self::Disk(open(dir.path()), dir)
            }
        }
    }

    async fn verify(&self) -> StoreResult<()> {
        match self {
            Self::Memory(store) => store.verify().await,
            Self::Disk(store, _) => store.verify().await,
        }
    }
}

/// Unoptimised, decoding the deepest value takes more than a default thread has.
fn on_deep_stacks(test: impl Future<Output = ()> + Send + 'static) {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(1).thread_stack_size(4 << 20);
    let runtime = runtime.build().unwrap();
    runtime.block_on(runtime.spawn(test)).unwrap();
}

/// Runs each test against both stores, and verifies what it leaves.
macro_rules! contract {
    ($($name:ident,)*) => {$(
        mod $name {
            use super::*;

            async fn check(mut subject: Subject) {
                super::$name(&mut subject).await;
                subject.verify().await.unwrap();
            }

            #[test]
            fn in_memory() {
                on_deep_stacks(check(Subject::Memory(MemoryStore::new())));
            }

            #[test]
            fn on_disk() {
                let dir = tempfile::tempdir().unwrap();
                on_deep_stacks(check(Subject::Disk(open(dir.path()), dir)));
            }
        }
    )*};
}

contract! {
    rows_outputs_and_settings_survive_a_restart,
    a_version_is_never_reused,
    a_conflict_writes_nothing,
    of_concurrent_commits_only_the_conflicting_fail,
    a_dropped_commit_ends_whole,
    reads_are_shared_and_writes_exclusive,
    a_commit_respects_the_claims_of_others,
    a_plan_applies_at_most_once,
    only_a_run_under_way_commits,
    history_shows_how_each_run_ended,
    changes_show_where_a_run_left_each_row,
    the_identity_index_follows_rows,
    awkward_names_do_not_collide,
    an_address_that_would_not_read_back_is_refused,
    a_plan_comes_back_as_saved_and_never_changes,
    a_plan_of_many_chunks_comes_back,
    the_deepest_value_comes_back,
    verify_finds_a_repeated_instance_id,
    secrets_are_versioned_and_a_fork_has_none_of_their_values,
    a_fork_has_the_rows_and_their_index_and_shares_no_write,
}

async fn rows_outputs_and_settings_survive_a_restart(store: &mut Subject) {
    assert_eq!(store.snapshot(&stage()).await, Ok(Snapshot::default()));
    let run = begin(&**store, stage()).await;
    assert_eq!(store.stages().await, Ok(vec![]));
    let row = row("one");
    let mut transaction = write(address(1), None, Some(row.clone()));
    transaction.outputs.insert("url".into(), Some(known("x")));
    let version = store.commit(run, transaction).await.unwrap();
    store.put_setting("stack", "shop").await.unwrap();

    store.restart();
    let stored = StoredRow { row, version };
    let snapshot = store.snapshot(&stage()).await.unwrap();
    assert_eq!(snapshot.rows, [(address(1), stored.clone())].into());
    assert_eq!(snapshot.outputs, [("url".into(), known("x"))].into());
    assert_eq!(store.row(&stage(), &address(1)).await, Ok(Some(stored)));
    assert_eq!(store.settings().await.unwrap()["stack"], "shop");

    let run = begin(&**store, stage()).await;
    store
        .commit(run, write(address(1), Some(version), None))
        .await
        .unwrap();
    assert_eq!(store.stages().await, Ok(vec![stage()]));
    let removal = Transaction {
        settings: Default::default(),
        rows: vec![],
        outputs: [("url".into(), None)].into(),
        ended_links: Vec::new(),
    };
    store.commit(run, removal).await.unwrap();
    assert_eq!(store.stages().await, Ok(vec![]));
}

async fn secrets_are_versioned_and_a_fork_has_none_of_their_values(store: &mut Subject) {
    let change = |value: Option<u64>| SecretChange {
        stage: stage(),
        name: "key".into(),
        value: value.map(|number| secret::SecretText(number.to_string())),
        actor: "ada".into(),
        at: Timestamp(1),
    };
    for version in 1..=7 {
        assert_eq!(
            store.change_secret(change(Some(version))).await,
            Ok(Some(version))
        );
    }
    store.restart();
    let values = store.secrets(&stage()).await.unwrap()["key"].values.clone();
    assert_eq!(
        Vec::from_iter(values.iter().map(|text| &*text.0)),
        ["7", "6", "5", "4", "3"]
    );
    let forked = store.fork().await.unwrap().secrets(&stage()).await.unwrap();
    assert_eq!((forked["key"].version, forked["key"].values.len()), (7, 0));

    assert_eq!(store.change_secret(change(None)).await, Ok(Some(7)));
    assert_eq!(store.secrets(&stage()).await.unwrap()["key"].values, []);
    assert_eq!(store.change_secret(change(None)).await, Ok(None));
    assert_eq!(store.change_secret(change(Some(8))).await, Ok(Some(8)));
}

async fn a_fork_has_the_rows_and_their_index_and_shares_no_write(store: &mut Subject) {
    fill(&**store, 0..2).await;
    let fork = store.fork().await.unwrap();
    assert_eq!(
        fork.snapshot(&stage()).await,
        store.snapshot(&stage()).await
    );
    assert_eq!(fork.holders(&identity("object-1")).await.unwrap().len(), 1);
    fill(&*fork, 2..3).await;
    assert_eq!((row_count(&*fork).await, row_count(&**store).await), (3, 2));
}

async fn a_version_is_never_reused(store: &mut Subject) {
    let run = begin(&**store, stage()).await;
    let first = store.commit(run, create(1)).await.unwrap();
    store
        .commit(run, write(address(1), Some(first), None))
        .await
        .unwrap();
    store.restart();
    let run = begin(&**store, stage()).await;
    assert_ne!(store.commit(run, create(1)).await.unwrap(), first);
}

async fn a_conflict_writes_nothing(store: &mut Subject) {
    let run = begin(&**store, stage()).await;
    let version = store.commit(run, create(1)).await.unwrap();
    let before = store.snapshot(&stage()).await;
    for (name, expected) in [(1, None), (1, Some(Version(99))), (3, Some(version))] {
        let mut transaction = create(2);
        transaction
            .rows
            .extend(write(address(name), expected, None).rows);
        transaction.outputs.insert("url".into(), Some(known("x")));
        let conflict = StoreError::Conflict(address(name));
        assert_eq!(store.commit(run, transaction).await, Err(conflict));
    }
    assert_eq!(store.snapshot(&stage()).await, before);
    assert_eq!(store.changes(&stage(), 1).await.unwrap().len(), 1);
}

async fn of_concurrent_commits_only_the_conflicting_fail(store: &mut Subject) {
    let run = begin(&**store, stage()).await;
    let results = join_all((0..1200).map(|n| store.commit(run, create(n / 2)))).await;
    for pair in results.chunks(2) {
        let mut codes = [code(pair[0].clone()), code(pair[1].clone())];
        codes.sort();
        assert_eq!(codes, ["ok", "plan_stale"]);
    }
    assert_eq!(row_count(&**store).await, 600);
}

async fn a_dropped_commit_ends_whole(store: &mut Subject) {
    let run = begin(&**store, stage()).await;
    tokio::task::yield_now().await;
    let _ = store.commit(run, create(1)).now_or_never();
    store.release(run).await;
    assert_eq!(row_count(&**store).await, 1);
    assert_eq!(store.changes(&stage(), 1).await.unwrap().len(), 1);
}

async fn reads_are_shared_and_writes_exclusive(store: &mut Subject) {
    let claims = async |reads, writes| claim(&**store, &plan(stage(), reads, writes)).await;
    let first = claims(&[1], &[2]).await.unwrap();
    for (reads, writes, at) in [(&[][..], &[0, 1][..], 1), (&[], &[2], 2), (&[2], &[0], 2)] {
        let refusal = StoreError::Claimed {
            address: address(at),
            holder: Box::new(first.clone()),
        };
        assert_eq!(claims(reads, writes).await, Err(refusal));
    }
    // The refused runs took nothing.
    claims(&[1], &[0]).await.unwrap();
    claim(&**store, &plan(StageId::new("shop", "dev"), &[], &[2]))
        .await
        .unwrap();
    store.release(first.id).await;
    claims(&[], &[2]).await.unwrap();
    store.restart();
    claim(&**store, &plan(stage(), &[], &[0, 1, 2]))
        .await
        .unwrap();
}

async fn a_commit_respects_the_claims_of_others(store: &mut Subject) {
    let holder = claim(&**store, &plan(stage(), &[1], &[2])).await.unwrap();
    let other = begin(&**store, stage()).await;
    for (name, expected) in [(1, "state_locked"), (2, "state_locked"), (3, "ok")] {
        assert_eq!(code(store.commit(other, create(name)).await), expected);
    }
    store.begin_run(&holder, Default::default()).await.unwrap();
    store.commit(holder.id, create(2)).await.unwrap();
}

async fn a_plan_applies_at_most_once(store: &mut Subject) {
    let plan = plan(stage(), &[], &[1]);
    store
        .save_plan(Arc::new(plan.clone()), PlanFiles::new())
        .await
        .unwrap();
    let abandoned = claim(&**store, &plan).await.unwrap();
    assert_eq!(
        claim(&**store, &plan).await,
        Err(StoreError::PlanConsumed(abandoned.id))
    );
    store.release(abandoned.id).await;

    let run = claim(&**store, &plan).await.unwrap();
    store.begin_run(&run, Default::default()).await.unwrap();
    assert_eq!(
        store.begin_run(&run, Default::default()).await,
        Err(StoreError::PlanConsumed(run.id))
    );
    store.restart();
    assert_eq!(
        claim(&**store, &plan).await,
        Err(StoreError::PlanConsumed(run.id))
    );
    assert_eq!(
        store.plan(plan.id).await.unwrap().unwrap().applied_by,
        Some(run.id)
    );
}

async fn only_a_run_under_way_commits(store: &mut Subject) {
    let plan = plan(stage(), &[], &[]);
    assert_eq!(
        code(store.begin_run(&run_of(&plan), Default::default()).await),
        "store_misuse"
    );
    let claimed = claim(&**store, &plan).await.unwrap().id;
    let ended = begin(&**store, stage()).await;
    store
        .end_run(ended, Outcome::Failed, Timestamp(3))
        .await
        .unwrap();
    let released = begin(&**store, stage()).await;
    store.release(released).await;
    for run in [claimed, ended, released] {
        assert_eq!(code(store.commit(run, create(1)).await), "store_misuse");
    }
    let mut twice = create(1);
    twice.rows.extend(create(1).rows);
    let run = begin(&**store, stage()).await;
    assert_eq!(code(store.commit(run, twice).await), "store_misuse");
}

async fn history_shows_how_each_run_ended(store: &mut Subject) {
    let outcomes = async |store: &Subject| {
        let history = store.history(&stage()).await.unwrap();
        history
            .iter()
            .map(|e| (e.version, e.outcome))
            .collect::<Vec<_>>()
    };
    let ended = begin(&**store, stage()).await;
    store
        .end_run(ended, Outcome::Succeeded, Timestamp(3))
        .await
        .unwrap();
    store.release(ended).await;
    store.release(begin(&**store, stage()).await).await;
    begin(&**store, StageId::new("shop", "dev")).await;
    begin(&**store, stage()).await;
    let interrupted = Some(Outcome::Interrupted);
    assert_eq!(
        outcomes(store).await,
        [(3, None), (2, interrupted), (1, Some(Outcome::Succeeded))]
    );
    store.restart();
    assert_eq!(outcomes(store).await[0], (3, interrupted));
}

async fn changes_show_where_a_run_left_each_row(store: &mut Subject) {
    let run = begin(&**store, stage()).await;
    let version = store.commit(run, create(10)).await.unwrap();
    store.commit(run, create(9)).await.unwrap();
    store
        .commit(run, write(address(10), Some(version), None))
        .await
        .unwrap();
    fill(&**store, 10..11).await;
    let change = |name, action, status| RowChange {
        address: address(name),
        action,
        delete_first: false,
        moved_from: None,
        status,
    };
    let expected = vec![
        change(9, Action::Create, Some(RowStatus::Created)),
        change(10, Action::Delete, None),
    ];
    assert_eq!(store.changes(&stage(), 1).await, Ok(expected));
}

async fn the_identity_index_follows_rows(store: &mut Subject) {
    let other = StageId::new("another", "prod");
    let holder = |stage| Holder {
        stage,
        address: address(1),
    };
    let put = |expected, id| write(address(1), expected, Some(row(id)));
    let (here, there) = (
        begin(&**store, stage()).await,
        begin(&**store, other.clone()).await,
    );
    let first = store.commit(here, put(None, "a")).await.unwrap();
    let second = store.commit(there, put(None, "a")).await.unwrap();
    assert_eq!(
        store.holders(&identity("a")).await,
        Ok(vec![holder(other), holder(stage())])
    );

    store.commit(here, put(Some(first), "b")).await.unwrap();
    store
        .commit(there, write(address(1), Some(second), None))
        .await
        .unwrap();
    assert_eq!(store.holders(&identity("a")).await, Ok(vec![]));
    assert_eq!(
        store.holders(&identity("b")).await,
        Ok(vec![holder(stage())])
    );
}

async fn awkward_names_do_not_collide(store: &mut Subject) {
    let names = ["", "a", "aa", "a/", "/a", "a\0", "\0a", "é\"]\n${x}"];
    let stages: Vec<_> = names
        .iter()
        .flat_map(|a| names.map(|b| StageId::new(*a, b)))
        .collect();
    for stage in &stages {
        let mut transaction = Transaction::default();
        for name in names {
            let address = address(0)
                .resource
                .instance(Some(InstanceKey::Key(name.into())));
            transaction
                .rows
                .extend(write(address, None, Some(row(name))).rows);
            transaction.outputs.insert(name.into(), Some(known(name)));
        }
        store
            .commit(begin(&**store, stage.clone()).await, transaction)
            .await
            .unwrap();
    }
    assert_eq!(store.stages().await.unwrap().len(), stages.len());
    for stage in &stages {
        let Snapshot { rows, outputs } = store.snapshot(stage).await.unwrap();
        assert_eq!((rows.len(), outputs.len()), (names.len(), names.len()));
    }
}

async fn an_address_that_would_not_read_back_is_refused(store: &mut Subject) {
    fill(&**store, 1..2).await;
    let impostor = ResourceAddress::new(BlockKind::Resource, "fs_file", "a[1]").instance(None);
    assert_eq!(store.row(&stage(), &impostor).await, Ok(None));
    let run = begin(&**store, stage()).await;
    assert_eq!(
        code(store.commit(run, write(impostor, None, None)).await),
        "store_misuse"
    );
}

async fn a_plan_comes_back_as_saved_and_never_changes(store: &mut Subject) {
    let plan = Arc::new(plan(stage(), &[1], &[2]));
    let files = |text: &str| -> PlanFiles {
        [
            ("main.tf".into(), text.as_bytes().into()),
            ("empty".into(), [].into()),
        ]
        .into()
    };
    assert_eq!(store.plan(plan.id).await, Ok(None));
    let digest = store.save_plan(plan.clone(), files("a")).await.unwrap();
    assert_eq!(digest.len(), 64);
    store.restart();
    assert_eq!(
        store.save_plan(plan.clone(), files("a")).await,
        Ok(digest.clone())
    );
    assert_eq!(
        code(store.save_plan(plan.clone(), files("b")).await),
        "store_misuse"
    );
    let expected = StoredPlan {
        plan: plan.clone(),
        files: files("a"),
        digest,
        applied_by: None,
    };
    assert_eq!(store.plan(plan.id).await, Ok(Some(expected)));
}

async fn a_plan_of_many_chunks_comes_back(store: &mut Subject) {
    let mut plan = plan(stage(), &[], &[]);
    let entry = |n| Entry {
        address: address(n),
        work: Work::Known("x".repeat(10_000).as_str().into()),
        disposal: Default::default(),
        origin: Arc::new(origin()),
        version: None,
        revised: None,
        former_address: None,
        change: None,
        drift: None,
    };
    plan.entries = (0..900).map(entry).collect();
    let plan = Arc::new(plan);
    store
        .save_plan(plan.clone(), PlanFiles::new())
        .await
        .unwrap();
    assert!(store.plan(plan.id).await.unwrap().unwrap().plan == plan);
}

async fn the_deepest_value_comes_back(store: &mut Subject) {
    let nest = |inner: Value, _| Value::map(inner.ty(), [("k", inner)]);
    let row = row_with("deep", (0..256).fold(Value::from("x"), nest));
    let run = begin(&**store, stage()).await;
    let version = store
        .commit(run, write(address(1), None, Some(row.clone())))
        .await
        .unwrap();
    store
        .commit(run, write(address(1), Some(version), Some(row.clone())))
        .await
        .unwrap();
    assert!(store.row(&stage(), &address(1)).await.unwrap().unwrap().row == row);
}

async fn verify_finds_a_repeated_instance_id(store: &mut Subject) {
    let (run, row) = (begin(&**store, stage()).await, Some(row("a")));
    store
        .commit(run, write(address(1), None, row.clone()))
        .await
        .unwrap();
    let version = store
        .commit(run, write(address(2), None, row))
        .await
        .unwrap();
    assert_eq!(code(store.verify().await), "store_damaged");
    store
        .commit(run, write(address(2), Some(version), None))
        .await
        .unwrap();
}

#[test]
fn the_digest_covers_the_plan_and_each_file_and_needs_no_runtime() {
    let plan = plan(stage(), &[], &[]);
    let digest = |author: &str, path: &str, text: &str| {
        let plan = Arc::new(plan::Plan {
            author: author.into(),
            ..plan.clone()
        });
        let files = [(path.into(), text.as_bytes().into())].into();
        MemoryStore::new()
            .save_plan(plan, files)
            .now_or_never()
            .unwrap()
            .unwrap()
    };
    let original = digest("a", "b", "c");
    assert_eq!(digest("a", "b", "c"), original);
    for changed in [
        digest("x", "b", "c"),
        digest("a", "x", "c"),
        digest("a", "b", "x"),
    ] {
        assert_ne!(changed, original);
    }
}
