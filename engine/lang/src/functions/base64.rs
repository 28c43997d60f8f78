//! Base64 and URL encoding.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use purlin_model::value::Value;

use super::{Function, Invocation};
use crate::fault::Outcome;

const STANDARD: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| Function::on_text(name, ["string"], body);
    vec![
        unary("base64decode", |call| call.utf8(&argument(call, 0)?)),
        unary("base64encode", |call| {
            encode(call, call.text(0)?.as_bytes())
        }),
        unary("urldecode", url_decode),
        unary("urlencode", url_encode),
    ]
}

pub(super) fn encode(call: &Invocation, bytes: &[u8]) -> Outcome<Value> {
    call.room_for(bytes.len().div_ceil(3) * 4)?;
    Ok(STANDARD.encode(bytes).into())
}

/// Line breaks may come anywhere.
pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}

/// The bytes that an argument encodes.
pub(super) fn argument(call: &Invocation, at: usize) -> Outcome<Vec<u8>> {
    decode(call.text(at)?).ok_or_else(|| call.bad(at, "it is not Base64"))
}

fn url_encode(call: &Invocation) -> Outcome<Value> {
    let mut out = String::new();
    for byte in call.text(0)?.bytes() {
        match byte {
            b' ' => out.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => out.push(byte.into()),
            _ => out.extend(["%", &hex::encode_upper([byte])]),
        }
        call.room_for(out.len())?;
    }
    Ok(out.into())
}

fn url_decode(call: &Invocation) -> Outcome<Value> {
    let text = call.text(0)?.replace('+', " ");
    let mut pieces = text.as_bytes().split(|byte| *byte == b'%');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let byte = piece.get(..2).and_then(|digits| hex::decode(digits).ok());
        bytes.extend(byte.ok_or_else(|| call.bad(0, "a % must be followed by two hex digits"))?);
        bytes.extend(&piece[2..]);
    }
    call.utf8(&bytes)
}
