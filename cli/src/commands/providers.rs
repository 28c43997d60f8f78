//! The providers' part of `init`. The engine says which are needed, and the installer fetches them.

use std::collections::BTreeMap;

use purlin_installer::providers::{Event, Installer, Mode, Origins, Wanted};
use purlin_lang::VersionConstraints;
use purlin_model::ProviderSource;
use purlin_packages::{LOCK_FILE, Site};
use purlin_proto::v1::{ListProvidersRequest, ListProvidersResponse, TestFiles, VariableArgument};

use super::session::Context;
use crate::args::Choosing;
use crate::console::Console;
use crate::engine::Engine;
use crate::environment::setting;
use crate::exit::Exit;
use crate::failure::{Failure, Result, is_error, warning};
use crate::render::text::escape;

pub struct Needs {
    pub listed: ListProvidersResponse,
    /// False if there is state that could not be read.
    complete: bool,
}

impl Needs {
    /// `stateless` answers if there is no state, so that asking makes none.
    pub async fn ask(
        context: &Context,
        stateless: &Engine,
        variables: &[VariableArgument],
        tests: &TestFiles,
    ) -> Result<Self> {
        let list = async |engine: &Engine, include_state| -> Result<_> {
            let request = ListProvidersRequest {
                scope: Some(context.scope.clone()),
                variables: variables.to_vec(),
                include_state,
                tests: Some(tests.clone()),
            };
            let reply = engine.client.clone().list_providers(request).await?;
            Ok(reply.into_inner())
        };
        let with_state = async || {
            let engine = Engine::join(Some(&context.data_dir), &context.console).await?;
            list(&engine, true).await
        };
        let (listed, complete) = match context.data_dir.exists() {
            false => (list(stateless, false).await?, true),
            true => match with_state().await {
                Ok(listed) => (listed, true),
                Err(failure) => {
                    let summary = "providers that only the state needs are left out";
                    let mut unread = warning("state_not_read", summary, "`purlin plan` says more");
                    unread.detail = failure.diagnostics[0].summary.clone();
                    context.console.diagnostics(&[unread]);
                    (list(stateless, false).await?, false)
                }
            },
        };
        match listed.diagnostics.iter().any(is_error) {
            true => Err(Failure {
                diagnostics: listed.diagnostics,
                exit: Exit::Failed,
            }),
            false => Ok(Self { listed, complete }),
        }
    }

    pub fn has_packages(&self) -> bool {
        !self.wanted().is_empty()
    }

    fn wanted(&self) -> Wanted {
        let required = (self.listed.required.iter()).map(|each| (&each.source, &*each.constraints));
        let stored = self.listed.stored.iter().map(|source| (source, ""));
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (source, constraints) in required.chain(stored) {
            let known = all.entry(ProviderSource::parse(source)).or_default();
            known.extend(VersionConstraints::parse(constraints));
        }
        (all.into_iter())
            .filter(|(source, _)| source.parts().is_some())
            .map(|(source, each)| (source, VersionConstraints::for_provider(each)))
            .collect()
    }

    pub fn install(&self, context: &Context, arguments: &Choosing) -> Result<()> {
        let installer = Installer {
            site: Site::new(".".as_ref(), &setting),
            origins: Origins {
                mirrors: arguments.plugin_dir.clone(),
            },
            mode: match (arguments.upgrade, &arguments.lockfile) {
                (_, Some(_)) => Mode::ReadOnly,
                (true, None) => Mode::Upgrade,
                (false, None) => Mode::Keep,
            },
            keep_unwanted: !self.complete,
            report: &|event| show(&context.console, event),
        };
        Ok(installer.install(&self.wanted())?)
    }
}

fn show(console: &Console, event: Event) {
    let line = match event {
        Event::Kept(source, version) => format!("Using {source} {version}"),
        Event::Installed(source, version, how) => format!("Installed {source} {version}, {how}"),
        Event::WroteLockFile => format!("Wrote {LOCK_FILE}. Commit it, to keep these versions."),
        Event::Warning(found) => {
            let mut shown = warning(&found.code, &found.summary, &found.help);
            shown.detail = found.detail.clone();
            return console.diagnostics(&[shown]);
        }
    };
    console.print(&format!("{}\n", escape(&line)));
}
