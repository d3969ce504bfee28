//! The moments of pieces, pixel by pixel in 64-bit floats.

use ndarray::{Array1, ArrayViewMut2, Axis, s};

use crate::Term;
use crate::plan::Pieces;

pub fn direct_sums(pieces: &Pieces<'_>, mut out: ArrayViewMut2<'_, f64>) {
    let (layers, term) = (pieces.moments.layers, pieces.moments.term);
    for (piece, mut out) in pieces.list.iter().zip(out.rows_mut()) {
        let values = pieces.values.slice(piece.area.slice());
        let shifts = Array1::from_shape_fn(layers, |layer| f64::from(pieces.shift(piece, layer)));
        let pixels = (values.slice(s![.., .., ..layers]).mapv(f64::from) + shifts)
            .to_shape((piece.area.size.area(), layers))
            .expect("the lengths agree")
            .into_owned();
        let means = pixels.mean_axis(Axis(0)).expect("a piece has pixels");
        out.slice_mut(s![..layers]).assign(&means);
        pieces.moments.for_each_pair(|k, l, channel| {
            let pairs = pixels.column(k).into_iter().zip(pixels.column(l));
            out[channel] = pairs
                .map(|(a, b)| {
                    if term == Term::Product {
                        (a - means[k]) * (b - means[l])
                    } else {
                        (a - b).abs()
                    }
                })
                .sum();
        });
    }
}
