//! A compiler from NVIDIA's PTX to SPIR-V.

#![forbid(unsafe_code)]

pub mod abi;
