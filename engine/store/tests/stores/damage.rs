//! Damage to real files must be named, and must never read as less state.

use std::path::{Path, PathBuf};

use purlin_model::store::Store;
use purlin_store::FORMAT_VERSION;
use rocksdb::{DB, IteratorMode, MergeOperands, Options};

use crate::fixtures::*;

pub const ROWS: usize = 12;

/// The files as a crash leaves them: rows in a table, and more in the log.
async fn crashed() -> Image {
    let dir = tempfile::tempdir().unwrap();
    fill(&open(dir.path()), 0..6).await;
    let store = open(dir.path());
    fill(&store, 6..12).await;
    image(dir.path())
}

async fn closed() -> Image {
    let dir = restore(&crashed().await);
    drop(open(dir.path()));
    image(dir.path())
}

/// The files that hold state.
fn vital(image: &Image) -> Vec<PathBuf> {
    let kinds = [".sst", ".log", "MANIFEST", "CURRENT", "acknowledged"];
    let is_vital = |path: &Path| {
        kinds
            .iter()
            .any(|kind| path.to_str().unwrap().contains(kind))
    };
    let files = image
        .iter()
        .filter(|(path, bytes)| is_vital(path) && !bytes.is_empty());
    files.map(|(path, _)| path.clone()).collect()
}

fn log(image: &mut Image) -> &mut Vec<u8> {
    let mut logs = image
        .iter_mut()
        .filter(|(path, _)| path.extension() == Some("log".as_ref()));
    logs.next_back().unwrap().1
}

/// The code of the first error, or "ok" if every row is there.
async fn verdict(files: &Image) -> String {
    let dir = restore(files);
    let store = match try_open(dir.path()) {
        Ok(store) => store,
        Err(error) => {
            assert!(
                image(dir.path()) == *files,
                "files changed despite {error:?}"
            );
            return error.code.clone();
        }
    };
    match store.snapshot(&stage()).await {
        Ok(snapshot) => assert_eq!(snapshot.rows.len(), ROWS),
        Err(error) => return code::<(), _>(Err(error)),
    }
    code(store.verify().await)
}

#[tokio::test]
async fn a_deleted_file_is_damage() {
    for sound in [crashed().await, closed().await] {
        assert_eq!(verdict(&sound).await, "ok");
        for path in vital(&sound) {
            let mut files = sound.clone();
            files.remove(&path);
            assert_eq!(verdict(&files).await, "store_damaged", "{path:?}");
        }
        let mut files = sound.clone();
        files.retain(|path, _| !path.starts_with("db"));
        assert_eq!(verdict(&files).await, "store_damaged");
    }
}

/// Some bytes carry nothing, so the other possible verdict is that all rows are there.
async fn assert_never_partial(damage: fn(&mut Vec<u8>, usize)) {
    for sound in [crashed().await, closed().await] {
        for path in vital(&sound) {
            let size = sound[&path].len();
            let mut caught = 0;
            for at in (0..12).map(|n| n * (size - 1) / 11) {
                let mut files = sound.clone();
                damage(files.get_mut(&path).unwrap(), at);
                match verdict(&files).await.as_str() {
                    "store_damaged" => caught += 1,
                    other => assert_eq!(other, "ok", "{path:?} at {at}"),
                }
            }
            assert!(caught > 0, "{path:?}");
        }
    }
}

#[tokio::test]
async fn a_flipped_byte_never_hides_rows() {
    assert_never_partial(|bytes, at| bytes[at] ^= 0x55).await;
}

#[tokio::test]
async fn a_truncated_file_never_hides_rows() {
    assert_never_partial(|bytes, at| bytes.truncate(at)).await;
}

#[tokio::test]
async fn a_table_that_the_manifest_forgot_is_damage_though_later_writes_remain() {
    let dir = restore(&crashed().await);
    let store = open(dir.path());
    store.put_setting("later", "write").await.unwrap();
    let sound = image(dir.path());
    let manifest = sound
        .keys()
        .rfind(|p| p.to_str().unwrap().contains("MANIFEST"))
        .unwrap();
    let mut verdicts = Vec::new();
    for size in (0..sound[manifest].len()).step_by(16) {
        let mut files = sound.clone();
        files.get_mut(manifest).unwrap().truncate(size);
        verdicts.push(verdict(&files).await);
    }
    assert!(
        verdicts.iter().all(|v| v == "store_damaged" || v == "ok"),
        "{verdicts:?}"
    );
}

#[tokio::test]
async fn a_torn_last_record_is_forgiven_only_if_it_was_never_acknowledged() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path());
    fill(&store, 0..12).await;
    let mut before = image(dir.path());
    store.put_setting("torn", "record").await.unwrap();
    let mut after = image(dir.path());
    let (start, whole) = (log(&mut before).len(), log(&mut after).clone());
    for kept in [start + 1, start + 7, start + 30, whole.len() - 4] {
        for zero_filled_to in [kept, whole.len()] {
            let mut torn = whole[..kept].to_vec();
            torn.resize(zero_filled_to, 0);
            *log(&mut before) = torn.clone();
            assert_eq!(verdict(&before).await, "ok");
            *log(&mut after) = torn;
            assert_eq!(verdict(&after).await, "store_damaged");
        }
    }
}

#[tokio::test]
async fn resetting_the_count_accepts_what_remains() {
    let mut files = crashed().await;
    log(&mut files).clear();
    files.insert("acknowledged".into(), b"0\n".into());
    let dir = restore(&files);
    assert_eq!(row_count(&open(dir.path())).await, 6);
}

fn raw(dir: &Path) -> DB {
    let mut options = Options::default();
    options.set_disable_auto_compactions(true);
    options.set_merge_operator_associative(
        "purlin.sum",
        |_: &[u8], _: Option<&[u8]>, _: &MergeOperands| unreachable!("no edit reads the count"),
    );
    DB::open(&options, dir.join("db")).unwrap()
}

/// Edits records through RocksDB, so that its checksums hold.
pub async fn edited(edit: impl FnOnce(&DB)) -> Image {
    let dir = restore(&closed().await);
    edit(&raw(dir.path()));
    image(dir.path())
}

fn nth_record(db: &DB, tag: u8, n: usize) -> (Box<[u8]>, Box<[u8]>) {
    db.iterator(IteratorMode::From(&[tag], rocksdb::Direction::Forward))
        .nth(n)
        .unwrap()
        .unwrap()
}

#[tokio::test]
async fn a_swapped_record_is_damage() {
    let files = edited(|db| {
        db.put(nth_record(db, b'r', 0).0, nth_record(db, b'r', 1).1)
            .unwrap()
    });
    let dir = restore(&files.await);
    let store = open(dir.path());
    assert_eq!(code(store.snapshot(&stage()).await), "store_damaged");
    assert_eq!(
        code(store.row(&stage(), &address(0)).await),
        "store_damaged"
    );
    let run = begin(&store, stage()).await;
    assert_eq!(code(store.commit(run, create(0)).await), "store_damaged");
}

#[tokio::test]
async fn verify_misses_no_record_that_others_imply() {
    for tag in *b"hirsv" {
        let dir = restore(&edited(|db| db.delete(nth_record(db, tag, 0).0).unwrap()).await);
        assert_eq!(
            code(open(dir.path()).verify().await),
            "store_damaged",
            "{}",
            tag as char
        );
    }
}

#[tokio::test]
async fn a_missing_or_malformed_format_record_is_damage() {
    let missing = edited(|db| db.delete("!format").unwrap()).await;
    assert_eq!(verdict(&missing).await, "store_damaged");
    let malformed = edited(|db| db.put("!format", "junk").unwrap()).await;
    assert_eq!(verdict(&malformed).await, "store_damaged");
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name() {
    let files = edited(|db| db.put("!format", b"\x81\xa7version\x7f").unwrap()).await;
    assert_eq!(verdict(&files).await, "store_format_newer");
}

#[tokio::test]
async fn opening_an_older_store_raises_its_number_in_both_places() {
    let format_record = |db: &DB| {
        let record = db.get("!format").unwrap().unwrap();
        assert!(record[1..].starts_with(b"\xa7version"));
        record
    };
    let mut files = edited(|db| {
        let mut record = format_record(db);
        record[9] = 0;
        db.put("!format", record).unwrap();
    })
    .await;
    files.insert("format".into(), b"0\n".into());
    let dir = restore(&files);
    assert_eq!(row_count(&open(dir.path())).await, ROWS);
    let marked = image(dir.path()).remove(Path::new("format")).unwrap();
    assert_eq!(marked, format!("{FORMAT_VERSION}\n").as_bytes());
    assert_eq!(
        u64::from(format_record(&raw(dir.path()))[9]),
        FORMAT_VERSION
    );
}
