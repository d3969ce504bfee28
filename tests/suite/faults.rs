//! Full disks, kills, and names that would cost the user a file.
#![cfg(all(unix, feature = "cli"))]

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::command_line::{folder, run};
use crate::pipes::Running;
use crate::support::{assert_mentions, street};
use crate::video::y4m;

/// Runs a script in which `$0` is the command, and gives its exit code and stderr.
fn shell(folder: &TempDir, script: &str) -> (i32, String) {
    let mut shell = Command::new("sh");
    shell.current_dir(folder).args(["-c", script, env!("CARGO_BIN_EXE_brownian")]);
    let output = shell.stdout(Stdio::null()).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn names(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn a_write_that_fails_names_its_file_and_leaves_the_old_one() {
    let folder = folder();
    run(&folder, "describe small.png --stride 64 --out a.npy", 0);
    for (line, out) in [
        ("describe small.png --stride 64 --out", "old"),
        ("distance a.npy a.npy --out", "old"),
        ("integrals small.png --layers r --out", "old"),
        ("layers small.png --layers r --out", "old.png"),
        ("detect small.png --out", "old"),
        ("reid index small.png --method colour --out", "old"),
    ] {
        fs::write(folder.path().join(out), "old").unwrap();
        let before = names(&folder);
        // A limit on the size of files stands in for a disk that fills.
        let (code, stderr) =
            shell(&folder, &format!(r#"trap '' XFSZ; ulimit -f 0; "$0" {line} {out} --overwrite"#));
        assert_eq!(code, 1, "{line}: {stderr}");
        assert_mentions(stderr, &[out, "too large"]);
        assert_eq!(fs::read(folder.path().join(out)).unwrap(), b"old", "{line}");
        let added = Vec::from_iter(names(&folder).into_iter().filter(|it| !before.contains(it)));
        assert!(added.is_empty(), "{line} left {added:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_under_stdout_is_a_failure() {
    let folder = folder();
    for line in ["detect small.png", "devices", "weights people-linear", "completions bash"] {
        let (code, stderr) = shell(&folder, &format!(r#""$0" {line} >/dev/full"#));
        assert_eq!(code, 1, "{line}");
        assert_mentions(stderr, &["No space left"]);
    }
}

#[test]
fn a_signal_in_the_middle_of_a_write_leaves_the_old_file() {
    for (name, number) in [("TERM", 15), ("KILL", 9)] {
        let folder = folder();
        fs::write(folder.path().join("old"), "old").unwrap();
        let mut command =
            Running::start(&folder, "detect - --format jsonl --out old --overwrite --threads 1");
        // More frames than the pipe and the command can hold, so some have been written by now.
        command.send(&y4m(&street(200, 60), 12));
        assert_eq!(command.signal(name).signal(), Some(number));
        assert_eq!(fs::read(folder.path().join("old")).unwrap(), b"old");
        let mut left = names(&folder);
        left.retain(|name| cfg!(target_os = "linux") || !name.ends_with(".part"));
        assert_eq!(left, ["old", "small.png", "street.png"]);
    }
}

#[test]
fn pictures_that_a_closed_stdout_cuts_short_are_not_passed_off_as_whole() {
    let folder = folder();
    let mut command = Running::start(&folder, "detect small.png - --draw drawn");
    command.0.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let (code, stderr) = command.end();
    assert_eq!(code, 1);
    assert_mentions(stderr, &["drawn", "may lack pictures"]);
}

#[test]
fn no_name_for_an_output_costs_an_input_or_another_output() {
    let folder = folder();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("clip"), y4m(&street(8, 8), 1)).unwrap();
    std::os::unix::fs::symlink("clip", path("link")).unwrap();
    brownian::detect::Model::people_linear().save(path("model")).unwrap();
    let contents = || Vec::from_iter(names(&folder).iter().map(|it| fs::read(path(it)).unwrap()));
    let before = contents();
    for (line, code, mention) in [
        ("detect clip --out link", 1, "overwrite an input"),
        ("detect - --out clip <clip", 1, "overwrite an input"),
        ("detect clip --out /dev/stdout >>clip", 1, "overwrite an input"),
        ("detect . --out street.png", 1, "overwrite an input"),
        ("detect --out *.png", 2, "--draw"),
        ("describe --out *.png", 2, "picture's name"),
        ("detect clip --out other.MP4", 2, "video's name"),
        ("detect clip --out grid.NPY", 2, "array's name"),
        ("detect clip --out -", 2, "/dev/stdout"),
        ("detect clip --out model", 2, "it holds a detector"),
        ("reid index small.png --out model", 2, "it holds a detector"),
        ("layers small.png --out model", 2, "it holds a detector"),
        ("weights people-linear --plot model", 2, "it holds a detector"),
        ("layers --out *.png", 2, "did not draw"),
        ("detect clip --draw a --crops ../${PWD##*/}/a", 2, "a folder each"),
        ("detect clip --draw a --crops ./a/", 2, "a folder each"),
        ("detect clip --crops a --out a/crops.jsonl", 2, "list of crops"),
        ("detect clip --out new/", 1, "not a folder's"),
    ] {
        let (found, stderr) = shell(&folder, &format!(r#""$0" {line}"#));
        assert_eq!(found, code, "{line}: {stderr}");
        assert_mentions(stderr, &[mention]);
        assert!(contents() == before, "{line}");
    }
    run(&folder, "detect clip --draw new --out new/boxes.txt", 0);
}

/// Each file is all holes but for its start. The command may map no more than 200 MB of data.
#[cfg(target_os = "linux")]
#[test]
fn files_past_a_limit_are_refused_without_being_read() {
    let folder = folder();
    let jpeg = {
        let mut jpeg = include_bytes!("../data/pictures/restarts.jpg").to_vec();
        let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        jpeg[frame + 5..][..4].copy_from_slice(&[0xea, 0x60, 0xea, 0x60]);
        jpeg
    };
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (9000, 9000, 250)}\n";
    let array = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let stamp = serde_json::json!({"kind": "detector", "version": 1}).to_string();
    let tensor =
        serde_json::json!({"dtype": "U8", "shape": [1 << 29], "data_offsets": [0, 1 << 29]});
    let header =
        serde_json::json!({"__metadata__": {"brownian": stamp}, "leaves": tensor}).to_string();
    let model = [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat();
    let rows = b"0,0,1,1\n".repeat(10_001_000);
    for (line, start, gibibytes, mention) in [
        ("detect large", &b"P5 60000 60000 255 "[..], 3, "268 megapixels"),
        ("detect large", &jpeg, 1, "268 megapixels"),
        ("detect large", &jpeg, 5, "limit of 4 GiB"),
        ("detect large", b"YUV4MPEG2 W60000 H60000\nFRAME\n", 6, "268 megapixels"),
        ("detect large", b"any other kind of file", 3, "not a JPEG"),
        ("describe large --out a", &array, 20, "limit of 16 GiB"),
        ("describe small.png --regions large --out a", &rows, 1, "10 million regions"),
        ("describe small.png --regions large --out a", b"x,y,w,h\n", 9, "limit of 8 GiB"),
        ("eval --boxes large", b"{", 9, "limit of 8 GiB"),
        ("detect small.png --model large", &model, 1, "limit of 256 MiB"),
    ] {
        let path = folder.path().join("large");
        fs::write(&path, start).unwrap();
        fs::File::options().write(true).open(path).unwrap().set_len(gibibytes << 30).unwrap();
        let script = format!(
            r#"unset RUST_MIN_STACK; ulimit -d 195000; "$0" {line} --backend cpu --threads 1"#
        );
        let (code, stderr) = shell(&folder, &script);
        assert_eq!(code, 1, "{line}: {stderr}");
        assert_mentions(stderr, &["large", mention]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn detect_batch_with_input_out_of_memory_writes_other_results() {
    let directory = folder();
    // A sparse file of 100 megapixels, whose 300 MB of RGB exceed the data limit.
    let header = "P5 10000 10000 255 ";
    let path = directory.path().join("large.pgm");
    fs::write(&path, header).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_len(header.len() as u64 + 100_000_000).unwrap();
    let script = r#"unset RUST_MIN_STACK; ulimit -d 260000; "$0" detect small.png large.pgm street.png \
        --format jsonl --out results --draw drawn --crops crops --backend cpu --threads 1"#;
    let (code, stderr) = shell(&directory, script);
    assert_eq!(code, 1, "{stderr}");
    assert_mentions(stderr, &["large.pgm", "out of memory"]);
    let results = fs::read_to_string(directory.path().join("results")).unwrap();
    let sources = results
        .lines()
        .map(|line| serde_json::from_str::<brownian::io::Frame>(line).unwrap().source);
    assert_eq!(Vec::from_iter(sources), ["small.png", "street.png"]);
}
