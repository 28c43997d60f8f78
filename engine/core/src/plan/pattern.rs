//! One `-target` or `-exclude` pattern.

use std::collections::BTreeSet;

use purlin_model::address::AddressPrefix;
use purlin_model::{Address, Diagnostic, ModulePath};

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
        let modules: BTreeSet<&ModulePath> = matching.map(|k| &k.resource.module).collect();
        let mut resolved = address;
        if !modules.contains(&resolved.resource.module) {
            if modules.len() > 1 {
                return Err(invalid(format!("{text} is in more than one module"))
                    .with_help("Give its full address."));
            }
            if let Some(&only) = modules.first() {
                resolved.resource.module = only.clone();
            }
        }
        Ok(Self::Under(AddressPrefix::Resource(resolved)))
    }

    pub fn matches(&self, address: &Address) -> bool {
        match self {
            Self::Under(prefix) => prefix.covers(address),
            Self::Glob(glob) => {
                glob_matches(glob, &address.resource.to_string())
                    || (address.key.is_some() && glob_matches(glob, &address.to_string()))
            }
        }
    }

    /// Whether it could match an instance of a block whose keys are not known yet.
    pub fn may_match_within(&self, block: &Address) -> bool {
        match self {
            Self::Under(AddressPrefix::Resource(named)) => named.resource == block.resource,
            _ => self.matches(block),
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
