//! Large and deep configurations, on a test thread's 2 MiB stack. Quadratic work would take hours.

use purlin_lang::Expansion;

use super::*;

const NESTINGS: [(&str, &str); 13] = [
    ("(", ")"),
    ("[", "][0]"),
    ("{a = ", "}.a"),
    ("-", ""),
    ("\"0${", "}\""),
    ("max(", ")"),
    ("try(", ")"),
    ("0 + 1 * max(", ")"),
    ("false ? 0 : ", ""),
    ("[0, 1][", "]"),
    ("[for x in [1] : ", "][0]"),
    ("[for x in [1] : ", "][0] + 0 == 1 ? 1 : 0"),
    ("\"%{ for x in [1] }${", "}%{ endfor }\""),
];

#[test]
fn the_deepest_nesting_is_evaluated_and_deeper_is_refused() {
    for (open, close) in NESTINGS {
        let nest = |levels: usize, core: &str| {
            format!("{}{core}{}", open.repeat(levels), close.repeat(levels))
        };
        let run = |levels| {
            output(&main_tf(&format!(
                "locals {{ a = {} }}\noutput \"o\" {{ value = {} }}",
                nest(levels, "1"),
                nest(levels, "local.a")
            )))
        };
        let deepest = if open.contains("%{") { 126 } else { 253 };
        assert!(run(deepest).is_ok(), "{open}");
        assert_eq!(
            codes(&run(20_000).unwrap_err()),
            ["nesting_too_deep@1"],
            "{open}"
        );
    }
    assert_eq!(
        load_codes(&"a {\n".repeat(20_000)),
        ["nesting_too_deep@258"]
    );
    assert_eq!(
        load_codes(&format!("locals {{ a = b{} }}", "[*]".repeat(20_000))),
        ["nesting_too_deep@1"]
    );
    assert_eq!(
        load_codes(&format!(
            "locals {{ a = \"{}\" }}",
            "%{if true}".repeat(20_000)
        )),
        ["nesting_too_deep@1"]
    );
}

fn chain(links: usize, link: impl Fn(String) -> String) -> String {
    let locals: String = (1..=links)
        .map(|n| format!("l{n} = {}\n", link(format!("local.l{}", n - 1))))
        .collect();
    format!(
        "resource \"t\" \"a\" {{}}\nlocals {{\nl0 = t.a\n{locals}}}\noutput \"o\" {{ value = local.l{links} }}\n"
    )
}

#[test]
fn values_cannot_grow_without_bound_through_locals() {
    let code = |text: String| {
        output(&main_tf(&text))
            .unwrap_err()
            .iter()
            .map(|d| d.code.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        code(chain(300, |previous| format!("[{previous}]"))),
        ["nesting_too_deep"]
    );
    assert_eq!(
        code(chain(100, |previous| format!("[{previous}, {previous}]"))),
        ["value_too_large"]
    );
    assert_eq!(
        load_codes("locals { a = 1e999999999 }"),
        ["number_out_of_range@1"]
    );
}

#[test]
fn a_long_sum_is_not_deep() {
    assert_eq!(eval(&["1"; 20_000].join(" + ")).unwrap(), 20_000.into());
}

#[test]
fn a_long_chain_of_locals_serves_many_readers() {
    let readers: String = (0..10_000)
        .map(|n| format!("resource \"t\" \"r{n}\" {{ input = local.l100000.id }}\n"))
        .collect();
    evaluate(
        &(chain(100_000, |previous| previous) + &readers),
        |evaluation| {
            assert!(evaluation.outputs().unwrap()["o"].is_unknown());
            evaluation.publish(&instance("t.a"), with_id("x"));
            for n in 0..10_000 {
                assert_eq!(input(evaluation, &format!("t.r{n}")), "\"x\"");
                evaluation.publish(&instance(&format!("t.r{n}")), with_id("y"));
            }
        },
    );
}

#[test]
fn dependencies_survive_a_long_chain_that_adds_one_at_each_link() {
    let link = |n| {
        format!(
            "resource \"t\" \"r{n}\" {{}}\nlocals {{ l{} = [local.l{n}, t.r{n}] }}\n",
            n + 1
        )
    };
    let text: String = (0..10_000).map(link).collect();
    let config =
        config(&(text + "locals { l0 = 0 }\nresource \"t\" \"z\" { input = local.l10000 }"));
    assert_eq!(
        config.resource(&block("t.z")).unwrap().dependencies.len(),
        10_000
    );
}

#[test]
fn wide_blocks_read_each_other_without_copying() {
    let text = r#"locals { ids = t.a[*].id }
        resource "t" "a" {
          count = 30000
          input = count.index == 0 ? "" : t.a[count.index - 1].id
        }
        resource "t" "b" {
          for_each = { for index, a in t.a : index => a }
          input    = [each.value.id, t.a[each.key].id, element(local.ids, each.key), length(t.a)]
        }"#;
    evaluate(text, |evaluation| {
        for name in ["t.a", "t.b"] {
            let Expansion::Known(instances) = evaluation.expand(&block(name)).unwrap() else {
                panic!()
            };
            for instance in instances {
                evaluation.inputs(&instance, &schema()).unwrap();
                evaluation.publish(&instance, with_id(&instance.to_string()));
            }
        }
        assert_eq!(
            input(evaluation, "t.b[\"7\"]"),
            r#"["t.a[7]", "t.a[7]", "t.a[7]", 30000]"#
        );
    });
}

#[test]
fn many_faults_on_one_long_line_are_each_located() {
    let (_, diagnostics) = load(&main_tf(&format!(
        "locals {{ a = [{}] }}",
        "var.x,".repeat(20_000)
    )));
    let last = diagnostics.last().unwrap().source.as_ref().unwrap();
    assert_eq!((diagnostics.len(), last.column), (20_000, 15 + 6 * 19_999));
    assert!(last.excerpt.len() < 1000);
}
