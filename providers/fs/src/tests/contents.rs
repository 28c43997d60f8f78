//! A file's bytes and permissions.

use std::os::unix::fs::PermissionsExt;

use purlin_sdk::Verdict;

use super::*;

#[tokio::test]
async fn bad_inputs_fail_at_plan() {
    let stack = Stack::new().await;
    for (inputs, code) in [
        (inputs([("path", "a")]), "missing_content"),
        (file("a", "").with("source", "b"), "conflicting_content"),
        (
            inputs([("path", "a"), ("source", ".")]),
            "file_system_error",
        ),
        (file("", ""), "invalid_path"),
        (file("a\0", ""), "invalid_path"),
        (file("a/", ""), "invalid_path"),
        (file("a/..", ""), "invalid_path"),
        (file("a", "").with("mode", "0648"), "invalid_mode"),
        (file("a", "").with("mode", "+644"), "invalid_mode"),
        (file("a", "").with("mode", "0200"), "invalid_mode"),
    ] {
        let error = plan_create(&stack.file(), &inputs).await.unwrap_err();
        assert_eq!(error.code(), code, "{inputs:?}");
    }
}

#[tokio::test]
async fn any_hand_edit_shows_and_is_undone_or_else_kept_exactly_if_ignored() {
    let stack = Stack::new().await;
    let (a, inputs) = (stack.file(), file("a", "\u{e9}"));
    let state = a.create(&inputs).await.unwrap();
    let huge = vec![b'x'; (1 << 20) + 1];
    for edit in [
        b"edited".as_slice(),
        b"\xff\xfe",
        "e\u{301}".as_bytes(),
        &huge,
    ] {
        fs::write(stack.path("a"), edit).unwrap();
        let observed = found(read(&a, &inputs, Some(&state)).await)
            .observed_inputs
            .unwrap();
        let shown = observed["content"].as_str().unwrap();
        assert!(shown == "edited" || shown.starts_with("(content that cannot be shown"));

        assert_eq!(
            plan(&a, &inputs, &state, &observed).await.verdict,
            Verdict::Noop
        );
        let chmod = observed.clone().with("mode", "0700");
        a.update(&observed, &state, &chmod).await.unwrap();
        assert!(fs::read(stack.path("a")).unwrap() == edit);

        assert_eq!(
            plan(&a, &inputs, &state, &inputs).await.verdict,
            Verdict::Update
        );
        a.update(&inputs, &state, &inputs).await.unwrap();
        assert_eq!(stack.text("a"), "\u{e9}");
    }
}

#[tokio::test]
async fn a_source_may_appear_late_and_changing_it_is_an_update() {
    let stack = Stack::new().await;
    let (a, inputs) = (stack.file(), inputs([("path", "a"), ("source", "b")]));
    assert_eq!(
        plan_create(&a, &inputs).await.unwrap()["sha256"],
        Value::UNKNOWN
    );
    let missing = a.create(&inputs).await.unwrap_err().to_string();
    assert!(
        missing.starts_with("cannot read \"b\": No such file"),
        "{missing}"
    );

    fs::write(stack.path("b"), b"\xff").unwrap();
    let state = a.create(&inputs).await.unwrap();
    assert_eq!(
        plan(&a, &inputs, &state, &inputs).await.verdict,
        Verdict::Noop
    );
    fs::write(stack.path("b"), "new").unwrap();
    assert_eq!(
        plan(&a, &inputs, &state, &inputs).await.verdict,
        Verdict::Update
    );
    a.update(&inputs, &state, &inputs).await.unwrap();
    assert_eq!(stack.text("a"), "new");
}

#[tokio::test]
async fn the_hash_of_sensitive_content_is_sensitive() {
    let stack = Stack::new().await;
    let (a, plain) = (stack.file(), file("a", "abc"));
    let secret = plain
        .clone()
        .with("content", Value::from("abc").sensitive());
    let state = a.create(&plain).await.unwrap();
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        format!("{:?}", state.attributes["sha256"]),
        format!("{abc:?}")
    );

    let change = plan(&a, &plain, &state, &secret).await;
    assert_eq!(change.verdict, Verdict::Update);
    assert!(change.planned.unwrap()["sha256"].is_sensitive());
    let state = a.update(&plain, &state, &secret).await.unwrap();
    assert!(state.attributes["sha256"].is_sensitive());
    fs::write(stack.path("a"), "edited").unwrap();
    let found = found(read(&a, &secret, Some(&state)).await);
    assert!(found.state.attributes["sha256"].is_sensitive());
    assert!(found.observed_inputs.unwrap()["content"].is_sensitive());
}

#[tokio::test]
async fn a_mode_is_enforced_when_set_and_kept_when_not() {
    for (of, free) in [
        ("fs_file", file("a", "")),
        ("fs_directory", inputs([("path", "a")])),
    ] {
        let stack = Stack::new().await;
        let mode = || crate::mode::of(&fs::metadata(stack.path("a")).unwrap());
        let (a, set) = (
            stack.resource(of, "a", "1"),
            free.clone().with("mode", "577"),
        );
        let state = a.create(&set).await.unwrap();
        assert_eq!(mode(), 0o577);
        assert_eq!(plan(&a, &set, &state, &set).await.verdict, Verdict::Noop);

        fs::set_permissions(stack.path("a"), fs::Permissions::from_mode(0o500)).unwrap();
        let drifted = found(read(&a, &set, Some(&state)).await);
        assert_eq!(drifted.state.attributes["mode"], "0500".into());
        a.update(&set, &state, &set).await.unwrap();
        assert_eq!(mode(), 0o577);

        let renamed = stack.resource(of, "b", "1");
        renamed.update(&set, &state, &free).await.unwrap();
        assert_eq!(mode(), 0o577);
    }
}
