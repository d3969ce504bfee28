//! Arguments and checks that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brownian::detect::{Dataset, Model};
use brownian::io::{self, CocoIds, Contents, ListOptions, SampleRange};
use brownian::limits::MAX_THREADS;
use brownian::{Backend, Detector, Engine, EngineOptions, Input, LayerSet, Scoring};
use clap::builder::RangedU64ValueParser;

use crate::console::Console;

pub const MODEL_HELP: &str = "A file from `train`, or a built-in model: people-boosted or people-linear [default: people-boosted]";

/// Arguments that cannot be right for any input. The command exits with 2, as it does for clap's errors.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=u32::MAX.into())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub struct FileArgs {
    /// Let an output replace any file but an input [default: only an earlier output that this run regenerates]
    #[arg(long, global = true)]
    pub overwrite: bool,
    /// Scan directories with their subdirectories
    #[arg(long, global = true)]
    pub recursive: bool,
    /// The values of a 16-bit or float image that become 0 and 255 [default: a classifier's stored range, else as the file declares, else from its samples]
    #[arg(long, global = true, value_name = "MIN,MAX", allow_hyphen_values = true)]
    pub sample_range: Option<SampleRange>,
}

impl FileArgs {
    pub fn list_options(&self) -> ListOptions {
        ListOptions::default().recursive(self.recursive)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineArgs {
    /// Where the work runs
    #[arg(long, global = true, value_enum, default_value_t)]
    pub backend: Backend,
    /// Use the GPU whose name contains this; see `devices`
    #[arg(long, global = true, value_name = "NAME")]
    pub adapter: Option<String>,
    /// The most threads that compute [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS as u64))]
    threads: Option<usize>,
    /// Hold the CPU to an instruction set, such as avx2; see `devices`
    #[arg(long, global = true, value_name = "NAME")]
    pub simd: Option<String>,
}

impl EngineArgs {
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.adapter.is_none() || self.includes(Backend::Gpu),
            Usage("--adapter names a GPU, so it goes only with --backend gpu or auto".into())
        );
        Ok(())
    }

    pub fn options(&self, backend: Backend) -> EngineOptions {
        EngineOptions::new(backend)
            .adapter(self.adapter.clone())
            .threads(self.threads)
            .simd(self.simd.clone())
    }

    pub fn open(&self) -> Result<Engine> {
        Ok(Engine::with_options(&self.options(self.backend))?)
    }

    /// Whether `check` and `bench` take a backend in: all of them, unless one is named.
    pub fn includes(&self, backend: Backend) -> bool {
        self.backend == Backend::Auto || self.backend == backend
    }

    /// Whether they take the GPU in. One that was asked for must be there.
    pub fn includes_gpu(&self, console: &Console) -> bool {
        let asked_for = self.backend == Backend::Gpu || self.adapter.is_some();
        let missing = self.includes(Backend::Gpu)
            && !asked_for
            && brownian::diagnostics::devices().adapters.is_empty();
        if missing {
            console.note("there is no GPU adapter, so the gpu backend is left out");
        }
        self.includes(Backend::Gpu) && !missing
    }
}

#[derive(clap::Args)]
pub struct LayeredInput {
    /// An image, or a .npy array of your own layers: (height, width, n), or (crops, height, width, n)
    pub input: PathBuf,
    /// An image's layers: a preset (standard, rgb, inria, reid, fusion, multicue) or a list such as x,y,r,g,b [default: standard]
    #[arg(long, value_name = "SET")]
    layers: Option<LayerSet>,
}

impl LayeredInput {
    pub fn open(&self, files: &FileArgs) -> Result<Contents> {
        Ok(io::open_contents_with(&self.input, files.sample_range)?)
    }

    pub fn inputs<'a>(&'a self, contents: &'a Contents) -> Result<Vec<Input<'a>>> {
        contents.inputs(self.layers.as_ref()).with_context(|| self.name())
    }

    pub fn name(&self) -> String {
        self.input.display().to_string()
    }
}

#[derive(clap::Args)]
pub struct ScanArgs {
    /// Look for objects from this height up, enlarging the image if need be [default: the model's; 96 for people]
    #[arg(long, value_name = "PX")]
    min_height: Option<f64>,
    /// Look for objects up to about this height [default: the whole image]
    #[arg(long, value_name = "PX")]
    max_height: Option<f64>,
    /// Where windows are scored; the result is the same
    #[arg(long, value_enum, default_value_t)]
    scoring: Scoring,
}

/// A built-in model by its name, or a file from `train`.
pub fn load_model(name: Option<&Path>) -> Result<Model> {
    Ok(name.map_or_else(|| Ok(Model::people()), Model::find)?)
}

impl ScanArgs {
    pub fn limits_heights(&self) -> bool {
        self.min_height.or(self.max_height).is_some()
    }

    pub fn detector(
        &self,
        engine: &Engine,
        model: Option<&Path>,
        threshold: f32,
    ) -> Result<Detector> {
        let detector = Detector::new(engine, load_model(model)?)
            .threshold(threshold)
            .min_height(self.min_height)
            .max_height(self.max_height)
            .scoring(self.scoring);
        detector.check().map_err(|error| Usage(error.to_string()))?;
        Ok(detector)
    }
}

#[derive(clap::Args)]
pub struct DatasetArgs {
    /// COCO annotations; image paths are relative to this file, or in its export's usual folder
    #[arg(long, value_name = "COCO.json")]
    pub boxes: PathBuf,
    /// The category to take [default: the only one, else a scored model's own, else person]
    #[arg(long, value_name = "NAME")]
    category: Option<String>,
    /// A folder of images that hold no such object
    #[arg(long, value_name = "DIR")]
    negatives: Option<PathBuf>,
}

impl DatasetArgs {
    pub fn load(&self, files: &FileArgs, console: &mut Console) -> Result<Dataset> {
        let dataset = Dataset::from_coco(&self.boxes, self.category.as_deref(), console)?;
        self.with_negatives(dataset, files, console)
    }

    pub fn load_to_score(
        &self,
        model: Option<&Model>,
        files: &FileArgs,
        console: &mut Console,
    ) -> Result<(Dataset, CocoIds)> {
        let (dataset, ids) =
            Dataset::for_evaluation(&self.boxes, self.category.as_deref(), model, console)?;
        Ok((self.with_negatives(dataset, files, console)?, ids))
    }

    fn with_negatives(
        &self,
        dataset: Dataset,
        files: &FileArgs,
        console: &mut Console,
    ) -> Result<Dataset> {
        let Some(directory) = &self.negatives else { return Ok(dataset) };
        Ok(dataset.with_negatives_from(directory, &files.list_options(), console)?)
    }
}

/// The options of every variant of the GPU's kernels, or only of the default.
#[cfg(feature = "gpu")]
pub fn gpu_variants(options: EngineOptions, all: bool) -> Vec<EngineOptions> {
    let variants = brownian::gpu::Variant::ALL.map(|variant| options.clone().gpu_variant(variant));
    if all { variants.into() } else { vec![options] }
}

#[cfg(not(feature = "gpu"))]
pub fn gpu_variants(options: EngineOptions, _all: bool) -> Vec<EngineOptions> {
    vec![options]
}
