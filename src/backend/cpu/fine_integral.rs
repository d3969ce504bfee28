//! Integral images at every pixel, for a few layers. Lanes run across the channels, as the result has them.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{load, prefetch, store};
use crate::Term;

/// A byte shuffle picks from so many.
pub const MOST_LAYERS: usize = 16;
/// The pixels that each vector of channels goes over in turn.
const RUN: usize = 32;
/// More than a run's pixels and sums take. Places modulo these need no bounds check.
const RUN_BYTES: usize = RUN * MOST_LAYERS;
const RUN_SUMS: usize = (RUN * MOST_LAYERS * (MOST_LAYERS + 3) / 2).next_power_of_two();

#[derive(Default)]
pub struct FineSummer {
    layers: usize,
    /// For each channel: its first layer, its second, and 255 if it has a second.
    picks: Rows<u32>,
    totals: Rows<u32>,
    /// The sums along the row, for a run of corners.
    run: Rows<u32>,
    /// The next row, interleaved.
    pub pixels: Rows<u8>,
}

impl FineSummer {
    pub fn start(&mut self, layers: usize, term: Term, width: usize) {
        let pitch = self.picks.reshape(3, term.channels(layers)).pitch();
        self.picks.zero();
        let own = (0..layers).map(|k| [k, k, 0]);
        for (channel, picks) in own.chain(term.pairs(layers).map(|(k, l)| [k, l, 255])).enumerate()
        {
            for (row, pick) in picks.into_iter().enumerate() {
                self.picks.all_mut()[row * pitch + channel] = pick as u32;
            }
        }
        self.layers = layers;
        self.totals.reshape(1, term.channels(layers));
        self.run.reshape(1, RUN_SUMS);
        self.pixels.reshape(1, width * layers + RUN_BYTES);
    }

    /// Writes the row of corners below `above`.
    pub fn row<S: Simd>(&mut self, simd: S, term: Term, above: &[u32], out: &mut [u32]) {
        match term {
            Term::AbsDiff => self.row_of::<S, false>(simd, term.channels(self.layers), above, out),
            Term::Product => self.row_of::<S, true>(simd, term.channels(self.layers), above, out),
        }
    }

    #[simd]
    fn row_of<S: Simd, const PRODUCT: bool>(
        &mut self,
        simd: S,
        channels: usize,
        above: &[u32],
        out: &mut [u32],
    ) {
        let (lanes, layers, len) = (S::u32s::LEN, self.layers, RUN * channels);
        let (totals, run) = (self.totals.row_mut(0), &mut self.run.row_mut(0)[..RUN_SUMS + lanes]);
        totals.fill(0);
        out[..channels].fill(0);
        for (index, above) in above[channels..].chunks(len).enumerate() {
            let pixels = &self.pixels.row(0)[index * RUN * layers..][..RUN_BYTES + 16];
            let (out, later) = out[channels + index * len..].split_at_mut(above.len());
            let mut upcoming =
                bytemuck::must_cast_slice::<_, u8>(&later[..len.min(later.len())]).chunks(64);
            // Last channels first: what a short vector spills into the next corner is then overwritten.
            for channel in (0..channels.div_ceil(lanes)).rev().map(|vector| vector * lanes) {
                let first = load::<S, S::u32s>(simd, self.picks.row(0), channel).to_bytes();
                let second = load::<S, S::u32s>(simd, self.picks.row(1), channel).to_bytes();
                let paired: S::u32s = load(simd, self.picks.row(2), channel);
                let (mut total, alone): (S::u32s, _) = (load(simd, totals, channel), !paired & 1);
                for x in 0..RUN {
                    if x * lanes % 16 == 0 {
                        prefetch(
                            simd,
                            upcoming.next().and_then(|line| line.get(..1)).unwrap_or_default(),
                        );
                    }
                    let pixel = S::u8s::block_splat(load::<S, u8x16<S>>(
                        simd,
                        pixels,
                        x * layers % RUN_BYTES,
                    ));
                    let a = pixel.swizzle_dyn_within_blocks(first).bitcast::<S::u32s>() & 255;
                    let b = pixel.swizzle_dyn_within_blocks(second).bitcast::<S::u32s>() & paired;
                    total += match PRODUCT {
                        true => a
                            .bitcast::<S::i16s>()
                            .pairwise_dot_product((b | alone).bitcast::<S::i16s>()),
                        false => (a - b).cast_signed().abs(),
                    }
                    .cast_unsigned();
                    store(total, run, (x * channels + channel) % RUN_SUMS);
                }
                store(total, totals, channel);
            }
            for ((out, above), along) in out.iter_mut().zip(above).zip(&*run) {
                *out = above.wrapping_add(*along);
            }
        }
    }
}
