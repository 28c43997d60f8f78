//! What the engine remembers of providers, demands of them and refuses from them.

use purlin_model::StageId;

use crate::harness::*;
use crate::support::text;

#[test]
fn a_row_remembers_a_provider_configuration_whose_block_is_gone() {
    let mut w = World::new();
    w.apply(r#"provider "t" { alias = "eu"; region = "eu" }; A { provider = t.eu }"#);
    let run = w.apply("B {}");
    assert_eq!(run.call("D(A1)").region, "eu");
    assert_eq!(run.call("C(B1)").region, "");
}

#[test]
fn a_remembered_setting_that_the_provider_has_renamed_is_not_dropped() {
    let mut w = World::new();
    w.apply(r#"provider "t" { alias = "eu"; region = "eu" }; A { provider = t.eu }"#);
    w.rig.installed.setting = "zone";
    let run = w.attempt("locals {}");
    run.refused("provider_schema_changed", "A").calls("");
    let run = w.apply(r#"provider "t" { alias = "eu"; zone = "eu" }"#);
    assert_eq!(run.call("D(A1)").region, "eu");
}

#[test]
fn a_resource_goes_before_what_configured_its_provider() {
    let mut w = World::new();
    w.apply("A { v = 1 }");
    w.apply(r#"A { v = 1 }; provider "u" { region = A.out }; B { provider = u }"#);
    let run = w.apply("locals {}");
    assert_eq!(run.calls("D(B1); D(A1)").call("D(B1)").region, "1");
}

#[test]
fn credentials_are_demanded_up_front_and_only_for_live_objects() {
    let mut w = World::of("read_modes");
    w.rig.installed.has_credentials = false;
    let run = w
        .flags("-dev")
        .attempt(r#"A {}; B { lifecycle { mode = "live" } }"#);
    run.refused("credentials_required", "B").calls("");
    let run = w.flags("-dev").apply("A {}");
    run.calls("r(A1); C(A1)").rows("A1 created");
}

#[test]
fn credentials_lost_since_the_plan_stop_apply_before_its_first_write() {
    let mut w = World::new();
    let saved = w.save("A {}; B {}");
    w.rig.installed.has_credentials = false;
    let run = w.apply_saved(&saved);
    run.failed("credentials_required", "A B").wrote_nothing();
}

#[test]
fn a_row_from_an_older_schema_is_upgraded_once() {
    let mut w = World::new();
    w.apply("A {}");
    w.rig.installed.schema_version = 2;
    w.apply("A {}").planned("").calls("G(A1)");
    let run = w.destroy();
    let object = run.calls("D(A1)").call("D(A1)").object.as_ref().unwrap();
    assert_eq!(object.private.0, b"upgraded from 1");
}

#[test]
fn a_row_from_a_newer_schema_is_refused() {
    let mut w = World::new();
    w.apply("A {}");
    w.rig.installed.schema_version = 0;
    w.attempt("A {}").refused("provider_too_old", "A").calls("");
    w.attempt("locals {}").refused("provider_too_old", "A");
}

#[test]
fn a_reply_against_the_schema_fails_without_losing_the_object() {
    let mut w = World::of("once");
    let run = w
        .fault("C(A1)", Malformed)
        .attempt("A {}; B { ref = A.out }");
    run.failed("provider_invalid_reply", "A").calls("C(A1)");
    run.rows("A1 creating");
    w.attempt("A {}");
    assert_eq!(w.objects().len(), 1);
}

#[test]
fn a_reply_against_the_schema_leaves_the_stored_attribute_as_it_was() {
    let mut w = World::new();
    w.apply("A { v = 1 }");
    let run = w.fault("U(A1)", Malformed).attempt("A { v = 2 }");
    run.failed("provider_invalid_reply", "A");
    assert_eq!(w.stored("A", "out"), "1");
}

#[test]
fn a_result_is_not_held_to_an_approximate_plan() {
    let mut w = World::of("plans_vague");
    w.fault("C(A1)", Surprising).apply("A { v = 1 }");
    assert_eq!(w.stored("A", "out"), "surprise");
}

#[test]
fn planned_attributes_are_known_to_consumers() {
    let mut w = World::new().with('A', "plans");
    w.apply("A { v = 1 }; B { k = A.out }");
    w.plan("A { v = 1; ref = 1 }; B { k = A.out }")
        .planned("A ~");
    w.plan("A { v = 2 }; B { k = A.out }").planned("A ~, B +/-");
}

#[test]
fn a_reply_against_its_planned_attributes_fails_and_keeps_the_object() {
    let mut w = World::of("plans");
    w.fault("C(A1)", Surprising);
    let run = w.attempt("A { v = 1 }; B { ref = A.out }");
    run.failed("inconsistent_result", "A").calls("C(A1)");
    assert_eq!(w.objects(), [w.stored("A", "id")]);
}

#[test]
fn a_write_only_input_reaches_the_provider_and_nothing_else() {
    let mut w = World::new();
    let config = r#"A { secret = "hunter2" }; task "t_job" "T" { secret = "hunter2" }"#;
    let failed = w.fault("C(A1)", FailBefore).attempt(config);
    for run in [failed, w.apply(config)] {
        assert_eq!(text(&run.call("C(A1)").inputs, "secret"), "hunter2");
        let kept = format!("{:?} {:?} {:?}", run.plan, run.writes, run.events);
        assert!(!kept.contains("hunter2"), "{kept}");
    }
    w.apply(config).planned("");
}

const READER: &str = r#"data "purlin_stack" "s" { stack = "net" }
                        A { v = data.purlin_stack.s.outputs.x }"#;

#[test]
fn another_stacks_outputs_are_read_at_plan() {
    let mut w = World::new();
    let shop = std::mem::replace(&mut w.rig.stage, StageId::new("net", "prod"));
    w.apply(r#"output "x" { value = "42" }"#);
    let before = w.snapshot();
    let net = std::mem::replace(&mut w.rig.stage, shop);
    w.apply(READER).calls("C(A1)").rows("A1 created");
    assert_eq!(w.stored("A", "v"), "42");
    w.rig.stage = net;
    assert_eq!(w.snapshot(), before);
}

#[test]
fn a_reference_to_a_stack_that_is_not_deployed_is_refused() {
    let run = World::new().attempt(READER);
    run.refused("invalid_reference", "").calls("");
    assert!(run.diagnostics[0].summary.contains("net"));
}

#[test]
fn a_lost_create_is_sought_through_the_provider_block_that_sent_it() {
    let mut w = World::of("read");
    let config = |alias| {
        let providers = r#"provider "t" { alias = "eu"; region = "eu" }; provider "t" { alias = "us"; region = "us" }"#;
        format!("{providers}; A {{ provider = t.{alias} }}")
    };
    w.fault("C(A1)", FailAfter).attempt(&config("eu"));
    let run = w.apply(&config("us"));
    run.calls("R(A2); C(A2); R(A1); D(A1)").rows("A2 created");
}

fn in_region(region: &str) -> String {
    format!(r#"provider "t" {{ region = "{region}" }}; A {{}}"#)
}

#[test]
fn new_provider_settings_may_not_lose_sight_of_an_object() {
    let mut w = World::of("read");
    w.apply(&in_region("eu"));
    let run = w.flags("-refresh").attempt(&in_region("us"));
    run.refused("provider_moved", "A");
    w.cloud(|cloud| cloud.objects.clear());
    w.flags("-refresh").plan(&in_region("us")).planned("A +");
}

#[test]
fn an_object_under_another_provider_block_is_replaced_only_if_it_still_exists() {
    let mut w = World::of("read");
    w.apply(&in_region("eu"));
    let aliased = r#"provider "t" { region = "eu" }; provider "t" { alias = "us"; region = "us" }
                     A { provider = t.us }"#;
    w.plan(aliased).planned("A +/-");
    w.cloud(|cloud| cloud.objects.clear());
    w.plan(aliased).planned("A +");
}
