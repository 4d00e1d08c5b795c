//! Runs a kernel on each device, in a process of its own.

use std::ffi::CStr;
use std::process::ExitCode;
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use cuda_sys::driver::CUresult;

use crate::driver::{self, call};

pub const NAME: &str = "zluda-probe";
const THREADS: u32 = 64;
const KERNEL: &CStr = c".version 8.0 .target sm_80 .address_size 64
    .entry count(.param .u64 total) {
        .reg .u64 address;
        ld.param.u64 address, [total];
        red.global.add.u32 [address], 1;
    }";

/// What libcuda said of one kind of device.
pub struct Outcome {
    pub works: bool,
    pub lines: Vec<String>,
}

/// `kind` is a value of `ZLUDA_DEVICE`.
pub fn outcome(kind: &str) -> Result<Outcome> {
    let mut probe = driver::process(NAME)?;
    probe.env("ZLUDA_DEVICE", kind).env("ZLUDA_LOG", "device").env("ZLUDA_CACHE_SIZE", "0");
    let output = probe.output().context("cannot start a process to try the device in")?;
    let mut lines: Vec<_> = (String::from_utf8_lossy(&output.stderr).lines())
        .map(|line| line.trim_start_matches("zluda: ").trim_start_matches("cuInit: ").into())
        .collect();
    if output.status.code().is_none() {
        lines.push(format!("its driver ended the process with {}", output.status));
    }
    Ok(Outcome { works: output.status.success(), lines })
}

/// The process that [`outcome`] starts.
pub fn run() -> Result<ExitCode> {
    let cuda = driver::open()?;
    // SAFETY: each call gets what the driver API asks for.
    unsafe {
        if cuda.cuInit(0) != CUresult::CUDA_SUCCESS {
            // libcuda has said why.
            return Ok(ExitCode::FAILURE);
        }
        let mut devices = 0;
        call!(cuda.cuDeviceGetCount(&mut devices));
        for device in 0..devices {
            let (mut context, mut module, mut kernel) = (null_mut(), null_mut(), null_mut());
            let (mut total, mut counted) = (0, 0_u32);
            call!(cuda.cuCtxCreate_v2(&mut context, 0, device));
            call!(cuda.cuModuleLoadData(&mut module, KERNEL.as_ptr().cast()));
            call!(cuda.cuModuleGetFunction(&mut kernel, module, c"count".as_ptr()));
            call!(cuda.cuMemAlloc_v2(&mut total, size_of::<u32>()));
            call!(cuda.cuMemsetD32_v2(total, 0, 1));
            let mut parameter = (&raw mut total).cast();
            call!(cuda.cuLaunchKernel(
                kernel,
                1,
                1,
                1,
                THREADS,
                1,
                1,
                0,
                null_mut(),
                &mut parameter,
                null_mut()
            ));
            call!(cuda.cuMemcpyDtoH_v2((&raw mut counted).cast(), total, size_of::<u32>()));
            ensure!(counted == THREADS, "on device {device}, {THREADS} threads counted to {counted}");
        }
    }
    Ok(ExitCode::SUCCESS)
}
