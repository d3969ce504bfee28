//! The axes along which classes lie far apart and their own samples close together.
//!
//! LFDA and XQDA both maximise one weighted scatter of pairs over another. There are far more features
//! than samples, so this works on the samples' dot products, and an axis is a sum of samples.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::dense;
use crate::{Engine, Result};

/// The most directions among which the axes are sought.
const MOST_CANDIDATES: usize = 1024;

/// Weighted pairs within classes, as a matrix `R` for which `‖R z‖² = Σ weight(i, j) (zᵢ − zⱼ)²`.
/// It has a block for each class.
pub struct Pairs {
    blocks: Vec<(Range<usize>, Mat<f32>)>,
    /// The sum of the weights.
    pub total: f64,
}

impl Pairs {
    pub fn new(
        classes: &[Range<usize>],
        weight: impl Fn(&Range<usize>, usize, usize) -> f64,
    ) -> Result<Self> {
        let (mut blocks, mut total) = (Vec::new(), 0.0);
        for class in classes {
            let mut laplacian = Mat::zeros(class.len(), class.len());
            for (i, j) in crate::Term::AbsDiff.pairs(class.len()) {
                let weight = weight(class, class.start + i, class.start + j);
                (laplacian[(i, j)], laplacian[(j, i)]) = (-weight, -weight);
                laplacian[(i, i)] += weight;
                laplacian[(j, j)] += weight;
                total += weight;
            }
            let (values, vectors) = dense::leading(laplacian.as_ref(), class.len() - 1, 1e-9)?;
            let root = dense::scaled(vectors.as_ref(), |axis| values[axis].sqrt());
            blocks.push((class.clone(), dense::narrowed(root.transpose())));
        }
        Ok(Self { blocks, total })
    }

    fn rank(&self) -> usize {
        self.blocks.iter().map(|(_, root)| root.nrows()).sum()
    }

    /// Each class's samples, block and first row.
    fn placed(&self) -> impl Iterator<Item = (&Range<usize>, MatRef<'_, f32>, usize)> {
        self.blocks.iter().scan(0, |row, (class, root)| {
            Some((class, root.as_ref(), std::mem::replace(row, *row + root.nrows())))
        })
    }

    /// `matrix · Rᵀ`
    fn differences(&self, matrix: MatRef<'_, f32>) -> Mat<f32> {
        let mut out = Mat::zeros(matrix.nrows(), self.rank());
        for (class, root, row) in self.placed() {
            let (own, out) =
                (matrix.subcols(class.start, class.len()), out.subcols_mut(row, root.nrows()));
            matmul(out, Accum::Replace, own, root.transpose(), 1.0, Par::Seq);
        }
        out
    }

    /// The scatter of the pairs, for samples that are columns.
    pub fn scatter(&self, samples: MatRef<'_, f32>) -> Mat<f64> {
        let differences = dense::widened(self.differences(samples).as_ref());
        &differences * differences.transpose()
    }
}

/// The scatter of every pair among some of the columns.
pub fn scatter_of_all(samples: MatRef<'_, f32>, members: &[usize]) -> Mat<f64> {
    let (count, value) =
        (members.len() as f64, |i: usize, j: usize| f64::from(samples[(i, members[j])]));
    let mean = |i| (0..members.len()).map(|j| value(i, j)).sum::<f64>() / count;
    let means = Vec::from_iter((0..samples.nrows()).map(mean));
    let centred = Mat::from_fn(samples.nrows(), members.len(), |i, j| {
        (value(i, j) - means[i]) * count.sqrt()
    });
    &centred * centred.transpose()
}

pub struct Problem<'a> {
    /// The samples' dot products.
    pub gram: MatRef<'a, f32>,
    /// The axes are sought among these groups' means, each multiplied by the inverse of the scatter
    /// within classes. Where the other scatter is that of the classes' means, the best axes lie there.
    pub groups: &'a [Range<usize>],
    pub within: &'a Pairs,
    /// The share of its trace that is added to the diagonal of the scatter within classes.
    pub ridge: f64,
    /// The scatter to maximise, of samples that are columns.
    pub between: &'a dyn Fn(MatRef<'_, f32>) -> Mat<f64>,
}

impl Problem<'_> {
    /// Up to `most` axes by falling ratio of the scatters: those ratios, and each axis's share of each
    /// sample. The scatter within classes is 1 along each.
    pub fn solve(&self, engine: &Engine, most: usize) -> Result<(Vec<f64>, Mat<f64>)> {
        let (candidates, ridge) = self.candidates(engine)?;
        let projected = dense::product(engine, candidates.as_ref(), self.gram)?;
        let lengths = dense::product(engine, projected.as_ref(), candidates.transpose())?;
        let within = self.within.scatter(projected.as_ref())
            + dense::widened(lengths.as_ref()) * faer::Scale(f64::from(ridge));
        let (ratios, axes) =
            dense::leading_ratios(&(self.between)(projected.as_ref()), &within, most)?;
        if ratios.is_empty() {
            return Err(dense::unsolvable());
        }
        Ok((ratios, dense::widened(candidates.transpose()) * axes))
    }

    /// A row of shares for each candidate, by Woodbury's identity, and what was added to the diagonal.
    fn candidates(&self, engine: &Engine) -> Result<(Mat<f32>, f32)> {
        let (count, trace) =
            (self.gram.nrows(), |matrix: MatRef<'_, f32>| matrix.diagonal().column_vector().sum());
        let mut groups = self.groups.to_vec();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        groups.truncate(MOST_CANDIDATES);
        let mut means = Mat::from_fn(groups.len(), count, |group, sample| {
            let own = f32::from(groups[group].contains(&sample)) / groups[group].len() as f32;
            own - 1.0 / count as f32
        });

        let across = self.within.differences(self.gram);
        let mut inner = self.within.differences(across.transpose());
        // The second term is for classes whose samples are copies of each other.
        let ridge = self.ridge as f32 * trace(inner.as_ref()).max(1e-3 * trace(self.gram));
        (0..inner.nrows()).for_each(|i| inner[(i, i)] += ridge);
        let mut shares = dense::product(engine, across.transpose(), means.transpose())?;
        drop(across);
        dense::solve(engine, inner.as_ref(), shares.as_mut())?;
        for (class, root, row) in self.within.placed() {
            let (out, own) =
                (means.subcols_mut(class.start, class.len()), shares.subrows(row, root.nrows()));
            matmul(out, Accum::Add, own.transpose(), root, -1.0, Par::Seq);
        }
        Ok((means, ridge))
    }
}
