//! A failure at each Level Zero call in turn. The program gets the matching CUDA error or else right results,
//! a reset leaves no object behind, and the device then works again.

mod injector;
mod programs;
mod runtime;

use std::env;

use cuda_sys::driver::CUresult;
use zluda_tests::cuda::context;
use zluda_tests::{Case, Runner, Skip, case, cu, get, ok};

use crate::interposer;
use injector::{Fault, alive, with_fault};
use programs::{PROGRAMS, Program, checked};

const NUMBER: &str = "ZLUDA_TEST_FAULT_AT";

pub fn cases() -> Vec<Case> {
    let case = |name: &str, program, faults: &'static [Fault]| {
        // A specialised version would be built on another thread, at a time of its own.
        Case::new(format!("faults::{name}"), move || each_call(program, faults))
            .env("ZLUDA_SPECIALISE", "0")
            .env("ZE_CPU_EMULATE", "gpu")
            .judged_by(without_panics)
    };
    let mut cases = PROGRAMS
        .map(|(name, program)| case(name, program, &[Fault::OutOfMemory, Fault::DeviceLost]))
        .to_vec();
    let of_builds = &[Fault::FailedBuild, Fault::MissingKernel, Fault::OutOfMemory];
    cases.extend([
        case("cached_builds", programs::launch, &of_builds[..2]),
        case("builds", programs::launch, of_builds).env("XDG_CACHE_HOME", "/dev/null"),
        case("runtime_builds", runtime::launch, of_builds).env("XDG_CACHE_HOME", "/dev/null"),
        case!(start).judged_by(at_each_number),
    ]);
    cases
}

fn without_panics(runner: &Runner) -> Result<(), Skip> {
    let outcome = runner.run(|command| command)?;
    assert!(!outcome.assert_success().stderr.contains("internal error"), "{outcome}");
    print!("{}", outcome.stdout);
    Ok(())
}

fn each_call(program: Program, faults: &[Fault]) {
    interposer::install(injector::handle);
    let run_soundly = || {
        context();
        assert_eq!(program(), Ok(()));
        reset();
    };
    run_soundly();
    let at_rest = alive();
    let mut total = 0;
    for &fault in faults {
        let mut errors = 0;
        for number in 0.. {
            let (outcome, Some(call)) = with_fault(fault, number, program) else { break };
            let place = format!("{fault:?} at call {number}, {call}");
            if let Err(status) = outcome {
                assert!(is_fitting(fault, call, status), "{place} gave {:?}", status.name());
                errors += 1;
            }
            reset();
            assert_eq!(alive(), at_rest, "after {place}");
            total += 1;
        }
        assert!(
            errors > 0 || faults == [Fault::FailedBuild, Fault::MissingKernel],
            "{fault:?} had no effect"
        );
        reset();
        run_soundly();
    }
    assert!(total > 0);
    println!("{total} failures injected");
}

fn reset() {
    ok!(cuDevicePrimaryCtxReset_v2(0));
    ok!(cuCtxSetCurrent(get!(|context| cuDevicePrimaryCtxRetain(context, 0))));
    ok!(cuMemPoolTrimTo(get!(|pool| cuDeviceGetDefaultMemPool(pool, 0)), 0));
}

fn is_fitting(fault: Fault, call: &str, status: CUresult) -> bool {
    status
        == match fault {
            Fault::OutOfMemory if call.starts_with("zeCommandListAppendLaunch") => {
                CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            }
            Fault::OutOfMemory => CUresult::CUDA_ERROR_OUT_OF_MEMORY,
            Fault::DeviceLost => CUresult::CUDA_ERROR_LAUNCH_FAILED,
            Fault::FailedBuild | Fault::MissingKernel => CUresult::CUDA_ERROR_INVALID_PTX,
        }
}

/// A process starts only once, so each failure needs its own.
fn at_each_number(runner: &Runner) -> Result<(), Skip> {
    for number in 0.. {
        let outcome = runner.run(|command| command.env(NUMBER, number.to_string()))?;
        match outcome.assert_success().stdout.trim() {
            "" => {
                assert!(number > 5);
                break;
            }
            "absorbed" => outcome.assert_reports(&[]),
            call => outcome.assert_reports(&[&format!("cuInit: no device…{call}")]),
        };
    }
    Ok(())
}

fn start() {
    interposer::install(injector::handle);
    let number = env::var(NUMBER).unwrap().parse().unwrap();
    match with_fault(Fault::OutOfMemory, number, || checked(cu!(cuInit(0)))) {
        (Ok(()), None) => {}
        (Ok(()), Some(_)) => {
            context();
            assert_eq!(programs::launch(), Ok(()));
            println!("absorbed");
        }
        (Err(status), call) => {
            assert_eq!([status, cu!(cuInit(0))], [CUresult::CUDA_ERROR_NO_DEVICE; 2]);
            println!("{}", call.unwrap());
        }
    }
}
