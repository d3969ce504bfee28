//! `brownian reid eval`

use std::path::PathBuf;

use anyhow::{Context, Result};
use brownian::reid::{
    DatasetLayout, Evaluation, Evaluator, Labelled, Learning, Method, Model, Scores,
};

use crate::console::{Console, printable};
use crate::options::{EngineArgs, FileArgs, Usage, positive};
use crate::plot::{self, Curve, PlotKind};

const RANKS: [usize; 5] = [1, 5, 10, 20, 25];
const PLOTTED_RANKS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Labelled crops, as for `reid train`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How DIR labels its crops
    #[arg(long, value_enum, value_name = "NAME", default_value_t)]
    layout: DatasetLayout,
    /// The method to score [default: hierarchical]
    #[arg(long, value_enum, value_name = "NAME")]
    method: Option<Method>,
    /// Score a file from `reid train` as it is, on other people; its own training crops are an error
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "learn"])]
    model: Option<PathBuf>,
    /// What each trial learns from half the people [default: metric for hierarchical and fusion, else nothing]
    #[arg(long, value_enum, value_name = "WHAT")]
    learn: Option<Learning>,
    /// Test only half the people even if nothing is learnt, to compare with a method that learns
    #[arg(long)]
    halves: bool,
    /// The shots averaged into a person's signature in each camera [default: 1; every crop alone in Market-1501]
    #[arg(long, value_name = "K", value_parser = positive())]
    shots: Option<usize>,
    /// How many random trials to average
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = positive())]
    trials: usize,
    /// The first trial's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save the cumulative match curves
    #[arg(long, value_name = "CMC.svg")]
    plot: Option<PathBuf>,
    /// Print JSON, with rates as fractions
    #[arg(long)]
    json: bool,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let mut evaluator = Evaluator::new(&engine.open()?)
        .method(args.method.unwrap_or_default())
        .learning(args.learn)
        .halves(args.halves.then_some(true))
        .shots(args.shots)
        .trials(args.trials)
        .seed(args.seed);
    if let Some(path) = &args.model {
        evaluator = evaluator.model(Model::load(path)?);
    }
    evaluator.protocol().map_err(|why| Usage(why.to_string()))?;
    let data =
        Labelled::open_with_layout([&args.folder], args.layout)?.sample_range(files.sample_range);
    if let Some(path) = &args.plot {
        let inputs = data.crops().files().chain(args.model.as_deref());
        plot::check_output(path, PlotKind::Cmc, inputs, files)?;
    }
    let found = evaluator
        .evaluate(&data, console)
        .with_context(|| format!("cannot score on {}", args.folder.display()))?;
    let printed =
        if args.json { console.print_json(&found) } else { console.print(summary(&found)) };
    if let Some(path) = &args.plot {
        let rows = rows(&found);
        let points = |scores: &Scores| {
            Vec::from_iter((1..=PLOTTED_RANKS).map(|rank| [rank as f64, scores.at_rank(rank)]))
        };
        let points = Vec::from_iter(rows.iter().map(|(_, scores)| points(scores)));
        let curves = rows.iter().zip(&points).map(|((name, scores), points)| Curve {
            name: format!(
                "{}, {name} ({:.1}% at rank 1, nAUC {:.3})",
                found.method,
                100.0 * scores.rank_1,
                scores.nauc
            ),
            points,
        });
        plot::cmc(path, &Vec::from_iter(curves))?;
    }
    printed
}

fn rows(found: &Evaluation) -> Vec<(String, &Scores)> {
    let pairs = found.camera_pairs.iter().map(|pair| {
        (
            printable(&format!("camera {} to {}", pair.query_camera, pair.gallery_camera)),
            &pair.scores,
        )
    });
    [("all cameras".to_owned(), &found.scores)].into_iter().chain(pairs).collect()
}

fn summary(found: &Evaluation) -> String {
    let (Evaluation { method, trials, training_people, .. }, rows) = (found, rows(found));
    let learnt = match found.learning {
        Learning::Metric => format!(", trained on {training_people} other people"),
        Learning::Means => format!(", less the means of {training_people} other people"),
        Learning::Nothing => String::new(),
    };
    let first = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let mut text = format!(
        "{method}{learnt}; {trials} trial{}, in percent\n\n{:first$}",
        if *trials == 1 { "" } else { "s" },
        ""
    );
    text.extend(RANKS.map(|rank| format!("  {:>7}", format!("rank {rank}"))));
    text += "     nAUC      mAP  gallery  queries";
    for (name, scores) in rows {
        text += &format!("\n{name:first$}");
        let rates =
            RANKS.map(|rank| scores.at_rank(rank)).into_iter().chain([scores.nauc, scores.map]);
        text.extend(rates.map(|rate| format!("  {:>7.1}", 100.0 * rate)));
        text += &format!("  {:>7}  {:>7}", scores.gallery, scores.queries);
    }
    if let count @ 1.. = found.scores.unmatched_queries {
        text += &format!("\n\nqueries left out, as their person is not in the gallery: {count}");
    }
    text
}
