//! Prefix codes.

pub(super) struct Code {
    /// By symbol. An unused one has length 0.
    pub lengths: Vec<u8>,
    /// Reversed, since a code is written from its highest bit.
    pub bits: Vec<u16>,
}

impl Code {
    /// The canonical code with these lengths.
    pub fn new(lengths: Vec<u8>) -> Self {
        let (mut bits, mut next) = (vec![0; lengths.len()], 0u32);
        for length in 1..=15 {
            for symbol in (0..lengths.len()).filter(|symbol| lengths[*symbol] == length) {
                bits[symbol] = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
            next <<= 1;
        }
        Self { lengths, bits }
    }

    /// The best code with no word longer than `longest`, by package-merge. A package wins a tie.
    pub fn best(counts: &[usize], longest: usize) -> Self {
        let mut symbols: Vec<usize> = (0..counts.len())
            .filter(|symbol| counts[*symbol] > 0)
            .collect();
        symbols.sort_by_key(|symbol| counts[*symbol]);
        let mut lengths = vec![0; counts.len()];
        if let [only] = symbols[..] {
            lengths[only] = 1;
            return Self::new(lengths);
        }
        // Each row holds weights, and whether each is that of a symbol or of a package.
        let mut rows: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest.min(symbols.len().saturating_sub(1)) {
            let pairs = rows.last().into_iter().flat_map(|row| row.chunks_exact(2));
            let packages = pairs.map(|pair| (pair[0].0 + pair[1].0, false));
            let mut row: Vec<_> = packages
                .chain(symbols.iter().map(|symbol| (counts[*symbol], true)))
                .collect();
            row.sort_unstable();
            rows.push(row);
        }
        let mut taken = 2 * symbols.len().saturating_sub(1);
        for row in rows.iter().rev() {
            let leaves = row[..taken]
                .iter()
                .filter(|(_, is_symbol)| *is_symbol)
                .count();
            symbols[..leaves]
                .iter()
                .for_each(|symbol| lengths[*symbol] += 1);
            taken = 2 * (taken - leaves);
        }
        Self::new(lengths)
    }

    /// The bits that these counts of symbols take.
    pub fn cost(&self, counts: &[usize]) -> usize {
        counts
            .iter()
            .zip(&self.lengths)
            .map(|(count, length)| count * usize::from(*length))
            .sum()
    }

    /// The lengths up to the last symbol in use.
    pub fn used(&self) -> &[u8] {
        let last = self.lengths.iter().rposition(|length| *length > 0);
        &self.lengths[..last.map_or(0, |last| last + 1)]
    }
}
