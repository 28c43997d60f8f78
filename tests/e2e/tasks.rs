//! Tasks, through `exec_command`.

use crate::support::Sandbox;

const MIGRATE: &str = r#"
variable "schema" { default = "1" }

task "exec_command" "migrate" {
  command     = ["sh", "-c", "test ! -e broken && echo $SCHEMA >> runs && printf at-$SCHEMA"]
  environment = { SCHEMA = var.schema }
}

resource "fs_file" "report" {
  path    = "report"
  content = task.exec_command.migrate.stdout
}
"#;

#[test]
fn a_task_runs_only_when_its_input_changes_or_it_is_forced() {
    let sandbox = Sandbox::with(MIGRATE);
    sandbox.ok("plan");
    assert!(!sandbox.exists("runs"));

    sandbox.apply();
    sandbox.apply().says("No changes.");
    sandbox.ok("apply -auto-approve -var schema=2");
    assert_eq!(sandbox.read("report"), "at-2");
    sandbox.ok("apply -auto-approve -var schema=2 -force");
    sandbox.destroy();
    assert_eq!(sandbox.read("runs"), "1\n2\n2\n");
    assert_eq!(sandbox.addresses(), [""; 0]);
}

#[test]
fn a_failed_task_blocks_its_consumers_and_runs_again() {
    let sandbox = Sandbox::with(MIGRATE);
    sandbox.write("broken", "");
    sandbox.run("apply -auto-approve").exited(1);
    assert!(!sandbox.exists("report"));

    std::fs::remove_file(sandbox.path("broken")).unwrap();
    sandbox.apply();
    assert_eq!(sandbox.read("report"), "at-1");
}
