//! Calls, branches through tables, recursion and the stack.

use cuda_sys::driver::CUlimit;

use super::{Batch, Case, Form};
use crate::cuda::{Buffer, Module, assert_status};
use crate::{cu, ok};

pub fn cases() -> Vec<Case> {
    let case = |name, declarations: fn() -> String, forms: fn() -> Vec<Form>| {
        Case::forms(name, move || Batch::from(forms()).declarations(declarations()).rows(256).immediates(1))
    };
    vec![
        case("function::direct", || include_str!("functions.ptx").into(), direct),
        case("function::indirect", || include_str!("functions.ptx").into(), indirect),
        case("function::several_results", || SEVERAL_RESULTS.into(), several_results),
        case("function::too_big_to_inline", big_function, big_calls),
        case("function::recursion", || include_str!("recursion.ptx").into(), recursion),
        case("function::alloca", || include_str!("recursion.ptx").into(), alloca),
        Case::kernels("function::a_raised_limit_deepens_the_stack", DEEP, raised_limit),
        fault("endless_recursion", DEEP, "ILLEGAL_ADDRESS", &["overflowed its stack…CU_LIMIT_STACK_SIZE"]),
        fault("huge_alloca", HUGE_ALLOCA, "ILLEGAL_ADDRESS", &["overflowed its stack"]),
        fault("wild_call", WILD_CALL, "INVALID_PC", &["invalid target"]),
        fault("trap", ".entry k(.param .u64 out, .param .u32 n) { trap; }", "LAUNCH_FAILED", &["trap"]),
        fault("brkpt", ".entry k(.param .u64 out, .param .u32 n) { brkpt; }", "LAUNCH_FAILED", &["trap"]),
    ]
}

fn direct() -> Vec<Form> {
    let mixed = |a: u32, [_, high]: [u32; 2], c: f32| a.wrapping_mul(3).wrapping_add(high) ^ c.to_bits();
    vec![
        Form::new("call (%0), in_registers, (%2, %3, %4); mov.u32 %1, %2;", move |a, b, c| (mixed(a, b, c), a)),
        Form::new("call.uni (%0), in_registers, (%1, -1, 1.5);", move |a| mixed(a, [!0; 2], 1.5)),
        Form::new("call (%0), second, (7, %1);", |a: f64| a),
        Form::new("mov.b64 %0, 0; @%1 call (%0), second, (7, 0d4004000000000000);", |p: bool| if p { 2.5 } else { 0.0_f64 }),
        Form::new(
            ".param .align 8 .b8 argument[19]; .param .align 8 .b8 result[12];
             st.param.u8 [argument], %2; st.param.u16 [argument+2], %3; st.param.u64 [argument+8], %4; st.param.u8 [argument+18], %5;
             call (result), repack, (argument); ld.param.u64 %0, [result]; ld.param.u32 %1, [result+8];",
            |byte: u8, [low, high]: [u8; 2], word: u64, last: u8| (word, [low, high, last, byte]),
        ),
        Form::new(
            ".param .align 16 .b8 array[16]; .reg .u32 i; and.b32 i, %3, 3; st.param.v2.u64 [array], {%1, %2}; call (%0), index_copy, (array, i);",
            |a: [u32; 2], b: [u32; 2], index: u32| [a, b].concat()[index as usize % 4],
        ),
        Form::new(
            ".param .align 4 .b8 numbers[12]; st.param.u32 [numbers], %1; st.param.u32 [numbers+4], %2; st.param.u32 [numbers+8], 5;
             call (%0), sum_of, (3, numbers);",
            |a: u32, b: u32| a.wrapping_add(b).wrapping_add(105),
        ),
        Form::new("call (%0), sum_of, (0);", |_: bool| 100_u32),
        Form::new(".param .align 8 .b8 numbers[8]; st.param.u64 [numbers], %1; call (%0), second_of, (numbers);", |[_, b]: [u32; 2]| b),
        Form::new(".local .u32 l; .reg .u64 p; cvta.local.u64 p, l; call store_through, (p, %1); ld.local.u32 %0, [l];", |a: u32| a),
    ]
}

fn indirect() -> Vec<Form> {
    let entry = |a: u32, index: u32| {
        [a.wrapping_add(1), a.wrapping_mul(3), !a, a.wrapping_mul(3)][index as usize % 4]
    };
    let wide = ".reg .u64 f; ld.global.u64 f, wide_table[i];";
    let narrow = ".reg .u32 f; ld.const.u32 f, narrow_table[i];";
    let ways = [
        (wide, "targets: .callprototype (.param .u32 _) _ (.param .u32 _);", "targets"),
        (wide, "targets: .calltargets invert, triple, increment;", "targets"),
        (wide, "", "wide_table"),
        (narrow, "", "narrow_table"),
    ];
    let through_tables = ways.map(|(load, declaration, targets)| {
        Form::new(
            format!(".reg .u32 i; and.b32 i, %2, 3; {load} {declaration} call (%0), f, (%1), {targets};"),
            entry,
        )
    });
    let others = [
        Form::new(
            ".local .align 8 .b8 object[16]; .reg .u64 self, f; cvta.local.u64 self, object;
             cvta.global.u64 f, base_methods; @%2 cvta.global.u64 f, derived_methods; st.u64 [self], f; st.u32 [self+8], %1;
             ld.u64 f, [self]; ld.u64 f, [f+16];
             method: .callprototype (.param .u32 _) _ (.param .u64 _); call (%0), f, (self), method;",
            |field: i32, is_derived: bool| if is_derived { field.wrapping_neg() } else { field },
        ),
        Form::new(
            ".reg .u64 f; mov.u64 f, second_of; .param .align 8 .b8 numbers[8]; st.param.u64 [numbers], %1;
             open: .callprototype (.param .u32 _) _ (.param .align 8 .b8 _[]); call (%0), f, (numbers), open;",
            |[_, b]: [u32; 2]| b,
        ),
        Form::new(
            ".reg .u32 i; and.b32 i, %2, 3; table: .branchtargets one, three, not_, three; brx.idx i, table;
             one: add.u32 %0, %1, 1; bra.uni end; three: mul.lo.u32 %0, %1, 3; bra end; not_: not.b32 %0, %1; end:",
            entry,
        ),
    ];
    through_tables.into_iter().chain(others).collect()
}

/// ptxas allows these only in a module without indirect calls or recursion.
const SEVERAL_RESULTS: &str = "
.func (.reg .u32 quotient, .reg .u64 product, .reg .pred flipped) several(.reg .u32 a, .reg .pred p) {
    div.u32 quotient, a, 7; mul.wide.u32 product, a, a; not.pred flipped, p;
}";

fn several_results() -> Vec<Form> {
    vec![Form::new("call (%0, %1, %2), several, (%3, %4);", |a: u32, p: bool| {
        (a / 7, u64::from(a).pow(2), !p)
    })]
}

const ROUNDS: u32 = 300;

/// It has a local array, module data, shared memory, a special register and a pointer into its caller's frame.
fn big_function() -> String {
    let rounds: String = (0..ROUNDS)
        .map(|round| format!("mad.lo.u32 x, x, 69069, {round}; shr.u32 t, x, 13; xor.b32 x, x, t;\n"))
        .collect();
    format!(
        ".const .u32 salt = 77; .shared .u32 cells[64];
        .func (.param .align 8 .b8 pair[16]) big(.param .u32 seed, .param .u64 counter) {{
            .local .u32 own[4]; .reg .u32 x, t, i; .reg .u64 p;
            ld.param.u32 x, [seed]; and.b32 i, x, 3; st.local.u32 own[i], x; {rounds}
            mov.u32 t, %tid.x; st.shared.u32 cells[t], x; ld.shared.u32 x, cells[t]; st.param.u32 [pair], x;
            ld.local.u32 x, own[i]; ld.const.u32 t, [salt]; mul.wide.u32 p, x, t; st.param.u64 [pair+8], p;
            ld.param.u64 p, [counter]; ld.u32 t, [p]; add.u32 t, t, 1; st.u32 [p], t;
        }}"
    )
}

fn big_calls() -> Vec<Form> {
    let mix = |seed| {
        (0..ROUNDS).fold(seed, |x: u32, round| {
            let x = x.wrapping_mul(69069).wrapping_add(round);
            x ^ x >> 13
        })
    };
    let call = "{ .param .align 8 .b8 pair[16]; call (pair), big, (%0, p); ld.param.u32 %0, [pair]; ld.param.u64 %1, [pair+8]; }";
    let text = format!(
        ".local .u32 count; .reg .u64 p; cvta.local.u64 p, count; @%4 mov.u64 p, scratch; st.u32 [p], 0;
         mov.u32 %0, %3; {call} {call} ld.u32 %2, [p];"
    );
    vec![Form::new(text, move |seed: u32, _: bool| (mix(mix(seed)), u64::from(mix(seed)) * 77, 2_u32))]
}

fn recursion() -> Vec<Form> {
    let collatz = |n: u32| {
        let next =
            |&n: &u32| Some(if n.is_multiple_of(2) { n / 2 } else { n.wrapping_mul(3).wrapping_add(1) });
        std::iter::successors(Some(n), next).take(9).take_while(|&n| n > 1).count() as u32
    };
    vec![
        Form::new("rem.u32 %0, %1, 13; call (%0), fibonacci, (%0);", |n: u32| {
            (0..n % 13).fold((0_u32, 1), |(a, b), _| (b, a + b)).0
        }),
        Form::new("call (%0), from_any, (%1, 9);", collatz),
        Form::new("and.b32 %0, %2, 7; call (%0), chain, (0, %1, %0);", |seed: u32, depth: u32| {
            (0..=depth % 8)
                .fold(0_u32, |digits, level| digits.wrapping_mul(31).wrapping_add(seed.wrapping_add(level)))
        }),
        Form::new(
            ".reg .u64 f; mov.u64 f, factorial; and.b64 %0, %1, 15; call (%0), factorial, (f, %0);",
            |n: u64| (1..=n % 16).product::<u64>(),
        ),
    ]
}

fn alloca() -> Vec<Form> {
    let nested =
        |seed: u32, depth: u32| (0..=depth % 8).fold(0_u32, |sum, level| sum.wrapping_add(seed ^ level));
    vec![
        // Two allocations of any size are aligned and apart.
        Form::new(
            ".reg .u64 saved, size, a, b; stacksave.u64 saved; and.b64 size, %3, 63; add.u64 size, size, 1;
             alloca.u64 a, size; alloca.u64 b, size, 64; and.b64 %1, a, 7; and.b64 %2, b, 63;
             add.u64 b, b, size; cvta.local.u64 b, b; st.local.u8 [a], %3; st.u8 [b+-1], 0; ld.local.u8 %0, [a];
             stackrestore.u64 saved;",
            |size: u64| (size as u8, 0_u64, 0_u64),
        ),
        // These loops would overflow the stack if nothing were freed.
        Form::new(
            ".reg .u32 saved, p, i; .reg .pred more; mov.u32 i, 0; mov.u32 %0, %1;
             again: stacksave.u32 saved; alloca.u32 p, 256; st.local.u32 [p+252], %0; ld.local.u32 %0, [p+252]; stackrestore.u32 saved;
             add.u32 %0, %0, i; add.u32 i, i, 1; setp.lt.u32 more, i, 100; @more bra again;",
            |a: u32| a.wrapping_add(4950),
        ),
        Form::new(
            ".reg .u32 depth, i; .reg .pred more; and.b32 depth, %2, 7; mov.u32 i, 0;
             again: call (%0), nested_alloca, (%1, depth); add.u32 i, i, 1; setp.lt.u32 more, i, 200; @more bra again;",
            nested,
        ),
    ]
}

const DEEP: &str = "
.func (.reg .u32 sum) triangle(.reg .u32 n) {
    .reg .pred done; mov.u32 sum, 0; setp.eq.u32 done, n, 0; @done ret;
    sub.u32 sum, n, 1; call (sum), triangle, (sum); xor.b32 sum, sum, n; mad.lo.u32 sum, sum, 3, 1;
}
.entry k(.param .u64 out, .param .u32 n) {
    .reg .u64 p; .reg .u32 x; ld.param.u32 x, [n]; call (x), triangle, (x); ld.param.u64 p, [out]; st.global.u32 [p], x;
}";

const HUGE_ALLOCA: &str = "
.entry k(.param .u64 out, .param .u32 n) {
    .reg .u64 p, q; .reg .u32 x; ld.param.u32 x, [n]; cvt.u64.u32 q, x; alloca.u64 q, q;
    st.local.u32 [q], x; ld.param.u64 p, [out]; st.global.u64 [p], q;
}";

const WILD_CALL: &str = "
.func nothing() { }
.global .u64 table[1] = {nothing};
.entry k(.param .u64 out, .param .u32 n) { .reg .u64 f; ld.param.u32 f, [n]; call f, table; }";

fn raised_limit(module: Module) {
    ok!(cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, 32 << 10));
    let out = Buffer::<u32>::zeroed(1);
    module.kernel("k").run(1, 1, &[&out, &1000_u32]);
    assert_eq!(out.to_vec(), [(1..=1000).fold(0_u32, |sum, n| (sum ^ n).wrapping_mul(3).wrapping_add(1))]);
}

/// A kernel `k` that stops the context when it is given a huge number.
fn fault(name: &str, ptx: &str, error: &'static str, reports: &'static [&'static str]) -> Case {
    let check = move |module: Module| {
        let out = Buffer::<u64>::zeroed(1);
        module.kernel("k").launch(1, 1, &[&out, &0xffff_fff0_u32]);
        assert_status(cu!(cuCtxSynchronize()), &format!("CUDA_ERROR_{error}"), "the wait");
    };
    Case::kernels(&format!("function::{name}_is_reported"), ptx, check)
        .process(|process| process.reports(reports))
}
