fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=tfplugin.proto");
    tonic_prost_build::configure()
        .btree_map(".")
        .bytes(".")
        .compile_fds(protox::compile(["tfplugin.proto"], ["."])?)?;
    Ok(())
}
