//! Whether a task has already run with its inputs.

use purlin_model::row::{Row, TaskProgress};
use purlin_model::{Kind, KnownValue, Marks, Step, Value};
use sha2::{Digest, Sha256};

use crate::wanted::gains_marks;

/// Identifies the inputs of a task or hook. It is stored, so a change to it runs every task again.
///
/// Types and unset attributes are left out, so that a provider can add arguments at any depth. So are
/// ephemeral values, which even a hash must not keep. A secret counts by its name and version.
pub(crate) fn input_hash(inputs: &Value) -> [u8; 32] {
    let mut hash = Hash::default();
    hash.value(&KnownValue::omitting_unknowns(inputs));
    for used in inputs.secret_uses() {
        hash.head(b'$', used.path.steps().len());
        for step in used.path.steps() {
            match step {
                Step::Attribute(name) | Step::Key(name) => hash.text(b'.', name),
                Step::Index(index) => hash.text(b'#', &index.to_string()),
            }
        }
        hash.text(b's', &used.name);
        hash.text(b'#', &used.version.to_string());
    }
    hash.0.finalize().into()
}

/// Each part is a byte for its kind, its length, and its contents.
#[derive(Default)]
struct Hash(Sha256);

impl Hash {
    fn head(&mut self, kind: u8, length: usize) {
        self.0.update([kind]);
        self.0.update((length as u64).to_be_bytes());
    }

    fn text(&mut self, kind: u8, text: &str) {
        self.head(kind, text.len());
        self.0.update(text);
    }

    fn value(&mut self, value: &Value) {
        match value.kind() {
            Kind::Null(_) | Kind::Unknown(..) => self.head(b'~', 0),
            Kind::Bool(truth) => self.head(if *truth { b't' } else { b'f' }, 0),
            Kind::Number(number) => self.text(b'#', &number.to_string()),
            Kind::String(text) => self.text(b's', text),
            Kind::List(_, items) | Kind::Tuple(items) => {
                self.head(b'[', items.len());
                items.iter().for_each(|item| self.value(item));
            }
            Kind::Set(_, items) => {
                let mut digests = Vec::from_iter(items.iter().map(input_hash));
                digests.sort_unstable();
                self.head(b'<', digests.len());
                digests.iter().for_each(|digest| self.0.update(digest));
            }
            Kind::Map(_, fields) | Kind::Object(fields) => {
                let is_map = matches!(value.kind(), Kind::Map(..));
                let given = fields
                    .iter()
                    .filter(|(_, field)| is_map || !field.is_null());
                self.head(b'{', given.clone().count());
                for (name, field) in given {
                    self.text(b'.', name);
                    self.value(field);
                }
            }
        }
    }
}

pub(crate) fn has_run_with(row: &Row, inputs: &Value) -> bool {
    row.as_task().is_some_and(|task| {
        matches!(task.progress, TaskProgress::Ran { .. })
            && inputs.is_wholly_known()
            && task.input_hash == input_hash(inputs)
    })
}

/// The row of a task that need not run again. If an input has become sensitive, the output that
/// was made from it is sensitive too. `inputs` must be as a row would store them.
pub(crate) fn remarked(row: &Row, inputs: &Value) -> Row {
    let mut row = row.clone();
    if let Row::Task(task) = &mut row
        && gains_marks(&task.inputs, &KnownValue::omitting_unknowns(inputs))
    {
        task.inputs = KnownValue::omitting_unknowns(&task.inputs.with_marks_from(inputs));
        if let TaskProgress::Ran { output } = &mut task.progress {
            let hidden = output.map_children(|_, part| part.clone().with_marks(Marks::SENSITIVE));
            *output = KnownValue::omitting_unknowns(&hidden);
        }
    }
    row
}

#[cfg(test)]
mod tests {
    use purlin_model::{Number, Type};

    use super::*;

    fn hex(inputs: &Value) -> String {
        String::from_iter(input_hash(inputs).map(|byte| format!("{byte:02x}")))
    }

    #[test]
    fn the_hash_is_the_same_in_every_release() {
        let plain = Value::object([("a", "x".into()), ("b", true.into())]);
        let set = Value::set(Type::String, ["q".into(), "p".into()]);
        let half = "0.5".parse::<Number>().unwrap();
        let nested = Value::object([("a", Value::tuple([set, half.into()]))]);
        let secret = Value::object([("a", Value::secret_reference("db", 2))]);
        assert_eq!(
            hex(&plain),
            "09e5a8a3bffbd26d7a88f66f82890696289de751a28c604ed4b9623be2edbeb6"
        );
        assert_eq!(
            hex(&nested),
            "3b67fcad28252a48d88efcfcc3af35436d197f6646218354049565f217b092ae"
        );
        assert_eq!(
            hex(&secret),
            "5b3c4e12df8f73a16a7a8f3c513f0a34debc07619906c0427e06ea2194c105d6"
        );
    }

    #[test]
    fn a_new_unset_attribute_changes_nothing_at_any_depth_but_a_null_entry_does() {
        let unset = || Value::null(Type::String);
        let blocks = |block: Value| {
            Value::object([
                ("list", Value::list(block.ty(), [block.clone()])),
                ("set", Value::set(block.ty(), [block])),
            ])
        };
        assert_eq!(
            hex(&blocks(Value::object([("a", "x".into())]))),
            hex(&blocks(Value::object([
                ("a", "x".into()),
                ("new", unset())
            ])))
        );
        assert_ne!(
            hex(&Value::empty_map(Type::String)),
            hex(&Value::map(Type::String, [("key".to_owned(), unset())]))
        );
    }
}
