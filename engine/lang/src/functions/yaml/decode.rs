//! Builds a value from the events of one YAML document.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use libyaml_safer::{EventData, Parser, ScalarStyle};
use purlin_model::value::{MAX_DEPTH, Type, Value};
use regex_automata::meta::Regex;

use super::scalar::{self, STANDARD_TAG};
use crate::fault::{Fault, Faults, Outcome};
use crate::functions::Invocation;
use crate::limits;

/// A tag that runs into a comma.
static TAG_AT_COMMA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(!(?:<[^>]*>|[^ \t\r\n,<]*)),").expect("this pattern is valid"));

pub(super) fn decode(call: &Invocation) -> Outcome<Value> {
    // The parser panics where a block of text or an escape runs into the end of its input, and
    // where a tag in brackets runs into a comma. It is given a final line break, and such commas
    // are first tried with a space before them.
    let text = call.text(0)?;
    let ended = if text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    };
    let (mut spaced, mut copied) = (String::new(), 0);
    for found in TAG_AT_COMMA.find_iter(&ended) {
        spaced.extend([&ended[copied..found.end() - 1], " "]);
        copied = found.end() - 1;
    }
    if copied > 0 {
        spaced.push_str(&ended[copied..]);
        let mut trial = Reader::new(call, &spaced, spaced.len());
        loop {
            match trial.next()? {
                EventData::StreamEnd => break,
                EventData::Scalar {
                    tag: Some(_),
                    value,
                    style: ScalarStyle::Plain,
                    ..
                } if value.is_empty() => {
                    return Err(trial.bad("a tag needs a value"));
                }
                _ => {}
            }
        }
    }
    let mut reader = Reader::new(call, &ended, text.len());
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
    /// The length of the text, without any line break that was added to it.
    length: usize,
    line: u64,
    /// An anchor has no value while its own content is read.
    anchors: HashMap<String, Option<Value>>,
    /// How many entries `<<` has copied.
    merged: usize,
}

impl<'a> Reader<'a> {
    fn new(call: &'a Invocation, text: &'a str, length: usize) -> Self {
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes());
        Self {
            call,
            parser,
            length,
            line: 1,
            anchors: HashMap::new(),
            merged: 0,
        }
    }

    /// No reason quotes the text.
    fn bad(&self, reason: &str) -> Faults {
        self.call
            .bad(0, format!("line {} is not valid YAML: {reason}", self.line))
    }

    fn next(&mut self) -> Outcome<EventData> {
        let mut event = self.parser.parse().map_err(|error| {
            self.line = error.problem_mark().map_or(self.line, |mark| mark.line + 1);
            self.bad(error.problem())
        })?;
        self.line = event.start_mark.line + 1;
        if let EventData::Scalar {
            value,
            style: ScalarStyle::Literal | ScalarStyle::Folded,
            ..
        } = &mut event.data
            && event.end_mark.index > self.length as u64
        {
            // The added break is in the value, unless it ended a blank line that was dropped.
            let blank = self.call.text(0)?.trim_end_matches(' ').ends_with('\n');
            let endings = if blank { &["\n\n", " \n"][..] } else { &["\n"] };
            if endings.iter().any(|ending| value.ends_with(ending)) {
                value.pop();
            }
        }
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
                    fields.extend(more.owned().map(|(name, value)| (name.into(), value)));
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
