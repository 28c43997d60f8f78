//! Whose object it is, for every type, with and without extended attributes.

use std::os::unix::fs::symlink;

use purlin_sdk::{Reconcile, Verdict};

use super::*;

const TYPES: [&str; 3] = ["fs_file", "fs_directory", "fs_symlink"];

fn cases() -> impl Iterator<Item = (&'static str, Value, Embed)> {
    let declared = |of| match of {
        "fs_file" => file("a", "text"),
        "fs_directory" => inputs([("path", "a")]),
        _ => inputs([("path", "a"), ("target", "text")]),
    };
    let systems: [Embed; 2] = [mark::embed, unsupported];
    TYPES
        .into_iter()
        .flat_map(move |of| systems.map(|embed| (of, declared(of), embed)))
}

/// Makes just what `cases` declares, without a mark.
fn make_by_hand(of: &str, path: &Path) {
    crate::disk::discard(path).unwrap();
    crate::disk::discard(&mark::beside(path)).unwrap();
    match of {
        "fs_file" => fs::write(path, "text").unwrap(),
        "fs_directory" => fs::create_dir(path).unwrap(),
        _ => symlink("text", path).unwrap(),
    }
}

#[tokio::test]
async fn a_create_whose_reply_was_lost_is_found_repeated_and_deleted_without_trace() {
    for (of, inputs, embed) in cases() {
        let stack = Stack::with(embed).await;
        let a = stack.resource(of, "a", "1");
        assert_eq!(read(&a, &inputs, None).await, Finding::Absent);
        let state = a.create(&inputs).await.unwrap();
        assert!(matches!(read(&a, &inputs, None).await, Finding::Owned(f) if f.state == state));
        assert_eq!(a.create(&inputs).await.unwrap(), state);
        assert_eq!(
            plan(&a, &inputs, &state, &inputs).await.verdict,
            Verdict::Noop
        );
        a.delete(&inputs, &state).await.unwrap();
        a.delete(&inputs, &state).await.unwrap();
        assert_eq!((stack.names(), a.remarks()), (vec![], vec![]), "{of}");
    }
}

#[tokio::test]
async fn a_strangers_identical_object_is_refused_until_it_is_adopted() {
    for (of, inputs, embed) in cases() {
        let stack = Stack::with(embed).await;
        let a = stack.resource(of, "a", "1");
        make_by_hand(of, &stack.path("a"));
        assert_eq!(
            a.create(&inputs).await.unwrap_err().code(),
            "owned_by_someone_else"
        );
        assert_eq!(stack.names(), ["a"]);
        let Finding::Unowned(found) = read(&a, &inputs, None).await else {
            panic!("{of} is not unowned");
        };
        adopt(&a, &inputs, found.state).await;
        assert!(matches!(read(&a, &inputs, None).await, Finding::Owned(_)));
    }
}

async fn adopt(resource: &Harness, inputs: &Value, state: State) -> State {
    let call = Reconcile {
        inputs: inputs.clone(),
        state: Some(state),
        ..Reconcile::default()
    };
    resource.reconcile(call).await.unwrap()
}

#[tokio::test]
async fn an_object_that_another_resource_took_is_neither_updated_nor_deleted() {
    for (of, inputs, embed) in cases() {
        let stack = Stack::with(embed).await;
        let (a, mut b) = (stack.resource(of, "a", "1"), stack.resource(of, "a", "2"));
        b.subject.stage = "other".into();
        let state = a.create(&inputs).await.unwrap();
        assert_eq!(
            b.create(&inputs).await.unwrap_err().code(),
            "owned_by_someone_else"
        );
        adopt(&b, &inputs, found(read(&b, &inputs, None).await).state).await;
        let refusal = a.update(&inputs, &state, &inputs).await.unwrap_err();
        assert_eq!(refusal.code(), "owned_by_someone_else");
        a.delete(&inputs, &state).await.unwrap();
        assert!(a.remarks()[0].starts_with("left_in_place: \"a\" belongs to"));
        assert!(matches!(read(&b, &inputs, None).await, Finding::Owned(_)));
    }
}

#[tokio::test]
async fn a_replacement_at_the_same_path_survives_the_old_delete() {
    for (of, inputs, embed) in cases() {
        let stack = Stack::with(embed).await;
        let (old, new) = (stack.resource(of, "a", "1"), stack.resource(of, "a", "2"));
        let old_state = old.create(&inputs).await.unwrap();
        let new_state = new.create(&inputs).await.unwrap();
        assert_eq!(old_state.physical_id, new_state.physical_id);
        let refreshed = found(read(&old, &inputs, Some(&old_state)).await).state;
        old.delete(&inputs, &refreshed).await.unwrap();
        assert_eq!(
            plan(&new, &inputs, &new_state, &inputs).await.verdict,
            Verdict::Noop
        );
    }
}

#[tokio::test]
async fn destroying_a_replacement_that_never_wrote_removes_the_object_it_was_found_to_own() {
    for (of, inputs, embed) in cases() {
        let stack = Stack::with(embed).await;
        stack.resource(of, "a", "1").create(&inputs).await.unwrap();
        let new = stack.resource(of, "a", "2");
        let state = found(read(&new, &inputs, None).await).state;
        new.delete(&inputs, &state).await.unwrap();
        assert_eq!(stack.names(), [""; 0]);
    }
}

#[tokio::test]
async fn a_lost_or_outdated_mark_is_drift_that_an_update_mends() {
    for (of, inputs, embed) in cases() {
        let stack = Stack::with(embed).await;
        let state = stack.resource(of, "a", "1").create(&inputs).await.unwrap();
        let renamed = stack.resource(of, &"long".repeat(5000), "1");
        for lose_mark in [false, true] {
            if lose_mark {
                make_by_hand(of, &stack.path("a"));
            }
            assert_eq!(
                plan(&renamed, &inputs, &state, &inputs).await.verdict,
                Verdict::Update
            );
            renamed.update(&inputs, &state, &inputs).await.unwrap();
            assert_eq!(
                plan(&renamed, &inputs, &state, &inputs).await.verdict,
                Verdict::Noop
            );
        }
    }
}

#[tokio::test]
async fn an_object_of_another_kind_is_neither_overwritten_nor_deleted() {
    for (of, inputs, embed) in cases() {
        for other in TYPES.into_iter().filter(|other| *other != of) {
            let stack = Stack::with(embed).await;
            let a = stack.resource(of, "a", "1");
            let state = a.create(&inputs).await.unwrap();
            make_by_hand(other, &stack.path("a"));
            assert_eq!(
                a.update(&inputs, &state, &inputs).await.unwrap_err().code(),
                "wrong_kind"
            );
            a.delete(&inputs, &state).await.unwrap();
            assert_eq!((stack.names().len(), a.remarks().len()), (1, 1));
        }
    }
}

#[tokio::test]
async fn the_draft_of_a_killed_create_is_cleared_by_a_retry_or_a_delete() {
    for (of, inputs, embed) in cases() {
        let killed = Stack::with(|_, _| panic!("killed")).await;
        for _ in 0..2 {
            killed
                .resource(of, "a", "1")
                .create(&inputs)
                .await
                .unwrap_err();
            assert_eq!(killed.names().len(), 1);
        }
        let stack = Stack::open(killed.folder.clone(), embed).await;
        let a = stack.resource(of, "a", "1");
        let Finding::Owned(draft) = read(&a, &inputs, None).await else {
            panic!("the draft of {of} is not owned");
        };
        make_by_hand(of, &stack.path("a"));
        a.delete(&inputs, &draft.state).await.unwrap();
        assert_eq!(stack.names(), ["a"]);

        crate::disk::discard(&stack.path("a")).unwrap();
        killed
            .resource(of, "a", "1")
            .create(&inputs)
            .await
            .unwrap_err();
        adopt(&a, &inputs, draft.state).await;
        assert!(stack.names().iter().all(|name| !name.ends_with(".tmp")));
    }
}

#[tokio::test]
async fn a_file_that_appears_during_a_create_is_not_overwritten() {
    let stack = Stack::with(|draft, owner| {
        fs::write(draft.with_file_name("a"), "theirs")?;
        mark::embed(draft, owner)
    })
    .await;
    let refusal = stack.file().create(&file("a", "ours")).await.unwrap_err();
    assert_eq!(refusal.code(), "owned_by_someone_else");
    assert_eq!(
        (stack.names(), stack.text("a")),
        (vec!["a".into()], "theirs".into())
    );

    fs::write(stack.path("b"), "ours").unwrap();
    let renamed = crate::disk::rename_to_vacant(&stack.path("b"), &stack.path("a"));
    assert_eq!(renamed.unwrap_err().kind(), io::ErrorKind::AlreadyExists);
}

#[tokio::test]
async fn a_directory_takes_a_parent_that_its_stage_made_but_never_deletes_contents() {
    let stack = Stack::new().await;
    stack
        .file()
        .create(&file("out/deep/a", "text"))
        .await
        .unwrap();
    let (out, inputs) = (
        stack.resource("fs_directory", "out", "2"),
        inputs([("path", "out/")]),
    );
    let state = out.create(&inputs).await.unwrap();
    assert_eq!(
        out.delete(&inputs, &state).await.unwrap_err().code(),
        "directory_not_empty"
    );
    assert_eq!(stack.text("out/deep/a"), "text");

    fs::remove_file(stack.path("out/deep/a")).unwrap();
    fs::create_dir(stack.path("out/theirs")).unwrap();
    out.delete(&inputs, &state).await.unwrap_err();
    fs::remove_dir(stack.path("out/theirs")).unwrap();
    out.delete(&inputs, &state).await.unwrap();
    assert_eq!(stack.names(), [""; 0]);
}

#[tokio::test]
async fn a_link_is_changed_and_deleted_without_touching_its_target() {
    let stack = Stack::new().await;
    fs::create_dir(stack.path("one")).unwrap();
    fs::write(stack.path("two"), "text").unwrap();
    let link = stack.resource("fs_symlink", "a", "1");
    let [one, two] = ["one", "two"].map(|target| inputs([("path", "a"), ("target", target)]));
    let state = link.create(&one).await.unwrap();
    let state = link.update(&one, &state, &two).await.unwrap();
    assert_eq!(stack.text("a"), "text");
    link.delete(&two, &state).await.unwrap();
    assert_eq!(stack.names(), ["one", "two"]);
}
