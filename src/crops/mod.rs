//! Lists of crops, which stay in their files until they are needed.

mod folders;
pub(crate) mod list;
mod pictures;
mod reader;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::RgbImage;
use ndarray::Array4;

pub(crate) use self::folders::{is_bare, name_of};
use self::pictures::copy_image;
pub(crate) use self::pictures::{as_picture, picture, resized};
pub(crate) use self::reader::Reader;
use crate::io::{self, Array, Batch, Contents, ListOptions, SampleRange, SampleRanges};
use crate::{Error, Observer, Result};

/// Pictures, or arrays of your own layers.
///
/// It converts from a `Vec` of images, and from a `(crops, height, width, n)` array of `u8`, `u16` or `f32`.
#[derive(Clone, Debug, Default)]
pub struct Crops {
    list: Vec<Crop>,
    /// What was odd about their folders. Each job over them warns of it.
    remarks: Vec<(PathBuf, String)>,
}

#[derive(Clone, Debug)]
enum Crop {
    File(PathBuf, Option<SampleRange>),
    Picture(RgbImage),
    InBatch(Arc<Batch>, usize),
}

/// Where a crop comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    /// Its file, as the caller named it.
    pub path: Option<&'a Path>,
    /// Its place in its array.
    pub place: Option<usize>,
}

impl Crops {
    /// An image, a folder's images, or the crops of a `.npy` array. The content tells which.
    ///
    /// A directory's subdirectories are skipped, and each task over the crops warns of that.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            let mut crops = Self::of_files(io::images_in(path)?);
            if let Some(message) = io::describe_skipped_subdirectories(io::folders_in(path)?.len())
            {
                crops.remark(path, message);
            }
            return Ok(crops);
        }
        Ok(Batch::open(path)?.map_or_else(|| Self::of_files([path.into()]), Self::of_batch))
    }

    /// Opens `path` as [`Crops::open`] does, but lists a directory with [`io::list_images`], which
    /// applies `options` and reports to `observer`.
    ///
    /// # Errors
    ///
    /// Returns an error if `path` cannot be read, is an invalid array, or is a directory with no image.
    pub fn open_with_options(
        path: impl AsRef<Path>,
        options: &ListOptions,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            return Ok(Self::of_files(io::list_images(path, options, observer)?));
        }
        Self::open(path)
    }

    /// Sets the sample values that become 0 and 255 in the 16-bit and float image files that are in
    /// the list now. With `None`, the default, a classifier uses its own range, and other tasks infer
    /// each file's. Arrays are not affected.
    #[must_use]
    pub fn sample_range(mut self, range: impl Into<Option<SampleRange>>) -> Self {
        let range = range.into();
        for crop in &mut self.list {
            if let Crop::File(_, file_range) = crop {
                *file_range = range;
            }
        }
        self
    }

    /// Image files, which are not looked at yet.
    pub(crate) fn of_files(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self::of(paths.into_iter().map(|path| Crop::File(path, None)))
    }

    fn of_batch(batch: Batch) -> Self {
        let batch = Arc::new(batch);
        Self::of((0..batch.len()).map(|place| Crop::InBatch(batch.clone(), place)))
    }

    fn of(crops: impl Iterator<Item = Crop>) -> Self {
        Self { list: crops.collect(), remarks: Vec::new() }
    }

    /// Adds more crops at the end.
    pub fn append(&mut self, more: Self) {
        self.list.extend(more.list);
        self.remarks.extend(more.remarks);
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Where each one comes from.
    pub fn origins(&self) -> impl Iterator<Item = Origin<'_>> {
        self.list.iter().map(Crop::origin)
    }

    /// The files that they are read from. An array's comes once.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.origins()
            .filter(|origin| origin.place.unwrap_or(0) == 0)
            .filter_map(|origin| origin.path)
    }

    /// Returns the first range that [`Crops::sample_range`] set on a file.
    pub(crate) fn find_sample_range(&self) -> Option<SampleRange> {
        self.list.iter().find_map(|crop| match crop {
            Crop::File(_, range) => *range,
            _ => None,
        })
    }

    /// Loads the crop at `index`. `default_ranges` applies to a file with no range of its own.
    fn load(&self, index: usize, default_ranges: SampleRanges) -> Result<Contents> {
        match &self.list[index] {
            Crop::File(path, range) => {
                io::open_with_defaults(path, *range, default_ranges).map(Contents::Image)
            }
            Crop::Picture(image) => copy_image(image).map(Contents::Image),
            Crop::InBatch(batch, place) => batch.crop(*place).map(Contents::Array),
        }
    }

    /// Puts a crop's name in front of what is wrong with it.
    pub(crate) fn blame(&self, index: usize, cause: Error) -> Error {
        match (self.list[index].origin(), cause) {
            (Origin { path: Some(path), place: None }, cause) => cause.blame(path),
            (Origin { path: Some(path), place: Some(place) }, Error::Invalid(cause)) => {
                Error::file(path, format!("crop {place}: {cause}"))
            }
            (_, Error::Invalid(cause)) => Error::Invalid(format!("crop {index}: {cause}")),
            (_, named) => named,
        }
    }
}

impl Crop {
    fn origin(&self) -> Origin<'_> {
        match self {
            Self::File(path, _) => Origin { path: Some(path), place: None },
            Self::Picture(_) => Origin { path: None, place: None },
            Self::InBatch(batch, place) => Origin { path: batch.path(), place: Some(*place) },
        }
    }
}

impl From<Vec<RgbImage>> for Crops {
    fn from(pictures: Vec<RgbImage>) -> Self {
        Self::of(pictures.into_iter().map(Crop::Picture))
    }
}

macro_rules! from_array {
    ($($type:ty: $variant:ident),*) => {$(
        impl From<Array4<$type>> for Crops {
            fn from(crops: Array4<$type>) -> Self {
                Self::of_batch(Batch::in_memory(Array::$variant(crops.into_dyn())))
            }
        }
    )*};
}
from_array!(u8: U8, u16: U16, f32: F32);
