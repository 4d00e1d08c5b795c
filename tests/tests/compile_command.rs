//! `zluda compile`.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::ptr::null_mut;

use level_zero_sys::{ze_structure_type_t as Type, *};
use zluda_tests::process::Outcome;
use zluda_tests::product::{files, nvcc, output, run, zluda};
use zluda_tests::{case, environment, or_skip};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// What the command said, and the name and contents of each file that it wrote. All must be valid SPIR-V.
fn compile(input: &Path, options: &[&str]) -> (Outcome, Vec<String>, Vec<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let outcome = run(zluda().arg("compile").arg(input).arg("--out-dir").arg(folder.path()).args(options));
    let written = files(folder.path()).into_iter().map(|file| {
        output(Command::new("spirv-val").arg(&file));
        (file.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(&file).unwrap())
    });
    let (names, contents) = written.unzip();
    (outcome, names, contents)
}

fn compile_text(text: &str, options: &[&str]) -> (Outcome, Vec<String>, Vec<Vec<u8>>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    compile(file.path(), options)
}

fn kernel(name: &str, body: &str) -> String {
    format!(".visible .entry {name}()\n{{\n{body}\nret;\n}}\n")
}

fn every_kind_of_input() {
    for kind in ["-ptx", "-fatbin", "-cubin -lineinfo", "-c", "-cudart shared"] {
        let (outcome, names, _) = compile(&nvcc("launcher", &format!("-arch=sm_80 {kind} squares.cu")), &[]);
        outcome.assert_success().assert_reports(&[]);
        assert_eq!(names, ["_Z6squarePi.spv"], "{kind}");
    }
}

fn separately_compiled_code_is_linked() {
    let program =
        nvcc("runtime", "-arch=sm_80 -cudart shared -rdc=true separate_kernel.cu separate_function.cu");
    let (outcome, names, _) = compile(&program, &[]);
    outcome.assert_success();
    assert_eq!(names, ["_Z5applyPi.spv"]);
}

fn a_bad_kernel_stops_no_other() {
    let text = [HEADER, &kernel("bad", "invented.b32 %r1;"), &kernel("good", "")].concat();
    let (outcome, names, _) = compile_text(&text, &[]);
    assert_eq!(outcome.status.code(), Some(1));
    assert_eq!(names, ["good.spv"]);
    for part in [":6:1:", "6 | invented.b32 %r1;", "^^^", "kernel bad"] {
        assert!(outcome.stderr.contains(part), "no {part:?} in {outcome}");
    }
}

fn each_kernel_gets_a_file_of_its_own() {
    let long = "k".repeat(5000);
    let kernels = [&format!("{long}a"), &format!("{long}b"), "a$b", "ab"].map(|name| kernel(name, ""));
    let (outcome, names, _) = compile_text(&(HEADER.to_owned() + &kernels.concat()), &[]);
    outcome.assert_success();
    assert_eq!(names.len(), 4, "{names:?}");
    assert!(names.contains(&"ab.spv".to_owned()), "{names:?}");
}

fn the_block_size_reaches_the_kernel() {
    let input = nvcc("launcher", "-arch=sm_80 -ptx squares.cu");
    let [any, short, full] =
        [&[][..], &["--block", "100"], &["--block", "100,1,1"]].map(|block| compile(&input, block).2);
    assert!(short == full && short != any && !short.is_empty());
    for bad in ["0", "1,2,3,4", "x", ""] {
        assert_eq!(compile(&input, &["--block", bad]).0.status.code(), Some(2), "{bad}");
    }
}

fn inputs_without_ptx_are_explained() {
    let machine_code = nvcc("launcher", "-gencode arch=compute_80,code=sm_80 -cudart shared squares.cu");
    let suite = std::env::current_exe().unwrap();
    for (input, cause) in
        [(&*machine_code, "no PTX"), (&suite, "no CUDA code"), (Path::new("absent"), "cannot read")]
    {
        let (outcome, names, _) = compile(input, &[]);
        assert!(
            outcome.status.code() == Some(1) && outcome.stderr.contains(cause) && names.is_empty(),
            "{outcome}"
        );
    }
}

/// Runs one thread of a kernel on the CPU device. Its arguments are pointers to these buffers.
fn run_spirv(spirv: &[u8], buffers: [&mut [u128]; 2]) {
    macro_rules! described {
        ($type:ident, $tag:ident $(, $field:ident: $value:expr)*) => {
            &$type { stype: Type::$tag, $($field: $value,)* ..Default::default() }
        };
    }
    let ok = |result| assert_eq!(result, ze_result_t::ZE_RESULT_SUCCESS);
    let (mut driver, mut device, mut context) = (null_mut(), null_mut(), null_mut());
    let (mut module, mut kernel, mut list) = (null_mut(), null_mut(), null_mut());
    // SAFETY: each call gets what the specification asks for, and this device can use the program's memory.
    unsafe {
        let ze = LevelZero::open(or_skip(environment::libraries()).join("libze_cpu.so")).unwrap();
        ok(ze.zeInit(0));
        ok(ze.zeDriverGet(&mut 1, &mut driver));
        ok(ze.zeDeviceGet(driver, &mut 1, &mut device));
        ok(ze.zeContextCreate(
            driver,
            described!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC),
            &mut context,
        ));
        let code = described!(ze_module_desc_t, ZE_STRUCTURE_TYPE_MODULE_DESC, inputSize: spirv.len(), pInputModule: spirv.as_ptr());
        ok(ze.zeModuleCreate(context, device, code, &mut module, null_mut()));
        let entry =
            described!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: c"ptx_kernel".as_ptr());
        ok(ze.zeKernelCreate(module, entry, &mut kernel));
        for (index, pointer) in (0..).zip(buffers.map(<[u128]>::as_mut_ptr)) {
            ok(ze.zeKernelSetArgumentValue(kernel, index, 8, (&raw const pointer).cast()));
        }
        ok(ze.zeKernelSetGroupSize(kernel, 1, 1, 1));
        let in_order = ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
        let queue =
            described!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, flags: in_order);
        ok(ze.zeCommandListCreateImmediate(context, device, queue, &mut list));
        let grid = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        ok(ze.zeCommandListAppendLaunchKernel(list, kernel, &grid, null_mut(), 0, null_mut()));
        ok(ze.zeCommandListHostSynchronize(list, u64::MAX));
    }
}

fn a_marked_struct_becomes_constants() {
    const LOW: u64 = 0x0706_0504_0302_0100;
    const HIGH: u64 = 0xfe0e_0d0c_0b0a_0908;
    let (input, file) = (environment::program("driver/pointee.ptx"), tempfile::NamedTempFile::new().unwrap());
    let pointee = format!("1={}", file.path().display());
    let fields = ["--kernel", "fields", "--pointee", &pointee];

    fs::write(&file, bytemuck::bytes_of(&[LOW, HIGH])).unwrap();
    let (outcome, names, contents) = compile(&input, &fields);
    outcome.assert_success();
    assert_eq!(names, ["fields.spv"]);
    // Memory holds something else, which shows the loads that are left.
    let mut out = [0; 5];
    run_spirv(&contents[0], [&mut out, &mut [77]]);
    let expected = [-2_i64 as u64, 0x0302, 0x0706_0504, HIGH, LOW, HIGH, HIGH, LOW, 77, 0];
    assert_eq!(bytemuck::cast_slice::<_, u64>(&out), expected);

    let refuses = |options: &[&str], cause: &str| {
        let outcome = compile(&input, options).0;
        assert!(!outcome.status.success() && outcome.stderr.contains(cause), "{outcome}");
    };
    refuses(&fields[2..], "does not mark parameter 1");
    refuses(&[&fields[..], &fields[2..]].concat(), "two values");
    refuses(&["--kernel", "absent"], "has no kernel absent");
    refuses(&["--pointee", "1=absent"], "cannot read absent");
    refuses(&["--pointee", "settings.bin"], "such as 1=settings.bin");
    fs::write(&file, [0; 15]).unwrap();
    refuses(&fields, "at offset 15, but parameter 1 points to 15 bytes");
}

fn main() -> ExitCode {
    zluda_tests::main([
        case!(every_kind_of_input),
        case!(separately_compiled_code_is_linked),
        case!(a_bad_kernel_stops_no_other),
        case!(each_kernel_gets_a_file_of_its_own),
        case!(the_block_size_reaches_the_kernel),
        case!(inputs_without_ptx_are_explained),
        case!(a_marked_struct_becomes_constants),
    ])
}
