//! `printf` and `assert` in kernels.

use std::ffi::CStr;
use std::ptr::null_mut;

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, Kernel, Module, context};
use crate::{Case, case, fails, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(output_appears_at_each_kind_of_wait)
            .prints("0\nstream\n0\nevent\n0\ncopy\n0\ncallback\n0\nreset\n"),
        case!(a_stray_percent_is_printed).prints("0 ab ab 2.50 100%"),
        case!(threads_print_whole_lines).judged_by(|runner| {
            let outcome = runner.run(|command| command)?;
            let mut lines: Vec<_> = outcome.assert_success().assert_reports(&[]).stdout.lines().collect();
            lines.sort_unstable();
            assert_eq!(
                lines,
                (0..4).flat_map(|thread| vec![format!("{thread} ab ab"); 20]).collect::<Vec<_>>()
            );
            Ok(())
        }),
        case!(a_full_buffer_says_so)
            .reports(&["calls of printf…lost; raise CU_LIMIT_PRINTF_FIFO_SIZE", "before launching"]),
        case!(output_survives_a_failure).prints("0\n").reports(&["trap"]),
        case!(a_failed_assertion_sticks).reports(&["a.cu:7: check: …Assertion `x < 0` failed"]),
    ]
}

struct Speaker {
    say: Kernel,
    format: Buffer<u8>,
    word: Buffer<u8>,
}

impl Speaker {
    fn new(format: &CStr) -> Self {
        let (format, word) = (Buffer::from_slice(format.to_bytes_with_nul()), Buffer::from_slice(b"ab\0"));
        Self { say: Module::load(OUTPUT).kernel("say"), format, word }
    }

    fn speak(&self, threads: u32, stream: CUstream) {
        self.say.on(stream).launch(1, threads, &[&self.format, &self.word]);
    }
}

/// Prints as a C program does, into the buffer of the C library.
fn puts(line: &CStr) {
    // SAFETY: it is a C string.
    unsafe { libc::puts(line.as_ptr()) };
}

fn output_appears_at_each_kind_of_wait() {
    let (speaker, stream, event) = (Speaker::new(c"%d\n"), blocking_stream(), event());
    speaker.speak(1, stream);
    ok!(cuStreamSynchronize(stream));
    puts(c"stream");

    speaker.speak(1, stream);
    ok!(cuEventRecord(event, stream));
    ok!(cuEventSynchronize(event));
    puts(c"event");

    speaker.speak(1, stream);
    speaker.word.to_vec();
    puts(c"copy");

    speaker.speak(1, stream);
    host_function(stream, || puts(c"callback"));
    speaker.speak(1, stream);
    ok!(cuDevicePrimaryCtxReset_v2(0));
    puts(c"reset");
    std::mem::forget(speaker);
}

fn a_stray_percent_is_printed() {
    let speaker = Speaker::new(c"%d %s %s %.2f 100%");
    speaker.speak(1, null_mut());
    ok!(cuCtxSynchronize());
}

fn threads_print_whole_lines() {
    let (speaker, streams) = (Speaker::new(c"%d %s %s\n"), [non_blocking_stream(), non_blocking_stream()]);
    for round in 0..10 {
        streams.iter().for_each(|&stream| speaker.speak(4, stream));
        ok!(cuStreamSynchronize(streams[round % 2]));
    }
    ok!(cuCtxSynchronize());
}

fn a_full_buffer_says_so() {
    context();
    ok!(cuCtxSetLimit(CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, 4096));
    let speaker = Speaker::new(c"%d %s %s\n");
    speaker.speak(256, null_mut());
    ok!(cuCtxSynchronize());
    fails!(INVALID_VALUE, cuCtxSetLimit(CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20));
}

fn output_survives_a_failure() {
    let (speaker, crash) = (Speaker::new(c"%d\n"), kernel("crash"));
    speaker.speak(1, null_mut());
    crash.launch(1, 1, &[]);
    fails!(LAUNCH_FAILED, cuCtxSynchronize());
}

fn a_failed_assertion_sticks() {
    Module::load(OUTPUT).kernel("check").launch(1, 1, &[]);
    fails!(ASSERT, cuStreamSynchronize(null_mut()));
    fails!(ASSERT, cuCtxSynchronize());
    fails!(ASSERT, cuMemAlloc_v2(&mut 0, 4));
}
