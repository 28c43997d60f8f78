use purlin_model::event::Status;

use crate::harness::*;

fn task(input: &str) -> String {
    format!(r#"task "t_job" "T" {{ v = {input} }}"#)
}

#[test]
fn a_task_runs_when_new_changed_or_forced() {
    let mut w = World::new();
    w.apply(&task("1"))
        .planned("T run")
        .calls("I(T)")
        .rows("T ran");
    w.apply(&task("1")).planned("").calls("");
    w.apply(&task("2")).planned("T run").calls("I(T)");
    w.flags("-force")
        .apply(&task("2"))
        .planned("T run")
        .calls("I(T)");
    w.apply("locals {}").planned("T -").calls("").rows("");
}

#[test]
fn a_task_is_skipped_when_its_input_turns_out_unchanged() {
    let mut w = World::new();
    w.apply(&format!("A {{ v = 1 }}; {}", task("A.out")));
    let run = w.apply(&format!("A {{ v = 1; ref = 1 }}; {}", task("A.out")));
    run.planned("A ~, T run").calls("U(A1)");
    assert_eq!(run.statuses("T").last(), Some(&Status::Skipped));
}

#[test]
fn a_failed_task_runs_again_and_feeds_its_consumers() {
    let mut w = World::new();
    let config = format!("{}; A {{ v = task.t_job.T.out }}", task("7"));
    w.fault("I(T)", FailAfter)
        .attempt(&config)
        .rows("T running");
    w.apply(&config).calls("I(T); C(A1)");
    assert_eq!(w.stored("A", "v"), "7");
}

#[test]
fn a_task_cannot_be_part_of_a_cycle() {
    let config = format!("{}; A {{ v = task.t_job.T.out }}", task("A.id"));
    let run = World::of("pre").attempt(&config);
    run.refused("invalid_cycle", "T").calls("");
}
