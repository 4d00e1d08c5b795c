//! Floating-point arithmetic, conversions and comparisons, against `rustc_apfloat` and the host's library.

mod approximate;
mod arithmetic;
mod compare;
mod convert;
pub(super) mod model;

use super::{Batch, Bf16, Case, F16, Form};

/// Most `.bf16` forms came with sm_90.
const SM_90: &str = ".version 8.4\n.target sm_90\n.address_size 64\n";

/// Forms, and how many times to repeat each with constants.
struct Family {
    name: &'static str,
    forms: fn() -> Vec<Form>,
    immediates: usize,
}

const fn family(name: &'static str, immediates: usize, forms: fn() -> Vec<Form>) -> Family {
    Family { name, forms, immediates }
}

const FAMILIES: &[Family] = &[
    family("f32", 2, arithmetic::full::<f32>),
    family("clamped_products", 0, arithmetic::clamped_products),
    family("f64", 2, arithmetic::full::<f64>),
    family("f16", 2, || join([arithmetic::half::<F16>(), arithmetic::half::<[F16; 2]>()])),
    family("bf16", 2, || join([arithmetic::half::<Bf16>(), arithmetic::half::<[Bf16; 2]>()])),
    family("approximate", 2, approximate::forms),
    family("cvt_integers", 0, convert::between_integers),
    family("cvt_to_integer", 0, || {
        join([convert::to_integers::<F16>(), convert::to_integers::<f32>(), convert::to_integers::<f64>()])
    }),
    family("cvt_from_integer", 0, || {
        join([
            convert::from_integers::<F16>(),
            convert::from_integers::<f32>(),
            convert::from_integers::<f64>(),
        ])
    }),
    family("cvt_floats", 0, convert::between_floats),
    family("compare", 0, compare::forms),
    family("sm_90", 0, || {
        let arithmetic = join([arithmetic::basic::<Bf16>(), arithmetic::basic::<[Bf16; 2]>()]);
        join([arithmetic, approximate::bf16(), convert::bf16(), compare::bf16()])
    }),
];

pub fn cases() -> Vec<Case> {
    let case = |family: &'static Family, in_warps: bool| {
        let name = format!("numerics::{}{}", family.name, if in_warps { "_in_warps" } else { "" });
        Case::forms(&name, move || {
            let header = if family.name == "sm_90" { SM_90 } else { "" };
            let mut forms = (family.forms)();
            // These are slow to compile 32 lanes wide, and add no built-in function to the bare conversion.
            let is_redundant = |Form { text, .. }: &Form| {
                text.starts_with("cvt.r") && (text.contains(".ftz") || text.contains(".sat."))
            };
            forms.retain(|form| !(in_warps && is_redundant(form)));
            let batch = Batch::from(forms).declarations(header);
            if in_warps {
                batch.in_warps().immediates(0).rows(256)
            } else {
                batch.immediates(family.immediates)
            }
        })
    };
    FAMILIES.iter().flat_map(|family| [case(family, false), case(family, true)]).collect()
}

fn join<const N: usize>(lists: [Vec<Form>; N]) -> Vec<Form> {
    lists.into_iter().flatten().collect()
}
