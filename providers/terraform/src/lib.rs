//! The bridge to Terraform and OpenTofu providers: Purlin's provider contract on one side, plugin
//! protocols 5 and 6 on the other. One process of it serves one installed package.
//!
//! This crate knows the two protocols, and nothing of the engine's own crates.

mod call;
mod failure;
mod host;
mod known;
mod operations;
mod package;
mod planning;
mod process;
mod redaction;
mod resource;
mod schema;
mod service;
pub mod value;

/// The messages of `tfplugin.proto`.
pub mod tfplugin {
    tonic::include_proto!("tfplugin");
}

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use purlin_proto::handshake::SOCKET_VARIABLE;

use self::host::Host;
use self::package::Package;
use self::service::Service;

const PROGRAM: &str = "purlin-provider-terraform";

pub fn main() -> ExitCode {
    if let Some(failed) = process::become_provider_if_asked() {
        return failed;
    }
    let socket = std::env::var_os(SOCKET_VARIABLE).map(PathBuf::from);
    let (Some(socket), Some(package)) = (socket, Package::from_environment()) else {
        eprintln!(
            "{PROGRAM} {} runs Terraform and OpenTofu providers for Purlin.\n\
             It is not run by hand: `purlin` starts it for each provider that `purlin init` installed.",
            env!("CARGO_PKG_VERSION")
        );
        return ExitCode::FAILURE;
    };
    let host = Arc::new(Host::new(package, socket.with_added_extension("d")));
    purlin_sdk::serve_protocol(PROGRAM, &socket, Service(host.clone()), host.close())
}
