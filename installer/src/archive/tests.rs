use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::MetadataExt;

use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use super::*;

/// Entries of a kind, a name, and content or a target. Names are written unchecked.
fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, name, text) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(0o4755);
        let content = if kind.is_file() { text } else { "" };
        if !kind.is_file() {
            header.set_link_name_literal(text).unwrap();
        }
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip_of(name: &str, content: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, SimpleFileOptions::default()).unwrap();
    zip.write_all(content.as_bytes()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Unpacks into `out`, with a limit of 16 KiB, and checks that nothing appears beside that.
fn unpacked(bytes: &[u8]) -> Result<TempDir> {
    let root = TempDir::new().unwrap();
    let archive = root.path().join("archive");
    fs::write(&archive, bytes).unwrap();
    let file = File::open(archive).unwrap();
    let result = unpack_within(file, &root.path().join("out"), 16 << 10);
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
    result.map(|()| root)
}

#[test]
fn every_format_is_told_from_its_content() {
    let tar = tar_of(&[(EntryType::Regular, "./a/main.tf", "text")]);
    let mut bz2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bz2.write_all(&tar).unwrap();
    let xz = hex::decode(XZ).unwrap();
    let zips = ["a/main.tf", r"a\main.tf"].map(|name| zip_of(name, "text"));
    for bytes in [gzip(&tar), bz2.finish().unwrap(), xz, tar]
        .iter()
        .chain(&zips)
    {
        let root = unpacked(bytes).unwrap();
        assert_eq!(
            fs::read(root.path().join("out/a/main.tf")).unwrap(),
            b"text"
        );
    }
}

#[test]
fn inner_links_and_the_right_to_run_are_kept() {
    let root = unpacked(&tar_of(&[
        (EntryType::Symlink, "b/soft", "../run"),
        (EntryType::Regular, "run", "text"),
        (EntryType::Link, "hard", "run"),
    ]))
    .unwrap();
    for name in ["out/b/soft", "out/hard"] {
        let path = root.path().join(name);
        assert_eq!(fs::read(&path).unwrap(), b"text");
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o7100, 0o100);
    }
}

#[test]
fn nothing_leads_outside_the_folder() {
    use EntryType::{Fifo, Link, Regular, Symlink};
    for bytes in [
        zip_of("../beside", "x"),
        zip_of(r"..\beside", "x"),
        tar_of(&[(Regular, "a/../../beside", "x")]),
        tar_of(&[(Symlink, "up", ".."), (Regular, "up/beside", "x")]),
        tar_of(&[(Symlink, "up", "."), (Symlink, "up/beside", "..")]),
        tar_of(&[(Symlink, "here", "."), (Symlink, "up", "here/..")]),
        tar_of(&[(Symlink, "root", "/")]),
        tar_of(&[(Link, "copy", "../archive")]),
        tar_of(&[(Fifo, "pipe", "x")]),
    ] {
        assert_eq!(unpacked(&bytes).unwrap_err().code, "unsafe_archive");
    }
}

#[test]
fn what_inflates_past_the_limit_is_refused() {
    let big = "x".repeat(17 << 10);
    let padded = [tar_of(&[(EntryType::Regular, "a", "")]), vec![0; 17 << 10]].concat();
    for bytes in [
        zip_of("big", &big),
        gzip(&tar_of(&[(EntryType::Regular, "big", &big)])),
        gzip(&padded),
    ] {
        assert_eq!(unpacked(&bytes).unwrap_err().code, "archive_too_large");
    }
}

#[test]
fn a_cut_archive_is_refused() {
    let tar = tar_of(&[(EntryType::Regular, "main.tf", "text")]);
    let (gz, zip) = (gzip(&tar), zip_of("main.tf", "text"));
    for bytes in [
        &gz[..gz.len() - 4],
        &zip[..zip.len() - 30],
        &tar[..514],
        b"<html>",
        b"",
    ] {
        assert_eq!(unpacked(bytes).unwrap_err().code, "bad_archive");
    }
}

/// `a/main.tf`, holding `text`, as a tar.xz. We are built without an encoder for that.
const XZ: &str = "\
    fd377a585a000004e6d6b446020021010c0000008f98419ce007ff00445d00308bc9a65412e12fe4e256d4d94079\
    7ba1a7e67dd828c7a779ef4d20ef92a9eca412018676f1843e47d49cc0e7c2384fd7bde62ecf4b725e6b354119ce\
    97f8b7d81000000020bddc3dab6c373100016080100000008a3c5e2ab1c467fb020000000004595a";
