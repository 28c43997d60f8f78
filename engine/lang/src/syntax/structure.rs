//! Bodies, attributes and blocks.

use std::collections::HashMap;

use super::cursor::{Parser, leading_identifier};
use super::{Attribute, Block, Body, Name};
use crate::fault::Outcome;

impl Parser<'_> {
    pub fn file(&mut self) -> Outcome<Body> {
        let body = self.body()?;
        match self.peek() {
            None => Ok(body),
            Some(_) => Err(self.expected("an argument or a block")),
        }
    }

    fn body(&mut self) -> Outcome<Body> {
        let mut body = Body::default();
        let mut seen = HashMap::new();
        loop {
            self.skip_blank_lines();
            if matches!(self.peek(), None | Some('}')) {
                body.attributes.shrink_to_fit();
                return Ok(body);
            }
            let name = self.name("an argument or a block")?;
            if self.eat("=") {
                if let Some(first) = seen.insert(name.text.clone(), name.span) {
                    return Err(name.set_twice(first, self.text).into());
                }
                body.attributes.push(Attribute {
                    name,
                    value: self.expression()?,
                });
            } else {
                body.blocks.push(self.block(name)?);
            }
            if !matches!(self.peek(), None | Some('\n')) {
                return Err(self.expected("a new line"));
            }
        }
    }

    fn block(&mut self, kind: Name) -> Outcome<Block> {
        let mut labels = Vec::new();
        while !self.eat("{") {
            let wanted = if labels.is_empty() {
                "`=` or `{`"
            } else {
                "`{` on the block's first line"
            };
            labels.push(match self.peek() {
                Some('"') => self.quoted_label()?,
                _ => self.name(wanted)?,
            });
        }
        let opened = self.at - 1;
        self.descend()?;
        let body = match self.peek() {
            Some('\n') => self.body()?,
            _ => self.one_line_body()?,
        };
        self.ascend();
        self.close(
            opened,
            "}",
            "`}` (a block on one line holds one argument at most)",
        )?;
        Ok(Block { kind, labels, body })
    }

    fn one_line_body(&mut self) -> Outcome<Body> {
        let mut body = Body::default();
        if !leading_identifier(self.ahead()).is_empty() {
            let name = self.name("an argument")?;
            if !self.eat("=") {
                let message = "a block on one line cannot hold another block";
                let help = "Add `=` if this is an argument, or else start it on a new line.";
                return Err(self.error(name.span, message, help));
            }
            body.attributes = vec![Attribute {
                name,
                value: self.expression()?,
            }];
        }
        Ok(body)
    }

    fn quoted_label(&mut self) -> Outcome<Name> {
        self.start();
        let label = self.quoted()?;
        match label.as_literal().and_then(|value| value.as_str()) {
            Some(text) => Ok(Name {
                text: text.to_owned(),
                span: label.span,
            }),
            None => Err(self.error(
                label.span,
                "a label cannot be a template",
                "Write plain text.",
            )),
        }
    }
}
