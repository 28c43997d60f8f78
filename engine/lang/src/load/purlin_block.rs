//! Finds what the `purlin` block says, without parsing the files that cannot hold it.

use std::io::{self, Read};
use std::sync::Arc;

use memchr::{memchr, memmem};
use purlin_model::Diagnostics;

use crate::config::Config;
use crate::files::Files;
use crate::is_configuration;

const PIECE_BYTES: u64 = 64 << 10;

/// As [`load`](super::load), except that only the stack's name and engine can be relied on. Other
/// blocks may be missing, and their readers then have errors.
pub fn load_purlin_block(files: &dyn Files) -> (Config, Diagnostics) {
    super::load(&Mentioning(files))
}

/// A file that cannot hold the block reads as empty. It must still be there, to hide its namesake.
struct Mentioning<'a>(&'a dyn Files);

impl Files for Mentioning<'_> {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.0.list(folder)
    }

    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        match may_hold_purlin_block(path, self.0.stream(path)?)? {
            true => self.0.read(path),
            false => Ok(Arc::default()),
        }
    }
}

/// Reads a piece at a time: to hold a large file would cost a short command half its time.
pub fn may_hold_purlin_block(name: &str, mut content: impl Read) -> io::Result<bool> {
    const WORD: &[u8] = b"purlin";
    // JSON can spell a name with escapes.
    if !is_configuration(name) || name.ends_with(".json") {
        return Ok(true);
    }
    let mut piece = Vec::new();
    while (&mut content).take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
        // In UTF-16, each of its letters has a zero beside it.
        if memmem::find(&piece, WORD)
            .or_else(|| memchr(0, &piece))
            .is_some()
        {
            return Ok(true);
        }
        piece.drain(..piece.len().saturating_sub(WORD.len()));
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryFiles;

    const NAMED: &str = "purlin { stack = \"a\" }";

    #[test]
    fn the_word_is_found_across_pieces_and_in_utf16() {
        let may_hold = |bytes: &[u8]| may_hold_purlin_block("main.tf", bytes).unwrap();
        for before in PIECE_BYTES - 8..=PIECE_BYTES {
            let padding = " ".repeat(before as usize);
            assert!(may_hold(format!("{padding}{NAMED}").as_bytes()));
            assert!(!may_hold(format!("{padding}purli n").as_bytes()));
        }
        assert!(may_hold(&crate::text::encode_like(&[0xFF, 0xFE], NAMED)));
    }

    #[test]
    fn it_finds_the_name_that_a_whole_load_would() {
        let resource = ("big.tf", "resource \"terraform_data\" \"x\" {}");
        let escaped = r#"{"\u0070urlin": {"stack": "a"}}"#;
        for (files, name) in [
            (&[("main.tf", NAMED), resource], Some("a")),
            (&[("main.tf.json", escaped), resource], Some("a")),
            (&[("big.tofu", ""), ("big.tf", NAMED)], None),
        ] {
            let files = MemoryFiles::of(files);
            let (config, _) = load_purlin_block(&files);
            assert_eq!(config.stack_name(), name);
            assert_eq!(crate::load(&files).0.stack_name(), name);
            assert!(config.resources().is_empty());
        }
    }
}
