use crate::harness::*;

const THREE: &str = r#"A {}; B { ref = A.id }; E {}; output "x" { value = 2 }"#;

#[test]
fn a_target_brings_its_dependencies_and_nothing_else() {
    let mut w = World::new();
    w.apply(r#"Z {}; output "x" { value = 1 }"#);
    let run = w.flags("-target=B").apply(THREE);
    run.calls("C(A1); C(B1)");
    run.rows("A1 created, B1 created, Z1 created");
    assert_eq!(w.outputs()["x"].to_string(), "1");
}

#[test]
fn a_dependency_cannot_be_excluded() {
    let run = World::new().flags("-target=B -exclude=A").attempt(THREE);
    run.refused("invalid_selection", "A B");
}

#[test]
fn an_unmatched_target_fails_and_an_unmatched_exclude_warns() {
    let mut w = World::new();
    let run = w.flags("-target=Z").attempt(THREE);
    run.refused("invalid_selection", "Z");
    let run = w.flags("-exclude=Z -exclude=E").apply(THREE);
    run.calls("C(A1); C(B1)");
    assert_eq!(run.diagnostics.iter().filter(|d| !d.is_error()).count(), 1);
}

#[test]
fn a_replacement_needs_its_dependents_selected() {
    let mut w = World::new();
    w.apply("A { k = 1 }; B { ref = A.id }");
    let run = w
        .flags("-target=A")
        .attempt("A { k = 2 }; B { ref = A.id }");
    run.refused("unsafe_selection", "B").calls("");
}

#[test]
fn a_pending_rename_cannot_be_selected() {
    let mut w = World::new();
    w.apply("A {}");
    let run = w
        .flags("-target=B")
        .attempt("B {}; moved { from = A; to = B }");
    run.refused("unsafe_selection", "B");
}

#[test]
fn an_undeclared_row_goes_only_when_a_target_names_it() {
    let mut w = World::new();
    w.apply("A {}; Y {}; Z {}");
    w.flags("-exclude=Y").apply("A {}").calls("");
    w.flags("-target=Z").apply("A {}").calls("D(Z1)");
}

#[test]
fn a_targeted_destroy_takes_the_dependents_along() {
    let mut w = World::new();
    w.apply(THREE);
    let run = w.flags("-target=A").destroy();
    run.calls("D(B1); D(A1)").rows("E1 created");
}

#[test]
fn what_an_unfinished_create_lacks_is_unknown_to_a_plan_that_leaves_it_out() {
    let mut w = World::new();
    let config = r#"A {}; B { count = length(A.id) }; E {}; output "x" { value = upper(A.id) }"#;
    w.fault("C(A1)", FailBefore).attempt(config);
    w.flags("-target=E").apply(config).calls("");
    w.flags("-refresh-only").apply(config).calls("");
}

#[test]
fn a_partial_apply_names_the_outputs_that_it_leaves_stale_and_a_refresh_stores_them() {
    let config = |v| {
        format!(
            r#"A {{ v = {v} }}; B {{}}; output "x" {{ value = A.out }}; output "y" {{ value = B.id }}"#
        )
    };
    let mut w = World::new();
    w.apply(&config(1));
    assert_eq!(w.flags("-target=B").apply(&config(2)).diagnostics, []);
    let run = w.flags("-target=A").apply(&config(2));
    run.warned("outputs_stale", "");
    assert!(run.diagnostics[0].summary.ends_with(": x"), "{run}");
    w.flags("-refresh-only").apply(&config(2));
    assert_eq!(w.outputs()["x"].as_str(), Some("2"));
}
