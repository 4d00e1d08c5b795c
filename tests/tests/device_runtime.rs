//! Grid synchronisation, the heap and dynamic parallelism, through the cases in `tests/programs/device`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use zluda_tests::product::{case_names, files, launched, nvcc, nvcc_of, output, run, zluda};
use zluda_tests::{Case, Setup, case, dry_run, environment, or_skip};

const BUILD: &str = "-arch=sm_80 -cudart shared -rdc=true ../runtime/main.cpp";
const SOURCES: &str = "children.cu cooperative.cu every_routine.cu heap.cu";
const FIRST_VERSION: &str = "-DCUDA_FORCE_CDP1_IF_SUPPORTED first_version.cu";
const FIRST_VERSION_CASE: &str = "the_first_version";
const EVERY_ROUTINE: &str = "every_routine_compiles";

/// The lines that a case must leave on stderr.
fn reports(case: &str) -> &'static [&'static str] {
    match case {
        "a_grid_synchronises" => &["blocks in a cooperative launch; use at most"],
        "the_heap_runs_out_and_is_whole_again" => &["set the heap's size before"],
        "pending_launches_have_a_limit" => {
            &["flood…was refused launches…above 40", "descend…was refused launches"]
        }
        "parameter_buffers_run_out" => &["hoard…was refused launches"],
        "a_childs_trap_fails_the_context" => &["executed a trap"],
        "a_fill_past_the_end_fails_the_context" => &["a kernel asked for a copy or fill…past the end"],
        "the_first_version_has_24_levels_and_no_waiting" => &["impatient…cannot wait for its children"],
        _ => &[],
    }
}

fn program(case: &str) -> PathBuf {
    let sources = if case.starts_with(FIRST_VERSION_CASE) { FIRST_VERSION } else { SOURCES };
    nvcc("device", &format!("{BUILD} {sources}"))
}

fn run_case(program: &Path, name: &str) {
    let printed = if name == "a_childs_trap_fails_the_context" { "depth 0\ndepth 1\ndepth 2\n" } else { "" };
    let outcome = run(launched(program).arg(name));
    assert_eq!(outcome.assert_success().assert_reports(reports(name)).stdout, format!("{printed}passed\n"));
}

/// The program holds NVIDIA's device runtime too, which `zluda compile` must leave out.
fn every_kernel_is_valid() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    output(zluda().arg("compile").arg(program(EVERY_ROUTINE)).arg("--out-dir").arg(folder.path()));
    let modules = files(folder.path());
    assert!(modules.len() >= 20, "{modules:?}");
    modules.iter().for_each(|module| _ = output(Command::new("spirv-val").arg(module)));
}

fn every_routine_compiles_for(family: &str) {
    let (driver, libraries) = (or_skip(environment::intel_gpu()), or_skip(environment::libraries()));
    let mut command = dry_run::command(&driver, family, &program(EVERY_ROUTINE), &[libraries]);
    assert_eq!(output(command.arg(EVERY_ROUTINE).env("ZLUDA_DEVICE", "gpu")), "passed\n");
}

fn main() -> ExitCode {
    let mut cases = vec![case!(every_kernel_is_valid)];
    for family in ["dg2", "mtl", "bmg"] {
        cases.push(Case::new(format!("dry_run_{family}::{EVERY_ROUTINE}"), || {
            every_routine_compiles_for(family)
        }));
    }
    let sources = files(&environment::program("device"));
    let names = sources.iter().flat_map(|file| case_names(&fs::read_to_string(file).expect("a source file")));
    for name in names.filter(|name| name != EVERY_ROUTINE) {
        if !name.starts_with(FIRST_VERSION_CASE) {
            let (name, build) = (name.clone(), format!("{BUILD} {SOURCES}"));
            cases.push(Case::new(format!("cuda_13::{name}"), move || {
                run_case(&nvcc_of(&or_skip(environment::toolkit_13()), "device", &build), &name)
            }));
        }
        let case = Case::new(name.clone(), move || run_case(&program(&name), &name));
        cases.extend([case.under(Setup::Validated), case.under(Setup::EmulatedGpu), case]);
    }
    zluda_tests::main(cases)
}
