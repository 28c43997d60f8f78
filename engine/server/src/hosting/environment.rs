//! Which variables a stage may give its providers, and how a run's token is put among them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use purlin_model::Diagnostic;
use purlin_model::hosting::{Phase, Variable};

const TOKEN: &str = "PURLIN_OIDC_TOKEN";
const TOKEN_FILE: &str = "PURLIN_OIDC_TOKEN_FILE";
pub(super) const AUDIENCE: &str = "PURLIN_OIDC_AUDIENCE";
const DEFAULT_AUDIENCE: &str = "purlin";
const MAX_NAME_BYTES: usize = 128;
/// A shorter value, such as `true` or `1`, is no credential, and hiding it would garble messages.
const MIN_HIDDEN_BYTES: usize = 8;

/// The engine sets these, or they choose the code that a process runs.
const RESERVED: [&str; 12] = [
    "BASH_ENV",
    "CLASSPATH",
    "ENV",
    "GCONV_PATH",
    "GLIBC_TUNABLES",
    "HOME",
    "JAVA_TOOL_OPTIONS",
    "NODE_OPTIONS",
    "NODE_PATH",
    "OPENSSL_CONF",
    "PATH",
    "SHELL",
];
const RESERVED_STARTS: [&str; 7] = [
    "DYLD_", "LD_", "PERL5", "PLUGIN_", "PURLIN_", "PYTHON", "RUBY",
];

pub fn check_name(name: &str) -> Result<(), Diagnostic> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if !starts_well || name.len() > MAX_NAME_BYTES || !name.bytes().all(plain) {
        // It may be a value in the wrong place, so it is not repeated.
        let summary = "that cannot be the name of an environment variable";
        return Err(Diagnostic::error("invalid_environment", summary).with_help(format!(
            "Use up to {MAX_NAME_BYTES} ASCII letters, digits and underscores, and no digit first."
        )));
    }
    let reserved = RESERVED.contains(&name) || RESERVED_STARTS.iter().any(|s| name.starts_with(s));
    if reserved && name != AUDIENCE {
        let summary = format!("a stage cannot set {name}");
        return Err(Diagnostic::error("reserved_variable", summary)
            .with_detail("The engine sets it, or it could make a provider run other code.")
            .with_help("docs/guides/credentials.md lists what providers are given."));
    }
    Ok(())
}

/// `all` is in the store's order, in which a phase's own variable follows the general one.
pub fn of_phase(all: &[Variable], phase: Phase) -> BTreeMap<String, String> {
    let given = all
        .iter()
        .filter(|it| it.phase.is_none_or(|own| own == phase));
    given
        .map(|it| (it.name.clone(), it.value.0.clone()))
        .collect()
}

pub(super) fn audience(variables: &BTreeMap<String, String>) -> &str {
    variables
        .get(AUDIENCE)
        .map_or(DEFAULT_AUDIENCE, String::as_str)
}

/// The variables, and the values to hide. A value that is `$` and the name of one of the token's
/// two variables stands for that variable's value.
pub(super) fn with_token(
    variables: &BTreeMap<String, String>,
    token: String,
    file: &Path,
) -> (BTreeMap<OsString, OsString>, Vec<String>) {
    let ours = [(TOKEN, OsString::from(&token)), (TOKEN_FILE, file.into())];
    let mut all = BTreeMap::from_iter(ours.clone().map(|(name, value)| (name.into(), value)));
    for (name, value) in variables {
        let meant = ours
            .iter()
            .find(|(own, _)| value.strip_prefix('$') == Some(own));
        all.insert(
            name.into(),
            meant.map_or(value.into(), |(_, own)| own.clone()),
        );
    }
    let long = variables.values().filter(|it| it.len() >= MIN_HIDDEN_BYTES);
    (all, long.cloned().chain([token]).collect())
}
