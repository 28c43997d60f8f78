//! The arguments of `state import`, `state export` and `state replace-provider`.

use std::path::PathBuf;

use clap::Args;
use purlin_proto::v1::export_state_request::Reader;

use super::edits::Waiting;
use super::flags::Input;
use super::variables::Variables;

#[derive(Args)]
pub struct StateImport {
    /// A state file of version 4, or - for standard input
    #[arg(value_name = "FILE")]
    pub file: PathBuf,
    /// Forget all that the stage has now. No object is touched
    #[arg(long)]
    pub force: bool,
    /// Import it although another stage has a state of the same lineage
    #[arg(long)]
    pub allow_same_lineage: bool,
    /// Only say what would be imported
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub waiting: Waiting,
    #[command(flatten)]
    pub variables: Variables,
}

#[derive(Args)]
pub struct StateExport {
    /// opentofu or terraform: whose registry to name [default: as imported, or else terraform]
    #[arg(long = "for", value_name = "TOOL", value_parser = reader)]
    pub reader: Option<Reader>,
    /// Leave out, with a warning, the objects that a state file cannot hold
    #[arg(long)]
    pub partial: bool,
    /// Hand the stage over: Purlin refuses to plan for it until it is imported again
    #[arg(long)]
    pub retire: bool,
}

#[derive(Args)]
pub struct ReplaceProvider {
    /// The source that the state has, such as hashicorp/aws
    #[arg(value_name = "FROM")]
    pub from: String,
    /// The source that takes its place
    #[arg(value_name = "TO")]
    pub to: String,
    /// Do not ask for confirmation
    #[arg(long)]
    pub auto_approve: bool,
    #[command(flatten)]
    pub waiting: Waiting,
}

fn reader(text: &str) -> Result<Reader, &'static str> {
    match text {
        "opentofu" | "tofu" => Ok(Reader::Opentofu),
        "terraform" => Ok(Reader::Terraform),
        _ => Err("expected opentofu or terraform"),
    }
}
