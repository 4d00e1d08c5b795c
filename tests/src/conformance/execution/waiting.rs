//! Threads that wait for each other through memory. Each thread must make progress.

use super::{BLOCKS, Case, OLD_HEADER, Probe, Thread, case, case_with, kernel};
use crate::cu;
use crate::cuda::{Buffer, assert_status};

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("locks", locks()),
        case("flags", flags()),
        case_with(OLD_HEADER, "old_lanes_meet_after_waiting", vec![work_queue()]),
    ];
    cases.extend(faults());
    cases
}

/// Zeroes the cells, runs `middle`, and keeps the second cell.
fn with_cells(middle: &str) -> String {
    format!("st.shared.u32 [cell], 0; bar.sync 0; {middle} bar.sync 0; ld.shared.u32 a, [cells+4]; keep a;")
}

fn locks() -> Vec<Probe> {
    const INCREMENT: &str =
        "membar.cta; ld.shared.u32 b, [cells+4]; add.u32 b, b, t; st.shared.u32 [cells+4], b;
        membar.cta; atom.shared.exch.b32 b, [cells], 0;";
    let acquire = "again: atom.shared.cas.b32 a, [cells], 0, 1; setp.ne.u32 p, a, 0; @p bra again;";
    let with_flag = format!(
        "again: atom.shared.exch.b32 a, [cells], 1; setp.ne.u32 p, a, 0; @p bra failed; {INCREMENT} mov.u32 c, 1;
         failed: setp.eq.u32 p, c, 0; @p bra again;"
    );
    let everyone = |Thread { threads, .. }| [(0..threads).sum()];
    vec![
        Probe::new("between_lanes", 70, with_cells(&format!("{acquire} {INCREMENT}")), everyone),
        Probe::new("with_a_done_flag", 70, with_cells(&with_flag), everyone),
        Probe::new(
            "between_warps",
            128,
            with_cells(&format!(
                "setp.ne.u32 p, lane, 0; @p bra out_of_lock; {acquire} {INCREMENT}
                 out_of_lock: shfl.sync.idx.b32 a, t, 0, 31, -1; keep a;"
            )),
            |Thread { warp, .. }| [32 * warp, 32 + 64 + 96],
        ),
        // Each holder takes the next number, and marks it as taken.
        Probe::new(
            "between_blocks",
            40,
            "again: atom.acquire.gpu.global.cas.b32 a, [common], 0, 1; setp.ne.u32 p, a, 0; @p bra again;
             ld.global.u32 b, [common+4]; add.u32 c, b, 1; st.global.u32 [common+4], c;
             st.release.gpu.global.u32 [common], 0;
             mad.wide.u32 address, b, 4, common; atom.global.add.u32 a, [address+8], 1; keep a;",
            |_| [0],
        ),
        Probe::new(
            "tickets",
            70,
            with_cells(
                "atom.shared.add.u32 c, [cells], 1;
                 again: ld.acquire.cta.shared.u32 a, [cells+8]; setp.ne.u32 p, a, c; @p bra again;
                 ld.shared.u32 b, [cells+4]; add.u32 b, b, t; st.shared.u32 [cells+4], b;
                 add.u32 c, c, 1; st.release.cta.shared.u32 [cells+8], c;",
            ),
            everyone,
        ),
    ]
}

/// In each, the first warp waits for the last thread.
fn flags() -> Vec<Probe> {
    let for_the_last = |name, wait: &str| {
        let body = format!(
            "setp.lt.u32 p, t, 32; @p bra wait; setp.eq.u32 p, t, 95; @p st.volatile.shared.u32 [cells+4], 7; bra end;
             wait: {wait} end:"
        );
        Probe::new(name, 96, with_cells(&body), |_| [7])
    };
    vec![
        for_the_last("volatile_load", "ld.volatile.shared.u32 a, [cells+4]; setp.eq.u32 p, a, 0; @p bra wait;"),
        for_the_last("fenced_load", "membar.cta; ld.shared.u32 a, [cells+4]; setp.eq.u32 p, a, 0; @p bra wait;"),
        for_the_last(
            "by_vote",
            "setp.eq.u32 q, lane, 3; @q ld.volatile.shared.u32 a, [cells+4]; setp.ne.u32 p, a, 0;
             vote.sync.any.pred p, p, -1; @!p bra wait;",
        ),
        for_the_last(
            "passed_on_in_memory",
            "setp.ne.u32 q, lane, 0; @q bra told; ld.volatile.shared.u32 a, [cells+4]; st.shared.u32 [cells+8], a;
             told: bar.warp.sync -1; ld.shared.u32 b, [cells+8]; bar.warp.sync -1; setp.eq.u32 p, b, 0; @p bra wait;",
        ),
        for_the_last(
            "in_an_irreducible_loop",
            "setp.lt.u32 q, lane, 9; @q bra second;
             first: ld.volatile.shared.u32 a, [cells+4]; setp.ne.u32 p, a, 0; @p bra end;
             second: ld.volatile.shared.u32 a, [cells+4]; setp.eq.u32 p, a, 0; @p bra first;",
        ),
        Probe::new(
            "chain_from_the_last_thread",
            80,
            with_cells(
                "setp.eq.u32 p, t, 79; @p bra pass;
                 wait: ld.volatile.shared.u32 a, [cell+4]; setp.eq.u32 p, a, 0; @p bra wait;
                 pass: add.u32 a, a, 1; st.volatile.shared.u32 [cell], a;",
            ),
            |_| [79],
        ),
    ]
}

/// Lanes leave the loop at different times, and the shuffle has no mask to wait with.
fn work_queue() -> Probe {
    let sum = [16, 8, 4, 2, 1]
        .map(|distance| format!("shfl.bfly.b32 b, c, {distance}, 31; add.u32 c, c, b;"))
        .concat();
    let body = with_cells(&format!(
        "again: atom.shared.add.u32 a, [cells], 1; setp.ge.u32 p, a, 75; @p bra end; add.u32 c, c, a; bra again;
         end: {sum} keep c;"
    ));
    Probe::new("work_queue", 32, body, |_| [75 * 74 / 2, 0])
}

/// The thread that the others wait for stops, and the launch must end with its error.
fn faults() -> Vec<Case> {
    const ASSERT: &str = ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
        .global .b8 text[2] = {120, 0};\n";
    const FAIL: &str =
        "{ .param .b64 string; .param .b32 line; .param .b64 size; cvta.global.u64 address, text;
        st.param.b64 [string], address; st.param.b32 [line], 1; st.param.b64 [size], 1;
        call __assertfail, (string, string, line, string, size); }";
    let spin = "ld.volatile.global.u32 a, [common]; setp.eq.u32 p, a, 0; @p bra wait;";
    let barriers = "bar.sync 0; ld.global.u32 a, [common]; bar.sync 0; setp.eq.u32 p, a, 0; @p bra wait;";
    let fault = |name: &str, stop: &str, wait: &str, error: &'static str| {
        let body = format!(
            "mov.u32 a, %ctaid.x; mad.lo.u32 a, a, threads, t; setp.ne.u32 p, a, 40; @p bra wait; {stop}
             st.volatile.global.u32 [common], 1; wait: {wait}"
        );
        let ptx = format!("{ASSERT}{}", kernel("stops", &body));
        Case::kernels(&format!("execution::{name}"), ptx, move |module| {
            let memory = Buffer::<u32>::zeroed(1);
            module.kernel("stops").launch(BLOCKS, 64, &[&memory, &memory, &0u32]);
            assert_status(cu!(cuCtxSynchronize()), error, "the launch");
        })
    };
    let trap = |name, wait| {
        fault(name, "trap;", wait, "CUDA_ERROR_LAUNCH_FAILED").process(|process| process.reports(&["trap"]))
    };
    vec![
        trap("trap_while_others_spin", spin),
        trap("trap_while_others_repeat_barriers", barriers),
        fault("assert_while_others_spin", FAIL, spin, "CUDA_ERROR_ASSERT")
            .process(|process| process.reports(&["Assertion `x` failed"])),
    ]
}
