//! The functions of the built-in provider, which write and read the language's own syntax.

use std::fmt::Write;

use purlin_model::value::{Fields, Kind, Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::regex::is_printable;
use super::{Function, Invocation, Parameter};
use crate::fault::{Faults, Outcome};
use crate::{eval, syntax};

pub(super) fn functions() -> Vec<Function> {
    let value = || [Parameter::any("value")];
    let functions = [
        Function::new(
            "provider::terraform::decode_tfvars",
            [Parameter::text("string")],
            Type::Dynamic,
            decode,
        ),
        Function::new(
            "provider::terraform::encode_expr",
            value(),
            Type::String,
            |call| {
                let mut writer = Writer {
                    call,
                    lines: vec![Line::default()],
                    bytes: 0,
                };
                writer.value(&call.arguments[0])?;
                writer.finish()
            },
        ),
        Function::new(
            "provider::terraform::encode_tfvars",
            value(),
            Type::String,
            encode,
        ),
    ];
    functions.map(Function::maybe_null).into()
}

fn decode(call: &Invocation) -> Outcome<Value> {
    let text = call.text(0)?;
    // A fault's message may quote a name, and its span is in the string.
    let failed = |mut faults: Faults| {
        faults.truncate(1);
        for fault in &mut faults {
            let start = fault
                .span
                .replace(call.span)
                .map_or(0, |span| span.start as usize);
            let line = 1 + text
                .bytes()
                .take(start)
                .filter(|byte| *byte == b'\n')
                .count();
            fault.message = format!("line {line} of the string is not a valid NAME = VALUE");
            fault.help = None;
        }
        faults
    };
    let body =
        syntax::parse_nested_file(call.span.file, text, call.scope.depth()).map_err(failed)?;
    if !body.blocks.is_empty() {
        return Err(call.bad(0, "it must hold values, not blocks"));
    }
    let values = body.attributes.iter().map(|attribute| {
        Ok((
            attribute.name.text.clone(),
            eval::constant(&attribute.value, true).map_err(failed)?,
        ))
    });
    values.collect::<Outcome<Vec<_>>>().map(Value::object)
}

fn encode(call: &Invocation) -> Outcome<Value> {
    let Kind::Object(fields) = call.arguments[0].kind() else {
        return Err(call.wrong(0, "an object"));
    };
    if !fields.keys().all(|name| syntax::is_identifier(name)) {
        return Err(call.bad(0, "each key must be a valid variable name"));
    }
    let mut writer = Writer {
        call,
        lines: vec![Line::default()],
        bytes: 0,
    };
    writer.fields(fields)?;
    writer.finish()
}

#[derive(Default)]
struct Line {
    key: String,
    text: String,
    /// The brackets that it opens, less those that it closes.
    opened: isize,
}

struct Writer<'a> {
    call: &'a Invocation<'a>,
    lines: Vec<Line>,
    bytes: usize,
}

impl Writer<'_> {
    fn push(&mut self, text: &str, opened: isize) -> Outcome<()> {
        let line = self
            .lines
            .last_mut()
            .expect("there is always a current line");
        line.text.push_str(text);
        line.opened += opened;
        self.bytes += text.len();
        self.call.room_for(self.bytes)
    }

    fn value(&mut self, value: &Value) -> Outcome<()> {
        if let Some(fields) = value.fields() {
            self.push("{", 1)?;
            self.lines.extend((!fields.is_empty()).then(Line::default));
            self.fields(fields)?;
            return self.push("}", -1);
        } else if let Some(items) = value.elements() {
            self.push("[", 1)?;
            for (position, item) in items.iter().enumerate() {
                self.push(if position == 0 { "" } else { ", " }, 0)?;
                self.value(item)?;
            }
            return self.push("]", -1);
        }
        let text = match (value.as_str(), value.convert(&Type::String)) {
            (Some(text), _) => quoted(text),
            (_, Ok(text)) if !text.is_null() => text.known_prefix().to_owned(),
            _ => "null".to_owned(),
        };
        self.push(&text, 0)
    }

    fn fields(&mut self, fields: &Fields) -> Outcome<()> {
        for (key, value) in fields {
            let key = if syntax::is_identifier(key) {
                key.to_string()
            } else {
                quoted(key)
            };
            self.bytes += key.len();
            self.lines.pop();
            self.lines.push(Line {
                key,
                ..Line::default()
            });
            self.value(value)?;
            self.lines.push(Line::default());
        }
        Ok(())
    }

    /// Lays the lines out as `fmt` would: one indent for a line's brackets, and `=` signs in a row.
    fn finish(self) -> Outcome<Value> {
        let aligned = |line: &Line| !line.key.is_empty() && line.opened == 0;
        let width = |line: &Line| line.key.graphemes(true).count();
        let (mut out, mut open) = (String::new(), Vec::new());
        for group in self.lines.chunk_by(|a, b| aligned(a) && aligned(b)) {
            let widest = group.iter().map(width).max().unwrap_or(0);
            for line in group {
                let mut closing = -line.opened;
                while closing > 0
                    && let Some(count) = open.pop()
                {
                    open.extend((count > closing).then_some(count - closing));
                    closing -= count;
                }
                out.push_str(&"  ".repeat(open.len()));
                open.extend((line.opened > 0).then_some(line.opened));
                if !line.key.is_empty() {
                    out.extend([&line.key, &" ".repeat(widest - width(line)), " = "]);
                }
                out.extend([&line.text, "\n"]);
                self.call.room_for(out.len())?;
            }
        }
        out.pop();
        Ok(out.into())
    }
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for (at, c) in text.char_indices() {
        let _ = match c {
            '\n' | '\r' | '\t' | '"' | '\\' => write!(out, "{}", c.escape_default()),
            '$' | '%' if text[at + 1..].starts_with('{') => write!(out, "{c}{c}"),
            _ if is_printable(c) => write!(out, "{c}"),
            ..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(c)),
            _ => write!(out, "\\U{:08x}", u32::from(c)),
        };
    }
    out + "\""
}
