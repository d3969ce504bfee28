//! A decoded frame's samples, and their conversion to upright 8-bit sRGB.

use std::borrow::{Borrow, Cow};
use std::ops::Not;
use std::path::Path;

use bytemuck::Pod;
use image::metadata::Orientation;
use image::{RgbImage, imageops};

use super::{ColorProfile, damaged};
use crate::io::sample_range::is_scaled_u8;
use crate::io::{Cause, SampleHistogram, SampleRange};
use crate::limits::try_zeroed_vec;
use crate::{Result, Size};

/// Resampling leaves floats slightly outside the unit range.
const FLOAT_TOLERANCE: f32 = 0.01;

/// Interleaved samples in row-major order, without padding.
pub enum Samples {
    U8(Vec<u8>),
    U16(Vec<u16>),
    F32(Vec<f32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColorModel {
    Gray,
    Rgb,
    Cmyk,
}

impl ColorModel {
    pub fn channel_count(self) -> usize {
        match self {
            Self::Gray => 1,
            Self::Rgb => 3,
            Self::Cmyk => 4,
        }
    }

    /// Converts a row of `colors` to RGB without a color profile.
    fn convert_row(self, colors: &[u8], output: &mut [u8]) {
        let output_pixels = output.as_chunks_mut::<3>().0;
        match self {
            Self::Gray => {
                for (pixel, &gray) in output_pixels.iter_mut().zip(colors) {
                    *pixel = [gray; 3];
                }
            }
            Self::Rgb => output.copy_from_slice(colors),
            Self::Cmyk => {
                for (pixel, &[cyan, magenta, yellow, black]) in
                    output_pixels.iter_mut().zip(colors.as_chunks().0)
                {
                    let brightness = 1.0 - f32::from(black) / 255.0;
                    *pixel =
                        [cyan, magenta, yellow].map(|ink| (f32::from(!ink) * brightness) as u8);
                }
            }
        }
    }
}

/// The meaning of the channel that follows the color channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alpha {
    None,
    Straight,
    Premultiplied,
}

/// One frame as its file stores it.
pub struct Raster {
    pub size: Size,
    pub samples: Samples,
    pub color_model: ColorModel,
    pub alpha: Alpha,
    /// Whether 0 means white in a gray image, or full ink in a CMYK image.
    pub is_inverted: bool,
    /// The ranges that the file declares for 16-bit samples. The first that holds them is used.
    pub declared_ranges: Vec<SampleRange>,
    pub color_profile: Option<ColorProfile>,
    pub orientation: Orientation,
}

impl Raster {
    /// Creates a raster without metadata. A `channel_count` of 1 to 4 means gray, gray with alpha,
    /// RGB and RGBA.
    pub fn new(size: Size, channel_count: usize, samples: Samples) -> Self {
        Self {
            size,
            samples,
            color_model: if channel_count < 3 { ColorModel::Gray } else { ColorModel::Rgb },
            alpha: if channel_count.is_multiple_of(2) { Alpha::Straight } else { Alpha::None },
            is_inverted: false,
            declared_ranges: Vec::new(),
            color_profile: None,
            orientation: Orientation::NoTransforms,
        }
    }

    pub fn has_u16_samples(&self) -> bool {
        matches!(self.samples, Samples::U16(_))
    }

    /// Converts the samples to upright sRGB on white. `path` names the file in warnings.
    pub fn into_rgb(
        mut self,
        sample_range: Option<SampleRange>,
        path: &Path,
    ) -> Result<RgbImage, Cause> {
        let is_rgb = self.color_model == ColorModel::Rgb && self.alpha == Alpha::None;
        let pixels = match &mut self.samples {
            Samples::U8(samples) if is_rgb => {
                let mut pixels = std::mem::take(samples);
                self.convert_rgb_in_place(&mut pixels, path)?;
                pixels
            }
            _ => self.convert_samples(sample_range, path)?,
        };
        drop(self.samples);
        let image = RgbImage::from_raw(self.size.width as u32, self.size.height as u32, pixels);
        apply_orientation(image.ok_or_else(|| damaged("pixels are missing"))?, self.orientation)
    }

    fn channel_count(&self) -> usize {
        self.color_model.channel_count() + usize::from(self.alpha != Alpha::None)
    }

    /// Returns the declared ranges, and then the full range if the samples' meaning requires it.
    fn list_declared_ranges(&self) -> Cow<'_, [SampleRange]> {
        // A conversion from a color profile depends on the full range, and ink has no exposure. Many
        // writers attach an sRGB profile to any data.
        let profile = self.color_profile.as_ref();
        if profile.is_some_and(|profile| profile.is_converted(self.color_model))
            || self.color_model == ColorModel::Cmyk
        {
            return [&self.declared_ranges[..], &[SampleRange::FULL]].concat().into();
        }
        self.declared_ranges.as_slice().into()
    }

    fn convert_rgb_in_place(&self, pixels: &mut [u8], path: &Path) -> Result<(), Cause> {
        let profile = self.color_profile.as_ref();
        let Some(transform) = profile.and_then(|profile| profile.load_u8(self.color_model, path))
        else {
            return Ok(());
        };
        let mut source_row = try_zeroed_vec(3 * self.size.width)?;
        for row in pixels.chunks_exact_mut(source_row.len()) {
            source_row.copy_from_slice(row);
            transform.transform(&source_row, row)?;
        }
        Ok(())
    }

    fn convert_samples(
        &self,
        sample_range: Option<SampleRange>,
        path: &Path,
    ) -> Result<Vec<u8>, Cause> {
        match &self.samples {
            Samples::U8(samples) => {
                let profile = self.color_profile.as_ref();
                let transform = profile.and_then(|profile| profile.load_u8(self.color_model, path));
                let convert_row = |colors: &[u8], output: &mut [u8]| {
                    match &transform {
                        Some(transform) => transform.transform(colors, output)?,
                        None => self.color_model.convert_row(colors, output),
                    }
                    Ok(())
                };
                self.convert_rows(samples, |sample| sample, |alpha| alpha, convert_row)
            }
            Samples::U16(samples) => {
                let range = sample_range.unwrap_or_else(|| infer_common_range([self]));
                let table = range.to_lookup_table();
                let to_u8 = |sample: u16| table[usize::from(sample)];
                self.convert_deep_samples(
                    samples,
                    range,
                    to_u8,
                    self.infer_alpha_range(samples),
                    path,
                )
            }
            Samples::F32(samples) => {
                let range = sample_range.map_or_else(|| validate_unit_range(samples), Ok)?;
                let alphas = self.iter_alphas(samples);
                let is_unit_alpha = alphas.fold(0.0, f32::max) <= 1.0 + FLOAT_TOLERANCE;
                let alpha_range = if is_unit_alpha { SampleRange::UNIT } else { range };
                self.convert_deep_samples(
                    samples,
                    range,
                    |sample| range.to_u8(sample),
                    alpha_range,
                    path,
                )
            }
        }
    }

    /// Converts 16-bit or float `samples`. `to_u8` is `range.to_u8`, or a faster equivalent.
    fn convert_deep_samples<S: Copy + Into<f64>>(
        &self,
        samples: &[S],
        range: SampleRange,
        to_u8: impl Fn(S) -> u8,
        alpha_range: SampleRange,
        path: &Path,
    ) -> Result<Vec<u8>, Cause> {
        let to_alpha = |alpha| alpha_range.to_u8(alpha);
        let profile = self.color_profile.as_ref();
        let Some(transform) = profile.and_then(|profile| profile.load_u16(self.color_model, path))
        else {
            return self.convert_rows(samples, to_u8, to_alpha, |colors, output| {
                self.color_model.convert_row(colors, output);
                Ok(())
            });
        };
        // The profile is applied at 16 bits, as a linear or wide-gamut image would band at 8.
        let mut srgb_row = try_zeroed_vec::<u16>(3 * self.size.width)?;
        let convert_row = |colors: &[u16], output: &mut [u8]| {
            transform.transform(colors, &mut srgb_row)?;
            for (target, &sample) in output.iter_mut().zip(&srgb_row) {
                *target = SampleRange::FULL.to_u8(sample);
            }
            Ok(())
        };
        self.convert_rows(samples, |sample| range.to_u16(sample), to_alpha, convert_row)
    }

    /// Maps each row's color samples with `to_color`, converts them to sRGB with `convert_row`, and
    /// composites the result on white.
    fn convert_rows<S: Copy, C: Pod + Not<Output = C>>(
        &self,
        samples: &[S],
        to_color: impl Fn(S) -> C,
        to_alpha: impl Fn(S) -> u8,
        mut convert_row: impl FnMut(&[C], &mut [u8]) -> Result<(), Cause>,
    ) -> Result<Vec<u8>, Cause> {
        let color_count = self.color_model.channel_count();
        let mut pixels = try_zeroed_vec(3 * self.size.area())?;
        let mut colors = try_zeroed_vec::<C>(color_count * self.size.width)?;
        let rows = samples.chunks_exact(self.channel_count() * self.size.width);
        for (row, output) in rows.zip(pixels.chunks_exact_mut(3 * self.size.width)) {
            match (self.alpha, self.color_model) {
                (Alpha::None, _) => map_colors::<1, 1, _, _>(row, &mut colors, &to_color),
                (_, ColorModel::Gray) => map_colors::<2, 1, _, _>(row, &mut colors, &to_color),
                (_, ColorModel::Rgb) => map_colors::<4, 3, _, _>(row, &mut colors, &to_color),
                (_, ColorModel::Cmyk) => map_colors::<5, 4, _, _>(row, &mut colors, &to_color),
            }
            if self.is_inverted {
                for color in &mut colors {
                    *color = !*color;
                }
            }
            convert_row(&colors, output)?;
            for (pixel, alpha) in output.as_chunks_mut().0.iter_mut().zip(self.iter_alphas(row)) {
                self.composite_on_white(pixel, to_alpha(alpha));
            }
        }
        Ok(pixels)
    }

    fn composite_on_white(&self, pixel: &mut [u8; 3], alpha: u8) {
        if alpha == u8::MAX {
            return;
        }
        // Premultiplied ink, and premultiplied gray in which 0 is white, already fade to white.
        let fades_to_white = self.is_inverted != (self.color_model == ColorModel::Cmyk);
        *pixel = pixel.map(|color| match self.alpha {
            Alpha::Premultiplied if fades_to_white => color,
            Alpha::Premultiplied => color.saturating_add(!alpha),
            _ => {
                let sum = u32::from(color) * u32::from(alpha) + 255 * u32::from(!alpha);
                ((sum + 127) / 255) as u8
            }
        });
    }

    /// Iterates over the alpha channel of `samples`. It is empty if there is none.
    fn iter_alphas<'a, S: Copy>(&self, samples: &'a [S]) -> impl Iterator<Item = S> + use<'a, S> {
        let samples = if self.alpha == Alpha::None { &[] } else { samples };
        samples.chunks_exact(self.channel_count()).map(|pixel| pixel[pixel.len() - 1])
    }

    /// Infers the range of a 16-bit alpha channel, which may have the colors' bit depth or all 16.
    fn infer_alpha_range(&self, samples: &[u16]) -> SampleRange {
        if self.iter_alphas(samples).all(is_scaled_u8) {
            return SampleRange::FULL;
        }
        let max_sample = samples.iter().copied().max().unwrap_or(u16::MAX);
        self.list_declared_ranges()
            .iter()
            .find(|range| f64::from(max_sample) <= range.max())
            .and_then(|range| SampleRange::new(0.0, range.max()).ok())
            .unwrap_or_else(|| SampleRange::from_max_sample(max_sample))
    }
}

/// Infers one range for the visible color samples of all the 16-bit `rasters`.
pub fn infer_common_range(rasters: impl IntoIterator<Item = impl Borrow<Raster>>) -> SampleRange {
    let mut histogram = SampleHistogram::default();
    let mut common_ranges: Option<Vec<SampleRange>> = None;
    for raster in rasters {
        let raster = raster.borrow();
        let Samples::U16(samples) = &raster.samples else { continue };
        if raster.alpha == Alpha::None {
            histogram.add(samples.iter().copied());
        } else {
            for pixel in samples.chunks_exact(raster.channel_count()) {
                if let [colors @ .., alpha] = pixel
                    && *alpha > 0
                {
                    histogram.add(colors.iter().copied());
                }
            }
        }
        // Pages may each declare their own extremes, so the stack declares their union.
        let declared_ranges = raster.list_declared_ranges();
        let earlier_ranges = common_ranges.as_deref().unwrap_or(&declared_ranges);
        let unions = earlier_ranges.iter().zip(&*declared_ranges).filter_map(|(first, second)| {
            SampleRange::new(first.min().min(second.min()), first.max().max(second.max())).ok()
        });
        common_ranges = Some(unions.collect());
    }
    histogram.infer_range(&common_ranges.unwrap_or_default())
}

/// Returns the orientation in an EXIF block, which may start with JPEG's `Exif` signature.
pub fn parse_orientation(exif: Option<&[u8]>) -> Orientation {
    exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif))
        .and_then(Orientation::from_exif_chunk)
        .unwrap_or(Orientation::NoTransforms)
}

/// Maps the first `COLORS` of every `STRIDE` samples in `row` to `colors`.
fn map_colors<const STRIDE: usize, const COLORS: usize, S: Copy, C>(
    row: &[S],
    colors: &mut [C],
    to_color: impl Fn(S) -> C,
) {
    let targets = colors.as_chunks_mut::<COLORS>().0;
    for (target, pixel) in targets.iter_mut().zip(row.as_chunks::<STRIDE>().0) {
        *target = std::array::from_fn(|channel| to_color(pixel[channel]));
    }
}

fn validate_unit_range(samples: &[f32]) -> Result<SampleRange, Cause> {
    let valid_range = -FLOAT_TOLERANCE..=1.0 + FLOAT_TOLERANCE;
    let Some(invalid_sample) = samples.iter().find(|sample| !valid_range.contains(*sample)) else {
        return Ok(SampleRange::UNIT);
    };
    let finite_samples = samples.iter().copied().filter(|sample| sample.is_finite());
    let min = finite_samples.clone().fold(f32::INFINITY, f32::min);
    let max = finite_samples.fold(f32::NEG_INFINITY, f32::max);
    let example = if min < max { format!("{min},{max}") } else { "MIN,MAX".into() };
    Err(format!(
        "float samples must run from 0 to 1 and integer samples from 0 to 65535, but the image \
         holds {invalid_sample}; set the sample range, as in `--sample-range={example}`"
    )
    .into())
}

/// Turns `image` upright. Unlike `DynamicImage::apply_orientation`, it survives a failed allocation.
fn apply_orientation(mut image: RgbImage, orientation: Orientation) -> Result<RgbImage, Cause> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    if matches!(orientation, Rotate90 | Rotate90FlipH | Rotate270 | Rotate270FlipH) {
        let pixels = try_zeroed_vec(image.len())?;
        let mut rotated = RgbImage::from_raw(image.height(), image.width(), pixels)
            .expect("both images have the same pixel count");
        if matches!(orientation, Rotate90 | Rotate90FlipH) {
            imageops::rotate90_in(&image, &mut rotated)?;
        } else {
            imageops::rotate270_in(&image, &mut rotated)?;
        }
        image = rotated;
    }
    match orientation {
        Orientation::Rotate180 => imageops::rotate180_in_place(&mut image),
        Orientation::FlipVertical => imageops::flip_vertical_in_place(&mut image),
        Orientation::FlipHorizontal | Rotate90FlipH | Rotate270FlipH => {
            imageops::flip_horizontal_in_place(&mut image);
        }
        Orientation::NoTransforms | Rotate90 | Rotate270 => {}
    }
    Ok(image)
}
