use std::time::Duration;

use purlin_lang::{IgnoreChanges, parse_duration};
use purlin_model::Mode;

use super::*;

#[test]
fn dependencies_come_through_locals_repetition_and_the_provider() {
    let config = config(
        r#"
        resource "t" "z" {
          count      = t.count.size
          depends_on = [task.t.job]
          provider   = p.west
          input      = [local.outer, [for t in [] : t.shadowed]]
        }
        locals {
          outer = local.inner
          inner = data.t.read.id
        }
        provider "p" {
          alias = "west"
          token = t.token.id
        }
        binding "b" {
          target = t.z
          data   = t.bound.id
        }
        resource "t" "count" {}
        resource "t" "token" {}
        resource "t" "bound" { input = t.z }
        data "t" "read" {}
        task "t" "job" {}"#,
    );
    let z = config.resource(&block("t.z")).unwrap();
    assert_eq!(
        format!("{:?}", z.dependencies),
        "{data.t.read, t.count, t.token, task.t.job}"
    );
    assert_eq!(format!("{:?}", z.binding_dependencies), "{t.bound}");
    assert_eq!(z.provider.to_string(), "p.west");
    assert!(config.resources().is_sorted_by_key(|block| &block.address));
}

#[test]
fn lifecycle_settings_are_read() {
    let config = config(
        r#"resource "fs_file" "a" {
        lifecycle {
          create_before_destroy = true
          retain                = true
          adopt                 = false
          mode                  = "local"
          timeout               = "1h30m"
          ignore_changes        = [a, b["k"].c[0]]
        }
    }"#,
    );
    let block = &config.resources()[0];
    let lifecycle = &block.lifecycle;
    assert_eq!(&*block.provider.name, "fs");
    assert!(lifecycle.create_before_destroy && lifecycle.retain && !lifecycle.prevent_destroy);
    assert_eq!(
        (lifecycle.adopt, lifecycle.mode),
        (Some(false), Some(Mode::Local))
    );
    assert_eq!(lifecycle.timeout, Some(Duration::from_secs(5400)));
    let IgnoreChanges::Paths(paths) = &lifecycle.ignore_changes else {
        panic!()
    };
    assert_eq!(
        paths.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["a", "b[\"k\"].c[0]"]
    );
}

#[test]
fn a_faulty_lifecycle_setting_is_never_read_as_unset() {
    for (setting, code) in [
        ("prevent_destroy = var.x", "undeclared_reference"),
        ("prevent_destroy = \"yes\"", "wrong_type"),
        ("prevent_destory = true", "unknown_argument"),
        ("timeout = \"10\"", "invalid_value"),
        ("ignore_changes = [\"a b\"]", "invalid_value"),
        ("replace_triggered_by = [path.root]", "invalid_reference"),
        ("precondition { condition = true }", "missing_argument"),
        ("destroy = false", "unsupported"),
    ] {
        assert_eq!(
            load_codes(&format!(
                "resource \"t\" \"a\" {{\nlifecycle {{\n{setting}\n}}\n}}"
            )),
            [format!("{code}@3")]
        );
    }
}

#[test]
fn durations_need_units() {
    assert_eq!(parse_duration("1.5s"), Some(Duration::from_millis(1500)));
    for text in [
        "",
        "10",
        "s",
        "-1s",
        "1d",
        "1h30",
        "1..2s",
        "99999999999999999999h",
    ] {
        assert_eq!(parse_duration(text), None, "{text}");
    }
}

#[test]
fn what_is_unsupported_is_refused_once_by_name() {
    for (text, name) in [
        ("language {}", "language"),
        ("resource \"t\" \"a\" {\nconnection {}\n}", "connection"),
        ("terraform { experiments = [] }", "experiments"),
        ("terraform {\nencryption {}\n}", "encryption"),
        (
            "resource \"t\" \"a\" {\nprovisioner \"remote-exec\" { script = self.id }\n}",
            "remote-exec",
        ),
    ] {
        let (_, diagnostics) = load(&main_tf(text));
        assert_eq!(diagnostics.len(), 1, "{diagnostics}");
        assert!(
            diagnostics[0].code == "unsupported" && diagnostics[0].summary.contains(name),
            "{diagnostics}"
        );
    }
}

#[test]
fn all_faults_come_at_once_in_order() {
    let text = r#"resource "t" "a" { input = var.nope }
        resource "t" "a" {}
        resource "t" "b" { input = [each.key, count.index] }
        resource "t" "c" { provider = t.nowhere }
        output "o" {}
        output "p" { vaule = 1 }
        locals { a = local.b }
        locals { b = local.a }
        locals { c = word }"#;
    let expected = "undeclared_reference@1 duplicate_declaration@2 invalid_reference@3 invalid_reference@3 \
        undeclared_reference@4 missing_argument@5 unknown_argument@6 value_cycle@7 invalid_reference@9";
    assert_eq!(load_codes(text).join(" "), expected);
}

#[test]
fn a_malformed_header_is_an_error() {
    assert_eq!(load_codes("resource \"t\" {}"), ["wrong_labels@1"]);
    assert_eq!(load_codes("resource \"t\" \"a.b\" {}"), ["invalid_name@1"]);
    assert_eq!(
        load_codes("resourse \"t\" \"a\" {}\nlocals { a = t.a }"),
        ["unknown_block@1"]
    );
}

#[test]
fn a_dangling_reference_suggests_the_nearest_name() {
    let help = |expr: &str| {
        let text = format!(
            "resource \"fs_file\" \"page\" {{}}\nvariable \"region\" {{}}\nlocals {{ a = {expr} }}"
        );
        load(&main_tf(&text)).1[0].help.clone()
    };
    assert_eq!(help("var.regoin"), "Did you mean \"region\"?");
    assert_eq!(help("fs_file.pages.id"), "Did you mean \"page\"?");
    assert_eq!(help("fs_fil.page.id"), "Did you mean \"fs_file\"?");
    assert_eq!(help("locals.a"), "Did you mean \"local\"?");
}

#[test]
fn a_repeated_key_warns() {
    let (_, diagnostics) = load(&main_tf("locals {\n a = {\n k = 1\n \"k\" = 2\n }\n}"));
    assert_eq!(codes(&diagnostics), ["duplicate_key@4"]);
    assert!(!diagnostics.has_errors());
}

#[test]
fn required_version_is_checked_against_the_language_level() {
    let check = |constraint: &str| {
        load_codes(&format!(
            "terraform {{ required_version = \"{constraint}\" }}"
        ))
    };
    for allowed in [
        ">= 1.5, < 2.0",
        "~> 1.0",
        "~> 1.11.3",
        "1.11.0",
        "!= 1.5.0",
        ">=0.13",
    ] {
        assert_eq!(check(allowed), [""; 0], "{allowed}");
    }
    for excluded in [">= 1.12", "~> 1.5.0", "< 1.11", "= 0.12.31"] {
        assert_eq!(check(excluded), ["unsupported_version@1"], "{excluded}");
    }
    assert_eq!(check("latest"), ["invalid_value@1"]);
}

#[test]
fn settings_are_read_and_a_backend_warns() {
    let (config, diagnostics) = load(&main_tf(
        r#"terraform {
          backend "s3" {}
          required_providers {
            cloud = { source = "HashiCorp/aws", version = "~> 5.0" }
          }
        }
        purlin {
          stack     = "shop"
          engine    = "https://purlin.example"
          include   = ["../shared"]
          on_orphan = "delete"
        }
        moved {
          from = t.a[0]
          to   = t.b["k"]
        }"#,
    ));
    assert_eq!(codes(&diagnostics), ["backend_ignored@2"]);
    assert!(!diagnostics.has_errors());
    assert_eq!(
        (config.stack_name(), config.engine_url()),
        (Some("shop"), Some("https://purlin.example"))
    );
    assert_eq!(config.includes(), ["../shared"]);
    assert_eq!(
        config
            .provider_source(&ProviderAddress::new("cloud", None))
            .as_str(),
        "registry.opentofu.org/hashicorp/aws"
    );
    let aws = purlin_model::ProviderSource::parse("hashicorp/aws");
    let refused = |version| config.check_provider_version(&aws, version).has_errors();
    assert_eq!([refused("5.9.1"), refused("6.0.0")], [false, true]);
    assert_eq!(
        config
            .provider_source(&ProviderAddress::new("fs", None))
            .as_str(),
        "fs"
    );
    let moved = &config.moves()[0];
    assert_eq!(
        (
            moved.from.to_string(),
            moved.to.to_string(),
            moved.span.line
        ),
        ("t.a[0]".into(), "t.b[\"k\"]".into(), 13)
    );
}
