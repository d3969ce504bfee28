//! YUV to interleaved RGB, in 16-bit lanes. Like any decoding, it runs here for every backend.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Cpu;
use super::simd::{load, mul_high};
use crate::yuv::{Chromas, YuvView};

/// Sums are in 64ths of a level, which is the most that keeps them within 16 bits.
const FRACTION_BITS: u32 = 6;
/// No colour, in a sample that has been shifted to the top of 16 bits.
const NEUTRAL: u16 = 1 << 15;
/// The shares of red and blue in luma.
const BT601: [f64; 2] = [0.299, 0.114];
const BT709: [f64; 2] = [0.2126, 0.0722];

impl Cpu {
    pub fn to_rgb(&self, image: &YuvView<'_>, out: &mut [u8]) {
        dispatch!(self.simd, simd => convert(simd, image, out));
    }
}

/// Factors for [`mul_high`], all positive. Green's are subtracted.
#[derive(Clone, Copy)]
struct Weights {
    luma: u16,
    v_in_red: u16,
    u_in_green: u16,
    v_in_green: u16,
    u_in_blue: u16,
    /// The luma of black.
    black: u16,
}

impl Weights {
    fn new(&YuvView { format, bt709, .. }: &YuvView<'_>) -> Self {
        let [red_share, blue_share] = if bt709 { BT709 } else { BT601 };
        let whole = f64::from((1u32 << 16) - (1 << (16 - format.bits)));
        let (black, luma_span, chroma_span) = if format.full_range {
            (0, whole, whole)
        } else {
            (16 << 8, 219.0 * 256.0, 224.0 * 256.0)
        };
        let factor = |weight: f64, span: f64| {
            (weight * f64::from(255u32 << (16 + FRACTION_BITS)) / span).round() as u16
        };
        let (red, blue, green) =
            (2.0 * (1.0 - red_share), 2.0 * (1.0 - blue_share), 1.0 - red_share - blue_share);
        Self {
            luma: factor(1.0, luma_span),
            v_in_red: factor(red, chroma_span),
            u_in_green: factor(blue * blue_share / green, chroma_span),
            v_in_green: factor(red * red_share / green, chroma_span),
            u_in_blue: factor(blue, chroma_span),
            black,
        }
    }

    /// Red, green and blue, which may still be over 255.
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, [y, u, v]: [&[u16]; 3], x: usize) -> [S::u16s; 3] {
        let luma = term(simd, y, x, self.luma) + (1 << (FRACTION_BITS - 1));
        let black = product(self.black, self.luma);
        let red = (luma + term(simd, v, x, self.v_in_red))
            .saturating_sub(black + product(NEUTRAL, self.v_in_red));
        let green = (luma + product(NEUTRAL, self.u_in_green) + product(NEUTRAL, self.v_in_green))
            .saturating_sub(
                term(simd, u, x, self.u_in_green) + term(simd, v, x, self.v_in_green) + black,
            );
        let blue = (luma + term(simd, u, x, self.u_in_blue))
            .saturating_sub(black + product(NEUTRAL, self.u_in_blue));
        [red >> FRACTION_BITS, green >> FRACTION_BITS, blue >> FRACTION_BITS]
    }
}

#[inline(always)]
fn term<S: Simd>(simd: S, row: &[u16], x: usize, factor: u16) -> S::u16s {
    mul_high::<S>(load(simd, row, x), S::u16s::splat(simd, factor))
}

#[inline(always)]
fn product(sample: u16, factor: u16) -> u16 {
    ((u32::from(sample) * u32::from(factor)) >> 16) as u16
}

#[simd]
fn convert<S: Simd>(simd: S, image: &YuvView<'_>, out: &mut [u8]) {
    let (format, len) = (image.format, S::u8s::LEN);
    let (width, weights) = (format.size.width, Weights::new(image));
    let [mut y, mut u, mut v] = [(); 3].map(|()| vec![NEUTRAL; width.next_multiple_of(len)]);
    let (weaver, mut pixels) = (Weaver::new(simd), vec![0; 3 * y.len()]);
    for (row, out) in out.chunks_exact_mut(3 * width).enumerate() {
        widen::<1>(image.luma_row(row), format.bits, &mut y);
        match image.new_chroma_rows(row) {
            Some(Chromas::Apart(rows)) => {
                for (samples, wide) in rows.into_iter().zip([&mut u, &mut v]) {
                    match format.chroma_step().width {
                        1 => widen::<1>(samples, format.bits, wide),
                        _ => widen::<2>(samples, format.bits, wide),
                    }
                }
            }
            Some(Chromas::Interleaved(pairs)) => widen_pairs(pairs, &mut u, &mut v),
            None => {}
        }
        for (x, pixels) in (0..).step_by(len).zip(pixels.chunks_exact_mut(3 * len)) {
            let low = weights.apply(simd, [&y, &u, &v], x);
            let high = weights.apply(simd, [&y, &u, &v], x + len / 2);
            let red = low[0].saturating_narrow(high[0]);
            let green = low[1].saturating_narrow(high[1]);
            let blue = low[2].saturating_narrow(high[2]);
            weaver.store([red, green, blue], pixels);
        }
        out.copy_from_slice(&pixels[..3 * width]);
    }
}

/// Shifts samples to the top of 16 bits, and repeats each for the pixels that share it.
#[inline(always)]
fn widen<const COPIES: usize>(samples: &[u8], bits: u32, wide: &mut [u16]) {
    let wide = wide.as_chunks_mut::<COPIES>().0;
    if bits == 8 {
        for (copies, &sample) in wide.iter_mut().zip(samples) {
            *copies = [u16::from(sample) << 8; COPIES];
        }
    } else {
        let spare = 16 - bits;
        for (copies, &sample) in wide.iter_mut().zip(samples.as_chunks().0) {
            *copies = [u16::from_le_bytes(sample).min(u16::MAX >> spare) << spare; COPIES];
        }
    }
}

/// The same for bytes of U and V in turn.
#[inline(always)]
fn widen_pairs(pairs: &[u8], u: &mut [u16], v: &mut [u16]) {
    let wide = u.as_chunks_mut().0.iter_mut().zip(v.as_chunks_mut().0);
    for ((u, v), &pair) in wide.zip(pairs.as_chunks().0) {
        let pair = u16::from_le_bytes(pair);
        (*u, *v) = ([pair << 8; 2], [pair & 0xff00; 2]);
    }
}

/// Interleaves three channels with one shuffle each, which stays within blocks of 16 bytes.
///
/// Sixteen pixels fill three blocks, and at each place those hold three different channels. So a
/// channel is shuffled into its places once, and each block picks from the three results.
struct Weaver<S: Simd> {
    shuffles: [S::u8s; 3],
    /// The places whose remainder by 3 is 0, and 1.
    masks: [S::mask8s; 2],
}

impl<S: Simd> Weaver<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let pixel =
            |channel: usize, place: usize| (((channel + 2 * place) % 3 * 16 + place) / 3) as u8;
        let remainders = S::u8s::from_fn(simd, |lane| (lane % 16 % 3) as u8);
        Self {
            shuffles: [0, 1, 2]
                .map(|channel| S::u8s::from_fn(simd, |lane| pixel(channel, lane % 16))),
            masks: [remainders.simd_eq(0), remainders.simd_eq(1)],
        }
    }

    #[inline(always)]
    fn store(&self, [red, green, blue]: [S::u8s; 3], pixels: &mut [u8]) {
        let red = red.swizzle_dyn_within_blocks(self.shuffles[0]);
        let green = green.swizzle_dyn_within_blocks(self.shuffles[1]);
        let blue = blue.swizzle_dyn_within_blocks(self.shuffles[2]);
        let [first, second] = self.masks;
        let thirds = [
            first.select(red, second.select(green, blue)),
            first.select(green, second.select(blue, red)),
            first.select(blue, second.select(red, green)),
        ];
        for block in 0..S::u8s::LEN / 16 {
            for (third, bytes) in thirds.iter().enumerate() {
                pixels[48 * block + 16 * third..][..16]
                    .copy_from_slice(&bytes.as_slice()[16 * block..][..16]);
            }
        }
    }
}
