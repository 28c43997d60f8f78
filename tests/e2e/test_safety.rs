//! Tests make real objects: none may be lost, and no other may be touched.

use crate::cloud::{Cloud, resource};
use crate::support::{Process, Sandbox};

/// A run of the module `setup`, which makes `db`, and then two of the root, which makes `web`.
fn setup_then_web() -> Cloud {
    let protected = "lifecycle { prevent_destroy = true }";
    let cloud = Cloud::with(&[resource("web", "web", protected)]);
    cloud.write("setup/main.tf", resource("db", "db", ""));
    let test = "run \"setup\" {\n module { source = \"./setup\" }\n}\n\
        run \"main\" {}\nrun \"again\" {}";
    cloud.write("a.tftest.hcl", test);
    cloud
}

#[track_caller]
fn assert_all_is_destroyed_in_reverse(cloud: &Cloud) {
    let steps = Vec::from_iter(cloud.changes().into_iter().map(|(step, _)| step));
    let expected = ["reconcile db", "reconcile web", "delete web", "delete db"];
    assert_eq!(steps, expected);
    assert!(cloud.contents().is_empty());
}

#[test]
fn a_test_destroys_what_it_made_and_leaves_the_stage_alone() {
    let cloud = setup_then_web();
    cloud.ok("test").says("3 passed");
    assert_all_is_destroyed_in_reverse(&cloud);

    cloud.apply();
    let objects = cloud.objects();
    cloud.ok("test");
    assert_eq!(cloud.objects(), objects);
    assert_eq!(cloud.ok("workspace list").stdout.trim(), "* default");
    cloud.assert_plan_is_empty();
}

#[test]
fn ctrl_c_skips_the_remaining_runs_and_cleans_up() {
    let cloud = setup_then_web();
    let mut run = cloud.start_held_at("reconcile web", "test");
    run.press_ctrl_c();
    run.wait_for_text("Press Ctrl-C again");
    // Another suite must not take this one's stages for leftovers.
    cloud.ok("test -clean-up").never_says("Destroyed");
    cloud.release("reconcile web");
    run.wait().exited(1).says("run \"again\"... skip");
    assert_all_is_destroyed_in_reverse(&cloud);
}

#[test]
fn a_clean_up_destroys_what_a_killed_test_made_though_its_files_are_gone() {
    let cloud = setup_then_web();
    let run = cloud.start_held_at("reconcile web", "test");
    cloud.processes().iter().for_each(Process::kill);
    run.wait();
    cloud.release("reconcile web");
    assert_eq!(cloud.contents(), ["db", "web"]);

    std::fs::remove_file(cloud.path("a.tftest.hcl")).unwrap();
    std::fs::remove_dir_all(cloud.path("setup")).unwrap();
    cloud.run("test").failed_with("test_leftovers");
    assert_eq!(cloud.contents(), ["db", "web"]);
    cloud
        .ok("test -clean-up")
        .says("Destroyed what a.tftest.hcl/setup had left");
    assert_all_is_destroyed_in_reverse(&cloud);
    cloud.ok("test").never_says("Destroyed");
}

#[test]
fn a_failed_clean_up_says_what_is_left_and_how_to_reach_it() {
    let cloud = setup_then_web();
    cloud.fail("delete web");
    let output = cloud.run("test").exited(1).says("  - exec_resource.web");
    let mut words = output.stderr.split_whitespace();
    let stack = words.find_map(|word| word.strip_prefix("PURLIN_STACK="));
    let there = |command| {
        cloud
            .purlin(command)
            .env("PURLIN_STACK", stack.unwrap())
            .run()
    };
    there("show").says("exec_resource.web");
    there("destroy -auto-approve").failed_with("reserved_stack");
    assert_eq!(cloud.contents(), ["web"]);

    // Providers act in the caller's folder, so another folder must leave it.
    cloud.write("other/main.tf", "");
    let other = cloud.purlin("-chdir=other test -clean-up");
    let other = other.env("PURLIN_DATA_DIR", cloud.path(".purlin")).run();
    other.succeeded().never_says("web");

    cloud.mend("delete web");
    cloud
        .ok("test -clean-up")
        .says("Destroyed what a.tftest.hcl/again had left");
    assert!(cloud.contents().is_empty());
}

#[test]
fn a_test_never_takes_over_an_object() {
    let page = "resource \"fs_file\" \"page\" {\n path = \"page\"\n content = \"new\"\n";
    let sandbox = Sandbox::with(&format!("{page} lifecycle {{ adopt = true }}\n}}"));
    sandbox.write("a.tftest.hcl", "run \"a\" {}");
    sandbox.write("page", "mine");
    sandbox.run("test").failed_with("owned_by_someone_else");
    let import = "import {\n to = fs_file.page\n id = \"page\"\n}";
    sandbox.write("import.tf", import);
    sandbox.run("test").failed_with("import_in_test");
    assert_eq!(sandbox.read("page"), "mine");

    sandbox.apply();
    sandbox.write("import.tf", "");
    sandbox.run("test").failed_with("owned_by_someone_else");
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_mock_that_does_not_reach_its_module_is_refused() {
    let sandbox = Sandbox::with("module \"m\" { source = \"./m\" }");
    let module = "provider \"fs\" {}\nresource \"fs_directory\" \"a\" { path = \"a\" }";
    sandbox.write("m/main.tf", module);
    sandbox.write("a.tftest.hcl", "mock_provider \"fs\" {}\nrun \"a\" {}");
    sandbox.run("test").failed_with("unused_mock");
    sandbox.edit("m/main.tf", "provider \"fs\" {}", "");
    sandbox.ok("test");
}
