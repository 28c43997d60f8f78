//! What a shared engine gives its providers: the stage's environment, and a token for the run.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value as Json;

use super::shop;
use crate::support::{Sandbox, SharedEngine};

/// A stack whose provider saves its environment on the engine's machine, first in the file `plan`
/// and then in `apply`.
fn recording(engine: &SharedEngine) -> Sandbox {
    let sandbox = shop(
        engine,
        r#"resource "exec_resource" "a" {
             program = ["./record.sh"]
             calls   = ["read"]
           }"#,
    );
    let script = r#"#!/bin/sh
        cd FOLDER
        export IN_FILE="$(cat "$PURLIN_OIDC_TOKEN_FILE")"
        case "$(cat)" in
          *'"read"'*) [ -e plan ] || env > plan; echo '{"found": false}' ;;
          *) env > apply; echo "using $KEY $PURLIN_OIDC_TOKEN" >&2; echo '{"id": "a"}' ;;
        esac"#;
    let folder = format!("{:?}", engine.machine.dir());
    sandbox.write_script("record.sh", &script.replace("FOLDER", &folder));
    sandbox
}

fn recorded(engine: &SharedEngine, phase: &str) -> BTreeMap<String, String> {
    let text = engine.machine.read(phase);
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

#[test]
fn providers_get_their_stages_environment_and_nobody_elses() {
    let mut engine = SharedEngine::init();
    engine.machine.set_env("OF_ENGINE", "1");
    engine.serve("--allow-provider exec");
    let mut ana = recording(&engine);
    ana.set_env("OF_CLIENT", "1");
    ana.set_env("TF_VAR_of_client", "1");
    for arguments in [
        "KEY=hunter2-hunter2",
        "ROLE=reader",
        "ROLE=writer -phase=apply",
        "OF_DEV=1 -stage=dev",
        "OF_PAST=1",
    ] {
        ana.ok(&format!("env set {arguments}"));
    }
    ana.ok("env rm OF_PAST");
    ana.run("env rm OF_PAST")
        .failed_with("environment_variable_not_found");
    ana.run("env set LD_PRELOAD=./mine.so")
        .failed_with("reserved_variable");
    let planner = engine.token("-user bo -role planner");
    let attempt = ana.purlin("env set A=1").env("PURLIN_TOKEN", planner).run();
    attempt.failed_with("permission_denied");

    ana.apply()
        .says("using (sensitive value) (sensitive value)")
        .never_says("hunter2");
    for (phase, role) in [("plan", "reader"), ("apply", "writer")] {
        let given = recorded(&engine, phase);
        assert_eq!((&*given["KEY"], &*given["ROLE"]), ("hunter2-hunter2", role));
        let mut names = given.keys().map(|name| name.to_uppercase());
        assert_eq!(
            names.find(|name| name.contains("OF_") || name == "PURLIN_TOKEN"),
            None
        );
        assert!(given["HOME"].contains("/data/work/"));
    }
    assert_eq!(
        ana.ok("env list -json")
            .never_says("hunter2")
            .json_lines()
            .len(),
        3
    );
    ana.ok("audit")
        .says("env_set")
        .says("env_removed")
        .never_says("hunter2");
    assert!(!engine.log().contains("hunter2"));

    ana.ok("plan -out=saved");
    ana.ok("env set ROLE=other -phase=apply");
    ana.run("apply saved")
        .failed_with("environment has changed");
}

/// As a cloud asks: in HTTP/1.1, with no token.
fn get(engine: &SharedEngine, path: &str) -> Json {
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_file(engine.authority()).unwrap())
        .unwrap();
    #[allow(deprecated, reason = "the engine is built with ring")]
    let mut settings = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_root_certificates(roots)
    .with_no_client_auth();
    settings.alpn_protocols = vec![b"http/1.1".to_vec()];
    let client = rustls::ClientConnection::new(Arc::new(settings), "127.0.0.1".try_into().unwrap());
    let socket = TcpStream::connect(engine.address()).unwrap();
    let mut stream = rustls::StreamOwned::new(client.unwrap(), socket);
    write!(
        stream,
        "GET {path} HTTP/1.1\r\nHost: engine\r\nConnection: close\r\n\r\n"
    )
    .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn each_phase_has_a_token_that_the_key_published_since_a_rotation_verifies() {
    let issuer = "https://purlin.example";
    let mut engine = SharedEngine::start_with(
        &format!("run_token_issuer = {issuer:?}"),
        "--allow-provider exec",
    );
    let retired = get(&engine, "/.well-known/jwks.json")["keys"][0]["kid"].clone();
    engine.stop().succeeded();
    engine.command("rotate-key --data data").run().succeeded();
    engine.serve("--allow-provider exec");

    let ana = recording(&engine);
    ana.ok("env set -stage=prod PURLIN_OIDC_AUDIENCE=cloud");
    ana.ok("env set -stage=prod CLOUD_TOKEN_FILE=$PURLIN_OIDC_TOKEN_FILE");
    ana.ok("apply -stage=prod -auto-approve");

    engine.serve("");
    let discovered = get(&engine, "/.well-known/openid-configuration");
    assert_eq!(discovered["issuer"], issuer);
    let keys = get(
        &engine,
        discovered["jwks_uri"]
            .as_str()
            .unwrap()
            .strip_prefix(issuer)
            .unwrap(),
    );
    let key = &keys["keys"][0];
    let bytes = |text: &str| BASE64.decode(text).unwrap();
    let [n, e] = ["n", "e"].map(|name| bytes(key[name].as_str().unwrap()));
    let public = RsaPublicKeyComponents { n, e };
    assert!(key["alg"] == "RS256" && key["kid"] != retired);
    assert_eq!(key.get("d"), None);

    for phase in ["plan", "apply"] {
        let given = recorded(&engine, phase);
        assert_eq!(given["CLOUD_TOKEN_FILE"], given["PURLIN_OIDC_TOKEN_FILE"]);
        assert_eq!(given["IN_FILE"], given["PURLIN_OIDC_TOKEN"]);
        let (signed, signature) = given["IN_FILE"].rsplit_once('.').unwrap();
        (public.verify(
            &RSA_PKCS1_2048_8192_SHA256,
            signed.as_bytes(),
            &bytes(signature),
        ))
        .unwrap();
        let read = |part| serde_json::from_slice::<Json>(&bytes(part)).unwrap();
        let (header, claims) = signed.split_once('.').unwrap();
        let (header, claims) = (read(header), read(claims));
        assert_eq!((&header["alg"], &header["kid"]), (&key["alg"], &key["kid"]));
        assert_eq!(
            claims["sub"],
            format!("stack:shop:stage:prod:phase:{phase}")
        );
        let named = ["iss", "aud", "stack", "stage", "phase", "user"].map(|it| claims[it].clone());
        assert_eq!(named, [issuer, "cloud", "shop", "prod", phase, "admin"]);
        assert_eq!(claims["exp"], claims["iat"].as_i64().unwrap() + 3600);
    }
}

#[test]
fn a_subject_that_is_too_long_for_a_cloud_is_warned_of() {
    let engine = SharedEngine::start("");
    let mut ana = shop(&engine, r#"resource "terraform_data" "a" {}"#);
    ana.set_env("PURLIN_STAGE", "a".repeat(99));
    ana.ok("plan").never_says("long_token_subject");
    ana.ok("env set PURLIN_OIDC_AUDIENCE=cloud");
    ana.ok("plan").says("long_token_subject").says("128 bytes");
}

#[test]
fn setting_a_variable_to_the_value_that_it_has_leaves_plans_fresh() {
    let engine = SharedEngine::start("");
    let ana = shop(&engine, r#"resource "terraform_data" "a" {}"#);
    ana.ok("env set REGION=eu");
    ana.ok("plan -out=saved");
    ana.ok("env set REGION=eu");
    ana.ok("apply saved");
}
