//! An engine that a team shares: `purlin-engine init`, `serve` and `admin-token`.
//!
//! A call comes by `listener` (TLS) to `gate`, which asks `sign_in` who is calling and
//! `permissions` what they may do, before any handler sees it.

pub mod accounts;
mod discovery;
mod folder;
mod gate;
mod listener;
mod oidc;
mod permissions;
mod recovery;
mod server;
pub mod settings;
mod sign_in;
pub mod slots;
mod tls;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Subcommand};
use purlin_core::Clock;
use purlin_model::Diagnostic;
use purlin_model::access::{Grant, Role};
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::store::Store;

use self::accounts::{Accounts, Order};
pub use self::folder::DataFolder;
pub use self::recovery::enclosures;
pub use self::settings::Settings;
use self::slots::Slots;
use crate::hosting::tokens::Issuer;
use crate::hosting::{Hosting, Supply};
use crate::lifetime::Lifetime;
use crate::monitoring::Monitoring;
use crate::service::{Engine, State};
use crate::startup;
use crate::system::System;

/// The actor of what is done on the engine's own machine. No user can have this name.
pub const CONSOLE: &str = "(engine)";

/// What only a shared engine has.
pub struct Shared {
    pub settings: Settings,
    pub accounts: Arc<Accounts>,
    pub hosting: Arc<Hosting>,
    pub run_slots: Slots,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the data folder of a shared engine, and print the first admin token
    Init(FirstAdmin),
    /// Serve a team, over TLS
    Serve(Serving),
    /// Print a new admin token, while the engine is stopped
    AdminToken(FirstAdmin),
    #[command(flatten)]
    Recovery(recovery::Command),
}

#[derive(Args)]
pub struct FirstAdmin {
    /// Where the engine keeps everything
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Whose token it is
    #[arg(long, value_name = "NAME", default_value = "admin")]
    user: String,
}

/// --hostname and --allow-provider add to their lists in DIR/purlin-engine.hcl. Any other flag takes
/// the place of its setting there.
#[derive(Args)]
pub struct Serving {
    /// A folder that `init` made
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The address to serve. Port 0 takes a free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// A further name by which clients reach the engine, for its own certificate
    #[arg(long, value_name = "NAME")]
    hostname: Vec<String>,
    /// Your own certificate and its chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// That certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Serve without TLS. Only on a loopback address
    #[arg(long, conflicts_with_all = ["tls_certificate", "hostname"])]
    plaintext: bool,
    /// A provider that configurations may use, such as hashicorp/aws. It acts with the engine's own access
    #[arg(long, value_name = "NAME")]
    allow_provider: Vec<String>,
    /// A mirror of Terraform providers, which may also hold native ones
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
    /// Log to standard error: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: tracing::Level,
}

pub fn run(version: &'static str, command: Command) -> ExitCode {
    let done = match command {
        Command::Init(flags) => init(&flags),
        Command::Recovery(command) => recovery::run(version, command),
        Command::Serve(flags) => serve(version, flags),
        Command::AdminToken(flags) => {
            DataFolder::open(&flags.data).and_then(|folder| print_admin_token(&folder, &flags.user))
        }
    };
    done.inspect_err(tell)
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Prints a diagnostic for the operator.
pub fn tell(found: &Diagnostic) {
    let severity = if found.is_error() { "error" } else { "warning" };
    eprintln!("{severity}[{}]: {}", found.code, found.summary);
    for line in found.detail.lines().chain(found.help.lines()) {
        eprintln!("  {line}");
    }
}

/// Runs a command's work, while the engine is stopped.
pub fn offline<T>(work: impl Future<Output = Result<T, Diagnostic>>) -> Result<T, Diagnostic> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_stack_size(purlin_proto::STACK_BYTES)
        .enable_all()
        .build();
    (runtime.map_err(startup::failed_to("start its threads"))?).block_on(work)
}

fn init(flags: &FirstAdmin) -> Result<(), Diagnostic> {
    accounts::check_name("user", &flags.user)?;
    let folder = DataFolder::create(&flags.data)?;
    tls::make_authority(folder.path())?;
    Settings::write_sample(folder.path())?;
    print_admin_token(&folder, &flags.user)
}

fn print_admin_token(folder: &DataFolder, user: &str) -> Result<(), Diagnostic> {
    let settings = Settings::read(folder.path())?;
    let order = Order {
        user: user.to_owned(),
        groups: Default::default(),
        grant: Grant::everywhere(Role::Admin),
        lifetime: Duration::ZERO,
    };
    let (text, _) = offline(async {
        let accounts = Accounts::load(folder.store.clone(), &settings).await?;
        accounts.issue(CONSOLE, order).await
    })?;
    announce(&text)
}

fn announce(line: &str) -> Result<(), Diagnostic> {
    use std::io::Write;
    writeln!(std::io::stdout(), "{line}").map_err(startup::failed_to("write to standard output"))
}

fn hosting(folder: &DataFolder, settings: &Settings, url: &str) -> Result<Hosting, Diagnostic> {
    let (data, plugins) = (folder.path(), settings.plugin_dir.as_deref());
    let providers = Supply::new(data, &settings.allow_providers, plugins)?;
    let issuer = Issuer::new(
        folder.store.clone(),
        settings.run_token_issuer.as_deref().unwrap_or(url),
    );
    Hosting::new(data, providers, issuer, settings.shares.clone())
}

fn serve(version: &'static str, flags: Serving) -> Result<(), Diagnostic> {
    let level = flags.log;
    let folder = DataFolder::open(&flags.data)?;
    let settings = Settings::read(folder.path())?.overridden_by(flags);
    settings.allowance.impose();
    let monitoring = Monitoring::start(version, level, &settings.monitoring)?;
    let every_core = |cores| cores;
    let served = startup::with_host(Some(&folder.lock), every_core, async |host, _| {
        let server = server::Server::bind(&settings, folder.path()).await?;
        let accounts = Arc::new(Accounts::load(folder.store.clone(), &settings).await?);
        let state = State::new(folder.store.clone(), folder.path().to_owned());
        let (lifetime, hold) = Lifetime::begin();
        let engine = Engine::new(version, Ok(state), host, lifetime, Vec::new());
        let hosting = Arc::new(hosting(&folder, &settings, &server.url())?);
        let started = AuditEntry::new(Act::EngineStarted, CONSOLE, System.now())
            .with("version", version)
            .with("address", server.url())
            .with("settings_sha256", &settings.digest);
        folder.store.governance().record(started).await?;
        let run_slots = Slots::new("runs", settings.max_runs, settings.max_runs_per_user);
        let shared = Arc::new(Shared {
            settings,
            accounts,
            run_slots,
            hosting,
        });
        let engine = Arc::new(engine.shared_as(shared.clone()));
        (monitoring.watch(&engine, &shared.settings.monitoring)).await?;
        announce(&format!("listening on {}", server.url()))?;
        tokio::spawn(crate::service::prune_regularly(engine.clone()));
        server
            .serve(engine, shared, hold, folder.store.failure())
            .await
    });
    monitoring.finish();
    served
}
