//! Distances, tangents and means under a change of the layers' units.

use brownian::io::{open_matrices, save_npy};
use brownian::ndarray::{Array1, Array2, Axis, arr2, s};
use brownian::spd::{Geometry, Metric, from_squares, to_squares};
use brownian::{Descriptor, Engine, Grid};

use crate::geometry::{assert_near, random_matrices};
use crate::support::{cpu, every_cpu, gpus, reference, street};

const LOGARITHMIC_METRICS: [Metric; 2] = [Metric::LogEuclidean, Metric::Geodesic];

fn create_engines() -> Vec<Engine> {
    let mut engines = every_cpu();
    engines.push(reference());
    engines.extend(gpus().map(|[_, tiled]| tiled));
    engines
}

fn for_each_backend(check: impl Fn(&Geometry)) {
    for engine in create_engines() {
        println!("{engine:?}");
        check(&Geometry::new(&engine));
    }
}

/// Returns powers of two from `2^min_exponent` to `2^max_exponent`, by which scaling is exact.
fn create_scales(count: usize, min_exponent: i32, max_exponent: i32, seed: u64) -> Array1<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut exponents = Vec::from_iter((2..count).map(|_| random.i32(min_exponent..=max_exponent)));
    exponents.extend([min_exponent, max_exponent]);
    random.shuffle(&mut exponents);
    exponents.into_iter().map(|exponent| 2f64.powi(exponent)).collect()
}

fn scale_layers(matrices: &Array2<f32>, scales: &Array1<f64>) -> Array2<f32> {
    let squares = to_squares(matrices).unwrap() * scales * scales.view().insert_axis(Axis(1));
    from_squares(&squares).unwrap()
}

/// Scales each matrix by its own factors, from `2^-max_exponent` to `2^max_exponent`.
fn scale_each_matrix(matrices: &Array2<f32>, layer_count: usize, max_exponent: i32) -> Array2<f32> {
    let mut scaled = matrices.clone();
    for (seed, mut row) in (0..).zip(scaled.rows_mut()) {
        let exponent = 1 + seed as i32 % max_exponent;
        let scales = create_scales(layer_count, -exponent, exponent, seed);
        let matrix = row.to_owned().insert_axis(Axis(0));
        row.assign(&scale_layers(&matrix, &scales).row(0));
    }
    scaled
}

/// Returns covariances of the default layers. All have a constant layer, and many are singular beyond that.
fn describe_street() -> Array2<f32> {
    let grid = Grid::new(6, 24).descriptor(Descriptor::Covariance);
    let matrices = cpu().describe(&street(200, 150), &grid).unwrap();
    matrices.into_shape_with_order((63, 78)).unwrap()
}

#[track_caller]
fn assert_relatively_near(actual: &Array2<f32>, expected: &Array2<f32>, tolerance: f32) {
    for (actual, expected) in actual.iter().zip(expected) {
        assert!((actual - expected).abs() <= tolerance * expected, "{actual} is not {expected}");
    }
}

/// Compares each entry `(k, l)` relative to `√(A_kk·A_ll)`, so that the smallest layers count too.
#[track_caller]
fn assert_same_matrices(actual: &Array2<f32>, expected: &Array2<f32>, tolerance: f64) {
    let actual = to_squares(actual).unwrap();
    let expected = to_squares(expected).unwrap();
    for ((index, k, l), entry) in expected.indexed_iter() {
        let scale = (expected[[index, k, k]] * expected[[index, l, l]]).sqrt();
        let error = (actual[[index, k, l]] - entry).abs() / scale;
        assert!(error <= tolerance, "matrix {index} is off by {error} at ({k}, {l})");
    }
}

#[test]
fn distance_with_small_variance_beside_large_one_is_log_ratio() {
    let left = arr2(&[[250_000.0, 0.0, 0.0, 1.0, 0.0, 1e-4]]);
    let right = arr2(&[[250_000.0, 0.0, 0.0, 1.0, 0.0, 1e-2]]);
    for_each_backend(|geometry| {
        for metric in LOGARITHMIC_METRICS {
            let distance = geometry.distances(&left, &right, metric).unwrap();
            assert_relatively_near(&distance, &arr2(&[[100f32.ln()]]), 1e-5);
        }
    });
}

#[test]
fn distance_under_common_gain_is_unchanged() {
    let matrices = random_matrices(20, 8, 0);
    for_each_backend(|geometry| {
        for metric in LOGARITHMIC_METRICS {
            let expected = geometry.distances(&matrices, &matrices, metric).unwrap();
            for gain in [1e-17, 1e-36, 1e30] {
                let scaled = &matrices * gain;
                let actual = geometry.distances(&scaled, &scaled, metric).unwrap();
                assert_relatively_near(&actual, &expected, 1e-4);
            }
        }
    });
}

#[test]
fn geodesic_distance_with_rescaled_layers_is_unchanged() {
    for_each_backend(|geometry| {
        for layer_count in [2, 11] {
            let matrices = random_matrices(20, layer_count, 0);
            let expected = geometry.distances(&matrices, &matrices, Metric::Geodesic).unwrap();
            for (min_exponent, max_exponent) in [(-24, 10), (-60, 50)] {
                let scales = create_scales(layer_count, min_exponent, max_exponent, 1);
                let scaled = scale_layers(&matrices, &scales);
                let actual = geometry.distances(&scaled, &scaled, Metric::Geodesic).unwrap();
                assert_relatively_near(&actual, &expected, 1e-5);
            }
        }
    });
}

#[test]
fn geodesic_distance_with_layer_constant_in_both_ignores_it() {
    let matrices = random_matrices(20, 6, 0);
    let varying = from_squares(to_squares(&matrices).unwrap().slice(s![.., 1.., 1..])).unwrap();
    let mut scales = create_scales(6, -24, 10, 0);
    scales[0] = 0.0;
    let scaled = scale_layers(&matrices, &scales);
    for_each_backend(|geometry| {
        let expected = geometry.distances(&varying, &varying, Metric::Geodesic).unwrap();
        let actual = geometry.distances(&scaled, &scaled, Metric::Geodesic).unwrap();
        assert_relatively_near(&actual, &expected, 1e-5);
    });
}

/// A 2×2 pair has a closed form, however much the variances differ.
#[test]
fn geodesic_distance_with_different_units_in_each_matrix_matches_closed_form() {
    let matrices = scale_each_matrix(&random_matrices(50, 2, 0), 2, 50);
    let entries = matrices.mapv(f64::from);
    let expected = Array2::from_shape_fn((50, 50), |(row, column)| {
        let a = entries.row(row);
        let b = entries.row(column);
        let determinant = a[0] * a[2] - a[1] * a[1];
        let product = (b[0] * b[2] - b[1] * b[1]) / determinant;
        let half_sum = (a[0] * b[2] + a[2] * b[0] - 2.0 * a[1] * b[1]) / determinant / 2.0;
        let larger = half_sum + (half_sum * half_sum - product).max(0.0).sqrt();
        larger.ln().hypot((product / larger).ln()) as f32
    });
    for_each_backend(|geometry| {
        let actual = geometry.distances(&matrices, &matrices, Metric::Geodesic).unwrap();
        assert_near(actual.view(), expected.view(), 2e-4);
    });
}

/// Tangent vectors at a point are computed in `f64` on the host, and distances in `f32` on the backend.
#[test]
fn geodesic_distance_of_ill_conditioned_pairs_is_norm_of_tangent_vector() {
    for matrices in [describe_street(), scale_each_matrix(&random_matrices(40, 12, 0), 12, 20)] {
        let host = Geometry::new(&cpu());
        let origin = Array2::zeros((1, 78));
        let mut expected = Array2::zeros((matrices.nrows(), matrices.nrows()));
        for (point, mut row) in matrices.rows().into_iter().zip(expected.rows_mut()) {
            let vectors = host.to_tangent(&matrices, Some(point)).unwrap();
            row.assign(&host.distances(&origin, &vectors, Metric::Euclidean).unwrap().row(0));
        }
        assert_near(expected.view(), expected.t(), 1e-6);
        for_each_backend(|geometry| {
            let actual = geometry.distances(&matrices, &matrices, Metric::Geodesic).unwrap();
            assert_near(actual.view(), expected.view(), 2e-4);
        });
    }
}

#[test]
fn geodesic_distance_with_layers_constant_in_one_matrix_matches_reference() {
    let mut random = fastrand::Rng::with_seed(0);
    for layer_count in [3, 4] {
        let mut matrices = random_matrices(80, layer_count, 0);
        for mut row in matrices.rows_mut() {
            let choose_scale =
                || if random.u8(..4) == 0 { 0.0 } else { 2f64.powi(random.i32(-12..0)) };
            let scales = Array1::from_shape_simple_fn(layer_count, choose_scale);
            let matrix = row.to_owned().insert_axis(Axis(0));
            row.assign(&scale_layers(&matrix, &scales).row(0));
        }
        let compute_distances = |geometry: &Geometry| {
            geometry.distances(&matrices, &matrices, Metric::Geodesic).unwrap()
        };
        let expected = compute_distances(&Geometry::new(&reference()));
        for_each_backend(|geometry| {
            assert_near(compute_distances(geometry).view(), expected.view(), 2e-4);
        });
    }
}

#[test]
fn logarithm_of_graded_and_singular_matrices_matches_reference() {
    let graded = scale_each_matrix(&random_matrices(60, 12, 0), 12, 30);
    for matrices in [graded, scale_each_matrix(&describe_street(), 12, 8)] {
        let expected = Geometry::new(&reference()).to_tangent(&matrices, None).unwrap();
        for_each_backend(|geometry| {
            let actual = geometry.to_tangent(&matrices, None).unwrap();
            assert_near(actual.view(), expected.view(), 3e-4);
        });
    }
}

#[test]
fn logarithm_with_rescaled_layers_has_log_determinant_as_trace() {
    let matrices = random_matrices(10, 7, 0);
    let scales = create_scales(7, -60, 50, 0);
    for_each_backend(|geometry| {
        let compute_traces = |matrices: &Array2<f32>| {
            let logarithms = to_squares(&geometry.to_tangent(matrices, None).unwrap()).unwrap();
            Array1::from_iter(logarithms.outer_iter().map(|logarithm| logarithm.diag().sum()))
        };
        let change = compute_traces(&scale_layers(&matrices, &scales)) - compute_traces(&matrices);
        let expected = 2.0 * scales.ln().sum();
        assert!(change.iter().all(|change| (change - expected).abs() < 1e-4), "{change}");
    });
}

#[test]
fn tangent_round_trip_with_rescaled_layers_restores_matrices() {
    for_each_backend(|geometry| {
        for (min_exponent, max_exponent) in [(-30, -19), (-24, 10)] {
            let scales = create_scales(6, min_exponent, max_exponent, 0);
            let matrices = scale_layers(&random_matrices(20, 6, 0), &scales);
            for point in [None, Some(matrices.row(0))] {
                let vectors = geometry.to_tangent(&matrices, point).unwrap();
                let restored = geometry.from_tangent(&vectors, point).unwrap();
                assert_same_matrices(&restored, &matrices, 1e-3);
            }
        }
    });
}

#[test]
fn karcher_mean_with_rescaled_layers_is_rescaled_mean() {
    let matrices = random_matrices(30, 7, 0);
    let scales = create_scales(7, -60, 50, 0);
    for_each_backend(|geometry| {
        let compute_mean = |matrices| geometry.karcher_mean(matrices).unwrap().insert_axis(Axis(0));
        let scaled = scale_layers(&matrices, &scales);
        let expected = scale_layers(&compute_mean(&matrices), &scales);
        assert_same_matrices(&compute_mean(&scaled), &expected, 1e-6);
    });
}

#[test]
fn karcher_mean_with_different_units_in_each_matrix_has_zero_mean_tangent() {
    let geometry = Geometry::new(&cpu());
    let graded = scale_each_matrix(&random_matrices(50, 12, 0), 12, 50);
    for matrices in [graded.slice(s![48.., ..]).to_owned(), graded, describe_street()] {
        let mean = geometry.karcher_mean(&matrices).unwrap();
        let vectors = geometry.to_tangent(&matrices, Some(mean.view())).unwrap();
        let gradient = vectors.mean_axis(Axis(0)).unwrap();
        assert!(gradient.iter().all(|entry| entry.abs() < 1e-3), "{gradient}");
    }
}

#[test]
fn positive_squares_of_definite_matrices_are_unchanged() {
    let matrices = scale_layers(&random_matrices(10, 7, 0), &create_scales(7, -60, 50, 0));
    let squares = Geometry::new(&cpu()).to_positive_squares(&matrices).unwrap();
    assert_same_matrices(&from_squares(&squares).unwrap(), &matrices, 1e-7);
}

#[test]
fn open_matrices_with_shape_of_both_layouts_decides_by_symmetry() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("matrices.npy");
    let triangles = random_matrices(4, 6, 0);
    let mut squares = to_squares(&triangles).unwrap();
    // Matrices from other libraries are symmetric only up to rounding.
    squares[[0, 1, 0]] *= 1.0 + 1e-6;
    save_npy(&path, squares.view()).unwrap();
    assert_eq!(open_matrices(&path).unwrap(), triangles);

    let triangles = random_matrices(24, 3, 0);
    save_npy(&path, triangles.to_shape((4, 6, 6)).unwrap().view()).unwrap();
    assert_eq!(open_matrices(&path).unwrap(), triangles);
}

#[test]
fn open_matrices_one_damaged_matrix_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (damage, expected) in
        [(100.0, "matrix 2 is not symmetric"), (f64::NAN, "matrix 2 holds NaN")]
    {
        let mut squares = to_squares(&random_matrices(5, 6, 0)).unwrap();
        squares[[2, 0, 1]] += damage;
        save_npy(&file, squares.view()).unwrap();
        crate::support::assert_mentions(open_matrices(&file).unwrap_err(), &[expected]);
    }
}
