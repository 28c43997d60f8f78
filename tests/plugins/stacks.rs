//! Which stack a folder has. A change of name never looks like empty state.

use crate::support::Sandbox;

const RESOURCE: &str = r#"resource "terraform_data" "a" {}"#;

fn name(sandbox: &Sandbox, stack: &str) {
    sandbox.write("name.tf", format!("purlin {{\n  stack = {stack:?}\n}}\n"));
}

/// Two folders, `work/one` and `work/two`, that share a data folder. The first is applied.
fn sharing() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PURLIN_DATA_DIR", sandbox.path("data"));
    sandbox.write("one/main.tf", RESOURCE);
    sandbox.write("two/main.tf", RESOURCE);
    sandbox.ok("-chdir=one apply -auto-approve");
    sandbox
}

#[test]
fn state_follows_a_renamed_folder_and_is_readable_with_a_broken_or_no_configuration() {
    let mut sandbox = Sandbox::with(RESOURCE);
    sandbox.apply();
    sandbox.wait_until_no_process_is_left();
    let renamed = sandbox.root().join("renamed");
    std::fs::rename(sandbox.dir(), &renamed).unwrap();
    sandbox.cd(renamed);
    sandbox.assert_plan_is_empty();
    sandbox.write("main.tf", "resource {{{");
    assert_eq!(sandbox.addresses(), ["terraform_data.a"]);
    std::fs::remove_file(sandbox.path("main.tf")).unwrap();
    assert_eq!(sandbox.addresses(), ["terraform_data.a"]);
    let output = sandbox
        .run("state show terraform_data.b")
        .failed_with("not_in_state");
    output.says("terraform_data.a?");
}

#[test]
fn changing_or_dropping_a_name_is_refused_while_the_old_stack_has_rows() {
    let sandbox = Sandbox::with(RESOURCE);
    name(&sandbox, "shop");
    sandbox.apply();
    name(&sandbox, "store");
    sandbox.run("plan").failed_with("stack_renamed");
    sandbox.write("name.tf", "");
    sandbox.run("state list").failed_with("stack_renamed");

    let destroy = sandbox.purlin("destroy -auto-approve");
    destroy.env("PURLIN_STACK", "shop").run().succeeded();
    sandbox.run("plan -detailed-exitcode").exited(2);
}

#[test]
fn an_override_is_never_remembered() {
    let sandbox = Sandbox::with(RESOURCE);
    let apply = sandbox.purlin("apply -auto-approve");
    apply.env("PURLIN_STACK", "other").run().succeeded();
    assert!(sandbox.addresses().is_empty());
}

#[test]
fn folders_that_share_a_data_folder_share_no_stack_and_no_plan() {
    let sandbox = sharing();
    sandbox
        .run("-chdir=two plan -detailed-exitcode -out=../saved")
        .exited(2);
    sandbox
        .run("-chdir=one apply ../saved")
        .failed_with("wrong_stack");
    sandbox.write("two/main.tf", "the plan does not read this");
    sandbox.ok("-chdir=two apply ../saved");
}

#[test]
fn a_folder_that_moved_away_from_its_data_folder_is_told_how_to_find_its_stack() {
    let mut sandbox = sharing();
    std::fs::rename(sandbox.path("one"), sandbox.path("moved")).unwrap();
    sandbox.cd("moved");
    let refusal = sandbox.run("plan").failed_with("stack_moved").stderr;
    let stack = refusal.split('"').find(|part| part.starts_with("stack-"));
    name(&sandbox, stack.unwrap());
    sandbox.assert_plan_is_empty();
    sandbox
        .run("-chdir=../two plan -detailed-exitcode")
        .exited(2);
}

#[test]
fn a_rollback_plans_from_the_files_and_variables_of_its_version() {
    let sandbox = Sandbox::with(
        "variable \"v\" {}\noutput \"o\" { value = \"${var.v} ${file(\"text\")}\" }\n",
    );
    for word in ["old", "new"] {
        sandbox.write("text", word);
        sandbox.ok(&format!("apply -auto-approve -var v={word}"));
    }
    sandbox.ok("rollback -auto-approve 1");
    assert_eq!(sandbox.ok("output -raw o").stdout.trim(), "old old");
    sandbox.ok("destroy -auto-approve -var v=last");
    sandbox
        .run("rollback -auto-approve 4")
        .failed_with("invalid_rollback");
    sandbox
        .run("rollback -auto-approve 9")
        .failed_with("unknown_version");
}
