//! Version constraints, such as `>= 1.5, < 2.0`.

use std::cmp::Ordering;

/// The release of OpenTofu whose language this is.
pub(super) const LANGUAGE_LEVEL: (u64, u64) = (1, 11);

pub fn language_version() -> String {
    format!("{}.{}.0", LANGUAGE_LEVEL.0, LANGUAGE_LEVEL.1)
}

#[derive(Clone, Debug)]
pub struct VersionConstraints(Vec<(&'static str, Version)>);

#[derive(Clone, Debug)]
struct Version {
    /// As many as were written, and at least one.
    numbers: Vec<u64>,
    /// Empty for a release.
    prerelease: String,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v').split('+').next()?;
        let (numbers, prerelease) = text.split_once('-').unwrap_or((text, ""));
        let numbers = numbers.split('.').map(|number| number.parse().ok());
        Some(Self {
            numbers: numbers.collect::<Option<_>>()?,
            prerelease: prerelease.to_owned(),
        })
    }

    fn padded(&self) -> [u64; 3] {
        [0, 1, 2].map(|at| self.numbers.get(at).copied().unwrap_or(0))
    }

    fn meets(&self, operator: &str, bound: &Self) -> bool {
        let rank = |version: &Self| (version.padded(), version.prerelease.is_empty());
        let order = (rank(self), &self.prerelease).cmp(&(rank(bound), &bound.prerelease));
        match operator {
            "~>" => {
                let fixed = &bound.numbers[..bound.numbers.len() - 1];
                order.is_ge() && self.padded().starts_with(fixed)
            }
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            _ => order == Ordering::Equal,
        }
    }
}

impl VersionConstraints {
    pub fn parse(text: &str) -> Option<Self> {
        let constraint = |text: &str| {
            let text = text.trim();
            let operators = ["~>", ">=", "<=", "!=", ">", "<", "=", ""];
            let operator = operators
                .into_iter()
                .find(|operator| text.starts_with(operator))?;
            Some((operator, Version::parse(&text[operator.len()..])?))
        };
        text.split(',')
            .map(constraint)
            .collect::<Option<_>>()
            .map(Self)
    }

    /// Whether a version, such as `1.2.0`, meets every constraint. A prerelease must also be named
    /// exactly by one of them.
    pub fn allows(&self, version: &str) -> bool {
        Version::parse(version).is_some_and(|version| {
            let meets = |(operator, bound): &(&str, Version)| version.meets(operator, bound);
            let is_exact = |(operator, _): &(&str, Version)| matches!(*operator, "" | "=");
            self.0.iter().all(meets)
                && (version.prerelease.is_empty() || self.0.iter().any(is_exact))
        })
    }

    /// The newest of the versions that are allowed.
    pub fn newest<'a>(&self, versions: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let allowed = versions.filter(|version| self.allows(version));
        allowed.max_by_key(|version| Version::parse(version).map(|version| version.padded()))
    }

    /// Patch releases do not change the language, so any of them will do.
    pub(super) fn allow_language_level(&self) -> bool {
        let (major, minor) = LANGUAGE_LEVEL;
        (0..100).any(|patch| self.allows(&format!("{major}.{minor}.{patch}")))
    }
}
