//! A shared engine: which one a command means, and what it may be sent.

mod address;
mod connection;
mod credentials;
pub mod logins;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use purlin_lang::{
    MemoryFiles, decode_text, is_configuration, load_purlin_block, may_hold_purlin_block,
};

pub use self::address::Address;
pub use self::connection::{Access, authority_from_environment};
pub use self::credentials::Credentials;
use crate::console::Console;
use crate::environment::{setting, text_setting};
use crate::failure::{Failure, Result, warning};
use crate::files::{MAX_FILE_MIB, read};

pub struct Remote {
    pub address: Address,
    /// The name that the configuration gives its stack.
    pub stack: Option<String>,
    /// Only the configuration names it, and that may be anyone's work.
    from_configuration: bool,
}

impl Remote {
    /// The engine of `PURLIN_ENGINE`, or else that of the configuration in the current folder.
    pub fn find(console: &Console) -> Result<Option<Self>> {
        let chosen = Address::from_environment()?;
        let (stack, named) = declared(chosen.is_some());
        let named = named.map(|url| Address::parse(&url, "`engine` in the purlin block"));
        let from_configuration = chosen.is_none();
        let address = match (chosen, named) {
            (None, None) => return Ok(None),
            (None, Some(named)) => named?,
            (Some(chosen), Some(Ok(named))) if chosen != named => {
                let summary = format!("using {chosen}, though the configuration names {named}");
                let help = "unset PURLIN_ENGINE to use the configuration's engine";
                console.diagnostics(&[warning("engine_overridden", summary, help)]);
                chosen
            }
            (Some(chosen), _) => chosen,
        };
        Ok(Some(Self {
            address,
            stack,
            from_configuration,
        }))
    }

    /// A token from the environment goes only to an engine that the environment names too.
    pub fn access(&self) -> Result<Access> {
        let given = match self.from_configuration {
            true => None,
            false => Credentials::from_environment()?,
        };
        let login = logins::find(&self.address)?;
        let saved = login.as_ref().map(|login| Credentials::of(&login.token));
        let Some(credentials) = given.map(Ok).or(saved).transpose()? else {
            let address = &self.address;
            let otherwise = match self.from_configuration {
                true => "set both PURLIN_ENGINE and PURLIN_TOKEN",
                false => "set PURLIN_TOKEN",
            };
            return Err(Failure::new(
                "not_logged_in",
                format!("you are not logged in to {address}"),
            )
            .help(format!(
                "if that is your team's engine, run `purlin login {address}`, or {otherwise}"
            )));
        };
        Ok(Access {
            address: self.address.clone(),
            authority: authority_from_environment()?.or(login.and_then(|login| login.authority)),
            credentials,
        })
    }
}

/// For someone who has reached a local engine, and shows signs of using a shared one.
pub fn how_to_choose() -> Option<String> {
    let known = Vec::from_iter(logins::addresses().iter().map(ToString::to_string));
    let has_token = ["PURLIN_TOKEN", "PURLIN_TOKEN_COMMAND"].map(setting);
    let choice = match known.is_empty() {
        true if has_token == [None, None] => return None,
        true => "its address".to_owned(),
        false => known.join(" or "),
    };
    Some(format!(
        "To use a shared engine from here, set PURLIN_ENGINE to {choice}"
    ))
}

/// The error of `what` where there is no shared engine.
pub fn required(what: &str, instead: &str) -> Failure {
    Failure::new(
        "shared_engine_required",
        format!("{what} needs a shared engine"),
    )
    .help(instead)
}

impl Address {
    pub fn from_environment() -> Result<Option<Self>> {
        let text = Some(text_setting("PURLIN_ENGINE")?).filter(|text| !text.is_empty());
        text.map(|text| Self::parse(&text, "PURLIN_ENGINE"))
            .transpose()
    }
}

/// The `stack` and `engine` of the current folder's purlin blocks. Faults are for the engine to
/// report. Files that cannot hold either are not parsed, since every command comes this way.
fn declared(is_remote: bool) -> (Option<String>, Option<String>) {
    let entries = std::fs::read_dir(".").into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let files = Vec::from_iter(names.filter(|name| is_configuration(name)).map(|name| {
        // Opening a pipe would wait for ever. A file that is not read still hides its namesake.
        let may_hold = || File::open(&name).and_then(|file| may_hold_purlin_block(&name, file));
        let is_wanted = Path::new(&name).is_file() && may_hold().unwrap_or(false);
        let content = is_wanted.then(|| read(&name, MAX_FILE_MIB));
        (
            name,
            Arc::<[u8]>::from(content.and_then(Result::ok).unwrap_or_default()),
        )
    }));
    let may_name_engine = |text: String| text.contains("purlin") && text.contains("engine");
    if !is_remote && !(files.iter()).any(|(_, bytes)| decode_text(bytes).is_ok_and(may_name_engine))
    {
        return (None, None);
    }
    let (config, _) = load_purlin_block(&MemoryFiles::from_iter(files));
    (
        config.stack_name().map(str::to_owned),
        config.engine_url().map(str::to_owned),
    )
}
