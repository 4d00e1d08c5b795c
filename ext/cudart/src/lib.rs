//! `libcudart.so.12`: the CUDA runtime API, written on the public driver API.
//!
//! Contexts, memory and sticky errors live in libcuda. This library keeps only what the program
//! registered (`registry`), its hold on each primary context (`context`), and a little state for each
//! thread. No thread-local has a destructor, so every function works while a thread or the process exits.
//!
//! What depends on the runtime's major version comes in through `cuda_sys::runtime`.

#[macro_use]
mod driver;

mod api;
mod context;
mod error;
mod registry;

c_api::library!(crate::error::Runtime, cuda_sys::runtime, cuda_sys::runtime_functions);
