//! The plugin host: providers as processes, spoken to as `provider.proto` describes.
//!
//! A [`Host`] keeps one [`Plugin`] for each executable, caller and [`Lane`]. A plugin is one
//! [`Process`] at a time, and each of its configured instances follows it across restarts.
//!
//! [`Process`]: process::Process

mod bridged;
mod candidate;
mod discovery;
mod function;
mod handshake;
mod instance;
mod masking;
mod packaged;
mod plugin;
mod process;
mod provider;
mod tail;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::future::join_all;
use purlin_model::function::Function;
use purlin_model::provider::{Provider, Providers};
use purlin_model::{Diagnostic, Diagnostics, ProviderSource};
use purlin_proto::v1 as pb;
use tokio::task::spawn_blocking;

pub use self::bridged::{is_native, override_warnings};
pub use self::candidate::Candidate;
use self::discovery::Program;
use self::plugin::Plugin;
use self::process::Launcher;
use self::provider::PluginProvider;
use crate::caller::Caller;
use crate::locked;
use crate::supervision::Reaper;

/// How many plugins keep running between requests.
const MAX_IDLE: usize = 32;

pub struct Host {
    /// The engine's real path.
    engine: PathBuf,
    launcher: Arc<Launcher>,
    plugins: Mutex<HashMap<PoolKey, Pooled>>,
}

/// A run waits for a function with its other calls suspended, and those may hold a plugin's locks
/// or fill its connection. So functions have a process of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Blocks,
    Functions,
}

type PoolKey = (Program, Arc<Caller>, Lane);

struct Pooled {
    plugin: Arc<Plugin>,
    sessions: usize,
}

/// The providers of one request.
pub struct Session {
    host: Arc<Host>,
    caller: Arc<Caller>,
    opened: Mutex<HashMap<(Program, Lane), Arc<Plugin>>>,
}

impl Host {
    pub fn new(engine: PathBuf, sockets: PathBuf, reaper: Arc<Reaper>) -> Arc<Self> {
        Arc::new(Self {
            engine,
            launcher: Arc::new(Launcher::new(sockets, reaper)),
            plugins: Mutex::default(),
        })
    }

    pub fn session(self: &Arc<Self>, caller: Arc<Caller>) -> Arc<Session> {
        Arc::new(Session {
            host: self.clone(),
            caller,
            opened: Mutex::default(),
        })
    }

    /// Ends every provider process.
    #[allow(
        clippy::mutable_key_type,
        reason = "a workplace is hashed by its fixed name"
    )]
    pub async fn shut_down(&self) {
        let all = std::mem::take(&mut *locked(&self.plugins));
        join_all(all.values().map(|pooled| pooled.plugin.close())).await;
    }
}

impl Session {
    /// Hands the plugins back. A worn one is ended, so that no later run meets a call that this one
    /// gave up on. So is each one in a workplace, which ends with them.
    pub async fn close(&self) {
        let opened = std::mem::take(&mut *locked(&self.opened));
        let (mut retired, workplace) = (Vec::new(), self.caller.workplace());
        {
            let mut plugins = locked(&self.host.plugins);
            for (program, lane) in opened.into_keys() {
                let key = (program, self.caller.clone(), lane);
                let crowded = plugins.len() > MAX_IDLE;
                let Some(pooled) = plugins.get_mut(&key) else {
                    continue;
                };
                pooled.sessions -= 1;
                if pooled.sessions == 0
                    && (crowded || workplace.is_some() || pooled.plugin.is_worn())
                {
                    retired.extend(plugins.remove(&key));
                }
            }
        }
        join_all(retired.iter().map(|pooled| pooled.plugin.close())).await;
        workplace.inspect(|place| place.vacate());
    }

    /// As the provider sends them, with the descriptions that the model has no use for.
    pub async fn raw_schemas(
        &self,
        source: &ProviderSource,
        program: Option<&Path>,
        wanted: Vec<pb::TypeName>,
    ) -> Result<pb::GetSchemaResponse, Diagnostics> {
        let plugin = match program {
            Some(path) => self.plugin(Program::given(source.name(), path)?, Lane::Blocks),
            None => self.find(source).await?,
        };
        provider::ask_schema(&plugin, wanted).await
    }

    async fn find(&self, source: &ProviderSource) -> Result<Arc<Plugin>, Diagnostics> {
        let plugins = self.caller.plugins(&self.host.engine);
        let (source, caller) = (source.clone(), self.caller.clone());
        let found = spawn_blocking(move || discovery::program(&source, &plugins, &caller)).await;
        let found = found.map_err(|error| Diagnostic::error("internal_error", error.to_string()));
        Ok(self.plugin(found.flatten()?, Lane::Blocks))
    }

    fn plugin(&self, program: Program, lane: Lane) -> Arc<Plugin> {
        let lease = |(program, _): &(Program, Lane)| {
            let mut plugins = locked(&self.host.plugins);
            let pooled = plugins.entry((program.clone(), self.caller.clone(), lane));
            let pooled = pooled.or_insert_with(|| {
                let launcher = self.host.launcher.clone();
                Pooled {
                    plugin: Arc::new(Plugin::new(program.clone(), self.caller.clone(), launcher)),
                    sessions: 0,
                }
            });
            pooled.sessions += 1;
            pooled.plugin.clone()
        };
        let mut opened = locked(&self.opened);
        opened
            .entry((program, lane))
            .or_insert_with_key(lease)
            .clone()
    }
}

#[async_trait]
impl Providers for Session {
    async fn open(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let plugin = self.find(source).await?;
        Ok(Arc::new(PluginProvider::open(plugin).await?))
    }

    fn function(
        &self,
        source: &ProviderSource,
        name: &str,
    ) -> Result<Option<Arc<dyn Function>>, Diagnostics> {
        let plugins = self.caller.plugins(&self.host.engine);
        let program = discovery::program(source, &plugins, &self.caller)?;
        function::find(self.plugin(program, Lane::Functions), name)
    }
}
