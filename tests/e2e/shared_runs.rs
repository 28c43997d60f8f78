//! Runs that belong to a shared engine, and several of them at once.

use crate::cloud::resource;
use crate::fixtures::{HOLD_ALL, events, text};
use crate::support::{Sandbox, wait_until};
use crate::team::Team;

fn db_then_web() -> [String; 2] {
    [
        resource("db", "db", ""),
        resource("web", "web", "depends_on = [exec_resource.db]"),
    ]
}

#[test]
fn a_run_outlives_its_client_and_replays_from_the_start_even_after_a_restart() {
    let mut team = Team::with("", &db_then_web());
    let mut client = (team.cloud).start_held_at("reconcile db", "apply -auto-approve");
    client.kill();
    client.wait();
    let run = team.cloud.ok("runs -active -json").json();
    assert_eq!(
        [&run["outcome"], &run["actor"], &run["stack"]],
        ["running", "admin", "shop"]
    );

    let attach = format!("attach -json {}", text(&run["run_id"]));
    let mut watcher = team.cloud.purlin(&attach).start();
    watcher.wait_for_text("creating");
    team.cloud.release("reconcile db");
    let live = watcher.wait().succeeded();
    assert_eq!(events(&live, "applied")[0]["counts"]["added"], 2);
    assert_eq!(team.cloud.contents(), ["db", "web"]);

    team.restart();
    assert_eq!(team.cloud.ok(&attach).stdout, live.stdout);
    assert_eq!(team.latest_run()["outcome"], "succeeded");
    assert_eq!(team.cloud.ok("runs -active").stdout, "");
}

#[test]
fn a_detached_destroy_is_told_as_one_and_warns_of_the_links_lockfile() {
    let team = Team::with("", &db_then_web());
    team.cloud.apply();
    team.cloud.ok("links export");
    let detached = team.cloud.ok("destroy -auto-approve -detach");
    detached.says("lockfile_not_written");
    assert_eq!(team.latest_run()["goal"], "destroy");
    let watched = team.cloud.ok(&format!("attach {}", team.latest_id()));
    watched.says("Destroy complete! Resources: 2 destroyed.");
}

#[test]
fn a_detached_run_is_seen_and_cancelled_only_by_those_of_its_stage() {
    let team = Team::with("", &db_then_web());
    team.cloud.hold("reconcile db");
    let id = &events(
        &team.cloud.ok("apply -auto-approve -detach -json"),
        "detached",
    )[0]["run_id"];
    let [attach, cancel] = ["attach", "cancel"].map(|command| format!("{command} {}", text(id)));
    wait_until("the step", || team.cloud.exists("cloud/held/reconcile db"));

    let stranger = team.engine.token("--user cy --role operator --scope other");
    assert_eq!(team.run_as(&stranger, "runs").succeeded().stdout, "");
    team.run_as(&stranger, &attach).failed_with("run_not_found");
    team.run_as(&stranger, &cancel)
        .failed_with("permission_denied");
    let refused = team.cloud.ok("audit -event=refused -actor=cy -json");
    let refused = refused.json_lines();
    let attempts = refused.iter().map(|entry| &entry["details"]["attempt"]);
    assert_eq!(Vec::from_iter(attempts), ["Cancel", "Attach"]);
    let operator = team.engine.token("--user bo --role operator --scope shop");
    team.run_as(&operator, &cancel).succeeded();

    team.cloud.release("reconcile db");
    team.cloud.run(&attach).exited(1).says("interrupted");
    assert_eq!(team.cloud.contents(), ["db"]);
    team.cloud.run(&cancel).failed_with("run_not_active");
    assert_eq!(
        team.cloud.ok("audit -event=cancelled -json").json()["actor"],
        "bo"
    );
}

#[test]
fn a_run_that_its_engine_died_in_is_interrupted_and_the_next_apply_resumes_it() {
    let mut team = Team::with("", &db_then_web());
    let mut client = (team.cloud).start_held_at("reconcile db", "apply -auto-approve");
    client.wait_for_text("Creating");
    team.restart();
    client
        .wait()
        .failed_with("engine_lost")
        .says("purlin attach");

    assert_eq!(team.latest_run()["outcome"], "interrupted");
    let replay = team.cloud.run(&format!("attach {}", team.latest_id()));
    replay
        .failed_with("run_interrupted")
        .says("exec_resource.db");
    team.cloud.release("reconcile db");
    team.cloud.apply();
    assert_eq!(team.cloud.contents(), ["db", "web"]);
}

#[test]
fn applies_to_disjoint_resources_and_stages_overlap_and_a_clashing_one_names_the_holder() {
    let edition = |name| {
        let block = resource(name, &format!("{name} ${{var.{name}}}"), "");
        format!(
            "{block}variable {name:?} {{ default = 1 }}\noutput {name:?} {{ value = exec_resource.{name}.output }}\n"
        )
    };
    let team = Team::with("", &[edition("db"), edition("web")]);
    let cloud = &team.cloud;
    cloud.apply();

    // Both are planned on the same state, and then both are inside a provider's call at once.
    cloud.ok("plan -var db=2 -out=../db.plan");
    cloud.ok("plan -var web=2 -out=../web.plan");
    let db = cloud.start_held_at("reconcile db", "apply ../db.plan");
    let web = cloud.start_held_at("reconcile web", "apply ../web.plan");
    let active = cloud.ok("runs -active -json").json_lines();
    assert_eq!(active.len(), 2);
    let clash = cloud.run("apply -auto-approve -var db=3 -target=exec_resource.db");
    let holder = text(&active[1]["run_id"]);
    (clash.failed_with("state_locked")).says(&format!("in use by admin, in run {holder}"));
    let refused = team.latest_run();
    assert_eq!(refused["refused_with"], "state_locked");
    cloud
        .ok("runs -limit=1")
        .says("refused")
        .says("state_locked");
    let entry = cloud.ok("audit -event=refused -json").json();
    assert_eq!(entry["run_id"], refused["run_id"]);
    let mut other = cloud.purlin("apply -auto-approve -stage=other").start();
    other.wait_until("its objects", |_| cloud.objects().len() == 4);

    cloud.release("reconcile web");
    web.wait().succeeded();
    cloud.release("reconcile db");
    db.wait().succeeded();
    other.wait().succeeded();
    assert_eq!(cloud.contents(), ["db 1", "db 2", "web 1", "web 2"]);
    cloud.ok("plan -detailed-exitcode -var db=2 -var web=2");
}

#[test]
fn a_detached_run_waits_in_the_engine_for_its_approval() {
    let team = Team::with("", &[resource("db", "db", ""), HOLD_ALL.into()]);
    team.cloud.run("apply -auto-approve -detach").exited(3);
    team.cloud.ok("apply -auto-approve -detach -wait=1h");
    let run = team.latest_run();
    assert_eq!(run["outcome"], "running");

    let held = &team.cloud.ok("approvals -json").json_lines()[0];
    let approve = format!(
        "approve {} -digest={}",
        text(&run["plan_id"]),
        text(&held["digest"])
    );
    let dba = team.engine.token("--user bo --role viewer --group dba");
    assert_eq!(team.cloud.changes(), []);
    team.run_as(&dba, &approve).succeeded();
    team.cloud.ok(&format!("attach {}", text(&run["run_id"])));
    assert_eq!(team.cloud.contents(), ["db"]);
}

#[test]
fn breaking_glass_needs_the_setting_and_an_admin_and_passes_only_holds() {
    let mut team = Team::with("", &[resource("db", "db", ""), HOLD_ALL.into()]);
    let urgent = "apply -auto-approve -break-glass=outage";
    team.cloud.run(urgent).failed_with("break_glass_disabled");
    (team.engine.machine).write("data/purlin-engine.hcl", "allow_break_glass = true");
    team.restart();
    let operator = team.engine.token("--user bo --role operator --group dba");
    team.run_as(&operator, urgent)
        .failed_with("not_administrator");

    team.cloud.run("plan -out=../rejected").exited(3);
    let digest = &team
        .cloud
        .ok("audit -plan=../rejected -limit=1 -json")
        .json()["digest"];
    let reject = format!("reject ../rejected -digest={}", text(digest));
    team.run_as(&operator, &reject).succeeded();
    (team.cloud.run("apply -break-glass=outage ../rejected")).failed_with("rejected");
    // The rule comes after the plan, so it is the apply that meets it.
    team.cloud.run("plan -out=../denied").exited(3);
    let deny_all = "policy \"freeze\" {\neffect = \"deny\"\ncondition = true\n}";
    team.cloud.write("../rules/main.hcl", deny_all);
    team.cloud.ok("policy push ../rules");
    (team.cloud.run("apply -break-glass=outage ../denied")).failed_with("policy_denied");
    assert_eq!(team.cloud.changes(), []);

    team.cloud.write("../rules/main.hcl", "");
    team.cloud.ok("policy push ../rules");
    team.cloud.ok(urgent).says("broke_glass");
    assert_eq!(team.cloud.contents(), ["db"]);
    let entry = team.cloud.ok("audit -event=broke_glass -json").json();
    let details = &entry["details"];
    assert_eq!(
        [&entry["actor"], &details["reason"], &details["holds"]],
        ["admin", "outage", "careful"]
    );
}

#[test]
fn a_local_engine_refuses_what_only_a_shared_one_does() {
    let sandbox = Sandbox::with("output \"a\" { value = 1 }");
    for command in [
        "runs",
        "apply -auto-approve -detach",
        "state transfer",
        "env list",
        "token list",
    ] {
        sandbox.run(command).failed_with("shared_engine_required");
    }
    (sandbox.run("apply -auto-approve -break-glass=now")).failed_with("break_glass_disabled");
}

#[test]
fn a_run_that_fails_after_it_has_begun_was_not_refused() {
    let team = Team::with("", &db_then_web());
    team.cloud.fail("reconcile db");
    team.cloud.run("apply -auto-approve").exited(1);
    let run = team.latest_run();
    assert!(run["outcome"] == "failed" && run["refused_with"].is_null());
    assert_eq!(team.cloud.ok("audit -event=refused").stdout, "");
}
