//! What `check` blocks share between plan and apply: nothing in one may fail a run.

use purlin_model::{Diagnostic, Severity};

use crate::blocks::Block;
use crate::session::{Fallible, Fault, Session};

/// Turns the failure of a data source inside a `check` block into warnings, and no result.
pub(crate) fn tolerate<T>(
    session: &Session<'_>,
    block: &Block<'_>,
    read: Fallible<T>,
) -> Fallible<Option<T>> {
    match read {
        Err(Fault::Failed(errors)) if session.config.is_in_check(block.config) => {
            errors.into_iter().for_each(|mut error: Diagnostic| {
                error.severity = Severity::Warning;
                session.report(error);
            });
            Ok(None)
        }
        read => read.map(Some),
    }
}
