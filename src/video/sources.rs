//! Reading, decoding and handling many inputs at once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use image::RgbImage;

use super::read::{self, Item, Reader, STDIN};
use crate::engine::{Budget, Lanes};
use crate::io::{self, Frame, ListOptions, SampleRange};
use crate::yuv::display::scale_detections;
use crate::{Detection, Engine, Error, Observer, Result, Size};

/// Images, Y4M files, named pipes, and `-` for standard input.
///
/// An animated GIF, PNG or WebP and a TIFF of several pages are videos.
///
/// Files are handled in the order given. Each pipe runs beside them in an order of its own, so one
/// that stalls or fails holds up nothing else.
///
/// ```
/// # use brownian::video::{Event, Sources};
/// # use brownian::{Backend, Detector, Engine};
/// let engine = Engine::new(Backend::Auto)?;
/// let detector = Detector::people(&engine)?;
/// Sources::new(["samples/street.png"], &mut ()).map(
///     &engine,
///     |picture| Ok(picture.frame(detector.detect(&picture.image)?)),
///     |event| match event {
///         Event::Done { result, .. } => Ok(println!("{result:?}")),
///         Event::Failed(why) => Err(why),
///         _ => Ok(()),
///     },
/// )?;
/// # Ok::<(), brownian::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sources {
    paths: Vec<PathBuf>,
    live: bool,
    sample_range: Option<SampleRange>,
}

/// Where a picture comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The index in [`Sources::paths`].
    pub input: usize,
    /// The frame of a video, from 0. A still image has none.
    pub frame: Option<usize>,
}

/// A decoded image or frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture<'a> {
    /// The input, as the caller named it.
    pub source: &'a Path,
    /// Which input and frame it is.
    pub place: Place,
    /// The pixels as they are displayed. An anamorphic frame is enlarged to square pixels, so
    /// coordinates in it differ from the stored pixels that [`Picture::frame`] reports.
    pub image: RgbImage,
    /// The size in the file, if it is not the display size.
    stored_size: Option<Size>,
}

/// What [`Sources::map`] hands over.
#[derive(Debug)]
pub enum Event<R> {
    /// A picture has been mapped.
    Done {
        /// Which one.
        place: Place,
        /// What it gave.
        result: R,
        /// The earlier frames of its video that were [dropped](Sources::live).
        dropped: usize,
    },
    /// An input cannot be read or mapped any further. The others go on.
    Failed(Error),
    /// A video is over, whole or not.
    Ended {
        /// Its index in [`Sources::paths`].
        input: usize,
        /// The frames that were mapped.
        done: usize,
        /// The frames that were [dropped](Sources::live).
        dropped: usize,
    },
    /// Nothing has happened for a tenth of a second. It is a chance to stop.
    Idle,
}

impl Picture<'_> {
    /// Returns the record of `detections` in [`Picture::image`], with the boxes and the size in
    /// stored pixels. To crop or draw on `image`, use the boxes from before this conversion.
    pub fn frame(&self, mut detections: Vec<Detection>) -> Frame {
        let image_size = Size::new(self.image.width() as usize, self.image.height() as usize);
        let stored_size = self.stored_size.unwrap_or(image_size);
        scale_detections(&mut detections, image_size, stored_size);
        Frame {
            source: io::encode_path(self.source),
            frame: self.place.frame.unwrap_or(0),
            width: stored_size.width,
            height: stored_size.height,
            detections,
        }
    }
}

impl Sources {
    /// Lists the inputs, with [a directory's images](io::list_images) in its place. Nothing is opened yet.
    ///
    /// `observer` gets a failure for each directory that cannot be listed and for a pipe that is
    /// named twice, and a warning for each directory whose subdirectories are skipped.
    pub fn new(
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
        observer: &mut dyn Observer,
    ) -> Self {
        Self::with_options(inputs, &ListOptions::default(), observer)
    }

    /// Lists the inputs as [`Sources::new`] does, with `options` for the directories among them.
    pub fn with_options(
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &ListOptions,
        observer: &mut dyn Observer,
    ) -> Self {
        let (mut paths, mut pipes) = (Vec::new(), HashSet::new());
        for input in inputs {
            let path = input.as_ref().to_owned();
            if path != Path::new(STDIN) && path.is_dir() {
                match io::list_images(path, options, observer) {
                    Ok(images) => paths.extend(images),
                    Err(error) => observer.failure(&error),
                }
            } else if read::is_pipe(&path)
                && !pipes.insert(path.canonicalize().unwrap_or(path.clone()))
            {
                observer.failure(&Error::file(
                    &path,
                    "a pipe can be read only once, and it is named twice",
                ));
            } else {
                paths.push(path);
            }
        }
        Self { paths, live: false, sample_range: None }
    }

    /// Sets the sample values that become 0 and 255 in images and video of more than 8 bits. With
    /// `None`, the default, each input's range follows from its header and its samples.
    #[must_use]
    pub fn sample_range(self, range: impl Into<Option<SampleRange>>) -> Self {
        Self { sample_range: range.into(), ..self }
    }

    /// Never keeps a pipe waiting: a frame that has not been started when the next one has come is
    /// dropped. Files lose no frame.
    #[must_use]
    pub fn live(self, live: bool) -> Self {
        Self { live, ..self }
    }

    /// Leaves out the inputs that are not wanted.
    pub fn retain(&mut self, mut wanted: impl FnMut(&Path) -> bool) {
        self.paths.retain(|path| wanted(path));
    }

    /// The inputs, with folders opened out.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Whether this input may lose frames: it is a pipe, and the run is live.
    pub fn drops(&self, input: usize) -> bool {
        self.live && self.paths.get(input).is_some_and(|path| read::is_pipe(path))
    }

    /// Whether any input is a pipe or a device.
    pub fn has_pipe(&self) -> bool {
        self.paths.iter().any(|path| read::is_pipe(path))
    }

    /// Whether the inputs are one sequence: a single input, or files that are all still images.
    pub fn is_one_sequence(&self) -> bool {
        self.paths.len() <= 1 || self.find_video().is_none()
    }

    /// Returns the first input that is a video, or a pipe and so may be one.
    pub fn find_video(&self) -> Option<&Path> {
        let mut paths = self.paths.iter().map(PathBuf::as_path);
        paths.find(|path| read::is_pipe(path) || read::is_video(path))
    }

    /// Decodes and maps each picture on the engine's threads, and hands the events to `take` on this one.
    ///
    /// Only a few pictures of each input are in memory at once. When `take` fails, this returns
    /// without waiting for a stalled pipe, whose reading thread ends when the pipe next moves.
    pub fn map<R: Send, E: From<Error>>(
        &self,
        engine: &Engine,
        map: impl Fn(Picture<'_>) -> Result<R> + Sync,
        mut take: impl FnMut(Event<R>) -> Result<(), E>,
    ) -> Result<(), E> {
        let given_up: Arc<[_]> = self.paths.iter().map(|_| AtomicBool::new(false)).collect();
        // For each input, the frames that were mapped and dropped.
        let mut counts = vec![(0, 0); self.paths.len()];
        // A frame that waits for a thread would be stale by then.
        let ahead = if self.live { 0 } else { engine.threads() };
        engine.map_lanes(
            self.start_readers(&given_up, &Budget::new(engine.threads()))?,
            ahead,
            |(input, item)| (input, self.handle(engine, input, item, &map)),
            |handled| {
                let Some((input, outcome)) = handled else { return take(Event::Idle) };
                let (done, dropped) = &mut counts[input];
                match outcome {
                    None => take(Event::Ended { input, done: *done, dropped: *dropped }),
                    // What fails on one frame would fail on the next ten thousand.
                    Some(_) if given_up[input].load(Ordering::Relaxed) => Ok(()),
                    Some(Err(why)) => {
                        given_up[input].store(true, Ordering::Relaxed);
                        take(Event::Failed(why))
                    }
                    Some(Ok((place, result))) => {
                        *dropped = place.frame.unwrap_or(0) - *done;
                        *done += 1;
                        take(Event::Done { place, result, dropped: *dropped })
                    }
                }
            },
        )
    }

    /// Starts a thread for each pipe, and one for all the files.
    fn start_readers(
        &self,
        given_up: &Arc<[AtomicBool]>,
        budget: &Arc<Budget>,
    ) -> Result<Lanes<(usize, Item)>> {
        let inputs = self.paths.iter().cloned().enumerate();
        let (pipes, files): (Vec<_>, Vec<_>) = inputs.partition(|(_, path)| read::is_pipe(path));
        let mut lanes = Lanes::new();
        for (inputs, drops) in
            pipes.into_iter().map(|pipe| (vec![pipe], self.live)).chain([(files, false)])
        {
            let (given_up, budget) = (Arc::clone(given_up), Arc::clone(budget));
            let reader = Reader {
                lane: lanes.add(),
                drops,
                given_up,
                budget,
                sample_range: self.sample_range,
            };
            std::thread::Builder::new()
                .name("brownian-read".into())
                .spawn(move || reader.read_all(&inputs))
                .map_err(|cause| {
                    Error::Invalid(format!("cannot start a thread for each pipe: {cause}"))
                })?;
        }
        Ok(lanes)
    }

    /// The end of a video gives `None`.
    fn handle<R>(
        &self,
        engine: &Engine,
        input: usize,
        item: Item,
        map: impl Fn(Picture<'_>) -> Result<R>,
    ) -> Option<Result<(Place, R)>> {
        let source = &self.paths[input];
        let run = |frame, image, stored_size| {
            let place = Place { input, frame };
            Ok((place, map(Picture { source, place, image, stored_size })?))
        };
        Some(match item {
            Item::End => return None,
            Item::Failed(why) => Err(why),
            Item::Still(file, _permit) => {
                file.decode_with(source, self.sample_range).and_then(|image| {
                    run(None, image, None).map_err(|error| add_context(error, source, None))
                })
            }
            Item::DecodedFrame(index, image, _permit) => run(Some(index), image, None)
                .map_err(|error| add_context(error, source, Some(index))),
            Item::Frame(index, frame) => {
                let stored_size =
                    Some(frame.format().size).filter(|&size| size != frame.display_size());
                engine
                    .to_display_rgb(&frame)
                    .and_then(|image| run(Some(index), image, stored_size))
                    .map_err(|error| add_context(error, source, Some(index)))
            }
        })
    }
}

/// Names the input and the frame in `error`. An [`Error::OutOfMemory`] keeps its variant.
fn add_context(error: Error, source: &Path, frame_index: Option<usize>) -> Error {
    match (&error, frame_index) {
        (Error::OutOfMemory { .. }, _) => error.blame(source),
        (_, Some(index)) => Error::file(source, format!("frame {index}: {error}")),
        (_, None) => Error::file(source, error),
    }
}

/// What to call the files that are made from an input: its name less the extension, or `stdin`.
/// It is never a hidden name, and leaves room for more.
pub fn short_name(source: &Path) -> String {
    const LONGEST: usize = 160;
    if source == Path::new(STDIN) {
        return "stdin".into();
    }
    let stem = io::encode_path(source.file_stem().unwrap_or_default());
    let letters = stem.trim_start_matches('.').char_indices();
    let name =
        String::from_iter(letters.take_while(|&(at, _)| at < LONGEST).map(|(_, letter)| letter));
    if name.is_empty() { "input".into() } else { name }
}
