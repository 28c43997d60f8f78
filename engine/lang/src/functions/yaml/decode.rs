//! Builds a value from the events of one YAML document.

use std::collections::{BTreeMap, HashMap};

use libyaml_safer::{EventData, Parser};
use purlin_model::value::{MAX_DEPTH, Type, Value};

use super::scalar::{self, STANDARD_TAG};
use crate::fault::{Fault, Faults, Outcome};
use crate::functions::Invocation;
use crate::limits;

pub(super) fn decode(call: &Invocation) -> Outcome<Value> {
    let mut parser = Parser::new();
    parser.set_input(call.text(0)?.as_bytes());
    let mut reader = Reader {
        call,
        parser,
        line: 1,
        anchors: HashMap::new(),
        merged: 0,
    };
    reader.next()?;
    if !matches!(reader.next()?, EventData::DocumentStart { .. }) {
        return Err(reader.bad("there is no document"));
    }
    let value = reader.next().and_then(|event| reader.value(event, 0))?;
    reader.next()?;
    match reader.next()? {
        EventData::StreamEnd => Ok(value),
        _ => Err(reader.bad("only one document is allowed")),
    }
}

struct Reader<'a> {
    call: &'a Invocation<'a>,
    parser: Parser<&'a [u8]>,
    line: u64,
    /// An anchor has no value while its own content is read.
    anchors: HashMap<String, Option<Value>>,
    /// How many entries `<<` has copied.
    merged: usize,
}

impl Reader<'_> {
    /// No reason quotes the text.
    fn bad(&self, reason: &str) -> Faults {
        self.call
            .bad(0, format!("line {} is not valid YAML: {reason}", self.line))
    }

    fn next(&mut self) -> Outcome<EventData> {
        let event = self.parser.parse().map_err(|error| {
            self.line = error.problem_mark().map_or(self.line, |mark| mark.line + 1);
            self.bad(error.problem())
        })?;
        self.line = event.start_mark.line + 1;
        Ok(event.data)
    }

    fn value(&mut self, event: EventData, depth: usize) -> Outcome<Value> {
        let (anchor, value) = match event {
            EventData::Alias { anchor } => {
                let value = self.anchors.get(&anchor).cloned().flatten();
                return value.ok_or_else(|| self.bad("an alias must follow the end of its anchor"));
            }
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                let value = scalar::value(tag.as_deref(), &value, style);
                (anchor, value.map_err(|reason| self.bad(reason))?)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                self.open(&anchor, tag, "seq", depth)?;
                (anchor, self.sequence(depth + 1)?)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                self.open(&anchor, tag, "map", depth)?;
                (anchor, self.mapping(depth + 1)?)
            }
            _ => return Err(self.bad("a value is missing")),
        };
        limits::check_value(&value, self.call.span)?;
        self.anchors
            .extend(anchor.map(|name| (name, Some(value.clone()))));
        Ok(value)
    }

    fn open(
        &mut self,
        anchor: &Option<String>,
        tag: Option<String>,
        kind: &str,
        depth: usize,
    ) -> Outcome<()> {
        if depth == MAX_DEPTH {
            return Err(Fault::too_deep(self.call.span).into());
        } else if tag.is_some_and(|tag| tag.strip_prefix(STANDARD_TAG) != Some(kind)) {
            return Err(self.bad("this tag is not supported"));
        }
        self.anchors.extend(anchor.clone().map(|name| (name, None)));
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Outcome<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Value::tuple(items)),
                event => items.push(self.value(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Outcome<Value> {
        let mut fields = BTreeMap::new();
        while let Some(key) = self.key()? {
            let event = self.next()?;
            match (key, self.value(event, depth)?) {
                (Key::Name(name), value) => drop(fields.insert(name, value)),
                (Key::Merge, value) => {
                    let more = value
                        .fields()
                        .ok_or_else(|| self.bad("`<<` merges one mapping"))?;
                    self.merged += more.len();
                    limits::check_elements(self.merged, self.call.span)?;
                    fields.extend(more.clone());
                }
            }
        }
        Ok(Value::object(fields))
    }

    fn key(&mut self) -> Outcome<Option<Key>> {
        let key = match self.next()? {
            EventData::MappingEnd => return Ok(None),
            EventData::Scalar {
                tag: None, value, ..
            } if value == "<<" => return Ok(Some(Key::Merge)),
            EventData::Scalar {
                tag, value, style, ..
            } => {
                scalar::resolve(tag.as_deref(), &value, style).map_err(|reason| self.bad(reason))?
            }
            _ => return Err(self.bad("a key must be a string")),
        };
        match key
            .convert(&Type::String)
            .ok()
            .as_ref()
            .and_then(Value::as_str)
        {
            Some(name) => Ok(Some(Key::Name(name.to_owned()))),
            None => Err(self.bad("a key must not be null")),
        }
    }
}

enum Key {
    Name(String),
    Merge,
}
