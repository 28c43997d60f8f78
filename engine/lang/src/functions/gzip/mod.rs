//! gzip. Many streams decompress to the same text, and `base64gzip` must give the very one that
//! OpenTofu gives: it usually fills an argument whose change replaces a machine. No crate does,
//! so the compressor here makes the same choices as Go's, at its default level.

mod blocks;
mod huffman;
mod matches;

use std::io::Read;

use flate2::Crc;
use flate2::read::MultiGzDecoder;
use purlin_model::value::Value;

use super::{Function, Invocation, base64};
use crate::fault::Outcome;
use crate::limits::MAX_STRING_BYTES;

/// No name, no time, and an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::on_text("base64gunzip", ["string"], decompress),
        Function::on_text("base64gzip", ["string"], |call| {
            base64::encode(call, &compress(call.text(0)?.as_bytes()))
        }),
    ]
}

fn decompress(call: &Invocation) -> Outcome<Value> {
    let (compressed, mut bytes) = (base64::argument(call, 0)?, Vec::new());
    let mut decoder = MultiGzDecoder::new(&compressed[..]).take(MAX_STRING_BYTES as u64 + 1);
    decoder
        .read_to_end(&mut bytes)
        .map_err(|_| call.bad(0, "it does not hold gzip data"))?;
    call.room_for(bytes.len())?;
    call.utf8(&bytes)
}

fn compress(input: &[u8]) -> Vec<u8> {
    let mut writer = blocks::Writer::default();
    matches::split_into_blocks(input, |tokens, raw| writer.block(tokens, raw));
    // OpenTofu flushes, then closes, and each leaves an empty block.
    writer.stored(&[], false);
    writer.stored(&[], true);
    let mut checksum = Crc::new();
    checksum.update(input);
    let trailer = [checksum.sum(), input.len() as u32].map(u32::to_le_bytes);
    [&HEADER[..], &writer.bytes, trailer.as_flattened()].concat()
}
