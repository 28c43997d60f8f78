//! `terraform_remote_state`, against files and servers on the loopback address.

use serde_json::json;

use crate::support::{Output, Sandbox};
use crate::web::Web;

fn state(name: &str) -> String {
    let outputs = json!({
        "name": {"value": name, "type": "string", "sensitive": true},
        "ports": {"value": [443, 80], "type": ["set", "number"]},
    });
    json!({"version": 4, "outputs": outputs, "resources": []}).to_string()
}

/// Plans a configuration whose output is the remote state's `name`.
fn read(sandbox: &Sandbox, backend: &str, arguments: &str) -> Output {
    let data =
        format!("data \"terraform_remote_state\" \"r\" {{\nbackend = {backend:?}\n{arguments}\n}}");
    let output = "output \"name\" { value = data.terraform_remote_state.r.outputs.name }";
    sandbox.write("main.tf", format!("{data}\n{output}"));
    sandbox.run("plan")
}

/// Every AWS call of this sandbox goes to the server.
fn with_aws() -> (Sandbox, Web) {
    let (mut sandbox, web) = (Sandbox::new(), Web::http());
    sandbox.set_env("AWS_ENDPOINT_URL", format!("http://{}", web.host));
    sandbox.set_env("AWS_REGION", "eu-west-1");
    web.page("/b/k", state("found"));
    (sandbox, web)
}

fn s3(sandbox: &Sandbox, settings: &str) -> Output {
    let config = format!("config = {{\nbucket = \"b\"\nkey = \"k\"\n{settings}\n}}");
    read(sandbox, "s3", &config)
}

/// The key that signed each request since the last call, or `-`.
fn signers(web: &Web) -> Vec<String> {
    let signer = |header: String| Some(header.split(['=', '/']).nth(1)?.to_owned());
    let requests = web.take_requests().into_iter();
    Vec::from_iter(requests.map(|(_, header)| header.and_then(signer).unwrap_or("-".into())))
}

#[test]
fn outputs_keep_their_types_and_defaults_fill_the_gaps() {
    let sandbox = Sandbox::with(
        r#"data "terraform_remote_state" "r" {
             backend  = "local"
             config   = { path = "../network.tfstate" }
             defaults = { name = "unused", extra = true }
           }
           output "all" { value = data.terraform_remote_state.r.outputs }"#,
    );
    sandbox.write("../network.tfstate", state("net"));
    sandbox.apply();
    let all = &sandbox.ok("output -json").json()["all"];
    assert_eq!(
        all["value"],
        json!({"name": "net", "ports": [80, 443], "extra": true})
    );
    assert_eq!(all["type"][1]["ports"], json!(["set", "number"]));
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_local_workspace_has_a_file_of_its_own_and_a_missing_one_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("../all/prod/terraform.tfstate", state("production"));
    let of = |workspace: &str| {
        let config = r#"config = { workspace_dir = "../all" }"#;
        read(
            &sandbox,
            "local",
            &format!("{config}\nworkspace = {workspace:?}"),
        )
    };
    of("prod").succeeded().says("production");
    of("test").failed_with("remote_state_not_found");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let (sandbox, web) = with_aws();
    read(&sandbox, "gcs", "")
        .failed_with("unsupported")
        .says("\"gcs\"");
    let misspelt = read(&sandbox, "local", r#"config = { paht = "x" }"#);
    misspelt.failed_with("unsupported").says("\"paht\"");
    read(&sandbox, "http", "")
        .failed_with("invalid_backend")
        .says("TF_HTTP_ADDRESS");
    read(&sandbox, "http", "workspace = \"w\"").failed_with("no workspaces");
    s3(&sandbox, "").failed_with("credentials_required");
    sandbox.write("../home/.aws/config", "[default]\nsso_session = work");
    s3(&sandbox, "")
        .failed_with("unsupported")
        .says("sso_session");
    sandbox.write("secret.tfstate", r#"{"encrypted_data": "AA=="}"#);
    read(&sandbox, "local", r#"config = { path = "secret.tfstate" }"#)
        .failed_with("state_encrypted");
    assert_eq!(web.take_requests(), []);
}

#[test]
fn the_http_backend_logs_in_over_tls_and_tells_a_refusal_from_no_state() {
    let mut sandbox = Sandbox::new();
    let web = Web::https(&mut sandbox);
    sandbox.set_env("TF_HTTP_PASSWORD", "hunter2");
    web.page("/state", state("served"));
    web.respond("/denied", 403, "Content-Length: 7", b"hunter2");
    web.header("/busy", 503, "Retry-After: 0");
    let get = |sandbox: &Sandbox, path: &str, more: &str| {
        let address = format!("address = \"https://{}{path}\"", web.host);
        read(
            sandbox,
            "http",
            &format!("config = {{ {address}, username = \"ana\", {more} }}"),
        )
    };
    get(&sandbox, "/state", "").succeeded().says("served");
    let login = Some("Basic YW5hOmh1bnRlcjI=".to_owned());
    assert_eq!(web.take_requests(), [("/state".to_owned(), login)]);
    get(&sandbox, "/busy", "retry_wait_min = 0").failed_with("503");
    assert_eq!(web.take_requests().len(), 3);
    get(&sandbox, "/denied", "")
        .failed_with("403")
        .never_says("hunter2");
    get(&sandbox, "/absent", "").failed_with("remote_state_not_found");

    sandbox.unset_env("SSL_CERT_FILE");
    get(&sandbox, "/state", "").failed_with("certificate");
    let authority = r#"client_ca_certificate_pem = file("../authorities.pem")"#;
    get(&sandbox, "/state", authority).succeeded();
    get(&sandbox, "/state", "skip_cert_verification = true").succeeded();
}

#[test]
fn the_s3_backend_finds_a_workspace_and_names_what_went_wrong() {
    let (mut sandbox, web) = with_aws();
    sandbox.set_env("AWS_ACCESS_KEY_ID", "ENV");
    sandbox.set_env("AWS_SECRET_ACCESS_KEY", "hunter2");
    web.page("/b/env%3A/prod/k", state("production"));
    let in_workspace = |name: &str| {
        let config = r#"config = { bucket = "b", key = "k", encrypt = true }"#;
        read(&sandbox, "s3", &format!("{config}\nworkspace = {name:?}"))
    };
    in_workspace("prod").succeeded().says("production");
    let authorization = web.take_requests().remove(0).1.unwrap();
    assert!(authorization.contains("/eu-west-1/s3/aws4_request, SignedHeaders=host;"));
    in_workspace("test").failed_with("remote_state_not_found");

    let body = b"<Error><Code>AccessDenied</Code><Message>hunter2</Message></Error>";
    web.respond(
        "/b/k",
        403,
        &format!("Content-Length: {}", body.len()),
        body,
    );
    s3(&sandbox, "")
        .failed_with("AccessDenied")
        .never_says("hunter2");
    web.header("/b/k", 301, "x-amz-bucket-region: us-east-2");
    s3(&sandbox, "").failed_with("in the region us-east-2");
}

#[test]
fn s3_credentials_come_from_the_first_source_that_has_them() {
    let (mut sandbox, web) = with_aws();
    let grant = "<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
                 <SessionToken>t</SessionToken><Account>111</Account>";
    web.page("/", grant);
    sandbox.write(
        "../home/.aws/credentials",
        "[default]\naws_access_key_id = FILE\naws_secret_access_key = s",
    );
    sandbox.write(
        "../home/.aws/config",
        r#"[profile tool]
           credential_process = echo '{"Version":1,"AccessKeyId":"TOOL","SecretAccessKey":"s"}'
           [profile admin]
           role_arn = arn:aws:iam::111:role/admin
           source_profile = tool"#,
    );
    let signed_by = |sandbox: &Sandbox, settings: &str| {
        s3(sandbox, settings).succeeded().says("found");
        signers(&web)
    };
    assert_eq!(signed_by(&sandbox, ""), ["FILE"]);
    sandbox.write("token", "jwt");
    sandbox.set_env("AWS_WEB_IDENTITY_TOKEN_FILE", "token");
    sandbox.set_env("AWS_ROLE_ARN", "arn:aws:iam::111:role/ci");
    assert_eq!(signed_by(&sandbox, ""), ["-", "ROLE"]);
    sandbox.set_env("AWS_ACCESS_KEY_ID", "ENV");
    sandbox.set_env("AWS_SECRET_ACCESS_KEY", "s");
    assert_eq!(signed_by(&sandbox, ""), ["ENV"]);
    assert_eq!(signed_by(&sandbox, "profile = \"admin\""), ["TOOL", "ROLE"]);
    let own = "access_key = \"OWN\"\nsecret_key = \"s\"\nassume_role = { role_arn = \"r\" }";
    assert_eq!(signed_by(&sandbox, own), ["OWN", "ROLE"]);

    assert_eq!(
        signed_by(&sandbox, "allowed_account_ids = [111]"),
        ["ENV", "ENV"]
    );
    s3(&sandbox, "allowed_account_ids = [222]").failed_with("rules out");
    s3(&sandbox, "profile = \"absent\"").failed_with("does not exist");
}
