//! Images with the boxes of one category.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use image::RgbImage;

use crate::error::require;
use crate::io::{ListOptions, SampleRange};
use crate::{Error, ImageView, Observer, Rect, Result, Size, io};

/// The category that gets Dollár's box shape and the people window.
pub(crate) const PERSON: &str = "person";
/// A person's box is this wide for its height.
pub(crate) const PERSON_ASPECT: f64 = 0.41;

/// An image file and what is in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelledImage {
    /// The file.
    pub path: PathBuf,
    /// The size that the boxes assume, if it is known. An image of another size is not used.
    pub size: Option<Size>,
    /// The objects.
    pub boxes: Vec<Rect>,
    /// Regions that are neither objects nor background, such as crowds.
    pub ignored: Vec<Rect>,
    /// The objects of other categories, which training does not take for background.
    pub others: Vec<Rect>,
}

impl LabelledImage {
    pub(crate) fn open(&self, sample_range: Option<SampleRange>) -> Result<RgbImage> {
        let image = io::open_with(&self.path, sample_range)?;
        io::coco::check_size(&self.path, self.size, ImageView::from(&image).size())?;
        Ok(image)
    }

    /// How many [`LabelledImage::open`] will give, if it succeeds.
    pub(crate) fn pixels(&self) -> usize {
        self.size.map_or_else(|| io::pixels_in(&self.path), |it| it.width.saturating_mul(it.height))
    }

    /// The same without the boxes that lie outside an image of this size, which the observer hears of.
    pub(crate) fn within(mut self, size: Size, observer: &mut dyn Observer) -> Self {
        let outside = |bbox: &mut Rect| bbox.share_inside(size.into()) == 0.0;
        for bbox in self.boxes.extract_if(.., outside).chain(self.ignored.extract_if(.., outside)) {
            let bbox = <[f64; 4]>::from(bbox);
            let cause =
                format!("the box {bbox:?} is outside the image's {size} pixels, and is left out");
            observer.warning(&Error::file(&self.path, cause));
        }
        self
    }
}

/// What a detector is trained or evaluated on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dataset {
    /// The name of the objects.
    pub category: String,
    /// Images with boxes.
    pub images: Vec<LabelledImage>,
    /// Images that hold no such object.
    pub negatives: Vec<PathBuf>,
}

impl Dataset {
    /// Adds the images directly in `directory` as negatives, except for those that are labeled.
    /// Skipped subdirectories get a warning through the `log` crate.
    ///
    /// # Errors
    ///
    /// Returns an error if `directory` cannot be read or has no image.
    pub fn with_negatives(self, directory: impl AsRef<Path>) -> Result<Self> {
        let directory = directory.as_ref();
        let images = io::images_in(directory)?;
        if let Some(message) = io::describe_skipped_subdirectories(io::folders_in(directory)?.len())
        {
            log::warn!("{}: {message}", directory.display());
        }
        Ok(self.add_negatives(images))
    }

    /// Adds the images that [`io::list_images`] lists in `directory` as negatives, except for those
    /// that are labeled. `observer` gets a warning of skipped subdirectories.
    ///
    /// # Errors
    ///
    /// Returns an error if `directory` cannot be read or has no image.
    pub fn with_negatives_from(
        self,
        directory: impl AsRef<Path>,
        options: &ListOptions,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        Ok(self.add_negatives(io::list_images(directory, options, observer)?))
    }

    fn add_negatives(mut self, paths: Vec<PathBuf>) -> Self {
        let labelled =
            HashSet::<_>::from_iter(self.images.iter().flat_map(|it| it.path.canonicalize()));
        let is_new = |path: &PathBuf| !path.canonicalize().is_ok_and(|it| labelled.contains(&it));
        self.negatives.extend(paths.into_iter().filter(is_new));
        self
    }

    /// The labelled images, then the negatives as images with no boxes.
    pub fn all_images(&self) -> Vec<LabelledImage> {
        let negatives = self
            .negatives
            .iter()
            .map(|path| LabelledImage { path: path.clone(), ..LabelledImage::default() });
        self.images.iter().cloned().chain(negatives).collect()
    }

    /// The files of those images.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.images.iter().map(|image| &image.path).chain(&self.negatives).map(PathBuf::as_path)
    }

    /// One message for images that are somewhere else, in place of one for each.
    pub(crate) fn check_present(&self) -> Result<()> {
        let Some(first) = self.images.first() else { return Ok(()) };
        require!(
            self.images.iter().any(|image| !matches!(image.path.try_exists(), Ok(false))),
            "none of the {} labelled images is there, such as {}; a COCO file's are looked for beside it, and in a folder `images`",
            self.images.len(),
            first.path.display()
        );
        Ok(())
    }

    pub(crate) fn is_people(&self) -> bool {
        self.category.eq_ignore_ascii_case(PERSON)
    }
}
