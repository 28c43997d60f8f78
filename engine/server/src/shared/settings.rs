//! The file `purlin-engine.hcl` in the data folder, and the flags that override it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use purlin_model::Diagnostic;
use purlin_packages::syntax::{self, Entry, Flaw, Node};
use purlin_proto::MAX_MESSAGE_BYTES;
use tonic::transport::Uri;

use super::Serving;
use super::folder::write_file;
use super::oidc::Trust;
use crate::hosting::Share;
use crate::metering::Allowance;
use crate::monitoring::MonitoringSettings;
use crate::service::Keeping;

pub const FILE: &str = "purlin-engine.hcl";
/// More than any count needs.
const MOST: usize = 1 << 24;

const SAMPLE: &str = r#"# The engine reads this file when it starts. Each line shows a default or an example.

# listen             = "127.0.0.1:7420"
# hostnames          = ["purlin.example.com"]
# allow_providers    = ["hashicorp/aws", "hashicorp/random"]
# log_format         = "text"
# metrics_listen     = "127.0.0.1:9420"
# shutdown_grace     = "5m"
# keep_for           = "720h"
# keep_versions      = 20
# allow_break_glass  = false
# max_token_lifetime = "8760h"
"#;

pub struct Settings {
    pub listen: String,
    /// For the engine's own certificate, beside those of this machine.
    pub hostnames: Vec<String>,
    pub monitoring: MonitoringSettings,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub plaintext: bool,
    /// How long runs may go on after the signal to stop.
    pub shutdown_grace: Duration,
    pub max_token_lifetime: Duration,
    pub allow_break_glass: bool,
    pub keeping: Keeping,
    pub max_message_bytes: usize,
    pub allow_providers: Vec<String>,
    pub plugin_dir: Option<PathBuf>,
    /// Where clouds find the engine's public keys, if not at the address that it listens on.
    pub run_token_issuer: Option<String>,
    pub shares: Vec<Share>,
    pub allowance: Allowance,
    pub max_runs: usize,
    pub max_runs_per_user: usize,
    /// From one address, in a minute.
    pub max_failed_logins: usize,
    pub oidc: Vec<Trust>,
    /// Of the file, so that the audit record shows when it changed.
    pub digest: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7420".into(),
            hostnames: Vec::new(),
            monitoring: MonitoringSettings::default(),
            tls_certificate: None,
            tls_key: None,
            plaintext: false,
            allow_break_glass: false,
            keeping: Keeping::default(),
            shutdown_grace: Duration::from_secs(5 * 60),
            max_token_lifetime: Duration::from_secs(365 * 24 * 3600),
            max_message_bytes: MAX_MESSAGE_BYTES,
            allow_providers: Vec::new(),
            plugin_dir: None,
            run_token_issuer: None,
            shares: Vec::new(),
            allowance: Allowance {
                time: Duration::from_secs(10 * 60),
                memory_mib: 4096,
            },
            max_runs: 128,
            max_runs_per_user: 64,
            max_failed_logins: 20,
            oidc: Vec::new(),
            digest: String::new(),
        }
    }
}

impl Settings {
    pub fn read(folder: &Path) -> Result<Self, Diagnostic> {
        let interpret = |entries: Vec<Entry>| {
            let mut settings = Self::default();
            let text = std::fs::read(folder.join(FILE));
            settings.digest = purlin_packages::sha256_of(text.unwrap_or_default());
            refuse_repeats(&entries)?;
            (entries.iter()).try_for_each(|entry| settings.set(entry, folder))?;
            Ok(settings)
        };
        syntax::read(&folder.join(FILE), "invalid_settings", interpret).map_err(|error| {
            error.with_help("Correct it. docs/reference/shared-engine.md lists the settings.")
        })
    }

    /// Paths start from `folder`.
    fn set(&mut self, entry: &Entry, folder: &Path) -> Result<(), Flaw> {
        match entry.name.as_str() {
            "listen" => self.listen = entry.text()?.to_owned(),
            "hostnames" => self.hostnames = texts(entry)?,
            name if MonitoringSettings::NAMES.contains(&name) => {
                self.monitoring.set(entry, folder)?
            }
            "tls_certificate" => self.tls_certificate = Some(folder.join(entry.text()?)),
            "tls_key" => self.tls_key = Some(folder.join(entry.text()?)),
            "allow_break_glass" => self.allow_break_glass = switch(entry)?,
            "keep_for" => self.keeping.time = duration(entry)?,
            "keep_versions" => self.keeping.versions = count(entry, 1_000_000)?,
            "allow_providers" => self.allow_providers = texts(entry)?,
            "plugin_dir" => self.plugin_dir = Some(folder.join(entry.text()?)),
            "run_token_issuer" => self.run_token_issuer = Some(issuer(entry)?),
            "share" => self.shares.extend(Share::read(entry)?),
            "shutdown_grace" => self.shutdown_grace = duration(entry)?,
            "max_token_lifetime" => self.max_token_lifetime = duration(entry)?,
            "max_message_mib" => {
                self.max_message_bytes = count(entry, MAX_MESSAGE_BYTES >> 20)? << 20;
            }
            "max_evaluation_time" => self.allowance.time = duration(entry)?,
            "max_run_memory_mib" => self.allowance.memory_mib = count(entry, MOST)?,
            "max_runs" => self.max_runs = count(entry, MOST)?,
            "max_runs_per_user" => self.max_runs_per_user = count(entry, MOST)?,
            "max_failed_logins" => self.max_failed_logins = count(entry, MOST)?,
            "oidc" => Trust::add(&mut self.oidc, entry)?,
            _ => return Err(entry.flaw("is not a setting")),
        }
        Ok(())
    }

    pub(super) fn overridden_by(mut self, flags: Serving) -> Self {
        self.listen = flags.listen.unwrap_or(self.listen);
        self.hostnames.extend(flags.hostname);
        self.tls_certificate = flags.tls_certificate.or(self.tls_certificate);
        self.tls_key = flags.tls_key.or(self.tls_key);
        self.plaintext = flags.plaintext;
        self.allow_providers.extend(flags.allow_provider);
        self.plugin_dir = flags.plugin_dir.or(self.plugin_dir);
        self
    }

    /// Leaves a file that the operator has put there.
    pub(super) fn write_sample(folder: &Path) -> Result<(), Diagnostic> {
        match folder.join(FILE) {
            path if path.exists() => Ok(()),
            path => write_file(&path, SAMPLE, 0o600),
        }
    }
}

/// Only blocks may repeat.
pub fn refuse_repeats<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Result<(), Flaw> {
    let mut seen = std::collections::BTreeSet::new();
    let mut plain = (entries.into_iter()).filter(|entry| !matches!(entry.value, Node::Object(_)));
    let repeat = plain.find(|entry| !seen.insert(&entry.name));
    repeat.map_or(Ok(()), |entry| Err(entry.flaw("is set twice")))
}

/// Clouds compare it exactly, and add the documents' paths to it.
fn issuer(entry: &Entry) -> Result<String, Flaw> {
    let text = entry.text()?;
    let is_https = |url: Uri| url.scheme_str() == Some("https") && url.host() != Some("");
    if !text.parse().is_ok_and(is_https) || text.contains(['?', '#', '@']) || text.ends_with('/') {
        return Err(
            entry.flaw("must be a URL with https, and no login, query, fragment or final /")
        );
    }
    Ok(text.to_owned())
}

pub fn texts(entry: &Entry) -> Result<Vec<String>, Flaw> {
    Ok(entry.texts()?.into_iter().map(str::to_owned).collect())
}

pub fn duration(entry: &Entry) -> Result<Duration, Flaw> {
    let parsed =
        purlin_lang::parse_duration_with_days(entry.text()?).filter(|length| !length.is_zero());
    parsed.ok_or_else(|| entry.flaw("must be a duration above zero, such as \"30s\" or \"12h\""))
}

pub fn switch(entry: &Entry) -> Result<bool, Flaw> {
    match &entry.value {
        Node::Word(word) if word == "true" || word == "false" => Ok(word == "true"),
        _ => Err(entry.flaw("must be true or false")),
    }
}

/// A whole number from 1 to `most`.
pub fn count(entry: &Entry, most: usize) -> Result<usize, Flaw> {
    let number = match &entry.value {
        Node::Word(word) => word.parse().ok().filter(|n| (1..=most).contains(n)),
        _ => None,
    };
    number.ok_or_else(|| entry.flaw(&format!("must be a whole number from 1 to {most}")))
}
