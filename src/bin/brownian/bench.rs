//! `brownian bench`

use std::time::Duration;

use anyhow::Result;
use brownian::diagnostics::{self, Job, Timing, Traffic};
use brownian::image::imageops::{FilterType, resize};
use brownian::{Backend, Engine, Size, limits};
use clap::ValueEnum;
use serde::Serialize;

use crate::console::Console;
use crate::options::{EngineArgs, FileArgs, gpu_variants, positive};

/// Beyond this the reference would take minutes to scan, so it does only when it is named.
const LARGEST_REFERENCE_SCAN: usize = 640 * 480;

#[derive(clap::Args)]
pub struct Args {
    /// The frame sizes
    #[arg(
        long,
        value_name = "WxH",
        value_delimiter = ',',
        default_value = "640x480,1920x1080,3840x2160"
    )]
    sizes: Vec<Size>,
    /// The jobs
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "grid,image-grid,integrals,detect"
    )]
    jobs: Vec<Job>,
    /// How long to repeat each measurement
    #[arg(long, value_name = "MS", default_value_t = 300, value_parser = positive())]
    milliseconds: usize,
    /// Time this photo, resized, in place of a drawn scene
    #[arg(long, value_name = "FILE")]
    image: Option<std::path::PathBuf>,
    /// Time every variant of the GPU's kernels
    #[arg(long)]
    variants: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    job: Job,
    #[serde(flatten)]
    size: Size,
    backend: String,
    /// Such a time is the CPU's, and says nothing about a GPU's.
    software_adapter: bool,
    /// Whether a GPU's kernels were timed by its own clock.
    timestamps: bool,
    times_the_reference: Option<f64>,
    #[serde(flatten)]
    timing: Timing,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let mut engines = Vec::new();
    for backend in
        [Backend::Reference, Backend::Cpu].into_iter().filter(|&backend| engine.includes(backend))
    {
        engines.push((backend, Engine::with_options(&engine.options(backend))?));
    }
    if engine.includes_gpu(console) {
        for options in gpu_variants(engine.options(Backend::Gpu), args.variants) {
            engines.push((Backend::Gpu, Engine::with_options(&options)?));
        }
    }
    let photo = args
        .image
        .as_ref()
        .map(|path| brownian::io::open_with(path, files.sample_range))
        .transpose()?;

    let mut rows = Vec::new();
    let cases = Vec::from_iter(
        args.jobs.iter().flat_map(|&job| args.sizes.iter().map(move |&size| (job, size))),
    );
    for (done, &(job, size)) in cases.iter().enumerate() {
        let title = format!(
            "{}, {size}",
            job.to_possible_value().expect("every job has a name").get_name()
        );
        let (first, mut reference) = (rows.len(), None);
        limits::check_size(size)?;
        let image = photo.as_ref().map_or_else(
            || diagnostics::street_scene(size),
            |photo| resize(photo, size.width as u32, size.height as u32, FilterType::CatmullRom),
        );
        for &(backend, ref on) in &engines {
            if backend == Backend::Reference
                && engine.backend != backend
                && job == Job::Detect
                && size.width.saturating_mul(size.height) > LARGEST_REFERENCE_SCAN
            {
                continue;
            }
            console.step(&title, done, cases.len());
            let timing = diagnostics::bench(
                on,
                job,
                &image,
                Duration::from_millis(args.milliseconds as u64),
            )?;
            reference =
                reference.or((backend == Backend::Reference).then_some(timing.milliseconds));
            rows.push(Row {
                job,
                size,
                backend: on.to_string(),
                software_adapter: on.adapter().is_some_and(|adapter| adapter.software),
                timestamps: on.adapter().is_some_and(|adapter| adapter.timestamps),
                times_the_reference: reference.map(|reference| reference / timing.milliseconds),
                timing,
            });
        }
        if !args.json {
            console.print(format_args!(
                "{title}\n{}",
                rows[first..].iter().map(Row::lines).collect::<String>()
            ))?;
        }
    }
    if args.json {
        console.print_json(&rows)?;
    } else if rows.iter().any(|row| row.software_adapter) {
        console
            .print("A software adapter runs on the CPU. Its times say nothing about a GPU's.")?;
    }
    Ok(())
}

impl Row {
    fn lines(&self) -> String {
        let Timing { milliseconds, frames_per_second, stream_frames_per_second, stages, .. } =
            &self.timing;
        let mut lines = format!(
            "  {}\n    {:<20}{milliseconds:>10.3} ms {frames_per_second:>9.1} frames/s",
            self.backend, "whole frame"
        );
        lines.extend(stream_frames_per_second.map(|rate| format!(", {rate:.1} as a stream")));
        lines.extend(
            self.times_the_reference
                .filter(|&ratio| ratio != 1.0)
                .map(|ratio| format!(", {ratio:.1} times the reference")),
        );
        lines.extend(
            self.timing
                .share_of_copy_rate
                .map(|share| format!(", {:.0}% of a copy's rate", 100.0 * share)),
        );
        let limits = self.timing.copy_bytes_per_second.zip(self.timing.operations_per_second);
        lines.extend(limits.map(|(copies, operations)| {
            format!(
                "\n    {:<20}copies {:.1} GB/s, computes {:.0} G/s",
                "limits",
                copies / 1e9,
                operations / 1e9
            )
        }));
        lines.extend(self.timing.traffic.map(|Traffic { dispatches, submissions, read_backs, .. }| {
            format!("\n    {:<20}dispatches: {dispatches}, submissions: {submissions}, read-backs: {read_backs}", "counts")
        }));
        for timing in stages {
            let name = format!(
                "{}{}",
                timing.stage.name(),
                if timing.transfer { " (transfer)" } else { "" }
            );
            lines += &format!(
                "\n    {name:<20}{:>10.3} ms {:>9.2} MB",
                timing.milliseconds,
                timing.bytes as f64 / 1e6
            );
            lines.extend(timing.share_of_limit.map(|share| {
                let millions = timing.operations as f64 / 1e6;
                format!(" {millions:>8.1} M operations {:>4.0}% of the limit", 100.0 * share)
            }));
        }
        lines + "\n"
    }
}
