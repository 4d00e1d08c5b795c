//! cuBLAS, NVML and nvidia-smi, and the libraries that we do not replace.

mod kernels;
mod loading;
mod programs;
mod smi;

fn main() -> std::process::ExitCode {
    zluda_tests::main([programs::cases(), kernels::cases(), loading::cases(), smi::cases()].concat())
}
