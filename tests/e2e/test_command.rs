//! What test files mean, and what `purlin test` prints.

use crate::support::Sandbox;

const GREETER: &str = r#"
variable "name" {
  default = "nobody"
  validation {
    condition     = var.name != ""
    error_message = "It is empty."
  }
}
resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}"
  lifecycle {
    precondition {
      condition     = var.name != "root"
      error_message = "Not root."
    }
  }
}
output "text" {
  value = terraform_data.greeting.output
  precondition {
    condition     = lower(var.name) != "root"
    error_message = "Not root in any case."
  }
}
check "short" {
  assert {
    condition     = length(var.name) < 9
    error_message = "It is long."
  }
}
"#;

fn assertion(condition: &str) -> String {
    format!("assert {{\n condition = {condition}\n error_message = \"It is not so.\"\n}}\n")
}

/// `settings` is further lines of its block.
fn run(name: &str, settings: &str, condition: &str) -> String {
    format!(
        "run \"{name}\" {{\n{settings}\n{}}}\n",
        assertion(condition)
    )
}

fn with_test(configuration: &str, blocks: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(configuration);
    sandbox.write("tests/a.tftest.hcl", blocks.join("\n"));
    sandbox
}

#[test]
fn a_false_assertion_goes_on_and_an_error_skips_the_rest_of_its_file() {
    let blocks = [
        run("false", "", r#"output.text == "Hi""#),
        run("true", "", r#"output.text == "Hello, nobody""#),
        run("error", "", "output.absent"),
        run("skipped", "", "true"),
    ];
    let sandbox = with_test(GREETER, &[&blocks.concat()]);
    sandbox.write("z.tftest.hcl", "run \"last\" {}");
    let output = sandbox.run("test").exited(1);
    let expected = r#"tests/a.tftest.hcl... fail
  run "false"... fail
  run "true"... pass
  run "error"... fail
  run "skipped"... skip
z.tftest.hcl... pass
  run "last"... pass

Failure! 2 passed, 2 failed, 1 skipped.
"#;
    assert_eq!(output.stdout, expected);
    (output
        .says("It is not so.")
        .says(r#"output.text is "Hello, nobody""#))
    .says("there is no output.absent");

    let lines = sandbox.run("test -json").json_lines();
    let summary = lines.iter().find(|line| line["type"] == "test_summary");
    let expected = serde_json::json!({
        "status": "error", "passed": 2, "failed": 1, "errored": 1, "skipped": 1
    });
    assert_eq!(summary.unwrap()["test_summary"], expected);
    let failure = lines.iter().find(|line| line["type"] == "diagnostic");
    assert_eq!(failure.unwrap()["@testrun"], "false");
    let refused = sandbox.run("test -json -var-file=absent").json_lines();
    assert_eq!(refused[1]["diagnostic"]["code"], "unreadable_file");
    let mistyped = sandbox.run("test -filter=z.tftest.hcl -filter=a.tftest.hcl");
    (mistyped.failed_with("unknown_test_file")).says("-filter=tests/a.tftest.hcl?");
    let filtered = sandbox.ok("test -filter=z.tftest.hcl -verbose");
    (filtered.says("1 passed").says("# terraform_data.greeting:")).never_says("a.tftest");
}

#[test]
fn variables_come_from_the_run_then_the_file_then_the_test_folder_then_flags() {
    let greets = |name: &str| format!("output.text == \"Hello, {name}\"");
    let sandbox = with_test(
        GREETER,
        &[
            r#"variables { name = "file" }"#,
            &run("file", "", &greets("file")),
            &run("own", "variables { name = upper(var.other) }", &greets("X")),
            &run(
                "chained",
                "variables { name = substr(run.own.text, 7, 1) }",
                &greets("X"),
            ),
        ],
    );
    sandbox.write("tests/b.tftest.hcl", run("outer", "", &greets("flag")));
    sandbox
        .ok("test -var name=flag -var other=x")
        .says("4 passed");
    sandbox.write("tests/terraform.tfvars", "name = \"folder\"");
    sandbox.edit("tests/b.tftest.hcl", "flag", "folder");
    sandbox
        .ok("test -var name=flag -var other=x")
        .says("4 passed");
}

#[test]
fn expected_failures_must_happen_and_no_others() {
    let expecting = |name: &str, what: &str| {
        format!(
            "run \"r\" {{\n command = plan\n variables {{ name = \"{name}\" }}\n \
             expect_failures = [{what}]\n}}\n"
        )
    };
    let all = [
        expecting("", "var.name"),
        expecting("root", "terraform_data.greeting, output.text"),
        expecting("Bartholomew", "check.short"),
        expecting("Bartholomew", "check.short").replace("plan", "apply"),
    ];
    let sandbox = with_test(GREETER, &[&all.concat()]);
    sandbox.ok("test").says("4 passed");
    for (test, code) in [
        (expecting("ada", "var.name"), "missing_expected_failure"),
        (expecting("Bartholomew", ""), "check_failed"),
        (all[0].replace("plan", "apply"), "invalid_variable"),
        (
            run("r", "command = plan", "output.text != \"\""),
            "unknown_condition",
        ),
    ] {
        sandbox.write("tests/a.tftest.hcl", test);
        sandbox.run("test").failed_with(code);
    }
}

#[test]
fn runs_share_a_state_and_plan_options_steer_them() {
    let configuration = r#"
resource "terraform_data" "a" {}
resource "terraform_data" "b" { count = length(terraform_data.a.id) > 0 ? 1 : 0 }
output "id" { value = terraform_data.a.id }
"#;
    let options = |text: &str| format!("plan_options {{ {text} }}");
    let sandbox = with_test(
        configuration,
        &[
            &run("first", "", "length(terraform_data.b) == 1"),
            &run("plan", "command = plan", "output.id == run.first.id"),
            &run(
                "refresh",
                &options("mode = refresh-only"),
                "output.id == run.first.id",
            ),
            &run(
                "replace",
                &options("replace = [terraform_data.a]"),
                "output.id != run.first.id",
            ),
            &run(
                "target",
                &options("target = [terraform_data.a]"),
                "output.id == run.replace.id",
            ),
        ],
    );
    sandbox.ok("test").says("5 passed");
}

#[test]
fn mocks_and_overrides_touch_nothing_real() {
    let sandbox = with_test(
        r#"
resource "fs_file" "page" {
  path    = "page"
  content = module.text.body
}
resource "exec_resource" "vm" { program = ["false"] }
resource "terraform_data" "note" {}
module "text" { source = "./text" }
"#,
        &[
            r#"
mock_provider "fs" {
  mock_resource "fs_file" { defaults = { id = "mocked" } }
}
override_resource {
  target = exec_resource.vm
  values = { output = 7 }
}
override_module {
  target  = module.text
  outputs = { body = "given" }
}"#,
            &run(
                "plan",
                "command = plan",
                r#"fs_file.page.id == "mocked" && fs_file.page.sha256 != """#,
            ),
            &run(
                "apply",
                "",
                r#"fs_file.page.content == "given" && exec_resource.vm.output == 7"#,
            ),
            &run(
                "own",
                "override_resource {\n target = terraform_data.note\n values = { id = \"n\" }\n}",
                r#"terraform_data.note.id == "n""#,
            ),
        ],
    );
    let module = "resource \"exec_resource\" \"x\" { program = [\"false\"] }\n\
        output \"body\" { value = exec_resource.x.id }";
    sandbox.write("text/main.tf", module);
    sandbox.write("page", "mine");
    sandbox.ok("test").says("3 passed");
    assert_eq!(sandbox.read("page"), "mine");

    sandbox.edit(
        "tests/a.tftest.hcl",
        "{ id = \"mocked\" }",
        "{ path = \"p\" }",
    );
    sandbox.run("test").failed_with("invalid_mock");
    sandbox.edit(
        "tests/a.tftest.hcl",
        "exec_resource.vm\n",
        "exec_resource.vn\n",
    );
    sandbox.run("test").failed_with("undeclared_reference");
}

#[test]
fn a_run_chooses_between_a_real_provider_and_a_mock() {
    let sandbox = with_test(
        "resource \"fs_file\" \"a\" {\n path = \"a\"\n content = \"x\"\n}",
        &[
            r#"mock_provider "fs" { alias = "fake" }"#,
            &run("real", "", "file(fs_file.a.id) == \"x\""),
            &run("fake", "providers = { fs = fs.fake }", "!fileexists(\"a\")"),
        ],
    );
    sandbox.ok("test").says("2 passed");
}

#[test]
fn json_and_utf16_files_are_read_and_a_tofu_file_wins() {
    let sandbox = with_test(GREETER, &["not a test"]);
    let text = run("wide", "", "var.name == \"nobody\"").replace('\n', "\r\n");
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let bytes = Vec::from_iter(units.flat_map(u16::to_le_bytes));
    sandbox.write("tests/a.tofutest.hcl", bytes);
    sandbox.write(
        "b.tftest.json",
        r#"{"run": {"json": {"command": "plan", "variables": {"name": ""},
            "expect_failures": ["var.name"],
            "assert": [{"condition": "${1 < 2}", "error_message": "No."}]}}}"#,
    );
    sandbox.ok("test").says("2 passed");
}

#[test]
fn validate_covers_test_files_and_their_modules() {
    let sandbox = with_test(GREETER, &["run \"a\" { parallel = true }"]);
    sandbox.run("validate").failed_with("unknown_argument");
    sandbox.ok("validate -no-tests");
    sandbox.write(
        "tests/a.tftest.hcl",
        "run \"a\" {\n module { source = \"./m\" }\n}",
    );
    sandbox.write(
        "m/main.tf",
        "resource \"terraform_data\" \"a\" { nope = 1 }",
    );
    sandbox
        .run("validate")
        .failed_with("unknown_argument")
        .says("m/main.tf");
}

#[test]
fn init_installs_the_module_of_a_run() {
    let sandbox = Sandbox::with(GREETER);
    sandbox.write("../lib/main.tf", "output \"n\" { value = 1 }");
    let source = sandbox.root().join("lib");
    let module = format!("module {{ source = \"{}\" }}", source.display());
    // The module has no use for this provider, so it need not be installed.
    let test = "mock_provider \"absent\" {}\n".to_owned() + &run("lib", &module, "output.n == 1");
    sandbox.write("spec/a.tftest.hcl", test);
    sandbox
        .run("test -test-directory=spec")
        .failed_with("module_not_installed");
    sandbox
        .ok("init -test-directory=spec")
        .says("test.spec.a.lib");
    sandbox.ok("test -test-directory=spec").says("1 passed");
}

#[test]
fn no_failure_shows_a_secret() {
    let configuration = r#"
variable "key" {
  type      = string
  sensitive = true
}
resource "terraform_data" "a" { input = var.key }
"#;
    let given = r#"variables { key = "hunter2" }"#;
    let sandbox = Sandbox::with(configuration);
    let tests = [
        run("a", given, r#"var.key != "hunter2""#),
        run(
            "a",
            given,
            r#"terraform_data.a.output != "hunter2" || nope.x"#,
        ),
        run("a", given, "false").replace("It is not so.", "${var.key}"),
        run("a", r#"variables { key = ["hunter2"] }"#, "true"),
        run("a", r#"variables { key = tonumber("hunter2") }"#, "true"),
    ];
    for (number, test) in tests.iter().enumerate() {
        sandbox.write(format!("{number}.tftest.hcl"), test);
    }
    for flags in ["-verbose", "-verbose -json"] {
        let output = sandbox.run(&format!("test {flags}")).exited(1);
        output.says("0 passed, 5 failed").never_says("hunter2");
    }
    sandbox.write("0.tftest.hcl", "variables {\n key = \"hunter2\n}");
    sandbox
        .run("test")
        .failed_with("syntax_error")
        .never_says("hunter2");
}

#[test]
fn a_provider_block_may_read_an_earlier_run() {
    let configuration = r#"
provider "fs" {
  alias    = "each"
  for_each = toset(["real"])
}
resource "fs_file" "a" {
  provider = fs.each["k"]
  path     = "a"
  content  = "x"
}
"#;
    let provider =
        "provider \"fs\" {\n alias = \"each\"\n for_each = toset([run.setup.key, var.more])\n}";
    let setup = "run \"setup\" {\n module { source = \"./setup\" }\n}";
    let sandbox = with_test(
        configuration,
        &[provider, setup, &run("main", "", "fileexists(\"a\")")],
    );
    sandbox.write("setup/main.tf", "output \"key\" { value = \"k\" }");
    sandbox.ok("validate");
    sandbox.ok("test -var more=m").says("2 passed");
    assert!(!sandbox.exists("a"));
    sandbox
        .run("test")
        .failed_with("undeclared_reference")
        .says("var.more");
}

#[test]
fn an_overridden_task_does_not_run_and_needs_no_secret() {
    let sandbox = Sandbox::with(
        r#"task "exec_command" "deploy" {
             command            = ["touch", "ran"]
             secret_environment = { TOKEN = secret("token") }
           }"#,
    );
    sandbox.write(
        "a.tftest.hcl",
        r#"override_resource {
             target = task.exec_command.deploy
             values = { stdout = "given" }
           }
           run "r" {
             assert {
               condition     = task.exec_command.deploy.stdout == "given"
               error_message = "Not overridden."
             }
           }"#,
    );
    sandbox.ok("test").says("1 passed");
    assert!(!sandbox.exists("ran"));
}
