//! A refusal, as a gRPC status.

use purlin_model::{Diagnostic, Diagnostics};
use tonic::{Code, Status};

/// A status travels in a header, and clients limit those to as little as 8 KiB.
const MAX_STATUS_TEXT_BYTES: usize = 1024;

pub fn status(mut failure: Diagnostic) -> Status {
    let parts = &mut *failure;
    for text in [&mut parts.summary, &mut parts.detail, &mut parts.help] {
        text.truncate(text.floor_char_boundary(MAX_STATUS_TEXT_BYTES));
    }
    let code = code_of(&failure.code);
    super::diagnostic::failure(&Diagnostics::from(failure)).into_status(code)
}

/// engine.proto has this table, for clients.
fn code_of(code: &str) -> Code {
    match code {
        "unauthenticated" => Code::Unauthenticated,
        "not_administrator" | "not_approver" | "self_approval" => Code::PermissionDenied,
        "permission_denied" | "local_only" => Code::PermissionDenied,
        "stack_required" | "conflicting_answers" => Code::InvalidArgument,
        "reserved_variable" | "limit_exceeded" => Code::InvalidArgument,
        _ if code.starts_with("invalid_") => Code::InvalidArgument,
        "not_in_state" | "bundle_missing" | "secret_missing" => Code::NotFound,
        _ if code.ends_with("_not_found") => Code::NotFound,
        _ if code.starts_with("too_many_") => Code::ResourceExhausted,
        "engine_stopping" | "issuer_unreachable" => Code::Unavailable,
        "internal_error" => Code::Internal,
        _ => Code::FailedPrecondition,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_has_the_code_that_the_protocol_states() {
        let protocol = include_str!("../../../../proto/purlin/v1/engine.proto");
        let rows = (protocol.lines()).filter_map(|line| line.strip_prefix("//   "));
        let rows = Vec::from_iter(rows.filter_map(|row| row.split(',').next()?.split_once(' ')));
        assert_eq!(rows.len(), 8);
        for (stated, errors) in rows {
            for error in errors.split_whitespace().map(|it| it.replace('*', "any")) {
                let status = status(Diagnostic::error(error.as_str(), ""));
                let found = format!("{:?}", status.code()).to_uppercase();
                assert_eq!(
                    (found, status.message()),
                    (stated.replace('_', ""), &*error)
                );
            }
        }
    }
}
