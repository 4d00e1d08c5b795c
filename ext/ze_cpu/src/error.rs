//! A Level Zero result code with the reason for it.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use level_zero_sys::ze_result_t;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: ze_result_t,
    /// What `zeDriverGetLastErrorDescription` returns.
    pub reason: Cow<'static, str>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub const NOT_READY: Self = Self { code: ze_result_t::ZE_RESULT_NOT_READY, reason: Cow::Borrowed("") };
}

/// An [`Error`] from the name of a code and a formatted reason.
macro_rules! error {
    ($code:ident, $($reason:tt)+) => {
        $crate::error::Error { code: level_zero_sys::ze_result_t::$code, reason: format!($($reason)+).into() }
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// Runs `work`, and turns a panic into an error.
pub fn catching(work: impl FnOnce() -> Result) -> Result {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(error!(ZE_RESULT_ERROR_UNKNOWN, "the CPU device panicked; please report this"))
    })
}
