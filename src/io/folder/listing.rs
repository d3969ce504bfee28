//! Listing the images of an input directory, with or without its subdirectories.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{entries, folders_in, images_under, loose_images};
use crate::io::is_drawing;
use crate::{Error, Observer, Result};

/// Selects the parts of a directory that [`list_images`] lists. The default is its top level only.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    recursive: bool,
    output_directories: Vec<PathBuf>,
}

impl ListOptions {
    /// Sets whether subdirectories are listed too, at any depth.
    #[must_use]
    pub fn recursive(self, recursive: bool) -> Self {
        Self { recursive, ..self }
    }

    /// Excludes a subdirectory that the caller writes images to, so that the outputs of one run
    /// are not inputs of the next. The directory need not exist.
    #[must_use]
    pub fn exclude_output_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.output_directories.push(directory.into());
        self
    }
}

/// Lists the images of `directory` as [`images_in`](super::images_in) does, followed by those of
/// each subdirectory if `options` is recursive.
///
/// Hidden directories are skipped, and a directory that several symbolic links lead to is listed
/// once. `observer` gets a warning with the number of skipped subdirectories and Y4M videos, and a
/// failure for each subdirectory that cannot be read.
///
/// # Errors
///
/// Returns an error if `directory` cannot be read, or if no image is listed.
pub fn list_images(
    directory: impl AsRef<Path>,
    options: &ListOptions,
    observer: &mut dyn Observer,
) -> Result<Vec<PathBuf>> {
    let directory = directory.as_ref();
    let listing = Listing::read(directory, options)?;
    for error in &listing.failures {
        observer.failure(error);
    }
    for output_directory in &listing.skipped_output_directories {
        warn_of_excluded_images(output_directory, observer);
    }
    if listing.video_count > 0 {
        let videos = format_count(listing.video_count, "Y4M video", "Y4M videos");
        let message = format!("skipped {videos}; a video is read only if it is named as an input");
        observer.warning(&Error::file(directory, message));
    }
    let skipped = describe_skipped_subdirectories(listing.skipped_subdirectory_count)
        .map(|message| format!("{message}; --recursive scans subdirectories"));
    if listing.images.is_empty() {
        let advice = skipped.map(|message| format!(": {message}")).unwrap_or_default();
        return Err(Error::file(directory, format!("the directory holds no image{advice}")));
    }
    if let Some(message) = skipped {
        observer.warning(&Error::file(directory, message));
    }
    Ok(listing.images)
}

/// Returns the warning for `count` skipped subdirectories, or `None` if `count` is 0.
pub(crate) fn describe_skipped_subdirectories(count: usize) -> Option<String> {
    (count > 0)
        .then(|| format!("skipped {}", format_count(count, "subdirectory", "subdirectories")))
}

/// The result of a depth-first traversal of a directory.
#[derive(Default)]
pub(super) struct Listing {
    pub images: Vec<PathBuf>,
    /// One error for each subdirectory that could not be read.
    pub failures: Vec<Error>,
    skipped_subdirectory_count: usize,
    skipped_output_directories: Vec<PathBuf>,
    video_count: usize,
}

impl Listing {
    /// Traverses `root`, and returns an error only if `root` itself cannot be read.
    pub fn read(root: &Path, options: &ListOptions) -> Result<Self> {
        let output_directories = Vec::from_iter(
            options.output_directories.iter().filter_map(|path| path.canonicalize().ok()),
        );
        let mut listing = Self::default();
        let mut visited = HashSet::from([canonicalize(root)?]);
        let mut pending = Vec::new();
        pending.extend(listing.add_directory(root)?.into_iter().rev());
        while let Some(directory) = pending.pop() {
            let canonical_path = match canonicalize(&directory) {
                Ok(path) => path,
                Err(error) => {
                    listing.failures.push(error);
                    continue;
                }
            };
            if output_directories.contains(&canonical_path) {
                if options.recursive && visited.insert(canonical_path) {
                    listing.skipped_output_directories.push(directory);
                }
            } else if !options.recursive {
                listing.skipped_subdirectory_count += 1;
            } else if visited.insert(canonical_path) {
                match listing.add_directory(&directory) {
                    Ok(subdirectories) => pending.extend(subdirectories.into_iter().rev()),
                    Err(error) => listing.failures.push(error),
                }
            }
        }
        Ok(listing)
    }

    /// Adds the files directly in `directory`, and returns its subdirectories.
    fn add_directory(&mut self, directory: &Path) -> Result<Vec<PathBuf>> {
        self.images.extend(loose_images(directory)?);
        self.video_count += entries(directory, is_named_as_video)?.len();
        folders_in(directory)
    }
}

/// Warns if an excluded output directory holds images other than annotated images.
fn warn_of_excluded_images(output_directory: &Path, observer: &mut dyn Observer) {
    let images = images_under(output_directory).unwrap_or_default();
    let image_count = images.iter().filter(|path| !is_drawing(path)).count();
    if image_count > 0 {
        let images = format_count(image_count, "image", "images");
        let message = format!("skipped {images}, because this is an output directory");
        observer.warning(&Error::file(output_directory, message));
    }
}

fn canonicalize(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::io(path, error))
}

fn is_named_as_video(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("y4m"))
        && !path.is_dir()
}

fn format_count(count: usize, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}
