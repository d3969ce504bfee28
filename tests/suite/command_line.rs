//! The `brownian` command, as a user runs it.
#![cfg(feature = "cli")]

mod file_options;

use std::fs;
use std::path::Path;

use brownian::io::{self, Frame};
use brownian::{Descriptor, Grid, LayerSet};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{SAMPLE, assert_mentions, cpu, gpus, street};
use crate::training::write_targets;

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command line in a folder, and checks its exit code.
#[track_caller]
pub fn run(folder: &TempDir, line: &str, code: i32) -> Outcome {
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("brownian");
    let output =
        command.current_dir(folder).args(line.split(' ')).assert().code(code).get_output().clone();
    Outcome {
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// A folder with `street.png` and a half-size `small.png`.
pub fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(SAMPLE, folder.path().join("street.png")).unwrap();
    io::save_png(folder.path().join("small.png"), &street(320, 240)).unwrap();
    folder
}

pub fn frames(outcome: &Outcome) -> Vec<Frame> {
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap()
}

pub fn read_npy<T: npyz::Deserialize>(path: &Path) -> (Vec<u64>, Vec<T>) {
    let file = npyz::NpyFile::new(std::io::Cursor::new(fs::read(path).unwrap())).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn detect_prints_a_table_or_json_lines() {
    let folder = folder();
    let table = run(&folder, "detect street.png", 0);
    assert_eq!((table.stdout.lines().count(), table.stderr.as_str()), (4, ""));
    let lines = run(&folder, "detect street.png --format jsonl --model people-boosted", 0);
    assert!(lines.stdout.starts_with(
        r#"{"source":"street.png","frame":0,"width":640,"height":480,"detections":[{"bbox":["#
    ));
    assert_eq!(frames(&lines)[0].detections.len(), 3);
    run(&folder, "detect street.png --format jsonl --out boxes.jsonl", 0);
    assert_eq!(fs::read_to_string(folder.path().join("boxes.jsonl")).unwrap(), lines.stdout);
}

fn lines_are_the_same_bytes(choices: &[&str]) {
    let folder = folder();
    let lines = |choice: &str| {
        run(
            &folder,
            &format!("detect small.png small.png --format jsonl --threshold -inf {choice}"),
            0,
        )
        .stdout
    };
    let expected = lines("--backend reference");
    assert!(expected.contains("bbox"));
    choices.iter().for_each(|choice| assert_eq!(lines(choice), expected, "{choice}"));
}

#[test]
fn lines_are_the_same_bytes_on_the_cpu() {
    lines_are_the_same_bytes(&[
        "--backend auto",
        "--backend cpu --threads 1 --scoring host",
        "--backend cpu --threads 5 --scoring device",
    ]);
}

#[test]
fn lines_are_the_same_bytes_on_the_gpu() {
    let Some(_) = gpus() else { return };
    lines_are_the_same_bytes(&[
        "--backend gpu --scoring host",
        "--backend gpu --scoring device --threads 1",
    ]);
}

#[test]
fn a_batch_goes_on_past_bad_files() {
    let folder = folder();
    fs::write(folder.path().join("cut.png"), &fs::read(SAMPLE).unwrap()[..3000]).unwrap();
    fs::write(folder.path().join("empty.jpg"), "").unwrap();
    let outcome = run(&folder, "detect missing.png . small.png --format jsonl", 1);
    let sources =
        Vec::from_iter(frames(&outcome).into_iter().map(|frame| frame.source.replace('\\', "/")));
    assert_eq!(sources, ["./small.png", "./street.png", "small.png"]);
    assert_mentions(outcome.stderr, &["missing.png", "cut.png", "empty.jpg"]);
}

#[test]
fn drawings_overwrite_neither_each_other_nor_an_input() {
    let folder = folder();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("other")).unwrap();
    fs::copy(path("small.png"), path("other/street.png")).unwrap();
    fs::copy(path("small.png"), path("street.boxes.png")).unwrap();
    run(&folder, "detect street.png other/street.png street.boxes.png --draw .", 0);
    assert!(io::open(path("street.boxes.png")).unwrap() == street(320, 240));
    let [first, second] =
        ["street.boxes-2.png", "street.boxes-3.png"].map(|name| io::open(path(name)).unwrap());
    assert_eq!((first.width(), second.width()), (640, 320));
    assert!(first != street(640, 480));
}

#[test]
fn a_run_again_replaces_its_own_drawings_and_does_not_scan_them() {
    let folder = folder();
    let [first, second] = [(); 2].map(|()| run(&folder, "detect . --draw .", 0).stdout);
    assert_eq!((first, fs::read_dir(&folder).unwrap().count()), (second, 4));
    for _ in 0..2 {
        run(&folder, "layers small.png --layers r --out sheet.png", 0);
    }
}

#[test]
fn an_image_and_its_layers_describe_alike() {
    let folder = folder();
    let path = |name: &str| folder.path().join(name);
    run(&folder, "layers small.png --out layers.npy", 0);
    run(&folder, "describe layers.npy --out a.npy", 0);
    run(&folder, "describe small.png --out b.npy", 0);
    assert_eq!(read_npy::<u8>(&path("layers.npy")).0, [240, 320, 12]);
    assert_eq!(read_npy::<f32>(&path("a.npy")), read_npy(&path("b.npy")));

    run(
        &folder,
        "describe small.png --out c.npy --layers r,g,b --descriptor correlation --patch 7 --stride 5",
        0,
    );
    let rgb: LayerSet = "rgb".parse().unwrap();
    let expected = cpu()
        .describe(rgb.of(&street(320, 240)), &Grid::new(7, 5).descriptor(Descriptor::Correlation))
        .unwrap();
    assert_eq!(read_npy::<f32>(&path("c.npy")), (vec![47, 63, 6], expected.into_iter().collect()));

    run(&folder, "integrals small.png --out d.npy --layers r --term product", 0);
    let (shape, sums) = read_npy::<u32>(&path("d.npy"));
    let reds: u32 = street(320, 240).pixels().map(|pixel| u32::from(pixel[0])).sum();
    assert_eq!((shape, sums[sums.len() - 2]), (vec![241, 321, 2], reds));

    run(&folder, "layers small.png --out sheet.PNG", 0);
    assert!(io::open(path("sheet.PNG")).unwrap().width() > 4 * 320);
}

#[cfg(unix)]
#[test]
fn an_array_goes_down_a_pipe() {
    assert_mentions(
        run(&folder(), "describe small.png --out /dev/stdout --stride 200", 0).stdout,
        &["NUMPY", "(2, 2, 78"],
    );
}

#[test]
fn mistakes_get_a_message_and_the_right_exit_code() {
    let folder = folder();
    for (line, code, mentions) in [
        ("describe small.png --out a.npy --patch 300", 1, &["small.png", "300×300", "320×240"][..]),
        ("describe small.png --out small.png", 1, &["overwrite"]),
        ("describe small.png --out nowhere/a.npy", 1, &["nowhere/a.npy"]),
        ("describe small.png --out a.npy --stride 0", 2, &["--stride"]),
        ("describe small.png --out a.npy --layers purple", 2, &["purple"]),
        ("layers small.png --out a.txt", 2, &[".npy or .png"]),
        ("detect small.png --model street.png", 1, &["street.png", "not a Brownian model"]),
        ("detect small.png --min-height 0", 2, &["height"]),
        ("detect small.png --backend gpu --adapter no-such-adapter", 1, &["no GPU adapter"]),
        ("detect small.png --simd mmx", 1, &["mmx"]),
        ("detect small.png --draw street.png", 1, &["street.png: it is a file", "folder"]),
        ("detect small.png --crops street.png/a", 1, &["street.png: it is a file", "folder"]),
        ("detect small.png --threads 5000", 2, &["--threads", "1024"]),
        ("detect small.png --backend cpu --adapter any", 2, &["--adapter"]),
        ("check --backend reference --adapter any", 2, &["--adapter"]),
        ("eval --boxes small.png", 1, &["small.png"]),
        ("eval --boxes small.png --detections a --min-height 50", 2, &["--detections"]),
    ] {
        assert_mentions(run(&folder, line, code).stderr, mentions);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn train_detect_and_eval_fit_together() {
    let folder = tempfile::tempdir().unwrap();
    write_targets(folder.path(), 8, 1, |_| ());
    let trained = run(&folder, "train --boxes 1.json --out targets.model --window 48x48", 0);
    assert_mentions(trained.stdout, &["held out: 1 objects in 1 images", "average precision"]);
    for options in ["--window 30x30", "--tangent --classifier boosted", "--holdout 2"] {
        run(&folder, &format!("train --boxes 1.json --out other.model {options}"), 2);
    }
    run(
        &folder,
        "detect . --model targets.model --format jsonl --threshold=-inf --out found.jsonl",
        0,
    );
    let scanned = json(&run(&folder, "eval --boxes 1.json --model targets.model --json", 0));
    assert_eq!(
        scanned,
        json(&run(&folder, "eval --boxes 1.json --detections found.jsonl --json", 0))
    );
    assert_eq!(
        (&scanned["average_precision"], &scanned["miss_rate_at_1_fppi"]),
        (&1.0.into(), &0.0.into())
    );
    assert!(scanned["log_average_miss_rate"].as_f64().unwrap() < 1e-6);
}

#[cfg(unix)]
#[test]
fn a_model_goes_through_a_named_pipe() {
    let folder = tempfile::tempdir().unwrap();
    write_targets(folder.path(), 2, 1, |_| ());
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(|| fs::read(pipe).unwrap());
    run(&folder, "train --boxes 1.json --out pipe --window 32x32 --classifier linear", 0);
    let model = brownian::detect::Model::from_bytes(&reader.join().unwrap()).unwrap();
    assert_eq!(model.category(), "target");
}

#[test]
fn weights_come_as_a_table_a_picture_and_json() {
    let folder = tempfile::tempdir().unwrap();
    assert_mentions(run(&folder, "weights --plot weights.svg", 0).stdout, &["means", "o150"]);
    assert_mentions(
        fs::read_to_string(folder.path().join("weights.svg")).unwrap(),
        &["<svg", "o150"],
    );
    for model in ["people-boosted", "people-linear"] {
        let shares = json(&run(&folder, &format!("weights {model} --json"), 0));
        let sum = |key: &str| {
            shares[key].as_array().unwrap().iter().map(|share| share.as_f64().unwrap()).sum::<f64>()
        };
        // Both models use Brownian entries: their means are not the whole of their weight.
        assert!((sum("totals") - 1.0).abs() < 1e-4 && sum("means") < 0.8, "{shares}");
        assert_eq!(shares["pairs"][2][7], shares["pairs"][7][2]);
    }
}

/// Labels `street.png` with the boxes that the built-in model finds, and saves those as `found.jsonl`.
pub fn label_street(folder: &TempDir) {
    let found = run(folder, "detect street.png --format jsonl", 0);
    let boxes = frames(&found).remove(0).detections.into_iter();
    let coco = json!({
        "images": [{"id": "a", "file_name": "street.png"}],
        "annotations": Vec::from_iter(boxes.map(|it| json!({"image_id": "a", "category_id": 4, "bbox": it.bbox}))),
        "categories": [{"id": 3, "name": "dog"}, {"id": 4, "name": "person"}],
    });
    fs::write(folder.path().join("boxes.json"), coco.to_string()).unwrap();
    fs::write(folder.path().join("found.jsonl"), found.stdout).unwrap();
}

#[cfg(unix)]
#[test]
fn eval_compares_in_one_table_and_one_plot() {
    let folder = folder();
    label_street(&folder);
    fs::write(folder.path().join("<b>&\u{1}"), "[]").unwrap();
    let line = "eval --boxes boxes.json --detections found.jsonl --detections <b>&\u{1} --model people-linear";
    assert_eq!(run(&folder, line, 0).stdout.lines().count(), 4);
    let rows = json(&run(&folder, &format!("{line} --json --plot det.svg"), 0));
    assert_eq!(rows[0]["name"], "people-linear");
    assert_eq!([1, 2].map(|row| rows[row]["average_precision"].as_f64()), [Some(1.0), Some(0.0)]);
    let svg = fs::read_to_string(folder.path().join("det.svg")).unwrap();
    assert_mentions(
        svg,
        &["false positives per image", "found.jsonl (log-average 0.000)", r"&lt;b&gt;&amp;\u{1}"],
    );
    assert_mentions(run(&folder, &format!("{line} --plot det.png"), 2).stderr, &[".svg"]);
}

#[test]
fn devices_check_and_bench_need_no_files() {
    let folder = tempfile::tempdir().unwrap();
    let best = json(&run(&folder, "devices --json", 0))["simd"][0].as_str().unwrap().to_owned();
    assert_mentions(
        run(&folder, &format!("check --backend cpu --simd {best}"), 0).stdout,
        &[&best, "pair_sums", "ok"],
    );
    let rows =
        json(&run(&folder, "bench --backend cpu --sizes 160x130 --milliseconds 1 --json", 0));
    let stages = Vec::from_iter(
        rows[3]["stages"].as_array().unwrap().iter().map(|stage| stage["stage"].as_str().unwrap()),
    );
    assert_eq!(stages, ["unpack", "resize", "layers", "pair_sums", "features", "cascade"]);
}

#[test]
fn bench_sets_transfers_apart_and_labels_software_on_the_gpu() {
    let Some([gpu, _]) = gpus() else { return };
    let rows = json(&run(
        &folder(),
        "bench --backend gpu --sizes 160x128 --jobs grid --milliseconds 1 --json",
        0,
    ));
    assert_eq!(rows[0]["software_adapter"], gpu.adapter().unwrap().software);
    let transfers =
        rows[0]["stages"].as_array().unwrap().iter().filter(|stage| stage["transfer"] == true);
    assert_eq!(
        Vec::from_iter(transfers.map(|stage| stage["bytes"].as_u64().unwrap())),
        [160 * 128 * 12, 19 * 15 * 78 * 4]
    );
}

#[test]
fn each_shell_gets_completions_for_commands_and_options() {
    let folder = tempfile::tempdir().unwrap();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = run(&folder, &format!("completions {shell}"), 0).stdout;
        assert_mentions(script, &["brownian", "detect", "min-height"]);
    }
    run(&folder, "completions sh", 2);
}
