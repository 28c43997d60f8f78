//! Why something could not be installed.

use std::io;
use std::path::Path;

use purlin_model::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// A stable snake_case name.
    pub code: &'static str,
    pub summary: String,
    pub detail: String,
    pub help: String,
}

impl Error {
    pub(crate) fn new(code: &'static str, summary: impl Into<String>) -> Self {
        Self {
            code,
            summary: summary.into(),
            detail: String::new(),
            help: String::new(),
        }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self { detail, ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        let help = help.into();
        Self { help, ..self }
    }

    /// For a failure of the local disk.
    pub(crate) fn disk(action: &str, path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let attempt = format!("cannot {action} {}", path.display());
        move |error| {
            Self::new("install_io_failed", format!("{attempt}: {error}"))
                .help("Check its permissions and the free space, and run the command again.")
        }
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        (Self::error(error.code, error.summary).with_detail(error.detail)).with_help(error.help)
    }
}
