//! Files as other systems' editors save them.

use crate::support::Sandbox;

const CONFIGURATION: &str = r#"# Für Zoë
variable "invité" {}

resource "fs_file" "café" {
  for_each = { for name in ["Zoë"] :
    name => "${var.invité} et ${name} 🎉"
  }
  path    = "été/${each.key}.txt"
  content = each.value
}
"#;
const VARIABLES: &str = "invité = \"José\"\n";

fn assert_applies(encode: impl Fn(&str) -> Vec<u8>) {
    let sandbox = Sandbox::new();
    sandbox.write("décor.tf", encode(CONFIGURATION));
    sandbox.write("vars.tfvars", encode(VARIABLES));
    sandbox.ok("apply -auto-approve -var-file=vars.tfvars");
    assert_eq!(sandbox.read("été/Zoë.txt"), "José et Zoë 🎉");
    assert_eq!(sandbox.addresses(), ["fs_file.café[\"Zoë\"]"]);
}

fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    from_windows(text).encode_utf16().flat_map(order).collect()
}

#[test]
fn accents_work_in_names_keys_paths_and_values() {
    assert_applies(|text| text.into());
}

#[test]
fn a_byte_order_mark_and_crlf_work() {
    assert_applies(|text| from_windows(text).into());
}

#[test]
fn utf16_works_in_either_byte_order() {
    assert_applies(|text| utf16(text, u16::to_le_bytes));
    assert_applies(|text| utf16(text, u16::to_be_bytes));
}

#[test]
fn an_error_in_a_utf16_file_shows_its_line_and_source() {
    let sandbox = Sandbox::new();
    let line = "locals { zoë = var.absent }";
    sandbox.write("main.tf", utf16(&format!("\n{line}\n"), u16::to_le_bytes));
    let output = sandbox.run("validate").exited(1);
    output.says("main.tf:2:16").says(line).never_says("\r");
}
