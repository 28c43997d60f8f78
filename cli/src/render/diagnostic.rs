//! Errors and warnings, with the source line that they point to.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use purlin_proto::v1::{Diagnostic, SourceSpan};

use super::text::{escape, escape_lines};
use crate::failure::is_error;

pub fn diagnostic(diagnostic: &Diagnostic) -> String {
    let level = if is_error(diagnostic) {
        Level::ERROR
    } else {
        Level::WARNING
    };
    let mut title = level.primary_title(escape(&diagnostic.summary));
    if !diagnostic.code.is_empty() {
        title = title.id(escape(&diagnostic.code));
    }
    let mut group = Group::with_title(title);
    if let Some(span) = &diagnostic.source {
        group = with_source(group, span);
    }
    for (level, text) in [
        (Level::NOTE.with_name("resource"), &diagnostic.address),
        (Level::NOTE, &diagnostic.detail),
        (Level::HELP, &diagnostic.help),
    ] {
        if !text.is_empty() {
            group = group.element(level.message(printable(text.trim_end())));
        }
    }
    Renderer::styled().render(&[group]) + "\n\n"
}

pub fn compact_warning(warning: &Diagnostic) -> String {
    let place = (warning.source.as_ref()).map(|span| format!(" ({}:{})", span.file, span.line));
    let (code, summary, place) = (&warning.code, &warning.summary, place.unwrap_or_default());
    format!(
        "{}\n",
        escape(&format!("warning[{code}]: {summary}{place}"))
    )
}

fn with_source<'a>(group: Group<'a>, span: &'a SourceSpan) -> Group<'a> {
    let Some([before, marked, after]) = split_excerpt(span).map(|parts| parts.map(printable))
    else {
        let origin = Origin::path(escape(&span.file));
        return group.element(match span.line {
            0 => origin,
            line => origin.line(line as usize).char_column(span.column as usize),
        });
    };
    let stretch = before.len()..before.len() + marked.len();
    let snippet = Snippet::source(before + &marked + &after)
        .path(escape(&span.file))
        .line_start(span.line as usize);
    group.element(snippet.annotation(AnnotationKind::Primary.span(stretch)))
}

/// The excerpt before, in and after the stretch, if there is one and its offsets fit.
pub fn split_excerpt(span: &SourceSpan) -> Option<[&str; 3]> {
    let (rest, after) = span.excerpt.split_at_checked(span.excerpt_end as usize)?;
    let (before, marked) = rest.split_at_checked(span.excerpt_start as usize)?;
    (!span.excerpt.is_empty()).then_some([before, marked, after])
}

fn printable(text: &str) -> String {
    escape_lines(text.replace("\r\n", "\n").trim_end_matches('\r'))
}
