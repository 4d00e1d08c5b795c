//! The runtime API, through the cases in `tests/programs/runtime`.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, ExitCode};

use zluda_tests::product::{case_names, files, launched, nvcc, output, run};
use zluda_tests::{Case, Setup, case, environment, or_skip};

const CASES: &str = "-arch=sm_80 -cudart shared -lcuda main.cpp device.cpp memory.cpp streams.cpp \
                     per_thread.cpp plugin_host.cpp kernels.cu managed.cu textures.cu";

/// The lines that a case must leave on stderr.
fn reports(case: &str) -> &'static [&'static str] {
    match case {
        "unimplemented_functions" => &["cudaIpcGetEventHandle is not implemented"],
        "without_a_device" => &["CUDA_VISIBLE_DEVICES…unset it"],
        "launch_past_the_limits" => &["_Z5countv…2048…at most"],
        "copy_past_the_end" => &["2048…1024"],
        "bad_launches_run_nothing" => &["grid", "grid", "blocks", "shared memory", "is not a kernel"],
        "symbols" => &["past the end", "past the end", "not a device variable", "not a device variable"],
        "allocation" => &["free each allocation once"],
        "copies_in_every_direction" => &["in no device allocation", "null pointer"],
        "runs_and_rectangles_pass_through_arrays" => &["run past an array of 4 rows of 10 bytes"],
        "stream_properties" => &["no live stream"],
        "a_failed_assertion_lasts_until_a_reset" => &["kernels.cu…insist…Assertion `value == 0` failed"],
        _ => &[],
    }
}

fn run_case(name: &str) {
    let mut command = launched(nvcc("runtime", CASES));
    let mut stdout = "passed\n";
    match name {
        "a_library_is_unloaded_and_loaded_again" => {
            let plugin = "-arch=sm_80 -cudart shared -shared -Xcompiler -fPIC,-fno-gnu-unique plugin.cu";
            command.env("PLUGIN", nvcc("runtime", plugin));
        }
        "two_devices" => _ = command.env("ZE_CPU_DEVICES", "2"),
        "without_a_device" => _ = command.env("CUDA_VISIBLE_DEVICES", ""),
        "calls_during_exit" => stdout = "3\n3\npassed\n3\ncudaErrorCudartUnloading\n",
        _ => {}
    }
    assert_eq!(run(command.arg(name)).assert_success().assert_reports(reports(name)).stdout, stdout);
}

fn separately_compiled_code() {
    let program =
        nvcc("runtime", "-arch=sm_80 -cudart shared -rdc=true separate_kernel.cu separate_function.cu");
    assert_eq!(output(&mut launched(program)), "cudaSuccess 42\n");
}

fn warm_launches_allocate_nothing() {
    let program = nvcc("allocations", "-arch=sm_80 -cudart shared -ldl launches.cu");
    let expected = "a new stream allocates: yes\nwarm launches allocate: 0\nsum of a round: 782\n";
    for mode in ["1", "eager"] {
        assert_eq!(output(launched(&program).env("ZLUDA_SPECIALISE", mode)), expected);
    }
}

macro_rules! symbols {
    ([$list:ident] $($name:ident $parameters:tt $(-> $value:ty)? => $work:ident $arguments:tt $lookup:tt)*) => {
        const $list: &[&str] = &[$(stringify!($name)),*];
    };
}
cuda_sys::driver_functions!(symbols, DRIVER);

fn the_libraries_export_only_their_api() {
    let exports = |library: &str| {
        let library = or_skip(environment::libraries()).join(library);
        let table = output(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library));
        let names = table.lines().filter_map(|line| Some(line.rsplit_once(' ')?.1.to_owned()));
        names.filter(|name| !name.starts_with("zludaImplements_")).collect::<BTreeSet<_>>()
    };
    assert_eq!(exports("libcuda.so.1"), DRIVER.iter().map(|name| name.to_string()).collect());
    for soname in ["libcudart.so.12", "libcudart.so.13"] {
        let script = format!("{}/../ext/cudart/exports/{soname}.ld", env!("CARGO_MANIFEST_DIR"));
        let script = fs::read_to_string(script).expect("the library's linker script");
        let names = script.lines().filter_map(|line| line.strip_prefix("    ")?.strip_suffix(';'));
        let versioned = names.map(|name| format!("{name}@@{soname}"));
        assert_eq!(exports(soname), versioned.chain([soname.into()]).collect());
    }
}

fn main() -> ExitCode {
    let mut cases = vec![
        case!(separately_compiled_code),
        case!(warm_launches_allocate_nothing),
        case!(the_libraries_export_only_their_api),
    ];
    for file in files(&environment::program("runtime")) {
        let text = fs::read_to_string(file).expect("a source file");
        for name in case_names(&text) {
            let case = Case::new(name.clone(), move || run_case(&name));
            cases.extend([case.under(Setup::Validated), case.under(Setup::EmulatedGpu), case]);
        }
    }
    zluda_tests::main(cases)
}
