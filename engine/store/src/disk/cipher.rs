//! Authenticated encryption of one record, with XChaCha20-Poly1305.
//!
//! `ring` lacks the long nonce, but is several times as quick as the crates that have it on records
//! as short as a row. So the start of the nonce derives its key, which is all that the X stands for.

use chacha20::{R20, hchacha};
use purlin_model::Diagnostic;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use zeroize::Zeroizing;

const NONCE_SIZE: usize = 24;
const TAG_SIZE: usize = 16;

pub struct Cipher(Zeroizing<[u8; 32]>);

impl Cipher {
    pub fn new(key: &[u8; 32]) -> Self {
        Self(Zeroizing::new(*key))
    }

    /// The result opens only under the same `place`, so records cannot be swapped.
    pub fn seal(&self, place: &[u8], plain: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        self.seal_with(&*random()?, place, plain)
    }

    /// As [`Self::seal`] for each record that has bytes, with one request for all their nonces.
    pub fn seal_all(&self, records: &mut [(Vec<u8>, Option<Vec<u8>>)]) -> Result<(), Diagnostic> {
        let mut nonces = vec![[0; NONCE_SIZE]; records.len()];
        fill_at_random(nonces.as_flattened_mut())?;
        for ((place, bytes), nonce) in records.iter_mut().zip(&nonces) {
            if let Some(bytes) = bytes {
                *bytes = self.seal_with(nonce, place, bytes)?;
            }
        }
        Ok(())
    }

    fn seal_with(
        &self,
        nonce: &[u8; NONCE_SIZE],
        place: &[u8],
        plain: &[u8],
    ) -> Result<Vec<u8>, Diagnostic> {
        let mut sealed = Vec::with_capacity(NONCE_SIZE + plain.len() + TAG_SIZE);
        sealed.extend_from_slice(nonce);
        sealed.extend_from_slice(plain);
        let (key, nonce) = self.derive(nonce);
        let tag =
            key.seal_in_place_separate_tag(nonce, Aad::from(place), &mut sealed[NONCE_SIZE..]);
        let tag = tag.map_err(|_| crate::error::misuse("a record is too large to encrypt"))?;
        sealed.extend_from_slice(tag.as_ref());
        Ok(sealed)
    }

    pub fn open(&self, place: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk()?;
        let (key, nonce) = self.derive(nonce);
        let mut plain = rest.to_vec();
        let length = (key
            .open_in_place(nonce, Aad::from(place), &mut plain)
            .ok()?)
        .len();
        plain.truncate(length);
        Some(plain)
    }

    fn derive(&self, nonce: &[u8; NONCE_SIZE]) -> (LessSafeKey, Nonce) {
        let (mut start, mut rest) = ([0; 16], [0; 12]);
        start.copy_from_slice(&nonce[..16]);
        rest[4..].copy_from_slice(&nonce[16..]);
        let key = Zeroizing::new(hchacha::<R20>((&*self.0).into(), &start.into()).0);
        let key = UnboundKey::new(&CHACHA20_POLY1305, &*key).expect("it takes a key of 32 bytes");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key(rest))
    }
}

pub fn random<const N: usize>() -> Result<Zeroizing<[u8; N]>, Diagnostic> {
    let mut bytes = Zeroizing::new([0; N]);
    fill_at_random(&mut *bytes)?;
    Ok(bytes)
}

fn fill_at_random(bytes: &mut [u8]) -> Result<(), Diagnostic> {
    getrandom::fill(bytes).map_err(|error| {
        Diagnostic::error("store_io_failed", "the system gave no random bytes")
            .with_detail(error.to_string())
            .with_help("Allow the getrandom system call, or access to /dev/urandom.")
    })
}

#[cfg(test)]
mod tests {
    use chacha20poly1305::aead::{Aead, Payload};
    use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

    use super::*;

    #[test]
    fn a_record_is_sealed_as_another_implementation_seals_it() {
        let key = std::array::from_fn(|at| 3 * at as u8);
        let nonce = std::array::from_fn(|at| 200 - at as u8);
        let (ours, theirs) = (Cipher::new(&key), XChaCha20Poly1305::new(&key.into()));
        for length in [0, 1, 63, 64, 65, 5000] {
            let (msg, aad) = (&vec![b'x'; length][..], &b"here"[..]);
            let expected = theirs.encrypt(&nonce.into(), Payload { msg, aad }).unwrap();
            let sealed = ours.seal_with(&nonce, aad, msg).unwrap();
            assert_eq!(sealed, [&nonce[..], &expected].concat());
            assert_eq!(ours.open(aad, &sealed).unwrap(), msg);
            assert_eq!(ours.open(b"elsewhere", &sealed), None);
            assert_eq!(ours.open(aad, &sealed[..sealed.len() - 1]), None);
        }
    }
}
