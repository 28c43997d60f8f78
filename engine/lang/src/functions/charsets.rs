//! Text in encodings other than UTF-8, by their IANA names.

use encoding_rs::Encoding;
use purlin_model::value::Value;

use super::{Function, Invocation, base64};
use crate::fault::{Fault, Outcome};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::on_text("textencodebase64", ["string", "encoding"], |call| {
            let bytes = charset(call)?.encode(call.text(0)?);
            base64::encode(call, &bytes.ok_or_else(|| unfit(call))?)
        }),
        Function::on_text("textdecodebase64", ["string", "encoding"], |call| {
            let text = charset(call)?.decode(&base64::argument(call, 0)?);
            let text = text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
            text.map(Value::from).ok_or_else(|| unfit(call))
        }),
    ]
}

fn unfit(call: &Invocation) -> crate::fault::Faults {
    call.bad(
        0,
        format!("it holds characters that {} does not have", call.show(1)),
    )
}

enum Charset {
    /// The code points below this one, each as a byte.
    First(u32),
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
    Table(&'static Encoding),
}

/// `encoding_rs` goes by the web's labels, under which these names mean a larger encoding.
const NARROWER_THAN_ON_THE_WEB: [&str; 9] = [
    "8859-9", "8859_9", "8859-11", "latin5", "l5", "tis-620", "2312", "ucs", "unicode",
];

fn charset(call: &Invocation) -> Outcome<Charset> {
    let name = call.text(1)?.trim().to_ascii_lowercase();
    let utf16 = |big_endian, marked| Charset::Utf16 { big_endian, marked };
    Ok(match name.as_str() {
        "us-ascii" | "us" | "csascii" | "iso646-us" | "ansi_x3.4-1968" => Charset::First(0x80),
        "iso-8859-1" | "iso_8859-1" | "iso_8859-1:1987" | "latin1" | "l1" | "csisolatin1"
        | "cp819" | "ibm819" => Charset::First(0x100),
        "utf-16" | "csutf16" => utf16(true, true),
        "utf-16be" | "csutf16be" => utf16(true, false),
        "utf-16le" | "csutf16le" => utf16(false, false),
        _ => match Encoding::for_label_no_replacement(name.as_bytes()) {
            _ if name.starts_with("ibm") && name != "ibm866"
                || NARROWER_THAN_ON_THE_WEB
                    .iter()
                    .any(|part| name.contains(part)) =>
            {
                return Err(Fault::unsupported(
                    call.span,
                    format!("the encoding {}", call.show(1)),
                )
                .into());
            }
            Some(encoding) if encoding.name().eq_ignore_ascii_case(&name) || is_alias(&name) => {
                Charset::Table(encoding)
            }
            _ => {
                return Err(call.bad(
                    1,
                    format!(
                        "{} is not the IANA name of a supported encoding",
                        call.show(1)
                    ),
                ));
            }
        },
    })
}

/// Tells the web's labels that IANA has too from those, like `utf8`, that it lacks.
fn is_alias(label: &str) -> bool {
    let starts = ["cs", "latin", "iso_8859-", "iso-ir-", "ms_"];
    starts.iter().any(|start| label.starts_with(start))
        || [
            "l2", "l3", "l4", "l6", "arabic", "cyrillic", "greek", "hebrew", "mac", "cp866",
        ]
        .contains(&label)
}

impl Charset {
    /// The web's tables fill the gaps in an encoding with control characters.
    fn has_all(&self, text: &str) -> bool {
        match self {
            Self::First(end) => text.chars().all(|c| u32::from(c) < *end),
            Self::Table(table) if table.is_single_byte() => {
                !text.contains(|c| matches!(c, '\u{80}'..='\u{9f}'))
            }
            _ => true,
        }
    }

    fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let bytes = match *self {
            Self::First(_) => text.chars().map(|c| c as u8).collect(),
            Self::Utf16 { big_endian, marked } => {
                let mark = marked.then_some(0xfeff);
                let order = if big_endian {
                    u16::to_be_bytes
                } else {
                    u16::to_le_bytes
                };
                mark.into_iter()
                    .chain(text.encode_utf16())
                    .flat_map(order)
                    .collect()
            }
            Self::Table(table) => match table.encode(text) {
                (bytes, _, false) => bytes.into_owned(),
                _ => return None,
            },
        };
        self.has_all(text).then_some(bytes)
    }

    fn decode(&self, bytes: &[u8]) -> Option<String> {
        let (table, bytes) = match (self, bytes) {
            (Self::First(_), _) => {
                let text: String = bytes.iter().copied().map(char::from).collect();
                return self.has_all(&text).then_some(text);
            }
            (Self::Utf16 { marked: true, .. }, [0xff, 0xfe, rest @ ..]) => {
                (encoding_rs::UTF_16LE, rest)
            }
            (Self::Utf16 { marked: true, .. }, [0xfe, 0xff, rest @ ..]) => {
                (encoding_rs::UTF_16BE, rest)
            }
            (
                Self::Utf16 {
                    big_endian: true, ..
                },
                _,
            ) => (encoding_rs::UTF_16BE, bytes),
            (Self::Utf16 { .. }, _) => (encoding_rs::UTF_16LE, bytes),
            (Self::Table(table), _) => (*table, bytes),
        };
        let text = table.decode_without_bom_handling_and_without_replacement(bytes)?;
        self.has_all(&text).then(|| text.into_owned())
    }
}
