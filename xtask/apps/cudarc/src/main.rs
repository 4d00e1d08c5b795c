//! Compiles a kernel at run time with cudarc, and compares its result with the host's.

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc;

const SOURCE: &str = r#"
extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"#;
const COUNT: u32 = 10_001;
const FACTOR: f32 = 3.0;

fn main() -> Result<(), Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let kernel = context.load_module(nvrtc::compile_ptx(SOURCE)?)?.load_function("saxpy")?;

    let (x, y): (Vec<_>, Vec<_>) = (0..COUNT).map(|index| (index as f32, (index % 7) as f32)).unzip();
    let (device_x, mut device_y) = (stream.clone_htod(&x)?, stream.clone_htod(&y)?);
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&FACTOR).arg(&device_x).arg(&mut device_y).arg(&COUNT);
    // SAFETY: the arguments are the kernel's, and both arrays have `COUNT` elements.
    unsafe { launch.launch(LaunchConfig::for_num_elems(COUNT)) }?;

    let expected: Vec<_> = x.iter().zip(&y).map(|(x, y)| FACTOR * x + y).collect();
    assert!(stream.clone_dtoh(&device_y)? == expected, "the result is wrong");
    println!("A kernel from NVRTC's PTX gives the host's result");
    Ok(())
}
