//! YAML, through a port of the library that OpenTofu's is ported from too.

mod decode;
mod scalar;

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::any("value").nullable().or_untyped();
    vec![
        Function::new(
            "yamldecode",
            [Parameter::text("string")],
            Type::Dynamic,
            decode::decode,
        )
        .maybe_null(),
        Function::new("yamlencode", [value], Type::String, encode).maybe_null(),
    ]
}

fn encode(call: &Invocation) -> Outcome<Value> {
    let mut out = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output(&mut out);
    emitter.set_unicode(true);
    let mut writer = Writer {
        call,
        emitter,
        bytes: 0,
    };
    writer.emit(Event::stream_start(Encoding::Utf8))?;
    writer.emit(Event::document_start(None, &[], true))?;
    writer.value(&call.arguments[0], 0)?;
    writer.emit(Event::document_end(true))?;
    writer.emit(Event::stream_end())?;
    drop(writer);
    call.utf8(&out)
}

struct Writer<'a> {
    call: &'a Invocation<'a>,
    emitter: Emitter<'a>,
    bytes: usize,
}

impl Writer<'_> {
    fn emit(&mut self, event: Event) -> Outcome<()> {
        self.emitter
            .emit(event)
            .map_err(|error| self.call.fail(error.problem()))
    }

    fn value(&mut self, value: &Value, depth: usize) -> Outcome<()> {
        if let Some(fields) = value.fields() {
            self.emit(Event::mapping_start(None, None, true, MappingStyle::Block))?;
            for (key, value) in fields {
                self.value(&Value::string(key), depth + 1)?;
                self.value(value, depth + 1)?;
            }
            return self.emit(Event::mapping_end());
        } else if let Some(items) = value.elements() {
            self.emit(Event::sequence_start(
                None,
                None,
                true,
                SequenceStyle::Block,
            ))?;
            items
                .iter()
                .try_for_each(|item| self.value(item, depth + 1))?;
            return self.emit(Event::sequence_end());
        }
        let style = match value.as_str() {
            Some(text) if text.contains('\n') => ScalarStyle::Literal,
            Some(_) => ScalarStyle::DoubleQuoted,
            None => ScalarStyle::Plain,
        };
        let text = value.convert(&Type::String).ok();
        let text = text.as_ref().and_then(Value::as_str).unwrap_or("null");
        self.bytes += text.len() + 2 * depth * text.lines().count();
        self.call.room_for(self.bytes)?;
        self.emit(Event::scalar(None, None, text, true, true, style))
    }
}
