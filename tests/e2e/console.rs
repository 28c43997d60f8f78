//! `console`.

use std::fs::File;

use crate::support::{Output, Sandbox};

const STACK: &str = r#"
variable "names" { default = ["a", "b"] }
variable "password" {
  sensitive = true
  default   = "hunter2"
}
variable "unset" { type = string }
locals { broken = 1 + var.names }
module "each" {
  source   = "./child"
  for_each = toset(var.names)
  name     = each.key
}
resource "terraform_data" "counted" {
  count = 2
  input = [count.index, var.password]
}
"#;

const CHILD: &str = r#"
variable "name" {}
resource "terraform_data" "one" { input = upper(var.name) }
output "stored" { value = terraform_data.one.output }
"#;

fn pipe(sandbox: &Sandbox, flags: &str, input: &str) -> Output {
    sandbox.write("../input", input);
    let input = File::open(sandbox.path("../input")).unwrap();
    sandbox
        .purlin(&format!("console {flags}"))
        .stdin(input)
        .run()
}

fn stack() -> Sandbox {
    let sandbox = Sandbox::with(STACK);
    sandbox.write("child/main.tf", CHILD);
    sandbox
}

/// The transcript's answers are OpenTofu 1.11's.
#[test]
fn values_and_types_print_as_in_opentofu_and_an_empty_folder_stays_empty() {
    let (mut input, mut expected) = (String::new(), String::new());
    for line in include_str!("console_transcript.txt").lines() {
        match line.strip_prefix("> ") {
            Some(expression) => input += &format!("{expression}\n"),
            None => expected += &format!("{line}\n"),
        }
    }
    let sandbox = Sandbox::new();
    assert_eq!(pipe(&sandbox, "", &input).succeeded().stdout, expected);
    assert_eq!(std::fs::read_dir(sandbox.dir()).unwrap().count(), 0);
}

#[test]
fn expressions_read_variables_modules_and_the_state_without_changing_it() {
    let sandbox = stack();
    sandbox.edit("main.tf", "1 + var.names", "1");
    let input = "module.each.b.stored\nvar.unset\nvar.names[0]\n";
    let before = pipe(&sandbox, r#"-var names=["b"]"#, "var.unset\nvar.password\n");
    assert_eq!(before.stdout, "(known after apply)\n(sensitive value)\n");
    assert!(!sandbox.exists(".purlin"));

    sandbox.ok("apply -auto-approve -var unset=x");
    let history = sandbox.ok("history").stdout;
    let after = pipe(&sandbox, "-var unset=y", input).succeeded();
    assert_eq!(after.stdout, "\"B\"\n\"y\"\n\"a\"\n");
    let stored = pipe(&sandbox, "", "terraform_data.counted[1].input");
    assert_eq!(stored.stdout, "[\n  1,\n  (sensitive value),\n]\n");
    let other = pipe(&sandbox, "-stage=other", "module.each.b.stored");
    assert_eq!(other.stdout, "(known after apply)\n");
    assert_eq!(sandbox.ok("history").stdout, history);
}

#[test]
fn each_line_has_its_own_random_values_and_knows_the_time() {
    let input = "uuid()\nuuid()\nsubstr(timestamp(), 0, 2)\n";
    let printed = pipe(&Sandbox::new(), "", input).succeeded().stdout;
    let lines: Vec<_> = printed.lines().collect();
    assert_ne!(lines[0], lines[1]);
    assert_eq!(lines[2], r#""20""#);
}

#[test]
fn piped_input_spans_lines_and_stops_at_the_first_error() {
    let sandbox = stack();
    let input = "\u{feff}max(1, # )\r\n  2)\r\n1 + \\\n2\n<<E\n(\nE\nlocal.broken\n4\n";
    let stopped = pipe(&sandbox, "", input).exited(1).says("main.tf:8");
    assert_eq!(stopped.stdout, "2\n3\n<<EOT\n(\n\nEOT\n");
    for (input, code) in [
        ("[1,\n", "syntax_error"),
        ("\"a\n\"\n", "syntax_error"),
        ("var.nmaes", "undeclared_reference"),
        ("count.index", "invalid_reference"),
    ] {
        pipe(&sandbox, "", input)
            .failed_with(code)
            .says("<console-input>:");
    }
    assert_eq!(pipe(&sandbox, "", "1\nexit\n2").succeeded().stdout, "1\n");
}

#[test]
fn a_person_can_go_on_after_an_error_and_recall_a_line() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.purlin("console").on_terminal().start();
    for (keys, shown) in [
        ("nothing()", "unknown_function"),
        ("40 + 2", "42\r\n"),
        // The up arrow, and one more digit.
        ("\x1b[A0", "60\r\n"),
        ("exit", "exit"),
    ] {
        run.wait_until("a prompt", |run| {
            let printed = run.printed();
            printed.rsplit('\n').next().unwrap().contains("> ")
        });
        run.type_line(keys);
        run.wait_for_text(shown);
    }
    run.wait().succeeded();
}
