//! Backups, key rotation, retention, and moving a stack.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use purlin_model::audit::{Act, AuditEntry};
use purlin_model::event::Outcome;
use purlin_model::link::Link;
use purlin_model::plan::Plan;
use purlin_model::policy::{ApprovalRequest, Decision};
use purlin_model::store::{PlanFiles, Store, Transaction};
use purlin_model::{Address, PlanId, ProviderSource, StageId, Timestamp};
use purlin_store::{Enclosures, Journal, KeySource, Retention, RocksStore};
use uuid::Uuid;

use crate::fixtures::*;

pub const OTHER_KEY: &str = "51d9e07ab3c8f264905e1bd7a3c62f08e4b97d150c6a83f2d1794be60ac5382f";

pub fn open_with_either(dir: &Path) -> RocksStore {
    let with = |key| RocksStore::open(dir, &KeySource::text(key)).map(|opened| opened.store);
    with(KEY).or_else(|_| with(OTHER_KEY)).unwrap()
}

fn entry() -> AuditEntry {
    AuditEntry::new(Act::Transferred, "ada", Timestamp(3))
}

/// A plan with one file of its own, and one that all share.
async fn saved(store: &dyn Store, stage: StageId) -> (Arc<Plan>, String) {
    let plan = Arc::new(plan(stage, &[], &[]));
    let files = [("own", plan.id.to_string()), ("shared", "same".into())];
    let files = PlanFiles::from(files.map(|(name, text)| (name.into(), text.as_bytes().into())));
    (plan.clone(), store.save_plan(plan, files).await.unwrap())
}

async fn applied(store: &dyn Store, stage: StageId, outcome: Outcome) -> PlanId {
    let (plan, _) = saved(store, stage).await;
    let run = claim(store, &plan).await.unwrap();
    store.begin_run(&run, Default::default()).await.unwrap();
    store.end_run(run.id, outcome, Timestamp(3)).await.unwrap();
    store.release(run.id).await;
    plan.id
}

async fn held(store: &dyn Store, approves: bool) -> PlanId {
    let (plan, digest) = saved(store, stage()).await;
    let mut request = ApprovalRequest::of(&plan, digest);
    request.decisions.push(Decision {
        by: "bo".into(),
        at: Timestamp(2),
        approves,
        covers: BTreeSet::new(),
        comment: String::new(),
    });
    let put = store.governance().put_request(None, request, entry());
    put.await.map(|()| plan.id).unwrap()
}

fn link(provider: &str) -> (Address, Link) {
    let link = Link {
        provider: ProviderSource::parse(provider),
        type_name: "aws_vpc".into(),
        id: "vpc-1".into(),
        identity: None,
        via: None,
    };
    (address(2), link)
}

fn retention(before: i64) -> Retention {
    Retention {
        before: Timestamp(before),
        versions: 1,
        stale: BTreeSet::new(),
        active: BTreeSet::new(),
        is_disposable: |stage| stage.stack == "test",
    }
}

fn backup_of(store: &RocksStore, files: &Enclosures) -> Vec<u8> {
    let mut bytes = Vec::new();
    store.back_up(files, &mut bytes).unwrap();
    bytes
}

#[tokio::test]
async fn a_backup_taken_among_writes_restores_all_that_came_before_it() {
    let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = Arc::new(open(dir.path()));
    fill(&*store, 0..10).await;
    let files = Enclosures::from([("settings".into(), b"private words".to_vec())]);
    let (source, enclosed) = (store.clone(), files.clone());
    let backup = tokio::task::spawn_blocking(move || backup_of(&source, &enclosed));
    fill(&*store, 10..40).await;
    let backup = backup.await.unwrap();
    for plain in ["private words", "object-1", KEY] {
        assert!(!String::from_utf8_lossy(&backup).contains(plain));
    }

    let place = elsewhere.path().join("state");
    let restore = || RocksStore::restore(&place, &KeySource::text(KEY), &mut &backup[..]);
    assert_eq!(restore().unwrap(), files);
    assert_eq!(code(restore()), "store_exists");
    let restored = open(&place);
    assert!(row_count(&restored).await >= 10);
    fill(&restored, 50..51).await;
    restored.verify().await.unwrap();
}

#[tokio::test]
async fn a_cut_or_altered_backup_or_a_wrong_key_restores_nothing() {
    let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = open(dir.path());
    fill(&store, 0..2).await;
    let whole = backup_of(&store, &Enclosures::new());
    let restore = |key, mut bytes: &[u8]| {
        let place = elsewhere.path().join("state");
        let refusal = code(RocksStore::restore(
            &place,
            &KeySource::text(key),
            &mut bytes,
        ));
        assert!(elsewhere.path().read_dir().unwrap().next().is_none());
        refusal
    };
    assert_eq!(restore(OTHER_KEY, &whole), "key_wrong");
    for place in [3, 20, whole.len() / 2, whole.len() - 52, whole.len() - 1] {
        let mut altered = whole.clone();
        altered[place] ^= 1;
        assert_eq!(restore(KEY, &altered), "backup_invalid", "at {place}");
        assert_eq!(restore(KEY, &whole[..place]), "backup_invalid");
    }
}

#[tokio::test]
async fn rotation_keeps_digests_identities_and_the_audit_chain() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path());
    fill(&store, 0..3).await;
    let (plan, digest) = saved(&store, stage()).await;
    let chain = store.verify_audit(String::new()).await.unwrap();
    let before = backup_of(&store, &Enclosures::new());
    drop(store);

    let [old, new] = [KEY, OTHER_KEY].map(KeySource::text);
    let rotate = |old, new| code(RocksStore::rotate_key(dir.path(), old, new));
    assert_eq!(rotate(&old, &old), "key_unchanged");
    assert_eq!(rotate(&new, &new), "key_wrong");
    assert_eq!([rotate(&old, &new), rotate(&old, &new)], ["ok", "ok"]);
    assert_eq!(code(try_open(dir.path())), "key_wrong");
    // The end of the last record's ciphertext, just before the backup's closing pair.
    let ciphertext = &before[before.len() - 68..before.len() - 52];
    let mut files = image(dir.path()).into_values();
    assert!(!files.any(|file| file.windows(16).any(|bytes| bytes == ciphertext)));

    let store = open_with_either(dir.path());
    store.verify().await.unwrap();
    assert_eq!(store.verify_audit(String::new()).await.unwrap(), chain);
    assert_eq!(store.holders(&identity("object-1")).await.unwrap().len(), 1);
    let stored = store.plan(plan.id).await.unwrap().unwrap();
    let again = store.governance().digest(plan, stored.files).await;
    assert_eq!(again.unwrap(), digest);
}

#[tokio::test]
async fn pruning_keeps_only_what_is_recent_awaited_claimed_or_a_way_back() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path());
    let (unused, _) = saved(&store, stage()).await;
    let (claimed, _) = saved(&store, stage()).await;
    claim(&store, &claimed).await.unwrap();
    let stale = held(&store, true).await;
    let plans = [
        (applied(&store, stage(), Outcome::Succeeded).await, false),
        (applied(&store, stage(), Outcome::Succeeded).await, true),
        (applied(&store, stage(), Outcome::Failed).await, false),
        (applied(&store, stage(), Outcome::Failed).await, true),
        (
            applied(&store, StageId::new("test", "a"), Outcome::Succeeded).await,
            false,
        ),
        (held(&store, true).await, true),
        (held(&store, false).await, false),
        (stale, false),
        (unused.id, false),
        (claimed.id, true),
    ];
    assert_eq!(store.prune(retention(1)).await.unwrap(), Default::default());

    let stale = BTreeSet::from([stale]);
    let pruned = store
        .prune(Retention {
            stale,
            ..retention(9)
        })
        .await
        .unwrap();
    assert_eq!((pruned.plans, pruned.chunks), (6, 12));
    for (place, (id, stays)) in plans.into_iter().enumerate() {
        assert_eq!(store.plan(id).await.unwrap().is_some(), stays, "{place}");
    }
    assert_eq!(code(claim(&store, &unused).await), "plan_not_found");
    store.verify().await.unwrap();
}

#[tokio::test]
async fn a_plan_saved_during_pruning_keeps_the_files_that_it_shares() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path());
    for _ in 0..20 {
        saved(&store, stage()).await;
        let new = Arc::new(Plan {
            created_at: Timestamp(9),
            ..plan(stage(), &[], &[])
        });
        let files = PlanFiles::from([("shared".into(), b"same"[..].into())]);
        let (pruned, saved) = tokio::join!(store.prune(retention(9)), store.save_plan(new, files));
        pruned.and(saved).unwrap();
        store.verify().await.unwrap();
        store.prune(retention(10)).await.unwrap();
    }
}

#[tokio::test]
async fn an_old_runs_events_go_unless_it_is_under_way() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path());
    let [active, dead] = [(); 2].map(|()| Journal {
        run: Uuid::new_v4().into(),
        stage: stage(),
        plan: Uuid::new_v4().into(),
        goal: Default::default(),
        actor: "ada".into(),
        started_at: Timestamp(1),
        ended: None,
        pages: 1,
    });
    for journal in [&active, &dead] {
        store.put_journal(journal, Some(vec![7])).await.unwrap();
    }
    let sparing = Retention {
        active: [active.run].into(),
        ..retention(9)
    };
    assert_eq!(store.prune(sparing).await.unwrap().runs, 1);
    assert_eq!(store.page(dead.run, 0).await.unwrap(), None);
    assert_eq!(store.journals().await.unwrap(), [active]);
    store.verify().await.unwrap();
}

#[tokio::test]
async fn a_moved_stack_is_whole_in_one_store_and_frozen_in_the_other() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (local, shared) = (open(dirs[0].path()), open(dirs[1].path()));
    let send_to = async |to: &str| {
        local
            .send_stack("shop", to.into(), Uuid::new_v4(), entry())
            .await
    };
    let send = async || send_to("there").await;
    let receive = async |parcel| shared.receive_stack(parcel, |_| Ok(()), entry()).await;
    assert_eq!(code(send().await), "no_state");
    let earlier = applied(&local, stage(), Outcome::Succeeded).await;
    let run = begin(&local, stage()).await;
    local.commit(run, create(1)).await.unwrap();
    let given_up = Transaction {
        ended_links: vec![link("hashicorp/aws")],
        ..Transaction::default()
    };
    local.commit(run, given_up).await.unwrap();
    assert_eq!(code(send().await), "state_locked");
    local.release(run).await;

    let parcel = send().await.unwrap();
    assert_eq!(
        code(receive(parcel[..99].to_vec()).await),
        "invalid_transfer"
    );
    assert_eq!(receive(parcel).await.unwrap(), (vec![stage()], false));
    assert!(receive(send().await.unwrap()).await.unwrap().1);
    shared.verify().await.unwrap();
    assert_eq!(
        shared.history(&stage()).await,
        local.history(&stage()).await
    );
    assert_eq!(
        shared.holders(&identity("object-1")).await.unwrap().len(),
        1
    );
    let spellings = [
        "hashicorp/aws",
        "registry.terraform.io/hashicorp/aws",
        "a.test/hashicorp/aws",
    ];
    let ended = shared.ended(&stage(), spellings.map(link).into()).await;
    assert_eq!(ended.unwrap(), [true, true, false]);
    assert_eq!(shared.plan(earlier).await.unwrap().unwrap().files.len(), 2);
    assert_eq!(code(local.snapshot(&stage()).await), "stack_transferred");
    assert_eq!(
        code(claim(&local, &plan(stage(), &[], &[])).await),
        "stack_transferred"
    );

    assert_eq!(code(send_to("elsewhere").await), "stack_transferred");
    assert!(!local.reclaim_stack("shop", false, entry()).await.unwrap());
    assert!(local.reclaim_stack("shop", true, entry()).await.unwrap());
    assert_eq!(row_count(&local).await, 1);
    assert_eq!(code(receive(send().await.unwrap()).await), "stack_exists");
}
