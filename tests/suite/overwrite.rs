//! The rule for replacing an existing output.
#![cfg(feature = "cli")]

mod galleries;
mod live_logs;

use std::fs;

use brownian::io;
use brownian::ndarray::{Array1, Array3};
use brownian::video::Crops;
use tempfile::TempDir;

use crate::command_line::run;
use crate::reid_people::{crop, save, save_pairs};
use crate::support::{assert_mentions, street};
use crate::training::write_targets;
use crate::video::y4m;

const DETECT: &str = "detect a.png --threshold -inf";
const ANNOTATIONS: &str = r#"{"images":[{"id":1,"file_name":"a.png"}],"annotations":[{"id":1,"image_id":1,"category_id":1,"bbox":[1,2,30,60]}],"categories":[{"id":1,"name":"person"}]}"#;
const DETECT_FORMATS: [&str; 4] = ["table", "jsonl", "mot", "coco --ids ids.json"];

/// Creates a directory with the images `a.png` and `b.png`, the video `clip.y4m`, `ids.json`, and
/// two people's crops in `people/1` and `people/2`.
fn create_workspace() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let scene = street(320, 240);
    save(directory.path(), "a.png", &scene);
    save(directory.path(), "b.png", &scene);
    write_file(&directory, "clip.y4m", y4m(&scene, 2));
    write_file(&directory, "ids.json", ANNOTATIONS);
    for person in 1..3 {
        for shot in 0..3 {
            save(directory.path(), &format!("people/{person}/{shot}.png"), &crop(person, 1, shot));
        }
    }
    directory
}

fn write_file(directory: &TempDir, name: &str, content: impl AsRef<[u8]>) {
    fs::write(directory.path().join(name), content).unwrap();
}

fn read_file(directory: &TempDir, name: &str) -> Vec<u8> {
    fs::read(directory.path().join(name)).unwrap()
}

fn read_text(directory: &TempDir, name: &str) -> String {
    String::from_utf8(read_file(directory, name)).unwrap()
}

/// Asserts that `command` exits with `exit_code` and leaves the file `name` as it is. Returns stderr.
#[track_caller]
fn assert_protected(directory: &TempDir, command: &str, name: &str, exit_code: i32) -> String {
    let expected = read_file(directory, name);
    let stderr = run(directory, command, exit_code).stderr;
    assert!(read_file(directory, name) == expected, "`{command}` changed {name}");
    stderr
}

/// Returns a command line for each single-file output, which lacks only the output's name, and that name.
fn prepare_commands(directory: &TempDir) -> Vec<(&'static str, &'static str)> {
    run(directory, "describe a.png --layers rgb --stride 100 --out grid.npy", 0);
    run(directory, "classify train people --out classifier", 0);
    write_targets(directory.path(), 2, 1, |_| ());
    save_pairs(directory.path(), 0..4, |person, camera| format!("pairs/{person}_c{camera}.png"));
    write_file(directory, "none.json", "[]");
    vec![
        ("detect a.png --out", "table"),
        ("detect a.png --threshold -inf --format jsonl --out", "jsonl"),
        ("detect a.png --threshold -inf --format mot --out", "mot"),
        ("detect a.png --threshold -inf --format coco --ids ids.json --out", "coco"),
        ("detect a.png --threshold inf --format coco --ids ids.json --out", "empty-coco"),
        ("describe a.png --stride 100 --means --out", "describe.npy"),
        ("distance grid.npy grid.npy --out", "distance.npy"),
        ("integrals a.png --layers r --out", "integrals.npy"),
        ("layers a.png --layers r --out", "layers.npy"),
        ("layers a.png --layers r --out", "layers.png"),
        ("train --boxes 1.json --window 24x24 --layers rgb --descriptor sums --out", "detector"),
        ("eval --boxes ids.json --detections none.json --plot", "eval.svg"),
        ("weights people-linear --plot", "weights.svg"),
        ("classify train people --out", "classes.model"),
        ("classify predict people/1 --model classifier --out", "classes.txt"),
        ("classify predict people/1 --model classifier --format jsonl --out", "classes.jsonl"),
        ("classify eval people --model classifier --plot", "classes.svg"),
        ("reid train pairs --method colour --out", "reid.model"),
        ("reid index people --method colour --out", "gallery"),
        ("reid rank people/1 --gallery people --method colour --out", "matches.txt"),
        (
            "reid rank people/1 --gallery people --method colour --format jsonl --out",
            "matches.jsonl",
        ),
        ("reid rank people/1 --gallery people --method colour --sheet", "matches.png"),
        ("reid eval pairs --method colour --trials 1 --plot", "cmc.svg"),
    ]
}

#[test]
fn every_output_onto_empty_file_and_then_its_own_succeeds() {
    let directory = create_workspace();
    for (command, name) in prepare_commands(&directory) {
        write_file(&directory, name, "");
        run(&directory, &format!("{command} {name}"), 0);
        let expected = read_file(&directory, name);
        run(&directory, &format!("{command} {name}"), 0);
        assert!(!expected.is_empty() && read_file(&directory, name) == expected, "{command}");
    }
}

#[test]
fn every_output_onto_notes_requires_overwrite() {
    let directory = create_workspace();
    for (command, name) in prepare_commands(&directory) {
        write_file(&directory, name, "my notes\n");
        let stderr = assert_protected(&directory, &format!("{command} {name}"), name, 2);
        assert_mentions(stderr, &[name, "--overwrite"]);
        run(&directory, &format!("{command} {name} --overwrite"), 0);
        assert!(read_file(&directory, name) != b"my notes\n", "{command}");
    }
}

#[test]
fn detect_out_onto_annotations_is_rejected_in_every_format() {
    let directory = create_workspace();
    for content in [
        ANNOTATIONS,
        "[\n  {\"image_id\": 1, \"category_id\": 1, \"bbox\": [1, 2, 30, 60]}\n]\n",
        "[\n{\"image_id\":1,\"category_id\":1,\"bbox\":[1,2,30,60]}\n]\n",
        "1,1,399,182,121,229,1,-1,-1,-1\n",
        "1,1,912,484,97,109,0,7,1\n",
        "1,-1,794.20,47.50,71.20,174.80,0.90,-1,-1,-1\n",
        "x,y,width,height\n1,2,3,4\n",
        "0 0.5 0.5 0.2 0.4\n",
        "0\n1\n",
        "{\"source\":\"a.png\",\"detections\":[{\"bbox\":[1,2,3,4],\"score\":1,\"name\":\"Ann\"}]}\n",
    ] {
        write_file(&directory, "labels", content);
        for format in DETECT_FORMATS {
            let command = format!("{DETECT} --format {format} --out labels");
            assert_protected(&directory, &command, "labels", 2);
        }
    }
}

#[test]
fn detect_out_onto_unnamed_results_of_other_images_is_rejected() {
    let directory = create_workspace();
    let annotations =
        ANNOTATIONS.replace(r#""images":["#, r#""images":[{"id":2,"file_name":"b.png"},"#);
    write_file(&directory, "ids.json", annotations);
    for format in ["mot", "coco --ids ids.json"] {
        let both_images = format!("{DETECT} b.png --format {format} --out results");
        run(&directory, &format!("{both_images} --overwrite"), 0);
        run(&directory, &both_images, 0);
        assert_protected(
            &directory,
            &format!("{DETECT} --format {format} --out results"),
            "results",
            1,
        );
        assert_protected(&directory, &format!("{DETECT} b.png --out results"), "results", 1);
    }
}

#[test]
fn detect_out_onto_results_of_deleted_input_is_rejected() {
    let directory = create_workspace();
    let command = "detect a.png b.png --out results";
    run(&directory, command, 0);
    fs::remove_file(directory.path().join("b.png")).unwrap();
    assert_mentions(assert_protected(&directory, command, "results", 1), &["results for b.png"]);
}

#[test]
fn detect_out_onto_restarted_mot_log_is_rejected() {
    let directory = create_workspace();
    let command = "detect clip.y4m --threshold -inf --format mot --out log";
    for _ in 0..2 {
        run(&directory, &format!("{command} --live"), 0);
    }
    assert_mentions(assert_protected(&directory, command, "log", 1), &["live log"]);
}

#[test]
fn output_onto_another_commands_output_is_rejected() {
    let directory = create_workspace();
    for (first, second, name) in [
        ("layers a.png --layers r --out", "describe a.png --out", "layers.npy"),
        ("describe a.png --stride 99 --out", "integrals a.png --out", "grid.npy"),
        ("describe a.png --stride 99 --out", "distance grid.npy grid.npy --out", "other.npy"),
        ("reid rank a.png --gallery people --method colour --out", "detect a.png --out", "text"),
        ("weights people-linear --plot", "eval --boxes ids.json --plot", "plot.svg"),
    ] {
        run(&directory, &format!("{first} {name}"), 0);
        assert_protected(&directory, &format!("{second} {name}"), name, 2);
    }
}

#[test]
fn describe_out_onto_numpy_array_of_same_dtype_and_shape_is_rejected() {
    let directory = create_workspace();
    // The header of `numpy.save`.
    let header =
        format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1, 6), }");
    write_file(
        &directory,
        "a.npy",
        [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &[0; 24]].concat(),
    );
    let command = "describe a.png --layers rgb --stride 400 --out a.npy";
    assert_mentions(assert_protected(&directory, command, "a.npy", 2), &["no brownian command"]);
}

#[test]
fn describe_out_onto_array_that_holds_no_descriptors_is_rejected() {
    let directory = create_workspace();
    io::save_npy(directory.path().join("labels.npy"), Array1::<i64>::ones(6).view()).unwrap();
    io::save_npy(directory.path().join("cues.npy"), Array3::<f32>::ones((9, 9, 4)).view()).unwrap();
    for name in ["labels.npy", "cues.npy"] {
        assert_protected(&directory, &format!("describe a.png --out {name}"), name, 2);
    }
}

#[test]
fn describe_with_other_options_replaces_its_array() {
    let directory = create_workspace();
    run(&directory, "describe a.png --stride 100 --out a.npy", 0);
    run(&directory, "describe a.png --stride 400 --layers rgb --out a.npy", 0);
    assert_eq!(io::open_matrices(directory.path().join("a.npy")).unwrap().dim(), (1, 6));
}

#[test]
fn plot_onto_users_svg_is_rejected() {
    let directory = create_workspace();
    let svg = "<svg width=\"9\" height=\"9\" xmlns=\"http://www.w3.org/2000/svg\">\n<rect x=\"0\" y=\"0\" width=\"9\" height=\"9\"/>\n</svg>\n";
    write_file(&directory, "logo.svg", svg);
    assert_protected(&directory, "weights --plot logo.svg", "logo.svg", 2);
}

#[test]
fn output_onto_input_is_rejected_with_overwrite() {
    let directory = create_workspace();
    run(&directory, "detect clip.y4m --threshold -inf --draw drawn --crops crops", 0);
    let crop_name =
        format!("crops/{}", Crops::read(directory.path().join("crops")).unwrap()[0].file);
    let frame_name = "drawn/clip.boxes/000000.png";
    for (command, name) in [
        ("detect a.png --format coco --ids ids.json --out ./ids.json", "ids.json"),
        ("layers a.png --out a.png", "a.png"),
        ("eval --boxes ids.json --detections none --plot none", "none"),
        (&format!("detect {crop_name} --crops crops"), &crop_name),
        (&format!("detect clip.y4m {frame_name} --draw drawn"), frame_name),
    ] {
        write_file(&directory, "none", "[]");
        let stderr = assert_protected(&directory, &format!("{command} --overwrite"), name, 1);
        assert_mentions(stderr, &["overwrite an input"]);
    }
}

#[test]
fn results_for_another_source_are_not_replaced() {
    let directory = create_workspace();
    run(&directory, "classify train people --out classifier", 0);
    for command in [
        "detect",
        "classify predict --model classifier",
        "reid rank --gallery people --method colour",
    ] {
        for format in ["table", "jsonl"] {
            let command = format!("{command} --format {format} --out results");
            run(&directory, &format!("{command} a.png --overwrite"), 0);
            let stderr = assert_protected(&directory, &format!("{command} b.png"), "results", 1);
            assert_mentions(stderr, &["a.png", "--overwrite"]);
        }
    }
}

#[test]
fn results_for_same_source_under_another_path_are_replaced() {
    let directory = create_workspace();
    run(&directory, "detect a.png --out results", 0);
    run(&directory, "detect ./a.png b.png --format jsonl --out results", 0);
    assert_eq!(read_text(&directory, "results").lines().count(), 2);
}

#[test]
fn results_followed_by_notes_are_not_replaced() {
    let directory = create_workspace();
    for format in DETECT_FORMATS {
        let command = format!("{DETECT} --format {format} --out results");
        run(&directory, &format!("{command} --overwrite"), 0);
        write_file(&directory, "results", read_text(&directory, "results") + "the first is Ann");
        assert_mentions(assert_protected(&directory, &command, "results", 1), &["not a result"]);
    }
}

#[test]
fn table_of_tracks_is_replaced_by_same_command() {
    let directory = create_workspace();
    run(&directory, "detect clip.y4m --threshold -inf --crops crops", 0);
    let command = "reid rank crops --gallery people --method colour --out matches";
    run(&directory, command, 0);
    assert_mentions(read_text(&directory, "matches"), &["(clip.y4m, frames"]);
    run(&directory, command, 0);
}

#[test]
fn classifier_with_another_class_is_not_replaced() {
    let directory = create_workspace();
    run(&directory, "classify train people --out model", 0);
    fs::rename(directory.path().join("people/2"), directory.path().join("people/3")).unwrap();
    let stderr = assert_protected(&directory, "classify train people --out model", "model", 1);
    assert_mentions(stderr, &["class `2`"]);
}

#[test]
fn detector_of_another_category_is_not_replaced() {
    let directory = create_workspace();
    write_targets(directory.path(), 2, 1, |_| ());
    brownian::detect::Model::people_linear().save(directory.path().join("model")).unwrap();
    let stderr = assert_protected(&directory, "train --boxes 1.json --out model", "model", 1);
    assert_mentions(stderr, &["`person`"]);
}

#[test]
fn draw_onto_users_file_takes_next_name() {
    let directory = create_workspace();
    write_file(&directory, "a.boxes.png", "my notes");
    assert_protected(&directory, "detect a.png --draw .", "a.boxes.png", 0);
    assert!(io::is_drawing(&directory.path().join("a.boxes-2.png")));
}

#[test]
fn overwrite_replaces_earlier_frames_and_crops_and_keeps_other_files() {
    let directory = create_workspace();
    let command = "detect clip.y4m --threshold -inf --draw drawn --crops crops";
    run(&directory, command, 0);
    let earlier_crops = Crops::read(directory.path().join("crops")).unwrap();
    write_file(&directory, "clip.y4m", y4m(&street(320, 240), 1));
    write_file(&directory, "crops/notes", "kept");
    write_file(&directory, "drawn/clip.boxes/notes", "kept");
    run(&directory, &format!("{command} --overwrite"), 0);

    let crops = Crops::read(directory.path().join("crops")).unwrap();
    assert_eq!(crops, earlier_crops[..earlier_crops.len() / 2]);
    let exists = |name: &str| directory.path().join(name).exists();
    assert!(!exists(&format!("crops/{}", earlier_crops.last().unwrap().file)));
    assert!(exists("drawn/clip.boxes/000000.png") && !exists("drawn/clip.boxes/000001.png"));
    assert!(exists("crops/notes") && exists("drawn/clip.boxes/notes"));
}

#[test]
fn overwrite_with_no_readable_input_keeps_earlier_crops() {
    let directory = create_workspace();
    run(&directory, &format!("{DETECT} --crops crops"), 0);
    let command = "detect missing.png --crops crops --overwrite";
    assert_protected(&directory, command, "crops/crops.jsonl", 1);
}

#[cfg(unix)]
#[test]
fn link_is_judged_by_its_target_and_written_through() {
    let directory = create_workspace();
    std::os::unix::fs::symlink("ids.json", directory.path().join("link")).unwrap();
    assert_protected(&directory, "detect a.png --out link", "ids.json", 2);
    let expected = run(&directory, "detect a.png", 0).stdout;
    run(&directory, "detect a.png --out link --overwrite", 0);
    assert_eq!(read_text(&directory, "ids.json"), expected);
}

#[test]
fn model_path_that_is_a_directory_is_named_as_one() {
    let stderr = run(&create_workspace(), "detect a.png --model people/1", 1).stderr;
    assert_mentions(stderr, &["people/1: expected a model", "directory"]);
}
