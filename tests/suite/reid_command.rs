//! `brownian reid`, as a user runs it.
#![cfg(feature = "cli")]

use std::fs;

use brownian::reid::Gallery;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command_line::{Outcome, run};
use crate::reid_people::{crop, save, save_pairs};
use crate::support::{SAMPLE, assert_mentions};

/// Labelled people in `train`, and four others in `1` and in `2`, by camera.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    save_pairs(folder.path(), 100..130, |person, camera| {
        format!("train/{person:04}_c{camera}_000.png")
    });
    save_pairs(folder.path(), 0..4, |person, camera| format!("{camera}/p{person}.png"));
    folder
}

fn lines(outcome: &Outcome) -> Vec<Value> {
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn train_index_and_rank() {
    let folder = folder();
    run(&folder, "reid train train --out model --seed 3", 0);
    run(&folder, "reid index 2 --out gallery --model model", 0);
    let saved = run(
        &folder,
        "reid rank 1 --gallery gallery --model model --top 2 --format jsonl --sheet sheet.png",
        0,
    );
    assert_eq!(
        saved.stdout,
        run(&folder, "reid rank 1 --gallery 2 --model model --top 2 --format jsonl", 0).stdout
    );
    run(
        &folder,
        "reid rank 1 --gallery gallery --model model --top 2 --format jsonl --out found",
        0,
    );
    assert_eq!(fs::read_to_string(folder.path().join("found")).unwrap(), saved.stdout);
    assert_eq!(lines(&saved).len(), 4);
    for (person, line) in lines(&saved).iter().enumerate() {
        let [best, next] = &line["matches"].as_array().unwrap()[..] else { panic!("{line}") };
        assert_eq!(line["query"], format!("1/p{person}.png"));
        assert_eq!(
            *best,
            json!({"source": format!("2/p{person}.png"), "distance": best["distance"]})
        );
        assert!(best["distance"].as_f64() <= next["distance"].as_f64());
    }
    let sheet = brownian::open(folder.path().join("sheet.png")).unwrap();
    let shirt = |image: &brownian::image::RgbImage, x, y| image.get_pixel(x, y).0.map(i32::from);
    let (drawn, wanted) = (shirt(&sheet, 6 + 35 + 8, 6 + 13 + 130), shirt(&crop(0, 1, 0), 29, 104));
    assert!(sheet.dimensions() == (252, 774) && (0..3).all(|k| (drawn[k] - wanted[k]).abs() < 15));

    let table = run(
        &folder,
        "reid rank 1/p1.png 1/p1.png --together --gallery gallery --model model --top 99",
        0,
    )
    .stdout;
    assert!(
        table.lines().count() == 6 && table.lines().nth(2).unwrap().ends_with("2/p1.png"),
        "{table}"
    );

    for (options, other) in [("", "--model"), (" --method lbp", "untrained lbp")] {
        let refusal = run(&folder, &format!("reid rank 1 --gallery gallery{options}"), 1).stderr;
        assert_mentions(refusal, &["gallery: ", "hierarchical model", "(model)", other]);
    }
    assert_mentions(
        run(&folder, "reid rank 1 --gallery model", 1).stderr,
        &["model: ", "a gallery is needed"],
    );
    assert_mentions(
        run(&folder, "reid index 2 --out model --model model", 1).stderr,
        &["overwrite an input"],
    );
    assert_mentions(
        run(&folder, "reid rank 1 --gallery 2 --sheet 2/p1.png", 1).stderr,
        &["overwrite an input"],
    );
    assert_mentions(
        run(&folder, "reid rank 1 --gallery 2 --method fusion", 2).stderr,
        &["reid train"],
    );
    run(&folder, "reid rank 1 --gallery 2 --method lbp --model model", 2);
}

#[test]
fn a_bad_crop_is_named_and_the_rest_are_processed() {
    let folder = folder();
    for name in ["1/broken.png", "2/broken.png", "train/0100_c1_001.png"] {
        fs::write(folder.path().join(name), &fs::read(SAMPLE).unwrap()[..900]).unwrap();
    }
    let ranked =
        run(&folder, "reid rank 1 missing.png --gallery 2 --method colour --format jsonl", 1);
    assert_mentions(&ranked.stderr, &["1/broken.png", "2/broken.png", "missing.png"]);
    assert_eq!(
        Vec::from_iter(lines(&ranked).iter().map(|line| line["matches"].as_array().unwrap().len())),
        [4; 4]
    );
    assert_mentions(
        run(&folder, "reid train train --method colour --out model", 1).stderr,
        &["0100_c1_001.png"],
    );
    let scored = run(&folder, "reid eval train --method colour --shots 2 --halves", 1);
    assert!(
        folder.path().join("model").exists() && scored.stderr.lines().count() == 1,
        "{}",
        scored.stderr
    );
    let scored = run(&folder, "reid eval train --method colour --shots 9 --trials 1", 1);
    assert_mentions(scored.stderr, &["no signature has 9 shots"]);
}

#[test]
fn processes_that_add_to_one_gallery_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    (0..6)
        .for_each(|person| save(folder.path(), &format!("{person}/crop.png"), &crop(person, 1, 0)));
    let add = |person| {
        run(&folder, &format!("reid index {person} --out gallery --add --method colour"), 0)
    };
    std::thread::scope(|scope| (0..6).for_each(|person| drop(scope.spawn(move || add(person)))));
    let size = || Gallery::load(folder.path().join("gallery")).unwrap().len();
    assert_eq!(size(), 6);

    assert_mentions(
        run(&folder, "reid index 0 --out gallery --add --method lbp", 1).stderr,
        &["colour", "lbp"],
    );
    run(&folder, "reid index 0 --out gallery --add", 0);
    assert_eq!(
        (
            size(),
            lines(&run(&folder, "reid rank 3 --gallery gallery --format jsonl", 0))[0]["matches"]
                [0]["distance"]
                .clone()
        ),
        (6, json!(0.0))
    );
    run(&folder, "reid index 0 --out gallery --method colour --overwrite", 0);
    assert_eq!(size(), 1);
}

#[test]
fn a_folder_from_detect_gives_one_match_for_each_track() {
    let folder = tempfile::tempdir().unwrap();
    let street = brownian::open(SAMPLE).unwrap();
    let grey = Vec::from_iter(street.pixels().map(|pixel| pixel[1]));
    let frames = [&b"FRAME\n"[..], &grey].concat().repeat(3);
    let header = b"YUV4MPEG2 W640 H480 F25:1 Cmono XCOLORRANGE=FULL\n";
    fs::write(folder.path().join("door.y4m"), [&header[..], &frames].concat()).unwrap();
    run(&folder, "detect door.y4m --crops crops", 0);
    let crops = brownian::video::Crops::read(folder.path().join("crops")).unwrap();
    fs::rename(folder.path().join("crops").join(&crops[1].file), folder.path().join("query.png"))
        .unwrap();

    let found = lines(&run(&folder, "reid rank query.png --gallery crops --format jsonl", 0));
    let matches = found[0]["matches"].as_array().unwrap();
    assert!(matches.len() >= 2 && 3 * matches.len() == crops.len());
    assert_mentions(&matches[0]["source"], &[crops[1].track.as_ref().unwrap()]);
    assert_eq!(
        [&matches[0]["track"], &matches[1]["track"]],
        [
            &json!({"source": "door.y4m", "frames": [1, 2]}),
            &json!({"source": "door.y4m", "frames": [0, 2]})
        ]
    );
    run(&folder, "reid index . --out gallery", 0);
    assert_mentions(
        run(&folder, "reid rank query.png --gallery gallery", 0).stdout,
        &["door.y4m, frames 0 to 2"],
    );
}

#[test]
fn eval_prints_and_plots_each_pair_of_cameras() {
    let folder = folder();
    save(folder.path(), "train/0999_c1_000.png", &crop(999, 1, 0));
    let found: Value = serde_json::from_str(
        &run(&folder, "reid eval train --trials 2 --json --plot cmc.svg", 0).stdout,
    )
    .unwrap();
    assert_eq!(
        [&found["queries"], &found["unmatched_queries"], &found["gallery"], &found["cmc"][49]],
        [&json!(60), &json!(2), &json!(16), &json!(1.0)]
    );
    assert_eq!(
        [&found["camera_pairs"][0]["gallery"], &found["camera_pairs"][1]["gallery"]],
        [15, 16]
    );
    assert!(
        ["rank_1", "nauc", "map"].iter().all(|name| found[name].as_f64() > Some(0.5)),
        "{found}"
    );
    assert_mentions(
        fs::read_to_string(folder.path().join("cmc.svg")).unwrap(),
        &["camera 2 to 1", "rank", "polyline"],
    );
    assert_mentions(
        run(&folder, "reid eval train --method brownian", 0).stdout,
        &["1 trial", "camera 1 to 2", "not in the gallery: 1"],
    );
    run(&folder, "reid eval train --method lbp --learn means", 2);
    run(&folder, "reid eval train --plot cmc.png", 2);
}

#[test]
fn a_crop_is_added_once_however_its_path_is_spelt() {
    let folder = tempfile::tempdir().unwrap();
    for (name, person) in [("a/seen/1.png", 1), ("a/copy/1.png", 1), ("b/seen/1.png", 2)] {
        save(folder.path(), name, &crop(person, 1, 0));
    }
    let gallery = folder.path().join("gallery");
    let add = |from: &str, crops: &str| {
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("brownian");
        command.args(["reid", "index", crops, "--add", "--method", "hog", "--out"]).arg(&gallery);
        let said = command.current_dir(folder.path().join(from)).assert().success();
        (Gallery::load(&gallery).unwrap().len(), said.get_output().stderr.starts_with(b"warning"))
    };
    let absolute = folder.path().join("a/seen");
    for (from, crops) in
        [("a", "seen"), ("a", "./seen/"), ("a/seen", "."), ("", absolute.to_str().unwrap())]
    {
        assert_eq!(add(from, crops), (1, false), "{crops} from {from}");
    }
    assert_eq!([add("a", "copy"), add("b", "seen")], [(2, false), (3, true)]);
}

/// A folder `seen` as `detect --crops` leaves it, with a track of two crops, and the list's lines.
fn tracked() -> (TempDir, [String; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let lines = [0, 1].map(|frame| {
        let file = format!("t/{frame}.png");
        save(folder.path(), &format!("seen/{file}"), &crop(1, 1, frame));
        json!({"file": file, "source": "v", "frame": frame, "bbox": [0, 0, 9, 9], "score": frame, "track": "t"})
            .to_string()
    });
    fs::write(folder.path().join("seen/crops.jsonl"), lines.join("\n")).unwrap();
    (folder, lines)
}

#[test]
fn no_crop_is_lost_however_the_list_of_tracks_was_edited() {
    let (folder, [first, second]) = tracked();
    let index = |list: String| {
        fs::write(folder.path().join("seen/crops.jsonl"), list).unwrap();
        let said = run(&folder, "reid index seen --method hog --out gallery", 0).stderr;
        (Gallery::load(folder.path().join("gallery")).unwrap(), said)
    };
    let (wanted, _) = index(format!("{first}\n{second}\n"));
    let (found, said) = index(format!("\u{feff}{second}\r\n\r\n{first}\r\n{second}"));
    assert!(
        wanted.len() == 1 && found.to_bytes() == wanted.to_bytes() && !said.contains("warning")
    );

    let (found, said) = index(format!("{first}\n{}", &second[..30]));
    let tracks = found.sightings().iter().map(|seen| (&seen.source[..], seen.track.is_some()));
    assert_eq!(Vec::from_iter(tracks), [("seen/t/0.png", true), ("seen/t/1.png", false)]);
    assert_mentions(said, &["warning: seen/t/1.png", "does not list it"]);
}

#[test]
fn an_output_that_would_do_harm_or_fail_is_refused_before_any_crop_is_read() {
    let (folder, _) = tracked();
    save_pairs(folder.path(), 0..2, |person, camera| format!("people/{person}_c{camera}.png"));
    run(&folder, "reid index seen --method hog --out gallery", 0);
    for name in ["seen/t/0.png", "people/0_c1.png"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    for (line, code, words) in [
        ("index seen --out seen/crops.jsonl", 1, "overwrite an input"),
        ("index seen --out missing/gallery", 1, "missing/gallery"),
        ("train people --out people", 1, "people"),
        ("rank --out people/1_c1.png people/1_c2.png --gallery gallery", 2, "picture's name"),
        ("rank --sheet people/1_c1.png people/1_c2.png --gallery gallery", 2, "did not draw"),
        ("eval people --plot missing/cmc.svg", 1, "missing/cmc.svg"),
        ("rank seen --gallery gallery --out ./gallery", 1, "overwrite an input"),
        ("rank people --gallery seen --out seen/crops.jsonl", 1, "overwrite an input"),
        ("rank people --gallery gallery --out seen/crops.jsonl", 2, "list of crops"),
        ("rank people --gallery gallery --sheet seen/t/1.png", 1, "overwrite an input"),
        ("rank people --gallery gallery --out both --sheet seen/../both", 2, "two outputs"),
    ] {
        let said = run(&folder, &format!("reid {line}"), code).stderr;
        assert!(said.contains(words) && said.lines().count() == 1, "{line}: {said}");
    }
    assert!(run(&folder, "weights gallery", 1).stderr.contains("a detector or a classifier"));
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_still_gets_its_sheet_and_a_full_disk_or_a_kill_spares_the_gallery() {
    use std::process::Command;

    let ((folder, _), program) = (tracked(), assert_cmd::cargo::cargo_bin!("brownian"));
    run(&folder, "reid index seen --method colour --out gallery", 0);
    let (_, closed) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
    let mut rank = Command::new(program);
    rank.args("reid rank seen/t --gallery gallery --sheet sheet.png".split(' '));
    let ranked = rank.current_dir(&folder).stdout(closed).output().unwrap();
    assert!(ranked.status.success() && ranked.stderr.is_empty(), "{ranked:?}");
    assert_eq!(brownian::open(folder.path().join("sheet.png")).unwrap().height(), 390);

    // Past the limit on a file's size, a write fails if the signal is ignored, and kills if it is not.
    let (gallery, add) = (
        || fs::read(folder.path().join("gallery")).unwrap(),
        "reid index seen/t --add --out gallery",
    );
    let before = gallery();
    for trap in ["trap '' XFSZ;", ""] {
        let script = format!("{trap} ulimit -c 0; ulimit -f 2; exec \"$0\" {add}");
        let mut shell = Command::new("sh");
        let added = shell.args(["-c", &script]).arg(program).current_dir(&folder).output().unwrap();
        assert!(!added.status.success() && gallery() == before, "{added:?}");
    }
    assert_mentions(run(&folder, add, 0).stderr, &["a gallery of 3"]);
}
