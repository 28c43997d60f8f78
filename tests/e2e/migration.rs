//! `state import`, `state export`, and the stop before state is overlooked. The round trips with
//! OpenTofu, Terraform and their providers are in `tests/terraform`.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::Sandbox;

const BUILTIN: &str = r#"provider["terraform.io/builtin/terraform"]"#;
const ONE: &str = r#"resource "terraform_data" "a" { input = "first" }"#;

fn object(id: &str, input: &str) -> Value {
    let typed = json!({"value": input, "type": "string"});
    json!({
        "schema_version": 0,
        "attributes": {"id": id, "input": typed, "output": typed, "triggers_replace": null},
    })
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

fn block(name: &str, instances: &[Value]) -> Value {
    json!({
        "mode": "managed", "type": "terraform_data", "name": name,
        "provider": BUILTIN, "instances": instances,
    })
}

fn state(resources: &[Value]) -> String {
    json!({"version": 4, "serial": 7, "lineage": "ancestry", "resources": resources}).to_string()
}

fn one() -> String {
    state(&[block("a", &[object("id-a", "first")])])
}

fn imported(configuration: &str, file: &str) -> Sandbox {
    let sandbox = Sandbox::with(configuration);
    sandbox.write("terraform.tfstate", file);
    sandbox.ok("state import terraform.tfstate");
    sandbox
}

#[test]
fn an_import_is_one_version_in_history_and_plans_no_change() {
    let sandbox = Sandbox::with(ONE);
    sandbox.write("in.json", one());
    (sandbox.ok("state import -dry-run in.json")).says("Would import terraform_data.a");
    assert!(sandbox.addresses().is_empty() && !sandbox.exists("purlin.imported"));

    let piped = File::open(sandbox.path("in.json")).unwrap();
    let output = sandbox.purlin("state import -").stdin(piped).run();
    output.succeeded().says("Imported 1 resource instance(s)");
    sandbox.assert_plan_is_empty();
    sandbox.ok("state show terraform_data.a").says("id-a");
    let history = sandbox.ok("history").says("state import by");
    history.never_says("Version 2");
}

#[test]
fn a_file_from_powershell_is_read() {
    let text = format!("\u{feff}{}\r\n", one());
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf16, text.into_bytes()] {
        let sandbox = Sandbox::with(ONE);
        sandbox.write("in.json", bytes);
        sandbox.ok("state import in.json");
        sandbox.assert_plan_is_empty();
    }
}

#[test]
fn a_bad_file_is_refused_by_name_and_nothing_is_imported() {
    let good = block("a", &[object("id-a", "first")]);
    let beside = |instances: &[Value]| state(&[good.clone(), block("b", instances)]);
    let broken = |field, value| beside(&[with(object("id", "hunter2"), field, value)]);
    let sandbox = Sandbox::with(ONE);
    for (file, code, cause) in [
        (String::new(), "invalid_state", "it is empty"),
        ("[4]".into(), "invalid_state", "not a JSON object"),
        (one()[..60].into(), "invalid_state", "cut short"),
        (
            r#"{"format_version":"1.0"}"#.into(),
            "invalid_state",
            "show -json",
        ),
        (
            r#"{"version":4,"serial":"hunter2"}"#.into(),
            "invalid_state",
            "line 1",
        ),
        (
            r#"{"version":3,"modules":[]}"#.into(),
            "state_too_old",
            "version 3",
        ),
        (r#"{"version":5}"#.into(), "state_too_new", "version 5"),
        (
            r#"{"serial":1,"encrypted_data":"AA=="}"#.into(),
            "state_encrypted",
            "state pull",
        ),
        (
            beside(&[object("1", "x"), object("2", "x")]),
            "invalid_state",
            "terraform_data.b twice",
        ),
        (broken("index_key", json!(-1)), "invalid_state", "key"),
        (broken("status", json!("odd")), "invalid_state", "status"),
        (
            broken("private", json!("hunter2!")),
            "invalid_state",
            "private",
        ),
        (
            broken("provider", json!("provider.terraform")),
            "state_too_old",
            "0.13",
        ),
        (
            broken("attributes", json!({"input": "hunter2"})),
            "invalid_state",
            "terraform_data.b",
        ),
        (
            broken("schema_version", json!(1)),
            "provider_too_old",
            "terraform_data.b",
        ),
    ] {
        sandbox.write("in.json", file);
        let output = sandbox.run("state import in.json");
        output.failed_with(code).says(cause).never_says("hunter2");
    }
    (sandbox.run("state import absent.json")).failed_with("unreadable_file");
    assert!(sandbox.addresses().is_empty() && !sandbox.exists("purlin.imported"));
}

#[test]
fn rows_are_replaced_only_on_request_and_their_objects_stay() {
    let file = "resource \"fs_file\" \"f\" {\n path = \"f\"\n content = \"x\"\n}\n\
                output \"old\" { value = 1 }";
    let sandbox = Sandbox::with(file);
    sandbox.apply();
    sandbox.write("main.tf", ONE);
    sandbox.write("in.json", one());
    (sandbox.run("state import in.json")).failed_with("stage_not_empty");
    assert_eq!(sandbox.addresses(), ["fs_file.f"]);

    (sandbox.ok("state import -force in.json")).says("Forgot fs_file.f");
    assert_eq!(sandbox.addresses(), ["terraform_data.a"]);
    assert_eq!(sandbox.read("f"), "x");
    sandbox.assert_plan_is_empty();
}

#[test]
fn deposed_tainted_and_undeclared_objects_go_out_as_they_came_and_are_planned() {
    let deposed = |id| with(object(id, "first"), "deposed", json!("00000001"));
    let sandbox = imported(
        r#"resource "terraform_data" "a" { input = "first" }
           resource "terraform_data" "b" { input = "first" }
           resource "terraform_data" "c" { input = "first" }"#,
        &state(&[
            block("a", &[object("a-new", "first"), deposed("a-old")]),
            block("b", &[deposed("b-old")]),
            block(
                "c",
                &[with(object("c", "first"), "status", json!("tainted"))],
            ),
            block("d", &[object("d", "first")]),
            block(
                "e",
                &[with(object("e", "first"), "skip_destroy", json!(true))],
            ),
        ]),
    );
    let exported = sandbox
        .ok("state export")
        .says("retain_not_exported")
        .json();
    let blocks = exported["resources"].as_array().unwrap().iter();
    let objects = blocks.flat_map(|block| block["instances"].as_array().unwrap());
    let summary = objects.map(|o| {
        let id = o["attributes"]["id"].as_str().unwrap();
        (
            id,
            o["deposed"].as_str().map(str::len),
            o["status"].as_str(),
        )
    });
    let expected = [
        ("a-new", None, None),
        ("a-old", Some(8), None),
        ("b-old", Some(8), None),
        ("c", None, Some("tainted")),
        ("d", None, None),
        ("e", None, None),
    ];
    assert_eq!(Vec::from_iter(summary), expected);

    let plan = sandbox.ok("plan").says("it is tainted").says("1 to forget");
    plan.says("terraform_data.d will be destroyed");
    sandbox.apply();
    sandbox.assert_plan_is_empty();
    let after = sandbox.ok("state export").says("a-new").never_says("-old");
    assert_eq!(after.json()["resources"].as_array().unwrap().len(), 3);
}

#[test]
fn what_the_file_calls_sensitive_stays_hidden() {
    let path = json!([[{"type": "get_attr", "value": "input"}]]);
    let secret = with(
        object("id", "hunter2"),
        "sensitive_attributes",
        path.clone(),
    );
    let sandbox = imported(
        r#"resource "terraform_data" "a" { input = sensitive("hunter2") }"#,
        &state(&[block("a", &[secret])]),
    );
    sandbox.assert_plan_is_empty();
    sandbox.ok("show").never_says("hunter2");
    let exported = sandbox.ok("state export").json();
    assert_eq!(
        exported["resources"][0]["instances"][0]["sensitive_attributes"],
        path
    );
}

#[test]
fn an_export_keeps_the_lineage_and_raises_the_serial_by_one() {
    let version = |sandbox: &Sandbox| {
        let file = sandbox.ok("state export").json();
        (file["lineage"].clone(), file["serial"].as_u64().unwrap())
    };
    let sandbox = imported(ONE, &one());
    assert_eq!(version(&sandbox), (json!("ancestry"), 8));
    assert_eq!(version(&sandbox).1, 8);
    sandbox.edit("main.tf", "first", "second");
    sandbox.apply();
    assert_eq!(version(&sandbox), (json!("ancestry"), 8));

    let own = Sandbox::with(ONE);
    own.run("state export").failed_with("no_state");
    own.apply();
    let (lineage, serial) = version(&own);
    own.destroy();
    assert_ne!(lineage, json!(""));
    assert_eq!(version(&own), (lineage, serial));
}

#[test]
fn an_export_names_what_the_format_cannot_hold() {
    let task = "task \"exec_command\" \"t\" { command = [\"true\"] }";
    let sandbox = Sandbox::with(&format!("{ONE}\n{task}"));
    sandbox.apply();
    (sandbox.ok("state export")).says("leaves out task.exec_command.t");

    sandbox.write(
        "more.tf",
        "resource \"fs_directory\" \"d\" { path = \"d\" }",
    );
    sandbox.apply();
    let refused = sandbox.run("state export").failed_with("not_exportable");
    assert_eq!(refused.says("fs_directory.d").stdout, "");
    let partial = sandbox
        .ok("state export -partial")
        .says("leaves out fs_directory.d");
    assert_eq!(partial.json()["resources"].as_array().unwrap().len(), 1);
}

#[test]
fn a_first_plan_stops_at_any_sign_of_terraform_state() {
    for (path, content) in [
        ("terraform.tfstate", one()),
        ("terraform.tfstate", r#"{"encrypted_data":"AA=="}"#.into()),
        ("terraform.tfstate.d/prod/terraform.tfstate", one()),
        ("backend.tf", "terraform {\n backend \"s3\" {}\n}".into()),
        ("cloud.tf.json", r#"{"terraform":{"cloud":{}}}"#.into()),
    ] {
        let sandbox = Sandbox::with(ONE);
        sandbox.write(path, content);
        for command in [
            "plan",
            "apply -auto-approve",
            "destroy -auto-approve",
            "plan -stage=prod",
            "output -json",
            "state list",
        ] {
            let stopped = sandbox.run(command).failed_with("state_not_imported");
            stopped.says("purlin state import").says("-start-fresh");
        }
        sandbox.ok("apply -auto-approve -start-fresh");
        sandbox.destroy();
        sandbox.ok("plan").says("1 to add");
    }
}

#[test]
fn a_state_file_with_no_resources_stops_nothing() {
    for content in [String::new(), state(&[]), state(&[block("a", &[])])] {
        let sandbox = Sandbox::with(ONE);
        sandbox.write("terraform.tfstate", content);
        sandbox.ok("plan").says("1 to add");
    }
}

#[test]
fn a_fresh_checkout_of_an_imported_stage_stops_and_a_new_stage_does_not() {
    let sandbox = imported(ONE, &one());
    sandbox.ok("plan -stage=preview").says("1 to add");

    let checkout = Sandbox::with(ONE);
    let list = sandbox.read("purlin.imported").replace('\n', "\r\n");
    checkout.write("purlin.imported", &list);
    for command in ["plan", "output -json", "state list", "show"] {
        checkout.run(command).failed_with("state_elsewhere");
    }
    checkout.write("in.json", sandbox.ok("state export").stdout);
    checkout.ok("state import in.json");
    checkout.assert_plan_is_empty();
    assert_eq!(checkout.read("purlin.imported"), list);
}

#[test]
fn one_state_is_not_imported_into_two_stages() {
    let sandbox = imported(ONE, &one());
    sandbox.write("again.json", one());
    for flags in ["", "-force"] {
        let second = sandbox.run(&format!("state import -stage=prod {flags} again.json"));
        second.failed_with("already_imported").says("default");
    }
    let insist = "state import -stage=prod -allow-same-lineage again.json";
    sandbox.ok(insist).says("into stage \"prod\"");
    sandbox.run(insist).failed_with("stage_not_empty");

    let own = Sandbox::with(ONE);
    own.apply();
    own.write("own.json", own.ok("state export").stdout);
    (own.run("state import -stage=prod own.json")).failed_with("already_imported");
}

#[test]
fn the_state_of_another_workspace_needs_its_stage_named() {
    let sandbox = Sandbox::with(ONE);
    let of_prod = "terraform.tfstate.d/prod/terraform.tfstate";
    sandbox.write("pulled.json", one());
    sandbox.write(of_prod, one());
    let refused = sandbox.run(&format!("state import {of_prod}"));
    refused.failed_with("workspace_mismatch");
    sandbox.write(".terraform/environment", "prod");
    sandbox.ok("workspace select default");
    let refused = sandbox.run("state import pulled.json");
    refused
        .failed_with("workspace_mismatch")
        .says("-stage=prod");
    sandbox.ok("state import -dry-run -stage=default pulled.json");
    sandbox.ok("workspace new prod");
    sandbox.ok("state import pulled.json").says("\"prod\"");
}

#[test]
fn a_forced_import_names_what_it_forgets_and_says_that_the_file_is_old() {
    let sandbox = imported(ONE, &one());
    let again = "state import -force terraform.tfstate";
    sandbox.ok(again).never_says("warning");
    sandbox.ok("apply -auto-approve -replace=terraform_data.a");
    let state = sandbox.ok("state export").json();
    let id = crate::fixtures::text(&state["resources"][0]["instances"][0]["attributes"]["id"]);
    for command in [&again.replace("-force", "-force -dry-run"), again] {
        let forced = sandbox.ok(command).says("state_outdated");
        forced.says(&format!("terraform_data.a ({id})"));
    }
}

#[test]
fn a_retired_stage_is_neither_planned_nor_applied_until_it_is_imported_again() {
    let sandbox = imported(ONE, &one());
    sandbox.ok("plan -destroy -out=saved");
    (sandbox.run("state export -retire -partial")).failed_with("incompatible_options");
    sandbox.write("out.json", sandbox.ok("state export -retire").stdout);
    for command in ["plan", "plan -start-fresh", "drift", "apply saved"] {
        sandbox.run(command).failed_with("stage_retired");
    }
    assert_eq!(sandbox.ok("state export").stdout, sandbox.read("out.json"));
    sandbox.ok("state import -force out.json");
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_backend_block_is_silent_once_the_state_is_imported() {
    let sandbox = Sandbox::with(&format!("{ONE}\nterraform {{\nbackend \"s3\" {{}}\n}}"));
    sandbox.ok("validate").says("backend_ignored");
    sandbox.write("in.json", one());
    sandbox.ok("state import in.json");
    sandbox.ok("plan").never_says("backend_ignored");
}

#[test]
fn a_reader_is_told_that_the_state_which_it_reads_has_moved() {
    let reader = |path: &str| {
        format!(
            "data \"terraform_remote_state\" \"r\" {{\nbackend = \"local\"\n\
             config = {{ path = {path:?} }}\n}}"
        )
    };
    let mut sandbox = imported(ONE, &one());
    sandbox.write("../copy/state.json", one());
    sandbox.write("reader.tf", reader("../copy/state.json"));
    sandbox.ok("plan").says("remote_state_moved");

    sandbox.cd("../app");
    for (path, warns) in [
        ("../copy/state.json", false),
        ("../work/terraform.tfstate", true),
    ] {
        sandbox.write("main.tf", reader(path));
        assert_eq!(sandbox.ok("plan").contains("remote_state_moved"), warns);
    }
}

#[test]
fn the_list_of_imported_stages_is_replaced_whole_and_never_written_in_place() {
    let sandbox = imported(ONE, &one());
    let before = sandbox.read("purlin.imported");
    std::fs::hard_link(sandbox.path("purlin.imported"), sandbox.path("former")).unwrap();
    sandbox.ok("state import -stage=prod -allow-same-lineage terraform.tfstate");
    assert!(sandbox.read("purlin.imported").contains("prod"));
    assert_eq!(sandbox.read("former"), before);
}
