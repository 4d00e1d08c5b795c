//! Handles, and what is set on them. The math mode, the atomics mode and the target of processors only permit
//! what we never do, so they are kept and nothing more.

use crate::argument::Argument;
use crate::error::Result;
use crate::handle;
use crate::sys::*;

const WORKSPACE_ALIGNMENT: u64 = 256;

c_api::implement! {
    cublasCreate_v2 => create,
    cublasDestroy_v2 => handle::destroy,
}

routines! {
    cublasGetStream_v2 => |handle, out| out.set(handle.stream),
    cublasSetStream_v2 => |handle, stream| {
        (handle.stream, handle.workspace) = (stream, (0, 0));
        Ok(())
    },
    cublasSetWorkspace_v2 => |handle, memory, size| {
        let address = memory.address();
        require!(address % WORKSPACE_ALIGNMENT == 0, "the workspace is not aligned to {WORKSPACE_ALIGNMENT} bytes");
        handle.workspace = (address, if address == 0 { 0 } else { size });
        Ok(())
    },
    cublasGetPointerMode_v2 => |handle, out| out.set(handle.pointer_mode),
    cublasSetPointerMode_v2 => |handle, mode| {
        require!(mode.0 <= cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE.0, "{} is no pointer mode", mode.0);
        handle.pointer_mode = mode;
        Ok(())
    },
    cublasGetMathMode => |handle, out| out.set(handle.math_mode),
    cublasSetMathMode => |handle, mode| {
        let flags = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION.0
            | cublasMath_t::CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH.0;
        require!(mode.0 & !flags <= cublasMath_t::CUBLAS_FP32_EMULATED_BF16X9_MATH.0, "{} is no math mode", mode.0);
        handle.math_mode = mode;
        Ok(())
    },
    cublasGetAtomicsMode => |handle, out| out.set(handle.atomics_mode),
    cublasSetAtomicsMode => |handle, mode| {
        require!(mode.0 <= cublasAtomicsMode_t::CUBLAS_ATOMICS_ALLOWED.0, "{} is no atomics mode", mode.0);
        handle.atomics_mode = mode;
        Ok(())
    },
    cublasGetSmCountTarget => |handle, out| out.set(handle.processor_target),
    cublasSetSmCountTarget => |handle, count| {
        crate::operand::check_sizes([("the target", count)])?;
        handle.processor_target = count as i32;
        Ok(())
    },
}

unsafe fn create(out: *mut cublasHandle_t) -> Result {
    // SAFETY: the program passes a place for the handle.
    let out = unsafe { out.cast::<std::ffi::c_void>().accept() };
    out.non_null("the place for the handle")?;
    out.set(handle::create()?)
}
