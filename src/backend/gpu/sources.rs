//! The first stages of every job: from a frame's bytes to pixels or layers on the device.

use ndarray::{ArrayView3, Axis};

use super::kernel::{HALVINGS, Kernel, words};
use super::recording::Recording;
use super::task::{Plane, Task};
use super::workspace::Slot;
use crate::layers::HALO;
use crate::layers::formulas::LAB_TABLE;
use crate::plan::{Level, Source, size_of_array};
use crate::{Layer, Region, Result, Size};

/// Where a frame's bytes lie in the buffer of uploads.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub size: Size,
    pub channels: usize,
    /// The first channel of the first pixel.
    pub first: usize,
    /// From one pixel to the next, one row to the next, and one channel to the next.
    pub steps: [isize; 3],
}

/// The layers that a grid reads.
#[derive(Clone, Copy)]
pub enum Feed<'a> {
    Host(Source<'a>),
    /// From a level of an image that is in the buffer of octaves.
    Device {
        image: Plane,
        level: Level,
        layers: &'a [Layer],
    },
}

impl Feed<'_> {
    pub fn size(&self) -> Size {
        match self {
            Self::Host(source) => source.size(),
            Self::Device { level, .. } => level.size,
        }
    }

    pub fn layer_count(&self) -> usize {
        match self {
            Self::Host(source) => source.layer_count(),
            Self::Device { layers, .. } => layers.len(),
        }
    }

    pub fn part(self, area: Region) -> Self {
        match self {
            Self::Host(source) => Self::Host(source.part(area)),
            Self::Device { image, level, layers } => {
                Self::Device { image, level: level.part(area), layers }
            }
        }
    }
}

impl Recording<'_> {
    /// Leaves the layers at the start of their buffer.
    pub fn layers(&mut self, feed: Feed<'_>) -> Result<Plane> {
        let (image, level, layers) = match feed {
            Feed::Host(Source::Layers(layers)) => return self.uploaded(Slot::Layers, layers),
            Feed::Host(Source::Image { pixels, level, layers }) => {
                (self.uploaded(Slot::Octaves, pixels)?, level, layers)
            }
            Feed::Device { image, level, layers } => (image, level, layers),
        };
        let output = self.plane(Slot::Layers, level.size, words(layers.len()));
        let tasks = self.resized(&[image], [(level, output)], layers);
        self.dispatch(Kernel::Layers(layers.to_vec()), [Slot::Pixels, Slot::Layers], &tasks);
        Ok(output)
    }

    /// Halves the last plane in the buffer of octaves, down to the octave `deepest`.
    pub fn octaves(&mut self, image: Plane, deepest: usize) -> Vec<Plane> {
        let mut octaves = vec![image];
        for larger in 0..deepest {
            octaves.push(self.plane(Slot::Octaves, Level::half(octaves[larger].size).size, 1));
        }
        for larger in (0..deepest).step_by(HALVINGS) {
            let task = Task::new(octaves[larger], octaves[larger + 1]);
            let args = [deepest - larger, 0, 0, 0];
            self.dispatch(Kernel::Octaves, [Slot::Table, Slot::Octaves], &[Task { args, ..task }]);
        }
        octaves
    }

    /// Resizes any number of levels in one dispatch. Returns the tasks that take the layers of each to its output.
    pub fn resized(
        &mut self,
        octaves: &[Plane],
        levels: impl IntoIterator<Item = (Level, Plane)>,
        layers: &[Layer],
    ) -> Vec<Task> {
        let wants_lab = layers.iter().any(|layer| layer.is_lab());
        let lab_table = if wants_lab { self.table(LAB_TABLE.iter().copied()) } else { 0 };
        let (mut resizes, mut tasks) = (Vec::new(), Vec::new());
        for (level, output) in levels {
            let padded = level.with_halo();
            let input = self.plane(Slot::Pixels, padded.size, 1);
            resizes.push(Task::resize(octaves[level.octave], &padded, input));
            tasks.push(Task { input, output, size: level.size, args: [lab_table, 0, 0, 0] });
        }
        self.dispatch(Kernel::Resize, [Slot::Octaves, Slot::Pixels], &resizes);
        tasks
    }

    /// Uploads an array to the start of a buffer, in whole words.
    pub fn uploaded(&mut self, slot: Slot, mut array: ArrayView3<'_, u8>) -> Result<Plane> {
        let (size, channels, step) =
            (size_of_array(&array), array.dim().2, array.stride_of(Axis(2)));
        if channels % 4 == 0 && step > 0 {
            let plane = self.plane(slot, size, words(channels));
            return self.upload(slot, array).map(|()| plane);
        }
        // BGR and grey go up as they lie.
        match step {
            ..0 => array.invert_axis(Axis(2)),
            0 => array.collapse_axis(Axis(2), 0),
            _ => {}
        }
        self.upload(Slot::Upload, array)?;
        let (pixel, first) = (array.dim().2 as isize, if step < 0 { channels - 1 } else { 0 });
        let steps = [pixel, pixel * size.width as isize, step.signum()];
        Ok(self.unpacked(slot, Packing { size, channels, first, steps }))
    }

    pub fn unpacked(&mut self, slot: Slot, packing: Packing) -> Plane {
        let Packing { size, channels, first, steps: [pixel, row, channel] } = packing;
        let task = Task {
            input: Plane { size, offset: first },
            output: self.plane(slot, size, words(channels)),
            size: Size::new(size.width * words(channels), size.height),
            args: [channels, pixel as usize, row as usize, channel as usize],
        };
        self.dispatch(Kernel::Unpack, [Slot::Upload, slot], &[task]);
        task.output
    }

    /// The largest piece of a level that fits the buffers, when a pixel takes `depth` words in the fullest of them.
    pub fn largest_piece(&self, level: Size, depth: usize) -> Size {
        // The octave under a level has up to four times its pixels. The rest is for rounding.
        let (pixels, margin) = (self.gpu.capacity / depth.max(5), 2 * HALO + 4);
        // A short side of 256 leaves room for the longest cell; 8,192 keeps positions within 32 bits.
        let width = level.width.min(8192).min(pixels / 256 - margin);
        Size::new(width, (pixels / (width + margin) - margin).min(8192))
    }
}
