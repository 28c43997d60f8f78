//! Signature Version 4.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Credentials;
use crate::client::Request;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// The URL must be escaped already and have no query, and header names must be in lower case.
pub fn sign(
    request: &mut Request,
    credentials: &Credentials,
    service: &str,
    region: &str,
    now: Timestamp,
) {
    let rest = request.url.split_once("://").unwrap_or_default().1;
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let content = digest(request.form.as_deref().unwrap_or_default());
    let own = [
        ("host", Some(host)),
        ("x-amz-content-sha256", Some(content.as_str())),
        ("x-amz-date", Some(time.as_str())),
        ("x-amz-security-token", credentials.session_token.as_deref()),
    ];
    let own = own.map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
    let headers = &mut request.headers;
    headers.extend(own.into_iter().flatten());
    headers.sort();

    let names = Vec::from_iter(headers.iter().map(|(name, _)| name.as_str())).join(";");
    let lines = String::from_iter(
        headers
            .iter()
            .map(|(name, value)| format!("{name}:{value}\n")),
    );
    let method = if request.form.is_some() {
        "POST"
    } else {
        "GET"
    };
    let canonical = digest(&format!("{method}\n{path}\n\n{lines}\n{names}\n{content}"));
    let scope = [&time[..8], region, service, "aws4_request"];
    let secret = format!("AWS4{}", credentials.secret_access_key).into_bytes();
    let key = scope.into_iter().fold(secret, |key, part| mac(&key, part));
    let (scope, id) = (scope.join("/"), &credentials.access_key_id);
    let signature = hex::encode(mac(
        &key,
        &format!("{ALGORITHM}\n{time}\n{scope}\n{canonical}"),
    ));
    headers.push((
        "authorization".to_owned(),
        format!(
            "{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        ),
    ));
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_get_object_example_of_the_s3_reference_has_its_signature() {
        let mut request = Request {
            url: "https://examplebucket.s3.amazonaws.com/test.txt".into(),
            headers: vec![("range".into(), "bytes=0-9".into())],
            form: None,
        };
        let credentials = Credentials {
            access_key_id: "AKIAIOSFODNN7EXAMPLE".into(),
            secret_access_key: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".into(),
            session_token: None,
        };
        let time = "2013-05-24T00:00:00Z".parse().unwrap();
        sign(&mut request, &credentials, "s3", "us-east-1", time);
        let signature = "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41";
        assert!(request.headers.last().unwrap().1.ends_with(signature));
    }
}
