//! NVRTC and nvJitLink keep the PTX in their cubins, however a program reaches them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cuda_sys::driver::CUresult;
use zluda_tests::cuda::{Buffer, Module};
use zluda_tests::product::{launched, output, run};
use zluda_tests::{Case, case, environment, or_skip};

/// A release, as nvJitLink's symbols spell it, and its two libraries.
type Release = (&'static str, [PathBuf; 2]);

fn cuda_12() -> Release {
    ("12_4", [environment::nvrtc(), environment::nvjitlink()].map(or_skip))
}

fn cuda_13() -> Release {
    let folder = or_skip(environment::toolkit_13()).join("lib");
    ("13_2", ["libnvrtc.so.13", "libnvJitLink.so.13"].map(|name| folder.join(name)))
}

pub fn cases() -> Vec<Case> {
    let ways: [(_, fn(_)); _] =
        [("linked", linked), ("opened_by_path", opened_by_path), ("opened_by_name", opened_by_name)];
    let mut cases = vec![case!(without_the_launcher_there_is_no_ptx).reports(&["holds no PTX"])];
    for (name, way) in ways {
        cases.push(Case::new(format!("compilers::{name}_12"), move || way(cuda_12())));
        cases.push(Case::new(format!("compilers::{name}_13"), move || way(cuda_13())));
    }
    cases
}

/// Builds `compile.c` and runs it. Returns the three cubins that it makes.
fn cubins(flags: &[&OsStr], command: impl FnOnce(&Path) -> Command) -> [Vec<u8>; 3] {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("compile");
    let mut cc = Command::new("cc");
    cc.arg("-std=gnu11").arg(environment::program("compilers/compile.c")).arg("-o").arg(&program);
    output(cc.args(flags).arg("-ldl"));
    run(command(&program).current_dir(&folder)).assert_success().assert_reports(&[]);
    ["compiled", "linked", "optimised"]
        .map(|name| fs::read(folder.path().join(name).with_extension("cubin")).unwrap())
}

fn assert_run(cubins: [Vec<u8>; 3]) {
    for cubin in cubins {
        let value = Buffer::from_slice(&[7]);
        Module::try_load(&cubin).unwrap().kernel("ask").run(1, 1, &[&value]);
        assert_eq!(value.to_vec(), [42]);
    }
}

fn folders(libraries: &[PathBuf; 2]) -> std::ffi::OsString {
    env::join_paths(libraries.iter().flat_map(|library| library.parent())).unwrap()
}

/// Calls without a PLT, as conda-forge and rustc make them, are hidden from an auditor's view of symbols.
fn linked((release, libraries): Release) {
    let (define, search) =
        (format!("-DRELEASE={release}"), format!("-Wl,-rpath,{}", folders(&libraries).display()));
    let flags =
        ["-fno-plt".as_ref(), define.as_ref(), search.as_ref(), libraries[0].as_ref(), libraries[1].as_ref()];
    assert_run(cubins(&flags, |program| launched(program)));
}

fn with_arguments(mut command: Command, arguments: [impl AsRef<OsStr>; 2]) -> Command {
    command.args(arguments);
    command
}

fn opened_by_path((_, libraries): Release) {
    assert_run(cubins(&[], |program| with_arguments(launched(program), libraries)));
}

/// The names have no version, and are links in a folder of their own.
fn opened_by_name((_, libraries): Release) {
    let names = ["libnvrtc.so", "libnvJitLink.so"];
    let links = tempfile::tempdir().unwrap();
    for (library, name) in libraries.iter().zip(names) {
        std::os::unix::fs::symlink(library, links.path().join(name)).unwrap();
    }
    let search = format!("{}:{}", links.path().display(), folders(&libraries).display());
    assert_run(cubins(&[], |program| {
        let mut command = with_arguments(launched(program), names);
        command.env("LD_LIBRARY_PATH", search);
        command
    }));
}

fn without_the_launcher_there_is_no_ptx() {
    for cubin in cubins(&[], |program| with_arguments(Command::new(program), cuda_12().1)) {
        assert_eq!(
            Module::try_load(&cubin).err().map(|(status, _)| status),
            Some(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU)
        );
    }
}
