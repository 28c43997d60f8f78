//! Takes the known arguments out of a block, and reports what is left.

use purlin_model::{Type, Value};

use crate::eval;
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::syntax::{Attribute, Block, Body, Expr, ExprKind, missing_argument};

pub(super) struct Arguments {
    pub header: Span,
    body: Body,
    pub faults: Faults,
    known_arguments: Vec<&'static str>,
    known_blocks: Vec<&'static str>,
}

impl Arguments {
    pub fn of(block: Block) -> Self {
        let (faults, known_arguments, known_blocks) = Default::default();
        Self {
            header: block.header(),
            body: block.body,
            faults,
            known_arguments,
            known_blocks,
        }
    }

    pub fn take(&mut self, name: &'static str) -> Option<Expr> {
        Some(self.take_whole(name)?.value)
    }

    pub fn take_whole(&mut self, name: &'static str) -> Option<Attribute> {
        self.known_arguments.push(name);
        let at = self
            .body
            .attributes
            .iter()
            .position(|attribute| attribute.name.text == name)?;
        Some(self.body.attributes.remove(at))
    }

    /// Takes an argument only if it is not a constant.
    pub fn take_computed(&mut self, name: &'static str) -> Option<Expr> {
        eval::constant(&self.body.attribute(name)?.value, false).err()?;
        self.take(name)
    }

    pub fn require(&mut self, name: &'static str) -> Option<Expr> {
        let expr = self.take(name);
        if expr.is_none() && !self.body.may_mean(name) {
            self.faults.push(missing_argument(name, self.header));
        }
        expr
    }

    pub fn constant(&mut self, name: &'static str, ty: &Type) -> Option<(Value, Span)> {
        let expr = self.take(name)?;
        let value = eval::constant(&expr, false);
        let value = value
            .and_then(|value| eval::require(&value, ty, expr.span, &format!("value for {name}")));
        Some((self.faults.keep(value)?, expr.span))
    }

    pub fn flag(&mut self, name: &'static str) -> Option<bool> {
        self.constant(name, &Type::Bool)?.0.as_bool()
    }

    pub fn text(&mut self, name: &'static str) -> Option<(String, Span)> {
        let (value, span) = self.constant(name, &Type::String)?;
        Some((value.as_str()?.to_owned(), span))
    }

    /// A string that `read` understands. `wanted` says what that is.
    pub fn parsed<T>(
        &mut self,
        name: &'static str,
        wanted: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Option<(T, Span)> {
        let (text, span) = self.text(name)?;
        let invalid =
            || Fault::new("invalid_value", span, format!("{name} must be {wanted}")).into();
        Some((self.faults.keep(read(&text).ok_or_else(invalid))?, span))
    }

    pub fn blocks(&mut self, kind: &'static str) -> Vec<Block> {
        self.known_blocks.push(kind);
        self.body
            .blocks
            .extract_if(.., |block| block.kind.text == kind)
            .collect()
    }

    /// The blocks of a kind, without taking them.
    pub fn peek(&self, kind: &'static str) -> impl Iterator<Item = &Block> {
        (self.body.blocks.iter()).filter(move |block| block.kind.text == kind)
    }

    pub fn unlabelled_blocks(&mut self, kind: &'static str) -> Vec<Block> {
        let blocks = self.blocks(kind);
        self.faults.extend(
            blocks
                .iter()
                .filter_map(|block| block.labels([]).err())
                .flatten(),
        );
        blocks
    }

    /// Refuses the arguments and blocks of these names.
    pub fn refuse(&mut self, names: &[&str]) {
        let refused = |name: &String| names.contains(&name.as_str());
        let arguments = self
            .body
            .attributes
            .extract_if(.., |attribute| refused(&attribute.name.text));
        let blocks = self
            .body
            .blocks
            .extract_if(.., |block| refused(&block.kind.text));
        for name in arguments
            .map(|attribute| attribute.name)
            .chain(blocks.map(|block| block.kind))
        {
            let fault = Fault::unsupported(name.span, format!("`{}` in this block", name.text));
            self.faults
                .push(fault.help("docs/reference/differences.md lists what is not supported."));
        }
    }

    /// Gives what was not taken, for a schema to judge.
    pub fn rest(self, faults: &mut Faults) -> Body {
        faults.extend(self.faults);
        self.body
    }

    /// Reports what was not taken.
    pub fn finish(self, faults: &mut Faults) {
        faults.extend(self.faults);
        let (arguments, blocks) = (&self.known_arguments, &self.known_blocks);
        faults.extend(
            self.body
                .attributes
                .iter()
                .map(|attribute| match &attribute.name {
                    name if blocks.contains(&name.text.as_str()) => name.is_a_block(),
                    name => name.unknown_argument(arguments.iter().copied()),
                }),
        );
        faults.extend(self.body.blocks.iter().map(|block| match &block.kind {
            name if arguments.contains(&name.text.as_str()) => name.is_an_argument(),
            name => name.unknown_block(blocks.iter().copied()),
        }));
    }
}

/// The items of a list that is written out. `what` says what they should be.
pub(super) fn items(list: Expr, what: &str) -> Outcome<Vec<Expr>> {
    match *list.kind {
        ExprKind::Tuple(items) => Ok(items),
        _ => Err(Fault::new(
            "invalid_value",
            list.span,
            format!("a list of {what} is required, written out in brackets"),
        )
        .into()),
    }
}
