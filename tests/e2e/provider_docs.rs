//! `provider docs`.

use std::path::Path;

use crate::support::Sandbox;

#[test]
fn the_native_providers_pages_are_up_to_date() {
    let sandbox = Sandbox::new();
    for name in ["exec", "fs", "git", "pg"] {
        let page = format!("docs/reference/providers/{name}.md");
        let kept = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&page));
        let printed = sandbox.ok(&format!("provider docs {name}")).stdout;
        assert!(
            kept.unwrap() == printed,
            "run `purlin provider docs {name} > {page}`"
        );
    }
    assert_eq!(sandbox.files("."), [""; 0]);
}

#[test]
fn one_type_can_be_chosen_and_a_misspelt_name_is_refused() {
    let sandbox = Sandbox::new();
    let chosen = sandbox.ok("provider docs fs fs_symlink");
    chosen
        .says("## `fs_symlink` (resource)")
        .never_says("fs_file");
    let misspelt = sandbox.run("provider docs fs fs_fil");
    misspelt.failed_with("unknown_type").says("\"fs_file\"");
    sandbox
        .run("provider docs exce")
        .failed_with("missing_provider");
    sandbox
        .run("provider docs terraform")
        .failed_with("built_in_provider");
}
