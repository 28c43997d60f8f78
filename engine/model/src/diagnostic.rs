//! Errors and warnings for people. Deep code names the cause; callers add the address and source.

use std::collections::HashSet;
use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use serde::{Deserialize, Serialize};

use crate::{Address, Path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Severity {
    Error,
    Warning,
}

/// A stretch of a configuration file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceSpan {
    pub file: String,
    /// Where the stretch starts, both from 1. Columns count characters.
    pub line: u32,
    pub column: u32,
    /// The whole lines that the stretch touches, with sensitive values masked. May be empty.
    pub excerpt: String,
    /// The stretch, in bytes of `excerpt`.
    pub highlight: Range<usize>,
}

/// Boxed, so that a `Result` that may hold one stays small. Never holds a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic(Box<DiagnosticParts>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DiagnosticParts {
    pub severity: Severity,
    /// A stable snake_case name.
    pub code: String,
    /// What is wrong, in one line.
    pub summary: String,
    pub detail: String,
    /// What to do next.
    pub help: String,
    pub address: Option<Address>,
    /// The input at fault.
    pub path: Option<Path>,
    pub source: Option<SourceSpan>,
    /// Met while planning, it blocks one resource and its dependents, and not the whole plan.
    pub is_problem: bool,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: impl Into<String>, summary: impl Into<String>) -> Self {
        Self(Box::new(DiagnosticParts {
            severity,
            code: code.into(),
            summary: summary.into(),
            detail: String::new(),
            help: String::new(),
            address: None,
            path: None,
            source: None,
            is_problem: false,
        }))
    }

    pub fn error(code: impl Into<String>, summary: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, summary)
    }

    /// An error that concerns one resource alone.
    pub fn problem(code: impl Into<String>, summary: impl Into<String>) -> Self {
        Self::error(code, summary).confined()
    }

    pub fn confined(mut self) -> Self {
        self.is_problem = true;
        self
    }

    pub fn warning(code: impl Into<String>, summary: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, summary)
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = help.into();
        self
    }

    /// For a file whose format this Purlin does not know yet.
    pub fn with_help_to_upgrade(self) -> Self {
        self.with_help("A newer Purlin wrote it. Upgrade this one.")
    }

    pub fn with_path(mut self, path: Path) -> Self {
        self.path = Some(path);
        self
    }

    pub fn about(mut self, address: &Address) -> Self {
        self.address = Some(address.clone());
        self
    }

    pub fn at(mut self, source: impl Into<Option<SourceSpan>>) -> Self {
        self.source = source.into();
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Deref for Diagnostic {
    type Target = DiagnosticParts;

    fn deref(&self) -> &DiagnosticParts {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut DiagnosticParts {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(source) = &self.source {
            write!(f, "{}:{}: ", source.file, source.line)?;
        }
        write!(f, "{}: {}", self.code, self.summary)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn has_errors(&self) -> bool {
        self.first_error().is_some()
    }

    pub fn first_error(&self) -> Option<&Diagnostic> {
        self.iter().find(|diagnostic| diagnostic.is_error())
    }

    /// Makes problems of them all.
    pub fn confined(self) -> Self {
        self.into_iter().map(Diagnostic::confined).collect()
    }

    /// For a list of errors alone: success if it is empty.
    pub fn into_result(self) -> Result<(), Self> {
        if self.is_empty() { Ok(()) } else { Err(self) }
    }

    /// Keeps the first report of each fault. One mistake in a block is met once per instance.
    pub fn distinct(mut self) -> Self {
        let mut seen = HashSet::new();
        self.0.retain(|d| {
            let address = d.address.clone().filter(|_| d.source.is_none());
            let text = (d.code.clone(), d.summary.clone(), d.detail.clone());
            seen.insert((text, d.source.clone(), address))
        });
        self
    }
}

impl Deref for Diagnostics {
    type Target = Vec<Diagnostic>;

    fn deref(&self) -> &Vec<Diagnostic> {
        &self.0
    }
}

impl DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Vec<Diagnostic> {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|d| writeln!(f, "{d}"))
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (name.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= 4 * tolerance)
        .map(|candidate| (strsim::osa_distance(name, candidate), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}
