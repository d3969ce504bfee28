//! Tangent planes, distances, means and curvature, against cases that have closed forms.

use brownian::ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, arr1, arr2, concatenate, s};
use brownian::spd::{Geometry, Metric, sectional_curvature};
use brownian::{Descriptor, Engine, Error, Grid, LayerSet};

use crate::support::{assert_mentions, cpu, noise, on_cpu_and_gpu, reference, street};

pub const METRICS: [Metric; 3] = [Metric::Euclidean, Metric::LogEuclidean, Metric::Geodesic];

fn triangle(matrix: &Array2<f64>) -> Array1<f32> {
    matrix.indexed_iter().filter(|((k, l), _)| k <= l).map(|(_, &entry)| entry as f32).collect()
}

fn list(matrices: &[Array2<f64>]) -> Array2<f32> {
    let rows = Vec::from_iter(matrices.iter().map(|matrix| triangle(matrix).insert_axis(Axis(0))));
    concatenate(Axis(0), &Vec::from_iter(rows.iter().map(|row| row.view()))).unwrap()
}

/// The matrix with these eigenvalues. Its eigenvectors depend only on how many they are.
fn with_eigenvalues(values: &Array1<f64>) -> Array2<f64> {
    let normal = Array2::from_shape_fn((values.len(), 1), |(k, _)| 1.0 + k as f64);
    let mirror = Array2::eye(values.len()) - normal.dot(&normal.t()) * (2.0 / normal.pow2().sum());
    mirror.dot(&Array2::from_diag(values)).dot(&mirror)
}

/// Well-conditioned covariances.
pub fn random_matrices(count: usize, side: usize, seed: u64) -> Array2<f32> {
    let patch = 4 + side.isqrt() * 2;
    let grid = Grid::new(patch, patch).descriptor(Descriptor::Covariance);
    cpu().describe(&noise(count * patch, patch, side, seed), &grid).unwrap().remove_axis(Axis(0))
}

#[track_caller]
pub fn assert_near(found: ArrayView2<'_, f32>, expected: ArrayView2<'_, f32>, tolerance: f32) {
    assert_eq!(found.dim(), expected.dim());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{found} is not {expected}"
        );
    }
}

fn commuting_matrices_have_their_closed_forms(engine: &Engine) {
    let (geometry, mut random) = (Geometry::new(engine), fastrand::Rng::with_seed(0));
    // The last side is past what a GPU's workgroup holds.
    for (side, count) in [(1, 3), (2, 35), (11, 35), (23, 5), (61, 2)] {
        let logarithms = Vec::from_iter(
            (0..count).map(|_| Array1::from_shape_simple_fn(side, || 4.0 * random.f64())),
        );
        let of = |map: fn(f64) -> f64| {
            list(&Vec::from_iter(
                logarithms.iter().map(|values| with_eigenvalues(&values.mapv(map))),
            ))
        };
        let apart = |map: fn(f64) -> f64| {
            Array2::from_shape_fn((count, count), |(a, b)| {
                (logarithms[a].mapv(map) - logarithms[b].mapv(map)).pow2().sum().sqrt() as f32
            })
        };
        let matrices = of(f64::exp);
        assert_near(
            geometry.to_tangent(&matrices, None).unwrap().view(),
            of(|value| value).view(),
            2e-5,
        );
        for (metric, expected) in
            METRICS.into_iter().zip([apart(f64::exp), apart(|value| value), apart(|value| value)])
        {
            assert_near(
                geometry.distances(&matrices, &matrices, metric).unwrap().view(),
                expected.view(),
                2e-5,
            );
        }
        let mean = logarithms.iter().fold(Array1::<f64>::zeros(side), |sum, values| sum + values)
            / count as f64;
        let found = geometry.karcher_mean(&matrices).unwrap().insert_axis(Axis(0));
        assert_near(found.view(), list(&[with_eigenvalues(&mean.exp())]).view(), 2e-5);
    }
}

fn the_geodesic_distance_is_blind_to_mixing_the_layers(engine: &Engine) {
    let (a, b) = (arr2(&[[2.0, 1.0], [1.0, 3.0]]), arr2(&[[5.0, -1.0], [-1.0, 1.0]]));
    let mix = arr2(&[[30.0, 1.0], [-7.0, 2.0]]);
    let matrices =
        list(&[a.clone(), b.clone(), mix.dot(&a).dot(&mix.t()), mix.dot(&b).dot(&mix.t())]);
    let found = Geometry::new(engine).distances(&matrices, &matrices, Metric::Geodesic).unwrap();
    // The roots of det(B − λA) = 5λ² − 19λ + 4.
    let [small, large] = [-1.0, 1.0].map(|sign| ((19.0 + sign * 281f32.sqrt()) / 10.0).ln());
    for pair in [[0, 1], [1, 0], [2, 3], [3, 2]] {
        assert!((found[pair] - small.hypot(large)).abs() < 1e-4, "{found}");
    }
}

fn singular_matrices_are_finite_and_at_zero_from_themselves(engine: &Engine) {
    let (image, layers) = (street(160, 120), "reid".parse::<LayerSet>().unwrap());
    for descriptor in Descriptor::ALL {
        let grid =
            cpu().describe(layers.of(&image), &Grid::new(8, 16).descriptor(descriptor)).unwrap();
        let mut matrices = grid.into_shape_with_order((80, 66)).unwrap();
        matrices.row_mut(0).fill(0.0);
        matrices.row_mut(1).fill(1.0);
        for metric in METRICS {
            let [found, expected] = [engine, &reference()].map(|engine| {
                Geometry::new(engine).distances(&matrices, &matrices, metric).unwrap()
            });
            assert!(found.diag().iter().all(|&distance| distance == 0.0), "{metric:?}");
            assert_near(found.view(), expected.view(), 1e-4);
        }
        assert!(
            Geometry::new(engine)
                .karcher_mean(&matrices)
                .unwrap()
                .iter()
                .all(|entry| entry.is_finite())
        );
    }
}

/// Each entry is a possible correlation, and together they are not: one eigenvalue is 2 − n.
fn an_indefinite_matrix_has_its_eigenvalue_raised_to_the_floor(engine: &Engine) {
    for side in [3, 4, 11] {
        let matrix = list(&[Array2::eye(side) * 2.0 - 1.0]);
        let expected = Array2::eye(side) * 2f64.ln() + 1e-6f64.ln() / side as f64;
        let found = Geometry::new(engine).to_tangent(&matrix, None).unwrap();
        assert_near(found.view(), list(&[expected]).view(), 1e-4);
    }
}

fn short_and_extreme_distances_keep_their_digits(engine: &Engine) {
    let geometry = Geometry::new(engine);
    let ratio = |a: [f32; 3], b: [f32; 3], metric, expected: f32| {
        let found = geometry.distances(&arr2(&[a]), &arr2(&[b]), metric).unwrap()[[0, 0]];
        assert!((found / expected - 1.0).abs() < 1e-4, "{metric:?}: {found} is not {expected}");
    };
    let (step, root_two) = (2f32.powi(-18), 2f32.sqrt());
    ratio(
        [2.0, 1.0, 4.0],
        [2.0, 1.0, 4.0].map(|entry| entry * (1.0 + step)),
        Metric::Geodesic,
        root_two * step,
    );
    ratio([0.0; 3], [0.0, 1e30, 0.0], Metric::Euclidean, root_two * 1e30);
    ratio([0.0; 3], [3e-30, 0.0, 4e-30], Metric::Euclidean, 5e-30);
    for metric in [Metric::LogEuclidean, Metric::Geodesic] {
        ratio([1e-10, 0.0, 1e-10], [1e38, 0.0, 1e38], metric, root_two * 48.0 * 10f32.ln());
        // A constant layer has a variance of 10⁻⁶, whatever the other layers have.
        ratio([0.0; 3], [1.0, 0.0, 0.0], metric, 6.0 * 10f32.ln());
    }
}

fn tangent_vectors_lead_back_and_are_as_long_as_the_geodesic(engine: &Engine) {
    let (geometry, matrices, points) =
        (Geometry::new(engine), random_matrices(70, 6, 0) / 5000.0, random_matrices(1, 6, 1));
    let identity = list(&[Array2::eye(6)]);
    for (at, point) in [(None, &identity), (Some(points.row(0)), &points)] {
        let vectors = geometry.to_tangent(&matrices, at).unwrap();
        assert_near(geometry.from_tangent(&vectors, at).unwrap().view(), matrices.view(), 1e-5);
        let lengths =
            geometry.distances(&Array2::zeros((1, 21)), &vectors, Metric::Euclidean).unwrap();
        assert_near(
            lengths.view(),
            geometry.distances(point, &matrices, Metric::Geodesic).unwrap().view(),
            1e-5,
        );
    }
}

fn the_nearest_come_in_order_and_ties_keep_theirs(engine: &Engine) {
    let (geometry, queries) = (Geometry::new(engine), random_matrices(5, 4, 0));
    let list = concatenate![Axis(0), random_matrices(90, 4, 1), queries, queries];
    for metric in METRICS {
        let (table, nearest) = (
            geometry.distances(&queries, &list, metric).unwrap(),
            geometry.nearest(&queries, &list, 7, metric).unwrap(),
        );
        for (query, row) in table.rows().into_iter().enumerate() {
            let mut order = Vec::from_iter(0..100);
            order.sort_by(|&a, &b| row[a].total_cmp(&row[b]));
            assert_eq!(order[..2], [90 + query, 95 + query]);
            assert_eq!(nearest.indices.row(query).to_vec(), order[..7]);
            assert_eq!(nearest.distances.row(query), row.select(Axis(0), &order[..7]));
        }
        assert_eq!(
            geometry.nearest(&queries, &list, usize::MAX, metric).unwrap().indices.dim(),
            (5, 100)
        );
        assert_eq!(
            geometry.nearest(&queries, list.slice(s![..0, ..]), 3, metric).unwrap().indices.dim(),
            (5, 0)
        );
        assert_eq!(
            geometry.distances(list.slice(s![..0, ..]), &list, metric).unwrap().dim(),
            (0, 100)
        );
    }
}

fn a_result_depends_on_neither_its_neighbours_nor_the_layout(engine: &Engine) {
    let (geometry, matrices) = (Geometry::new(engine), random_matrices(50, 12, 0));
    let fortran = matrices.t().as_standard_layout().into_owned().reversed_axes();
    let all = geometry.to_tangent(&matrices, None).unwrap();
    assert_eq!(
        geometry.to_tangent(fortran.slice(s![3..;-5, ..]), None).unwrap(),
        all.slice(s![3..;-5, ..])
    );
    for metric in METRICS {
        let part = geometry
            .distances(fortran.slice(s![..;7, ..]), fortran.slice(s![3..;2, ..]), metric)
            .unwrap();
        assert_eq!(
            part,
            geometry.distances(&matrices, &matrices, metric).unwrap().slice(s![..;7, 3..;2])
        );
    }
}

on_cpu_and_gpu! {
    commuting_matrices_have_their_closed_forms,
    the_geodesic_distance_is_blind_to_mixing_the_layers,
    singular_matrices_are_finite_and_at_zero_from_themselves,
    an_indefinite_matrix_has_its_eigenvalue_raised_to_the_floor,
    short_and_extreme_distances_keep_their_digits,
    tangent_vectors_lead_back_and_are_as_long_as_the_geodesic,
    the_nearest_come_in_order_and_ties_keep_theirs,
    a_result_depends_on_neither_its_neighbours_nor_the_layout,
}

#[test]
fn the_reference_has_the_closed_forms() {
    commuting_matrices_have_their_closed_forms(&reference());
    the_geodesic_distance_is_blind_to_mixing_the_layers(&reference());
}

#[test]
fn tangent_vectors_at_the_karcher_mean_add_up_to_zero() {
    let (geometry, matrices) = (Geometry::new(&cpu()), random_matrices(150, 9, 0));
    let mean = geometry.karcher_mean(&matrices).unwrap();
    let pull =
        geometry.to_tangent(&matrices, Some(mean.view())).unwrap().mean_axis(Axis(0)).unwrap();
    assert!(pull.iter().all(|entry| entry.abs() < 1e-6), "{pull}");
}

#[test]
fn a_large_table_comes_in_bands() {
    let (geometry, matrices) =
        (Geometry::new(&cpu()), Array2::from_shape_fn((3000, 1), |(index, _)| index as f32));
    let mut starts = vec![0];
    let check = |band: ArrayView2<'_, f32>| {
        let start = starts[starts.len() - 1];
        assert!(
            band.indexed_iter()
                .all(|((a, b), &distance)| distance == (start + a).abs_diff(b) as f32)
        );
        starts.push(start + band.nrows());
        Ok::<_, Error>(())
    };
    geometry.distances_in_bands(&matrices, &matrices, Metric::Euclidean, check).unwrap();
    assert!(starts.len() > 2 && starts.ends_with(&[3000]), "{starts:?}");
}

#[test]
fn curvature_is_the_papers_formula() {
    let curvature = |x: &[f32], y: &[f32]| sectional_curvature(x, y).unwrap();
    assert_eq!(curvature(&[1.0, 0.0, -1.0], &[0.0, 1.0, 0.0]), -2.0);
    assert_eq!(curvature(&[1.0, 0.0, 2.0], &[5.0, 0.0, 3.0]), 0.0);
    assert_eq!(curvature(&[1.0, 2.0, 3.0], &[2.0, 4.0, 6.0]), 0.0);
    assert_eq!(curvature(&[0.0; 3], &[2.0, 4.0, 6.0]), 0.0);

    let x = arr2(&[[1.0, 2.0, 0.0], [2.0, -1.0, 3.0], [0.0, 3.0, 4.0]]);
    let y = arr2(&[[2.0, 0.0, 1.0], [0.0, 5.0, -2.0], [1.0, -2.0, 0.0]]);
    let (xx, xy, yy, trace) =
        (x.dot(&x), x.dot(&y), y.dot(&y), |matrix: &Array2<f64>| matrix.diag().sum());
    let expected =
        2.0 * trace(&(xy.dot(&xy) - xx.dot(&yy))) / (trace(&xx) * trace(&yy) - trace(&xy).powi(2));
    assert!((sectional_curvature(&triangle(&x), &triangle(&y)).unwrap() - expected).abs() < 1e-12);
}

#[test]
fn unusable_matrices_are_errors_that_say_why() {
    let (geometry, good) = (Geometry::new(&cpu()), arr2(&[[1.0, 0.0, 1.0]]));
    let against =
        |other: Array2<f32>| geometry.distances(&good, &other, Metric::Geodesic).unwrap_err();
    assert_mentions(against(Array2::ones((2, 5))), &["second", "5 values"]);
    assert_mentions(against(Array2::ones((2, 0))), &["0 values"]);
    assert_mentions(against(Array2::ones((2, 6))), &["2 layers", "3"]);
    assert_mentions(
        against(arr2(&[[1.0, 0.0, 1.0], [1.0, f32::NAN, 1.0]])),
        &["matrix 1", "NaN", "entry 1"],
    );
    assert_mentions(against(arr2(&[[1.0, 0.0, 1.0], [1.0, 2.0, 1.0]])), &["matrix 1", "positive"]);
    assert_mentions(against(arr2(&[[-1.0, 0.0, 1.0]])), &["positive", "Euclidean"]);
    assert_mentions(geometry.from_tangent(&arr2(&[[100.0]]), None).unwrap_err(), &["too long"]);
    assert_mentions(geometry.karcher_mean(&Array2::zeros((0, 3))).unwrap_err(), &["at least one"]);
    assert_mentions(
        geometry.to_tangent(&good, Some(ArrayView1::from(&[1.0]))).unwrap_err(),
        &["2 layers"],
    );
    assert_mentions(sectional_curvature(&arr1(&[1.0]), good.row(0)).unwrap_err(), &["1 layers"]);
    let many = good.broadcast((100_000, 3)).unwrap();
    assert_mentions(geometry.distances(many, many, Metric::Euclidean).unwrap_err(), &["37.3 GiB"]);
}
