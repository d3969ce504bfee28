//! Rows of the layers in `layers::formulas`, in loops that the compiler vectorises.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::simd::{load, quotients, store_bytes, to_floats};
use crate::Layer;
use crate::layers::Filter;
use crate::layers::formulas::{LAB_TABLE, LBP_NEIGHBOURS, filtered, hsv, lab};

/// Rows are written in whole blocks, so that no loop has a scalar tail.
const BLOCK: usize = 32;

/// `rows` are above, at and below the pixels, each from the column before the first.
#[simd]
pub fn filter<S: Simd>(simd: S, filter: Filter, rows: [&[u16]; 3], width: usize, out: &mut [u8]) {
    let len = width.next_multiple_of(BLOCK);
    let square = [shifted(rows[0], len), shifted(rows[1], len), shifted(rows[2], len)];
    // Each arm has a loop of its own, with no choice left in it.
    macro_rules! run {
        ($($filter:ident),*) => {
            match filter {
                $(Filter::$filter => fill(&mut out[..len], #[inline(always)] |at| filtered(Filter::$filter, #[inline(always)] |x, y| i32::from(square[y][x][at] as u8))),)*
                Filter::Dxx => bend(simd, square[1], out),
                Filter::Dyy => bend(simd, [square[0][1], square[1][1], square[2][1]], out),
                Filter::Gradient => gradient(simd, square, out),
                Filter::Lbp => lbp(simd, square, out),
            }
        };
    }
    run!(Dx, Dy, Angle);
}

#[inline(always)]
fn shifted(row: &[u16], len: usize) -> [&[u16]; 3] {
    [&row[..len], &row[1..][..len], &row[2..][..len]]
}

/// Half the second difference. Like the next three, it is written out in 16 bits, as the detector spends time on it.
#[inline(always)]
fn bend<S: Simd>(simd: S, [before, at, after]: [&[u16]; 3], out: &mut [u8]) {
    for x in (0..at.len()).step_by(S::u16s::LEN) {
        let sides = load::<S, S::u16s>(simd, before, x) + load::<S, S::u16s>(simd, after, x);
        let difference = (sides - (load::<S, S::u16s>(simd, at, x) << 1)).cast_signed();
        store_bytes::<S>(difference.abs().cast_unsigned() >> 1, out, x);
    }
}

#[inline(always)]
fn saturation<S: Simd>(simd: S, [red, green, blue]: [&[u16]; 3], out: &mut [u8]) {
    for x in (0..red.len()).step_by(S::u16s::LEN) {
        let (red, green, blue): (S::u16s, S::u16s, S::u16s) =
            (load(simd, red, x), load(simd, green, x), load(simd, blue, x));
        let value = red.max(green).max(blue);
        let dividends = (value - red.min(green).min(blue)) * 255 + (value >> 1);
        store_bytes::<S>(quotients::<S>(to_floats::<S>(dividends), value.max(1)), out, x);
    }
}

#[inline(always)]
fn gradient<S: Simd>(simd: S, square: [[&[u16]; 3]; 3], out: &mut [u8]) {
    for x in (0..square[0][0].len()).step_by(S::u16s::LEN) {
        let dx =
            load::<S, S::u16s>(simd, square[1][2], x) - load::<S, S::u16s>(simd, square[1][0], x);
        let dy =
            load::<S, S::u16s>(simd, square[2][1], x) - load::<S, S::u16s>(simd, square[0][1], x);
        // Each square fits 16 bits, and so does half their sum.
        let (across, down) = (dx * dx, dy * dy);
        let [even, odd] = to_floats::<S>((across & down) + ((across ^ down) >> 1));
        let (even, odd): (S::i32s, S::i32s) = (even.sqrt().to_int(), odd.sqrt().to_int());
        store_bytes::<S>((even | (odd << 16)).bitcast(), out, x);
    }
}

#[inline(always)]
fn lbp<S: Simd>(simd: S, square: [[&[u16]; 3]; 3], out: &mut [u8]) {
    let (zero, one) = (S::i16s::splat(simd, 0), S::i16s::splat(simd, 1));
    for x in (0..square[0][0].len()).step_by(S::u16s::LEN) {
        let (centre, mut darker) = (load::<S, S::u16s>(simd, square[1][1], x).cast_signed(), zero);
        for (dx, dy) in LBP_NEIGHBOURS {
            let neighbour = load::<S, S::u16s>(simd, square[dy][dx], x).cast_signed();
            darker = darker + darker - neighbour.simd_lt(centre).select(-one, zero);
        }
        store_bytes::<S>(darker.cast_unsigned() ^ 255, out, x);
    }
}

/// One layer of HSV or CIELAB, from rows of red, green and blue.
#[simd]
pub fn colour_spaces<S: Simd>(
    simd: S,
    layer: Layer,
    [red, green, blue]: [&[u16]; 3],
    width: usize,
    out: &mut [u8],
) {
    let len = width.next_multiple_of(BLOCK);
    let (red, green, blue, out) = (&red[..len], &green[..len], &blue[..len], &mut out[..len]);
    let rgb = |at: usize| {
        [i32::from(red[at] as u8), i32::from(green[at] as u8), i32::from(blue[at] as u8)]
    };
    match layer {
        Layer::Hue => fill(
            out,
            #[inline(always)]
            |at| hsv(rgb(at))[0],
        ),
        Layer::Saturation => saturation(simd, [red, green, blue], out),
        Layer::Value => fill(
            out,
            #[inline(always)]
            |at| hsv(rgb(at))[2],
        ),
        _ => {
            let table = &*LAB_TABLE;
            match layer {
                Layer::LabL => fill(
                    out,
                    #[inline(always)]
                    |at| lab(table, rgb(at))[0],
                ),
                Layer::LabA => fill(
                    out,
                    #[inline(always)]
                    |at| lab(table, rgb(at))[1],
                ),
                _ => fill(
                    out,
                    #[inline(always)]
                    |at| lab(table, rgb(at))[2],
                ),
            }
        }
    }
}

#[inline(always)]
fn fill(out: &mut [u8], value: impl Fn(usize) -> i32) {
    for (at, out) in out.iter_mut().enumerate() {
        *out = value(at).clamp(0, 255) as u8;
    }
}
