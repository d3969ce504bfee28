//! Cases for the stages from pixels to a grid of matrices.

use ndarray::{Array3, Axis};

use super::Pattern::{Black, Extremes, NearlyWhite, Noise, Street};
use super::{Case, Outcome, Sample, Stage};
use crate::backend::Executor;
use crate::plan::{Cuts, Level, Source};
use crate::{Descriptor, Grid, Layer, Result, Size, Term, limits};

pub fn cases() -> Vec<Case> {
    [layer_cases(), sum_cases(), matrix_cases()].into_iter().flatten().collect()
}

fn layer_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for sample in [
        Sample(Noise, 1, 1, 1),
        Sample(Noise, 131, 7, 3),
        Sample(Noise, 70, 9, 12),
        Sample(Noise, 150, 3, 7),
        Sample(Noise, 99, 3, 8),
        Sample(Noise, 67, 5, 17),
        Sample(Noise, 33, 3, 63),
    ] {
        cases.push(Case::new(Stage::Unpack, format!("{sample:?}"), move |executor| {
            layers(executor, Source::Layers(sample.make().view()))
        }));
    }
    let mut add = |stage, name, sample: Sample, level, made: Vec<Layer>| {
        cases.push(Case::new(stage, name, move |executor| {
            layers(executor, Source::Image { pixels: sample.make().view(), level, layers: &made })
        }));
    };
    for (sample, scale) in [
        (Sample(Noise, 1, 1, 3), 1.0),
        (Sample(Noise, 90, 70, 3), 0.37),
        (Sample(Extremes, 301, 90, 3), 1.999),
    ] {
        let level = Level::scaled([-9.3 * scale, -4.6 * scale], scale, Size::new(173, 67));
        let name = format!("{sample:?} at a scale of {scale}");
        add(Stage::Resize, name, sample, level, Layer::RGB.into());
    }
    for sample in [Sample(Noise, 1, 3, 3), Sample(Extremes, 401, 311, 3)] {
        let level = Level::half(Size::new(sample.1, sample.2));
        add(Stage::Resize, format!("{sample:?} halved"), sample, level, Layer::RGB.into());
    }
    for sample in [
        Sample(Noise, 1, 1, 3),
        Sample(Noise, 97, 45, 3),
        Sample(Extremes, 64, 64, 3),
        Sample(NearlyWhite, 35, 20, 3),
        Sample(Street, 1031, 259, 3),
    ] {
        let level = Level::whole(Size::new(sample.1, sample.2));
        add(Stage::Layers, format!("{sample:?}"), sample, level, Layer::all().collect());
    }
    cases
}

fn sum_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for term in [Term::AbsDiff, Term::Product] {
        for (sample, cell) in [
            (Sample(Noise, 203, 41, 12), 8),
            (Sample(Extremes, 200, 41, 13), 8),
            (Sample(Extremes, 150, 33, 5), 4),
            (Sample(Noise, 77, 19, 64), 7),
            (Sample(NearlyWhite, 90, 30, 2), 2),
        ] {
            let name = format!("{term:?} of {sample:?} in cells of {cell}");
            cases.push(Case::new(Stage::PairSums, name, move |executor| {
                let corners = integrals(executor, sample, term, cell)?.mapv(i64::from);
                Ok(Outcome::exact(corners.diff(1, Axis(0)).diff(1, Axis(1))))
            }));
        }
        for sample in [
            Sample(Noise, 1, 1, 1),
            Sample(Noise, 131, 150, 11),
            Sample(Extremes, 19, 11, 64),
            Sample(NearlyWhite, 401, 300, 2),
            Sample(Noise, 48, 32, 17),
        ] {
            cases.push(Case::new(
                Stage::Integral,
                format!("{term:?} of {sample:?}"),
                move |executor| integrals(executor, sample, term, 1).map(Outcome::exact),
            ));
        }
    }
    cases
}

fn matrix_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for descriptor in Descriptor::ALL {
        for (sample, patch, stride) in [
            (Sample(Noise, 333, 151, 12), 16, 8),
            (Sample(Street, 200, 150, 3), 7, 3),
            (Sample(Noise, 40, 9, 3), 1, 1),
            (Sample(Noise, 301, 70, 12), 16, 7),
            (Sample(Extremes, 150, 60, 3), 40, 8),
            (Sample(Noise, 100, 40, 3), 3, 6),
            (Sample(Extremes, 90, 50, 64), 5, 21),
            (Sample(Black, 50, 20, 3), 8, 4),
            (Sample(NearlyWhite, 450, 420, 3), 400, 13),
        ] {
            let name = format!("{descriptor:?} of {sample:?}, patch {patch}, stride {stride}");
            cases.push(Case::new(Stage::Matrices, name, move |executor| {
                let (layers, grid) =
                    (sample.make(), Grid::new(patch, stride).descriptor(descriptor));
                let mut out = Array3::from_elem(grid.shape(&(&layers).into())?, f32::NAN);
                executor.matrices(Source::Layers(layers.view()), &grid, out.view_mut())?;
                Ok(Outcome::Matrices(out))
            }));
        }
    }
    cases
}

fn layers(executor: &dyn Executor, source: Source<'_>) -> Result<Outcome> {
    let mut out = limits::zeros(source.size(), source.layer_count())?;
    executor.layers(source, out.view_mut())?;
    Ok(Outcome::exact(out))
}

fn integrals(
    executor: &dyn Executor,
    sample: Sample,
    term: Term,
    cell: usize,
) -> Result<Array3<u32>> {
    let Sample(_, width, height, layers) = sample;
    let [x, y] = [width, height]
        .map(|side| Vec::from_iter((0..side as u32).step_by(cell).chain([side as u32])));
    let cuts = Cuts { x: &x, y: &y };
    let mut out = limits::zeros(cuts.corners(), term.channels(layers))?;
    executor.integrals(Source::Layers(sample.make().view()), term, cuts, out.view_mut())?;
    Ok(out)
}
