//! File names that are not UTF-8.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use brownian::io;
use brownian::video::{Sources, short_name};

use super::map_sources;
use crate::support::street;

/// Two Latin-1 names, and the valid names that lossy conversions and common escapes turn them into.
const NAMES: [&[u8]; 5] =
    [b"caf\xe8.png", b"caf\xe9.png", "caf\u{fffd}.png".as_bytes(), b"caf%E9.png", b"caf\\xe9.png"];

fn to_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

#[test]
fn picture_frame_non_utf8_names_give_distinct_sources() {
    let directory = tempfile::tempdir().unwrap();
    for name in NAMES {
        io::save_png(directory.path().join(to_path(name)), &street(8, 8)).unwrap();
    }
    let sources = Sources::new([&directory], &mut ());
    let names = map_sources(&sources, |picture| Ok(picture.frame(Vec::new()).source));
    assert_eq!(HashSet::<String>::from_iter(names).len(), NAMES.len());
}

#[test]
fn short_name_non_utf8_names_are_distinct() {
    assert_eq!(HashSet::from(NAMES.map(|name| short_name(to_path(name)))).len(), NAMES.len());
}

#[test]
fn encode_path_valid_utf8_is_unchanged() {
    for name in ["café.png", "a\\xe9/%E9.png", "\u{fffd}E9.png"] {
        assert_eq!(io::encode_path(name), name);
    }
}

#[test]
fn decode_path_inverts_encode_path() {
    let parts: [&[u8]; 8] =
        [b"a", b"41", b"/", b"\\", b"\xe9", b"\xef\xbf", "é".as_bytes(), "\u{fffd}".as_bytes()];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let part_count = random.usize(1..7);
        let bytes = Vec::from_iter((0..part_count).map(|_| parts[random.usize(..8)])).concat();
        let decoded = io::decode_path(&io::encode_path(to_path(&bytes)));
        assert_eq!(decoded.as_os_str().as_bytes(), bytes);
    }
}

#[test]
fn decode_path_existing_literal_name_is_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("caf\u{fffd}E9.png");
    std::fs::write(&path, "").unwrap();
    assert_eq!(io::decode_path(&io::encode_path(&path)), path);
}
