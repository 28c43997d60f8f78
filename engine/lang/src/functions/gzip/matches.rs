//! Finds repeats, lazily: a match is put off if the next position has a longer one.

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// A match this long is taken without looking at the next position.
const TAKEN_AT_ONCE: usize = 16;
/// A search ends at a match this long, or after this many candidates.
const ENOUGH: usize = 128;
/// The shortest match is not worth a greater distance.
const NEAR: usize = 4096;
const TOKENS_PER_BLOCK: usize = 1 << 14;
const HASH_BITS: u32 = 17;

#[derive(Clone, Copy)]
pub(super) enum Token {
    Byte(u8),
    Repeat { length: usize, distance: usize },
}

/// The earlier positions whose next four bytes hash alike, latest first.
struct Chains<'a> {
    input: &'a [u8],
    latest: Vec<Option<u32>>,
    earlier: Vec<Option<u32>>,
}

impl Chains<'_> {
    fn insert(&mut self, at: usize) -> Option<u32> {
        let word = u32::from_be_bytes(*self.input[at..].first_chunk()?);
        let hash = word.wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
        self.earlier[at % WINDOW] = self.latest[hash as usize].replace(at as u32);
        self.earlier[at % WINDOW]
    }

    /// The length and distance of the best match that starts at `oldest` or later.
    fn best(&self, at: usize, first: Option<u32>, oldest: usize) -> Option<(usize, usize)> {
        let wanted = &self.input[at..self.input.len().min(at + LONGEST)];
        let next = |from: &u32| {
            self.earlier[*from as usize % WINDOW].filter(|_| at - (*from as usize) < WINDOW)
        };
        let candidates = std::iter::successors(first, next).map(|from| from as usize);
        let mut best = None;
        for from in candidates.take_while(|from| *from >= oldest).take(ENOUGH) {
            let pairs = self.input[from..].iter().zip(wanted);
            let length = pairs.take_while(|(a, b)| a == b).count();
            let least = if at - from <= NEAR {
                SHORTEST
            } else {
                SHORTEST + 1
            };
            if length >= least && best.is_none_or(|(longest, _)| length > longest) {
                best = Some((length, at - from));
                if length >= ENOUGH.min(wanted.len()) {
                    break;
                }
            }
        }
        best
    }
}

/// Gives `write` each block's tokens and, if they are still in the buffer, its bytes.
pub(super) fn split_into_blocks(input: &[u8], mut write: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut chains = Chains {
        input,
        latest: vec![None; 1 << HASH_BITS],
        earlier: vec![None; WINDOW],
    };
    // Go reads through a buffer of two windows, which starts at `buffer`, and sees nothing before it.
    let (mut at, mut buffer, mut block_start) = (0, 0, 0);
    let (mut tokens, mut held, mut byte_waits) = (Vec::new(), None, false);
    while at < input.len() {
        let buffer_end = buffer + 2 * WINDOW;
        if buffer_end < input.len() && buffer_end - at < SHORTEST + LONGEST {
            buffer += WINDOW;
        }
        let candidate = chains.insert(at);
        let held_length = held.map_or(SHORTEST - 1, |(length, _)| length);
        let searches = held_length < TAKEN_AT_ONCE.min(input.len() - at);
        let oldest = buffer.max(at.saturating_sub(WINDOW));
        let found = chains.best(at, candidate.filter(|_| searches), oldest);
        let covered = match held {
            Some((length, distance)) if found.is_none_or(|(next, _)| next <= length) => {
                tokens.push(Token::Repeat { length, distance });
                for skipped in at + 1..at + length - 1 {
                    chains.insert(skipped);
                }
                (at, held, byte_waits) = (at + length - 1, None, false);
                at
            }
            _ => {
                tokens.extend(byte_waits.then(|| Token::Byte(input[at - 1])));
                (at, held, byte_waits) = (at + 1, found, true);
                at - 1
            }
        };
        if tokens.len() == TOKENS_PER_BLOCK {
            write(
                &tokens,
                (block_start >= buffer).then(|| &input[block_start..covered]),
            );
            tokens.clear();
            block_start = covered;
        }
    }
    tokens.extend(byte_waits.then(|| Token::Byte(input[at - 1])));
    if !tokens.is_empty() {
        write(
            &tokens,
            (block_start >= buffer).then(|| &input[block_start..]),
        );
    }
}
