use purlin_lang::VariableArgument;

use super::*;

fn assign(name: &str, text: &str) -> VariableArgument {
    VariableArgument::Assignment {
        name: name.into(),
        text: text.into(),
    }
}

/// The value of `var.v`, whose block holds `body`.
pub fn resolve(body: &str, more: &[(&str, &str)], inputs: &VariableInputs) -> (Value, Diagnostics) {
    let text = format!("variable \"v\" {{\n{body}\n}}");
    let files = MemoryFiles::of(&[&[("main.tf", text.as_str())], more].concat());
    let (config, mut diagnostics) = load(&files);
    let (values, more) = resolve_variables(&config, &files, inputs);
    diagnostics.extend(more);
    (values["v"].clone(), diagnostics)
}

pub fn from_flag(body: &str, text: &str) -> (Value, Diagnostics) {
    resolve(
        body,
        &[],
        &VariableInputs {
            arguments: vec![assign("v", text)],
            ..Default::default()
        },
    )
}

pub fn from_file(body: &str, name: &str, text: &str) -> (Value, Diagnostics) {
    resolve(body, &[(name, text)], &VariableInputs::default())
}

#[test]
fn later_sources_win() {
    let files = [
        ("terraform.tfvars", "v = 2"),
        ("terraform.tfvars.json", "{\"v\": 3}"),
        ("a.auto.tfvars.json", "{\"v\": 4}"),
        ("b.auto.tfvars", "v = 5"),
        ("other.tfvars", "v = 99"),
    ];
    let arguments = [
        assign("v", "6"),
        VariableArgument::File {
            name: "x.tfvars".into(),
            content: "\u{feff}v = 7\r\n".into(),
        },
        assign("v", "8"),
    ];
    let winner = |file_count: usize, argument_count: usize| {
        let inputs = VariableInputs {
            environment: vec![("v".into(), "1".into())],
            arguments: arguments[..argument_count].to_vec(),
        };
        resolve("type = number\ndefault = 0", &files[..file_count], &inputs)
            .0
            .to_string()
    };
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|files| winner(files, 0)),
        ["1", "2", "3", "4", "5", "5"]
    );
    assert_eq!(
        [1, 2, 3].map(|arguments| winner(5, arguments)),
        ["6", "7", "8"]
    );
}

#[test]
fn text_is_an_expression_only_for_types_that_are_not_primitive() {
    assert_eq!(from_flag("", "[1]").0, "[1]".into());
    assert_eq!(
        from_flag("type = set(string)", "[2, 1]").0.to_string(),
        r#"["1", "2"]"#
    );
    assert_eq!(
        codes(&from_flag("type = list(string)", "[a]").1),
        ["invalid_variable@1"]
    );
}

#[test]
fn optional_attributes_get_their_defaults_at_any_depth() {
    let ty = r#"type = map(object({ a = optional(number), b = optional(object({ c = optional(string, "d") }), {}) }))"#;
    assert_eq!(
        from_flag(ty, "{ x = {}, y = { a = \"1\", b = { c = null } } }")
            .0
            .to_string(),
        r#"{ x = { a = null, b = { c = "d" } }, y = { a = 1, b = { c = "d" } } }"#
    );
}

#[test]
fn null_gives_the_default_unless_nullable() {
    assert!(
        from_file("default = 1", "terraform.tfvars", "v = null")
            .0
            .is_null()
    );
    assert_eq!(
        from_file(
            "default = 1\nnullable = false",
            "terraform.tfvars",
            "v = null"
        )
        .0,
        1.into()
    );
    assert_eq!(
        codes(&from_file("nullable = false", "terraform.tfvars", "v = null").1),
        ["invalid_variable@1"]
    );
}

#[test]
fn a_missing_or_bad_variable_is_one_error_and_a_typed_unknown() {
    let validated =
        "type = number\nvalidation {\ncondition = var.v > 0\nerror_message = \"Be positive.\"\n}";
    for ((value, diagnostics), expected) in [
        (
            resolve(validated, &[], &VariableInputs::default()),
            "missing_variable@1",
        ),
        (
            resolve(
                "type = number\ndefault = []",
                &[],
                &VariableInputs::default(),
            ),
            "wrong_type@3",
        ),
        (from_flag(validated, "x"), "invalid_variable@1"),
        (from_flag(validated, "-1"), "invalid_variable@4"),
        (
            from_file(validated, "terraform.tfvars", "\nv = word"),
            "constant_required@2",
        ),
        (
            from_file(validated, "terraform.tfvars", "v = 1\nv = 2"),
            "duplicate_argument@2",
        ),
        (
            from_file(validated, "terraform.tfvars.json", "{\"v\": 1,\n\"v\": 2}"),
            "duplicate_argument@2",
        ),
        (
            from_file(validated, "terraform.tfvars.json", "{\n\"v\": }"),
            "syntax_error@2",
        ),
        (
            from_file(validated, "terraform.tfvars.json", "{\n“v”: 1}"),
            "curly_quote@2",
        ),
    ] {
        assert_eq!(codes(&diagnostics), [expected]);
        assert_eq!(value, Value::unknown(Type::Number));
    }
}

#[test]
fn a_validation_that_needs_the_run_is_checked_with_the_outputs() {
    let text = "variable \"v\" {\ndefault = \"dev\"\nvalidation {\ncondition = var.v == terraform.workspace\nerror_message = \"Not ${var.v}.\"\n}\n}";
    let failure = evaluate(text, |evaluation| evaluation.outputs()).unwrap_err();
    assert_eq!(failure[0].summary, "var.v fails its validation: Not dev.");
}

#[test]
fn an_undeclared_name_is_a_warning_in_a_file_and_an_error_in_a_flag() {
    let inputs = VariableInputs {
        environment: vec![("e".into(), "1".into())],
        arguments: vec![assign("f", "1")],
    };
    let (_, diagnostics) = resolve("default = 1", &[("terraform.tfvars", "w = 1")], &inputs);
    assert_eq!(
        codes(&diagnostics),
        ["undeclared_variable@1", "undeclared_variable@0"]
    );
    assert!(!diagnostics[0].is_error() && diagnostics[1].is_error());
}

#[test]
fn values_files_keep_big_numbers_and_may_end_in_a_heredoc() {
    let json = r#" { "w": {"v": [1, "}"]}, "v" : 9007199254740993 } "#;
    assert_eq!(
        from_file("", "terraform.tfvars.json", json).0,
        9007199254740993.into()
    );
    assert_eq!(
        from_file("", "terraform.tfvars", "v = <<A\nx\nA").0,
        "x\n".into()
    );
}

#[test]
fn a_malformed_type_is_an_error() {
    for ty in [
        "\"string\"",
        "set",
        "optional(string)",
        "list(string, number)",
        "object([string])",
    ] {
        assert_eq!(
            codes(&from_flag(&format!("type = {ty}"), "1").1),
            ["invalid_type@2"],
            "{ty}"
        );
    }
}
