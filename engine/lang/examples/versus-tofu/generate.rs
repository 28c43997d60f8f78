//! Draws expressions from `grammar.txt`.

use std::collections::BTreeMap;

use fastrand::Rng;

/// The kinds that may stand in for each other, which makes an expression ill-typed.
const KINDS: [&str; 7] = ["s", "n", "b", "l", "m", "c", "x"];

pub struct Generator {
    forms: BTreeMap<&'static str, Vec<&'static str>>,
    random: Rng,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let (mut forms, mut section) = (BTreeMap::<_, Vec<_>>::new(), "");
        for line in include_str!("grammar.txt").lines() {
            let name = line
                .strip_prefix('[')
                .and_then(|line| line.strip_suffix(']'));
            match name.filter(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '.')) {
                Some(name) => section = name,
                None if line.is_empty() || line.starts_with("# ") => {}
                None => forms.entry(section).or_default().extend(line.split(" ¦ ")),
            }
        }
        Self {
            forms,
            random: Rng::with_seed(seed),
        }
    }

    pub fn case(&mut self) -> String {
        let depth = self.random.u32(1..=3);
        self.expand("x", depth, false)
    }

    fn draw(&mut self, kind: &str, depth: u32, in_loop: bool) -> String {
        if !KINDS.contains(&kind) {
            return self.expand(kind, 0, in_loop);
        } else if in_loop && self.random.u8(..3) == 0 {
            return ["k", "v", "v"][self.random.usize(..3)].to_owned();
        }
        let kind = if self.random.u8(..25) == 0 { "x" } else { kind };
        match depth == 0 || self.random.u8(..4) == 0 {
            true => self.expand(&format!("{kind}."), 0, in_loop),
            false => self.expand(kind, depth, in_loop),
        }
    }

    fn expand(&mut self, section: &str, depth: u32, in_loop: bool) -> String {
        let forms = &self.forms[section];
        let form = forms[self.random.usize(..forms.len())];
        let mut text = String::new();
        for (position, piece) in form.split('@').enumerate() {
            let kind = piece.trim_end_matches('+');
            text += &match position % 2 {
                0 => piece.to_owned(),
                // A form that only names another kind adds no nesting.
                _ if form.len() == piece.len() + 2 => self.expand(kind, depth, in_loop),
                _ => self.draw(kind, depth.saturating_sub(1), in_loop || kind != piece),
            };
        }
        text
    }
}
