//! A Level Zero driver that runs kernels on Intel's OpenCL CPU runtime. See `docs/cpu-device.md`.
//!
//! `api` holds the C entry points, and `opencl` wraps the runtime, which only compiles and runs
//! kernels. Memory (`memory`), and ordering and events (`execution`), are the driver's own.

mod api;
mod context;
mod device;
mod error;
mod execution;
mod kernel;
mod memory;
mod module;
mod opencl;
mod process;
mod spirv;
