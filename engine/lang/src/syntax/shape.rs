//! Faults in the shape of a body. Our own blocks and providers' blocks word them alike.

use super::{Block, Body, Name};
use crate::fault::{Fault, Outcome, Span};

pub(crate) fn missing_argument(name: &str, block: impl Into<Option<Span>>) -> Fault {
    Fault::new(
        "missing_argument",
        block,
        format!("the argument {name:?} is required"),
    )
    .help(format!("Set {name} to a value."))
}

impl Body {
    /// Whether `name` is here misspelt, or as a block. Then its absence is not a second fault.
    pub fn may_mean(&self, name: &str) -> bool {
        self.names()
            .any(|written| purlin_model::nearest(written, [name]).is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let blocks = self.blocks.iter().map(Block::generated_kind);
        self.attributes
            .iter()
            .map(|attribute| &attribute.name)
            .chain(blocks)
            .chain(self.undecided.iter().map(|property| &property.name))
            .map(|name| name.text.as_str())
    }
}

impl Block {
    /// The labels, if there is exactly one for each of `roles`.
    pub fn labels<const N: usize>(&self, roles: [&str; N]) -> Outcome<&[Name; N]> {
        self.labels.as_slice().try_into().map_err(|_| {
            let kind = &self.kind.text;
            let message = format!(
                "a `{kind}` block takes {}",
                ["no labels", "one label", "two labels"][N]
            );
            let form = roles.map(|role| format!(" \"{role}\"")).concat();
            Fault::new("wrong_labels", self.header(), message)
                .help(format!("Write {kind}{form} {{ … }}."))
                .into()
        })
    }
}

impl Name {
    /// For an argument that was set before, at `first`, in the file that holds `text`.
    pub fn set_twice(&self, first: Span, text: &str) -> Fault {
        let line = |span: Span| text[..span.start as usize].matches('\n').count() + 1;
        let message = format!(
            "{:?} is set twice, on lines {} and {}",
            self.text,
            line(first),
            line(self.span)
        );
        Fault::new("duplicate_argument", self.span, message).help("Remove one of them.")
    }

    /// For an argument that its block has already.
    pub fn repeated(&self) -> Fault {
        let message = format!("{:?} is set twice in this block", self.text);
        Fault::new("duplicate_argument", self.span, message).help("Remove one of them.")
    }

    pub fn unknown_argument<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Fault {
        Fault::new(
            "unknown_argument",
            self.span,
            format!("there is no argument named {:?} here", self.text),
        )
        .help("Remove it.")
        .suggest(&self.text, known)
    }

    pub fn unknown_block<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Fault {
        Fault::new(
            "unknown_block",
            self.span,
            format!("there is no block type {:?} here", self.text),
        )
        .help("Remove it.")
        .suggest(&self.text, known)
    }

    pub fn is_computed(&self) -> Fault {
        let message = format!(
            "{:?} is set by the provider, and cannot be given a value",
            self.text
        );
        Fault::new("computed_argument", self.span, message).help("Remove it.")
    }

    /// For a block that was written as an argument.
    pub fn is_a_block(&self) -> Fault {
        Fault::new(
            "unknown_argument",
            self.span,
            format!("{:?} is a block, not an argument", self.text),
        )
        .help(format!("Write {} {{ … }}, without `=`.", self.text))
    }

    /// For an argument that was written as a block.
    pub fn is_an_argument(&self) -> Fault {
        Fault::new(
            "unknown_block",
            self.span,
            format!("{:?} is an argument, not a block", self.text),
        )
        .help(format!("Write {} = …", self.text))
    }
}
