//! Cases for the sums behind arbitrary regions.

use fastrand::Rng;
use ndarray::{Array2, Array3, s};

use super::Pattern::{Black, Extremes, NearlyWhite, Noise};
use super::{Case, Outcome, Sample, Stage};
use crate::backend::Executor;
use crate::moments::Moments;
use crate::plan::{Cuts, LONGEST_PIECE, Piece, Pieces, Source};
use crate::{Region, Result, Term};

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for term in [Term::AbsDiff, Term::Product] {
        for sample in [
            Sample(Noise, 1, 1, 1),
            Sample(Noise, 131, 77, 11),
            Sample(Extremes, 19, 17, 64),
            Sample(NearlyWhite, 256, 256, 2),
        ] {
            let name = format!("{term:?} of {sample:?}");
            cases.push(Case::new(Stage::Corners, name, move |executor| {
                corners(executor, sample, term)
            }));
        }
        for (sample, offset) in [
            (Sample(Noise, 1, 1, 1), 0.0),
            (Sample(Noise, 70, 45, 13), -128.0),
            (Sample(Extremes, 50, 37, 3), 1e6),
            (Sample(Black, 33, 33, 5), 0.1),
            (Sample(Noise, 9, 7, 256), 0.0),
        ] {
            let name = format!("{term:?} of {sample:?} plus {offset}");
            cases.push(Case::new(Stage::DirectSums, name, move |executor| {
                direct_sums(executor, sample, offset, term)
            }));
        }
    }
    cases
}

/// Uneven cuts, and about a tenth of their corners.
fn corners(executor: &dyn Executor, sample: Sample, term: Term) -> Result<Outcome> {
    let (Sample(_, width, height, layers), mut random) = (sample, Rng::with_seed(1));
    let [x, y] = [width as u32, height as u32].map(|side| {
        Vec::from_iter((0..=side).filter(|&cut| cut % 8 == 0 || cut == side || random.bool()))
    });
    let last = [y.len() as u32 - 1, x.len() as u32 - 1];
    let all = (1..=last[0]).flat_map(|y| (1..=last[1]).map(move |x| [y, x]));
    let places = Vec::from_iter(all.filter(|&place| place == last || random.u8(..10) == 0));
    let (pixels, cuts) = (sample.make(), Cuts { x: &x, y: &y });
    let mut out = Array3::zeros((1, places.len(), term.channels(layers)));
    executor.corners(
        Source::Layers(pixels.view()),
        term,
        cuts,
        &places,
        out.slice_mut(s![0, .., ..]),
    )?;
    Ok(Outcome::exact(out))
}

/// Random pieces. With enough layers, two are taken as `x` and `y`.
fn direct_sums(
    executor: &dyn Executor,
    sample: Sample,
    offset: f32,
    term: Term,
) -> Result<Outcome> {
    let (Sample(_, width, height, layers), mut random) = (sample, Rng::with_seed(1));
    let mut values = Array3::zeros((height, width, layers.next_multiple_of(4)));
    values.slice_mut(s![.., .., ..layers]).assign(&(sample.make().mapv(f32::from) + offset));
    let piece = |_| {
        let [(x, width), (y, height)] = [width, height].map(|side| {
            let len = random.usize(1..=side.min(LONGEST_PIECE));
            (random.usize(..=side - len), len)
        });
        Piece { area: Region::new(x, y, width, height), shift: [-(x as f32), 300.0] }
    };
    let (list, moments) = (Vec::from_iter((0..9).map(piece)), Moments { term, layers });
    let positions = if layers > 5 { [Some(5), Some(0)] } else { [None; 2] };
    let mut out = Array2::from_elem((list.len(), moments.len()), f64::NAN);
    executor.direct_sums(
        &Pieces { values: values.view(), moments, positions, list: &list },
        out.view_mut(),
    )?;

    // Means and pairs differ in scale, so each is compared with its own kind.
    Ok(Outcome::Matrices(Array3::from_shape_fn(
        (list.len(), 2, moments.len()),
        |(piece, kind, channel)| {
            if kind == usize::from(channel >= layers) { out[[piece, channel]] as f32 } else { 0.0 }
        },
    )))
}
