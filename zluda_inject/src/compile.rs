//! `zluda compile`: translates kernels to SPIR-V without running them.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use ptx::{Program, abi};

use crate::device_code::{self, Failure};

pub const EXAMPLES: &str = "\
Examples:
  zluda compile saxpy.ptx --out-dir spirv                 Write spirv/KERNEL.spv for each kernel
  zluda compile ./vectorAdd --out-dir spirv --block 256   A program's kernels, for blocks of 256 threads
  zluda compile rust.ptx --out-dir spirv --kernel step --pointee 1=settings.bin
                                                          One kernel, with the struct behind parameter 1 as constants";

/// File systems take 255 bytes; this leaves room for a hash, a number and the extension.
const LONGEST_STEM: usize = 200;

#[derive(clap::Args)]
pub struct Options {
    /// PTX, a fatbin, a cubin, or a program, library or object file built by nvcc
    file: PathBuf,
    /// The folder that gets KERNEL.spv for each kernel
    #[arg(long, value_name = "DIR")]
    out_dir: PathBuf,
    /// Compile for this block size only, as the runtime does at a launch [default: any size]
    #[arg(long, value_name = "X,Y,Z", value_parser = block_size)]
    block: Option<[u32; 3]>,
    /// Take the PTX that a device of this compute capability would
    #[arg(long, value_name = "SM", default_value_t = device_code::CAPABILITY)]
    capability: u32,
    /// Compile only the kernel of this name
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// FILE holds the struct that parameter P points to; the loads of it that rust-cuda marks become constants
    #[arg(long, value_name = "P=FILE", value_parser = OsStringValueParser::new().try_map(pointee))]
    pointee: Vec<abi::Pointee>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let name = options.file.display().to_string();
    let bytes = fs::read(&options.file).with_context(|| format!("cannot read {name}"))?;
    ensure!(
        device_code::is_present(&bytes),
        "{name}: it holds no CUDA code; give the file that nvcc built the kernels into"
    );
    let modules = device_code::modules(&name, &bytes, options.capability).context(name.clone())?;
    fs::create_dir_all(&options.out_dir)
        .with_context(|| format!("cannot create {}", options.out_dir.display()))?;

    let mut session = Session { options, names: FileNames::default(), written: 0, failures: 0 };
    for module in modules {
        match module {
            Ok(program) => session.compile_kernels(&program)?,
            Err(Failure::Image(name, error)) => session.fail(&format!("error: {name}: {error}")),
            Err(Failure::Link(error)) => session.fail(&error.render()),
        }
    }

    let Session { written, failures, .. } = session;
    ensure!(failures == 0, "{name}: kernels written: {written}; errors: {failures}");
    if written == 0 {
        if let Some(kernel) = &options.kernel {
            bail!("{name} has no kernel {kernel}; give its name as the PTX has it, mangled");
        }
        eprintln!("zluda: {name} holds no kernels");
    }
    Ok(ExitCode::SUCCESS)
}

struct Session<'a> {
    options: &'a Options,
    names: FileNames,
    written: usize,
    failures: usize,
}

impl Session<'_> {
    fn compile_kernels(&mut self, program: &Program) -> Result<()> {
        let Options { block, kernel: only, pointee, .. } = self.options;
        let options = abi::Options { block: *block, pointees: pointee.clone(), ..Default::default() };
        for kernel in
            program.kernels().filter(|&id| only.as_ref().is_none_or(|only| *program[id].name == **only))
        {
            let name = &program.function(kernel).name;
            let path = self.options.out_dir.join(self.names.next(name));
            match ptx::compile(program, kernel, &options) {
                Ok(compiled) => {
                    fs::write(&path, compiled.bytes())
                        .with_context(|| format!("cannot write {}", path.display()))?;
                    self.written += 1;
                }
                Err(error) => self.fail(&format!("{}\nnote: kernel {name} was not compiled", error.render())),
            }
        }
        Ok(())
    }

    fn fail(&mut self, diagnostic: &str) {
        eprintln!("{diagnostic}\n");
        self.failures += 1;
    }
}

/// Gives each kernel a file of its own. Several modules may have a kernel of the same name.
#[derive(Default)]
struct FileNames {
    uses: HashMap<String, u32>,
}

impl FileNames {
    fn next(&mut self, kernel: &str) -> String {
        let is_safe = |character: &char| character.is_ascii_alphanumeric() || *character == '_';
        let mut stem: String = kernel.chars().filter(is_safe).take(LONGEST_STEM).collect();
        if stem != kernel {
            stem = format!("{stem}+{:.16}", blake3::hash(kernel.as_bytes()).to_hex().as_str());
        }
        let uses = self.uses.entry(stem.clone()).or_default();
        *uses += 1;
        if *uses == 1 { format!("{stem}.spv") } else { format!("{stem}.{uses}.spv") }
    }
}

fn pointee(text: OsString) -> Result<abi::Pointee> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let parameter = parts.next().and_then(|number| number.to_str()?.parse().ok());
    let (parameter, file) = parameter
        .zip(parts.next())
        .context("give a parameter's number and a file, such as 1=settings.bin")?;
    let bytes = fs::read(file).map_err(|error| anyhow!("cannot read {}: {error}", file.display()))?;
    Ok(abi::Pointee { parameter, bytes })
}

fn block_size(text: &str) -> Result<[u32; 3]> {
    let sizes: Option<Vec<u32>> =
        text.split(',').map(|size| size.parse().ok().filter(|size| *size > 0)).collect();
    let sizes = sizes
        .filter(|sizes| sizes.len() <= 3)
        .context("give one to three positive numbers, such as 16,16")?;
    Ok([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}
