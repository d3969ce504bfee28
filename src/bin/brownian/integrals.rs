//! `brownian integrals`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use brownian::{Term, io};

use crate::options::{EngineArgs, FileArgs, LayeredInput};
use crate::outputs::{ArrayKind, OutputKind, OverwriteGuard};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: LayeredInput,
    /// Where to write uint32 (height + 1, width + 1, channels): the layers, then the pairs, modulo 2³²
    #[arg(long, value_name = "OUT.npy")]
    out: PathBuf,
    /// What is summed for a pair of layers
    #[arg(long, value_enum, default_value = "abs-diff")]
    term: Term,
}

pub fn run(args: &Args, engine: &EngineArgs, files: &FileArgs) -> Result<()> {
    OverwriteGuard::new(files, [&*args.source.input])
        .check_file(&args.out, OutputKind::Array(ArrayKind::Integrals))?;
    let (engine, contents) = (engine.open()?, args.source.open(files)?);
    ensure!(
        !contents.is_batch(),
        "{}: integral images are for one array of layers, not a batch",
        args.source.name()
    );
    let integrals = engine
        .integrals(args.source.inputs(&contents)?[0], args.term)
        .with_context(|| args.source.name())?;
    Ok(io::save_npy(&args.out, integrals.view())?)
}
