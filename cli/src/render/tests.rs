use insta::assert_snapshot;
use purlin_proto::v1::list_history_response::RowChange;
use purlin_proto::v1::{
    Action, BindingChange, Choice, Diagnostic, Generation, Goal, ListHistoryResponse, Mode,
    Outcome, OutputChange, PendingDeletion, PlanCounts, PlanEntry, PlanSummary, Question, Row,
    RowStatus, Status,
};
use serde_json::{Value as Json, json};

use super::*;
use crate::exit::Exit;
use crate::fixtures::{self, entry, fields, paths, plain, step, summary, value};
use crate::tally::ApplyTally;

const NONE: Json = Json::Null;

fn styled_plan(entries: &[PlanEntry], summary: &PlanSummary) -> String {
    let (mut out, mut view) = (String::new(), PlanView::default());
    for entry in entries {
        view.entry(&mut out, entry);
    }
    view.end(&mut out, summary);
    out
}

fn plan(counts: PlanCounts, entries: &[PlanEntry]) -> String {
    let counts = Some(counts);
    plain(&styled_plan(
        entries,
        &PlanSummary {
            counts,
            ..summary()
        },
    ))
}

#[test]
fn an_action_of_a_later_release_is_shown_as_a_change() {
    let unknown = PlanEntry {
        action: 99,
        ..entry("thing.a", Action::Noop, NONE, NONE)
    };
    let text = plan(PlanCounts::default(), &[unknown]);
    assert!(text.contains("# thing.a changes in a way"), "{text}");
}

#[test]
fn every_action() {
    let old = || json!({ "id": "1", "size": 1, "zone": "a", "unset": null });
    let new = || json!({ "id": "?", "size": 2, "zone": "a", "unset": null });
    let binding = |sid: &str, action: Action| BindingChange {
        sid: sid.into(),
        action: action.into(),
    };
    let leftover = PendingDeletion {
        instance_id: "i0".into(),
        value: Some(value(&old())),
    };
    let counts = PlanCounts {
        add: 3,
        change: 1,
        destroy: 3,
        adopt: 1,
        forget: 2,
        r#move: 2,
        run: 1,
        read: 1,
        defer: 1,
        ask: 1,
        blocked: 0,
    };
    assert_snapshot!(plan(
        counts,
        &[
            entry("thing.same", Action::Noop, NONE, NONE),
            entry(
                "module.m[\"a.]\"].thing.new[0]",
                Action::Create,
                NONE,
                new()
            ),
            PlanEntry {
                may_replace: true,
                replace_paths: paths(&["id"]),
                former_address: "thing.was".into(),
                bindings: vec![
                    binding("in", Action::Create),
                    binding("out", Action::Delete)
                ],
                ..entry("thing.edited", Action::Update, old(), new())
            },
            PlanEntry {
                delete_first: true,
                replace_paths: paths(&["size"]),
                ..entry("thing.a", Action::Replace, old(), new())
            },
            PlanEntry {
                mode: Mode::Live.into(),
                former_mode: Mode::Local.into(),
                retain: true,
                ..entry("thing.b", Action::Replace, old(), new())
            },
            entry("thing.found", Action::Adopt, old(), old()),
            PlanEntry {
                reason_text: "it is no longer declared".into(),
                ..entry("thing.gone", Action::Delete, old(), NONE)
            },
            entry("thing.kept", Action::Forget, old(), NONE),
            PlanEntry {
                former_address: "thing.x".into(),
                ..entry("thing.y", Action::Noop, NONE, NONE)
            },
            PlanEntry {
                pending_deletions: vec![leftover],
                ..entry("thing.z", Action::Noop, NONE, NONE)
            },
            entry("task.thing.t", Action::Run, NONE, json!({ "stdout": "?" })),
            entry("data.thing.d", Action::Read, NONE, json!({ "id": "?" })),
            entry("module.late", Action::Defer, NONE, NONE),
            entry("thing.lost", Action::Ask, NONE, NONE),
        ]
    ));
}

#[test]
fn nested_changes() {
    let before = json!({
        "list": [1, 2, 3, 4, 5, 6],
        "map": { "$map": { "same": 1, "gone": 2, "edited": 3 } },
        "output": { "a": [1] },
        "rules": [{ "port": 80, "open": true }],
        "set": { "$set": [{ "a": 1 }] },
        "text": "1\n2\n3\n4\n5\n6\n",
        "text_end": "a\nb",
    });
    let after = json!({
        "list": [1, 2, 3, 9, 5, 6],
        "map": { "$map": { "same": 1, "new": "x\ny\n", "edited": 3.5 } },
        "output": "?",
        "rules": [{ "port": 81, "open": true }],
        "set": { "$set": [{ "a": 2 }] },
        "text": "1\n2\n3\n4\n5\nsix\n",
        "text_end": "a\nb\n",
    });
    let replace_paths = paths(&["rules.0.port", "text", "output.a"]);
    let counts = PlanCounts {
        add: 1,
        destroy: 1,
        ..PlanCounts::default()
    };
    assert_snapshot!(plan(
        counts,
        &[PlanEntry {
            replace_paths,
            ..entry("thing.a", Action::Replace, before, after)
        }]
    ));
}

#[test]
fn hidden_values_change_only_where_the_engine_says() {
    let side = |turning: Json| json!({ "changed": "*", "same": "*", "list": ["*", "*"], "turning": turning });
    let (before, after) = (
        side(json!("hunter2")),
        side(json!({ "$sensitive": "hunter2" })),
    );
    let changed_paths = paths(&["changed", "list.1", "turning"]);
    let counts = PlanCounts {
        change: 1,
        ..PlanCounts::default()
    };
    assert_snapshot!(plan(
        counts,
        &[PlanEntry {
            changed_paths,
            ..entry("thing.a", Action::Update, before, after)
        }]
    ));
}

#[test]
fn a_rollback_with_only_output_changes() {
    let change = |name: &str, before: Option<Json>, after: Option<Json>| OutputChange {
        name: name.into(),
        before: before.as_ref().map(value),
        after: after.as_ref().map(value),
    };
    let outputs = vec![
        change("added", None, Some(json!("?"))),
        change("key", Some(json!("*")), Some(json!("*"))),
        change("removed", Some(json!(1)), None),
    ];
    let summary = PlanSummary {
        outputs,
        goal: Goal::Rollback.into(),
        ..summary()
    };
    assert_snapshot!(plain(
        &(styled_plan(&[], &summary) + &plan_origin(&summary))
    ));
}

#[test]
fn a_plan_of_noops_says_so() {
    let summary = PlanSummary {
        has_changes: false,
        ..summary()
    };
    let text = plain(&styled_plan(
        &[entry("thing.a", Action::Noop, NONE, NONE)],
        &summary,
    ));
    assert_eq!(
        text,
        "No changes. Your infrastructure matches the configuration.\n"
    );
}

#[test]
fn no_text_reaches_the_terminal_as_a_command() {
    let evil = "x\x1b]0;\x07\r\u{9b}\u{202e}";
    let object = json!({ evil: evil, "text": format!("{evil}\n{evil}") });
    let entry = PlanEntry {
        r#type: evil.into(),
        reason_text: evil.into(),
        former_address: evil.into(),
        bindings: vec![BindingChange {
            sid: evil.into(),
            action: Action::Create.into(),
        }],
        pending_deletions: vec![PendingDeletion {
            instance_id: evil.into(),
            value: None,
        }],
        ..entry(
            evil,
            Action::Update,
            json!({ "text": "a\nb" }),
            object.clone(),
        )
    };
    let mut found = fixtures::diagnostic();
    let span = found.source.as_mut().unwrap();
    for text in [
        &mut found.code,
        &mut found.summary,
        &mut found.detail,
        &mut found.help,
        &mut span.file,
        &mut span.excerpt,
    ] {
        text.push_str(evil);
    }
    let mut tally = ApplyTally::default();
    tally.record(&step(evil, Status::Fail, evil));
    for text in [
        styled_plan(&[entry], &summary()),
        diagnostic(&found),
        outputs(&fields(&object)),
        apply_summary(Goal::Converge, Exit::Failed, &tally),
        questions::advice(&[Question {
            address: evil.into(),
            instance_id: evil.into(),
            choices: vec![1],
            id: evil.into(),
            ..Question::default()
        }]),
        history(&ListHistoryResponse {
            actor: evil.into(),
            ..Default::default()
        }),
    ] {
        assert!(text.contains(r"\u001b]0;"), "{text:?}");
        assert!(
            !text.contains("\x1b]") && !text.contains(['\x07', '\r', '\u{9b}', '\u{202e}']),
            "{text:?}"
        );
    }
}

#[test]
fn diagnostics() {
    let mut misplaced = fixtures::diagnostic();
    // Inside the two bytes of the "é".
    misplaced.source.as_mut().unwrap().excerpt_end = 14;
    let bare = Diagnostic {
        summary: "no code".into(),
        ..Diagnostic::default()
    };
    let warning = crate::failure::warning("careful", "mind the gap", "step over it");
    assert_snapshot!(plain(
        &[fixtures::diagnostic(), misplaced, bare, warning]
            .map(|d| diagnostic(&d))
            .concat()
    ));
}

#[test]
fn outputs_look_like_terraforms() {
    assert_snapshot!(outputs(&fields(&json!({
        "key": { "inner": "*" },
        "n": 1.5,
        "o": { "a": [1], "e": [], "l": { "$list": ["a"] }, "m": { "$map": { "a": 1 } }, "t": "a\nEOT" },
        "t": "a\nb\n",
    }))));
    assert_eq!(output(&value(&json!({ "$sensitive": "x" }))), "\"x\"");
}

#[test]
fn a_row_with_an_old_object() {
    let generation = |id: &str| Generation {
        instance_id: id.into(),
        r#type: "thing".into(),
        value: Some(value(
            &json!({ "id": id, "key": "*", "tags": ["a"], "unset": null }),
        )),
        ..Generation::default()
    };
    let current = Generation {
        bindings: fields(&json!({ "queue": { "url": "u" } })),
        retain: true,
        ..generation("i2")
    };
    let status = RowStatus::Replaced.into();
    let mut out = String::new();
    row(
        &mut out,
        &Row {
            address: "thing.a".into(),
            status,
            current: Some(current),
            old: vec![generation("i1")],
        },
    );
    assert_snapshot!(plain(&out));
}

#[test]
fn a_version_in_history() {
    let change = |action: Action, status: RowStatus| RowChange {
        address: "thing.a".into(),
        action: action.into(),
        status: status.into(),
        ..RowChange::default()
    };
    let version = ListHistoryResponse {
        version: 7,
        actor: "ana".into(),
        started_at_unix_ms: 1_700_000_000_000,
        outcome: Outcome::Failed.into(),
        changes: vec![
            change(Action::Create, RowStatus::Creating),
            change(Action::Delete, RowStatus::Unspecified),
            change(Action::Adopt, RowStatus::Updated),
            RowChange {
                moved_to: "thing.b".into(),
                ..change(Action::Noop, RowStatus::Unspecified)
            },
        ],
        ..ListHistoryResponse::default()
    };
    assert_snapshot!(
        plain(&history(&version)) + &crate::json::line(&crate::json::history(&version))
    );
}

#[test]
fn the_end_of_an_apply() {
    let mut tally = ApplyTally::default();
    tally.record(&step("thing.a", Status::Deleted, ""));
    let destroyed = apply_summary(Goal::Destroy, Exit::Success, &tally);
    tally.record(&step("thing.b", Status::Fail, "no room"));
    tally.record(&step("thing.c", Status::Skipped, "it depends on thing.b"));
    let question = Question {
        address: "thing.d[\"it's\"]".into(),
        instance_id: "i1".into(),
        choices: vec![Choice::Recreate.into()],
        ..Question::default()
    };
    let failed = apply_summary(Goal::Converge, Exit::Failed, &tally);
    assert_snapshot!(plain(
        &(destroyed + &questions::advice(&[question]) + &failed)
    ));
}
