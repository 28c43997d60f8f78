//! The file that an import leaves beside the configuration, to be committed with it. It tells a
//! checkout that has no state which stages have some elsewhere.

pub const FILE: &str = "purlin.imported";

const HEADING: &str = "\
# These stages were imported, and Purlin keeps their state. Commit this file:
# where that state is missing, a plan then stops instead of creating everything again.
";

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// `None` if the stage is listed already.
pub fn with_stage(text: &str, stage: &str) -> Option<String> {
    let earlier = match text.trim_end() {
        "" => HEADING.trim_end(),
        earlier => earlier,
    };
    (!names(text).any(|name| name == stage)).then(|| format!("{earlier}\n{stage}\n"))
}
