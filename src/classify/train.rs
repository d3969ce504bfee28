//! A trainer's settings, and the recipe that it works out from them and from the crops.

use std::collections::HashMap;

use ndarray::{Array1, Axis};

use super::model::with_planes;
use super::no_data::{Extremes, Substitution};
use super::ranges::ValueRanges;
use super::recipe::{Recipe, Source};
use super::solve::Solver;
use super::{Crops, Features, Labelled, Model};
use crate::crops::Reader;
use crate::descriptor::triangle_len;
use crate::error::require;
use crate::io::{Array, Contents, SampleRanges};
use crate::learn::standardise::Standardiser;
use crate::{Descriptor, Engine, Error, LayerSet, Observer, Result, Scale, Scaling, Size};

/// The longest side that pictures get, unless a size is given.
const LONGEST_SIDE: usize = 128;
/// The crops that the size, the scalings and the features' deviations are taken from, at most.
const SURVEYED: usize = 2048;
/// The floats of a model, which leaves room under the limit on its file.
const MOST_WEIGHTS: usize = 60_000_000;

/// Trains a [`Model`]. The same crops, settings and backend give the same file, with any number of threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Trainer {
    engine: Engine,
    size: Option<Size>,
    layers: Option<LayerSet>,
    sample_ranges: SampleRanges,
    scaling: Option<Scaled>,
    descriptor: Option<Descriptor>,
    tangent: bool,
    means: bool,
    patch: Option<usize>,
    stride: Option<usize>,
    cost: f64,
    memory: usize,
    seed: u64,
}

#[derive(Clone, Debug)]
enum Scaled {
    Fitted(Option<Scale>),
    Given(Scaling),
}

impl Trainer {
    /// With every setting worked out from the crops.
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            size: None,
            layers: None,
            sample_ranges: SampleRanges::default(),
            scaling: None,
            descriptor: None,
            tangent: false,
            means: false,
            patch: None,
            stride: None,
            cost: 10.0,
            memory: 2 << 30,
            seed: 0,
        }
    }

    /// The size that pictures are resized to. The default is their median, shrunk to at most 128 on a side.
    pub fn size(self, size: impl Into<Option<Size>>) -> Self {
        Self { size: size.into(), ..self }
    }

    /// The layers to make. By default pictures get the standard ones, and an array is taken as it is.
    ///
    /// With layers, an array must have one channel or three. Unless they are `u8`, each one's range
    /// is spread over 8 bits first.
    pub fn layers(self, layers: impl Into<Option<LayerSet>>) -> Self {
        Self { layers: layers.into(), ..self }
    }

    /// Sets the ranges of 16-bit and float images, which the model stores.
    ///
    /// An unset range is the one from [`Crops::sample_range`]. Without that, one 16-bit range is
    /// inferred over all the training files, so that their relative brightness is kept.
    pub fn sample_ranges(self, sample_ranges: SampleRanges) -> Self {
        Self { sample_ranges, ..self }
    }

    /// How to scale the layers, if at all. By default an array's own `u16` or `f32` layers get [`Scale::Standard`].
    pub fn scale(self, scale: impl Into<Option<Scale>>) -> Self {
        Self { scaling: Some(Scaled::Fitted(scale.into())), ..self }
    }

    /// Your own scaling of the layers, in place of a fitted one.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling: Some(Scaled::Given(scaling)), ..self }
    }

    /// The matrix to make of each patch. The default is Brownian, or covariance for fewer than six layers.
    pub fn descriptor(self, descriptor: impl Into<Option<Descriptor>>) -> Self {
        Self { descriptor: descriptor.into(), ..self }
    }

    /// Whether the SVM gets each matrix's logarithm.
    pub fn tangent(self, tangent: bool) -> Self {
        Self { tangent, ..self }
    }

    /// Whether it also gets each layer's mean in each patch.
    pub fn means(self, means: bool) -> Self {
        Self { means, ..self }
    }

    /// The side of a patch. The default is a quarter of the crop's shorter side, and at least 4.
    pub fn patch(self, patch: impl Into<Option<usize>>) -> Self {
        Self { patch: patch.into(), ..self }
    }

    /// The pixels from one patch to the next. The default is half a patch.
    pub fn stride(self, stride: impl Into<Option<usize>>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// The SVM's C, for features scaled to a mean squared length of 1. The default is 10; less fits more loosely.
    pub fn cost(self, cost: f64) -> Self {
        Self { cost, ..self }
    }

    /// The bytes of features to hold, at two for each. The default is 2 GiB. With more crops than fit,
    /// training goes through them in blocks, several times.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// The seed for the order of the crops.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Trains. A crop that cannot be read goes to the observer, and is left out.
    pub fn train(&self, data: &Labelled, observer: &mut dyn Observer) -> Result<Model> {
        let classes = data.classes.len();
        require!(classes >= 2, "training needs at least two classes, and the crops have {classes}");
        require!((1e-6..=1e6).contains(&self.cost), "the cost must be from 0.000001 to 1000000");
        let mut spellings = HashMap::new();
        for name in &data.classes {
            if let Some(other) = spellings.insert(name.to_lowercase(), name) {
                observer.warning(&Error::Invalid(format!(
                    "`{other}` and `{name}` are taken as two classes"
                )));
            }
        }
        let (random, order) = self.shuffled(&data.crops);
        let mut reader = Reader::new(&self.engine, &data.crops, observer);
        let features = self.survey(&mut reader, &order, classes)?;
        let solver = Solver { reader, features: &features, data, random };
        let planes = solver.solve(order, self.cost, self.memory)?;
        Ok(Model { features, classes: data.classes.clone(), label_type: data.label_type, planes })
    }

    /// Fits only what turns a crop into a vector, which needs no labels.
    pub fn features(&self, crops: &Crops, observer: &mut dyn Observer) -> Result<Features> {
        self.survey(&mut Reader::new(&self.engine, crops, observer), &self.shuffled(crops).1, 2)
    }

    fn shuffled(&self, crops: &Crops) -> (fastrand::Rng, Vec<usize>) {
        let (mut random, mut order) =
            (fastrand::Rng::with_seed(self.seed), Vec::from_iter(0..crops.len()));
        random.shuffle(&mut order);
        (random, order)
    }

    fn survey(&self, reader: &mut Reader<'_>, order: &[usize], classes: usize) -> Result<Features> {
        let surveyed = &order[..order.len().min(SURVEYED)];
        reader.default_ranges = self.resolve_sample_ranges(reader)?;
        let recipe = self.recipe(reader, surveyed, classes)?;
        Ok(Features { standardiser: standardiser(reader, &recipe, surveyed)?, recipe })
    }

    fn resolve_sample_ranges(&self, reader: &mut Reader<'_>) -> Result<SampleRanges> {
        let file_range = reader.crops.find_sample_range();
        let uint16 = match self.sample_ranges.uint16.or(file_range) {
            Some(range) => Some(range),
            None => reader.infer_sample_range()?,
        };
        Ok(SampleRanges { uint16, float: self.sample_ranges.float.or(file_range) })
    }

    fn descriptor_of(&self, layers: usize) -> Result<Descriptor> {
        // A Brownian matrix holds only the ratios of the distances between layers, and few layers have few.
        let usual = if layers < 6 { Descriptor::Covariance } else { Descriptor::Brownian };
        let descriptor = self.descriptor.unwrap_or(usual);
        let fewest = match descriptor {
            Descriptor::Brownian => 3,
            Descriptor::Correlation => 2,
            Descriptor::Covariance => 1,
        };
        require!(
            layers >= fewest || self.means,
            "with fewer than {fewest} layers that descriptor is the same for every patch; take the covariance"
        );
        Ok(descriptor)
    }

    fn recipe(
        &self,
        reader: &mut Reader<'_>,
        surveyed: &[usize],
        classes: usize,
    ) -> Result<Recipe> {
        let kinds = reader
            .collect("sizing", &surveyed[..surveyed.len().min(256)], |crop| Kind::of(&crop))?;
        let Some(&Kind { is_picture, is_bytes, bands, .. }) = kinds.first() else {
            return Err(Error::Invalid("no crop could be read".into()));
        };
        let made = self.layers.clone().or_else(|| is_picture.then(LayerSet::default));
        require!(
            made.is_none() || matches!(bands, 1 | 3),
            "layers are made from one channel or three, and the array has {bands}"
        );
        let is_resized = made.is_some() && is_bytes;
        let size = if is_resized {
            self.size.unwrap_or_else(|| usual_size(&kinds))
        } else {
            kinds[0].size
        };
        require!(
            self.size.is_none_or(|given| given == size),
            "only pictures are resized, and the array's crops have {size} pixels"
        );

        let shorter = size.width.min(size.height);
        let patch = self.patch.unwrap_or((shorter / 4).max(4).min(shorter));
        let descriptor = self.descriptor_of(made.as_ref().map_or(bands, |layers| layers.len()))?;
        let Self { tangent, means, .. } = *self;
        let source =
            made.map_or(Source::Own { layers: bands }, |layers| Source::Picture { layers });
        let stride = self.stride.unwrap_or(patch.div_ceil(2));
        let mut recipe = Recipe {
            size,
            source,
            substitutions: Vec::new(),
            value_ranges: None,
            sample_ranges: is_resized.then_some(reader.default_ranges),
            scaling: None,
            descriptor,
            tangent,
            means,
            patch,
            stride,
        };
        let len = recipe.len()?;
        require!(
            len.saturating_mul(with_planes(classes).len() + 2) <= MOST_WEIGHTS,
            "{len} features for each of {classes} classes are too many for a model; take a longer stride or fewer layers"
        );

        if !is_resized {
            fit_value_ranges(reader, surveyed, bands, &mut recipe)?;
        }

        // Scalings are fitted to as many crops as take a quarter of the memory.
        let held = &surveyed[..(self.memory / 4 / (size.area() * bands * size_of::<f32>()))
            .clamp(1, surveyed.len())];
        let mut fit = |recipe: &Recipe, scale| {
            let crops = reader.collect("scaling", held, |crop| recipe.prepare(crop))?;
            self.engine.fit_scaling(recipe.inputs(&crops)?, scale)
        };
        if let Some(layers) = recipe.made_layers().filter(|_| !is_bytes).cloned() {
            let scaling = fit(
                &Recipe { source: Source::Own { layers: bands }, ..recipe.clone() },
                Scale::Range,
            )?;
            recipe.source = Source::Channels { layers, scaling };
        }
        let usual = Scaled::Fitted(
            (recipe.made_layers().is_none() && !is_bytes).then_some(Scale::Standard),
        );
        recipe.scaling = match self.scaling.clone().unwrap_or(usual) {
            Scaled::Fitted(scale) => scale.map(|scale| fit(&recipe, scale)).transpose()?,
            Scaled::Given(scaling) => Some(scaling),
        };
        recipe.len().and(Ok(recipe))
    }
}

/// What a crop is, without its pixels.
struct Kind {
    size: Size,
    bands: usize,
    is_picture: bool,
    is_bytes: bool,
}

impl Kind {
    fn of(crop: &Contents) -> Result<Self> {
        let input = crop.inputs(None)?[0];
        input.check_shape()?;
        let is_picture = matches!(crop, Contents::Image(_));
        Ok(Self {
            size: input.size(),
            bands: if is_picture { 3 } else { input.layer_count() },
            is_picture,
            is_bytes: is_picture || matches!(crop, Contents::Array(Array::U8(_))),
        })
    }
}

/// Sets `recipe`'s no-data substitutions and value ranges from the arrays at `indices`.
fn fit_value_ranges(
    reader: &mut Reader<'_>,
    indices: &[usize],
    channel_count: usize,
    recipe: &mut Recipe,
) -> Result<()> {
    let extremes = reader.collect("finding no-data values", indices, |crop| {
        Ok(Extremes::from_array(&recipe.prepare_array(crop, channel_count)?))
    })?;
    recipe.substitutions = Substitution::find_all(&extremes);
    for Substitution { channel, value, replacement } in &recipe.substitutions {
        reader.observer.warning(&Error::Invalid(format!(
            "channel {channel} has the isolated value {value:?}, which is taken as a no-data value and read as {replacement:?}"
        )));
    }
    let ranges = reader.collect("measuring ranges", indices, |crop| {
        Ok(ValueRanges::from_array(&recipe.prepare_array(crop, channel_count)?))
    })?;
    recipe.value_ranges = ValueRanges::merge(&ranges);
    Ok(())
}

fn usual_size(kinds: &[Kind]) -> Size {
    let median = |side: fn(&Kind) -> usize| {
        crate::quantile::median(kinds.iter().map(|kind| side(kind) as f64)) as usize
    };
    let size = Size::new(median(|kind| kind.size.width), median(|kind| kind.size.height));
    let longest = size.width.max(size.height).max(LONGEST_SIDE);
    size.map(|side| (side * LONGEST_SIDE).div_ceil(longest))
}

fn standardiser(
    reader: &mut Reader<'_>,
    recipe: &Recipe,
    surveyed: &[usize],
) -> Result<Standardiser> {
    let (engine, len, depth) = (reader.engine, recipe.len()?, recipe.depth());
    let (mut means, mut squares, mut count) =
        (Array1::<f64>::zeros(len), Array1::<f64>::zeros(len), 0.0);
    reader.read(
        "standardising",
        (surveyed, recipe.batch()),
        |crop| recipe.prepare(crop),
        |crops| Ok(recipe.features(engine, &crops)?.outer_iter().map(|row| row.to_vec()).collect()),
        |_, features: Vec<f32>| {
            count += 1.0;
            for ((mean, squares), value) in
                means.iter_mut().zip(&mut squares).zip(features.into_iter().map(f64::from))
            {
                let step = value - *mean;
                *mean += step / count;
                *squares += step * (value - *mean);
            }
        },
    )?;
    require!(count > 0.0, "no crop could be read");

    // Rounding noise in a feature that hardly varies must not be blown up to a whole deviation.
    let variances = squares / count;
    let over_patches = |values: Array1<f64>| {
        let patches =
            values.into_shape_with_order((len / depth, depth)).expect("the lengths agree");
        patches.mean_axis(Axis(0)).expect("a crop has patches").sqrt()
    };
    let mut floors = 0.01 * over_patches(variances.clone()) + 1e-4 * over_patches(means.pow2());
    if recipe.tangent || recipe.descriptor != Descriptor::Covariance {
        floors.iter_mut().take(triangle_len(recipe.layer_count())).for_each(|floor| *floor += 1e-3);
    }
    let deviations = variances
        .iter()
        .zip(floors.iter().cycle())
        .map(|(variance, floor)| variance.sqrt() + floor);
    Ok(Standardiser::new(means.into_iter().zip(deviations)))
}
