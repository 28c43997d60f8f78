//! Keeps stored secrets sensitive when a provider restates them, wherever it puts them.

use std::collections::BTreeSet;

use purlin_model::{Kind, Marks, Value};

/// A shorter text turns up inside others by chance.
const MIN_FRAGMENT_BYTES: usize = 4;

/// The plain values and map keys in a value, as text.
#[derive(Default)]
struct Texts {
    secret: BTreeSet<String>,
    public: BTreeSet<String>,
}

impl Texts {
    fn of(value: &Value) -> Self {
        let mut texts = Self::default();
        texts.add(value, false);
        texts
    }

    fn add(&mut self, value: &Value, inside_secret: bool) {
        let is_secret = inside_secret || value.marks().sensitive;
        let found = match is_secret {
            true => &mut self.secret,
            false => &mut self.public,
        };
        match value.kind() {
            Kind::Bool(flag) => found.extend([flag.to_string()]),
            Kind::Number(number) => found.extend([number.to_string()]),
            Kind::String(text) if !text.is_empty() => found.extend([text.to_string()]),
            Kind::Map(_, entries) => found.extend(entries.keys().map(|key| key.to_string())),
            _ => {}
        }
        value
            .children()
            .for_each(|child| self.add(child, is_secret));
    }

    fn has(&self, text: &str) -> bool {
        self.secret.contains(text) || self.public.contains(text)
    }
}

/// What was known of an object before an upgrade or a move.
pub(super) struct Secrecy {
    former: Texts,
    /// A secret is nowhere to be seen, so anything new may be another form of it.
    is_disguised: bool,
}

impl Secrecy {
    /// `sides` are the inputs and the attributes, each before and after. A provider that `drops`
    /// fields as a matter of course is taken to have dropped a secret that is gone.
    pub fn of(sides: &[(&Value, &Value)], drops: bool) -> Self {
        let (mut former, mut is_disguised) = (Texts::default(), false);
        for (before, after) in sides {
            let (before, after) = (Texts::of(before), Texts::of(after));
            is_disguised |= !drops && !before.secret.iter().all(|text| after.has(text));
            former.secret.extend(before.secret);
            former.public.extend(before.public);
        }
        Self {
            former,
            is_disguised,
        }
    }

    /// Marks each field that would show a secret, with all of its parts.
    pub fn mark(&self, restated: &Value) -> Value {
        restated.map_children(|_, field| {
            match Texts::of(field)
                .public
                .iter()
                .any(|text| self.betrays(text))
            {
                true => hidden(field),
                false => field.clone(),
            }
        })
    }

    fn betrays(&self, text: &str) -> bool {
        let holds =
            |whole: &str, part: &str| part.len() >= MIN_FRAGMENT_BYTES && whole.contains(part);
        let overlaps =
            |secret: &String| secret == text || holds(secret, text) || holds(text, secret);
        !self.former.public.contains(text)
            && (self.is_disguised || self.former.secret.iter().any(overlaps))
    }
}

/// The configuration may mark any part, and one that is not marked yet would be planned as a change.
fn hidden(value: &Value) -> Value {
    (value.map_children(|_, part| hidden(part))).with_marks(Marks::SENSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fields of `after` that end up sensitive.
    fn marked(after: &[(&str, &str)], drops: bool) -> String {
        let secret = Value::string("user:hunter2").with_marks(Marks::SENSITIVE);
        let before = Value::object([("login", secret), ("name", "user".into())]);
        let after = after.iter().map(|&(name, text)| (name, text.into()));
        let after = Value::object(after).with_marks_from(&before);
        let marked = Secrecy::of(&[(&before, &after)], drops).mark(&after);
        let fields = marked.fields().unwrap().iter();
        let names = fields.filter(|(_, value)| value.marks().sensitive);
        Vec::from_iter(names.map(|(name, _)| name.as_str())).join(" ")
    }

    #[test]
    fn a_secret_is_followed_when_it_is_moved_copied_cut_or_encoded() {
        let (kept, other) = (("login", "user:hunter2"), ("zone", "north"));
        let renamed = ("title", "user");
        assert_eq!(marked(&[kept, other, renamed], false), "login");
        assert_eq!(marked(&[("a", kept.1), other], false), "a");
        assert_eq!(
            marked(&[kept, ("a", "x://user:hunter2@y")], false),
            "a login"
        );
        assert_eq!(marked(&[kept, ("a", "hunter2"), other], false), "a login");
        assert_eq!(marked(&[("a", "dXNlcjpo"), renamed], false), "a");
        assert_eq!(marked(&[other], true), "");
    }
}
