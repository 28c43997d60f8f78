//! Expressions.

use purlin_model::value::{Number, Type, Value};

use super::cursor::{Parser, leading_identifier};
use super::{Access, Call, Expr, ExprKind, For, Loop, Name, Operator, Term};
use crate::fault::{Fault, Outcome};

/// Each operator with its precedence. A token comes before those that are its prefix.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("<=", Operator::LessOrEqual, 4),
    (">=", Operator::GreaterOrEqual, 4),
    ("<", Operator::Less, 4),
    (">", Operator::Greater, 4),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

impl Parser<'_> {
    pub fn lone_expression(&mut self) -> Outcome<Expr> {
        self.skip_newlines = true;
        let expr = self.expression()?;
        match self.peek() {
            None => Ok(expr),
            Some(_) => Err(self.expected("the end of the expression")),
        }
    }

    pub fn expression(&mut self) -> Outcome<Expr> {
        self.descend()?;
        let start = self.start();
        let mut expr = self.operand()?;
        if self.peek_operator().is_some() {
            expr = self.operation(expr, start)?;
        }
        if self.eat("?") {
            expr = self.conditional(expr)?;
        }
        self.ascend();
        Ok(expr)
    }

    fn conditional(&mut self, condition: Expr) -> Outcome<Expr> {
        let then = self.expression()?;
        self.expect(":", "`:` and the result for a false condition")?;
        let otherwise = self.expression()?;
        let span = condition.span.to(otherwise.span);
        Ok(Expr::new(
            ExprKind::Conditional {
                condition,
                then,
                otherwise,
            },
            span,
        ))
    }

    fn peek_operator(&self) -> Option<(&'static str, Operator, u8)> {
        let ahead = self.ahead();
        OPERATORS
            .into_iter()
            .find(|(token, ..)| ahead.starts_with(token) && !ahead.starts_with("/*"))
    }

    fn operation(&mut self, first: Expr, start: usize) -> Outcome<Expr> {
        let mut terms = vec![Term::Operand(first)];
        let mut waiting: Vec<(Operator, u8)> = Vec::new();
        while let Some((token, operator, precedence)) = self.peek_operator() {
            self.eat(token);
            while let Some((earlier, _)) = waiting.pop_if(|(_, rank)| *rank >= precedence) {
                terms.push(Term::Operator(earlier));
            }
            waiting.push((operator, precedence));
            terms.push(Term::Operand(self.operand()?));
        }
        terms.extend(
            waiting
                .into_iter()
                .rev()
                .map(|(operator, _)| Term::Operator(operator)),
        );
        Ok(Expr::new(ExprKind::Operation(terms), self.since(start)))
    }

    fn operand(&mut self) -> Outcome<Expr> {
        let start = self.start();
        let term = match self.peek() {
            Some('-' | '!') => return self.unary(),
            Some('"') => self.quoted(),
            Some('<') if self.rest().starts_with("<<") => self.heredoc(),
            Some('0'..='9') => self.number(),
            Some('(' | '[' | '{') => self.bracketed(),
            _ => self.named(),
        }?;
        let accesses = self.accesses()?;
        if accesses.is_empty() {
            return Ok(term);
        }
        Ok(Expr::new(
            ExprKind::Traversal(term, accesses),
            self.since(start),
        ))
    }

    fn unary(&mut self) -> Outcome<Expr> {
        let start = self.at;
        let kind = if self.rest().starts_with('-') {
            ExprKind::Negate
        } else {
            ExprKind::Not
        };
        self.at += 1;
        self.descend()?;
        let operand = self.operand()?;
        self.ascend();
        Ok(Expr::new(kind(operand), self.since(start)))
    }

    /// Moves past `lead` and the digits after it, if there are any.
    fn digits_after(&mut self, lead: &str) -> bool {
        let after = self.rest().strip_prefix(lead).unwrap_or("");
        let count = after.bytes().take_while(u8::is_ascii_digit).count();
        if count > 0 {
            self.at += lead.len() + count;
        }
        count > 0
    }

    fn number(&mut self) -> Outcome<Expr> {
        let start = self.at;
        self.digits_after("");
        self.digits_after(".");
        let _ = ["e", "e+", "e-", "E", "E+", "E-"]
            .iter()
            .any(|lead| self.digits_after(lead));
        self.number_since(start)
    }

    fn number_since(&self, start: usize) -> Outcome<Expr> {
        let span = self.since(start);
        match self.text[start..self.at].parse::<Number>() {
            Ok(number) => Ok(Expr::new(ExprKind::Literal(number.into()), span)),
            Err(error) => Err(Fault::new("number_out_of_range", span, error.to_string()).into()),
        }
    }

    fn named(&mut self) -> Outcome<Expr> {
        let start = self.start();
        let name = self.name("an expression")?;
        if self.ahead().starts_with('(') || self.ahead().starts_with("::") {
            return self.call(name, start);
        }
        let kind = match name.text.as_str() {
            "true" => ExprKind::Literal(true.into()),
            "false" => ExprKind::Literal(false.into()),
            "null" => ExprKind::Literal(Value::null(Type::Dynamic)),
            _ => ExprKind::Name(name.text),
        };
        Ok(Expr::new(kind, name.span))
    }

    fn call(&mut self, mut name: Name, start: usize) -> Outcome<Expr> {
        while self.eat("::") {
            let next = self.name("a function name")?;
            name.text.extend(["::", &next.text]);
            name.span = name.span.to(next.span);
        }
        self.expect("(", "`(`")?;
        let opened = self.at - 1;
        let outer = std::mem::replace(&mut self.skip_newlines, true);
        let arguments = self.items(')')?;
        let expands = !arguments.is_empty() && self.eat("...");
        self.close(opened, ")", "`,` or `)`")?;
        self.skip_newlines = outer;
        Ok(Expr::new(
            ExprKind::Call(Call {
                name,
                arguments,
                expands,
            }),
            self.since(start),
        ))
    }

    fn items(&mut self, closer: char) -> Outcome<Vec<Expr>> {
        let mut items = Vec::new();
        while self.peek().is_some_and(|next| next != closer) {
            items.push(self.expression()?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(items)
    }

    fn bracketed(&mut self) -> Outcome<Expr> {
        let (start, opener) = (self.at, self.peek());
        self.at += 1;
        let outer = std::mem::replace(&mut self.skip_newlines, true);
        let (kind, closer, wanted) = match opener {
            Some('(') => (self.expression().map(ExprKind::Wrapped), ")", "`)`"),
            Some('[') if self.eat_keyword("for") => (self.comprehension(false), "]", "`if` or `]`"),
            Some('[') => (self.items(']').map(ExprKind::Tuple), "]", "`,` or `]`"),
            _ if self.eat_keyword("for") => (self.comprehension(true), "}", "`if` or `}`"),
            _ => (self.object(), "}", "`,`, a new line or `}`"),
        };
        let kind = Box::new(kind?);
        self.close(start, closer, wanted)?;
        self.skip_newlines = outer;
        Ok(Expr {
            kind,
            span: self.since(start),
        })
    }

    fn object(&mut self) -> Outcome<ExprKind> {
        self.skip_newlines = false;
        let mut entries = Vec::new();
        loop {
            self.skip_blank_lines();
            if matches!(self.peek(), None | Some('}')) {
                break;
            }
            let key = self.object_key()?;
            entries.push((key, self.expression()?));
            if !self.eat(",") && !self.eat("\n") {
                break;
            }
        }
        Ok(ExprKind::Object(entries))
    }

    /// A key and its `=`. A bare name is the key itself, not a reference.
    fn object_key(&mut self) -> Outcome<Expr> {
        let start = self.start();
        let mut key = self.expression()?;
        let source = &self.text[start..self.at];
        if leading_identifier(source) == source {
            *key.kind = ExprKind::Literal(source.into());
        }
        if !self.eat(":") {
            self.expect("=", "`=` after the key")?;
        }
        Ok(key)
    }

    /// What follows `for`, up to the end of the collection.
    pub fn loop_head(&mut self) -> Outcome<Loop> {
        let (mut key, mut value) = (None, self.name("a name after `for`")?.text);
        if self.eat(",") {
            key = Some(std::mem::replace(
                &mut value,
                self.name("a name after `,`")?.text,
            ));
        }
        if !self.eat_keyword("in") {
            return Err(self.expected("`in`"));
        }
        Ok(Loop {
            key,
            value,
            collection: self.expression()?,
        })
    }

    fn comprehension(&mut self, object: bool) -> Outcome<ExprKind> {
        let head = self.loop_head()?;
        self.expect(":", "`:` after the collection")?;
        let mut key = None;
        if object {
            key = Some(self.expression()?);
            self.expect("=>", "`=>` after the key")?;
        }
        let value = self.expression()?;
        let groups = object && self.eat("...");
        let filter = if self.eat_keyword("if") {
            Some(self.expression()?)
        } else {
            None
        };
        Ok(ExprKind::For(For {
            head,
            key,
            value,
            groups,
            filter,
        }))
    }

    fn accesses(&mut self) -> Outcome<Vec<Access>> {
        let mut accesses = Vec::new();
        loop {
            accesses.push(if self.eat("[") {
                self.index()?
            } else if !self.eat_dot() {
                accesses.shrink_to_fit();
                return Ok(accesses);
            } else if self.eat("*") {
                self.attribute_splat()?
            } else {
                self.dotted()?
            });
        }
    }

    fn eat_dot(&mut self) -> bool {
        !self.ahead().starts_with("...") && self.eat(".")
    }

    fn index(&mut self) -> Outcome<Access> {
        let opened = self.at - 1;
        let outer = std::mem::replace(&mut self.skip_newlines, true);
        let key = if self.eat("*") {
            None
        } else {
            Some(self.expression()?)
        };
        self.close(opened, "]", "`]`")?;
        self.skip_newlines = outer;
        if let Some(key) = key {
            return Ok(Access::Index(key));
        }
        self.descend()?;
        let splat = Access::Splat(self.since(opened), self.accesses()?);
        self.ascend();
        Ok(splat)
    }

    /// The older `.*`, which reaches only as far as the dots that follow it.
    fn attribute_splat(&mut self) -> Outcome<Access> {
        let span = self.since(self.at - 1);
        let mut each = Vec::new();
        while self.eat_dot() {
            each.push(self.dotted()?);
        }
        Ok(Access::Splat(span, each))
    }

    /// What follows a dot: an attribute, or an index in the older style.
    fn dotted(&mut self) -> Outcome<Access> {
        let start = self.start();
        if self.digits_after("") {
            return self.number_since(start).map(Access::Index);
        }
        self.name("an attribute name after `.`")
            .map(Access::Attribute)
    }
}
