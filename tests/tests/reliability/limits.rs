//! Input past each limit of `docs/reliability.md` is refused, by a process that has little memory and time.

use cuda_sys::driver::*;
use zluda_tests::Case;
use zluda_tests::cuda::Module;

use crate::support::{HEADER, affine, assert_runs, cap, own_status};

/// Beyond what the process has once a kernel has run, and of which a compiler's stack takes a quarter.
const MORE_BYTES: u64 = 1 << 30;
/// Of the processor, so that a busy machine makes no difference.
const SECONDS: u64 = 30;

type Refusal = (&'static str, fn() -> Vec<u8>, CUresult, &'static [&'static str]);

pub fn cases() -> Vec<Case> {
    use CUresult as Status;
    let (image, ptx) = (Status::CUDA_ERROR_INVALID_IMAGE, Status::CUDA_ERROR_INVALID_PTX);
    let resources = Status::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    let refusals: [Refusal; _] = [
        ("image", || fatbin_header(1 << 40), image, &["claims…the limit is 4294967296"]),
        ("expansion", || fatbin(&bomb(PTX, 2 << 30)), image, &["expands to…the limit is 1073741824"]),
        (
            "expansion_of_cubins",
            || fatbin(&bomb(CUBIN, 1 << 30).repeat(64)),
            image,
            &["expands to…the limit is"],
        ),
        ("nesting", || kernel(&"{".repeat(1 << 20)), ptx, &["nested more than 64 levels"]),
        ("variable", || module(".global .b8 x[1 << 41];"), ptx, &["more than 1099511627776 bytes"]),
        ("range", || module(".global .b8 x<4000000000>;"), ptx, &["too many names"]),
        ("parameters", || module(".entry k(.param .b8 x[32765]) {}"), resources, &["32764 bytes at most"]),
        ("local_memory", || array(".local"), resources, &["of local memory; the limit is 524288"]),
        ("shared_memory", || array(".shared"), resources, &["of shared memory"]),
        ("loops", nested_loops, resources, &["nest more than 512 deep"]),
        ("inlining", doubling_calls, resources, &["over 4000000 instructions"]),
    ];
    let case = |(name, input, status, reports): Refusal| {
        Case::new(format!("limits::{name}"), move || assert_refused(&input(), status)).reports(reports)
    };
    refusals.map(case).into()
}

fn assert_refused(image: &[u8], wanted: CUresult) {
    let sound = affine();
    assert_runs(sound);
    cap(libc::RLIMIT_AS, (own_status("VmSize") << 10) + MORE_BYTES);
    cap(libc::RLIMIT_CPU, SECONDS);
    let launch = |module: Module| {
        let mut function = std::ptr::null_mut();
        match zluda_tests::cu!(cuModuleGetFunction(&mut function, module.0, c"k".as_ptr())) {
            CUresult::CUDA_SUCCESS => zluda_tests::cuda::Kernel::new(function).try_launch(1, 64, &[]),
            error => error,
        }
    };
    assert_eq!(Module::try_load(image).map_or_else(|(status, _)| status, launch).name(), wanted.name());
    assert_runs(sound);
}

fn module(items: &str) -> Vec<u8> {
    [HEADER, items].concat().into()
}

fn kernel(body: &str) -> Vec<u8> {
    module(&format!(".entry k() {{ {body} }}"))
}

fn array(space: &str) -> Vec<u8> {
    kernel(&format!(
        "{space} .b8 x[1 << 30]; .reg .b64 at; .reg .b32 i;
        mov.u32 i, %tid.x; mov.u64 at, x; mad.wide.u32 at, i, 1, at; st.volatile{space}.b8 [at], i;"
    ))
}

fn nested_loops() -> Vec<u8> {
    let heads: String = (0..1000).map(|level| format!("loop{level}: add.u32 i, i, 1;")).collect();
    let ends: String =
        (0..1000).rev().map(|level| format!("setp.lt.u32 p, i, {level}; @p bra loop{level};")).collect();
    kernel(&format!(".reg .b32 i; .reg .pred p; mov.u32 i, %tid.x; {heads} {ends}"))
}

/// A barrier must be in the kernel itself, and this one would be there 2^40 times.
fn doubling_calls() -> Vec<u8> {
    let functions =
        (0..40).map(|level| format!(".func f{}() {{ call f{level}; call f{level}; }}", level + 1));
    module(&format!(
        ".func f0() {{ bar.sync 0; }} {} .entry k() {{ call f40; }}",
        functions.collect::<String>()
    ))
}

const PTX: u64 = 1;
const CUBIN: u64 = 2;

fn fatbin_header(size: u64) -> Vec<u8> {
    [0x0010_0001_ba55_ed50, size].map(u64::to_le_bytes).concat()
}

fn fatbin(entries: &[u8]) -> Vec<u8> {
    [&fatbin_header(entries.len() as u64), entries].concat()
}

/// An entry that really expands to `size` bytes: a Zstandard frame whose blocks each repeat a space.
fn bomb(kind: u64, size: u64) -> Vec<u8> {
    const BLOCK_BYTES: u64 = 128 << 10;
    const ZSTANDARD: u64 = 0x8000;
    let block = |is_last: bool| {
        (u32::from(b' ') << 24 | (BLOCK_BYTES as u32) << 3 | 2 | u32::from(is_last)).to_le_bytes()
    };
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    frame.extend((0..size / BLOCK_BYTES).rev().flat_map(|left| block(left == 0)));
    let bytes = frame.len() as u64;
    let header = [64 << 32 | kind, bytes, bytes, 80 << 32, 0, ZSTANDARD, 0, size];
    [header.map(u64::to_le_bytes).concat(), frame].concat()
}
