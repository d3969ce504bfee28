//! Boosting: Gentle AdaBoost (Friedman, Hastie and Tibshirani, 2000) for classes, and least squares for numbers.

use fastrand::Rng;

use super::trees::{Candidate, PRIOR_WEIGHT, Pick, Split, Table};
use crate::plan::{LEAVES, NODES};
use crate::{Engine, Result};

/// A leaf of one class alone.
pub const FULL_LEAF: f64 = 127.0;
/// The samples that a tree's splits are chosen on. Its leaves are fitted to them all.
const DRAWS: usize = 4096;

pub struct Grown {
    pub splits: [Split; NODES],
    pub leaves: [i8; LEAVES],
}

/// Adds one tree after another to the sums of a table's samples.
pub struct Booster<'a> {
    engine: &'a Engine,
    table: &'a Table,
    sums: Vec<i32>,
}

impl<'a> Booster<'a> {
    pub fn new(engine: &'a Engine, table: &'a Table) -> Self {
        Self { engine, table, sums: vec![0; table.len()] }
    }

    /// A tree that tells the first `positives` samples from the rest. A full leaf counts for `rate` in the loss.
    pub fn classify(
        &mut self,
        positives: usize,
        rate: f64,
        candidates: &[Candidate],
        random: &mut Rng,
    ) -> Result<Grown> {
        let signs = Vec::from_iter(
            (0..self.sums.len()).map(|sample| if sample < positives { 1.0 } else { -1.0 }),
        );
        // Both classes start with the same weight.
        let head_start = ((self.sums.len() - positives) as f64 / positives as f64).ln() / 2.0;
        let mut weights = Vec::from_iter(
            signs
                .iter()
                .zip(&self.sums)
                .map(|(sign, &sum)| sign * (head_start - f64::from(sum) * rate / FULL_LEAF)),
        );
        let peak = weights.iter().fold(f64::MIN, |peak, &weight| weight.max(peak));
        weights.iter_mut().for_each(|weight| *weight = (*weight - peak).exp());
        self.add_tree(&weights, &signs, FULL_LEAF, candidates, random)
    }

    /// A tree that takes the sums a share `rate` of the way to their targets, which lie within ±10,000.
    pub fn regress(
        &mut self,
        targets: &[f64],
        rate: f64,
        candidates: &[Candidate],
        random: &mut Rng,
    ) -> Result<Grown> {
        let residuals = Vec::from_iter(
            targets.iter().zip(&self.sums).map(|(target, &sum)| target - f64::from(sum)),
        );
        self.add_tree(&vec![1.0; targets.len()], &residuals, rate, candidates, random)
    }

    fn add_tree(
        &mut self,
        weights: &[f64],
        targets: &[f64],
        gain: f64,
        candidates: &[Candidate],
        random: &mut Rng,
    ) -> Result<Grown> {
        // Draws at equal steps along the weights: a sample is picked about as often as it weighs.
        let step = weights.iter().sum::<f64>() / DRAWS.min(weights.len()) as f64;
        let (mut picks, mut passed) = (Vec::new(), random.f64());
        for ((weight, target), sample) in weights.iter().zip(targets).zip(0..) {
            passed += weight / step;
            if passed >= 1.0 {
                picks.push(Pick { sample, weight: passed as i32, target: target.round() as i32 });
                passed -= f64::from(passed as i32);
            }
        }
        let splits = self.table.grow(self.engine, &picks, candidates)?;

        let (reached, mut totals) =
            (self.table.leaves(&splits), [(0.0, step * f64::from(PRIOR_WEIGHT)); LEAVES]);
        for ((&leaf, weight), target) in reached.iter().zip(weights).zip(targets) {
            let (sum, whole) = &mut totals[usize::from(leaf)];
            (*sum, *whole) = (*sum + weight * target, *whole + weight);
        }
        let leaves = totals.map(|(sum, whole)| (gain * sum / whole).round() as i8);
        for (sum, leaf) in self.sums.iter_mut().zip(reached) {
            *sum += i32::from(leaves[usize::from(leaf)]);
        }
        Ok(Grown { splits, leaves })
    }
}
