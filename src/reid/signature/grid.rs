//! Bąk et al.'s grid signature with each of its five descriptors, and the denser grid of MRCG.

use std::array::from_fn;

use image::RgbImage;
use ndarray::{Array2, Array3, ArrayView3};

use super::histograms::Histogram;
use super::{Block, Layout, lighting};
use crate::descriptor::triangle_len;
use crate::reid::Method;
use crate::spd::Geometry;
use crate::spectrum::multiplicities;
use crate::{Descriptor, Engine, Filter, Grid, Input, Layer, LayerSet, Result, Size};

pub const SIZE: Size = Size::new(64, 192);
const PATCH: usize = 32;
const PATCHES: Size = half_overlapping(PATCH);
/// MRCG's.
const CELL: usize = 16;
pub const CELLS: Size = half_overlapping(CELL);
/// Those of the preset `reid`, of which the first two are x and y.
const LAYERS: usize = 11;
const MADE: usize = LAYERS - 2;
pub const MATRIX_LEN: usize = triangle_len(LAYERS);

const fn half_overlapping(patch: usize) -> Size {
    Size::new(2 * SIZE.width / patch - 1, 2 * SIZE.height / patch - 1)
}

pub fn layout(method: Method) -> Layout {
    const fn row(patches: Size, each: usize) -> [Block; 1] {
        [Block { len: patches.width * each, weight: 1.0 }]
    }
    let (strips, blocks) = match method {
        Method::Mrcg => (CELLS.height, &const { row(CELLS, MATRIX_LEN) }),
        Method::Colour => (PATCHES.height, &const { row(PATCHES, 3 * Histogram::Values.bins()) }),
        Method::Lbp => (PATCHES.height, &const { row(PATCHES, Histogram::Patterns.bins()) }),
        Method::Hog => (PATCHES.height, &const { row(PATCHES, Histogram::Directions.bins()) }),
        _ => (PATCHES.height, &const { row(PATCHES, MATRIX_LEN) }),
    };
    Layout { strips, blocks }
}

pub fn signatures(engine: &Engine, method: Method, pictures: &[RgbImage]) -> Result<Array2<f32>> {
    let of_luma = |filter| Layer::Filtered(crate::Channel::Luma, filter);
    let values = match method {
        Method::Colour => histograms(engine, pictures, Histogram::Values, &Layer::RGB)?,
        Method::Lbp => histograms(engine, pictures, Histogram::Patterns, &[of_luma(Filter::Lbp)])?,
        Method::Hog => histograms(
            engine,
            pictures,
            Histogram::Directions,
            &[Filter::Gradient, Filter::Angle].map(of_luma),
        )?,
        Method::Covariance => as_vectors(covariances(engine, pictures)?),
        Method::Mrcg => as_vectors(brownians(engine, pictures, CELL)?),
        _ => as_vectors(brownians(engine, pictures, PATCH)?),
    };
    Ok(Array2::from_shape_vec((pictures.len(), layout(method).len()), values)
        .expect("the lengths agree"))
}

/// Their roots, whose Euclidean distance is Hellinger's.
fn histograms(
    engine: &Engine,
    pictures: &[RgbImage],
    histogram: Histogram,
    layers: &[Layer],
) -> Result<Vec<f32>> {
    let (layers, mut values) = (
        engine.layers_batch(pictures.iter().map(|picture| Input::image(picture.into(), layers)))?,
        Vec::new(),
    );
    layers.outer_iter().for_each(|crop| histogram.cells(crop, PATCH / 2).patches(2, &mut values));
    Ok(values.into_iter().map(f32::sqrt).collect())
}

/// Triangles as vectors whose Euclidean distance is that of the whole matrices.
fn as_vectors(mut triangles: Array2<f32>) -> Vec<f32> {
    triangles *= &ndarray::Array1::from(multiplicities(MATRIX_LEN)).sqrt();
    triangles.into_raw_vec_and_offset().0
}

fn triangles(matrices: ndarray::Array4<f32>) -> Array2<f32> {
    let count = matrices.len() / MATRIX_LEN;
    matrices.into_shape_with_order((count, MATRIX_LEN)).expect("the lengths agree")
}

fn covariances(engine: &Engine, pictures: &[RgbImage]) -> Result<Array2<f32>> {
    let (layers, pictures): (LayerSet, _) =
        ("reid".parse()?, Vec::from_iter(pictures.iter().map(lighting::equalised)));
    let grid = Grid::new(PATCH, PATCH / 2).descriptor(Descriptor::Covariance);
    let matrices =
        engine.describe_batch(pictures.iter().map(|picture| layers.of(picture)), &grid)?;
    Geometry::new(engine).compute_tangent_features(&triangles(matrices))
}

fn brownians(engine: &Engine, pictures: &[RgbImage], patch: usize) -> Result<Array2<f32>> {
    let set: LayerSet = "reid".parse()?;
    let mut layers = engine
        .layers_batch(pictures.iter().map(|picture| Input::image(picture.into(), &set[2..])))?;
    // A direction is measured from the x axis either way, so that it has no seam.
    for [.., red, _, green, _, blue] in
        layers.as_slice_mut().expect("the layout is standard").as_chunks_mut::<MADE>().0
    {
        [red, green, blue]
            .into_iter()
            .for_each(|angle| *angle = (*angle).min(angle.wrapping_neg()));
    }
    let scaled = Vec::from_iter(layers.outer_iter().map(|crop| scaled_patches(crop, patch)));
    Ok(triangles(engine.describe_batch(&scaled, &Grid::new(patch, patch))?))
}

/// A crop's patches, laid out apart, each with its own x and y and with its layers centred and scaled.
///
/// The paper does not say how its layers are scaled, and a Brownian matrix depends on that above all.
fn scaled_patches(crop: ArrayView3<'_, u8>, patch: usize) -> Array3<u8> {
    /// What the deviations of the colours and of the gradients become. Directions keep theirs.
    const DEVIATIONS: [Option<f32>; MADE] =
        [Some(32.0), Some(32.0), Some(32.0), Some(16.0), None, Some(16.0), None, Some(16.0), None];
    /// Added to a deviation, so that noise on a flat patch stays small.
    const FLOOR: f32 = 4.0;
    let (patches, pixels) = (
        half_overlapping(patch),
        crop.to_slice().expect("the layout is standard").as_chunks::<MADE>().0,
    );
    let size = patches.map(|count| count * patch);
    let (mut out, position) =
        (vec![[0; LAYERS]; size.area()], |at: usize| (64 + (128 * at + 64) / patch) as u8);
    for place in patches.tiles(Size::square(1)) {
        let rows = (0..patch).map(|y| {
            &pixels[(place.y * patch / 2 + y) * SIZE.width + place.x * patch / 2..][..patch]
        });
        let mut sums = [[0u32; MADE]; 2];
        for pixel in rows.clone().flatten() {
            for (layer, value) in pixel.map(u32::from).into_iter().enumerate() {
                (sums[0][layer], sums[1][layer]) =
                    (sums[0][layer] + value, sums[1][layer] + value * value);
            }
        }
        let [means, squares] = sums.map(|sums| sums.map(|sum| sum as f32 / (patch * patch) as f32));
        let deviation = |k: usize| (squares[k] - means[k] * means[k]).max(0.0).sqrt();
        let gains: [f32; MADE] =
            from_fn(|k| DEVIATIONS[k].map_or(1.0, |wanted| wanted / (deviation(k) + FLOOR)));
        for (y, row) in rows.enumerate() {
            let out = &mut out[(place.y * patch + y) * size.width + place.x * patch..];
            for (x, (pixel, out)) in row.iter().zip(out).enumerate() {
                out[..2].copy_from_slice(&[position(x), position(y)]);
                (0..MADE).for_each(|k| {
                    out[2 + k] = ((f32::from(pixel[k]) - means[k]) * gains[k] + 128.5) as u8
                });
            }
        }
    }
    Array3::from_shape_vec((size.height, size.width, LAYERS), out.into_flattened())
        .expect("the lengths agree")
}
