//! For each case: ptxas accepts its PTX, and spirv-val and Intel's GPU driver accept what we make of it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use ptx::abi::{Options, Processor};
use ptx::{Program, Source};
use zluda_tests::product::output;
use zluda_tests::{Case, conformance, dry_run, environment, or_skip};

/// Takes a case and a folder for its files.
type Check = dyn Fn(&conformance::Case, &Path) + Send + Sync;

pub fn checks(case: &conformance::Case) -> Vec<Case> {
    let check = |tool: &str, run: Box<Check>| {
        let case = case.clone();
        Case::new(format!("{tool}::{}", case.name), move || {
            run(&case, tempfile::tempdir().expect("a temporary folder").path());
        })
    };
    let gpus = families().into_iter().map(|family| {
        check(&format!("gpu_{family}"), Box::new(move |case, folder| gpu_compiles(family, case, folder)))
    });
    [check("ptxas", Box::new(ptxas_accepts)), check("spirv_val", Box::new(is_valid))]
        .into_iter()
        .chain(gpus)
        .collect()
}

fn families() -> Vec<&'static str> {
    match env::var_os("ZLUDA_TEST_ALL_GPUS") {
        Some(_) => dry_run::FAMILIES.map(|(family, _)| family).into(),
        None => vec!["dg2", "bmg"],
    }
}

fn ptxas_accepts(case: &conformance::Case, folder: &Path) {
    let mut ptxas = Command::new(or_skip(environment::toolkit()).join("bin/ptxas"));
    let text = case.ptx();
    let gpu = if text.contains(".target sm_90") { "--gpu-name=sm_90" } else { "--gpu-name=sm_86" };
    fs::write(folder.join("case.ptx"), text).expect("a temporary file");
    output(ptxas.current_dir(folder).args([gpu, "--opt-level=0", "case.ptx"]));
}

fn is_valid(case: &conformance::Case, folder: &Path) {
    // The variable says that the tools are on `PATH`.
    or_skip(environment::toolkit());
    for processor in [Processor::Gpu, Processor::Cpu] {
        for file in compile(case, folder, processor, processor == Processor::Cpu) {
            output(Command::new("spirv-val").arg(file));
        }
    }
}

fn gpu_compiles(family: &str, case: &conformance::Case, folder: &Path) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpu_compile"));
    command.arg(or_skip(environment::intel_gpu())).arg(family);
    let files = compile(case, folder, Processor::Gpu, false);
    let printed = output(command.args(&files));
    let results: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("result: ")).collect();
    assert_eq!(results.len(), files.len(), "{printed}");
    for (file, result) in files.iter().zip(results) {
        assert!(result.parse::<u32>().is_ok(), "{}: {result}", file.display());
    }
}

/// Writes a file of SPIR-V for each kernel.
fn compile(
    case: &conformance::Case,
    folder: &Path,
    processor: Processor,
    verify_each_pass: bool,
) -> Vec<PathBuf> {
    let compile_all = || -> Result<_, ptx::Error> {
        let program = Program::link(vec![Source::new(&case.name, case.ptx())])?;
        let options = Options {
            block: case.block,
            processor,
            emulates_i64: true,
            bounded_indices: true,
            ..Options::default()
        };
        let write = |kernel| {
            let compiled = match verify_each_pass {
                true => ptx::compile_traced(&program, kernel, &options, drop)?,
                false => ptx::compile(&program, kernel, &options)?,
            };
            let file = folder.join(format!("{}.spv", program[kernel].name));
            fs::write(&file, bytemuck::cast_slice(&compiled.spirv)).expect("a temporary file");
            Ok(file)
        };
        program.kernels().map(write).collect()
    };
    compile_all().unwrap_or_else(|error| panic!("{}", error.render()))
}
