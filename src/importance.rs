//! Which layers a trained model leans on.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::descriptor::{triangle, triangle_len};
use crate::error::require;

/// How a model's weight is shared among layers and pairs of layers. The shares add up to 1.
///
/// For a linear SVM a feature's weight is its squared coefficient, once features are standardised.
/// For trees it is the fall in the loss at the nodes that test it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Importance {
    layers: Vec<String>,
    /// What each layer has through its plain mean.
    means: Vec<f32>,
    /// The upper triangle of the matrix of the first layers, which may be fewer than all.
    entries: Vec<f32>,
}

impl Importance {
    /// From weights in any unit. `means` may be empty.
    pub(crate) fn new(layers: Vec<String>, means: &[f64], entries: &[f64]) -> Self {
        let total = means.iter().chain(entries).sum::<f64>().max(f64::MIN_POSITIVE);
        let [mut means, entries] = [means, entries]
            .map(|all| Vec::from_iter(all.iter().map(|weight| (weight / total) as f32)));
        means.resize(layers.len(), 0.0);
        Self { layers, means, entries }
    }

    /// The squares of standardised weights, added up over patches of `len` features each.
    pub(crate) fn squares_by_feature(weights: &[f32], len: usize) -> Vec<f64> {
        let squares = |feature: usize| {
            weights[feature..].iter().step_by(len).map(|&weight| f64::from(weight).powi(2)).sum()
        };
        (0..len).map(squares).collect()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let count = self.layers.len();
        require!(
            count <= crate::limits::MAX_LAYERS
                && self.means.len() == count
                && self.paired() <= count
                && triangle_len(self.paired()) == self.entries.len()
                && self.means.iter().chain(&self.entries).all(|share| (0.0..=1.0).contains(share)),
            "the layers' weights do not match the layers"
        );
        Ok(())
    }

    /// The layers' names.
    pub fn layers(&self) -> &[String] {
        &self.layers
    }

    /// The share of each layer's plain means, which only some models look at.
    pub fn means(&self) -> &[f32] {
        &self.means
    }

    /// The share of each entry of the descriptor, as a symmetric matrix. An entry off the diagonal
    /// is a pair of layers, and its whole share stands on both sides.
    pub fn pairs(&self) -> Array2<f32> {
        let mut pairs = Array2::zeros((self.paired(), self.paired()));
        for ((k, l), &share) in triangle(self.paired()).zip(&self.entries) {
            (pairs[[k, l]], pairs[[l, k]]) = (share, share);
        }
        pairs
    }

    /// Each layer's whole share: its means, its own entry, and half of each of its pairs.
    pub fn totals(&self) -> Array1<f32> {
        let (pairs, mut totals) = (self.pairs(), Array1::from(self.means.clone()));
        let halves = (pairs.sum_axis(Axis(0)) + pairs.diag()) / 2.0;
        totals.iter_mut().zip(halves).for_each(|(total, half)| *total += half);
        totals
    }

    fn paired(&self) -> usize {
        (2 * self.entries.len()).isqrt()
    }
}
