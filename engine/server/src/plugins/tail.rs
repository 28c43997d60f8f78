//! The end of a process's output.

use std::collections::VecDeque;

const KEPT_BYTES: usize = 16 << 10;
const SHOWN_LINES: usize = 20;

#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    /// The first line has lost its start.
    cut: bool,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if let Some(excess @ 1..) = self.bytes.len().checked_sub(KEPT_BYTES) {
            self.bytes.drain(..excess);
            self.cut = true;
        }
    }

    /// The last whole lines. A line without its start is dropped: it may begin with the rest of a
    /// secret, which `mask` would not recognise.
    pub fn text(&mut self, mask: impl Fn(&str) -> String) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        let whole = match self.cut {
            true => text.split_once('\n').map_or("", |(_, rest)| rest),
            false => &text,
        };
        let masked = mask(whole);
        let lines: Vec<&str> = masked.trim_end().lines().collect();
        lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_lines_are_kept() {
        let mut tail = Tail::default();
        (1..=10_000).for_each(|n| tail.push(format!("{n}\n").as_bytes()));
        assert_eq!(tail.bytes.len(), KEPT_BYTES);
        let text = tail.text(str::to_owned);
        assert!(text.starts_with("9981\n") && text.ends_with("\n10000"));
    }

    #[test]
    fn a_line_that_lost_its_start_is_not_shown() {
        let mut tail = Tail::default();
        tail.push(&[b's'; KEPT_BYTES + 1]);
        tail.push(b"\nlast \xff");
        assert_eq!(tail.text(str::to_owned), "last \u{fffd}");
    }
}
