//! The CPU device behind `tests/programs/reliability/interposer.c`, which gives a case each Level Zero call.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::OnceLock;

use level_zero_sys::ze_result_t;
use zluda_tests::product::output;
use zluda_tests::{environment, or_skip};

type Word = usize;
#[rustfmt::skip]
type Real = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> ze_result_t;

pub struct Call {
    pub name: &'static str,
    pub arguments: [Word; 12],
    real: Option<Real>,
}

impl Call {
    pub fn forward(&self) -> ze_result_t {
        let [a, b, c, d, e, f, g, h, i, j, k, l] = self.arguments;
        // SAFETY: these are libcuda's arguments, and a C function ignores further ones.
        let call = |real: Real| unsafe { real(a, b, c, d, e, f, g, h, i, j, k, l) };
        self.real.map_or(ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, call)
    }
}

static HANDLER: OnceLock<fn(&Call) -> ze_result_t> = OnceLock::new();

unsafe extern "C" fn intercept(
    name: *const c_char,
    real: Option<Real>,
    arguments: &[Word; 12],
) -> ze_result_t {
    // SAFETY: the name is a literal of a library that is never closed.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
    HANDLER.wait()(&Call { name, arguments: *arguments, real })
}

/// To be called before libcuda starts.
pub fn install(handler: fn(&Call) -> ze_result_t) {
    HANDLER.set(handler).unwrap();
    let declarations = include_str!("../../../level_zero_sys/src/bindings.rs").split("pub fn ze").skip(1);
    let names = declarations.map(|rest| format!("F(ze{})", rest.split_once('(').unwrap().0));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("libinterposer.so");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).args([&path, &environment::program("reliability/interposer.c")]);
    cc.arg(format!("-DFUNCTIONS={}", names.collect::<String>())).args(["-ldl", "-Wl,--no-as-needed"]);
    output(cc.arg(or_skip(environment::libraries()).join("libze_cpu.so")));
    // SAFETY: the process has one thread, and the symbol is such a pointer. The loader knows a library by its
    // path even once the file is gone.
    unsafe {
        std::env::set_var("ZLUDA_LEVEL_ZERO", &path);
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(&path).unwrap());
        library.get::<*mut *const ()>("intercept").unwrap().write(intercept as *const ());
    }
}
