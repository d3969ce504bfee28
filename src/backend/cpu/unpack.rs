//! Interleaved pixels into a row for each channel, and back.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::simd::{
    load, load_blocks, store, store_clipped, transpose, zip_high_in_blocks, zip_low_in_blocks,
};

/// Splits a `(width, channels)` row into `planes`, whose rows are `pitch` apart.
#[simd]
pub fn unpack<S: Simd>(simd: S, row: ArrayView2<'_, u8>, planes: &mut [u8], pitch: usize) {
    let (width, channels) = row.dim();
    // BGR is read forwards.
    let backwards = channels == 3 && row.strides() == [3, -1];
    if let Some(bytes) = if backwards { row.to_slice_memory_order() } else { row.to_slice() } {
        let done = match channels {
            3 => unpack_rgb(simd, bytes, backwards, planes, pitch),
            4 => unpack_even::<S, 4>(simd, bytes, planes, pitch),
            8 => unpack_even::<S, 8>(simd, bytes, planes, pitch),
            12 => unpack_even::<S, 12>(simd, bytes, planes, pitch),
            ..8 => unpack_any::<S, 8>(simd, bytes, channels, planes, pitch),
            _ => unpack_any::<S, 16>(simd, bytes, channels, planes, pitch),
        };
        for x in done..width {
            for (channel, &value) in row.row(x).iter().enumerate() {
                planes[channel * pitch + x] = value;
            }
        }
        return;
    }
    for (channel, values) in row.columns().into_iter().enumerate() {
        let plane = &mut planes[channel * pitch..][..width];
        match values.as_slice() {
            Some(values) => plane.copy_from_slice(values),
            None => plane.iter_mut().enumerate().for_each(|(x, out)| *out = values[x]),
        }
    }
}

/// Where byte `lane` of a channel lies among the first two, and then the last, of three vectors of pixels.
#[inline(always)]
fn rgb_picks<S: Simd>(simd: S, channel: usize) -> [S::u8s; 2] {
    let len = S::u8s::LEN;
    let from_last =
        |lane: usize| if 3 * lane + channel < 2 * len { lane } else { 3 * lane + channel - len };
    [
        S::u8s::from_fn(simd, |lane| (3 * lane + channel) as u8),
        S::u8s::from_fn(simd, |lane| from_last(lane) as u8),
    ]
}

/// Returns the pixels done.
#[inline(always)]
fn unpack_rgb<S: Simd>(
    simd: S,
    bytes: &[u8],
    backwards: bool,
    planes: &mut [u8],
    pitch: usize,
) -> usize {
    let (len, width) = (S::u8s::LEN, bytes.len() / 3);
    if width < len {
        return 0;
    }
    let red = if backwards { 2 } else { 0 };
    let picks = [rgb_picks(simd, red), rgb_picks(simd, 1), rgb_picks(simd, 2 - red)];
    for x in (0..width).step_by(len) {
        let x = x.min(width - len);
        let [a, b, c]: [S::u8s; 3] = [
            load(simd, bytes, 3 * x),
            load(simd, bytes, 3 * x + len),
            load(simd, bytes, 3 * x + 2 * len),
        ];
        for (channel, [first, last]) in picks.into_iter().enumerate() {
            store(
                a.concat_swizzle_dyn(b, first).concat_swizzle_dyn(c, last),
                planes,
                channel * pitch + x,
            );
        }
    }
    width
}

/// A vector for each of an even number of channels, from vectors whose blocks have 16 whole pixels between them.
#[inline(always)]
fn by_channel<S: Simd, const CHANNELS: usize>(pixels: [S::u8s; CHANNELS]) -> [S::u8s; CHANNELS] {
    // A perfect shuffle doubles each byte's place, modulo the last. Four take pixel 1 to place 1.
    #[inline(always)]
    fn shuffle<S: Simd, const LEN: usize>(vectors: [S::u8s; LEN]) -> [S::u8s; LEN] {
        let mut next = vectors;
        for i in 0..LEN / 2 {
            next[2 * i] = zip_low_in_blocks::<S>(vectors[i], vectors[i + LEN / 2]);
            next[2 * i + 1] = zip_high_in_blocks::<S>(vectors[i], vectors[i + LEN / 2]);
        }
        next
    }
    shuffle::<S, CHANNELS>(shuffle::<S, CHANNELS>(shuffle::<S, CHANNELS>(shuffle::<S, CHANNELS>(
        pixels,
    ))))
}

/// Each of an even number of channels of the first vector of pixels.
#[inline(always)]
pub fn channels_of<S: Simd, const CHANNELS: usize>(simd: S, pixels: &[u8]) -> [S::u8s; CHANNELS] {
    let (pixels, mut vectors) =
        (&pixels[..CHANNELS * S::u8s::LEN], [S::u8s::splat(simd, 0); CHANNELS]);
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = load_blocks(
            simd,
            #[inline(always)]
            |block| &pixels[16 * (block * CHANNELS + index)..],
        );
    }
    by_channel::<S, CHANNELS>(vectors)
}

/// Returns the pixels done.
#[inline(always)]
fn unpack_even<S: Simd, const CHANNELS: usize>(
    simd: S,
    bytes: &[u8],
    planes: &mut [u8],
    pitch: usize,
) -> usize {
    let (len, width) = (S::u8s::LEN, bytes.len() / CHANNELS);
    let Some(last) = width.checked_sub(len) else { return 0 };
    for x in (0..width).step_by(len).map(|x| x.min(last)) {
        for (channel, &vector) in
            channels_of::<S, CHANNELS>(simd, &bytes[x * CHANNELS..]).iter().enumerate()
        {
            store(vector, planes, channel * pitch + x);
        }
    }
    width
}

/// Takes `GROUP` channels at a time, as if each pixel had so many. Returns the pixels done.
#[inline(always)]
fn unpack_any<S: Simd, const GROUP: usize>(
    simd: S,
    bytes: &[u8],
    channels: usize,
    planes: &mut [u8],
    pitch: usize,
) -> usize {
    // A pixel is read as whole blocks, which must not pass the end of the row.
    let (len, width) = (
        S::u8s::LEN,
        (bytes.len() + channels).saturating_sub(channels.next_multiple_of(16)) / channels,
    );
    if width < len {
        return 0;
    }
    let spread = S::u8s::from_fn(simd, |lane| (lane % 16 / GROUP * channels + lane % GROUP) as u8);
    for (first, planes) in (0..channels).step_by(GROUP).zip(planes.chunks_mut(GROUP * pitch)) {
        let count = (channels - first).min(GROUP);
        for x in (0..width).step_by(len) {
            let (x, mut square) = (x.min(width - len), [S::u8s::splat(simd, 0); GROUP]);
            let pixels = &bytes[x * channels + first..][..(len - 1) * channels + 16];
            for (pixel, vector) in (0..).step_by(16 / GROUP).zip(&mut square) {
                *vector = load_blocks(
                    simd,
                    #[inline(always)]
                    |block| &pixels[(16 * block + pixel) * channels..],
                );
                if GROUP < 16 {
                    *vector = vector.swizzle_dyn_within_blocks(spread);
                }
            }
            let square = by_channel::<S, GROUP>(square);
            for (channel, &vector) in square[..count].iter().enumerate() {
                store(vector, planes, channel * pitch + x);
            }
        }
    }
    width
}

/// Joins `channels` rows of `planes` into the interleaved row `out`.
#[simd]
pub fn interleave<S: Simd>(simd: S, planes: &[u8], pitch: usize, channels: usize, out: &mut [u8]) {
    let width = out.len() / channels;
    for x in (0..width).step_by(16) {
        // Last channels first: what a short vector spills into the next pixel is then overwritten.
        for first in (0..channels).step_by(16).rev() {
            let mut square = [u8x16::splat(simd, 0); 16];
            for (channel, vector) in (first..).zip(&mut square) {
                *vector = load(simd, planes, channel.min(channels - 1) * pitch + x);
            }
            for (pixel, &vector) in (x..).zip(&transpose(square)) {
                if pixel < width {
                    store_clipped(vector, out, pixel * channels + first);
                }
            }
        }
    }
}
