//! TIFF and BigTIFF.
//!
//! The `tiff` crate parses the directories. Its pixel decoder rejects or misreads many valid
//! layouts (LZW tiles, padded planes, packed bits, palettes, extra samples), so `chunk` and `page`
//! assemble the pixels from the decompressors' output.

mod chunk;
mod layout;
mod page;

use std::collections::HashSet;

use tiff::decoder::{Decoder, IfdDecoder};
use tiff::tags::{IfdPointer, PhotometricInterpretation, Tag};
use tiff::{Directory, TiffError};

use super::Cause;
use super::image::{Rasters, Stored, damaged, unsupported, validate_size};
use crate::Size;

/// The bits of `NewSubfileType` that mark a reduced-resolution image and a transparency mask.
const AUXILIARY_SUBFILE_FLAGS: u32 = 0b101;
/// The value of the older `SubfileType` that marks a reduced-resolution image.
const REDUCED_RESOLUTION_SUBFILE: u32 = 2;

type Tiff<'a> = Decoder<Stored<'a>>;

/// `image` knows only the signatures of files that are limited to 4 GiB.
pub fn is_big_tiff(head: &[u8]) -> bool {
    head.starts_with(b"II+\0") || head.starts_with(b"MM\0+")
}

/// Returns the size of the first page.
pub fn read_size(file: Stored<'_>) -> Result<Size, Cause> {
    let mut pages = PageDirectories::new(file)?;
    let directory = pages.next().ok_or("the file has no page")??;
    read_page_size(&mut pages.tiff.read_directory_tags(&directory))
}

/// Counts the pages. An unreadable directory counts as one, so that decoding reports it.
pub fn count_pages(file: Stored<'_>) -> Result<usize, Cause> {
    Ok(PageDirectories::new(file)?.count())
}

/// Decodes the pages lazily.
pub fn read_pages(file: Stored<'_>) -> Result<Rasters<'_>, Cause> {
    let mut pages = PageDirectories::new(file)?;
    let mut first_page =
        Some(pages.next().ok_or(
            "the file's only page is a preview, as in a camera's raw file; export the photo",
        )?);
    Ok(Box::new(std::iter::from_fn(move || {
        let directory = first_page.take().or_else(|| pages.next())?;
        Some(directory.and_then(|directory| page::decode_page(&mut pages.tiff, &directory)))
    })))
}

/// Iterates over the directories that are pages: not thumbnails, pyramid levels or masks.
struct PageDirectories<'a> {
    tiff: Tiff<'a>,
    next_pointer: Option<IfdPointer>,
    visited_offsets: HashSet<u64>,
}

impl<'a> PageDirectories<'a> {
    fn new(file: Stored<'a>) -> Result<Self, Cause> {
        let mut tiff = Decoder::new(file).map_err(convert_error)?;
        Ok(Self { next_pointer: tiff.ifd_pointer(), tiff, visited_offsets: HashSet::new() })
    }
}

impl Iterator for PageDirectories<'_> {
    type Item = Result<Directory, Cause>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let pointer = self.next_pointer.take()?;
            if !self.visited_offsets.insert(pointer.0) {
                return None;
            }
            let directory = match self.tiff.read_directory(pointer) {
                Ok(directory) => directory,
                Err(error) => return Some(Err(convert_error(error))),
            };
            self.next_pointer = directory.next();
            if is_page(&mut self.tiff.read_directory_tags(&directory)) {
                return Some(Ok(directory));
            }
        }
    }
}

fn is_page(tags: &mut IfdDecoder<'_>) -> bool {
    let mask = u32::from(PhotometricInterpretation::TransparencyMask.to_u16());
    find_values(tags, Tag::NewSubfileType).iter().all(|flags| flags & AUXILIARY_SUBFILE_FLAGS == 0)
        && find_values(tags, Tag::SubfileType) != [REDUCED_RESOLUTION_SUBFILE]
        && find_values(tags, Tag::PhotometricInterpretation) != [mask]
}

fn read_page_size(tags: &mut IfdDecoder<'_>) -> Result<Size, Cause> {
    let width = tags.get_tag_unsigned(Tag::ImageWidth).map_err(convert_error)?;
    let height = tags.get_tag_unsigned(Tag::ImageLength).map_err(convert_error)?;
    Ok(validate_size(width, height)?)
}

/// Returns the values of an optional tag. They are empty if the tag is absent or malformed.
fn find_values(tags: &mut IfdDecoder<'_>, tag: Tag) -> Vec<u32> {
    tags.find_tag_unsigned_vec(tag).ok().flatten().unwrap_or_default()
}

fn convert_error(error: TiffError) -> Cause {
    match error {
        TiffError::UnsupportedError(_) => unsupported("TIFF"),
        _ => damaged(error),
    }
}
