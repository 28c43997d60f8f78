//! What each format's Purlin left in `tests/formats` must mean the same today. Opening a store
//! writes to it, so the tests work on copies. The store's own tests hold the shape of its records.

mod freezing;
mod newer;

use std::fs;
use std::path::{Path, PathBuf};

use purlin_model::audit::{Act, AuditEntry};
use purlin_model::link::Link;
use purlin_model::object::Identity;
use purlin_model::store::Store;
use purlin_model::{Mode, ProviderSource, StageId, Timestamp};
use purlin_packages::{LockFile, PIN_FILE};
use purlin_store::{FORMAT_VERSION, KeySource, RocksStore};

use crate::support::{Sandbox, SharedEngine, checkout, copy_tree, with_store};

const KEY: &str = "c41e7a09d35b86f2107c9e4ab8d2635f0e91c7a43b58d06f29e4c1b7805a3fd6";
/// Nothing in the files may expire.
const SETTINGS: &str = r#"allow_providers = ["exec"]
keep_for = "876000h"
max_token_lifetime = "876000h"
"#;
const LINKS: &str = "links.default.lock.json";

fn folder(format: u64) -> PathBuf {
    checkout(&format!("tests/formats/{format}"))
}

fn folders() -> impl Iterator<Item = PathBuf> {
    (1..=FORMAT_VERSION).map(folder)
}

fn keys() -> KeySource {
    KeySource::text(KEY)
}

fn entry() -> AuditEntry {
    AuditEntry::new(Act::Transferred, "ana", Timestamp(0))
}

/// The stack, with its local state.
fn stack_of(folder: &Path) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PURLIN_KEY", KEY);
    copy_tree(&folder.join("stack"), sandbox.dir(), &[]);
    copy_tree(&folder.join("local"), &sandbox.path(".purlin/state"), &[]);
    sandbox
}

/// The verifier works out each keyed hash again, and the rest is sought by literal names.
async fn assert_is_whole(store: &RocksStore) {
    store.verify().await.unwrap();
    let (stage, provider) = (
        StageId::new("shop", "default"),
        ProviderSource::parse("exec"),
    );
    let identity = Identity {
        provider: provider.clone(),
        type_name: "exec_resource".into(),
        mode: Mode::Live,
        physical_id: "object-0".into(),
    };
    let holders = store.holders(&identity).await.unwrap();
    let addresses = Vec::from_iter(holders.iter().map(|one| one.address.to_string()));
    assert_eq!(addresses, ["exec_resource.object[0]"]);

    let link = |index| {
        let link = Link {
            provider: provider.clone(),
            type_name: "exec_resource".into(),
            id: format!("object-{index}"),
            identity: None,
            via: None,
        };
        (
            format!("exec_resource.object[{index}]").parse().unwrap(),
            link,
        )
    };
    let ended = store.ended(&stage, vec![link(0), link(1)]).await;
    assert_eq!(ended.unwrap(), [false, true]);
    let secrets = store.secrets(&stage).await.unwrap();
    assert_eq!(secrets["api/key"].values[0].0, "not really secret");
}

#[test]
fn stores_backups_and_parcels_are_whole() {
    for folder in folders() {
        let scratch = Sandbox::new();
        for name in ["local", "shared"] {
            copy_tree(&folder.join(name), &scratch.path(name), &[]);
        }
        let mut backup = fs::File::open(folder.join("backup")).unwrap();
        let files = RocksStore::restore(&scratch.path("restored"), &keys(), &mut backup).unwrap();
        assert_eq!(files["purlin-engine.hcl"], SETTINGS.as_bytes());
        let parcel = fs::read(folder.join("parcel")).unwrap();
        with_store(&scratch.path("received"), keys(), async |store| {
            (store.receive_stack(parcel, |_| Ok(()), entry()).await).unwrap();
        });
        for name in ["local", "shared", "restored", "received"] {
            with_store(&scratch.path(name), keys(), assert_is_whole);
        }
    }
}

#[test]
fn a_local_stack_goes_on_where_it_was() {
    for folder in folders() {
        let stack = stack_of(&folder);
        stack.assert_plan_is_empty();
        stack.ok("show plan.json").says("unapplied");
        stack.ok("audit verify");
        (stack.run("state import imported.json -stage=again")).failed_with("already_imported");

        let links = stack.read(LINKS);
        fs::remove_file(stack.path(LINKS)).unwrap();
        stack.ok("links export");
        assert_eq!(stack.read(LINKS), links);

        stack.write("may-delete", "");
        stack.ok("test -clean-up").says("a.tftest.hcl/setup");
        stack.write("seed.txt", "changed");
        stack.ok("rollback 1 -auto-approve");
        assert_eq!(
            stack.ok("output -raw summary").stdout.trim(),
            "first e3b0c442"
        );
    }
}

#[test]
fn a_shared_engine_that_was_killed_goes_on_where_it_was() {
    for folder in folders() {
        let mut engine = SharedEngine::init_with_key(KEY);
        let state = engine.machine.path("data/state");
        fs::remove_dir_all(&state).unwrap();
        copy_tree(&folder.join("shared"), &state, &[]);
        engine.machine.write("data/purlin-engine.hcl", SETTINGS);
        engine.serve("");

        let notes = fs::read(folder.join("notes.json")).unwrap();
        let notes: serde_json::Value = serde_json::from_slice(&notes).unwrap();
        let [token, run, audit] = ["token", "run", "audit"].map(|it| notes[it].as_str().unwrap());
        let ana = engine.client(token);
        copy_tree(&folder.join("stack"), ana.dir(), &[]);
        ana.ok(&format!("audit verify -hash={audit}"));
        ana.ok(&format!("attach {run}"))
            .says("exec_resource.object[0]")
            .says("1 changed");
        ana.ok("env list").says("REGION");
        // The plan is stale, if another release made it.
        ana.ok("approvals -all").says("deletes");
        ana.ok("plan -detailed-exitcode -var edition=third");
        ana.run("plan -destroy").exited(3);
        ana.ok("rollback 4 -auto-approve");
    }
}

#[test]
fn a_pin_file_is_written_as_it_was_read() {
    for folder in folders() {
        let pins = LockFile::read_pins(&folder).unwrap();
        assert_eq!(
            pins.to_string(),
            fs::read_to_string(folder.join(PIN_FILE)).unwrap()
        );
    }
}
