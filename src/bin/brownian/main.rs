//! The `brownian` command: a thin layer over the library, with a file for each subcommand.

mod bench;
mod check;
mod classify;
mod completions;
mod console;
mod crop_directory;
mod describe;
mod destination;
mod detect;
mod devices;
mod distance;
mod draw;
mod drawings;
mod eval;
mod integrals;
mod layers;
mod logger;
mod options;
mod outputs;
mod plot;
mod reid;
mod reid_eval;
mod reid_index;
mod reid_sheet;
mod report;
mod train;
mod weights;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::console::{Console, StderrWriter, is_broken_pipe};
use crate::options::{EngineArgs, FileArgs};

/// Second-order image descriptors and sliding-window detection, on the GPU and in SIMD.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Find people, or a model's objects, in images, folders and video
    Detect(detect::Args),
    /// Write Brownian, covariance or correlation matrices, for a dense grid or any regions
    Describe(describe::Args),
    /// Write an image's layers, as an array or as a sheet to look at
    Layers(layers::Args),
    /// Write the integral image of each layer and each pair of layers
    Integrals(integrals::Args),
    /// Write the distance between every pair of matrices from two arrays
    Distance(distance::Args),
    /// Train a detector from COCO boxes
    Train(train::Args),
    /// Score a detector, or anyone's detections, against COCO boxes
    Eval(eval::Args),
    /// Sort whole crops into classes
    #[command(subcommand)]
    Classify(classify::Command),
    /// Find a person again in the crops of other cameras
    #[command(subcommand)]
    Reid(reid::Command),
    /// Show how much each layer and each pair of layers counts in a model
    Weights(weights::Args),
    /// List the adapters and the CPU's features, and what `auto` would take
    Devices(devices::Args),
    /// Compare every stage of every backend with the reference
    Check(check::Args),
    /// Time the GPU, the CPU and the reference, stage by stage
    Bench(bench::Args),
    /// Write the script that completes this command in a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    quieten_headless_mesa();
    let Cli { command, files, engine } = Cli::parse();
    let stderr = StderrWriter::default();
    logger::install_logger(stderr.clone());
    let console = &mut Console::new(stderr);
    let outcome = engine.check().and_then(|()| match command {
        Command::Detect(args) => detect::run(&args, &engine, &files, console),
        Command::Describe(args) => describe::run(&args, &engine, &files, console),
        Command::Layers(args) => layers::run(&args, &engine, &files),
        Command::Integrals(args) => integrals::run(&args, &engine, &files),
        Command::Distance(args) => distance::run(&args, &engine, &files, console),
        Command::Train(args) => train::run(&args, &engine, &files, console),
        Command::Eval(args) => eval::run(&args, &engine, &files, console),
        Command::Classify(command) => classify::run(&command, &engine, &files, console),
        Command::Reid(command) => reid::run(&command, &engine, &files, console),
        Command::Weights(args) => weights::run(&args, &files, console),
        Command::Devices(args) => devices::run(&args, console),
        Command::Check(args) => check::run(&args, &engine, console),
        Command::Bench(args) => bench::run(&args, &engine, &files, console),
        Command::Completions(args) => completions::run(&args, console),
    });
    match outcome {
        // A reader such as `head` has all that it wants.
        Err(error) if is_broken_pipe(&error) => {}
        Err(error) => {
            console.fail(format_args!("{error:#}"));
            if error.is::<options::Usage>() {
                return ExitCode::from(2);
            }
        }
        Ok(()) => {}
    }
    if console.has_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// With no desktop session, Mesa's layer for choosing a display's GPU prints errors and does nothing else.
#[expect(unsafe_code)]
fn quieten_headless_mesa() {
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: this runs first in `main`, so no other thread can be reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
