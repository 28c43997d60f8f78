//! The JSON syntax, and override files.

use purlin_lang::{MemoryFiles, load};
use purlin_model::{Nested, Nesting};

use super::*;

fn json(text: &str) -> MemoryFiles {
    MemoryFiles::of(&[("main.tf.json", text)])
}

/// The inputs of `t.a`, whose type has `rule` blocks as well as the usual attributes.
fn inputs(files: &MemoryFiles) -> Result<Value, Diagnostics> {
    let mut with_rules = schema();
    let rule = Nested {
        schema: Schema::of([("port", Type::Number, Presence::Optional)]),
        nesting: Nesting::List,
        min_items: 0,
        max_items: None,
    };
    with_rules.blocks.insert("rule".into(), rule);
    evaluate_files(files, |e| e.inputs(&instance("t.a"), &with_rules))?
}

#[test]
fn json_means_what_the_native_syntax_means() {
    let native = r#"
        variable "v" {
          type    = list(object({ n = optional(number, 4) }))
          default = [{}]
        }
        variable "w" { default = "$${plain}" }
        locals { k = "é\n😀" }
        resource "t" "a" {
          input = { (local.k) = [9007199254740993, null, var.w], "//" = "kept" }
          rule { port = 1 }
          rule { port = 2 }
          rule { port = 3 }
          dynamic "rule" {
            for_each = var.v
            iterator = it
            content { port = it.value.n }
          }
        }"#;
    let text = r#"{"//": "${ignored", "variable": {
        "v": {"type": "list(object({n = optional(number, 4)}))", "default": [{}]},
        "w": {"default": "${plain}"}},
      "locals": [{"k": "\u00e9\n\ud83d\ude00"}],
      "resource": {"t": {"a": {"//": {"any": 1},
        "input": {"${local.k}": [9007199254740993, null, "${var.w}"], "//": "kept"},
        "rule": {"//": "${var.none}", "port": 1}, "rule": [{"port": "${1 + 1}"}, {"port": 3}],
        "dynamic": {"rule": {"for_each": "${var.v}", "iterator": "it",
                             "content": {"port": "${it.value.n}"}}}}}}}"#;
    let sorted = |files| {
        let inputs = inputs(&files).unwrap();
        let rules = inputs.attribute("rule").unwrap().children();
        let mut rules: Vec<_> = rules.map(ToString::to_string).collect();
        rules.sort();
        (inputs.attribute("input").cloned(), rules)
    };
    assert_eq!(sorted(json(text)), sorted(main_tf(native)));
    assert_eq!(sorted(json(text)).1.len(), 4);
}

#[test]
fn references_in_json_are_dependencies() {
    let text = r#"{"resource": {"t": {"b": {}, "c": {}, "d": {},
        "a": {"depends_on": ["t.b"], "rule": [{"port": "${t.c.size}"}], "input": {"${t.d.id}": 1}}}}}"#;
    let (config, diagnostics) = load(&json(text));
    assert_eq!(codes(&diagnostics), [""; 0]);
    let found = &config.resource(&block("t.a")).unwrap().dependencies;
    assert_eq!(*found, ["t.b", "t.c", "t.d"].map(block).into());
}

#[test]
fn a_fault_in_a_string_is_placed_past_its_escapes() {
    let text = "{\"locals\":\n{\"a\": \"\\u00e9\\\"${var.none}\"}}";
    let source = load(&json(text)).1[0].source.clone().unwrap();
    assert_eq!(source.line, 2);
    assert_eq!(&source.excerpt[source.highlight], "var.none");
}

#[test]
fn faulty_json_is_refused_with_its_line() {
    let deep = |levels| {
        format!(
            "{{\"locals\": {{\"a\": {}{}}}}}",
            "[".repeat(levels),
            "]".repeat(levels)
        )
    };
    assert_eq!(codes(&load(&json(&deep(250))).1), [""; 0]);
    for (text, expected) in [
        ("", "syntax_error@1"),
        ("{\"locals\": {\"a\": 1,\n}}", "syntax_error@2"),
        ("{\n// no\n}", "syntax_error@2"),
        ("{\"locals\": {\"a\": 01}}", "syntax_error@1"),
        ("{\"resource\":\n{\"t\": 1}}", "syntax_error@2"),
        (
            "{\"locals\": {\"a\": 1,\n\"a\": 2}}",
            "duplicate_argument@2",
        ),
        ("{\"resuorce\": {}}", "unknown_block@1"),
        (&deep(100_000), "nesting_too_deep@1"),
    ] {
        assert_eq!(codes(&load(&json(text)).1), [expected], "{text:.60}");
    }
    let twice = "{\"resource\": {\"t\": {\"a\": {\"size\": 1,\n\"size\": 2}}}}";
    let errors = inputs(&json(twice)).unwrap_err();
    assert_eq!(codes(&errors), ["duplicate_argument@2"]);
}

#[test]
fn json_that_does_not_parse_shows_no_value() {
    let text = r#"{"variable": {"v": {"default": "hunter2", "sensitive": true,}}}"#;
    let excerpt = load(&json(text)).1[0].source.clone().unwrap().excerpt;
    assert!(excerpt.contains("default") && !excerpt.contains("hunter2"));
}

#[test]
fn overrides_replace_arguments_and_whole_kinds_of_block_in_name_order() {
    let base = "variable \"v\" { default = \"7\" }\nlocals { l = 1 }
        resource \"t\" \"a\" {\ninput = [var.v, local.l]\nsize = 1\nrule {}\nrule {}
        lifecycle { retain = true }\n}";
    let files = MemoryFiles::of(&[
        ("z.tf", base),
        (
            "a_override.tf",
            "variable \"v\" { type = number }\nlocals { l = 2 }",
        ),
        ("override.tf", "resource \"t\" \"a\" { size = 3 }"),
        (
            "b_override.tf.json",
            r#"{"resource": {"t": {"a": {"size": 2, "rule": {"port": 5},
                "lifecycle": {"prevent_destroy": true}}}}}"#,
        ),
    ]);
    let expected = "resource \"t\" \"a\" {\ninput = [7, 2]\nsize = 3\nrule { port = 5 }\n}";
    assert_eq!(inputs(&files), inputs(&main_tf(expected)));
    let config = load(&files).0;
    let lifecycle = &config.resource(&block("t.a")).unwrap().lifecycle;
    assert!(lifecycle.retain && lifecycle.prevent_destroy);
}

#[test]
fn an_override_needs_an_original_and_may_not_hold_everything() {
    for text in [
        "resource \"t\" \"b\" {}",
        "locals { l = 1 }",
        "provider \"t\" { alias = \"x\" }",
        "resource \"t\" \"a\" { depends_on = [t.a] }",
        "moved {}",
    ] {
        let files = [
            ("main.tf", "resource \"t\" \"a\" {}"),
            ("override.tf", text),
        ];
        let diagnostics = load(&MemoryFiles::of(&files)).1;
        assert_eq!(codes(&diagnostics), ["invalid_override@1"], "{text}");
    }
}

#[test]
fn a_tofu_json_file_hides_its_tf_json_twin() {
    let files = [
        ("a.tf.json", "broken"),
        ("a.tofu.json", r#"{"output": {"o": {"value": 1}}}"#),
    ];
    assert_eq!(output(&MemoryFiles::of(&files)).unwrap(), 1.into());
}
