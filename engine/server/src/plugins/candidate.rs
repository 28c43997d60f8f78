//! A provider under test: a program at a given path, which the conformance kit may kill.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use purlin_model::provider::{Provider, Providers};
use purlin_model::{Diagnostic, Diagnostics, ProviderSource};
use purlin_packages::MANIFEST_FILE;

use super::discovery::Program;
use super::plugin::Plugin;
use super::provider::{PluginProvider, ask_schema};
use super::{Host, Session};
use crate::caller::Caller;

const EXIT_LIMIT: Duration = Duration::from_secs(5);

/// Stands in for one provider. Any other is found as usual.
pub struct Candidate {
    source: ProviderSource,
    plugin: Arc<Plugin>,
    others: Arc<Session>,
}

impl Candidate {
    pub fn new(
        host: &Arc<Host>,
        caller: &Arc<Caller>,
        source: &ProviderSource,
        path: &Path,
    ) -> Result<Arc<Self>, Diagnostic> {
        let program = Program::given(source.name(), path)?;
        Ok(Arc::new(Self {
            source: source.clone(),
            plugin: Arc::new(Plugin::new(program, caller.clone(), host.launcher.clone())),
            others: host.session(caller.clone()),
        }))
    }

    /// Requires that a package's program has the version that its manifest gives, or states none.
    /// One that does not start is for the kit's own rules to report.
    pub async fn check_manifest(&self) -> Result<(), Diagnostic> {
        let Some(packaged) = self.plugin.packaged_version() else {
            return Ok(());
        };
        let reply = ask_schema(&self.plugin, Vec::new()).await.ok();
        let own = reply.and_then(|reply| Some(reply.provider?.version));
        let Some(own) = own.filter(|own| !own.is_empty() && own != packaged) else {
            return Ok(());
        };
        let summary = format!("{MANIFEST_FILE} says version {packaged}, and its program {own:?}");
        Err(Diagnostic::error("version_mismatch", summary)
            .with_help("Correct the manifest, or put the right build in the package."))
    }

    pub async fn kill(&self) {
        self.plugin.forgive_restarts();
        if let Some(process) = self.plugin.latest() {
            process.life.end_after(Duration::ZERO).await;
        }
    }

    /// Closes its standard input, and says whether it then exited by itself.
    pub async fn hang_up(&self) -> Result<bool, Diagnostic> {
        let process = self.plugin.process().await?;
        process.life.hang_up();
        let exited = tokio::time::timeout(EXIT_LIMIT, process.life.ended()).await;
        self.kill().await;
        Ok(exited.is_ok())
    }

    pub async fn close(&self) {
        self.plugin.close().await;
        self.others.close().await;
    }
}

#[async_trait]
impl Providers for Candidate {
    async fn open(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        match *source == self.source {
            true => Ok(Arc::new(PluginProvider::open(self.plugin.clone()).await?)),
            false => self.others.open(source).await,
        }
    }
}
