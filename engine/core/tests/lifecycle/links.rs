//! Natural keys, given ids and references.

use purlin_model::event::{Event, Status};
use purlin_model::plan::{Action, Reason};

use crate::harness::*;
use crate::support::text;

const KEYED: &str = "read_named_keyed";

#[test]
fn a_natural_key_finds_its_object_though_other_inputs_are_unknown() {
    let mut w = World::new().with('B', KEYED);
    w.cloud(|cloud| cloud.add_foreign("x"));
    let run = w
        .flags("-adopt")
        .apply(r#"A {}; B { name = "x"; ref = A.id }"#);
    run.planned("A +, B (+)")
        .calls("r(B1); C(A1); F(B1); C*(B1)");
    assert_eq!(run.entry("B").reason(), Some(Reason::Found));
    assert_eq!(w.objects().len(), 2);
}

#[test]
fn a_given_id_that_finds_nothing_is_a_problem_and_never_a_create() {
    let run = World::of("read").attempt(r#"A {}; B {}; import { to = A; id = "nothing" }"#);
    run.planned("A problem, B +")
        .failed("link_failed", "A")
        .rows("B1 created");
}

#[test]
fn one_object_is_never_linked_to_two_addresses() {
    let mut w = World::of("read");
    w.cloud(|cloud| cloud.add_foreign("x"));
    let run = w
        .flags("-link=A=x -link=B=x")
        .attempt(r#"A { name = "x" }; B { name = "x" }; C {}"#);
    run.planned("A problem, B problem, C +")
        .failed("object_linked_twice", "A B");
}

#[test]
fn relinking_leaves_the_previous_object_alone() {
    let mut w = World::of("read_named");
    w.apply(r#"A { name = "old" }"#);
    w.flags("-link=A=old")
        .apply(r#"A { name = "old" }"#)
        .planned("");
    w.cloud(|cloud| cloud.add_foreign("new"));
    let run = w
        .flags("-refresh -link=A=new")
        .apply(r#"A { name = "new"; v = 1 }"#);
    run.planned("A (+)")
        .warned("relinked", "A")
        .calls("r(A2); C*(A2)");
    assert_eq!(w.objects(), ["new", "old"]);
    assert_eq!(w.stored("A", "id"), "new");
}

#[test]
fn a_block_renamed_without_a_move_keeps_its_object() {
    for flags in ["-answer=A=delete", ""] {
        let mut w = World::of(KEYED);
        w.apply(r#"A { name = "x" }"#);
        let run = w.flags(flags).apply(&asking(r#"B { name = "x" }"#));
        run.planned("A (-), B (+)").warned("shared_object", "A");
        run.calls("r(B1); C*(B1)").rows("B1 updated");
    }
}

#[test]
fn an_untargeted_resource_keeps_the_object_that_its_key_finds() {
    let mut w = World::of(KEYED);
    w.apply(r#"A { name = "x" }"#);
    let config = r#"B { name = "x" }"#;
    w.flags("-target=A").fault("r(B1)", FailBefore);
    w.attempt(config)
        .failed("probe_failed", "A B")
        .rows("A1 created");
    let run = w.flags("-target=A").apply(config);
    run.planned("A (-)").warned("shared_object", "A").rows("");
    assert_eq!(w.objects(), ["x"]);
}

#[test]
fn a_replacement_takes_over_the_orphan_that_its_new_key_finds() {
    let mut w = World::of(KEYED);
    w.apply(r#"A { name = "x" }; B { name = "y" }"#);
    let run = w.apply(r#"B { name = "x" }"#);
    run.planned("A (-), B +/-")
        .calls("r(B2); R(B3); C*(B3); D(B1)");
    assert_eq!(w.objects(), ["x"]);
}

#[test]
fn an_orphan_waits_for_a_key_that_is_known_only_at_apply() {
    let mut w = World::of(KEYED).with('C', "");
    w.apply(r#"A { name = "x" }"#);
    let run = w.apply(r#"C { v = "x" }; B { name = C.out }"#);
    run.warned("shared_object", "A")
        .calls("C(C1); R(B1); C*(B1)");
    run.rows("B1 created, C1 created");
}

#[test]
fn a_reference_is_sent_the_id_of_a_target_made_in_the_same_run() {
    for attribute in ["id", "name"] {
        let mut w = World::of("read").with('B', "read_refers");
        let config = format!(r#"A {{ name = "site" }}; B {{ ref = A.{attribute} }}"#);
        let run = w.apply(&config);
        assert_eq!(text(&run.call("C(B1)").inputs, "ref"), w.stored("A", "id"));
        w.flags("-refresh").apply(&config).planned("");
    }
}

#[test]
fn another_spelling_of_the_target_is_no_drift() {
    let mut w = World::of("read").with('B', "read_refers");
    let config = r#"A { name = "site" }; B { ref = A.id }; C { name = "other" }"#;
    w.apply(config);
    let id = w.stored("B", "id");
    w.cloud(|cloud| _ = cloud.set(&id, "ref", "site"));
    assert_eq!(w.drift(config), "A clean, B clean, C clean");
    w.flags("-refresh").apply(config).planned("");
    w.flags("-repair").apply(config).planned("");
    w.cloud(|cloud| _ = cloud.set(&id, "ref", "other"));
    w.flags("-refresh").apply(config).planned("B ~");
}

#[test]
fn each_step_reports_its_action_and_its_link() {
    let mut w = World::of("named");
    w.apply(r#"A { name = "a" }"#);
    let run = w.apply(r#"B { name = "b" }"#);
    let ends = run.events.iter().filter_map(|event| match event {
        Event::Status(step) if matches!(step.status, Status::Created | Status::Deleted) => {
            Some((step.action, step.id.as_deref()))
        }
        _ => None,
    });
    let mut ends = Vec::from_iter(ends);
    ends.sort();
    assert_eq!(
        ends,
        [(Action::Create, Some("b")), (Action::Delete, Some("a"))]
    );
}

#[test]
fn a_create_that_returns_an_id_and_an_error_stays_linked() {
    let mut w = World::new();
    let config = "A {}; B { ref = A.id }; C {}";
    let run = w.fault("C(A1)", Partial).attempt(config);
    run.failed("injected", "A").rows("A1 creating, C1 created");
    assert_eq!(run.statuses("B").last(), Some(&Status::Skipped));
    assert_eq!(w.export_links().links.len(), 2);
    w.apply(config).calls("C*(A1); C(B1)");
}

#[test]
fn a_target_brings_its_dependencies_and_nothing_else() {
    let mut w = World::new();
    let config = |v| format!("A {{ v = {v}; ref = B.id }}; B {{ v = {v} }}; C {{ v = {v} }}");
    w.apply(&config(1));
    w.flags("-target=A").apply(&config(2)).calls("U(B1); U(A1)");
}

#[test]
fn a_replacement_does_not_delete_the_object_that_another_address_asks_for() {
    let mut w = World::of(KEYED);
    w.apply(r#"A { name = "x" }"#);
    let config = r#"A { name = "y" }; B { name = "x" }"#;
    w.attempt(config).planned("A blocked, B problem");
    let run = w.flags("-target=A").attempt(config);
    run.failed("unsafe_selection", "A");
    assert_eq!(w.objects(), ["x"]);
}

#[test]
fn an_old_object_that_a_link_names_is_not_cleaned_up() {
    let mut w = World::of("read_named");
    w.apply(r#"A { name = "x" }"#);
    w.fault("D(A1)", FailBefore).attempt(r#"A { name = "y" }"#);
    let run = (w.flags("-link=B=x")).attempt(r#"A { name = "y" }; B { name = "x" }"#);
    run.planned("A blocked, B problem");
    assert_eq!(w.objects(), ["x", "y"]);
}

#[test]
fn an_orphan_waits_for_a_deferred_block_that_may_link_it() {
    let by_import = r#"; import { to = B[0]; id = "x" }"#;
    for (features, import) in [(KEYED, ""), ("read_named", by_import)] {
        let mut w = World::of(features).with('C', "");
        w.apply(r#"A { name = "x" }"#);
        let config = format!(r#"C {{ v = 1 }}; B {{ count = C.out; name = "x" }}{import}"#);
        w.apply(&config).planned("A defer, B defer, C +");
        w.apply(&config).planned("A (-), B[0] (+)");
    }
}

#[test]
fn a_link_with_the_rows_own_id_never_creates_or_replaces() {
    let mut w = World::of("read_named");
    w.apply(r#"A { name = "x" }"#);
    let far =
        r#"provider "t" { alias = "far"; region = "far" }; A { provider = t.far; name = "x" }"#;
    w.flags("-link=A=x").attempt(far).failed("link_failed", "A");
    assert_eq!(w.objects(), ["x"]);
    w.cloud(|cloud| cloud.objects.clear());
    let run = w.flags("-link=A=x").attempt(r#"A { name = "x" }"#);
    run.failed("link_failed", "A");
    assert!(w.objects().is_empty());
}
