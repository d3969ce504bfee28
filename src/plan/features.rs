//! What a sliding window is described by.

use ndarray::ArrayView3;
use serde::{Deserialize, Serialize};

use crate::descriptor::triangle_len;
use crate::error::require;
use crate::{Descriptor, Layer, LayerSet, Result, Size, hog};

/// The side of a scan's cells in pixels, and the step between its windows.
pub(crate) const CELL: usize = 4;

/// The shares of a full Brownian matrix add up to at most this.
pub(crate) const FEATURE_TOTAL: u32 = (1 << 15) - 1;

/// The features of a tile's patches as bytes: `(row, line, column)`, in standard layout. A line holds
/// one plane of [`Finish::Bytes`] or two of [`Finish::Shares`], and may run on past the tile with anything.
pub(crate) type FeatureMap<'a> = ArrayView3<'a, u8>;

/// A grid of patches within a window, and what is made of each.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Features {
    pub layers: LayerSet,
    pub window: Size,
    pub patch: usize,
    pub stride: usize,
    pub finish: Finish,
}

/// What a patch's sums become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(crate) enum Finish {
    /// Each Brownian entry's share of its matrix, in 16 bits.
    Shares,
    /// Planes of bytes for trees: zeros; every layer's mean over each of [`Features::spans`]; and the
    /// signed Brownian entries of the first `paired` layers.
    Bytes { paired: usize },
    /// A matrix or its logarithm, finished in floats on the host.
    Matrix { descriptor: Descriptor, tangent: bool },
    /// A block of histograms of oriented gradients, finished on the host.
    Hog,
}

/// A byte of a window's [`FeatureMap`]. The default is one of the zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub row: usize,
    pub plane: usize,
    pub column: usize,
}

impl Finish {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Matrix { .. } | Self::Hog)
    }
}

impl Features {
    /// Keeps the work of one shader invocation short, and a training set in memory.
    const MOST: usize = 32_768;
    /// As many as a shader's workgroup memory holds the sums of, for one patch or for a word of four.
    pub const MOST_LAYERS: usize = 32;
    pub const MOST_PAIRED: usize = 24;

    pub fn check(&self) -> Result<()> {
        let Self { window, patch, stride, finish, .. } = *self;
        require!(
            (3..=Self::MOST_LAYERS).contains(&self.layers.len()),
            "a detector takes 3 to {} layers",
            Self::MOST_LAYERS
        );
        require!(
            finish.is_float() || !self.layers.iter().any(|layer| layer.is_position()),
            "boosted trees cannot use x or y, as their patches share sums; `zero` anchors the layers as they would"
        );
        require!(
            [patch, stride].iter().all(|side| side % CELL == 0 && (CELL..=16).contains(side)),
            "a detector's patch ({patch}) and stride ({stride}) must be multiples of {CELL}, up to 16"
        );
        require!(
            [window.width, window.height]
                .iter()
                .all(|side| (patch + stride..=512).contains(side) && (side - patch) % stride == 0),
            "a window of {window} does not suit: each side must be {} to 512 pixels, in steps of {stride}",
            patch + stride
        );
        match finish {
            Finish::Bytes { paired } => {
                let most = self.layers.len().min(Self::MOST_PAIRED);
                require!(
                    paired == 0 || (3..=most).contains(&paired),
                    "boosted trees pair 3 to {most} layers, not {paired}"
                );
                require!(patch.is_power_of_two(), "boosted trees take no patch of {patch}");
            }
            Finish::Hog => {
                require!(
                    *self.layers == hog::LAYERS && [patch, stride] == [hog::BLOCK, hog::CELL],
                    "HOG has its own layers, patch and stride"
                );
            }
            _ => {}
        }
        require!(
            self.len() <= Self::MOST,
            "a window of {window} has {} features, past the limit of {}; use a smaller window or fewer layers",
            self.len(),
            Self::MOST
        );
        Ok(())
    }

    /// The pixels from one window to the next. Float finishes take the papers' coarser step.
    pub fn step(&self) -> usize {
        if self.finish.is_float() { self.stride } else { CELL }
    }

    /// The patches across and down a window, a stride apart.
    pub fn patches(&self) -> Size {
        self.window.map(|side| (side - self.patch) / self.stride + 1)
    }

    /// The layers of a patch's matrix, which are the first of them all.
    pub fn paired(&self) -> usize {
        if let Finish::Bytes { paired } = self.finish { paired } else { self.layers.len() }
    }

    /// The entries of a patch's matrix, or its block's bins.
    pub fn entries(&self) -> usize {
        if self.finish == Finish::Hog { hog::BLOCK_LEN } else { triangle_len(self.paired()) }
    }

    /// Shares travel in pairs, which multiply-add instructions take at once.
    pub fn pairs(&self) -> usize {
        self.entries().div_ceil(2)
    }

    /// The features of one window that training sees.
    pub fn len(&self) -> usize {
        let means = match self.finish {
            Finish::Bytes { .. } => self.patches_in(self.window).area() * (self.first_entry() - 1),
            _ => 0,
        };
        means + self.patches().area() * self.entries()
    }

    /// The lines in a row of a [`FeatureMap`].
    pub fn lines(&self) -> usize {
        match self.finish {
            Finish::Bytes { .. } => self.first_entry() + self.entries(),
            _ => self.pairs(),
        }
    }

    /// The 32-bit words that a line takes for so many patches.
    pub fn line_words(&self, patches: usize) -> usize {
        if self.finish == Finish::Shares { patches } else { patches.div_ceil(4) }
    }

    /// Entries are scaled to this many bits, so that their squares sum to at most 2³⁰.
    pub fn entry_bits(&self) -> u32 {
        15 - self.paired().next_power_of_two().ilog2()
    }

    /// The positions of a patch in a level, a step apart.
    pub fn patches_in(&self, level: Size) -> Size {
        level.map(|side| (side - self.patch) / self.step() + 1)
    }

    /// The positions of the window in a level.
    pub fn windows_in(&self, level: Size) -> Size {
        level.zip(self.window, |side, window| (side - window) / self.step() + 1)
    }
}

/// The planes of [`Finish::Bytes`].
impl Features {
    /// The sides, in cells, of the squares in the middle of a patch that layers are averaged over.
    pub fn spans(&self) -> impl Iterator<Item = usize> + use<> {
        (0..=(self.patch / CELL).ilog2()).map(|power| 1 << power)
    }

    /// The plane of the first Brownian entry.
    pub fn first_entry(&self) -> usize {
        1 + self.spans().count() * self.layers.len()
    }

    /// The byte of an entry as large as its matrix's norm would be 128 plus this.
    pub fn entry_scale(&self) -> u32 {
        32 * self.paired() as u32
    }

    /// What trees choose from: means at every cell, and entries at every stride.
    pub fn places(&self) -> impl Iterator<Item = Place> + use<> {
        let (positions, step) = (self.patches_in(self.window), self.stride / CELL);
        let (first_entry, lines) = (self.first_entry(), self.lines());
        (1..lines).flat_map(move |plane| {
            let step = if plane < first_entry { 1 } else { step };
            (0..positions.height).step_by(step).flat_map(move |row| {
                (0..positions.width).step_by(step).map(move |column| Place { row, plane, column })
            })
        })
    }
}

/// The means of gradient layers are mostly small, so they are doubled, and stop at 255.
pub(crate) fn mean_bits(layer: Layer) -> u32 {
    layer.is_gradient().into()
}

/// One entry of a patch in a map of [`Finish::Shares`].
pub(crate) fn share(map: &FeatureMap<'_>, row: usize, entry: usize, column: usize) -> i16 {
    i16::from_ne_bytes([0, 1].map(|byte| map[[row, entry / 2, 4 * column + entry % 2 * 2 + byte]]))
}
