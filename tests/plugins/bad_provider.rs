//! A provider whose `bad_thing` misbehaves as its `act` says. It never reads standard input, and
//! implements no optional call but Configure. Started as the provider `disk`, it is that one instead.

mod bare;
mod disk_provider;

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;

use purlin_proto::v1::provider_server::{Provider, ProviderServer};
use purlin_proto::v1::{self as pb, value::Kind};
use rustix::process::{Signal, getpid, kill_process};
use tonic::{Request, Response, Status};

use self::bare::{Reply, lacks, replies, value};
use self::disk_provider::{Disk, flaw};

#[derive(Default)]
struct Bad {
    configured: Mutex<BTreeSet<String>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let listener = bare::listen();
    if flaw("starts") {
        println!("Welcome");
    }
    println!("purlin-provider 1,2");
    let mut server = tonic::transport::Server::builder();
    let is_disk = std::env::var("PURLIN_PROVIDER_SOURCE").is_ok_and(|name| name == "disk");
    if is_disk && !flaw("exits") {
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(0);
        });
    }
    let server = match is_disk {
        true => server.add_service(ProviderServer::new(Disk::default())),
        false => server.add_service(ProviderServer::new(Bad::default())),
    };
    server.serve_with_incoming(listener).await.unwrap();
}

fn input(inputs: &Option<pb::Value>, name: &str) -> String {
    let Some(Kind::Object(inputs)) = inputs.clone().unwrap().kind else {
        panic!("inputs are an object");
    };
    match &inputs.attributes[name].kind {
        Some(Kind::String(text)) => text.clone(),
        _ => String::new(),
    }
}

fn made(name: &str, attribute: Kind) -> pb::reconcile_response::Event {
    let attributes = [(name.to_owned(), value(attribute))].into();
    pb::reconcile_response::Event::Result(pb::ChangeResult {
        diagnostics: Vec::new(),
        state: Some(pb::ObjectState {
            attributes: Some(value(Kind::Object(pb::Object { attributes }))),
            ..Default::default()
        }),
    })
}

async fn act(act: &str, secret: &str) -> Result<Vec<pb::reconcile_response::Event>, Status> {
    use pb::reconcile_response::Event;
    let done = made("id", Kind::String("made".into()));
    eprintln!("about to {act} with {secret}");
    std::fs::write(format!("began-{act}"), "").unwrap();
    match act {
        "succeed" => {}
        "crash" => std::process::exit(3),
        "hang" => std::future::pending().await,
        "block" => loop {
            std::thread::park();
        },
        "freeze" => kill_process(getpid(), Signal::STOP).unwrap(),
        "flood" | "flood_and_crash" => {
            let noise = "noise \u{1b}[2J\n".repeat(1 << 20);
            std::io::stdout().write_all(noise.as_bytes()).unwrap();
            std::io::stderr().write_all(noise.as_bytes()).unwrap();
            if act == "flood_and_crash" {
                std::process::exit(3);
            }
        }
        "refuse" => return Err(Status::internal(format!("cannot use {secret}"))),
        "say_nothing" => return Ok(Vec::new()),
        "answer_twice" => return Ok(vec![done.clone(), done]),
        "answer_unknown" => return Ok(vec![made("id", Kind::Unknown(pb::Unknown::default()))]),
        "answer_off_schema" => return Ok(vec![made("colour", Kind::Boolean(true))]),
        "complain" => {
            let complaint = pb::ChangeResult {
                diagnostics: vec![pb::Diagnostic {
                    summary: format!("{secret} is too weak"),
                    detail: format!("got {secret:?}"),
                    ..Default::default()
                }],
                state: None,
            };
            return Ok(vec![
                Event::Note(format!("trying {secret}")),
                Event::Result(complaint),
            ]);
        }
        other => panic!("cannot {other}"),
    }
    Ok(vec![done])
}

#[tonic::async_trait]
impl Provider for Bad {
    lacks!(validate upgrade r#move read diff precreate invoke resolve_ref ephemerals stop);

    async fn get_schema(&self, _: Request<pb::GetSchemaRequest>) -> Reply<pb::GetSchemaResponse> {
        let name = pb::TypeName {
            kind: pb::TypeKind::Resource.into(),
            name: "bad_thing".into(),
        };
        let attribute = |presence: pb::Presence| pb::Attribute {
            shape: Some(pb::attribute::Shape::Type(pb::Type::default())),
            presence: presence.into(),
            ..Default::default()
        };
        let attributes = [
            ("act".into(), attribute(pb::Presence::Required)),
            ("secret".into(), attribute(pb::Presence::Optional)),
            ("id".into(), attribute(pb::Presence::Computed)),
        ];
        Ok(Response::new(pb::GetSchemaResponse {
            provider: Some(pb::ProviderSchema {
                types: vec![name.clone()],
                ..Default::default()
            }),
            types: vec![pb::TypeSchema {
                r#type: Some(name),
                schema: Some(pb::Schema {
                    attributes: attributes.into(),
                    ..Default::default()
                }),
                lifecycle: Some(pb::Lifecycle {
                    read: true,
                    diff: true,
                    create_not_repeatable: std::env::var_os("NOT_REPEATABLE").is_some(),
                    ..Default::default()
                }),
                ..Default::default()
            }],
            diagnostics: Vec::new(),
        }))
    }

    async fn configure(
        &self,
        request: Request<pb::ConfigureRequest>,
    ) -> Reply<pb::ConfigureResponse> {
        let instance = request.into_inner().provider_instance;
        assert!(self.configured.lock().unwrap().insert(instance));
        Ok(Response::new(pb::ConfigureResponse::default()))
    }

    async fn reconcile(
        &self,
        request: Request<pb::ReconcileRequest>,
    ) -> Reply<Self::ReconcileStream> {
        let request = request.into_inner();
        let instance = request.subject.unwrap().provider_instance;
        assert!(self.configured.lock().unwrap().contains(&instance));
        let events = act(
            &input(&request.inputs, "act"),
            &input(&request.inputs, "secret"),
        )
        .await?;
        replies(
            events
                .into_iter()
                .map(|event| pb::ReconcileResponse { event: Some(event) }),
        )
    }

    async fn delete(&self, _: Request<pb::DeleteRequest>) -> Reply<Self::DeleteStream> {
        let event = pb::delete_response::Event::Result(pb::DeleteResult::default());
        replies([pb::DeleteResponse { event: Some(event) }])
    }
}
