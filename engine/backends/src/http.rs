//! The `http` backend: one GET.

use base64::prelude::{BASE64_STANDARD, Engine};
use purlin_model::Path;

use crate::client::{Client, Options, Request};
use crate::settings::{Settings, invalid};
use crate::{Result, failed};

const FOR_WRITING: [&str; 5] = [
    "update_method",
    "lock_address",
    "lock_method",
    "unlock_address",
    "unlock_method",
];

pub fn fetch(mut settings: Settings<'_>, workspace: Option<&str>) -> Result<Option<Vec<u8>>> {
    if workspace.is_some() {
        return Err(invalid("the http backend has no workspaces")
            .with_path(Path::attribute("workspace"))
            .with_help("Remove `workspace`, and give that state's own address."));
    }
    let url = settings.required("address", &["TF_HTTP_ADDRESS"])?;
    if !["http://", "https://"].iter().any(|s| url.starts_with(s)) {
        return Err(invalid("the setting address must be an HTTP or HTTPS URL"));
    }
    let mut headers = settings.map("headers")?;
    let password = settings.text("password", &["TF_HTTP_PASSWORD"])?;
    if let Some(user) = settings.text("username", &["TF_HTTP_USERNAME"])? {
        if (headers.iter()).any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return Err(invalid(
                "username cannot be set together with an Authorization header",
            ));
        }
        let login = BASE64_STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()));
        headers.push(("authorization".to_owned(), format!("Basic {login}")));
    }
    let certificate = settings.text(
        "client_certificate_pem",
        &["TF_HTTP_CLIENT_CERTIFICATE_PEM"],
    )?;
    let key = settings.text(
        "client_private_key_pem",
        &["TF_HTTP_CLIENT_PRIVATE_KEY_PEM"],
    )?;
    if certificate.is_some() != key.is_some() {
        return Err(invalid(
            "client_certificate_pem and client_private_key_pem need each other",
        ));
    }
    let authorities = &["TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"];
    let options = Options {
        authorities: settings.text("client_ca_certificate_pem", authorities)?,
        identity: certificate.zip(key),
        insecure: settings.flag("skip_cert_verification", &[])?,
        retries: (settings.number("retry_max", &["TF_HTTP_RETRY_MAX"])?).unwrap_or(2),
        first_pause: settings.number("retry_wait_min", &["TF_HTTP_RETRY_WAIT_MIN"])?,
        longest_pause: settings.number("retry_wait_max", &["TF_HTTP_RETRY_WAIT_MAX"])?,
        follows_redirects: true,
        ..Options::default()
    };
    settings.ignore(&FOR_WRITING);
    let client = Client::new(options, settings.surroundings);
    settings.finish()?;

    let request = Request {
        url,
        headers,
        form: None,
    };
    let response = client.send("the http backend", &request)?;
    let help = match response.status().as_u16() {
        200 => return Ok(Some(response.into_body())),
        204 | 404 => return Ok(None),
        401 | 403 => "Check username and password, or TF_HTTP_USERNAME and TF_HTTP_PASSWORD.",
        _ => "Check the address, or try again later.",
    };
    Err(failed(format!("the http backend answered {}", response.status())).with_help(help))
}
