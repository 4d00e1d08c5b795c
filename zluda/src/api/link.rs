//! Linking.

use std::ffi::{CStr, c_uint, c_void};
use std::sync::Arc;

use cuda_sys::driver::*;
use parking_lot::Mutex;

use super::convert::{self, FromC, Out, look_up, set_optional};
use super::jit;
use crate::error::{Error, Result};
use crate::runtime::handle::{Handle, Kind, Table};
use crate::runtime::image;
use crate::runtime::link::Link;
use crate::runtime::platform;

super::entry_points! {
    cuLinkCreate_v2 | cuLinkCreate => create(count, options, values, out),
    cuLinkAddData_v2 | cuLinkAddData => add_data(state, kind, data, size, name, count, options, values),
    cuLinkAddFile_v2 | cuLinkAddFile => add_file(state, kind, path, count, options, values),
    cuLinkComplete => complete(state, image, size),
    cuLinkDestroy => destroy(state),
}

static STATES: Table<State> = Table::new(Kind::Link);

struct State {
    options: jit::Options,
    link: Mutex<Link>,
}

impl FromC<CUlinkState> for Arc<State> {
    unsafe fn from_c(handle: CUlinkState) -> Result<Self> {
        look_up(&STATES, handle)
    }
}

impl State {
    fn add(&self, kind: CUjitInputType, own: jit::Options, name: &str, bytes: &[u8]) -> Result {
        use CUjitInputType as Input;
        let add = || match kind {
            Input::CU_JIT_INPUT_PTX | Input::CU_JIT_INPUT_CUBIN | Input::CU_JIT_INPUT_FATBINARY => {
                self.link.lock().add(image::from_bytes(name, bytes)?)
            }
            Input::CU_JIT_INPUT_OBJECT => self.link.lock().add(image::from_object(name, bytes)?),
            Input::CU_JIT_INPUT_LIBRARY => self.link.lock().add_library(image::from_library(name, bytes)?),
            Input::CU_JIT_INPUT_NVVM => {
                Err(Error::NOT_SUPPORTED
                    .because("only NVIDIA's compiler reads LTO-IR; link it with nvJitLink"))
            }
            Input(other) => Err(Error::INVALID_VALUE.because(format_args!("{other} is no kind of input"))),
        };
        self.options.run(|| own.run(add))
    }
}

unsafe fn create(
    count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
    out: Out<CUlinkState>,
) -> Result {
    platform::devices()?;
    // SAFETY: the manual has the caller keep the options until it destroys the state.
    let options = unsafe { jit::Options::new(count, options, values) }?;
    out.set_handle(STATES.insert(State { options, link: Mutex::default() })?)
}

#[expect(clippy::too_many_arguments, reason = "CUDA's signature")]
unsafe fn add_data(
    state: Arc<State>,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    name: Option<&CStr>,
    count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result {
    // SAFETY: the caller vouches for the options and the data.
    let (own, bytes) =
        unsafe { (jit::Options::new(count, options, values)?, convert::slice(data.cast(), size)?) };
    let name = name.filter(|name| !name.is_empty()).map_or(image::UNNAMED.into(), CStr::to_string_lossy);
    state.add(kind, own, &name, bytes)
}

unsafe fn add_file(
    state: Arc<State>,
    kind: CUjitInputType,
    path: &CStr,
    count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result {
    // SAFETY: the caller vouches for the options.
    let own = unsafe { jit::Options::new(count, options, values) }?;
    state.add(kind, own, &path.to_string_lossy(), &image::read(path)?)
}

fn complete(state: Arc<State>, image: Out<*mut c_void>, size: Option<Out<usize>>) -> Result {
    let mut link = state.link.lock();
    let linked = state.options.run(|| link.complete())?;
    image.set(linked.as_ptr().cast_mut().cast())?;
    set_optional(size, linked.len())
}

fn destroy(state: Handle) -> Result {
    STATES.remove(state).map(drop)
}
