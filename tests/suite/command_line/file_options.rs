//! `--recursive` and `--sample-range`, which every command takes.

use std::fs;

use brownian::image::{ImageBuffer, Rgb};
use tempfile::TempDir;

use super::{folder, frames, run};
use crate::reid_people::{crop, save};
use crate::support::{assert_mentions, street};

/// Returns two directories with the same crops under the same names: in 8 bits, and in 16 bits with
/// 0 to 255 mapped to 1000 to 26500.
fn create_crops_in_both_depths() -> [TempDir; 2] {
    let [shallow, deep] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for person in 1..5 {
        for camera in 1..3 {
            let name = format!("people/{person}/{person}_c{camera}.png");
            let image = crop(person, camera, 0);
            save(shallow.path(), &name, &image);
            let samples = Vec::from_iter(image.iter().map(|&value| 1000 + 100 * u16::from(value)));
            let image =
                ImageBuffer::<Rgb<u16>, _>::from_raw(image.width(), image.height(), samples);
            let path = deep.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            image.unwrap().save(path).unwrap();
        }
    }
    [shallow, deep]
}

#[test]
fn sample_range_gives_every_command_the_results_of_8_bit_images() {
    let [shallow, deep] = create_crops_in_both_depths();
    // A classifier's file stores the range, so only its predictions are equal.
    run(&shallow, "classify train people --out classifier", 0);
    run(&deep, "classify train people --out classifier --sample-range 1000,26500", 0);
    for (command, output_name) in [
        ("detect people/1 --threshold -inf --format jsonl --out", "detections"),
        ("describe people/1/1_c1.png --out", "descriptors"),
        ("layers people/1/1_c1.png --out", "layers"),
        ("integrals people/1/1_c1.png --layers r --out", "integrals"),
        ("classify predict people/1 --model classifier --out", "classes"),
        ("reid train people --method colour --out", "model"),
        ("reid index people --method colour --out", "gallery"),
        ("reid rank people/1 --gallery people --method colour --out", "matches"),
        ("reid rank people/1 --gallery gallery --sheet", "sheet"),
    ] {
        run(&shallow, &format!("{command} {output_name}"), 0);
        run(&deep, &format!("{command} {output_name} --sample-range 1000,26500"), 0);
        let [expected, actual] = [&shallow, &deep]
            .map(|directory| fs::read(directory.path().join(output_name)).unwrap());
        assert!(actual == expected, "{command}");
    }
}

#[test]
fn sample_range_that_is_invalid_is_a_usage_error() {
    let directory = folder();
    for range in ["5", "9,1", "0,nan", "a,b"] {
        let outcome = run(&directory, &format!("detect small.png --sample-range {range}"), 2);
        assert_mentions(outcome.stderr, &["--sample-range"]);
    }
}

#[test]
fn classify_predict_reads_subdirectories_only_with_recursive() {
    let [directory, _] = create_crops_in_both_depths();
    run(&directory, "classify train people --out model", 0);
    save(directory.path(), "people/new.png", &crop(1, 1, 1));
    let command = "classify predict people --model model --format jsonl";
    let flat = run(&directory, command, 0);
    assert_mentions(flat.stderr, &["4 subdirectories", "--recursive"]);
    let recursive = run(&directory, &format!("{command} --recursive"), 0);
    assert_eq!([flat.stdout.lines().count(), recursive.stdout.lines().count()], [1, 9]);
}

#[test]
fn recursive_detect_run_again_skips_its_own_drawings() {
    for draw_directory in [".", "drawn"] {
        let directory = tempfile::tempdir().unwrap();
        save(directory.path(), "day/a.png", &street(160, 120));
        for _ in 0..2 {
            let command = format!("detect . --recursive --format jsonl --draw {draw_directory}");
            assert_eq!(frames(&run(&directory, &command, 0)).len(), 1);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_stay_distinct_and_can_be_indexed_again() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("seen")).unwrap();
    for (person, name) in [(1, b"seen/\xe8.png"), (2, b"seen/\xe9.png")] {
        let path = directory.path().join(OsStr::from_bytes(name));
        brownian::io::save_png(path, &crop(person, 1, 0)).unwrap();
    }
    for method in ["lbp", "colour"] {
        run(&directory, &format!("reid index seen --method {method} --out gallery"), 0);
        let outcome =
            run(&directory, "reid rank seen --gallery gallery --out matches --sheet sheet", 0);
        assert_eq!(outcome.stderr, "");
    }
    let gallery = brownian::reid::Gallery::load(directory.path().join("gallery")).unwrap();
    assert_ne!(gallery.sightings()[0].source, gallery.sightings()[1].source);
}
