//! Checks a detached OpenPGP signature.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, Timestamp};

/// Of keys, and of signatures. Each pair costs a pass over the document.
const MAX_CANDIDATES: usize = 32;

pub(super) struct Signer {
    /// The primary key's id, in hex.
    pub key: String,
    /// The key, the subkey or the signature.
    pub has_expired: bool,
}

/// Which of the armoured keys signed the document. One that has not expired is preferred.
pub(super) fn signer(
    document: &[u8],
    signatures: &[u8],
    keys: &[&str],
) -> Result<Signer, &'static str> {
    let signatures = read::<DetachedSignature>(signatures);
    let keys = (keys.iter()).flat_map(|key| read::<SignedPublicKey>(key.trim().as_bytes()));
    let keys = Vec::from_iter(keys.take(MAX_CANDIDATES));
    if signatures.is_empty() {
        return Err("it is not an OpenPGP signature");
    } else if keys.is_empty() {
        return Err("none of the registry's keys can be read");
    }
    let mut signers = Vec::new();
    for DetachedSignature { signature } in &signatures {
        for key in &keys {
            signers.extend(signed(document, signature, key)?);
        }
    }
    (signers.into_iter().min_by_key(|signer| signer.has_expired))
        .ok_or("none of the registry's keys has signed this checksum list")
}

/// As many as can be read.
fn read<T: Deserializable>(content: &[u8]) -> Vec<T> {
    let found = T::from_reader_many(content).into_iter();
    let found = found.flat_map(|(each, _)| each.take(MAX_CANDIDATES));
    found.flatten().collect()
}

fn signed(
    document: &[u8],
    signature: &Signature,
    key: &SignedPublicKey,
) -> Result<Option<Signer>, &'static str> {
    let primary = &key.primary_key;
    let subkey = key.public_subkeys.iter().find(|subkey| {
        signature.verify(&subkey.key, document).is_ok() && subkey.verify_bindings(primary).is_ok()
    });
    if subkey.is_none() && signature.verify(primary, document).is_err() {
        return Ok(None);
    }
    let revokes = |each: &Signature| each.typ() == Some(SignatureType::SubkeyRevocation);
    let revocations = &key.details.revocation_signatures;
    if (revocations.iter()).any(|each| each.verify_key(primary).is_ok())
        || subkey.is_some_and(|subkey| subkey.signatures.iter().any(revokes))
    {
        return Err("its key has been revoked");
    } else if signature.hash_alg() == Some(HashAlgorithm::Md5) {
        return Err("it rests on MD5, which can be forged");
    }
    let subkey_has_expired = |subkey: &SignedPublicSubKey| {
        has_lapsed(subkey.key.created_at(), lifetime(subkey.signatures.iter()))
    };
    let signed_at = signature.created().unwrap_or(primary.created_at());
    Ok(Some(Signer {
        key: hex::encode_upper(primary.legacy_key_id()),
        has_expired: has_lapsed(primary.created_at(), lifetime(self_signatures(key)))
            || subkey.is_some_and(subkey_has_expired)
            || has_lapsed(signed_at, signature.signature_expiration_time()),
    }))
}

fn self_signatures(key: &SignedPublicKey) -> impl Iterator<Item = &Signature> {
    let primary = &key.primary_key;
    let of_users = key.details.users.iter().flat_map(move |user| {
        (user.signatures.iter())
            .filter(move |each| (each.verify_certification(primary, Tag::UserId, &user.id)).is_ok())
    });
    let direct = key.details.direct_signatures.iter();
    of_users.chain(direct.filter(move |each| each.verify_key(primary).is_ok()))
}

/// A key's owner changes its lifetime by signing it again.
fn lifetime<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<ExpirationDuration> {
    let latest = signatures.max_by_key(|each| each.created().map(Timestamp::as_secs));
    latest?.key_expiration_time()
}

fn has_lapsed(start: Timestamp, lifetime: Option<ExpirationDuration>) -> bool {
    (lifetime.and_then(ExpirationDuration::as_secs))
        .is_some_and(|seconds| start.as_secs().saturating_add(seconds) < Timestamp::now().as_secs())
}
