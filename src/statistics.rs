//! Sample distance covariance and distance correlation (Székely, Rizzo and Bakirov, 2007).

use fearless_simd::dispatch;
use ndarray::{Array1, Array2, ArrayView, ArrayView1, AsArray, Axis, Dimension, s};
use num_traits::AsPrimitive;

use crate::error::require;
use crate::{Engine, Result, limits};

/// Independent partial sums, which fill a vector or two of any width.
const LANES: usize = 8;
/// The observations whose distances to all the others one task takes.
const CHUNK: usize = 64;

/// How much two samples depend on each other, in any way, linear or not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dependence {
    /// The distance covariance: the root of the mean product of the double-centred distances.
    pub covariance: f64,
    /// The distance correlation, from 0 to 1. It is 0 if either sample is constant.
    pub correlation: f64,
}

impl Engine {
    /// The dependence of two samples of any number type, with the same observations along their first axes.
    ///
    /// Further axes are an observation's dimensions, and may differ between the two. It runs on the
    /// host, in memory that grows with the number of observations. Time grows with its square, or as
    /// `n log n` if both samples are scalars.
    pub fn dependence<
        'a,
        'b,
        A: AsPrimitive<f64>,
        B: AsPrimitive<f64>,
        D: Dimension,
        E: Dimension,
    >(
        &self,
        x: impl AsArray<'a, A, D>,
        y: impl AsArray<'b, B, E>,
    ) -> Result<Dependence> {
        let (x, y) = (Sample::new(x.into(), "first")?, Sample::new(y.into(), "second")?);
        require!(x.count == y.count, "the samples have {} and {} observations", x.count, y.count);
        let sums = match (x.scalars(), y.scalars()) {
            (Some(x), Some(y)) => sorted_sums(x, y)?,
            _ => self.pairwise_sums(&x, &y)?,
        };

        // The mean of A·B, written with row sums so that no centred matrix is ever held.
        let n = x.count as f64;
        let mean_product = |a: &Array1<f64>, b: &Array1<f64>, products: f64| {
            ((products - 2.0 * a.dot(b) / n + a.sum() * b.sum() / (n * n)) / (n * n)).max(0.0)
        };
        let Sums { a, b, ab, aa, bb } = &sums;
        let (shared, spread) =
            (mean_product(a, b, *ab), (mean_product(a, a, *aa) * mean_product(b, b, *bb)).sqrt());
        Ok(Dependence {
            covariance: shared.sqrt() * x.scale.sqrt() * y.scale.sqrt(),
            correlation: if spread > 0.0 { (shared / spread).sqrt().min(1.0) } else { 0.0 },
        })
    }

    fn pairwise_sums(&self, x: &Sample, y: &Sample) -> Result<Sums> {
        let rows_from = |first: usize| {
            let [mut a, mut b] = [x, y].map(|sample| vec![0.0; sample.coordinates.ncols()]);
            let sums = |row: usize| {
                dispatch!(self.simd(), _ => {
                    x.distances(row, &mut a);
                    y.distances(row, &mut b);
                    row_sums(&a, &b)
                })
            };
            Ok(Vec::from_iter((first..x.count.min(first + CHUNK)).map(sums)))
        };
        let rows = self.map((0..x.count).step_by(CHUNK), rows_from)?.concat();
        let [a, b, ab, aa, bb] =
            std::array::from_fn(|sum| Array1::from_iter(rows.iter().map(|row| row[sum])));
        Ok(Sums { a, b, ab: ab.sum(), aa: aa.sum(), bb: bb.sum() })
    }
}

/// Of the two samples' distance matrices `a` and `b`: their rows' sums, and the totals of their products.
struct Sums {
    a: Array1<f64>,
    b: Array1<f64>,
    ab: f64,
    aa: f64,
    bb: f64,
}

/// Scalars need no pairs, as sorting tells the sign of every difference.
fn sorted_sums(x: ArrayView1<'_, f64>, y: ArrayView1<'_, f64>) -> Result<Sums> {
    let n = x.len();
    let x = center_values(x)?;
    let y = center_values(y)?;
    let (by_x, a) = sum_distances_in_order(&x)?;
    let (by_y, b) = sum_distances_in_order(&y)?;
    let mut y_ranks = limits::try_zeroed_vec(n)?;
    for (rank, &i) in by_y.iter().enumerate() {
        y_ranks[i] = rank;
    }

    // A Fenwick tree over y's ranks holds Σ1, Σx, Σy and Σxy of the observations with a smaller x.
    let mut tree = limits::try_zeroed_vec::<[f64; 4]>(n + 1)?;
    let mut all = [0.0; 4];
    let mut ab = 0.0;
    let add = |sums: &mut [f64; 4], more: [f64; 4]| {
        sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more)
    };
    for i in by_x {
        let (own, mut lower, mut node) = ([1.0, x[i], y[i], x[i] * y[i]], [0.0; 4], y_ranks[i]);
        while node > 0 {
            add(&mut lower, tree[node]);
            node &= node - 1;
        }
        let products =
            |[count, xs, ys, xys]: [f64; 4]| count * own[3] - xs * y[i] - ys * x[i] + xys;
        ab += 2.0 * (2.0 * products(lower) - products(all));
        add(&mut all, own);
        node = y_ranks[i] + 1;
        while node <= n {
            add(&mut tree[node], own);
            node += 1 << node.trailing_zeros();
        }
    }
    let [aa, bb] =
        [&x, &y].map(|values| 2.0 * (n as f64 * values.dot(values) - values.sum().powi(2)));
    Ok(Sums { a, b, ab, aa, bb })
}

fn center_values(values: ArrayView1<'_, f64>) -> Result<Array1<f64>> {
    let mean = values.sum() / values.len() as f64;
    let mut centered = Array1::from(limits::try_zeroed_vec(values.len())?);
    centered.zip_mut_with(&values, |out, value| *out = value - mean);
    Ok(centered)
}

/// Returns the indices that sort `values`, and for each value the sum of its distances to all the others.
fn sum_distances_in_order(values: &Array1<f64>) -> Result<(Vec<usize>, Array1<f64>)> {
    let n = values.len();
    let mut order = limits::try_zeroed_vec(n)?;
    for (index, out) in order.iter_mut().enumerate() {
        *out = index;
    }
    order.sort_unstable_by(|&i, &j| values[i].total_cmp(&values[j]));
    let total = values.sum();
    let mut sums = Array1::from(limits::try_zeroed_vec(n)?);
    let mut sum_below = 0.0;
    for (rank, &i) in order.iter().enumerate() {
        sums[i] = values[i] * (2.0 * rank as f64 - n as f64) + total - 2.0 * sum_below;
        sum_below += values[i];
    }
    Ok((order, sums))
}

/// A sample moved to its first observation and scaled to at most 1, so that squares stay in range.
struct Sample {
    /// A row for each dimension, padded to whole lanes.
    coordinates: Array2<f64>,
    count: usize,
    scale: f64,
}

impl Sample {
    fn new<T: AsPrimitive<f64>, D: Dimension>(
        values: ArrayView<'_, T, D>,
        name: &str,
    ) -> Result<Self> {
        require!(values.ndim() > 0 && !values.is_empty(), "the {name} sample is empty");
        let count = values.len_of(Axis(0));
        let dimensions = values.len() / count;
        let mut coordinates = limits::table::<f64>(dimensions, count.next_multiple_of(LANES))?;
        let first = Vec::from_iter(values.iter().take(dimensions).map(|value| value.as_()));
        for (index, value) in values.iter().map(|value| value.as_()).enumerate() {
            let (observation, dimension) = (index / dimensions, index % dimensions);
            require!(
                (value - first[dimension]).is_finite(),
                "the {name} sample holds {value} at observation {observation}"
            );
            coordinates[[dimension, observation]] = value - first[dimension];
        }
        let scale = coordinates.fold(f64::MIN_POSITIVE, |scale, value| value.abs().max(scale));
        Ok(Self { coordinates: coordinates / scale, count, scale })
    }

    fn scalars(&self) -> Option<ArrayView1<'_, f64>> {
        (self.coordinates.nrows() == 1).then(|| self.coordinates.slice(s![0, ..self.count]))
    }

    /// The distances from one observation to all, and zeros after them.
    #[inline(always)]
    fn distances(&self, from: usize, out: &mut [f64]) {
        let mut dimensions =
            self.coordinates.as_slice().expect("the layout is standard").chunks_exact(out.len());
        let out = &mut out[..self.count];
        let first = dimensions.next().expect("there is a dimension");
        let (own, is_scalar) = (first[from], dimensions.len() == 0);
        for (out, other) in out.iter_mut().zip(first) {
            *out = if is_scalar { (other - own).abs() } else { (other - own).powi(2) };
        }
        for dimension in dimensions {
            let own = dimension[from];
            out.iter_mut().zip(dimension).for_each(|(out, other)| *out += (other - own).powi(2));
        }
        if !is_scalar {
            out.iter_mut().for_each(|out| *out = out.sqrt());
        }
    }
}

/// Σa, Σb, Σab, Σa² and Σb².
#[inline(always)]
fn row_sums(a: &[f64], b: &[f64]) -> [f64; 5] {
    let mut sums = [[0.0; LANES]; 5];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for (lane, (a, b)) in a.iter().zip(b).enumerate() {
            for (sum, term) in sums.iter_mut().zip([*a, *b, a * b, a * a, b * b]) {
                sum[lane] += term;
            }
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}
