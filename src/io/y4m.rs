//! YUV4MPEG2 video: a line of tags, then frames of raw planes.
//!
//! The `y4m` crate is not used: it takes a cut frame for a clean end, and lacks 10-bit grey.

mod deep_samples;
mod header;

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use self::deep_samples::SampleRescaler;
use self::header::{Header, MAX_PIXEL_ASPECT};
use super::{Cause, SampleRange, to_file_error};
use crate::{Error, Result, YuvFormat, YuvImage};

pub(crate) const SIGNATURE: &[u8] = b"YUV4MPEG2";
const LONGEST_LINE: u64 = 4096;

/// The frames of a Y4M stream. An error is the last item.
///
/// A frame is returned as soon as its last byte has come. Streams that were joined end to end are
/// read as one, so the format may change on the way.
///
/// Each frame carries its [pixel aspect ratio](YuvImage::pixel_aspect), interlacing and color
/// matrix. 16-bit frames that hold only 8 to 14 bits, or a thermal camera's narrow range, are
/// rescaled to fill their 16 bits, with a mapping that is constant or changes slowly.
#[derive(Debug)]
pub struct Y4mReader<R> {
    name: PathBuf,
    /// It is dropped at the end or at an error.
    reader: Option<R>,
    header: Option<Header>,
    rescaler: SampleRescaler,
    frames: usize,
}

impl<R: BufRead> Y4mReader<R> {
    /// Reads nothing yet. Errors will carry the `name`.
    pub fn new(name: impl AsRef<Path>, reader: R) -> Self {
        Self {
            name: name.as_ref().to_owned(),
            reader: Some(reader),
            header: None,
            rescaler: SampleRescaler::default(),
            frames: 0,
        }
    }

    /// Sets the luma values that become black and white in video of more than 8 bits. With `None`,
    /// the default, they follow from the header and, at 16 bits, from the samples.
    #[must_use]
    pub fn sample_range(mut self, range: impl Into<Option<SampleRange>>) -> Self {
        self.rescaler.requested_range = range.into();
        self
    }

    fn set_header(&mut self, header: Header) {
        if self.header.as_ref() == Some(&header) {
            return;
        }
        if let Some(ratio) = &header.invalid_pixel_aspect {
            log::warn!(
                "{}: pixel aspect ratio {ratio:?} is not between 1:{MAX_PIXEL_ASPECT} and {MAX_PIXEL_ASPECT}:1, so pixels are taken as square",
                self.name.display()
            );
        }
        self.rescaler.reset();
        self.header = Some(header);
    }

    fn read_frame(&mut self, reader: &mut R) -> Result<Option<YuvImage>, Cause> {
        let (frame, mut line) = (self.frames, Vec::new());
        let (format, is_bt709, display) = loop {
            line.clear();
            reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
            let is_whole = line.ends_with(b"\n");
            match (line.strip_prefix(SIGNATURE), &self.header) {
                (Some(tags), _) if is_whole => self.set_header(Header::parse(tags)?),
                (Some(_), _) => return Err("the Y4M header is cut short or damaged".into()),
                (None, None) => {
                    return Err("not Y4M video; ffmpeg writes it with `-f yuv4mpegpipe`".into());
                }
                (None, Some(_)) if line.is_empty() && frame > 0 => return Ok(None),
                (None, Some(_)) if line.is_empty() => return Err("the video has no frame".into()),
                (None, Some(header)) if is_whole && line.starts_with(b"FRAME") => {
                    break (
                        header.format,
                        header.is_bt709,
                        header.resolve_display_properties(&line),
                    );
                }
                (None, Some(_)) => {
                    return Err(format!(
                        "the video is damaged or cut short where frame {frame} should start"
                    )
                    .into());
                }
            }
        };
        let (needed, mut bytes) = (format.frame_bytes()?, Vec::new());
        bytes
            .try_reserve_exact(needed)
            .map_err(|_| Error::OutOfMemory { path: None, bytes: needed })?;
        let found = reader.take(needed as u64).read_to_end(&mut bytes)?;
        if found < needed {
            return Err(format!(
                "frame {frame} is cut short: it has {found} of its {needed} bytes"
            )
            .into());
        }
        self.frames += 1;
        let format = self.rescaler.rescale(format, &mut bytes)?;
        Ok(Some(
            YuvImage::new(format, bytes)?.with_bt709(is_bt709).with_display_properties(display),
        ))
    }
}

impl<R: BufRead> Iterator for Y4mReader<R> {
    type Item = Result<YuvImage>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = self.reader.take()?;
        let frame = self.read_frame(&mut reader).transpose()?;
        self.reader = frame.is_ok().then_some(reader);
        Some(frame.map_err(|error| match (to_file_error(&self.name, error), &self.header) {
            (Error::File { path, cause }, Some(header)) => {
                Error::File { path, cause: cause + advice(header.format) }
            }
            (error, _) => error,
        }))
    }
}

/// ffmpeg 5.1 halves a row's bytes and not its samples, so these frames come short. It cannot read them itself.
fn advice(format: YuvFormat) -> &'static str {
    if format.bits > 8 && !format.size.width.is_multiple_of(format.chroma_step().width) {
        "; some versions of ffmpeg write an odd width wrongly at this depth, so give it `-pix_fmt yuv420p`"
    } else {
        ""
    }
}
