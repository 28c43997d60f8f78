use crate::harness::*;

const A_TO_B: &str = "B {}; moved { from = A; to = B }";

#[test]
fn a_move_keeps_the_object_and_tells_it_its_new_address() {
    let mut w = World::new();
    w.apply("A {}");
    w.apply(A_TO_B).calls("U(A1@B)").rows("A1@B updated");
    w.apply(A_TO_B).planned("");
}

#[test]
fn no_crash_splits_a_move_or_loses_its_update() {
    for (skipped, fault) in (0..3).flat_map(|n| [(n, CrashBefore), (n, CrashAfter)]) {
        let mut w = World::new();
        w.apply("A {}");
        let run = w.store_fault(skipped, fault).attempt(A_TO_B);
        assert_eq!((run.outcome, w.snapshot().rows.len()), (None, 1));
        w.apply(A_TO_B).calls("U(A1@B)").rows("A1@B updated");
    }
}

#[test]
fn a_vacated_address_starts_afresh_without_looking() {
    let mut w = World::of("read");
    w.apply("A {}");
    let run = w.apply("A {}; B {}; moved { from = A; to = B }");
    run.calls("U(A1@B) ‖ C(A2)")
        .rows("A2 created, A1@B updated");
    assert!(w.row("A").no_probe);
}

#[test]
fn an_address_vacated_earlier_starts_afresh_too() {
    let mut w = World::of("read");
    w.apply("A {}");
    w.apply(A_TO_B);
    w.apply(&format!("A {{}}; {A_TO_B}")).calls("C(A2)");
    assert!(w.row("A").no_probe);
}

#[test]
fn rows_can_shift_along() {
    let mut w = World::new();
    w.apply("A {}; B {}");
    let run = w.apply("B {}; E {}; moved { from = A; to = B }; moved { from = B; to = E }");
    run.calls("U(A1@B) ‖ U(B1@E)");
    run.rows("A1@B updated, B1@E updated");
}

#[test]
fn a_row_follows_a_chain_of_moves() {
    let mut w = World::new();
    w.apply("A {}");
    let run = w.apply("E {}; moved { from = A; to = B }; moved { from = B; to = E }");
    run.calls("U(A1@E)").rows("A1@E updated");
}

#[test]
fn a_swap_is_refused() {
    let mut w = World::new();
    w.apply("A {}; B {}");
    let run = w.attempt("A {}; B {}; moved { from = A; to = B }; moved { from = B; to = A }");
    run.refused("invalid_move", "A").calls("");
}

#[test]
fn two_claims_on_one_row_are_refused() {
    let mut w = World::new();
    w.apply("A {}; B {}");
    let run = w.attempt("E {}; G {}; moved { from = A; to = E }; moved { from = A; to = G }");
    run.refused("invalid_move", "A").calls("");
}

#[test]
fn a_destination_with_its_own_row_takes_nothing() {
    let mut w = World::new();
    w.apply("A {}; B {}");
    w.apply(A_TO_B).calls("D(A1)").rows("B1 created");
}

#[test]
fn a_move_to_a_type_that_cannot_convert_is_never_a_delete() {
    let mut w = World::new().with('B', "pre");
    w.apply("A {}");
    w.attempt(A_TO_B).refused("unsupported_call", "B").calls("");
}

#[test]
fn a_move_rewrites_the_dependencies_that_name_it() {
    let mut w = World::new();
    w.apply("A {}; E { ref = A.id }");
    w.store_fault(1, CrashAfter).attempt(A_TO_B);
    w.destroy().calls("D(E1); D(A1@B)");
}

#[test]
fn adding_or_removing_count_keeps_the_first_object() {
    let mut w = World::new();
    w.apply("A {}");
    let run = w.apply("A { count = 2 }");
    run.calls("U(A1@A[0]) ‖ C(A1[1])");
    w.apply("A {}").calls("U(A1) ‖ D(A1[1])").rows("A1 updated");
}

#[test]
fn moving_a_block_moves_each_instance() {
    let mut w = World::new();
    w.apply("A { count = 2 }");
    let run = w.apply("B { count = 2 }; moved { from = A; to = B }");
    run.calls("U(A1[0]@B[0]) ‖ U(A1[1]@B[1])");
}

#[test]
fn one_instance_can_move_to_another_key() {
    let mut w = World::new();
    w.apply("A { count = 2 }");
    let run = w.apply(r#"A { for_each = toset(["x"]) }; moved { from = A[1]; to = A["x"] }"#);
    run.calls(r#"U(A1[1]@A["x"]) ‖ D(A1[0])"#);
}

#[test]
fn an_object_survives_a_rename_without_moved() {
    let mut w = World::of("read_named");
    w.apply(r#"A { name = "x" }"#);
    let run = w.apply(r#"B { name = "x" }"#);
    run.planned("A (-), B (+)").calls("r(B1); C*(B1)");
    run.rows("B1 updated");
    assert_eq!(w.objects(), ["x"]);
}

#[test]
fn the_object_of_an_interrupted_create_survives_a_rename_without_moved() {
    let mut w = World::of("read_named");
    w.fault("C(A1)", CrashAfter).attempt(r#"A { name = "x" }"#);
    let run = w.apply(r#"B { name = "x" }"#);
    run.planned("A (-), B (+)").calls("r(A1); r(B1); C*(B1)");
    assert_eq!(w.objects(), ["x"]);
}

#[test]
fn a_create_is_made_again_if_the_former_blocks_delete_overtook_it() {
    let mut w = World::of("named");
    w.apply(r#"A { name = "x" }"#);
    let run = w.fault("D(A1)", InProgress).apply(r#"B { name = "x" }"#);
    run.calls("(C(B1) ‖ (D(A1); D(A1))); C*(B1)")
        .rows("B1 created");
    assert_eq!(w.objects(), ["x"]);
}

#[test]
fn a_renamed_block_whose_inputs_are_unknown_takes_its_object_at_apply() {
    let mut w = World::new().with('A', "read_named").with('B', "read_named");
    w.apply(r#"A { name = "x" }; E { ref = A.id }"#);
    let run = w.apply(r#"B { name = "x"; ref = G.id }; E { ref = B.id }; G {}"#);
    run.calls("C(G1); R(B1); C*(B1); F(E1)")
        .warned("shared_object", "A");
    run.rows("B1 created, E1 created, G1 created");
}

#[test]
fn a_destroy_finds_a_renamed_rows_protection() {
    let mut w = World::new();
    w.apply("A {}");
    let renamed = "A {}; B { lifecycle { prevent_destroy = true } }; moved { from = A; to = B }";
    let run = w.flags("-destroy -target=A").attempt(renamed);
    run.refused("unsafe_selection", "B").calls("");
    let run = w.flags("-destroy").attempt(renamed);
    run.refused("policy_denied", "B").calls("");
}

#[test]
fn an_interrupted_create_finds_its_object_after_a_move() {
    let mut w = World::of("read");
    w.fault("C(A1)", CrashAfter).attempt("A {}");
    w.apply(A_TO_B).calls("r(A1@B); r(A1); C*(A1@B)");
    assert_eq!(w.objects().len(), 1);
}

#[test]
fn an_interrupted_replacement_finds_its_object_after_a_move() {
    let mut w = World::of("read");
    w.apply("A {}");
    w.fault("C(A2)", CrashAfter).attempt("A { k = 1 }");
    let run = w.apply("B { k = 1 }; moved { from = A; to = B }");
    run.calls("R(A2@B); R(A2); C*(A2@B); D(A1@B)");
    assert_eq!(w.objects().len(), 1);
}

#[test]
fn a_declared_row_never_moves_to_an_instance_that_turns_out_not_to_exist() {
    let mut w = World::new();
    w.apply("A {}; E { v = 0 }");
    let run = w.apply("A {}; E { v = 0 }; B { count = E.out }; moved { from = A; to = B }");
    run.calls("").rows("A1 created, E1 created");
}

fn keeping(name: char) -> String {
    format!("removed {{ from = {name}; lifecycle {{ destroy = false }} }}")
}

#[test]
fn a_removed_block_anywhere_on_a_rows_way_keeps_its_object() {
    let way = "moved { from = A; to = B }; moved { from = B; to = E }";
    for name in ['A', 'B', 'E'] {
        let mut w = World::new();
        w.apply("A {}");
        let run = w.apply(&format!("{way}; {}", keeping(name)));
        run.planned(&format!("{name} (-)")).calls("").rows("");
    }
}

#[test]
fn a_row_that_cannot_reach_its_removed_block_is_kept_all_the_same() {
    let mut w = World::new();
    w.apply("A {}; B {}");
    let run = w.apply(&format!("moved {{ from = A; to = B }}; {}", keeping('B')));
    run.planned("A (-), B (-)").calls("");
}

#[test]
fn only_the_instance_that_moves_to_a_removed_block_is_kept() {
    let mut w = World::new();
    w.apply("A { count = 2 }");
    let run = w.apply(&format!(
        "moved {{ from = A[0]; to = B }}; {}",
        keeping('B')
    ));
    run.planned("A[1] -, B (-)").calls("D(A1[1])");
}

#[test]
fn a_declared_row_stays_although_its_address_once_moved_to_a_removed_one() {
    let mut w = World::new();
    let config = format!("A {{}}; moved {{ from = A; to = B }}; {}", keeping('B'));
    w.apply(&config);
    w.apply(&config).planned("");
    w.destroy().calls("D(A1)");
}

#[test]
fn a_key_that_a_renamed_block_drops_has_that_blocks_protection() {
    let mut w = World::new();
    w.apply("A { count = 2 }");
    let renamed =
        "B { count = 1; lifecycle { prevent_destroy = true } }; moved { from = A; to = B }";
    w.attempt(renamed).refused("policy_denied", "B");
}

#[test]
fn a_rollback_undoes_every_later_rename() {
    let mut w = World::new();
    w.apply("A {}");
    w.apply(A_TO_B);
    let (from, to) = (w.address("B"), w.address("E"));
    w.edit("E {}", purlin_core::StateEdit::Move { from, to });
    let run = w.flags("-rollback=1").apply("A {}");
    run.calls("U(A1)").warned("rename_undone", "A E");
    w.flags("-rollback=1").apply("A {}").planned("");
    w.flags("-rollback=2").apply(A_TO_B).calls("U(A1@B)");
}

#[test]
fn a_rollback_is_refused_while_a_newer_object_has_the_earlier_address() {
    let mut w = World::new();
    w.apply("A {}");
    w.apply(&format!("A {{}}; {A_TO_B}"));
    let run = w.flags("-rollback=1").attempt("A {}");
    run.refused("invalid_rollback", "A B");
    let (from, to) = (w.address("A"), w.address("E"));
    w.edit("A {}", purlin_core::StateEdit::Move { from, to });
    w.flags("-rollback=1").apply("A {}").rows("A1 updated");
}
