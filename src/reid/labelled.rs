//! Crops with their people and cameras.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::{Crops, DatasetLayout, layouts};
use crate::error::require;
use crate::io::{SampleRange, encode_path};
use crate::{Error, Result};

/// Who is in a crop, and which camera took it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// `None` is junk, such as a box on half a person. It is neither trained on nor scored.
    pub person: Option<String>,
    /// `None` if it is not known.
    pub camera: Option<String>,
}

impl Label {
    /// A person, seen by a camera.
    pub fn new(person: impl ToString, camera: impl ToString) -> Self {
        Self { person: Some(person.to_string()), camera: Some(camera.to_string()) }
    }
}

/// What a crop is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Each trial decides.
    Any,
    Training,
    Query,
    Gallery,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shot {
    pub crop: usize,
    pub person: usize,
    /// A place in [`Labelled::cameras`].
    pub camera: Option<usize>,
    pub role: Role,
}

/// What a model is trained or evaluated on.
#[derive(Clone, Debug, Default)]
pub struct Labelled {
    pub(super) crops: Crops,
    /// Junk has none.
    pub(super) shots: Vec<Shot>,
    pub(super) cameras: Vec<String>,
}

impl Labelled {
    /// From a label for each crop.
    pub fn new(crops: impl Into<Crops>, labels: impl IntoIterator<Item = Label>) -> Result<Self> {
        let (crops, labels) = (crops.into(), Vec::from_iter(labels));
        require!(
            labels.len() == crops.len(),
            "there are {} labels for {} crops",
            labels.len(),
            crops.len()
        );
        Ok(Self::with_roles(crops, labels.into_iter().map(|label| (label, Role::Any))))
    }

    fn with_roles(crops: Crops, labels: impl Iterator<Item = (Label, Role)>) -> Self {
        let (mut people, mut cameras) = (HashMap::new(), HashMap::new());
        let number = |names: &mut HashMap<String, usize>, name| {
            let next = names.len();
            *names.entry(name).or_insert(next)
        };
        let shots = labels.enumerate().filter_map(|(crop, (label, role))| {
            let person = number(&mut people, label.person?);
            Some(Shot {
                crop,
                person,
                camera: label.camera.map(|name| number(&mut cameras, name)),
                role,
            })
        });
        let shots = shots.collect();
        let cameras = BTreeMap::from_iter(cameras.into_iter().map(|(name, place)| (place, name)));
        Self { crops, shots, cameras: cameras.into_values().collect() }
    }

    /// A folder of images with Market-1501's names, such as `0042_c1_000.png`, or with a subfolder for
    /// each person. VIPeR, CUHK01, GRID and Market-1501 are also read as they are distributed.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_all([folder])
    }

    /// Several such folders. Each has people and cameras of its own, except that folders in which
    /// nobody is seen twice, or which have one camera each, share theirs by name. A folder of people whose
    /// names have no digit, with no cameras, is one camera. A folder that is given twice counts once.
    pub fn open_all(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        Self::open_with_layout(folders, DatasetLayout::Auto)
    }

    /// Lists the crops of `directories`, which all have this `layout`, and combines them as
    /// [`Labelled::open_all`] does. Training and evaluation warn of an ambiguous layout, and of the
    /// images that it gives no label.
    ///
    /// # Errors
    ///
    /// Returns an error if a directory cannot be read, does not fit `layout`, or has no labeled crop.
    pub fn open_with_layout(
        directories: impl IntoIterator<Item = impl AsRef<Path>>,
        layout: DatasetLayout,
    ) -> Result<Self> {
        let (mut folders, mut seen) = (Vec::from_iter(directories), HashSet::new());
        folders
            .retain(|folder| folder.as_ref().canonicalize().map_or(true, |real| seen.insert(real)));
        let (mut crops, mut labels) = (Crops::default(), Vec::new());
        for folder in folders.iter().map(AsRef::as_ref) {
            let mut warnings = Vec::new();
            let mut found = layouts::read(folder, layout, &mut warnings)?;
            if found.is_empty() {
                let message = format!("the directory has no image that fits the layout `{layout}`");
                return Err(Error::file(folder, message));
            }
            if found.iter().all(|(_, label, _)| label.person.is_none()) {
                return Err(Error::file(folder, "all its crops are labelled as junk"));
            }
            let is_proper = |name: &String| !name.contains(|letter: char| letter.is_ascii_digit());
            if folders.len() > 1
                && found.iter().all(|(_, label, _)| {
                    label.camera.is_none() && label.person.iter().all(is_proper)
                })
            {
                found.iter_mut().for_each(|(_, label, _)| label.camera = Some(encode_path(folder)));
            }
            if folders.len() > 1 && stands_alone(found.iter().map(|(_, label, _)| label)) {
                let names = found
                    .iter_mut()
                    .flat_map(|(_, label, _)| [&mut label.person, &mut label.camera]);
                names.flatten().for_each(|name| *name = format!("{}:{name}", encode_path(folder)));
            }
            let mut own = Crops::of_files(found.iter().map(|(path, ..)| path.clone()));
            for (path, message) in warnings {
                own.remark(&path, message);
            }
            own.remark_on_others(folder);
            crops.append(own);
            labels.extend(found.into_iter().map(|(_, label, role)| (label, role)));
        }
        Ok(Self::with_roles(crops, labels.into_iter()))
    }

    /// Sets the sample values that become 0 and 255 in 16-bit and float image files. By default each
    /// file's range is inferred.
    #[must_use]
    pub fn sample_range(self, range: impl Into<Option<SampleRange>>) -> Self {
        Self { crops: self.crops.sample_range(range), ..self }
    }

    /// The crops, junk included.
    pub fn crops(&self) -> &Crops {
        &self.crops
    }

    /// Returns whether every crop belongs to a given training, query or gallery split.
    pub(super) fn has_split(&self) -> bool {
        self.shots.iter().all(|shot| shot.role != Role::Any)
    }

    /// Returns the file of the crop at `index`, or else that index, for a message.
    pub(super) fn describe_crop(&self, index: usize) -> String {
        let origin = self.crops.origins().nth(index).filter(|origin| origin.place.is_none());
        match origin.and_then(|origin| origin.path) {
            Some(path) => path.display().to_string(),
            None => format!("crop {index}"),
        }
    }

    pub(super) fn with_role(&self, roles: &[Role]) -> Vec<Shot> {
        self.shots.iter().filter(|shot| roles.contains(&shot.role)).copied().collect()
    }
}

/// How the labels were understood: the crops, people and cameras.
impl std::fmt::Display for Labelled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (crops, people) = (self.shots.len(), by_person(&self.shots).len());
        write!(f, "crops: {crops}, people: {people}, known cameras: {}", self.cameras.len())?;
        let training = self.with_role(&[Role::Training]);
        if !training.is_empty() {
            let person_count = by_person(&training).len();
            write!(
                f,
                "; in the training split, crops: {}, people: {person_count}",
                training.len()
            )?;
        }
        Ok(())
    }
}

fn stands_alone<'a>(labels: impl Iterator<Item = &'a Label>) -> bool {
    let mut first_cameras = HashMap::new();
    labels.filter(|label| label.person.is_some()).any(|Label { person, camera }| {
        first_cameras
            .insert(person, camera)
            .is_some_and(|other| camera.is_none() || other != camera)
    })
}

/// Each person's crops in each camera.
pub(super) type People = BTreeMap<usize, BTreeMap<Option<usize>, Vec<usize>>>;

pub(super) fn by_person(shots: &[Shot]) -> People {
    let mut people = People::new();
    for shot in shots {
        people.entry(shot.person).or_default().entry(shot.camera).or_default().push(shot.crop);
    }
    people
}
