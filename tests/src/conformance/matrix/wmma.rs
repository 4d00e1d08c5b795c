//! `wmma`, from matrices in memory to a matrix in memory.

use fastrand::Rng;

use super::model::{Matrix, Product, bits, encode};
use super::{Registers, Step};

/// The bytes from A to B, and from B to C.
const SPACING: usize = 2048;

pub fn steps() -> Vec<Step> {
    let forms = [
        "m16n16k16.row.col.f32.f16.f16.f32",
        "m16n16k16.col.row.f16.f16.f16.f16",
        "m32n8k16.row.row.f16.f16.f16.f32",
        "m8n32k16.col.col.f32.f16.f16.f16",
        "m16n16k16.col.col.f32.bf16.bf16.f32",
        "m32n8k16.col.row.f32.bf16.bf16.f32",
        "m8n32k16.row.row.f32.bf16.bf16.f32",
        "m16n16k16.col.row.s32.u8.u8.s32",
        "m32n8k16.row.col.s32.s8.s8.s32.satfinite",
        "m8n32k16.row.row.s32.s8.s8.s32",
        "m16n16k8.row.col.f32.tf32.tf32.f32",
        "m16n16k8.col.row.f32.tf32.tf32.f32",
        "m8n8k32.row.col.s32.s4.s4.s32",
        "m8n8k32.row.col.s32.u4.u4.s32.satfinite",
        "m8n8k128.row.col.s32.b1.b1.s32.xor.popc",
        "m8n8k128.row.col.s32.b1.b1.s32.and.popc",
        "m8n8k4.row.col.f64.f64.f64.f64.rp",
        "m8n8k4.col.row.f64.f64.f64.f64.rz",
    ];
    let whole = forms.iter().enumerate().map(|(index, modifiers)| {
        let product = Product::new(modifiers);
        let multiply = multiply(&product, ".aligned");
        step(product, index, ".aligned", &multiply, |_| {})
    });
    // The fragments are those of `mma`, and those of `f16` repeat themselves.
    let by_mma = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
            {d0, d1, d2, d3}, {a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3};
        mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
            {d4, d5, d6, d7}, {a4, a5, a6, a7}, {b6, b7}, {c4, c5, c6, c7};";
    [step(Product::new(forms[0]), 1, ".aligned", by_mma, |_| {})].into_iter().chain(whole).collect()
}

/// Before `.aligned`, floats could be kept finite.
pub fn old() -> Vec<Step> {
    let saturating = |ty: &'static str| {
        let product = Product::new(&format!("m16n16k16.row.col.{ty}.f16.f16.{ty}.satfinite"));
        let multiply = multiply(&product, "");
        step(product, 0, "", &multiply, move |c| {
            c[3][..3]
                .copy_from_slice(&[f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(|odd| encode(ty, odd)));
        })
    };
    ["f16", "f32"].map(saturating).into()
}

/// Those of A, B, C and D.
fn registers(product: &Product) -> [Registers; 4] {
    let Product { m, n, k, .. } = *product;
    let factor = |elements| if product.a == "f16" { 16 } else { elements / 32 };
    [
        Registers::new('a', factor(m * k), bits(&product.a)),
        Registers::new('b', factor(k * n), bits(&product.b)),
        Registers::new('c', m * n / 32, bits(&product.c)),
        Registers::new('d', m * n / 32, bits(&product.d)),
    ]
}

fn multiply(product: &Product, aligned: &str) -> String {
    let [a, b, c, d] = registers(product);
    let types = |factors| format!(".{}{factors}.{}", product.d, product.c);
    let modifiers = product.modifiers.replace(&types(".f16.f16"), &types(""));
    format!("wmma.mma.sync{aligned}.{modifiers} {d}, {a}, {b}, {c};")
}

/// How a matrix lies in memory.
#[derive(Clone, Copy)]
struct Storage {
    by_rows: bool,
    bits: usize,
    stride: usize,
}

impl Storage {
    fn image(self, matrix: &Matrix) -> Vec<u8> {
        let mut bytes = vec![0; SPACING];
        for (row, elements) in matrix.iter().enumerate() {
            for (column, element) in elements.iter().enumerate() {
                let index =
                    if self.by_rows { row * self.stride + column } else { column * self.stride + row };
                for (bit, place) in (0..self.bits).zip(index * self.bits..) {
                    bytes[place / 8] |= ((element >> bit & 1) as u8) << (place % 8);
                }
            }
        }
        bytes
    }
}

/// The bits of `variety` choose the layouts of C and D, and between a stride of its own and the default.
fn step(
    product: Product,
    variety: usize,
    aligned: &str,
    multiply: &str,
    adjust_c: impl Fn(&mut Matrix) + 'static,
) -> Step {
    let (&Product { m, n, k, .. }, registers) = (&product, registers(&product));
    let is_padded = variety % 3 != 1;
    let matrices = [
        ("load.a", &product.a, product.by_rows[0], [m, k]),
        ("load.b", &product.b, product.by_rows[1], [k, n]),
        ("load.c", &product.c, variety & 1 == 0, [m, n]),
        ("store.d", &product.d, variety & 2 == 0, [m, n]),
    ];
    let storages = matrices.map(|(_, ty, by_rows, sizes)| {
        let padding = if is_padded { 256 / bits(ty) } else { 0 };
        Storage { by_rows, bits: bits(ty), stride: sizes[usize::from(by_rows)] + padding }
    });
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| {
        let ((name, ty, by_rows, _), fragment) = (matrices[index], registers[index]);
        let (layout, space) = (if by_rows { "row" } else { "col" }, if index == 1 { "" } else { ".global" });
        let operands = match index {
            3 => format!("[out], {fragment}"),
            _ => format!("{fragment}, [in+{}]", index * SPACING),
        };
        let stride = if is_padded { format!(", {}", storages[index].stride) } else { String::new() };
        format!("wmma.{name}.sync{aligned}.{layout}.m{m}n{n}k{k}{space}.{ty} {operands}{stride};\n")
    });
    let code = format!("{}\n{a}{b}{c}{multiply}\n{d}", registers.map(Registers::declare).concat());
    let trial = move |rng: &mut Rng| {
        let [a, b, mut c] = product.random(rng);
        adjust_c(&mut c);
        let input =
            [&a, &b, &c].into_iter().zip(storages).flat_map(|(matrix, storage)| storage.image(matrix));
        (input.collect(), storages[3].image(&product.compute(&a, &b, &c)))
    };
    Step { code, trial: Box::new(trial) }
}
