//! Transforms from an image's embedded color profile to sRGB.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};

use moxcms::{
    CicpProfile, DataColorSpace, Layout, MatrixCoefficients, TransferCharacteristics,
    Transform8BitExecutor, Transform16BitExecutor, TransformOptions,
};

use super::catch_decoder_panic;
use super::raster::ColorModel;
use crate::backend::lock;
use crate::io::Cause;

/// A batch has few distinct profiles, and a transform takes longer to build than a crop to decode.
const CACHE_CAPACITY: usize = 8;
/// A profile that moves no 8-bit sample further than this is sRGB, up to its own rounding.
const MAX_SRGB_DEVIATION: u8 = 2;
/// The sample values whose combinations are compared with sRGB.
const PROBE_LEVELS: [u8; 9] = [0, 8, 24, 48, 88, 128, 176, 224, 255];

static U8_TRANSFORMS: TransformCache<Transform8BitExecutor> = Mutex::new(VecDeque::new());
static U16_TRANSFORMS: TransformCache<Transform16BitExecutor> = Mutex::new(VecDeque::new());

type TransformCache<T> = Mutex<VecDeque<CacheEntry<T>>>;

struct CacheEntry<T: ?Sized> {
    profile: ColorProfile,
    color_model: ColorModel,
    /// `None` if the samples need no conversion.
    transform: Option<Arc<T>>,
}

/// A file's description of its color space.
#[derive(Clone, PartialEq, Eq)]
pub enum ColorProfile {
    Icc(Vec<u8>),
    /// The code points of ITU-T H.273, as in PNG's `cICP` chunk.
    Cicp {
        primaries: u8,
        transfer: u8,
    },
}

impl ColorProfile {
    /// Returns the transform of 8-bit samples to sRGB, or `None` if they are to stay unchanged.
    pub(super) fn load_u8(
        &self,
        color_model: ColorModel,
        path: &Path,
    ) -> Option<Arc<Transform8BitExecutor>> {
        self.try_load_u8(color_model).inspect_err(|error| warn_invalid(path, error)).ok()?
    }

    /// Returns whether the profile changes the samples: it is valid, fits `color_model`, and is not sRGB.
    pub(super) fn is_converted(&self, color_model: ColorModel) -> bool {
        matches!(self.try_load_u8(color_model), Ok(Some(_)))
    }

    fn try_load_u8(
        &self,
        color_model: ColorModel,
    ) -> Result<Option<Arc<Transform8BitExecutor>>, Cause> {
        self.load_transform(&U8_TRANSFORMS, color_model, || {
            let profile = self.parse()?;
            // Converting an image to gray often leaves its RGB profile, which viewers ignore.
            if profile.color_space != to_color_space(color_model) {
                return Ok(None);
            }
            let srgb = moxcms::ColorProfile::new_srgb();
            let options = TransformOptions::default();
            let transform = profile.create_transform_8bit(
                to_layout(color_model),
                &srgb,
                Layout::Rgb,
                options,
            )?;
            Ok((!is_srgb(&*transform, color_model)?).then_some(transform))
        })
    }

    /// Returns the transform of 16-bit samples to sRGB, or `None` if they are to stay unchanged.
    pub(super) fn load_u16(
        &self,
        color_model: ColorModel,
        path: &Path,
    ) -> Option<Arc<Transform16BitExecutor>> {
        self.load_u8(color_model, path)?;
        let transform = self.load_transform(&U16_TRANSFORMS, color_model, || {
            let srgb = moxcms::ColorProfile::new_srgb();
            let options = TransformOptions::default();
            let layout = to_layout(color_model);
            Ok(Some(self.parse()?.create_transform_16bit(layout, &srgb, Layout::Rgb, options)?))
        });
        transform.inspect_err(|error| warn_invalid(path, error)).ok()?
    }

    /// Looks the transform up in `cache`, or builds it.
    fn load_transform<T: ?Sized>(
        &self,
        cache: &TransformCache<T>,
        color_model: ColorModel,
        build_transform: impl FnOnce() -> Result<Option<Arc<T>>, Cause>,
    ) -> Result<Option<Arc<T>>, Cause> {
        let is_match =
            |entry: &&CacheEntry<T>| entry.color_model == color_model && entry.profile == *self;
        if let Some(entry) = lock(cache).iter().find(is_match) {
            return Ok(entry.transform.clone());
        }
        let transform = catch_decoder_panic(build_transform)?;
        let mut entries = lock(cache);
        entries.truncate(CACHE_CAPACITY - 1);
        entries.push_front(CacheEntry {
            profile: self.clone(),
            color_model,
            transform: transform.clone(),
        });
        Ok(transform)
    }

    fn parse(&self) -> Result<moxcms::ColorProfile, Cause> {
        use TransferCharacteristics::{Bt470Bg, Bt470M, Linear, Smpte428, Srgb};
        match *self {
            Self::Icc(ref bytes) => Ok(moxcms::ColorProfile::new_from_slice(bytes)?),
            Self::Cicp { primaries, transfer } => {
                let color_primaries = moxcms::CicpColorPrimaries::try_from(primaries)?;
                if moxcms::ColorPrimaries::try_from(color_primaries).is_err() {
                    return Ok(moxcms::ColorProfile::new_srgb());
                }
                // Video curves are read as sRGB's, so that a still matches its frame in the video.
                // That includes the HDR curves, which would be nearly black without tone mapping.
                let transfer_characteristics = match transfer.try_into()? {
                    curve @ (Bt470M | Bt470Bg | Linear | Smpte428) => curve,
                    _ => Srgb,
                };
                Ok(moxcms::ColorProfile::new_from_cicp(CicpProfile {
                    color_primaries,
                    transfer_characteristics,
                    matrix_coefficients: MatrixCoefficients::Identity,
                    full_range: true,
                }))
            }
        }
    }
}

fn warn_invalid(path: &Path, error: &Cause) {
    log::warn!("{}: the color profile is invalid, so sRGB is assumed: {error}", path.display());
}

fn to_color_space(color_model: ColorModel) -> DataColorSpace {
    match color_model {
        ColorModel::Gray => DataColorSpace::Gray,
        ColorModel::Rgb => DataColorSpace::Rgb,
        ColorModel::Cmyk => DataColorSpace::Cmyk,
    }
}

fn to_layout(color_model: ColorModel) -> Layout {
    match color_model {
        ColorModel::Gray => Layout::Gray,
        ColorModel::Rgb => Layout::Rgb,
        // `moxcms` uses this layout for any four channels.
        ColorModel::Cmyk => Layout::Rgba,
    }
}

/// Returns whether `transform` leaves a grid of colors unchanged, up to rounding.
fn is_srgb(transform: &Transform8BitExecutor, color_model: ColorModel) -> Result<bool, Cause> {
    let mut colors = Vec::new();
    let mut expected = Vec::new();
    match color_model {
        ColorModel::Cmyk => return Ok(false),
        ColorModel::Gray => {
            colors.extend(PROBE_LEVELS);
            expected.extend(PROBE_LEVELS.iter().flat_map(|&gray| [gray; 3]));
        }
        ColorModel::Rgb => {
            for red in PROBE_LEVELS {
                for green in PROBE_LEVELS {
                    colors.extend(PROBE_LEVELS.iter().flat_map(|&blue| [red, green, blue]));
                }
            }
            expected.clone_from(&colors);
        }
    }
    let mut actual = vec![0; expected.len()];
    transform.transform(&colors, &mut actual)?;
    let mut pairs = actual.iter().zip(expected);
    Ok(pairs.all(|(actual, expected)| actual.abs_diff(expected) <= MAX_SRGB_DEVIATION))
}
