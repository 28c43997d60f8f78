use purlin_model::StageId;

use crate::harness::*;
use crate::support::text;

fn action(type_name: &str, target: &str) -> String {
    format!(r#"action "{type_name}" "go" {{ config {{ ref = {target} }} }}"#)
}

#[test]
fn an_invoked_action_reads_the_rows_and_changes_none() {
    let mut w = World::new();
    let config = |v| format!("A {{ v = {v} }}; {}", action("t_job", "A.out"));
    w.apply(&config(1)).calls("C(A1)");
    let mut keys = Vec::new();
    for _ in 0..2 {
        let run = w.flags("-invoke=action.t_job.go").apply(&config(2));
        let call = run
            .planned("go invoke")
            .calls("I(go)")
            .wrote_nothing()
            .call("I(go)");
        assert_eq!(text(&call.inputs, "ref"), "1");
        keys.push(call.attempt.unwrap().key);
    }
    assert_ne!(keys[0], keys[1]);
}

#[test]
fn a_write_action_on_a_linked_object_of_any_stack_is_refused_without_a_call() {
    let mut w = World::of("named");
    w.apply(r#"A { name = "a" }"#);
    let id = format!("{:?}", w.stored("A", "id"));
    let own = format!("A {{}}; {}", action("t_poke", "A.id"));
    w.flags("-invoke=action.t_poke.go")
        .attempt(&own)
        .refused("managed_resource", "A")
        .calls("");

    w.rig.stage = StageId::new("other", "dev");
    w.flags("-invoke=action.t_poke.go")
        .attempt(&action("t_poke", &id))
        .refused("managed_resource", "A")
        .calls("");
    w.flags("-invoke=action.t_peek.go")
        .apply(&action("t_peek", &id))
        .calls("I(go)");
    w.flags("-invoke=action.t_poke.go")
        .apply(&action("t_poke", "\"stranger\""))
        .calls("I(go)");
}

#[test]
fn an_object_that_is_linked_after_planning_is_protected_too() {
    let mut w = World::of("named");
    let saved = w
        .flags("-invoke=action.t_poke.go")
        .save(&action("t_poke", "\"a\""));
    w.apply(r#"A { name = "a" }"#);
    w.apply_saved(&saved)
        .failed("managed_resource", "A")
        .calls("");
}

#[test]
fn a_request_that_cannot_be_one_call_is_refused() {
    for (flags, config, code) in [
        (
            "-invoke=action.t_job.og",
            action("t_job", "1"),
            "unknown_address",
        ),
        (
            "-invoke=action.t_job.go[0]",
            action("t_job", "1"),
            "unknown_address",
        ),
        ("-invoke=t_plain.A", "A {}".to_owned(), "unknown_address"),
        (
            "-invoke=action.t_job.go -force",
            action("t_job", "1"),
            "incompatible_options",
        ),
        (
            "-invoke=action.t_job.go",
            action("t_job", "self.id"),
            "invalid_reference",
        ),
        (
            "-invoke=action.t_job.go",
            action("t_job", "A.id") + "; A {}",
            "unknown_value",
        ),
    ] {
        World::new()
            .flags(flags)
            .attempt(&config)
            .refused(code, "")
            .calls("");
    }
}

#[test]
fn an_action_that_reads_a_resource_does_not_keep_it_from_being_targeted() {
    let mut w = World::new();
    let config = |k| format!("A {{ k = {k} }}; {}", action("t_job", "A.id"));
    w.apply(&config(1));
    w.flags("-target=A").apply(&config(2)).calls("C(A2); D(A1)");
}
