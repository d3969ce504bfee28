//! The threads that wait for input. They move bytes, and the engine's threads decode them.
//! Only the frames of an animation or a multi-page TIFF are decoded here, because that is sequential.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use image::{ImageFormat, RgbImage};

use crate::engine::{Budget, Closed, Feeder, Share};
use crate::io::y4m::SIGNATURE;
use crate::io::{EncodedImage, Opened, SampleRange, Y4mReader};
use crate::{Error, Result, YuvImage};

pub const STDIN: &str = "-";

pub enum Item {
    Still(EncodedImage, Share),
    Frame(usize, YuvImage),
    /// A frame of an animation or a page of a TIFF, with its index.
    DecodedFrame(usize, RgbImage, Share),
    /// A video has no more frames.
    End,
    Failed(Error),
}

/// Reads inputs one after another into a lane.
pub struct Reader {
    pub lane: Feeder<(usize, Item)>,
    /// Whether a frame gives way to the next, if it has not been started by then.
    pub drops: bool,
    /// For each input, whether the rest of it is unwanted.
    pub given_up: Arc<[AtomicBool]>,
    pub budget: Arc<Budget>,
    pub sample_range: Option<SampleRange>,
}

impl Reader {
    pub fn read_all(&self, inputs: &[(usize, PathBuf)]) -> Result<(), Closed> {
        for (input, path) in inputs {
            match open(path) {
                Ok(file) if file.head().starts_with(SIGNATURE) => {
                    self.read_video(*input, path, file)?;
                }
                opened => match opened.and_then(read_still) {
                    Ok(image) if image.frame_count() > 1 => {
                        self.read_image_frames(*input, path, &image)?;
                    }
                    Ok(image) => {
                        let permit = self.budget.take(image.pixels());
                        self.lane.send((*input, Item::Still(image, permit)))?;
                    }
                    Err(error) => self.lane.send((*input, Item::Failed(error)))?,
                },
            }
        }
        Ok(())
    }

    /// Decodes and sends one frame at a time. None is dropped, since no writer waits for this input.
    fn read_image_frames(
        &self,
        input: usize,
        path: &Path,
        image: &EncodedImage,
    ) -> Result<(), Closed> {
        for (index, frame) in image.frames(path, self.sample_range).enumerate() {
            if self.given_up[input].load(Ordering::Relaxed) {
                break;
            }
            let item = frame.map_or_else(Item::Failed, |frame| {
                let permit = self.budget.take(frame.pixels().len());
                Item::DecodedFrame(index, frame, permit)
            });
            self.lane.send((input, item))?;
        }
        self.lane.send((input, Item::End))
    }

    fn read_video(&self, input: usize, path: &Path, video: Opened) -> Result<(), Closed> {
        let frames = Y4mReader::new(path, BufReader::new(video)).sample_range(self.sample_range);
        for (number, frame) in frames.enumerate() {
            match frame {
                _ if self.given_up[input].load(Ordering::Relaxed) => break,
                Ok(frame) if self.drops => {
                    self.lane.replace((input, Item::Frame(number, frame)))?
                }
                Ok(frame) => self.lane.send((input, Item::Frame(number, frame)))?,
                Err(why) => self.lane.send((input, Item::Failed(why)))?,
            }
        }
        self.lane.send((input, Item::End))
    }
}

/// Whether reading it may wait for another program.
pub fn is_pipe(path: &Path) -> bool {
    path == Path::new(STDIN)
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether a regular file is a video: Y4M, an animation or a multi-page TIFF.
pub fn is_video(path: &Path) -> bool {
    let Ok(file) = open(path) else { return false };
    // A JPEG is always one frame, so a directory of them is not read twice.
    let is_jpeg = image::guess_format(file.head()).is_ok_and(|format| format == ImageFormat::Jpeg);
    file.head().starts_with(SIGNATURE)
        || !is_jpeg && read_still(file).is_ok_and(|image| image.frame_count() > 1)
}

fn open(path: &Path) -> Result<Opened> {
    if path == Path::new(STDIN) { Opened::stream(path, io::stdin()) } else { Opened::file(path) }
}

fn read_still(file: Opened) -> Result<EncodedImage> {
    if file.head().is_empty() && is_pipe(file.path()) {
        return Err(Error::file(file.path(), "the pipe was closed before anything came"));
    }
    let or_video = ", nor Y4M video; convert other photos to one of these, and pass other video through `ffmpeg -i FILE -pix_fmt yuv420p -f yuv4mpegpipe -`";
    EncodedImage::read(file, or_video)
}
