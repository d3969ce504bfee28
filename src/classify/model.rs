//! A trained classifier, and its file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::labelled::check_classes;
use super::recipe::Recipe;
use super::{Crops, Features, LabelType};
use crate::descriptor::triangle_len;
use crate::error::require;
use crate::io::model_file::{Format, Tensor, Tensors};
use crate::io::{Contents, SampleRanges};
use crate::learn::svm::Hyperplane;
use crate::{Engine, Importance, LayerSet, Observer, Result, Scaling, Size, limits};

const FORMAT: Format = Format { kind: "classifier", version: 1 };

/// The largest stored weight. Training stays far under it, and it keeps every score finite.
const LARGEST_WEIGHT: f32 = 1e20;

/// A linear SVM for each class, with everything that turns a crop into their features.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) features: Features,
    pub(super) classes: Vec<String>,
    pub(super) label_type: LabelType,
    /// Each class against the rest. Of two classes, only the second has one.
    pub(super) planes: Vec<Hyperplane>,
}

/// What a model makes of one crop.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The place in [`Model::classes`] of the class with the highest score.
    pub class: usize,
    /// Each class's SVM margin: above 0 for its own crops, and past 1 where it is sure.
    pub scores: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    classes: Vec<String>,
    #[serde(default, skip_serializing_if = "LabelType::is_str")]
    label_type: LabelType,
    recipe: Recipe,
}

/// The classes that have an SVM.
pub(super) fn with_planes(classes: usize) -> std::ops::Range<usize> {
    usize::from(classes == 2)..classes
}

impl Model {
    /// The classes' names.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Returns the first of this model's classes that `classes` lacks, which replacing the model would lose.
    pub fn find_lost_class(&self, classes: &[String]) -> Option<&str> {
        self.classes.iter().find(|class| !classes.contains(class)).map(String::as_str)
    }

    /// Returns the ranges that map 16-bit and float images to 8 bits, unless [`Crops::sample_range`] sets one.
    pub fn sample_ranges(&self) -> SampleRanges {
        self.features.sample_ranges()
    }

    /// Returns the data type that the training labels had before they became class names.
    pub fn label_type(&self) -> LabelType {
        self.label_type
    }

    /// The size that pictures are resized to, and that arrays must have.
    pub fn crop_size(&self) -> Size {
        self.features.recipe.size
    }

    /// The layers that are made from a crop, unless the model takes an array's own.
    pub fn layers(&self) -> Option<&LayerSet> {
        self.features.recipe.made_layers()
    }

    /// What the layers are scaled by.
    pub fn scaling(&self) -> Option<&Scaling> {
        self.features.recipe.scaling.as_ref()
    }

    /// The share of the weight that each layer and each pair has, over all the classes.
    pub fn importance(&self) -> Importance {
        let weights = Vec::from_iter(self.planes.iter().flat_map(|plane| &plane.weights).copied());
        let squares = Importance::squares_by_feature(&weights, self.features.recipe.depth());
        let (entries, means) = squares.split_at(triangle_len(self.features.recipe.layer_count()));
        Importance::new(self.features.recipe.layer_names(), means, entries)
    }

    /// A prediction for each crop. One that cannot be read, or does not suit the model, goes to the
    /// observer and gets `None`. That includes an array whose values have other units than the
    /// training arrays, such as 0 to 255 for a model trained on 0 to 1.
    pub fn predict(
        &self,
        engine: &Engine,
        crops: &Crops,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Option<Prediction>>> {
        let mut predictions = vec![None; crops.len()];
        self.features.recipe.create_reader(engine, crops, observer).read(
            "classifying",
            (&Vec::from_iter(0..crops.len()), self.features.recipe.batch()),
            |crop| self.features.recipe.prepare(crop),
            |crops| self.score(engine, &crops),
            |index, prediction| predictions[index] = Some(prediction),
        )?;
        Ok(predictions)
    }

    fn score(&self, engine: &Engine, crops: &[Contents]) -> Result<Vec<Prediction>> {
        let predict = |features: Vec<i16>| {
            let mut scores =
                Vec::from_iter(self.planes.iter().map(|plane| plane.score(&features) as f32));
            if let [second] = scores[..] {
                scores.insert(0, 0.0 - second);
            }
            let class = (0..scores.len())
                .fold(0, |best, class| if scores[class] > scores[best] { class } else { best });
            Prediction { class, scores }
        };
        Ok(self.features.standardised(engine, crops)?.into_iter().map(predict).collect())
    }

    /// Reads a model's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        FORMAT.load(path.as_ref(), limits::MAX_MODEL_BYTES, Self::from_parts)
    }

    /// Writes the model's file. An existing one is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::io::write(path, &self.to_bytes())
    }

    /// The content of the model's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let weights = Vec::from_iter(self.planes.iter().flat_map(|plane| &plane.weights).copied());
        let biases = Vec::from_iter(self.planes.iter().map(|plane| plane.bias));
        let mut tensors = self.features.tensors();
        tensors.push(Tensor::new("weights", &[biases.len(), self.features.dimensions()], &weights));
        tensors.push(Tensor::new("biases", &[biases.len()], &biases));
        FORMAT.encode(
            Header {
                classes: self.classes.clone(),
                label_type: self.label_type,
                recipe: self.features.recipe.clone(),
            },
            tensors,
        )
    }

    /// From the content of a model's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_parts(FORMAT.decode(bytes)?)
    }

    fn from_parts((header, tensors): (Header, Tensors<'_>)) -> Result<Self> {
        let Header { classes, label_type, recipe } = header;
        require!(classes.len() >= 2, "a classifier needs at least two classes");
        check_classes(&classes)?;
        let features = Features::from_tensors(recipe, &tensors)?;
        let (len, planes) = (features.dimensions(), with_planes(classes.len()).len());
        let weights = tensors.floats("weights", &[planes, len], LARGEST_WEIGHT)?;
        let biases = tensors.floats("biases", &[planes], LARGEST_WEIGHT)?;
        let plane = |(weights, bias): (&[f32], f32)| Hyperplane { weights: weights.to_vec(), bias };
        Ok(Self {
            features,
            classes,
            label_type,
            planes: weights.chunks_exact(len).zip(biases).map(plane).collect(),
        })
    }
}
