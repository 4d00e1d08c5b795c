//! Programs that have nothing to do with CUDA do not notice the launcher.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use zluda_tests::product::{launched, output, run, zluda};
use zluda_tests::{Case, case, environment};

pub fn cases() -> Vec<Case> {
    let sanitizers = ["address", "thread", "leak", "undefined"]
        .map(|name| Case::new(format!("unrelated::sanitizer_{name}"), move || sanitizer(name)));
    let others = [
        case!(rustc),
        case!(python),
        case!(arguments_and_exit_status),
        case!(signals),
        case!(a_program_that_cannot_start),
    ];
    sanitizers.into_iter().chain(others).collect()
}

/// Runs a command as the launched program and as its child.
#[track_caller]
fn assert_prints(command: &[&str], expected: &str) {
    let mut child = launched("sh");
    child.args(["-c", r#""$@" && true"#, "sh"]).args(command);
    for command in [launched(command[0]).args(&command[1..]), &mut child] {
        assert_eq!(run(command).assert_success().assert_reports(&[]).stdout, expected);
    }
}

fn sanitizer(name: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let program = scratch.path().join("program");
    let mut cc = launched("cc");
    cc.arg(format!("-fsanitize={name}")).arg(environment::program("launcher/unrelated.c"));
    output(cc.args(["-pthread", "-o"]).arg(&program));
    assert_prints(&[program.to_str().unwrap(), "a b", ""], "[a b][]");
}

fn rustc() {
    let scratch = tempfile::tempdir().unwrap();
    let [source, program] = ["main.rs", "main"].map(|file| scratch.path().join(file).display().to_string());
    std::fs::write(&source, "fn main() { print!(\"{}\", 6 * 7) }").unwrap();
    assert_prints(&["rustc", &source, "-o", &program], "");
    assert_prints(&[&program], "42");
}

fn python() {
    assert_prints(&["python3", "-c", "import ctypes, zlib; print(zlib.crc32(b'a'))"], "3904355907\n");
}

fn arguments_and_exit_status() {
    assert_prints(&["printf", "[%s]", "--help", "--", "--device", "$x *"], "[--help][--][--device][$x *]");
    assert_eq!(run(launched("sh").args(["-c", "exit 42"])).status.code(), Some(42));
}

fn signals() {
    assert_eq!(run(launched("sh").args(["-c", "kill -TERM $$"])).status.signal(), Some(libc::SIGTERM));
    for setting in [":", "trap '' PIPE HUP"] {
        let ignored = |launcher: &[&std::ffi::OsStr]| {
            let script = format!(r#"{setting}; exec "$@" grep -E 'Sig(Ign|Blk)' /proc/self/status"#);
            output(Command::new("sh").args(["-c", &script, "sh"]).args(launcher))
        };
        assert_eq!(ignored(&[zluda().get_program(), "run".as_ref()]), ignored(&[]));
    }
}

fn a_program_that_cannot_start() {
    let missing = run(&mut launched("no-such-program"));
    assert_eq!(missing.assert_reports(&["cannot run no-such-program…PATH"]).status.code(), Some(127));
    let text = run(&mut launched(environment::program("launcher/unrelated.c")));
    assert_eq!(text.assert_reports(&["cannot run…denied"]).status.code(), Some(126));
}
