//! The staged `zluda` command, and CUDA programs to give it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{self, Outcome, TIME_LIMIT};
use crate::{environment, or_skip};

pub fn zluda() -> Command {
    Command::new(or_skip(environment::stage()).join("bin/zluda"))
}

/// `zluda run PROGRAM`, ready for the program's arguments.
pub fn launched(program: impl AsRef<OsStr>) -> Command {
    let mut command = zluda();
    command.arg("run").arg(program);
    command
}

#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    process::run(command, TIME_LIMIT)
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let outcome = run(command);
    outcome.assert_success();
    outcome.stdout
}

/// What nvcc builds from these arguments in a folder of `tests/programs`. nvcc is slow, so cases and runs
/// share the result until a file of the folder changes.
#[track_caller]
pub fn nvcc(folder: &str, arguments: &str) -> PathBuf {
    nvcc_of(&or_skip(environment::toolkit()), folder, arguments)
}

/// Like [`nvcc`], with another toolkit.
#[track_caller]
pub fn nvcc_of(toolkit: &Path, folder: &str, arguments: &str) -> PathBuf {
    let folder = environment::program(folder);
    let mut hasher = DefaultHasher::new();
    (toolkit, arguments).hash(&mut hasher);
    for file in files(&folder) {
        (fs::read(&file).ok(), file).hash(&mut hasher);
    }

    let builds = std::env::current_exe().expect("the suite's own path").with_file_name("nvcc");
    let built = builds.join(format!("{:016x}", hasher.finish()));
    let lock = fs::create_dir_all(&builds).and_then(|()| File::create(built.with_extension("lock")));
    let _lock = lock.and_then(|file| file.lock().map(|()| file)).expect("a lock on the build");
    if !built.exists() {
        let unfinished = built.with_extension("new");
        let mut nvcc = Command::new(toolkit.join("bin/nvcc"));
        output(nvcc.current_dir(folder).args(arguments.split(' ')).arg("-o").arg(&unfinished));
        fs::rename(unfinished, &built).expect("nvcc's output");
    }
    built
}

/// The cases that a source file declares with `CASE(name)`.
pub fn case_names(source: &str) -> Vec<String> {
    source
        .lines()
        .filter_map(|line| Some(line.strip_prefix("CASE(")?.split_once(')')?.0.to_owned()))
        .collect()
}

/// The entries of a folder, sorted.
#[track_caller]
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut files: Vec<_> = entries.map(|entry| entry.expect("an entry").path()).collect();
    files.sort();
    files
}
