//! Folders, and the images in them.

mod listing;

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use self::listing::Listing;
pub(crate) use self::listing::describe_skipped_subdirectories;
pub use self::listing::{ListOptions, list_images};
use super::draft::UNFINISHED;
use crate::{Error, Result};

/// Formats that cannot be read are listed too, so that a folder of them is not passed over in silence.
const EXTENSIONS: [&str; 19] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "bmp", "gif", "tif", "tiff", "webp", "pnm", "pbm", "pgm",
    "ppm", "pam", "heic", "heif", "avif", "jxl",
];

/// How the names of backups, unfinished files and cameras' raw files end. They start like photos.
const OTHER_ENDINGS: [&str; 20] = [
    "~",
    "_original",
    "bak",
    "orig",
    "old",
    "tmp",
    UNFINISHED,
    "crdownload",
    "3fr",
    "arw",
    "cr2",
    "dng",
    "erf",
    "iiq",
    "nef",
    "nrw",
    "pef",
    "sr2",
    "srw",
    "thm",
];

/// The images directly in a folder, sorted by name with numbers in numeric order.
///
/// An image is a file that has an image's extension or starts like a photo. Hidden files, backups,
/// raw files and subfolders are passed over. A folder with no image is an error.
/// [`list_images`] reports skipped subdirectories, or lists them too.
pub fn images_in(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let images = loose_images(folder)?;
    if images.is_empty() {
        return Err(Error::file(folder, "the folder holds no image; subfolders are not searched"));
    }
    Ok(images)
}

/// The same, and then the images of all its subfolders. A folder that links lead to again counts once.
pub(crate) fn images_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let Listing { images, failures, .. } =
        Listing::read(folder, &ListOptions::default().recursive(true))?;
    if let Some(error) = failures.into_iter().next() {
        return Err(error);
    }
    if images.is_empty() {
        return Err(Error::file(folder, "the folder holds no image"));
    }
    Ok(images)
}

/// The images directly in a folder, which may have none.
pub(crate) fn loose_images(folder: &Path) -> Result<Vec<PathBuf>> {
    entries(folder, is_image)
}

/// The folders directly in a folder, in the same order.
pub(crate) fn folders_in(folder: &Path) -> Result<Vec<PathBuf>> {
    // These hold the metadata and thumbnails of macOS's archives and of Synology's servers.
    entries(folder, |path| {
        path.is_dir() && !path.ends_with("__MACOSX") && !path.ends_with("@eaDir")
    })
}

fn entries(folder: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let all = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let all = all.map_err(|error| match error.kind() {
        ErrorKind::NotADirectory if folder.exists() => {
            Error::file(folder, "expected a directory of images, but the path is a file")
        }
        _ => Error::io(folder, error),
    })?;
    let shown = all.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths = Vec::from_iter(shown.map(|entry| entry.path()).filter(|path| wanted(path)));
    paths.sort();
    paths.sort_by(|a, b| alphanumeric_sort::compare_str(a.to_string_lossy(), b.to_string_lossy()));
    Ok(paths)
}

/// Whether a path has the extension of an image, in any letter case.
pub fn is_named_as_image(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Whether a regular file has the signature of a JPEG, a PNG, a TIFF or a WebP.
pub fn starts_as_photo(path: &Path) -> bool {
    use image::ImageFormat::{Jpeg, Png, Tiff, WebP};
    // Only formats with long signatures: notes may well start with "BM" or "P1".
    let format =
        || image::ImageReader::new(BufReader::new(File::open(path)?)).with_guessed_format();
    path.is_file() && format().is_ok_and(|it| matches!(it.format(), Some(Jpeg | Png | Tiff | WebP)))
}

fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_other = OTHER_ENDINGS.iter().any(|ending| extension.ends_with(ending));
    !path.is_dir() && (is_named_as_image(path) || !is_other && starts_as_photo(path))
}

/// Makes a folder for results, and its parents, unless it is there already.
pub fn create_folder(folder: impl AsRef<Path>) -> Result<()> {
    let folder = folder.as_ref();
    std::fs::create_dir_all(folder).map_err(|cause| {
        match folder.ancestors().find(|path| path.exists() && !path.is_dir()) {
            Some(file) => {
                Error::file(file, "it is a file, and a folder is needed here; choose another name")
            }
            None => Error::io(folder, cause),
        }
    })
}
