//! `provider test`: our providers pass it, and each flaw breaks one rule.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::{ENGINE, Output, Sandbox};
use crate::{assert_nothing_is_left, bad_provider};

const SAMPLES: &str = r#"
variable "scratch" {}
data "disk_volume" "found" {
  path = "/"
  size = "0"
}
resource "fs_directory" "home" { path = "${var.scratch}/${data.disk_volume.found.id}" }
resource "disk_volume" "create" {
  path     = "${var.scratch}/a"
  size     = basename(fs_directory.home.id)
  password = "hunter2"
}
resource "disk_volume" "update" {
  path = "${var.scratch}/a"
  size = "2"
}
resource "disk_volume" "replace" {
  path = "${var.scratch}/b"
  size = "1"
}"#;

/// The disk provider's two releases are `./1` and `./2`.
fn with_samples(samples: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("samples.tf", samples);
    sandbox.write("main.tf", "the kit reads only the samples");
    for release in ["1", "2"] {
        let script = format!("#!/bin/sh\nSCHEMA={release} exec {:?}\n", bad_provider());
        sandbox.write_script(release, &script);
    }
    sandbox
}

fn rules_that_are(status: &str, output: &Output) -> BTreeSet<String> {
    let lines = output.json_lines().into_iter();
    let chosen =
        lines.filter(|line| line["type"] == "conformance_rule" && line["status"] == status);
    chosen
        .map(|line| line["rule"].as_str().unwrap().into())
        .collect()
}

fn run_with_flaw(flaw: &str, flags: &str) -> (Sandbox, Output) {
    let sandbox = with_samples(SAMPLES);
    let test = sandbox.purlin(&format!("provider test 2 -previous=1 {flags}"));
    let output = test.env("FLAW", flaw).run().never_says("hunter2");
    (sandbox, output)
}

#[test]
fn fs_and_exec_pass() {
    for (name, unchecked) in [("fs", 0), ("exec", 2)] {
        let sandbox = Sandbox::new();
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("providers/{name}"));
        let program = Path::new(ENGINE).with_file_name(format!("purlin-provider-{name}"));
        let test = sandbox
            .purlin("provider test")
            .arg(program)
            .arg("-chdir")
            .arg(samples);
        (test.run().succeeded()).says(&format!(", {unchecked} not checked."));
        assert_nothing_is_left(&sandbox);
    }
}

macro_rules! flaws {
    ($($rule:ident)*) => {
        const RULES: &[&str] = &[$(stringify!($rule)),*];

        mod a_flaw_breaks_only {
            $(#[test]
            fn $rule() {
                super::assert_breaks_one_rule(stringify!($rule));
            })*
        }
    };
}

flaws! {
    starts schema exits invoke replies validate_unknowns create delete repeated_delete
    read_after_write empty_plan search locator repeated_reconcile reconcile_missing ownership
    adoption former_owner update stable_attributes planned_attributes physical_id replace diff_unknowns
    precreate write_only instances recovery upgrade
}

fn assert_breaks_one_rule(flaw: &str) {
    let (sandbox, output) = run_with_flaw(flaw, "-json");
    let (output, rule) = (output.exited(1), flaw.split('/').next().unwrap());
    let failed = rules_that_are("failed", &output);
    assert_eq!(failed, [rule.to_owned()].into(), "{}", output.stdout);
    if flaw != "delete" {
        output.never_says("\"leftover\"");
        assert_nothing_is_left(&sandbox);
    }
}

#[test]
fn a_rule_may_be_broken_in_more_than_one_way() {
    assert_breaks_one_rule("write_only/attribute");
    assert_breaks_one_rule("diff_unknowns/paths");
}

#[test]
fn a_sound_provider_passes_every_rule_and_each_has_a_flaw_and_is_documented() {
    let (sandbox, output) = run_with_flaw("none", "-json");
    let rules = BTreeSet::from_iter(RULES.iter().map(ToString::to_string));
    let output = output.succeeded().never_says("\"status\":\"not_");
    assert_eq!(rules_that_are("passed", &output), rules);
    let page = include_str!("../../docs/reference/conformance.md");
    assert!((rules.iter()).all(|rule| page.contains(&format!("| `{rule}` |"))));
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_failure_shows_its_rule_its_calls_and_what_is_left() {
    let (sandbox, output) = run_with_flaw("delete", "");
    (output.exited(1))
        .says("But: Read still finds the object after Delete")
        .says("4. Delete as test-")
        .says("Left behind: test-")
        .says("not checked: an object is left in the way");
    // Until the engine has gone, its sockets are there too.
    sandbox.wait_until_no_process_is_left();
    assert_eq!(sandbox.files(sandbox.root().join("tmp")).len(), 1);
}

#[test]
fn a_renamed_input_needs_a_new_schema_version_an_upgrade_and_the_previous_samples() {
    let sandbox = with_samples(&SAMPLES.replace("size", "bytes"));
    sandbox.write("old/samples.tf", SAMPLES);
    for (name, settings) in [
        ("same", "SCHEMA=1"),
        ("idle", "SCHEMA=2 FLAW=upgrade/inputs"),
        ("2", "SCHEMA=2"),
    ] {
        let script = format!(
            "#!/bin/sh\nSIZE=bytes {settings} exec {:?}\n",
            bad_provider()
        );
        sandbox.write_script(name, &script);
    }
    let test = |rest: &str| sandbox.run(&format!("provider test -previous=1 {rest}"));
    (test("2").exited(1)).says("samples of its own with -previous-samples");
    let test = |release| test(&format!("{release} -previous-samples=old/samples.tf"));
    (test("same").exited(1)).says("`size` was renamed, removed or reshaped");
    (test("idle").exited(1)).says("It did not convert `size`");
    (test("2").succeeded()).says("upgrade             passed");
}

#[test]
fn what_was_not_tried_is_not_passed() {
    let sandbox =
        with_samples("resource \"disk_volume\" \"create\" {\npath = \"a\"\nsize = \"1\"\n}");
    let output = sandbox.ok("provider test 2 -json");
    let unchecked = [
        "invoke",
        "replace",
        "stable_attributes",
        "update",
        "upgrade",
        "write_only",
    ];
    assert_eq!(
        rules_that_are("not_checked", &output),
        unchecked.map(String::from).into()
    );
}

#[test]
fn an_object_that_is_already_there_is_left_alone() {
    let sandbox = with_samples(SAMPLES);
    let precious = r#"{"id": "x", "born": "x", "size": "9", "owner": "someone"}"#;
    sandbox.write("mine/a", precious);
    let output = sandbox.run("provider test 2 -var scratch=mine").exited(1);
    output.says("Read finds an object before one was made");
    assert_eq!(sandbox.read("mine/a"), precious);
    assert!(!sandbox.exists("mine/found"));
}

#[test]
fn faulty_samples_are_refused_before_anything_is_made() {
    for (old, new, code, problem) in [
        (
            "size = \"2\"",
            "sise = 2",
            "unknown_argument",
            "samples.tf:15",
        ),
        (
            "\"create\"",
            "\"first\"",
            "invalid_samples",
            "no sample to start from",
        ),
        (
            "\"2\"",
            "disk_volume.create.id",
            "invalid_samples",
            "refers to a sample",
        ),
        ("\"2\"", "1\ncount = 2", "invalid_samples", "is repeated"),
    ] {
        let sandbox = with_samples(&SAMPLES.replace(old, new));
        sandbox
            .run("provider test 2")
            .failed_with(code)
            .says(problem)
            .never_says("Failure!");
    }
    let sandbox = with_samples(SAMPLES);
    sandbox
        .run("provider test 2 -samples=no.tf")
        .failed_with("no_samples");
    sandbox
        .run("provider test main.tf")
        .failed_with("missing_provider");
}
