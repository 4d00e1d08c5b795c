//! Moves, loads and stores, as far as one thread can tell.

use super::{Batch, Case, Form, Operand};

/// Shared memory, of which each thread has 32 bytes, and the table of [`constant_byte`].
pub fn declarations() -> String {
    let constants: Vec<_> = (0..=255).map(|index| constant_byte(index).to_string()).collect();
    format!(
        ".shared .align 16 .b8 shared_bytes[2048];\n.const .align 16 .b8 constant_bytes[] = {{{}}};",
        constants.join(", ")
    )
}

fn constant_byte(index: u8) -> u8 {
    index.wrapping_mul(77) ^ 0x80
}

/// A way to reach memory.
#[derive(Clone, Copy)]
pub struct Path {
    /// The state space that an access names.
    pub space: &'static str,
    /// Statements that leave in `p` the address of bytes that only this thread uses.
    pub setup: &'static str,
}

macro_rules! shared {
    ($rest:literal) => {
        concat!(".reg .b32 o, s; mov.u32 o, %tid.x; mov.u32 s, shared_bytes; mad.lo.u32 s, o, 32, s; ", $rest)
    };
}

pub const GLOBAL: Path = Path { space: ".global", setup: ".reg .b64 p; cvta.to.global.u64 p, scratch;" };
pub const SHARED: Path = Path { space: ".shared", setup: shared!(".reg .b32 p; mov.u32 p, s;") };
pub const GENERIC_GLOBAL: Path = Path { space: "", ..GLOBAL };
pub const GENERIC_SHARED: Path =
    Path { space: "", setup: shared!(".reg .b64 p; cvt.u64.u32 p, s; cvta.shared.u64 p, p;") };
/// Global in even threads and shared in odd ones, so that only the address can tell.
pub const EITHER: Path = Path {
    space: "",
    setup: shared!(
        ".reg .b64 p; .reg .pred q; cvt.u64.u32 p, s; cvta.shared.u64 p, p; and.b32 o, o, 1; setp.eq.u32 q, o, 0; @q mov.b64 p, scratch;"
    ),
};
const LOCAL: Path = Path { space: ".local", setup: ".local .align 16 .b8 l[32]; .reg .b64 p; mov.u64 p, l;" };
/// The offset, which depends on the thread, keeps the array in memory.
const GENERIC_LOCAL: Path = Path {
    space: "",
    setup: ".local .align 16 .b8 l[48]; .reg .b64 p, o; cvta.local.u64 p, l; shr.u64 o, scratch, 1; and.b64 o, o, 16; add.u64 p, p, o;",
};

pub fn cases() -> Vec<Case> {
    let case = |name: &str, forms: Box<dyn Fn() -> Vec<Form> + Send + Sync>| {
        Case::forms(&format!("memory::{name}"), move || {
            Batch::from(forms()).declarations(declarations()).rows(256).immediates(0)
        })
    };
    let paths = [
        ("global", GLOBAL),
        ("shared", SHARED),
        ("local", LOCAL),
        ("generic_local", GENERIC_LOCAL),
        ("generic", EITHER),
    ];
    let others = [
        Case::forms("memory::moves", moves),
        case("constant", Box::new(constants)),
        case("qualifiers", Box::new(qualifiers)),
        case("hints_and_fences", Box::new(hints_and_fences)),
    ];
    paths.into_iter().map(|(name, path)| case(name, Box::new(move || shapes(path)))).chain(others).collect()
}

fn moves() -> Vec<Form> {
    fn plain<T: Operand>(types: &'static [&str]) -> impl Iterator<Item = Form> {
        types.iter().map(|ty| Form::new(format!("mov.{ty}"), |a: T| a))
    }
    let packing = [
        Form::new("mov.b16 %0, {%1, %2};", |a: u8, b: u8| [a, b]),
        Form::new("mov.b32 %0, {%1, %2, %3, %4};", |a: u8, b: u8, c: u8, d: u8| [a, b, c, d]),
        Form::new(
            ".global .align 64 .b8 aligned[64]; mov.u32 %0, aligned+4; and.b32 %0, %0, 63;",
            |_: bool| 4_u32,
        ),
        Form::new("mov.b32 %0, {%1, 5};", |a: u16| [a, 5]),
        Form::new("mov.b64 %0, {%1, %2, %3, %4};", |a: u16, b: u16, c: u16, d: u16| [a, b, c, d]),
        Form::new("mov.b64 %0, {%1, %2};", |a: u32, b: u32| [a, b]),
        Form::new("mov.b16 {%0, %1}, %2;", |[a, b]: [u8; 2]| (a, b)),
        Form::new("mov.b32 {%0, %1, %2, %3}, %4;", |[a, b, c, d]: [u8; 4]| (a, b, c, d)),
        Form::new("mov.b32 {_, %0}, %1;", |[_, b]: [u16; 2]| b),
        Form::new("mov.b64 {%0, %1, _, %2}, %3;", |[a, b, _, d]: [u16; 4]| (a, b, d)),
        Form::new(".reg .f32 a, b; mov.b64 {a, b}, %1; mov.b64 %0, {b, a};", |[a, b]: [u32; 2]| [b, a]),
        Form::new(
            ".reg .b128 v, w; mov.b128 v, {%2, %3, %4, %5}; mov.b128 w, v; mov.b128 {%0, %1}, w;",
            |a: u32, b: u32, c: u32, d: u32| ([a, b], [c, d]),
        ),
        Form::new(
            ".reg .b128 v; mov.b128 v, {%3, %4}; mov.b128 {%0, _, %1, %2}, v;",
            |[a, _]: [u32; 2], [c, d]: [u32; 2]| (a, c, d),
        ),
        Form::new(".reg .b128 v; mov.b128 v, 5; mov.b128 {%0, %1}, v;", |_: bool| (5_u64, 0_u64)),
        Form::new(
            ".reg .v2 .u32 v; mov.v2.u32 v, {%1, %2}; mov.v2.u32 {v.y, v.x}, v; mov.b64 %0, v;",
            |a: u32, b: u32| [b, a],
        ),
        Form::new(
            ".reg .v4 .u16 v; mov.b64 v, %2; mov.u16 %0, v.g; mov.u16 %1, v.w;",
            |[_, b, _, d]: [u16; 4]| (b, d),
        ),
        Form::new(
            "mov.u32 %0, %1; @%3 mov.u32 %0, %2; @!%3 not.b32 %0, %0;",
            |a: u32, b: u32, p: bool| if p { b } else { !a },
        ),
    ];
    let integers = plain::<u16>(&["b16", "u16", "s16"])
        .chain(plain::<u32>(&["b32", "u32", "s32"]))
        .chain(plain::<u64>(&["b64", "u64", "s64"]));
    integers
        .chain(plain::<bool>(&["pred"]))
        .chain(plain::<f32>(&["f32"]))
        .chain(plain::<f64>(&["f64"]))
        .chain(packing)
        .collect()
}

const TYPES: [&str; 14] =
    ["b8", "u8", "s8", "b16", "u16", "s16", "b32", "u32", "s32", "f32", "b64", "u64", "s64", "f64"];

/// A type, and the length of a vector of it.
#[derive(Clone, Copy)]
struct Shape(&'static str, usize);

impl Shape {
    fn all() -> impl Iterator<Item = Self> {
        TYPES
            .into_iter()
            .flat_map(|ty| [1, 2, 4].map(|length| Self(ty, length)))
            .filter(|shape| shape.bytes() <= 16)
    }

    fn width(self) -> usize {
        self.0[1..].parse::<usize>().expect("a size") / 8
    }

    fn bytes(self) -> usize {
        self.width() * self.1
    }

    /// Its modifiers, and its registers among `%0` to `%3`, from `first`.
    fn text(self, first: usize) -> (String, String) {
        let Self(ty, length) = self;
        let registers: Vec<_> = (first..first + length).map(|index| format!("%{index}")).collect();
        match length {
            1 => (format!(".{ty}"), registers.concat()),
            _ => (format!(".v{length}.{ty}"), format!("{{{}}}", registers.join(", "))),
        }
    }

    /// Loads into the four results, which have 64 bits.
    fn load(self, opcode: &str, address: &str) -> String {
        let (modifiers, registers) = self.text(0);
        format!("mov.b64 %1, 0; mov.b64 %2, 0; mov.b64 %3, 0; {opcode}{modifiers} {registers}, {address};")
    }

    fn loaded(self, memory: &[u8]) -> (u64, u64, u64, u64) {
        let component = |index: usize| {
            let bytes = memory[..self.bytes()].chunks(self.width()).nth(index).unwrap_or(&[0]);
            let fill = if self.0.starts_with('s') && bytes[bytes.len() - 1] >= 0x80 { u64::MAX } else { 0 };
            bytes.iter().rfold(fill, |value, &byte| value << 8 | u64::from(byte))
        };
        [0, 1, 2, 3].map(component).into()
    }

    /// An offset in 16 bytes that is not zero, if there is one.
    fn offset(self) -> usize {
        if self.bytes() <= 2 { 8 - self.bytes() } else { 16 - self.bytes() }
    }

    /// Loads from 16 known bytes.
    fn load_form(self, Path { space, setup }: Path, qualifiers: &str, policy: &str) -> Form {
        let load = self.load(&format!("ld{qualifiers}{space}"), &format!("[p+{}]{policy}", self.offset()));
        let text = format!("{setup} st{space}.b64 [p], %4; st{space}.b64 [p+8], %5; {load}");
        Form::new(text, move |a: u64, b: u64| {
            self.loaded(&[a, b].map(u64::to_le_bytes).concat()[self.offset()..])
        })
    }

    /// Stores among 16 bytes of ones, and reads them all back.
    fn store_form(self, Path { space, setup }: Path, qualifiers: &str, policy: &str) -> Form {
        let ((modifiers, registers), offset) = (self.text(2), self.offset());
        let text = format!(
            "{setup} st{space}.v2.b64 [p], {{-1, -1}}; st{qualifiers}{space}{modifiers} [p+{offset}], {registers}{policy}; \
             ld{space}.b64 %0, [p]; ld{space}.b64 %1, [p+8];"
        );
        Form::new(text, move |a: u64, b: u64, c: u64, d: u64| {
            let stored = [a, b, c, d]
                .into_iter()
                .take(self.1)
                .flat_map(|value| value.to_le_bytes().into_iter().take(self.width()));
            let mut memory = [0xff; 16];
            memory[offset..].iter_mut().zip(stored).for_each(|(byte, stored)| *byte = stored);
            let whole = u128::from_le_bytes(memory);
            (whole as u64, (whole >> 64) as u64)
        })
    }
}

fn shapes(path @ Path { space, setup }: Path) -> Vec<Form> {
    // A float register cannot be wider than its type, and narrow registers have forms of their own below.
    let in_wide_registers = Shape::all().filter(|shape| shape.0 != "f32");
    let forms =
        in_wide_registers.flat_map(|shape| [shape.load_form(path, "", ""), shape.store_form(path, "", "")]);
    let round_trip = |text: &str| format!("{setup} {}", text.replace(".space", space));
    let exact = [
        Form::new(
            round_trip("st.space.v4.f32 [p], {%2, %3, %3, %2}; ld.space.v2.f32 {%0, %1}, [p+8];"),
            |a: f32, b: f32| (b, a),
        ),
        Form::new(
            round_trip(
                "st.space.v2.f32 [p], {%2, %3}; ld.space.f32 %0, [p+4]; st.space.f32 [p+12], %2; ld.space.v4.f32 {_, _, _, %1}, [p];",
            ),
            |a: f32, b: f32| (b, a),
        ),
        Form::new(
            round_trip(
                "st.space.u8 [p+3], %3; ld.space.s8 %0, [p+3]; ld.space.s8 %1, [p+3]; ld.space.u8 %2, [p+3];",
            ),
            |a: i8| (i16::from(a), i32::from(a), u32::from(a.cast_unsigned())),
        ),
        Form::new(
            round_trip(
                ".reg .b128 v, w; mov.b128 v, {%2, %3}; st.space.b128 [p+16], v; ld.space.b128 w, [p+16]; mov.b128 {%1, _}, w; ld.space.b64 %0, [p+24];",
            ),
            |a: u64, b: u64| (b, a),
        ),
        Form::new(
            round_trip(
                ".reg .v2 .u32 v; mov.b64 v, %1; st.space.v2.u32 [p], v; st.space.u32 [p], 7; ld.space.v2.u32 v, [p]; mov.b64 %0, v;",
            ),
            |[_, b]: [u32; 2]| [7, b],
        ),
        Form::new(
            round_trip(
                ".reg .b128 v; mov.b128 v, {%3, 9}; st.space.b128 [p], 5; st.space.u16 [p+2], v; ld.space.s32 v, [p]; mov.b128 {%0, %1}, v; ld.space.b64 %2, [p+8];",
            ),
            |a: u64| (i64::from(a as i16) << 16 | 5, i64::from(a as i16 >> 15), 0_u64),
        ),
    ];
    forms.chain(exact).collect()
}

fn constants() -> Vec<Form> {
    let memory = |start: u8| (start..=255).map(constant_byte).collect::<Vec<_>>();
    let ways = [
        ("ld.const", ".reg .b64 p, o; mov.u64 p, constant_bytes; cvt.u64.u32 o, i; add.u64 p, p, o;"),
        ("ld.const", ".reg .b32 p; mov.u32 p, constant_bytes; add.u32 p, p, i;"),
        (
            "ld",
            ".reg .b64 p; .reg .b32 o; mov.u32 o, constant_bytes; add.u32 o, o, i; cvt.u64.u32 p, o; cvta.const.u64 p, p;",
        ),
        (
            "ld.const",
            ".reg .b64 p; cvta.const.u64 p, constant_bytes; mad.wide.u32 p, i, 1, p; cvta.to.const.u64 p, p;",
        ),
    ];
    let shapes = Shape::all().filter(|shape| shape.0 != "f32");
    let forms = shapes.zip(ways.into_iter().cycle()).map(|(shape, (opcode, setup))| {
        let text = format!(".reg .b32 i; and.b32 i, %4, 0x70; {setup} {}", shape.load(opcode, "[p+16]"));
        Form::new(text, move |index: u32| shape.loaded(&memory((index & 0x70) as u8 + 16)))
    });
    let named = [
        Form::new("ld.const.f32 %0, [constant_bytes+8];", move |_: bool| {
            f32::from_le_bytes([8, 9, 10, 11].map(constant_byte))
        }),
        Form::new(".reg .b32 i; and.b32 i, %1, 63; ld.const.u8 %0, constant_bytes[i+2];", |index: u32| {
            constant_byte(index as u8 % 64 + 2)
        }),
        Form::new(".reg .b32 p; mov.u32 p, constant_bytes[5]; ld.const.u8 %0, [p+-1];", |_: bool| {
            constant_byte(4)
        }),
    ];
    forms.chain(named).collect()
}

/// Every ordering, scope and cache hint, on shapes taken in turn.
fn qualifiers() -> Vec<Form> {
    let shapes = [
        ("u32", 1),
        ("s8", 1),
        ("b64", 1),
        ("u16", 2),
        ("s16", 1),
        ("u32", 4),
        ("f64", 1),
        ("u8", 2),
        ("u32", 2),
        ("u64", 2),
        ("b8", 4),
    ];
    let mut shapes = shapes.map(|(ty, length)| Shape(ty, length)).into_iter().cycle();
    let mut forms = Vec::new();
    let mut add = |path: Path, load: &str, store: &str| {
        let (shape, policy) =
            (shapes.next().expect("a cycle"), if load.contains("cache_hint") { ", scratch" } else { "" });
        forms.extend([shape.load_form(path, load, policy), shape.store_form(path, store, policy)]);
    };
    for path in [GLOBAL, SHARED, EITHER] {
        add(path, ".weak", ".weak");
        (0..4).for_each(|_| add(path, ".volatile", ".volatile"));
        for scope in ["cta", "gpu", "sys"] {
            add(path, &format!(".relaxed.{scope}"), &format!(".relaxed.{scope}"));
            add(path, &format!(".acquire.{scope}"), &format!(".release.{scope}"));
        }
    }
    add(Path { space: ".shared::cta", ..SHARED }, "", "");
    add(LOCAL, ".lu", ".cg");
    for (load, store) in [
        (".ca", ".wb"),
        (".cg", ".cg"),
        (".cs", ".cs"),
        (".lu", ".wt"),
        (".cv", ""),
        (".L2::64B", ""),
        (".volatile.L2::128B", ""),
        (".L2::256B", ""),
    ] {
        add(GLOBAL, load, store);
    }
    for hint in [
        ".L1::evict_normal",
        ".L1::evict_unchanged",
        ".L1::evict_first",
        ".relaxed.gpu.L1::evict_last",
        ".L1::no_allocate.L2::cache_hint",
    ] {
        add(GENERIC_GLOBAL, hint, hint);
    }
    forms.extend([
        Shape("u32", 1).load_form(GLOBAL, ".mmio.relaxed.sys", ""),
        Shape("u64", 1).store_form(GLOBAL, ".mmio.relaxed.sys", ""),
    ]);
    forms
}

/// What changes no result, between a store and a load.
fn hints_and_fences() -> Vec<Form> {
    let statements = [
        "membar.cta; membar.gl; membar.sys; membar.proxy.alias; fence.proxy.alias;",
        "fence.cta; fence.sc.cta; fence.acq_rel.gpu; fence.sc.gpu; fence.sys; fence.sc.sys;",
        "prefetch.L1 [scratch]; prefetch.global.L2 [scratch]; prefetchu.L1 [scratch];",
        ".local .b32 l; prefetch.local.L1 [l]; prefetch.global.L2::evict_last [scratch];",
        ".global .align 128 .b8 line[128]; applypriority.global.L2::evict_normal [line], 128; discard.global.L2 [line], 128;",
        "createpolicy.fractional.L2::evict_last.L2::evict_first.b64 policy, 0.5; createpolicy.cvt.L2.b64 policy, policy;",
        "createpolicy.range.global.L2::evict_first.b64 policy, [scratch], 16, 32;",
        "nanosleep.u32 42; pmevent 15; pmevent.mask 0xff;",
    ];
    let around = statements.map(|statements| {
        let text = format!(
            ".reg .b64 policy; createpolicy.fractional.L2::evict_normal.b64 policy; st.global.u32 [scratch], %1; \
             {statements} ld.global.L2::cache_hint.u32 %0, [scratch], policy;"
        );
        Form::new(text, |a: u32| a)
    });
    let read_only =
        ["ld.global.nc", "ld.global.cg.nc", "ld.global.nc.L1::no_allocate.L2::128B", "ldu.global"].map(
            |opcode| {
                let text = format!(
                    ".global .align 8 .s16 fixed[4] = {{1, 2, -3, 4}}; {opcode}.v2.s16 {{%0, %1}}, [fixed+4];"
                );
                Form::new(text, |_: bool| (-3, 4))
            },
        );
    around.into_iter().chain(read_only).collect()
}
