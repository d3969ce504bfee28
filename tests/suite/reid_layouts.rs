//! How folders of labelled people are laid out.

use std::fs;

use brownian::image::RgbImage;
use brownian::reid::{DatasetLayout, Evaluator, Labelled, Learning, Method};

use crate::reid_people::{crop, save, save_pairs};
use crate::support::{Log, assert_mentions, cpu};

fn colour_scores(folder: &std::path::Path) -> brownian::reid::Evaluation {
    Evaluator::new(&cpu())
        .method(Method::Colour)
        .evaluate(&Labelled::open(folder).unwrap(), &mut ())
        .unwrap()
}

#[test]
fn every_layout_of_the_same_crops_scores_the_same() {
    let layouts: [fn(u64, usize) -> String; 9] = [
        |person, camera| format!("CAM_{}/{person:03}_0.BMP", ["A", "B"][camera - 1]),
        |person, camera| format!("{person:04}_c{camera}_000.png"),
        |person, camera| format!("{person:04}_c{camera}s1_000451_03.png"),
        |person, camera| {
            format!("VIPeR/cam_{}/{person:03}_{}.bmp", ["a", "b"][camera - 1], 45 * camera)
        },
        |person, camera| format!("campus/{person:04}{:03}.png", 2 * camera),
        |person, camera| format!("person {person}/7_c{camera}.png"),
        |person, camera| format!("camera {camera}/{person:04}_c{camera}_000.png"),
        |person, camera| format!("camera {camera}/person {person}/shot.png"),
        |person, camera| {
            format!("{}/{person:04}_4_25004_107.png", ["probe", "gallery"][camera - 1])
        },
    ];
    let scores = layouts.map(|name| {
        let folder = tempfile::tempdir().unwrap();
        save_pairs(folder.path(), 0..6, name);
        fs::write(folder.path().join("Thumbs.db"), "").unwrap();
        let found = colour_scores(folder.path());
        assert_eq!((found.scores.queries, found.camera_pairs.len()), (12, 2));
        found.scores
    });
    assert!(scores.iter().all(|other| *other == scores[0]));

    let folder = tempfile::tempdir().unwrap();
    save_pairs(folder.path(), 0..6, |person, camera| format!("{person}/shot {camera}.png"));
    let found = colour_scores(folder.path());
    assert_eq!((found.scores.queries, found.scores.gallery, found.camera_pairs.len()), (120, 6, 0));
    save(folder.path(), "0/holiday.png", &crop(0, 1, 1));
    assert_mentions(
        Labelled::open(folder.path().join("0")).unwrap_err(),
        &["holiday.png", "0042_c1"],
    );
}

#[test]
fn folders_share_their_people_only_if_each_has_one_camera() {
    let folder = tempfile::tempdir().unwrap();
    save_pairs(folder.path(), 0..4, |person, camera| {
        format!("camera{camera}/{person}_c{camera}.png")
    });
    save_pairs(folder.path(), 0..4, |person, camera| format!("site1/{person}_c{camera}.png"));
    save_pairs(folder.path(), 4..8, |person, camera| format!("site2/{}_c{camera}.png", person - 4));
    let people = |names: [&str; 2]| {
        let data = Labelled::open_all(names.map(|name| folder.path().join(name))).unwrap();
        let evaluator =
            Evaluator::new(&cpu()).method(Method::Colour).learning(Learning::Metric).trials(1);
        2 * evaluator.evaluate(&data, &mut ()).unwrap().training_people
    };
    assert_eq!([people(["camera1", "camera2"]), people(["site1", "site2"])], [4, 8]);

    save_pairs(folder.path(), 0..4, |person, camera| {
        format!(
            "{}/{}/{person}.png",
            ["door", "hall"][camera - 1],
            ["tall", "short"][person as usize % 2]
        )
    });
    let named = Labelled::open_all(["door", "hall"].map(|name| folder.path().join(name)));
    assert_eq!(named.unwrap().to_string(), "crops: 8, people: 2, known cameras: 2");
}

#[test]
fn many_crops_of_number_0_are_as_many_people() {
    let folder = tempfile::tempdir().unwrap();
    save_pairs(folder.path(), 0..3, |person, camera| format!("{person:04}_c{camera}_0.png"));
    let counts = || Labelled::open(folder.path()).unwrap().to_string();
    assert_eq!(counts(), "crops: 6, people: 3, known cameras: 2");
    save_pairs(folder.path(), 3..6, |shot, camera| format!("0000_c{camera}_{shot}.png"));
    assert_eq!(counts(), "crops: 12, people: 10, known cameras: 2");
}

#[test]
fn junk_and_the_same_person_in_the_same_camera_are_not_scored() {
    let (folder, wanted) = (tempfile::tempdir().unwrap(), crop(1, 1, 0));
    save_pairs(folder.path(), 10..13, |person, camera| {
        format!("bounding_box_train/{person:04}_c{camera}s1_0_0.png")
    });
    for (name, crop) in [
        ("query/0001_c1s1_0_0.png", &wanted),
        ("query/0003_c1s1_0_0.png", &crop(3, 1, 0)),
        ("bounding_box_test/-1_c2s1_0_0.png", &wanted),
        ("bounding_box_test/0001_c1s1_1_0.png", &wanted),
        ("bounding_box_test/0000_c1s1_0_0.png", &wanted),
        ("bounding_box_test/0001_c2s1_0_0.png", &crop(1, 1, 1)),
        ("bounding_box_test/0002_c2s1_0_0.png", &RgbImage::new(9, 9)),
        ("bounding_box_test/0003_c1s1_1_0.png", &RgbImage::new(9, 9)),
        ("gt_bbox/0001_c2s1_0_0.png", &wanted),
    ] {
        save(folder.path(), name, crop);
    }
    // Of the three copies of the first query, only the distractor counts. The second is in no other camera.
    let found = colour_scores(folder.path()).scores;
    assert_eq!((found.queries, found.unmatched_queries, found.gallery, found.map), (1, 1, 4, 0.5));
    assert_eq!((found.cmc.len(), &found.cmc[..3], found.cmc[49]), (50, &[0.0, 1.0, 1.0][..], 1.0));

    let trained =
        Evaluator::new(&cpu()).evaluate(&Labelled::open(folder.path()).unwrap(), &mut ()).unwrap();
    assert_eq!((trained.trials, trained.training_people), (1, 3));
}

#[test]
fn a_messy_folder_keeps_its_people_and_says_what_it_passes_over() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    save_pairs(path, 0..3, |person, camera| format!("person {person}/shot {camera}.PNG"));
    fs::create_dir(path.join("nobody")).unwrap();
    save(path, "loose.png", &crop(9, 1, 0));
    let data = Labelled::open_all([path, &path.join("nobody/..")]).unwrap();
    assert_eq!(data.to_string(), "crops: 6, people: 3, known cameras: 0");
    let mut log = Log::default();
    Evaluator::new(&cpu()).method(Method::Colour).trials(1).evaluate(&data, &mut log).unwrap();
    assert_eq!(log.warnings.len(), 1);
    assert_mentions(&log.warnings[0], &["loose.png", "passed over"]);
    assert_mentions(Labelled::open(path.join("nobody")).unwrap_err(), &["nobody", "no image"]);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf_8_keep_their_labels_and_stay_apart() {
    use std::os::unix::ffi::OsStrExt;

    let counts = |names: [&[u8]; 2]| {
        let folder = tempfile::tempdir().unwrap();
        for path in names.map(|name| folder.path().join(std::ffi::OsStr::from_bytes(name))) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            RgbImage::new(1, 1).save(path).unwrap();
        }
        Labelled::open(folder.path()).unwrap().to_string()
    };
    assert_eq!(
        counts([b"M\xfcller/1.png", b"M\xf6ller/1.png"]),
        "crops: 2, people: 2, known cameras: 0"
    );
    assert_eq!(
        counts([b"1_c1_caf\xe9.png", b"1_c2_caf\xe9.png"]),
        "crops: 2, people: 1, known cameras: 2"
    );
}

/// Saves two views of each of `person_count` people. Returns how `layout` reads them, and the warnings.
fn read_layout(
    person_count: u64,
    name: impl Fn(u64, usize) -> String,
    layout: DatasetLayout,
) -> (String, String) {
    let directory = tempfile::tempdir().unwrap();
    save_pairs(directory.path(), 0..person_count, name);
    let data = Labelled::open_with_layout([directory.path()], layout).unwrap();
    let mut log = Log::default();
    // The warnings come even if nobody is seen twice and the evaluation fails.
    let _ = Evaluator::new(&cpu()).method(Method::Colour).trials(1).evaluate(&data, &mut log);
    (data.to_string(), log.warnings.concat())
}

#[test]
fn layout_few_people_in_camera_directories_are_recognized() {
    let names: [fn(u64, usize) -> String; 3] = [
        |person, camera| format!("{}/{person}_c{camera}.png", ["door", "hall"][camera - 1]),
        |person, camera| format!("cam_{}/person_{person}/1.png", ["a", "b"][camera - 1]),
        |person, camera| format!("person_{person}/cam{camera}/1.png"),
    ];
    for name in names {
        let expected = ("crops: 4, people: 2, known cameras: 2".to_owned(), String::new());
        assert_eq!(read_layout(2, name, DatasetLayout::Auto), expected, "{}", name(0, 1));
    }
}

#[test]
fn layout_ambiguous_warns_and_option_selects_alternative() {
    type Name = fn(u64, usize) -> String;
    let cases: [(Name, DatasetLayout, &str); 5] = [
        (
            |person, camera| format!("{}/p{person}/1.png", ["alice", "bob"][camera - 1]),
            DatasetLayout::People,
            "crops: 12, people: 2, known cameras: 0",
        ),
        (
            |person, camera| format!("day{}/{person}_c{camera}.png", person / 2),
            DatasetLayout::Names,
            "crops: 12, people: 6, known cameras: 2",
        ),
        (
            |person, camera| format!("{}_c{camera}_{person}.png", person / 5),
            DatasetLayout::Names,
            "crops: 12, people: 2, known cameras: 2",
        ),
        (
            |person, camera| format!("{}{person}_c{camera}.png", ["", "more/"][camera - 1]),
            DatasetLayout::Names,
            "crops: 12, people: 6, known cameras: 2",
        ),
        (
            |person, camera| format!("{}/{person}_c{camera}.png", ["query", "test"][camera - 1]),
            DatasetLayout::Market,
            "crops: 12, people: 6, known cameras: 2",
        ),
    ];
    for (name, layout, expected) in cases {
        let (_, warning) = read_layout(6, name, DatasetLayout::Auto);
        assert_mentions(warning, &["ambiguous", &format!("`--layout {layout}`")]);
        assert_eq!(read_layout(6, name, layout), (expected.to_owned(), String::new()));
    }
}

#[test]
fn layout_market_test_directory_keeps_person_0() {
    let name = |person, camera| format!("bounding_box_test/{person}_c{camera}.png");
    assert_eq!(
        read_layout(3, name, DatasetLayout::Auto).0,
        "crops: 6, people: 3, known cameras: 2"
    );
}

#[test]
fn layout_names_with_distractors_separates_person_0() {
    let name = |person, camera| format!("{person}_c{camera}.png");
    let (counts, _) = read_layout(3, name, DatasetLayout::NamesWithDistractors);
    assert_eq!(counts, "crops: 6, people: 4, known cameras: 2");
}

#[test]
fn layout_missing_directories_return_errors() {
    let directory = tempfile::tempdir().unwrap();
    save(directory.path(), "1_c1.png", &crop(1, 1, 0));
    for (layout, expected) in [
        (DatasetLayout::People, "subdirectories"),
        (DatasetLayout::Views, "cam_a"),
        (DatasetLayout::Market, "bounding_box_test"),
    ] {
        let error = Labelled::open_with_layout([directory.path()], layout).unwrap_err();
        assert_mentions(error, &[&layout.to_string(), expected]);
    }
}
