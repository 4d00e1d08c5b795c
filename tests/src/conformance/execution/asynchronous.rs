//! Asynchronous copies, and barrier objects in shared memory.

use super::{Case, HEADER, Probe, Thread, case_with};

pub fn cases() -> Vec<Case> {
    let bytes: Vec<_> = (0..SOURCE_BYTES).map(|index| source_byte(index).to_string()).collect();
    let prelude = format!(
        "{HEADER}.global .align 16 .b8 source[{SOURCE_BYTES}] = {{{}}}; .shared .b64 objects[2];\n",
        bytes.join(", ")
    );
    vec![case_with(&prelude, "async_copies", copies()), case_with(&prelude, "barrier_objects", objects())]
}

const THREADS: u32 = 70;
const SOURCE_BYTES: u32 = 16 * THREADS;

fn source_byte(index: u32) -> u8 {
    (index % 251 + 1) as u8
}

/// A thread's 16 bytes after it has copied `size` of them, of which `wanted` come from the source.
fn copied(t: u32, size: u32, wanted: u32) -> Vec<u32> {
    let byte = |index| match index {
        _ if index < wanted => source_byte(16 * t + index),
        _ if index < size => 0,
        _ => 0xff,
    };
    (0..4).map(|word| u32::from_le_bytes([0, 1, 2, 3].map(|index| byte(4 * word + index)))).collect()
}

/// Points `e` and `address` to 16 bytes for the thread, in shared memory and in the source.
const PLACES: &str = ".shared .align 16 .b8 staged[1120]; mov.u32 e, staged; mad.lo.u32 e, t, 16, e;
    mov.u64 address, source; mad.wide.u32 address, t, 16, address;";
const KEEP: &str = "ld.shared.v4.u32 {a, b, c, d}, [e]; keep a; keep b; keep c; keep d;";

fn copies() -> Vec<Probe> {
    type Sizes = fn(u32) -> (u32, u32);
    const FORMS: &[(&str, Sizes)] = &[
        ("cp.async.ca.shared.global [e], [address], 4", |_| (4, 4)),
        ("cp.async.ca.shared::cta.global.L2::128B [e], [address], 8", |_| (8, 8)),
        ("cp.async.cg.shared.global.L2::cache_hint [e], [address], 16, policy", |_| (16, 16)),
        ("cp.async.cg.shared.global [e], [address], 16, 7", |_| (16, 7)),
        ("rem.u32 a, t, 5; cp.async.ca.shared.global [e], [address], 4, a", |t| (4, t % 5)),
        ("rem.u32 a, t, 9; cp.async.ca.shared.global [e], [address], 8, a", |t| (8, t % 9)),
        ("rem.u32 a, t, 17; cp.async.cg.shared.global.L2::cache_hint [e], [address], 16, a, policy", |t| {
            (16, t % 17)
        }),
        // A source that is not read need not exist.
        ("selp.u32 a, 0, 16, p; cp.async.cg.shared.global [e], [maybe_null], 16, a", |t| {
            (16, if t < 9 { 0 } else { 16 })
        }),
        ("cp.async.ca.shared.global [e], [maybe_null], 8, p", |t| (8, if t < 9 { 0 } else { 8 })),
    ];
    let waits =
        ["cp.async.wait_all;", "cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;"];
    let steps = FORMS.iter().zip(waits.iter().cycle()).map(|((copy, _), wait)| {
        format!("st.shared.v4.u32 [e], {{-1, -1, -1, -1}}; {copy}; {wait} {KEEP}\n")
    });
    let body = format!(
        "{PLACES} .reg .b64 policy, maybe_null; createpolicy.fractional.L2::evict_last.b64 policy;
         setp.lt.u32 p, t, 9; selp.b64 maybe_null, 0, address, p; {}",
        steps.collect::<String>()
    );
    let expected = |Thread { t, .. }| {
        FORMS
            .iter()
            .map(|(_, sizes)| sizes(t))
            .flat_map(|(size, wanted)| copied(t, size, wanted))
            .collect::<Vec<_>>()
    };
    // Each thread reads what its opposite has copied.
    let tracked = |name, arrivals, arrive: &str| {
        let body = format!(
            "{PLACES} {} cp.async.cg.shared.global [e], [address], 16; {arrive}
             mbarrier.arrive.shared.b64 token, [objects]; {}
             sub.u32 a, 69, t; mov.u32 e, staged; mad.lo.u32 e, a, 16, e; {KEEP}",
            initialise([arrivals, 1]),
            wait(".shared.b64 p, [objects], token")
        );
        Probe::new(name, THREADS, body, |Thread { t, .. }| copied(THREADS - 1 - t, 16, 16))
    };
    vec![
        Probe::new("sizes", THREADS, body, expected),
        tracked("tracked", THREADS, "cp.async.mbarrier.arrive.shared.b64 [objects];"),
        tracked("tracked_and_counted", 2 * THREADS, "cp.async.mbarrier.arrive.noinc.shared.b64 [objects];"),
    ]
}

fn initialise([first, second]: [u32; 2]) -> String {
    format!(
        ".reg .b64 token; setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [objects], {first};
         @p mbarrier.init.shared::cta.b64 [objects+8], {second}; bar.sync 0;"
    )
}

fn wait(test: &str) -> String {
    format!("{{ again: mbarrier.test_wait{test}; @!p nanosleep.u32 20; @!p bra again; }}")
}

fn objects() -> Vec<Probe> {
    let meet = format!(
        "mbarrier.arrive.release.cta.b64 token, [address]; {}",
        wait(".acquire.cta.b64 p, [address], token")
    );
    let generic = "mov.u64 address, objects; cvta.shared.u64 address, address;";
    vec![
        // The values move down by one thread in each round.
        Probe::new(
            "phases",
            THREADS,
            format!(
                "{} {generic} mov.u32 a, t; add.u32 b, t, 1; rem.u32 b, b, threads; mov.u32 e, cells; mad.lo.u32 e, b, 4, e;
                 round: st.shared.u32 [cell], a; {meet} ld.shared.u32 a, [e]; {meet}
                 add.u32 c, c, 1; setp.lt.u32 p, c, 5; @p bra round; keep a;",
                initialise([THREADS, 1])
            ),
            |Thread { t, .. }| [(t + 5) % THREADS],
        ),
        // The last thread fills a cell, and all others empty it, some of them in its own warp.
        Probe::new(
            "producer_and_consumers",
            THREADS,
            format!(
                "{} setp.eq.u32 q, t, 69;
                 round: and.b32 d, c, 1; add.u32 c, c, 1; @q bra produce;
                 {} ld.shared.u32 b, [cells]; mad.lo.u32 a, a, 10, b; mbarrier.arrive.shared.b64 _, [objects+8]; bra next;
                 produce: xor.b32 d, d, 1; {} st.shared.u32 [cells], c; mbarrier.arrive.shared.b64 _, [objects];
                 next: setp.lt.u32 p, c, 5; @p bra round; keep a;",
                initialise([1, THREADS - 1]),
                wait(".parity.shared.b64 p, [objects], d"),
                wait(".parity.shared.b64 p, [objects+8], d")
            ),
            |Thread { t, .. }| [if t == THREADS - 1 { 0 } else { 12345 }],
        ),
        // Sixteen threads leave in each round, and the others count how many are left.
        Probe::new(
            "dropping_out",
            THREADS,
            format!(
                "st.shared.u32 [cell], 0; {} {generic} mov.u32 e, cells;
                 round: add.u32 c, c, 16; setp.lt.u32 p, t, c; @p mbarrier.arrive_drop.b64 _, [address]; @p ret;
                 red.shared.add.u32 [e], 1; {meet} ld.shared.u32 a, [e]; keep a; add.u32 e, e, 4; bra round;",
                initialise([THREADS, 1])
            ),
            |Thread { t, .. }| (1..=t / 16).map(|round| THREADS - 16 * round).collect::<Vec<_>>(),
        ),
        Probe::new(
            "counts",
            1,
            format!(
                "{} mbarrier.arrive.noComplete.shared.b64 token, [objects], 1048570; {PENDING} {TEST}
                 mbarrier.arrive_drop.noComplete.shared.b64 token, [objects], 4; {PENDING} {TEST}
                 mbarrier.arrive.shared.b64 token, [objects]; {TEST}
                 mbarrier.arrive.noComplete.shared.b64 token, [objects], 1; {PENDING} {TEST}
                 mbarrier.inval.shared.b64 [objects]; mbarrier.init.shared.b64 [objects], 3;
                 mbarrier.arrive.noComplete.shared.b64 token, [objects], 2; {PENDING}",
                initialise([MOST, 1])
            ),
            |_| [MOST, 0, 5, 0, 1, MOST - 4, 0, 3],
        ),
    ]
}

const MOST: u32 = (1 << 20) - 1;
const PENDING: &str = "mbarrier.pending_count.b64 a, token; keep a;";
const TEST: &str = "mbarrier.test_wait.shared.b64 p, [objects], token; selp.u32 a, 1, 0, p; keep a;";
