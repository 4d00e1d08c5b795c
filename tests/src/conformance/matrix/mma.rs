//! `mma` and `mma.sp`, with the manual's formulas for the row and column of a lane's element `i`.

use fastrand::Rng;

use super::model::{Matrix, Product, bits};
use super::{Registers, Step};

pub fn floats() -> Vec<Step> {
    dense_steps(&[
        "m16n8k8.row.col.f16.f16.f16.f16",
        "m16n8k8.row.col.f32.f16.f16.f32",
        "m16n8k16.row.col.f16.f16.f16.f16",
        "m16n8k16.row.col.f32.f16.f16.f32",
        "m16n8k8.row.col.f32.bf16.bf16.f32",
        "m16n8k16.row.col.f32.bf16.bf16.f32",
        "m16n8k4.row.col.f32.tf32.tf32.f32",
        "m16n8k8.row.col.f32.tf32.tf32.f32",
        "m8n8k4.row.col.f16.f16.f16.f16",
        "m8n8k4.col.row.f32.f16.f16.f32",
        "m8n8k4.row.row.f32.f16.f16.f16",
        "m8n8k4.col.col.f16.f16.f16.f16",
        "m8n8k4.row.col.f64.f64.f64.f64",
        "m8n8k4.row.col.f64.f64.f64.f64.rm",
    ])
}

pub fn integers() -> Vec<Step> {
    dense_steps(&[
        "m8n8k16.row.col.s32.s8.u8.s32.satfinite",
        "m16n8k16.row.col.s32.u8.s8.s32",
        "m16n8k32.row.col.s32.s8.s8.s32",
        "m8n8k32.row.col.s32.u4.u4.s32.satfinite",
        "m16n8k32.row.col.s32.s4.u4.s32",
        "m16n8k64.row.col.s32.s4.s4.s32.satfinite",
        "m8n8k128.row.col.s32.b1.b1.s32.xor.popc",
        "m16n8k128.row.col.s32.b1.b1.s32.and.popc",
        "m16n8k256.row.col.s32.b1.b1.s32.xor.popc",
    ])
}

pub fn sparse() -> Vec<Step> {
    let forms = [
        ("m16n8k16.row.col.f16.f16.f16.f16", 3),
        ("m16n8k32.row.col.f32.bf16.bf16.f32", 1),
        ("m16n8k8.row.col.f32.tf32.tf32.f32", 2),
        ("m16n8k16.row.col.f32.tf32.tf32.f32", 0),
        ("m16n8k32.row.col.s32.s8.u8.s32.satfinite", 1),
        ("m16n8k64.row.col.s32.u8.s8.s32", 0),
        ("m16n8k64.row.col.s32.u4.s4.s32", 0),
        ("m16n8k128.row.col.s32.s4.s4.s32", 0),
    ];
    forms.map(|(modifiers, selector)| sparse_step(Product::new(modifiers), selector)).into()
}

/// Enough of each to be worth a function.
pub fn many() -> Vec<Step> {
    let forms = [
        "m16n8k16.row.col.f32.bf16.bf16.f32",
        "m16n8k32.row.col.s32.s8.s8.s32",
        "m8n8k4.row.col.f64.f64.f64.f64",
    ];
    forms.map(|modifiers| dense(Product::new(modifiers), "", 7)).into()
}

/// The lanes leave a loop that may wait at different times.
pub fn after_waiting() -> Vec<Step> {
    let wait = ".shared .b32 turns[64]; .reg .b32 cell, turn; .reg .pred p; mad.lo.u32 turn, warp, 32, lane;
        mov.u32 cell, turns; mad.lo.u32 cell, turn, 4, cell; st.shared.u32 [cell], 0;
        again: atom.shared.add.u32 turn, [cell], 10; setp.lt.u32 p, turn, lane; @p bra again;";
    vec![dense(Product::new("m16n8k16.row.col.f32.f16.f16.f32"), wait, 2)]
}

fn dense_steps(forms: &[&str]) -> Vec<Step> {
    forms.iter().map(|modifiers| dense(Product::new(modifiers), "", 1)).collect()
}

/// A row and a column.
type Place = (usize, usize);

impl Product {
    /// Whether it is four products, each among eight lanes.
    fn is_fourfold(&self) -> bool {
        self.k == 4 && self.a == "f16"
    }

    /// Those of A, B, C and D.
    fn registers(&self, a_columns: usize) -> [Registers; 4] {
        let Self { m, n, k, .. } = *self;
        let lanes = if self.is_fourfold() { 8 } else { 32 };
        [('a', m * a_columns, &self.a), ('b', k * n, &self.b), ('c', m * n, &self.c), ('d', m * n, &self.d)]
            .map(|(letter, elements, ty)| Registers::new(letter, elements / lanes, bits(ty)))
    }

    fn place_in_a(&self, lane: usize, i: usize) -> Place {
        let (group, thread, packed) = (lane >> 2, lane % 4, (32 / bits(&self.a)).max(1));
        match self.is_fourfold() {
            true if self.by_rows[0] => (thread + lane / 16 * 4, i),
            true => (i + lane / 16 * 4, thread),
            false => {
                (group + i / packed % 2 * 8, thread * packed + i % packed + i / (2 * packed) * 4 * packed)
            }
        }
    }

    fn place_in_b(&self, lane: usize, i: usize) -> Place {
        let (group, thread, packed) = (lane >> 2, lane % 4, (32 / bits(&self.b)).max(1));
        match self.is_fourfold() {
            true if self.by_rows[1] => (thread, i + lane / 16 * 4),
            true => (i, thread + lane / 16 * 4),
            false => (thread * packed + i % packed + i / packed * 4 * packed, group),
        }
    }

    fn place_in_accumulator(&self, ty: &str, lane: usize, i: usize) -> Place {
        match self.is_fourfold() {
            true if ty == "f16" => (lane % 4 + lane / 16 * 4, i),
            true => ((lane & 1) + (i & 2) + lane / 16 * 4, (i & 4) + (lane & 2) + (i & 1)),
            false => ((lane >> 2) + i / 2 * 8, lane % 4 * 2 + (i & 1)),
        }
    }

    /// The images of A, B, C and D, given the matrices of each product.
    fn images(&self, registers: [Registers; 4], products: &[[Matrix; 4]]) -> [Vec<u8>; 4] {
        [0, 1, 2, 3].map(|which| {
            let ty = [&self.a, &self.b, &self.c, &self.d][which];
            registers[which].image(bits(ty), |lane, i| {
                let (row, column) = match which {
                    0 => self.place_in_a(lane, i),
                    1 => self.place_in_b(lane, i),
                    _ => self.place_in_accumulator(ty, lane, i),
                };
                products[lane / 4 % products.len()][which][row][column]
            })
        })
    }
}

fn load_operands([a, b, c, d]: [Registers; 4]) -> String {
    [a.load(0), b.load(a.count), c.load(a.count + b.count), d.declare()].concat()
}

/// Adds the product so many times.
fn dense(product: Product, prelude: &str, times: usize) -> Step {
    let registers @ [a, b, c, d] = product.registers(product.k);
    let multiply = |time| {
        format!("mma.sync.aligned.{} {d}, {a}, {b}, {};\n", product.modifiers, if time == 0 { c } else { d })
    };
    let products: String = (0..times).map(multiply).collect();
    let code = format!("{} {prelude}\n{products}{}", load_operands(registers), d.store());
    let trial = move |rng: &mut Rng| {
        let one = |_| {
            let [a, b, c] = product.random(rng);
            let d = (0..times).fold(c.clone(), |sum, _| product.compute(&a, &b, &sum));
            [a, b, c, d]
        };
        let products: Vec<_> = (0..if product.is_fourfold() { 4 } else { 1 }).map(one).collect();
        let [a, b, c, d] = product.images(registers, &products);
        ([a, b, c].concat(), d)
    };
    Step { code, trial: Box::new(trial) }
}

fn sparse_step(product: Product, selector: usize) -> Step {
    let registers @ [a, b, c, d] = product.registers(product.k / 2);
    let metadata = Registers::new('e', 1, 32);
    let code = format!(
        "{} {} mma.sp.sync.aligned.{} {d}, {a}, {b}, {c}, e0, {selector}; {}",
        load_operands(registers),
        metadata.load(a.count + b.count + c.count),
        product.modifiers,
        d.store()
    );
    let width = bits(&product.a);
    // Each chunk of a row has four bits of metadata.
    let chunk = match width {
        32 => 2,
        4 => 8,
        _ => 4,
    };
    let chunks = product.k / chunk;
    let trial = move |rng: &mut Rng| {
        let [stored, b, c] = product.random(rng);
        let mut whole = vec![vec![0; product.k]; product.m];
        let mut words = [(); 32].map(|()| rng.u64(..1 << 32));
        for (row, index) in (0..product.m).flat_map(|row| (0..chunks).map(move |index| (row, index))) {
            let choices: &[usize] = if chunk == 2 { &[4, 14] } else { &[4, 8, 9, 12, 13, 14] };
            let indices = choices[rng.usize(..choices.len())];
            let columns = match [indices & 3, indices >> 2] {
                [first, _] if chunk == 2 => vec![first / 2],
                [first, second] if chunk == 4 => vec![first, second],
                [first, second] => vec![2 * first, 2 * first + 1, 2 * second, 2 * second + 1],
            };
            for (place, column) in columns.into_iter().enumerate() {
                whole[row][index * chunk + column] = stored[row][index * chunk / 2 + place];
            }
            let (thread, bit) = match width {
                16.. => (index / 4, row / 8 * 16 + index % 4 * 4),
                _ => (index / 8 * 2 + row / 8, index % 8 * 4),
            };
            let word = &mut words[row % 8 * 4 + selector * chunks / 4 + thread];
            *word = *word & !(15 << bit) | (indices as u64) << bit;
        }
        let d = product.compute(&whole, &b, &c);
        let [a, b, c, d] = product.images(registers, &[[stored, b, c, d]]);
        ([a, b, c, metadata.image(32, |lane, _| words[lane])].concat(), d)
    };
    Step { code, trial: Box::new(trial) }
}
