//! `detect --live --out LOG`, restarted.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use brownian::video::Crops;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    ANNOTATIONS, DETECT, DETECT_FORMATS, assert_protected, create_workspace, read_text, write_file,
};
use crate::command_line::run;
use crate::support::{assert_mentions, street};
use crate::video::y4m;

fn format_live_command(format: &str) -> String {
    format!("{DETECT} --live --format {format} --out log")
}

/// Runs a live scan of one image in `format`, and returns the log.
fn run_live(directory: &TempDir, format: &str) -> String {
    run(directory, &format_live_command(format), 0);
    read_text(directory, "log")
}

fn parse_array(text: &str) -> Vec<Value> {
    serde_json::from_str(text).unwrap()
}

#[test]
fn restart_appends_lines_without_second_header() {
    for format in ["table", "jsonl", "mot"] {
        let directory = create_workspace();
        run_live(&directory, format);
        let expected = run(&directory, &format!("{DETECT} a.png --format {format}"), 0).stdout;
        let first_run = read_text(&directory, "log");
        let log = run_live(&directory, format);
        if format == "mot" {
            // Frame numbers restart.
            assert_eq!(log, first_run.repeat(2));
        } else {
            assert_eq!(log, expected);
        }
    }
}

#[test]
fn restart_after_kill_removes_only_truncated_line() {
    for format in ["table", "jsonl", "mot"] {
        let directory = create_workspace();
        let first_run = run_live(&directory, format);
        let expected = run_live(&directory, format);
        for padding in ["", "\0\0\0"] {
            write_file(
                &directory,
                "log",
                format!("{}{padding}", &expected[..first_run.len() + 15]),
            );
            let stderr = run(&directory, &format_live_command(format), 0).stderr;
            assert_eq!(read_text(&directory, "log"), expected);
            assert_mentions(stderr, &["log: removed a truncated last line"]);
        }
    }
}

#[test]
fn restart_keeps_complete_line_that_lacks_line_break() {
    let directory = create_workspace();
    let first_run = run_live(&directory, "jsonl");
    write_file(&directory, "log", first_run.trim_end());
    assert_eq!(run_live(&directory, "jsonl"), first_run.repeat(2));
}

#[test]
fn restart_extends_coco_array_wherever_it_was_truncated() {
    let directory = create_workspace();
    let format = "coco --ids ids.json";
    let first_run = run_live(&directory, format);
    let results = parse_array(&first_run);
    let first_result_end = first_run.find("},").unwrap() + 1;
    for (length, kept_count) in [
        (first_run.len(), results.len()),
        (first_run.len() - "\n]\n".len(), results.len()),
        (first_result_end + 20, 1),
        (first_result_end + 2, 1),
        (first_result_end + 1, 1),
        (first_result_end - 1, 0),
    ] {
        write_file(&directory, "log", &first_run[..length]);
        let expected = [&results[..kept_count], &results].concat();
        assert_eq!(parse_array(&run_live(&directory, format)), expected, "length {length}");
    }
}

#[test]
fn restart_with_no_readable_input_leaves_log_unchanged() {
    for format in DETECT_FORMATS {
        let directory = create_workspace();
        run_live(&directory, format);
        let command = format!("detect missing.png --live --format {format} --out log");
        assert_protected(&directory, &command, "log", 1);
    }
}

#[test]
fn restart_in_another_format_names_both_formats() {
    let directory = create_workspace();
    run_live(&directory, "jsonl");
    let stderr = assert_protected(&directory, &format_live_command("mot"), "log", 2);
    assert_mentions(stderr, &["--format mot", "--format jsonl", "--overwrite"]);
}

#[test]
fn live_run_onto_file_that_is_no_log_is_rejected() {
    let directory = create_workspace();
    let log_with_notes = run_live(&directory, "jsonl") + "the first is Ann";
    for content in [ANNOTATIONS, "my notes\n", &log_with_notes] {
        write_file(&directory, "log", content);
        assert_protected(&directory, &format_live_command("jsonl"), "log", 2);
    }
}

#[test]
fn live_run_with_overwrite_starts_new_log() {
    let directory = create_workspace();
    let expected = run_live(&directory, "jsonl");
    run(&directory, &(format_live_command("jsonl") + " --overwrite"), 0);
    assert_eq!(read_text(&directory, "log"), expected);
}

/// Scans `clip.y4m` through stdin, and asserts the exit code.
#[track_caller]
fn scan_stdin(directory: &TempDir, options: &str, exit_code: i32) {
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("brownian");
    command.current_dir(directory).args(["detect", "-"]).args(options.split(' '));
    command.pipe_stdin(directory.path().join("clip.y4m")).unwrap().assert().code(exit_code);
}

#[test]
fn run_without_live_replaces_its_own_results_for_a_pipe() {
    let directory = create_workspace();
    scan_stdin(&directory, "--format jsonl --out log", 0);
    scan_stdin(&directory, "--format jsonl --out log", 0);
    assert_eq!(read_text(&directory, "log").lines().count(), 2);
}

#[test]
fn run_without_live_keeps_restarted_log_of_a_pipe() {
    let directory = create_workspace();
    scan_stdin(&directory, "--live --format jsonl --out log", 0);
    scan_stdin(&directory, "--live --format jsonl --out log", 0);
    let expected = read_text(&directory, "log");
    assert_eq!(expected.matches(r#""frame":1,"#).count(), 2);
    scan_stdin(&directory, "--format jsonl --out log", 1);
    assert_eq!(read_text(&directory, "log"), expected);
}

#[test]
fn concurrent_runs_on_one_log_keep_all_lines() {
    let directory = create_workspace();
    let frame = y4m(&street(64, 48), 1);
    let mut first_run = Command::new(env!("CARGO_BIN_EXE_brownian"))
        .args("detect - --live --format jsonl --out log".split(' '))
        .current_dir(&directory)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = first_run.stdin.take().unwrap();
    stdin.write_all(&frame).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !directory.path().join("log").metadata().is_ok_and(|metadata| metadata.len() > 0) {
        assert!(Instant::now() < deadline, "the first run has written no line");
        std::thread::sleep(Duration::from_millis(10));
    }
    run_live(&directory, "jsonl");
    stdin.write_all(&frame).unwrap();
    drop(stdin);
    assert!(first_run.wait().unwrap().success());

    let log = read_text(&directory, "log");
    let parse_line = |line| serde_json::from_str::<Value>(line).unwrap();
    let sources = Vec::from_iter(log.lines().map(|line| parse_line(line)["source"].clone()));
    assert_eq!(sources, ["-", "a.png", "-"]);
}

#[test]
fn restart_draws_frames_into_next_directory() {
    let directory = create_workspace();
    for _ in 0..2 {
        run(&directory, "detect clip.y4m --live --draw drawn", 0);
    }
    for name in ["clip.boxes", "clip.boxes-2"] {
        assert!(directory.path().join("drawn").join(name).join("000001.png").exists());
    }
}

#[test]
fn restart_adds_to_crops() {
    let directory = create_workspace();
    let run_and_list_crops = || {
        run(&directory, "detect clip.y4m --live --crops crops", 0);
        Crops::read(directory.path().join("crops")).unwrap()
    };
    let first_crops = run_and_list_crops();
    let all_crops = run_and_list_crops();
    assert!(!first_crops.is_empty() && all_crops.starts_with(&first_crops));
    assert_eq!(all_crops.len(), 2 * first_crops.len());
}
