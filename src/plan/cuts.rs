//! Where to cut an image into cells, so that every patch is a whole number of them.

use crate::Region;
use crate::{Grid, Size, Term};

/// The edges of the cells along each axis, ascending from 0. Integral images are kept only at the cuts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cuts<'a> {
    pub x: &'a [u32],
    pub y: &'a [u32],
}

impl Cuts<'_> {
    /// The size of the integral images.
    pub fn corners(&self) -> Size {
        Size::new(self.x.len(), self.y.len())
    }
}

/// A row of patches along one axis.
///
/// Integral images wrap at 32 bits, so a large patch is read in pieces whose own sums fit.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub cuts: Vec<u32>,
    /// For each patch, the edges of its pieces, as `pieces + 1` indices into `cuts`.
    pub stops: Vec<u32>,
    pub pieces: usize,
}

impl Axis {
    /// Lays out `patches` patches of a grid in cells of at most `longest_cell` pixels.
    pub fn new(grid: &Grid, patches: usize, longest_cell: usize) -> Self {
        let piece = longest_piece(grid);
        let edges: Vec<u32> = (0..patches)
            .flat_map(|patch| {
                let offsets = (0..grid.patch).step_by(piece).chain([grid.patch]);
                offsets.map(move |offset| (patch * grid.stride + offset) as u32)
            })
            .collect();
        let mut needed = edges.clone();
        needed.sort_unstable();
        needed.dedup();
        let mut cuts: Vec<u32> =
            needed.windows(2).flat_map(|cell| (cell[0]..cell[1]).step_by(longest_cell)).collect();
        cuts.extend(needed.last());
        let stops =
            edges.iter().map(|edge| cuts.partition_point(|cut| cut < edge) as u32).collect();
        Self { cuts, stops, pieces: grid.patch.div_ceil(piece) }
    }

    /// The stops of each patch.
    pub fn patches(&self) -> std::slice::ChunksExact<'_, u32> {
        self.stops.chunks_exact(self.pieces + 1)
    }
}

/// The side of a piece whose sums stay below 2³¹.
fn longest_piece(grid: &Grid) -> usize {
    let longest = match grid.wanted.descriptor.term() {
        Term::AbsDiff => 2048,
        Term::Product => 181,
    };
    // Pieces that end where other patches start need no cuts of their own.
    if grid.stride < longest && grid.patch > longest {
        longest - longest % grid.stride
    } else {
        longest
    }
}

impl Grid {
    /// The pixels under a rectangle of patches.
    pub(crate) fn pixels_under(&self, patches: Region) -> Region {
        let size = patches.size.map(|count| (count - 1) * self.stride + self.patch);
        Region { x: patches.x * self.stride, y: patches.y * self.stride, size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Descriptor;

    #[test]
    fn cuts_fall_where_patches_start_and_end() {
        let axis = Axis::new(&Grid::new(5, 3), 3, 8);
        assert_eq!(axis.cuts, [0, 3, 5, 6, 8, 11]);
        assert_eq!(axis.stops, [0, 2, 1, 4, 3, 5]);
    }

    #[test]
    fn long_patches_come_in_pieces_and_long_cells_are_cut() {
        let axis = Axis::new(&Grid::new(400, 100).descriptor(Descriptor::Covariance), 2, 64);
        assert_eq!(axis.cuts, [0, 64, 100, 164, 200, 264, 300, 364, 400, 464, 500]);
        assert_eq!(axis.patches().collect::<Vec<_>>(), [[0, 2, 4, 6, 8], [2, 4, 6, 8, 10]]);
    }
}
