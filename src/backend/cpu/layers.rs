//! The built-in layers, streamed a row at a time through rings that stay in cache.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::formulas::{colour_spaces, filter};
use super::resize::{Planes, Resizer};
use super::rows::Rows;
use super::simd::{load, mul_high, quotients, store, store_bytes};
use crate::Layer;
use crate::backend::{Stage, Stopwatch};
use crate::layers::{
    CONTRAST_FLOOR, CONTRAST_GAIN, CONTRAST_RADIUS, Channel, GRADIENT_CEILING, HALO,
};
use crate::plan::Level;

const SIDE: usize = 2 * CONTRAST_RADIUS + 1;
/// Colour rows are kept from above the row being finished to the newest, and gradients from that row on.
const COLOUR_RING: usize = HALO + 2;
const GRADIENT_RING: usize = CONTRAST_RADIUS + 1;

/// The layers that come out together, from loops that share their work.
const FUSED: [Layer; 13] = {
    use Layer::*;
    [
        Red,
        Green,
        Blue,
        Luma,
        U,
        V,
        Magnitude,
        Orientation0,
        Orientation30,
        Orientation60,
        Orientation90,
        Orientation120,
        Orientation150,
    ]
};

/// The state of one level's stream. Rows and columns count from the corner of the halo.
#[derive(Default)]
pub struct LayerStream {
    resizer: Resizer,
    /// The row of the output that each fused layer goes to, if it is wanted.
    slots: [Option<usize>; FUSED.len()],
    layers: Vec<Layer>,
    wants_gradients: bool,
    rows_resized: usize,
    /// Red, green and blue.
    colours: Rows<u16>,
    /// |dx|, with the top bit set where the signs differ, and |dy|.
    gradients: Rows<u16>,
    magnitudes: Rows<u16>,
    /// The sum of each column of `magnitudes`.
    columns: Rows<u16>,
    lumas: Rows<u16>,
}

impl LayerStream {
    pub fn start<S: Simd>(&mut self, level: &Level, source: &Planes, layers: &[Layer]) {
        let padded = level.with_halo();
        self.resizer.prepare::<S>(&padded, source);
        self.slots = FUSED.map(|layer| layers.iter().position(|&wanted| wanted == layer));
        self.wants_gradients = layers.iter().any(|layer| layer.is_gradient());
        layers.clone_into(&mut self.layers);
        self.rows_resized = 0;
        let width = padded.size.width;
        self.colours.reshape(3 * COLOUR_RING, width);
        self.gradients.reshape(2 * GRADIENT_RING, width);
        self.magnitudes.reshape(SIDE, width).zero();
        self.columns.reshape(1, width).zero();
        self.lumas.reshape(3, width);
    }

    /// Writes row `y` of each layer to `out`, `pitch` apart. Rows must be asked for in order.
    pub fn row<S: Simd>(
        &mut self,
        simd: S,
        (level, source): (&Level, &Planes),
        y: usize,
        out: &mut [u8],
        pitch: usize,
        watch: &mut Stopwatch<'_>,
    ) {
        let (width, padded) = (level.size.width, level.with_halo());
        while self.rows_resized <= y + 2 * HALO {
            let (newest, colour_pitch) = (self.rows_resized, self.colours.pitch());
            let colours = self.colours.rows_mut(3 * (newest % COLOUR_RING), 3);
            self.resizer.row(simd, &padded, source, newest, colours, colour_pitch);
            watch.lap(Stage::Resize);
            if self.wants_gradients && newest >= 2 {
                self.add_gradients(simd, newest - 1, width + 2 * CONTRAST_RADIUS);
            }
            self.rows_resized += 1;
            if newest < y + 2 * HALO {
                watch.lap(Stage::Layers);
            }
        }
        let mut out =
            Output { rows: out, starts: self.slots.map(|slot| slot.map(|slot| slot * pitch)) };
        self.colour_layers(simd, y + HALO, width, &mut out);
        if self.wants_gradients {
            self.gradient_layers(simd, y + HALO, width, &mut out);
        }
        self.other_layers(simd, y + HALO, width, out.rows, pitch);
        watch.lap(Stage::Layers);
    }

    /// Finds the gradients of colour row `y`, from its second column on.
    #[simd]
    fn add_gradients<S: Simd>(&mut self, simd: S, y: usize, width: usize) {
        let pitch = self.colours.pitch();
        let [above, here, below] = [
            colour_row(&self.colours, y - 1),
            colour_row(&self.colours, y),
            colour_row(&self.colours, y + 1),
        ];
        let (across, down) =
            self.gradients.rows_mut(2 * (y % GRADIENT_RING), 2).split_at_mut(pitch);
        let (magnitudes, columns) = (self.magnitudes.row_mut(y % SIDE), self.columns.row_mut(0));
        for x in (0..width).step_by(S::u16s::LEN) {
            let [mut best, mut dx, mut dy] = [S::i16s::splat(simd, 0); 3];
            for channel in 0..3 {
                let at = channel * pitch + x;
                let next_dx = signed(simd, here, at + 2) - signed(simd, here, at);
                let next_dy = signed(simd, below, at + 1) - signed(simd, above, at + 1);
                let strength = next_dx.abs() + next_dy.abs();
                let stronger = strength.simd_gt(best);
                (dx, dy) = if channel == 0 {
                    (next_dx, next_dy)
                } else {
                    (stronger.select(next_dx, dx), stronger.select(next_dy, dy))
                };
                best = best.max(strength);
            }
            store((dx.abs() | ((dx ^ dy) & i16::MIN)).cast_unsigned(), across, x);
            store(dy.abs().cast_unsigned(), down, x);
            let newest = magnitude::<S>(dx.abs(), dy.abs()).cast_unsigned();
            let oldest: S::u16s = load(simd, magnitudes, x);
            store(load::<S, S::u16s>(simd, columns, x) + newest - oldest, columns, x);
            store(newest, magnitudes, x);
        }
    }

    #[simd]
    fn colour_layers<S: Simd>(&self, simd: S, y: usize, width: usize, out: &mut Output<'_>) {
        let (colours, pitch) = (colour_row(&self.colours, y), self.colours.pitch());
        for x in (0..width).step_by(S::u16s::LEN) {
            let [red, green, blue] = rgb(simd, colours, pitch, x + HALO);
            let luma = luma::<S>(red, green, blue);
            out.put::<S>(Layer::Red, x, red);
            out.put::<S>(Layer::Green, x, green);
            out.put::<S>(Layer::Blue, x, blue);
            out.put::<S>(Layer::Luma, x, luma);
            out.put::<S>(Layer::U, x, (blue + 128).saturating_sub(luma).min(255));
            out.put::<S>(Layer::V, x, (red + 128).saturating_sub(luma).min(255));
        }
    }

    #[simd]
    fn gradient_layers<S: Simd>(&self, simd: S, y: usize, width: usize, out: &mut Output<'_>) {
        let columns = self.columns.row(0);
        let (across, down) =
            self.gradients.rows(2 * (y % GRADIENT_RING), 2).split_at(self.gradients.pitch());
        for x in (0..width).step_by(S::u16s::LEN) {
            let around = &columns[x..x + S::u16s::LEN + SIDE];
            let mut surroundings = S::u16s::splat(simd, CONTRAST_FLOOR as u16);
            for offset in 0..SIDE {
                surroundings += load::<S, S::u16s>(simd, around, offset);
            }
            let gain =
                quotients::<S>([S::f32s::splat(simd, CONTRAST_GAIN as f32); 2], surroundings);
            let tagged_dx: S::u16s = load(simd, across, x + CONTRAST_RADIUS);
            let dy: S::u16s = load(simd, down, x + CONTRAST_RADIUS);
            let opposed = tagged_dx.cast_signed().simd_lt(0);
            let dx = mul_high::<S>(tagged_dx << 8, gain).min(GRADIENT_CEILING as u16).cast_signed();
            let dy = mul_high::<S>(dy << 8, gain).min(GRADIENT_CEILING as u16).cast_signed();

            let (past_30, short_of_60) = (dy * 7 - (dx << 2), dx * 7 - (dy << 2));
            let (shallow, steep) =
                (share::<S>(short_of_60.min(dy << 3)), share::<S>(past_30.min(dx << 3)));
            let zero = S::u16s::splat(simd, 0);
            out.put::<S>(Layer::Magnitude, x, magnitude::<S>(dx, dy).min(255).cast_unsigned());
            out.put::<S>(Layer::Orientation0, x, share::<S>(-past_30));
            out.put::<S>(Layer::Orientation30, x, opposed.select(zero, shallow));
            out.put::<S>(Layer::Orientation60, x, opposed.select(zero, steep));
            out.put::<S>(Layer::Orientation90, x, share::<S>(-short_of_60));
            out.put::<S>(Layer::Orientation120, x, opposed.select(steep, zero));
            out.put::<S>(Layer::Orientation150, x, opposed.select(shallow, zero));
        }
    }

    fn other_layers<S: Simd>(
        &mut self,
        simd: S,
        y: usize,
        width: usize,
        out: &mut [u8],
        pitch: usize,
    ) {
        if self.layers.iter().any(|layer| matches!(layer, Layer::Filtered(Channel::Luma, _))) {
            let first_new = if y == HALO { y - 1 } else { y + 1 };
            (first_new..=y + 1).for_each(|y| self.add_lumas(simd, y, width + 2 * HALO));
        }
        let (colours, lumas) = (&self.colours, &self.lumas);
        let row = |channel: Channel, y: usize| match channel {
            Channel::Luma => lumas.row(y % 3),
            _ => colours.row(3 * (y % COLOUR_RING) + channel as usize),
        };
        for (&layer, out) in self.layers.iter().zip(out.chunks_exact_mut(pitch)) {
            match layer {
                Layer::Zero | Layer::X | Layer::Y => out[..width].fill(0),
                Layer::Filtered(channel, kind) => {
                    filter(
                        simd,
                        kind,
                        [
                            &row(channel, y - 1)[HALO - 1..],
                            &row(channel, y)[HALO - 1..],
                            &row(channel, y + 1)[HALO - 1..],
                        ],
                        width,
                        out,
                    );
                }
                Layer::Hue
                | Layer::Saturation
                | Layer::Value
                | Layer::LabL
                | Layer::LabA
                | Layer::LabB => {
                    colour_spaces(
                        simd,
                        layer,
                        [Channel::Red, Channel::Green, Channel::Blue]
                            .map(|channel| &row(channel, y)[HALO..]),
                        width,
                        out,
                    );
                }
                _ => {}
            }
        }
    }

    #[simd]
    fn add_lumas<S: Simd>(&mut self, simd: S, y: usize, width: usize) {
        let (colours, pitch, lumas) =
            (colour_row(&self.colours, y), self.colours.pitch(), self.lumas.row_mut(y % 3));
        for x in (0..width).step_by(S::u16s::LEN) {
            let [red, green, blue] = rgb(simd, colours, pitch, x);
            store(luma::<S>(red, green, blue), lumas, x);
        }
    }
}

/// One row of each wanted layer.
struct Output<'a> {
    rows: &'a mut [u8],
    starts: [Option<usize>; FUSED.len()],
}

impl Output<'_> {
    #[inline(always)]
    fn put<S: Simd>(&mut self, layer: Layer, x: usize, values: S::u16s) {
        if let Some(start) =
            FUSED.iter().position(|&fused| fused == layer).and_then(|place| self.starts[place])
        {
            store_bytes::<S>(values, self.rows, start + x);
        }
    }
}

#[inline(always)]
fn colour_row(colours: &Rows<u16>, y: usize) -> &[u16] {
    colours.rows(3 * (y % COLOUR_RING), 3)
}

#[inline(always)]
fn signed<S: Simd>(simd: S, row: &[u16], at: usize) -> S::i16s {
    load::<S, S::u16s>(simd, row, at).cast_signed()
}

#[inline(always)]
fn rgb<S: Simd>(simd: S, colours: &[u16], pitch: usize, x: usize) -> [S::u16s; 3] {
    [load(simd, colours, x), load(simd, colours, pitch + x), load(simd, colours, 2 * pitch + x)]
}

#[inline(always)]
fn luma<S: Simd>(red: S::u16s, green: S::u16s, blue: S::u16s) -> S::u16s {
    (red * 77 + green * 150 + blue * 29 + 128) >> 8
}

#[inline(always)]
fn magnitude<S: Simd>(dx: S::i16s, dy: S::i16s) -> S::i16s {
    ((dx.max(dy) << 2) + dx.min(dy)).max((dx + dy) * 3) >> 2
}

#[inline(always)]
fn share<S: Simd>(quarters: S::i16s) -> S::u16s {
    (quarters >> 2).max(0).min(255).cast_unsigned()
}
