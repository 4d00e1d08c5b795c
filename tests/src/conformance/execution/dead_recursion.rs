//! A function that ends some threads and synchronises the rest, and whose call of itself is never reached.

use super::{Case, HEADER, Probe, case_with};

const FUNCTION: &str = "
.func (.reg .b32 voters) thin_out(.reg .b32 thread) {
    .reg .b32 never; .reg .pred p;
    mov.u32 never, 0; setp.ne.u32 p, never, 0; @p call (voters), thin_out, (thread);
    setp.lt.u32 p, thread, 5; @p exit;
    vote.sync.ballot.b32 voters, !p, 0xffffffff; ret;
}
";

pub fn cases() -> Vec<Case> {
    let probe = Probe::new("exits_in_the_callee", 64, "call (a), thin_out, (t); keep a;", |thread| {
        Vec::from_iter((thread.t >= 5).then(|| thread.ballot(|t| t >= 5)))
    });
    vec![case_with(&format!("{HEADER}{FUNCTION}"), "dead_recursion", vec![probe])]
}
