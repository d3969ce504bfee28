//! `brownian completions`

use anyhow::Result;
use clap::CommandFactory;

use crate::Cli;
use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write the script for
    #[arg(value_enum)]
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, console: &Console) -> Result<()> {
    // The generator panics if a write fails, so it gets memory and not stdout.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "brownian", &mut script);
    console.write(&String::from_utf8(script)?)
}
