//! `brownian devices`

use anyhow::Result;
use brownian::diagnostics;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, console: &Console) -> Result<()> {
    let devices = diagnostics::devices();
    if args.json {
        return console.print_json(&devices);
    }
    console.print(format_args!("cpu   {} cores; {}", devices.cores, devices.simd.join(", ")))?;
    for adapter in &devices.adapters {
        console.print(format_args!("gpu   {adapter}; {}", adapter.driver))?;
    }
    if devices.adapters.is_empty() {
        console.print("gpu   none")?;
    }
    match &devices.auto_adapter {
        Some(name) => {
            console.print(format_args!("auto  cpu, and {name} for long scans if it proves faster"))
        }
        None => console.print("auto  cpu, as there is no hardware adapter"),
    }
}
