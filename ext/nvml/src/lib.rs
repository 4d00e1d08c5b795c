//! `libnvidia-ml.so.1`: what installers and monitors ask about the driver and its devices.
//!
//! Programs use NVML because it does not start CUDA: they may fork or set `CUDA_VISIBLE_DEVICES` afterwards.
//! So the [`inventory`] is taken in another process, by our `nvidia-smi`.

mod device;
pub mod inventory;
mod memory;
mod sys;
mod system;

c_api::library!(crate::system::Management, crate::sys, crate::management_functions);
