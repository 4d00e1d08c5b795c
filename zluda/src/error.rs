//! A CUDA status code, and the line that explains it to the user.

use std::fmt::Display;
use std::sync::Arc;

use cuda_sys::driver::CUresult;
use level_zero_sys::ze_result_t;

use crate::runtime::log;
use crate::ze;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: CUresult,
    /// Absent where programs provoke the error on purpose, as when they probe for a symbol.
    pub message: Option<Arc<str>>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub const DEINITIALIZED: Self = Self::new(CUresult::CUDA_ERROR_DEINITIALIZED);
    pub const INVALID_CONTEXT: Self = Self::new(CUresult::CUDA_ERROR_INVALID_CONTEXT);
    pub const INVALID_DEVICE: Self = Self::new(CUresult::CUDA_ERROR_INVALID_DEVICE);
    pub const INVALID_HANDLE: Self = Self::new(CUresult::CUDA_ERROR_INVALID_HANDLE);
    pub const INVALID_IMAGE: Self = Self::new(CUresult::CUDA_ERROR_INVALID_IMAGE);
    pub const INVALID_PTX: Self = Self::new(CUresult::CUDA_ERROR_INVALID_PTX);
    pub const INVALID_VALUE: Self = Self::new(CUresult::CUDA_ERROR_INVALID_VALUE);
    pub const NOT_FOUND: Self = Self::new(CUresult::CUDA_ERROR_NOT_FOUND);
    pub const NOT_INITIALIZED: Self = Self::new(CUresult::CUDA_ERROR_NOT_INITIALIZED);
    pub const NOT_READY: Self = Self::new(CUresult::CUDA_ERROR_NOT_READY);
    pub const NOT_SUPPORTED: Self = Self::new(CUresult::CUDA_ERROR_NOT_SUPPORTED);
    pub const OUT_OF_MEMORY: Self = Self::new(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    pub const OUT_OF_RESOURCES: Self = Self::new(CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    pub const UNKNOWN: Self = Self::new(CUresult::CUDA_ERROR_UNKNOWN);

    pub const fn new(code: CUresult) -> Self {
        Self { code, message: None }
    }

    /// Adds the cause and the remedy, which are made to fit one line.
    #[cold]
    pub fn because(self, message: impl Display) -> Self {
        let line = message.to_string().replace(char::is_control, " ");
        Self { code: self.code, message: Some(line.into()) }
    }

    /// Takes a call's failure for what `explain` says, unless memory has run out or the device is lost.
    pub fn of_refusal(error: ze::Error, explain: impl FnOnce(ze::Error) -> Self) -> Self {
        let general = Self::from(error);
        let is_refusal = general.code == Self::UNKNOWN.code
            || error.result == ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
        if is_refusal { explain(error) } else { general }
    }

    /// Logs the message, and prints it unless it has been printed before.
    pub fn report(&self, function: &str) {
        if let Some(message) = &self.message {
            log::add(function, message);
            c_api::report_once(function, message);
        }
    }
}

/// Fails with `CUDA_ERROR_INVALID_VALUE` and the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::Error::INVALID_VALUE.because(format_args!($($message)+)));
        }
    };
}
pub(crate) use require;

impl From<CUresult> for Error {
    fn from(code: CUresult) -> Self {
        Self::new(code)
    }
}

impl From<ze::Error> for Error {
    fn from(error: ze::Error) -> Self {
        match error.result {
            ze_result_t::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
            | ze_result_t::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
            | ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_SIZE => Self::OUT_OF_MEMORY,
            ze_result_t::ZE_RESULT_ERROR_DEVICE_LOST | ze_result_t::ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
                Self::new(CUresult::CUDA_ERROR_LAUNCH_FAILED).because(format_args!(
                    "the device was lost ({error}); look for a kernel that runs too long or uses a bad pointer"
                ))
            }
            _ => Self::UNKNOWN
                .because(format_args!("the device's driver refused a call ({error}); please report this as a bug")),
        }
    }
}

impl From<ptx::Error> for Error {
    fn from(error: ptx::Error) -> Self {
        let (code, advice) = match error.kind() {
            ptx::ErrorKind::Invalid => (Self::INVALID_PTX, "correct the PTX"),
            ptx::ErrorKind::Unsupported => (Self::NOT_SUPPORTED, "build the kernel without it"),
            ptx::ErrorKind::Limit => (Self::OUT_OF_RESOURCES, "make the kernel smaller"),
            ptx::ErrorKind::Internal => (Self::UNKNOWN, "please report this as a bug"),
        };
        code.because(format_args!("{error}; {advice}"))
    }
}
