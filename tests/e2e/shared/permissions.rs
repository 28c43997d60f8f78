//! Every call in the service's descriptor, from every kind of caller.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::{Buf, BufMut};
use prost::encoding::{bool, bytes};
use prost_types::{DescriptorProto, FileDescriptorSet, MethodDescriptorProto};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use self::Reach::{Any, Stage, Whole};
use super::told;
use crate::support::SharedEngine;

const ROLES: [&str; 5] = ["viewer", "planner", "operator", "admin", "nobody"];

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// The role is needed in the stage that the request is about.
    Stage,
    /// The role is needed with no scope.
    Whole,
    /// The role in any stage will do.
    Any,
}

/// Written apart from the engine's own table, so that opening a call takes two edits.
#[rustfmt::skip]
const NEEDS: &[(&str, Reach, &str)] = &[
    ("viewer", Any, "Join ListApprovals ListAudit ListStages ListRuns ListDriftChecks"),
    ("viewer", Stage, "ListRows GetRow GetOutputs GetPlan ListHistory ListPolicies ListSecrets"),
    ("viewer", Stage, "ExportLinks Decide Attach ListEnvironment"),
    ("viewer", Whole, "VerifyAudit"),
    ("planner", Stage, "ValidateConfiguration Describe ListProviders CreatePlan DetectDrift"),
    ("planner", Stage, "Sandbox CreateStage TestPolicy OfferBundle UploadParts"),
    // The run here has ended. One that has not is tested apart.
    ("planner", Any, "Cancel"),
    ("operator", Stage, "Apply DeleteStage ExportState DescribeState DescribePlan Evaluate"),
    ("admin", Stage, "SetSecret RemoveSecret SetEnvironment RemoveEnvironment"),
    ("admin", Whole, "PushPolicy CreateToken ListTokens RevokeToken ListUsers SetUserStatus"),
    ("admin", Whole, "Backup Prune ReceiveStack"),
    ("nobody", Whole, "Test TestProvider DescribeProvider SendStack ReclaimStack"),
];

const RULES: &str = r#"policy "all" {
  condition = change.type == "terraform_data" && change.address != "terraform_data.free"
  effect    = "hold"
  approvers = ["user:ana"]
  message   = "Held"
}"#;

struct Api {
    methods: Vec<MethodDescriptorProto>,
    messages: BTreeMap<String, DescriptorProto>,
    /// What to put in the fields of these names.
    fields: BTreeMap<&'static str, String>,
    channel: Channel,
}

impl Api {
    async fn of(engine: &SharedEngine, fields: BTreeMap<&'static str, String>) -> Self {
        let files = FileDescriptorSet::decode(purlin_proto::DESCRIPTORS)
            .unwrap()
            .file;
        let mut services = files.iter().flat_map(|file| &file.service);
        let named =
            |message: &DescriptorProto| (format!(".purlin.v1.{}", message.name()), message.clone());
        let channel = Channel::from_shared(engine.url.clone()).unwrap();
        Self {
            methods: services
                .find(|one| one.name() == "Engine")
                .unwrap()
                .method
                .clone(),
            messages: files
                .iter()
                .flat_map(|file| &file.message_type)
                .map(named)
                .collect(),
            fields,
            channel: channel.connect().await.unwrap(),
        }
    }

    /// A message that names the stage, the plan and the run wherever it can.
    fn request(&self, message: &str, reveals: bool) -> Vec<u8> {
        let mut encoded = Vec::new();
        for field in &self.messages[message].field {
            let number = field.number() as u32;
            if let Some(text) = self.fields.get(field.name()) {
                bytes::encode(number, &text.clone().into_bytes(), &mut encoded);
            } else if ["scope", "plan", "open"].contains(&field.name()) {
                bytes::encode(
                    number,
                    &self.request(field.type_name(), reveals),
                    &mut encoded,
                );
            } else if field.name() == "reveal_sensitive" && reveals {
                bool::encode(number, &true, &mut encoded);
            }
        }
        encoded
    }

    async fn call(&self, method: &str, message: Vec<u8>, token: Option<&str>) -> Code {
        let mut request = Request::new(tokio_stream::once(message));
        if let Some(token) = token {
            let header = format!("Bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", header);
        }
        let mut client = tonic::client::Grpc::new(self.channel.clone());
        client.ready().await.unwrap();
        let path = format!("/purlin.v1.Engine/{method}").parse().unwrap();
        let reply = client.streaming(request, path, Raw).await;
        match reply {
            // The run exists, and is hidden from this caller.
            Err(status) if status.message() == "run_not_found" => Code::PermissionDenied,
            Err(status) => status.code(),
            Ok(_) => Code::Ok,
        }
    }
}

fn need(method: &str) -> (usize, Reach) {
    let line = NEEDS
        .iter()
        .find(|(_, _, names)| names.split(' ').any(|name| name == method));
    let (role, reach, _) = line.unwrap_or_else(|| panic!("NEEDS must say who may call {method}"));
    (ROLES.iter().position(|name| name == role).unwrap(), *reach)
}

#[tokio::test]
async fn every_call_needs_a_live_token_with_its_role_in_its_scope() {
    let engine = SharedEngine::start_with("max_failed_logins = 10000", "--plaintext");
    let author = engine.client(&engine.admin);
    author.write(
        "main.tf",
        "purlin { stack = \"shop\" }\nresource \"terraform_data\" \"a\" {}",
    );
    author.ok("apply -auto-approve -stage=prod");
    let applied = author.ok("history -json -stage=prod").json();
    let id = |name: &str| applied[name].as_str().unwrap().to_owned();
    let fields = [
        ("stack", "shop".into()),
        ("stage", "prod".into()),
        ("plan_id", id("plan_id")),
        ("run_id", id("run_id")),
    ];
    let api = Api::of(&engine, fields.into()).await;

    let revoked = engine.token("-user gone -role admin");
    author.ok(&format!(
        "token revoke {}",
        revoked.split('_').nth(1).unwrap()
    ));
    let mut callers = Vec::new();
    for (rank, role) in ROLES[..4].iter().enumerate() {
        for (scope, reach) in [
            ("", Whole),
            ("-scope shop/pr*", Stage),
            ("-scope shop/dev -scope s/prod", Any),
        ] {
            let flags = format!("-user {role} -role {role} {scope}");
            callers.push((engine.token(&flags), rank, reach, flags));
        }
    }

    let mut wrong = Vec::new();
    for method in &api.methods {
        let (name, (least, needed)) = (method.name(), need(method.name()));
        let [plain, revealing] = [false, true].map(|r| api.request(method.input_type(), r));
        for token in [None, Some(&*revoked), Some("purlin_unknown")] {
            assert_eq!(
                api.call(name, plain.clone(), token).await,
                Code::Unauthenticated,
                "{name}"
            );
        }
        let revealing = (revealing != plain).then_some((revealing, least.max(2)));
        for (message, least) in revealing.into_iter().chain([(plain, least)]) {
            for (token, rank, reach, flags) in &callers {
                let may = *rank >= least && (*reach == Whole || needed == Any || *reach == needed);
                let code = api.call(name, message.clone(), Some(token)).await;
                if code == Code::Unauthenticated || may == (code == Code::PermissionDenied) {
                    wrong.push(format!("{name} by {flags}: {code:?}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(
        api.call("Unlisted", Vec::new(), Some(&engine.admin)).await,
        Code::PermissionDenied
    );
}

#[tokio::test]
async fn setting_a_variable_with_no_value_does_not_remove_it() {
    let engine = SharedEngine::start("--plaintext");
    let admin = super::shop(&engine, "");
    admin.ok("env set KEY=1");
    let fields = [("stack", "shop".into()), ("name", "KEY".into())];
    let api = Api::of(&engine, fields.into()).await;
    let request = api.request(".purlin.v1.SetEnvironmentRequest", false);
    let code = api.call("SetEnvironment", request, Some(&engine.admin));
    assert_eq!(code.await, Code::InvalidArgument);
    admin.ok("env list").says("KEY");
}

#[test]
fn lists_leave_out_what_lies_beyond_a_tokens_scope() {
    let engine = SharedEngine::start("");
    let admin = engine.client(&engine.admin);
    admin.write("../rules/main.hcl", RULES);
    admin.ok("policy push ../rules");
    let [seen, hidden] = ["seen", "hidden"].map(|stage| {
        admin.write(
            "main.tf",
            "purlin { stack = \"shop\" }\nresource \"terraform_data\" \"free\" {}",
        );
        admin.ok(&format!("apply -auto-approve -stage={stage}"));
        admin.edit("main.tf", "free", "held");
        admin.run(&format!("plan -stage={stage}")).exited(3).stderr
    });

    let mut ana = engine.client(&engine.token("-user ana -role viewer -scope shop/seen"));
    ana.set_env("PURLIN_STACK", "shop");
    for list in ["workspace list", "approvals", "audit", "runs"] {
        admin.ok(list).says("hidden");
        ana.ok(list).says("seen").never_says("hidden");
    }
    for narrowed in ["-stage=seen", "-stack=shop -stage=seen"] {
        let listed = admin.ok(&format!("approvals {narrowed}"));
        listed.says("seen").never_says("hidden");
    }
    assert_eq!(admin.ok("approvals -stack=other").stdout, "");
    ana.ok("audit").never_says("token_created");
    for command in ["show", "approve"] {
        ana.run(&told(&hidden, command))
            .failed_with("permission_denied")
            .never_says("hidden");
        ana.ok(&told(&seen, command));
    }
    admin
        .ok("audit -event=refused -actor=ana")
        .says("permission_denied");
}

#[test]
fn only_an_operator_sees_sensitive_values_and_an_admin_sets_secrets_within_their_scope() {
    let engine = SharedEngine::start("");
    let mut user = engine.client(&engine.token("-user root -role admin -scope shop/default"));
    user.write(
        "main.tf",
        "purlin { stack = \"shop\" }\noutput \"key\" {\nvalue = \"hunter2\"\nsensitive = true\n}",
    );
    user.write("more.tf", "output \"url\" { value = \"public\" }");
    user.apply();
    let set = |stage: &str| {
        let value = std::fs::File::open(user.path("main.tf")).unwrap();
        user.purlin(&format!("secret set -stage={stage} key"))
            .stdin(value)
            .run()
    };
    set("default").succeeded();
    set("prod").failed_with("permission_denied");

    let [planner, operator] =
        ["planner", "operator"].map(|r| engine.token(&format!("-user ana -role {r}")));
    for command in [
        "output -raw key",
        "output -json key",
        "show -json",
        "state export",
    ] {
        engine.connect(&mut user, &planner);
        user.run(command)
            .failed_with("permission_denied")
            .never_says("hunter2");
        engine.connect(&mut user, &operator);
        user.ok(command).says("hunter2");
    }
    user.ok("output -json").says("hunter2");
    engine.connect(&mut user, &engine.token("-user bo -role viewer"));
    assert_eq!(user.ok("output -raw url").stdout, "public");
    let all = user.ok("output -json").says("outputs_withheld").json();
    assert_eq!(all["url"]["value"], "public");
    assert_eq!(all["key"], serde_json::json!({"sensitive": true}));
    assert_eq!(user.ok("audit -event=refused -actor=bo").stdout, "");
    for command in ["output", "show"] {
        user.ok(command).says("key").never_says("hunter2");
    }
}

/// Sends bytes as they are, and drops replies.
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = ();
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = ();
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<()>, Status> {
        buffer.advance(buffer.remaining());
        Ok(Some(()))
    }
}
