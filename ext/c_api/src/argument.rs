//! How a trace shows the arguments of a call, and what the call stored through them.

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::fmt::Debug;
use std::fs::File;
use std::os::unix::fs::FileExt;

use cuda_sys::driver::*;

const LONGEST_TEXT: usize = 4096;

/// A parameter of a C function.
pub trait Argument: Any + Debug {}

impl<T: Any + Debug> Argument for T {}

/// The argument's value, or the text that it points to.
pub fn shown(argument: &dyn Argument) -> String {
    let text = (argument as &dyn Any).downcast_ref::<*const c_char>().and_then(|text| {
        let bytes = peek(text.addr(), LONGEST_TEXT)?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
    });
    text.unwrap_or_else(|| format!("{argument:?}"))
}

/// The number or handle that the argument points to, if the function may have stored one there.
pub fn stored(argument: &dyn Argument) -> Option<String> {
    macro_rules! try_types {
        ($($($pointee:ty),* => $value:ty, $format:literal;)*) => {$($(
            if let Some(pointer) = (argument as &dyn Any).downcast_ref::<*mut $pointee>() {
                let bytes = peek(pointer.addr(), size_of::<$value>())?;
                return Some(format!($format, <$value>::from_ne_bytes(bytes.try_into().ok()?)));
            }
        )*)*};
    }
    try_types! {
        i32 => i32, "{}";
        u32 => u32, "{}";
        usize => usize, "{}";
        f32 => f32, "{}";
        u64 => u64, "{}";
        *mut c_void, CUcontext, CUstream, CUevent, CUmodule, CUlibrary, CUfunction, CUkernel, CUarray,
        CUmemoryPool, CUgraph, CUgraphNode, CUgraphExec => usize, "{:#x}";
    }
    None
}

/// Reads through the kernel, since a pointer that the function did not follow may lead nowhere.
fn peek(address: usize, most: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; most];
    let count = File::open("/proc/self/mem").ok()?.read_at(&mut bytes, address as u64).ok()?;
    bytes.truncate(count);
    Some(bytes)
}
