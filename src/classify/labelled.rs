//! Crops with their classes.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Crops, LabelType};
use crate::crops::{is_bare, name_of};
use crate::error::require;
use crate::limits::MAX_CLASSES;
use crate::{Error, Result, io};

/// The classes' names together, which a model's header must have room for.
const MOST_NAME_BYTES: usize = 256 << 10;

/// What a classifier is trained or evaluated on.
#[derive(Clone, Debug)]
pub struct Labelled {
    pub(super) crops: Crops,
    pub(super) classes: Vec<String>,
    /// Each crop's place in `classes`.
    pub(super) labels: Vec<usize>,
    pub(super) label_type: LabelType,
}

impl Labelled {
    /// From the name of each crop's class.
    pub fn new(crops: Crops, labels: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let names = Vec::from_iter(labels.into_iter().map(|label| label.to_string()));
        require!(
            names.len() == crops.len(),
            "there are {} labels for {} crops",
            names.len(),
            crops.len()
        );
        let order = |a: &String, b: &String| alphanumeric_sort::compare_str(a, b).then(a.cmp(b));
        let mut classes = Vec::from_iter(BTreeSet::from_iter(&names).into_iter().cloned());
        check_classes(&classes)?;
        classes.sort_by(order);
        let place =
            |name| classes.iter().position(|class| class == name).expect("each name is a class");
        let labels = names.iter().map(place).collect();
        Ok(Self { crops, classes, labels, label_type: LabelType::Str })
    }

    /// Records the data type of the labels, which a trained model stores.
    ///
    /// With a numeric type the classes are sorted by value, which differs from the order of their
    /// names for negative and fractional numbers.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] if `label_type` is numeric and a class name is not a number.
    pub fn with_label_type(mut self, label_type: LabelType) -> Result<Self> {
        self.label_type = label_type;
        if !label_type.is_number() {
            return Ok(self);
        }
        let parse = |name: &String| {
            name.parse::<f64>().map_err(|_| {
                Error::Invalid(format!("label `{name}` is not a number of type {label_type}"))
            })
        };
        let values = self.classes.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by(|&left, &right| values[left].total_cmp(&values[right]));
        let mut new_indices = vec![0; order.len()];
        for (new_index, &old_index) in order.iter().enumerate() {
            new_indices[old_index] = new_index;
        }
        for label in &mut self.labels {
            *label = new_indices[*label];
        }
        self.classes = order.iter().map(|&index| self.classes[index].clone()).collect();
        Ok(self)
    }

    /// A folder that has a subfolder of pictures for each class. Hidden ones are passed over.
    pub fn from_folders(folder: impl AsRef<Path>) -> Result<Self> {
        let (folder, mut crops, mut labels) = (folder.as_ref(), Crops::default(), Vec::new());
        for subfolder in io::folders_in(folder)? {
            if is_bare(&subfolder)? {
                crops.remark(&subfolder, "it holds no image, so it is no class");
            } else {
                crops.append(Crops::of_files(io::images_in(&subfolder)?));
                labels.resize(crops.len(), name_of(&subfolder));
            }
        }
        if crops.is_empty() {
            return Err(Error::file(
                folder,
                "it has no subfolder with pictures; put each class's in one",
            ));
        }
        crops.remark_on_others(folder);
        Self::new(crops, labels).map_err(|cause| Error::file(folder, cause))
    }

    /// What [`Crops::open`] takes, and a label for each crop: a `.npy` list, text with one on each line,
    /// or a table's `label` or `class` column. A table that names the crops' files may be in any order.
    pub fn from_files(crops: impl AsRef<Path>, labels: impl AsRef<Path>) -> Result<Self> {
        let (crops, path) = (Crops::open(crops)?, labels.as_ref());
        let files = Vec::from_iter(
            crops.origins().map(|origin| origin.path.filter(|_| origin.place.is_none())),
        );
        let labels = io::read_labels(path, &files)?;
        Self::new(crops, labels).map_err(|cause| Error::file(path, cause))
    }

    /// Sets the values of the 16-bit and float image files that become 0 and 255.
    ///
    /// With `None`, training infers one range over the files, and evaluation uses the model's.
    #[must_use]
    pub fn sample_range(self, range: impl Into<Option<io::SampleRange>>) -> Self {
        Self { crops: self.crops.sample_range(range), ..self }
    }

    /// The crops.
    pub fn crops(&self) -> &Crops {
        &self.crops
    }

    /// The classes' names, sorted with numbers in numeric order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }
}

pub(super) fn check_classes(names: &[String]) -> Result<()> {
    require!(
        names.len() <= MAX_CLASSES,
        "{} classes are past the limit of {MAX_CLASSES}",
        names.len()
    );
    require!(
        names.iter().map(String::len).sum::<usize>() <= MOST_NAME_BYTES,
        "the classes' names are past the limit of {} KiB in all",
        MOST_NAME_BYTES >> 10
    );
    require!(BTreeSet::from_iter(names).len() == names.len(), "two classes have one name");
    Ok(())
}
