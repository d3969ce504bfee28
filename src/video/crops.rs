//! A folder with a picture of each detection, and a list of where each came from.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use image::{RgbImage, imageops};

use super::{Place, Tracker, short_name};
use crate::crops::list::{self, Crop, LIST};
use crate::error::require;
use crate::io::{self, Frame};
use crate::yuv::display::allocate_rgb_image;
use crate::{Detection, Error, Rect, Result, Size};

const OTHER_RUN: &str = "it holds the crops of another run; remove it or choose another folder";

/// One picture's detections, cut out and compressed. That is the slow part, and any thread may do it.
#[derive(Clone, Debug)]
pub struct Cutouts {
    pngs: Vec<Vec<u8>>,
    /// The size of the image that was cropped.
    image_size: Size,
    boxes: Vec<Rect>,
}

impl Cutouts {
    /// Cuts out the whole pixels nearest to each box, and at least one.
    ///
    /// The boxes are in the pixels of `image`: pass what the detector returned for
    /// [`Picture::image`](super::Picture::image), and not a [`Frame`]'s boxes in stored pixels.
    pub fn new(image: &RgbImage, detections: &[Detection]) -> Result<Self> {
        let span = |start: f64, len: f64, side: u32| {
            let first = (start.round() as u32).min(side.saturating_sub(1));
            (first, ((start + len).round() as u32).saturating_sub(first).max(1).min(side - first))
        };
        let pngs = detections.iter().map(|Detection { bbox, .. }| {
            let (x, width) = span(bbox.x, bbox.width, image.width());
            let (y, height) = span(bbox.y, bbox.height, image.height());
            let mut crop = allocate_rgb_image(Size::new(width as usize, height as usize))?;
            imageops::replace(&mut crop, image, -i64::from(x), -i64::from(y));
            io::encode_png(&crop)
        });
        Ok(Self {
            pngs: pngs.collect::<Result<_>>()?,
            image_size: Size::new(image.width() as usize, image.height() as usize),
            boxes: detections.iter().map(|detection| detection.bbox).collect(),
        })
    }

    /// Returns an error if boxes in the stored pixels of `frame` were cut from an enlarged image.
    fn check_coordinates(&self, frame: &Frame) -> Result<()> {
        let stored_size = Size::new(frame.width, frame.height);
        let is_enlarged_along_one_axis = (self.image_size.width == stored_size.width)
            != (self.image_size.height == stored_size.height);
        let has_stored_boxes = !self.boxes.is_empty()
            && self.boxes.iter().eq(frame.detections.iter().map(|detection| &detection.bbox));
        require!(
            !(is_enlarged_along_one_axis && has_stored_boxes),
            "{}: boxes in {stored_size} stored pixels were cut from an image of {} pixels; pass Cutouts::new the detections from before Picture::frame",
            frame.source,
            self.image_size
        );
        Ok(())
    }
}

/// A folder of crops being written. It overwrites nothing.
#[derive(Debug)]
pub struct Crops {
    folder: PathBuf,
    list: File,
    /// By input.
    videos: HashMap<usize, Video>,
    /// By name, so that videos of one name go on counting.
    last_tracks: HashMap<String, usize>,
}

#[derive(Debug, Default)]
struct Video {
    tracker: Tracker,
    subfolders: HashMap<usize, String>,
}

impl Crops {
    /// Starts a folder. One that holds another run's crops is refused.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self> {
        let crops = Self::open_locked(folder.as_ref())?;
        if crops.list.metadata().is_ok_and(|list| list.len() > 0) {
            return Err(Error::file(&crops.folder, OTHER_RUN));
        }
        Ok(crops)
    }

    /// Starts a directory of crops, or adds to that of an earlier run. New tracks get new
    /// subdirectories, and a truncated last line of the list is removed.
    ///
    /// # Errors
    ///
    /// Returns an error if another process is writing to `directory`, or if its list is invalid.
    pub fn resume(directory: impl AsRef<Path>) -> Result<Self> {
        let crops = Self::open_locked(directory.as_ref())?;
        list::repair_last_line(&crops.folder)?;
        Ok(crops)
    }

    /// Creates `directory` and its list if they do not exist, and locks the list.
    fn open_locked(directory: &Path) -> Result<Self> {
        let path = directory.join(LIST);
        io::create_folder(directory)?;
        let list = File::options()
            .append(true)
            .create(true)
            .open(&path)
            .map_err(|error| Error::io(&path, error))?;
        // A file system with no locks only loses the check on runs at the same time.
        if matches!(list.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::file(directory, OTHER_RUN));
        }
        Ok(Self {
            folder: directory.to_owned(),
            list,
            videos: HashMap::new(),
            last_tracks: HashMap::new(),
        })
    }

    /// The crops that a folder lists.
    pub fn read(folder: impl AsRef<Path>) -> Result<Vec<Crop>> {
        list::read(folder.as_ref())
    }

    /// Saves a picture's crops. A video's frames must come in order, those with no detection too.
    pub fn add(&mut self, place: Place, frame: &Frame, cutouts: &Cutouts) -> Result<()> {
        cutouts.check_coordinates(frame)?;
        let name = short_name(Path::new(&frame.source));
        let tracks = match place.frame {
            Some(_) => self.subfolders(place.input, &name, &frame.detections)?,
            None => Vec::new(),
        };
        let mut tracks = tracks.into_iter();
        for (&Detection { bbox, score }, png) in frame.detections.iter().zip(&cutouts.pngs) {
            let track = tracks.next();
            let [x, y, width, height] = <[f64; 4]>::from(bbox).map(f64::round);
            let subfolder = track.as_ref().map(|track| format!("{track}/")).unwrap_or_default();
            let stem =
                format!("{subfolder}{name}_frame{:06}_x{x}_y{y}_w{width}_h{height}", frame.frame);
            let mut file = format!("{stem}.png");
            for copy in 2.. {
                if self.folder.join(&file).symlink_metadata().is_err() {
                    break;
                }
                file = format!("{stem}-{copy}.png");
            }
            io::write(self.folder.join(&file), png)?;
            // The line follows its picture, so that the list is true however the run ends.
            let crop =
                Crop { file, source: frame.source.clone(), frame: frame.frame, bbox, score, track };
            let line = serde_json::to_string(&crop).expect("a crop is plain data") + "\n";
            self.list
                .write_all(line.as_bytes())
                .map_err(|cause| Error::io(&self.folder.join(LIST), cause))?;
        }
        Ok(())
    }

    /// The subfolder of each box's track, made if it is new.
    fn subfolders(
        &mut self,
        input: usize,
        name: &str,
        detections: &[Detection],
    ) -> Result<Vec<String>> {
        let Video { tracker, subfolders } = self.videos.entry(input).or_default();
        let last = self.last_tracks.entry(name.to_owned()).or_default();
        let ids = tracker.link(detections);
        subfolders.retain(|&id, _| tracker.is_open(id));
        for id in &ids {
            while !subfolders.contains_key(id) {
                *last += 1;
                let subfolder = format!("{name}_track{last:04}");
                let path = self.folder.join(&subfolder);
                match fs::create_dir(&path) {
                    Ok(()) => drop(subfolders.insert(*id, subfolder)),
                    Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                    Err(cause) => return Err(Error::io(&path, cause)),
                }
            }
        }
        Ok(ids.iter().map(|id| subfolders[id].clone()).collect())
    }
}
