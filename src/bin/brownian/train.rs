//! `brownian train`

use std::path::PathBuf;

use anyhow::{Context, Result};
use brownian::detect::{Classifier, Describe, Model, Trained, Trainer};
use brownian::io::Output;
use brownian::{LayerSet, Size};

use crate::console::{Console, printable};
use crate::options::{DatasetArgs, EngineArgs, FileArgs, Usage};
use crate::outputs::{OutputKind, OverwriteGuard, is_stdout};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DatasetArgs,
    /// Where to write the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// The window, in multiples of 8 pixels [default: 64x128 for people, else from the boxes]
    #[arg(long, value_name = "WxH")]
    window: Option<Size>,
    /// What scores a window [default: boosted, where the descriptor and the layers allow]
    #[arg(long, value_enum)]
    classifier: Option<Classifier>,
    /// What describes a window's patches
    #[arg(long, value_enum, default_value_t)]
    descriptor: Describe,
    /// Give the linear SVM each matrix's logarithm
    #[arg(long)]
    tangent: bool,
    /// Send plain Brownian matrices down the other descriptors' float path and coarser scan, to compare them
    #[arg(long)]
    float: bool,
    /// A preset or a list of layers
    #[arg(long, value_name = "SET", default_value = "standard")]
    layers: LayerSet,
    /// The layers whose Brownian matrix trees see [default: the first twelve]
    #[arg(long, value_name = "SET")]
    paired: Option<LayerSet>,
    /// For objects whose mirror image is something else, such as arrows and letters
    #[arg(long)]
    no_mirror: bool,
    /// The share of the images that is not trained on, to measure the accuracy
    #[arg(long, value_name = "SHARE", default_value_t = 0.2)]
    holdout: f64,
    /// The same data and seed give the same file
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let trainer = Trainer::new(&engine.open()?)
        .classifier(args.classifier)
        .descriptor(args.descriptor)
        .tangent(args.tangent)
        .float(args.float)
        .window(args.window)
        .layers(args.layers.clone())
        .paired(args.paired.clone())
        .mirror(!args.no_mirror)
        .holdout(args.holdout)
        .sample_range(files.sample_range)
        .seed(args.seed);
    trainer.check().map_err(|error| Usage(error.to_string()))?;
    let dataset = args.data.load(files, console)?;
    let guard = OverwriteGuard::new(files, dataset.paths().chain([args.data.boxes.as_path()]));
    guard.check_replacement(&args.out, OutputKind::Stored("detector"), || {
        Ok(match Model::load(&args.out) {
            Ok(saved) if saved.category() == dataset.category => None,
            Ok(saved) => Some(format!("its detector of `{}`", saved.category())),
            Err(_) => Some("its detector, which cannot be read".into()),
        })
    })?;
    // A bad place is found out now, not after the training.
    let mut out = Output::create(&args.out)?;
    let Trained { model, held_out, left_out, .. } = trainer
        .train(&dataset, console)
        .with_context(|| format!("cannot train on {}", args.data.boxes.display()))?;
    out.append(&model.to_bytes())?;
    out.commit()?;
    console.note(format_args!(
        "{}: finds `{}` from {:.0} pixels tall, with a window of {}",
        args.out.display(),
        printable(model.category()),
        model.min_height(),
        model.window()
    ));
    match held_out {
        Some(scores) => {
            let text = format!("held out: {}", crate::eval::summary(&scores));
            // After the model's bytes, it would damage them.
            if is_stdout(&args.out) {
                text.lines().for_each(|line| console.note(line));
            } else {
                console.print(text)?;
            }
        }
        None if args.holdout > 0.0 => {
            console.note("too few readable images could be held out, so the accuracy is not known")
        }
        None => {}
    }
    if left_out > 0 {
        console.note(format_args!(
            "warning: {left_out} boxes were left out, and the model will miss objects like them; objects of another shape need a category and a model of their own"
        ));
    }
    Ok(())
}
