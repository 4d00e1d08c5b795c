//! The variables that `cargo xtask env` prints, and what happens without them.

use std::env;
use std::path::PathBuf;

/// Why a case cannot run here. With `CI` set, it is a failure.
#[derive(Debug)]
pub struct Skip(pub String);

fn path(variable: &str) -> Result<PathBuf, Skip> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from).ok_or_else(|| Skip(format!("{variable} is not set; run `cargo xtask test`")))
}

/// The root of the staged product.
pub fn stage() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_STAGE")
}

/// The folder of the staged libraries.
pub fn libraries() -> Result<PathBuf, Skip> {
    Ok(stage()?.join("lib/zluda"))
}

/// The root of the CUDA toolkit. Its programs are on `PATH`.
pub fn toolkit() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_CUDA")
}

/// The root of CUDA 13's toolkit, with NVRTC and nvJitLink in its `lib`. It is not on `PATH`.
pub fn toolkit_13() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_CUDA_13")
}

/// NVIDIA's run-time linker, a library.
pub fn nvjitlink() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_NVJITLINK")
}

/// NVIDIA's run-time compiler, a library.
pub fn nvrtc() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_NVRTC")
}

/// The folder with `include` and `lib/stubs` of CUDA 12's cuBLAS.
pub fn cublas() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_CUBLAS")
}

/// The same of CUDA 13's cuBLAS and NVML.
pub fn libraries_13() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_LIBRARIES_13")
}

/// The root of OpenBLAS.
pub fn openblas() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_OPENBLAS")
}

/// Level Zero's loader, with the validation layer beside it.
pub fn loader() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_ZE_LOADER")
}

/// The root of Intel's unpacked GPU driver.
pub fn intel_gpu() -> Result<PathBuf, Skip> {
    path("ZLUDA_TEST_INTEL_GPU")
        .map_err(|Skip(why)| Skip(format!("{why} on Debian, which packages the GPU driver")))
}

/// Another libcuda to run the cases on, such as NVIDIA's, so that it confirms what they expect.
pub fn other_libcuda() -> Option<PathBuf> {
    path("ZLUDA_TEST_LIBCUDA").ok()
}

/// The libcuda under test.
pub fn libcuda() -> Result<PathBuf, Skip> {
    other_libcuda().map_or_else(|| Ok(libraries()?.join("libcuda.so.1")), Ok)
}

/// A file or folder under `tests/programs`.
pub fn program(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "programs", name].iter().collect()
}
