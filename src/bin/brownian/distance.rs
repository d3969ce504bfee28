//! `brownian distance`

use std::path::PathBuf;

use anyhow::{Context, Result};
use brownian::io::{self, NpyWriter};
use brownian::spd::{Geometry, Metric};

use crate::console::Console;
use crate::options::{EngineArgs, FileArgs};
use crate::outputs::{ArrayKind, OutputKind, OverwriteGuard};

#[derive(clap::Args)]
pub struct Args {
    /// Upper triangles from `describe`, or full symmetric matrices (..., n, n); the leading axes are flattened
    #[arg(value_name = "A.npy")]
    left: PathBuf,
    /// The matrices to compare them with
    #[arg(value_name = "B.npy")]
    right: PathBuf,
    /// Where to write float32 (len A, len B)
    #[arg(long, value_name = "OUT.npy")]
    out: PathBuf,
    /// How far apart two matrices are
    #[arg(long, value_enum, default_value_t)]
    metric: Metric,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    OverwriteGuard::new(files, [&*args.left, &*args.right])
        .check_file(&args.out, OutputKind::Array(ArrayKind::Distances))?;
    let (geometry, left, right) = (
        Geometry::new(&engine.open()?),
        io::open_matrices(&args.left)?,
        io::open_matrices(&args.right)?,
    );
    let (mut out, mut done) = (NpyWriter::create(&args.out, &[left.nrows(), right.nrows()])?, 0);
    geometry
        .distances_in_bands(&left, &right, args.metric, |band| {
            done += band.nrows();
            console.step("measuring", done, left.nrows());
            out.append(band)
        })
        .with_context(|| format!("{} against {}", args.left.display(), args.right.display()))?;
    Ok(out.commit()?)
}
