//! Status codes, and the line that explains one.

use std::fmt::Display;

use cuda_sys::driver::CUresult;

use crate::sys::cublasStatus_t as Status;

pub struct Error {
    pub status: Status,
    /// Absent where the driver has given the cause.
    message: Option<String>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: Some(message.to_string()) }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Status::CUBLAS_STATUS_INVALID_VALUE, message)
    }

    pub fn unsupported(message: impl Display) -> Self {
        Self::new(Status::CUBLAS_STATUS_NOT_SUPPORTED, message)
    }
}

/// Fails with `CUBLAS_STATUS_INVALID_VALUE` and the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::Error::invalid(format_args!($($message)+)));
        }
    };
}

/// Calls a function of the driver API and turns its status into a `Result`. With `|out|` in front, it
/// gives what the function writes there.
///
/// A pointer argument must be to a local, or one that the program gave us for the same purpose.
macro_rules! driver {
    (|$out:ident| $($call:tt)+) => {{
        let mut value = Default::default();
        let $out = &raw mut value;
        driver!($($call)+).map(|()| value)
    }};
    ($function:ident $arguments:tt) => {
        // SAFETY: the driver looks handles up, and the pointers are as this macro demands.
        $crate::error::translate(unsafe { cuda_sys::driver::linked::$function $arguments })
    };
}

pub fn translate(result: CUresult) -> Result {
    let status = match result {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Status::CUBLAS_STATUS_ALLOC_FAILED,
        CUresult::CUDA_ERROR_NO_DEVICE
        | CUresult::CUDA_ERROR_NOT_INITIALIZED
        | CUresult::CUDA_ERROR_DEINITIALIZED => Status::CUBLAS_STATUS_NOT_INITIALIZED,
        _ => Status::CUBLAS_STATUS_EXECUTION_FAILED,
    };
    Err(Error { status, message: None })
}

pub struct Blas;

impl c_api::Library for Blas {
    type Status = Status;
    type Error = Error;

    const SUCCESS: Status = Status::CUBLAS_STATUS_SUCCESS;
    const NOT_SUPPORTED: Status = Status::CUBLAS_STATUS_NOT_SUPPORTED;
    const PANICKED: Status = Status::CUBLAS_STATUS_INTERNAL_ERROR;

    fn failed(function: &'static str, error: Error) -> Status {
        if let Some(message) = &error.message {
            c_api::report_once(function, message);
        }
        error.status
    }
}
