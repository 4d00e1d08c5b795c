//! NVRTC, clang and rustc make PTX from the programs in `programs/producers`, and it gives the right results.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs;
use std::process::{Command, ExitCode};
use std::ptr::{null, null_mut};

use zluda_tests::cuda::{Buffer, Module, assert_status, c_string};
use zluda_tests::product::output;
use zluda_tests::{Case, cu, environment, or_skip};

fn main() -> ExitCode {
    let cuda = |name: &str, produce: fn(&str) -> String, flags: &'static str| {
        Case::new(name, move || check_cuda(Module::load(&produce(flags))))
            .prints("thread 3 1.75 -1099511627776\n")
    };
    let rust = |name: &str, flags: &'static str| {
        Case::new(name, move || check_rust(Module::load(&rustc(flags)))).reports(&["trap"])
    };
    zluda_tests::main([
        cuda("nvrtc::for_its_default_target", nvrtc, "--device-int128"),
        cuda("nvrtc::for_debugging", nvrtc, "--device-int128 -arch=compute_86 -G"),
        Case::new("nvrtc::loops", check_loops),
        Case::new("nvrtc::loops_on_an_emulated_gpu", check_loops).env("ZE_CPU_EMULATE", "gpu"),
        cuda("clang::unoptimised", clang, "--cuda-gpu-arch=sm_52 -O0 -g"),
        cuda("clang::optimised", clang, "--cuda-gpu-arch=sm_86 -O2"),
        rust("rustc::unoptimised", "-Copt-level=0"),
        rust("rustc::optimised", "-Copt-level=3 -Ctarget-cpu=sm_86"),
    ])
}

fn nvrtc(flags: &str) -> String {
    nvrtc_of("producers/kernels.cu", flags)
}

fn nvrtc_of(file: &str, flags: &str) -> String {
    type Program = *mut c_void;
    type Text = *const c_char;
    type Create = unsafe extern "C" fn(&mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int;
    type Compile = unsafe extern "C" fn(Program, c_int, *const Text) -> c_int;
    type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;

    let source = fs::read_to_string(environment::program(file)).expect("the program");
    let (source, flags) = (c_string(&source), flags.split(' ').map(c_string).collect::<Vec<_>>());
    let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
    // SAFETY: the library is NVRTC, the types are those of its manual, and a buffer has the size that it asks for.
    let compile = || unsafe {
        let library = libloading::Library::new(or_skip(environment::nvrtc()))?;
        let (create, mut program) = (library.get::<Create>("nvrtcCreateProgram")?, null_mut());
        assert_eq!(create(&mut program, source.as_ptr(), null(), 0, null(), null()), 0);
        let status =
            library.get::<Compile>("nvrtcCompileProgram")?(program, flags.len() as c_int, flags.as_ptr());
        let (getter, mut size) = (if status == 0 { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" }, 0);
        assert_eq!(library.get::<Get<usize>>(format!("{getter}Size"))?(program, &mut size), 0);
        let mut text = vec![0; size];
        assert_eq!(library.get::<Get<u8>>(getter)?(program, text.as_mut_ptr()), 0);
        let text = CStr::from_bytes_until_nul(&text)?.to_str()?;
        anyhow::ensure!(status == 0, "{text}");
        Ok(text.to_owned())
    };
    compile().expect("PTX from NVRTC")
}

fn clang(flags: &str) -> String {
    // The variable says that the tools are on `PATH`.
    or_skip(environment::toolkit());
    let mut clang = Command::new("clang");
    clang.args(["--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-feature=+ptx78", "-S", "-o-"]);
    output(clang.args(flags.split(' ')).arg(environment::program("producers/kernels.cu")))
}

fn rustc(flags: &str) -> String {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut rustc = Command::new("rustc");
    rustc.env("RUSTC_BOOTSTRAP", "1").arg("--out-dir").arg(folder.path());
    rustc.args(["--target=nvptx64-nvidia-cuda", "--edition=2024", "--crate-type=lib", "--emit=asm"]);
    // The checks would call into `core`.
    rustc.arg("-Cdebug-assertions=off");
    output(rustc.args(flags.split(' ')).arg(environment::program("producers/kernels.rs")));
    fs::read_to_string(folder.path().join("kernels.s")).expect("PTX from rustc")
}

fn check_cuda(module: Module) {
    let values: Vec<i16> = (0..1000_i16).map(|index| index.wrapping_mul(7919)).collect();
    let total = Buffer::<i32>::zeroed(1);
    module.kernel("sum").run(3, 96, &[&Buffer::from_slice(&values), &1000, &total]);
    assert_eq!(total.to_vec(), [values.into_iter().map(i32::from).sum()]);

    let steps = [1_i8, -2, 3, -128];
    let line = [&0.25_f64.to_le_bytes()[..], &1.5_f32.to_le_bytes(), bytemuck::bytes_of(&steps)].concat();
    let out = Buffer::<f64>::zeroed(50);
    module.kernel("language").run(1, 50, &[&<[u8; 16]>::try_from(line).expect("a `Line`"), &out]);
    let expected = (0..50_usize).map(|t| match t % 5 {
        0 => 0.25 * t as f64 + 1.5 + f64::from(steps[t % 4]),
        1 => (0..t % 11).fold((0.0, 1.0), |(a, b), _| (b, a + b)).0,
        2 if t % 2 == 0 => (t as i64 * 100_000 / -3) as f64,
        2 => (t * 100_000).pow(2) as f64,
        3 => [2.0, 3.0, 5.0, 7.0, 251.0][t / 5 % 5],
        _ => (((usize::MAX / t) as u128 * (t * t + 1) as u128) >> 64) as f64,
    });
    assert_eq!(out.to_vec(), expected.collect::<Vec<_>>());

    module.kernel("greet").run(1, 8, &[&7]);
}

fn check_loops() {
    const STEP: u32 = 3;
    /// The words that thread `t` reads, given `n`. Word `i` is `i * i`.
    type Indices = fn(u32, u32) -> Vec<u32>;
    let loops: [(_, Indices); _] = [
        ("from_zero", |t, n| (t..t + n).collect()),
        ("column", |t, n| (0..n).map(|i| i * STEP + t).collect()),
        ("by_a_constant", |t, n| (t..n).step_by(2).collect()),
        ("by_an_argument", |t, n| (t..n).step_by(STEP as usize).collect()),
        ("unsigned_counter", |t, n| (t..n).collect()),
        ("wide_counter", |t, n| (t..n).collect()),
        ("inclusive", |t, n| (t..=t + 2 * n).collect()),
        ("downwards", |t, n| (t..n).rev().collect()),
        ("conditional", |t, n| (0..n).filter(|i| (i + t) % 2 == 1).collect()),
        ("nested", |t, n| (t..t + STEP * n).collect()),
    ];
    let text = nvrtc_of("producers/loops.cu", "-arch=compute_80");
    let program = ptx::Program::link(vec![ptx::Source::new("loops.ptx", &text)]).expect("valid PTX");
    let (module, out) = (Module::load(&text), Buffer::<u32>::zeroed(32));
    let words = Buffer::from_slice(&Vec::from_iter((0..256_u32).map(|i| i * i)));
    for (name, indices) in loops {
        let mut stages = Vec::new();
        let kernel = program.kernel(name).expect("the kernel");
        let options = ptx::abi::Options { bounded_indices: true, ..Default::default() };
        ptx::compile_traced(&program, kernel, &options, |stage| stages.push(stage)).expect("a translation");
        assert!(
            stages.windows(2).any(|it| it[1].pass == "roll" && it[0].ir != it[1].ir),
            "{name} stays unrolled"
        );
        for n in (0..14).chain([45]) {
            module.kernel(name).run(1, 32, &[&words, &n, &STEP, &out]);
            let stirred =
                |t| indices(t, n).into_iter().fold(1_u32, |sum, i| sum.wrapping_mul(3).wrapping_add(i * i));
            assert_eq!(out.to_vec(), Vec::from_iter((0..32).map(stirred)), "{name} up to {n}");
        }
    }
}

fn check_rust(module: Module) {
    let (factor, small, limit) = (0x1_0000_0003_u64, -5_i8, 0x8000_0000_u64);
    let settings = [factor, u64::from(small.cast_unsigned()) | limit << 32];
    let values = Buffer::from_slice(&Vec::from_iter(100..133_u64));
    module.kernel("steps").run(1, 32, &[&settings, &values]);
    let expected = (100..133).map(|value| match value - 100 {
        0 | 5 | 32 => value,
        1..=9 => value * factor + 1,
        _ => (value + limit).wrapping_add_signed(small.into()),
    });
    assert_eq!(values.to_vec(), expected.collect::<Vec<_>>());

    // The last thread panics.
    module.kernel("steps").launch(1, 33, &[&settings, &values]);
    assert_status(cu!(cuCtxSynchronize()), "CUDA_ERROR_LAUNCH_FAILED", "a panic");
}
