//! The programs of `tests/programs/reliability/faults.cu`, which reach the driver through libcudart.

use std::mem::ManuallyDrop;

use cuda_sys::driver::CUresult;
use libloading::Library;
use zluda_tests::product::nvcc;
use zluda_tests::{environment, or_skip};

use super::programs::{Outcome, checked};

pub fn launch() -> Outcome {
    run("launch")
}

pub fn graph() -> Outcome {
    run("graph")
}

/// The program is loaded afresh, so that its kernels are registered and built again.
fn run(name: &str) -> Outcome {
    let file =
        nvcc("reliability", "-arch=sm_80 -cudart shared -shared -Xcompiler -fPIC,-fno-gnu-unique faults.cu");
    // SAFETY: both libraries are ours, and the function has this type. The errors in question have the same
    // numbers in both APIs.
    unsafe {
        let _runtime =
            ManuallyDrop::new(Library::new(or_skip(environment::libraries()).join("libcudart.so.12")));
        checked(Library::new(file).unwrap().get::<extern "C" fn() -> CUresult>(name).unwrap()())
    }
}
