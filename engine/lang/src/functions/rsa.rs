//! `rsadecrypt`. The key and the message both come from the caller, so timing gives nothing away
//! and plain big integers do.

use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::BitTest;
use purlin_model::value::Value;

use super::{Function, Invocation, base64};
use crate::fault::Outcome;

const KEY_BITS: std::ops::RangeInclusive<usize> = 1024..=16384;
/// The object identifier of RSA, in DER.
const RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";

pub(super) fn functions() -> Vec<Function> {
    vec![Function::on_text(
        "rsadecrypt",
        ["ciphertext", "privatekey"],
        decrypt,
    )]
}

struct Key {
    modulus: UBig,
    exponent: UBig,
}

fn decrypt(call: &Invocation) -> Outcome<Value> {
    let ciphertext = UBig::from_be_bytes(&base64::argument(call, 0)?);
    let key = read_key(call.text(1)?)
        .filter(|key| KEY_BITS.contains(&key.modulus.bit_len()) && key.exponent < key.modulus);
    let key = key.ok_or_else(|| {
        call.bad(
            1,
            "it must be an RSA private key of 1,024 to 16,384 bits, in PEM, with no passphrase",
        )
    })?;
    let (length, fits) = (key.modulus.bit_len().div_ceil(8), ciphertext < key.modulus);
    let ring = ConstDivisor::new(key.modulus);
    let block = ring
        .reduce(ciphertext)
        .pow(&key.exponent)
        .residue()
        .to_be_bytes();
    // After a zero that the number drops: 2, at least eight bytes of padding, 0, the message.
    match block.iter().position(|byte| *byte == 0) {
        Some(end @ 9..) if fits && block[0] == 2 && block.len() + 1 == length => {
            call.utf8(&block[end + 1..])
        }
        _ => Err(call.fail("the key does not decrypt this ciphertext")),
    }
}

fn read_key(pem: &str) -> Option<Key> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let bytes = base64::decode(&rest.split_once("-----END ")?.0.replace([' ', '\t'], ""))?;
    match label {
        "RSA PRIVATE KEY" => pkcs1(&bytes),
        "PRIVATE KEY" => match der(der(&bytes)?.first()?)?[..] {
            [_, algorithm, key, ..] if *der(algorithm)?.first()? == RSA => pkcs1(key),
            _ => None,
        },
        "OPENSSH PRIVATE KEY" => openssh(&bytes),
        _ => None,
    }
}

fn key(modulus: &[u8], exponent: &[u8]) -> Option<Key> {
    let [modulus, exponent] = [modulus, exponent].map(UBig::from_be_bytes);
    Some(Key { modulus, exponent })
}

fn pkcs1(bytes: &[u8]) -> Option<Key> {
    let fields = der(der(bytes)?.first()?)?;
    key(fields.get(1)?, fields.get(3)?)
}

/// The contents of each DER element in a row of them.
fn der(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut elements = Vec::new();
    while let [_tag, first, rest @ ..] = bytes {
        let (length, rest) = match first.checked_sub(0x80) {
            None => (usize::from(*first), rest),
            Some(count) => {
                let (length, rest) = rest.split_at_checked(count.into())?;
                (UBig::from_be_bytes(length).try_into().ok()?, rest)
            }
        };
        let (content, rest) = rest.split_at_checked(length)?;
        elements.push(content);
        bytes = rest;
    }
    Some(elements)
}

fn openssh(bytes: &[u8]) -> Option<Key> {
    /// Splits off `N` fields, each of which starts with its length.
    fn fields<const N: usize>(mut bytes: &[u8]) -> Option<([&[u8]; N], &[u8])> {
        let mut fields = [&[][..]; N];
        for field in &mut fields {
            let (length, rest) = bytes.split_first_chunk()?;
            (*field, bytes) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        }
        Some((fields, bytes))
    }
    let ([cipher, _, _], rest) = fields(bytes.strip_prefix(b"openssh-key-v1\0")?)?;
    let ([_public, private], _) = fields(rest.get(4..)?)?;
    let ([kind, modulus, _, exponent], _) = fields(private.get(8..)?)?;
    key(modulus, exponent).filter(|_| cipher == b"none" && kind == b"ssh-rsa")
}
