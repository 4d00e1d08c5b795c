//! The little that the driver reads of a SPIR-V module before the runtime gets it.

use crate::error::{Result, ensure};

/// The newest version that the runtime reads, as major and minor.
pub const VERSION: (u32, u32) = (1, 4);

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const OP_CAPABILITY: u32 = 17;
const CAPABILITY_FLOAT64: u32 = 10;

pub struct Summary {
    pub uses_f64: bool,
}

/// Checks the header and that the instructions fill the module exactly.
pub fn inspect(bytes: &[u8]) -> Result<Summary> {
    let (words, rest) = bytes.as_chunks();
    let word = |index: usize| words.get(index).copied().map_or(0, u32::from_le_bytes);
    ensure!(
        word(0) == MAGIC && words.len() > HEADER_WORDS && rest.is_empty(),
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
        "the module is not SPIR-V"
    );
    let (major, minor) = (word(1) >> 16, word(1) >> 8 & 0xff);
    ensure!(
        (major, minor) <= VERSION,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
        "the module is SPIR-V {major}.{minor}, and the device reads up to {}.{}",
        VERSION.0,
        VERSION.1
    );
    let mut summary = Summary { uses_f64: false };
    let mut at = HEADER_WORDS;
    while at < words.len() {
        let (length, opcode) = ((word(at) >> 16) as usize, word(at) & 0xffff);
        ensure!(
            length > 0 && at + length <= words.len(),
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
            "the SPIR-V instruction at word {at} is cut short"
        );
        summary.uses_f64 |= opcode == OP_CAPABILITY && word(at + 1) == CAPABILITY_FLOAT64;
        at += length;
    }
    Ok(summary)
}
