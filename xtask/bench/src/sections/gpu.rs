//! The code that Intel's GPU compiler makes of each side. Nothing runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ptx::abi::{self, Options, Processor};
use rayon::prelude::*;
use xshell::{Shell, cmd};

use super::compile::translate;
use crate::Setup;
use crate::opencl;
use crate::report::{Report, fixed};
use crate::timing::geometric_mean;

const FAMILIES: [&str; 3] = ["dg2", "mtl", "bmg"];

struct Code {
    instructions: u32,
    spill_bytes: u32,
    simd_width: u32,
}

struct Pair {
    name: &'static str,
    ours: Code,
    twin: Code,
}

pub fn measure(setup: &Setup, report: &mut Report) -> Result<()> {
    let Some(driver) = &setup.gpu_driver else {
        report.skipped(
            "GPU instructions",
            "Intel's GPU compiler comes from Debian, and this system is not Debian",
        );
        return Ok(());
    };
    let ocloc = Ocloc::find(driver)?;
    let kernels: Vec<_> =
        setup.benchmarks().into_par_iter().map(|(name, case)| (name, case().block)).collect();
    for family in FAMILIES {
        let pairs = kernels.par_iter().map(|&(name, block)| {
            let options =
                Options { emulates_i64: family != "bmg", bounded_indices: true, ..Options::default() };
            let compiled = translate(&setup.fatbin(name)?, name, block, options)?;
            ensure!(!compiled.interface.uses_f64, "{name} uses fp64, which some families would emulate");
            let folder = setup.folder.join("gpu").join(family).join(name);
            let compile = |side, file, input| {
                ocloc
                    .compile(family, &folder.join(side), file, input)
                    .with_context(|| format!("{name}, {side}, {family}"))
            };
            let twin = opencl::twin_source(name, Processor::Gpu)?;
            Ok(Pair {
                name,
                ours: compile("zluda", "kernel.spv", bytemuck::cast_slice(&compiled.spirv))?,
                twin: compile("opencl", "kernel.cl", twin.as_bytes())?,
            })
        });
        describe(report, family, &pairs.collect::<Result<Vec<_>>>()?);
    }
    eprintln!("  The disassemblies are {}/gpu/FAMILY/KERNEL/{{zluda,opencl}}.asm", setup.folder.display());
    Ok(())
}

fn describe(report: &mut Report, family: &str, pairs: &[Pair]) {
    let ratio = |pair: &Pair| f64::from(pair.ours.instructions) / f64::from(pair.twin.instructions);
    let for_a_lane =
        |pair: &Pair| ratio(pair) * f64::from(pair.twin.simd_width) / f64::from(pair.ours.simd_width);
    let detail =
        format!("{:.2} when divided by the SIMD width", geometric_mean(pairs.iter().map(for_a_lane)));
    let name = format!("GPU instructions on {family}, geometric mean");
    report.figure(&name, geometric_mean(pairs.iter().map(ratio)), 1.1, detail);
    let spilling = pairs.iter().filter(|pair| pair.ours.spill_bytes > pair.twin.spill_bytes);
    let spilling: Vec<_> = spilling.map(|pair| pair.name).collect();
    report.count(&format!("Kernels that spill more than their twins on {family}"), &spilling);

    let cells = |pair: &Pair| {
        let both = |of: fn(&Code) -> u32| format!("{} / {}", of(&pair.ours), of(&pair.twin));
        vec![
            pair.name.into(),
            both(|code| code.instructions),
            fixed(ratio(pair)),
            both(|code| code.spill_bytes),
            both(|code| code.simd_width),
        ]
    };
    let columns = ["Kernel", "Instructions", "Ratio", "Spill bytes", "SIMD width"];
    report.details(
        &format!("Code for {family}, zluda / OpenCL"),
        &columns,
        &pairs.iter().map(cells).collect::<Vec<_>>(),
    );
}

/// Intel's offline compiler.
struct Ocloc {
    program: PathBuf,
    libraries: PathBuf,
}

impl Ocloc {
    fn find(driver: &Path) -> Result<Self> {
        // Its name ends in its version.
        let mut programs = Shell::new()?.read_dir(driver.join("usr/bin"))?.into_iter();
        let program = programs
            .find(|file| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ocloc")));
        Ok(Self {
            program: program.context("the GPU driver has no ocloc")?,
            libraries: driver.join("usr/lib/x86_64-linux-gnu"),
        })
    }

    /// Compiles SPIR-V or OpenCL C in `folder`, unless that already holds the result, and leaves `folder.asm`.
    fn compile(&self, family: &str, folder: &Path, file: &str, input: &[u8]) -> Result<Code> {
        let (Self { program, libraries }, flags) = (self, abi::build_flags(false, family != "dg2"));
        let recipe = [format!("{program:?} {flags} {}\n", opencl::FLAGS).as_bytes(), input].concat();
        let sh = Shell::new()?;
        sh.change_dir(folder);
        if !sh.read_binary_file("recipe").is_ok_and(|done| done == recipe) {
            sh.remove_path(folder)?;
            sh.write_file(file, input)?;
            let ocloc = |arguments: &[&str]| {
                // Debian unstable's builds need its own C library.
                let command = cmd!(
                    sh,
                    "{libraries}/ld-linux-x86-64.so.2 --library-path {libraries} {program} {arguments...} -device {family}"
                );
                let output = command.ignore_status().output()?;
                let log = [output.stdout, output.stderr].concat();
                ensure!(
                    output.status.success(),
                    "ocloc ended with {}: {}",
                    output.status,
                    String::from_utf8_lossy(&log)
                );
                Ok(())
            };
            let compile = |more: &[&str]| {
                ocloc(&[&["compile", "-output", "kernel", "-output_no_suffix"], more].concat())
            };
            // The OpenCL C front end refuses Level Zero's flags, so the twin becomes SPIR-V first.
            if file.ends_with(".cl") {
                compile(&["-file", file, "-spv_only", "-options", opencl::FLAGS])?;
            }
            compile(&["-file", "kernel.spv", "-spirv_input", "-options", &flags])?;
            ocloc(&["disasm", "-file", "kernel.bin", "-dump", "sections"])?;
            let listings =
                sh.read_dir("sections")?.into_iter().filter(|file| file.extension() == Some("asm".as_ref()));
            fs::write(
                folder.with_extension("asm"),
                listings.map(|file| sh.read_file(file)).collect::<Result<String, _>>()?,
            )?;
            sh.write_file("recipe", recipe)?;
        }
        Code::parse(&sh.read_file(folder.with_extension("asm"))?, &sh.read_file("sections/.ze_info")?)
    }
}

impl Code {
    /// `info` is YAML, from which values of zero are absent.
    fn parse(listing: &str, info: &str) -> Result<Self> {
        let field = |name| info.lines().find_map(|line| line.trim().strip_prefix(name)?.trim().parse().ok());
        let is_instruction = |line: &&str| {
            !(line.is_empty() || line.ends_with(':') || line.starts_with("//") || line.starts_with("illegal"))
        };
        let instructions = listing.lines().map(str::trim).filter(is_instruction).count() as u32;
        ensure!(instructions > 0, "the compiler dropped the kernel");
        Ok(Self {
            instructions,
            spill_bytes: field("spill_size:").unwrap_or(0),
            simd_width: field("simd_size:").context("the binary names no SIMD width")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_comments_and_padding_are_not_instructions() {
        let listing = "L0:\n(W)  mov (8|M0) r1:ud 0x0:ud\n// note\n\n  send r1 // wr:1\n  illegal  \n";
        let code = Code::parse(listing, "  simd_size:   16\n  spill_size:  96\n").unwrap();
        assert_eq!((code.instructions, code.spill_bytes, code.simd_width), (2, 96, 16));
        assert!(Code::parse("", "  simd_size: 16\n").is_err());
    }
}
