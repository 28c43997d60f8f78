//! A provider of leases, functions, a hook and write-only arguments. It adds a line to the file `calls`
//! for each call, and hands out whatever the file `secret` holds.

mod bare;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use pb::TypeKind::{Action, Data, Ephemeral, Function, Resource};
use purlin_proto::v1::provider_server::{Provider, ProviderServer};
use purlin_proto::v1::{self as pb, value::Kind};
use tonic::{Request, Response};

use self::bare::{Reply, error_if, lacks, object, replies, value};

#[derive(Default)]
struct Vault {
    /// By provider instance.
    tokens: Mutex<BTreeMap<String, String>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let listener = bare::listen();
    println!("purlin-provider 1");
    let mut server = tonic::transport::Server::builder();
    let server = server.add_service(ProviderServer::new(Vault::default()));
    server.serve_with_incoming(listener).await.unwrap();
}

fn log(words: &[&str]) {
    let line = words
        .join(" ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        + "\n";
    let file = std::fs::File::options()
        .append(true)
        .create(true)
        .open("calls");
    file.unwrap().write_all(line.as_bytes()).unwrap();
}

fn secret() -> Option<pb::Value> {
    object([("value", &*std::fs::read_to_string("secret").unwrap())])
}

/// A string, or an object's attribute that is one. Anything else is empty.
fn text(of: Option<&pb::Value>, name: &str) -> String {
    match of.and_then(|of| of.kind.as_ref()) {
        Some(Kind::Object(object)) => text(object.attributes.get(name), name),
        Some(Kind::String(text)) => text.clone(),
        _ => String::new(),
    }
}

fn string() -> pb::Type {
    pb::Type {
        kind: Some(pb::r#type::Kind::Primitive(pb::Primitive::String.into())),
    }
}

fn schema(names: &[&str]) -> Option<pb::Schema> {
    let attribute = |&name: &&str| {
        let presence = if name == "value" {
            pb::Presence::Computed
        } else {
            pb::Presence::Optional
        };
        let attribute = pb::Attribute {
            shape: Some(pb::attribute::Shape::Type(string())),
            presence: presence.into(),
            write_only: name == "password",
            ..Default::default()
        };
        (name.to_owned(), attribute)
    };
    Some(pb::Schema {
        attributes: names.iter().map(attribute).collect(),
        ..Default::default()
    })
}

fn types() -> Vec<pb::TypeSchema> {
    let named = |kind: pb::TypeKind, name: &str, schema| pb::TypeSchema {
        r#type: Some(pb::TypeName {
            kind: kind.into(),
            name: name.into(),
        }),
        schema,
        ..Default::default()
    };
    let function = |name, lenient| {
        let parameter = pb::Parameter {
            name: "text".into(),
            r#type: Some(string()),
            allow_null: lenient,
            allow_unknown: lenient,
        };
        let signature = pb::Signature {
            variadic: lenient.then(|| parameter.clone()),
            parameters: vec![parameter],
            result: Some(string()),
            ..Default::default()
        };
        pb::TypeSchema {
            signature: Some(signature),
            ..named(Function, name, None)
        }
    };
    let invite = pb::Hook {
        action: "vault_invite".into(),
        id_input: "team".into(),
        name_input: "name".into(),
    };
    vec![
        named(Resource, "vault_user", schema(&["name", "password"])),
        pb::TypeSchema {
            lifecycle: Some(pb::Lifecycle {
                hooks: vec![invite],
                ..Default::default()
            }),
            ..named(Resource, "vault_team", schema(&["name"]))
        },
        pb::TypeSchema {
            action: Some(pb::ActionScope {
                reads_only: false,
                target_type: "vault_team".into(),
                target_input: "team".into(),
            }),
            ..named(Action, "vault_invite", schema(&["team", "name", "value"]))
        },
        named(Data, "vault_secret", schema(&["value"])),
        named(Ephemeral, "vault_lease", schema(&["name", "value"])),
        function("shout", false),
        function("concat", true),
    ]
}

fn call(name: &str, arguments: Option<pb::Value>) -> pb::InvokeResult {
    let Some(Kind::Tuple(arguments)) = arguments.unwrap().kind else {
        panic!("arguments are a tuple");
    };
    let text: String = arguments
        .elements
        .iter()
        .map(|a| text(Some(a), ""))
        .collect();
    log(&[name, &text]);
    assert_ne!(text, "crash");
    let result = if name == "shout" {
        text.to_uppercase()
    } else {
        format!("<{text}>")
    };
    pb::InvokeResult {
        diagnostics: error_if(text.starts_with("no"), &format!("{result} is refused")),
        output: Some(value(Kind::String(result))),
    }
}

impl Vault {
    fn token(&self, subject: &Option<pb::Subject>) -> String {
        self.tokens.lock().unwrap()[&subject.as_ref().unwrap().provider_instance].clone()
    }
}

#[tonic::async_trait]
impl Provider for Vault {
    lacks!(validate upgrade r#move read diff precreate resolve_ref stop);

    async fn get_schema(&self, _: Request<pb::GetSchemaRequest>) -> Reply<pb::GetSchemaResponse> {
        Ok(Response::new(pb::GetSchemaResponse {
            provider: Some(pb::ProviderSchema {
                config: schema(&["token"]),
                types: types().into_iter().filter_map(|t| t.r#type).collect(),
                ..Default::default()
            }),
            types: types(),
            diagnostics: Vec::new(),
        }))
    }

    async fn configure(
        &self,
        request: Request<pb::ConfigureRequest>,
    ) -> Reply<pb::ConfigureResponse> {
        let request = request.into_inner();
        let token = text(request.config.as_ref(), "token");
        self.tokens
            .lock()
            .unwrap()
            .insert(request.provider_instance, token);
        Ok(Response::new(pb::ConfigureResponse::default()))
    }

    async fn reconcile(
        &self,
        request: Request<pb::ReconcileRequest>,
    ) -> Reply<Self::ReconcileStream> {
        let request = request.into_inner();
        let [name, password] = ["name", "password"].map(|n| text(request.inputs.as_ref(), n));
        while name == "slow" && !std::fs::read_to_string("calls").unwrap().contains("renew") {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let meta = request.subject.as_ref().unwrap().provider_meta.as_ref();
        log(&[
            "write",
            &name,
            &password,
            &self.token(&request.subject),
            &text(meta, "agent"),
        ]);
        let by = Some(pb::locator::By::ImportId(format!("id-{name}")));
        let is_team = request.subject.as_ref().unwrap().r#type == "vault_team";
        let result = pb::ChangeResult {
            diagnostics: error_if(name == "bad", &format!("{password} is too weak")),
            state: Some(pb::ObjectState {
                // It repeats the password, which the engine must drop.
                attributes: object((!is_team).then_some(("password", &*password))),
                locator: is_team.then_some(pb::Locator { by }),
                ..Default::default()
            }),
        };
        let event = Some(pb::reconcile_response::Event::Result(result));
        replies([pb::ReconcileResponse { event }])
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Reply<Self::DeleteStream> {
        let request = request.into_inner();
        log(&[
            "delete",
            &text(request.inputs.as_ref(), "name"),
            &self.token(&request.subject),
        ]);
        let event = Some(pb::delete_response::Event::Result(Default::default()));
        replies([pb::DeleteResponse { event }])
    }

    async fn invoke(&self, request: Request<pb::InvokeRequest>) -> Reply<Self::InvokeStream> {
        let request = request.into_inner();
        if request.kind() == Action {
            let attempt = request.attempt.as_ref().unwrap();
            assert!(!attempt.run_id.is_empty() && !attempt.idempotency_key.is_empty());
            let [team, name] = ["team", "name"].map(|n| text(request.inputs.as_ref(), n));
            log(&["invite", &team, &name]);
        }
        let result = match request.kind() {
            Function => call(&request.subject.unwrap().r#type, request.inputs),
            _ => pb::InvokeResult {
                diagnostics: Vec::new(),
                output: secret(),
            },
        };
        let event = Some(pb::invoke_response::Event::Result(result));
        replies([pb::InvokeResponse { event }])
    }

    async fn open_ephemeral(
        &self,
        request: Request<pb::OpenEphemeralRequest>,
    ) -> Reply<pb::OpenEphemeralResponse> {
        let name = text(request.get_ref().inputs.as_ref(), "name");
        log(&["open", &name]);
        Ok(Response::new(pb::OpenEphemeralResponse {
            diagnostics: Vec::new(),
            attributes: secret(),
            lease: Some(pb::Lease {
                renew_at_unix_ms: (name == "short").into(),
                private: name.into(),
            }),
        }))
    }

    async fn renew_ephemeral(
        &self,
        request: Request<pb::RenewEphemeralRequest>,
    ) -> Reply<pb::RenewEphemeralResponse> {
        log(&[
            "renew",
            &String::from_utf8_lossy(&request.get_ref().private),
        ]);
        Ok(Response::new(pb::RenewEphemeralResponse {
            diagnostics: Vec::new(),
            lease: Some(pb::Lease {
                private: b"renewed".into(),
                renew_at_unix_ms: 0,
            }),
        }))
    }

    async fn close_ephemeral(
        &self,
        request: Request<pb::CloseEphemeralRequest>,
    ) -> Reply<pb::CloseEphemeralResponse> {
        let name = String::from_utf8_lossy(&request.get_ref().private);
        log(&["close", &name]);
        let diagnostics = error_if(name == "stuck", "it is stuck");
        Ok(Response::new(pb::CloseEphemeralResponse { diagnostics }))
    }
}
