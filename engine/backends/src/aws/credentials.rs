//! Finds credentials, in the order that AWS's own tools look for them.
//!
//! A source that is not supported is an error. To pass over it would be to read as someone else.

use std::process::{Command, Stdio};

use purlin_model::Diagnostic;
use serde::Deserialize;

use super::Access;
use super::profiles::Profile;
use super::sts::{Role, WebIdentity};
use crate::settings::{Settings, invalid};
use crate::{Result, failed};

/// The longest chain of `source_profile`.
const MAX_PROFILES: usize = 16;
const EXPORT: &str = "For single sign-on, or an instance's or container's role, first run \
                      `eval \"$(aws configure export-credentials --format env)\"`.";

/// Has no `Debug`.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

/// What the backend's own settings say about credentials.
pub struct Sources {
    keys: Option<Credentials>,
    web_identity: Option<WebIdentity>,
    role: Option<Role>,
    allowed_accounts: Vec<String>,
    forbidden_accounts: Vec<String>,
}

impl Credentials {
    pub(super) fn of([id, secret, token]: [Option<String>; 3]) -> Option<Self> {
        Some(Self {
            access_key_id: id?,
            secret_access_key: secret?,
            session_token: token,
        })
    }
}

impl Sources {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let (id, secret) = (
            settings.text("access_key", &[])?,
            settings.text("secret_key", &[])?,
        );
        if id.is_some() != secret.is_some() {
            return Err(invalid("access_key and secret_key need each other"));
        }
        let role = settings.nested("assume_role", Role::read)?;
        Ok(Self {
            keys: Credentials::of([id, secret, settings.text("token", &[])?]),
            web_identity: settings.nested("assume_role_with_web_identity", WebIdentity::read)?,
            role: role.or(Role::read_older_form(settings)?),
            allowed_accounts: settings.list("allowed_account_ids")?,
            forbidden_accounts: settings.list("forbidden_account_ids")?,
        })
    }
}

fn required(summary: &str) -> Diagnostic {
    Diagnostic::error("credentials_required", summary).with_help(format!(
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile that has keys. {EXPORT}"
    ))
}

impl Access<'_> {
    pub fn credentials(&self) -> Result<Credentials> {
        let sources = &self.sources;
        let mut found = match (&sources.web_identity, &sources.keys) {
            (Some(identity), _) => self.assume_with(identity)?,
            (_, Some(keys)) => keys.clone(),
            _ => self.ambient()?,
        };
        if let Some(role) = &sources.role {
            found = self.assume(role, &found)?;
        }
        let (allowed, forbidden) = (&sources.allowed_accounts, &sources.forbidden_accounts);
        if !(allowed.is_empty() && forbidden.is_empty()) {
            let account = self.account_of(&found)?;
            if forbidden.contains(&account) || !(allowed.is_empty() || allowed.contains(&account)) {
                return Err(failed(
                    "the credentials are for an account that the backend rules out",
                )
                .with_help("Check them against allowed_account_ids and forbidden_account_ids."));
            }
        }
        Ok(found)
    }

    fn ambient(&self) -> Result<Credentials> {
        if !self.profiles.insisted {
            if let Some(keys) = self.in_environment() {
                return Ok(keys);
            } else if let Some(identity) = WebIdentity::in_environment(self.surroundings)? {
                return self.assume_with(&identity);
            }
        }
        match (self.profiles.chosen(), &self.profiles.name) {
            (Some(profile), _) => self.of_profile(profile, 0),
            (None, Some(_)) => Err(required("the s3 backend's AWS profile does not exist")),
            (None, None) => Err(required("the s3 backend has no credentials")),
        }
    }

    fn in_environment(&self) -> Option<Credentials> {
        let names = [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ];
        Credentials::of(names.map(|name| self.surroundings.variable(&[name])))
    }

    fn of_profile(&self, profile: &Profile, depth: usize) -> Result<Credentials> {
        let get = |name: &str| profile.get(name).cloned();
        let keys = Credentials::of(
            [
                "aws_access_key_id",
                "aws_secret_access_key",
                "aws_session_token",
            ]
            .map(get),
        );
        // As the source of another, a profile gives its keys even if it names a role.
        let role = Role::of_profile(profile).filter(|_| depth == 0 || keys.is_none());
        let source = get("credential_source");
        let unsupported = ["sso_session", "sso_start_url", "mfa_serial", "services"].into_iter();
        let unsupported = (unsupported.filter(|name| profile.contains_key(*name))).chain(
            source
                .iter()
                .filter(|from| *from != "Environment")
                .map(|_| "credential_source"),
        );
        if let Some(name) = unsupported.min() {
            let summary = format!("the s3 backend does not support an AWS profile with {name}");
            return Err(Diagnostic::error("unsupported", summary).with_help(EXPORT));
        }
        let none = || required("the s3 backend's AWS profile has no credentials");
        let Some(role) = role else {
            return match (keys, get("credential_process")) {
                (Some(keys), _) => Ok(keys),
                (None, Some(command)) => self.printed_by(&command),
                (None, None) => Err(none()),
            };
        };
        if let Some(path) = get("web_identity_token_file") {
            return self.assume_with(&WebIdentity::in_file(role, &path, self.surroundings)?);
        }
        let base = match get("source_profile") {
            Some(_) if depth == MAX_PROFILES => {
                return Err(required(
                    "the AWS profiles name each other as source_profile",
                ));
            }
            Some(name) => self.of_profile(self.profiles.get(&name).ok_or_else(none)?, depth + 1)?,
            None => source
                .and_then(|_| self.in_environment())
                .ok_or_else(none)?,
        };
        self.assume(&role, &base)
    }

    fn printed_by(&self, command: &str) -> Result<Credentials> {
        let output = Command::new("/bin/sh")
            .args(["-c", command])
            .current_dir(self.surroundings.folder)
            .env_clear()
            .envs(self.surroundings.environment)
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .output();
        let output = output.ok().filter(|output| output.status.success());
        let printed = output.and_then(|output| serde_json::from_slice(&output.stdout).ok());
        printed.ok_or_else(|| {
            failed("the AWS profile's credential_process failed, or printed no credentials")
                .with_help("Run it in a shell to see why.")
        })
    }
}
