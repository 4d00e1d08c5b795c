//! Video instructions and dot products. Their options multiply, so each opcode meets each combination of
//! signs, and the other options are drawn.

use fastrand::Rng;

use super::integer::Arithmetic;
use super::{Batch, Case, Expect, Form};

pub fn cases() -> Vec<Case> {
    let case = |name, forms: fn(&mut Rng) -> Vec<Form>| {
        Case::forms(name, move || Batch::from(forms(&mut Rng::with_seed(1))).rows(1024).immediates(1))
    };
    vec![
        case("video::scalar", scalar),
        case("video::vmad", vmad),
        case("video::simd", simd),
        case("video::dot_products", |_| dot_products()),
    ]
}

const ARITHMETIC: [(&str, Arithmetic); 5] = [
    ("vadd", |a, b| a + b),
    ("vsub", |a, b| a - b),
    ("vabsdiff", |a, b| (a - b).abs()),
    ("vmin", i128::min),
    ("vmax", i128::max),
];
const AVERAGE: (&str, Arithmetic) = ("vavrg", |a, b| (a + b + (a + b).signum()) / 2);
const COMPARISONS: [(&str, Arithmetic); 6] = [
    (".eq", |a, b| (a == b).into()),
    (".ne", |a, b| (a != b).into()),
    (".lt", |a, b| (a < b).into()),
    (".le", |a, b| (a <= b).into()),
    (".gt", |a, b| (a > b).into()),
    (".ge", |a, b| (a >= b).into()),
];
const SHIFTS: [(&str, &str, Arithmetic); 4] = [
    ("vshl", ".clamp", |a, b| a << b.min(32)),
    ("vshl", ".wrap", |a, b| a << (b % 32)),
    ("vshr", ".clamp", |a, b| a >> b.min(32)),
    ("vshr", ".wrap", |a, b| a >> (b % 32)),
];

/// Whether the destination and the two sources are signed, in every combination.
fn all_signs() -> impl Iterator<Item = [bool; 3]> {
    (0..8).map(|bits| [4, 2, 1].map(|bit| bits & bit != 0))
}

fn types(signs: &[bool]) -> String {
    signs.iter().map(|&signed| if signed { ".s32" } else { ".u32" }).collect()
}

fn pick<T: Copy>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())]
}

/// The `index`th of a number's parts of `width` bits.
#[derive(Clone, Copy)]
struct Part {
    width: u32,
    index: u32,
}

impl Part {
    const WORD: Self = Self { width: 32, index: 0 };

    fn draw(random: &mut Rng, widths: &[u32]) -> Self {
        let width = pick(random, widths);
        Self { width, index: random.u32(..32 / width) }
    }

    fn selector(self) -> String {
        if self.width == 32 { String::new() } else { selector(self.width, &[self.index]) }
    }

    fn least(self, signed: bool) -> i128 {
        if signed { -(1 << (self.width - 1)) } else { 0 }
    }

    fn read(self, bits: impl Into<i128>, signed: bool) -> i128 {
        ((bits.into() >> (self.width * self.index)) - self.least(signed)).rem_euclid(1 << self.width)
            + self.least(signed)
    }

    fn write(self, word: u32, value: i128) -> u32 {
        let change = value.rem_euclid(1 << self.width) - self.read(word, false);
        (i128::from(word) + (change << (self.width * self.index))) as u32
    }

    fn saturate(self, value: i128, signed: bool) -> i128 {
        value.clamp(self.least(signed), self.least(signed) + (1 << self.width) - 1)
    }
}

/// Takes the lowest lane's digit first.
fn selector(width: u32, digits: &[u32]) -> String {
    let digits: String = digits.iter().rev().map(u32::to_string).collect();
    format!(".{}{digits}", if width == 8 { 'b' } else { 'h' })
}

/// An opcode with its types, what it computes, and the signs that it implies.
#[derive(Clone)]
struct Operation {
    text: String,
    compute: Arithmetic,
    signs: [bool; 3],
    can_saturate: bool,
}

fn operations(arithmetic: &[(&str, Arithmetic)], lanes: &str) -> Vec<Operation> {
    let mut operations = Vec::new();
    for signs in all_signs() {
        for &(name, compute) in arithmetic {
            operations.push(Operation {
                text: format!("{name}{lanes}{}", types(&signs)),
                compute,
                signs,
                can_saturate: true,
            });
        }
        for (relation, compute) in COMPARISONS.into_iter().filter(|_| !signs[0]) {
            let text = format!("vset{lanes}{}{relation}", types(&signs[1..]));
            operations.push(Operation { text, compute, signs, can_saturate: false });
        }
    }
    operations
}

fn scalar(random: &mut Rng) -> Vec<Form> {
    let shifts = all_signs().filter(|signs| !signs[2]).flat_map(|signs| {
        SHIFTS.map(|(name, mode, compute)| Operation {
            text: format!("{name}{}{mode}", types(&signs)),
            compute,
            signs,
            can_saturate: true,
        })
    });
    let operations = operations(&ARITHMETIC, "").into_iter().chain(shifts);
    operations
        .flat_map(|operation| [false, true].map(|saturates| scalar_form(random, &operation, saturates)))
        .collect()
}

fn scalar_form(random: &mut Rng, operation: &Operation, saturates: bool) -> Form {
    let &Operation { compute, signs: [signed, a_signed, b_signed], .. } = operation;
    let saturates = saturates && operation.can_saturate;
    let secondaries: [(&str, Arithmetic); _] =
        [("", |a, _| a), ("", |a, _| a), (".add", |a, c| a + c), (".min", i128::min), (".max", i128::max)];
    let (suffix, secondary) = pick(random, &secondaries);
    let destination = if suffix.is_empty() { Part::draw(random, &[8, 16, 32]) } else { Part::WORD };
    let [a_part, b_part] = [(); 2].map(|()| Part::draw(random, &[8, 16, 32, 32]));
    let text = format!(
        "{}{}{suffix} %0{}, %1{}, %2{}{};",
        operation.text,
        if saturates { ".sat" } else { "" },
        destination.selector(),
        a_part.selector(),
        b_part.selector(),
        if suffix.is_empty() && destination.width == 32 { "" } else { ", %3" },
    );
    Form::new(text, move |a: u32, b: u32, c: u32| {
        let exact = compute(a_part.read(a, a_signed), b_part.read(b, b_signed));
        // The manual does not say what becomes of an intermediate result that outgrows its type.
        let bits = if saturates {
            34
        } else if matches!(suffix, ".min" | ".max") {
            33
        } else {
            100
        };
        if (Part { width: bits, index: 0 }).saturate(exact, true) != exact {
            return Expect::Any;
        }
        let clamped = if saturates { destination.saturate(exact, signed) } else { exact };
        Expect::Exactly(destination.write(c, secondary(clamped, Part::WORD.read(c, signed))))
    })
}

fn vmad(random: &mut Rng) -> Vec<Form> {
    let modes = [
        ("", ["", "", ""]),
        (".po", ["", "", ""]),
        ("", ["-", "", ""]),
        ("", ["", "-", ""]),
        ("", ["", "", "-"]),
        ("", ["-", "-", "-"]),
    ];
    let mut forms = Vec::new();
    for [saturates, a_signed, b_signed] in all_signs() {
        for (plus_one, minus) in modes {
            let [a_factor, b_factor, c_factor] = minus.map(|minus| if minus.is_empty() { 1 } else { -1 });
            let is_product_signed = a_signed || b_signed || a_factor != b_factor;
            let signed = is_product_signed || c_factor < 0;
            let (scale, shift) = pick(random, &[("", 0), (".shr7", 7), (".shr15", 15)]);
            let [a_part, b_part] = [(); 2].map(|()| Part::draw(random, &[8, 16, 32, 32, 32, 32]));
            let (types, sat) = (types(&[signed, a_signed, b_signed]), if saturates { ".sat" } else { "" });
            let (a, b, [minus_a, minus_b, minus_c]) = (a_part.selector(), b_part.selector(), minus);
            let text =
                format!("vmad{types}{plus_one}{sat}{scale} %0, {minus_a}%1{a}, {minus_b}%2{b}, {minus_c}%3;");
            forms.push(Form::new(text, move |a: u32, b: u32, c: u32| {
                let product = a_factor * a_part.read(a, a_signed) * b_factor * b_part.read(b, b_signed);
                // The manual's prose and its pseudocode differ on the sign of what an unsigned product loses.
                let results = [is_product_signed, signed].map(|c_signed| {
                    let scaled = (product
                        + c_factor * Part::WORD.read(c, c_signed)
                        + i128::from(!plus_one.is_empty()))
                        >> shift;
                    (if saturates { Part::WORD.saturate(scaled, signed) } else { scaled }) as u32
                });
                Expect::OneOf(results.into())
            }));
        }
    }
    forms
}

fn simd(random: &mut Rng) -> Vec<Form> {
    let arithmetic = [&ARITHMETIC[..], &[AVERAGE]].concat();
    let operations = [2, 4].into_iter().flat_map(|lanes| {
        operations(&arithmetic, &lanes.to_string()).into_iter().map(move |operation| (operation, lanes))
    });
    operations.map(|(operation, lanes)| simd_form(random, &operation, lanes)).collect()
}

fn simd_form(random: &mut Rng, operation: &Operation, lanes: u32) -> Form {
    let (&Operation { compute, signs: [signed, a_signed, b_signed], .. }, width) = (operation, 32 / lanes);
    let suffix = pick(random, &["", ".add", ".sat", ".sat"][..if operation.can_saturate { 4 } else { 2 }]);
    let mask_bits = random.u32(1..1 << lanes);
    let mask = (0..lanes).filter(|lane| mask_bits >> lane & 1 == 1).collect();
    let [a_lanes, b_lanes] = [(); 2].map(|()| (0..lanes).map(|_| random.u32(..2 * lanes)).collect());
    let [(d, mask), (a, a_lanes), (b, b_lanes)] =
        [(mask, 0), (a_lanes, 0), (b_lanes, lanes)].map(|(drawn, first): (Vec<_>, _)| match random.bool() {
            true => (selector(width, &drawn), drawn),
            false => (String::new(), (first..first + lanes).collect()),
        });
    Form::new(
        format!("{}{suffix} %0{d}, %1{a}, %2{b}, %3;", operation.text),
        move |a: u32, b: u32, c: u32| {
            let (both, lane) = (u64::from(b) << 32 | u64::from(a), |index| Part { width, index });
            mask.iter().fold(c, |result, &index| {
                let value = compute(
                    lane(a_lanes[index as usize]).read(both, a_signed),
                    lane(b_lanes[index as usize]).read(both, b_signed),
                );
                match suffix {
                    ".add" => result.wrapping_add(value as u32),
                    ".sat" => lane(index).write(result, lane(index).saturate(value, signed)),
                    _ => lane(index).write(result, value),
                }
            })
        },
    )
}

fn dot_products() -> Vec<Form> {
    let form = |(opcode, bytes): (&str, &'static [u32]), [_, a_signed, b_signed]: [bool; 3]| {
        Form::new(format!("{opcode}{}", types(&[a_signed, b_signed])), move |a: u32, b: u32, c: u32| {
            let term = |(index, &byte)| {
                Part { width: 32 / bytes.len() as u32, index }.read(a, a_signed)
                    * Part { width: 8, index: byte }.read(b, b_signed)
            };
            c.wrapping_add((0..).zip(bytes).map(term).sum::<i128>() as u32)
        })
    };
    let opcodes: [(_, &[u32]); _] = [("dp4a", &[0, 1, 2, 3]), ("dp2a.lo", &[0, 1]), ("dp2a.hi", &[2, 3])];
    all_signs().take(4).flat_map(|signs| opcodes.map(|opcode| form(opcode, signs))).collect()
}
