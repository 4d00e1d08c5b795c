//! Generic pointers, initialisers and kernel parameters.

use super::Case;
use crate::cuda::{Buffer, Module, read};

pub fn cases() -> Vec<Case> {
    vec![
        Case::kernels("address::pointers_of_every_space_survive_memory", POINTERS, pointers),
        Case::kernels("address::initialisers", INITIALISERS, initialisers),
        Case::kernels("address::parameters", PARAMETERS, parameters),
        Case::kernels("address::the_largest_parameter_block", LARGEST, largest),
        Case::kernels("address::local_variables_outside_functions", LEGACY_LOCAL, legacy_local),
        Case::kernels("address::shared_variables", SHARED, shared),
    ]
}

/// Each of five threads stores five pointers, reloads the one of its index, and follows and classifies it.
const POINTERS: &str = "
.global .u32 in_global = 10;
.const .u32 in_constant[2] = {0, 13};
.global .u32 after_constants = 99;
.entry follow(.param .u64 table_, .param .u64 out_, .param .u32 in_parameter) {
    .shared .u32 in_shared[2]; .local .u32 in_local[2];
    .reg .u64 table, out, p, q; .reg .u32 t, x; .reg .pred is<5>;
    mov.u32 t, %tid.x;
    ld.param.u64 table, [table_]; mad.wide.u32 table, t, 40, table;
    ld.param.u64 out, [out_]; mad.wide.u32 out, t, 12, out;
    st.shared.u32 [in_shared+4], 11; st.local.u32 [in_local+4], 12;
    cvta.global.u64 p, in_global; st.volatile.u64 [table], p;
    cvta.shared.u64 p, in_shared+4; st.volatile.u64 [table+8], p;
    cvta.local.u64 p, in_local+4; st.volatile.u64 [table+16], p;
    cvta.const.u64 p, in_constant+4; st.volatile.u64 [table+24], p;
    mov.u64 p, in_parameter; cvta.param.u64 p, p; st.volatile.u64 [table+32], p;

    mad.wide.u32 table, t, 8, table; ld.volatile.u64 p, [table];
    ld.u32 x, [p]; st.u32 [out], x;
    isspacep.global is0, p; isspacep.shared is1, p; isspacep.local is2, p; isspacep.const is3, p; isspacep.param is4, p;
    selp.u32 x, 1, 0, is0; @is1 or.b32 x, x, 2; @is2 or.b32 x, x, 4; @is3 or.b32 x, x, 8; @is4 or.b32 x, x, 16;
    st.u32 [out+4], x;
    @is0 cvta.to.global.u64 q, p; @is0 ld.global.u32 x, [q];
    @is1 cvta.to.shared.u64 q, p; @is1 ld.shared.u32 x, [q];
    @is2 cvta.to.local.u64 q, p; @is2 ld.local.u32 x, [q];
    @is3 cvta.to.const.u64 q, p; @is3 ld.const.u32 x, [q];
    @is4 cvta.to.param.u64 q, p; @is4 ld.param.u32 x, [q];
    st.u32 [out+8], x;
}";

fn pointers(module: Module) {
    let (table, out) = (Buffer::<u64>::zeroed(25), Buffer::<[u32; 3]>::zeroed(5));
    module.kernel("follow").run(1, 5, &[&table, &out, &14_u32]);
    assert_eq!(out.to_vec(), [[10, 1, 10], [11, 2, 11], [12, 4, 12], [13, 8, 13], [14, 17, 14]]);
}

const INITIALISERS: &str = "
.global .s16 partial[2][3] = {{1, -2}, {3 * 4}};
.const .f32 floats[] = {1.5, 0f7f800000, -0.25};
.global .v2 .u32 vector = {5, 6};
.global .u64 to_global = generic(partial)+6;
.const .u64 to_constant = generic(floats)+8;
.global .u64 wide_offset = floats+4;
.global .u32 narrow_offset = floats;
.global .align 8 .u8 by_bytes[8] = {
    0xff(vector), 0xff00(vector), 0xff0000(vector), 0xff000000(vector),
    0xff00000000(vector), 0xff0000000000(vector), 0xff000000000000(vector), 0xff00000000000000(vector)
};
.entry follow(.param .u64 out_) {
    .const .u32 inner[2] = {7, 8}; .global .u64 to_inner = generic(inner)+4;
    .reg .u64 out, p; .reg .u32 x;
    ld.param.u64 out, [out_];
    ld.global.u64 p, [to_global]; ld.s16 x, [p]; st.u32 [out], x;
    ld.const.u64 p, [to_constant]; ld.u32 x, [p]; st.u32 [out+4], x;
    ld.global.u64 p, [wide_offset]; ld.const.u32 x, [p]; st.u32 [out+8], x;
    ld.global.u32 x, [narrow_offset]; ld.const.u32 x, [x]; st.u32 [out+12], x;
    ld.global.u64 p, [by_bytes]; ld.global.u32 x, [p+4]; st.u32 [out+16], x;
    ld.global.u64 p, [to_inner]; ld.u32 x, [p]; st.u32 [out+20], x;
}";

fn initialisers(module: Module) {
    assert_eq!(read::<i16>(module.variable("partial").0, 6), [1, -2, 0, 12, 0, 0]);
    assert_eq!(module.variable("floats").1, 12);
    let out = Buffer::<u32>::zeroed(6);
    module.kernel("follow").run(1, 1, &[&out]);
    let [a, b, c] = [-0.25, f32::INFINITY, 1.5].map(f32::to_bits);
    assert_eq!(out.to_vec(), [12, a, b, c, 6, 8]);
}

/// The pointer is written as clang writes it, and the struct's address passed on as for `__grid_constant__`.
const PARAMETERS: &str = "
.func (.reg .u64 value) through_generic(.reg .u64 p) { ld.u64 value, [p+24]; }
.entry gather(
    .param .s8 tiny, .param .u64 .ptr .align 1 out_, .param .u16 small, .param .align 16 .b8 record[32], .param .f64 last
) {
    .reg .b64 out, p, a, b; .reg .u32 t;
    mov.u32 t, %tid.x; ld.param.u64 out, [out_]; mad.wide.u32 out, t, 64, out;
    ld.param.s8 a, [tiny]; ld.param::entry.u16 b, [small]; st.v2.u64 [out], {a, b};
    ld.param.v2.u64 {a, b}, [record+16]; st.v2.u64 [out+16], {a, b};
    mov.u64 p, record; mad.wide.u32 a, t, 8, p; ld.param.u64 a, [a]; st.u64 [out+32], a;
    cvta.param.u64 p, p; call (a), through_generic, (p); st.u64 [out+40], a;
    ld.param.u8 a, [record+9]; ld.param.f64 b, [last]; st.v2.u64 [out+48], {a, b};
}";

fn parameters(module: Module) {
    let (out, record) = (Buffer::<[u64; 8]>::zeroed(4), [0x1111, 0x2322, 0x3333 << 32, 0x4444_u64]);
    module.kernel("gather").run(1, 4, &[&-3_i8, &out, &0xfffe_u16, &record, &2.5_f64]);
    let row = |own| [!2, 0xfffe, record[2], record[3], own, record[3], 0x23, 2.5_f64.to_bits()];
    assert_eq!(out.to_vec(), record.map(row));
}

const LARGEST: &str = "
.entry copy(.param .u64 out_, .param .align 4 .b8 words[32756]) {
    .reg .u64 out, p; .reg .u32 i, x, last;
    mov.u32 i, %ctaid.x; mov.u32 x, %tid.x; mad.lo.u32 i, i, 19, x;
    mov.u64 p, words; mad.wide.u32 p, i, 4, p; ld.param.u32 x, [p]; ld.param.u32 last, [words+32752];
    ld.param.u64 out, [out_]; mad.wide.u32 out, i, 4, out; sub.u32 x, last, x; st.global.u32 [out], x;
}";

fn largest(module: Module) {
    const WORDS: usize = 19 * 431;
    let (out, words) =
        (Buffer::<u32>::zeroed(WORDS), std::array::from_fn::<_, WORDS, _>(|index| index.pow(2) as u32));
    module.kernel("copy").run(431, 19, &[&out, &words]);
    assert_eq!(out.to_vec(), words.map(|word| words[WORDS - 1] - word));
}

/// Only PTX from before the calling convention can have them.
const LEGACY_LOCAL: &str = "
.version 2.3 .target sm_20 .address_size 64
.local .u32 counter;
.func bump(.reg .u32 by) {
    .local .u32 own[2]; .reg .u32 x, i;
    and.b32 i, by, 1; st.local.u32 own[i], by; ld.local.u32 x, [counter]; ld.local.u32 i, own[i];
    add.u32 x, x, i; st.local.u32 [counter], x;
}
.entry count(.param .u64 out_) {
    .reg .u64 out; .reg .u32 t, x;
    mov.u32 t, %tid.x; st.local.u32 [counter], 5; call bump, (t); call bump, (t);
    ld.param.u64 out, [out_]; mad.wide.u32 out, t, 4, out; ld.local.u32 x, [counter]; st.global.u32 [out], x;
}";

fn legacy_local(module: Module) {
    let out = Buffer::<u32>::zeroed(4);
    module.kernel("count").run(1, 4, &[&out]);
    assert_eq!(out.to_vec(), [5, 7, 9, 11]);
}

/// Variables of the module, of a function and of the launch are aligned and apart. All of the last kind alias.
const SHARED: &str = "
.shared .u8 outer;
.extern .shared .align 64 .b8 dynamic[];
.extern .shared .align 4 .u32 alias[];
.func (.reg .u32 address) inner() { .shared .align 32 .u32 own; mov.u32 address, own; }
.entry apart(.param .u64 out_) {
    .reg .u64 out; .reg .u32 a, b, c, d; .reg .u16 short;
    ld.param.u64 out, [out_]; mov.u16 short, outer; call (a), inner;
    st.shared.u8 [short], 1; st.shared.u32 [a], 2; st.shared.u32 [dynamic], 3; st.shared.u32 alias[3], 4;
    call (b), inner; ld.shared.u32 b, [b]; ld.shared.u32 c, [alias]; ld.shared.u32 d, [dynamic+12];
    st.u32 [out+4], b; st.v2.u32 [out+8], {c, d}; ld.shared.u8 b, [outer]; st.u32 [out], b;
    mov.u32 b, dynamic; and.b32 a, a, 31; and.b32 b, b, 63; st.v2.u32 [out+16], {a, b};
}";

fn shared(module: Module) {
    let out = Buffer::from_slice(&[9_u32; 6]);
    module.kernel("apart").shared(16).run(1, 1, &[&out]);
    assert_eq!(out.to_vec(), [1, 2, 3, 4, 0, 0]);
}
