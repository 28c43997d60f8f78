//! One test for each page that is run.

use std::collections::BTreeSet;

use super::page::Page;
use super::reader::follow;

/// providers/python/tests/test_tutorial.py runs this one, since it needs pip.
const PYTHON: &str = "docs/guides/python-provider.md";

macro_rules! walkthroughs {
    ($($name:ident $path:literal)*) => {
        const RUN: &[&str] = &[PYTHON, $($path),*];
        $(
            #[test]
            fn $name() {
                follow(&Page::read($path));
            }
        )*
    };
}

walkthroughs! {
    tutorial "docs/tutorial.md"
    changing "docs/guides/changing.md"
    drift "docs/guides/drift.md"
    migrating "docs/guides/migrating.md"
    scripts "docs/guides/scripts.md"
    secrets "docs/guides/secrets.md"
    state "docs/guides/state.md"
    team "docs/guides/team.md"
    testing_a_stack "docs/guides/testing-a-stack.md"
}

#[test]
fn every_page_with_a_console_block_is_run() {
    let mut pages = Page::all();
    pages.retain(|page| page.blocks.iter().any(|block| block.language == "console"));
    let found = BTreeSet::from_iter(pages.iter().map(|page| page.path.as_str()));
    assert_eq!(found, BTreeSet::from_iter(RUN.iter().copied()));
}
