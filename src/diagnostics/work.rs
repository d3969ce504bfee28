//! The bytes and operations that each stage of a job cannot do without.

use super::Stage;
use crate::descriptor::triangle_len;
use crate::plan::{CELL, ScanPlan, Scorer};
use crate::{Layer, Size};

/// Operations for each pixel, counted from the formulas: for all the gradient layers together, for
/// any other layer on average, and for three channels of bilinear interpolation.
const GRADIENTS: usize = 90;
const OTHER_LAYER: usize = 7;
const INTERPOLATION: usize = 24;
/// For an entry of a matrix: its patch's sum, its row sums, centring, its square, and scaling.
const ENTRY: usize = 12;
/// For a node of a tree: a difference, a comparison and a step.
const NODE: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub stage: Stage,
    /// Read from and written to the host's memory, when the stages between stay in cache.
    pub host_bytes: usize,
    /// The same for a device's memory, through which each dispatch hands on to the next.
    pub device_bytes: usize,
    pub operations: usize,
    /// The bytes of the numbers that they are done on.
    pub width: usize,
}

fn work(
    stage: Stage,
    [host_bytes, device_bytes]: [usize; 2],
    operations: usize,
    width: usize,
) -> Work {
    Work { stage, host_bytes, device_bytes, operations, width }
}

fn layer_operations(layers: &[Layer]) -> usize {
    let others = layers.iter().filter(|&&layer| !layer.is_gradient() && layer != Layer::Zero);
    OTHER_LAYER * others.count()
        + GRADIENTS * usize::from(layers.iter().any(|layer| layer.is_gradient()))
}

/// From an RGB image to its stored layers.
pub fn of_layers(image: Size, layers: &[Layer]) -> Vec<Work> {
    let pixels = image.area();
    vec![
        work(Stage::Unpack, [3 * pixels, 7 * pixels], 3 * pixels, 1),
        work(Stage::Resize, [0, 8 * pixels], 3 * pixels, 1),
        work(Stage::Layers, [0, (4 + layers.len()) * pixels], layer_operations(layers) * pixels, 2),
    ]
}

pub fn of_given(image: Size, layers: usize) -> Vec<Work> {
    vec![work(
        Stage::Unpack,
        [layers * image.area(), 2 * layers * image.area()],
        layers * image.area(),
        1,
    )]
}

/// From layers to integral images at square cells, and on to so many patches' matrices if any.
pub fn of_sums(image: Size, layers: usize, cell: usize, patches: usize) -> Vec<Work> {
    let (channels, pixels) = (triangle_len(layers), image.area());
    let (corners, entries) = (channels * pixels / (cell * cell), channels * patches);
    let (cells, kept) = if patches == 0 { (0, 4 * corners) } else { (4 * corners, 0) };
    vec![
        work(Stage::PairSums, [0, layers * pixels + cells], 2 * channels * pixels, 1),
        work(Stage::Integral, [kept, kept + 2 * cells], 2 * corners, 4),
        work(Stage::Matrices, [4 * entries, cells + 4 * entries], ENTRY * entries, 4),
    ]
}

/// A cascade is counted up to its first gate, which every window reaches.
pub fn of_scan(image: Size, plan: &ScanPlan<'_>, scorer: &Scorer) -> Vec<Work> {
    let (features, layers) = (plan.features, plan.features.layers.len());
    let total = |each: &dyn Fn(Size) -> Size| -> usize {
        plan.levels.iter().map(|level| each(level.size).area()).sum()
    };
    let (pixels, patches) = (total(&|level| level), total(&|level| features.patches_in(level)));
    let channels = layers + features.entries() - features.paired();
    let (cells, maps) = (
        2 * channels * pixels / (CELL * CELL),
        features.lines() * features.line_words(4) * patches,
    );
    let window = match scorer {
        Scorer::Linear(weights) => 2 * weights.pairs.len(),
        Scorer::Boosted(cascade) => NODE * crate::plan::DEPTH * cascade.stage(0).0.len(),
    };
    vec![
        work(Stage::Unpack, [6 * image.area(), 7 * image.area()], 3 * image.area(), 1),
        work(Stage::Resize, [0, 4 * (image.area() + pixels)], INTERPOLATION * pixels, 2),
        work(Stage::Layers, [0, 4 * pixels], layer_operations(&features.layers) * pixels, 2),
        work(Stage::PairSums, [0, cells], 2 * channels * pixels, 1),
        work(
            Stage::Features,
            [0, cells + maps],
            (ENTRY * features.entries() + 4 * layers) * patches,
            4,
        ),
        work(Stage::of(scorer), [0, maps], window * total(&|level| features.windows_in(level)), 1),
    ]
}
