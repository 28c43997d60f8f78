//! `init` and `providers` with a provider registry.

use std::fs;

use serde_json::json;

use crate::publisher::*;
use crate::support::{Output, Sandbox};

fn published(versions: &[&str]) -> (Sandbox, Publisher) {
    let mut sandbox = Sandbox::new();
    let mut publisher = Publisher::new(&mut sandbox);
    for version in versions {
        publisher.release(&sandbox, version);
    }
    (sandbox, publisher)
}

/// Without the mirror.
fn tofu(sandbox: &Sandbox, arguments: &str) -> Output {
    let command = sandbox.tofu(arguments).env("TF_CLI_ARGS_init", "");
    command.run().succeeded()
}

fn entries(sandbox: &Sandbox) -> String {
    sandbox.read(LOCK).split_once("\n\n").unwrap().1.to_owned()
}

fn start_afresh(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    fs::remove_file(sandbox.path(LOCK)).unwrap();
}

/// Sends the default registry's requests to the publisher, and so too any that would stray.
fn stand_in_for_the_default_registry(sandbox: &mut Sandbox, publisher: &Publisher) {
    let host = &publisher.web.host;
    sandbox.write(
        "../tofurc",
        format!(
            r#"host "registry.opentofu.org" {{
              services = {{ "providers.v1" = "https://{host}/v1/" }}
            }}
            credentials "registry.opentofu.org" {{ token = "hunter2" }}"#
        ),
    );
    sandbox.set_env("HTTPS_PROXY", format!("http://{host}"));
    sandbox.set_env("NO_PROXY", "127.0.0.1");
    require(sandbox, "main.tf", "acme/cloud", ">= 1.0");
}

#[test]
fn opentofu_makes_the_same_lock_file_from_the_same_registry() {
    let (sandbox, publisher) = published(&["1.0.0"]);
    let lock = format!("providers lock -platform={OTHER_PLATFORM}");
    sandbox.ok("init").says("signed with key");
    assert!(!sandbox.exists("ran"));
    let ours = entries(&sandbox);
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    tofu(&sandbox, "init -lockfile=readonly").never_says("Warning");
    sandbox.ok(&lock);
    let ours_for_both = entries(&sandbox);
    assert_eq!(ours_for_both.matches("h1:").count(), 2);

    start_afresh(&sandbox);
    tofu(&sandbox, "init");
    assert_eq!(entries(&sandbox), ours);
    tofu(&sandbox, &lock);
    assert_eq!(entries(&sandbox), ours_for_both);
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    sandbox.ok("init").never_says("Wrote");
    assert_eq!(
        installed(&sandbox, &publisher.source, "1.0.0"),
        "1.0.0 linux"
    );
}

#[test]
fn the_version_meets_every_modules_constraints_and_stays_until_an_upgrade() {
    let (sandbox, mut publisher) = published(&["1.9.0", "1.10.0", "2.0.0", "3.0.0-rc.1"]);
    let source = publisher.source.clone();
    let says = |command, version: &str| drop(sandbox.ok(command).says(&format!("cloud {version}")));
    sandbox.write("call.tf", r#"module "m" { source = "./m" }"#);
    require(&sandbox, "m/main.tf", &source, "~> 1");
    says("init", "1.10.0");
    (sandbox.ok("providers")).says(&format!("module.m needs:\n  {source} ~> 1\n"));

    publisher.release(&sandbox, "1.11.0");
    publisher.web.take_requests();
    says("init", "1.10.0");
    assert_eq!(publisher.web.take_requests(), []);
    says("init -upgrade", "1.11.0");

    require(&sandbox, "m/main.tf", &source, ">= 2");
    sandbox.run("init").failed_with("lock_file_outdated");
    says("init -upgrade", "2.0.0");
    require(&sandbox, "m/main.tf", &source, "3.0.0-rc.1");
    says("init -upgrade", "3.0.0-rc.1");
    require(&sandbox, "m/main.tf", &source, "< 1");
    let refusal = sandbox
        .run("init -upgrade")
        .failed_with("no_matching_version");
    refusal.says("newest release is 2.0.0");
}

#[test]
fn whatever_is_tampered_with_is_refused_and_the_earlier_installation_stays() {
    let (sandbox, mut publisher) = published(&["1.0.0"]);
    sandbox.ok("init");
    let before = (sandbox.read(LOCK), sandbox.files(".terraform"));
    let (forged, zip) = (package("forged"), Publisher::zip("2.0.0"));
    let sum = sha256(&sandbox, &forged);
    let sums = format!("{sum}  {}\n", &zip[1..]);
    let old_signature = fs::read(sandbox.path("../sums.sig")).unwrap();
    let stranger = Sandbox::new();
    gpg(&stranger, "--quick-gen-key stranger ed25519 sign never");
    let strangers = json!({"gpg_public_keys": [{"ascii_armor": gpg(&stranger, "-a --export")}]});

    type Pages<'a> = &'a [(&'a str, &'a [u8])];
    let forged_list: Pages = &[(&zip, &forged), ("/2.0.0.sums", sums.as_bytes())];
    let cases: [(_, Pages, _); 10] = [
        (json!({}), &[(&zip, &forged)], "checksum_mismatch"),
        (
            json!({"shasum": sum}),
            &[(&zip, &forged)],
            "checksum_mismatch",
        ),
        (json!({"shasum": sum}), forged_list, "bad_signature"),
        (
            json!({}),
            &[("/2.0.0.sig", &old_signature)],
            "bad_signature",
        ),
        (json!({}), &[("/2.0.0.sig", b"")], "bad_signature"),
        (json!({"signing_keys": strangers}), &[], "bad_signature"),
        (json!({"signing_keys": {}}), &[], "bad_signature"),
        (json!({"protocols": ["4.0"]}), &[], "unsupported_protocol"),
        (json!({"os": "plan9"}), &[], "bad_registry_reply"),
        (
            json!({"download_url": "file:///a.zip"}),
            &[],
            "bad_registry_reply",
        ),
    ];
    for (claims, pages, code) in cases {
        publisher.claims = claims;
        publisher.release(&sandbox, "2.0.0");
        for (target, body) in pages {
            publisher.web.page(target, body);
        }
        sandbox.run("init -upgrade").failed_with(code);
        assert_eq!((sandbox.read(LOCK), sandbox.files(".terraform")), before);
    }
}

#[test]
fn a_release_that_is_signed_again_with_other_contents_does_not_match_the_lock_file() {
    let (sandbox, mut publisher) = published(&["1.0.0"]);
    sandbox.ok("init");
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    publisher.release(&sandbox, "2.0.0");
    sandbox.edit(LOCK, r#""1.0.0""#, r#""2.0.0""#);
    let refusal = sandbox.run("init").failed_with("checksum_mismatch");
    refusal.says(LOCK);
    assert_eq!(sandbox.files(".terraform"), [""; 0]);
}

#[test]
fn an_init_that_is_killed_in_a_download_leaves_the_earlier_installation() {
    let (mut sandbox, mut publisher) = published(&["1.0.0"]);
    sandbox.ok("init");
    let lock = sandbox.read(LOCK);
    publisher.release(&sandbox, "2.0.0");
    let zip = Publisher::zip("2.0.0");
    publisher.web.respond(&zip, 200, "Server: slow", &[0; 2048]);
    sandbox.set_env("TERM", "xterm");
    let mut init = sandbox.purlin("init -upgrade").on_terminal().start();
    init.wait_for_text("cloud ");
    init.kill();
    assert_eq!(sandbox.read(LOCK), lock);
    sandbox.ok("init").says("Using");

    publisher.release(&sandbox, "2.0.0");
    let init = sandbox.purlin("init -upgrade").on_terminal();
    init.run().succeeded().says("cloud [====");
    let folder = format!(".terraform/providers/{}/2.0.0", publisher.source);
    assert_eq!(sandbox.path(folder).read_dir().unwrap().count(), 1);
}

#[test]
fn an_expired_key_warns_and_a_revoked_one_is_refused() {
    let (sandbox, mut publisher) = published(&[]);
    let then = "--faked-system-time 20200101T000000!";
    gpg(
        &sandbox,
        &format!("{then} --quick-gen-key old rsa2048 cert never"),
    );
    let listing = gpg(&sandbox, "--with-colons --list-keys old");
    let print = listing.split("fpr:::::::::").nth(1).unwrap()[..40].to_owned();
    gpg(
        &sandbox,
        &format!("{then} --quick-add-key {print} rsa2048 sign 1y"),
    );
    publisher.signing = format!("{then} -u old");
    publisher.release(&sandbox, "1.0.0");
    let strict = sandbox.purlin("init");
    let strict = strict.env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true");
    strict.run().failed_with("bad_signature").says("expired");
    (sandbox.ok("init").says("signing_key_expired")).says(&print[24..]);

    start_afresh(&sandbox);
    let revocation = sandbox.read(format!("../home/.gnupg/openpgp-revocs.d/{print}.rev"));
    sandbox.write(
        "../revocation",
        revocation.replace(":-----BEGIN", "-----BEGIN"),
    );
    gpg(&sandbox, "--import ../revocation");
    let key = gpg(&sandbox, "--armor --export old");
    // GnuPG no longer signs with that key, so the list keeps its first signature.
    let signature = fs::read(sandbox.path("../sums.sig")).unwrap();
    publisher.signing = "-u acme".to_owned();
    publisher.claims = json!({"signing_keys": {"gpg_public_keys": [{"ascii_armor": key}]}});
    publisher.release(&sandbox, "1.0.0");
    publisher.web.page("/1.0.0.sig", signature);
    let refusal = sandbox.run("init").failed_with("bad_signature");
    refusal.says("revoked");
}

#[test]
fn only_the_default_registry_may_lack_a_key_and_only_its_api_gets_the_token() {
    let (mut sandbox, mut publisher) = published(&[]);
    publisher.claims = json!({"signing_keys": {"gpg_public_keys": null}});
    publisher.release(&sandbox, "1.0.0");
    stand_in_for_the_default_registry(&mut sandbox, &publisher);
    let strict = sandbox.purlin("init");
    let strict = strict.env("OPENTOFU_ENFORCE_GPG_VALIDATION", "true");
    strict.run().failed_with("bad_signature");
    (sandbox.ok("init").says("provider_unsigned")).never_says("hunter2");
    for (target, token) in publisher.web.take_requests() {
        let expected = target.starts_with(API).then_some("Bearer hunter2");
        assert_eq!(token.as_deref(), expected, "{target}");
    }
}

#[test]
fn terraforms_lock_file_keeps_its_versions() {
    let (mut sandbox, publisher) = published(&["1.0.0", "2.0.0"]);
    stand_in_for_the_default_registry(&mut sandbox, &publisher);
    let entry = "{\nversion = \"1.0.0\"\nhashes = [\"h1:other\"]\n}";
    sandbox.write(
        LOCK,
        format!("provider \"registry.terraform.io/acme/cloud\" {entry}"),
    );
    (sandbox.run("init -lockfile=readonly")).failed_with("lock_file_outdated");
    (sandbox.ok("init").says("lock_file_converted")).says("opentofu.org/acme/cloud 1.0.0");
    assert!(!sandbox.read(LOCK).contains("terraform.io"));
}

#[test]
fn a_read_only_lock_file_from_another_platform_is_enough() {
    let (sandbox, _publisher) = published(&["1.0.0"]);
    (sandbox.run("init -lockfile=readonly")).failed_with("lock_file_outdated");
    sandbox.ok(&format!("providers lock -platform={OTHER_PLATFORM}"));
    let lock = sandbox.read(LOCK);
    sandbox.ok("init -lockfile=readonly").says("Installed");
    sandbox.ok("init -lockfile=readonly").says("Using");
    assert_eq!(sandbox.read(LOCK), lock);
    sandbox.write(LOCK, format!("{}}}", lock.split("hashes").next().unwrap()));
    (sandbox.run("init -lockfile=readonly")).failed_with("lock_file_outdated");
}

#[test]
fn stacks_that_share_a_cache_download_once_and_never_use_a_damaged_copy() {
    let (mut sandbox, publisher) = published(&["1.0.0"]);
    let (source, cache) = (&publisher.source, sandbox.root().join("cache"));
    sandbox.set_env("TF_PLUGIN_CACHE_DIR", &cache);
    let stacks = ["a", "b", "c", "d"];
    let inits = stacks.map(|stack| {
        require(&sandbox, &format!("{stack}/main.tf"), source, ">= 1.0");
        sandbox.purlin(&format!("-chdir={stack} init")).start()
    });
    inits.into_iter().for_each(|i| drop(i.wait().succeeded()));
    assert_eq!(publisher.downloads(), 1);
    let locks = stacks.map(|stack| sandbox.read(format!("{stack}/{LOCK}")));
    assert!(locks.iter().all(|lock| *lock == locks[0]));

    let program = cache.join(sandbox.files(&cache).last().unwrap());
    sandbox.write(program, "# damaged");
    sandbox.ok("init");
    assert_eq!(publisher.downloads(), 1);
    assert_eq!(installed(&sandbox, source, "1.0.0"), "1.0.0 linux");
    sandbox.ok("-chdir=a init").says("Using");
}
