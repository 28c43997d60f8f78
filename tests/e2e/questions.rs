//! A create that got no reply, of an object that Purlin cannot look for.

use crate::cloud::{Cloud, unreadable_resource};
use crate::fixtures::{crash_engine, events};

fn after_an_unanswered_create() -> Cloud {
    let cloud = Cloud::with(&[unreadable_resource("db", "db", "")]);
    let run = cloud.start_held_at("reconcile db", "apply -auto-approve");
    crash_engine(&cloud, run);
    cloud.release("reconcile db");
    cloud
}

#[test]
fn a_repeatable_create_is_resumed_without_asking() {
    let cloud = after_an_unanswered_create();
    cloud.apply();
    assert_eq!(cloud.contents(), ["db"]);
}

#[test]
fn destroy_asks_with_exit_code_3_and_keeps_the_row() {
    let cloud = after_an_unanswered_create();
    let asked = cloud.run("destroy -auto-approve").exited(3);
    insta::assert_snapshot!("question", cloud.snapshot(&asked));
    assert_eq!(cloud.addresses(), ["exec_resource.db"]);

    let asked = cloud.run("destroy -auto-approve -json").exited(3);
    assert_eq!(events(&asked, "question")[0]["choices"][0], "forget");
}

#[test]
fn the_rest_of_an_apply_goes_ahead_while_a_question_is_open() {
    let cloud = after_an_unanswered_create();
    cloud.declare(&[unreadable_resource("web", "web", "")]);
    cloud.run("apply -auto-approve").exited(3);
    assert_eq!(cloud.contents(), ["db", "web"]);
    assert_eq!(cloud.addresses(), ["exec_resource.db", "exec_resource.web"]);
}

#[test]
fn answering_forget_drops_the_row_and_leaves_the_object() {
    let cloud = after_an_unanswered_create();
    cloud.ok("destroy -auto-approve -answer=exec_resource.db=forget");
    assert_eq!(cloud.addresses(), [""; 0]);
    assert_eq!(cloud.contents(), ["db"]);
}

#[test]
fn linking_the_object_lets_destroy_delete_it() {
    let cloud = after_an_unanswered_create();
    let (id, _) = cloud.objects().pop_first().unwrap();
    cloud.ok(&format!(
        "destroy -auto-approve -link=exec_resource.db={id}"
    ));
    assert_eq!(cloud.addresses(), [""; 0]);
    assert_eq!(cloud.contents(), [""; 0]);
}

#[test]
fn linking_the_object_lets_apply_finish_it() {
    let cloud = after_an_unanswered_create();
    cloud.write("cloud/objects/elsewhere", "half made");
    cloud.ok("apply -auto-approve -link=exec_resource.db=elsewhere");
    assert_eq!(cloud.objects()["elsewhere"], "db");
    cloud.assert_plan_is_empty();
}

#[test]
fn an_answer_that_does_not_fit_changes_nothing() {
    let cloud = after_an_unanswered_create();
    for (answer, code) in [
        ("exec_resource.db=recreate", "invalid_answer"),
        ("exec_resource.typo=forget", "unknown_address"),
    ] {
        let output = cloud.run(&format!("destroy -auto-approve -answer={answer}"));
        output.failed_with(code);
        assert_eq!(cloud.addresses(), ["exec_resource.db"]);
    }
}
