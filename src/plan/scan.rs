//! A sliding-window scan: its classifier, levels, tiles and hits.

use ndarray::{Array3, ArrayView3};

use super::{Cascade, Features, Level};
use crate::{Region, Size};

/// What scores a window.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scorer {
    Linear(Weights),
    Boosted(Cascade),
}

/// A linear classifier in integers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Weights {
    /// `(patch column, pair, patch row)`: a kernel holds a feature still and walks down the rows.
    pub pairs: Array3<[i16; 2]>,
    /// Windows that score less are dropped.
    pub floor: i32,
}

impl Weights {
    /// From `(patch row, patch column, entry)`.
    pub fn new(weights: ArrayView3<'_, i16>, floor: i32) -> Self {
        let (rows, columns, entries) = weights.dim();
        let pairs =
            Array3::from_shape_fn((columns, entries.div_ceil(2), rows), |(column, pair, row)| {
                [0, 1].map(|half| weights.get((row, column, 2 * pair + half)).copied().unwrap_or(0))
            });
        Self { pairs, floor }
    }

    /// The inverse of [`Weights::new`], for patches of so many entries.
    pub fn by_patch(&self, entries: usize) -> Array3<i16> {
        let (columns, _, rows) = self.pairs.dim();
        Array3::from_shape_fn((rows, columns, entries), |(row, column, entry)| {
            self.pairs[[column, entry / 2, row]][entry % 2]
        })
    }
}

/// The levels of one image to slide a window over. Each is whole cells, and holds at least one window.
#[derive(Clone, Debug)]
pub(crate) struct ScanPlan<'a> {
    pub features: &'a Features,
    pub levels: Vec<Level>,
}

/// A rectangle of the windows of one level.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    /// The level's place in the plan.
    pub index: usize,
    pub windows: Region,
    /// The pixels under those windows.
    pub level: Level,
}

impl ScanPlan<'_> {
    /// Cuts every level into tiles of about equal size, with at most `most` windows along each axis.
    pub fn tiles(&self, most: Size) -> Vec<Tile> {
        let tiles_of = |(index, level): (usize, &Level)| {
            let (level, step) = (*level, self.features.step());
            let windows = self.features.windows_in(level.size);
            let even = windows.zip(most, |count, most| count.div_ceil(count.div_ceil(most)));
            windows.tiles(even).map(move |windows| {
                let size =
                    windows.size.zip(self.features.window, |count, side| (count - 1) * step + side);
                let pixels = Region { x: windows.x * step, y: windows.y * step, size };
                Tile { index, windows, level: level.part(pixels) }
            })
        };
        self.levels.iter().enumerate().flat_map(tiles_of).collect()
    }
}

impl Tile {
    /// The window at (`x`, `y`) of this tile, with its score.
    pub fn hit(&self, x: usize, y: usize, score: i32) -> Hit {
        Hit {
            level: self.index,
            x: self.windows.x + x,
            y: self.windows.y + y,
            score,
            offsets: [0; 4],
        }
    }
}

/// A window that scored at least the floor. `x` and `y` count steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hit {
    pub level: usize,
    pub x: usize,
    pub y: usize,
    pub score: i32,
    /// Corrections to the centre and the size of its box, where the classifier makes any.
    pub offsets: [i16; 4],
}

impl Hit {
    /// Best first, with ties broken by position, so that the order in which hits were found never shows.
    pub fn rank(&self) -> impl Ord + use<> {
        (std::cmp::Reverse(self.score), self.level, self.y, self.x)
    }
}
