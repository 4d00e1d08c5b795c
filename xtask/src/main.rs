//! The project's own commands: `cargo xtask --help` lists them.

mod environment;
mod tools;

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Sets up, builds, tests and measures zluda. Each command fetches the outside tools that it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Print the `export` lines under which plain `cargo test` runs every test
    Env,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Env => environment::print(),
    }
}

/// The root of the checkout.
fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the checkout")
}

/// A shell at the root of the checkout.
fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(checkout());
    Ok(sh)
}
