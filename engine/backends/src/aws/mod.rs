//! Reaches AWS, or a service that speaks as it does: where it is, and who is asking.

mod credentials;
mod profiles;
mod signature;
mod sts;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use purlin_model::Diagnostic;

use self::credentials::{Credentials, Sources};
use self::profiles::Profiles;
use crate::client::{Client, Options, Request, Response};
use crate::settings::{Settings, invalid};
use crate::{Result, Surroundings, failed};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    S3,
    Sts,
}

/// The settings that every call shares.
pub struct Access<'a> {
    surroundings: Surroundings<'a>,
    client: Client<'a>,
    profiles: Profiles,
    sources: Sources,
    s3: Place,
    sts: Place,
    fips: bool,
    dual_stack: bool,
}

struct Place {
    region: String,
    endpoint: Option<String>,
}

pub struct Endpoint {
    pub scheme: String,
    /// With any port but the scheme's own.
    pub host: String,
    /// With no slash at its end.
    pub path: String,
}

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Sts => "sts",
        }
    }
}

impl Endpoint {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let own_port = match scheme {
            "http" => ":80",
            "https" => ":443",
            _ => return None,
        };
        (!host.is_empty() && !rest.contains(['@', '?', '#'])).then(|| Self {
            scheme: scheme.to_owned(),
            host: host.strip_suffix(own_port).unwrap_or(host).to_lowercase(),
            path: path.trim_end_matches('/').to_owned(),
        })
    }
}

impl<'a> Access<'a> {
    /// Reads settings and files, and makes no call.
    pub fn read(settings: &mut Settings<'a>) -> Result<Self> {
        let surroundings = settings.surroundings;
        let profiles = Profiles::read(settings)?;
        let (s3, sts) = (settings.nested("endpoints", |endpoints| {
            endpoints.ignore(&["dynamodb", "iam", "sso"]);
            Ok((endpoints.text("s3", &[])?, endpoints.text("sts", &[])?))
        })?)
        .unwrap_or_default();
        let s3 = s3.or(settings.text("endpoint", &["AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"])?);
        let sts = sts.or(settings.text(
            "sts_endpoint",
            &["AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT"],
        )?);
        let any = surroundings.variable(&["AWS_ENDPOINT_URL"]);
        let any = any.or_else(|| profiles.chosen()?.get("endpoint_url").cloned());
        let region = settings.required("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
        let authorities = settings.text("custom_ca_bundle", &["AWS_CA_BUNDLE"])?;
        let authorities = authorities.map(|path| surroundings.require_text(&path, "the CA bundle"));
        let options = Options {
            authorities: authorities.transpose()?,
            insecure: settings.flag("insecure", &[])?,
            retries: settings.number("max_retries", &[])?.unwrap_or(5),
            http_proxy: settings.text("http_proxy", &[])?,
            https_proxy: settings.text("https_proxy", &[])?,
            no_proxy: settings.text("no_proxy", &[])?,
            ..Options::default()
        };
        Ok(Self {
            client: Client::new(options, surroundings),
            sources: Sources::read(settings)?,
            sts: Place {
                region: settings.text("sts_region", &[])?.unwrap_or(region.clone()),
                endpoint: sts.or(any.clone()),
            },
            s3: Place {
                region,
                endpoint: s3.or(any),
            },
            fips: settings.flag("use_fips_endpoint", &["AWS_USE_FIPS_ENDPOINT"])?,
            dual_stack: settings.flag("use_dualstack_endpoint", &["AWS_USE_DUALSTACK_ENDPOINT"])?,
            surroundings,
            profiles,
        })
    }

    fn place(&self, service: Service) -> &Place {
        match service {
            Service::S3 => &self.s3,
            Service::Sts => &self.sts,
        }
    }

    pub fn endpoint(&self, service: Service) -> Result<Endpoint> {
        let Place { region, endpoint } = self.place(service);
        if !(region.chars()).all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(invalid("the region is not the name of one"));
        }
        let standard = || standard_host(service, region, self.fips, self.dual_stack);
        Endpoint::parse(&endpoint.clone().unwrap_or_else(standard))
            .ok_or_else(|| invalid(format!("the {} endpoint is not a URL", service.name())))
    }

    pub fn send(
        &self,
        service: Service,
        signer: Option<&Credentials>,
        mut request: Request,
    ) -> Result<Response> {
        if let Some(credentials) = signer {
            let (region, now) = (&self.place(service).region, jiff::Timestamp::now());
            signature::sign(&mut request, credentials, service.name(), region, now);
        }
        self.client.send(&service.name().to_uppercase(), &request)
    }
}

fn standard_host(service: Service, region: &str, fips: bool, dual_stack: bool) -> String {
    let (domain, dual_domain) = match region.split('-').next() {
        Some("cn") => ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
        _ => ("amazonaws.com", "api.aws"),
    };
    let name = format!("{}{}", service.name(), if fips { "-fips" } else { "" });
    match (service, dual_stack) {
        (_, false) => format!("{name}.{region}.{domain}"),
        (Service::S3, true) => format!("{name}.dualstack.{region}.{domain}"),
        (Service::Sts, true) => format!("{name}.{region}.{dual_domain}"),
    }
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The text of the first XML element of this name. Those that are asked for hold no entities.
pub fn element(response: &Response, name: &str) -> Option<String> {
    let body = String::from_utf8_lossy(response.body());
    let (_, rest) = body.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0.trim().to_owned())
}

/// Gives the error's code and never its message, which may quote the request.
pub fn refusal(service: Service, response: &Response) -> Diagnostic {
    let is_name = |text: &String| {
        text.len() < 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let code = element(response, "Code").filter(is_name);
    let region = response.headers().get("x-amz-bucket-region");
    let region = region.and_then(|region| Some(region.to_str().ok()?.to_owned()));
    let help = match (response.status().as_u16(), region.filter(is_name)) {
        (301 | 307 | 400, Some(region)) => format!("The bucket is in the region {region}."),
        (404, _) => "Check the bucket's name.".to_owned(),
        (400..500, _) => "Check the credentials and the region, and what they may read.".to_owned(),
        _ => "Check the endpoint and the region, or try again later.".to_owned(),
    };
    let (service, status) = (service.name().to_uppercase(), response.status());
    let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
    failed(format!("{service} answered {status}{code}")).with_help(help)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_host_follows_the_region_and_its_variants() {
        let s3 = |region, fips, dual_stack| standard_host(Service::S3, region, fips, dual_stack);
        assert_eq!(s3("eu-west-1", false, false), "s3.eu-west-1.amazonaws.com");
        assert_eq!(
            s3("cn-north-1", false, false),
            "s3.cn-north-1.amazonaws.com.cn"
        );
        assert_eq!(
            s3("us-east-2", true, true),
            "s3-fips.dualstack.us-east-2.amazonaws.com"
        );
    }
}
