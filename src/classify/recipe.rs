//! From a crop to its features.

use std::borrow::Cow;

use image::RgbImage;
use ndarray::{Array2, Axis, s};
use serde::{Deserialize, Serialize};

use super::no_data::Substitution;
use super::ranges::ValueRanges;
use crate::crops::{Crops, Reader, as_picture, picture, resized};
use crate::descriptor::triangle_len;
use crate::error::{first_not_finite, require};
use crate::io::{Array, Contents, SampleRange, SampleRanges};
use crate::limits::MAX_CROP_SIDE;
use crate::spd::Geometry;
use crate::{
    Descriptor, Engine, Error, Grid, Input, LayerSet, Observer, Result, Scaling, Size, limits,
};

/// The most pixels in all of a crop's patches together, which bounds the time that it takes.
const MOST_PATCH_PIXELS: usize = 1 << 28;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recipe {
    pub size: Size,
    pub source: Source,
    /// The no-data values of the training arrays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub substitutions: Vec<Substitution>,
    /// The ranges of the training arrays. A model of images has none, nor has a file that omits the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_ranges: Option<ValueRanges>,
    /// The ranges of 16-bit and float images. A model of arrays has none, nor has a file that omits the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_ranges: Option<SampleRanges>,
    /// Of the layers.
    pub scaling: Option<Scaling>,
    pub descriptor: Descriptor,
    pub tangent: bool,
    pub means: bool,
    pub patch: usize,
    pub stride: usize,
}

/// Where the layers come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Source {
    /// Made from a picture, or from an array of one or three 8-bit channels.
    Picture { layers: LayerSet },
    /// Made from an array's channels, which this scaling takes to 0..1 and then to 8 bits.
    Channels { layers: LayerSet, scaling: Scaling },
    /// An array's own.
    Own { layers: usize },
}

impl Recipe {
    pub fn made_layers(&self) -> Option<&LayerSet> {
        match &self.source {
            Source::Picture { layers } | Source::Channels { layers, .. } => Some(layers),
            Source::Own { .. } => None,
        }
    }

    /// Returns the ranges of images that have none of their own. Without stored ones, all 16 bits count.
    pub fn get_sample_ranges(&self) -> SampleRanges {
        self.sample_ranges.unwrap_or(SampleRanges { uint16: Some(SampleRange::FULL), float: None })
    }

    /// Creates a reader that maps the image files in `crops` as the training files were mapped.
    pub fn create_reader<'a>(
        &self,
        engine: &'a Engine,
        crops: &'a Crops,
        observer: &'a mut dyn Observer,
    ) -> Reader<'a> {
        let mut reader = Reader::new(engine, crops, observer);
        reader.default_ranges = self.get_sample_ranges();
        reader
    }

    pub fn layer_names(&self) -> Vec<String> {
        match self.made_layers() {
            Some(layers) => layers.iter().map(ToString::to_string).collect(),
            None => (0..self.layer_count()).map(|layer| layer.to_string()).collect(),
        }
    }

    pub fn layer_count(&self) -> usize {
        match &self.source {
            Source::Picture { layers } | Source::Channels { layers, .. } => layers.len(),
            Source::Own { layers } => *layers,
        }
    }

    fn grid(&self) -> Grid {
        let stride = self.stride.min(self.size.width.max(self.size.height));
        Grid::new(self.patch, stride).descriptor(self.descriptor).means(self.means)
    }

    /// The features of one patch.
    pub fn depth(&self) -> usize {
        self.grid().wanted.len(self.layer_count())
    }

    /// The features of a crop, if the recipe makes sense.
    pub fn len(&self) -> Result<usize> {
        limits::check_layers(self.size, self.layer_count())?;
        let scaled = self.scaling.as_ref().map_or(self.layer_count(), Scaling::layer_count);
        require!(
            scaled == self.layer_count(),
            "the scaling is for {scaled} layers, and there are {}",
            self.layer_count()
        );
        let Size { width, height } = self.size;
        require!(
            !matches!(self.source, Source::Picture { .. }) || width.max(height) <= MAX_CROP_SIDE,
            "a crop of {} pixels is past the limit of {MAX_CROP_SIDE} on a side",
            self.size
        );
        let patches = self.grid().patches(self.size)?.area();
        require!(
            patches.saturating_mul(self.patch.pow(2)) <= MOST_PATCH_PIXELS,
            "{patches} patches of {} pixels overlap too much; take a longer stride",
            Size::square(self.patch)
        );
        Ok(patches.saturating_mul(self.depth()))
    }

    /// The crops to describe at a time: enough to fill a GPU, in about 16 MiB.
    pub fn batch(&self) -> usize {
        let floats = self.len().unwrap_or(0) + self.size.area() * self.layer_count();
        ((4 << 20) / floats).clamp(1, 32)
    }

    /// Checks a crop, and brings it to the size and the type that its layers are made from.
    pub fn prepare(&self, crop: Contents) -> Result<Contents> {
        let picture = match &self.source {
            Source::Picture { .. } => {
                crop.inputs(None)?[0].check()?;
                match crop {
                    Contents::Array(array @ (Array::U16(_) | Array::F32(_))) => {
                        self.convert_deep_array(array)?
                    }
                    crop => as_picture(crop)?,
                }
            }
            Source::Channels { scaling, .. } => {
                let array = self.prepare_array(crop, scaling.layer_count())?;
                picture(&array.into_floats(), |value, channel| {
                    let (offset, gain) = scaling.bands()[channel];
                    ((f64::from(value) - offset) * gain * 255.0).round() as u8
                })?
            }
            Source::Own { layers } => {
                return self.prepare_array(crop, *layers).map(Contents::Array);
            }
        };
        Ok(Contents::Image(resized(picture, self.size)))
    }

    /// Maps a `uint16` or float `array` to an 8-bit image by the stored range of its type.
    fn convert_deep_array(&self, array: Array) -> Result<RgbImage> {
        let SampleRanges { uint16, float } = self.sample_ranges.unwrap_or_default();
        let Some(range) = (if matches!(array, Array::U16(_)) { uint16 } else { float }) else {
            let actual = ValueRanges::from_array(&array);
            return Err(ValueRanges::for_images().report_mismatch(&actual, None));
        };
        ValueRanges::from_sample_range(range).check_crop(&array, true)?;
        picture(&array.into_floats(), |value, _| range.to_u8(value))
    }

    /// Checks that `crop` is an array of the model's shape and units, and replaces its no-data values.
    pub fn prepare_array(&self, crop: Contents, channel_count: usize) -> Result<Array> {
        crop.inputs(None)?[0].check()?;
        let training_ranges = self.training_ranges();
        let Contents::Array(mut array) = crop else {
            let contrast = training_ranges.map_or(String::new(), |ranges| {
                format!(", but the model was trained on {}", ranges.format_range(None))
            });
            return Err(Error::Invalid(format!(
                "the model takes arrays of layers, not pictures; the crop is an 8-bit image with values from 0 to 255{contrast}"
            )));
        };
        let expected = [self.size.height, self.size.width, channel_count];
        require!(
            array.shape() == expected,
            "its shape is {:?}, and the model takes {expected:?}",
            array.shape()
        );
        for substitution in &self.substitutions {
            substitution.apply(&mut array);
        }
        if let Some(ranges) = training_ranges {
            ranges.check_crop(&array, self.made_layers().is_some())?;
        }
        Ok(array)
    }

    /// Returns the ranges of the training arrays, if the model stores them or its scaling implies them.
    fn training_ranges(&self) -> Option<Cow<'_, ValueRanges>> {
        match (&self.value_ranges, &self.source) {
            (Some(ranges), _) => Some(Cow::Borrowed(ranges)),
            (None, Source::Channels { scaling, .. }) => {
                Some(Cow::Owned(ValueRanges::from_range_scaling(scaling)))
            }
            (None, _) => None,
        }
    }

    /// The layers of prepared crops.
    pub fn inputs<'a>(&'a self, crops: &'a [Contents]) -> Result<Vec<Input<'a>>> {
        crops
            .iter()
            .map(|crop| Ok(crop.inputs(self.made_layers())?[0].scaled(&self.scaling)))
            .collect()
    }

    /// A row for each prepared crop: its patches' values, one patch after another.
    pub fn features(&self, engine: &Engine, crops: &[Contents]) -> Result<Array2<f32>> {
        let grids = engine.describe_batch(self.inputs(crops)?, &self.grid())?;
        require!(
            first_not_finite(&grids).is_none(),
            "a covariance passes the range of 32-bit floats; scale the layers"
        );
        let (total, depth) = (grids.len(), grids.len_of(Axis(3)));
        let mut patches =
            grids.into_shape_with_order((total / depth, depth)).expect("the lengths agree");
        if self.tangent {
            let mut matrices = patches.slice_mut(s![.., ..triangle_len(self.layer_count())]);
            let logarithms = Geometry::new(engine).compute_tangent_features(&matrices)?;
            matrices.assign(&logarithms);
        }
        Ok(patches
            .into_shape_with_order((crops.len(), total / crops.len()))
            .expect("the lengths agree"))
    }
}
