//! The entry points, a file for each family.

mod gemm;
mod gemv;
mod givens;
mod reduce;
mod settings;
mod transfer;
mod trsm;
mod vectors;
mod version;
