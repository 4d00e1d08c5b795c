//! What the cases share.

use std::ffi::c_void;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Sender};

use cuda_sys::driver::*;

use crate::cuda::{Buffer, Kernel, Module, context};
use crate::{environment, get, ok, or_skip, process};

pub const KERNELS: &str = include_str!("../../programs/driver/kernels.ptx");
pub const OUTPUT: &str = include_str!("../../programs/driver/output.ptx");
pub const VARIANTS: &str = include_str!("../../programs/driver/variants.ptx");
pub const HEADER: &str = ".version 8.1\n.target sm_80\n.address_size 64\n";

pub fn kernel(name: &str) -> Kernel {
    Module::load(KERNELS).kernel(name)
}

/// Asserts that `affine` computes what it should.
#[track_caller]
pub fn assert_runs(affine: Kernel) {
    let values = Buffer::from_slice(&[1u32, 2, 3, 4]);
    affine.run(2, 2, &[&values, &10u32, &5u32]);
    assert_eq!(values.to_vec(), [15, 25, 35, 45]);
}

pub fn blocking_stream() -> CUstream {
    context();
    get!(|stream| cuStreamCreate(stream, 0))
}

pub fn non_blocking_stream() -> CUstream {
    context();
    get!(|stream| cuStreamCreate(stream, CUstream_flags::CU_STREAM_NON_BLOCKING.0))
}

pub fn event() -> CUevent {
    context();
    get!(|event| cuEventCreate(event, 0))
}

/// Zeroed pinned memory that lives as long as the context.
pub fn pinned(len: usize) -> &'static mut [u32] {
    context();
    let start = get!(|start| cuMemHostAlloc(start, len * 4, CU_MEMHOSTALLOC_DEVICEMAP));
    // SAFETY: the allocation has this size, and is initialised before it is read.
    unsafe {
        start.write_bytes(0, len * 4);
        std::slice::from_raw_parts_mut(start.cast(), len)
    }
}

pub fn address<T>(items: &[T]) -> CUdeviceptr {
    items.as_ptr() as CUdeviceptr
}

#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "the driver looks handles up")]
pub fn host_function(stream: CUstream, function: impl FnOnce() + Send + 'static) {
    type Boxed = Box<dyn FnOnce()>;
    unsafe extern "C" fn call(data: *mut c_void) {
        // SAFETY: the data is the box made below, and the driver calls this once.
        (unsafe { Box::from_raw(data.cast::<Boxed>()) })();
    }
    let data = Box::into_raw(Box::new(Box::new(function) as Boxed));
    ok!(cuLaunchHostFunc(stream, Some(call), data.cast()));
}

/// Holds a stream up until it is dropped, which lets a case see an order without timing anything.
pub struct Gate {
    _open_when_dropped: Sender<()>,
}

pub fn gate(stream: CUstream) -> Gate {
    let (sender, receiver) = mpsc::channel();
    host_function(stream, move || receiver.recv().unwrap_or_default());
    Gate { _open_when_dropped: sender }
}

/// Runs one of the toolkit's programs on PTX, and returns the file that it writes.
pub fn toolkit_output(program: &str, arguments: &[&str], ptx: &str) -> Vec<u8> {
    let program = or_skip(environment::toolkit()).join("bin").join(program);
    let folder = tempfile::tempdir().unwrap();
    // nvcc drops a `.version` that is on the very first line.
    std::fs::write(folder.path().join("in.ptx"), format!("\n{ptx}")).unwrap();
    process::run(Command::new(program).current_dir(&folder).args(arguments), process::TIME_LIMIT)
        .assert_success();
    std::fs::read(folder.path().join("out")).unwrap()
}

pub fn fatbin(code: &str, ptx: &str) -> Vec<u8> {
    toolkit_output("nvcc", &["-fatbin", "-arch=compute_80", "-code", code, "in.ptx", "-o", "out"], ptx)
}

/// [`KERNELS`] in a file.
pub fn kernels_file() -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, KERNELS).unwrap();
    file
}

pub fn c_path(path: &Path) -> std::ffi::CString {
    crate::cuda::c_string(path.to_str().unwrap())
}
