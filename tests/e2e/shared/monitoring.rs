//! A shared engine's traces, metrics, log, webhooks and drift checks.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::{Value as Json, json};

use crate::fixtures::HOLD_ALL;
use crate::support::{Received, Receiver, Sandbox, SharedEngine, wait_for, wait_until};

const KEY: &str = "0f9e8d7c6b5a49382716a5b4c3d2e1f0";
const SENSITIVE: &str = "Tf3mX9aQ5oLk2VzP";
const CREDENTIAL: &str = "Wq7rK2nD9sVb4XcM";

const NOTE: &str = r#"
purlin { stack = "shop" }
variable "text" { sensitive = true }
resource "fs_file" "note" {
  path    = "MACHINE/note.txt"
  content = var.text
}
"#;

fn serve(engine: &mut SharedEngine, settings: &str) {
    engine.machine.write("data/purlin-engine.hcl", settings);
    engine.machine.write("data/key.txt", format!("{KEY}\r\n"));
    engine.serve("--allow-provider fs --allow-provider exec");
}

fn started(settings: &str) -> SharedEngine {
    let mut engine = SharedEngine::init();
    serve(&mut engine, settings);
    engine
}

/// The admin, with a stack whose one file is on the engine's machine.
fn author(engine: &SharedEngine) -> Sandbox {
    let mut client = engine.client(&engine.admin);
    let machine = engine.machine.dir().to_str().unwrap();
    client.write("main.tf", NOTE.replace("MACHINE", machine));
    client.set_env("TF_VAR_text", SENSITIVE);
    client
}

fn webhook(name: &str, to: &Receiver, more: &str) -> String {
    let url = format!("{}/{CREDENTIAL}", to.url);
    format!("webhook {name:?} {{\n url = {url:?}\n secret_file = \"key.txt\"\n {more}\n}}\n")
}

/// Waits for a request, counting from 0, and checks its signature.
#[track_caller]
fn event(receiver: &Receiver, index: usize) -> (Json, Received) {
    let request = wait_for("an event", || receiver.received().get(index).cloned());
    let header = |name| request.header(name).unwrap();
    let body = str::from_utf8(&request.body).unwrap();
    let signed = [header("webhook-id"), header("webhook-timestamp"), body].join(".");
    let signature = header("webhook-signature").strip_prefix("v1,").unwrap();
    let signature = BASE64_STANDARD.decode(signature).unwrap();
    let key = hmac::Key::new(hmac::HMAC_SHA256, KEY.as_bytes());
    hmac::verify(&key, signed.as_bytes(), &signature).unwrap();
    assert!(!body.contains(SENSITIVE), "{body}");
    (serde_json::from_str(body).unwrap(), request)
}

fn scrape(engine: &SharedEngine) -> String {
    let address = wait_for("the port for metrics", || {
        let log = engine.log();
        let before = log.split_once("/metrics")?.0;
        Some(before.rsplit_once("http://")?.1.to_owned())
    });
    let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

#[track_caller]
fn assert_has_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|found| found == *line), "{line} in {text}");
    }
}

#[test]
fn one_trace_runs_from_a_client_through_a_shared_engine_into_a_provider() {
    let mut engine = SharedEngine::init();
    let collector = Receiver::collecting(&mut engine.machine);
    serve(&mut engine, "");
    let mut client = author(&engine);
    client.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    client.set_env("OTEL_BSP_EXPORT_TIMEOUT", "10000");
    client.apply();
    let stopped = engine.stop();

    let spans = collector.spans();
    spans.assert_all_descend_from("purlin apply");
    let served = spans.named("purlin.v1.Provider/Reconcile");
    assert_eq!(served.service, "purlin-provider-fs");
    assert!(!collector.has_seen(SENSITIVE) && !collector.has_seen(&engine.admin));
    stopped.says(&served.trace);
}

#[test]
fn the_collectors_credentials_reach_no_provider_and_no_log() {
    let mut engine = SharedEngine::init();
    let collector = Receiver::collecting(&mut engine.machine);
    (engine.machine).set_env("OTEL_EXPORTER_OTLP_HEADERS", format!("x-key={CREDENTIAL}"));
    engine.serve("--allow-provider exec --log trace");
    let client = engine.client(&engine.admin);
    let seen = engine.machine.path("seen");
    let stack = r#"
        purlin { stack = "shop" }
        task "exec_command" "look" { command = ["sh", "-c", "env >SEEN"] }
        output "look" { value = task.exec_command.look.stdout }
    "#;
    client.write("main.tf", stack.replace("SEEN", seen.to_str().unwrap()));
    client.apply();

    let seen = engine.machine.read("seen");
    assert!(seen.contains("PATH=") && !seen.contains("OTEL_"), "{seen}");
    engine.stop().never_says(CREDENTIAL);
    assert_eq!(collector.received()[0].header("x-key"), Some(CREDENTIAL));
}

#[test]
fn calls_and_runs_are_counted_for_prometheus_and_logged_as_json() {
    let mut engine = started("log_format = \"json\"\nmetrics_listen = \"127.0.0.1:0\"");
    author(&engine).apply();
    engine.client("no-such-token").run("whoami").exited(1);
    assert_has_lines(
        &scrape(&engine),
        &[
            r#"purlin_provider_calls_total{operation="create",outcome="ok",type="fs_file"} 1"#,
            r#"purlin_run_duration_seconds_count{kind="apply",outcome="succeeded"} 1"#,
            r#"purlin_runs_active{kind="apply"} 0"#,
            r#"purlin_calls_total{code="Ok",method="Apply"} 1"#,
            r#"purlin_calls_total{code="Unauthenticated",method="refused"} 1"#,
        ],
    );

    let log = engine.stop().never_says(SENSITIVE).stderr;
    let lines = Vec::from_iter(log.lines().map(|line| line.parse::<Json>().expect(line)));
    let ended = lines.iter().find(|line| line["kind"] == "apply").unwrap();
    assert_eq!(
        [&ended["message"], &ended["outcome"]],
        ["run ended", "succeeded"]
    );
    let context = ended["spans"].as_array().unwrap();
    assert_eq!(context.last().unwrap()["stack"], "shop");
    assert!(lines.iter().any(|line| line["user"] == "admin"));
    assert!(!log.contains("fs_file.note"), "a line for each resource");
}

#[test]
fn each_webhook_hears_of_its_own_events_and_stages() {
    let (all, some) = (Receiver::start(), Receiver::start());
    let only = "events = [\"approval.requested\"]\nstages = [\"shop/prod\"]";
    let engine = started(&(webhook("all", &all, "") + &webhook("some", &some, only)));
    let client = author(&engine);
    client.apply();
    let (finished, _) = event(&all, 0);
    assert_eq!(finished["type"], "run.finished");
    let data = &finished["data"];
    assert_eq!(
        [&data["stack"], &data["actor"], &data["details"]["outcome"]],
        ["shop", "admin", "succeeded"]
    );

    client.write("rules/main.hcl", HOLD_ALL);
    client.ok("policy push rules");
    client.edit("main.tf", "note.txt", "other.txt");
    for stage in ["dev", "prod"] {
        client
            .run(&format!("apply -auto-approve -stage={stage}"))
            .exited(3);
    }
    assert_eq!(event(&all, 1).0["data"]["stage"], "dev");
    let (requested, _) = event(&some, 0);
    assert_eq!(requested, event(&all, 2).0);
    assert_eq!(requested["type"], "approval.requested");
    assert_eq!(requested["data"]["details"]["holds"], "careful");
    client
        .ok("approvals")
        .says(requested["data"]["plan_id"].as_str().unwrap());
}

#[test]
fn an_event_outlasts_a_failing_receiver_and_a_restart_but_not_a_refusal() {
    let receiver = Receiver::start();
    let settings = webhook("hook", &receiver, "");
    let mut engine = started(&settings);
    receiver.answer_with(&[503; 6]);
    author(&engine).apply();
    let (first, second) = (event(&receiver, 0), event(&receiver, 1));
    engine.kill();
    let tries = receiver.received().len();
    receiver.answer_with(&[404]);
    serve(&mut engine, &settings);
    for again in [second, event(&receiver, tries)] {
        assert_eq!(again.0, first.0);
        assert_eq!(again.1.header("webhook-id"), first.1.header("webhook-id"));
    }
    author(&engine).destroy();
    assert_ne!(
        event(&receiver, tries + 1).0["data"]["run_id"],
        first.0["data"]["run_id"]
    );
    engine.stop().says("answered 404").never_says(CREDENTIAL);
}

#[test]
fn a_scheduled_check_finds_drift_tells_of_it_once_and_changes_nothing() {
    let receiver = Receiver::start();
    let hook = webhook(
        "hook",
        &receiver,
        r#"events = ["drift.found", "drift.cleared"]"#,
    );
    let schedule = "drift \"shop/*\" { every = \"300ms\" }\nmetrics_listen = \"127.0.0.1:0\"\n";
    let engine = started(&(hook + schedule));
    let client = author(&engine);
    client.run("drift -last").failed_with("not_checked");
    client.apply();
    // What was never applied has no say.
    client.edit("main.tf", "var.text", "\"draft\"");
    client.ok("plan");
    let checks = |verdict| {
        engine
            .log()
            .matches(&format!("verdict=\"{verdict}\""))
            .count()
    };
    wait_until("a clean check", || checks("clean") > 1);
    client.ok("drift -last -detailed-exitcode").says("1 clean");

    std::fs::remove_file(engine.machine.path("note.txt")).unwrap();
    let (found, _) = event(&receiver, 0);
    assert_eq!(found["type"], "drift.found");
    assert_eq!(found["data"]["details"]["addresses"], "fs_file.note (gone)");
    wait_until("more checks", || checks("drifted") > 2);
    assert!(!engine.machine.exists("note.txt"));
    let gauge = r#"purlin_drift_resources{stack="shop",stage="default"} 1"#;
    assert_has_lines(&scrape(&engine), &[gauge]);
    (client.run("drift -last -detailed-exitcode").exited(2)).says("gone    fs_file.note");

    let viewer =
        |scope| engine.client(&engine.token(&format!("--user vi --role viewer --scope {scope}")));
    let listed = viewer("shop/*").ok("drift -last -all -json").json_lines();
    let findings = json!([{"address": "fs_file.note", "status": "gone"}]);
    assert_eq!(listed[1]["findings"], findings);
    let counts = &listed[1]["counts"];
    assert_eq!(
        [&counts["gone"], &counts["orphan"], &counts["unread"]],
        [1, 0, 0]
    );
    (viewer("shop/*").run("drift -last -all -stage=prod")).failed_with("not_checked");
    (viewer("other/*").run("drift -last -all")).failed_with("not_checked");

    client.apply();
    assert_eq!(event(&receiver, 1).0["type"], "drift.cleared");
    client.destroy();
    wait_until("the result to go", || {
        client.run("drift -last").contains("not_checked")
    });
}

#[test]
fn a_check_takes_ephemeral_variables_from_the_stages_environment() {
    let receiver = Receiver::start();
    let hook = webhook(
        "hook",
        &receiver,
        r#"events = ["drift.failed", "drift.cleared"]"#,
    );
    let engine = started(&(hook + "drift \"*/*\" { every = \"300ms\" }"));
    let mut client = author(&engine);
    client.write("pass.tf", "variable \"pass\" { ephemeral = true }");
    client.set_env("TF_VAR_pass", SENSITIVE);
    client.apply();
    let (failed, _) = event(&receiver, 0);
    assert_eq!(failed["type"], "drift.failed");
    let code = failed["data"]["details"]["error"].as_str().unwrap();
    client.run("drift -last").exited(1).says(code).says("pass");

    client.write("value", SENSITIVE);
    let value = std::fs::File::open(client.path("value")).unwrap();
    client
        .purlin("env set TF_VAR_pass")
        .stdin(value)
        .run()
        .succeeded();
    assert_eq!(event(&receiver, 1).0["type"], "drift.cleared");
}

#[test]
fn faulty_settings_stop_the_engine_from_starting() {
    let mut engine = SharedEngine::init();
    engine.machine.write("data/short.txt", "hunter2");
    let hook = |lines: &str| format!("webhook \"a\" {{\n{lines}\n}}");
    for (settings, problem) in [
        (
            "log_format = \"xml\"".into(),
            "must be \"text\" or \"json\"",
        ),
        ("drift \"shop/*\" {}".into(), "must have `every`"),
        ("drift \"shop/*\" { every = \"0s\" }".into(), "above zero"),
        (hook("url = \"hunter2\""), "must start with https://"),
        (hook("url = \"http://127.0.0.1\""), "needs a `secret_file`"),
        (hook("secret_file = \"short.txt\""), "at least 24 bytes"),
        (hook("events = [\"drift\"]"), "drift.found"),
    ] {
        engine.machine.write("data/purlin-engine.hcl", settings);
        let refused = engine
            .command("serve --data data --listen 127.0.0.1:0")
            .run();
        refused
            .failed_with("invalid_settings")
            .says(problem)
            .never_says("hunter2");
    }
    engine.machine.write("data/purlin-engine.hcl", "");
    engine
        .machine
        .set_env("OTEL_EXPORTER_OTLP_ENDPOINT", "nowhere");
    (engine
        .command("serve --data data --listen 127.0.0.1:0")
        .run())
    .failed_with("bad_environment");
}

#[test]
fn a_local_engine_has_no_scheduled_checks() {
    Sandbox::with("terraform {}")
        .run("drift -last")
        .failed_with("shared_engine_required");
}
