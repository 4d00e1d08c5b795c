//! The types of CUDA's driver and runtime APIs.
