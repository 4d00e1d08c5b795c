//! Bytes and halves at addresses that follow no pattern, in words that several threads share.

use super::{Case, Probe, Thread, case};

const THREADS: u32 = 64;

pub fn cases() -> Vec<Case> {
    // `base` leads to the block's 256 bytes, and `c` is a permutation of the threads.
    let exchange = |space: &str, base: &str, bytes: u32| {
        let bits = 8 * bytes;
        format!(
            "{base} mul.lo.u32 c, t, 37; and.b32 c, c, 63; mad.wide.u32 address, c, {bytes}, base;
             mad.lo.u32 a, t, 1021, 7; st{space}.u{bits} [address], a; bar.sync 0;
             mad.lo.u32 c, t, t, 3; mul.lo.u32 c, c, 37; and.b32 c, c, 63; mad.wide.u32 address, c, {bytes}, base;
             ld{space}.u{bits} a, [address]; keep a; ld{space}.s{bits} a, [address]; keep a;"
        )
    };
    let from_partner = |bytes: u32| {
        move |thread: Thread| {
            let (unused, partner) = (32 - 8 * bytes, (thread.t * thread.t + 3) % THREADS);
            let raised = (partner * 1021 + 7) << unused;
            [raised >> unused, (raised.cast_signed() >> unused).cast_unsigned()]
        }
    };
    let global = ".reg .b64 base; mov.u32 a, %ctaid.x; mad.wide.u32 base, a, 256, common;";
    let shared = ".reg .b64 base; mov.u64 base, cells;";
    let generic = ".reg .b64 base; cvta.shared.u64 base, cells; ld.global.u32 a, [common+1024];
                   setp.ne.u32 p, a, 0; @p mov.u64 base, common;";
    let probes = vec![
        Probe::new("global_bytes", THREADS, exchange(".global", global, 1), from_partner(1)),
        Probe::new("global_halves", THREADS, exchange(".global", global, 2), from_partner(2)),
        Probe::new("shared_bytes", THREADS, exchange(".shared", shared, 1), from_partner(1)),
        Probe::new("shared_halves", THREADS, exchange(".shared", shared, 2), from_partner(2)),
        Probe::new("generic_bytes", THREADS, exchange("", generic, 1), from_partner(1)),
        Probe::new(
            "local_bytes_and_halves",
            THREADS,
            ".local .align 8 .b8 own[16]; mov.u32 b, own; st.local.u64 [own], -1; st.local.u64 [own+8], -1;
             and.b32 c, t, 7; add.u32 c, c, b; st.local.u8 [c], t;
             and.b32 c, t, 6; add.u32 c, c, b; st.local.v2.u8 [c+8], {t, 1};
             ld.local.v2.u32 {a, d}, [own]; keep a; keep d; ld.local.v2.u32 {a, d}, [own+8]; keep a; keep d;",
            |Thread { t, .. }| {
                let mut own = [0xff; 16];
                own[t as usize & 7] = t as u8;
                own[8 + (t as usize & 6)..][..2].copy_from_slice(&[t as u8, 1]);
                own.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect::<Vec<_>>()
            },
        ),
    ];
    vec![case("narrow", probes)]
}
