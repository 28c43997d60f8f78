//! Rewrites a pattern in RE2's syntax for the `regex` engine, whose own syntax differs: there `\d`
//! and `\w` cover all of Unicode, classes nest, and a stray `{` is an error.

use std::fmt::Write;

const MOST_REPEATS: usize = 1000;

pub(super) type Reason = &'static str;

pub(super) struct Translation {
    pub pattern: String,
    /// One for each capture group. A group with no name has an empty one.
    pub names: Vec<String>,
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    names: Vec<String>,
}

pub(super) fn translate(pattern: &str) -> Result<Translation, Reason> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        names: Vec::new(),
    };
    translator.all()?;
    Ok(Translation {
        pattern: translator.out,
        names: translator.names,
    })
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// Reads past `end`, and gives what came before it.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    fn literal(&mut self, c: char) {
        let _ = write!(self.out, "\\x{{{:x}}}", u32::from(c));
    }

    fn all(&mut self) -> Result<(), Reason> {
        let mut after_repeat = false;
        while !self.rest.is_empty() {
            let repeats = self.repetition()?;
            if repeats && after_repeat {
                return Err("a repetition follows another");
            } else if !repeats {
                self.atom()?;
            }
            after_repeat = repeats;
        }
        Ok(())
    }

    /// Copies `*`, `+`, `?` or `{n,m}`, if that comes next.
    fn repetition(&mut self) -> Result<bool, Reason> {
        let mut length = usize::from(self.rest.starts_with(['*', '+', '?']));
        if let Some(inside) = self.rest.strip_prefix('{') {
            let after = inside.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
            let counts = &inside[..inside.len() - after.len()];
            let ends: Vec<&str> = counts
                .strip_suffix(',')
                .unwrap_or(counts)
                .split(',')
                .collect();
            let plain = |end: &&str| *end == "0" || end.starts_with(|c| c != '0');
            if after.starts_with('}') && counts.matches(',').count() < 2 && ends.iter().all(plain) {
                if ends
                    .iter()
                    .any(|end| !matches!(end.parse(), Ok(0..=MOST_REPEATS)))
                {
                    return Err("a repetition count is above 1,000");
                }
                length = counts.len() + 2;
            }
        }
        length += usize::from(length > 0 && self.rest[length..].starts_with('?'));
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
        Ok(length > 0)
    }

    fn atom(&mut self) -> Result<(), Reason> {
        let assertions = [
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
        ];
        if let Some((_, assertion)) = assertions.iter().find(|(text, _)| self.eat(text)) {
            self.out.push_str(assertion);
        } else if self.eat(r"\Q") {
            let quoted = self
                .until(r"\E")
                .unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| self.literal(c));
        } else if self.eat("(") {
            self.group()?;
        } else if self.eat("[") {
            self.class()?;
        } else if self.rest.starts_with([')', '|', '^', '$', '.']) {
            let c = self.next();
            self.out.extend(c);
        } else if !self.named_class()? {
            let c = self.character()?;
            self.literal(c);
        }
        Ok(())
    }

    fn group(&mut self) -> Result<(), Reason> {
        let mut name = "";
        if self.eat("?P<") || self.eat("?<") {
            let valid = |name: &&str| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            name = self
                .until(">")
                .filter(valid)
                .ok_or("a group's name is not valid, or it looks behind")?;
        } else if self.eat("?") {
            let flags = self.rest;
            self.rest = flags.trim_start_matches(['i', 'm', 's', 'U', '-']);
            let flags = &flags[..flags.len() - self.rest.len()];
            let end = self.next().filter(|c| matches!(c, ':' | ')'));
            let end = end.ok_or("`(?` starts something that RE2 lacks, such as a look-ahead")?;
            if !flags.is_empty() || end == ':' {
                let _ = write!(self.out, "(?{flags}{end}");
            }
            return Ok(());
        }
        self.names.push(name.to_owned());
        self.out.push('(');
        Ok(())
    }

    fn class(&mut self) -> Result<(), Reason> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                let name = self.until(":]").unwrap_or_default();
                let known = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                let bare = name
                    .strip_prefix("[:")
                    .map(|name| name.strip_prefix('^').unwrap_or(name));
                known
                    .split(' ')
                    .find(|known| bare == Some(known))
                    .ok_or("a [:class:] is not known")?;
                self.out.extend([name, ":]"]);
            } else if !self.named_class()? {
                let low = self.character()?;
                self.literal(low);
                if !self.rest.starts_with("-]") && self.eat("-") {
                    let high = self.character()?;
                    self.out.push('-');
                    self.literal(high);
                }
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    /// Translates `\d`, `\pL` or the like, if that comes next.
    fn named_class(&mut self) -> Result<bool, Reason> {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else {
            return Ok(false);
        };
        let mut negated = letter.is_ascii_uppercase();
        let mut members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => r"\t\n\f\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => "",
            _ => return Ok(false),
        }
        .to_owned();
        self.rest = &self.rest[2..];
        if members.is_empty() {
            let name = match self.eat("{") {
                true => self.until("}").map(str::to_owned),
                false => self.next().map(String::from),
            };
            let name = name
                .filter(|name| !name.contains(['=', ':', '}']))
                .ok_or("\\p needs the name of a class")?;
            negated ^= name.starts_with('^');
            members = format!("\\p{{{}}}", name.strip_prefix('^').unwrap_or(&name));
        }
        self.out
            .extend([if negated { "[^" } else { "[" }, &members, "]"]);
        Ok(true)
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Result<char, Reason> {
        const BAD_ESCAPE: Reason =
            "a backslash starts something that RE2 lacks, such as a back-reference";
        let c = self.next().ok_or("a `[` is never closed")?;
        if c != '\\' {
            return Ok(c);
        }
        let octal = self
            .rest
            .bytes()
            .take(3)
            .take_while(|byte| matches!(byte, b'0'..=b'7'))
            .count();
        let start = self.rest;
        let (digits, radix) = match self.next().ok_or(BAD_ESCAPE)? {
            c if c == '0' || octal > 1 => {
                self.rest = &start[octal..];
                (Some(&start[..octal]), 8)
            }
            'x' if self.eat("{") => (self.until("}"), 16),
            'x' => {
                let digits = self.rest.get(..2);
                self.rest = self.rest.get(2..).unwrap_or_default();
                (digits, 16)
            }
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => return Ok(c),
            c => {
                return "abtnvfr"
                    .find(c)
                    .filter(|_| c != 'b')
                    .map(|at| char::from(7 + at as u8))
                    .ok_or(BAD_ESCAPE);
            }
        };
        let code = digits
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u32::from_str_radix(digits, radix).ok());
        code.and_then(char::from_u32).ok_or(BAD_ESCAPE)
    }
}
