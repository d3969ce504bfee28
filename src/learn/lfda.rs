//! Local Fisher discriminant analysis (Sugiyama, ICML 2006), regularised as Zhang, Zhang and Si have it.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::dense;
use super::discriminant::{Pairs, Problem, scatter_of_all};
use crate::{Engine, Result};

/// The scatter within classes becomes (1 − β) of itself, plus β times its trace over the sample count.
const BETA: f64 = 0.05;
/// A sample's scale is its distance to this neighbour in its class, or to the furthest.
const NEIGHBOUR: usize = 7;
/// Up to this many samples, the axes are sought among all their sums.
const MOST_EXACT: usize = 1024;

/// Each axis's share of each sample.
pub fn axes(
    engine: &Engine,
    gram: MatRef<'_, f32>,
    classes: &[Range<usize>],
    most: usize,
) -> Result<Mat<f32>> {
    let all = Vec::from_iter(0..gram.nrows());
    let count = all.len() as f64;
    let square =
        |i: usize, j: usize| f64::from(gram[(i, i)] + gram[(j, j)] - 2.0 * gram[(i, j)]).max(0.0);
    let scale = |class: &Range<usize>, i: usize| {
        let mut squares = Vec::from_iter(class.clone().map(|j| square(i, j)));
        squares.sort_by(f64::total_cmp);
        squares[NEIGHBOUR.min(class.len() - 1)].sqrt()
    };
    let scales =
        Vec::from_iter(classes.iter().flat_map(|class| class.clone().map(|i| scale(class, i))));
    let affinity = |i: usize, j: usize| (-square(i, j) / (scales[i] * scales[j]).max(1e-30)).exp();

    let within = Pairs::new(classes, |class, i, j| affinity(i, j) / class.len() as f64)?;
    // What a pair of one class weighs less than a pair of two, between classes.
    let less = Pairs::new(classes, |class, i, j| {
        (1.0 - affinity(i, j)) / count + affinity(i, j) / class.len() as f64
    })?;
    let between = |samples: MatRef<'_, f32>| {
        scatter_of_all(samples, &all) * faer::Scale(count.recip()) - less.scatter(samples)
    };
    let each = Vec::from_iter(all.iter().map(|&sample| sample..sample + 1));
    let groups = if all.len() <= MOST_EXACT { &each } else { classes };
    let ridge = BETA / (1.0 - BETA) / count;
    let (_, axes) =
        Problem { gram, groups, within: &within, ridge, between: &between }.solve(engine, most)?;
    Ok(dense::narrowed(dense::scaled(axes.as_ref(), |_| within.total.sqrt()).as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_on_both_sides_of_another_is_told_from_it() {
        // Their means agree, so plain Fisher analysis sees nothing along the first feature.
        let mut random = fastrand::Rng::with_seed(1);
        let samples = Mat::from_fn(2, 80, |feature, sample| match feature {
            0 => [-3.0, 3.0, 0.0, 0.0][sample / 20] + random.f32() - 0.5,
            _ => 6.0 * random.f32() + (sample / 40) as f32,
        });
        let engine = Engine::new(crate::Backend::Cpu).unwrap();
        let gram = dense::gram(&engine, samples.as_ref()).unwrap();
        let axis = &samples * axes(&engine, gram.as_ref(), &[0..40, 40..80], 1).unwrap();
        assert!(axis[(0, 0)].abs() > 5.0 * axis[(1, 0)].abs(), "{axis:?}");
    }
}
