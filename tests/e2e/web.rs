//! A small web server on the loopback address, with a certificate from an authority of its own.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::Sandbox;

pub struct Web {
    /// With its port.
    pub host: String,
    site: Arc<Mutex<Site>>,
}

#[derive(Default)]
struct Site {
    /// Whole responses, by path and query.
    pages: BTreeMap<String, Vec<u8>>,
    /// The target and the Authorization header of each request.
    requests: Vec<(String, Option<String>)>,
}

impl Web {
    pub fn http() -> Self {
        Self::start(None)
    }

    /// Adds its authority to those that the sandbox trusts.
    pub fn https(sandbox: &mut Sandbox) -> Self {
        let (authority_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let name = format!("authority {}", fastrand::u64(..));
        authority.distinguished_name.push(DnType::CommonName, name);
        let authority = CertifiedIssuer::self_signed(authority, authority_key).unwrap();
        let own = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let own = own.signed_by(&key, &authority).unwrap();

        let trusted = sandbox.root().join("authorities.pem");
        let earlier = std::fs::read_to_string(&trusted).unwrap_or_default();
        sandbox.write(&trusted, earlier + &authority.pem());
        sandbox.set_env("SSL_CERT_FILE", trusted);
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        #[allow(deprecated, reason = "the installer is built with ring")]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![own.into()], key.into());
        Self::start(Some(Arc::new(config.unwrap())))
    }

    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self {
            host: listener.local_addr().unwrap().to_string(),
            site: Arc::default(),
        };
        let site = web.site.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A client may hang up, as when it distrusts the certificate.
                drop(match tls.clone().map(ServerConnection::new) {
                    Some(tls) => answer(StreamOwned::new(tls.unwrap(), socket), &site),
                    None => answer(socket, &site),
                });
            }
        });
        web
    }

    pub fn page(&self, target: &str, body: impl AsRef<[u8]>) {
        let length = format!("Content-Length: {}", body.as_ref().len());
        self.respond(target, 200, &length, body.as_ref());
    }

    /// A response with one header and no body.
    pub fn header(&self, target: &str, status: u16, header: &str) {
        self.respond(
            target,
            status,
            &format!("{header}\r\nContent-Length: 0"),
            b"",
        );
    }

    pub fn respond(&self, target: &str, status: u16, headers: &str, body: &[u8]) {
        let head = format!("HTTP/1.1 {status} \r\nConnection: close\r\n{headers}\r\n\r\n");
        let pages = &mut self.site.lock().unwrap().pages;
        pages.insert(target.to_owned(), [head.as_bytes(), body].concat());
    }

    /// The requests since the last call: each target, and its Authorization header.
    pub fn take_requests(&self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.site.lock().unwrap().requests)
    }
}

fn answer(mut stream: impl Read + Write, site: &Mutex<Site>) -> io::Result<()> {
    let mut reader = BufReader::new(&mut stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    // To close with a body unread would reset the connection.
    let length = head
        .iter()
        .find_map(|l| l.strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink())?;
    let target = head.first().and_then(|line| line.split(' ').nth(1));
    let target = target.ok_or(io::ErrorKind::UnexpectedEof)?;
    let authorization = head.iter().find_map(|l| l.strip_prefix("authorization: "));
    let page = {
        let mut site = site.lock().unwrap();
        (site.requests).push((target.to_owned(), authorization.map(str::to_owned)));
        site.pages.get(target).cloned()
    };
    let missing = b"HTTP/1.1 404 \r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    stream.write_all(page.as_deref().unwrap_or(missing))?;
    stream.flush()?;
    // A response that states no length never ends.
    if page.is_some_and(|page| !page.windows(15).any(|w| w == b"Content-Length:")) {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}
