//! Generates the messages and services with `protox`, so that building needs no `protoc`.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::PathBuf;

use prost::Message;
use protox::prost_reflect::DescriptorPool;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=purlin");
    let files = ["purlin/v1/provider.proto", "purlin/v1/engine.proto"];
    let descriptors = protox::compile(files, ["."])?;
    let out_dir = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let pool = DescriptorPool::from_file_descriptor_set(descriptors.clone())?;
    std::fs::write(out_dir.join("layouts.rs"), layouts(&pool))?;
    tonic_prost_build::configure()
        .btree_map(".")
        .codec_path("crate::codec::BoundedCodec")
        .compile_fds(descriptors)?;
    Ok(())
}

/// The code that tells `codec.rs` which fields hold messages.
fn layouts(pool: &DescriptorPool) -> String {
    let positions: BTreeMap<String, usize> = pool
        .all_messages()
        .enumerate()
        .map(|(position, message)| (message.full_name().to_owned(), position))
        .collect();

    let mut code = String::from("static LAYOUTS: &[&[(u32, usize)]] = &[\n");
    for message in pool.all_messages() {
        let fields: Vec<(u32, usize)> = message
            .fields()
            .filter_map(|field| {
                let position = positions[field.kind().as_message()?.full_name()];
                Some((field.number(), position))
            })
            .collect();
        code += &format!("    &{fields:?},\n");
    }
    code += "];\n";

    let mut sent = BTreeSet::new();
    for service in pool.services() {
        for message in service.methods().flat_map(|m| [m.input(), m.output()]) {
            sent.insert((message.name().to_owned(), positions[message.full_name()]));
        }
    }
    for (name, position) in sent {
        code +=
            &format!("impl Root for crate::v1::{name} {{ const LAYOUT: usize = {position}; }}\n");
    }
    code
}
