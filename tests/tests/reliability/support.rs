//! What the cases share.

use std::ffi::CStr;

use zluda_tests::cuda::{Buffer, Kernel, Module};

pub const KERNELS: &str = include_str!("../../programs/driver/kernels.ptx");
pub const HEADER: &str = ".version 8.1\n.target sm_80\n.address_size 64\n";

/// Far smaller than [`KERNELS`], for cases that load it thousands of times.
pub const SMALL: &CStr = c".version 8.1 .target sm_80 .address_size 64
    .global .u32 step = 3;
    .entry add_step(.param .u64 values) {
        .reg .u32 i, value; .reg .u64 at;
        ld.param.u64 at, [values]; mov.u32 i, %tid.x; mad.wide.u32 at, i, 4, at;
        ld.global.u32 value, [step]; red.global.add.u32 [at], value;
    }";

pub fn affine() -> Kernel {
    Module::load(KERNELS).kernel("affine")
}

/// Asserts that `affine` computes what it should.
#[track_caller]
pub fn assert_runs(affine: Kernel) {
    let values = Buffer::from_slice(&[1u32, 2, 3, 4]);
    affine.run(2, 2, &[&values, &10u32, &5u32]);
    assert_eq!(values.to_vec(), [15, 25, 35, 45]);
}

/// Lowers one of the process's limits.
pub fn cap(resource: libc::__rlimit_resource_t, most: u64) {
    // SAFETY: the call only reads the structure.
    assert_eq!(unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) }, 0);
}

/// A figure of `/proc/self/status`, such as `VmRSS`, in the unit that it has there.
pub fn own_status(name: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}
