//! The `null`, `random`, `local` and `tls` providers. Only `local` has objects that can drift, and
//! only `random` can import.

use crate::support::{Receiver, Sandbox};
use crate::{converge, stored};

#[test]
fn null_resources_are_replaced_by_their_triggers() {
    let sandbox = Sandbox::initialised(
        r#"resource "null_resource" "a" { triggers = { v = 1 } }
           resource "null_resource" "b" { triggers = { a = null_resource.a.id } }"#,
    );
    converge(
        &sandbox,
        &["null_resource.a: create", "null_resource.b: create"],
    );
    sandbox.edit("main.tf", "v = 1", "v = 2");
    converge(
        &sandbox,
        &[
            "null_resource.a: delete, create",
            "null_resource.b: delete, create",
        ],
    );
    let id = &stored(&sandbox, "null_resource.a")["id"];
    assert_eq!(stored(&sandbox, "null_resource.b")["triggers"]["a"], *id);

    sandbox.edit("main.tf", r#""b""#, r#""c""#);
    sandbox
        .run("import null_resource.c 1")
        .exited(1)
        .says("Import Not Implemented");
    sandbox.destroy();
    assert_eq!(sandbox.addresses(), [""; 0]);
}

#[test]
fn random_values_last_until_their_inputs_change_and_can_be_imported() {
    let sandbox = Sandbox::initialised(
        r#"resource "random_password" "db" { length = 20 }
           resource "random_integer" "big" {
             min = 9007199254740993
             max = 9007199254740993
           }"#,
    );
    converge(
        &sandbox,
        &["random_integer.big: create", "random_password.db: create"],
    );
    assert_eq!(
        stored(&sandbox, "random_integer.big")["result"],
        9007199254740993_u64
    );
    let password = stored(&sandbox, "random_password.db")["result"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(password.len(), 20);

    sandbox.edit("main.tf", "length = 20", "length = 24");
    sandbox
        .ok("plan")
        .never_says(&password)
        .says("forces replacement");
    converge(&sandbox, &["random_password.db: delete, create"]);

    sandbox.write(
        "more.tf",
        r#"resource "random_string" "old" {
             length  = 5
             special = true
           }
           import {
             to = random_string.old
             id = "hello"
           }"#,
    );
    converge(&sandbox, &["random_string.old: import"]);
    assert_eq!(stored(&sandbox, "random_string.old")["result"], "hello");
    sandbox.destroy();
    assert_eq!(sandbox.addresses(), [""; 0]);
}

const FILE: &str = r#"
resource "local_file" "note" {
  filename = "out/note.txt"
  content  = "first"
}
"#;

#[test]
fn a_local_file_is_replaced_restored_read_and_removed() {
    let read = r#"data "local_file" "note" { filename = local_file.note.filename }
                  output "read" { value = data.local_file.note.content }"#;
    let sandbox = Sandbox::initialised(&format!("{FILE}{read}"));
    let reads = "data.local_file.note: read";
    converge(&sandbox, &[reads, "local_file.note: create"]);
    sandbox.edit("main.tf", "first", "zweite Fassung: ä");
    converge(&sandbox, &[reads, "local_file.note: delete, create"]);
    sandbox.ok("output read").says("zweite Fassung: ä");

    sandbox.write("out/note.txt", "scribbled");
    converge(&sandbox, &[reads, "local_file.note: create"]);
    assert_eq!(sandbox.read("out/note.txt"), "zweite Fassung: ä");
    sandbox.destroy();
    assert!(!sandbox.exists("out/note.txt"));
}

#[test]
fn destroy_spares_a_file_that_someone_has_overwritten() {
    let sandbox = Sandbox::initialised(FILE);
    sandbox.apply();
    sandbox.write("out/note.txt", "someone's work");
    sandbox.destroy();
    assert_eq!(sandbox.read("out/note.txt"), "someone's work");
}

#[test]
fn a_file_survives_a_rename_without_moved_and_a_create_first_replacement() {
    let sandbox = Sandbox::initialised(FILE);
    sandbox.apply();
    sandbox.edit(
        "main.tf",
        r#""note" {"#,
        "\"memo\" {\n  lifecycle { create_before_destroy = true }",
    );
    sandbox.apply();
    assert_eq!(sandbox.read("out/note.txt"), "first");
    sandbox.ok("apply -auto-approve -replace=local_file.memo");
    assert_eq!(sandbox.read("out/note.txt"), "first");
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_certificate_is_updated_in_place_and_follows_its_key() {
    let sandbox = Sandbox::initialised(
        r#"resource "tls_private_key" "key" { algorithm = "ECDSA" }
           resource "tls_self_signed_cert" "cert" {
             private_key_pem       = tls_private_key.key.private_key_pem
             validity_period_hours = 48
             early_renewal_hours   = 1
             allowed_uses          = ["server_auth"]
             subject { common_name = "example.com" }
           }"#,
    );
    let (key, cert) = ("tls_private_key.key", "tls_self_signed_cert.cert");
    converge(
        &sandbox,
        &[&format!("{key}: create"), &format!("{cert}: create")],
    );
    let first = stored(&sandbox, cert)["cert_pem"].clone();

    sandbox.edit("main.tf", "= 1\n", "= 2\n");
    converge(&sandbox, &[&format!("{cert}: update")]);
    assert_eq!(stored(&sandbox, cert)["cert_pem"], first);

    sandbox.edit("main.tf", "ECDSA", "ED25519");
    sandbox.ok("plan").never_says("PRIVATE KEY");
    converge(
        &sandbox,
        &[
            &format!("{key}: delete, create"),
            &format!("{cert}: delete, create"),
        ],
    );
    assert_ne!(stored(&sandbox, cert)["cert_pem"], first);

    sandbox.edit("main.tf", "ED25519", "ROT13");
    sandbox
        .run("validate")
        .exited(1)
        .says("main.tf:1:")
        .says("must be one of");
    sandbox.edit("main.tf", "ROT13", "ED25519");
    sandbox.destroy().never_says("PRIVATE KEY");
    assert_eq!(sandbox.addresses(), [""; 0]);
}

#[test]
fn an_installed_providers_reference_has_its_own_descriptions() {
    let sandbox = Sandbox::initialised(r#"resource "local_file" "a" { filename = "a" }"#);
    let page = sandbox.ok("provider docs local");
    page.says("## `local_file` (resource)\n\nGenerates a local file")
        .says("| `filename` | `string` | required | The path to the file")
        .says("## `local_file` (data source)")
        .says("`direxists(path: string) -> bool`");
}

#[test]
fn the_bridge_joins_the_trace() {
    let mut sandbox = Sandbox::initialised(r#"resource "null_resource" "a" {}"#);
    sandbox.wait_until_no_process_is_left();
    let collector = Receiver::collecting(&mut sandbox);
    sandbox.apply();
    sandbox.wait_until_no_process_is_left();
    let spans = collector.spans();
    spans.assert_all_descend_from("purlin apply");
    let call = spans.named("ApplyResourceChange");
    assert_eq!(call.service, "purlin-provider-terraform");
    assert!(spans.path_to(call).contains("provider.create"));
}
