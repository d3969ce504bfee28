//! Subdirectories, videos and output directories inside an input directory.

use std::fs;
use std::path::{Path, PathBuf};

use brownian::io::{self, ListOptions};
use brownian::video::Sources;
use tempfile::TempDir;

use crate::support::{Log, assert_mentions, street};

/// Creates a directory with a small PNG at each of `relative_paths`.
fn create_tree(relative_paths: &[&str]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for relative_path in relative_paths {
        let path = directory.path().join(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        io::save_png(path, &street(8, 8)).unwrap();
    }
    directory
}

/// Returns the listed paths relative to `directory`, and what was reported.
fn list_tree(directory: &Path, options: &ListOptions) -> (Vec<PathBuf>, Log) {
    let mut log = Log::default();
    let sources = Sources::with_options([directory], options, &mut log);
    let paths = sources.paths().iter().map(|path| path.strip_prefix(directory).unwrap().to_owned());
    (paths.collect(), log)
}

fn recursive_options() -> ListOptions {
    ListOptions::default().recursive(true)
}

#[test]
fn sources_skipped_subdirectories_are_counted_in_a_warning() {
    let directory =
        create_tree(&["a.png", "one/a.png", "one/deep/a.png", "two/a.png", ".git/a.png"]);
    let mut log = Log::default();
    assert_eq!(Sources::new([&directory], &mut log).paths().len(), 1);
    assert_mentions(log.warnings.concat(), &["2 subdirectories", "--recursive"]);
}

#[test]
fn sources_directory_with_only_subdirectories_fails_with_advice() {
    let (_, log) = list_tree(create_tree(&["one/a.png"]).path(), &ListOptions::default());
    assert_mentions(log.failures.concat(), &["no image", "1 subdirectory", "--recursive"]);
}

#[test]
fn sources_skipped_videos_are_counted_in_a_warning() {
    let directory = create_tree(&["a.png"]);
    fs::write(directory.path().join("clip.Y4M"), "YUV4MPEG2").unwrap();
    let (_, log) = list_tree(directory.path(), &ListOptions::default());
    assert_mentions(log.warnings.concat(), &["1 Y4M video"]);
}

#[test]
fn sources_recursive_lists_depth_first_without_hidden_directories() {
    let expected = ["z.png", "2/a.png", "2/deep/a.png", "10/a.png"];
    let directory = create_tree(&[&expected[..], &[".cache/a.png", "2/@eaDir/a.png"]].concat());
    let (paths, log) = list_tree(directory.path(), &recursive_options());
    assert_eq!((paths, log.warnings), (expected.map(PathBuf::from).to_vec(), Vec::new()));
}

#[cfg(unix)]
#[test]
fn sources_recursive_with_link_loop_lists_each_image_once() {
    let directory = create_tree(&["a.png", "one/b.png"]);
    for (link, target) in [("one/parent", ".."), ("one/same", "."), ("two", "one")] {
        std::os::unix::fs::symlink(target, directory.path().join(link)).unwrap();
    }
    let (paths, _) = list_tree(directory.path(), &recursive_options());
    assert_eq!(paths, ["a.png", "one/b.png"].map(PathBuf::from));
}

#[test]
fn sources_output_directory_with_annotated_images_is_skipped_without_warning() {
    let directory = create_tree(&["a.png"]);
    let output_directory = directory.path().join("drawn");
    fs::create_dir(&output_directory).unwrap();
    let annotated_image = io::encode_drawing(&street(8, 8)).unwrap();
    fs::write(output_directory.join("a.boxes.png"), annotated_image).unwrap();
    for options in [ListOptions::default(), recursive_options()] {
        let options = options.exclude_output_directory(output_directory.join("../drawn"));
        let (paths, log) = list_tree(directory.path(), &options);
        assert_eq!((paths, log.warnings), (vec![PathBuf::from("a.png")], Vec::new()));
    }
}

#[test]
fn sources_output_directory_with_other_images_is_skipped_with_warning() {
    let directory = create_tree(&["a.png", "out/b.png"]);
    let options = recursive_options().exclude_output_directory(directory.path().join("out"));
    let (paths, log) = list_tree(directory.path(), &options);
    assert_eq!(paths, [PathBuf::from("a.png")]);
    assert_mentions(log.warnings.concat(), &["1 image", "output directory"]);
}

#[test]
fn crops_open_recursive_includes_subdirectories() {
    let directory = create_tree(&["a.png", "one/b.png"]);
    let crops =
        brownian::classify::Crops::open_with_options(&directory, &recursive_options(), &mut ());
    assert_eq!(crops.unwrap().len(), 2);
}

#[test]
fn images_in_regular_file_names_the_expected_kind() {
    let directory = create_tree(&["a.png"]);
    let error = io::images_in(directory.path().join("a.png")).unwrap_err();
    assert_mentions(error, &["expected a directory"]);
}
