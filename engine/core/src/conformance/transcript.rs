//! The calls of one trial, in words, without secrets.

use std::cell::RefCell;
use std::collections::BTreeSet;

use purlin_model::object::{Locator, Object};
use purlin_model::{Diagnostics, Value};

use super::thing::Thing;
use crate::session::Fault;

const MAX_LINE_BYTES: usize = 2000;
/// A shorter text turns up anywhere by chance.
const MIN_SECRET_BYTES: usize = 4;

#[derive(Default)]
pub(super) struct Transcript {
    lines: RefCell<Vec<String>>,
    secrets: RefCell<BTreeSet<String>>,
}

impl Transcript {
    pub fn call(&self, name: &str, thing: &Thing<'_>, arguments: &str, reply: &str) {
        let (wanted, schema) = (&thing.inputs.wanted.inputs, &thing.inputs.target.schema);
        let mut secrets = write_only_texts(wanted, &schema.schema.without_write_only(wanted));
        sensitive_texts(wanted, false, &mut secrets);
        self.hide(secrets);
        let (stage, id) = (thing.inputs.session.stage, thing.generation.instance_id);
        self.say(format!(
            "{name} as {}/{}/{}, instance {:08x}{arguments} -> {reply}",
            stage.stack,
            stage.stage,
            thing.inputs.address,
            id.0.as_fields().0
        ));
    }

    pub fn hide(&self, secrets: BTreeSet<String>) {
        self.secrets.borrow_mut().extend(secrets);
    }

    pub fn say(&self, line: String) {
        self.lines.borrow_mut().push(line);
    }

    pub fn lines(&self) -> Vec<String> {
        let shown = |line: &String| {
            // Cutting first could split a secret.
            let mut line = self.mask(line);
            if line.len() > MAX_LINE_BYTES {
                line.truncate(line.floor_char_boundary(MAX_LINE_BYTES));
                line.push('…');
            }
            line
        };
        self.lines.borrow().iter().map(shown).collect()
    }

    /// A faulty provider may repeat a secret in an attribute that it does not call sensitive.
    pub fn mask(&self, text: &str) -> String {
        let mut spellings = Vec::new();
        for secret in self.secrets.borrow().iter() {
            let quoted = Value::string(secret).to_string();
            spellings.extend([quoted[1..quoted.len() - 1].to_owned(), secret.clone()]);
        }
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        let hide = |text: String, secret: &String| text.replace(secret, "(sensitive value)");
        spellings.iter().fold(text.to_owned(), hide)
    }
}

/// The strings of `whole` that `stored` lacks.
pub(super) fn write_only_texts(whole: &Value, stored: &Value) -> BTreeSet<String> {
    let [mut all, mut kept] = Default::default();
    sensitive_texts(whole, true, &mut all);
    sensitive_texts(stored, true, &mut kept);
    &all - &kept
}

pub(super) fn sensitive_texts(value: &Value, inside: bool, found: &mut BTreeSet<String>) {
    let secret = inside || !value.marks().is_empty();
    let text = (value.as_str()).filter(|text| secret && text.len() >= MIN_SECRET_BYTES);
    found.extend(text.map(str::to_owned));
    for child in value.children() {
        sensitive_texts(child, secret, found);
    }
}

/// Inputs or attributes, without those that are null or write-only.
pub(super) fn fields(thing: &Thing<'_>, value: &Value) -> String {
    let schema = &thing.inputs.target.schema.schema;
    let value = schema.without_write_only(&value.with_marks_from(&thing.inputs.wanted.inputs));
    let fields = value
        .fields()
        .into_iter()
        .flat_map(purlin_model::Fields::owned);
    let set = Value::object(fields.filter(|(_, value)| !value.is_null()));
    set.with_marks(value.marks()).to_string()
}

pub(super) fn object(thing: &Thing<'_>, object: &Object) -> String {
    let mut text = fields(thing, &object.attributes);
    if let Some(id) = &object.physical_id {
        text += &format!(", physical id {id:?}");
    }
    if let Some(found_by) = &object.locator {
        text += &format!(", {}", locator(found_by));
    }
    text
}

pub(super) fn locator(locator: &Locator) -> String {
    match locator {
        Locator::ImportId(id) => format!("import id {id:?}"),
        Locator::Identity(identity) => format!("identity {}", **identity),
    }
}

pub(super) fn fault(fault: &Fault) -> String {
    let errors = Diagnostics::from(fault.clone());
    let described = errors.iter().map(|error| {
        let text = format!("error[{}]: {}\n{}", error.code, error.summary, error.detail);
        text.trim_end().to_owned()
    });
    Vec::from_iter(described).join("\n")
}

/// A reply, or the first line of its error.
pub(super) fn reply<T>(result: &Result<T, Fault>, describe: impl FnOnce(&T) -> String) -> String {
    match result {
        Ok(value) => describe(value),
        Err(failure) => fault(failure).lines().take(1).collect(),
    }
}
