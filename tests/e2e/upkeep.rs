//! Backups, key rotation, pruning, the audit chain, offline export, and moving a stack.

use std::fs;

use crate::cloud::{Cloud, resource};
use crate::fixtures::NOTE;
use crate::support::{ENGINE, Sandbox, SharedEngine};
use crate::team::{ALLOW_EXEC, Team};

#[test]
fn a_backup_taken_during_a_run_restores_with_only_the_key() {
    let mut team = Team::with("keep_versions = 7", &[resource("db", "db", "")]);
    let run = (team.cloud).start_held_at("reconcile db", "apply -auto-approve");
    team.cloud
        .ok("backup ../saved")
        .says("key is not in the backup");
    team.cloud
        .run("backup ../saved")
        .failed_with("backup_failed");
    team.cloud.release("reconcile db");
    run.wait().succeeded();
    let later = team.cloud.ok("audit verify").stdout;
    let (backup, key) = (
        team.cloud.path("../saved"),
        team.engine.machine.read("data/key"),
    );
    assert!(!String::from_utf8_lossy(&fs::read(&backup).unwrap()).contains(key.trim()));

    let restore = |team: &Team| {
        team.engine
            .command("restore --data data")
            .arg(&backup)
            .run()
    };
    restore(&team).failed_with("folder_not_empty");
    let authority = team.engine.machine.read("data/ca.pem");
    team.engine.stop().succeeded();
    fs::remove_dir_all(team.engine.machine.path("data")).unwrap();
    restore(&team).failed_with("key_missing");
    let another = SharedEngine::init().machine.read("data/key");
    team.engine.machine.write("data/key", another);
    restore(&team).failed_with("key_wrong").says("key.retired-");
    team.engine.machine.write("data/key", key);
    restore(&team).succeeded();
    assert_eq!(team.engine.machine.read("data/ca.pem"), authority);
    assert_eq!(
        team.engine.machine.read("data/purlin-engine.hcl"),
        "keep_versions = 7"
    );

    team.restart();
    assert_eq!(team.latest_run()["outcome"], "interrupted");
    let verify = format!("audit verify -hash={later}");
    team.cloud.run(&verify).failed_with("audit_diverged");
    team.cloud.apply();
    assert_eq!(team.cloud.contents(), ["db"]);
}

#[test]
fn a_rotation_retires_the_key_and_keeps_tokens_and_the_audit_chain() {
    let mut engine = SharedEngine::start("");
    let noted = engine.as_admin("audit verify").succeeded().stdout;
    let rotate = |engine: &SharedEngine| engine.command("rotate-key --data data").run();
    rotate(&engine).failed_with("store_in_use");
    engine.stop().succeeded();

    // The folder is now as a crash would leave it, just before the files change places.
    let old = engine.machine.read("data/key");
    let first = engine.command("rotate-key --data data --new-key-file data/key.next");
    first.run().succeeded();
    let refused = engine
        .command("serve --data data --listen 127.0.0.1:0")
        .run();
    refused.failed_with("key_wrong").says("rotate-key");
    rotate(&engine).succeeded().says("Earlier backups");

    assert_ne!(engine.machine.read("data/key"), old);
    let mut files = engine.machine.files("data").into_iter();
    let retired = files.find(|name| name.starts_with("key.")).unwrap();
    assert_eq!(engine.machine.read(format!("data/{retired}")), old);
    engine.serve("");
    engine
        .as_admin(&format!("audit verify -hash={noted}"))
        .succeeded();
    engine.as_admin("audit -event=key_rotated").says("(engine)");
}

#[test]
fn a_local_store_is_pruned_backed_up_and_restored_alike() {
    let sandbox = Sandbox::with(NOTE);
    for text in ["a", "b", "c"] {
        sandbox.ok(&format!("apply -auto-approve -var text={text}"));
    }
    sandbox.ok("prune").says("plans 0,");
    sandbox
        .ok("prune -keep-for=0s -keep-versions=2")
        .says("plans 1,");
    sandbox.ok("backup ../saved");
    sandbox.wait_until_no_process_is_left();
    fs::remove_dir_all(sandbox.path(".purlin")).unwrap();
    let key = sandbox.read("../home/.config/purlin/key");
    let restore = sandbox.command(ENGINE).arg("restore").arg("--data=.purlin");
    restore
        .arg("../saved")
        .env("PURLIN_KEY", key)
        .run()
        .succeeded();

    (sandbox.run("rollback 1 -auto-approve")).failed_with("invalid_rollback");
    sandbox.ok("rollback 2 -auto-approve");
    assert_eq!(sandbox.read("note.txt"), "b");
}

#[test]
fn a_rollback_undoes_a_rename_whose_plan_was_pruned() {
    let block = |name| format!("resource \"terraform_data\" \"{name}\" {{}}\n");
    let moved = "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}";
    let sandbox = Sandbox::with(&block("a"));
    sandbox.apply();
    sandbox.write("main.tf", block("b") + moved);
    sandbox.ok("apply -refresh-only -auto-approve");
    assert_eq!(sandbox.addresses(), ["terraform_data.b"]);
    sandbox.ok("prune -keep-for=0s").says("plans 1,");
    sandbox.ok("history").says("moved to terraform_data.b");
    let rolled_back = sandbox.ok("rollback 1 -auto-approve");
    rolled_back.says("0 added").says("0 destroyed");
    assert_eq!(sandbox.addresses(), ["terraform_data.a"]);
}

#[test]
fn a_shared_engine_prunes_by_itself_and_exports_a_stage_while_it_is_stopped() {
    let mut engine = SharedEngine::start_with("keep_for = \"1ms\"", "");
    let client = engine.client(&engine.admin);
    let configuration =
        "purlin { stack = \"shop\" }\nresource \"terraform_data\" \"a\" { input = 7 }";
    client.write("main.tf", configuration);
    client.apply();
    let online = client.ok("state export").stdout;
    engine.stop().succeeded();

    let export = |stack| {
        engine
            .command(&format!("export --data data --stack {stack}"))
            .run()
    };
    assert_eq!(export("shop").succeeded().stdout, online);
    export("absent").failed_with("no_state");
    engine.serve(&format!("--listen {}", engine.address()));
    crate::support::wait_until("pruning", || client.ok("runs").stdout.is_empty());
    assert_eq!(
        client.ok("audit -event=exported -json").json()["stack"],
        "shop"
    );
    client.ok("rollback 1 -auto-approve");
}

#[test]
fn a_stack_moves_with_its_history_and_only_one_engine_ever_manages_it() {
    let input = "${var.edition}";
    let variable = "variable \"edition\" { default = \"second\" }\n".to_owned();
    let cloud = Cloud::reachable_from_anywhere(&[resource("db", input, ""), variable]);
    cloud.ok("apply -auto-approve -var edition=first");
    cloud.apply();
    let history = cloud.ok("history -json").stdout;
    let [engine, other] = [ALLOW_EXEC; 2].map(SharedEngine::start);
    let on = |engine: &SharedEngine, token: &str, arguments| {
        let command = cloud.purlin(arguments).env("PURLIN_ENGINE", &engine.url);
        let command = command.env("PURLIN_CA_FILE", engine.authority());
        command.env("PURLIN_TOKEN", token).run()
    };

    let operator = engine.token("--user bo --role operator");
    on(&engine, &operator, "state transfer").failed_with("permission_denied");
    on(&other, &other.admin, "destroy -auto-approve -start-fresh").succeeded();
    on(&other, &other.admin, "state transfer").failed_with("stack_exists");
    cloud.assert_plan_is_empty();

    for told in ["Moved the stack", "had already moved"] {
        let moved = on(&engine, &engine.admin, "state transfer");
        moved.succeeded().says(told);
    }
    // Neither a later refusal nor another destination makes a second manager.
    on(&engine, &operator, "state transfer").failed_with("transfer_unfinished");
    on(&other, &other.admin, "state transfer").failed_with("stack_transferred");
    for command in ["plan", "destroy -auto-approve", "state list"] {
        cloud
            .run(command)
            .failed_with("stack_transferred")
            .says(&engine.url);
    }

    assert_eq!(on(&engine, &operator, "history -json").stdout, history);
    on(&engine, &operator, "plan -detailed-exitcode").succeeded();
    on(&engine, &operator, "rollback 1 -auto-approve").succeeded();
    assert_eq!(cloud.contents(), ["first"]);
}
