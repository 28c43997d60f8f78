//! Writes YAML byte for byte as OpenTofu does, since a difference would plan an update. Current
//! libraries escape and end a document differently.

use purlin_model::value::{Type, Value};

use crate::fault::Outcome;
use crate::functions::Invocation;

/// A quoted string is folded at its first space past this column.
const WIDTH: usize = 80;
const LONGEST_PLAIN_KEY: usize = 128;

pub(super) fn encode(call: &Invocation) -> Outcome<Value> {
    let value = &call.arguments[0];
    let mut writer = Writer {
        call,
        out: String::new(),
        column: 0,
        fresh: true,
    };
    writer.value(value, None)?;
    writer.line(0)?;
    // A bare scalar could go on, so its document is ended explicitly.
    if value.length().is_none() && value.as_str().is_none() {
        writer.out.push_str("...\n");
    }
    Ok(writer.out.into())
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

struct Writer<'a> {
    call: &'a Invocation<'a>,
    out: String,
    column: usize,
    /// Whether the line holds only indentation and markers, so that a collection may start on it.
    fresh: bool,
}

impl Writer<'_> {
    fn push(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    /// Writes a token, after a space if it follows another.
    fn token(&mut self, text: &str) {
        if self.column > 0 && !self.out.ends_with(' ') {
            self.push(" ");
        }
        self.push(text);
        self.fresh = false;
    }

    /// Goes to a column, on a new line unless this one is fresh.
    fn line(&mut self, indent: usize) -> Outcome<()> {
        if !self.fresh || self.column > indent {
            self.out.push('\n');
            self.column = 0;
        }
        self.push(&" ".repeat(indent - self.column));
        self.fresh = true;
        self.call.room_for(self.out.len())
    }

    fn marker(&mut self, marker: &str, indent: usize) -> Outcome<()> {
        self.line(indent).map(|()| self.push(marker))
    }

    /// `outer` is the indentation of the collection that holds the value.
    fn value(&mut self, value: &Value, outer: Option<usize>) -> Outcome<()> {
        let indent = outer.map_or(0, |outer| outer + 2);
        match (value.fields(), value.elements(), value.as_str()) {
            (Some(_), ..) if value.length() == Some(0) => self.token("{}"),
            (_, Some([]), _) => self.token("[]"),
            (Some(fields), ..) => {
                for (key, value) in fields {
                    self.key(key, indent)?;
                    self.value(value, Some(indent))?;
                }
            }
            (_, Some(items), _) => {
                // A list that follows a key lines up with it.
                let indent = outer.filter(|_| !self.fresh).unwrap_or(indent);
                for item in items {
                    self.marker("-", indent)?;
                    self.value(item, Some(indent))?;
                }
            }
            (.., Some(text)) => self.string(text, indent.max(2))?,
            _ => {
                let text = value.convert(&Type::String).ok();
                self.token(text.as_ref().and_then(Value::as_str).unwrap_or("null"));
            }
        }
        Ok(())
    }

    fn key(&mut self, key: &str, indent: usize) -> Outcome<()> {
        if key.len() > LONGEST_PLAIN_KEY || key.contains(is_break) {
            self.marker("?", indent)?;
            self.string(key, indent + 2)?;
            return self.marker(":", indent);
        }
        self.marker("", indent)?;
        self.quoted(key, None).map(|()| self.push(":"))
    }

    fn string(&mut self, text: &str, indent: usize) -> Outcome<()> {
        let ragged = text.split(is_break).any(|line| line.ends_with(' '));
        if !text.contains('\n') || ragged || !text.chars().all(is_printable) {
            return self.quoted(text, Some(indent));
        }
        let ending = match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        };
        let indented = text.starts_with(' ') || text.starts_with(is_break);
        self.token(&format!("|{}{ending}\n", if indented { "2" } else { "" }));
        for line in text.split_inclusive(is_break) {
            (self.column, self.fresh) = (0, true);
            if !line.starts_with(is_break) {
                self.line(indent)?;
            }
            self.out.push_str(line);
        }
        (self.column, self.fresh) = (0, text.ends_with(is_break));
        Ok(())
    }

    /// Long text is folded if it is given an indentation.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Outcome<()> {
        const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
        self.token("\"");
        for (at, c) in text.char_indices() {
            let folds = c == ' '
                && self.column > WIDTH
                && at > 0
                && at + 1 < text.len()
                && !text[..at].ends_with(' ');
            let name = NAMED
                .chars()
                .zip("0abtnvfre\"\\NLP".chars())
                .find(|(named, _)| *named == c);
            match (name, indent.filter(|_| folds), u32::from(c)) {
                (Some((_, name)), ..) => self.push(&format!("\\{name}")),
                (_, Some(indent), _) => {
                    self.line(indent)?;
                    self.fresh = false;
                    self.push(if text[at + 1..].starts_with(' ') {
                        "\\"
                    } else {
                        ""
                    });
                }
                _ if is_printable(c) => self.push(c.encode_utf8(&mut [0; 4])),
                (.., code @ ..=0xff) => self.push(&format!("\\x{code:02X}")),
                (.., code @ ..=0xffff) => self.push(&format!("\\u{code:04X}")),
                (.., code) => self.push(&format!("\\U{code:08X}")),
            }
        }
        self.push("\"");
        self.call.room_for(self.out.len())
    }
}
