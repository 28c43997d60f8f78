//! Version constraints, such as `>= 1.5, < 2.0`.

use std::cmp::Ordering;

/// The release of OpenTofu whose language this is.
pub(super) const LANGUAGE_LEVEL: (u64, u64) = (1, 11);

pub(super) struct Constraints(Vec<(&'static str, Vec<u64>)>);

impl Constraints {
    pub fn parse(text: &str) -> Option<Self> {
        let constraint = |text: &str| {
            let text = text.trim();
            let operators = ["~>", ">=", "<=", "!=", ">", "<", "=", ""];
            let operator = operators
                .into_iter()
                .find(|operator| text.starts_with(operator))?;
            let version = text[operator.len()..].trim_start().trim_start_matches('v');
            let numbers = version
                .split(['-', '+'])
                .next()?
                .split('.')
                .map(|number| number.parse().ok());
            Some((operator, numbers.collect::<Option<_>>()?))
        };
        text.split(',')
            .map(constraint)
            .collect::<Option<_>>()
            .map(Self)
    }

    /// Patch releases do not change the language, so any of them will do.
    pub fn allow_language_level(&self) -> bool {
        (0..100).any(|patch| self.allow([LANGUAGE_LEVEL.0, LANGUAGE_LEVEL.1, patch]))
    }

    fn allow(&self, version: [u64; 3]) -> bool {
        self.0.iter().all(|(operator, bound)| {
            let order = version.cmp(&[0, 1, 2].map(|at| bound.get(at).copied().unwrap_or(0)));
            match *operator {
                "~>" => order.is_ge() && version.starts_with(&bound[..bound.len() - 1]),
                ">=" => order.is_ge(),
                "<=" => order.is_le(),
                "!=" => order.is_ne(),
                ">" => order.is_gt(),
                "<" => order.is_lt(),
                _ => order == Ordering::Equal,
            }
        })
    }
}
