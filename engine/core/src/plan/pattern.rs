//! One `-target` or `-exclude` pattern.

use std::collections::BTreeSet;

use purlin_model::address::AddressPrefix;
use purlin_model::{Address, Diagnostic, ModulePath};

use crate::reach::Reach;

pub(super) enum Pattern {
    Under(AddressPrefix),
    Glob(Vec<char>),
}

pub(super) fn invalid(summary: String) -> Diagnostic {
    Diagnostic::error("invalid_selection", summary)
}

impl Pattern {
    /// Reads `text` as an address, or failing that as a glob or as the logical id of one resource.
    pub fn parse(text: &str, known: &BTreeSet<Address>) -> Result<Self, Diagnostic> {
        if text.starts_with('!') {
            return Err(invalid(format!("the pattern {text:?} is negated"))
                .with_help("Use -exclude to leave something out."));
        }
        match text.parse() {
            Ok(AddressPrefix::Resource(address)) => Self::resource(text, address, known),
            Ok(module) => Ok(Self::Under(module)),
            Err(_) if text.contains('*') && !text.contains("***") => {
                Ok(Self::Glob(text.chars().collect()))
            }
            Err(error) => Err(invalid(error.to_string()).with_help(
                "Give one address or glob to each flag, such as fs_file.a or 'fs_file.*'.",
            )),
        }
    }

    fn resource(
        text: &str,
        address: Address,
        known: &BTreeSet<Address>,
    ) -> Result<Self, Diagnostic> {
        let prefix = AddressPrefix::Resource(address.clone());
        let matching = known.iter().filter(|k| prefix.covers(&k.logical_id()));
        let modules: BTreeSet<&ModulePath> = matching.map(Address::module).collect();
        let mut resolved = address;
        if !modules.contains(resolved.module()) {
            if modules.len() > 1 {
                return Err(invalid(format!("{text} is in more than one module"))
                    .with_help("Give its full address."));
            }
            if let Some(&only) = modules.first() {
                resolved = resolved.in_module(only.clone());
            }
        }
        Ok(Self::Under(AddressPrefix::Resource(resolved)))
    }

    pub fn matches(&self, address: &Address) -> bool {
        match self {
            Self::Under(prefix) => prefix.covers(address),
            Self::Glob(glob) => {
                glob_matches(glob, &address.with_key(None).to_string())
                    || (address.key.is_some() && glob_matches(glob, &address.to_string()))
            }
        }
    }

    /// Whether it could match an instance of a block whose keys are not known yet.
    pub fn may_match_within(&self, reach: &Reach) -> bool {
        let stand_in = reach.stand_in();
        let Self::Under(prefix) = self else {
            return self.matches(&stand_in);
        };
        // The instance that would suit the pattern best has the pattern's keys where it is open.
        let wanted = self.module().unwrap_or(&reach.within).steps();
        let steps = stand_in
            .module()
            .steps()
            .iter()
            .enumerate()
            .map(|(at, step)| {
                let open = at >= reach.within.steps().len();
                (wanted.get(at).filter(|w| open && w.name == step.name))
                    .unwrap_or(step)
                    .clone()
            });
        let best = stand_in.in_module(steps.collect());
        match prefix {
            AddressPrefix::Resource(named) => prefix.covers(&best.with_key(named.key.clone())),
            AddressPrefix::Module(_) => prefix.covers(&best),
        }
    }

    /// Whether the address is in another instance of a module call than the one that this names.
    pub fn names_a_sibling_of(&self, address: &Address) -> bool {
        let named = self.module().map(ModulePath::steps).unwrap_or_default();
        let parting = named
            .iter()
            .zip(address.module().steps())
            .find(|(a, b)| a != b);
        parting.is_some_and(|(named, other)| named.name == other.name && named.key.is_some())
    }

    fn module(&self) -> Option<&ModulePath> {
        match self {
            Self::Under(AddressPrefix::Module(module)) => Some(module),
            Self::Under(AddressPrefix::Resource(address)) => Some(address.module()),
            Self::Glob(_) => None,
        }
    }
}

/// `*` stays within a dot-separated segment, and `**` crosses them. All else is literal.
fn glob_matches(glob: &[char], text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    // `ends[n]`: the glob so far matches the first n characters.
    let mut ends = vec![false; text.len() + 1];
    ends[0] = true;
    for (position, &symbol) in glob.iter().enumerate() {
        if symbol == '*' {
            let crosses = position > 0 && glob[position - 1] == '*';
            for n in 1..ends.len() {
                ends[n] |= ends[n - 1] && (crosses || text[n - 1] != '.');
            }
        } else {
            for n in (1..ends.len()).rev() {
                ends[n] = ends[n - 1] && text[n - 1] == symbol;
            }
            ends[0] = false;
        }
    }
    ends[text.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, address: &str) -> bool {
        let address: Address = address.parse().unwrap();
        let pattern = Pattern::parse(pattern, &[address.clone()].into()).unwrap();
        pattern.matches(&address)
    }

    #[test]
    fn one_star_stays_in_its_segment_and_two_cross() {
        assert!(matches("fs_file.*", r#"fs_file.a["x.y"]"#));
        assert!(matches("fs_*.a[1*]", "fs_file.a[12]"));
        assert!(!matches("*", "fs_file.a"));
        assert!(!matches("*.a", "module.m.fs_file.a"));
        assert!(matches("**.a", "module.m.fs_file.a"));
    }

    #[test]
    fn a_logical_id_finds_its_only_module() {
        assert!(matches("fs_file.a", "module.m.fs_file.a[0]"));
        let twice = ["module.m.fs_file.a", "module.n.fs_file.a"].map(|a| a.parse().unwrap());
        assert!(Pattern::parse("fs_file.a", &twice.into()).is_err());
    }
}
