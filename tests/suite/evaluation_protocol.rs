//! `eval` against Dollár's protocol and COCO's average precision.

use std::fs;

use brownian::detect::{Classifier, Dataset, LabelledImage, Trainer};
use brownian::image::{DynamicImage, RgbImage};
use brownian::io::{self, CocoIds, ListOptions, SampleRange};
use brownian::{Detector, Rect, Size};
use serde_json::json;

use crate::evaluation::{at, coco, score};
use crate::support::{Log, SAMPLE, assert_mentions, cpu};
use crate::training::write_targets;

const WIDE_PERSON: Rect = Rect::new(100.0, 200.0, 300.0, 60.0);
/// Its IoU with [`WIDE_PERSON`] is 0.90, and 0 if both are reshaped.
const SHIFTED_WIDE_BOX: Rect = Rect::new(130.0, 200.0, 270.0, 60.0);
/// Its IoU with [`WIDE_PERSON`] is 0.03, and 1 if both are reshaped.
const CENTERED_NARROW_BOX: Rect = Rect::new(245.5, 200.0, 9.0, 60.0);

#[test]
fn miss_rate_detection_under_40_pixels_is_discarded() {
    let compute_fppi = |height| {
        let detection = (Rect::new(300.0, 0.0, 16.0, height), 1.0);
        score("person", &[at(0.0)], &[], &[detection]).fppi_at_0
    };
    assert_eq!([39.9, 40.0].map(compute_fppi), [0.0, 0.1]);
}

#[test]
fn miss_rate_detection_under_40_pixels_matches_nobody() {
    let person = Rect::new(0.0, 0.0, 20.0, 50.0);
    let compute_miss_rate = |height| {
        let detection = (Rect { height, ..person }, 1.0);
        score("person", &[person], &[], &[detection]).miss_rate_at_0
    };
    assert_eq!([39.0, 40.0].map(compute_miss_rate), [1.0, 0.0]);
}

#[test]
fn miss_rate_other_category_counts_small_boxes() {
    let small = Rect::new(300.0, 0.0, 8.0, 20.0);
    let detections = [(small, 1.0), (Rect { x: 400.0, ..small }, 1.0)];
    let scores = score("sign", &[at(0.0), small], &[], &detections);
    assert_eq!((scores.objects, scores.miss_rate_at_0, scores.fppi_at_0), (2, 0.5, 0.1));
}

#[test]
fn upright_person_is_reshaped_for_miss_rate_only() {
    let person = Rect::new(-27.0, 0.0, 95.0, 100.0);
    let scores = score("person", &[person], &[], &[(at(0.0), 1.0)]);
    assert_eq!((scores.miss_rate_at_0, scores.average_precision), (0.0, 0.0));
}

#[test]
fn wide_person_iou_0_90_is_found() {
    let scores = score("person", &[WIDE_PERSON], &[], &[(SHIFTED_WIDE_BOX, 1.0)]);
    assert_eq!((scores.average_precision, scores.miss_rate_at_0), (1.0, 0.0));
}

#[test]
fn wide_person_iou_0_03_is_missed() {
    let scores = score("person", &[WIDE_PERSON], &[], &[(CENTERED_NARROW_BOX, 1.0)]);
    assert_eq!((scores.average_precision, scores.miss_rate_at_0), (0.0, 1.0));
}

#[test]
fn miss_rate_wide_person_among_pedestrians_keeps_shape() {
    let compute_miss_rate = |bbox| {
        let people = [at(0.0), at(100.0), at(200.0), WIDE_PERSON];
        score("person", &people, &[], &[(bbox, 1.0)]).miss_rate_at_0
    };
    assert_eq!([SHIFTED_WIDE_BOX, CENTERED_NARROW_BOX].map(compute_miss_rate), [0.75, 1.0]);
}

#[test]
fn miss_rate_mostly_wide_people_has_no_min_height() {
    let lying = [200.0, 300.0].map(|y| Rect::new(0.0, y, 150.0, 30.0));
    let scores = score("person", &[at(0.0), lying[0], lying[1]], &[], &[(lying[0], 1.0)]);
    assert_eq!((scores.min_height, scores.objects, scores.small_objects), (0.0, 3, 0));
}

#[test]
fn evaluation_only_small_people_scores_them() {
    let small = Rect::new(0.0, 0.0, 8.0, 20.0);
    let scores = score("person", &[small], &[], &[(small, 1.0)]);
    assert_eq!((scores.average_precision, scores.miss_rate_at_0), (1.0, 0.0));
}

#[test]
fn average_precision_small_person_counts() {
    let small = Rect::new(300.0, 0.0, 8.0, 20.0);
    let scores = score("person", &[at(0.0), small], &[], &[(at(0.0), 1.0)]);
    // The precision is 1 at the 51 recalls up to 0.5.
    assert_eq!((scores.average_precision, scores.small_objects), (51.0 / 101.0, 1));
}

#[test]
fn average_precision_detection_101_is_discarded() {
    let compute_precision = |false_positive_count| {
        let mut detections = vec![(at(500.0), 2.0); false_positive_count];
        detections.push((at(0.0), 1.0));
        score("sign", &[at(0.0)], &[], &detections).average_precision
    };
    assert!((compute_precision(99) - 0.01).abs() < 1e-12);
    assert_eq!(compute_precision(100), 0.0);
}

#[test]
fn average_precision_equal_ious_match_last_object() {
    // The first detection is midway between the objects, and the second overlaps only the first enough.
    let detections = [(at(10.0), 2.0), (at(0.0), 1.0)];
    assert_eq!(score("sign", &[at(0.0), at(20.0)], &[], &detections).average_precision, 1.0);
}

/// Scores COCO `results` against people at `boxes` in the first of `image_ids`.
fn score_results(
    image_ids: [u32; 2],
    boxes: &[Rect],
    results: &serde_json::Value,
    log: &mut Log,
) -> brownian::detect::Evaluation {
    let images = image_ids.map(
        |id| json!({"id": id, "file_name": format!("{id}.png"), "width": 9000, "height": 480}),
    );
    let annotate = |bbox| json!({"image_id": image_ids[0], "category_id": 1, "bbox": bbox});
    let (directory, path) = coco(json!(images), boxes.iter().map(annotate).collect());
    let results_path = directory.path().join("results.json");
    fs::write(&results_path, results.to_string()).unwrap();
    let (dataset, ids) = Dataset::for_evaluation(path, None, None, log).unwrap();
    dataset.evaluate(&io::read_detections(results_path, &ids, log).unwrap(), log).unwrap()
}

#[test]
fn average_precision_equal_scores_rank_by_image_id() {
    let results = json!(
        [1, 2].map(|id| json!({"image_id": id, "category_id": 1, "bbox": at(0.0), "score": 1}))
    );
    let compute_precision = |image_ids| {
        score_results(image_ids, &[at(0.0)], &results, &mut Log::default()).average_precision
    };
    assert_eq!([[1, 2], [2, 1]].map(compute_precision), [1.0, 0.5]);
}

#[test]
fn average_precision_over_100_objects_in_image_warns() {
    let boxes = Vec::from_iter((0..101).map(|index| at(f64::from(50 * index))));
    let mut log = Log::default();
    score_results([1, 2], &boxes, &json!([]), &mut log);
    assert_mentions(log.warnings.concat(), &["1 images have more than 100 objects"]);
}

#[test]
fn held_out_people_follow_pedestrian_protocol() {
    let directory = tempfile::tempdir().unwrap();
    let path = write_targets(directory.path(), 4, 1, |coco| {
        coco["categories"][0]["name"] = json!("person");
        let annotate = |id| {
            [[60, 10, 40, 100], [5, 5, 12, 30]]
                .map(|bbox| json!({"image_id": id, "category_id": 7, "bbox": bbox}))
        };
        coco["annotations"] = (0..4).flat_map(annotate).collect();
    });
    let dataset = Dataset::from_coco(path, None, &mut ()).unwrap();
    let trainer = Trainer::new(&cpu()).window(Size::new(24, 48)).holdout(0.5);
    let trainer = trainer.classifier(Classifier::Linear);
    let scores = trainer.train(&dataset, &mut ()).unwrap().held_out.unwrap();
    assert_eq!((scores.min_height, scores.objects, scores.small_objects), (50.0, 2, 2));
}

#[test]
fn coco_path_directory_error_names_json_file() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("annotations")).unwrap();
    fs::write(directory.path().join("annotations/instances.json"), "{}").unwrap();
    let errors = [
        Dataset::from_coco(directory.path(), None, &mut ()).unwrap_err(),
        CocoIds::read(directory.path(), "person").unwrap_err(),
    ];
    for error in errors {
        assert_mentions(error, &["expected a COCO annotation file", "directory", "instances.json"]);
    }
}

#[test]
fn coco_path_directory_without_json_error_advises_export() {
    let directory = tempfile::tempdir().unwrap();
    let error = Dataset::from_coco(directory.path(), None, &mut ()).unwrap_err();
    assert_mentions(error, &["is a directory", "export the labels as COCO"]);
}

#[test]
fn negatives_in_subdirectories_are_reported_or_listed() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["1.png", "more/2.png"] {
        crate::reid_people::save(directory.path(), name, &RgbImage::new(8, 8));
    }
    let [(flat_count, flat_warning), recursive] = [false, true].map(|recursive| {
        let options = ListOptions::default().recursive(recursive);
        let mut log = Log::default();
        let dataset = Dataset::default().with_negatives_from(directory.path(), &options, &mut log);
        (dataset.unwrap().negatives.len(), log.warnings.concat())
    });
    assert_mentions(flat_warning, &["1 subdirectory", "--recursive"]);
    assert_eq!((flat_count, recursive), (1, (2, String::new())));
}

/// Replaces `path` by a float TIFF with samples from 0 to 255, which is unreadable without a sample range.
pub fn convert_to_float_tiff(path: &std::path::Path) {
    let mut image = DynamicImage::from(io::open(path).unwrap()).into_rgb32f();
    for sample in image.iter_mut() {
        *sample *= 255.0;
    }
    image.save_with_format(path, brownian::image::ImageFormat::Tiff).unwrap();
}

#[test]
fn detector_evaluate_with_applies_sample_range() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("person.tif");
    let street = io::open(SAMPLE).unwrap();
    let person = brownian::image::imageops::crop_imm(&street, 50, 146, 162, 309).to_image();
    person.save(&path).unwrap();
    convert_to_float_tiff(&path);
    let boxes = vec![Rect::new(30.0, 30.0, 102.0, 249.0)];
    let images = vec![LabelledImage { path, boxes, ..LabelledImage::default() }];
    let dataset = Dataset { category: "person".into(), images, negatives: Vec::new() };
    let detector = Detector::people(&cpu()).unwrap();
    let [fitting, too_wide] = [255.0, 1e6].map(|max| {
        let range = SampleRange::new(0.0, max).unwrap();
        detector.evaluate_with(&dataset, Some(range), &mut ()).unwrap().miss_rate_at_0
    });
    assert_eq!((fitting, too_wide), (0.0, 1.0));
}

#[test]
fn trainer_sample_range_applies_to_training_and_held_out_images() {
    let directory = tempfile::tempdir().unwrap();
    let path = write_targets(directory.path(), 2, 1, |_| ());
    let dataset = Dataset::from_coco(path, None, &mut ()).unwrap();
    for path in dataset.paths() {
        convert_to_float_tiff(path);
    }
    let trainer = Trainer::new(&cpu()).classifier(Classifier::Linear).window(Size::new(24, 24));
    let trainer = trainer.holdout(0.5).sample_range(SampleRange::new(0.0, 255.0).unwrap());
    let mut log = Log::default();
    let scores = trainer.train(&dataset, &mut log).unwrap().held_out.unwrap();
    assert_eq!((scores.images, log.failures), (1, vec![]));
}

#[cfg(target_os = "linux")]
#[test]
fn dataset_evaluate_non_utf8_names_match_their_images() {
    use std::os::unix::ffi::OsStrExt;

    let paths = [b"a\xfe.png", b"a\xff.png"].map(|name| std::ffi::OsStr::from_bytes(name).into());
    let images =
        paths.map(|path| LabelledImage { path, boxes: vec![at(0.0)], ..Default::default() });
    let frames = images.each_ref().map(|image| io::Frame {
        source: format!("copy/{}", io::encode_path(&image.path)),
        frame: 0,
        width: 640,
        height: 480,
        detections: vec![brownian::Detection { bbox: at(0.0), score: 1.0 }],
    });
    let dataset = Dataset { images: images.into(), ..Dataset::default() };
    assert_eq!(dataset.evaluate(&frames, &mut ()).unwrap().miss_rate_at_0, 0.0);
}

#[cfg(feature = "cli")]
#[test]
fn eval_command_applies_recursive_and_sample_range() {
    use crate::command_line::{json, run};

    let directory = tempfile::tempdir().unwrap();
    write_targets(directory.path(), 1, 1, |_| ());
    crate::reid_people::save(
        directory.path(),
        "negatives/more/1.tif",
        &crate::support::street(64, 48),
    );
    convert_to_float_tiff(&directory.path().join("negatives/more/1.tif"));
    let line = "eval --boxes 1.json --negatives negatives --recursive --sample-range 0,255 --json";
    assert_eq!(json(&run(&directory, line, 0))["images"], 2);
}
