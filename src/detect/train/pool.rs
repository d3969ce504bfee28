//! The tests that a tree may choose from: a byte of the window, or its difference from another of its plane.

use fastrand::Rng;
use ndarray::Array3;

use crate::Importance;
use crate::learn::boost::Grown;
use crate::learn::trees::Candidate;
use crate::plan::{CELL, Features, LEAVES, Place, Tree};

/// The shares of the candidates that are Brownian entries, and that are one byte alone.
const ENTRY_SHARE: f64 = 0.35;
const SINGLE_SHARE: f64 = 0.3;

pub struct Pool<'a> {
    features: &'a Features,
    /// By their numbers in a table, where 0 is zero.
    places: Vec<Place>,
    /// The number at each `(plane, row, column)`.
    numbers: Array3<u32>,
    first_entry: usize,
}

impl<'a> Pool<'a> {
    pub fn new(features: &'a Features) -> Self {
        let places = Vec::from_iter([Place::default()].into_iter().chain(features.places()));
        let positions = features.patches_in(features.window);
        let mut numbers = Array3::zeros((features.lines(), positions.height, positions.width));
        for (place, number) in places.iter().zip(0..) {
            numbers[[place.plane, place.row, place.column]] = number;
        }
        let first_entry = places.partition_point(|place| place.plane < features.first_entry());
        Self { features, places, numbers, first_entry }
    }

    /// The places that a sample has a byte for.
    pub fn places(&self) -> &[Place] {
        &self.places[1..]
    }

    pub fn draw(&self, count: usize, random: &mut Rng) -> Vec<Candidate> {
        let (_, rows, columns) = self.numbers.dim();
        let candidate = |_| {
            let is_entry = self.first_entry < self.places.len() && random.f64() < ENTRY_SHARE;
            let plus = if is_entry {
                random.usize(self.first_entry..self.places.len())
            } else {
                random.usize(1..self.first_entry)
            };
            if random.f64() < SINGLE_SHARE {
                return Candidate { plus: plus as u32, minus: 0 };
            }
            let (Place { row, plane, column }, step) =
                (self.places[plus], if is_entry { self.features.stride / CELL } else { 1 });
            let kind = random.f64();
            let mut moved = |at: usize, side: usize, reach: usize| {
                random.usize(
                    at.saturating_sub(reach * step) / step
                        ..=(at + reach * step).min(side - 1) / step,
                ) * step
            };
            // Neighbours give edges and bars. Far places on one row tell an object's symmetry, and its inside from its sides.
            let (row, column) = match kind {
                ..0.6 => (moved(row, rows, 2), moved(column, columns, 2)),
                ..0.7 => (row, columns - 1 - column),
                ..0.9 => (row, moved(column, columns, columns)),
                _ => (moved(row, rows, rows), moved(column, columns, columns)),
            };
            let minus = self.numbers[[plane, row, column]];
            Candidate { plus: plus as u32, minus: if minus == plus as u32 { 0 } else { minus } }
        };
        (0..count).map(candidate).collect()
    }

    pub fn tree(&self, grown: &Grown) -> Tree {
        let address = |number: u32| self.places[number as usize].address(self.features.lines());
        Tree {
            addresses: grown
                .splits
                .map(|split| [split.features.plus, split.features.minus].map(address)),
            thresholds: std::array::from_fn::<_, LEAVES, _>(|node| {
                grown.splits.get(node).map_or(0, |split| split.threshold)
            }),
            leaves: grown.leaves,
        }
    }

    pub fn importance(&self, trees: &[Grown]) -> Importance {
        let mut gains = vec![0.0; self.features.lines()];
        for split in trees.iter().flat_map(|tree| &tree.splits) {
            gains[self.places[split.features.plus as usize].plane] += f64::from(split.gain);
        }
        let (layers, (means, entries)) =
            (&self.features.layers, gains.split_at(self.features.first_entry()));
        let means = Vec::from_iter(
            (1..=layers.len()).map(|plane| means[plane..].iter().step_by(layers.len()).sum()),
        );
        Importance::new(layers.iter().map(ToString::to_string).collect(), &means, entries)
    }
}
