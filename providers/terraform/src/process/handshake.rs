//! The line with which a provider says where it listens: `1|5|unix|/path|grpc|`.

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Five = 5,
    Six = 6,
}

impl Protocol {
    pub fn numbered(number: u32) -> Option<Self> {
        [Self::Five, Self::Six]
            .into_iter()
            .find(|p| *p as u32 == number)
    }
}

/// An error is a phrase about the provider.
pub fn parse(line: &str) -> Result<(Protocol, PathBuf), String> {
    let parts = Vec::from_iter(line.trim().split('|'));
    let ["1", version, network, address, rest @ ..] = parts.as_slice() else {
        return Err("did not greet us as a Terraform provider does".to_owned());
    };
    // A provider that shares no version with us announces one of its own.
    let version = version.parse().unwrap_or_default();
    let Some(protocol) = Protocol::numbered(version) else {
        return Err(format!("speaks plugin protocol {version}, not 5 or 6"));
    };
    match (*network, rest) {
        ("unix", ["grpc"] | ["grpc", "", ..]) => Ok((protocol, address.into())),
        ("unix", ["grpc", ..]) => Err("insists on TLS, which Purlin does not use".to_owned()),
        ("unix", _) => Err("does not speak gRPC".to_owned()),
        _ => Err("listens on a network port, and not on a private socket".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_grpc_5_or_6_on_a_unix_socket_is_accepted() {
        assert_eq!(
            parse("1|6|unix|/s|grpc|\n"),
            Ok((Protocol::Six, "/s".into()))
        );
        assert_eq!(
            parse("1|5|unix|/s|grpc\r\n"),
            Ok((Protocol::Five, "/s".into()))
        );
        for (line, problem) in [
            ("hello", "did not greet"),
            ("1|4|unix|/s|netrpc|", "protocol 4"),
            ("1|5|unix|/s", "gRPC"),
            ("1|5|tcp|127.0.0.1:1|grpc|", "network port"),
            ("1|5|unix|/s|grpc|MIIC", "TLS"),
        ] {
            assert!(parse(line).unwrap_err().contains(problem), "{line}");
        }
    }
}
