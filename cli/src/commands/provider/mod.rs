//! `provider`: the commands for native providers.

mod docs;
mod packages;
mod test;

pub use self::packages::installer;
use super::context::Context;
use crate::args::ProviderCommand;
use crate::exit::Exit;
use crate::failure::Result;

pub async fn run(context: &Context, command: ProviderCommand) -> Result<Exit> {
    let console = &context.console;
    match command {
        ProviderCommand::Docs { name, types } => docs::docs(context, name, types).await,
        ProviderCommand::Package { folder, out } => packages::package(console, &folder, &out),
        ProviderCommand::Install { origin, force } => packages::install(console, &origin, force),
        ProviderCommand::Uninstall { name, version } => {
            packages::uninstall(console, &name, &version)
        }
        ProviderCommand::Pin(origin) => packages::pin(console, &origin),
        ProviderCommand::List { json } => packages::list(console, json),
        ProviderCommand::Test(arguments) => test::test(context, arguments).await,
    }
}
