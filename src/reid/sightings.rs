//! People to index or to look for, each in one crop or in several.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use image::RgbImage;
use serde::{Deserialize, Serialize};

use super::Crops;
use crate::crops::list::{self, LIST};
use crate::error::require;
use crate::{Result, io};

/// Neighbouring frames are much alike, so a longer track is thinned to this many crops.
const MOST_TRACK_CROPS: usize = 32;

/// One person, seen once: what a gallery knows of an entry besides its signature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Sighting {
    /// The crop's file, as the caller named it in the text of [`io::encode_path`], or any other name.
    /// Of a track, it is the crop that scored best.
    pub source: String,
    /// The camera, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub camera: Option<String>,
    /// Where `detect --crops` found the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<Track>,
}

/// A person's way through a video, or their place in a photo.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Track {
    /// The video or the photo.
    pub source: String,
    /// The first frame and the last.
    pub frames: [usize; 2],
}

impl Sighting {
    /// A sighting of this name, from no known camera.
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    /// The same from a camera.
    #[must_use]
    pub fn camera(self, camera: impl Into<Option<String>>) -> Self {
        Self { camera: camera.into(), ..self }
    }
}

/// Sightings with their crops, which stay in their files until they are needed.
///
/// It converts from [`Crops`] or a `Vec` of images, with a sighting for each, named by its file or its place.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    pub(super) crops: Crops,
    /// Each with its places in `crops`.
    pub(super) list: Vec<(Sighting, Range<usize>)>,
    /// The lists of tracks, and all their crops, of which `crops` may have only some.
    listed: HashSet<PathBuf>,
}

impl Sightings {
    /// An image, or the images of a folder and its subfolders. No label is read from their names.
    ///
    /// A folder from `detect --crops`, here or below, gives a sighting for each track, whose camera is its video.
    /// An image in it that its list lacks is a sighting of its own.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !path.is_dir() {
            return Ok(Crops::of_files([path.to_owned()]).into());
        }
        let (mut all, mut strays) = (Self::default(), Vec::new());
        for files in io::images_under(path)?.chunk_by(|a, b| a.parent() == b.parent()) {
            let within = files[0].ancestors().skip(1).take_while(|folder| folder.starts_with(path));
            let with_lists = Vec::from_iter(within.filter(|folder| folder.join(LIST).is_file()));
            for folder in &with_lists {
                if all.listed.insert(folder.join(LIST)) {
                    all.push_tracks(folder)?;
                }
            }
            let others =
                Vec::from_iter(files.iter().filter(|&file| !all.listed.contains(file)).cloned());
            if !with_lists.is_empty() {
                strays.extend_from_slice(&others);
            }
            all.append(Crops::of_files(others).into());
        }
        all.crops.remark_on_all(&strays, &format!("{LIST} does not list it, so it is taken alone"));
        Ok(all)
    }

    /// Crops that have been deleted since are passed over.
    fn push_tracks(&mut self, folder: &Path) -> Result<()> {
        let (mut tracks, mut places) = (Vec::<Vec<list::Crop>>::new(), HashMap::new());
        for crop in list::read(folder)? {
            let file = folder.join(&crop.file);
            if file.symlink_metadata().is_ok() && self.listed.insert(file) {
                let name = crop.track.clone().unwrap_or_else(|| crop.file.clone());
                let place = *places.entry(name).or_insert(tracks.len());
                tracks.resize_with(places.len(), Vec::new);
                tracks[place].push(crop);
            }
        }
        for mut crops in tracks {
            crops.sort_by_key(|crop| crop.frame);
            let (first, last) = (&crops[0], &crops[crops.len() - 1]);
            let best = crops
                .iter()
                .fold(first, |best, crop| if crop.score > best.score { crop } else { best });
            let sighting = Sighting {
                source: io::encode_path(folder.join(&best.file)),
                camera: first.track.as_ref().map(|_| first.source.clone()),
                track: Some(Track {
                    source: first.source.clone(),
                    frames: [first.frame, last.frame],
                }),
            };
            let kept = crops.iter().step_by(crops.len().div_ceil(MOST_TRACK_CROPS));
            self.push(sighting, Crops::of_files(kept.map(|crop| folder.join(&crop.file))))?;
        }
        Ok(())
    }

    /// Adds one sighting. Its signature is the mean of its crops'.
    pub fn push(&mut self, sighting: Sighting, crops: impl Into<Crops>) -> Result<()> {
        let (first, crops) = (self.crops.len(), crops.into());
        require!(!crops.is_empty(), "the sighting `{}` has no crop", sighting.source);
        self.crops.append(crops);
        self.list.push((sighting, first..self.crops.len()));
        Ok(())
    }

    /// Adds more sightings at the end.
    pub fn append(&mut self, more: Self) {
        let by = self.crops.len();
        self.crops.append(more.crops);
        self.listed.extend(more.listed);
        self.list.extend(
            more.list.into_iter().map(|(seen, crops)| (seen, crops.start + by..crops.end + by)),
        );
    }

    /// All the crops as shots of one person, under the first sighting's name.
    #[must_use]
    pub fn together(mut self) -> Self {
        let one_camera = self.list.windows(2).all(|pair| pair[0].0.camera == pair[1].0.camera);
        self.list.truncate(1);
        if let Some((sighting, crops)) = self.list.first_mut() {
            *crops = 0..self.crops.len();
            sighting.camera.take_if(|_| !one_camera);
        }
        self
    }

    /// The same sightings, all from one camera.
    #[must_use]
    pub fn camera(mut self, camera: &str) -> Self {
        self.list.iter_mut().for_each(|(sighting, _)| sighting.camera = Some(camera.into()));
        self
    }

    /// Sets the sample values that become 0 and 255 in these sightings' 16-bit and float image files.
    /// With `None`, the default, each file's range is inferred.
    #[must_use]
    pub fn sample_range(self, range: impl Into<Option<io::SampleRange>>) -> Self {
        Self { crops: self.crops.sample_range(range), ..self }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Every file that they come from: the crops, and the lists of tracks. One may come twice.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.crops.files().chain(self.listed.iter().map(PathBuf::as_path))
    }
}

impl From<Crops> for Sightings {
    fn from(crops: Crops) -> Self {
        let name = |path: Option<PathBuf>, place: usize| {
            path.map_or_else(|| place.to_string(), |path| io::encode_path(&path))
        };
        let each = crops.origins().enumerate().map(|(place, origin)| {
            let file = origin.path.filter(|_| origin.place.is_none());
            (Sighting::new(name(file.map(Into::into), place)), place..place + 1)
        });
        Self { list: each.collect(), crops, listed: HashSet::new() }
    }
}

impl From<Vec<RgbImage>> for Sightings {
    fn from(pictures: Vec<RgbImage>) -> Self {
        Crops::from(pictures).into()
    }
}
