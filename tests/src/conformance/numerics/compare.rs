//! `set`, `setp`, `selp` and `slct`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::join;
use super::model::{Real, flush, optional};
use crate::conformance::{Bf16, F16, Form, Operand};

/// A comparison, and the orders for which it holds. `None` is unordered.
type Comparison = (&'static str, &'static [Option<Ordering>]);

const ORDERED: &[Comparison] = &[
    (".eq", &[Some(Equal)]),
    (".ne", &[Some(Less), Some(Greater)]),
    (".lt", &[Some(Less)]),
    (".le", &[Some(Less), Some(Equal)]),
    (".gt", &[Some(Greater)]),
    (".ge", &[Some(Greater), Some(Equal)]),
];
const UNSIGNED: &[Comparison] =
    &[(".lo", ORDERED[2].1), (".ls", ORDERED[3].1), (".hi", ORDERED[4].1), (".hs", ORDERED[5].1)];
const UNORDERED: &[Comparison] = &[
    (".equ", &[None, Some(Equal)]),
    (".neu", &[None, Some(Less), Some(Greater)]),
    (".ltu", &[None, Some(Less)]),
    (".leu", &[None, Some(Less), Some(Equal)]),
    (".gtu", &[None, Some(Greater)]),
    (".geu", &[None, Some(Greater), Some(Equal)]),
    (".num", &[Some(Less), Some(Equal), Some(Greater)]),
    (".nan", &[None]),
];

/// A Boolean operation, the text of its operand, and what it does with that and an outcome.
type Combination = (&'static str, &'static str, fn(bool, bool) -> bool);

const COMBINATIONS: [Combination; 5] = [
    ("", "", |outcome, _| outcome),
    (".and", ", C", |outcome, c| outcome & c),
    (".or", ", !C", |outcome, c| outcome | !c),
    (".xor", ", C", |outcome, c| outcome ^ c),
    (".and", ", !C", |outcome, c| outcome & !c),
];

/// A type that can be compared.
struct Source<T> {
    name: &'static str,
    comparisons: Vec<Comparison>,
    lanes: usize,
    has_ftz: bool,
    /// Takes the operands, the lane, and whether to flush.
    order: fn(T, T, usize, bool) -> Option<Ordering>,
}

fn integer<T: Operand + Ord>(name: &'static str) -> Source<T> {
    let comparisons = match &name[..2] {
        ".b" => ORDERED[..2].to_vec(),
        ".s" => ORDERED.to_vec(),
        _ => [ORDERED, UNSIGNED].concat(),
    };
    Source { name, comparisons, lanes: 1, has_ftz: false, order: |a, b, _, _| Some(a.cmp(&b)) }
}

fn float<T: Real>() -> Source<T> {
    Source {
        name: T::TYPE,
        comparisons: [ORDERED, UNORDERED].concat(),
        lanes: T::LANES,
        has_ftz: T::HAS_FTZ,
        order: |a, b, lane, flushes| flush(a.lane(lane), flushes).partial_cmp(&flush(b.lane(lane), flushes)),
    }
}

impl<T: Operand> Source<T> {
    /// Every comparison, with the Boolean operations by turns.
    fn setp(&self) -> Vec<Form> {
        let (name, lanes, order) = (self.name, self.lanes, self.order);
        let variants = optional(".ftz", self.has_ftz)
            .flat_map(|ftz| self.comparisons.iter().map(move |&each| (ftz, each)));
        let form =
            |(((ftz, flushes), (comparison, orders)), (op, c, combine)): ((_, Comparison), Combination)| {
                let holds = move |a, b, lane| orders.contains(&order(a, b, lane, flushes));
                let opcode = format!("setp{comparison}{op}{ftz}{name}");
                if name.ends_with("f16") {
                    return Form::new(
                        format!("{opcode} %0, %1, %2{};", c.replace('C', "%3")),
                        move |a, b, c| combine(holds(a, b, 0), c),
                    );
                }
                Form::new(format!("{opcode} %0|%1, %2, %3{};", c.replace('C', "%4")), move |a, b, c| {
                    let second = if lanes == 2 { holds(a, b, 1) } else { !holds(a, b, 0) };
                    (combine(holds(a, b, 0), c), combine(second, c))
                })
            };
        variants.zip(COMBINATIONS.into_iter().cycle()).map(form).collect()
    }

    /// Each destination, given its value for true, with the comparisons and Boolean operations by turns.
    fn set<D: Operand>(&self, destinations: &[(&str, u64)]) -> Vec<Form> {
        let (name, lanes, order) = (self.name, self.lanes, self.order);
        let mut forms = Vec::new();
        for &(destination, truth) in destinations {
            for (ftz, flushes) in optional(".ftz", self.has_ftz && destination != ".bf16") {
                let turn =
                    forms.len() + name.bytes().chain(destination.bytes()).map(usize::from).sum::<usize>();
                let (comparison, orders) = self.comparisons[turn % self.comparisons.len()];
                let (op, c, combine) = COMBINATIONS[turn % COMBINATIONS.len()];
                let text = format!(
                    "set{comparison}{op}{ftz}{destination}{name} %0, %1, %2{};",
                    c.replace('C', "%3")
                );
                forms.push(Form::new(text, move |a, b, c| {
                    let holds = |&lane: &usize| combine(orders.contains(&order(a, b, lane, flushes)), c);
                    D::from_word((0..lanes).filter(holds).map(|lane| truth << (16 * lane)).sum())
                }));
            }
        }
        forms
    }

    /// The forms of a type that is not half precision.
    fn full(&self) -> Vec<Form> {
        let words = [(".u32", 0xffff_ffff), (".s32", 0xffff_ffff), (".f32", 0x3f80_0000)];
        let name = self.name;
        let select = |holds, a: T, b| if holds { a } else { b };
        let selections = vec![
            Form::new(format!("selp{name}"), move |a, b, c: bool| select(c, a, b)),
            Form::new(format!("slct{name}.s32"), move |a, b, c: i32| select(c >= 0, a, b)),
            Form::new(format!("slct{name}.f32"), move |a, b, c: f32| select(c >= 0.0, a, b)),
            Form::new(format!("slct.ftz{name}.f32"), move |a, b, c: f32| {
                select(c >= 0.0 || c.is_subnormal(), a, b)
            }),
        ];
        join([self.setp(), self.set::<u32>(&words), self.set::<u16>(&[(".f16", 0x3c00)]), selections])
    }

    fn set_bf16(&self) -> Vec<Form> {
        self.set::<u16>(&[(".bf16", 0x3f80)])
    }
}

/// The forms of a half-precision type and its pair, given the bits of 1.
fn half<T: Real>(one: u64) -> Vec<Form>
where
    [T; 2]: Real,
{
    let (scalar, pair) = (float::<T>(), float::<[T; 2]>());
    join([
        scalar.setp(),
        scalar.set::<u16>(&[(".u16", 0xffff), (".s16", 0xffff), (scalar.name, one)]),
        scalar.set::<u32>(&[(".u32", 0xffff_ffff), (".s32", 0xffff_ffff)]),
        pair.setp(),
        pair.set::<u32>(&[(".u32", 0xffff), (".s32", 0xffff), (pair.name, one)]),
    ])
}

/// Joins a method's forms for each type that is not half precision.
macro_rules! for_sources {
    ($method:ident) => {
        join([
            integer::<u16>(".b16").$method(),
            integer::<u32>(".b32").$method(),
            integer::<u64>(".b64").$method(),
            integer::<u16>(".u16").$method(),
            integer::<u32>(".u32").$method(),
            integer::<u64>(".u64").$method(),
            integer::<i16>(".s16").$method(),
            integer::<i32>(".s32").$method(),
            integer::<i64>(".s64").$method(),
            float::<f32>().$method(),
            float::<f64>().$method(),
        ])
    };
}

pub fn forms() -> Vec<Form> {
    join([for_sources!(full), half::<F16>(0x3c00)])
}

pub fn bf16() -> Vec<Form> {
    join([for_sources!(set_bf16), float::<F16>().set_bf16(), half::<Bf16>(0x3f80)])
}
