//! Short ways to say what the cases do most.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::{env, mem, slice};

pub use level_zero_sys::*;
use zluda_tests::{environment, or_skip};

/// Names a library to open in place of the staged driver, as it does for libcuda.
pub const LIBRARY: &str = "ZLUDA_LEVEL_ZERO";
pub const FOREVER: u64 = u64::MAX;
pub const MILLISECOND: u64 = 1_000_000;

pub static API: LazyLock<LevelZero> = LazyLock::new(|| unsafe { LevelZero::open(library()) }.unwrap());

/// Calls a function and checks its result, which is success unless another is named.
macro_rules! ze {
    ($function:ident($($argument:expr),*)) => { ze!($function($($argument),*) => ZE_RESULT_SUCCESS) };
    ($function:ident($($argument:expr),*) => $code:ident) => {{
        let code = unsafe { API.$function($($argument),*) };
        assert_eq!(code, ze_result_t::$code, "{}: {}", stringify!($function), last_error());
    }};
}

/// Calls a function whose last argument receives a result, and returns that.
macro_rules! made {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        ze!($function($($argument,)* &mut result));
        result
    }};
}

/// Appends a command that has no events.
macro_rules! append {
    ($function:ident($($argument:expr),*) $(=> $code:ident)?) => {
        ze!($function($($argument,)* std::ptr::null_mut(), 0, std::ptr::null_mut()) $(=> $code)?)
    };
}

/// A structure with its `stype`, and zeros for the fields left out.
macro_rules! tagged {
    ($type:ident: $tag:ident $(, $field:ident: $value:expr)*) => {
        $type { stype: ze_structure_type_t::$tag, $($field: $value,)* ..Default::default() }
    };
}

pub(crate) use {append, made, tagged, ze};

pub fn library() -> PathBuf {
    env::var_os(LIBRARY).map_or_else(|| or_skip(environment::libraries()).join("libze_cpu.so"), PathBuf::from)
}

pub fn last_error() -> String {
    let mut text = c"".as_ptr();
    unsafe {
        API.zeDriverGetLastErrorDescription(null_mut(), &mut text);
        CStr::from_ptr(text).to_string_lossy().into_owned()
    }
}

pub fn grid(count: u32) -> ze_group_count_t {
    ze_group_count_t { groupCountX: count, groupCountY: 1, groupCountZ: 1 }
}

pub fn set_argument<T>(kernel: ze_kernel_handle_t, index: u32, value: T) {
    ze!(zeKernelSetArgumentValue(kernel, index, mem::size_of::<T>(), (&raw const value).cast()));
}

/// A context with one list.
#[derive(Clone, Copy)]
pub struct Client {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
    pub list: ze_command_list_handle_t,
}

unsafe impl Send for Client {}
unsafe impl Sync for Client {}

impl Client {
    pub fn new() -> Self {
        ze!(zeInit(0));
        let driver = made!(zeDriverGet(&mut 1));
        let context =
            made!(zeContextCreate(driver, &tagged!(ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC)));
        Self { driver, device: made!(zeDeviceGet(driver, &mut 1)), context, list: null_mut() }.with_new_list()
    }

    pub fn with_new_list(self) -> Self {
        let flags = ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
        let description =
            tagged!(ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, flags: flags);
        let list = made!(zeCommandListCreateImmediate(self.context, self.device, &description));
        ze!(zeCommandListReset(list));
        Self { list, ..self }
    }

    pub fn synchronize(&self) {
        ze!(zeCommandListHostSynchronize(self.list, FOREVER));
    }

    pub fn device_memory(&self, size: usize) -> *mut c_void {
        let description = tagged!(ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        made!(zeMemAllocDevice(self.context, &description, size, 0, self.device))
    }

    /// Host memory that holds `values`.
    pub fn host_memory<T: Copy>(&self, values: &[T]) -> &'static mut [T] {
        let description = tagged!(ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        let start: *mut c_void = made!(zeMemAllocHost(self.context, &description, size_of_val(values), 0));
        let memory = unsafe { slice::from_raw_parts_mut(start.cast(), values.len()) };
        memory.copy_from_slice(values);
        memory
    }

    pub fn read<T: Copy + Default>(&self, from: *const c_void, count: usize) -> Vec<T> {
        let mut values = vec![T::default(); count];
        append!(zeCommandListAppendMemoryCopy(
            self.list,
            values.as_mut_ptr().cast(),
            from,
            count * size_of::<T>()
        ));
        self.synchronize();
        values
    }

    /// The result of a build, its module and its log.
    pub fn build(
        &self,
        format: ze_module_format_t,
        code: &[u8],
        flags: &CStr,
    ) -> (ze_result_t, ze_module_handle_t, String) {
        let description = tagged!(ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC, format: format,
            inputSize: code.len(), pInputModule: code.as_ptr(), pBuildFlags: flags.as_ptr(), pConstants: null());
        let (mut module, mut log, mut size) = (null_mut(), null_mut(), 0);
        let code =
            unsafe { API.zeModuleCreate(self.context, self.device, &description, &mut module, &mut log) };
        ze!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
        let mut text = vec![0u8; size];
        ze!(zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast()));
        ze!(zeModuleBuildLogDestroy(log));
        (code, module, CStr::from_bytes_with_nul(&text).unwrap().to_string_lossy().into_owned())
    }

    pub fn module(&self, spirv: &[u8], flags: &CStr) -> ze_module_handle_t {
        let (code, module, log) = self.build(ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV, spirv, flags);
        assert_eq!(code, ze_result_t::ZE_RESULT_SUCCESS, "{log}");
        module
    }

    /// A kernel with its group size, and `first` as its first argument.
    pub fn kernel<T>(&self, source: &str, group: u32, first: *const T) -> ze_kernel_handle_t {
        kernel_of(self.module(&crate::spirv::assemble(source), c""), group, first)
    }

    pub fn launch(&self, kernel: ze_kernel_handle_t, groups: u32) {
        append!(zeCommandListAppendLaunchKernel(self.list, kernel, &grid(groups)));
    }

    /// A kernel whose groups spin until a count reaches `quorum`, and that count.
    pub fn meeting(&self, quorum: u32) -> (ze_kernel_handle_t, &'static AtomicU32) {
        let count = self.host_memory(&[0u32]).as_mut_ptr();
        let kernel = self.kernel(crate::spirv::MEET, 1, count);
        set_argument(kernel, 1, quorum);
        (kernel, unsafe { AtomicU32::from_ptr(count) })
    }

    pub fn events<const N: usize>(&self) -> (ze_event_pool_handle_t, [ze_event_handle_t; N]) {
        let description = tagged!(ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, count: N as u32,
            flags: ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0);
        let pool = made!(zeEventPoolCreate(self.context, &description, 0, null_mut()));
        (pool, std::array::from_fn(|index| made!(zeEventCreate(pool, &event_at(index as u32)))))
    }
}

pub fn event_at(index: u32) -> ze_event_desc_t {
    tagged!(ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC, index: index)
}

pub fn kernel_named(name: &CStr) -> ze_kernel_desc_t {
    tagged!(ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr())
}

pub fn kernel_of<T>(module: ze_module_handle_t, group: u32, first: *const T) -> ze_kernel_handle_t {
    let kernel = made!(zeKernelCreate(module, &kernel_named(c"test")));
    ze!(zeKernelSetGroupSize(kernel, group, 1, 1));
    set_argument(kernel, 0, first);
    kernel
}
