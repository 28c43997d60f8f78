use purlin_model::Timestamp;
use purlin_model::plan::Reason;
use purlin_model::secret::SecretText;
use purlin_model::store::{SecretChange, Store};

use crate::harness::*;
use crate::support::text;

const USER: &str = r#"A { v = 0; secret = secret("pw") }"#;

fn change(w: &World, value: Option<&str>) {
    let change = SecretChange {
        stage: w.rig.stage.clone(),
        name: "pw".to_owned(),
        value: value.map(|text| SecretText(text.to_owned())),
        actor: "ana".to_owned(),
        at: Timestamp(0),
    };
    w.rig.block_on(w.rig.store().change_secret(change)).unwrap();
}

fn world(features: &str) -> World {
    let w = World::of(features);
    change(&w, Some("hunter-one"));
    w
}

fn given(run: &Run, call: &str) -> String {
    text(&run.call(call).inputs, "secret").to_owned()
}

/// Searches the stored forms, since `Debug` hides what is marked.
#[track_caller]
fn assert_keeps_no(word: &str, w: &World, run: &Run) {
    let rows = run
        .writes
        .iter()
        .flat_map(|write| &write.rows)
        .map(|write| &write.row);
    let kept = (run.plan.as_deref(), Vec::from_iter(rows), w.outputs());
    let kept = format!(
        "{} {:?} {:?}",
        serde_json::to_string(&kept).unwrap(),
        run.events,
        run.diagnostics
    );
    assert!(!kept.contains(word), "{kept}");
}

#[test]
fn the_provider_receives_a_secret_and_no_plan_row_or_event_holds_it() {
    let mut w = world("read_plans");
    let run = w.apply(USER);
    assert_eq!(given(&run, "C(A1)"), "hunter-one");
    assert_keeps_no("hunter", &w, &run);
    let run = w.flags("-refresh").apply(USER);
    assert_keeps_no("hunter", &w, run.planned(""));
}

#[test]
fn an_ordinary_value_of_a_write_only_input_is_in_no_entry_or_row() {
    let mut w = World::of("read_plans");
    for config in [
        r#"A { secret = upper("hunter"); v = 0 }"#,
        r#"A { secret = upper("hunter"); v = 1 }"#,
        r#"task "t_job" "T" { secret = upper("hunter") }"#,
    ] {
        let run = w.flags("-refresh").apply(config);
        assert_keeps_no("HUNTER", &w, &run);
    }
}

#[test]
fn a_new_version_plans_one_update_and_runs_a_task_again() {
    let mut w = world("");
    let config = format!(r#"{USER}; task "t_job" "T" {{ secret = secret("pw") }}"#);
    w.apply(&config);
    change(&w, Some("hunter-two"));
    let run = w.apply(&config);
    assert_eq!(
        run.planned("A ~, T run")
            .entry("A")
            .change
            .as_ref()
            .unwrap()
            .reason,
        Some(Reason::SecretChanged)
    );
    assert_eq!(
        [given(&run, "U(A1)"), given(&run, "I(T)")],
        ["hunter-two"; 2]
    );
    w.apply(&config).planned("");

    change(&w, None);
    change(&w, Some("hunter-three"));
    w.apply(&config).planned("A ~, T run");
}

#[test]
fn a_retry_with_a_new_version_is_another_change() {
    let mut w = world("");
    let key = |run: Run| run.call("C(A1)").attempt.unwrap().key;
    let first = key(w.fault("C(A1)", FailBefore).attempt(USER));
    assert_eq!(key(w.fault("C(A1)", FailBefore).attempt(USER)), first);
    change(&w, Some("hunter-two"));
    assert_ne!(key(w.apply(USER)), first);
}

#[test]
fn an_ignored_input_takes_no_new_version() {
    let mut w = world("");
    let config = r#"A { secret = secret("pw"); lifecycle { ignore_changes = [secret] } }"#;
    w.apply(config);
    change(&w, Some("hunter-two"));
    w.apply(config).planned("").calls("");
}

#[test]
fn a_rotation_after_planning_stops_the_apply_before_it_deletes_anything() {
    for value in [Some("hunter-two"), None] {
        let mut w = world("df");
        w.apply(USER);
        let saved = w.save(r#"A { k = 2; secret = secret("pw") }"#);
        change(&w, value);
        w.apply_saved(&saved)
            .failed("plan_changed", "A")
            .wrote_nothing();
        assert_eq!(w.objects().len(), 1);
    }
}

#[test]
fn a_missing_secret_blocks_what_needs_it_and_no_more() {
    let far = r#"provider "t" { alias = "far"; region = secret("pw") }"#;
    let hooked = "A { lifecycle { action_trigger { events = [after_create]; actions = [action.t_job.go] } } }";
    for needy in [
        USER.to_owned(),
        format!("{far}; A {{ provider = t.far }}"),
        format!(r#"{hooked}; action "t_job" "go" {{ config {{ secret = secret("pw") }} }}"#),
        format!(r#"{hooked}; {far}; action "t_job" "go" {{ provider = t.far }}"#),
    ] {
        let (mut w, config) = (World::new(), format!("{needy}; B {{ ref = A.id }}; C {{}}"));
        w.attempt(&config)
            .failed("secret_missing", "A")
            .calls("C(C1)");
        change(&w, Some("hunter-one"));
        w.apply(&config).planned("A +, B +");
    }
}

#[test]
fn an_object_is_not_deleted_through_a_provider_that_lacks_its_secret() {
    let mut w = world("");
    w.apply(r#"provider "t" { alias = "far"; region = secret("pw") }; A { provider = t.far }"#);
    change(&w, None);
    w.attempt("locals {}")
        .failed("secret_missing", "A")
        .calls("")
        .rows("A1 created");
}

#[test]
fn a_provider_block_takes_a_secret_and_its_objects_outlive_the_block() {
    let mut w = world("");
    let config = r#"provider "t" { alias = "far"; region = secret("pw") }; A { provider = t.far }"#;
    let run = w.apply(config);
    assert_eq!(run.call("C(A1)").region, "hunter-one");
    assert_keeps_no("hunter", &w, &run);

    change(&w, Some("hunter-two"));
    w.apply(config).planned("");
    assert_eq!(
        w.apply("locals {}").rows("").call("D(A1)").region,
        "hunter-two"
    );
}

#[test]
fn a_repair_sends_the_secret_again() {
    let mut w = world("read");
    w.apply(USER);
    w.cloud(|cloud| cloud.objects.clear());
    assert_eq!(
        given(&w.flags("-repair").apply(USER), "C(A1)"),
        "hunter-one"
    );
    w.apply(USER).planned("");
}

#[test]
fn a_secret_that_an_object_repeats_is_blanked_even_after_a_rotation() {
    let mut w = world("read");
    w.apply(USER);
    w.cloud(|cloud| {
        cloud.alter(
            &cloud.objects.keys().next().unwrap().clone(),
            "is hunter-one.",
        )
    });
    change(&w, Some("hunter-two"));
    let run = w.flags("-refresh-only").apply(USER);
    assert_eq!(w.stored("A", "out"), "is (secret).");
    assert_keeps_no("hunter", &w, &run);
}

#[test]
fn an_id_that_is_written_out_stays_whole_though_a_secret_equals_it() {
    let mut w = world("named");
    w.apply(r#"A { name = "hunter-one"; secret = secret("pw") }"#);
    assert_eq!(w.stored("A", "id"), "hunter-one");
}

#[test]
fn a_reference_may_be_passed_along() {
    for value in [
        "local.all.pw",
        "merge(local.all, {}).pw",
        "coalesce(null, local.all.pw)",
        "local.all.pw != null ? local.all.pw : null",
        "[for v in local.all : v][0]",
        r#""${local.all.pw}""#,
    ] {
        let config =
            format!(r#"locals {{ all = {{ pw = secret("pw") }} }}; A {{ secret = {value} }}"#);
        assert_eq!(
            given(&world("").apply(&config), "C(A1)"),
            "hunter-one",
            "{value}"
        );
    }
}

#[test]
fn any_other_use_of_a_reference_is_refused() {
    for place in [
        "A { v = # }",
        "A { v = [#][0] }",
        r#"A { secret = "x${#}" }"#,
        "A { secret = upper(#) }",
        "A { secret = nonsensitive(#) }",
        "A { secret = try(length(#), 0) }",
        r#"A { secret = # == "x" }"#,
        "A { secret = jsonencode({ a = # }) }",
        "A { count = # }",
        "A { for_each = { a = # }; v = each.value }",
        r#"A { provisioner "local-exec" { command = # } }"#,
        r#"A {}; binding "b" { target = A; data = # }"#,
        r#"output "o" { value = #; sensitive = true }"#,
        r#"data "t_job" "D" { v = # }"#,
        r#"ephemeral "t_job" "E" { v = # }"#,
        r#"action "t_job" "go" { config { v = # } }"#,
    ] {
        let config = place
            .replace('#', r#"secret("pw")"#)
            .replace(r#""x${secret("pw")}""#, "\"x${local.pw}\"");
        let run = world("").attempt(&format!(r#"locals {{ pw = secret("pw") }}; {config}"#));
        run.refused("secret_misplaced", "").calls("");
    }
}

#[test]
fn a_sensitive_input_that_a_failed_update_left_in_the_object_stays_hidden() {
    let mut w = World::of("read");
    w.apply(r#"A { v = sensitive("hunter2") }"#);
    w.fault("U(A1)", FailBefore).attempt(r#"A { v = "open" }"#);
    let run = w.flags("-refresh").plan(r#"A { v = "open" }"#);
    let before = run.entry("A").change.as_ref().unwrap().before.as_ref();
    assert!(before.unwrap().attribute("v").unwrap().marks().sensitive);
}
