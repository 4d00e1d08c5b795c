//! Which of the manual's instructions we translate, and why not the others.

use std::fmt;

use crate::Error;
use crate::syntax::ast::{Instruction, Modifier, Opcode, Word};

/// Why an instruction is not translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It belongs to this architecture and later ones, and our device is an sm_86.
    Architecture(u32),
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Architecture(number) => write!(f, "it needs sm_{number}, and the device is an sm_86"),
        }
    }
}

/// The instructions that share an opcode with others, and the modifier that tells them apart.
pub const VARIANTS: &[(Opcode, Word, Gap)] = &[
    (Opcode::Barrier, Word::Cluster, Gap::Architecture(90)),
    (Opcode::Cp, Word::Bulk, Gap::Architecture(90)),
    (Opcode::Fence, Word::Async, Gap::Architecture(90)),
    (Opcode::Mbarrier, Word::CompleteTx, Gap::Architecture(90)),
    (Opcode::Mbarrier, Word::ExpectTx, Gap::Architecture(90)),
    (Opcode::Mbarrier, Word::TryWait, Gap::Architecture(90)),
    (Opcode::Prefetch, Word::Tensormap, Gap::Architecture(90)),
    (Opcode::Red, Word::Async, Gap::Architecture(90)),
    (Opcode::St, Word::Async, Gap::Architecture(90)),
    (Opcode::St, Word::Bulk, Gap::Architecture(100)),
];

/// Why no instruction with this opcode is translated, unless some are.
pub fn gap(opcode: Opcode) -> Option<Gap> {
    use Opcode::*;
    Some(match opcode {
        Multimem | Mapa | Getctarank | Tensormap | Griddepcontrol | Elect | Stmatrix | Wgmma | Setmaxnreg => {
            Gap::Architecture(90)
        }
        Clusterlaunchcontrol | Tcgen05 => Gap::Architecture(100),
        _ => return None,
    })
}

/// Refuses an instruction that falls in a gap.
pub(crate) fn check(instruction: &Instruction) -> Result<(), Error> {
    let Instruction { opcode, modifiers, .. } = instruction;
    let has = |word| modifiers.iter().any(|modifier| modifier.node == Modifier::Word(word));
    let variant = VARIANTS.iter().find(|&&(shared, word, _)| shared == *opcode && has(word));
    let (name, gap) = match (variant, gap(*opcode)) {
        (Some((_, word, gap)), _) => (format!("`{opcode}` with `{word}`"), *gap),
        (None, Some(gap)) => (format!("`{opcode}`"), gap),
        (None, None) => return Ok(()),
    };
    Err(Error::unsupported(format!("the instruction {name} is not supported: {gap}")))
}
