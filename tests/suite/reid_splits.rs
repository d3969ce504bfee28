//! Training and test splits of re-identification data sets.

use std::fs;
use std::ops::Range;
use std::path::Path;

use brownian::Result;
use brownian::reid::{
    DatasetLayout, Evaluation, Evaluator, Label, Labelled, Learning, Method, Model, Trainer,
};
use tempfile::TempDir;

use crate::forgery::{self, Forgery};
use crate::reid_people::{crop, labelled, save, save_pairs};
use crate::support::{Log, assert_mentions, cpu};

const MARKET_NAMES: [&str; 3] = ["bounding_box_train", "query", "bounding_box_test"];

fn train_model(data: &Labelled, log: &mut Log) -> Model {
    Trainer::new(&cpu()).method(Method::Colour).train(data, log).unwrap()
}

fn evaluate_model(model: Model, data: &Labelled) -> Result<Evaluation> {
    Evaluator::new(&cpu()).model(model).trials(1).evaluate(data, &mut ())
}

fn evaluate_learning(directory: &Path, layout: DatasetLayout, log: &mut Log) -> Result<Evaluation> {
    let data = Labelled::open_with_layout([directory], layout)?;
    Evaluator::new(&cpu()).method(Method::Colour).learning(Learning::Metric).evaluate(&data, log)
}

/// Saves two views of people with `training_ids`, and of other people with the IDs 0 to 3.
fn save_splits([training, query, gallery]: [&str; 3], training_ids: Range<u64>) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let training_people = 100 + training_ids.start..100 + training_ids.end;
    save_pairs(directory.path(), training_people, |person, camera| {
        format!("{training}/{:04}_c{camera}.png", person - 100)
    });
    save_pairs(directory.path(), 0..4, |person, camera| {
        format!("{}/{person:04}_c{camera}.png", [query, gallery][camera - 1])
    });
    directory
}

#[test]
fn evaluate_model_on_its_training_crops_returns_error() {
    let data = labelled(0..4, 2);
    let error = evaluate_model(train_model(&data, &mut Log::default()), &data).unwrap_err();
    assert_mentions(error, &["trained on 8 of the 8 test crops"]);
}

#[test]
fn evaluate_saved_model_on_renamed_copy_returns_error() {
    let bytes = train_model(&labelled(100..104, 2), &mut Log::default()).to_bytes();
    let directory = tempfile::tempdir().unwrap();
    save_pairs(directory.path(), 0..4, |person, camera| format!("{person}_c{camera}.png"));
    save(directory.path(), "3_c2_copy.bmp", &crop(101, 1, 0));
    let data = Labelled::open(directory.path()).unwrap();
    let error = evaluate_model(Model::from_bytes(&bytes).unwrap(), &data).unwrap_err();
    assert_mentions(error, &["1 of the 9 test crops", "3_c2_copy.bmp"]);
}

#[test]
fn evaluate_model_on_other_crops_with_same_ids_succeeds() {
    let crops = Vec::from_iter((0..8).map(|index| crop(100 + index / 2, 1, index % 2)));
    let labels = (0..8).map(|index| Label::new(index / 2, 1 + index % 2));
    let model = train_model(&Labelled::new(crops, labels).unwrap(), &mut Log::default());
    assert_eq!(evaluate_model(model, &labelled(0..4, 2)).unwrap().scores.queries, 8);
}

#[test]
fn evaluate_model_on_splits_that_trained_it_succeeds() {
    let directory = save_splits(MARKET_NAMES, 0..5);
    let data = Labelled::open(directory.path()).unwrap();
    let model = train_model(&data, &mut Log::default());
    assert_eq!(evaluate_model(model, &data).unwrap().scores.queries, 4);
}

#[test]
fn labelled_sample_range_gives_the_pixels_of_the_8_bit_crops() {
    let directory = tempfile::tempdir().unwrap();
    save_pairs(directory.path(), 0..3, |person, camera| format!("{person}_c{camera}.tif"));
    let data = Labelled::open(directory.path()).unwrap();
    let expected = train_model(&data, &mut Log::default()).to_bytes();
    for path in data.crops().files() {
        crate::evaluation_protocol::convert_to_float_tiff(path);
    }
    let data = data.sample_range(brownian::io::SampleRange::new(0.0, 255.0).unwrap());
    assert!(train_model(&data, &mut Log::default()).to_bytes() == expected);
}

#[test]
fn model_without_hashes_serializes_identically() {
    let bytes = fs::read(forgery::path("reid-model")).unwrap();
    assert!(Model::from_bytes(&bytes).unwrap().to_bytes() == bytes);
}

#[test]
fn model_with_hashes_serializes_identically() {
    let bytes = train_model(&labelled(0..3, 2), &mut Log::default()).to_bytes();
    assert!(Model::from_bytes(&bytes).unwrap().to_bytes() == bytes);
}

#[test]
fn model_hashes_match_reference_xxh3() {
    let gradient = |offset: u32| {
        let pixel = |x, y| [x + offset, y * offset, x * y].map(|value| value as u8).into();
        brownian::image::RgbImage::from_fn(16, 32, pixel)
    };
    let labels = (0..4).map(|index| Label::new(index / 2, index % 2));
    let data = Labelled::new([1, 2, 50, 60].map(gradient).to_vec(), labels).unwrap();
    let file = Forgery::of(&train_model(&data, &mut Log::default()).to_bytes());
    let (_, shape, bytes) = &file.tensors["training_crops"];
    // The XXH3-64 of the first crop with seed 16, from the reference implementation.
    let expected = 0x61e1_8a1a_4a41_f292_u64.to_le_bytes();
    assert!(shape == &[4, 8] && bytes.as_chunks().0.contains(&expected));
}

#[test]
fn model_hash_count_mismatch_returns_error() {
    let mut file = Forgery::of(&train_model(&labelled(0..3, 2), &mut Log::default()).to_bytes());
    file.set("training_crops", [0; 9]);
    assert_mentions(Model::from_bytes(&file.bytes()).unwrap_err(), &["9 bytes", "6 hashes"]);
}

#[test]
fn splits_numbered_from_0_keep_all_people() {
    for names in [MARKET_NAMES, ["train", "query", "gallery"], ["train", "query", "test"]] {
        let directory = save_splits(names, 0..5);
        let actual =
            evaluate_learning(directory.path(), DatasetLayout::Auto, &mut Log::default()).unwrap();
        let counts =
            (actual.training_people, actual.scores.queries, actual.scores.unmatched_queries);
        assert_eq!(counts, (5, 4, 0), "{names:?}");
    }
}

#[test]
fn splits_sharing_ids_warn_unless_layout_is_given() {
    let directory = save_splits(MARKET_NAMES, 2..7);
    let [inferred, given] = [DatasetLayout::Auto, DatasetLayout::Market].map(|layout| {
        let mut log = Log::default();
        evaluate_learning(directory.path(), layout, &mut log).unwrap();
        log.warnings.concat()
    });
    assert_mentions(inferred, &["2 person IDs", "--layout market-shared"]);
    assert_eq!(given, "");
}

#[test]
fn splits_market_shared_exclude_tested_people_from_training() {
    let directory = save_splits(MARKET_NAMES, 2..7);
    let mut log = Log::default();
    let actual =
        evaluate_learning(directory.path(), DatasetLayout::MarketShared, &mut log).unwrap();
    assert_eq!(actual.training_people, 3);
    assert_mentions(log.warnings.concat(), &["2 people", "excluded from training"]);
}

#[test]
fn splits_with_test_crop_in_training_return_error() {
    let directory = save_splits(MARKET_NAMES, 10..14);
    save(directory.path(), "bounding_box_train/0010_c1_copy.png", &crop(2, 1, 0));
    let error =
        evaluate_learning(directory.path(), DatasetLayout::Auto, &mut Log::default()).unwrap_err();
    assert_mentions(error, &["training split contains 1 of the 8", "0002_c1.png"]);
}

#[test]
fn splits_with_camera_0_do_not_match_within_it() {
    let directory = save_splits(MARKET_NAMES, 10..14);
    save(directory.path(), "query/0007_c0.png", &crop(7, 1, 0));
    save(directory.path(), "bounding_box_test/0007_c0.png", &crop(7, 1, 1));
    let actual =
        evaluate_learning(directory.path(), DatasetLayout::Auto, &mut Log::default()).unwrap();
    assert_eq!((actual.scores.queries, actual.scores.unmatched_queries), (4, 1));
}

#[test]
fn splits_with_unlabeled_images_warn_except_for_gt_bbox() {
    let directory = save_splits(MARKET_NAMES, 10..14);
    save(directory.path(), "gt_bbox/0001_c1.png", &crop(1, 1, 1));
    save(directory.path(), "extra/0001_c2.png", &crop(1, 2, 1));
    let mut log = Log::default();
    evaluate_learning(directory.path(), DatasetLayout::Auto, &mut log).unwrap();
    let [warning] = &log.warnings[..] else { panic!("{:?}", log.warnings) };
    assert!(warning.contains("0001_c2.png") && !warning.contains("more"), "{warning}");
}

#[test]
fn splits_market_without_training_score_model() {
    let directory = save_splits(MARKET_NAMES, 0..0);
    let data = Labelled::open_with_layout([directory.path()], DatasetLayout::Market).unwrap();
    let model = train_model(&labelled(100..104, 2), &mut Log::default());
    assert_eq!(evaluate_model(model, &data).unwrap().scores.queries, 4);
}

#[test]
fn training_person_with_one_crop_warns() {
    let directory = save_splits(MARKET_NAMES, 10..14);
    save(directory.path(), "bounding_box_train/0020_c1.png", &crop(120, 1, 0));
    let mut training_log = Log::default();
    train_model(&Labelled::open(directory.path()).unwrap(), &mut training_log);
    let mut evaluation_log = Log::default();
    let actual = evaluate_learning(directory.path(), DatasetLayout::Auto, &mut evaluation_log);
    assert_eq!(actual.unwrap().training_people, 4);
    for log in [training_log, evaluation_log] {
        assert_mentions(log.warnings.concat(), &["1 people have only one crop", "0020_c1.png"]);
    }
}

#[cfg(feature = "cli")]
#[test]
fn reid_eval_command_on_training_crops_exits_with_1() {
    use crate::command_line::run;

    let directory = save_splits(MARKET_NAMES, 0..4);
    run(&directory, "reid train bounding_box_train --method colour --out model", 0);
    let outcome = run(&directory, "reid eval bounding_box_train --model model", 1);
    assert_mentions(outcome.stderr, &["trained on 8 of the 8"]);
}

#[cfg(feature = "cli")]
#[test]
fn reid_commands_layout_option_selects_layout() {
    use crate::command_line::{json, run};

    let directory = save_splits(MARKET_NAMES, 2..7);
    let options = ". --method colour --layout market-shared";
    let evaluated = run(&directory, &format!("reid eval {options} --learn metric --json"), 0);
    assert_eq!(json(&evaluated)["training_people"], 3);
    let trained = run(&directory, &format!("reid train {options} --out model"), 0);
    assert_mentions(trained.stderr, &["in the training split, crops: 6, people: 3"]);
}
