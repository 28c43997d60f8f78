//! A provider registry on the loopback address, whose releases are signed by GnuPG.

use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::support::Sandbox;
use crate::web::Web;

pub const LOCK: &str = ".terraform.lock.hcl";
pub const OTHER_PLATFORM: &str = "plan9_mips";
pub const API: &str = "/v1/acme/cloud";

pub fn platform() -> String {
    let arch = std::env::consts::ARCH.replace("x86_64", "amd64");
    format!("linux_{}", arch.replace("aarch64", "arm64"))
}

/// The zip of a provider that is never run, and whose program holds `mark`.
pub fn package(mark: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    // These names sort one way as bytes, and another as paths.
    for name in ["terraform-provider-cloud_v1", "docs/a", "docs.txt"] {
        (zip.start_file(name, options.unix_permissions(0o755))).unwrap();
        writeln!(zip, "#!/bin/sh\ntouch ran # {mark}").unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn sha256(sandbox: &Sandbox, content: &[u8]) -> String {
    sandbox.write("../hashed", content);
    let output = sandbox.command("sha256sum").arg("../hashed").run();
    output.succeeded().stdout[..64].to_owned()
}

pub fn require(sandbox: &Sandbox, file: &str, source: &str, version: &str) {
    let entry = format!("cloud = {{ source = {source:?}, version = {version:?} }}");
    let text = format!("terraform {{\nrequired_providers {{\n{entry}\n}}\n}}\n");
    sandbox.write(file, text);
}

/// The mark in the installed program of a version.
pub fn installed(sandbox: &Sandbox, source: &str, version: &str) -> String {
    let folder = format!(".terraform/providers/{source}/{version}/{}", platform());
    let program = sandbox.read(format!("{folder}/terraform-provider-cloud_v1"));
    program.split("# ").nth(1).unwrap().trim().to_owned()
}

pub fn gpg(sandbox: &Sandbox, arguments: &str) -> String {
    let command = sandbox.command("gpg").arg("--passphrase=");
    let words = "--batch --yes --pinentry-mode loopback".split(' ');
    let command = (words.chain(arguments.split(' '))).fold(command, |c, word| c.arg(word));
    command.run().succeeded().stdout
}

pub struct Publisher {
    pub web: Web,
    pub source: String,
    /// What `gpg` is told, to sign.
    pub signing: String,
    /// What the registry says of each package, over what is true.
    pub claims: Value,
    versions: Vec<Value>,
}

impl Publisher {
    pub fn new(sandbox: &mut Sandbox) -> Self {
        gpg(sandbox, "--quick-gen-key acme ed25519 sign never");
        let web = Web::https(sandbox);
        let services = br#"{"providers.v1": "/v1/"}"#;
        let length = services.len();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {length}");
        web.respond("/.well-known/terraform.json", 200, &headers, services);
        let source = format!("{}/acme/cloud", web.host);
        require(sandbox, "main.tf", &source, ">= 1.0");
        Self {
            web,
            source,
            signing: "-u acme".to_owned(),
            claims: json!({}),
            versions: Vec::new(),
        }
    }

    /// Publishes a version for two platforms, with all the keys that GnuPG has.
    pub fn release(&mut self, sandbox: &Sandbox, version: &str) {
        let key = gpg(sandbox, "--armor --export");
        let mut sums = String::new();
        for platform in [platform(), OTHER_PLATFORM.to_owned()] {
            let (os, arch) = platform.split_once('_').unwrap();
            let (name, zip) = (
                format!("{version}_{platform}.zip"),
                package(&format!("{version} {os}")),
            );
            let sum = sha256(sandbox, &zip);
            sums += &format!("{sum}  {name}\n");
            self.web.page(&format!("/{name}"), zip);
            let mut reply = json!({
                "protocols": ["5.0"], "os": os, "arch": arch, "filename": name, "shasum": sum,
                "download_url": format!("/{name}"),
                "shasums_url": format!("/{version}.sums"),
                "shasums_signature_url": format!("/{version}.sig"),
                "signing_keys": {"gpg_public_keys": [{"ascii_armor": key}]},
            });
            (reply.as_object_mut().unwrap()).extend(self.claims.as_object().unwrap().clone());
            let target = format!("{API}/{version}/download/{os}/{arch}");
            self.web.page(&target, reply.to_string());
        }
        sandbox.write("../sums", &sums);
        gpg(sandbox, &format!("{} --detach-sign ../sums", self.signing));
        self.web.page(&format!("/{version}.sums"), sums);
        let signature = std::fs::read(sandbox.path("../sums.sig")).unwrap();
        self.web.page(&format!("/{version}.sig"), signature);
        self.versions.push(json!({"version": version}));
        let listing = json!({"versions": self.versions}).to_string();
        self.web.page(&format!("{API}/versions"), listing);
    }

    /// Where a version's zip for this machine is.
    pub fn zip(version: &str) -> String {
        format!("/{version}_{}.zip", platform())
    }

    /// How many zips have been asked for since the last call.
    pub fn downloads(&self) -> usize {
        let requests = self.web.take_requests();
        (requests.iter().filter(|(to, _)| to.ends_with(".zip"))).count()
    }
}
