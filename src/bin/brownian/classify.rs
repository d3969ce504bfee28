//! `brownian classify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brownian::classify::{Crops, Evaluation, Labelled, Model, Origin, Prediction, Trainer};
use brownian::{Descriptor, LayerSet, Size, io};
use serde_json::json;

use crate::console::{Console, printable};
use crate::describe::ScaleArg;
use crate::destination::Destination;
use crate::options::{EngineArgs, FileArgs, Usage, positive};
use crate::outputs::{
    CLASS_TABLE_COLUMNS, OutputKind, OverwriteGuard, RecordKind, ensure_writable,
};
use crate::plot::{self, Curve, PlotKind};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a linear SVM on labelled crops
    Train(TrainArgs),
    /// Print each crop's class
    Predict(PredictArgs),
    /// Score a model on labelled crops
    Eval(EvalArgs),
}

#[derive(clap::Args)]
struct DataArgs {
    /// A folder with a subfolder of pictures for each class, or a .npy array (crops, height, width, n)
    crops: PathBuf,
    /// The labels of an array, or of a flat folder: a .npy list, text with one on each line, or a table
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct TrainArgs {
    #[command(flatten)]
    data: DataArgs,
    /// Where to write the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// The size that pictures are resized to [default: their median, at most 128 on a side]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// The layers to make, from pictures or an array of one or three channels [default: standard, or an array's own]
    #[arg(long, value_name = "SET")]
    layers: Option<LayerSet>,
    /// How to scale each layer; the model keeps it [default: standard for an array's own layers past 8 bits, else none]
    #[arg(long, value_enum)]
    scale: Option<ScaleArg>,
    /// The matrix to make of each patch [default: brownian, or covariance for fewer than six layers]
    #[arg(long, value_enum)]
    descriptor: Option<Descriptor>,
    /// Take each matrix's logarithm
    #[arg(long)]
    tangent: bool,
    /// Also take each layer's mean in each patch
    #[arg(long)]
    means: bool,
    /// The side of a patch, in pixels [default: a quarter of the shorter side]
    #[arg(long, value_parser = positive())]
    patch: Option<usize>,
    /// The pixels from one patch to the next [default: half a patch]
    #[arg(long, value_parser = positive())]
    stride: Option<usize>,
    /// The SVM's C; less fits more loosely
    #[arg(long, value_name = "C", default_value_t = 10.0)]
    cost: f64,
    /// The features to hold at once; more crops than fit take several rounds
    #[arg(long, value_name = "MIB", default_value_t = 2048, value_parser = positive())]
    memory: usize,
    /// The same crops and seed give the same file
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(clap::Args)]
pub struct PredictArgs {
    /// Pictures, folders of them, or .npy arrays (crops, height, width, n)
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A file from `classify train`
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// A row for each crop, or a line of JSON that has every class's score
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Write the classes here in place of stdout
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Jsonl,
}

#[derive(clap::Args)]
pub struct EvalArgs {
    #[command(flatten)]
    data: DataArgs,
    /// A file from `classify train`
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Save each class's curve of miss rate against false positive rate
    #[arg(long, value_name = "DET.svg")]
    plot: Option<PathBuf>,
    /// Plot only this class's curve; may be given more than once
    #[arg(long, value_name = "NAME", requires = "plot")]
    class: Vec<String>,
    /// Print JSON, with rates as fractions
    #[arg(long)]
    json: bool,
}

pub fn run(
    command: &Command,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    match command {
        Command::Train(args) => train(args, engine, files, console),
        Command::Predict(args) => predict(args, engine, files, console),
        Command::Eval(args) => eval(args, engine, files, console),
    }
}

impl DataArgs {
    fn load(&self, files: &FileArgs) -> Result<Labelled> {
        let data = match &self.labels {
            Some(labels) => Labelled::from_files(&self.crops, labels)?,
            None => {
                ensure!(
                    !self.crops.is_file(),
                    Usage(format!("{}: an array of crops needs --labels", self.crops.display()))
                );
                Labelled::from_folders(&self.crops)?
            }
        };
        Ok(data.sample_range(files.sample_range))
    }

    /// Returns the files that `data` is read from.
    fn list_inputs<'a>(&'a self, data: &'a Labelled) -> impl Iterator<Item = &'a Path> {
        data.crops().files().chain(self.labels.as_deref())
    }
}

fn train(
    args: &TrainArgs,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let data = args.data.load(files)?;
    let guard = OverwriteGuard::new(files, args.data.list_inputs(&data));
    guard.check_replacement(&args.out, OutputKind::Stored("classifier"), || {
        let Ok(saved) = Model::load(&args.out) else {
            return Ok(Some("its classifier, which cannot be read".into()));
        };
        Ok(saved.find_lost_class(data.classes()).map(|class| format!("its class `{class}`")))
    })?;
    ensure_writable(&args.out)?;
    let mut trainer = Trainer::new(&engine.open()?)
        .size(args.size)
        .layers(args.layers.clone())
        .descriptor(args.descriptor)
        .tangent(args.tangent)
        .means(args.means)
        .patch(args.patch)
        .stride(args.stride)
        .cost(args.cost)
        .memory(args.memory.saturating_mul(1 << 20))
        .seed(args.seed);
    if let Some(scale) = args.scale {
        trainer = trainer.scale(scale);
    }
    let model = trainer
        .train(&data, console)
        .with_context(|| format!("cannot train on {}", args.data.crops.display()))?;
    model.save(&args.out)?;
    let (out, size, classes) = (args.out.display(), model.crop_size(), model.classes().join(", "));
    console.note(format_args!("{out}: sorts crops of {size} pixels into {classes}"));
    Ok(())
}

fn predict(
    args: &PredictArgs,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let (model, engine, mut crops) = (Model::load(&args.model)?, engine.open()?, Crops::default());
    for input in &args.inputs {
        match Crops::open_with_options(input, &files.list_options(), console) {
            Ok(more) => crops.append(more.sample_range(files.sample_range)),
            Err(why) => console.fail(why),
        }
    }
    if let Some(out) = &args.out {
        let named = args.inputs.iter().chain([&args.model]).map(PathBuf::as_path);
        let guard = OverwriteGuard::new(files, crops.files().chain(named));
        guard.check_records(out, RecordKind::Classes, crops.files())?;
    }
    let mut out = Destination::new(args.out.as_deref())?;
    let (predictions, names) = (model.predict(&engine, &crops, console)?, model.classes());
    // A run in which everything failed leaves an earlier result alone.
    if predictions.iter().all(Option::is_none) {
        return Ok(());
    }
    let width = names.iter().map(|name| printable(name).chars().count()).fold(5, usize::max);
    if args.format == Format::Table {
        let [class, score, source] = CLASS_TABLE_COLUMNS;
        out.line(format!("{class:width$}  {score:>7}  {source}"), console)?;
    }
    for (Origin { path, place }, prediction) in crops.origins().zip(predictions) {
        let Some(Prediction { class, scores }) = prediction else { continue };
        let source = path.map(io::encode_path).unwrap_or_default();
        let text = if args.format == Format::Table {
            let place = place.map_or(String::new(), |place| format!("[{place}]"));
            format!(
                "{:width$}  {:>7.3}  {}{place}",
                printable(&names[class]),
                scores[class],
                printable(&source)
            )
        } else {
            let rounded = scores.iter().map(|&score| (f64::from(score) * 1e4).round() / 1e4);
            let scores = std::collections::BTreeMap::from_iter(names.iter().zip(rounded));
            json!({"source": source, "crop": place, "class": names[class], "scores": scores})
                .to_string()
        };
        out.line(text, console)?;
    }
    out.finish()
}

fn eval(
    args: &EvalArgs,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let model = Model::load(&args.model)?;
    let data = args.data.load(files)?;
    if let Some(path) = &args.plot {
        let inputs = args.data.list_inputs(&data).chain([&*args.model]);
        plot::check_output(path, PlotKind::Det, inputs, files)?;
    }
    for name in &args.class {
        ensure!(
            model.classes().contains(name),
            "{}: it has no class `{name}`, only {}",
            args.model.display(),
            model.classes().join(", ")
        );
    }
    let scores = model
        .evaluate(&engine.open()?, &data, console)
        .with_context(|| format!("cannot score on {}", args.data.crops.display()))?;
    let printed =
        if args.json { console.print_json(&scores) } else { console.print(summary(&scores)) };
    if let Some(path) = &args.plot {
        let wanted = scores
            .classes
            .iter()
            .filter(|class| args.class.is_empty() || args.class.contains(&class.name));
        let curves = wanted.filter_map(|class| {
            let name =
                format!("{} ({:.3} missed at 1%)", class.name, class.miss_rate_at_1_percent?);
            Some(Curve { name, points: &class.curve })
        });
        plot::det(path, "false positive rate", &Vec::from_iter(curves))?;
    }
    printed
}

/// Each class's rates, and then its row of the confusion matrix.
fn summary(scores: &Evaluation) -> String {
    let names = Vec::from_iter(scores.classes.iter().map(|class| printable(&class.name)));
    let first = names.iter().map(|name| name.chars().count()).fold(5, usize::max);
    let rate = |rate: Option<f64>| rate.map_or("-".into(), |rate| format!("{rate:.4}"));
    let mut text = format!("accuracy {:.4} on {} crops\n\n", scores.accuracy, scores.crops);
    text += &format!("{:first$}  missed at 1%  ROC area", "class");
    text.extend(names.iter().map(|name| format!("  as {name:3}")));
    for (class, name) in scores.classes.iter().zip(&names) {
        text += &format!(
            "\n{name:first$}  {:>12}  {:>8}",
            rate(class.miss_rate_at_1_percent),
            rate(class.area_under_roc)
        );
        let cell = |(count, name): (&usize, &String)| {
            format!("  {count:>0$}", 3 + name.chars().count().max(3))
        };
        text.extend(class.predicted.iter().zip(&names).map(cell));
    }
    text
}
