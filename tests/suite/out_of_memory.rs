//! Allocations that fail.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use brownian::io::save_npy;
use brownian::ndarray::Array3;

use crate::support::{SAMPLE, assert_mentions};

/// Runs the command with at most `limit_mib` MiB of writable memory.
fn run_with_memory_limit(directory: &Path, limit_mib: usize, arguments: &str) -> Output {
    let script = format!(
        r#"unset RUST_MIN_STACK; ulimit -c 0; ulimit -d {}; exec "$0" {arguments} --backend cpu --threads 1"#,
        limit_mib << 10
    );
    let mut shell = Command::new("sh");
    shell.current_dir(directory).args(["-c", &script, env!("CARGO_BIN_EXE_brownian")]);
    shell.output().unwrap()
}

/// Raises the limit until the command succeeds. Every run before that must report that `input` is out of memory.
fn raise_limit_until_success(
    directory: &Path,
    arguments: &str,
    input: &str,
    check_failure: impl Fn(),
) {
    for (failure_count, limit_mib) in (64..1024).step_by(16).enumerate() {
        let output = run_with_memory_limit(directory, limit_mib, arguments);
        if output.status.success() {
            assert!(failure_count >= 3, "{limit_mib} MiB is enough, so few allocations failed");
            return;
        }
        assert_eq!(output.status.code(), Some(1), "at {limit_mib} MiB: {output:?}");
        assert_mentions(String::from_utf8_lossy(&output.stderr), &[input, "out of memory"]);
        check_failure();
    }
    panic!("`{arguments}` fails at every limit");
}

#[test]
fn detect_batch_with_input_out_of_memory_keeps_other_results() {
    let directory = tempfile::tempdir().unwrap();
    let header = b"P5 6000 4000 255\n".as_slice();
    fs::write(directory.path().join("large.pgm"), [header, &vec![90; 6000 * 4000]].concat())
        .unwrap();
    fs::copy(SAMPLE, directory.path().join("small.png")).unwrap();
    let arguments = "detect large.pgm small.png --min-height 400 --format jsonl --out out.jsonl";
    raise_limit_until_success(directory.path(), arguments, "large.pgm", || {
        let results = directory.path().join("out.jsonl");
        assert_mentions(fs::read_to_string(&results).unwrap(), &["small.png"]);
        fs::remove_file(results).unwrap();
    });
}

#[test]
fn describe_of_converted_array_out_of_memory_returns_error() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("large.npy");
    save_npy(&path, Array3::<i16>::zeros((3000, 3000, 2)).view()).unwrap();
    let arguments = "describe large.npy --patch 8 --stride 512 --out out.npy";
    raise_limit_until_success(directory.path(), arguments, "large.npy", || {
        assert!(!directory.path().join("out.npy").exists());
    });
}
