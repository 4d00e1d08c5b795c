//! Errors that leave a context unusable.

use std::sync::OnceLock;

use cuda_sys::driver::CUresult;
use ptx::abi::Fault;
use ptx::abi::check::Report;

use crate::error::{Error, Result};
use crate::ze;

pub struct Health {
    /// Kernels store a [`Fault`] in its first four bytes, and a [`Report`] after its first word.
    fault_word: ze::HostMemory,
    sticky: OnceLock<Error>,
}

impl Health {
    pub fn new(device: &ze::Device) -> Result<Self> {
        Ok(Self {
            fault_word: ze::HostMemory::new(device, size_of::<[u64; 1 + Report::WORDS]>())?,
            sticky: OnceLock::new(),
        })
    }

    pub fn fault_word_address(&self) -> u64 {
        self.fault_word.address()
    }

    pub fn report_address(&self) -> u64 {
        self.fault_word.address() + size_of::<u64>() as u64
    }

    pub fn check(&self) -> Result {
        self.sticky.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes every later call fail, with the first error that was given here.
    pub fn poison(&self, error: Error) -> Error {
        self.sticky.get_or_init(|| error).clone()
    }

    /// What a kernel has reported, if anything.
    pub fn fault(&self) -> Option<Error> {
        let word = self.fault_word.load(0) as u32;
        let (code, cause) = match Fault::from_word(word) {
            None if word == 0 => return None,
            // The assertion has printed its own message.
            Some(Fault::Assert) => return Some(CUresult::CUDA_ERROR_ASSERT.into()),
            Some(Fault::Trap) => (CUresult::CUDA_ERROR_LAUNCH_FAILED, "executed a trap"),
            Some(Fault::InvalidTarget) => (CUresult::CUDA_ERROR_INVALID_PC, "jumped to an invalid target"),
            Some(Fault::StackOverflow) => {
                (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "overflowed its stack (raise CU_LIMIT_STACK_SIZE)")
            }
            Some(Fault::StrayAccess) => match self.explain_stray_access() {
                None => (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "made a stray access"),
                explained => return explained,
            },
            Some(Fault::OutsideSurface) => (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "went outside a surface"),
            None => (CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "wrote outside its memory"),
        };
        let advice = "set CUDA_LAUNCH_BLOCKING=1 to find which, and reset the context to go on";
        Some(Error::new(code).because(format_args!("a kernel {cause}; {advice}")))
    }

    fn explain_stray_access(&self) -> Option<Error> {
        let report = Report::from_words(std::array::from_fn(|index| self.fault_word.load(1 + index)))?;
        super::compile::on_large_stack(|| super::check::explain(report)).ok()?
    }
}
