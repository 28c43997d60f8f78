//! The user's secrets for hosts: registry tokens and `.netrc` logins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use purlin_packages::Settings;

use crate::url::Url;

/// Not `Debug`, since it holds secrets.
#[derive(Default)]
pub struct Credentials {
    /// By host, with any port.
    tokens: BTreeMap<String, String>,
    /// `user:password`, by host.
    logins: BTreeMap<String, String>,
}

impl Credentials {
    /// A token in the environment wins over one in the settings.
    pub fn new(settings: &Settings) -> Self {
        let in_home = || Some(PathBuf::from(std::env::var_os("HOME")?).join(".netrc"));
        let netrc = std::env::var_os("NETRC")
            .map(PathBuf::from)
            .or_else(in_home);
        let netrc = netrc.and_then(|path| std::fs::read(path).ok());
        let mut all = settings.tokens.clone();
        all.extend(tokens(std::env::vars_os()));
        // A `host` block is the user's own word on where a registry, and so its token, is to go.
        for (host, services) in &settings.services {
            let Some(token) = all.get(host).cloned() else {
                continue;
            };
            for url in services.values().filter_map(|url| Url::parse(url)) {
                let place = without_default_port(&url.host).to_owned();
                all.entry(place).or_insert_with(|| token.clone());
            }
        }
        Self {
            tokens: all,
            logins: logins(&String::from_utf8_lossy(&netrc.unwrap_or_default())),
        }
    }

    /// The token of `registry`, if `url` is on that very host and encrypted.
    pub(crate) fn token(&self, registry: &str, url: &Url) -> Option<&str> {
        let registry = without_default_port(registry);
        let same_host = url.scheme == "https" && without_default_port(&url.host) == registry;
        let token = self.tokens.get(registry).filter(|_| same_host);
        token.map(String::as_str)
    }

    pub(crate) fn login(&self, url: &Url) -> Option<String> {
        let name = url
            .host
            .rsplit_once(':')
            .map_or(&*url.host, |(name, _)| name);
        let filed = || {
            self.logins
                .get(&url.host)
                .or(self.logins.get(name))
                .cloned()
        };
        url.login().or_else(filed)
    }
}

/// The environment variable that holds a host's token.
pub(crate) fn token_variable(host: &str) -> String {
    format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"))
}

pub(crate) fn without_default_port(host: &str) -> &str {
    host.strip_suffix(":443").unwrap_or(host)
}

fn tokens(environment: impl Iterator<Item = (OsString, OsString)>) -> BTreeMap<String, String> {
    let token = |(name, value): (OsString, OsString)| {
        let host = name.to_str()?.strip_prefix("TF_TOKEN_")?;
        let host = host
            .to_ascii_lowercase()
            .replace("__", "-")
            .replace('_', ".");
        let token = value.to_str()?.trim();
        (!token.is_empty()).then(|| (without_default_port(&host).to_owned(), token.to_owned()))
    };
    environment.filter_map(token).collect()
}

/// Leaves out the `default` entry, which would go to any host that a module names.
fn logins(netrc: &str) -> BTreeMap<String, String> {
    let lines = netrc.lines().filter(|line| !line.trim().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace);
    let mut entries: Vec<[&str; 3]> = Vec::new();
    while let Some(keyword) = words.next() {
        match (keyword, entries.last_mut()) {
            ("machine", _) => entries.push([words.next().unwrap_or_default(), "", ""]),
            ("default", _) => break,
            ("login", Some([_, user, _])) => *user = words.next().unwrap_or_default(),
            ("password", Some([.., password])) => *password = words.next().unwrap_or_default(),
            _ => {}
        }
    }
    let login = |[host, user, password]: [&str; 3]| {
        (host.to_ascii_lowercase(), format!("{user}:{password}"))
    };
    // The first entry for a host wins.
    entries.into_iter().rev().map(login).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_to_its_own_host_over_https_alone() {
        let variable = token_variable("my-registry.test");
        assert_eq!(variable, "TF_TOKEN_my__registry_test");
        let credentials = Credentials {
            tokens: tokens([(variable.into(), "t\n".into())].into_iter()),
            ..Credentials::default()
        };
        let token = |url| credentials.token("my-registry.test", &Url::parse(url).unwrap());
        assert_eq!(token("https://MY-registry.test:443/v1"), Some("t"));
        assert_eq!(token("http://my-registry.test/v1"), None);
        assert_eq!(token("https://my-registry.test:8443/v1"), None);
        assert_eq!(token("https://cdn.my-registry.test/v1"), None);
    }

    #[test]
    fn a_netrc_gives_logins_only_to_the_hosts_that_it_names() {
        let netrc = "# machine c.test\r\nmachine a.test\r\n login ana password default\n\
                     machine b.test login bo password b default login any password any";
        let credentials = Credentials {
            logins: logins(netrc),
            ..Credentials::default()
        };
        let login = |url| credentials.login(&Url::parse(url).unwrap());
        assert_eq!(login("https://a.test:8443/").unwrap(), "ana:default");
        assert_eq!(login("https://b.test/").unwrap(), "bo:b");
        assert_eq!(login("https://cy:c@b.test/").unwrap(), "cy:c");
        assert_eq!(login("https://c.test/"), None);
    }
}
