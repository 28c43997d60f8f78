use purlin_lang::MAX_FILE_BYTES;

use super::*;

const CLEAN: &str = "output \"o\" {\n  value = [for\n x in [\"é\"] : x] # é\n}\n";

fn bytes(name: &str, content: &[u8]) -> MemoryFiles {
    [(name.to_owned(), content.into())].into_iter().collect()
}

#[test]
fn files_mean_the_same_however_they_are_saved() {
    let marked = format!("\u{feff}{CLEAN}");
    for content in [
        CLEAN.replace('\n', "\r\n").into_bytes(),
        CLEAN.trim_end().into(),
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(
            output(&bytes("main.tf", &content)).unwrap().to_string(),
            "[\"é\"]"
        );
    }
}

#[test]
fn a_bad_encoding_is_named_with_its_line() {
    let (_, diagnostics) = load(&bytes("main.tf", b"locals {\n  a = \"caf\xe9\"\n}"));
    assert_eq!(codes(&diagnostics), ["invalid_encoding@2"]);
    assert!(diagnostics[0].summary.contains("Latin-1"));
    assert_eq!(
        codes(&load(&bytes("main.tf", b"l\0o\0")).1),
        ["invalid_encoding@1"]
    );
    assert_eq!(
        codes(&load(&bytes("main.tf", b"\xff\xfe\n\0a")).1),
        ["invalid_encoding@2"]
    );
}

#[test]
fn curly_quotes_are_named_outside_strings_only() {
    assert_eq!(load_codes("locals {\n a = “x”\n}"), ["curly_quote@2"]);
    assert_eq!(load_codes("locals {\n a = \"x”\n}"), ["curly_quote@2"]);
    assert_eq!(load_codes("variable “a” {}"), ["curly_quote@1"]);
    assert_eq!(eval("\"“x”\"").unwrap(), "“x”".into());
}

#[test]
fn leftovers_and_shadowed_files_are_skipped() {
    let skipped = [
        ".#main.tf",
        "#main.tf#",
        "main.tf~",
        "._main.tf",
        "main.tf",
        "sub/main.tf",
        "a.hcl",
    ];
    let mut files = skipped.map(|name| (name, "not HCL!")).to_vec();
    files.extend([
        ("main.tofu", "output \"o\" { value = local.a }"),
        ("x.purlin.hcl", "locals { a = 1 }"),
    ]);
    assert_eq!(output(&MemoryFiles::of(&files)).unwrap(), 1.into());
}

#[test]
fn no_files_is_an_error_and_no_blocks_is_empty() {
    assert_eq!(
        codes(&load(&MemoryFiles::of(&[("README", "")])).1),
        ["no_configuration@0"]
    );
    assert!(config("# nothing\n").is_empty());
    assert!(!config("locals {}").is_empty());
}

#[test]
fn an_oversized_file_is_refused() {
    assert_eq!(
        codes(&load(&bytes("main.tf", &vec![0; MAX_FILE_BYTES + 1])).1),
        ["file_too_large@0"]
    );
}

#[test]
fn an_unreadable_file_makes_no_dangling_references() {
    let (config, diagnostics) = load(&MemoryFiles::of(&[
        ("a.tf", "variable \"v\" {"),
        ("b.tf", "resource \"t\" \"a\" { input = var.v }"),
    ]));
    assert_eq!(codes(&diagnostics), ["syntax_error@1"]);
    assert_eq!(config.resources().len(), 1);
}

#[test]
fn syntax_errors_say_what_is_wrong_and_where() {
    for (text, expected) in [
        (
            "locals {\n a = 1\n",
            "1: syntax_error: this bracket is never closed by a `}`",
        ),
        (
            "locals {\n a =\n}",
            "2: syntax_error: expected an expression, but found the end of the line",
        ),
        (
            "locals {\n a = \"x\n}",
            "2: syntax_error: this string does not end on its line",
        ),
        (
            "locals {\n a = 'x'\n}",
            "2: syntax_error: expected an expression, but found a single quote",
        ),
        (
            "locals {\n a = [1\n 2]\n}",
            "3: syntax_error: expected `,` or `]`, but found a number",
        ),
        (
            "locals {\n a = \"C:\\dir\"\n}",
            "2: syntax_error: this is not a valid escape",
        ),
        (
            "locals {\n a = <<A\n}",
            "2: syntax_error: this heredoc never ends",
        ),
        (
            "locals {\n a = \"%{if true}\"\n}",
            "2: syntax_error: this directive never ends",
        ),
        (
            "locals {\n a =\u{a0}1\n}",
            "2: syntax_error: expected an expression, but found the character U+00A0",
        ),
        ("\n/* locals {}", "2: syntax_error: this comment never ends"),
        (
            "locals {\n a = 1\n a = 2\n}",
            "3: duplicate_argument: \"a\" is set twice, on lines 2 and 3",
        ),
    ] {
        assert_eq!(
            load(&main_tf(text)).1.to_string(),
            format!("main.tf:{expected}\n")
        );
    }
}

#[test]
fn a_diagnostic_quotes_its_line_and_counts_columns_in_characters() {
    let text = format!(
        "{}locals {{\r\n  é = \"é${{var.nope}}\"\r\n}}",
        "# é\n".repeat(500)
    );
    let source = load(&main_tf(&text)).1[0].source.clone().unwrap();
    assert_eq!((source.line, source.column), (502, 11));
    assert_eq!(source.excerpt, "  é = \"é${var.nope}\"");
    assert_eq!(&source.excerpt[source.highlight], "var.nope");
}

#[test]
fn only_the_neighbourhood_of_a_fault_in_a_long_line_is_quoted() {
    let padding = "1, ".repeat(40);
    let text = format!("locals {{ a = [\"far\", {padding}var.nope, {padding}\"far\"] }}");
    let source = load(&main_tf(&text)).1[0].source.clone().unwrap();
    assert!(!source.excerpt.contains("far"), "{}", source.excerpt);
    assert_eq!(&source.excerpt[source.highlight], "var.nope");
}
