//! HTTP requests, with a backend's own certificates, proxies and retries.

use std::time::Duration;

use purlin_installer::http::{agent_config, cause_of, may_pass, tls_config};
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, parse_pem};
use ureq::{Agent, Proxy, http};

use crate::settings::invalid;
use crate::{Result, Surroundings, failed, read_whole};

const MAX_RETRIES: u32 = 25;
const MAX_REDIRECTS: u32 = 10;

#[derive(Default)]
pub struct Options {
    /// To trust beside the system's, in PEM.
    pub authorities: Option<String>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(String, String)>,
    pub insecure: bool,
    pub retries: u32,
    /// In seconds.
    pub first_pause: Option<u32>,
    pub longest_pause: Option<u32>,
    pub follows_redirects: bool,
    /// Each stands in for its environment variable.
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: Option<String>,
}

pub struct Request {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// With a form it is a POST.
    pub form: Option<String>,
}

pub type Response = http::Response<Vec<u8>>;

pub struct Client<'a> {
    options: Options,
    surroundings: Surroundings<'a>,
}

impl<'a> Client<'a> {
    pub fn new(options: Options, surroundings: Surroundings<'a>) -> Self {
        Self {
            options,
            surroundings,
        }
    }

    /// Any status is a response. `server` names it in an error.
    pub fn send(&self, server: &str, request: &Request) -> Result<Response> {
        let options = &self.options;
        let agent = self.agent(request.url.starts_with("https:"))?;
        let seconds = |given: Option<u32>, or| Duration::from_secs(given.unwrap_or(or).into());
        let (mut pause, longest) = (
            seconds(options.first_pause, 1),
            seconds(options.longest_pause, 30),
        );
        let mut result = attempt(&agent, request);
        for _ in 0..options.retries.min(MAX_RETRIES) {
            if !may_pass(&result) {
                break;
            }
            std::thread::sleep(pause.min(longest));
            (pause, result) = (pause * 2, attempt(&agent, request));
        }
        let unreachable = |cause: String| {
            failed(format!("cannot read from {server}: {cause}"))
                .with_help("Check its address and its certificate, the network and HTTPS_PROXY.")
        };
        let (head, body) = (result.map_err(|error| unreachable(cause_of(&error)))?).into_parts();
        let body =
            read_whole(body.into_reader()).map_err(|error| unreachable(error.to_string()))?;
        Ok(Response::from_parts(head, body))
    }

    fn agent(&self, secure: bool) -> Result<Agent> {
        let options = &self.options;
        let authorities = options
            .authorities
            .as_deref()
            .map(certificates)
            .transpose()?;
        let identity = options.identity.as_ref().map(|(chain, key)| -> Result<_> {
            let key = PrivateKey::from_pem(key.as_bytes())
                .map_err(|_| invalid("the client's private key is not in PEM"))?;
            Ok(ClientCert::new_with_certs(&certificates(chain)?, key))
        });
        let tls = tls_config(authorities.unwrap_or_default())
            .client_cert(identity.transpose()?)
            .disable_verification(options.insecure);
        let config = agent_config(tls.build())
            .proxy(self.proxy(secure)?)
            .max_redirects(if options.follows_redirects {
                MAX_REDIRECTS
            } else {
                0
            })
            .redirect_auth_headers(RedirectAuthHeaders::SameHost);
        Ok(config.build().new_agent())
    }

    /// From the caller's environment, which need not be this process's.
    fn proxy(&self, secure: bool) -> Result<Option<Proxy>> {
        let options = &self.options;
        let or_variable = |given: &Option<String>, name: &str| {
            let names = [name, &name.to_lowercase()];
            given.clone().or_else(|| self.surroundings.variable(&names))
        };
        let address = match secure {
            true => or_variable(&options.https_proxy, "HTTPS_PROXY").or(options.http_proxy.clone()),
            false => or_variable(&options.http_proxy, "HTTP_PROXY"),
        };
        let with_exceptions = |address: String| {
            let given = Proxy::new(&address)?;
            let mut proxy = Proxy::builder(given.protocol())
                .host(given.host())
                .port(given.port());
            if let Some(user) = given.username() {
                proxy = proxy
                    .username(user)
                    .password(given.password().unwrap_or_default());
            }
            let exceptions = or_variable(&options.no_proxy, "NO_PROXY").unwrap_or_default();
            let exceptions = exceptions
                .split(',')
                .map(str::trim)
                .filter(|host| !host.is_empty());
            let exceptions = exceptions.chain(["localhost", "127.0.0.1"]);
            // A name covers its subdomains too.
            let except = |proxy: ureq::ProxyBuilder, host: &str| {
                proxy.no_proxy(host).no_proxy(&format!(".{host}"))
            };
            exceptions.fold(proxy, except).build()
        };
        let proxy = address.map(with_exceptions).transpose();
        proxy.map_err(|_| invalid("the proxy's address is not a URL"))
    }
}

fn attempt(
    agent: &Agent,
    request: &Request,
) -> std::result::Result<http::Response<ureq::Body>, ureq::Error> {
    let mut head = http::Request::builder().uri(&request.url);
    for (name, value) in &request.headers {
        head = head.header(name, value);
    }
    match &request.form {
        Some(form) => agent.run(head.method("POST").body(form.as_str())?),
        None => agent.run(head.body(())?),
    }
}

fn certificates(pem: &str) -> Result<Vec<Certificate<'static>>> {
    let found = parse_pem(pem.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let found = Some(Vec::from_iter(found)).filter(|found| !found.is_empty());
    found.ok_or_else(|| invalid("one of the backend's certificates is not in PEM"))
}
