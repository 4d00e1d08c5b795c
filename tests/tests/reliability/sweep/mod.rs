//! Calls every exported function with null pointers, negative sizes, and stale, invented and mistyped handles: one
//! wrong argument at a time, among sound ones. Nothing may crash, hang or panic, and an unknown handle must be refused.

mod arguments;
mod objects;
mod table;

use std::env;
use std::ffi::c_void;

use zluda_tests::{Case, Runner, Skip, environment, or_skip};

use arguments::{Arguments, Value};
use table::{Function, Word, blas, driver, management, runtime};

/// The function after which a process goes on, when the one before it has crashed.
const RESUME_AFTER: &str = "ZLUDA_TEST_RESUME_AFTER";
const SECONDS_FOR_EACH: u32 = 120;

pub fn cases() -> Vec<Case> {
    let libraries = [
        ("libcuda.so.1", driver::FUNCTIONS),
        ("libcudart.so.12", runtime::FUNCTIONS),
        ("libcudart.so.13", runtime::FUNCTIONS),
        ("libcublas.so.13", blas::FUNCTIONS),
        ("libcublasLt.so.13", blas::FUNCTIONS),
        ("libnvidia-ml.so.1", management::FUNCTIONS),
    ];
    let case = |(library, table)| {
        // These calls must not pass for tests of what the functions do.
        Case::new(format!("sweep::{library}"), move || sweep(library, table))
            .env("ZLUDA_CALL_LOG", "")
            .judged_by(judge)
    };
    libraries.map(case).into()
}

/// Lists every function that is at fault, and not only the first.
fn judge(runner: &Runner) -> Result<(), Skip> {
    let (folder, mut last, mut faults) = (tempfile::tempdir().unwrap(), String::new(), Vec::new());
    loop {
        let outcome = runner.run(|command| command.env(RESUME_AFTER, &last).current_dir(&folder))?;
        let lines = outcome.stdout.lines().chain(outcome.stderr.lines());
        faults.extend(
            lines
                .filter(|line| line.contains("accepted") || line.contains("internal error"))
                .map(String::from),
        );
        let call = outcome.stdout.lines().last().unwrap_or_default();
        if outcome.status.success() {
            println!("{call}");
            break;
        }
        let words = outcome.stderr.lines().rev().take(3).collect::<Vec<_>>().join(" < ");
        faults.push(format!("{call}: {} ({words})", outcome.status));
        let symbol = call.split(' ').next().unwrap_or_default();
        assert!(symbol != last, "{outcome}");
        last = symbol.into();
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn sweep(name: &str, table: &'static [Function]) {
    objects::start_afresh();
    // SAFETY: the library is ours.
    let library = unsafe { libloading::Library::new(or_skip(environment::libraries()).join(name)) }.unwrap();
    let last = env::var(RESUME_AFTER).unwrap_or_default();
    let first = table.iter().position(|function| function.symbol == last).map_or(0, |index| index + 1);
    let (mut functions, mut calls, mut working) = (0, 0, 0);
    for function in &table[first..] {
        let Some(address) = address(&library, name, table, function.symbol) else { continue };
        // SAFETY: the call has no preconditions.
        unsafe { libc::alarm(SECONDS_FOR_EACH) };
        let tally = try_wrong_arguments(&library, function, address);
        (functions, calls, working) =
            (functions + 1, calls + tally.calls, working + usize::from(tally.worked));
    }
    assert!(first > 0 || functions > 0 && (working > 0 || name.contains("Lt")));
    println!("{name}: {calls} calls of {functions} functions, of which {working} succeeded at least once");
}

/// Where the library has the function of this signature. CUDA 13's runtime gives old names to new versions.
fn address(
    library: &libloading::Library,
    name: &str,
    table: &[Function],
    symbol: &str,
) -> Option<*const c_void> {
    let script = match name {
        "libcudart.so.13" => include_str!("../../../../ext/cudart/exports/libcudart.so.13.ld"),
        _ => "",
    };
    let mut aliases = script.lines().filter_map(|line| line.strip_suffix(';')?.split_once(" = "));
    let exported = match aliases.clone().find(|&(_, own)| own == symbol) {
        Some((exported, _)) => exported,
        None if aliases
            .any(|(exported, own)| exported == symbol && table.iter().any(|other| other.symbol == own)) =>
        {
            return None;
        }
        None => symbol,
    };
    // SAFETY: any symbol can be read as an address.
    unsafe { library.get(exported) }.ok().map(|address| *address)
}

/// These only keep a handle for later, need none, or have nothing to do.
fn ignores_handles(symbol: &str, number: Word) -> bool {
    ["__cudaGetKernel", "__cudaPushCallConfiguration", "cublasSetStream_v2", "cublasGetVersion_v2"]
        .contains(&symbol)
        || number == 0 && (symbol.starts_with("cudaMemcpy") || symbol.starts_with("cudaMemset"))
}

#[derive(Default)]
struct Tally {
    calls: usize,
    worked: bool,
}

fn try_wrong_arguments(library: &libloading::Library, function: &Function, address: *const c_void) -> Tally {
    let Function { symbol, parameters, call } = function;
    let sound = vec![Value::Sound; parameters.len()];
    let mut trials = vec![(None, vec![Value::Null; parameters.len()], 0..1)];
    // With work to do, cuBLAS would compile all of its kernels.
    trials.push((None, sound.clone(), 0..if symbol.starts_with("cublas") { 1 } else { 2 }));
    for (index, parameter) in parameters.iter().enumerate() {
        for value in Value::wrong_for(parameter) {
            let mut values = sound.clone();
            values[index] = value;
            trials.push((Some((parameter, value)), values, 0..2));
        }
    }

    let (mut tally, mut arguments) = (Tally::default(), None);
    for (wrong, values, numbers) in trials {
        for number in numbers {
            let what = wrong.map_or(format!("all {:?}", values.first()), |(parameter, value)| {
                format!("{} {value:x?}", parameter.name)
            });
            println!("{symbol} with {what}, and numbers of {number}");
            let maker = arguments.get_or_insert_with(|| Arguments::new(library, function));
            let Some(words) = maker.make(&values, number) else { continue };
            // SAFETY: each argument is sound, or wrong in a way that the libraries promise to survive.
            let status = unsafe { call(address, &words) };
            tally.calls += 1;
            if status == Some(0) {
                tally.worked = true;
                if wrong.is_some_and(|(parameter, value)| value.must_be_refused(parameter))
                    && !ignores_handles(symbol, number)
                {
                    println!("{symbol} accepted {what}, with numbers of {number}");
                }
                arguments = None;
                objects::start_afresh();
            }
        }
    }
    tally
}
