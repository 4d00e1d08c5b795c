//! Becoming another program.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicUsize, Ordering};

/// What our parent had `SIGPIPE` do. Rust changes it before `main`, and again in `Command`.
static INHERITED_SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn remember_sigpipe() {
        // SAFETY: ignoring a signal runs no code.
        INHERITED_SIGPIPE.store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) }, Ordering::Relaxed);
    }
    remember_sigpipe
};

/// Replaces this process, so that its id, signals and exit status are the program's.
/// If that fails, it says why and returns the status that a shell would.
pub fn replace_process(command: &mut Command) -> ExitCode {
    // SAFETY: `signal` is async-signal-safe, and an inherited disposition is never a handler.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, INHERITED_SIGPIPE.load(Ordering::Relaxed));
            Ok(())
        })
    };
    let error = command.exec();
    let program = command.get_program();
    let missing = error.kind() == ErrorKind::NotFound;
    let hint = if missing && !program.as_encoded_bytes().contains(&b'/') {
        format!("; it is not on PATH, and one in this folder is named ./{}", program.display())
    } else {
        String::new()
    };
    eprintln!("zluda: cannot run {}: {error}{hint}", program.display());
    ExitCode::from(if missing { 127 } else { 126 })
}
