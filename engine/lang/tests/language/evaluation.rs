use purlin_lang::{Expansion, unknown_variables};

use super::*;

fn expand(meta: &str) -> Result<Expansion, Diagnostics> {
    let text = format!("resource \"t\" \"u\" {{}}\nresource \"t\" \"a\" {{ {meta} }}");
    evaluate(&text, |evaluation| evaluation.expand(&block("t.a")))
}

#[test]
fn count_and_for_each_give_instances_in_order() {
    for (meta, expected) in [
        ("", "Known([t.a])"),
        ("count = \"2\"", "Known([t.a[0], t.a[1]])"),
        ("count = 0", "Known([])"),
        ("for_each = toset([])", "Known([])"),
        (
            "for_each = toset([\"b\", \"a\"])",
            r#"Known([t.a["a"], t.a["b"]])"#,
        ),
        (
            "for_each = { a = t.u.id, b = sensitive(1) }",
            r#"Known([t.a["a"], t.a["b"]])"#,
        ),
        ("count = t.u.size", "Unknown"),
        ("for_each = toset([t.u.id])", "Unknown"),
    ] {
        assert_eq!(format!("{:?}", expand(meta).unwrap()), expected);
    }
}

#[test]
fn a_bad_count_or_for_each_never_means_no_instances() {
    for (meta, code) in [
        ("count = -1", "invalid_count"),
        ("count = 1.5", "invalid_count"),
        ("count = null", "null_value"),
        ("count = true", "wrong_type"),
        ("count = 1000001", "too_many_instances"),
        ("count = 1e30", "too_many_instances"),
        ("for_each = null", "invalid_for_each"),
        ("for_each = []", "invalid_for_each"),
        ("for_each = toset([1])", "invalid_for_each"),
        ("for_each = toset([\"a\", null])", "invalid_for_each"),
        ("for_each = toset([sensitive(\"a\")])", "invalid_for_each"),
    ] {
        assert_eq!(
            codes(&expand(meta).unwrap_err()),
            [format!("{code}@2")],
            "{meta}"
        );
    }
}

#[test]
fn a_newer_value_reaches_locals_and_each_value() {
    let text = r#"resource "t" "a" {}
        locals {
          inner = t.a.id
          outer = { k = local.inner }
        }
        resource "t" "b" {
          for_each = local.outer
          input    = [each.key, each.value, local.outer.k]
        }"#;
    evaluate(text, |evaluation| {
        evaluation.expand(&block("t.b")).unwrap();
        assert_eq!(
            input(evaluation, "t.b[\"k\"]"),
            r#"["k", (known after apply), (known after apply)]"#
        );
        for id in ["one", "two"] {
            evaluation.publish(&instance("t.a"), with_id(id));
            assert_eq!(
                input(evaluation, "t.b[\"k\"]"),
                format!(r#"["k", "{id}", "{id}"]"#)
            );
        }
        assert_eq!(
            format!("{:?}", evaluation.references_of(&block("t.b"), "input")),
            "{t.a}"
        );
        assert!(evaluation.references_of(&block("t.b"), "size").is_empty());
    });
}

#[test]
fn a_repeated_block_reads_whole_or_by_key() {
    let text = r#"resource "t" "a" { count = 2 }
        resource "t" "whole" { input = t.a[*].id }
        resource "t" "one" { input = t.a["1"].id }
        resource "t" "past" { input = t.a[2].id }"#;
    evaluate(text, |evaluation| {
        evaluation.set_type(&block("t.a"), schema().implied_type());
        assert_eq!(input(evaluation, "t.whole"), "(known after apply)");
        evaluation.expand(&block("t.a")).unwrap();
        evaluation.publish(&instance("t.a[1]"), with_id("x"));
        assert_eq!(
            input(evaluation, "t.whole"),
            r#"[(known after apply), "x"]"#
        );
        assert_eq!(input(evaluation, "t.one"), r#""x""#);
        assert_eq!(
            codes(
                &evaluation
                    .inputs(&instance("t.past"), &schema())
                    .unwrap_err()
            ),
            ["invalid_index@4"]
        );
    });
}

#[test]
fn checking_finds_typos_before_anything_is_known_and_repeats_nothing() {
    let files = main_tf(
        r#"resource "t" "one" {}
        resource "t" "many" { for_each = var.nope }
        resource "t" "a" {
          count = 0
          input = [t.one.sise, t.many[count.index].nmes, local.nope, nope(1)]
          lifecycle { ignore_changes = [inptu] }
        }"#,
    );
    let (config, _) = load(&files);
    let (variables, surroundings) = (unknown_variables(&config), Surroundings::default());
    let evaluation = Evaluation::new(&config, &files, &variables, &surroundings);
    for block in config.resources() {
        evaluation.set_type(&block.address, schema().implied_type());
    }
    let (_, diagnostics) = evaluation.check_block(&block("t.a"), &schema());
    let helps: Vec<_> = diagnostics.iter().map(|d| d.help.as_str()).collect();
    assert_eq!(
        helps,
        ["size", "names", "input"].map(|name| format!("Did you mean {name:?}?"))
    );
}

#[test]
fn the_last_binding_of_a_sid_wins() {
    let binding =
        |sid, target, data| format!("binding \"{sid}\" {{\ntarget = {target}\ndata = {data}\n}}\n");
    let bindings = [
        binding("x", "t.a[1]", 1),
        binding("x", "t.a", 2),
        binding("y", "t.a", 3),
        binding("y", "t.a[1]", 4),
    ]
    .concat();
    evaluate(
        &format!("{bindings}resource \"t\" \"a\" {{ count = 2 }}"),
        |evaluation| {
            let bound = |address| format!("{:?}", evaluation.bindings(&instance(address)).unwrap());
            assert_eq!(bound("t.a[0]"), r#"{"x": 2, "y": 3}"#);
            assert_eq!(bound("t.a[1]"), r#"{"x": 2, "y": 4}"#);
        },
    );
    let strays = evaluate(
        &format!("{bindings}resource \"t\" \"a\" {{}}"),
        |evaluation| evaluation.expand(&block("t.a")),
    );
    assert_eq!(
        codes(&strays.unwrap_err()),
        ["undeclared_reference@2", "undeclared_reference@14"]
    );
    assert_eq!(
        load_codes(&binding("x", "t.nope", 1)),
        ["undeclared_reference@2"]
    );
}

#[test]
fn a_failed_local_is_reported_once_even_if_unused_or_tried() {
    assert_eq!(
        codes(&output(&main_tf("locals { a = [][0] }")).unwrap_err()),
        ["invalid_index@1"]
    );
    let text = "locals { a = [][0] }\nresource \"t\" \"a\" { input = [try(local.a, 1), local.a] }";
    let failure = evaluate(text, |evaluation| {
        evaluation.inputs(&instance("t.a"), &schema())
    });
    assert_eq!(codes(&failure.unwrap_err()), ["invalid_index@1"]);
}

#[test]
fn a_sensitive_output_must_say_so() {
    assert_eq!(
        codes(&output(&main_tf("output \"o\" { value = [sensitive(1)] }")).unwrap_err()),
        ["sensitive_output@1"]
    );
    assert!(
        output(&main_tf("output \"o\" {\nvalue = 1\nsensitive = true\n}"))
            .unwrap()
            .marks()
            .sensitive
    );
}
