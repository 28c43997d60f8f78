//! Relative links, and the headings that they name.

use std::fs;

use super::page::Page;
use crate::support::checkout;

fn relative_links(page: &Page) -> impl Iterator<Item = &str> {
    let starts = page.prose.split("](").skip(1);
    let targets = starts.filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://"))
}

/// As GitHub names a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    let kept = |c: &char| c.is_alphanumeric() || "-_".contains(*c);
    words.replace(' ', "-").chars().filter(kept).collect()
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let path = match file {
        "" => checkout(&page.path),
        _ => checkout(&page.path).parent().unwrap().join(file),
    };
    if wanted.is_empty() {
        return path.exists();
    }
    let target = Page::parse(link, &fs::read_to_string(path).unwrap_or_default());
    let mut lines = target.prose.lines();
    lines.any(|line| line.starts_with('#') && anchor(line) == wanted)
}

#[test]
fn every_relative_link_resolves() {
    let pages = Page::all();
    let links: Vec<_> = (pages.iter())
        .flat_map(|page| relative_links(page).map(move |link| (page, link)))
        .collect();
    assert!(links.len() > 100, "found only {} links", links.len());
    let broken: Vec<_> = (links.into_iter())
        .filter(|(page, link)| !resolves(page, link))
        .map(|(page, link)| format!("{}: {link}", page.path))
        .collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let page = Page::read("docs/tutorial.md");
    assert!(resolves(&page, "#write-plan-and-apply"));
    for link in ["absent.md", "#absent", "testing.md#write-plan-and-apply"] {
        assert!(!resolves(&page, link), "{link}");
    }
}
