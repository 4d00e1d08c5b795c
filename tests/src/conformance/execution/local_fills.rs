//! Local arrays that every thread fills alike, and then only reads or changes in a fixed place.

use super::{Case, Probe, case};

const WORDS: u32 = 16;

pub fn cases() -> Vec<Case> {
    let fill = |word: &str| -> String {
        (0..WORDS).map(|index| format!("st.local.u32 [array+{}], {word};", 4 * index)).collect()
    };
    let in_a_loop = "mov.u32 a, array; add.u32 b, a, 256;
         next: st.local.u32 [a], 0xffffffff; add.u32 a, a, 4; setp.ne.u32 p, a, b; @p bra next;";
    let probes = vec![
        probe("zeros", fill("0"), |_| 0),
        probe("ones", fill("0xffffffff"), |_| u32::MAX),
        probe("in_a_loop", in_a_loop.to_owned(), |_| u32::MAX),
        probe("before_a_barrier", fill("0x55555555") + "bar.sync 0;", |_| 0x5555_5555),
        probe("but_for_one", fill("0x55555555") + "st.local.u32 [array+4], t;", |t| match t % WORDS {
            1 => t,
            _ => 0x5555_5555,
        }),
    ];
    vec![case("local_fills", probes)]
}

/// Each thread keeps another word of its array.
fn probe(name: &'static str, fill: String, expected: fn(u32) -> u32) -> Probe {
    let body = format!(
        ".local .align 16 .b32 array[64]; {fill}
         rem.u32 a, t, {WORDS}; mov.u32 b, array; mad.lo.u32 a, a, 4, b; ld.local.u32 a, [a]; keep a;"
    );
    Probe::new(name, 64, body, move |thread| [expected(thread.t)]).also(&[[16, 4, 1]])
}
