//! The CUDA driver API on Level Zero.
