//! The CPU device through Level Zero's C interface, each case in a process of its own.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the cases are C clients, and break rules on purpose")]

mod client;
mod events;
mod host;
mod kernels;
mod memory;
mod spirv;

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

/// In a case's process, the name of that case.
const CASE: &str = "ZE_CPU_TEST_CASE";
/// A case that takes this long hangs.
const HANG_SECONDS: u32 = 180;

pub struct Case {
    name: &'static str,
    run: fn(),
    setting: Setting,
    end: End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Plain,
    LikeGpu,
    /// Plain, and again behind the loader and its validation layer, which must find nothing.
    AlsoValidated,
}

#[derive(Clone, Copy, Debug)]
pub enum End {
    /// With this status and this standard output.
    Exit(i32, &'static str),
    /// Killed by this signal after this standard output.
    Signal(i32, &'static str),
}

macro_rules! cases {
    ($($run:ident: $setting:ident $(=> $end:expr)?,)*) => {
        pub const CASES: &[crate::Case] = &[$(crate::Case {
            name: stringify!($run),
            run: $run,
            setting: crate::Setting::$setting,
            end: [$($end,)? crate::End::Exit(0, "")][0],
        }),*];
    };
}
use cases;

fn main() -> ExitCode {
    let mut cases = [events::CASES, host::CASES, kernels::CASES, memory::CASES].into_iter().flatten();
    if let Ok(name) = env::var(CASE) {
        unsafe { libc::alarm(HANG_SECONDS) };
        (cases.find(|case| case.name == name).expect("no such case").run)();
        return ExitCode::SUCCESS;
    }
    let skip = env::var_os("ZLUDA_TEST_STAGE").is_none() && env::var_os("CI").is_none();
    if skip {
        eprintln!("skipped: the staged CPU device is needed; run `cargo xtask test`");
    }
    let trials = cases.flat_map(|case| {
        let validated = (case.setting == Setting::AlsoValidated)
            .then(|| Trial::test(format!("{}_behind_the_loader", case.name), || spawn(case, true)));
        [Trial::test(case.name, || spawn(case, false))].into_iter().chain(validated)
    });
    let trials = trials.map(|trial| trial.with_ignored_flag(skip)).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn staged_library() -> PathBuf {
    PathBuf::from(env::var_os("ZLUDA_TEST_STAGE").expect("ZLUDA_TEST_STAGE is unset"))
        .join("lib/zluda/libze_cpu.so")
}

fn spawn(case: &Case, validated: bool) -> Result<(), Failed> {
    let mut command = Command::new(env::current_exe()?);
    command.env(CASE, case.name).env(client::LIBRARY, staged_library());
    command.env("ZE_CPU_EMULATE", if case.setting == Setting::LikeGpu { "gpu" } else { "" });
    if validated {
        let loader =
            PathBuf::from(env::var_os("ZLUDA_TEST_ZE_LOADER").ok_or("ZLUDA_TEST_ZE_LOADER is unset")?);
        command.env("LD_LIBRARY_PATH", loader.with_file_name("")).env(client::LIBRARY, loader);
        command.env("ZE_ENABLE_ALT_DRIVERS", staged_library());
        for check in ["VALIDATION_LAYER", "PARAMETER_VALIDATION", "HANDLE_LIFETIME"] {
            command.env(format!("ZE_ENABLE_{check}"), "1");
        }
    }
    let output = command.output()?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let as_expected = match case.end {
        End::Exit(status, text) => {
            output.status.code() == Some(status) && stdout == text && stderr.is_empty()
        }
        End::Signal(signal, text) => output.status.signal() == Some(signal) && stdout == text,
    };
    if as_expected {
        Ok(())
    } else {
        Err(format!("expected {:?}, got {}\n{stdout}{stderr}", case.end, output.status).into())
    }
}
