//! Turns a file's bytes into text, however an editor saved it.

pub(crate) struct BadText {
    /// The text before the first bad byte.
    pub before: String,
    pub cause: &'static str,
}

/// The error says what is wrong with the encoding.
pub fn decode_text(bytes: &[u8]) -> Result<String, &'static str> {
    decode(bytes).map_err(|bad| bad.cause)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<String, BadText> {
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(BadText {
            before: String::new(),
            cause: "it is in UTF-32",
        }),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0, ..] | [_, 0, ..] => Err(BadText {
            before: String::new(),
            cause: "it is binary, or UTF-16 with no byte-order mark",
        }),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => Err(BadText {
                before: String::from_utf8_lossy(&rest[..error.valid_up_to()]).into_owned(),
                cause: "a byte on this line is not UTF-8, and is probably Latin-1 or Windows-1252",
            }),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, BadText> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let mut decoded = char::decode_utf16(pairs.iter().copied().map(unit));
    match decoded.try_for_each(|c| c.map(|c| text.push(c))) {
        Ok(()) if odd.is_empty() => Ok(text),
        _ => Err(BadText {
            before: text,
            cause: "its UTF-16 is damaged on this line",
        }),
    }
}

/// `text` in the encoding of `original`, with its byte-order mark if it has one.
pub(crate) fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let units = || [0xFEFF].into_iter().chain(text.encode_utf16());
    match original {
        [0xFF, 0xFE, ..] => units().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => units().flat_map(u16::to_be_bytes).collect(),
        [0xEF, 0xBB, 0xBF, ..] => format!("\u{FEFF}{text}").into_bytes(),
        _ => text.as_bytes().to_vec(),
    }
}
