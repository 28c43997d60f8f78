//! URLs that cannot be printed with their credentials.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// Any other parameter may be a token or a signature.
const PUBLIC_PARAMETERS: [&str; 4] = ["ref", "depth", "archive", "checksum"];
const NOT_IN_A_REQUEST: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// Its parts are kept as written, since a signed URL must be sent byte for byte.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Url {
    pub scheme: String,
    userinfo: Option<String>,
    /// In lower case, with any port.
    pub host: String,
    path: String,
    parameters: Vec<String>,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let (rest, parameters) = split_query(rest);
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (userinfo, host) = match authority.rsplit_once('@') {
            Some((userinfo, host)) => (Some(userinfo.to_owned()), host),
            None => (None, authority),
        };
        let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        let well_formed = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(in_scheme)
            && (is_host(host) || host.is_empty() && scheme == "file")
            // To ssh, a leading dash would make an option.
            && !decode(authority).starts_with('-')
            && !text.contains(char::is_control);
        well_formed.then(|| Self {
            scheme: scheme.to_ascii_lowercase(),
            userinfo,
            host: host.to_ascii_lowercase(),
            path: path.to_owned(),
            parameters,
        })
    }

    /// Resolves a reference, as a browser resolves a link.
    pub fn join(&self, reference: &str) -> Option<Self> {
        if reference.starts_with("//") {
            return Self::parse(&format!("{}:{reference}", self.scheme));
        }
        let (path, parameters) = split_query(reference);
        if path.split('/').next().is_some_and(|s| s.contains(':')) {
            return Self::parse(reference);
        }
        let path = match path {
            "" => self.path.clone(),
            _ if path.starts_with('/') => without_dots(path),
            _ => {
                let folder = self.path.rsplit_once('/').unwrap_or_default().0;
                without_dots(&format!("{folder}/{path}"))
            }
        };
        Some(Self {
            path,
            parameters,
            ..self.clone()
        })
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme.as_str(), "http" | "https")
    }

    pub fn path(&self) -> String {
        decode(&self.path)
    }

    /// The same URL, as a folder that references can be joined to.
    pub fn into_folder(mut self) -> Self {
        if !self.path.ends_with('/') {
            self.path.push('/');
        }
        self
    }

    /// `user:password`, decoded.
    pub(crate) fn login(&self) -> Option<String> {
        let userinfo = self.userinfo.as_deref()?;
        let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
        Some(format!("{}:{}", decode(user), decode(password)))
    }

    /// Removes a parameter, and gives its first value.
    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        let named = |parameter: &mut String| split_parameter(parameter).0 == name;
        let taken: Vec<_> = self.parameters.extract_if(.., named).collect();
        let value = decode(split_parameter(taken.first()?).1);
        (!value.is_empty()).then_some(value)
    }

    pub(crate) fn with_parameter(mut self, parameter: &str) -> Self {
        self.parameters.push(parameter.to_owned());
        self
    }

    pub(crate) fn has_parameters(&self) -> bool {
        !self.parameters.is_empty()
    }

    /// For an HTTP request, whose login travels in a header.
    pub(crate) fn request_target(&self) -> String {
        let text = self.assemble(None, &self.parameters);
        utf8_percent_encode(&text, NOT_IN_A_REQUEST).to_string()
    }

    /// The whole URL, which must not be printed.
    pub(crate) fn with_credentials(&self) -> String {
        self.assemble(self.userinfo.as_deref(), &self.parameters)
    }

    /// Hides this URL's login in another program's words.
    pub(crate) fn scrub(&self, text: &str) -> String {
        let secrets = self.secret_userinfo().into_iter();
        let mut secrets: Vec<_> = (secrets.flat_map(|userinfo| userinfo.split(':')))
            .flat_map(|part| [part.to_owned(), decode(part)])
            .filter(|part| !part.is_empty())
            .collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        (secrets.iter()).fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// A user name alone is often a token, except for ssh.
    fn secret_userinfo(&self) -> Option<&str> {
        (self.userinfo.as_deref()).filter(|info| self.scheme != "ssh" || info.contains(':'))
    }

    fn assemble(&self, userinfo: Option<&str>, parameters: &[String]) -> String {
        let login = userinfo.map(|info| format!("{info}@")).unwrap_or_default();
        let mark = if parameters.is_empty() { "" } else { "?" };
        let (scheme, host, path) = (&self.scheme, &self.host, &self.path);
        format!(
            "{scheme}://{login}{host}{path}{mark}{}",
            parameters.join("&")
        )
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let masked = |parameter: &String| match parameter.split_once('=') {
            Some((name, _)) if PUBLIC_PARAMETERS.contains(&name) => parameter.clone(),
            Some((name, _)) => format!("{name}=***"),
            None => "***".to_owned(),
        };
        let parameters: Vec<_> = self.parameters.iter().map(masked).collect();
        let userinfo = self.secret_userinfo().map(|_| "***");
        f.write_str(&self.assemble(userinfo.or(self.userinfo.as_deref()), &parameters))
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A name or address, and perhaps a port. A password with a bare `/` in it fails here, rather than
/// passing for a host and a path, which are printed.
pub(crate) fn is_host(text: &str) -> bool {
    let (name, port) = match text.rsplit_once(':') {
        Some(parts) if !text.ends_with(']') => parts,
        _ => (text, "0"),
    };
    let plain = match name.strip_prefix('[').and_then(|n| n.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => (name.chars()).all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
    };
    plain && !name.is_empty() && !name.starts_with('-') && port.parse::<u16>().is_ok()
}

fn split_query(text: &str) -> (&str, Vec<String>) {
    let text = text.split_once('#').map_or(text, |(before, _)| before);
    let (rest, query) = text.split_once('?').unwrap_or((text, ""));
    let parameters = query.split('&').filter(|parameter| !parameter.is_empty());
    (rest, parameters.map(str::to_owned).collect())
}

fn split_parameter(parameter: &str) -> (&str, &str) {
    parameter.split_once('=').unwrap_or((parameter, ""))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn without_dots(absolute: &str) -> String {
    let mut kept = Vec::new();
    for segment in absolute.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    if absolute.ends_with("/.") || absolute.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn references_resolve_like_links() {
        let base = url("https://a.test/b/c/d?q=1");
        for (reference, resolved) in [
            ("e", "https://a.test/b/c/e"),
            (
                "./e//sub?x=http://y",
                "https://a.test/b/c/e//sub?x=http://y",
            ),
            ("../../../e/", "https://a.test/e/"),
            ("..", "https://a.test/b/"),
            ("/e#part", "https://a.test/e"),
            ("?r=2", "https://a.test/b/c/d?r=2"),
            ("//other.test/e", "https://other.test/e"),
            ("http://other.test:81", "http://other.test:81"),
        ] {
            assert_eq!(base.join(reference).unwrap().with_credentials(), resolved);
        }
    }

    #[test]
    fn a_login_does_not_follow_a_reference_to_another_host() {
        let base = url("https://ana:p%40ss@a.test/b");
        assert_eq!(base.join("/c").unwrap().login().unwrap(), "ana:p@ss");
        assert_eq!(base.join("//other.test/c").unwrap().login(), None);
    }

    #[test]
    fn only_what_is_public_is_shown() {
        for (text, shown) in [
            ("https://ana:s3@cret@a.test/m", "https://***@a.test/m"),
            ("https://token@a.test/m", "https://***@a.test/m"),
            ("ssh://git@a.test/m?ref=v1", "ssh://git@a.test/m?ref=v1"),
            ("https://a.test/?sig=x&y", "https://a.test/?sig=***&***"),
        ] {
            assert_eq!(format!("{:?}", url(text)), shown);
        }
        let scrubbed = url("https://ana:p%40ss@a.test").scrub("ana, p@ss, p%40ss");
        assert_eq!(scrubbed, "***, ***, ***");
    }

    #[test]
    fn an_authority_that_could_mislead_is_refused() {
        for text in [
            "https://ana:pass/word@a.test/m",
            "ssh://-oOption/m",
            "ssh://%2doOption@a.test/m",
            "https:///m",
            "https://a.test/m\n",
        ] {
            assert!(Url::parse(text).is_none(), "{text}");
        }
    }
}
