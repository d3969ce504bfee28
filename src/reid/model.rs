//! A method with what it has learnt, and its file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Method;
use super::crop_hashes::CropHashes;
use super::fusion::Fusion;
use super::metric::Metric;
use super::signature::{self, Layout, hierarchical};
use crate::error::require;
use crate::io::model_file::{Format, Tensors};
use crate::learn::kernel_maps::SKETCH_LEN;
use crate::{Engine, Result, limits};

const FORMAT: Format = Format { kind: "re-identification model", version: 1 };

/// More than the axes of any model that loads.
const MOST_VALUES: usize = 1 << 16;

/// Turns crops into signatures. The default is the hierarchical method, untrained. Clones share their weights.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub(super) maker: Maker,
    learnt: Option<Arc<Learnt>>,
    /// Empty if the model is untrained, or if its file does not record them.
    pub(super) training_crops: Arc<CropHashes>,
}

#[derive(Debug)]
pub(super) enum Learnt {
    Metric(Metric),
    Fusion(Fusion),
}

/// What tells one model's signatures from another's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Maker {
    pub method: Method,
    /// The CRC-32 of a trained model's file.
    pub fingerprint: Option<u32>,
    /// How many values, at the end of a signature, count against a squared distance.
    pub subtracted: usize,
    /// The name that the file had. It is only for messages.
    pub file: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    method: Method,
    trained: bool,
    /// A file without hashes must serialize without this key, as galleries store the file's CRC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    training_crop_count: Option<usize>,
}

impl Maker {
    pub fn check_same(&self, other: &Self) -> Result<()> {
        require!(
            (self.method, self.fingerprint) == (other.method, other.fingerprint),
            "the gallery was built with {self}, so it cannot be used with {other}"
        );
        Ok(())
    }

    /// Whether it could have made signatures of this many values.
    pub fn fits(&self, width: usize) -> bool {
        match self.fixed_width() {
            Some(own) => own == width && self.subtracted == 0 && !self.method.needs_training(),
            None => self.subtracted <= width && width <= MOST_VALUES,
        }
    }

    /// The values of a signature, unless they were learnt.
    fn fixed_width(&self) -> Option<usize> {
        let width = if self.method == Method::Hierarchical {
            SKETCH_LEN
        } else {
            signature::len(self.method)
        };
        self.fingerprint.is_none().then_some(width)
    }
}

impl fmt::Display for Maker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.fingerprint, &self.file) {
            (None, _) => write!(f, "the untrained {} method", self.method),
            (Some(print), None) => write!(f, "the {} model {print:08x}", self.method),
            (Some(print), Some(file)) => {
                write!(f, "the {} model {print:08x} ({file})", self.method)
            }
        }
    }
}

impl Model {
    /// A method that has learnt nothing. The fusion methods are refused.
    pub fn untrained(method: Method) -> Result<Self> {
        require!(!method.needs_training(), "the {method} method needs a trained model");
        Ok(Self { maker: Maker { method, ..Maker::default() }, ..Self::default() })
    }

    pub(super) fn trained(method: Method, learnt: Learnt, training_crops: CropHashes) -> Self {
        let subtracted = if let Learnt::Metric(metric) = &learnt { metric.subtracted() } else { 0 };
        let mut model = Self {
            maker: Maker { method, subtracted, ..Maker::default() },
            learnt: Some(learnt.into()),
            training_crops: training_crops.into(),
        };
        model.maker.fingerprint = Some(crc32fast::hash(&model.to_bytes()));
        model
    }

    /// Its method.
    pub fn method(&self) -> Method {
        self.maker.method
    }

    /// Whether it has learnt from labelled crops.
    pub fn is_trained(&self) -> bool {
        self.learnt.is_some()
    }

    /// The values of a signature. Each takes a byte in a gallery.
    pub fn signature_len(&self) -> usize {
        match self.learnt.as_deref() {
            Some(Learnt::Metric(metric)) => metric.width(),
            Some(Learnt::Fusion(fusion)) => fusion.width(),
            None => self.maker.fixed_width().expect("it is untrained"),
        }
    }

    /// From the method's own signatures to those that a gallery keeps.
    pub(super) fn embed(&self, engine: &Engine, rows: Array2<f32>) -> Array2<f32> {
        match self.learnt.as_deref() {
            Some(Learnt::Metric(metric)) => metric.embed(engine, rows),
            Some(Learnt::Fusion(fusion)) => fusion.embed(engine, rows),
            None if self.method() == Method::Hierarchical => hierarchical::sketches(rows),
            None => rows,
        }
    }

    /// Reads a model's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let mut model = FORMAT.load(path.as_ref(), limits::MAX_MODEL_BYTES, Self::from_parts)?;
        model.maker.file = Some(path.as_ref().to_string_lossy().into());
        Ok(model)
    }

    /// Writes the model's file. An existing one is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::io::write(path, &self.to_bytes())
    }

    /// The content of the model's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut tensors = match self.learnt.as_deref() {
            Some(Learnt::Metric(metric)) => metric.tensors(),
            Some(Learnt::Fusion(fusion)) => fusion.tensors(),
            None => Vec::new(),
        };
        let hashes = Some(&self.training_crops).filter(|hashes| !hashes.is_empty());
        tensors.extend(hashes.map(|hashes| hashes.to_tensor()));
        let header = Header {
            method: self.method(),
            trained: self.is_trained(),
            training_crop_count: hashes.map(|hashes| hashes.len()),
        };
        FORMAT.encode(header, tensors)
    }

    /// From the content of a model's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_parts(FORMAT.decode(bytes)?)
    }

    fn from_parts(
        (Header { method, trained, training_crop_count }, mut tensors): (Header, Tensors<'_>),
    ) -> Result<Self> {
        let learnt = match (trained, method.needs_training()) {
            (false, _) => return Self::untrained(method),
            (true, true) => Learnt::Fusion(Fusion::read(&mut tensors, method)?),
            (true, false) => Learnt::Metric(Metric::read(&mut tensors, Layout::of(method))?),
        };
        let training_crops = match training_crop_count {
            Some(count) => CropHashes::read(&tensors, count)?,
            None => CropHashes::default(),
        };
        let model = Self::trained(method, learnt, training_crops);
        require!(model.signature_len() > 0, "the model has no axes");
        Ok(model)
    }
}

/// Its method, and what tells it from other models.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.maker.fmt(f)
    }
}
