//! Each kind of file as people save it, and files that are past a limit.

use crate::support::{Output, Sandbox};

/// For each kind of file: its name, and a text that gives `var.v` the value at `@`.
const KINDS: [(&str, &str); 4] = [
    ("v.tf", "variable \"v\" {\n  default = @\n}\n"),
    (
        "v.tf.json",
        "{\"variable\": {\"v\":\n  {\"default\": @}}}\n",
    ),
    ("terraform.tfvars", "\nv = @\n"),
    ("terraform.tfvars.json", "{\n  \"v\": @\n}\n"),
];

fn with(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::with("output \"o\" { value = jsonencode(var.v) }\n");
    if name.contains("tfvars") {
        sandbox.write("v.tf", "variable \"v\" {}\n");
    }
    sandbox.write(name, content);
    sandbox
}

#[track_caller]
fn gives(sandbox: &Sandbox, json: &str) -> Output {
    sandbox.ok("plan").says(&format!("o = {json:?}"))
}

#[test]
fn every_kind_of_file_may_have_a_byte_order_mark_and_crlf_and_fmt_keeps_them() {
    for (name, text) in KINDS {
        let text = format!(
            "\u{feff}{}",
            text.replace('@', "\"é\"").replace('\n', "\r\n")
        );
        let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        for content in [
            text.clone().into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            let sandbox = with(name, &content);
            gives(&sandbox, "\"é\"");
            sandbox.ok("fmt");
            assert_eq!(std::fs::read(sandbox.path(name)).unwrap(), content);
        }
    }
}

#[test]
fn heredocs_keep_their_crlf_and_may_end_the_file() {
    let lines = "[for x in [1] :\n<<-A\n  a\n  A\n]";
    for (name, text) in [KINDS[0], KINDS[2]] {
        let sandbox = with(name, text.replace('@', lines).replace('\n', "\r\n"));
        gives(&sandbox, r#"["a\r\n"]"#);
        sandbox.ok("fmt");
        gives(&sandbox, r#"["a\r\n"]"#);
    }
    let sandbox = with("terraform.tfvars", "v=<<A\na\nA");
    gives(&sandbox, r#""a\n""#);
    sandbox.ok("fmt");
    assert_eq!(sandbox.read("terraform.tfvars"), "v = <<A\na\nA");
}

#[test]
fn an_editors_leftovers_are_neither_read_nor_formatted() {
    let sandbox = with("v.tf", KINDS[0].1.replace('@', "1"));
    for name in ["x.tf", "x.tf.json", "x.auto.tfvars", "x.auto.tfvars.json"] {
        for leftover in [format!("#{name}#"), format!("{name}~"), format!("._{name}")] {
            sandbox.write(leftover, "\0 not HCL");
        }
        std::os::unix::fs::symlink("ana@host.1", sandbox.path(format!(".#{name}"))).unwrap();
    }
    gives(&sandbox, "1");
    sandbox.ok("fmt -check");
}

#[test]
fn a_variables_file_warns_of_a_stranger_and_refuses_a_name_set_twice() {
    for (name, text) in [
        ("terraform.tfvars", "v = 1\nw = \"hunter2\""),
        ("terraform.tfvars.json", "{\"v\": 1,\n\"w\": \"hunter2\"}"),
    ] {
        let warned = gives(&with(name, text), "1");
        warned.says("undeclared_variable").never_says("hunter2");
        let twice = with(name, text.replace('w', "v")).run("plan");
        let twice = twice.failed_with("duplicate_argument");
        twice.says("lines 1 and 2").never_says("hunter2");
    }
}

#[test]
fn the_last_of_a_repeated_key_wins_with_a_warning() {
    for (name, text) in KINDS {
        let sandbox = with(name, text.replace('@', r#"{"k": 1, "k": 2}"#));
        gives(&sandbox, r#"{"k":2}"#).says("duplicate_key");
    }
}

#[test]
fn latin_1_and_curly_quotes_are_named_with_their_line() {
    for (name, text) in KINDS {
        let latin = text
            .replace('@', "\"é\"")
            .chars()
            .map(|c| c as u8)
            .collect();
        let curly = text.replace('@', "“a”").into_bytes();
        for (content, cause) in [(latin, "Latin-1"), (curly, "curly_quote")] {
            let (sandbox, place) = (with(name, content), format!("{name}:2:"));
            sandbox.run("plan").failed_with(cause).says(&place);
            if !name.ends_with(".json") {
                sandbox.run("fmt").exited(2).says(cause).says(&place);
            }
        }
    }
}

#[test]
fn a_file_with_old_mac_line_endings_is_not_taken_for_one_comment() {
    let sandbox = Sandbox::with("locals {}");
    sandbox.write("a.tf", "# A\rresource \"terraform_data\" \"a\" {}\r");
    sandbox.run("plan").failed_with("CR alone");
}

#[test]
fn every_kind_of_file_has_the_same_limits() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    for (name, text) in KINDS {
        gives(&with(name, text.replace('@', &nested(250))), &nested(250));
        let deep = with(name, text.replace('@', &nested(100_000)));
        deep.run("plan").failed_with("nesting_too_deep");
        let huge = with(name, "");
        let file = std::fs::File::create(huge.path(name)).unwrap();
        file.set_len((64 << 20) + 1).unwrap();
        huge.run("plan").failed_with("file_too_large");
        if !name.ends_with(".json") {
            deep.run("fmt").exited(2).says("nesting_too_deep");
            huge.run("fmt").exited(2).says("64 MiB");
        }
    }
}

#[test]
fn what_would_run_away_is_refused() {
    for (text, code) in [
        ("module \"m\" { source = \"./\" }", "module_cycle"),
        ("locals { a = range(1e12) }", "invalid_call"),
        (
            "locals { a = setproduct(range(999), range(999), range(999)) }",
            "value_too_large",
        ),
        (
            "resource \"terraform_data\" \"a\" { count = 1000001 }",
            "too_many_instances",
        ),
    ] {
        Sandbox::with(text).run("plan").failed_with(code);
    }
}
