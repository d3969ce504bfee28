//! Signatures with their sightings, and ranking.

mod replacement;

use std::sync::OnceLock;

use ndarray::Array2;

use super::distances::Measure;
use super::model::Maker;
use super::repeats::Repeats;
use super::signer::Signer;
use super::{Model, Sighting, Sightings};
use crate::error::require;
use crate::learn::codes::Codes;
use crate::{Engine, Error, Observer, Result, limits, progress, spd};

/// The largest value of a signature. Squared distances then stay finite in 32 bits.
pub(super) const LARGEST_VALUE: f32 = 1e12;

/// Sightings with their signatures, all from one model. Queries are a gallery too.
#[derive(Clone, Debug)]
pub struct Gallery {
    pub(super) maker: Maker,
    pub(super) sightings: Vec<Sighting>,
    pub(super) codes: Codes,
    /// Worked out by the first ranking.
    measure: OnceLock<Measure>,
    /// The last one from before the gallery grew.
    earlier: Option<Measure>,
    repeats: Repeats,
}

/// An entry of a gallery, and how far it is from a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    /// Its place in [`Gallery::sightings`].
    pub index: usize,
    /// From 0 up. It compares only with others from the same model.
    pub distance: f32,
}

impl Gallery {
    /// An empty gallery for a model's signatures.
    pub fn new(model: &Model) -> Self {
        Self::of_parts(model.maker.clone(), Vec::new(), Codes::new(model.signature_len()))
    }

    pub(super) fn of_parts(maker: Maker, sightings: Vec<Sighting>, codes: Codes) -> Self {
        Self {
            maker,
            sightings,
            codes,
            measure: OnceLock::new(),
            earlier: None,
            repeats: Repeats::default(),
        }
    }

    /// Makes the signature of each sighting. A crop that cannot be read goes to the observer, and a
    /// sighting with no other is left out.
    pub fn of(
        engine: &Engine,
        model: &Model,
        sightings: &Sightings,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let (mut gallery, list) = (Self::new(model), &sightings.list);
        Signer::new(engine, model.method(), &sightings.crops, observer).means(
            list.iter().map(|(_, crops)| crops.clone()),
            &|rows| model.embed(engine, rows),
            |place, signature| gallery.push_checked(list[place].0.clone(), signature),
        )?;
        Ok(gallery)
    }

    /// Adds a sighting with a row of some [`Gallery::signatures`] from the same model.
    pub fn push(&mut self, sighting: Sighting, signature: &[f32]) -> Result<()> {
        let wanted = self.codes.width();
        require!(
            signature.len() == wanted,
            "the signature has {} values, and the gallery's have {wanted}",
            signature.len()
        );
        require!(
            signature.iter().all(|value| value.abs() <= LARGEST_VALUE),
            "the signature holds a value that is not finite, or is past {LARGEST_VALUE:e}"
        );
        self.push_checked(sighting, signature);
        Ok(())
    }

    pub(super) fn push_checked(&mut self, sighting: Sighting, signature: &[f32]) {
        self.will_grow();
        self.sightings.push(sighting);
        self.codes.push(signature);
    }

    fn will_grow(&mut self) {
        self.earlier = self.measure.take().or(self.earlier.take());
    }

    /// Adds another gallery's entries, but for those that are here already: with the same signature and
    /// camera, under the same name or another path to the same file. One from another model is refused.
    pub fn append(&mut self, more: &Self) -> Result<()> {
        self.check_same(more)?;
        let mut repeats = std::mem::take(&mut self.repeats);
        self.copy_from(more, repeats.lacking(self, more));
        self.repeats = repeats;
        Ok(())
    }

    fn copy_from(&mut self, other: &Self, indices: impl IntoIterator<Item = usize>) {
        for index in indices {
            self.will_grow();
            self.sightings.push(other.sightings[index].clone());
            self.codes.push_from(&other.codes, index);
        }
    }

    /// Keeps only the entries that `keep` is true of, in their order. This is how a person is forgotten.
    pub fn retain(&mut self, mut keep: impl FnMut(&Sighting) -> bool) {
        *self = self.subset((0..self.len()).filter(|&index| keep(&self.sightings[index])));
    }

    pub(super) fn subset(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut subset =
            Self::of_parts(self.maker.clone(), Vec::new(), Codes::new(self.codes.width()));
        subset.copy_from(self, indices);
        subset
    }

    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.sightings.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.sightings.is_empty()
    }

    /// What each entry is of.
    pub fn sightings(&self) -> &[Sighting] {
        &self.sightings
    }

    /// `(entries, values)`, as they are kept: in 255 steps of each row's own size.
    pub fn signatures(&self) -> Result<Array2<f32>> {
        let mut rows = limits::table(self.len(), self.codes.width())?;
        let values = (0..self.len()).flat_map(|index| self.codes.row(index));
        rows.iter_mut().zip(values).for_each(|(out, value)| *out = value);
        Ok(rows)
    }

    /// How many of a signature's last values count against a distance. With a trained model, the squared distance
    /// is the sum of the other values' squared differences less that of these, and at least 0.
    pub fn subtracted(&self) -> usize {
        self.maker.subtracted
    }

    /// The model that it was built with, if that was an untrained method. A trained one is not kept in a gallery.
    pub fn untrained_model(&self) -> Result<Model> {
        require!(
            self.maker.fingerprint.is_none(),
            "the gallery was built with {}, which its queries need too",
            self.maker
        );
        Model::untrained(self.maker.method)
    }

    /// Refuses any model but the one that it was built with, naming both.
    pub fn check_model(&self, model: &Model) -> Result<()> {
        self.check_same(&Self::new(model))
    }

    fn check_same(&self, other: &Self) -> Result<()> {
        self.maker.check_same(&other.maker)?;
        require!(
            (self.codes.width(), self.subtracted()) == (other.codes.width(), other.subtracted()),
            "the signatures differ in layout, so one is damaged"
        );
        Ok(())
    }

    /// The `top` entries nearest to each query, or all if there are fewer. Ties keep the gallery's order.
    ///
    /// A query's matches do not depend on the other queries. The table of distances is never held whole.
    pub fn rank(
        &self,
        engine: &Engine,
        queries: &Self,
        top: usize,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Vec<Match>>> {
        drop(limits::table::<[usize; 2]>(queries.len(), top.min(self.len()))?);
        let mut all = Vec::new();
        self.rank_each(engine, queries, top, |_, matches| {
            all.push(matches);
            progress::report(observer, "ranking", all.len(), queries.len())
        })?;
        Ok(all)
    }

    /// [`Gallery::rank`] for more matches than memory holds: `take` gets each query's place and matches, in order.
    pub fn rank_each<E: From<Error>>(
        &self,
        engine: &Engine,
        queries: &Self,
        top: usize,
        mut take: impl FnMut(usize, Vec<Match>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.check_same(queries)?;
        let nearest = |_, distances: &[f32]| {
            let found = spd::smallest(distances.into(), top.min(self.len())).into_iter();
            found.map(|(bits, index)| Match { index, distance: f32::from_bits(bits) }).collect()
        };
        // It is worked out with no lock held, which the child of a fork would wait on for ever.
        if self.measure.get().is_none() {
            drop(self.measure.set(Measure::new(engine, [self, self], self.earlier.as_ref())?));
        }
        let measure = self.measure.get().expect("it is set");
        measure.for_each_row(engine, [queries, self], nearest, &mut take)
    }
}
