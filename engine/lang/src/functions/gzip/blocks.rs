//! Writes each DEFLATE block in the shortest of its three forms (RFC 1951).

use super::huffman::Code;
use super::matches::Token;

const END_OF_BLOCK: usize = 256;
const LENGTH_CODE_ORDER: [usize; 19] = [
    16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
];

/// A symbol, and the bits that follow its code.
#[derive(Clone, Copy)]
struct Symbol {
    code: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(code: usize) -> Self {
        Self {
            code,
            extra: 0,
            extra_bits: 0,
        }
    }

    /// Lengths and distances have `2^fineness` codes for each doubling.
    fn ranged(value: usize, fineness: u32, first_code: usize) -> Self {
        let extra_bits = value.max(1).ilog2().saturating_sub(fineness) as usize;
        let code = first_code + (extra_bits << fineness) + (value >> extra_bits);
        Self {
            code,
            extra: value & ((1 << extra_bits) - 1),
            extra_bits,
        }
    }

    /// A token's symbol among bytes and lengths, and among distances.
    fn of(token: &Token) -> (Self, Option<Self>) {
        match *token {
            Token::Byte(byte) => (Self::plain(byte.into()), None),
            Token::Repeat { length, distance } => (
                if length == 258 {
                    Self::plain(285)
                } else {
                    Self::ranged(length - 3, 2, 257)
                },
                Some(Self::ranged(distance - 1, 1, 0)),
            ),
        }
    }
}

/// How often each code comes, and all their extra bits.
fn tally(symbols: impl Iterator<Item = Symbol>, codes: usize) -> (Vec<usize>, usize) {
    let (mut counts, mut extra_bits) = (vec![0; codes], 0);
    for symbol in symbols {
        counts[symbol.code] += 1;
        extra_bits += symbol.extra_bits;
    }
    (counts, extra_bits)
}

/// Code lengths, with their runs shortened.
fn run_lengths(lengths: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(u8::eq) {
        let (length, mut left) = (Symbol::plain(run[0].into()), run.len());
        // Each way of repeating: its code, its extra bits, and the least and most that it covers.
        let mut ways = &[(18, 7, 11, 138), (17, 3, 3, 10)][..];
        if run[0] > 0 {
            symbols.push(length);
            (left, ways) = (left - 1, &[(16, 2, 3, 6)]);
        }
        for &(code, extra_bits, least, most) in ways {
            while left >= least {
                symbols.push(Symbol {
                    code,
                    extra: left.min(most) - least,
                    extra_bits,
                });
                left -= left.min(most);
            }
        }
        symbols.extend(std::iter::repeat_n(length, left));
    }
    symbols
}

#[derive(Default)]
pub(super) struct Writer {
    pub bytes: Vec<u8>,
    /// The bits still free in the last byte.
    free: usize,
}

impl Writer {
    fn bits(&mut self, value: usize, count: usize) {
        for position in 0..count {
            if self.free == 0 {
                self.bytes.push(0);
                self.free = 8;
            }
            let last = self.bytes.len() - 1;
            self.bytes[last] |= ((value >> position & 1) as u8) << (8 - self.free);
            self.free -= 1;
        }
    }

    fn symbol(&mut self, code: &Code, symbol: Symbol) {
        self.bits(
            code.bits[symbol.code].into(),
            code.lengths[symbol.code].into(),
        );
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub fn stored(&mut self, raw: &[u8], last: bool) {
        self.bits(last.into(), 3);
        self.free = 0;
        self.bits(raw.len(), 16);
        self.bits(!raw.len(), 16);
        self.bytes.extend(raw);
    }

    pub fn block(&mut self, tokens: &[Token], raw: Option<&[u8]>) {
        let symbols = || {
            tokens
                .iter()
                .map(Symbol::of)
                .chain([(Symbol::plain(END_OF_BLOCK), None)])
        };
        let (literals, length_bits) = tally(symbols().map(|pair| pair.0), 288);
        let (mut distances, distance_bits) = tally(symbols().filter_map(|pair| pair.1), 30);
        if distances.iter().all(|count| *count == 0) {
            distances[0] = 1;
        }
        let cost = |codes: &[Code; 2]| {
            3 + codes[0].cost(&literals) + codes[1].cost(&distances) + length_bits + distance_bits
        };

        let fixed = [
            [&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat(),
            vec![5; 30],
        ]
        .map(Code::new);
        let own = [Code::best(&literals, 15), Code::best(&distances, 15)];
        let runs = run_lengths(&[own[0].used(), own[1].used()].concat());
        let (run_counts, run_bits) = tally(runs.iter().copied(), 19);
        let run_code = Code::best(&run_counts, 7);
        let listed = LENGTH_CODE_ORDER
            .iter()
            .rposition(|code| run_counts[*code] > 0)
            .unwrap_or(0)
            .max(3)
            + 1;
        let own_cost = cost(&own) + 14 + 3 * listed + run_code.cost(&run_counts) + run_bits;

        let fits =
            |raw: &&[u8]| raw.len() <= 0xffff && (raw.len() + 5) * 8 < own_cost.min(cost(&fixed));
        let codes = if let Some(raw) = raw.filter(fits) {
            return self.stored(raw, false);
        } else if own_cost < cost(&fixed) {
            self.bits(0b100, 3);
            self.bits(own[0].used().len() - 257, 5);
            self.bits(own[1].used().len() - 1, 5);
            self.bits(listed - 4, 4);
            for code in &LENGTH_CODE_ORDER[..listed] {
                self.bits(run_code.lengths[*code].into(), 3);
            }
            runs.into_iter().for_each(|run| self.symbol(&run_code, run));
            own
        } else {
            self.bits(0b010, 3);
            fixed
        };
        for (first, distance) in symbols() {
            self.symbol(&codes[0], first);
            distance
                .into_iter()
                .for_each(|distance| self.symbol(&codes[1], distance));
        }
    }
}
