//! Reads JSON, keeping what `serde_json` drops: places, order and repeated keys.

use std::sync::Arc;

use purlin_model::{Number, Type, Value};

use super::{Json, Kind, Property, Text};
use crate::fault::{Fault, Faults, Outcome};
use crate::syntax::cursor::{Parser, Shift, leading_identifier};

pub(super) fn document(file: u32, text: &str) -> Outcome<Json> {
    let mut reader = Reader(Parser::new(file, text));
    let json = reader.value()?;
    match reader.peek() {
        None => Ok(json),
        Some(_) => Err(reader.expected("the end of the file")),
    }
}

struct Reader<'a>(Parser<'a>);

impl Reader<'_> {
    fn peek(&mut self) -> Option<u8> {
        let rest = self.0.rest().trim_start_matches([' ', '\t', '\r', '\n']);
        self.0.at = self.0.text.len() - rest.len();
        rest.bytes().next()
    }

    fn eat(&mut self, token: u8) -> bool {
        let found = self.peek() == Some(token);
        self.0.at += usize::from(found);
        found
    }

    fn here(&self, message: &str, help: &str) -> Faults {
        let at = self.0.at;
        self.0.error(self.0.span(at, at), message, help)
    }

    fn expected(&mut self, description: &str) -> Faults {
        match self.peek() {
            Some(b'#' | b'/') => self.here(
                "JSON has no comments",
                r#"Remove it. In a block, a property named "//" serves as one."#,
            ),
            _ => self.0.expected(description),
        }
    }

    fn value(&mut self) -> Outcome<Json> {
        let next = self.peek();
        let start = self.0.at;
        let kind = match next {
            Some(b'{') => Kind::Object(self.items(b'}', Self::property)?),
            Some(b'[') => Kind::Array(self.items(b']', Self::value)?),
            Some(b'"') => Kind::Text(self.text()?),
            Some(b'-' | b'0'..=b'9') => Kind::Scalar(self.number()?),
            _ => Kind::Scalar(self.keyword()?),
        };
        let span = self.0.since(start);
        Ok(Json { kind, span })
    }

    fn items<T>(&mut self, closer: u8, item: fn(&mut Self) -> Outcome<T>) -> Outcome<Arc<[T]>> {
        let (opened, closing) = (self.0.at, char::from(closer));
        self.0.at += 1;
        self.0.descend()?;
        let mut items = Vec::new();
        while !self.eat(closer) {
            if self.peek().is_none() {
                return Err(self.0.unclosed(opened, &closing.to_string()));
            }
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.expected(&format!("`,` or `{closing}`")));
            }
            if self.peek() == Some(closer) {
                let message = format!("JSON allows no comma before `{closing}`");
                return Err(self.here(&message, "Remove the comma."));
            }
            items.push(item(self)?);
        }
        self.0.ascend();
        Ok(items.into())
    }

    fn property(&mut self) -> Outcome<Property> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a property's name, in double quotes"));
        }
        let key = self.text()?;
        if !self.eat(b':') {
            return Err(self.expected("`:`"));
        }
        Ok((key, self.value()?))
    }

    fn keyword(&mut self) -> Outcome<Value> {
        let word = leading_identifier(self.0.rest());
        let value = match word {
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::null(Type::Dynamic),
            _ => return Err(self.expected("a JSON value")),
        };
        self.0.at += word.len();
        Ok(value)
    }

    fn number(&mut self) -> Outcome<Value> {
        let rest = self.0.rest();
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c));
        let written = &rest[..rest.len() - after.len()];
        if written.parse::<serde_json::Number>().is_err() {
            let help = "Write it as 0, -1.5 or 2e3, or put it in quotes.";
            return Err(self.here("this is not a JSON number", help));
        }
        let span = self.0.span(self.0.at, self.0.at + written.len());
        self.0.at += written.len();
        match written.parse::<Number>() {
            Ok(number) => Ok(number.into()),
            Err(error) => Err(Fault::new("number_out_of_range", span, error.to_string()).into()),
        }
    }

    fn text(&mut self) -> Outcome<Arc<Text>> {
        let start = self.0.at;
        self.0.at += 1;
        let (mut decoded, mut shifts) = (String::new(), Vec::new());
        loop {
            shifts.push(Shift {
                decoded: decoded.len() as u32,
                written: self.0.at as u32,
            });
            let rest = self.0.rest();
            let plain = rest.find(|c| matches!(c, '"' | '\\' | ..' '));
            let plain = &rest[..plain.unwrap_or(rest.len())];
            decoded.push_str(plain);
            self.0.at += plain.len();
            match self.0.rest().bytes().next() {
                Some(b'"') => break,
                Some(b'\\') => decoded.push(self.escape()?),
                None | Some(b'\r' | b'\n') => {
                    let help = "Close it with `\"`, and write \\n for a line break.";
                    return Err(self.0.unterminated_string(start, help));
                }
                Some(_) => {
                    let help = r"Write \t for a tab, and \uNNNN for any other.";
                    return Err(self.here("this string holds a control character", help));
                }
            }
        }
        self.0.at += 1;
        Ok(Arc::new(Text {
            decoded,
            span: self.0.since(start),
            shifts,
            depth: self.0.depth,
        }))
    }

    fn escape(&mut self) -> Outcome<char> {
        let rest = self.0.rest();
        let unit = |at: usize| {
            let hex = rest.get(at..at + 6)?.strip_prefix("\\u")?;
            let digits = hex.bytes().all(|byte| byte.is_ascii_hexdigit());
            u16::from_str_radix(hex, 16).ok().filter(|_| digits)
        };
        let escaped = match rest.as_bytes().get(1) {
            Some(byte @ (b'"' | b'\\' | b'/')) => Some((char::from(*byte), 2)),
            Some(b'b') => Some(('\u{8}', 2)),
            Some(b'f') => Some(('\u{c}', 2)),
            Some(b'n') => Some(('\n', 2)),
            Some(b'r') => Some(('\r', 2)),
            Some(b't') => Some(('\t', 2)),
            // Half of a surrogate pair becomes U+FFFD, as it does in OpenTofu.
            _ => char::decode_utf16([0, 6].into_iter().map_while(unit))
                .next()
                .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
                .map(|c| (c, 6 * c.len_utf16())),
        };
        let (c, length) = escaped
            .ok_or_else(|| self.here("this is not a valid escape", r"Write \\ for a backslash."))?;
        self.0.at += length;
        Ok(c)
    }
}
