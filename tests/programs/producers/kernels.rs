//! Does without `core`, which is not installed for this target, and declares the little that it needs of it.
#![feature(no_core, auto_traits, lang_items, abi_ptx, intrinsics, link_llvm_intrinsics)]
#![allow(internal_features)]
#![no_core]

#[lang = "pointee_sized"]
trait PointeeSized {}
#[lang = "meta_sized"]
trait MetaSized: PointeeSized {}
#[lang = "sized"]
trait Sized: MetaSized {}
#[lang = "freeze"]
unsafe auto trait Freeze {}
#[lang = "copy"]
trait Copy {}
impl Copy for u8 {}
impl Copy for u32 {}
impl Copy for u64 {}
impl Copy for usize {}
impl Copy for *mut u64 {}

#[rustc_intrinsic]
fn wrapping_add<T: Copy>(a: T, b: T) -> T;
#[rustc_intrinsic]
fn wrapping_mul<T: Copy>(a: T, b: T) -> T;
#[rustc_intrinsic]
unsafe fn offset<P, D>(pointer: P, count: D) -> P;
#[rustc_intrinsic]
fn abort() -> !;

unsafe extern "C" {
    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    safe fn thread_index() -> u32;
}

#[repr(C)]
pub struct Settings {
    factor: u64,
    small: u8,
    limit: u32,
}

enum Step {
    Scale(u64),
    Add { small: u8, large: u32 },
    Keep,
}

#[inline(never)]
fn choose(settings: &Settings, thread: u32) -> Step {
    match thread {
        0 | 5 => Step::Keep,
        1..=9 => Step::Scale(settings.factor),
        10..=31 => Step::Add { small: settings.small, large: settings.limit },
        _ => panic(),
    }
}

#[inline(never)]
fn apply(step: Step, value: u64) -> (u64, u8) {
    match step {
        Step::Scale(factor) => (wrapping_mul(value, factor), 1),
        Step::Add { small, large } => (wrapping_add(value, large as u64), small),
        Step::Keep => (value, 0),
    }
}

#[inline(never)]
fn panic() -> ! {
    abort()
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn steps(settings: Settings, values: *mut u64) {
    let thread = thread_index();
    unsafe {
        let own = offset(values, thread as usize);
        let (value, extra) = apply(choose(&settings, thread), *own);
        *own = wrapping_add(value, extra as i8 as u64);
    }
}
