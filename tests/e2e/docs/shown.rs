//! Compares the output that a page shows with what was printed.

use std::collections::BTreeMap;

/// The word that each `<name>` stood for.
pub type Names = BTreeMap<String, String>;

/// The first shown line that was not printed, or not in its turn.
pub fn first_missing<'a>(shown: &'a str, printed: &str, names: &mut Names) -> Option<&'a str> {
    let mut printed = printed.lines();
    let mut shown = shown.lines().filter(|line| !line.is_empty());
    shown.find(|shown| !printed.any(|line| fits(shown, line.trim_end(), names)))
}

fn fits(shown: &str, line: &str, names: &mut Names) -> bool {
    if let Some(rest) = shown.strip_prefix('…') {
        let mut ends = (0..=line.len()).filter_map(|start| line.get(start..));
        return ends.any(|end| fits(rest, end, names));
    }
    if let Some(name) = leading_name(shown) {
        let (word, end) = line.split_at(line.find(' ').unwrap_or(line.len()));
        let fitted = !word.is_empty() && fits(&shown[name.len()..], end, names);
        if fitted {
            names.insert(name.to_owned(), word.to_owned());
        }
        return fitted;
    }
    let (mut shown, mut line) = (shown.chars(), line.chars());
    match (shown.next(), line.next()) {
        (None, None) => true,
        (wanted, found) => wanted == found && fits(shown.as_str(), line.as_str(), names),
    }
}

/// With its brackets.
fn leading_name(shown: &str) -> Option<&str> {
    let (name, _) = shown.strip_prefix('<')?.split_once('>')?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_lowercase());
    is_name.then(|| &shown[..name.len() + 2])
}

#[test]
fn shown_lines_must_be_whole_and_in_order() {
    let (printed, mut names) = ("one\nplan 7f is held\nthree\n", Names::new());
    let mut missing = |shown| first_missing(shown, printed, &mut names);
    assert_eq!(missing("one\nthree"), None);
    assert_eq!(missing("three\none"), Some("one"));
    assert_eq!(missing("plan"), Some("plan"));
    assert_eq!(missing("…is free"), Some("…is free"));
    assert_eq!(missing("plan <id> …"), None);
    assert_eq!(names["<id>"], "7f");
}
