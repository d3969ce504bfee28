//! `brownian check`

use anyhow::{Result, bail, ensure};
use brownian::{Backend, Engine, diagnostics};
use serde_json::json;

use crate::console::Console;
use crate::options::{EngineArgs, Usage, gpu_variants};

/// So small that the cases are tiled.
const SMALL_BUFFER_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Check every variant of the GPU's kernels
    #[arg(long)]
    variants: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, engine: &EngineArgs, console: &mut Console) -> Result<()> {
    if engine.backend == Backend::Reference {
        bail!(Usage(
            "the reference is what the others are checked against; name cpu or gpu, or neither"
                .into()
        ));
    }
    let mut variants = Vec::new();
    if engine.includes(Backend::Cpu) {
        let sets = engine.simd.clone().map_or_else(
            || diagnostics::devices().simd.into_iter().map(String::from).collect(),
            |set| vec![set],
        );
        variants.extend(sets.into_iter().map(|set| (engine.options(Backend::Cpu).simd(set), "")));
    }
    if engine.includes_gpu(console) {
        let gpu = engine.options(Backend::Gpu);
        variants.extend(gpu_variants(gpu.clone(), args.variants).into_iter().map(|gpu| (gpu, "")));
        variants.push((gpu.gpu_buffer_bytes(SMALL_BUFFER_BYTES), ", tiled"));
    }
    let engines = variants
        .iter()
        .map(|(options, _)| Engine::with_options(options))
        .collect::<Result<Vec<_>, _>>()?;
    let reports = diagnostics::check(&engines, console)?;
    let names =
        engines.iter().zip(&variants).map(|(engine, (_, variant))| format!("{engine}{variant}"));

    if args.json {
        console.print_json(&Vec::from_iter(
            names.zip(&reports).map(|(name, stages)| json!({"backend": name, "stages": stages})),
        ))?;
    } else {
        for (name, stages) in names.zip(&reports) {
            console.print(name)?;
            for checked in stages {
                let verdict = match &checked.failure {
                    Some(how) => format!("FAILED  {how}"),
                    None if checked.largest_error > 0.0 => {
                        format!("ok      within {:.1e}", checked.largest_error)
                    }
                    None => "ok      exact".into(),
                };
                console.print(format_args!(
                    "  {:<11} {:>2} cases  {verdict}",
                    checked.stage.name(),
                    checked.cases
                ))?;
            }
        }
    }
    let failures = reports.iter().flatten().filter(|checked| checked.failure.is_some()).count();
    ensure!(
        failures == 0,
        "{failures} stages differ from the reference; do not use their backends on this machine"
    );
    Ok(())
}
