//! Running a program with a time limit, and judging what it did.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

/// Far more than any case needs. It is there to end a hang.
pub const TIME_LIMIT: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// # Panics
/// If the program cannot start, or is still running after `limit`.
#[track_caller]
pub fn run(command: &mut Command, limit: Duration) -> Outcome {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
    let share = |file: &File| file.try_clone().expect("a second descriptor");
    let started = command.stdin(Stdio::null()).stdout(share(&stdout)).stderr(share(&stderr)).spawn();
    let mut child = started.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));

    let deadline = Instant::now() + limit;
    while child.try_wait().expect("the child's state").is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
    let overran = child.try_wait().expect("the child's state").is_none() && child.kill().is_ok();
    let outcome = Outcome {
        status: child.wait().expect("the child's status"),
        stdout: text(stdout),
        stderr: text(stderr),
    };
    assert!(!overran, "{command:?} was still running after {limit:?}\n{outcome}");
    outcome
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the child's output");
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Outcome {
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Asserts that stderr has one line for each pattern, in order, and no other. A line matches if it
    /// holds the parts between the pattern's `…` in order.
    #[track_caller]
    pub fn assert_reports(&self, patterns: &[&str]) -> &Self {
        let matches = |(line, pattern): (&str, &&str)| {
            pattern.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        let lines = self.stderr.lines();
        let as_expected = lines.clone().count() == patterns.len() && lines.zip(patterns).all(matches);
        assert!(as_expected, "expected these lines on stderr: {patterns:#?}\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}
