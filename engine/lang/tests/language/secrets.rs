use super::variables::{from_file, from_flag};
use super::*;

fn assert_reported_without_secret(diagnostics: &Diagnostics) {
    let everything = format!("{diagnostics:?}");
    assert!(!diagnostics.is_empty());
    assert!(
        !everything.to_lowercase().contains("hunter"),
        "{everything}"
    );
}

#[test]
fn a_sensitive_default_is_never_quoted() {
    for body in [
        "sensitive = true\ntype = number\ndefault = \"hunter2\"",
        "sensitive = true\ntype = map(number)\ndefault = { hunter2 = \"x\" }",
        "sensitive = true\ndefault = hunter2",
        "sensitive = true\ndefault = \"hunter2\" x",
        "default = \"hunter2\nsensitive = true",
        "default = <<A\nhunter2 ${\nA\nsensitive = true",
        "sensitive = true\ndefault = \"hunter2\"\ndefault = \"hunter3\"",
        "sensitive = true\ndefualt = \"hunter2\"",
        "sensitive = true\ndefault = { hunter2 = 1, hunter2 = 2 }",
        "sensitive = true\ntype = object({ a = optional(number, \"hunter2\") })",
        "sensitiv = true\ntype = number\ndefault = \"hunter2\"",
    ] {
        assert_reported_without_secret(
            &load(&main_tf(&format!("variable \"v\" {{\n{body}\n}}"))).1,
        );
    }
    assert_reported_without_secret(
        &load(&main_tf(
            "variable \"v\" { default = \"hunter2\", sensitive = true }",
        ))
        .1,
    );
}

#[test]
fn values_from_files_and_flags_are_never_quoted() {
    for text in [
        "v = \"hunter2\"",
        "v = hunter2",
        "v = \"hunter2",
        "w = \"hunter2\"",
        "v = {}[\"hunter2\"]",
    ] {
        assert_reported_without_secret(&from_file("type = number", "terraform.tfvars", text).1);
    }
    for text in ["{\"v\": \"hunter2\"}", "{\"v\": hunter2}", "\"hunter2\""] {
        assert_reported_without_secret(
            &from_file("type = number", "terraform.tfvars.json", text).1,
        );
    }
    for text in ["hunter2", "\"hunter2\"", "[\"hunter2\"", "hunter2()"] {
        assert_reported_without_secret(&from_flag("type = list(number)", text).1);
    }
    let validation = "sensitive = true\nvalidation {\ncondition = var.v == \"\"\nerror_message = \"Not ${var.v}\"\n}";
    assert_reported_without_secret(&from_flag(validation, "hunter2").1);
}

#[test]
fn a_failing_expression_does_not_show_its_sensitive_operands() {
    for expr in [
        "{}[var.s]",
        "var.s + 1",
        "tonumber(var.s)",
        "jsondecode(var.s)",
        "file(var.s)",
        "format(\"%d\", var.s)",
        "lookup({}, var.s)",
        "try({}[var.s])",
        "{ (var.s) = 1 }.hnter2",
        "{ for k in [1, 2] : var.s => k }",
        "[for s in split(\",\", var.s) : {}[s]]",
        "[for s in split(\",\", var.s) : file(s)]",
        "\"%{ for s in split(\",\", var.s) }${{}[s]}%{ endfor }\"",
        "sensitive(\"hunter2\") + 1",
        "sensitive(\"hunter2\") 1",
    ] {
        let text = format!(
            "variable \"s\" {{\nsensitive = true\ndefault = \"hunter2\"\n}}\nlocals {{\na = {expr}\n}}"
        );
        assert_reported_without_secret(&output(&main_tf(&text)).unwrap_err());
    }
}

#[test]
fn a_literal_for_a_sensitive_argument_is_masked() {
    let mut schema = schema();
    schema.attributes.get_mut("names").unwrap().sensitive = true;
    let check = |body: &str| {
        let text = format!("resource \"t\" \"a\" {{ {body} }}");
        evaluate(&text, |evaluation| {
            evaluation.check_block(&block("t.a"), &schema).1
        })
    };
    assert_reported_without_secret(&check("nmes = \"hunter2\""));
    let source = check("names = [\"hunter2\", []]")[0]
        .source
        .clone()
        .unwrap();
    assert_eq!(
        source.excerpt,
        "resource \"t\" \"a\" { names = [(sensitive value), []] }"
    );
    assert_eq!(&source.excerpt[source.highlight], "[(sensitive value), []]");
}
