use purlin_model::StageId;
use purlin_model::event::Outcome;
use purlin_model::store::Store;

use crate::harness::*;

#[test]
fn an_old_generation_still_being_deleted_waits_for_the_next_apply() {
    let mut w = World::new();
    w.apply("A { k = 1 }");
    w.fault("D(A1)", FailBefore).attempt("A { k = 2 }");
    let run = w.fault("D(A2)", FailBefore).attempt("A { k = 3 }");
    run.rows("A3 replaced [A2, A1]");
    let run = w.fault("D(A2)", InProgress).apply("A { k = 3 }");
    run.calls("D(A2); D(A1)")
        .noted("A")
        .rows("A3 replaced [A2]");
    w.apply("A { k = 3 }").calls("D(A2)").rows("A3 created");
}

#[test]
fn a_delete_that_waits_on_a_deferred_one_is_deferred_too() {
    let mut w = World::new();
    w.apply("A {}; B { k = A.id }");
    let run = w.fault("D(B1)", InProgress).apply("B { k = 2 }");
    run.calls("C(B2); D(B1)")
        .rows("A1 created, B2 replaced [B1]");
}

#[test]
fn a_removed_resource_is_deleted_again_until_it_is_gone() {
    let mut w = World::new();
    w.apply("A {}");
    w.fault("D(A1)", InProgress).fault("D(A1)", InProgress);
    w.destroy().calls("D(A1); D(A1); D(A1)").rows("");
}

#[test]
fn a_delete_that_never_finishes_fails_at_the_timeout() {
    let mut w = World::new();
    let config = r#"A { lifecycle { timeout = "1m" } }"#;
    w.apply(config);
    w.rig.lock().script.faults = vec![("D(A1)".to_owned(), InProgress); 1000];
    let saved = w.flags("-destroy").save(config);
    let applying = w.start(&saved);
    let outcome = w.rig.block_on(applying);
    w.rig.lock().script.faults.clear();
    let run = w.finish(async { outcome });
    run.failed("destroy_failed", "A").rows("A1 deleting");
}

#[test]
fn a_generation_without_attributes_is_looked_up_before_its_delete() {
    for (fault, calls) in [(LoseAfter, "R(A1); D(A1)"), (LoseBefore, "R(A1)")] {
        let mut w = World::of("read");
        w.fault("C(A1)", fault).attempt("A {}");
        w.destroy().calls(calls).rows("");
        assert!(w.objects().is_empty());
    }
}

#[test]
fn a_foreign_object_in_the_place_of_an_unfinished_create_is_left() {
    let mut w = World::of("read_named");
    w.fault("C(A1)", LoseBefore).attempt(r#"A { name = "a" }"#);
    w.cloud(|cloud| cloud.add_foreign("a"));
    w.flags("-adopt")
        .destroy()
        .calls("R(A1)")
        .noted("A")
        .rows("");
}

#[test]
fn a_failed_lookup_keeps_the_generation() {
    let mut w = World::of("read");
    w.fault("C(A1)", LoseAfter).attempt("A {}");
    let run = w.fault("R(A1)", FailBefore).attempt("locals {}");
    run.failed("destroy_failed", "A").rows("A1 creating");
}

#[test]
fn a_failed_create_that_cannot_be_looked_up_is_dropped_with_a_warning() {
    let mut w = World::new();
    w.fault("C(A1)", FailAfter).attempt("A {}");
    w.destroy().calls("").warned("manual_cleanup", "A").rows("");
}

#[test]
fn a_failed_delete_blocks_what_it_depends_on_and_keeps_the_outputs() {
    let mut w = World::new();
    let config = r#"A {}; B { ref = A.id }; E {}; output "x" { value = 1 }"#;
    w.apply(config);
    let run = w
        .flags("-destroy")
        .fault("D(B1)", FailBefore)
        .attempt(config);
    run.calls("D(B1)! ‖ D(E1)").rows("A1 created, B1 deleting");
    run.failed("destroy_failed", "A B");
    assert_eq!(w.outputs().len(), 1);
}

#[test]
fn a_destroyed_stage_disappears() {
    let mut w = World::new();
    w.apply(r#"A {}; output "x" { value = A.id }"#);
    w.destroy().calls("D(A1)");
    assert_eq!(w.rig.block_on(w.rig.store().stages()), Ok(vec![]));
}

#[test]
fn a_row_that_appears_during_a_destroy_fails_it_and_is_kept() {
    let mut w = World::new();
    let config = r#"A {}; output "x" { value = A.id }"#;
    w.apply(config);
    let destroying = w.flags("-destroy").pause_at("D(A1)", config);
    w.flags("-target=Z").apply("Z {}");
    let run = w.finish(destroying);
    run.failed("destroy_incomplete", "Z").rows("Z1 created");
    assert_eq!(w.outputs().len(), 1);
}

#[test]
fn a_row_without_its_provider_stops_the_plan() {
    let mut w = World::new();
    w.apply("A { provider = u }");
    w.rig.installed.sources = vec!["t"];
    w.attempt("B {}").refused("missing_provider", "A").calls("");
}

#[test]
fn an_object_that_another_stack_holds_is_only_forgotten() {
    let mut w = World::of("read_named");
    w.apply(r#"A { name = "a" }"#);
    w.rig.stage = StageId::new("other", "prod");
    w.flags("-adopt").apply(r#"B { name = "a" }"#);
    w.destroy().planned("B (-)").calls("").rows("");
    assert_eq!(w.objects(), ["a"]);
}

#[test]
fn an_object_that_another_stack_took_after_the_plan_survives() {
    let mut w = World::of("read_named");
    w.apply(r#"A { name = "a" }"#);
    let removal = w.save("locals {}");
    let ours = std::mem::replace(&mut w.rig.stage, StageId::new("other", "prod"));
    w.flags("-adopt").apply(r#"B { name = "a" }"#);
    w.rig.stage = ours;
    let run = w.apply_saved(&removal);
    run.ended(Outcome::Succeeded).calls("").rows("");
    assert_eq!(w.objects(), ["a"]);
}

/// A block of the object `a` that has a command to run before its delete.
fn with_farewell(name: char) -> String {
    format!(
        r#"{name} {{ name = "a"; provisioner "local-exec" {{ when = destroy; command = "bye" }} }}"#
    )
}

fn running_commands(features: &str) -> World {
    let mut w = World::of(features);
    w.rig.installed.sources.push("exec");
    w
}

#[test]
fn an_old_object_runs_destroy_provisioners_only_if_no_successor_was_made_first() {
    let letters = |run: Run| String::from_iter(run.made.iter().map(|call| call.request.letter()));
    let (old, new) = (
        with_farewell('A'),
        with_farewell('A').replace("\"a\"", "\"b\""),
    );
    for (features, expected) in [("named", "fCD"), ("named_df", "fIDC")] {
        let mut w = running_commands(features);
        w.apply(&old);
        assert_eq!(letters(w.apply(&new)), expected);
    }
    let mut w = running_commands("named");
    w.apply(&old);
    w.fault("C(A2)", FailBefore).attempt(&new);
    assert_eq!(letters(w.destroy()), "ID");
}

#[test]
fn two_holders_that_go_together_run_one_destroy_provisioner() {
    let mut w = running_commands("named");
    w.apply(&format!("{}; {}", with_farewell('A'), with_farewell('B')));
    let run = w.destroy();
    let letters = Vec::from_iter(run.made.iter().map(|call| call.request.letter()));
    assert_eq!(letters, ["I", "D"], "{run}");
}

#[test]
fn an_object_that_is_held_under_the_other_public_registry_survives() {
    let config = |registry| {
        format!(
            r#"terraform {{ required_providers {{ t = {{ source = "{registry}/x/t" }} }} }}
               A {{ name = "a" }}"#
        )
    };
    let mut w = World::of("read_named");
    w.rig.installed.sources = vec!["registry.opentofu.org/x/t", "registry.terraform.io/x/t"];
    w.apply(&config("registry.opentofu.org"));
    w.rig.stage = StageId::new("other", "prod");
    w.flags("-adopt").apply(&config("registry.terraform.io"));
    w.destroy().planned("A (-)").calls("");
    assert_eq!(w.objects(), ["a"]);
}

#[test]
fn an_object_that_one_of_its_two_holders_retains_survives_a_destroy() {
    for retaining in [
        r#"A { name = "a"; lifecycle { retain = true } }"#,
        r#"A { name = "a"; depends_on = [B]; lifecycle { retain = true } }"#,
    ] {
        let mut w = running_commands("named");
        w.apply(&format!("{retaining}; {}", with_farewell('B')));
        w.destroy().planned("A (-), B (-)").calls("").rows("");
        assert_eq!(w.objects(), ["a"]);
    }
}

#[test]
fn two_plans_cannot_each_leave_an_object_to_the_other() {
    let mut w = running_commands("read_named");
    w.apply(&with_farewell('A'));
    let ours = std::mem::replace(&mut w.rig.stage, StageId::new("other", "prod"));
    w.flags("-adopt").apply(r#"B { name = "a" }"#);
    let theirs = std::mem::replace(&mut w.rig.stage, ours.clone());
    let removal = w.flags("-destroy").save(&with_farewell('A'));
    w.rig.stage = theirs;
    w.destroy().calls("");
    w.rig.stage = ours;
    w.apply_saved(&removal)
        .failed("plan_changed", "A")
        .calls("");
    w.destroy().rows("");
    assert!(w.objects().is_empty());
}

#[test]
fn an_old_generation_that_made_nothing_is_dropped_without_a_search() {
    let mut w = World::of("read");
    w.fault("C(A1)", FailBefore).attempt("A {}");
    let run = w.flags("-replace=A").apply("A {}");
    run.calls("r(A1); R(A2); C(A2)").rows("A2 created");
}
