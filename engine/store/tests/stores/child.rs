//! Faults that take a process of their own. Each test runs itself again as that process.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use purlin_model::store::Store;
use purlin_store::{KeySource, RocksStore};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::damage::{ROWS, edited};
use crate::fixtures::*;
use crate::upkeep::{OTHER_KEY, open_with_either};

const FOLDER: &str = "PURLIN_TEST_CHILD_FOLDER";

fn folder_of_child() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

/// `launch` is shell text that precedes the test's own command line.
fn child(launch: &str, dir: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{launch} \"$@\""), "sh"]);
    command
        .arg(std::env::current_exe().unwrap())
        .env(FOLDER, dir);
    command.args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ]);
    command
}

fn assert_passes(mut child: Command) {
    let output = child.output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(" 1 passed"),
        "{output:?}"
    );
}

fn limit_file_size(current: Option<u64>) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    setrlimit(
        Resource::Fsize,
        Rlimit {
            current: current.or(maximum),
            maximum,
        },
    )
    .unwrap();
}

#[tokio::test]
async fn a_full_disk_is_named_and_stops_writes_and_loses_nothing() {
    let Some(dir) = folder_of_child() else {
        let dir = tempfile::tempdir().unwrap();
        return assert_passes(child("trap '' XFSZ; exec", dir.path()));
    };
    for rows in 0..2 {
        for room in [0, 100, 1000] {
            limit_file_size(Some(room));
            assert_eq!(
                code(try_open(&dir)),
                "store_disk_full",
                "{rows} rows, {room} bytes"
            );
        }
        limit_file_size(None);
        fill(&open(&dir), rows..rows + 1).await;
    }

    let store = open(&dir);
    let run = begin(&store, stage()).await;
    limit_file_size(Some(20_000));
    let mut saved = 2;
    let failure = loop {
        match store.commit(run, create(saved)).await {
            Ok(_) => saved += 1,
            failure => break failure,
        }
    };
    limit_file_size(None);
    assert_eq!(code(failure), "store_disk_full");
    assert_eq!(
        code(store.commit(run, create(saved)).await),
        "store_disk_full"
    );
    assert_eq!(row_count(&store).await, saved as usize);
    drop(store);
    let store = open(&dir);
    assert_eq!(row_count(&store).await, saved as usize);
    store.verify().await.unwrap();
}

#[tokio::test]
async fn a_rotation_that_runs_out_of_room_says_so_and_can_be_finished() {
    const BALLAST: usize = 400_000;
    if folder_of_child().is_none() {
        let dir = tempfile::tempdir().unwrap();
        return assert_passes(child("trap '' XFSZ; exec", dir.path()));
    }
    // No key opens it, so of all the steps only the last one, which merges the tables, writes it.
    let files = edited(|db| {
        db.put("~ballast", vec![0; BALLAST]).unwrap();
        db.flush().unwrap();
    })
    .await;
    let [old, new] = [KEY, OTHER_KEY].map(KeySource::text);
    for (room, expected) in [(0, "store_disk_full"), (BALLAST / 2, "store_io_failed")] {
        let dir = restore(&files);
        limit_file_size(Some(room as u64));
        let failure = RocksStore::rotate_key(dir.path(), &old, &new).unwrap_err();
        limit_file_size(None);
        assert_eq!(failure.code, expected, "{failure:?}");
        let has_switched = failure.help.contains("Only the new key opens");
        assert_eq!(has_switched, room > 0, "{failure:?}");
        assert_eq!(code(try_open(dir.path())) == "key_wrong", has_switched);

        RocksStore::rotate_key(dir.path(), &old, &new).unwrap();
        assert_eq!(code(try_open(dir.path())), "key_wrong");
        assert_eq!(row_count(&open_with_either(dir.path())).await, ROWS);
        let is_table = |path: &&PathBuf| path.extension() == Some("sst".as_ref());
        let mut old_tables = files.keys().filter(is_table);
        assert!(!old_tables.any(|table| dir.path().join(table).exists()));
    }
}

#[tokio::test]
async fn a_forbidden_file_is_named() {
    let Some(dir) = folder_of_child() else {
        let launch = match rustix::process::geteuid().is_root() {
            true => "exec setpriv --inh-caps=-all --bounding-set=-all",
            false => "exec",
        };
        let dir = tempfile::tempdir().unwrap();
        return assert_passes(child(launch, dir.path()));
    };
    let store = open(&dir);
    fill(&store, 0..1).await;
    let files = image(&dir);
    let needed = |path: &&PathBuf| {
        !["OPTIONS", "IDENTITY"]
            .iter()
            .any(|n| path.to_str().unwrap().contains(n))
    };
    let closed_files = files
        .keys()
        .filter(needed)
        .map(|path| (path.clone(), 0o000));
    let folders = [("", 0o000), ("db", 0o000), ("db", 0o500)].map(|(p, mode)| (p.into(), mode));
    for (path, mode) in closed_files.chain(folders) {
        let copy = restore(&files);
        let set_mode =
            |mode| fs::set_permissions(copy.path().join(&path), fs::Permissions::from_mode(mode));
        set_mode(mode).unwrap();
        let refusal = try_open(copy.path()).map(drop);
        assert_eq!(
            code(refusal.clone()),
            "store_permission_denied",
            "{path:?}: {refusal:?}"
        );
        set_mode(0o700).unwrap();
        assert_eq!(row_count(&open(copy.path())).await, 1);
    }
}

#[tokio::test]
async fn a_kill_at_any_moment_loses_no_acknowledged_commit() {
    if let Some(dir) = folder_of_child() {
        println!("\nsaved 0");
        for first in (0..3000).step_by(3) {
            fill(&open(&dir), first..first + 3).await;
            println!("saved {}", first + 3);
        }
        return;
    }
    // The delays only spread the kills over creating, opening, writing and closing.
    for round in 0..40 {
        let dir = tempfile::tempdir().unwrap();
        let mut child = child("exec", dir.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut counts =
            lines.filter_map(|line| line.unwrap().strip_prefix("saved ")?.parse().ok());
        let mut saved: usize = counts.nth(round % 2).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(700 * round as u64));
        child.kill().unwrap();
        child.wait().unwrap();
        saved = counts.last().unwrap_or(saved);
        let store = open(dir.path());
        assert!(row_count(&store).await >= saved);
        store.verify().await.unwrap();
    }
}

#[tokio::test]
async fn a_kill_during_a_rotation_leaves_a_whole_store_under_one_of_the_keys() {
    if let Some(dir) = folder_of_child() {
        let mut keys = [KEY, OTHER_KEY].map(KeySource::text);
        println!("\nrotating");
        for _ in 0..1000 {
            RocksStore::rotate_key(&dir, &keys[0], &keys[1]).unwrap();
            keys.reverse();
        }
        return;
    }
    let original = tempfile::tempdir().unwrap();
    fill(&open(original.path()), 0..20).await;
    let files = image(original.path());
    // The delays only spread the kills over the steps of a rotation.
    for round in 0..20 {
        let dir = restore(&files);
        let mut child = child("exec", dir.path());
        let mut child = child.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "rotating"));
        std::thread::sleep(std::time::Duration::from_millis(3 * round));
        child.kill().unwrap();
        child.wait().unwrap();
        let store = open_with_either(dir.path());
        assert_eq!(row_count(&store).await, 20);
        store.verify().await.unwrap();
    }
}
