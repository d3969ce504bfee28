//! Inputs outside a classifier's training range.

use std::path::Path;

use brownian::LayerSet;
use brownian::classify::{Crops, LabelType, Labelled, Model, Trainer};
use brownian::io::{SampleRange, SampleRanges};
use brownian::ndarray::{Array4, s};
use image::{ImageBuffer, Luma};

use crate::classification::stripes;
use crate::forgery::Forgery;
use crate::support::{Log, assert_mentions, cpu};

const CROP_COUNT: usize = 24;

/// Generates noisy horizontal and vertical stripes in turn, in which each channel spans 0 to 1.
fn generate_crops(seed: u64) -> Array4<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut crops = Array4::from_shape_fn((CROP_COUNT, 16, 16, 3), |(index, y, x, _)| {
        let is_bright = [x, y][index % 2] % 8 < 3;
        0.7 * f32::from(is_bright) + 0.3 * random.f32()
    });
    crops.slice_mut(s![.., 0, 0, ..]).fill(0.0);
    crops.slice_mut(s![.., 0, 1, ..]).fill(1.0);
    crops
}

fn to_u8(crops: &Array4<f32>) -> Array4<u8> {
    crops.mapv(|value| (255.0 * value).round() as u8)
}

fn to_u16(crops: &Array4<f32>, max_value: f32) -> Array4<u16> {
    crops.mapv(|value| (max_value * value).round() as u16)
}

fn label_crops(crops: impl Into<Crops>) -> Labelled {
    Labelled::new(crops.into(), (0..CROP_COUNT).map(|index| index % 2)).unwrap()
}

/// Trains one model on the channels as raw layers, and one on the layers computed from them.
fn train_models(crops: impl Into<Crops>) -> [Model; 2] {
    let data = label_crops(crops);
    [None, Some(LayerSet::default())].map(|layers| {
        let model = Trainer::new(&cpu()).layers(layers).train(&data, &mut ()).unwrap();
        Model::from_bytes(&model.to_bytes()).unwrap()
    })
}

#[track_caller]
fn assert_rejected(models: &[Model], crops: impl Into<Crops>, expected_parts: &[&str]) {
    let crops = crops.into();
    for model in models {
        let mut log = Log::default();
        let predictions = model.predict(&cpu(), &crops, &mut log).unwrap();
        assert!(predictions.iter().all(Option::is_none));
        assert_mentions(&log.failures[0], expected_parts);
    }
}

#[track_caller]
fn assert_classified(models: &[Model], crops: impl Into<Crops>) {
    let data = label_crops(crops);
    for model in models {
        let evaluation = model.evaluate(&cpu(), &data, &mut ()).unwrap();
        assert_eq!((evaluation.crops, evaluation.accuracy), (CROP_COUNT, 1.0));
    }
}

#[test]
fn predict_uint8_after_unit_floats_names_both_ranges() {
    let expected = ["from 0 to 255 as uint8", "trained on values from 0 to 1 as floats"];
    assert_rejected(&train_models(generate_crops(0)), to_u8(&generate_crops(1)), &expected);
}

#[test]
fn predict_image_after_unit_floats_names_both_ranges() {
    let expected = ["from 0 to 255", "from 0 to 1 as floats"];
    assert_rejected(&train_models(generate_crops(0)), vec![stripes(0, 0)], &expected);
}

#[test]
fn predict_unit_floats_after_uint8_names_both_ranges() {
    let expected = ["from 0 to 1 as floats", "trained on values from 0 to 255 as uint8"];
    assert_rejected(&train_models(to_u8(&generate_crops(0))), generate_crops(1), &expected);
}

#[test]
fn predict_uint16_after_uint8_names_both_ranges() {
    let models = train_models(to_u8(&generate_crops(0)));
    assert_rejected(&models, to_u16(&generate_crops(1), 1023.0), &["0 to 1023", "0 to 255"]);
}

#[test]
fn predict_uint8_after_uint16_names_both_ranges() {
    let models = train_models(to_u16(&generate_crops(0), 1023.0));
    assert_rejected(&models, to_u8(&generate_crops(1)), &["0 to 255", "0 to 1023"]);
}

#[test]
fn predict_floats_in_other_units_names_both_ranges() {
    let expected = ["0 to 255 as floats", "0 to 1 as floats"];
    assert_rejected(&train_models(generate_crops(0)), generate_crops(1) * 255.0, &expected);
    assert_rejected(&train_models(generate_crops(0) * 255.0), generate_crops(1), &expected);
}

#[test]
fn predict_slightly_outside_training_range_succeeds() {
    assert_classified(&train_models(generate_crops(0)), generate_crops(1) * 1.4 - 0.2);
}

#[test]
fn predict_other_type_in_same_units_succeeds() {
    assert_classified(&train_models(generate_crops(0) * 255.0), to_u8(&generate_crops(1)));
}

#[test]
fn predict_dark_crops_returns_predictions() {
    let crops = Crops::from(generate_crops(1) * 0.004);
    for model in train_models(generate_crops(0)) {
        assert!(model.predict(&cpu(), &crops, &mut ()).unwrap().iter().all(Option::is_some));
    }
}

#[test]
fn predict_offset_values_fails_only_where_they_would_be_clipped() {
    let [raw, clipping] = train_models(to_u16(&generate_crops(0), 400.0) + 7000);
    let warmer = to_u16(&generate_crops(1), 400.0) + 10_000;
    assert_classified(&[raw], warmer.clone());
    assert_rejected(&[clipping], warmer, &["10000 to 10400", "7000 to 7400"]);
}

#[test]
fn predict_without_stored_ranges_uses_range_scaling() {
    let [_, model] = train_models(generate_crops(0));
    let file = Forgery::of(&model.to_bytes()).with("/model/recipe/value_ranges", ().into());
    let models = [Model::from_bytes(&file.bytes()).unwrap()];
    assert_classified(&models, generate_crops(1));
    assert_rejected(&models, to_u8(&generate_crops(1)), &["0 to 255", "from 0 to 1;"]);
}

#[test]
fn predict_without_stored_ranges_accepts_small_training_crops() {
    let mut crops = generate_crops(0) * 40.0;
    crops.slice_mut(s![..;2, .., .., ..]).mapv_inplace(|value| 0.02 * value);
    let [_, model] = train_models(crops.clone());
    let file = Forgery::of(&model.to_bytes()).with("/model/recipe/value_ranges", ().into());
    assert_classified(&[Model::from_bytes(&file.bytes()).unwrap()], crops);
}

/// Generates 16-bit noise from 7000 to 7400 and from 8000 to 8400 in turn.
fn generate_thermal_crops(seed: u64) -> Array4<u16> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array4::from_shape_fn((CROP_COUNT, 16, 16, 1), |(index, ..)| {
        [7000, 8000][index % 2] + random.u16(..=400)
    })
}

fn save_thermal_files(directory: &Path, extension: &str, seed: u64) -> Crops {
    let mut files = Crops::default();
    for (index, crop) in generate_thermal_crops(seed).outer_iter().enumerate() {
        let path = directory.join(format!("{seed}-{index}.{extension}"));
        let samples = Vec::from_iter(crop.iter().copied());
        if extension == "pgm" {
            let mut bytes = b"P5 16 16 65535\n".to_vec();
            bytes.extend(samples.into_iter().flat_map(u16::to_be_bytes));
            std::fs::write(&path, bytes).unwrap();
        } else if extension == "tif" {
            let file = std::fs::File::create(&path).unwrap();
            let mut encoder = tiff::encoder::TiffEncoder::new(file).unwrap();
            encoder.write_image::<tiff::encoder::colortype::Gray16>(16, 16, &samples).unwrap();
        } else {
            ImageBuffer::<Luma<u16>, _>::from_raw(16, 16, samples).unwrap().save(&path).unwrap();
        }
        files.append(Crops::open(path).unwrap());
    }
    files
}

fn train_with_means(crops: Crops) -> Model {
    let model = Trainer::new(&cpu()).means(true).train(&label_crops(crops), &mut ()).unwrap();
    Model::from_bytes(&model.to_bytes()).unwrap()
}

#[test]
fn train_16_bit_files_keeps_relative_brightness() {
    let directory = tempfile::tempdir().unwrap();
    for extension in ["png", "tif", "pgm"] {
        let model = train_with_means(save_thermal_files(directory.path(), extension, 0));
        assert_eq!(model.sample_ranges().uint16, SampleRange::new(7000.0, 8400.0).ok());
        assert_classified(&[model], save_thermal_files(directory.path(), extension, 1));
    }
}

#[test]
fn predict_uses_sample_range_given_in_training() {
    let directory = tempfile::tempdir().unwrap();
    let range = SampleRange::new(6000.0, 9000.0).ok();
    let models =
        [train_with_means(save_thermal_files(directory.path(), "png", 0).sample_range(range))];
    assert_eq!(models[0].sample_ranges(), SampleRanges { uint16: range, float: range });
    assert_classified(&models, save_thermal_files(directory.path(), "png", 1));
    assert_classified(&models, generate_thermal_crops(1));
    assert_rejected(&models, generate_crops(1), &["0 to 1 as floats", "6000 to 9000"]);
}

#[test]
fn predict_without_stored_sample_ranges_uses_all_16_bits() {
    let directory = tempfile::tempdir().unwrap();
    let files = save_thermal_files(directory.path(), "png", 0);
    let model = train_with_means(files.clone().sample_range(SampleRange::new(0.0, 65535.0).ok()));
    let file = Forgery::of(&model.to_bytes()).with("/model/recipe/sample_ranges", ().into());
    let actual = Model::from_bytes(&file.bytes()).unwrap().predict(&cpu(), &files, &mut ());
    assert_eq!(actual.unwrap(), model.predict(&cpu(), &files, &mut ()).unwrap());
}

#[test]
fn train_8_bit_crops_stores_no_sample_range() {
    let images = Vec::from_iter((0..CROP_COUNT).map(|index| stripes(index % 2, 0)));
    assert_eq!(train_with_means(images.into()).sample_ranges(), SampleRanges::default());
}

#[test]
fn train_mixed_units_reports_minority_crops() {
    let floats = generate_crops(0);
    let mut crops = Crops::from(floats.slice(s![..-1, .., .., ..]).to_owned());
    crops.append(to_u8(&floats).slice(s![-1.., .., .., ..]).to_owned().into());
    let mut log = Log::default();
    Trainer::new(&cpu()).train(&label_crops(crops), &mut log).unwrap();
    assert_eq!(log.failures.len(), 1);
    assert_mentions(&log.failures[0], &["crop 23", "0 to 255", "0 to 1 as floats"]);
}

#[test]
fn train_with_no_data_value_keeps_accuracy() {
    let generate_with_no_data = |seed| {
        let mut crops = generate_crops(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        for mut crop in crops.outer_iter_mut() {
            crop.slice_mut(s![random.usize(..16), random.usize(..16), ..]).fill(-9999.0);
        }
        crops
    };
    assert_classified(&train_models(generate_with_no_data(0)), generate_with_no_data(1));
}

#[test]
fn label_type_numeric_sorts_classes_by_value_and_is_stored() {
    let labels = ["-1", "-2"].repeat(CROP_COUNT / 2);
    let data = Labelled::new(generate_crops(0).into(), labels).unwrap();
    let data = data.with_label_type(LabelType::Int8).unwrap();
    let bytes = Trainer::new(&cpu()).train(&data, &mut ()).unwrap().to_bytes();
    let model = Model::from_bytes(&bytes).unwrap();
    assert_eq!(model.label_type(), LabelType::Int8);
    assert_eq!(model.classes(), ["-2", "-1"]);
    let predictions = model.predict(&cpu(), &generate_crops(1).into(), &mut ()).unwrap();
    assert_eq!(predictions[0].as_ref().unwrap().class, 1);
}

#[cfg(feature = "cli")]
#[test]
fn classify_predict_command_with_other_units_exits_with_both_ranges() {
    let directory = tempfile::tempdir().unwrap();
    let [_, model] = train_models(generate_crops(0));
    model.save(directory.path().join("model")).unwrap();
    let crops = to_u8(&generate_crops(1));
    brownian::io::save_npy(directory.path().join("crops.npy"), crops.view()).unwrap();
    let outcome =
        crate::command_line::run(&directory, "classify predict crops.npy --model model", 1);
    assert_mentions(outcome.stderr, &["crops.npy", "0 to 255", "0 to 1 as floats"]);
}
