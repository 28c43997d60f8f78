//! One expression, among unknowns of several types. What follows a `@@` in the input is the file
//! `t`, so that the functions that parse text get it without escapes.

#![no_main]

use purlin_lang::MemoryFiles;

const AROUND: &str = r#"
resource "t" "u" {}
output "o" {
  sensitive = true
  value = [EXPRESSION
  ]
}
"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let (expression, file) = text.split_once("@@").unwrap_or((&text, ""));
    let main = AROUND.replace("EXPRESSION", expression);
    purlin_fuzz::run(&MemoryFiles::of(&[
        ("main.tf", &main),
        ("t", file),
        ("d/e", ""),
    ]));
});
