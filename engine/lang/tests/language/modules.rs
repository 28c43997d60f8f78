use purlin_lang::{Expansion, normalize_module_source};

use crate::*;

const PIPE: &str = r#"
    variable "in" { default = "none" }
    resource "t" "r" {}
    resource "t" "user" { input = var.in }
    output "id" { value = t.r.id }
    output "echo" { value = var.in }"#;

fn with_pipe(root: &str) -> MemoryFiles {
    MemoryFiles::of(&[("main.tf", &root.replace(';', "\n")), ("m/main.tf", PIPE)])
}

fn errors(files: &MemoryFiles) -> Vec<String> {
    load(files).1.iter().map(|d| d.code.to_string()).collect()
}

#[test]
fn two_modules_may_feed_each_other_unless_a_value_needs_itself() {
    let text = r#"module "a" {; source = "./m"; in = module.b.OUT; }
                  module "b" {; source = "./m"; in = module.a.OUT; }"#;
    let (config, diagnostics) = load(&with_pipe(&text.replace("OUT", "id")));
    assert!(diagnostics.is_empty(), "{diagnostics}");
    let user = config.resource(&block("module.a.t.user")).unwrap();
    assert_eq!(format!("{:?}", user.dependencies), "{module.b.t.r}");
    assert_eq!(
        errors(&with_pipe(&text.replace("OUT", "echo"))),
        ["value_cycle"]
    );
}

#[test]
fn ten_thousand_instances_each_read_their_own_peer() {
    let files = with_pipe(
        r#"module "a" {; source = "./m"; count = 10000; }
           module "b" {; source = "./m"; count = 10000; in = module.a[count.index].id; }"#,
    );
    let check = |evaluation: &Evaluation| {
        let Ok(Expansion::Known(all)) = evaluation.expand(&block("module.a.t.r")) else {
            panic!("the count is a constant");
        };
        assert_eq!(all.len(), 10_000);
        for (index, address) in all.iter().enumerate() {
            evaluation.publish(address, with_id(&index.to_string()));
            let peer = format!("module.b[{index}].t.user");
            assert_eq!(input(evaluation, &peer), format!("\"{index}\""));
        }
    };
    evaluate_files(&files, check).unwrap();
}

#[test]
fn a_module_that_is_not_called_is_not_evaluated() {
    let files = with_pipe(
        r#"variable "x" { default = null }
           module "a" {; source = "./m"; count = var.x == null ? 0 : 1; in = var.x.name; }
           module "b" {; source = "./m"; lifecycle { enabled = false }; }
           output "o" { value = [length(module.a[*].id), module.b == null] }"#,
    );
    assert_eq!(output(&files).unwrap().to_string(), "[0, true]");
}

#[test]
fn runaway_trees_are_refused() {
    let tree = |depth: usize, calls: &[&str]| -> MemoryFiles {
        let file = |level: usize| {
            let call = |name| format!("module \"{name}\" {{ source = \"./m\" }}\n");
            let text: String = calls.iter().filter(|_| level < depth).map(call).collect();
            (
                format!("{}main.tf", "m/".repeat(level)),
                text.as_bytes().into(),
            )
        };
        (0..=depth).map(file).collect()
    };
    assert_eq!(errors(&tree(64, &["a"])), [""; 0]);
    assert_eq!(errors(&tree(65, &["a"])), ["nesting_too_deep"]);
    assert_eq!(errors(&tree(40, &["a", "b"])), ["too_many_modules"]);
    assert_eq!(
        errors(&main_tf("module \"a\" { source = \"./\" }")),
        ["module_cycle"]
    );
}

#[test]
fn an_installed_module_must_match_its_call() {
    let manifest = r#"{"Modules":[{"Key":"a","Source":"registry.opentofu.org/x/y/z","Version":"1.2.0","Dir":"m"}]}"#;
    let folder = |source: &str, version: &str| {
        let root = format!("module \"a\" {{\nsource = {source:?}\nversion = {version:?}\n}}");
        let (config, diagnostics) = load(&MemoryFiles::of(&[
            ("main.tf", &root),
            ("m/main.tf", PIPE),
            (".terraform/modules/modules.json", manifest),
        ]));
        let folder = config.module_calls()[0].folder.clone();
        assert_eq!(
            codes(&diagnostics) == ["module_not_installed@2"],
            folder.is_none()
        );
        assert_eq!(config.unloaded_module().is_some(), folder.is_none());
        folder
    };
    assert_eq!(folder("x/y/z", "~> 1.0").as_deref(), Some("m"));
    assert_eq!(
        [folder("x/y/z", "~> 2.0"), folder("x/q/z", "~> 1.0")],
        [None, None]
    );
    assert_eq!(
        normalize_module_source("github.com/a/b//c?ref=v1"),
        "git::https://github.com/a/b.git//c?ref=v1"
    );
}

#[test]
fn providers_are_inherited_or_passed() {
    let files = with_pipe(
        r#"provider "t" {; alias = "by"; for_each = { x = 1, y = 2 }; size = each.value; }
           module "a" { source = "./m" }
           module "b" {; source = "./m"; for_each = { y = 0 }; providers = { t = t.by[each.key] }; }"#,
    );
    let check = |evaluation: &Evaluation| {
        let provider = |text| evaluation.provider_of(&instance(text)).unwrap().unwrap();
        assert_eq!(provider("module.a.t.r").to_string(), "t");
        let chosen = provider("module.b[\"y\"].t.r");
        assert_eq!(chosen.to_string(), "t.by[\"y\"]");
        let arguments = evaluation.provider_config(&chosen, &schema()).unwrap();
        assert_eq!(arguments.attribute("size").unwrap().to_string(), "2");
    };
    evaluate_files(&files, check).unwrap();
}

#[test]
fn deprecated_names_and_quoted_references_warn() {
    let root = "module \"a\" {\nsource = \"./m\"\nv = 1\n}\noutput \"o\" {\nvalue = module.a.o\ndepends_on = [\"module.a\"]\n}";
    let module =
        "variable \"v\" { deprecated = \"no\" }\noutput \"o\" {\nvalue = 1\ndeprecated = \"no\"\n}";
    let (_, diagnostics) = load(&MemoryFiles::of(&[
        ("main.tf", root),
        ("m/main.tf", module),
    ]));
    assert_eq!(
        codes(&diagnostics),
        ["deprecated@3", "deprecated@6", "deprecated@7"]
    );
    assert!(!diagnostics.has_errors());
}
