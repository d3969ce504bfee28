//! Dollár's protocol and average precision, on cases small enough to work out by hand.

use std::fs;
use std::path::PathBuf;

use brownian::detect::{Dataset, Evaluation, Evaluator, LabelledImage};
use brownian::io::{self, CocoIds, Frame};
use brownian::{Detection, Detector, Rect};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Log, assert_mentions, cpu, street};

pub fn at(x: f64) -> Rect {
    Rect::new(x, 0.0, 41.0, 100.0)
}

fn dataset(category: &str, images: Vec<LabelledImage>) -> Dataset {
    Dataset { category: category.into(), images, negatives: Vec::new() }
}

/// One image with these boxes and detections, and nine empty ones.
pub fn score(
    category: &str,
    boxes: &[Rect],
    ignored: &[Rect],
    found: &[(Rect, f32)],
) -> Evaluation {
    let mut evaluator = Evaluator::new(&dataset(category, Vec::new()));
    let image = LabelledImage {
        boxes: boxes.to_vec(),
        ignored: ignored.to_vec(),
        ..LabelledImage::default()
    };
    evaluator
        .add(&image, &Vec::from_iter(found.iter().map(|&(bbox, score)| Detection { bbox, score })));
    (0..9).for_each(|_| evaluator.add(&LabelledImage::default(), &[]));
    evaluator.finish().unwrap()
}

#[test]
fn the_curve_steps_at_each_false_box() {
    let boxes = [0.0, 100.0, 200.0, 300.0].map(at);
    // A hit, a second box on the same person, and two more hits.
    let scores = score(
        "person",
        &boxes,
        &[],
        &[(at(200.0), -1.0), (at(0.0), 3.0), (at(2.0), 2.0), (at(100.0), 1.0)],
    );
    assert_eq!(scores.miss_rates, [0.75, 0.75, 0.75, 0.75, 0.25, 0.25, 0.25, 0.25, 0.25]);
    assert!(
        (scores.log_average_miss_rate - (0.75f64.powi(4) * 0.25f64.powi(5)).powf(1.0 / 9.0)).abs()
            < 1e-12
    );
    assert_eq!(scores.curve, [[0.0, 1.0], [0.0, 0.75], [0.1, 0.5], [0.1, 0.25]]);
    // The precision is 1 at the 26 recalls up to 0.25, and 0.75 at the next 50.
    assert_eq!(scores.average_precision, (26.0 + 50.0 * 0.75) / 101.0);
    assert_eq!(
        (scores.miss_rate_at_1_fppi, scores.miss_rate_at_0, scores.fppi_at_0),
        (0.25, 0.5, 0.1)
    );
}

#[test]
fn a_tie_earns_nothing() {
    assert_eq!(
        score("person", &[at(0.0)], &[], &[(at(0.0), 1.0), (at(500.0), 1.0)]).miss_rates[0],
        1.0
    );
}

#[test]
fn crowds_and_small_people_count_neither_way() {
    let (small, crowd) = (Rect::new(300.0, 0.0, 16.0, 40.0), Rect::new(500.0, 0.0, 300.0, 100.0));
    let scores = score(
        "person",
        &[at(0.0), small],
        &[crowd],
        &[(small, 3.0), (at(510.0), 3.0), (at(600.0), 2.0), (at(0.0), 1.0)],
    );
    assert_eq!((scores.objects, scores.average_precision, scores.fppi_at_0), (1, 1.0, 0.0));
}

#[test]
fn lines_are_matched_to_images_by_the_ends_of_their_paths() {
    let image = |path: &str, x| LabelledImage {
        path: path.into(),
        boxes: vec![at(x)],
        ..LabelledImage::default()
    };
    let data = dataset(
        "person",
        vec![
            image("data/day/1.jpg", 0.0),
            image("data/night/1.jpg", 200.0),
            image("data/2.jpg", 0.0),
        ],
    );
    let frame = |source: &str, x| Frame {
        source: source.into(),
        frame: 0,
        width: 0,
        height: 0,
        detections: vec![Detection { bbox: at(x), score: 1.0 }],
    };

    let mut log = Log::default();
    let scores = data
        .evaluate(
            &[frame("/copy/night/1.jpg", 200.0), frame("day/1.jpg", 0.0), frame("3.jpg", 0.0)],
            &mut log,
        )
        .unwrap();
    assert!((scores.miss_rate_at_0 - 1.0 / 3.0).abs() < 1e-12);
    assert_eq!(log.warnings.len(), 2);
    assert_mentions(
        data.evaluate(&[frame("1.jpg", 0.0)], &mut ()).unwrap_err(),
        &["1.jpg", "folder"],
    );
    assert_mentions(
        data.evaluate(&[frame("2.jpg", 0.0), frame("2.jpg", 0.0)], &mut ()).unwrap_err(),
        &["more than one"],
    );
    assert_mentions(data.evaluate(&[frame("3.jpg", 0.0)], &mut ()).unwrap_err(), &["no line"]);
}

/// Writes a COCO file whose people have the category id 1, and whose dogs have 2.
pub fn coco(images: Value, annotations: Value) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("boxes.json");
    let categories = json!([{"id": 1, "name": "person"}, {"id": "2", "name": "dog"}]);
    let coco = json!({"images": images, "annotations": annotations, "categories": categories});
    fs::write(&path, coco.to_string()).unwrap();
    (folder, path)
}

#[test]
fn a_box_outside_an_image_of_unlisted_size_is_noticed() {
    let (folder, path) = coco(
        json!([{"id": 1, "file_name": "a.png"}]),
        json!([0, 900].map(|x| json!({"image_id": 1, "category_id": 1, "bbox": [x, 0, 41, 100]}))),
    );
    io::save_png(folder.path().join("a.png"), &street(160, 120)).unwrap();
    let (data, mut log) = (Dataset::from_coco(path, None, &mut ()).unwrap(), Log::default());
    let line = Frame { source: "a.png".into(), frame: 0, width: 0, height: 0, detections: vec![] };
    let scanned = Detector::people(&cpu()).unwrap().evaluate(&data, &mut log).unwrap();
    assert_eq!((scanned.objects, data.evaluate(&[line], &mut log).unwrap().objects), (1, 1));
    assert_eq!(log.warnings.len(), 2);
    log.warnings.iter().for_each(|warning| assert_mentions(warning, &["a.png", "900", "160×120"]));
}

#[test]
fn an_image_too_large_to_scan_counts_as_missed_and_an_unreadable_one_is_left_out() {
    let (folder, path) = coco(
        json!([{"id": 1, "file_name": "large.png"}, {"id": 2, "file_name": "missing.png"}]),
        json!([1, 2].map(|id| json!({"image_id": id, "category_id": 1, "bbox": [0, 0, 41, 100]}))),
    );
    io::save_png(folder.path().join("large.png"), &street(640, 480)).unwrap();
    let (data, mut log) = (Dataset::from_coco(path, None, &mut ()).unwrap(), Log::default());
    let scores =
        Detector::people(&cpu()).unwrap().min_height(1.0).evaluate(&data, &mut log).unwrap();
    assert_eq!((scores.images, scores.objects, scores.miss_rate_at_1_fppi), (1, 1, 1.0));
    assert_eq!(scores.images_left_out, 1);
    assert_mentions(&log.failures[0], &["large.png", "missed", "limit"]);
    assert_mentions(&log.failures[1], &["missing.png"]);
}

/// Scores a file of detections on two images, of which the second has a person at x = 100.
fn score_file(names: [&str; 2], text: &str, log: &mut Log) -> brownian::Result<Evaluation> {
    let image = |id, name| json!({"id": id, "file_name": name, "width": 640, "height": 480});
    let (folder, path) = coco(
        json!([image(10, names[0]), image(20, names[1])]),
        json!([{"image_id": 20, "category_id": 1, "bbox": [100, 0, 41, 100]}]),
    );
    let file = folder.path().join("found");
    fs::write(&file, text).unwrap();
    let frames = io::read_detections(&file, &CocoIds::read(&path, "person")?, log)?;
    Dataset::from_coco(&path, None, log)?.evaluate(&frames, log)
}

const SEQUENCE: [&str; 2] = ["img1/000001.jpg", "img1/000002.jpg"];

#[test]
fn every_format_of_detections_scores_alike() {
    let line = |source: &str, frame: usize, score: f32| {
        let detections = vec![Detection { bbox: at(100.0), score }];
        json!(Frame { source: source.into(), frame, width: 640, height: 480, detections })
            .to_string()
    };
    let result = |image: Value, category, score| json!({"image_id": image, "category_id": category, "bbox": at(100.0), "score": score});
    for text in [
        line("000001.jpg", 0, 0.9) + "\n" + &line("000002.jpg", 0, 0.5),
        line("clip.y4m", 0, 0.9) + "\n" + &line("clip.y4m", 1, 0.5),
        json!([result(json!("20"), 1, 0.5), result(json!(20), 2, 1.0), result(json!(10), 1, 0.9)])
            .to_string(),
        "\u{feff}1,-1,101,1,41,100,0.9,-1,-1,-1\r\n\r\n2.0, 5, 101, 1, 41, 100, 0.5\r\n".into(),
        line("C:\\img1\\000001.jpg", 0, 0.9) + "\r\n" + &line("C:\\img1\\000002.jpg", 0, 0.5),
        r#"[{"image_id": 20, "category_id": 1, "segmentation": [[100,0,141,0,141,100]], "score": 0.5},
            {"image_id": 10, "category_id": 1, "bbox": [100,0,41,100], "area": NaN, "score": 0.9}]"#.into(),
        format!("[{}, {}]", line("000001.jpg", 0, 0.9), line("000002.jpg", 0, 0.5)),
        line("000001.jpg", 0, 0.9).replace("640", "640.0") + &line("000002.jpg", 0, 0.5).replace("0.5", "\"0.5\""),
        "# a comment\n1  -1 101 1 41 100 0.9 \n2.0e+00 -1 101 1 41 100 5e-01\n".into(),
        "1\t-1\t101\t1\t41\t100\t0.9\n2\t-1\t101\t1\t41\t100\t0.5".into(),
        "My run;;;;;;\n1;-1;101,0;1;41;100;0,9\n;;;;;;\n2;-1;101;1;41;100;0,5".into(),
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n1,-1,101,1,41,100,0.9,-1,-1,-1\n2,-1,101,1,41,100,0.5,-1,-1,-1".into(),
        ",Score,Frame,X,Y,W,H\n0,0.9,1,101,1,41,100\n1,0.5,2,101,1,41,100".into(),
    ] {
        let mut log = Log::default();
        let scores = score_file(SEQUENCE, &text, &mut log).unwrap();
        assert_eq!(scores.curve, [[0.0, 1.0], [0.5, 0.0]], "{text}");
        assert_eq!((log.warnings, log.failures), (vec![], vec![]));
    }
}

#[test]
fn detections_that_cannot_be_placed_are_not_guessed_at() {
    let mot = "1,-1,101,1,41,100,0.9,-1,-1,-1";
    for (names, text, mentions) in [
        (["a.jpg", "b.jpg"], mot, &["named by number", "a.jpg"][..]),
        (["0.jpg", "1.jpg"], mot, &["from 1", "0.jpg"]),
        (["a/1.jpg", "b/1.jpg"], mot, &["one sequence", "1.jpg"]),
        (SEQUENCE, "0,-1,101,1,41,100,0.9", &["line 1", "from 1"]),
        (SEQUENCE, "1,-1,101,1,41,100,0.9\r2,-1,,1,41,100,0.9,-1", &["line 2"]),
        (SEQUENCE, "7,-1,101,1,41,100,0.9", &["no line"]),
        (
            SEQUENCE,
            r#"[{"image_id": 20, "category_id": 0, "bbox": [0,0,9,9], "score": 1}]"#,
            &["category id 1"],
        ),
        (SEQUENCE, r#"[{"image_id": 20, "category_id": 1, "bbox": [0,0,9,9]}]"#, &["score"]),
        (SEQUENCE, " ", &["empty"]),
        (
            SEQUENCE,
            r#"{"source": "a", "detections": [{"bbox": [0.1,0,0.2,0.9], "score": 1}]}"#,
            &["fractions"],
        ),
        (
            SEQUENCE,
            r#"{"source": "a", "detections": [{"bbox": [0,0,9,9], "score": NaN}]}"#,
            &["NaN", "finite", "line 1"],
        ),
        (
            SEQUENCE,
            "frame,id,x1,y1,w,h,conf,x,y,z\n2,-1,101,1,41,100,0.9,-1,-1,-1",
            &["line 1", "x1"],
        ),
        (SEQUENCE, "2,-1,n/a,1,41,100,0.9", &["line 1", "n/a"]),
        (
            SEQUENCE,
            r#"[{"image_id": 20, "category_id": 1, "bbox": [0,0,9,9], "score": NaN}]"#,
            &["result 1", "score"],
        ),
        (SEQUENCE, "2,1,101,1,41,100,1,1,0.8\n2,2,9,1,41,100,0,7,1", &["ground truth"]),
        (
            SEQUENCE,
            "frame,id,x1,y1,x2,y2,score\n2,-1,101,1,142,101,0.9",
            &["line 1", "x2", "x,y,w,h"],
        ),
        (SEQUENCE, "0 0.5 0.5 0.1 0.2 0.9", &["neither JSON", "MOTChallenge"]),
        (["a.jpg", "a.jpg"], "[]", &["a.jpg", "listed more than once"]),
    ] {
        assert_mentions(score_file(names, text, &mut Log::default()).unwrap_err(), mentions);
    }
    let mut log = Log::default();
    let resized = r#"{"source": "000001.jpg", "width": 320, "height": 240, "detections": []}"#;
    let scores = score_file(SEQUENCE, resized, &mut log).unwrap();
    assert_eq!((scores.images, scores.images_left_out), (1, 1));
    assert_mentions(&log.failures[0], &["640×480", "320×240"]);
}

#[test]
fn a_trackers_output_with_no_scores_gets_a_warning() {
    let (text, mut log) =
        ("1,1,9,1,41,100,1,-1,-1,-1\n2,2,101,1,41,100,1,-1,-1,-1", Log::default());
    assert_eq!(score_file(SEQUENCE, text, &mut log).unwrap().average_precision, 0.5);
    assert_mentions(log.warnings.concat(), &["found", "every score is 1"]);
}

#[test]
fn mot_lines_count_from_1_and_are_read_back_as_they_were() {
    let detection = Detection { bbox: Rect::new(0.0, 2.25, 41.0, 100.5), score: -0.25 };
    let line = io::mot_line(0, &detection);
    assert_eq!(line, "1,-1,1,3.25,41,100.5,-0.25,-1,-1,-1");
    let (folder, path) = coco(json!([{"id": 1, "file_name": SEQUENCE[0]}]), json!([]));
    let (file, ids) = (folder.path().join("det.txt"), CocoIds::read(path, "person").unwrap());
    fs::write(&file, line).unwrap();
    assert_eq!(io::read_detections(file, &ids, &mut ()).unwrap()[0].detections, [detection]);
}
