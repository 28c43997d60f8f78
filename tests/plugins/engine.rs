//! `purlin-engine local`, as any gRPC client meets it.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use prost::Message;
use purlin_proto::connect;
use purlin_proto::v1::engine_client::EngineClient;
use purlin_proto::v1::{
    ApplyRequest, Caller, CreatePlanRequest, DetectDriftRequest, Events, Failure,
    GetOutputsRequest, GetPlanRequest, GetRowRequest, JoinRequest, Outcome, Scope, event::Event,
};
use tonic::{Code, Response, Status, Streaming};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use crate::assert_nothing_is_left;
use crate::support::{ENGINE, Sandbox};

const CONFIGURATION: &str = r#"resource "terraform_data" "a" {}"#;

pub fn start(sandbox: &Sandbox) -> (Child, PathBuf) {
    let mut engine = Command::new(ENGINE)
        .args(["local", "--data", ".purlin"])
        .current_dir(sandbox.dir())
        .env_clear()
        .envs(sandbox.environment())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(engine.stdout.take().unwrap()).lines();
    let line = lines.next().unwrap().unwrap();
    (engine, line.strip_prefix("ready ").unwrap().into())
}

async fn events_of(reply: Result<Response<Streaming<Events>>, Status>) -> Vec<Event> {
    let (mut stream, mut events) = (reply.unwrap().into_inner(), Vec::new());
    while let Some(batch) = stream.message().await.unwrap() {
        events.extend(batch.events.into_iter().flat_map(|event| event.event));
    }
    events
}

/// A scope in the sandbox's folder, with no environment.
fn scope(sandbox: &Sandbox, stack: &str) -> Scope {
    let caller = Caller {
        working_dir: sandbox.dir().as_os_str().as_encoded_bytes().to_vec(),
        ..Caller::default()
    };
    Scope {
        stack: stack.to_owned(),
        stage: String::new(),
        caller: Some(caller),
    }
}

#[tokio::test]
async fn it_serves_health_and_reflection_on_a_private_socket_whatever_the_depth() {
    let mut sandbox = Sandbox::new();
    sandbox.cd("a-very-deep-folder/".repeat(20));
    sandbox.write("main.tf", CONFIGURATION);
    sandbox.set_env("TMPDIR", sandbox.dir().to_owned());
    let (mut engine, socket) = start(&sandbox);
    assert_eq!(
        socket.parent().unwrap().metadata().unwrap().mode() & 0o777,
        0o700
    );
    let channel = connect(&socket).await.unwrap();

    let service = "purlin.v1.Engine".to_owned();
    let health = HealthClient::new(channel.clone())
        .check(HealthCheckRequest { service })
        .await;
    assert_eq!(
        health.unwrap().into_inner().status(),
        ServingStatus::Serving
    );

    let question = tokio_stream::once(ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    });
    let answers = ServerReflectionClient::new(channel)
        .server_reflection_info(question)
        .await;
    let answer = answers.unwrap().into_inner().message().await.unwrap();
    let listed = format!("{answer:?}");
    assert!(listed.contains("purlin.v1.Engine") && !listed.contains("purlin.v1.Provider"));

    assert!(engine.wait().unwrap().success());
    assert!(!socket.parent().unwrap().exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_engine_names_the_first_which_stays_for_as_long_as_a_client_has_joined() {
    let sandbox = Sandbox::with(CONFIGURATION);
    let (mut first, socket) = start(&sandbox);
    let mut client = EngineClient::new(connect(&socket).await.unwrap());
    let mut membership = client.join(JoinRequest {}).await.unwrap().into_inner();
    assert_eq!(
        membership.message().await.unwrap().unwrap().notices.len(),
        1
    );
    drop(first.stdin.take());

    let (mut second, named) = start(&sandbox);
    assert_eq!(named, socket);
    assert!(second.wait().unwrap().success());
    sandbox.apply();
    assert!(first.try_wait().unwrap().is_none());

    drop(membership);
    assert!(first.wait().unwrap().success());
    assert_nothing_is_left(&sandbox);
}

#[tokio::test]
async fn a_faulty_request_is_refused_with_a_status_and_a_faulty_configuration_by_its_run() {
    let sandbox = Sandbox::with(CONFIGURATION);
    let (mut engine, socket) = start(&sandbox);
    let mut client = EngineClient::new(connect(&socket).await.unwrap());
    let scope = scope(&sandbox, "shop");
    let planning = |goal| CreatePlanRequest {
        scope: Some(scope.clone()),
        goal,
        ..CreatePlanRequest::default()
    };
    let [.., Event::Plan(plan), _] = &events_of(client.create_plan(planning(0)).await).await[..]
    else {
        panic!("there is no plan");
    };
    let applying = |plan_id: &str, digest: &str| ApplyRequest {
        plan_id: plan_id.into(),
        digest: digest.into(),
        caller: scope.caller.clone(),
        stack: scope.stack.clone(),
        ..ApplyRequest::default()
    };
    let unknown = GetPlanRequest {
        plan_id: "7a48481f-0000-4000-8000-000000000000".into(),
        ..GetPlanRequest::default()
    };
    let outputs = GetOutputsRequest {
        scope: Some(scope.clone()),
        ..GetOutputsRequest::default()
    };
    let (id, digest) = (&*plan.plan_id, &*plan.digest);
    let mut refusals = vec![
        client.apply(ApplyRequest::default()).await.unwrap_err(),
        client.create_plan(planning(99)).await.unwrap_err(),
        (client.detect_drift(DetectDriftRequest::default()).await).unwrap_err(),
        client.apply(applying(id, "")).await.unwrap_err(),
        client.apply(applying(id, "00")).await.unwrap_err(),
        client.get_plan(unknown).await.unwrap_err(),
        client.get_outputs(outputs.clone()).await.unwrap_err(),
    ];
    events_of(client.apply(applying(id, digest)).await).await;
    client.get_outputs(outputs).await.unwrap();
    refusals.push(client.apply(applying(id, digest)).await.unwrap_err());
    let invalid = (Code::InvalidArgument, "invalid_request");
    assert_eq!(
        Vec::from_iter(refusals.iter().map(|it| (it.code(), it.message()))),
        [
            invalid,
            invalid,
            invalid,
            invalid,
            (Code::FailedPrecondition, "digest_mismatch"),
            (Code::NotFound, "plan_not_found"),
            (Code::NotFound, "stage_not_found"),
            (Code::FailedPrecondition, "plan_consumed"),
        ]
    );

    sandbox.write("main.tf", "resource {");
    let events = events_of(client.create_plan(planning(0)).await).await;
    let [
        Event::RunStarted(_),
        ..,
        Event::Diagnostic(_),
        Event::Done(done),
    ] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!(done.outcome(), Outcome::Failed);
    assert!(engine.wait().unwrap().success());
}

/// `google.rpc.Status`, as other libraries read it.
#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<prost_types::Any>,
}

#[tokio::test]
async fn a_row_has_its_objects_id_and_a_missing_one_is_refused_in_the_standard_form() {
    let sandbox = Sandbox::with(CONFIGURATION);
    sandbox.write("id.tf", r#"output "id" { value = terraform_data.a.id }"#);
    sandbox.apply();
    let id = sandbox.ok("output -raw id").stdout;
    sandbox.wait_until_no_process_is_left();
    let (mut engine, socket) = start(&sandbox);
    let mut client = EngineClient::new(connect(&socket).await.unwrap());
    let ask = |address: &str| GetRowRequest {
        scope: Some(scope(&sandbox, "")),
        address: address.to_owned(),
        reveal_sensitive: false,
    };
    let found = client.get_row(ask("terraform_data.a")).await.unwrap();
    assert_eq!(found.into_inner().row.unwrap().current.unwrap().id, id);

    let refusal = client.get_row(ask("terraform_data.b")).await.unwrap_err();
    let told = RpcStatus::decode(refusal.details()).unwrap();
    assert_eq!(refusal.code(), Code::NotFound);
    assert_eq!((told.code, &*told.message), (5, refusal.message()));
    let [detail] = &told.details[..] else {
        panic!("{told:?}");
    };
    assert_eq!(detail.type_url, "type.googleapis.com/purlin.v1.Failure");
    let failure = Failure::decode(&detail.value[..]).unwrap();
    assert_eq!(failure.diagnostics[0].code, "not_in_state");
    assert!(engine.wait().unwrap().success());
}

#[tokio::test]
async fn an_apply_names_its_stack_as_its_plan_did_however_recent_that_is() {
    let sandbox = Sandbox::with(CONFIGURATION);
    let (mut engine, socket) = start(&sandbox);
    let client = EngineClient::new(connect(&socket).await.unwrap());
    let scope = scope(&sandbox, "chosen");
    let plan = async || {
        let request = CreatePlanRequest {
            scope: Some(scope.clone()),
            ..CreatePlanRequest::default()
        };
        match &events_of(client.clone().create_plan(request).await).await[..] {
            [.., Event::Plan(plan), Event::Done(_)] => plan.clone(),
            other => panic!("{other:?}"),
        }
    };
    let (earlier, latest) = (plan().await, plan().await);
    for (plan, stack, expected) in [
        (latest, "other", &["wrong_stack"][..]),
        (earlier, "chosen", &[]),
    ] {
        let request = ApplyRequest {
            plan_id: plan.plan_id,
            digest: plan.digest,
            caller: scope.caller.clone(),
            stack: stack.to_owned(),
            ..ApplyRequest::default()
        };
        let events = events_of(client.clone().apply(request).await).await;
        let codes = events.iter().filter_map(|event| match event {
            Event::Diagnostic(found) => Some(found.code.as_str()),
            _ => None,
        });
        assert_eq!(Vec::from_iter(codes), expected);
    }
    assert!(engine.wait().unwrap().success());
}

#[test]
fn nothing_is_created_in_a_folder_without_a_configuration() {
    let sandbox = Sandbox::new();
    let before = sandbox.files(sandbox.root());
    for command in ["apply -auto-approve", "state list", "output"] {
        sandbox.run(command).failed_with("no_configuration");
    }
    assert_nothing_is_left(&sandbox);
    assert!(!sandbox.exists(".purlin") && sandbox.files(sandbox.root()) == before);
}
