//! `brownian eval`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brownian::Detector;
use brownian::detect::{Dataset, Evaluation};
use brownian::io::{self, CocoIds};

use crate::console::{Console, printable};
use crate::options::{DatasetArgs, EngineArgs, FileArgs, MODEL_HELP, ScanArgs, Usage};
use crate::plot::{self, Curve, PlotKind};

#[derive(clap::Args)]
#[command(after_help = "Give --model and --detections more than once to compare them.")]
pub struct Args {
    #[command(flatten)]
    data: DatasetArgs,
    #[arg(long, value_name = "FILE", help = MODEL_HELP)]
    model: Vec<PathBuf>,
    #[command(flatten)]
    scan: ScanArgs,
    /// Score anyone's detections: `detect`'s jsonl, COCO results or MOTChallenge text
    #[arg(long, value_name = "FILE")]
    detections: Vec<PathBuf>,
    /// Save the curves of miss rate against false boxes
    #[arg(long, value_name = "DET.svg")]
    plot: Option<PathBuf>,
    /// Print JSON, with rates as fractions: an object, or an array of them for a comparison
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    scores: Evaluation,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let mut models = Vec::from_iter(args.model.iter().map(|path| Some(path.as_path())));
    if models.is_empty() && args.detections.is_empty() {
        models.push(None);
    }
    ensure!(
        !models.is_empty() || !args.scan.limits_heights(),
        Usage("--min-height and --max-height steer a model, and cannot change --detections".into())
    );
    let detectors = detectors(args, &models, engine)?;
    let (dataset, ids) =
        args.data.load_to_score(detectors.first().map(Detector::model), files, console)?;
    if let Some(plot) = &args.plot {
        let named = args.model.iter().chain(&args.detections).chain([&args.data.boxes]);
        let inputs = named.map(PathBuf::as_path).chain(dataset.paths());
        plot::check_output(plot, PlotKind::Det, inputs, files)?;
    }
    // A bad file is found out now, not after the scan.
    let file_rows = score_files(args, (&dataset, &ids), console)?;
    let mut rows = score_models(args, (&models, &detectors), &dataset, files, console)?;
    rows.extend(file_rows);

    // Neither output is lost for the other's failure.
    let plotted = args.plot.as_ref().map_or(Ok(()), |path| {
        let curves = rows.iter().map(|Row { name, scores }| Curve {
            name: format!(
                "{name} (log-average {:.3}){}",
                scores.log_average_miss_rate,
                gaps(scores)
            ),
            points: &scores.curve,
        });
        plot::det(path, "false positives per image", &Vec::from_iter(curves))
    });
    let printed = match (&rows[..], args.json) {
        ([only], true) => console.print_json(&only.scores),
        ([only], false) => console.print(summary(&only.scores)),
        (_, true) => console.print_json(&rows),
        (_, false) => console.print(table(&rows)),
    };
    plotted.and(printed)
}

fn score_files(
    args: &Args,
    (dataset, ids): (&Dataset, &CocoIds),
    console: &mut Console,
) -> Result<Vec<Row>> {
    let score = |path: &PathBuf| {
        let (frames, name) = (io::read_detections(path, ids, console)?, path.display().to_string());
        let scores =
            dataset.evaluate(&frames, console).with_context(|| format!("cannot score {name}"))?;
        Ok(Row { name, scores })
    };
    args.detections.iter().map(score).collect()
}

fn detectors(args: &Args, models: &[Option<&Path>], engine: &EngineArgs) -> Result<Vec<Detector>> {
    if models.is_empty() {
        return Ok(Vec::new());
    }
    let engine = engine.open()?;
    models.iter().map(|&model| args.scan.detector(&engine, model, f32::NEG_INFINITY)).collect()
}

fn score_models(
    args: &Args,
    (models, detectors): (&[Option<&Path>], &[Detector]),
    dataset: &Dataset,
    files: &FileArgs,
    console: &mut Console,
) -> Result<Vec<Row>> {
    let rows = models.iter().zip(detectors).map(|(model, detector)| {
        let scores = detector
            .evaluate_with(dataset, files.sample_range, console)
            .with_context(|| format!("cannot score on {}", args.data.boxes.display()))?;
        Ok(Row {
            name: model.map_or("built-in model".into(), |path| path.display().to_string()),
            scores,
        })
    });
    rows.collect()
}

pub fn summary(scores: &Evaluation) -> String {
    let mut text = format!(
        "{} objects in {} images{}\n\
         log-average miss rate          {:.3}\n\
         miss rate at 1 false box/image {:.3}\n\
         average precision              {:.3}\n\
         at the threshold 0, the miss rate is {:.3} with {:.2} false boxes an image",
        scores.objects,
        scores.images,
        gaps(scores),
        scores.log_average_miss_rate,
        scores.miss_rate_at_1_fppi,
        scores.average_precision,
        scores.miss_rate_at_0,
        scores.fppi_at_0,
    );
    if scores.small_objects > 0 {
        text += &format!(
            "\nthe average precision also counts {} people under {} pixels tall",
            scores.small_objects, scores.min_height
        );
    }
    text
}

/// Stands beside any score that is not the whole set's.
fn gaps(scores: &Evaluation) -> String {
    match scores.images_left_out {
        0 => String::new(),
        count => format!(", with {count} of the images left out"),
    }
}

fn table(rows: &[Row]) -> String {
    let header =
        "log-average miss rate  at 1 false box/image  average precision  objects  images  name";
    let lines = rows.iter().map(|Row { name, scores }| {
        format!(
            "\n{:>21.3}  {:>20.3}  {:>17.3}  {:>7}  {:>6}  {}{}",
            scores.log_average_miss_rate,
            scores.miss_rate_at_1_fppi,
            scores.average_precision,
            scores.objects,
            scores.images,
            printable(name),
            gaps(scores)
        )
    });
    header.to_owned() + &String::from_iter(lines)
}
