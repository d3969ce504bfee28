//! Market-1501's layout: a training, a query and a gallery directory.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::file_names::{market, stem};
use super::inference::read_labels;
use super::{
    DISTRACTOR_ID, DatasetLayout, Found, Warnings, find_data_root, find_directory, part_distractors,
};
use crate::reid::Label;
use crate::reid::labelled::Role;
use crate::{Error, Result, io};

/// The names of each split's directory, in order of preference.
const TRAINING_NAMES: &[&str] = &["bounding_box_train", "image_train", "train"];
const QUERY_NAMES: &[&str] = &["query", "image_query"];
const GALLERY_NAMES: &[&str] = &["bounding_box_test", "image_test", "gallery", "test"];
/// Market-1501 has these crops for multi-query evaluation, and its standard protocol excludes them.
const UNUSED_NAMES: &[&str] = &["gt_bbox"];

/// The subdirectories that are named as splits.
pub struct SplitDirectories<'a> {
    training: Option<&'a Path>,
    query: Option<&'a Path>,
    gallery: Option<&'a Path>,
    unused: Option<&'a Path>,
}

impl<'a> SplitDirectories<'a> {
    pub fn find(subdirectories: &'a [PathBuf]) -> Self {
        let find_any =
            |names: &[&str]| names.iter().find_map(|name| find_directory(subdirectories, name));
        Self {
            training: find_any(TRAINING_NAMES),
            query: find_any(QUERY_NAMES),
            gallery: find_any(GALLERY_NAMES),
            unused: find_any(UNUSED_NAMES),
        }
    }

    /// Returns how many of the training, query and gallery directories exist.
    pub fn count(&self) -> usize {
        [self.training, self.query, self.gallery].iter().flatten().count()
    }

    pub fn is_complete(&self) -> bool {
        self.count() == 3
    }

    /// Lists the crops of the splits under `root`. The training split is optional.
    pub fn read(
        &self,
        root: &Path,
        layout: DatasetLayout,
        warnings: &mut Warnings,
    ) -> Result<Found> {
        let (Some(query_directory), Some(gallery_directory)) = (self.query, self.gallery) else {
            let message = format!(
                "the layout `{layout}` needs a query directory ({}) and a gallery directory ({})",
                QUERY_NAMES.join(", "),
                GALLERY_NAMES.join(", ")
            );
            return Err(Error::file(root, message));
        };
        let mut training = match self.training {
            Some(directory) => read_split(directory, Role::Training, warnings)?,
            None => Found::new(),
        };
        let mut tested = read_split(query_directory, Role::Query, warnings)?;
        let mut gallery = read_split(gallery_directory, Role::Gallery, warnings)?;
        // No query is a distractor, so a query of person 0 shows that the IDs start at 0.
        if !list_people(&tested).any(|person| person == DISTRACTOR_ID) {
            part_distractors(&mut gallery);
        }
        tested.extend(gallery);

        let warning = separate_people(&mut training, &tested, layout);
        warnings.extend(warning.map(|message| (root.to_owned(), message)));
        let mut crops = training;
        crops.extend(tested);
        restore_camera_0(&mut crops);
        if let Some(directory) = self.unused {
            let as_junk = |path| (path, Label::default(), Role::Gallery);
            crops.extend(io::loose_images(directory)?.into_iter().map(as_junk));
        }
        Ok(crops)
    }
}

fn read_split(directory: &Path, role: Role, warnings: &mut Warnings) -> Result<Found> {
    let (mut crops, _) = read_labels(&find_data_root(directory)?, warnings)?;
    for (_, label, crop_role) in &mut crops {
        *crop_role = role;
        // The directory `0042` of one split is the file name `42_c1` of another.
        if let Some(id) = label.person.as_ref().and_then(|person| person.parse::<u64>().ok()) {
            label.person = Some(id.to_string());
        }
    }
    Ok(crops)
}

fn list_people(crops: &Found) -> impl Iterator<Item = &str> {
    crops.iter().filter_map(|(_, label, _)| label.person.as_deref())
}

/// Makes the people of `training` disjoint from those of `tested`, and returns a warning if
/// `layout` leaves their shared IDs ambiguous or excludes crops.
fn separate_people(training: &mut Found, tested: &Found, layout: DatasetLayout) -> Option<String> {
    let tested_ids: HashSet<&str> = list_people(tested).collect();
    let shared_ids: BTreeSet<&str> =
        list_people(training).filter_map(|id| tested_ids.get(id).copied()).collect();
    for (_, label, _) in training {
        let is_excluded = |id: &mut String| {
            layout == DatasetLayout::MarketShared && shared_ids.contains(id.as_str())
        };
        label.person.take_if(is_excluded);
        // No ID from a file or directory name contains a slash.
        label.person = label.person.as_ref().map(|id| format!("training/{id}"));
    }

    let example = shared_ids.first()?;
    let count = shared_ids.len();
    match layout {
        DatasetLayout::Auto => Some(format!(
            "the layout is ambiguous: {count} person IDs, such as {example}, are in both the training and \
             the test splits. They are read as different people, as `--layout market`; pass that to \
             confirm, or `--layout market-shared` to exclude those people from training"
        )),
        DatasetLayout::MarketShared => Some(format!(
            "{count} people, such as {example}, are in the test splits and are excluded from training"
        )),
        _ => None,
    }
}

/// Makes `c0` a known camera if there are others, so that a query's own camera is not scored.
fn restore_camera_0(crops: &mut Found) {
    if crops.iter().all(|(_, label, _)| label.camera.is_none()) {
        return;
    }
    for (path, label, _) in crops {
        if label.camera.is_none() && market(stem(path)).is_some() {
            label.camera = Some("0".to_owned());
        }
    }
}
