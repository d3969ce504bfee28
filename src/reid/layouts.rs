//! The directory layouts of labeled crops.

mod file_names;
mod inference;
mod splits;

use std::path::{Path, PathBuf};

use self::file_names::{is_camera_name, market, named, number, stem, unlabelled};
use self::splits::SplitDirectories;
use super::Label;
use super::labelled::Role;
use crate::crops::{is_bare, name_of};
use crate::{Error, Result, io};

type Found = Vec<(PathBuf, Label, Role)>;

/// Each warning's path and message.
pub type Warnings = Vec<(PathBuf, String)>;

/// VIPeR's and GRID's folders, each of one view, whose names start with the person's number.
const VIEWS: [[&str; 2]; 2] = [["cam_a", "cam_b"], ["probe", "gallery"]];
/// The person ID that Market-1501 and GRID give to every distractor.
const DISTRACTOR_ID: &str = "0";

/// How a directory labels its crops. It parses from its name, as in `market-shared`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum DatasetLayout {
    /// Inferred from the names, with a warning where more than one layout fits
    #[default]
    Auto,
    /// File names such as 0042_c1_000.png, in any subdirectories. Person 0 is one person
    Names,
    /// File names such as 0042_c1_000.png, where each crop of person 0 is a different person
    NamesWithDistractors,
    /// A subdirectory for each person
    People,
    /// A subdirectory for each camera, and in it one for each person
    Cameras,
    /// VIPeR's cam_a and cam_b, or GRID's probe and gallery
    Views,
    /// Market-1501's training, query and gallery splits. The training split has its own person IDs
    Market,
    /// Market-1501's splits, where an ID is one person in all three. Tested people are not trained on
    MarketShared,
}

/// Lists the crops of `directory` with their labels and roles, and appends to `warnings` what was ambiguous.
pub fn read(directory: &Path, layout: DatasetLayout, warnings: &mut Warnings) -> Result<Found> {
    let is_recognized_by_name = matches!(
        layout,
        DatasetLayout::Auto
            | DatasetLayout::Views
            | DatasetLayout::Market
            | DatasetLayout::MarketShared
    );
    let directory =
        &if is_recognized_by_name { find_data_root(directory)? } else { directory.to_owned() };
    let subdirectories = io::folders_in(directory)?;
    let splits = SplitDirectories::find(&subdirectories);
    match (layout, &subdirectories[..]) {
        (DatasetLayout::Auto, _) if splits.is_complete() => {
            splits.read(directory, layout, warnings)
        }
        (DatasetLayout::Auto, _) => inference::read_unsplit(directory, warnings),
        (DatasetLayout::Names, _) => by_names(io::images_under(directory)?),
        (DatasetLayout::NamesWithDistractors, _) => {
            let mut crops = by_names(io::images_under(directory)?)?;
            part_distractors(&mut crops);
            Ok(crops)
        }
        (DatasetLayout::People | DatasetLayout::Cameras, []) => Err(Error::file(
            directory,
            format!("the layout `{layout}` needs subdirectories, and the directory has none"),
        )),
        (DatasetLayout::People, _) => read_people(&subdirectories, None),
        (DatasetLayout::Cameras, _) => read_cameras(&subdirectories),
        (DatasetLayout::Views, _) => read_views(find_views(&subdirectories).ok_or_else(|| {
            let message = "the layout `views` needs cam_a and cam_b, or probe and gallery";
            Error::file(directory, message)
        })?),
        (DatasetLayout::Market | DatasetLayout::MarketShared, _) => {
            splits.read(directory, layout, warnings)
        }
    }
}

/// Descends from `directory` through those that only wrap another, such as CUHK01's `campus` in its archive.
fn find_data_root(directory: &Path) -> Result<PathBuf> {
    match &list_nonempty_subdirectories(directory)?[..] {
        [only] if !has_named_images(directory)? => find_data_root(only),
        _ => Ok(directory.to_owned()),
    }
}

fn list_nonempty_subdirectories(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut subdirectories = Vec::new();
    for subdirectory in io::folders_in(directory)? {
        if !is_bare(&subdirectory)? {
            subdirectories.push(subdirectory);
        }
    }
    Ok(subdirectories)
}

/// Returns whether an image directly in `directory` has a label in its name.
fn has_named_images(directory: &Path) -> Result<bool> {
    Ok(io::loose_images(directory)?.iter().any(|path| named(path).is_some()))
}

/// Returns the first of `directories` that has this `name`, in any letter case.
fn find_directory<'a>(directories: &'a [PathBuf], name: &str) -> Option<&'a Path> {
    directories.iter().map(PathBuf::as_path).find(|path| name_of(path).eq_ignore_ascii_case(name))
}

/// The camera name and the directory of each of two views.
type Views<'a> = [(&'static str, &'a Path); 2];

fn find_views(subdirectories: &[PathBuf]) -> Option<Views<'_>> {
    let find_view = |name| Some((name, find_directory(subdirectories, name)?));
    VIEWS.into_iter().find_map(|[first, second]| Some([find_view(first)?, find_view(second)?]))
}

fn read_views(views: Views<'_>) -> Result<Found> {
    let mut crops = Found::new();
    let mut views_of_id_0 = 0;
    for (camera, directory) in views {
        let mut has_id_0 = false;
        for path in io::images_in(directory)? {
            let (person, _) = number(stem(&path)).ok_or_else(|| unlabelled(&path))?;
            has_id_0 |= person == 0;
            crops.push((path, Label::new(person, camera), Role::Any));
        }
        views_of_id_0 += usize::from(has_id_0);
    }
    // VIPeR's person 0 is in both views, and GRID's distractors are only in its gallery.
    if views_of_id_0 == 1 && inference::has_distractors(&crops) {
        part_distractors(&mut crops);
    }
    Ok(crops)
}

fn by_names(images: Vec<PathBuf>) -> Result<Found> {
    let labelled = |path: PathBuf| match named(&path) {
        Some(label) => Ok((path, label, Role::Any)),
        None => Err(unlabelled(&path)),
    };
    images.into_iter().map(labelled).collect()
}

/// Reads each of `directories` as one person. A crop's camera is the one in its file name, else
/// `default_camera`, else its subdirectory if that is named as a camera.
fn read_people(directories: &[PathBuf], default_camera: Option<&str>) -> Result<Found> {
    let mut crops = Found::new();
    for directory in directories {
        if is_bare(directory)? {
            continue;
        }
        let person = Some(name_of(directory)).filter(|name| name != "-1");
        for path in io::images_under(directory)? {
            let find_camera_directory = || {
                let parents = path.ancestors().skip(1).take_while(|parent| parent != directory);
                parents.map(name_of).find(|name| is_camera_name(name))
            };
            let camera = market(stem(&path))
                .and_then(|label| label.camera)
                .or_else(|| default_camera.map(str::to_owned))
                .or_else(find_camera_directory);
            crops.push((path, Label { person: person.clone(), camera }, Role::Any));
        }
    }
    Ok(crops)
}

/// Reads each of `directories` as one camera, with a subdirectory for each person.
fn read_cameras(directories: &[PathBuf]) -> Result<Found> {
    let mut crops = Found::new();
    for directory in directories {
        crops.extend(read_people(&io::folders_in(directory)?, Some(&name_of(directory)))?);
    }
    Ok(crops)
}

/// Makes each crop with [`DISTRACTOR_ID`] a different person.
fn part_distractors(crops: &mut Found) {
    for (path, label, _) in crops {
        if label.person.as_deref() == Some(DISTRACTOR_ID) {
            label.person = Some(io::encode_path(path));
        }
    }
}
