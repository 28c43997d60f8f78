//! Hashes and UUIDs.

use purlin_model::value::{Type, Value};
use uuid::{Builder, Uuid};

use super::{Function, Invocation, Parameter, base64, files};
use crate::eval::pending;
use crate::fault::{Fault, Outcome};
use crate::files::Hash::{self, Md5, Sha1, Sha256, Sha512};

const BCRYPT_DEFAULT_COST: i64 = 10;
/// Each step doubles the time, which is several seconds here and days at bcrypt's own limit.
const BCRYPT_HIGHEST_COST: i64 = 16;

pub(super) fn functions() -> Vec<Function> {
    let text = |name, body| Function::on_text(name, ["string"], body);
    let file = |name, body| Function::on_text(name, ["path"], body);
    vec![
        text("md5", |call| Ok(hex::encode(of_text(call, Md5)?).into())),
        text("sha1", |call| Ok(hex::encode(of_text(call, Sha1)?).into())),
        text("sha256", |call| {
            Ok(hex::encode(of_text(call, Sha256)?).into())
        }),
        text("sha512", |call| {
            Ok(hex::encode(of_text(call, Sha512)?).into())
        }),
        text("base64sha256", |call| {
            base64::encode(call, &of_text(call, Sha256)?)
        }),
        text("base64sha512", |call| {
            base64::encode(call, &of_text(call, Sha512)?)
        }),
        file(
            "filemd5",
            |call| Ok(hex::encode(of_file(call, Md5)?).into()),
        ),
        file("filesha1", |call| {
            Ok(hex::encode(of_file(call, Sha1)?).into())
        }),
        file("filesha256", |call| {
            Ok(hex::encode(of_file(call, Sha256)?).into())
        }),
        file("filesha512", |call| {
            Ok(hex::encode(of_file(call, Sha512)?).into())
        }),
        file("filebase64sha256", |call| {
            base64::encode(call, &of_file(call, Sha256)?)
        }),
        file("filebase64sha512", |call| {
            base64::encode(call, &of_file(call, Sha512)?)
        }),
        Function::new(
            "bcrypt",
            [Parameter::text("string"), Parameter::number("cost")],
            Type::String,
            bcrypt,
        )
        .between(1, 2),
        Function::on_text("uuid", [], |call| {
            let uuid =
                random_bytes(call).map(|bytes| Builder::from_random_bytes(bytes).into_uuid());
            Ok(uuid.map_or_else(|| pending(Type::String), |uuid| uuid.to_string().into()))
        }),
        Function::on_text("uuidv5", ["namespace", "name"], named_uuid),
    ]
}

fn digest(hash: Hash, bytes: &[u8]) -> Vec<u8> {
    hash.of(bytes).expect("reading from memory cannot fail")
}

fn first_half(hash: Hash, parts: [&[u8]; 2]) -> [u8; 16] {
    *digest(hash, &parts.concat())
        .first_chunk()
        .expect("a digest has at least 16 bytes")
}

fn of_text(call: &Invocation, hash: Hash) -> Outcome<Vec<u8>> {
    Ok(digest(hash, call.text(0)?.as_bytes()))
}

fn of_file(call: &Invocation, hash: Hash) -> Outcome<Vec<u8>> {
    let digest = call.files().digest(&files::path(call)?, hash);
    digest.map_err(|error| files::unreadable(call, &error))
}

/// Nothing before apply. Then, bytes that differ for each call and instance, and stay the same
/// however often that is evaluated.
fn random_bytes(call: &Invocation) -> Option<[u8; 16]> {
    let seed = call.scope.surroundings()?.applying.as_ref()?.seed;
    Some(first_half(
        Sha256,
        [seed.as_bytes(), call.scope.site(call.span).as_bytes()],
    ))
}

fn bcrypt(call: &Invocation) -> Outcome<Value> {
    let password = call.text(0)?;
    let cost = match call.arguments.get(1).map(|_| call.whole(1)).transpose()? {
        None | Some(..4) => BCRYPT_DEFAULT_COST,
        Some(cost @ ..=BCRYPT_HIGHEST_COST) => cost,
        Some(32..) => return Err(call.bad(1, "the cost must be at most 31")),
        Some(_) => {
            let what = format!("a bcrypt cost above {BCRYPT_HIGHEST_COST}");
            return Err(Fault::unsupported(call.span, what).into());
        }
    };
    if password.len() > 72 {
        return Err(call.bad(0, "it is longer than 72 bytes"));
    }
    let Some(salt) = random_bytes(call) else {
        return Ok(pending(Type::String));
    };
    let hash = bcrypt::hash_with_salt(password, cost as u32, salt);
    let hash = hash.map_err(|_| call.fail("the string cannot be hashed"))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn named_uuid(call: &Invocation) -> Outcome<Value> {
    let namespace = match call.text(0)? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::try_parse(other)
            .map_err(|_| call.bad(0, "it must be a UUID, or dns, url, oid or x500"))?,
    };
    let bytes = first_half(Sha1, [namespace.as_bytes(), call.text(1)?.as_bytes()]);
    Ok(Builder::from_sha1_bytes(bytes)
        .into_uuid()
        .to_string()
        .into())
}
