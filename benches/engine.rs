//! Each job on each backend that this machine has. A software adapter's name says that it is one.

use std::hint::black_box;

use brownian::ndarray::{Array3, Axis};
use brownian::spd::{Geometry, Metric};
use brownian::{
    Backend, Descriptor, Detector, Engine, EngineOptions, Grid, Input, LayerSet, Region, Regions,
    Size, Term, diagnostics,
};
use criterion::{BenchmarkId, Criterion, Throughput};

const VGA: Size = Size::new(640, 480);
const FULL_HD: Size = Size::new(1920, 1080);

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let options = [
        EngineOptions::new(Backend::Reference),
        EngineOptions::new(Backend::Cpu).threads(1),
        EngineOptions::new(Backend::Cpu),
        EngineOptions::new(Backend::Gpu),
    ];
    let mut engines =
        Vec::from_iter(options.iter().filter_map(|options| Engine::with_options(options).ok()));
    engines.dedup_by_key(|engine| engine.to_string());

    let mut compare = |job: &str, size: Size, run: &mut dyn FnMut(&Engine)| {
        let mut group = criterion.benchmark_group(job);
        group.throughput(Throughput::Elements((size.width * size.height) as u64));
        for engine in &engines {
            group.bench_function(BenchmarkId::new(engine.to_string(), size), |bencher| {
                bencher.iter(|| run(engine))
            });
        }
        group.finish();
    };

    let (image, rgb) = (diagnostics::street_scene(FULL_HD), "rgb".parse::<LayerSet>().unwrap());
    let layers = Engine::new(Backend::Cpu).unwrap().layers(&image).unwrap();
    compare("layers", FULL_HD, &mut |engine| drop(black_box(engine.layers(&image).unwrap())));
    for (name, grid) in [
        ("brownian", Grid::new(16, 8)),
        ("covariance", Grid::new(16, 8).descriptor(Descriptor::Covariance)),
        ("brownian, odd grid", Grid::new(13, 5)),
    ] {
        let mut out = Array3::zeros(grid.shape(&(&layers).into()).unwrap());
        compare(name, FULL_HD, &mut |engine| {
            engine.describe_into(&layers, &grid, out.view_mut()).unwrap()
        });
    }
    let (floats, inria) = (layers.mapv(f32::from), "inria".parse::<LayerSet>().unwrap());
    for (name, input) in
        [("brownian, floats", Input::from(&floats)), ("brownian, x and y", inria.of(&image))]
    {
        compare(name, FULL_HD, &mut |engine| {
            drop(black_box(engine.describe(input, &Grid::new(16, 8)).unwrap()))
        });
    }
    let boxes = Vec::from_iter(
        (0..1000).map(|at| Region::new(at, at * 7 % 800, 1 + at % 300, 1 + at % 280)),
    );
    compare("1,000 regions", FULL_HD, &mut |engine| {
        drop(black_box(engine.describe_regions(&layers, &Regions::new(&boxes)).unwrap()))
    });

    // Sizes count matrices and observations here.
    let grid = Engine::new(Backend::Cpu).unwrap().describe(&layers, &Grid::new(16, 8)).unwrap();
    let matrices = grid.index_axis(Axis(0), 80);
    let (list, table) =
        (Size::new(matrices.nrows(), 1), Size::new(matrices.nrows(), matrices.nrows()));
    compare("logarithms", list, &mut |engine| {
        drop(black_box(Geometry::new(engine).to_tangent(matrices, None).unwrap()))
    });
    compare("karcher mean", list, &mut |engine| {
        drop(black_box(Geometry::new(engine).karcher_mean(matrices).unwrap()))
    });
    for metric in [Metric::Euclidean, Metric::Geodesic] {
        compare(&format!("{metric:?} distances"), table, &mut |engine| {
            drop(black_box(Geometry::new(engine).distances(matrices, matrices, metric).unwrap()))
        });
    }
    let (first, second) = (layers.index_axis(Axis(0), 600), layers.index_axis(Axis(0), 700));
    compare("dependence", Size::new(FULL_HD.width, 1), &mut |engine| {
        black_box(engine.dependence(first, second).unwrap());
    });

    let mut out = Array3::zeros((FULL_HD.height + 1, FULL_HD.width + 1, Term::AbsDiff.channels(3)));
    compare("integrals", FULL_HD, &mut |engine| {
        engine.integrals_into(rgb.of(&image), Term::AbsDiff, out.view_mut()).unwrap()
    });

    let (frame, model) =
        (diagnostics::street_scene(VGA), std::sync::Arc::new(brownian::detect::Model::people()));
    compare("detect", VGA, &mut |engine| {
        drop(black_box(Detector::new(engine, model.clone()).detect(&frame).unwrap()))
    });
    criterion.final_summary();
}
