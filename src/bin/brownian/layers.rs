//! `brownian layers`

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use brownian::{LayerSet, io};

use crate::draw;
use crate::options::{EngineArgs, FileArgs, Usage};
use crate::outputs::{ArrayKind, OutputKind, OverwriteGuard};

#[derive(clap::Args)]
pub struct Args {
    /// An image
    image: PathBuf,
    /// OUT.npy for uint8 (height, width, n), or OUT.png for a labelled sheet
    #[arg(long)]
    out: PathBuf,
    /// A preset (standard, rgb, inria, reid, fusion, multicue) or a list such as r,g,b; x and y are left out
    #[arg(long, value_name = "SET", default_value = "standard")]
    layers: LayerSet,
}

pub fn run(args: &Args, engine: &EngineArgs, files: &FileArgs) -> Result<()> {
    // A pipe or a device has no extension, and gets the array.
    let as_sheet = match args.out.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("png") => true,
        Some(extension) if !extension.eq_ignore_ascii_case("npy") => {
            bail!(Usage(format!("{}: --out must end in .npy or .png", args.out.display())))
        }
        _ => false,
    };
    let kind = if as_sheet { OutputKind::Drawing } else { OutputKind::Array(ArrayKind::Layers) };
    OverwriteGuard::new(files, [&*args.image]).check_file(&args.out, kind)?;
    let (engine, image) = (engine.open()?, io::open_with(&args.image, files.sample_range)?);
    let layers =
        engine.layers(args.layers.of(&image)).with_context(|| args.image.display().to_string())?;
    if as_sheet {
        let names = Vec::from_iter(
            args.layers.iter().filter(|layer| !layer.is_position()).map(ToString::to_string),
        );
        io::write(&args.out, &io::encode_drawing(&draw::sheet(layers.view(), &names)?)?)?;
    } else {
        io::save_npy(&args.out, layers.view())?;
    }
    Ok(())
}
