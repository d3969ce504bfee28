//! Scans: as many tiles as the buffers hold go through each stage in one dispatch.

use ndarray::ArrayView3;

use super::kernel::{Kernel, PATCH_RUN, cell_words};
use super::recording::Recording;
use super::task::{MAX_TASKS, Plane, Task};
use super::workspace::Slot;
use crate::plan::{CELL, FeatureMap, Features, Level, ScanPlan, Source, Tile, size_of_array};
use crate::{Layer, Result, Size, limits};

/// Finishes a batch of tiles whose features have been recorded.
pub type Finish<'a> = dyn FnMut(&mut Recording<'_>, &[Tile], &[Plane]) -> Result<()> + 'a;

impl Recording<'_> {
    pub fn read_features(
        &mut self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        sink: impl Fn(&Tile, FeatureMap<'_>),
    ) -> Result<()> {
        let lines = plan.features.lines();
        self.for_each_batch(
            pixels,
            plan.features,
            self.tiles(plan),
            &mut |recording, tiles, maps| {
                recording.read(
                    Slot::Results,
                    maps.iter().map(|map| map.size.area() * lines).sum(),
                    |all| {
                        for (tile, map) in tiles.iter().zip(maps) {
                            let shape = (map.size.height, lines, 4 * map.size.width);
                            sink(
                                tile,
                                FeatureMap::from_shape(
                                    shape,
                                    bytemuck::cast_slice(&all[map.offset..]),
                                )
                                .expect("the words fill the shape"),
                            );
                        }
                    },
                )
            },
        )
    }

    pub fn tiles(&self, plan: &ScanPlan<'_>) -> Vec<Tile> {
        let (window, depth) = (plan.features.window, words_to_a_pixel(plan.features));
        let side = (self.gpu.capacity / depth).isqrt();
        let largest = self.largest_piece(Size::square(side), depth);
        plan.tiles(plan.features.windows_in(largest.zip(window, usize::max)))
    }

    pub fn for_each_batch(
        &mut self,
        pixels: ArrayView3<'_, u8>,
        features: &Features,
        tiles: Vec<Tile>,
        finish: &mut Finish<'_>,
    ) -> Result<()> {
        let Some(deepest) = tiles.iter().map(|tile| tile.level.octave).max() else { return Ok(()) };
        if !self.holds_octaves(size_of_array(&pixels), deepest) {
            return self.for_each_crop(pixels, features, tiles, finish);
        }
        let image = self.uploaded(Slot::Octaves, pixels)?;
        self.for_each_batch_of(image, features, &tiles, finish)
    }

    pub fn holds_octaves(&self, image: Size, deepest: usize) -> bool {
        let sizes = std::iter::successors(Some(image), |&size| Some(Level::half(size).size));
        sizes.take(deepest + 1).map(Size::area).sum::<usize>() <= self.gpu.capacity
    }

    /// The same for an image that is in the buffer of octaves.
    pub fn for_each_batch_of(
        &mut self,
        image: Plane,
        features: &Features,
        mut rest: &[Tile],
        finish: &mut Finish<'_>,
    ) -> Result<()> {
        let deepest = rest.iter().map(|tile| tile.level.octave).max();
        let octaves = self.octaves(image, deepest.unwrap_or(0));
        while !rest.is_empty() {
            let mut room = self.gpu.capacity;
            let fitting = rest.iter().take(MAX_TASKS).map_while(|tile| {
                room.checked_sub(words_of(tile.level, features)).map(|left| room = left)
            });
            let batch =
                rest.split_off(..fitting.count().max(1)).expect("the batch is part of the rest");
            let maps = self.features(&octaves, batch, features);
            finish(self, batch, &maps)?;
        }
        Ok(())
    }

    /// For an image that no buffer holds: each tile of its first octave goes up with only the pixels
    /// under it, and the other tiles start again from the halved image.
    fn for_each_crop(
        &mut self,
        pixels: ArrayView3<'_, u8>,
        features: &Features,
        tiles: Vec<Tile>,
        finish: &mut Finish<'_>,
    ) -> Result<()> {
        let (first, mut deeper): (Vec<Tile>, Vec<Tile>) =
            tiles.into_iter().partition(|tile| tile.level.octave == 0);
        for tile in first {
            let (crop, level) = tile.level.crop(pixels);
            let image = self.uploaded(Slot::Octaves, crop)?;
            self.for_each_batch_of(image, features, &[Tile { level, ..tile }], finish)?;
        }
        if deeper.is_empty() {
            return Ok(());
        }
        let level = Level::half(size_of_array(&pixels));
        let mut half = limits::zeros(level.size, 3)?;
        self.read_layers(
            Source::Image { pixels: pixels.reborrow(), level, layers: &Layer::RGB },
            half.view_mut(),
        )?;
        deeper.iter_mut().for_each(|tile| tile.level.octave -= 1);
        self.for_each_batch(half.view(), features, deeper, finish)
    }

    fn features(&mut self, octaves: &[Plane], tiles: &[Tile], features: &Features) -> Vec<Plane> {
        let (mut levels, mut maps) = (Vec::new(), Vec::new());
        for &Tile { level, .. } in tiles {
            let cells = level.size.map(|side| side / CELL);
            let input = self.plane(Slot::Sums, cells, cell_words(features)[1]);
            let output = self.plane(Slot::Results, map_words(level, features), features.lines());
            levels.push((level, input));
            maps.push(Task { size: features.patches_in(level.size), ..Task::new(input, output) });
        }
        let sums = self.resized(octaves, levels, &features.layers);
        let [cell_sums, finish] = Kernel::features(features);
        self.dispatch(cell_sums, [Slot::Pixels, Slot::Sums], &sums);
        self.dispatch(finish, [Slot::Sums, Slot::Results], &maps);
        maps.iter().map(|task| task.output).collect()
    }
}

/// The words along a line of a level's features, and their rows.
fn map_words(level: Level, features: &Features) -> Size {
    let patches = features.patches_in(level.size);
    Size::new(features.line_words(patches.width.next_multiple_of(PATCH_RUN)), patches.height)
}

/// What a level takes in the fullest buffer.
fn words_of(level: Level, features: &Features) -> usize {
    (level.with_halo().size.area())
        .max(level.size.area() / (CELL * CELL) * cell_words(features)[1])
        .max(map_words(level, features).area() * features.lines())
}

/// About the same for one pixel, with room for the rounding of lines.
fn words_to_a_pixel(features: &Features) -> usize {
    let line_words = features.lines() * features.line_words(4) / 2;
    cell_words(features)[1].max(line_words).div_ceil(CELL * CELL)
}
