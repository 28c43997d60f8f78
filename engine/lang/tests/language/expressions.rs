use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use purlin_model::Kind;

use super::*;

fn failure(expr: &str) -> purlin_model::Diagnostic {
    let diagnostics = eval(expr).unwrap_err();
    assert_eq!(diagnostics.len(), 1, "{diagnostics}");
    diagnostics[0].clone()
}

#[test]
fn results_are_those_of_opentofu() {
    let mut differences = Vec::new();
    let tables = [
        include_str!("opentofu_results.txt"),
        include_str!("function_results.txt"),
    ];
    for line in tables.iter().flat_map(|table| table.lines().skip(1)) {
        let (expr, expected) = line.split_once("  ==>  ").unwrap();
        let json = eval(&format!("jsonencode({expr})")).map(Value::unmarked);
        let actual = json.as_ref().map_or("error", |json| json.as_str().unwrap());
        if actual != expected {
            differences.push(format!("{expr} gave {actual}, not {expected}"));
        }
    }
    assert_eq!(differences, [""; 0]);
}

#[test]
fn heredocs_read_as_in_opentofu() {
    for (heredoc, expected) in [
        ("<<EOT\nEOT", ""),
        ("<<EOT\nEOT is here\n  EOT  ", "EOT is here\n"),
        ("<<-EOT\n    a\n\n      b\n  \n    EOT", "a\n\n  b\n  \n"),
        ("<<-EOT\n  a\n${1}\n  EOT", "  a\n1\n"),
        (
            "<<-EOT\n  %{ for x in [1, 2] ~}\n    n${x}\n  %{ endfor ~}\n  EOT",
            "    n1\n    n2\n",
        ),
        (
            "<<-EOT\n  a\n  %{~ if true }\n  b\n  %{~ endif }\n  EOT",
            "  a\n\n  b\n\n",
        ),
        ("<<EOT\na\n\n  ${~ 1 ~}  \n\n b\nEOT", "a\n\n1\n b\n"),
        ("<<EOT\n\\n \"$${a}\"\nEOT", "\\n \"${a}\"\n"),
        ("<<EOT\n${1}EOT\nEOT", "1EOT\n"),
        ("<<-EOT\r\n  a\r\n\r\n  b\r\n  EOT\r", "a\r\n\r\nb\r\n"),
    ] {
        assert_eq!(
            eval(heredoc).unwrap().as_str(),
            Some(expected),
            "{heredoc:?}"
        );
    }
}

#[test]
fn unknowns_flow_with_their_types() {
    for (expr, ty) in [
        ("t.u.size + 1", "number"),
        ("t.u.id == \"a\"", "bool"),
        ("t.u.id == null", "bool"),
        ("t.u.names[0]", "string"),
        ("t.u.names[*]", "list(string)"),
        ("t.u.input.any[0].thing", "any"),
        ("t.u.size > 0 ? 1 : \"a\"", "string"),
        ("true && t.u.input", "bool"),
        ("[for name in t.u.names : name]", "any"),
        ("[for n in [1] : n if t.u.size > n]", "any"),
        ("{ (t.u.id) = 1 }", "any"),
        ("\"%{ for name in t.u.names }x%{ endfor }\"", "string"),
        ("join(\",\", [t.u.id])", "string"),
        ("length(toset([t.u.id, \"a\"]))", "number"),
        ("tostring(t.u.size)", "string"),
        ("max(t.u.input...)", "any"),
        ("flatten([t.u.names])", "any"),
        ("contains([t.u.id], \"a\")", "bool"),
        ("coalesce(\"\", t.u.id, \"a\")", "string"),
        ("try(t.u.input.a, 1)", "any"),
        ("can(t.u.input.a)", "bool"),
    ] {
        let value = eval(expr).unwrap();
        assert!(value.is_unknown(), "{expr}");
        assert_eq!(value.ty().to_string(), ty, "{expr}");
    }
}

#[test]
fn what_does_not_depend_on_an_unknown_is_known() {
    for (expr, expected) in [
        ("length([t.u.id, 1])", "2"),
        ("false && t.u.input", "false"),
        ("true ? \"a\" : t.u.id", "\"a\""),
        ("keys({ a = t.u.id })", "[\"a\"]"),
        ("merge({ a = t.u.id }, { b = 1 }).b", "1"),
        ("contains([t.u.id, \"a\"], \"a\")", "true"),
        ("\"x${t.u.id}\" != null", "true"),
    ] {
        assert_eq!(eval(expr).unwrap().to_string(), expected, "{expr}");
    }
}

#[test]
fn a_template_keeps_its_known_prefix() {
    let value = eval(r#""arn:aws:${t.u.id}/x""#).unwrap();
    let Kind::Unknown(_, facts) = value.kind() else {
        panic!("{value}")
    };
    assert_eq!(facts.prefix(), Some("arn:aws:"));
}

#[test]
fn an_unknown_result_keeps_the_marks_of_its_parts() {
    for expr in [
        r#"format("%s%s", t.u.id, sensitive("a"))"#,
        r#""${t.u.id}${sensitive("a")}""#,
        "merge(t.u.input, { a = sensitive(1) })",
        "t.u.input ? [sensitive(1)] : [2]",
        "t.u.names[sensitive(0)]",
    ] {
        assert!(eval(expr).unwrap().marks().sensitive, "{expr}");
    }
}

#[test]
fn a_missing_function_is_named_and_a_misspelt_one_corrected() {
    assert_eq!(
        failure("provider::aws::west::arn_parse(1)").summary,
        "Purlin does not support functions of a provider's alias"
    );
    assert_eq!(failure("lenght([])").help, "Did you mean \"length\"?");
    assert_eq!(
        failure("upper()").summary,
        "upper() takes 1 argument, not 0"
    );
}

#[test]
fn try_does_not_hide_what_is_unsupported() {
    assert_eq!(
        failure("try(provider::aws::west::f(), 1)").code,
        "unsupported"
    );
    assert_eq!(failure("try(bcrypt(\"a\", 30), 1)").code, "unsupported");
    assert_eq!(
        failure("can(format(\"%999999999s\", \"\"))").code,
        "value_too_large"
    );
}

#[test]
fn all_the_faults_of_an_expression_come_together() {
    assert_eq!(
        codes(&eval("{ a = [][0], b = \"${null}-${{}.x}\" }").unwrap_err()),
        ["invalid_index@4", "null_value@4", "unknown_attribute@4"]
    );
}

#[test]
fn file_reads_from_the_stacks_folder() {
    let read = |expr: &str| {
        output(&MemoryFiles::of(&[
            ("main.tf", &format!("output \"o\" {{ value = {expr} }}")),
            ("d/a.txt", "é"),
        ]))
    };
    assert_eq!(
        read(r#"file("${path.module}/x/../d/a.txt")"#).unwrap(),
        "é".into()
    );
    assert_eq!(read(r#"try(file("b.txt"), 1)"#).unwrap(), 1.into());
    assert_eq!(
        codes(&read(r#"file("b.txt")"#).unwrap_err()),
        ["file_not_found@1"]
    );
}

#[test]
fn the_surroundings_are_readable() {
    assert_eq!(
        eval(r#""${terraform.workspace} ${path.cwd} ${path.root}""#).unwrap(),
        "prod /stack .".into()
    );
}

const FRAGMENTS: [&str; 44] = [
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "${",
    "%{",
    "~}",
    "if ",
    "for x in ",
    "else",
    "endif",
    "endfor",
    "x",
    ":",
    "=>",
    "...",
    ",",
    "=",
    "?",
    ".",
    "*",
    "-",
    "/",
    "%",
    "&&",
    "==",
    "1",
    "0.5e9",
    "null",
    "true",
    "t.u",
    "é",
    "\\u",
    "\n",
    "\r\n",
    "<<-A\n",
    "A",
    "#",
    "format(",
    "sensitive(",
    "“",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_a_value_or_a_located_error(pieces in prop::collection::vec(prop::sample::select(&FRAGMENTS[..]), 1..10)) {
        let text = format!("output \"o\" {{\nvalue = {}\n}}", pieces.concat());
        for diagnostic in output(&main_tf(&text)).err().unwrap_or_default() {
            let source = diagnostic.source.as_ref().unwrap();
            prop_assert!(source.excerpt.get(source.highlight.clone()).is_some());
        }
    }
}

#[test]
fn a_key_with_a_dot_needs_parentheses_or_quotes() {
    assert_eq!(
        failure("{ path.root = 1 }").summary,
        "this key is ambiguous"
    );
    assert_eq!(
        eval("{ (path.root) = 1 }"),
        eval("{ \"${path.root}\" = 1 }")
    );
    assert!(eval("{ (path.root) = 1 }").is_ok());
}
