//! `purlin fmt`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::Sandbox;

#[test]
fn fmt_rewrites_what_parses_and_keeps_modes_and_links() {
    let sandbox = Sandbox::with("locals{a=1}\r\n");
    sandbox.write("real/x.txt", "a=1\n");
    symlink("real/x.txt", sandbox.path("link.tfvars")).unwrap();
    sandbox.write("sub/broken.tf", "a=");
    fs::set_permissions(sandbox.path("main.tf"), fs::Permissions::from_mode(0o640)).unwrap();

    let diff = sandbox.run("fmt -check -diff").exited(3);
    diff.says("--- old/main.tf").says("+a = 1");
    assert_eq!(sandbox.read("main.tf"), "locals{a=1}\r\n");

    sandbox.run("fmt -recursive").exited(2).says("syntax_error");
    assert_eq!(sandbox.read("main.tf"), "locals { a = 1 }\r\n");
    assert_eq!(sandbox.read("real/x.txt"), "a = 1\n");
    assert_eq!(sandbox.read("sub/broken.tf"), "a=");
    let mode = fs::metadata(sandbox.path("main.tf")).unwrap().permissions();
    assert_eq!(mode.mode() & 0o777, 0o640);
    sandbox.ok("fmt -check");
    assert!(!sandbox.exists(".purlin"));
}
