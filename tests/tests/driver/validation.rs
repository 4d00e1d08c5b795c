//! The validation layer is really there, and finds that a context leaves nothing behind.

use std::ptr::null_mut;

use zluda_tests::api::support::*;
use zluda_tests::cuda::{Buffer, Module};
use zluda_tests::{Case, Setup, case, ok};

pub fn cases() -> Vec<Case> {
    let case = case!(a_reset_leaks_nothing).env("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1").judged_by(|runner| {
        let outcome = runner.run(|command| command)?;
        let leaks: Vec<_> =
            outcome.assert_success().stderr.lines().filter(|line| line.contains("LEAK")).collect();
        // Level Zero's one context lives as long as the process.
        assert!(matches!(leaks[..], [only] if only.contains("zeContextDestroy")), "{outcome}");
        Ok(())
    });
    vec![case.under(Setup::Validated)]
}

fn a_reset_leaks_nothing() {
    let (stream, values, mut own) = (blocking_stream(), Buffer::<u32>::zeroed(1), vec![0u32; 100]);
    assert_runs(kernel("affine").on(stream));
    kernel("bump").launch(1, 1, &[]);
    kernel("large").on(cuda_sys::driver::CU_STREAM_PER_THREAD).launch(1, 1, &[&values, &[0u32; 8189]]);
    let silence = Buffer::<u8>::zeroed(1);
    Module::load(OUTPUT).kernel("say").launch(1, 1, &[&silence, &silence]);
    ok!(cuMemcpyHtoDAsync_v2(values.address, own.as_ptr().cast(), 4, stream));
    ok!(cuMemHostRegister_v2(own.as_mut_ptr().cast(), 400, 0));
    ok!(cuEventRecord(event(), null_mut()));
    pinned(1);
    std::mem::forget((values, silence));
    ok!(cuDevicePrimaryCtxReset_v2(0));
}
