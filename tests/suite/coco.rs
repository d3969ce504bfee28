//! COCO files as labelling tools export them.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;

use brownian::detect::{Dataset, LabelledImage};
use brownian::image::RgbImage;
use brownian::io::{self, CocoIds, Frame};
use brownian::{Detection, Detector, Error, Observer, Progress, Rect};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Log, assert_mentions, cpu};

const BOX: Rect = Rect::new(20.0, 10.0, 30.0, 40.0);

/// Images of these names, each with one sign.
fn signs(names: &[&str]) -> Value {
    let ids = || 0..names.len();
    json!({
        "images": Vec::from_iter(ids().map(|id| json!({"id": id, "file_name": names[id], "width": 160, "height": 120}))),
        "annotations": Vec::from_iter(ids().map(|id| json!({"image_id": id, "category_id": 1, "bbox": BOX}))),
        "categories": [{"id": 1, "name": "sign"}],
    })
}

fn write(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn read_bytes(
    content: impl AsRef<[u8]>,
    category: Option<&str>,
) -> (brownian::Result<Dataset>, Vec<String>) {
    let (folder, mut log) = (tempfile::tempdir().unwrap(), Log::default());
    (Dataset::from_coco(write(&folder, "boxes.json", content), category, &mut log), log.warnings)
}

/// The one image of a file whose annotation has these fields in place of a `bbox`, and the warnings.
fn read_annotation(mut fields: Value) -> (LabelledImage, Vec<String>) {
    let mut coco = signs(&["a.png"]);
    (fields["image_id"], fields["category_id"]) = (json!(0), json!(1));
    coco["annotations"][0] = fields;
    let (data, warnings) = read_bytes(coco.to_string(), None);
    (data.unwrap().images.remove(0), warnings)
}

/// Where the images of these names are found among these files, and the warnings.
fn located(coco: &str, names: &[&str], files: &[&str]) -> (Vec<PathBuf>, Vec<String>) {
    let (folder, mut log) = (tempfile::tempdir().unwrap(), Log::default());
    files.iter().for_each(|file| drop(write(&folder, file, "")));
    let path = write(&folder, coco, signs(names).to_string());
    let data = Dataset::from_coco(path, None, &mut log).unwrap();
    (data.paths().map(|path| path.strip_prefix(&folder).unwrap().into()).collect(), log.warnings)
}

#[test]
fn images_are_found_where_each_tool_puts_them() {
    // The first file is the right one.
    for (coco, name, files) in [
        ("train/_annotations.coco.json", "a_jpg.rf.1f.jpg", &["train/a_jpg.rf.1f.jpg"][..]),
        ("annotations/instances_default.json", "a.png", &["images/a.png"]),
        ("annotations/instances_default.json", "day/a.png", &["images/default/day/a.png"]),
        (
            "annotations/instances_my_set.json",
            "a.png",
            &["images/my_set/a.png", "images/set/a.png", "images/a.png"],
        ),
        ("annotations/instances_val2017.json", "a.png", &["val2017/a.png", "train2017/a.png"]),
        ("Annotations/person_keypoints_val2017.json", "a.png", &["images/val2017/a.png"]),
        ("set/train/boxes.json", "set/train/a.png", &["set/train/a.png"]),
        ("labels.json", "a.png", &["data/a.png"]),
        ("result.json", "a.png", &["a.png", "images/a.png"]),
        ("result.json", "images/0a1b2c3d-a.png", &["images/0a1b2c3d-a.png"]),
        ("result.json", r"images\a.png", &["images/a.png"]),
        ("result.json", r"images\1/a.png", &["images/a.png"]),
        ("result.json", r"..\..\studio\media\upload\4\0a1b2c3d-a.png", &["images/0a1b2c3d-a.png"]),
        ("result.json", r"C:\Users\me\a.png", &["images/a.png"]),
        ("result.json", "/no/such/home/day/a.png", &["images/day/a.png", "images/a.png"]),
        (
            "result.json",
            "/data/upload/1/0a1b2c3d-a.png",
            &["images/0a1b2c3d-a.png", "images/a.png"],
        ),
        ("result.json", "/data/upload/1/0a1b2c3d-a.png", &["images/a.png"]),
        ("result.json", "/data/local-files/?d=set%2Fmy%20%C3%B8.png", &["images/my ø.png"]),
        ("result.json", "s3://bucket/a.png?signature=x/y", &["images/a.png"]),
        ("result.json", "images/100%20.png", &["images/100%20.png", "images/100 .png"]),
    ] {
        assert_eq!(located(coco, &[name], files), (vec![files[0].into()], vec![]), "{name}");
    }
}

#[test]
fn a_missing_image_is_not_replaced_by_another_of_its_name() {
    let paths = |names: &[&str]| Vec::from_iter(names.iter().map(PathBuf::from));
    let files = ["images/val/a.png", "images/val/b.png", "images/c.png"];
    assert_eq!(
        located("annotations/instances_val.json", &["a.png", "b.png", "c.png"], &files).0,
        paths(&[files[0], files[1], "annotations/c.png"])
    );
    assert_eq!(located("own/boxes.json", &["a.png"], &["a.png"]).0, paths(&["own/a.png"]));
    assert_eq!(located("a.json", &["20240101-a.png"], &["a.png"]).0, paths(&["20240101-a.png"]));
    let more = ["val/a.png", "images/a.png", "images/b.png"];
    assert_eq!(
        located("annotations/instances_val.json", &["a.png", "b.png"], &more).0,
        paths(&["val/a.png", "annotations/b.png"])
    );
    assert_eq!(located("a.json", &["test/a.png"], &["images/a.png"]).0, paths(&["test/a.png"]));
    assert_eq!(
        located("test/set/a.json", &["test/a.png"], &["test/set/images/a.png"]).0,
        paths(&["test/set/test/a.png"])
    );
    for names in [["../day/a.png", "../night/a.png"], ["images/a.png", "../night/a.png"]] {
        let (found, warnings) = located("result.json", &names, &["images/a.png"]);
        assert_eq!(found, paths(&names));
        assert_mentions(warnings.concat(), &["night/a.png` is not taken", "another listed image"]);
    }
}

#[test]
fn images_that_are_elsewhere_get_one_message() {
    let data = read_bytes(signs(&["a.png", "b.png"]).to_string(), None).0.unwrap();
    let mut log = Log::default();
    let refusal = Detector::people(&cpu()).unwrap().evaluate(&data, &mut log).unwrap_err();
    assert_mentions(refusal, &["none of the 2", "a.png", "`images`"]);
    assert_eq!(log.failures, [""; 0]);
}

#[test]
fn a_category_with_no_boxes_above_or_behind_the_only_one_is_passed_over() {
    for (unused, parent) in [("road-signs", "road-signs"), ("sign", "sign"), ("_background_", "")] {
        let (folder, mut coco) = (tempfile::tempdir().unwrap(), signs(&["a.png"]));
        coco["categories"] = json!([
            {"id": 0, "name": unused, "supercategory": "none"},
            {"id": 1, "name": "sign", "supercategory": parent},
        ]);
        let path = write(&folder, "_annotations.coco.json", coco.to_string());
        let data = Dataset::from_coco(&path, None, &mut ()).unwrap();
        assert_eq!((&*data.category, &data.images[0].boxes[..]), ("sign", &[BOX][..]));

        let detections = vec![Detection { bbox: BOX, score: 1.0 }];
        let frame = Frame { source: "a.png".into(), frame: 0, width: 0, height: 0, detections };
        let ids = CocoIds::read(path, "person").unwrap();
        assert_eq!(json!(ids.of_image(&frame).unwrap())[0]["category_id"], 1, "{unused}");
    }
    let mut coco = signs(&["a.png"]);
    coco["categories"] =
        json!([{"id": 1, "name": "sign"}, {"id": 2, "name": "stop", "supercategory": "sign"}]);
    assert_mentions(read_bytes(coco.to_string(), None).0.unwrap_err(), &["only: sign, stop"]);
    // A class is real even where it has no box, and others under it.
    coco["categories"] = json!([
        {"id": 2, "name": "person", "supercategory": "person"},
        {"id": 1, "name": "head", "supercategory": "person"},
    ]);
    let folder = tempfile::tempdir().unwrap();
    let ids = CocoIds::read(write(&folder, "ids.json", coco.to_string()), "person").unwrap();
    let detections = vec![Detection { bbox: BOX, score: 1.0 }];
    let frame = Frame { source: "a.png".into(), frame: 0, width: 0, height: 0, detections };
    assert_eq!(json!(ids.of_image(&frame).unwrap())[0]["category_id"], 2);
}

#[test]
fn a_category_is_named_in_any_case_of_any_alphabet() {
    for (name, asked) in [
        (json!("Знак "), "знак"),
        (json!("Straße"), "STRASSE"),
        (json!("Élan"), "élan"),
        (json!(3), "3"),
    ] {
        let mut coco = signs(&["a.png"]);
        coco["categories"] = json!([{"id": 0, "name": "other"}, {"id": 1, "name": name}]);
        assert_eq!(read_bytes(coco.to_string(), Some(asked)).0.unwrap().images[0].boxes, [BOX]);
    }
}

#[test]
fn turned_boxes_polygons_and_masks_give_their_upright_box() {
    // pycocotools packed this mask, and gives it the same box.
    let packed = format!("Z[2X1`2jNbMR1^24d0RO:{}bk<", "0".repeat(51));
    let (polygon, size) = ([20, 30, 35, 10, 50, 50], [120, 160]);
    for fields in [
        json!({"bbox": BOX, "segmentation": [], "attributes": {"occluded": true, "rotation": 0.0}}),
        json!({"bbox": [15, 15, 40, 30], "segmentation": [], "attributes": {"rotation": 270.0}}),
        json!({"bbox": BOX, "segmentation": [polygon], "attributes": {"rotation": 30.0}}),
        json!({"bbox": BOX, "segmentation": null, "attributes": ["any", "kind"]}),
        json!({"segmentation": [[20, 10, 22, 10, 22, 12], [50, 50, 40, 50, 40, 40]]}),
        json!({"bbox": [], "segmentation": polygon}),
        json!({"bbox": [0, 0, 0, 0], "segmentation": [polygon]}),
        json!({"bbox": [35, 30, 40, 30, 1.57], "segmentation": [polygon]}),
        json!({"segmentation": {"size": size, "counts": [2410, 40, 3440, 1, 13_309]}}),
        json!({"bbox": null, "segmentation": {"size": size, "counts": packed}}),
    ] {
        let (image, warnings) = read_annotation(fields.clone());
        assert!(warnings.is_empty() && image.boxes[0].iou(BOX) > 0.999_999, "{fields}: {image:?}");
    }
    let diamond = json!({"bbox": [30, 30, 20, 20], "attributes": {"rotation": 45}});
    assert!((read_annotation(diamond).0.boxes[0].width - 800f64.sqrt()).abs() < 1e-9);
    let two_columns = json!({"segmentation": {"size": size, "counts": "^^2?SY`0"}});
    assert_eq!(read_annotation(two_columns).0.boxes, [Rect::new(20.0, 0.0, 2.0, 120.0)]);
}

#[test]
fn a_box_that_could_mean_several_things_is_left_out_and_says_why() {
    let mask = |counts: Value| json!({"size": [120, 160], "counts": counts});
    for (fields, why, ignored) in [
        (json!({"bbox": [35, 30, 40, 30, 1.57]}), "angle", &[][..]),
        (json!({"bbox": [50, 50, -30, -40]}), "positive width", &[BOX]),
        (json!({"segmentation": mask(json!("o".repeat(99)))}), "not four numbers", &[]),
        (json!({"segmentation": mask(json!([1e308, 1e308, 1e308, 1e308]))}), "left out", &[]),
    ] {
        let (image, warnings) = read_annotation(fields);
        assert_eq!((&image.boxes[..], &image.ignored[..], warnings.len()), (&[][..], ignored, 1));
        assert_mentions(&warnings[0], &[why]);
    }
}

#[test]
fn coco_cvat_mask_is_object_unless_marked_as_crowd() {
    let read_mask = |attributes: Value| {
        let mask = json!({"size": [120, 160], "counts": []});
        let fields =
            json!({"bbox": BOX, "segmentation": mask, "iscrowd": 1, "attributes": attributes});
        let (image, _) = read_annotation(fields);
        (image.boxes, image.ignored)
    };
    assert_eq!(read_mask(json!({"occluded": false})), (vec![BOX], vec![]));
    assert_eq!(read_mask(json!({"occluded": false, "is_crowd": true})), (vec![], vec![BOX]));
    assert_eq!(read_mask(json!({})), (vec![], vec![BOX]));
}

#[test]
fn coco_repeated_image_ignores_boxes_of_other_entries() {
    let boxes = [0.0, 50.0].map(|x| Rect::new(x, 0.0, 40.0, 40.0));
    let coco = json!({
        "images": ([0, 1].map(|id| json!({"id": id, "file_name": "a.jpg"}))),
        "annotations": ([0, 1].map(|id| json!({"image_id": id, "category_id": 0, "bbox": boxes[id]}))),
        "categories": [{"id": 0, "name": "sign"}],
    });
    let (dataset, _) = read_bytes(coco.to_string(), None);
    let ignored = Vec::from_iter(dataset.unwrap().images.into_iter().map(|image| image.ignored));
    assert_eq!(ignored, [[boxes[1]], [boxes[0]]]);
}

#[test]
fn ids_and_numbers_are_read_however_they_are_written() {
    let at = |x: f64| Rect::new(x, 0.0, 41.0, 100.0);
    let coco = json!({
        "images": [
            {"id": "7", "file_name": "a.jpg", "width": "640", "height": 480.0},
            {"id": 0, "file_name": "b.jpg", "width": null, "height": null},
            {"id": 1, "file_name": "b.jpg", "width": 0, "height": 0},
        ],
        "annotations": [
            {"image_id": 7, "category_id": "0", "bbox": [0, 0, 41, 100], "iscrowd": false},
            {"image_id": 7.0, "category_id": 0.0, "bbox": ["100", "0", "41.0", "100"]},
            {"image_id": "007", "category_id": 0, "bbox": [200, 0, 41, 100], "iscrowd": "1"},
            {"image_id": 7, "category_id": 0, "bbox": [250, 0, 41, 100], "ignore": "True"},
            {"image_id": 7, "category_id": 2, "bbox": [300, 0, 41, 100]},
            {"image_id": 7, "category_id": 0, "bbox": null},
            {"image_id": 7, "category_id": 0},
            {"image_id": 7, "category_id": 9, "bbox": [400, 0, 41, 100]},
            {"image_id": 7, "category_id": 0, "bbox": [700, 0, 41, 100]},
            {"image_id": 8, "category_id": 0, "bbox": [0, 0, 41, 100]},
            {"image_id": 9, "category_id": 0, "bbox": [0, 0, 41, 100]},
        ],
        "categories": [{"id": 0, "name": "person"}, {"id": "2", "name": "dog"}],
    });
    let (data, warnings) = read_bytes(coco.to_string(), None);
    let [image, null, zero] = &data.unwrap().images[..] else { panic!("three images are listed") };
    assert_eq!(image.boxes, [at(0.0), at(100.0)]);
    assert_eq!(image.ignored, [at(200.0), at(250.0)]);
    assert_eq!(image.others, [at(300.0), at(400.0)]);
    assert_eq!((null.size, zero.size, warnings.len()), (None, None, 6));
    assert_mentions(
        warnings.concat(),
        &[
            "box null",
            "category id 9",
            "640×480",
            "2 boxes are on images",
            "1 images are listed again",
        ],
    );
}

#[test]
fn pythons_nan_and_windows_text_are_read() {
    let text = signs(&["NaN.png"]).to_string().replacen(
        "[{",
        r#"[{"image_id": 0, "category_id": 1, "bbox": [NaN, 1, Infinity, 1]}, {"area": -Infinity, "#,
        1,
    );
    let marked = format!("\u{feff}{text}\r\n");
    let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), marked.as_bytes(), &wide] {
        let (data, warnings) = read_bytes(bytes, None);
        let image = data.unwrap().images.remove(0);
        assert_eq!((image.boxes, warnings.len()), (vec![BOX], 1));
        assert_mentions(&warnings[0], &["NaN.png", "Infinity", "left out"]);
    }
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    let mut fractions = signs(&["a.png"]);
    fractions["annotations"][0]["bbox"] = json!([0.5, 0.5, 0.2, 0.3]);
    for (text, why) in [
        (r#"[{"id": 1, "annotations": []}]"#, "Label Studio"),
        ("<?xml version", "XML"),
        ("PK\u{3}\u{4}", "unpack"),
        ("", "empty"),
        (r#"{"images": [{"id": 1, "#, "cut short"),
        (r#"{"shapes": []}"#, "`images`"),
        (r#"{"images": [], "categories": []}"#, "no category"),
        (&fractions.to_string(), "fractions"),
    ] {
        assert_mentions(read_bytes(text, None).0.unwrap_err(), &["boxes.json", why]);
    }
}

#[test]
fn a_size_that_is_the_images_on_its_side_points_to_its_orientation() {
    let (folder, mut log) = (tempfile::tempdir().unwrap(), Log::default());
    let path = write(&folder, "boxes.json", signs(&["a.png"]).to_string());
    io::save_png(path.with_file_name("a.png"), &RgbImage::new(120, 160)).unwrap();
    let data = Dataset::from_coco(path, None, &mut log).unwrap();
    assert!(Detector::people(&cpu()).unwrap().evaluate(&data, &mut log).is_err());
    assert_mentions(log.failures.concat(), &["a.png", "160×120", "120×160", "EXIF"]);
}

#[test]
fn a_large_file_reports_progress_while_it_is_read_and_can_be_cancelled() {
    struct Stop(Vec<(usize, usize)>);
    impl Observer for Stop {
        fn progress(&mut self, progress: Progress<'_>) -> ControlFlow<()> {
            self.0.push((progress.done, progress.total));
            ControlFlow::Break(())
        }
    }
    let (folder, mut observer) = (tempfile::tempdir().unwrap(), Stop(Vec::new()));
    let path = write(&folder, "boxes.json", " ".repeat(3 << 20) + &signs(&[]).to_string());
    let outcome = Dataset::from_coco(path, None, &mut observer);
    std::assert_matches!(outcome, Err(Error::Cancelled));
    assert_eq!(observer.0[0], (1, 3));
}

#[test]
fn a_labelled_image_in_the_folder_of_negatives_is_not_one() {
    let folder = tempfile::tempdir().unwrap();
    let [_, other] = ["a.png", "b.png"].map(|name| write(&folder, name, ""));
    let path = write(&folder, "boxes.json", signs(&["a.png"]).to_string());
    let data = Dataset::from_coco(path, None, &mut ()).unwrap();
    assert_eq!(data.with_negatives(&folder).unwrap().negatives, [other]);
}
