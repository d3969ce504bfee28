//! Infers the layout of a directory that has no training and test splits.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::file_names::{is_camera_name, market, stem};
use super::splits::SplitDirectories;
use super::{
    DISTRACTOR_ID, DatasetLayout, Found, Warnings, by_names, find_views, has_named_images,
    list_nonempty_subdirectories, part_distractors, read_cameras, read_people, read_views,
};
use crate::crops::name_of;
use crate::reid::Label;
use crate::{Result, io};

/// Person 0 stands for distractors if it has over this many times the crops of any other person.
const DISTRACTOR_RATIO: usize = 3;

/// The most likely layout of a directory.
struct Inference {
    layout: DatasetLayout,
    /// Why another layout fits too, and which.
    alternative: Option<(String, DatasetLayout)>,
}

impl Inference {
    fn unambiguous(layout: DatasetLayout) -> Self {
        Self { layout, alternative: None }
    }

    /// Selects `layout` if `is_likelier`, and else `other`.
    fn ambiguous(reason: String, [layout, other]: [DatasetLayout; 2], is_likelier: bool) -> Self {
        let (layout, other) = if is_likelier { (layout, other) } else { (other, layout) };
        Self { layout, alternative: Some((reason, other)) }
    }

    fn append_warning(self, directory: &Path, warnings: &mut Warnings) {
        if let Some((reason, other)) = self.alternative {
            let layout = self.layout;
            let message = format!(
                "the layout is ambiguous: {reason}. It is read as `--layout {layout}`; pass that to \
                 confirm, or `--layout {other}`"
            );
            warnings.push((directory.to_owned(), message));
        }
    }
}

/// Lists the crops of `directory` in its most likely layout, and infers whether person 0 stands for distractors.
pub fn read_unsplit(directory: &Path, warnings: &mut Warnings) -> Result<Found> {
    let (mut crops, layout) = read_labels(directory, warnings)?;
    if layout == DatasetLayout::Names && has_distractors(&crops) {
        let reason = format!(
            "person 0 has over {DISTRACTOR_RATIO} times the crops of any other, as distractors do"
        );
        let layouts = [DatasetLayout::NamesWithDistractors, DatasetLayout::Names];
        Inference::ambiguous(reason, layouts, true).append_warning(directory, warnings);
        part_distractors(&mut crops);
    }
    Ok(crops)
}

/// Lists the crops of `directory` in its most likely layout, and returns that layout too. In file
/// names, person 0 is one person.
pub fn read_labels(directory: &Path, warnings: &mut Warnings) -> Result<(Found, DatasetLayout)> {
    let subdirectories = list_nonempty_subdirectories(directory)?;
    if let Some(views @ [(_, first), _]) = find_views(&subdirectories)
        && !io::loose_images(first)?.is_empty()
    {
        return Ok((read_views(views)?, DatasetLayout::Views));
    }
    if subdirectories.is_empty() || has_named_images(directory)? {
        if !subdirectories.is_empty() {
            let message = "the layout is ambiguous: the directory has both labeled images and \
                           subdirectories. Only the images are read; pass `--layout names` to read both, \
                           or `--layout people` for the subdirectories";
            warnings.push((directory.to_owned(), message.to_owned()));
        }
        return Ok((by_names(io::images_in(directory)?)?, DatasetLayout::Names));
    }

    let inference = match infer_from_file_names(&subdirectories)? {
        Some(inference) => inference,
        None => infer_from_directory_names(&subdirectories)?,
    };
    let layout = inference.layout;
    if SplitDirectories::find(&subdirectories).count() > 1 {
        let message = format!(
            "the layout is ambiguous: the subdirectories are named as splits, but are not all of \
             training, query and gallery. They are pooled as `--layout {layout}`, where equal IDs are one \
             person; pass that to confirm, `--layout market` for a query and a gallery, or one subdirectory"
        );
        warnings.push((directory.to_owned(), message));
    } else {
        inference.append_warning(directory, warnings);
    }
    let crops = match layout {
        DatasetLayout::Names => by_names(io::images_under(directory)?)?,
        DatasetLayout::Cameras => read_cameras(&subdirectories)?,
        _ => read_people(&subdirectories, None)?,
    };
    Ok((crops, layout))
}

/// Decides between file names and a subdirectory for each person. Returns `None` if no
/// subdirectory has the file names of more than one person, so that the two do not conflict.
fn infer_from_file_names(subdirectories: &[PathBuf]) -> Result<Option<Inference>> {
    let mut max_person_count = 0;
    let mut seen_cameras = HashSet::new();
    let mut has_one_camera_each = true;
    for subdirectory in subdirectories {
        let images = io::loose_images(subdirectory)?;
        let (people, cameras): (HashSet<_>, HashSet<_>) = images
            .iter()
            .filter_map(|path| market(stem(path)))
            .map(|Label { person, camera }| (person, camera))
            .unzip();
        max_person_count = max_person_count.max(people.len());
        has_one_camera_each &= cameras.len() == 1 && cameras.is_disjoint(&seen_cameras);
        seen_cameras.extend(cameras);
    }
    if max_person_count <= 1 {
        return Ok(None);
    }
    if has_one_camera_each || are_cameras(subdirectories) {
        return Ok(Some(Inference::unambiguous(DatasetLayout::Names)));
    }
    let reason = format!(
        "the file names give up to {max_person_count} people in one of its {} subdirectories",
        subdirectories.len()
    );
    let layouts = [DatasetLayout::Names, DatasetLayout::People];
    Ok(Some(Inference::ambiguous(reason, layouts, max_person_count > subdirectories.len())))
}

/// Decides whether `subdirectories` are people, or cameras that contain people.
fn infer_from_directory_names(subdirectories: &[PathBuf]) -> Result<Inference> {
    let mut nested_directories = Vec::new();
    for subdirectory in subdirectories {
        nested_directories.extend(io::folders_in(subdirectory)?);
    }
    let mut name_counts = HashMap::<String, usize>::new();
    for directory in &nested_directories {
        *name_counts.entry(name_of(directory)).or_default() += 1;
    }
    let repeated_count = name_counts.values().filter(|&&count| count > 1).count();
    if repeated_count == 0 || are_cameras(&nested_directories) {
        return Ok(Inference::unambiguous(DatasetLayout::People));
    }
    if are_cameras(subdirectories) {
        return Ok(Inference::unambiguous(DatasetLayout::Cameras));
    }
    let reason = format!(
        "{repeated_count} directory names repeat across its {} subdirectories, so either level could \
         be the people",
        subdirectories.len()
    );
    let layouts = [DatasetLayout::Cameras, DatasetLayout::People];
    Ok(Inference::ambiguous(reason, layouts, repeated_count > subdirectories.len()))
}

fn are_cameras(directories: &[PathBuf]) -> bool {
    directories.iter().all(|directory| is_camera_name(&name_of(directory)))
}

/// Returns whether [`DISTRACTOR_ID`] has too many of `crops` to be one person.
pub fn has_distractors(crops: &Found) -> bool {
    let mut crop_counts = HashMap::<&str, usize>::new();
    for person in crops.iter().filter_map(|(_, label, _)| label.person.as_deref()) {
        *crop_counts.entry(person).or_default() += 1;
    }
    let id_0_count = crop_counts.remove(DISTRACTOR_ID).unwrap_or(0);
    crop_counts.values().max().is_some_and(|&max_count| id_0_count > DISTRACTOR_RATIO * max_count)
}
