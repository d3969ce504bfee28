//! Crops as the vectors that a linear classifier sees.

use ndarray::Array2;

use super::Crops;
use super::recipe::{Recipe, Source};
use crate::crops::Reader;
use crate::error::require;
use crate::io::model_file::{Format, Tensor, Tensors};
use crate::io::{Contents, SampleRanges};
use crate::learn::standardise::{DEVIATION, Standardiser};
use crate::{Engine, Error, Observer, Result, limits};

const FORMAT: Format = Format { kind: "feature map", version: 1 };

/// A [`Model`](super::Model) without its SVMs, for a classifier of your own.
/// [`Trainer::features`](super::Trainer::features) fits one.
#[derive(Clone, Debug)]
pub struct Features {
    pub(super) recipe: Recipe,
    pub(super) standardiser: Standardiser,
}

impl Features {
    /// The values of a crop's vector.
    pub fn dimensions(&self) -> usize {
        self.standardiser.means.len()
    }

    /// Returns the ranges that map 16-bit and float images to 8 bits, unless [`Crops::sample_range`] sets one.
    pub fn sample_ranges(&self) -> SampleRanges {
        self.recipe.get_sample_ranges()
    }

    /// A row for each crop. Over the crops that it was fitted to, each column has a mean of 0 and a
    /// deviation of about 1. A crop that cannot be read goes to the observer, and fails the call.
    pub fn of(
        &self,
        engine: &Engine,
        crops: &Crops,
        observer: &mut dyn Observer,
    ) -> Result<Array2<f32>> {
        let (mut vectors, mut done) = (limits::table(crops.len(), self.dimensions())?, 0);
        self.read(
            &mut self.recipe.create_reader(engine, crops, observer),
            "describing",
            &Vec::from_iter(0..crops.len()),
            |index, values| {
                done += 1;
                for (out, value) in vectors.row_mut(index).into_iter().zip(values) {
                    *out = f32::from(value) / DEVIATION;
                }
            },
        )?;
        match crops.len() - done {
            0 => Ok(vectors),
            missing => Err(Error::Invalid(format!("{missing} of the crops cannot be described"))),
        }
    }

    /// Hands `take` the index and the vector of each of these crops that can be read.
    pub(super) fn read(
        &self,
        reader: &mut Reader<'_>,
        phase: &str,
        indices: &[usize],
        take: impl FnMut(usize, Vec<i16>),
    ) -> Result<()> {
        let engine = reader.engine;
        reader.read(
            phase,
            (indices, self.recipe.batch()),
            |crop| self.recipe.prepare(crop),
            |crops| self.standardised(engine, &crops),
            take,
        )
    }

    /// Of prepared crops.
    pub(super) fn standardised(
        &self,
        engine: &Engine,
        crops: &[Contents],
    ) -> Result<Vec<Vec<i16>>> {
        let features = self.recipe.features(engine, crops)?;
        let rows = features.as_slice().expect("the layout is standard");
        Ok(rows.chunks_exact(features.ncols()).map(|row| self.standardiser.convert(row)).collect())
    }

    /// The content of a file like a model's.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.encode(&self.recipe, self.tensors())
    }

    /// Undoes [`Features::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (recipe, tensors) = FORMAT.decode(bytes)?;
        Self::from_tensors(recipe, &tensors)
    }

    pub(super) fn tensors(&self) -> Vec<Tensor<'_>> {
        let Standardiser { means, gains } = &self.standardiser;
        vec![
            Tensor::new("means", &[means.len()], means),
            Tensor::new("gains", &[gains.len()], gains),
        ]
    }

    pub(super) fn from_tensors(recipe: Recipe, tensors: &Tensors<'_>) -> Result<Self> {
        if let Source::Channels { scaling, .. } = &recipe.source {
            require!(
                matches!(scaling.layer_count(), 1 | 3),
                "layers are made from one channel or three"
            );
        }
        let get = |name| tensors.floats(name, &[recipe.len()?], f32::MAX);
        Ok(Self {
            standardiser: Standardiser { means: get("means")?, gains: get("gains")? },
            recipe,
        })
    }
}
