//! What every registry protocol starts with: finding a host's service, and calling it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::credentials::token_variable;
use crate::error::{Error, Result};
use crate::http::{Client, Identity, Response};
use crate::url::Url;

type Services = BTreeMap<String, serde_json::Value>;

pub struct Registries {
    pub client: Client,
    /// By host: where its discovery document was, and what that said.
    discovered: RefCell<BTreeMap<String, (Url, Services)>>,
}

impl Registries {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            discovered: RefCell::default(),
        }
    }

    /// Gets `path` under a service such as `modules.v1`. `None` means that nothing is there.
    pub fn get(&self, host: &str, service: &str, path: &str) -> Result<Option<Response>> {
        let url = self.service(host, service)?.join(path);
        self.call(host, &url.ok_or_else(|| no_service(host, service))?)
    }

    fn service(&self, host: &str, service: &str) -> Result<Url> {
        let missing = || no_service(host, service);
        let mut discovered = self.discovered.borrow_mut();
        if !discovered.contains_key(host) {
            let url = Url::parse(&format!("https://{host}/.well-known/terraform.json"));
            let response = self.call(host, &url.ok_or_else(missing)?)?;
            let response = response.ok_or_else(missing)?;
            discovered.insert(host.to_owned(), (response.url.clone(), response.json()?));
        }
        let (base, services) = &discovered[host];
        let url = (services.get(service)).and_then(|location| base.join(location.as_str()?));
        let url = url.filter(Url::is_http).ok_or_else(missing)?;
        Ok(url.into_folder())
    }

    fn call(&self, host: &str, url: &Url) -> Result<Option<Response>> {
        let response = self.client.get(url, Identity::Token(host))?;
        match response.status() {
            404 => Ok(None),
            status @ (401 | 403) => {
                let summary = format!("{} refused access, with status {status}", response.url);
                Err(Error::new("registry_unauthorized", summary)
                    .detail(format!(
                        "A token is sent only to https://{host}, and never after a redirect."
                    ))
                    .help(format!("Set {} to a valid token.", token_variable(host))))
            }
            _ => response.successful().map(Some),
        }
    }
}

fn no_service(host: &str, service: &str) -> Error {
    let summary = format!("{host} does not offer the registry service {service}");
    Error::new("not_a_registry", summary).help("Check the host's name.")
}
