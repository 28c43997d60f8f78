//! Configurations and checks that several tests share.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{ENGINE, Output, Running, Sandbox, copy_tree};

/// `note.txt`, holding the variable `text`.
pub const NOTE: &str = r#"
variable "text" {
  default = "first"
}

resource "fs_file" "note" {
  path    = "note.txt"
  content = var.text
}

output "text" {
  value = fs_file.note.content
}
"#;

pub const HOLD_ALL: &str = r#"
policy "careful" {
  effect    = "hold"
  condition = true
  approvers = ["group:dba"]
}
"#;

/// Pages `out/N.txt`, each holding the variable `edition` and its number.
pub fn pages(count: usize) -> String {
    format!(
        r#"
variable "edition" {{
  default = "first"
}}

resource "fs_file" "page" {{
  count   = {count}
  path    = "out/${{count.index}}.txt"
  content = "${{var.edition}} ${{count.index}}"
}}
"#
    )
}

/// `out/` holds these pages and nothing else, and state has a row for each.
#[track_caller]
pub fn assert_pages(sandbox: &Sandbox, count: usize, edition: &str) {
    let mut expected: Vec<_> = (0..count).map(|page| format!("{page}.txt")).collect();
    expected.sort();
    assert_eq!(sandbox.files("out"), expected);
    for page in 0..count {
        let content = sandbox.read(format!("out/{page}.txt"));
        assert_eq!(content, format!("{edition} {page}"));
    }
    assert_eq!(sandbox.addresses().len(), count);
}

pub fn examples_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")
}

/// A copy of an example, without whatever applying it in the checkout has left there.
pub fn example(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = examples_folder().join(name);
    copy_tree(&source, sandbox.dir(), &[".purlin", "out"]);
    sandbox
}

/// The `-json` events of one type.
#[track_caller]
pub fn events(output: &Output, r#type: &str) -> Vec<Value> {
    let mut events = output.json_lines();
    events.retain(|event| event["type"] == r#type);
    events
}

/// The entries that `plan` with these flags would act on, each as `ACTION ADDRESS`.
#[track_caller]
pub fn planned(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let entries = events(&sandbox.ok(&format!("plan -json {flags}")), "planned");
    let changes = entries.iter().filter(|entry| entry["action"] != "noop");
    changes
        .map(|entry| format!("{} {}", text(&entry["action"]), text(&entry["address"])))
        .collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a JSON string")
}

/// Ends a run as a crash of its engine would, and waits until nothing of it is left.
#[track_caller]
pub fn crash_engine(sandbox: &Sandbox, run: Running) {
    sandbox.wait_for_process(ENGINE).kill();
    run.wait().exited(1);
    sandbox.wait_until_no_process_is_left();
}
