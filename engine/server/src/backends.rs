//! Terraform's backends, as a caller reaches them.

use async_trait::async_trait;
use purlin_backends::Surroundings;
use purlin_model::{Diagnostic, Value};
use tokio::sync::oneshot;

use crate::caller::Caller;

#[async_trait]
impl purlin_core::Backends for Caller {
    async fn fetch(
        &self,
        backend: &str,
        config: &Value,
        workspace: Option<&str>,
    ) -> Result<Option<Vec<u8>>, Diagnostic> {
        let (caller, config) = (self.clone(), config.clone());
        let (backend, workspace) = (backend.to_owned(), workspace.map(str::to_owned));
        let (reply, result) = oneshot::channel();
        // Not one of the runtime's threads, for which the engine would wait at its exit.
        drop(std::thread::Builder::new().spawn(move || {
            let surroundings = Surroundings {
                folder: &caller.folder,
                environment: &caller.environment,
            };
            reply.send(purlin_backends::fetch(
                &backend,
                &config,
                workspace.as_deref(),
                surroundings,
            ))
        }));
        result.await.unwrap_or_else(|_| {
            let summary = "the thread that reads the backend did not start, or did not finish";
            Err(Diagnostic::error("engine_failed", summary)
                .with_help("Check this machine's limits on processes and memory."))
        })
    }
}
