//! A program and the libraries that it is linked to.

use std::path::Path;

use anyhow::Result;
use cuda_sys::foreign::{self, Kind};
use memchr::memmem;
use ptx::image;

use super::imports::{self, Implemented};
use super::{Report, kernels};
use crate::linked::{dependencies, locate, read};
use crate::run;

/// NVIDIA's runtime, and nothing that merely calls it, holds the driver's name and this description of an error.
const SIGNS_OF_THE_RUNTIME: [&str; 2] =
    ["libcuda.so.1", "CUDA driver version is insufficient for CUDA runtime version"];

/// NVIDIA's compilers need no driver, so they work as they are.
const COMPILERS: [&str; 3] = ["libnvrtc", "libnvJitLink", "libnvvm"];

pub fn examine(program: &Path, report: &mut Report) -> Result<()> {
    let program = &locate(program);
    let (name, bytes) = (program.display().to_string(), read(program)?);
    if bytes.starts_with(b"#!") {
        report.note(format_args!("{name} is a script; name the program or library that holds its CUDA code"));
        return Ok(());
    }
    if !image::is_host_program(&bytes) {
        kernels::examine(&name, &bytes, report);
        return Ok(());
    }

    let ours = run::library_folder()?;
    let (mut replaced, mut others) = (Vec::new(), Vec::new());
    for (library, path) in dependencies(program)? {
        match path {
            Some(path) if path.parent() == Some(&ours) => replaced.push(path),
            _ if refuse_library(&name, &library, report) => {}
            _ if COMPILERS.iter().any(|compiler| library.starts_with(compiler)) && path.is_some() => {
                report
                    .note(format_args!("{name} links {library}; kernels made at run time are not examined"));
            }
            Some(path) => others.push(path),
            None => report.problem(
                format_args!("{name} needs {library}, which is not found"),
                "install it, or add its folder to LD_LIBRARY_PATH",
            ),
        }
    }
    for library in replaced.iter().filter_map(|path| path.file_name()) {
        report.fine(format_args!("zluda supplies {}", library.display()));
    }

    let implemented = Implemented::by(&replaced)?;
    let mut uses_cuda =
        examine_file(&name, &bytes, &implemented, report) || !replaced.is_empty() || report.problems > 0;
    for library in others {
        uses_cuda |= examine_file(&library.display().to_string(), &read(&library)?, &implemented, report);
    }
    if !uses_cuda {
        report.note(format_args!(
            "{name} has no CUDA code and links none; if it opens a library while it runs, examine that"
        ));
    }
    Ok(())
}

/// Reports one of NVIDIA's libraries that cannot work, and returns whether this is one.
fn refuse_library(name: &str, library: &str, report: &mut Report) -> bool {
    let remedy = match foreign::kind(library) {
        Some(Kind::Replaced) => "rebuild it with CUDA 12 or 13, whose libraries zluda replaces",
        Some(Kind::NotReplaced) => "build or configure it without that library",
        None => return false,
    };
    report.problem(
        format_args!(
            "{name} links {library}, which zluda does not replace, and NVIDIA's runs only on NVIDIA's driver"
        ),
        remedy,
    );
    true
}

/// Returns whether the file has anything of CUDA's in it.
fn examine_file(name: &str, bytes: &[u8], implemented: &Implemented, report: &mut Report) -> bool {
    let imported = imports::names(bytes);
    let has_kernels = kernels::examine(name, bytes, report);
    let has_runtime = SIGNS_OF_THE_RUNTIME.iter().all(|sign| memmem::find(bytes, sign.as_bytes()).is_some());
    if has_runtime && !has_kernels && imported.contains(&"cuInit") {
        // nvcc links the runtime into programs of the driver API too, which never start it.
        report.note(format_args!(
            "{name} contains NVIDIA's runtime, and works only if it keeps to the driver API"
        ));
    } else if has_runtime {
        report.problem(
            format_args!(
                "{name} has NVIDIA's runtime linked in statically, and that runs only on NVIDIA's driver"
            ),
            "relink it with `nvcc -cudart shared`, or build it again under `zluda run`",
        );
    }
    let lacking: Vec<_> = imported.into_iter().filter(|function| implemented.lacks(function)).collect();
    if !lacking.is_empty() {
        report.problem(
            format_args!("{name} can call functions that zluda lacks: {}", lacking.join(", ")),
            "avoid the part of the program that calls them, since they return `not supported`",
        );
    }
    has_runtime || has_kernels
}
