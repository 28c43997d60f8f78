//! Reads addresses from text.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use super::{Address, BlockKind, InstanceKey, ModulePath, ModuleStep, ResourceAddress};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an address: {problem}")]
pub struct ParseAddressError {
    text: String,
    problem: &'static str,
}

/// An address that stands for everything under it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressPrefix {
    /// A last step without a key covers every instance of that module.
    Module(ModulePath),
    /// Without a key it covers every instance of the block.
    Resource(Address),
}

impl AddressPrefix {
    /// The keys that it covers. One block's sort together, so no others are visited for it.
    pub fn among<'a, T>(
        &'a self,
        map: &'a BTreeMap<Address, T>,
    ) -> Box<dyn Iterator<Item = &'a Address> + 'a> {
        let covered = |address: &&Address| self.covers(address);
        match self {
            Self::Module(_) => Box::new(map.keys().filter(covered)),
            Self::Resource(first) => {
                let from_first = map.range(first..).map(|(address, _)| address);
                Box::new(from_first.take_while(covered))
            }
        }
    }

    pub fn covers(&self, address: &Address) -> bool {
        match self {
            Self::Resource(prefix) => {
                prefix.resource == address.resource
                    && prefix.module == address.module
                    && (prefix.key.is_none() || prefix.key == address.key)
            }
            Self::Module(prefix) => {
                let steps = address.module.steps();
                let Some((last, parents)) = prefix.steps().split_last() else {
                    return true;
                };
                steps.starts_with(parents)
                    && steps.get(parents.len()).is_some_and(|step| {
                        step.name == last.name && (last.key.is_none() || last.key == step.key)
                    })
            }
        }
    }
}

impl fmt::Display for AddressPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(address) => address.fmt(f),
        }
    }
}

pub(super) fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "module" | "data" | "task" | "ephemeral" | "resource" | "action"
    )
}

type Segment<'a> = (&'a str, Option<InstanceKey>);

fn segments(mut rest: &str) -> Result<Vec<Segment<'_>>, &'static str> {
    let mut segments = Vec::new();
    loop {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        let allowed = |c: char| !c.is_ascii() || c.is_alphanumeric() || matches!(c, '_' | '-');
        if name.is_empty() || !name.chars().all(allowed) {
            return Err("each part must be a name of letters, digits, '_' and '-'");
        }
        let (key, after) = match after.strip_prefix('[') {
            Some(inside) => key(inside).map(|(key, after)| (Some(key), after))?,
            None => (None, after),
        };
        segments.push((name, key));
        if after.is_empty() {
            return Ok(segments);
        }
        rest = after.strip_prefix('.').ok_or("text follows a key")?;
    }
}

fn key(text: &str) -> Result<(InstanceKey, &str), &'static str> {
    const BAD_KEY: &str = "a key is a number or a quoted string; keep the shell from removing \
                           the quotes, as in 'fs_file.page[\"index\"]'";
    let Some(quoted) = text.strip_prefix('"') else {
        let (digits, rest) = text.split_once(']').ok_or(BAD_KEY)?;
        return Ok((InstanceKey::Index(digits.parse().or(Err(BAD_KEY))?), rest));
    };
    let mut key = String::new();
    let mut characters = quoted.chars();
    loop {
        key.push(match characters.next().ok_or(BAD_KEY)? {
            '"' => break,
            '\\' => escaped(&mut characters).ok_or("a key has an unknown escape")?,
            plain => plain,
        });
    }
    let rest = characters.as_str().strip_prefix(']').ok_or(BAD_KEY)?;
    if !key.is_ascii() {
        key = key.nfc().collect();
    }
    Ok((InstanceKey::Key(key.into()), rest))
}

fn escaped(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match characters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        plain @ ('"' | '\\') => return Some(plain),
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = (0..digits).try_fold(0, |code, _| {
        Some(code << 4 | characters.next()?.to_digit(16)?)
    })?;
    char::from_u32(code)
}

fn prefix(text: &str) -> Result<AddressPrefix, &'static str> {
    let segments = segments(text)?;
    let mut rest = segments.as_slice();
    let mut steps = Vec::new();
    while let [("module", None), (name, key), after @ ..] = rest {
        steps.push(ModuleStep {
            name: (*name).into(),
            key: key.clone(),
        });
        rest = after;
    }
    let module = ModulePath::from_iter(steps);
    let (kind, rest) = match rest {
        [] => return Ok(AddressPrefix::Module(module)),
        [("action", None), rest @ ..] => (BlockKind::Action, rest),
        [("data", None), rest @ ..] => (BlockKind::Data, rest),
        [("ephemeral", None), rest @ ..] => (BlockKind::Ephemeral, rest),
        [("task", None), rest @ ..] => (BlockKind::Task, rest),
        [("resource", None), rest @ ..] => (BlockKind::Resource, rest),
        rest => (BlockKind::Resource, rest),
    };
    let [(type_name, None), (name, key)] = rest else {
        return Err("expected TYPE.NAME, with an optional [KEY]");
    };
    Ok(AddressPrefix::Resource(Address {
        resource: ResourceAddress::within(module.calls(), kind, type_name, name),
        module,
        key: key.clone(),
    }))
}

fn error(text: &str, problem: &'static str) -> ParseAddressError {
    ParseAddressError {
        text: text.to_owned(),
        problem,
    }
}

impl FromStr for AddressPrefix {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        prefix(text).map_err(|problem| error(text, problem))
    }
}

impl FromStr for Address {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse()? {
            AddressPrefix::Resource(address) => Ok(address),
            AddressPrefix::Module(_) => Err(error(text, "it names a module, not a resource")),
        }
    }
}

impl FromStr for ResourceAddress {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address: Address = text.parse()?;
        match address == address.resource.instance(None) {
            true => Ok(address.resource),
            false => Err(error(text, "it names one instance, not a block")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_print_as_they_were_written() {
        for text in [
            "fs_file.a",
            "fs_file.café[10]",
            r#"module.net["eu"].module.sub[0].data.x_y.z["a.b[\"c\"]\\\n\u001b"]"#,
            "task.exec_command.migrate",
            "resource.module.a",
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in [
            "",
            "a",
            "a.b.c",
            "a.b[",
            "a.b[x]",
            "a.b[-1]",
            "a[0].b",
            "a.b[0]x",
            "a.*",
            "module.m",
            "data.a",
            r#"a.b["\q"]"#,
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_prefix_covers_what_lies_under_it() {
        let covers = |prefix: &str, address: &str| {
            let prefix: AddressPrefix = prefix.parse().unwrap();
            prefix.covers(&address.parse().unwrap())
        };
        assert!(covers("a.b", "a.b[1]"));
        assert!(covers("module.m", "module.m[0].module.n.a.b"));
        assert!(!covers("module.m[1].a.b", "module.m[0].a.b"));
        assert!(!covers("a.b[1]", "a.b[10]"));
        assert!(!covers("a.b", "a.bc"));
        assert!(!covers("a.b", "module.m.a.b"));
        assert!(!covers("module.m[1]", "module.m[0].a.b"));
    }
}
