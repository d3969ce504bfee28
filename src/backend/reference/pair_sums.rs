//! The sum of each layer and each pair of layers over each cell.

use ndarray::{Array3, ArrayRef3};

use crate::plan::Cuts;
use crate::{Result, Term, limits};

pub fn pair_sums(layers: &ArrayRef3<u8>, term: Term, cuts: Cuts<'_>) -> Result<Array3<u64>> {
    let count = layers.dim().2;
    let mut cells =
        limits::zeros::<u64>(cuts.corners().map(|cuts| cuts - 1), term.channels(count))?;
    for (row, down) in cuts.y.windows(2).enumerate() {
        for (column, across) in cuts.x.windows(2).enumerate() {
            for y in down[0] as usize..down[1] as usize {
                for x in across[0] as usize..across[1] as usize {
                    let value = |k: usize| u64::from(layers[[y, x, k]]);
                    let pairs = term.pairs(count).map(|(k, l)| match term {
                        Term::AbsDiff => value(k).abs_diff(value(l)),
                        Term::Product => value(k) * value(l),
                    });
                    for (channel, addend) in (0..count).map(value).chain(pairs).enumerate() {
                        cells[[row, column, channel]] += addend;
                    }
                }
            }
        }
    }
    Ok(cells)
}
