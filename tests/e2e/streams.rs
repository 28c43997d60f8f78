//! An output stream that fails does not stop the work.

use std::fs::File;
use std::io;

use crate::fixtures::{assert_pages, pages};
use crate::support::Sandbox;

#[test]
fn an_apply_finishes_after_its_reader_has_gone() {
    let sandbox = Sandbox::with(&pages(5));
    for command in ["apply -auto-approve", "plan -json", "state list", "--help"] {
        let (_, closed) = io::pipe().unwrap();
        let output = sandbox.purlin(command).stdout(closed).run();
        output.succeeded().never_says("panicked");
    }
    assert_pages(&sandbox, 5, "first");
}

#[test]
fn output_lost_to_a_full_disk_is_an_error() {
    let sandbox = Sandbox::with(&pages(5));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = sandbox.purlin("apply -auto-approve").stdout(full).run();
    output.failed_with("output_failed");
    assert_pages(&sandbox, 5, "first");
}
