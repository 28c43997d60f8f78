//! The arguments of `providers`. Their comments are the help text.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use purlin_model::ProviderSource;
use purlin_packages::Platform;

use super::{TestFolder, Variables};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Providers {
    #[command(subcommand)]
    pub command: Option<ProvidersCommand>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Reading {
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub tests: TestFolder,
}

#[derive(Subcommand)]
pub enum ProvidersCommand {
    /// Record the providers' hashes in the lock file, for any platform, and install nothing
    #[command(
        after_help = "Example:\n  purlin providers lock -platform=linux_amd64 -platform=darwin_arm64"
    )]
    Lock {
        #[command(flatten)]
        flags: LockProviders,
        #[command(flatten)]
        reading: Reading,
    },
}

#[derive(Args)]
pub struct LockProviders {
    /// Only these providers
    #[arg(value_name = "SOURCE", value_parser = source)]
    pub sources: Vec<ProviderSource>,
    /// A platform to record. May be repeated [default: this machine's]
    #[arg(long, value_name = "OS_ARCH", value_parser = platform)]
    pub platform: Vec<Platform>,
    /// Trust this filesystem mirror, in place of the registries
    #[arg(long, value_name = "DIR", conflicts_with = "net_mirror")]
    pub fs_mirror: Option<PathBuf>,
    /// Trust this network mirror, in place of the registries
    #[arg(long, value_name = "URL")]
    pub net_mirror: Option<String>,
}

fn source(text: &str) -> Result<ProviderSource, &'static str> {
    let source = ProviderSource::parse(text);
    let source = source.implied().unwrap_or(source);
    (source.parts().is_some().then_some(source)).ok_or("expected [HOST/]NAMESPACE/TYPE")
}

fn platform(text: &str) -> Result<Platform, &'static str> {
    Platform::parse(text).ok_or("expected OS_ARCH, such as linux_amd64")
}
