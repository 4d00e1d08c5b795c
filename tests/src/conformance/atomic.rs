//! `atom` and `red`: what each does to a location, and that none loses an update.

use super::integer::{Arithmetic, Integer};
use super::memory::{EITHER, GENERIC_GLOBAL, GENERIC_SHARED, GLOBAL, Path, SHARED, declarations};
use super::{Batch, Case, Expect, F16, Form, Operand};
use crate::cuda::{Buffer, Module};

pub fn cases() -> Vec<Case> {
    let case = |name, forms: fn() -> Vec<Form>| {
        Case::forms(name, move || Batch::from(forms()).declarations(declarations()).immediates(0))
    };
    vec![
        case("atomic::global", || operations(GLOBAL, true)),
        case("atomic::shared", || operations(SHARED, false)),
        case("atomic::generic", generic),
        case("atomic::orderings", orderings),
        Case::kernels("atomic::contention", contention_ptx(), contention).block([THREADS, 1, 1]),
    ]
}

/// Forms of `atom` and `red` that store the first source, apply the second and read the location back.
fn pair<T: Operand>(
    Path { space, setup }: Path,
    operation: &str,
    model: impl Fn(T, T) -> Expect<T> + Copy + 'static,
) -> [Form; 2] {
    let (bits, offset) = (T::BITS, T::BITS / 8);
    let text = |first: &str, instruction: String| {
        format!(
            "{setup} st{space}.b{bits} [p+{offset}], {first}; {instruction} ld{space}.b{bits} %0, [p+{offset}];"
        )
    };
    [
        Form::new(text("%2", format!("atom{space}{operation} %1, [p+{offset}], %3;")), move |old, b| {
            (model(old, b), old)
        }),
        Form::new(text("%1", format!("red{space}{operation} [p+{offset}], %2;")), model),
    ]
}

fn integers<T: Integer>(path: Path) -> Vec<Form> {
    let (typed, untyped) = (T::name(), format!("b{}", T::BITS));
    let mut operations: Vec<(_, _, Arithmetic)> =
        vec![("min", &typed, i128::min), ("max", &typed, i128::max)];
    if typed != "s64" {
        operations.push(("add", &typed, |a, b| a + b));
    }
    if !T::is_signed() {
        operations.push(("and", &untyped, |a, b| a & b));
        operations.push(("or", &untyped, |a, b| a | b));
        operations.push(("xor", &untyped, |a, b| a ^ b));
    }
    if typed == "u32" {
        operations.push(("inc", &typed, |old, limit| if old >= limit { 0 } else { old + 1 }));
        operations.push(("dec", &typed, |old, limit| if old == 0 || old > limit { limit } else { old - 1 }));
    }
    let forms = |(name, ty, model): (_, _, Arithmetic)| {
        pair(path, &format!(".{name}.{ty}"), move |a: T, b: T| {
            Expect::Exactly(T::wrap(model(a.into(), b.into())))
        })
    };
    operations.into_iter().flat_map(forms).collect()
}

fn exchanges<T: Operand>(path @ Path { space, setup }: Path) -> Vec<Form> {
    let (bits, offset) = (T::BITS, T::BITS / 8);
    // The neighbour below shares a word with a 16-bit location.
    let text = format!(
        "{setup} st{space}.v2.b{bits} [p], {{%5, %3}}; atom{space}.cas.b{bits} %0, [p+{offset}], %4, %5; \
         ld{space}.v2.b{bits} {{%2, %1}}, [p];"
    );
    let swap = Form::new(text, |old: T, expected: T, new: T| {
        (old, if old.word() == expected.word() { new } else { old }, new)
    });
    let [exchange, _] = pair(path, &format!(".exch.b{bits}"), |_: T, new: T| Expect::Exactly(new));
    let near_misses = swap.random(|random| {
        let old = T::random(random);
        [old, old ^ random.u64(0..2) << random.u32(..T::BITS), T::random(random)]
    });
    [near_misses].into_iter().chain((bits > 16).then_some(exchange)).collect()
}

fn sum<T: Operand + Into<f64>>(sum: T) -> Expect<T> {
    if sum.into().is_nan() {
        Expect::such_that("NaN", |got: T| got.into().is_nan())
    } else {
        Expect::Exactly(sum)
    }
}

fn single_sums(path: Path, flushes: bool) -> [Form; 2] {
    let flush =
        move |number: f32| if flushes && number.is_subnormal() { 0.0_f32.copysign(number) } else { number };
    // Small terms of close magnitudes, whose sums are often subnormal.
    let small = |random: &mut fastrand::Rng| {
        let (first, limit) = (random.u64(..32 << 23), 1 << random.u32(..28));
        let second = if random.bool() { first ^ random.u64(..limit) } else { random.u64(..limit) };
        let terms = [first, second].map(|bits| bits | random.u64(0..2) << 31);
        if random.bool() { terms } else { [terms[1], terms[0]] }
    };
    let [atom, red] = pair(path, ".add.f32", move |a, b| sum(flush(flush(a) + flush(b))));
    [atom.random(small), red]
}

/// The sum in units of the least subnormal is an integer, and the halves are in order of their bits.
fn half_sum(F16(a): F16, F16(b): F16) -> Expect<F16> {
    const INFINITY: u16 = 0x7c00;
    let units = |magnitude: u16| match (magnitude >> 10, i64::from(magnitude % 1024)) {
        (0, fraction) => fraction,
        (exponent, fraction) => (1024 + fraction) << (exponent - 1),
    };
    let (greater, lesser) = if a & 0x7fff >= b & 0x7fff { (a, b) } else { (b, a) };
    if greater & 0x7fff > INFINITY || greater & 0x7fff == INFINITY && greater ^ lesser == 0x8000 {
        return Expect::such_that("NaN", |F16(got)| got & 0x7fff > INFINITY);
    }
    if greater & 0x7fff == INFINITY {
        return Expect::Exactly(F16(greater));
    }
    let exact = units(greater & 0x7fff) + units(lesser & 0x7fff) * if a ^ b < 0x8000 { 1 } else { -1 };
    let below = (0..15)
        .rev()
        .fold(0, |bits, bit| if units(bits | 1 << bit) <= exact { bits | 1 << bit } else { bits });
    let nearest = [below, below + 1].into_iter().min_by_key(|&bits| ((units(bits) - exact).abs(), bits % 2));
    let sign = if exact == 0 { a & b } else { greater } & 0x8000;
    Expect::Exactly(F16(sign | nearest.expect("two candidates").min(INFINITY)))
}

fn operations(path: Path, flushes: bool) -> Vec<Form> {
    let families = [
        integers::<u32>,
        integers::<i32>,
        integers::<u64>,
        integers::<i64>,
        exchanges::<u16>,
        exchanges::<u32>,
        exchanges::<u64>,
        other_sums,
    ];
    families.iter().flat_map(|forms| forms(path)).chain(single_sums(path, flushes)).collect()
}

fn other_sums(path: Path) -> Vec<Form> {
    let pairs = [
        pair(path, ".add.f64", |a: f64, b: f64| sum(a + b)),
        pair(path, ".add.noftz.f16", half_sum),
        pair(path, ".add.noftz.f16x2", |a: [F16; 2], b: [F16; 2]| {
            Expect::lanes([0, 1].map(|lane| half_sum(a[lane], b[lane])))
        }),
    ];
    pairs.into_iter().flatten().collect()
}

fn generic() -> Vec<Form> {
    let families = [integers::<u32>, integers::<i64>, exchanges::<u16>, exchanges::<u64>, other_sums];
    let by_space = [single_sums(GENERIC_GLOBAL, true), single_sums(GENERIC_SHARED, false)];
    // Twice the least subnormal survives only in shared memory.
    let by_address = Form::new(
        format!(
            "{} .reg .b32 sum; st.b32 [p], 1; red.add.f32 [p], 0f00000001; ld.b32 sum, [p]; selp.b32 o, 0, 2, q; sub.u32 %0, sum, o;",
            EITHER.setup
        ),
        |_: bool| 0_u32,
    );
    families
        .iter()
        .flat_map(|forms| forms(EITHER))
        .chain(by_space.into_iter().flatten())
        .chain([by_address])
        .collect()
}

fn orderings() -> Vec<Form> {
    let add = |a: u32, b: u32| Expect::Exactly(a.wrapping_add(b));
    let mut forms = Vec::new();
    for (scope, path) in [("", GLOBAL), (".cta", SHARED), (".gpu", EITHER), (".sys", GLOBAL)] {
        for ordering in [".relaxed", ".release", ".acquire", ".acq_rel"] {
            let count = if ordering.starts_with(".acq") { 1 } else { 2 };
            forms.extend(pair(path, &format!("{ordering}{scope}.add.u32"), add).into_iter().take(count));
        }
    }
    forms.extend([
        Form::new("st.global.f32 [scratch], %1; atom.acq_rel.gpu.global.add.f32 _, [scratch], 0f00000000; ld.global.f32 %0, [scratch];", |a: f32| {
            sum(if a.is_subnormal() { 0.0 } else { a + 0.0 })
        }),
        Form::new(
            ".reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy; st.global.u32 [scratch], %1; \
             red.global.add.L2::cache_hint.u32 [scratch], 3, policy; atom.global.or.L2::cache_hint.b32 %0, [scratch], 0, policy;",
            |a: u32| a.wrapping_add(3),
        ),
    ]);
    forms
}

const THREADS: u32 = 96;
const BLOCKS: u32 = 10;

/// Every thread updates the same few words, first in shared memory and then in global memory.
fn contention_ptx() -> String {
    let updates = |space: &str, base: &str| {
        format!(
            "red{space}.inc.u32 [{base}], 99; red{space}.dec.u32 [{base}+4], 99;
             red{space}.add.noftz.f16 [{base}+8], one; red{space}.add.noftz.f16 [{base}+10], two;
             red{space}.add.noftz.f16x2 [{base}+12], both;
             red{space}.add.f32 [{base}+16], 1.0; red{space}.add.f32 [{base}+16], 0.0; red{space}.add.f32 [{base}+20], 0f00800000;
             {{ .reg .b16 seen, expected, next; mov.b16 seen, 0;
             again: mov.b16 expected, seen; add.u16 next, seen, 1; atom{space}.cas.b16 seen, [{base}+26], expected, next;
             setp.ne.b16 p, seen, expected; @p bra again; }}
             red{space}.add.u32 [{base}+28], 1;"
        )
    };
    format!(
        ".entry contend(.param .u64 words_) {{
            .shared .align 4 .b32 tile[8]; .reg .b64 words; .reg .b32 both, t, at, word; .reg .b16 one, two; .reg .pred p, copies;
            ld.param.u64 words, [words_]; mov.b16 one, 0x3c00; mov.b16 two, 0x4000; mov.b32 both, {{two, one}};
            mov.u32 t, %tid.x; setp.lt.u32 copies, t, 8; mov.u32 at, tile; mad.lo.u32 at, t, 4, at;
            @copies st.shared.u32 [at], 0;
            bar.sync 0; {} {} bar.sync 0;
            mad.wide.u32 words, t, 4, words; @copies ld.shared.u32 word, [at]; @copies st.global.u32 [words+32], word;
        }}",
        updates(".shared", "tile"),
        updates(".global", "words")
    )
}

fn contention(module: Module) {
    let totals = |threads: u32| {
        let half = |count: u32| (15 + count.ilog2()) * 1024 + (count * 1024 / (1 << count.ilog2()) - 1024);
        let (ones, twos, count) = (half(threads), half(2 * threads), threads as f32);
        let [sum, tiny_sum] = [count, count * f32::MIN_POSITIVE].map(f32::to_bits);
        [
            threads % 100,
            100 - threads % 100,
            twos << 16 | ones,
            ones << 16 | twos,
            sum,
            tiny_sum,
            threads << 16,
            threads,
        ]
    };
    let words = Buffer::<u32>::zeroed(16);
    module.kernel("contend").run(BLOCKS, THREADS, &[&words]);
    assert_eq!(words.to_vec(), [totals(BLOCKS * THREADS), totals(THREADS)].concat());
}
