//! Integral images at any cuts, in tiles that fit the device's buffers.

use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut3, Zip, s};

use super::kernel::{Kernel, SQUARE, words};
use super::recording::Recording;
use super::sources::Feed;
use super::task::{Plane, Task};
use super::workspace::Slot;
use crate::descriptor::triangle_len;
use crate::plan::{Cuts, Source};
use crate::{Region, Result, Size, Term};

/// The most turns of one invocation's loops. Mesa's software driver ends them silently at 65,535,
/// and a desktop resets a GPU that stays busy for two seconds.
pub const LONGEST_LOOP: usize = 50_000;
/// In corners.
const LONG_LINE: usize = 512;

impl Recording<'_> {
    pub fn read_integrals(
        &mut self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        mut out: ArrayViewMut3<'_, u32>,
    ) -> Result<()> {
        let (channels, cells) =
            (term.channels(source.layer_count()), cuts.corners().map(|corners| corners - 1));
        let tile = halve_until(cells, |tile| self.holds(tile.map(|cells| cells + 1), channels))
            .expect("one cell fits");
        for cells in cells.tiles(tile) {
            let cuts = Cuts {
                x: &cuts.x[cells.x..=cells.x + cells.size.width],
                y: &cuts.y[cells.y..=cells.y + cells.size.height],
            };
            let corners = self.integrals(Feed::Host(source), term, cuts)?.size;
            self.read(Slot::Sums, corners.area() * channels, |sums| {
                stitch(
                    array(sums, corners, channels),
                    out.slice_mut(Region { size: corners, ..cells }.slice()),
                    cells.x + cells.y > 0,
                );
            })?;
        }
        Ok(())
    }

    pub fn holds(&self, corners: Size, channels: usize) -> bool {
        corners.area() * channels <= self.gpu.capacity
            && corners.width.max(corners.height) <= LONGEST_LOOP
    }

    /// Records the integral images between the first cuts and the last. Their pixels may take several uploads.
    pub fn integrals(&mut self, feed: Feed<'_>, term: Term, cuts: Cuts<'_>) -> Result<Plane> {
        let (layers, corners, all) = (feed.layer_count(), cuts.corners(), between(cuts));
        let (channels, largest) =
            (term.channels(layers), self.largest_piece(feed.size(), words(layers)));
        let at_every_pixel = all.size.map(|side| side + 1) == corners;
        let in_one_piece = all.size.zip(largest, usize::min) == all.size;
        if at_every_pixel && in_one_piece && all.size.width.min(all.size.height) > SQUARE {
            let input = self.layers(feed.part(all))?;
            return Ok(self.fine_integrals(input, layers, term));
        }
        let mut sums = None;
        for down in spans(cuts.y, largest.height) {
            for across in spans(cuts.x, largest.width) {
                if sums.is_some() {
                    self.submit(Slot::Sums, |_, _| {})?;
                }
                let whole = *sums.insert(self.plane(Slot::Sums, corners, channels));
                let offset = (down.start * corners.width + across.start) * channels;
                let (x, y) = (&cuts.x[across.start..=across.end], &cuts.y[down.start..=down.end]);
                let input = self.layers(feed.part(between(Cuts { x, y })))?;
                let task =
                    self.cells([input, Plane { offset, ..whole }], layers, term, Cuts { x, y });
                self.dispatch(
                    Kernel::PairSums { layers, term },
                    [Slot::Layers, Slot::Sums],
                    &[task],
                );
            }
        }
        let sums = sums.expect("there is a cell");
        self.accumulate(Slot::Sums, &[sums], channels);
        Ok(sums)
    }

    fn fine_integrals(&mut self, input: Plane, layers: usize, term: Term) -> Plane {
        let channels = term.channels(layers);
        let cuts = |step| {
            [input.size.width, input.size.height]
                .map(|side| Vec::from_iter((0..side as u32).step_by(step).chain([side as u32])))
        };
        let (fine, coarse) = (cuts(1), cuts(SQUARE));
        let mut tasks = Vec::new();
        let [lefts, tops] = [(&coarse[0], &fine[1]), (&fine[0], &coarse[1])].map(|(x, y)| {
            let edges = self.plane(Slot::Edges, Cuts { x, y }.corners(), channels);
            tasks.push(self.cells([input, edges], layers, term, Cuts { x, y }));
            edges
        });
        self.dispatch(Kernel::PairSums { layers, term }, [Slot::Layers, Slot::Edges], &tasks);
        self.accumulate(Slot::Edges, &[lefts, tops], channels);

        let output = self.plane(Slot::Sums, input.size.map(|side| side + 1), channels);
        let squares = output.size.map(|corners| corners.div_ceil(SQUARE));
        let task = Task {
            input,
            output,
            size: Size::new(squares.width * channels, squares.height),
            args: [lefts.offset, lefts.size.width, tops.offset, 0],
        };
        self.dispatch(Kernel::FineIntegral { layers, term }, [Slot::Layers, Slot::Sums], &[task]);
        output
    }

    /// The task that leaves each cell's sums at its far corner.
    fn cells(
        &mut self,
        [input, corners]: [Plane; 2],
        layers: usize,
        term: Term,
        cuts: Cuts<'_>,
    ) -> Task {
        let offset = corners.offset + (corners.size.width + 1) * term.channels(layers);
        let [x, y] = [cuts.x, cuts.y].map(|cuts| self.table(cuts.iter().copied()));
        let size = Size::new((cuts.x.len() - 1) * triangle_len(words(layers)), cuts.y.len() - 1);
        Task { input, output: Plane { offset, ..corners }, size, args: [x, y, 0, 0] }
    }

    /// Turns the sums of cells into integral images.
    fn accumulate(&mut self, slot: Slot, planes: &[Plane], channels: usize) {
        for down in [0, 1] {
            let tasks = Vec::from_iter(planes.iter().map(|&sums| Task {
                size: Size::new([sums.size.height, sums.size.width][down] * channels, 1),
                args: [channels, down, 0, 0],
                ..Task::new(sums, sums)
            }));
            let long =
                planes.iter().any(|sums| [sums.size.width, sums.size.height][down] > LONG_LINE);
            self.dispatch(Kernel::Integral { long }, [Slot::Table, slot], &tasks);
        }
    }
}

/// The pixels from the first cuts to the last.
fn between(Cuts { x, y }: Cuts<'_>) -> Region {
    let [width, height] = [x, y].map(|cuts| (cuts[cuts.len() - 1] - cuts[0]) as usize);
    Region { x: x[0] as usize, y: y[0] as usize, size: Size::new(width, height) }
}

/// Halves the longer side until the size fits.
pub fn halve_until(mut size: Size, fits: impl Fn(Size) -> bool) -> Option<Size> {
    while !fits(size) {
        let longer = if size.width > size.height { &mut size.width } else { &mut size.height };
        *longer = Some(*longer).filter(|&side| side > 1)?.div_ceil(2);
    }
    Some(size)
}

/// Runs of cells that are at most `longest` pixels long.
fn spans(cuts: &[u32], longest: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = cuts.partition_point(|&cut| cut as usize <= cuts[start] as usize + longest) - 1;
        (end > start).then(|| std::mem::replace(&mut start, end)..end)
    })
}

pub fn array<T: bytemuck::Pod>(words: &[u32], size: Size, depth: usize) -> ArrayView3<'_, T> {
    ArrayView3::from_shape((size.height, size.width, depth), bytemuck::cast_slice(words))
        .expect("the words fill the shape")
}

/// Places a tile's own integral images in `out`, whose first row and column earlier tiles have written.
fn stitch(tile: ArrayView3<'_, u32>, mut out: ArrayViewMut3<'_, u32>, has_neighbours: bool) {
    if !has_neighbours {
        return out.assign(&tile);
    }
    let (corner, top, left, inner) = out.multi_slice_mut((
        s![..1, ..1, ..],
        s![..1, 1.., ..],
        s![1.., ..1, ..],
        s![1.., 1.., ..],
    ));
    Zip::from(inner)
        .and(tile.slice(s![1.., 1.., ..]))
        .and_broadcast(&top)
        .and_broadcast(&left)
        .and_broadcast(&corner)
        .for_each(|out, &own, &top, &left, &corner| {
            *out = own.wrapping_add(top).wrapping_add(left).wrapping_sub(corner)
        });
}
