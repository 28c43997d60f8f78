//! The commands. Their comments are the help text.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Parser, Subcommand};

use super::authoring::{Get, Init, Locking, WorkspaceCommand, shell};
use super::changing;
use super::edits::{Move, Remove, Taint};
use super::values::positive;
use super::variables::Variables;

/// Purlin plans and applies infrastructure from Terraform configuration.
#[derive(Parser)]
#[command(
    name = "purlin",
    bin_name = "purlin",
    no_binary_name = true,
    args_override_self = true,
    // The real version is printed by the caller, which knows it.
    version = "",
    disable_version_flag = true,
    after_help = "Every flag takes one dash or two.

Examples:
  purlin plan                       See what would change
  purlin apply                      Make the changes, after you confirm
  purlin -chdir=infra output -json  Read another folder's outputs"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Switch to this folder first
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        help_heading = "Global options"
    )]
    pub chdir: Option<PathBuf>,

    /// The stage to work on [default: PURLIN_STAGE, TF_WORKSPACE, or the selected workspace]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options", value_parser = NonEmptyStringValueParser::new())]
    pub stage: Option<String>,

    /// Print no colours
    #[arg(long, global = true, help_heading = "Global options")]
    no_color: bool,

    /// Print each warning on one line
    #[arg(long, global = true, help_heading = "Global options")]
    compact_warnings: bool,

    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: Option<bool>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Install the configuration's modules and providers
    #[command(after_help = "Examples:\n  purlin init\n  purlin init -upgrade")]
    Init(Init),

    /// Install the configuration's modules
    Get(Get),

    /// List the providers that the configuration and the state need
    Providers(super::Providers),

    /// Test, package and install native providers
    #[command(subcommand)]
    Provider(super::ProviderCommand),

    /// Evaluate expressions against the configuration and the state
    #[command(after_help = "Examples:
  purlin console
  echo 'cidrsubnet(var.network, 8, 2)' | purlin console -var-file=prod.tfvars")]
    Console {
        #[command(flatten)]
        variables: Variables,
        #[command(flatten)]
        _locking: Locking,
    },

    /// Check the configuration, without reading state
    #[command(after_help = "Examples:\n  purlin validate\n  purlin validate -json")]
    Validate {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        /// Leave out the test files
        #[arg(long)]
        no_tests: bool,
        #[command(flatten)]
        tests: super::TestFolder,
    },

    /// Run the tests in *.tftest.hcl files, which may make real objects
    #[command(
        after_help = "Examples:\n  purlin test\n  purlin test -filter=tests/site.tftest.hcl -verbose"
    )]
    Test(super::Testing),

    /// Rewrite configuration files in the standard style
    #[command(after_help = "Examples:\n  purlin fmt -recursive\n  purlin fmt -check -diff")]
    Fmt(super::Formatting),

    /// Show what an apply would change
    #[command(after_help = "Examples:
  purlin plan -var-file=prod.tfvars -var region=eu
  purlin plan -out=next.plan
  purlin plan -target='module.db' -detailed-exitcode")]
    Plan(changing::Plan),

    /// Make the changes that the configuration asks for
    #[command(after_help = "Examples:
  purlin apply
  purlin apply next.plan
  purlin apply -auto-approve -replace='fs_file.page[0]'")]
    Apply(changing::Apply),

    /// Destroy everything in the stage
    #[command(after_help = "Examples:
  purlin destroy -stage=preview
  purlin destroy -target=fs_file.page")]
    Destroy(changing::Destroy),

    /// Record in the state what has changed outside Purlin
    #[command(after_help = "This is `apply -refresh-only -auto-approve`. It changes no object.")]
    Refresh(changing::Refresh),

    /// Link an existing object to a declared resource, without changing it
    #[command(after_help = "Example:\n  purlin import fs_file.page site/index.html")]
    Import(super::edits::Import),

    /// Compare the objects with the configuration, and change nothing
    #[command(
        after_help = "Examples:\n  purlin drift -detailed-exitcode\n  purlin drift -repair\n  purlin drift -last -all"
    )]
    Drift(changing::Drift),

    /// Keep the stage's links in a file, from which an empty engine recovers them
    #[command(subcommand)]
    Links(LinksCommand),

    /// Apply an earlier version's configuration and variables again
    #[command(after_help = "This restores configuration, not data.

Examples:
  purlin history
  purlin rollback 12")]
    Rollback(changing::Rollback),

    /// Show the state, or a saved plan
    #[command(after_help = "Examples:\n  purlin show\n  purlin show -json next.plan")]
    Show {
        /// A plan saved by `purlin plan -out`, a plan's id, or a version from `purlin history`
        file: Option<PathBuf>,
        /// Print Terraform's JSON format, with sensitive values revealed
        #[arg(long)]
        json: bool,
    },

    /// Show the outputs of the last complete apply
    #[command(
        after_help = "Sensitive values are printed with NAME or -json, and hidden otherwise.

Examples:
  purlin output
  purlin output -raw url"
    )]
    Output {
        /// The one output to show
        name: Option<String>,
        /// Print JSON
        #[arg(long, conflicts_with = "raw")]
        json: bool,
        /// Print a string, number or bool with no quotes and no newline
        #[arg(long, requires = "name")]
        raw: bool,
    },

    /// Have the next apply replace a resource
    #[command(after_help = "Example:\n  purlin taint 'fs_file.page[0]'")]
    Taint(Taint),

    /// Undo `taint`
    Untaint(Taint),

    /// Inspect or edit the state
    #[command(subcommand)]
    State(StateCommand),

    /// List the stage's applies, newest first
    #[command(after_help = "Examples:\n  purlin history -limit 5\n  purlin history -json")]
    History {
        /// Print one JSON object for each version
        #[arg(long)]
        json: bool,
        /// Show at most this many versions
        #[arg(long, value_name = "N", value_parser = positive::<u32>)]
        limit: Option<u32>,
    },

    /// List a shared engine's runs, newest first
    #[command(after_help = "Examples:\n  purlin runs -active\n  purlin runs -stack=shop -json")]
    Runs(super::RunListing),

    /// Follow a shared engine's run from its start, even if it has ended
    #[command(after_help = "Exits as the run's own command would. Ctrl-C leaves the run going.")]
    Attach {
        /// An id that `purlin runs` lists
        run: String,
        /// Print one JSON event a line
        #[arg(long)]
        json: bool,
    },

    /// Stop a run once its running steps have finished
    Cancel {
        /// An id that `purlin runs` lists
        run: String,
        /// Cancel the running steps too
        #[arg(long)]
        abort: bool,
    },

    /// Save all that the engine stores, encrypted and without its key
    #[command(after_help = "Runs go on meanwhile. `purlin-engine restore` reads the file.")]
    Backup {
        /// Where to write. It must not exist
        file: PathBuf,
    },

    /// Remove old plans and runs that nothing needs
    Prune(super::Pruning),

    /// Install, list and try the rules that judge plans
    #[command(subcommand)]
    Policy(super::PolicyCommand),

    /// List the plans that rules hold for approval
    Approvals(super::ApprovalListing),

    /// Sign a held plan that someone else made
    Approve(super::Deciding),

    /// Refuse a held plan, for good
    Reject(super::Deciding),

    /// List who planned, approved, ran and administered what, newest first
    #[command(after_help = "Example:\n  purlin audit -event=approved -since=168h -json")]
    Audit(super::Auditing),

    /// Set, list and remove the stage's secrets
    #[command(subcommand)]
    Secret(super::SecretCommand),

    /// Set, list and remove the variables that a stage's providers get on a shared engine
    #[command(subcommand)]
    Env(super::EnvCommand),

    /// Keep a token for a shared engine, read from standard input
    #[command(
        after_help = "Example:\n  PURLIN_CA_FILE=ca.pem purlin login https://purlin.example.com:7420"
    )]
    Login {
        /// The engine's address [default: PURLIN_ENGINE]
        url: Option<String>,
    },

    /// Forget the token for a shared engine
    Logout {
        /// The engine's address [default: PURLIN_ENGINE]
        url: Option<String>,
    },

    /// Show whom the engine takes you to be
    Whoami,

    /// Issue, list and revoke a shared engine's tokens
    #[command(subcommand)]
    Token(super::TokenCommand),

    /// List, disable and enable a shared engine's users
    #[command(subcommand)]
    User(super::UserCommand),

    /// List, select, make and delete stages
    #[command(subcommand)]
    Workspace(WorkspaceCommand),

    /// Print the blocks' dependencies in Graphviz's DOT language
    #[command(after_help = "Example:\n  purlin graph | dot -Tsvg > graph.svg")]
    Graph {
        #[command(flatten)]
        variables: Variables,
    },

    /// Print a shell's script for completing commands and flags
    #[command(after_help = "Example:\n  source <(purlin completions bash)")]
    Completions {
        /// bash, zsh, fish, elvish or powershell
        #[arg(value_parser = shell)]
        shell: clap_complete::Shell,
    },

    /// Print the version
    Version {
        /// Print Terraform's JSON format, with the locked providers
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    /// Whether it runs on this machine even for a stack that lives on a shared engine.
    pub fn is_local(&self) -> bool {
        matches!(
            self,
            Self::Init(_)
                | Self::Get(_)
                | Self::Providers(_)
                | Self::Provider(_)
                | Self::Validate { .. }
                | Self::Test(_)
                | Self::Fmt(_)
                | Self::Graph { .. }
                | Self::State(StateCommand::Transfer)
                | Self::Login { .. }
                | Self::Logout { .. }
        )
    }

    /// For one that acts on every stage whatever is named: what to do in place of naming one.
    pub fn instead_of_a_stage(&self) -> Option<&'static str> {
        match self {
            Self::Token(super::TokenCommand::Create { .. }) => {
                Some("confine the token with -scope=STACK/STAGE")
            }
            Self::Policy(super::PolicyCommand::Push { .. }) => {
                Some("test `change.stage` in a rule's condition")
            }
            Self::Token(_)
            | Self::User(_)
            | Self::Prune(_)
            | Self::Backup { .. }
            | Self::State(StateCommand::Transfer)
            | Self::Audit(super::Auditing {
                command: Some(_), ..
            }) => Some("leave the flag out, if you mean them all"),
            _ => None,
        }
    }
}

#[derive(Subcommand)]
pub enum LinksCommand {
    /// Write links.STAGE.lock.json, which later runs keep up to date
    #[command(after_help = "Example:\n  purlin links export && git add links.default.lock.json")]
    Export {
        /// Overwrite a file that is invalid
        #[arg(long)]
        force: bool,
    },
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// List the addresses in the state
    #[command(after_help = "Examples:\n  purlin state list\n  purlin state list module.db")]
    List {
        /// List only what is at or under these addresses
        #[arg(value_name = "ADDR")]
        addresses: Vec<String>,
    },

    /// Show one resource
    #[command(after_help = "Example:\n  purlin state show 'fs_file.page[\"home\"]'")]
    Show {
        /// The address of one instance
        #[arg(value_name = "ADDR")]
        address: String,
    },

    /// Give resources another address
    #[command(
        alias = "move",
        after_help = "Examples:
  purlin state mv fs_file.old fs_file.new
  purlin state mv 'fs_file.page[0]' 'fs_file.page[\"home\"]'
  purlin state mv module.db module.app.module.db"
    )]
    Mv(Move),

    /// Stop tracking resources, and keep their objects
    #[command(
        alias = "remove",
        after_help = "Example:\n  purlin state rm -dry-run module.db"
    )]
    Rm(Remove),

    /// Take over the resources in a Terraform or OpenTofu state file
    #[command(
        after_help = "This changes no object. Give the variables that a plan would get.

Examples:
  purlin state import terraform.tfstate
  TF_WORKSPACE=prod tofu state pull | purlin state import -stage=prod -var-file=prod.tfvars -"
    )]
    Import(super::StateImport),

    /// Print the state as Terraform and OpenTofu keep it, with sensitive values revealed
    #[command(
        after_help = "Example:\n  purlin state export -retire -stage=prod | TF_WORKSPACE=prod tofu state push -"
    )]
    Export(super::StateExport),

    /// Move this folder's stack, with all its stages and history, to the shared engine
    #[command(
        after_help = "Example:\n  PURLIN_ENGINE=https://purlin.example:7420 purlin state transfer"
    )]
    Transfer,

    /// Hand a provider's resources to another source, such as a fork
    #[command(
        after_help = "Example:\n  purlin state replace-provider hashicorp/aws example.com/acme/aws"
    )]
    ReplaceProvider(super::ReplaceProvider),
}
