//! `libcudart.so.12` and `libcudart.so.13`: the CUDA runtime API, written on the public driver API.
//!
//! Contexts, memory and sticky errors live in libcuda. This library keeps only what the program
//! registered (`registry`), its hold on each primary context (`context`), and a little state for each
//! thread. No thread-local has a destructor, so every function works while a thread or the process exits.
//!
//! Both libraries hold all of this code, under CUDA 12's names. Where CUDA 13 gave a name another signature,
//! its script in `exports/` points the symbol at the `_v2` or `_v13` function that has it.

#[macro_use]
mod driver;

mod api;
mod context;
mod error;
mod registry;

c_api::library!(crate::error::Runtime, cuda_sys::runtime, cuda_sys::runtime_functions);
