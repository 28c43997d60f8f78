use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use purlin_store::{KeySource, RocksStore};

use crate::fixtures::*;

fn variables(pairs: &[(&str, &str)]) -> KeySource {
    KeySource::from_variables(|name| pairs.iter().find(|p| p.0 == name).map(|p| p.1.into()))
}

fn verdict(dir: &Path, keys: KeySource) -> String {
    let result = RocksStore::open(dir, &keys).map(drop);
    assert!(!format!("{result:?}").contains(&KEY[8..24]), "{result:?}");
    code(result)
}

#[tokio::test]
async fn a_wrong_or_missing_key_changes_nothing() {
    let (dir, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fill(&open(dir.path()), 0..1).await;
    let before = image(dir.path());
    assert_eq!(
        verdict(dir.path(), KeySource::text(KEY.replace("8f", "90"))),
        "key_wrong"
    );
    assert_eq!(
        verdict(dir.path(), KeySource::file(home.path().join("key"))),
        "key_missing"
    );
    assert_eq!(verdict(dir.path(), variables(&[])), "key_missing");
    assert!(image(dir.path()) == before && image(home.path()).is_empty());
}

#[test]
fn a_key_may_be_dressed_by_any_editor() {
    let dir = tempfile::tempdir().unwrap();
    open(dir.path());
    let utf16 = format!("\u{feff}{KEY}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        format!("{KEY}\n"),
        format!("\u{feff}{KEY}\r\n"),
        KEY.to_uppercase(),
    ];
    for text in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(verdict(dir.path(), KeySource::text(text)), "ok");
    }
}

#[test]
fn a_malformed_or_weak_key_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    for text in [
        "",
        "hunter2",
        &KEY[2..],
        &format!("{KEY}00"),
        &KEY.replace('f', "g"),
    ] {
        assert_eq!(verdict(dir.path(), KeySource::text(text)), "key_invalid");
    }
    let counting = (0..32).map(|n| format!("{n:02x}")).collect();
    for text in [
        "0".repeat(64),
        "0123456789abcdef".repeat(4),
        KEY[..32].repeat(2),
        counting,
    ] {
        assert_eq!(verdict(dir.path(), KeySource::text(text)), "key_weak");
    }
}

#[test]
fn the_variable_beats_the_command_which_beats_the_file() {
    let (dir, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    open(dir.path());
    let with = |pairs: &[_]| {
        let pairs = [pairs, &[("HOME", home.path().to_str().unwrap())]].concat();
        verdict(dir.path(), variables(&pairs))
    };
    let (prints, fails) = (
        format!("echo {KEY}"),
        format!("echo {KEY}; echo {KEY} >&2; exit 3"),
    );
    assert_eq!(
        with(&[("PURLIN_KEY", KEY), ("PURLIN_KEY_COMMAND", "false")]),
        "ok"
    );
    assert_eq!(
        with(&[("PURLIN_KEY", ""), ("PURLIN_KEY_COMMAND", &prints)]),
        "key_invalid"
    );
    assert_eq!(with(&[("PURLIN_KEY_COMMAND", &prints)]), "ok");
    assert_eq!(
        with(&[("PURLIN_KEY_COMMAND", &fails)]),
        "key_command_failed"
    );
    assert_eq!(with(&[("PURLIN_KEY_COMMAND", "yes")]), "key_command_failed");
}

#[test]
fn a_private_key_file_is_made_and_announced_once() {
    for (variable, place) in [
        ("HOME", ".config/purlin/key"),
        ("XDG_CONFIG_HOME", "purlin/key"),
    ] {
        let root = tempfile::tempdir().unwrap();
        let keys = variables(&[(variable, root.path().to_str().unwrap())]);
        let notices = |name| {
            RocksStore::open(&root.path().join(name), &keys)
                .unwrap()
                .notices
        };
        assert!(notices("first")[0].summary.contains(place));
        assert_eq!((notices("first"), notices("second")), (vec![], vec![]));
        let mode = fs::metadata(root.path().join(place))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[test]
fn stores_that_race_to_make_the_key_agree_on_one() {
    let root = tempfile::tempdir().unwrap();
    let keys = KeySource::file(root.path().join("purlin/key"));
    let start = std::sync::Barrier::new(8);
    let all_notices = || {
        std::thread::scope(|scope| {
            let (root, keys, start) = (root.path(), &keys, &start);
            let racers = [0, 1, 2, 3, 4, 5, 6, 7].map(|n| {
                scope.spawn(move || {
                    start.wait();
                    RocksStore::open(&root.join(n.to_string()), keys)
                        .unwrap()
                        .notices
                        .len()
                })
            });
            racers
                .into_iter()
                .map(|racer| racer.join().unwrap())
                .sum::<usize>()
        })
    };
    assert_eq!((all_notices(), all_notices()), (1, 0));
    assert_eq!(image(&root.path().join("purlin")).len(), 1);
}
