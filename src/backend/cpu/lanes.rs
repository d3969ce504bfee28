//! Small matrices, with one in each lane.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayViewMut2};

/// Gives each of the first rows of `group` a lane. Spare lanes repeat the last.
#[inline(always)]
pub fn to_lanes<S: Simd>(group: ArrayView2<'_, f32>, out: &mut [S::f32s]) {
    for lane in 0..S::f32s::LEN {
        let row = group.row(lane.min(group.nrows() - 1));
        match row.as_slice() {
            Some(row) => out.iter_mut().zip(row).for_each(|(out, &entry)| out[lane] = entry),
            None => out.iter_mut().zip(row).for_each(|(out, &entry)| out[lane] = entry),
        }
    }
}

/// Undoes [`to_lanes`].
#[inline(always)]
pub fn from_lanes<S: Simd>(entries: &[S::f32s], mut out: ArrayViewMut2<'_, f32>) {
    for (lane, row) in out.rows_mut().into_iter().enumerate() {
        let row = row.into_slice().expect("a row is contiguous");
        row.iter_mut().zip(entries).for_each(|(out, entry)| *out = entry[lane]);
    }
}

/// `start` plus the products of two lists.
#[inline(always)]
pub fn dot<S: Simd, V: SimdFloat<S>>(a: &[V], b: &[V], start: V) -> V {
    let mut sum = start;
    for (&a, &b) in a.iter().zip(b) {
        sum = a.mul_add(b, sum);
    }
    sum
}

/// The natural logarithm of `value · 2^exponent`, from the series of atanh on a mantissa near 1.
#[inline(always)]
pub fn ln<S: Simd>(value: S::f32s, exponent: S::f32s) -> S::f32s {
    let bits = value.bitcast::<S::i32s>();
    let own_exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = (bits - (own_exponent << 23)).bitcast::<S::f32s>();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = (((square * (2.0 / 9.0) + 2.0 / 7.0) * square + 2.0 / 5.0) * square + 2.0 / 3.0)
        * square
        + 2.0;
    (own_exponent.to_float::<S::f32s>() + exponent) * LN_2 + series * ratio
}
