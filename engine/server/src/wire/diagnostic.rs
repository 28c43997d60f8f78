//! Diagnostics: from providers, and to clients.

use purlin_model::{Diagnostic, Diagnostics, Severity, SourceSpan};
use purlin_proto::v1 as pb;

use super::text_or_empty;
use super::value::{decode_path, encode_path};

const MAX_CODE_BYTES: usize = 64;

pub fn encode(diagnostic: &Diagnostic) -> pb::Diagnostic {
    let severity = match diagnostic.severity {
        Severity::Error => pb::Severity::Error,
        Severity::Warning => pb::Severity::Warning,
    };
    pb::Diagnostic {
        severity: severity.into(),
        code: diagnostic.code.clone(),
        summary: diagnostic.summary.clone(),
        detail: diagnostic.detail.clone(),
        help: diagnostic.help.clone(),
        path: diagnostic.path.as_ref().map(encode_path),
        address: text_or_empty(diagnostic.address.as_ref()),
        source: diagnostic.source.as_ref().map(encode_span),
    }
}

pub fn encode_span(source: &SourceSpan) -> pb::SourceSpan {
    let offset = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
    pb::SourceSpan {
        file: source.file.clone(),
        line: source.line,
        column: source.column,
        excerpt: source.excerpt.clone(),
        excerpt_start: offset(source.highlight.start),
        excerpt_end: offset(source.highlight.end),
    }
}

pub fn failure(diagnostics: &Diagnostics) -> pb::Failure {
    pb::Failure {
        diagnostics: diagnostics.iter().map(encode).collect(),
    }
}

/// Reads a provider's diagnostic, passing its text through `clean`. A flaw in it must not hide the
/// failure that it reports, so this cannot fail.
pub fn decode(sent: pb::Diagnostic, clean: impl Fn(&str) -> String) -> Diagnostic {
    let (severity, default_code) = match sent.severity() {
        pb::Severity::Warning => (Severity::Warning, "provider_warning"),
        pb::Severity::Error | pb::Severity::Unspecified => (Severity::Error, "provider_error"),
    };
    let code = clean(&sent.code);
    let snake_case = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    let usable = (1..=MAX_CODE_BYTES).contains(&code.len()) && code.bytes().all(snake_case);

    let summary = clean(&sent.summary);
    let summary = summary.trim();
    let (summary, overflow) = match summary.split_once('\n') {
        _ if summary.is_empty() => ("the provider gave no reason", ""),
        Some(parts) => parts,
        None => (summary, ""),
    };
    let detail = format!("{overflow}\n{}", clean(&sent.detail));

    let code = if usable { &code } else { default_code };
    let mut diagnostic = Diagnostic::new(severity, code, summary.trim_end())
        .with_detail(detail.trim_matches('\n'))
        .with_help(clean(&sent.help));
    diagnostic.path = sent.path.and_then(|path| decode_path(path).ok());
    diagnostic
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sloppy_diagnostic_is_still_an_error_with_a_code_and_one_line() {
        let sent = pb::Diagnostic {
            severity: 77,
            code: "Not A Code".into(),
            summary: "first\nsecond".into(),
            detail: "third".into(),
            address: "fs_file.other".into(),
            source: Some(pb::SourceSpan::default()),
            ..Default::default()
        };
        let expected = Diagnostic::error("provider_error", "first").with_detail("second\nthird");
        assert_eq!(decode(sent, str::to_owned), expected);
    }
}
