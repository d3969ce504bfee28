//! Which of a data set's images a result is about.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::error::require;
use crate::{Error, Result};

/// Finds an image's place in a list, by a path or by a frame's number.
#[derive(Debug)]
pub struct ImageIndex {
    pub paths: Vec<PathBuf>,
    /// `None` for a file that is listed more than once.
    by_file: HashMap<PathBuf, Option<usize>>,
    /// Sorted by their paths read [`backwards`], so those that end alike are neighbours.
    by_ending: Vec<usize>,
    /// Or the image that keeps the list from being one numbered sequence.
    by_number: Result<HashMap<usize, usize>, usize>,
}

impl ImageIndex {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        let mut by_ending = Vec::from_iter(0..paths.len());
        by_ending.sort_by_cached_key(|&place| Vec::from_iter(backwards(&paths[place])));
        let mut by_file = HashMap::new();
        for (place, path) in paths.iter().enumerate() {
            by_file.entry(resolved(path)).and_modify(|once| *once = None).or_insert(Some(place));
        }
        let by_number = numbered(&paths);
        Self { paths, by_file, by_ending, by_number }
    }

    /// The image that is the same file or, failing that, whose path ends most like this one.
    pub fn by_path(&self, source: &Path) -> Result<Option<usize>> {
        let name = source.display();
        if let Some(&place) = self.by_file.get(&resolved(source)) {
            require!(place.is_some(), "`{name}` is listed more than once; keep one of its entries");
            return Ok(place);
        }
        // The results may have been made on Windows.
        let source = source
            .to_str()
            .map_or_else(|| source.to_owned(), |text| text.replace('\\', "/").into());
        let ending = |place: usize| backwards(&self.paths[place]);
        let at = self.by_ending.partition_point(|&place| ending(place).lt(backwards(&source)));
        let near = &self.by_ending[at.saturating_sub(2)..self.by_ending.len().min(at + 2)];
        let likeness = |place: usize| {
            ending(place).zip(backwards(&source)).take_while(|(a, b)| a == b).count()
        };
        let best = near.iter().map(|&place| likeness(place)).max().filter(|&parts| parts > 0);
        let mut likest = near.iter().copied().filter(|&place| Some(likeness(place)) == best);
        let place = likest.next();
        require!(
            likest.next().is_none(),
            "`{name}` could be more than one image; give its folder too"
        );
        Ok(place)
    }

    /// A video's frame, counted from 0. Its image is named as in MOTChallenge, from `000001.jpg`.
    pub fn by_frame(&self, frame: usize) -> Result<Option<usize>> {
        match &self.by_number {
            Ok(numbers) => Ok(numbers.get(&frame.saturating_add(1)).copied()),
            Err(odd) => Err(Error::Invalid(format!(
                "frames are matched only to one sequence of images that are named by number, from 1 (000001.jpg), and `{}` does not fit",
                self.paths[*odd].display()
            ))),
        }
    }
}

/// The place of each number, for files that are named by number from 1 up; or else the place of one that is not.
pub fn numbered(paths: &[PathBuf]) -> Result<HashMap<usize, usize>, usize> {
    paths.iter().zip(0..).try_fold(HashMap::new(), |mut numbers, (path, place)| {
        match path.file_stem().and_then(|stem| stem.to_str()?.parse().ok()) {
            Some(number @ 1..) if numbers.insert(number, place).is_none() => Ok(numbers),
            _ => Err(place),
        }
    })
}

fn backwards(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.iter().rev()
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
