//! The `s3` backend: one signed GetObject.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};

use crate::Result;
use crate::aws::{self, Access, Endpoint, Service};
use crate::client::Request;
use crate::settings::{Settings, invalid};

/// These concern writing and locking, or turn off checks that are not made here.
const NO_BEARING: [&str; 15] = [
    "acl",
    "dynamodb_endpoint",
    "dynamodb_table",
    "encrypt",
    "iam_endpoint",
    "kms_key_id",
    "lock_tags",
    "retry_mode",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "skip_region_validation",
    "skip_requesting_account_id",
    "skip_s3_checksum",
    "state_tags",
    "use_lockfile",
];

pub fn fetch(mut settings: Settings<'_>, workspace: Option<&str>) -> Result<Option<Vec<u8>>> {
    let (bucket, key) = (
        settings.required("bucket", &[])?,
        settings.required("key", &[])?,
    );
    if key.starts_with('/') || key.ends_with('/') {
        return Err(invalid(
            "the setting key must not start or end with a slash",
        ));
    }
    let prefix = settings.raw_text("workspace_key_prefix")?;
    let key = match workspace {
        None => key,
        Some(name) => {
            let path = format!("{}/{name}/{key}", prefix.as_deref().unwrap_or("env:"));
            Vec::from_iter(path.split('/').filter(|part| !part.is_empty())).join("/")
        }
    };
    let path_style =
        settings.flag("use_path_style", &[])? | settings.flag("force_path_style", &[])?;
    let customer_key = settings.parsed(
        "sse_customer_key",
        &["AWS_SSE_CUSTOMER_KEY"],
        "32 bytes in base64",
        |text| BASE64_STANDARD.decode(text).ok().filter(|k| k.len() == 32),
    )?;
    settings.ignore(&NO_BEARING);
    let access = Access::read(&mut settings)?;
    settings.finish()?;

    let encryption = customer_key.into_iter().flat_map(|key| {
        [
            ("algorithm", "AES256".to_owned()),
            ("key-md5", BASE64_STANDARD.encode(Md5::digest(&key))),
            ("key", BASE64_STANDARD.encode(key)),
        ]
    });
    let header = |(part, value)| {
        (
            format!("x-amz-server-side-encryption-customer-{part}"),
            value,
        )
    };
    let request = Request {
        url: object_url(&access.endpoint(Service::S3)?, &bucket, &key, path_style),
        headers: encryption.map(header).collect(),
        form: None,
    };
    let response = access.send(Service::S3, Some(&access.credentials()?), request)?;
    match response.status().as_u16() {
        200 => Ok(Some(response.into_body())),
        404 if aws::element(&response, "Code").as_deref() != Some("NoSuchBucket") => Ok(None),
        _ => Err(aws::refusal(Service::S3, &response)),
    }
}

/// The bucket goes in the host's name, where a name and a certificate can hold it.
fn object_url(endpoint: &Endpoint, bucket: &str, key: &str, path_style: bool) -> String {
    let Endpoint { scheme, host, path } = endpoint;
    let key = Vec::from_iter(key.split('/').map(aws::escape)).join("/");
    let in_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let name = host.split(':').next().unwrap_or_default();
    let is_address = host.starts_with('[') || name.parse::<std::net::Ipv4Addr>().is_ok();
    match path_style || is_address || !bucket.chars().all(in_name) {
        true => format!("{scheme}://{host}{path}/{}/{key}", aws::escape(bucket)),
        false => format!("{scheme}://{bucket}.{host}{path}/{key}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_goes_in_the_host_only_where_it_can() {
        let url = |endpoint, bucket, path_style| {
            object_url(
                &Endpoint::parse(endpoint).unwrap(),
                bucket,
                "env:/é x",
                path_style,
            )
        };
        let key = "env%3A/%C3%A9%20x";
        assert_eq!(
            url("s3.example", "b", false),
            format!("https://b.s3.example/{key}")
        );
        assert_eq!(
            url("s3.example:443/x/", "b", true),
            format!("https://s3.example/x/b/{key}")
        );
        assert_eq!(
            url("s3.example", "a.b", false),
            format!("https://s3.example/a.b/{key}")
        );
        assert_eq!(
            url("http://[::1]:9", "b", false),
            format!("http://[::1]:9/b/{key}")
        );
    }
}
