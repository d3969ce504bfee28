//! Jobs past a limit, and odd arguments: each is a result or an error, and none is a panic or a long wait.
//!
//! Most inputs here are one pixel, broadcast. Read or allocated, they would take hours or all the memory.

use brownian::limits::{MAX_LAYERS, MAX_REGIONS, MAX_SIDE};
use brownian::ndarray::{Array2, Array3, arr2};
use brownian::spd::{Geometry, Metric, from_squares, sectional_curvature, to_squares};
use brownian::{
    Backend, Descriptor, Detector, Engine, EngineOptions, Error, FrameView, Grid, ImageView, Input,
    PixelFormat, Region, Regions, Scale, Size, Term,
};

use crate::descriptors::assert_grid_is_right;
use crate::geometry::METRICS;
use crate::support::{assert_mentions, cpu, noise, on_cpu_and_gpu};

on_cpu_and_gpu! {
    any_patch_and_stride_is_a_grid_or_an_error,
    any_heights_and_threshold_are_a_scan_or_an_error,
    extreme_matrices_give_numbers_or_errors,
    empty_lists_give_empty_results_or_errors,
}

/// The error of each call that takes layers.
fn refusals(input: Input<'_>) -> [Option<Error>; 8] {
    let (engine, grid) = (cpu(), Grid::new(1, 1));
    [
        engine.describe(input, &grid).err(),
        engine.describe_in_bands(input, &grid, |_| Ok(())).err(),
        engine.describe_regions(input, &Regions::new(&[Region::new(0, 0, 1, 1)])).err(),
        engine.describe_batch([input], &grid).err(),
        engine.describe_whole([input], Descriptor::Brownian).err(),
        engine.fit_scaling([input], Scale::Range).err(),
        engine.layers(input).err(),
        engine.integrals(input, Term::Product).err(),
    ]
}

#[test]
fn every_call_refuses_an_image_that_is_empty_or_past_the_limit() {
    let (byte, float) = (Array3::<u8>::zeros((1, 1, 1)), Array3::<f32>::zeros((1, 1, 1)));
    let detector = Detector::people(&cpu()).unwrap();
    for (width, height, why) in [
        (0, 0, "empty"),
        (0, 9, "empty"),
        (MAX_SIDE + 1, 1, "65535 on a side"),
        (16_385, 16_384, "268 megapixels"),
        (1 << 30, 1 << 30, "limit"),
    ] {
        let bytes = byte.broadcast((height, width, 3)).unwrap();
        let image = ImageView::new(bytes).unwrap();
        let inputs = [bytes.into(), image.into(), float.broadcast(bytes.dim()).unwrap().into()];
        let of_pictures = [detector.detect(image).err(), cpu().to_rgb(image).err()];
        for refusal in inputs.into_iter().flat_map(refusals).chain(of_pictures) {
            assert_mentions(refusal.unwrap(), &[&Size::new(width, height).to_string(), why]);
        }
    }
}

#[test]
fn every_call_refuses_no_layers_or_too_many() {
    let byte = Array3::<u8>::zeros((1, 1, 1));
    for count in [0, MAX_LAYERS + 1, 1 << 30] {
        for refusal in refusals(byte.broadcast((9000, 9000, count)).unwrap().into()) {
            assert_mentions(refusal.unwrap(), &[&format!("{count} layers"), "1 to 256"]);
        }
    }
}

#[test]
fn too_many_regions_or_threads_are_refused() {
    let list = vec![Region::new(0, 0, 1, 1); MAX_REGIONS + 1];
    let refusal = cpu().describe_regions(&noise(1, 1, 1, 0), &Regions::new(&list)).unwrap_err();
    assert_mentions(refusal, &["10 million regions"]);
    for threads in [0, usize::MAX] {
        let options = EngineOptions::new(Backend::Cpu).threads(threads);
        assert_mentions(Engine::with_options(&options).unwrap_err(), &["1 to 1024"]);
    }
}

#[test]
fn a_pyramid_past_the_limit_is_refused_with_the_height_that_fits() {
    let (byte, detector) = (Array3::<u8>::zeros((1, 1, 1)), Detector::people(&cpu()).unwrap());
    for (width, height, least, fitting) in
        [(640, 480, 1.0, 4), (MAX_SIDE, 1, 1.0, 2), (12_240, 8160, 48.0, 59)]
    {
        let image = ImageView::new(byte.broadcast((height, width, 3)).unwrap()).unwrap();
        let refusal = detector.clone().min_height(least).detect(image).unwrap_err();
        assert_mentions(refusal, &["268 megapixels", &format!("least height to {fitting}")]);
    }
}

#[test]
fn a_result_larger_than_memory_is_an_error_that_states_its_size() {
    let (engine, geometry) = (cpu(), Geometry::new(&cpu()));
    let (byte, one) = (Array3::<u8>::zeros((1, 1, 1)), arr2(&[[1.0f32]]));
    let layers = |side, count| byte.broadcast((side, side, count)).unwrap();
    let (many, few) = (one.broadcast((1 << 40, 78)).unwrap(), one.broadcast((9, 78)).unwrap());
    let regions = vec![Region::new(0, 0, 1, 1); 200_000];
    let of_each_metric = METRICS.into_iter().flat_map(|metric| {
        [
            geometry.distances(many, many, metric).err(),
            geometry.nearest(many, few, 1, metric).err(),
            geometry.nearest(few, many, 1, metric).err(),
        ]
    });
    let others = [
        engine.layers(layers(16_000, 256)).err(),
        engine.integrals(layers(8000, 64), Term::Product).err(),
        engine.describe_regions(layers(1, 256), &Regions::new(&regions)).err(),
        engine.describe_batch([layers(100, 64); 1000], &Grid::new(1, 1)).err(),
        engine.dependence(many, many).err(),
        geometry.to_tangent(many, None).err(),
        geometry.to_tangent(many, Some(few.row(0))).err(),
        geometry.from_tangent(many, None).err(),
        geometry.karcher_mean(many).err(),
        geometry.to_positive_squares(many).err(),
        to_squares(many).err(),
        from_squares(Array3::ones((1, 1, 1)).broadcast((1 << 40, 2, 2)).unwrap()).err(),
    ];
    for refusal in of_each_metric.chain(others) {
        assert_mentions(refusal.unwrap(), &["the result would take", "limit of 16 GiB"]);
    }
}

#[test]
fn a_small_region_of_a_vast_broadcast_array_is_read_alone() {
    let (one, region) = (Array3::<f32>::ones((1, 1, 1)), [Region::new(9000, 9000, 2, 2)]);
    let vast = one.broadcast((16_000, 16_000, 256)).unwrap();
    assert_eq!(cpu().describe_regions(vast, &Regions::new(&region)).unwrap().sum(), 0.0);
}

#[test]
fn any_stride_is_a_frame_or_an_error() {
    use PixelFormat::*;
    let (engine, bytes, mut frames) = (cpu(), [0; 64], 0);
    for format in [Rgb, Bgr, Rgba, Bgra, Grey, Nv12, I420] {
        for size in [(0, 0), (1, 1), (3, 1), (1, 3), (3, 3), (usize::MAX, 2)] {
            for stride in [0, 1, 3, 13, isize::MAX as usize, usize::MAX] {
                let size = Size::new(size.0, size.1);
                let Ok(frame) = FrameView::new(format, size, &bytes, stride) else { continue };
                assert_eq!(engine.layers(frame).unwrap().dim(), (size.height, size.width, 12));
                frames += 1;
            }
        }
    }
    assert!(frames > 40, "only {frames} frames were taken");
}

fn any_patch_and_stride_is_a_grid_or_an_error(engine: &Engine) {
    let sides = [0, 1, 9, 10, 1 << 31, 1 << 32, usize::MAX];
    let bytes = noise(11, 9, 3, 0);
    let floats = bytes.mapv(f32::from);
    for (patch, stride) in sides.into_iter().flat_map(|patch| sides.map(|stride| (patch, stride))) {
        let grid = Grid::new(patch, stride);
        let batch = engine.describe_batch([&bytes; 2], &grid);
        if (1..=9).contains(&patch) && stride > 0 {
            assert_grid_is_right(engine, &bytes, Descriptor::Brownian, patch, stride);
            assert_grid_is_right(engine, &floats, Descriptor::Covariance, patch, stride);
            assert!(
                batch
                    .unwrap()
                    .outer_iter()
                    .all(|own| own == engine.describe(&bytes, &grid).unwrap())
            );
        } else {
            assert_mentions(batch.unwrap_err(), &["patch"]);
            assert_mentions(engine.describe(&floats, &grid).unwrap_err(), &["patch"]);
        }
    }
}

fn any_heights_and_threshold_are_a_scan_or_an_error(engine: &Engine) {
    let (detector, pixel) =
        (Detector::people(engine).unwrap(), brownian::image::RgbImage::new(1, 1));
    let heights =
        [f64::NAN, f64::NEG_INFINITY, -1.0, 0.0, 0.5, 1.0, 1e300, f64::MAX, f64::INFINITY];
    for (least, greatest) in heights.into_iter().flat_map(|least| heights.map(|most| (least, most)))
    {
        let found = detector.clone().min_height(least).max_height(greatest).detect(&pixel);
        let is_range = (1.0..=greatest.min(f64::MAX)).contains(&least) && !greatest.is_nan();
        assert_eq!(found.ok(), is_range.then(Vec::new), "from {least} to {greatest}");
    }
    for threshold in [f32::NAN, f32::NEG_INFINITY, f32::MAX, f32::INFINITY] {
        let found = detector.clone().threshold(threshold).detect(&pixel);
        assert_eq!(found.ok(), (!threshold.is_nan()).then(Vec::new));
    }
}

fn extreme_matrices_give_numbers_or_errors(engine: &Engine) {
    let (geometry, values) = (Geometry::new(engine), [0.0, 1e-45, 1e-20, 1.0, 1e20, f32::MAX]);
    let mut entries = Vec::new();
    for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
        entries.extend([a, 0.0, b, a, -a.min(b), b]);
    }
    let matrices = Array2::from_shape_vec((entries.len() / 3, 3), entries).unwrap();
    for metric in [Metric::LogEuclidean, Metric::Geodesic] {
        let table = geometry.distances(&matrices, &matrices, metric).unwrap();
        // Each of two eigenvalues spans at most the range of `f32` and the floor: ln 10⁹⁰ = 207.
        assert!(table.iter().all(|distance| (0.0..293.0).contains(distance)), "{metric:?}");
    }
    let table = geometry.distances(&matrices, &matrices, Metric::Euclidean).unwrap();
    assert!(table.iter().all(|&distance| distance >= 0.0));
    assert!(geometry.karcher_mean(&matrices).unwrap().iter().all(|entry| entry.is_finite()));
    assert_mentions(geometry.from_tangent(&matrices, None).unwrap_err(), &["too long"]);
    for (matrix, other) in matrices.rows().into_iter().zip(matrices.rows().into_iter().skip(1)) {
        assert!((-2.000_001..=0.0).contains(&sectional_curvature(matrix, other).unwrap()));
    }
}

fn empty_lists_give_empty_results_or_errors(engine: &Engine) {
    let (geometry, none, one) =
        (Geometry::new(engine), Array2::zeros((0, 3)), arr2(&[[1.0, 0.0, 1.0]]));
    for at in [None, Some(one.row(0))] {
        assert_eq!(geometry.to_tangent(&none, at).unwrap(), none);
        assert_eq!(geometry.from_tangent(&none, at).unwrap(), none);
    }
    assert_eq!(from_squares(&geometry.to_positive_squares(&none).unwrap()).unwrap(), none);
    for metric in METRICS {
        assert_eq!(geometry.distances(&none, &none, metric).unwrap().dim(), (0, 0));
        assert_eq!(geometry.nearest(&one, &one, 0, metric).unwrap().indices.dim(), (1, 0));
    }
    let crops: [Input<'_>; 0] = [];
    assert_mentions(engine.describe_batch(crops, &Grid::new(1, 1)).unwrap_err(), &["at least one"]);
    assert_mentions(
        engine.describe_whole(crops, Descriptor::Brownian).unwrap_err(),
        &["at least one"],
    );
    assert_mentions(engine.fit_scaling(crops, Scale::Range).unwrap_err(), &["no input"]);
    assert_mentions(
        engine.dependence(&Array2::<u8>::zeros((4, 0)), &[1; 4]).unwrap_err(),
        &["empty"],
    );
}
