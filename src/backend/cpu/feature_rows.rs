//! The latest rows of a tile's features, where a classifier reads them.

use crate::plan::{Features, Finish, MAP_PITCH};

use super::simd::MAX_LANES;

/// No address in a tree reaches this. Masking with it spares thirty bounds checks in each.
pub const ADDRESSES: usize = 1 << 24;
/// The widest vector, in bytes.
pub const WIDEST: usize = 4 * MAX_LANES;
/// The rows of windows that trees take at a time. Row by row, they and the other stages would push
/// each other out of the cache.
pub const BATCH: usize = 32;
/// Entries are stored two lines at a time.
const SPARE_LINES: usize = 1;

/// The features from a window's corner on.
pub type Window = [u8; ADDRESSES + WIDEST];

#[derive(Default)]
pub struct FeatureRows {
    /// Most of it is never touched, and so takes no memory.
    words: Vec<u32>,
    /// The word at the start of a cache line.
    start: usize,
    /// In words.
    pitch: usize,
    lines: usize,
    /// The rows that a window has after its first, and the rows that there is room for.
    overlap: usize,
    room: usize,
    /// The tile's row that the words start at.
    first: usize,
}

impl FeatureRows {
    /// For a tile with so many patches across.
    pub fn start(&mut self, features: &Features, patches: usize) {
        let overlap = features.patches_in(features.window).height - 1;
        (self.pitch, self.overlap, self.room) = match features.finish {
            Finish::Shares => (patches.next_multiple_of(2 * MAX_LANES) + MAX_LANES, 0, 1),
            _ => (MAP_PITCH / 4, overlap, overlap + 3 * BATCH),
        };
        (self.lines, self.first) = (features.lines(), 0);
        let len = (self.room * self.lines + SPARE_LINES) * self.pitch + size_of::<Window>() / 4;
        if self.words.len() < len + MAX_LANES {
            self.words = vec![0; len + MAX_LANES];
            self.start = self.words.as_ptr().addr().wrapping_neg() % WIDEST / 4;
        }
    }

    /// The bytes from one line to the next.
    pub fn pitch(&self) -> usize {
        4 * self.pitch
    }

    /// If row `y` would not fit, moves the rows that are still needed to the start.
    pub fn make_room(&mut self, y: usize) {
        if y - self.first == self.room {
            let kept = self.place(y - self.overlap)..self.place(y);
            self.words.copy_within(kept, self.start);
            self.first = y - self.overlap;
        }
    }

    /// Row `y`, which follows the last, and some spare lines.
    pub fn append(&mut self, y: usize) -> &mut [u8] {
        self.make_room(y);
        let row = self.place(y)..self.place(y + 1) + SPARE_LINES * self.pitch;
        bytemuck::must_cast_slice_mut(&mut self.words[row])
    }

    pub fn row(&self, y: usize) -> &[u32] {
        &self.words[self.place(y)..self.place(y + 1)]
    }

    #[inline(always)]
    pub fn window(&self, x: usize, y: usize) -> &Window {
        let bytes: &[u8] = bytemuck::must_cast_slice(&self.words[self.place(y)..]);
        bytes[x..].first_chunk().expect("there is room after the last row")
    }

    #[inline(always)]
    fn place(&self, y: usize) -> usize {
        self.start + (y - self.first) * self.lines * self.pitch
    }
}
