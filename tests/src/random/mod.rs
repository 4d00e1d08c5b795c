//! Random kernels, and a reference interpreter that says what they compute.
//!
//! A kernel is a list of [`Step`]s, which both print as PTX and run on the host. It has no race and cannot
//! deadlock, so its results do not depend on the order in which threads run.

mod conditions;
mod exchange;
mod generate;
mod interpret;
mod print;

use crate::cuda::{Module, read};

pub const BLOCKS: u32 = 2;

pub struct Kernel {
    seed: u64,
    pub block: [u32; 3],
    /// The first is the entry point.
    functions: Vec<Function>,
    /// Where threads leave values for each other between barriers.
    mail_is_global: bool,
}

#[derive(Default)]
struct Function {
    steps: Vec<Step>,
    registers: Register,
}

/// An index into a function's 32-bit registers, which start as zero.
type Register = usize;
type Label = usize;

/// These registers hold the data that ends up in the output.
const DATA: Register = 3;
/// Counts the barriers that the thread has passed.
const PHASE: Register = DATA;
/// Holds a member mask, for a callee.
const MASK: Register = DATA + 1;
/// Counts the recursive calls that are under way.
const DEPTH: Register = DATA + 2;
/// So many registers are passed to a function, and returned from it.
const PASSED: Register = DATA + 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operand {
    Register(Register),
    Constant(u32),
    /// The index in the flattened block.
    Thread,
    ThreadAxis(usize),
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Add,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// One or zero, like `Equal`.
    Less,
    Equal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Collective {
    Sync,
    Ballot,
    /// From the lane that the second operand names.
    ShuffleIndex,
    /// From the lane whose index differs in the second operand's bits.
    ShuffleButterfly,
    Sum,
    Maximum,
    Match,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Memory {
    /// Two words for each thread, used in alternate phases.
    Mail,
    /// A word for each thread, which its warp reads.
    Notes,
}

#[derive(Clone, Debug)]
enum Step {
    Compute(Register, Operation, Operand, Operand),
    /// Takes the second operand if the first is not zero, and otherwise the third.
    Select(Register, [Operand; 3]),
    Label(Label),
    JumpIf(Operand, Label),
    Load(Register, Memory, Operand),
    Store(Memory, Operand, Operand),
    /// Adds to the block's total, atomically or under a spin lock.
    Contribute {
        value: Operand,
        locked: bool,
    },
    /// May count the threads whose operand is not zero.
    Barrier(Option<(Register, Operand)>),
    Warp {
        collective: Collective,
        mask: Operand,
        result: Register,
        operands: [Operand; 2],
    },
    Call(usize),
    Return,
    /// Writes the thread's output, and ends it.
    Exit(Operand),
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        generate::kernel(seed)
    }

    pub fn name(&self) -> String {
        format!("random{}", self.seed)
    }

    fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// Launches it once from a module that holds its [`ptx`](Self::ptx), and compares with the interpreter.
    pub fn check(&self, module: Module) -> Result<(), String> {
        let wanted: Vec<_> = (0..BLOCKS).flat_map(|block| interpret::block(self, block)).collect();
        module.kernel(&self.name()).run(BLOCKS, self.block, &[]);
        let got = read::<u32>(module.variable(&format!("{}_output", self.name())).0, wanted.len());
        let wrong: Vec<_> = (0..wanted.len()).filter(|&index| got[index] != wanted[index]).collect();
        let Some(&first) = wrong.first() else { return Ok(()) };
        Err(format!(
            "in blocks of {:?}, {} words are wrong; word {first} is {:#x}, not {:#x}",
            self.block,
            wrong.len(),
            got[first],
            wanted[first]
        ))
    }
}
