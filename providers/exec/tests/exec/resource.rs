use std::os::unix::fs::PermissionsExt;

use purlin_sdk::{Binding, Deletion, Diff, Finding, Precreate, Read, Reconcile, State, Verdict};
use serde_json::json;

use super::*;

/// A program that saves its request and prints `answer`.
fn answering(answer: &str) -> Value {
    shell("program", &format!("cat > request; echo '{answer}'"))
}

async fn request(stack: &Stack) -> serde_json::Value {
    stack.text("request").await.parse().unwrap()
}

#[tokio::test]
async fn the_program_is_told_everything_and_its_answer_is_stored() {
    let stack = Stack::new();
    let script = stack.0.path().join("script");
    let text = "#!/bin/sh\ncat > request; echo '\u{feff}{\"id\": \"x\", \"output\": [0.10]}'\n";
    // Another process writes it: a file that this one holds open could not be run.
    let write = shell("command", "cat > script").with("input", text);
    stack
        .at("exec_command.a")
        .await
        .run_task(&write)
        .await
        .unwrap();
    fs::set_permissions(script, fs::Permissions::from_mode(0o700)).unwrap();

    let a = stack.at("exec_resource.a").await;
    let old = Value::object([("program", Value::list(["./script"])), ("input", 1.into())]);
    let state = a.create(&old).await.unwrap();
    assert_eq!(state.physical_id, "x");
    let call = Reconcile {
        inputs: old.clone().with("input", 2),
        old_inputs: Some(old),
        state: Some(state),
        bindings: vec![Binding {
            sid: "queue".into(),
            data: true.into(),
        }],
        planned: None,
    };
    a.reconcile(call).await.unwrap();
    let expected = r#"{
        "call": "reconcile", "stack": "test", "stage": "default", "address": "exec_resource.a",
        "instance_id": "1", "idempotency_key": "key-1", "mode": null, "input": 2, "old_input": 1,
        "id": "x", "output": [0.10], "bindings": [{"sid": "queue", "data": true}]
    }"#;
    assert_eq!(
        request(&stack).await,
        expected.parse::<serde_json::Value>().unwrap()
    );
}

#[tokio::test]
async fn a_failure_keeps_its_partial_result_and_silence_is_no_answer() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    for (script, code, partial) in [
        (r#"echo '{"id": "x"}'; exit 1"#, "program_failed", Some("x")),
        ("echo oops; exit 1", "program_failed", None),
        (r#"echo '{"id": "x"}'; kill -9 $$"#, "no_answer", None),
        ("true", "no_answer", None),
        ("echo oops", "no_answer", None),
        (r#"echo '{"id": 7}'"#, "no_answer", None),
    ] {
        let error = a.create(&shell("program", script)).await.unwrap_err();
        let saved = error
            .partial_state()
            .map(|state| state.physical_id.as_str());
        assert_eq!((error.code(), saved), (code, partial), "{script}");
    }
}

#[tokio::test]
async fn read_runs_the_program_only_if_calls_lists_it() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    let read = async |answer: &str, call: &str| {
        let inputs = answering(answer).with("calls", Value::list([call]));
        a.read(Read {
            inputs,
            import_id: Some("given".into()),
            state: None,
        })
        .await
    };
    let unlisted = Read {
        inputs: answering("{}"),
        import_id: None,
        state: None,
    };
    assert_eq!(a.read(unlisted).await.unwrap(), Finding::CannotTell);
    let linked = read("{}", "precreate").await;
    assert!(matches!(linked, Ok(Finding::Owned(found)) if found.state.physical_id == "given"));
    assert_eq!(
        read(r#"{"found": false}"#, "read").await.unwrap(),
        Finding::Absent
    );
    assert_eq!(request(&stack).await["id"], "given");
    let owned = read(r#"{"found": true, "owned": true, "id": "x"}"#, "read").await;
    assert!(matches!(owned, Ok(Finding::Owned(found)) if found.state.physical_id == "x"));
    let unowned = read(r#"{"found": true, "owned": false, "id": "x"}"#, "read").await;
    assert!(matches!(unowned, Ok(Finding::Unowned(_))));
    for vague in ["{}", r#"{"found": true, "id": "x"}"#] {
        assert_eq!(read(vague, "read").await.unwrap_err().code(), "no_answer");
    }
}

#[tokio::test]
async fn precreate_needs_listing_and_sends_unknowns_as_null() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    let unlisted = answering(r#"{"id": "x"}"#).with("input", Value::list([Value::UNKNOWN]));
    let listed = unlisted.clone().with("calls", Value::list(["precreate"]));
    for (inputs, cannot) in [(unlisted, true), (listed, false)] {
        let diff = a
            .diff(Diff {
                inputs: inputs.clone(),
                ..Diff::default()
            })
            .await;
        assert_eq!(diff.unwrap().cannot_precreate, cannot);
        let stub = a
            .precreate(Precreate {
                inputs,
                bindings: Vec::new(),
            })
            .await;
        assert_eq!(stub.is_err(), cannot);
    }
    assert_eq!(request(&stack).await["input"], json!([null]));
}

#[tokio::test]
async fn only_a_known_change_of_triggers_replaces() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    let old = answering("")
        .with("triggers_replace", Value::list([1]))
        .with("delete_first", true);
    for (input, value, verdict, replace_paths) in [
        ("triggers_replace", Value::list([1]), Verdict::NoOpinion, 0),
        ("triggers_replace", Value::list([2]), Verdict::Replace, 1),
        (
            "triggers_replace",
            Value::list([Value::UNKNOWN]),
            Verdict::Update,
            1,
        ),
        ("input", Value::UNKNOWN, Verdict::Update, 0),
    ] {
        let call = Diff {
            inputs: old.clone().with(input, value),
            old_inputs: Some(old.clone()),
            ..Diff::default()
        };
        let change = a.diff(call).await.unwrap();
        assert_eq!(
            (change.verdict, change.replace_paths.len()),
            (verdict, replace_paths)
        );
        assert_eq!(change.delete_first, Some(true));
    }
}

#[tokio::test]
async fn delete_is_done_unless_it_says_otherwise() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    for (answer, expected) in [
        ("", Some(Deletion::Done)),
        ("{}", Some(Deletion::Done)),
        (r#"{"in_progress": true}"#, Some(Deletion::InProgress)),
        (r#"{"in_progress": "yes"}"#, None),
    ] {
        assert_eq!(
            a.delete(&answering(answer), &State::default()).await.ok(),
            expected
        );
    }
}

#[tokio::test]
async fn a_sensitive_binding_keeps_the_output_sensitive_and_masked_in_later_calls() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    let answer = r#"{"found": true, "owned": true, "id": "x", "output": "hunter2"}"#;
    let inputs = shell("program", &format!("echo hunter2 >&2; echo '{answer}'"))
        .with("calls", Value::list(["read"]));
    let data = Value::from("hunter2").sensitive();
    let call = Reconcile {
        inputs: inputs.clone(),
        bindings: vec![Binding {
            sid: "key".into(),
            data,
        }],
        ..Reconcile::default()
    };
    let state = a.reconcile(call).await.unwrap();
    assert_eq!(
        format!("{:?}", state.attributes),
        r#"{"id": "x", "output": (sensitive value)}"#
    );
    a.delete(&inputs, &state).await.unwrap();
    assert_eq!(a.remarks(), ["(sensitive value)"; 2]);
    let read = a
        .read(Read {
            inputs,
            state: Some(state),
            import_id: None,
        })
        .await;
    assert!(matches!(read, Ok(Finding::Owned(f)) if f.state.attributes["output"].is_sensitive()));
}

#[tokio::test]
async fn an_update_that_changes_the_id_fails_and_names_the_object_that_it_leaves() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    let (old, new) = (answering(r#"{"id": "x"}"#), answering(r#"{"id": "y"}"#));
    let state = a.create(&old).await.unwrap();
    let error = a.update(&old, &state, &new).await.unwrap_err();
    assert_eq!(error.code(), "id_changed");
    assert!(error.to_string().contains(r#"nothing tracks "x""#));
    assert_eq!(error.partial_state().unwrap().physical_id, "y");
    a.adopt(&new, &state).await.unwrap();
}

#[tokio::test]
async fn an_id_that_cannot_be_checked_gets_a_warning() {
    let stack = Stack::new();
    let a = stack.at("exec_resource.a").await;
    a.import(&answering("{}"), "typo").await.unwrap();
    assert!(a.remarks()[0].starts_with("link_unchecked"));
}
