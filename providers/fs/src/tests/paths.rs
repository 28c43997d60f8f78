//! Where a path leads.

use std::os::unix::fs::symlink;

use purlin_sdk::Verdict;

use super::*;

#[tokio::test]
async fn a_respelt_path_is_the_same_object() {
    let stack = Stack::new().await;
    fs::create_dir_all(stack.path("deep/er")).unwrap();
    symlink(".", stack.path("here")).unwrap();
    symlink("deep/er", stack.path("far")).unwrap();
    let (a, old) = (stack.file(), file("a", "text"));
    let state = a.create(&old).await.unwrap();
    let absolute = stack.path("a").display().to_string();
    assert_eq!(state.attributes["id"], absolute.as_str().into());
    for spelling in ["./a", "missing/../a", "here/a", "far/../../a", &absolute] {
        let new = file(spelling, "text");
        assert_eq!(plan(&a, &old, &state, &new).await.verdict, Verdict::Update);
        assert_eq!(
            a.update(&old, &state, &new).await.unwrap().physical_id,
            state.physical_id
        );
    }
    assert_eq!(stack.names(), ["a", "deep", "far", "here"]);
}

#[tokio::test]
async fn another_path_replaces_and_an_unknown_one_may() {
    let stack = Stack::new().await;
    let (a, old) = (stack.file(), file("a", "text"));
    let state = a.create(&old).await.unwrap();
    for (path, verdict, delete_first) in [
        ("b".into(), Verdict::Replace, None),
        ("a/b".into(), Verdict::Replace, Some(true)),
        (Value::UNKNOWN, Verdict::Update, None),
    ] {
        let change = plan(&a, &old, &state, &old.clone().with("path", path)).await;
        assert_eq!(
            (change.verdict, change.delete_first),
            (verdict, delete_first)
        );
        assert_eq!(change.replace_paths, ["path".into()]);
    }
}

#[tokio::test]
async fn a_copied_stack_manages_its_own_copy() {
    let (original, copy) = (Stack::new().await, Stack::new().await);
    let inputs = file("a", "text");
    let state = original.file().create(&inputs).await.unwrap();
    fs::write(copy.path("a"), "text").unwrap();
    assert_eq!(
        plan(&copy.file(), &inputs, &state, &inputs).await.verdict,
        Verdict::Update
    );
    copy.file().delete(&inputs, &state).await.unwrap();
    assert_eq!((original.names().len(), copy.names().len()), (1, 0));
}

#[tokio::test]
async fn another_checkout_says_that_it_leaves_the_recorded_file_and_a_renamed_folder_does_not() {
    let (original, checkout) = (Stack::new().await, Stack::new().await);
    let inputs = file("a", "text");
    let state = original.file().create(&inputs).await.unwrap();
    let (a, recorded) = (checkout.file(), original.path("a").display().to_string());
    assert_eq!(read(&a, &inputs, Some(&state)).await, Finding::Absent);
    a.delete(&inputs, &state).await.unwrap();
    let names_it = |text: &String| text.starts_with("left_in_place") && text.contains(&recorded);
    assert_eq!(Vec::from_iter(a.remarks().iter().map(names_it)), [true; 2]);

    fs::rename(original.path("a"), checkout.path("a")).unwrap();
    found(read(&a, &inputs, Some(&state)).await);
    a.delete(&inputs, &state).await.unwrap();
    assert_eq!(a.remarks(), [""; 0]);
}

#[tokio::test]
async fn a_changed_link_on_the_way_does_not_make_a_strangers_file_ours() {
    let stack = Stack::new().await;
    symlink("one", stack.path("current")).unwrap();
    let (a, inputs) = (stack.file(), file("current/a", "ours"));
    let state = a.create(&inputs).await.unwrap();
    fs::create_dir(stack.path("two")).unwrap();
    fs::write(stack.path("two/a"), "theirs").unwrap();
    fs::remove_file(stack.path("current")).unwrap();
    symlink("two", stack.path("current")).unwrap();

    assert_eq!(read(&a, &inputs, Some(&state)).await, Finding::Absent);
    a.update(&inputs, &state, &inputs).await.unwrap_err();
    a.delete(&inputs, &state).await.unwrap();
    assert_eq!(
        [stack.text("one/a"), stack.text("two/a")],
        ["ours", "theirs"]
    );
}

#[tokio::test]
async fn the_id_is_promised_only_when_the_way_is_real_directories() {
    let stack = Stack::new().await;
    let planned = plan_create(&stack.file(), &file("later/a", ""))
        .await
        .unwrap();
    assert_eq!(planned["id"], Value::UNKNOWN);
    let inputs = file(&"n".repeat(255), "");
    let planned = plan_create(&stack.file(), &inputs).await.unwrap();
    assert_eq!(
        stack.file().create(&inputs).await.unwrap().attributes,
        planned
    );
}

#[tokio::test]
async fn an_import_id_is_a_path() {
    let stack = Stack::new().await;
    fs::write(stack.path("a"), "text").unwrap();
    let call = Read {
        import_id: Some("a".into()),
        ..Read::default()
    };
    let observed = found(stack.file().read(call).await.unwrap()).observed_inputs;
    assert_eq!(observed, Some(file("a", "text").with("mode", Value::NULL)));
}

#[tokio::test]
async fn errors_name_the_cause_and_the_path_unless_it_is_sensitive() {
    let stack = Stack::new().await;
    fs::write(stack.path("plain"), "").unwrap();
    symlink("loop", stack.path("loop")).unwrap();
    let failure = async |path: Value| {
        let inputs = file("", "").with("path", path);
        stack.file().create(&inputs).await.unwrap_err().to_string()
    };
    assert_eq!(
        failure("plain/a".into()).await,
        "cannot make the parent folders of \"plain/a\": not a directory"
    );
    let hidden = failure(Value::from("loop/a").sensitive()).await;
    assert!(
        hidden.starts_with("cannot find (sensitive value): Too many levels"),
        "{hidden}"
    );
}
