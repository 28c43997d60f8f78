//! The formatter.

use purlin_lang::format;

fn formatted(text: &str) -> String {
    format("main.tf", text.as_bytes()).unwrap().after
}

#[test]
fn spacing_alignment_and_old_spellings_are_put_right() {
    let before = "variable  v{\n\ttype=\"list\"\ndefault=[ -1,2 -3 ,f( a ... ) ] # one\n\
        é={a=1}# two\n\n  b=\"${ var.x }\"\nlong=[{\nc=<<-E\n  ${ x }  kept \n E\n}]\n}\n";
    let after = "variable \"v\" {\n  type    = list(string)\n  \
        default = [-1, 2 - 3, f(a...)] # one\n  é       = { a = 1 }            # two\n\n  \
        b = var.x\n  long = [{\n    c = <<-E\n  ${x}  kept \n E\n  }]\n}\n";
    assert_eq!(formatted(before), after);
    assert_eq!(formatted(after), after);
    let crlf = |text: &str| text.replace('\n', "\r\n");
    assert_eq!(formatted(&crlf(before)), crlf(after));
}

#[test]
fn quotes_go_only_where_the_meaning_stays() {
    assert_eq!(formatted("a = \"${(1)\n+ (2)}\"\n"), "a = ((1)\n+ (2))\n");
    for kept in ["a = \"${b}${c}\"\n", "a = \"${b} \"\n", "b \"$x%\" {}\n"] {
        assert_eq!(formatted(kept), kept);
    }
}

#[test]
fn the_encoding_is_kept() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let content = |bytes: &[u8]| format("a.tf", bytes).unwrap().content;
    assert_eq!(content(&utf16("\u{feff}é=1")), utf16("\u{feff}é = 1"));
    assert_eq!(
        content("\u{feff}é=1".as_bytes()),
        "\u{feff}é = 1".as_bytes()
    );
}

#[test]
fn a_fault_in_a_variables_file_is_not_quoted() {
    let errors = format("a.tfvars", b"a = 1\nb = \"hunter2").err().unwrap();
    let source = errors[0].source.as_ref().unwrap();
    assert_eq!((source.line, source.excerpt.as_str()), (2, ""));
}
