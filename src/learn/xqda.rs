//! Cross-view quadratic discriminant analysis (Liao, Hu, Zhu and Li, CVPR 2015).

use std::collections::BTreeMap;
use std::ops::Range;

use faer::{Mat, MatRef};

use super::discriminant::{Pairs, Problem, scatter_of_all};
use super::{dense, pca};
use crate::{Engine, Result};

/// The share of its trace that is added to the diagonal of the covariance within classes.
const RIDGE: f64 = 3e-4;
/// The principal axes among which contrary ones are sought.
const COMPONENTS: usize = 16;

/// Compares pairs of one class with pairs of two, across views.
pub struct Xqda<'a> {
    classes: &'a [Range<usize>],
    /// The samples of each view.
    views: Vec<Vec<usize>>,
    /// Each weighs 1.
    matched: Pairs,
    /// A class weighs as much as it has samples, where its pairs would grow with their square.
    within: Pairs,
}

impl<'a> Xqda<'a> {
    /// A sample of no known view differs in view from every other, and so do those of a class that has one view.
    pub fn new(classes: &'a [Range<usize>], views: &[Option<usize>]) -> Result<Self> {
        let mut views = views.to_vec();
        for class in classes {
            if views[class.clone()].windows(2).all(|pair| pair[0] == pair[1]) {
                views[class.clone()].fill(None);
            }
        }
        let differ = |i: usize, j: usize| f64::from(views[i].is_none() || views[i] != views[j]);
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (sample, view) in views.iter().enumerate().filter(|(_, view)| view.is_some()) {
            members.entry(view).or_default().push(sample);
        }
        Ok(Self {
            classes,
            views: members.into_values().collect(),
            matched: Pairs::new(classes, |_, i, j| differ(i, j))?,
            within: Pairs::new(classes, |class, i, j| differ(i, j) / class.len() as f64)?,
        })
    }

    /// The covariance of the differences between samples of two classes and two views.
    fn unmatched(&self, samples: MatRef<'_, f32>) -> Mat<f64> {
        let all = Vec::from_iter(0..samples.ncols());
        let pairs = |members: &Vec<usize>| (members.len() * (members.len() - 1) / 2) as f64;
        let count = pairs(&all) - self.views.iter().map(pairs).sum::<f64>() - self.matched.total;
        let others = scatter_of_all(samples, &all) - self.matched.scatter(samples);
        self.views.iter().fold(others, |rest, view| rest - scatter_of_all(samples, view))
            * faer::Scale(count.max(1.0).recip())
    }

    /// Each axis's share of each sample. Squared distances along the axes are XQDA's.
    pub fn axes(&self, engine: &Engine, gram: MatRef<'_, f32>, most: usize) -> Result<Mat<f32>> {
        let between = |samples: MatRef<'_, f32>| self.unmatched(samples);
        let problem = Problem {
            gram,
            groups: self.classes,
            within: &self.within,
            ridge: RIDGE,
            between: &between,
        };
        let (ratios, axes) = problem.solve(engine, most)?;
        // Σ_I⁻¹ − Σ_E⁻¹ is diagonal here. Axes on which it is not positive tell nobody apart.
        let weights =
            Vec::from_iter(ratios.iter().map(|ratio| 1.0 - (self.within.total * ratio).recip()));
        let useful = weights.partition_point(|&weight| weight > 0.0).max(1);
        let gain = |axis: usize| (weights[axis].max(1e-3) * self.within.total).sqrt();
        Ok(dense::narrowed(dense::scaled(axes.subcols(0, useful), gain).as_ref()))
    }

    /// The same for the axes that XQDA leaves out, on which Σ_I⁻¹ − Σ_E⁻¹ is negative.
    ///
    /// If one camera sees from the front those whom the other sees from the side, then a like pose speaks
    /// against a match. Chance would give many such axes, so they are sought only among the principal ones.
    pub fn contrary_axes(&self, engine: &Engine, gram: MatRef<'_, f32>) -> Result<Mat<f32>> {
        let components = pca::shares(gram, COMPONENTS)?;
        let mut projected = dense::product(engine, components.transpose(), gram)?;
        for (view, row) in
            self.views.iter().flat_map(|view| (0..components.ncols()).map(move |row| (view, row)))
        {
            let mean = view.iter().map(|&sample| projected[(row, sample)]).sum::<f32>()
                / view.len() as f32;
            view.iter().for_each(|&sample| projected[(row, sample)] -= mean);
        }
        let within =
            self.within.scatter(projected.as_ref()) * faer::Scale(self.within.total.recip());
        let (ratios, axes) =
            dense::leading_ratios(&within, &self.unmatched(projected.as_ref()), COMPONENTS)?;
        // A ratio is 1 less the correlation between a class's views. Chance takes that to about −√2 of this.
        let chance = (COMPONENTS as f64 / self.classes.len() as f64).sqrt();
        let kept = ratios.partition_point(|&ratio| ratio > 1.0 + 1.5 * chance);
        let gain = |axis: usize| (2.0 - 2.0 / (ratios[axis] - 0.7 * chance)).sqrt();
        let axes = dense::scaled(axes.subcols(0, kept), gain);
        Ok(components * dense::narrowed(axes.as_ref()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_that_flips_between_the_views_is_contrary() {
        let (mut random, count) = (fastrand::Rng::with_seed(1), 400);
        let own = Mat::from_fn(3, count, |_, _| random.f32() - 0.5);
        // The first feature is a class's own, the second changes its sign, and the third is noise.
        let samples = Mat::from_fn(3, count, |i, j| {
            [own[(0, j / 2)], own[(1, j / 2)] * [1.0, -1.0][j % 2], own[(2, j)]][i]
        });
        let classes = Vec::from_iter((0..count).step_by(2).map(|first| first..first + 2));
        let xqda = Xqda::new(&classes, &[Some(0), Some(1)].repeat(count / 2)).unwrap();
        let engine = Engine::new(crate::Backend::Cpu).unwrap();
        let gram = dense::gram(&engine, samples.as_ref()).unwrap();
        let axes = &samples * xqda.contrary_axes(&engine, gram.as_ref()).unwrap();
        assert!(axes.ncols() == 1 && axes[(1, 0)].abs() > 0.97 * axes.norm_l2(), "{axes:?}");
    }

    #[test]
    fn distances_are_those_of_the_two_covariances() {
        // Classes differ most along the first feature, and each one's samples along the last.
        let (mut random, count) = (fastrand::Rng::with_seed(1), 120);
        let mut noise = |rows| Mat::from_fn(3, rows, |_, _| random.f32() - 0.5);
        let (centres, noise) = (noise(count / 2), noise(count));
        let samples = Mat::from_fn(3, count, |i, j| {
            centres[(i, j / 2)] * [4.0, 2.0, 3.0][i] + noise[(i, j)] * [0.5, 1.0, 2.0][i]
        });
        let covariance = |matched: bool| {
            let all =
                (0..count).step_by(2).flat_map(|a| (1..count).step_by(2).map(move |b| (a, b)));
            let pairs = Vec::from_iter(all.filter(|(a, b)| (a / 2 == b / 2) == matched));
            let steps = Mat::from_fn(3, pairs.len(), |i, j| {
                samples[(i, pairs[j].0)] - samples[(i, pairs[j].1)]
            });
            &steps * steps.transpose() * faer::Scale(1.0 / pairs.len() as f32)
        };
        let engine = Engine::new(crate::Backend::Cpu).unwrap();
        let [within, between] = [true, false].map(|matched| {
            let mut inverse = Mat::identity(3, 3);
            dense::solve(&engine, covariance(matched).as_ref(), inverse.as_mut()).unwrap();
            inverse
        });

        let classes = Vec::from_iter((0..count).step_by(2).map(|first| first..first + 2));
        let xqda = Xqda::new(&classes, &[Some(0), Some(1)].repeat(count / 2)).unwrap();
        let gram = dense::gram(&engine, samples.as_ref()).unwrap();
        let axes = &samples * xqda.axes(&engine, gram.as_ref(), 3).unwrap();
        let wanted = within - between;
        assert!((&axes * axes.transpose() - &wanted).norm_l2() < 0.02 * wanted.norm_l2());
    }
}
