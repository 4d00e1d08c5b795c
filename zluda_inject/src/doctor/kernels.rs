//! Whether a file's kernels have PTX, and translate.

use std::collections::BTreeMap;

use ptx::{ErrorKind, Program, abi, image};
use rayon::prelude::*;

use super::Report;
use crate::device_code::{self, CAPABILITY, Failure};

/// The kernels or modules that share each cause and remedy.
type Causes = BTreeMap<(String, &'static str), Vec<String>>;

/// Returns whether the file has kernels, or a module that may hold some.
pub fn examine(name: &str, file: &[u8], report: &mut Report) -> bool {
    const DAMAGED: &str = "get or build the file again";
    let modules = device_code::modules(name, file, CAPABILITY);
    let Ok(modules) = modules.map_err(|error| report.problem(format_args!("{name}: {error}"), DAMAGED))
    else {
        return true;
    };

    let (mut refused_modules, mut refused_kernels, mut kernels) = (Causes::new(), Causes::new(), 0);
    let progress = indicatif::ProgressBar::new_spinner();
    for module in modules {
        let (cause, module) = match module {
            Ok(program) => {
                kernels += program.kernels().count();
                for (kernel, error) in untranslatable(&program) {
                    refused_kernels.entry(explained(&error)).or_default().push(kernel);
                }
                progress.set_message(format!("{kernels} kernels examined"));
                continue;
            }
            Err(Failure::Link(error)) => (explained(&error), error.to_string()),
            Err(Failure::Image(module, image::Error::NoPtx { .. })) => {
                let remedy = "rebuild it with PTX: `-arch=sm_80` or `-lineinfo` for nvcc, or any flags under `zluda run`";
                (("no PTX, only NVIDIA machine code".into(), remedy), module)
            }
            Err(Failure::Image(module, error)) => ((error.to_string(), DAMAGED), module),
        };
        refused_modules.entry(cause).or_default().push(module);
    }
    progress.finish_and_clear();

    let translated = kernels - refused_kernels.values().map(Vec::len).sum::<usize>();
    if translated > 0 {
        report.fine(format_args!("{name}: {translated} of {kernels} kernels translate"));
    }
    let has_kernels = kernels > 0 || !refused_modules.is_empty();
    for (noun, causes) in [("module", refused_modules), ("kernel", refused_kernels)] {
        for ((cause, remedy), names) in causes {
            let more = Some(names.len() - 1).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
            report.problem(
                format_args!("{name}: {cause}, in {noun} {}{}", names[0], more.unwrap_or_default()),
                remedy,
            );
        }
    }
    has_kernels
}

fn untranslatable(program: &Program) -> Vec<(String, ptx::Error)> {
    let kernels: Vec<_> = program.kernels().collect();
    let refusal = |&kernel| {
        let error = ptx::compile(program, kernel, &abi::Options::default()).err()?;
        Some((program[kernel].name.to_string(), error))
    };
    kernels.par_iter().filter_map(refusal).collect()
}

fn explained(error: &ptx::Error) -> (String, &'static str) {
    let remedy = match error.kind() {
        ErrorKind::Invalid => "correct the PTX; `zluda compile` shows the line",
        ErrorKind::Unsupported => {
            "build it for sm_86 or earlier and without this feature; other kernels still run"
        }
        ErrorKind::Limit => "make the kernel smaller; other kernels still run",
        ErrorKind::Internal => "please report this as a bug of zluda",
    };
    (error.message().into(), remedy)
}
