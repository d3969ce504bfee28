//! `reid index` onto an existing gallery.

use std::fs;

use brownian::reid::Gallery;
use tempfile::TempDir;

use super::{assert_protected, create_workspace, read_text, write_file};
use crate::command_line::run;
use crate::reid_people::{crop, save};
use crate::support::assert_mentions;

const INDEX: &str = "reid index --method colour --out gallery";

/// Creates a workspace whose `gallery` has the three crops of `people/1`.
fn create_gallery() -> TempDir {
    let directory = create_workspace();
    run(&directory, &format!("{INDEX} people/1"), 0);
    directory
}

fn count_entries(directory: &TempDir) -> usize {
    Gallery::load(directory.path().join("gallery")).unwrap().len()
}

#[test]
fn index_onto_other_entries_names_add_and_overwrite_before_reading_crops() {
    let directory = create_gallery();
    write_file(&directory, "people/2/damaged.png", "");
    let stderr = assert_protected(&directory, &format!("{INDEX} people/2"), "gallery", 1);
    assert_mentions(&stderr, &["3 of its 3 entries", "--add", "--overwrite"]);
    assert!(!stderr.contains("damaged.png"), "{stderr}");
}

#[test]
fn index_with_overwrite_replaces_other_entries() {
    let directory = create_gallery();
    run(&directory, &format!("{INDEX} people/2/0.png --overwrite"), 0);
    assert_eq!(count_entries(&directory), 1);
}

#[test]
fn index_of_superset_under_another_path_succeeds() {
    let directory = create_gallery();
    run(&directory, &format!("{INDEX} ./people"), 0);
    assert_eq!(count_entries(&directory), 6);
}

#[test]
fn index_of_same_crops_with_another_method_succeeds() {
    let directory = create_gallery();
    let stderr = run(&directory, "reid index people/1 --method lbp --out gallery", 0).stderr;
    assert_mentions(stderr, &["a gallery of 3", "lbp"]);
}

#[test]
fn index_of_another_person_under_same_name_is_rejected() {
    let directory = create_gallery();
    save(directory.path(), "people/1/0.png", &crop(7, 1, 0));
    let stderr = assert_protected(&directory, &format!("{INDEX} people/1"), "gallery", 1);
    assert_mentions(stderr, &["1 of its 3 entries", "0.png"]);
}

#[test]
fn index_of_crop_that_became_unreadable_keeps_gallery() {
    let directory = create_gallery();
    write_file(&directory, "people/1/0.png", "");
    assert_protected(&directory, &format!("{INDEX} people/1"), "gallery", 1);
}

#[test]
fn index_that_drops_camera_is_rejected() {
    let directory = create_gallery();
    run(&directory, &format!("{INDEX} people/1 --camera door"), 0);
    assert_protected(&directory, &format!("{INDEX} people"), "gallery", 1);
}

#[test]
fn index_of_track_that_has_grown_succeeds() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("seen")).unwrap();
    write_file(&directory, "seen/crops.jsonl", "");
    for frame in 0..2 {
        let file = format!("track/{frame}.png");
        save(directory.path(), &format!("seen/{file}"), &crop(1, 1, frame));
        let line = serde_json::json!({
            "file": file, "source": "door", "frame": frame, "bbox": [0, 0, 9, 9], "score": frame, "track": "track",
        });
        let list = read_text(&directory, "seen/crops.jsonl");
        write_file(&directory, "seen/crops.jsonl", format!("{list}{line}\n"));
        run(&directory, &format!("{INDEX} seen"), 0);
    }
    let gallery = Gallery::load(directory.path().join("gallery")).unwrap();
    assert_eq!(gallery.sightings()[0].track.as_ref().unwrap().frames, [0, 1]);
}

#[test]
fn index_add_onto_empty_file_starts_gallery() {
    let directory = create_workspace();
    write_file(&directory, "gallery", "");
    run(&directory, &format!("{INDEX} people --add"), 0);
    assert_eq!(count_entries(&directory), 6);
}
