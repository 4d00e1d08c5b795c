//! The matrix instructions, against products of whole matrices on the host.

mod mma;
mod model;
mod movement;
mod wmma;

use fastrand::Rng;

use super::Case;
use crate::cuda::{Buffer, Module};

const WARPS: usize = 2;
/// The bytes that a warp has for the input of a step, and for its output.
const ROOM: usize = 8192;
/// Compile time grows faster than a kernel does.
const STEPS_IN_KERNEL: usize = 6;

pub fn cases() -> Vec<Case> {
    vec![
        case("mma_of_floats", mma::floats),
        case("mma_of_integers", mma::integers),
        case("sparse", mma::sparse),
        case("many_products", mma::many),
        case("after_waiting", mma::after_waiting),
        case("wmma", wmma::steps),
        case("movement", movement::steps),
        case_for(".version 6.1\n.target sm_70\n.address_size 64\n", "old_wmma", wmma::old),
    ]
}

/// A warp's input, and the output that it must give.
type Trial = (Vec<u8>, Vec<u8>);

/// Some code for a warp.
///
/// It has `lane` and `warp`, the addresses `in` and `out`, and the same plus eight bytes for each lane before it
/// as `own_in` and `own_out`.
struct Step {
    code: String,
    trial: Box<dyn Fn(&mut Rng) -> Trial>,
}

fn kernel(index: usize, steps: &[Step]) -> String {
    let next =
        ["in", "out", "own_in", "own_out"].map(|name| format!("add.u64 {name}, {name}, {};", WARPS * ROOM));
    let body: String = steps.iter().map(|step| format!("{{ {} }}\n{}\n", step.code, next.concat())).collect();
    format!(
        ".entry steps{index}(.param .u64 in_, .param .u64 out_) {{
.reg .b32 lane, warp; .reg .b64 in, out, own_in, own_out;
mov.u32 lane, %laneid; mov.u32 warp, %tid.y; ld.param.u64 in, [in_]; ld.param.u64 out, [out_];
mad.wide.u32 in, warp, {ROOM}, in; mad.wide.u32 out, warp, {ROOM}, out;
mad.wide.u32 own_in, lane, 8, in; mad.wide.u32 own_out, lane, 8, out;
{body}}}\n"
    )
}

fn check(module: Module, index: usize, steps: &[Step]) {
    let mut rng = Rng::with_seed(index as u64);
    let mut trials: Vec<_> =
        (0..WARPS * steps.len()).map(|number| (steps[number / WARPS].trial)(&mut rng)).collect();
    trials.iter_mut().flat_map(|(input, output)| [input, output]).for_each(|bytes| bytes.resize(ROOM, 0));
    let input: Vec<u8> = trials.iter().flat_map(|(input, _)| input).copied().collect();
    let (input, output) = (Buffer::from_slice(&input), Buffer::<u8>::zeroed(input.len()));
    module.kernel(&format!("steps{index}")).run(1, [32, WARPS as u32], &[&input, &output]);
    for (number, (got, (_, wanted))) in output.to_vec().chunks(ROOM).zip(&trials).enumerate() {
        for (word, (got, wanted)) in got.chunks(4).zip(wanted.chunks(4)).enumerate() {
            let (warp, code) = (number % WARPS, &steps[number / WARPS].code);
            assert!(got == wanted, "word {word} of warp {warp} is {got:x?}, not {wanted:x?}, after {code}");
        }
    }
}

fn case(name: &str, steps: fn() -> Vec<Step>) -> Case {
    case_for(super::HEADER, name, steps)
}

fn case_for(header: &'static str, name: &str, steps: fn() -> Vec<Step>) -> Case {
    let ptx = move || {
        let steps = steps();
        let kernels = steps.chunks(STEPS_IN_KERNEL).enumerate().map(|(index, steps)| kernel(index, steps));
        format!("{header}{}", kernels.collect::<String>())
    };
    let check_all = move |module| {
        steps().chunks(STEPS_IN_KERNEL).enumerate().for_each(|(index, steps)| check(module, index, steps));
    };
    Case::generated(&format!("matrix::{name}"), ptx, check_all).block([32, WARPS as u32, 1])
}

/// Some registers, named by a letter and a number.
#[derive(Clone, Copy)]
struct Registers {
    letter: char,
    count: usize,
    bits: usize,
}

impl Registers {
    /// Enough for so many elements in each lane.
    fn new(letter: char, elements: usize, element_bits: usize) -> Self {
        let bits = element_bits.max(32);
        Self { letter, count: elements * element_bits / bits, bits }
    }

    fn declare(self) -> String {
        format!(".reg .b{} {}<{}>;", self.bits, self.letter, self.count)
    }

    /// Declares and loads them, after so many others.
    fn load(self, before: usize) -> String {
        let Self { letter, count, bits } = self;
        let load = |index| format!("ld.global.b{bits} {letter}{index}, [own_in+{}];", 256 * (before + index));
        self.declare() + &(0..count).map(load).collect::<String>()
    }

    fn store(self) -> String {
        let Self { letter, count, bits } = self;
        (0..count)
            .map(|index| format!("st.global.b{bits} [own_out+{}], {letter}{index};", 256 * index))
            .collect()
    }

    /// The bytes that they are loaded from or stored as, given each lane's elements.
    fn image(self, element_bits: usize, element: impl Fn(usize, usize) -> u64) -> Vec<u8> {
        let per_register = self.bits / element_bits;
        let register = |number: usize| -> u64 {
            let (first, lane) = (number / 32 * per_register, number % 32);
            (0..per_register).map(|index| element(lane, first + index) << (index * element_bits)).sum()
        };
        (0..32 * self.count).flat_map(|number| register(number).to_le_bytes()).collect()
    }
}

impl std::fmt::Display for Registers {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let names: Vec<_> = (0..self.count).map(|index| format!("{}{index}", self.letter)).collect();
        write!(f, "{{{}}}", names.join(", "))
    }
}
