//! Durations as Terraform writes them.

use std::time::Duration;

/// Reads a duration such as `90s`, `10m`, `1.5h` or `1h30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    parse(text, false)
}

/// For Purlin's own flags and settings, which also take days of 24 hours: `30d`.
pub fn parse_duration_with_days(text: &str) -> Option<Duration> {
    parse(text, true)
}

fn parse(text: &str, has_days: bool) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text, Duration::ZERO);
    loop {
        let (amount, after) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        let nanoseconds = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            "d" if has_days => 86400e9,
            _ => return None,
        } * amount.parse::<f64>().ok()?;
        total += Duration::from_nanos(nanoseconds.round() as u64);
        // About 292 years: Terraform's limit, and safe to add to any instant.
        if total > Duration::from_nanos(i64::MAX.unsigned_abs()) {
            return None;
        } else if after.is_empty() {
            return Some(total);
        }
        rest = after;
    }
}
