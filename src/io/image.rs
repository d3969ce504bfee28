//! Image files.

mod animation;
mod color_profile;
mod concatenation;
mod deep_images;
mod gif;
mod png;
pub(super) mod raster;
mod still;
mod webp;

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use image::{ImageFormat, ImageReader, RgbImage};

pub(super) use self::color_profile::ColorProfile;
use self::concatenation::{can_be_concatenated, is_concatenated_video};
pub use self::deep_images::{open_with_defaults, read_u16_raster};
use self::raster::{Raster, infer_common_range};
use super::{Cause, Opened, SampleRange, jpeg, tiff, to_file_error};
use crate::limits::{self, MAX_IMAGE_BYTES};
use crate::{Error, Result, Size};

const FORMATS: &str = "JPEG, PNG, BMP, GIF, TIFF, WebP or PNM";
const FRAMES: &str =
    "it holds one picture after another; as video, give it `-f yuv4mpegpipe` in ffmpeg";
/// A larger file is not read before its header has been accepted.
const LARGE_FILE_BYTES: u64 = 16 << 20;
/// How far into such a file a second picture is looked for. Raw 4K at 16 bits is within it.
const LARGEST_FRAME_BYTES: u64 = 64 << 20;

/// Reads an image as it is displayed: upright by its EXIF orientation, in 8-bit sRGB.
///
/// The format is detected from the content. An embedded color profile is applied, and transparent
/// pixels are composited on white. 16-bit samples are mapped by the range that the file declares or
/// that [`SampleHistogram`](super::SampleHistogram) infers, and float samples must run from 0 to 1.
///
/// Of an animation or a multi-page TIFF, it returns the first frame and logs a warning.
///
/// # Errors
///
/// Returns an error if the file is unreadable, damaged, truncated or unsupported, or exceeds a
/// limit, and [`Error::OutOfMemory`] if a buffer cannot be allocated.
pub fn open(path: impl AsRef<Path>) -> Result<RgbImage> {
    open_with(path, None)
}

/// Reads an image as [`open`] does, mapping 16-bit and float samples by `sample_range` if it is set.
///
/// An 8-bit image ignores `sample_range`.
///
/// # Errors
///
/// Returns the errors of [`open`].
pub fn open_with(path: impl AsRef<Path>, sample_range: Option<SampleRange>) -> Result<RgbImage> {
    let path = path.as_ref();
    EncodedImage::read(Opened::file(path)?, "")?.decode_with(path, sample_range)
}

/// What a regular file's header claims, or 0 if it cannot be read.
pub fn pixels_in(path: &Path) -> usize {
    EncodedImage::open_unread(path).map_or(0, |image| image.pixels())
}

/// An image file's bytes, so that one thread can wait for them and another decode them.
pub struct EncodedImage {
    store: Store,
    format: ImageFormat,
}

enum Store {
    Memory(Vec<u8>),
    Disk(Arc<File>),
}

impl Store {
    /// From the first byte. Readers of a file share its offset, so only the latest may be used.
    fn reader(&self) -> std::io::Result<Stored<'_>> {
        let mut reader = match self {
            Self::Memory(bytes) => stored(Cursor::new(bytes)),
            Self::Disk(file) => stored(&**file),
        };
        reader.rewind()?;
        Ok(reader)
    }

    /// At least so many bytes, if it has them.
    fn start(&self, len: u64) -> Result<Cow<'_, [u8]>, Cause> {
        let mut file = match self {
            Self::Memory(bytes) => return Ok(bytes.into()),
            Self::Disk(file) => &**file,
        };
        let mut bytes = limits::try_zeroed_vec(len.min(file.metadata()?.len()) as usize)?;
        file.rewind()?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// One type for both stores, so that the decoders are compiled once.
pub(super) type Stored<'a> = BufReader<Box<dyn ReadAndSeek + 'a>>;

pub(super) trait ReadAndSeek: Read + Seek {}

impl<T: Read + Seek> ReadAndSeek for T {}

fn stored<'a>(bytes: impl Read + Seek + 'a) -> Stored<'a> {
    BufReader::with_capacity(1 << 14, Box::new(bytes))
}

/// A file's frames, each decoded when it is requested. It must not be advanced after an error.
pub(super) type Rasters<'a> = Box<dyn Iterator<Item = Result<Raster, Cause>> + 'a>;

impl EncodedImage {
    /// `or_else` ends the message for a file of another kind.
    pub fn read(file: Opened, or_else: &str) -> Result<Self> {
        if file.head().is_empty() {
            return Err(Error::file(file.path(), "the file is empty"));
        }
        let format = format_of(&file)
            .ok_or_else(|| Error::file(file.path(), format!("not a {FORMATS} image{or_else}")))?;
        let store = if file.file_bytes() > Some(LARGE_FILE_BYTES)
            && let Some(on_disk) = file.regular()
        {
            file.check_limit(MAX_IMAGE_BYTES, "an image")?;
            Store::Disk(on_disk)
        } else {
            let is_video = |bytes: &[u8]| is_concatenated_video(bytes, format);
            Store::Memory(file.read_until(MAX_IMAGE_BYTES, "an image", is_video)?)
        };
        Ok(Self { store, format })
    }

    /// Opens a regular image file without reading more than its first bytes.
    fn open_unread(path: &Path) -> Option<Self> {
        let file = Opened::file(path.is_file().then_some(path)?).ok()?;
        Some(Self { store: Store::Disk(file.regular()?), format: format_of(&file)? })
    }

    /// What its header claims, or 0 if it cannot be read.
    pub fn pixels(&self) -> usize {
        let read_size = || {
            let file = self.store.reader()?;
            match self.format {
                ImageFormat::Jpeg => jpeg::size(file),
                ImageFormat::Tiff => tiff::read_size(file),
                format => {
                    let (width, height) =
                        ImageReader::with_format(file, format).into_dimensions()?;
                    Ok(Size::new(width as usize, height as usize))
                }
            }
        };
        catch_decoder_panic(read_size).map_or(0, |size| size.width.saturating_mul(size.height))
    }

    /// Returns the number of pages or animation frames, without decoding any pixels.
    ///
    /// It is 1 if the headers are unreadable, so that decoding reports the error.
    pub fn frame_count(&self) -> usize {
        let count_frames = || match self.format {
            ImageFormat::Gif => gif::count_frames(self.store.reader()?),
            ImageFormat::Png => png::count_frames(self.store.reader()?),
            ImageFormat::Tiff => tiff::count_pages(self.store.reader()?),
            ImageFormat::WebP => webp::count_frames(self.store.reader()?),
            _ => Ok(1),
        };
        catch_decoder_panic(count_frames).unwrap_or(1).max(1)
    }

    /// Decodes the first frame with `sample_range`, and logs a warning if there are more.
    pub fn decode_with(self, path: &Path, sample_range: Option<SampleRange>) -> Result<RgbImage> {
        self.decode_first_frame(path, |_| sample_range)
    }

    fn decode_first_frame(
        self,
        path: &Path,
        select_range: impl FnOnce(&Raster) -> Option<SampleRange>,
    ) -> Result<RgbImage> {
        let frame_count = self.frame_count();
        let decode_first = move || {
            let raster = self.read_rasters(frame_count)?.next();
            // The encoded bytes are freed before the conversion allocates.
            drop(self);
            let raster = raster.ok_or_else(|| damaged("the file has no frame"))??;
            let sample_range = select_range(&raster);
            raster.into_rgb(sample_range, path)
        };
        let image =
            catch_decoder_panic(decode_first).map_err(|error| to_file_error(path, error))?;
        if frame_count > 1 {
            let path = path.display();
            log::warn!("{path}: the file has {frame_count} frames, and only the first is read");
        }
        Ok(image)
    }

    /// Decodes the frames one at a time, as they are displayed. It ends after its first error.
    ///
    /// Without `sample_range`, all 16-bit frames share one inferred range, which takes a first pass
    /// over the file.
    pub fn frames<'a>(
        &'a self,
        path: &'a Path,
        sample_range: Option<SampleRange>,
    ) -> impl Iterator<Item = Result<RgbImage>> + 'a {
        let mut reader = Some(FrameReader::new(self, sample_range));
        iter::from_fn(move || {
            let active_reader = reader.as_mut()?;
            let frame = catch_decoder_panic(|| active_reader.read_frame(path));
            if !matches!(frame, Ok(Some(_))) {
                reader = None;
            }
            frame.map_err(|error| to_file_error(path, error)).transpose()
        })
    }

    fn read_rasters(&self, frame_count: usize) -> Result<Rasters<'_>, Cause> {
        if can_be_concatenated(self.format)
            && is_concatenated_video(&self.store.start(LARGEST_FRAME_BYTES)?, self.format)
        {
            return Err(FRAMES.into());
        }
        let raster = match self.format {
            ImageFormat::Tiff => return tiff::read_pages(self.store.reader()?),
            ImageFormat::WebP => return webp::read_frames(self.store.reader()?),
            ImageFormat::Gif => return gif::read_frames(self.store.reader()?, frame_count),
            ImageFormat::Png if frame_count > 1 => return png::read_frames(self.store.reader()?),
            ImageFormat::Png => png::decode(self.store.reader()?),
            ImageFormat::Jpeg => {
                if matches!(self.store, Store::Disk(_)) {
                    jpeg::size(self.store.reader()?)?;
                }
                jpeg::decode(&self.store.start(MAX_IMAGE_BYTES)?)
            }
            ImageFormat::Pnm => still::decode_pnm(self.store.reader()?),
            format => still::decode(self.store.reader()?, format),
        };
        Ok(Box::new(iter::once(raster)))
    }
}

/// The state of [`EncodedImage::frames`].
struct FrameReader<'a> {
    image: &'a EncodedImage,
    frame_count: usize,
    /// `None` before the first frame, and after the pass that infers `common_range`.
    rasters: Option<Rasters<'a>>,
    next_index: usize,
    requested_range: Option<SampleRange>,
    common_range: Option<SampleRange>,
}

impl<'a> FrameReader<'a> {
    fn new(image: &'a EncodedImage, requested_range: Option<SampleRange>) -> Self {
        let frame_count = image.frame_count();
        Self {
            image,
            frame_count,
            rasters: None,
            next_index: 0,
            requested_range,
            common_range: None,
        }
    }

    fn read_frame(&mut self, path: &Path) -> Result<Option<RgbImage>, Cause> {
        let Some(raster) = self.read_raster()? else { return Ok(None) };
        let sample_range = match self.requested_range.or(self.common_range) {
            _ if !raster.has_u16_samples() => self.requested_range,
            None if self.frame_count > 1 => {
                // An error ends this pass, and is reported when the second pass reaches its frame.
                let later_rasters = self.rasters.take().into_iter().flatten().map_while(Result::ok);
                let rasters = iter::once(raster).chain(later_rasters);
                self.common_range = Some(infer_common_range(rasters));
                return self.read_frame(path);
            }
            sample_range => sample_range,
        };
        self.next_index += 1;
        raster.into_rgb(sample_range, path).map(Some)
    }

    fn read_raster(&mut self) -> Result<Option<Raster>, Cause> {
        let raster = match &mut self.rasters {
            Some(rasters) => rasters.next(),
            None => {
                self.rasters.insert(self.image.read_rasters(self.frame_count)?).nth(self.next_index)
            }
        };
        raster.transpose()
    }
}

fn format_of(file: &Opened) -> Option<ImageFormat> {
    let format = image::guess_format(file.head()).ok().filter(ImageFormat::reading_enabled);
    format.or(tiff::is_big_tiff(file.head()).then_some(ImageFormat::Tiff))
}

/// Converts a decoder's panic to an error, so that one file cannot end a batch.
///
/// The caller must not use the decoder's state after an error.
fn catch_decoder_panic<T>(decode: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(damaged("its decoder failed")))
}

/// Returns the size of `width` by `height` pixels, or an error if it is empty or exceeds a limit.
pub(super) fn validate_size(width: u32, height: u32) -> Result<Size> {
    let size = Size::new(width as usize, height as usize);
    limits::check_size(size)?;
    Ok(size)
}

pub(super) fn damaged(cause: impl Display) -> Cause {
    format!("the image is damaged or cut short: {}", cause.to_string().trim_end()).into()
}

pub(super) fn unsupported(format: &str) -> Cause {
    format!("this kind of {format} cannot be read; convert it to PNG").into()
}
