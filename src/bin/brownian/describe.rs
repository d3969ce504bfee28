//! `brownian describe`

use std::path::PathBuf;

use anyhow::{Context, Result};
use brownian::io::{self, NpyWriter};
use brownian::ndarray::{ArrayView, Axis, Dimension};
use brownian::spd::Geometry;
use brownian::{Descriptor, Engine, Grid, Input, Regions, Scale};

use crate::console::Console;
use crate::options::{EngineArgs, FileArgs, LayeredInput, positive};
use crate::outputs::{ArrayKind, OutputKind, OverwriteGuard};

/// About the values that are in memory at once.
const PART_VALUES: usize = 1 << 26;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: LayeredInput,
    /// Where to write float32 (rows, columns, n(n+1)/2): each matrix's upper triangle, row by row
    #[arg(long, value_name = "OUT.npy")]
    out: PathBuf,
    /// The matrix to make of each patch
    #[arg(long, value_enum, default_value_t)]
    descriptor: Descriptor,
    /// The side of a patch, in pixels
    #[arg(long, default_value_t = 16, value_parser = positive())]
    patch: usize,
    /// The pixels from one patch to the next
    #[arg(long, default_value_t = 8, value_parser = positive())]
    stride: usize,
    /// Describe these rectangles in place of a grid: a table with the columns x, y, width and height
    #[arg(long, value_name = "BOXES.csv", conflicts_with_all = ["patch", "stride"])]
    regions: Option<PathBuf>,
    /// Write each matrix's logarithm: its projection on the tangent plane at the identity
    #[arg(long)]
    tangent: bool,
    /// Follow each matrix with its layers' means
    #[arg(long)]
    means: bool,
    /// Bring each layer to 0..1, or to a mean of 0 and a deviation of 1, over the whole input
    #[arg(long, value_enum, default_value = "none")]
    scale: ScaleArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ScaleArg {
    None,
    Range,
    Standard,
}

impl From<ScaleArg> for Option<Scale> {
    fn from(scale: ScaleArg) -> Self {
        match scale {
            ScaleArg::None => None,
            ScaleArg::Range => Some(Scale::Range),
            ScaleArg::Standard => Some(Scale::Standard),
        }
    }
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    OverwriteGuard::new(files, args.regions.as_deref().into_iter().chain([&*args.source.input]))
        .check_file(&args.out, OutputKind::Array(ArrayKind::Descriptors))?;
    let (engine, contents) = (engine.open()?, args.source.open(files)?);
    let inputs = args.source.inputs(&contents)?;
    let scaling = Option::from(args.scale)
        .map(|scale| engine.fit_scaling(inputs.iter().copied(), scale))
        .transpose()
        .with_context(|| args.source.name())?;
    let inputs = Vec::from_iter(inputs.iter().map(|input| input.scaled(&scaling)));
    let regions =
        args.regions.as_ref().map(|path| io::read_regions(path, inputs[0].size())).transpose()?;

    let (grid, layers) = (
        Grid::new(args.patch, args.stride).descriptor(args.descriptor).means(args.means),
        inputs[0].layer_count(),
    );
    let entries = layers * (layers + 1) / 2;
    let mut shape = Vec::from_iter(contents.is_batch().then_some(inputs.len()));
    match &regions {
        Some(regions) => {
            shape.extend([regions.len(), entries + if args.means { layers } else { 0 }])
        }
        None => shape.extend(<[usize; 3]>::from(
            grid.shape(&inputs[0]).with_context(|| args.source.name())?,
        )),
    }
    let total = shape.iter().product();
    let mut sink = Sink {
        file: NpyWriter::create(&args.out, &shape)?,
        tangent: args.tangent.then(|| Geometry::new(&engine)),
        entries,
        console,
        done: 0,
        total,
    };
    match &regions {
        Some(regions) => inputs.iter().try_for_each(|&input| {
            regions.chunks(PART_VALUES / (entries + layers)).try_for_each(|part| {
                sink.take(
                    engine
                        .describe_regions(
                            input,
                            &Regions::new(part).descriptor(args.descriptor).means(args.means),
                        )?
                        .view(),
                )
            })
        }),
        None => describe_grids(&engine, &inputs, &grid, &mut sink),
    }
    .map_err(|why| match why {
        // It names the output already.
        brownian::Error::Io { .. } => why.into(),
        _ => anyhow::Error::from(why).context(args.source.name()),
    })?;
    Ok(sink.file.commit()?)
}

fn describe_grids(
    engine: &Engine,
    inputs: &[Input<'_>],
    grid: &Grid,
    sink: &mut Sink<'_>,
) -> brownian::Result<()> {
    match PART_VALUES / 4 / (sink.total / inputs.len()) {
        crops @ 2.. if inputs.len() > 1 => inputs.chunks(crops).try_for_each(|crops| {
            sink.take(engine.describe_batch(crops.iter().copied(), grid)?.view())
        }),
        _ => inputs
            .iter()
            .try_for_each(|&input| engine.describe_in_bands(input, grid, |band| sink.take(band))),
    }
}

/// Takes matrices as they come, and writes them or their logarithms.
struct Sink<'a> {
    file: NpyWriter<f32>,
    tangent: Option<Geometry>,
    /// The values of a row that are its matrix. Means follow them.
    entries: usize,
    console: &'a mut Console,
    done: usize,
    total: usize,
}

impl Sink<'_> {
    fn take<D: Dimension>(&mut self, part: ArrayView<'_, f32, D>) -> brownian::Result<()> {
        let depth = part.len_of(Axis(part.ndim() - 1));
        self.done += part.len();
        self.console.step("describing", self.done / depth, self.total / depth);
        let Some(geometry) = &self.tangent else { return self.file.append(part) };
        let rows = part.to_shape((part.len() / depth, depth)).expect("the lengths agree");
        let (matrices, means) = rows.view().split_at(Axis(1), self.entries);
        let logarithms = geometry.to_tangent(matrices, None)?;
        if means.is_empty() {
            return self.file.append(logarithms.view());
        }
        for (logarithm, row_means) in logarithms.rows().into_iter().zip(means.rows()) {
            self.file.append(logarithm)?;
            self.file.append(row_means)?;
        }
        Ok(())
    }
}
