//! The forms of `nvidia-smi` that installers and monitors parse.

mod csv;
mod pages;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use clap::{ArgGroup, Parser};
use nvml::inventory::{Device, ENCODE_FLAG, Inventory};

// NVIDIA's exit statuses. clap's for a bad argument is theirs too.
const NOT_FOUND: u8 = 6;
const NO_DRIVER: u8 = 9;

/// Describes the devices that zluda gives to CUDA programs.
#[derive(Parser)]
#[command(name = "nvidia-smi", group = ArgGroup::new("form"))]
struct Options {
    /// List each device's name and UUID
    #[arg(short = 'L', long, group = "form")]
    list_gpus: bool,
    /// Describe the devices at length
    #[arg(short, long, group = "form")]
    query: bool,
    /// With --query, as XML
    #[arg(short, long, requires = "query")]
    xml_format: bool,
    /// With --query, describe the enclosures rather than the devices. There are none
    #[arg(short, long, requires = "query")]
    unit: bool,
    /// Print these fields of each device
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',', group = "form", requires = "format")]
    #[arg(value_parser = csv::Field::named, long_help = csv::help())]
    query_gpu: Vec<csv::Field>,
    /// csv, and any of noheader and nounits
    #[arg(long, value_delimiter = ',', requires = "query_gpu", hide_possible_values = true)]
    #[arg(value_parser = ["csv", "noheader", "nounits"])]
    format: Vec<String>,
    /// Only these devices, by index, UUID or PCI address
    #[arg(short, long, value_delimiter = ',')]
    id: Vec<String>,
    /// Repeat until interrupted
    #[arg(short, long = "loop", value_name = "SECONDS", num_args = 0..=1, default_missing_value = "5")]
    loop_seconds: Option<u64>,
    /// The same in milliseconds; also -lms
    #[arg(long, value_name = "MILLISECONDS")]
    loop_ms: Option<u64>,
    /// Print the versions of the driver and of CUDA
    #[arg(long, group = "form")]
    version: bool,
    #[arg(long = ENCODE_FLAG, hide = true, group = "form")]
    encode: bool,
}

/// A device with its index.
type Entry<'a> = (usize, &'a Device);

fn main() -> ExitCode {
    let options = Options::parse_from(
        env::args_os().map(|word| if word == "-lms" { "--loop-ms".into() } else { word }),
    );
    // SAFETY: there is no other thread yet. Like NVIDIA's, this shows every device.
    unsafe { env::remove_var("CUDA_VISIBLE_DEVICES") };
    let fail = |status, error: anyhow::Error| {
        eprintln!("nvidia-smi: {error:#}");
        ExitCode::from(status)
    };
    let inventory = match take_inventory() {
        Ok(inventory) => inventory,
        Err(error) => return fail(NO_DRIVER, error),
    };
    let devices = match select(&inventory, &options.id) {
        Ok(devices) => devices,
        Err(error) => return fail(NOT_FOUND, error),
    };
    match print(&options, &inventory, &devices) {
        Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => {
            fail(1, error)
        }
        _ => ExitCode::SUCCESS,
    }
}

/// This program lies in `bin`, in the folder of the libraries.
fn take_inventory() -> Result<Inventory> {
    Inventory::take(env::current_exe()?.ancestors().nth(2).context("cannot tell where zluda is installed")?)
}

fn select<'a>(inventory: &'a Inventory, ids: &[String]) -> Result<Vec<Entry<'a>>> {
    let all = || inventory.devices.iter().enumerate();
    let find = |id: &String| {
        let is_called = |(index, device): &Entry| {
            id.parse() == Ok(*index) || device.uuid.eq_ignore_ascii_case(id) || device.has_bus_id(id)
        };
        all().find(is_called).with_context(|| format!("no device is called `{id}`; -L lists them"))
    };
    if ids.is_empty() { Ok(all().collect()) } else { ids.iter().map(find).collect() }
}

fn print(options: &Options, inventory: &Inventory, devices: &[Entry]) -> Result<()> {
    let mut out = io::stdout().lock();
    if options.encode {
        out.write_all(&inventory.encode()?)?;
        return Ok(out.flush()?);
    }
    let asks_for = |word| options.format.iter().any(|other| other == word);
    let (fields, units) = (&options.query_gpu, !asks_for("nounits"));
    if !fields.is_empty() && !asks_for("noheader") {
        writeln!(out, "{}", csv::header(fields))?;
    }
    let described = if options.unit { &[] } else { devices };
    loop {
        let text = match options {
            Options { list_gpus: true, .. } => pages::list(devices),
            Options { version: true, .. } => pages::versions(inventory),
            Options { xml_format: true, .. } => pages::xml(inventory, described),
            Options { query: true, .. } => pages::log(inventory, described),
            _ if fields.is_empty() => pages::summary(inventory, devices),
            _ => devices.iter().map(|entry| csv::row(fields, units, inventory, *entry) + "\n").collect(),
        };
        out.write_all(text.as_bytes())?;
        match options.loop_ms.map(Duration::from_millis).or(options.loop_seconds.map(Duration::from_secs)) {
            Some(pause) => thread::sleep(pause),
            None => return Ok(()),
        }
    }
}
