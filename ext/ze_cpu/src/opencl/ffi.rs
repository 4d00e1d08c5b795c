//! The part of OpenCL's C interface that we call. The `opencl-sys` crate would link an ICD loader.

use std::ffi::{c_char, c_void};

use libloading::Library;

/// Any OpenCL object.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(*mut c_void);

impl Object {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

// SAFETY: OpenCL's calls are thread-safe, except for setting a kernel's arguments, which takes `&mut` here.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

pub type Status = i32;
/// A callback or an event that we never pass.
type Absent = Option<&'static c_void>;

pub const OUT_OF_HOST_MEMORY: Status = -6;
pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const DEVICE_VENDOR_ID: u32 = 0x1001;
pub const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002;
pub const DEVICE_MAX_CLOCK_FREQUENCY: u32 = 0x100C;
pub const DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
pub const DEVICE_MAX_PARAMETER_SIZE: u32 = 0x1017;
pub const DEVICE_GLOBAL_MEM_CACHE_SIZE: u32 = 0x101E;
pub const DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101F;
pub const DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
pub const DEVICE_NAME: u32 = 0x102B;
pub const DRIVER_VERSION: u32 = 0x102D;
pub const DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: u32 = 0x103A;
pub const QUEUE_PROPERTIES: u64 = 0x1093;
pub const QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: u64 = 1 << 31;
pub const PROGRAM_BINARY_SIZES: u32 = 0x1165;
pub const PROGRAM_BINARIES: u32 = 0x1166;
pub const PROGRAM_KERNEL_NAMES: u32 = 0x1168;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: u32 = 0x1185;
pub const KERNEL_NUM_ARGS: u32 = 0x1191;
pub const KERNEL_COMPILE_WORK_GROUP_SIZE: u32 = 0x11B1;
pub const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11B2;
pub const KERNEL_PRIVATE_MEM_SIZE: u32 = 0x11B4;
pub const KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: u32 = 0x2033;
pub const KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL: u32 = 0x410A;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// `library` must implement OpenCL, and stay loaded.
            pub unsafe fn find(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of the OpenCL specification.
                Ok(unsafe { Self { $($name: *library.get(concat!(stringify!($name), "\0"))?,)* } })
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, &mut Object, Option<&mut u32>) -> Status;
    clGetDeviceIDs(Object, u64, u32, &mut Object, Option<&mut u32>) -> Status;
    clGetDeviceInfo(Object, u32, usize, *mut c_void, *mut usize) -> Status;
    clCreateContext(Absent, u32, &Object, Absent, Absent, &mut Status) -> Object;
    clCreateCommandQueueWithProperties(Object, Object, *const u64, &mut Status) -> Object;
    clReleaseCommandQueue(Object) -> Status;
    clCreateProgramWithIL(Object, *const u8, usize, &mut Status) -> Object;
    clCreateProgramWithBinary(Object, u32, &Object, &usize, &*const u8, Absent, &mut Status) -> Object;
    clBuildProgram(Object, u32, &Object, *const c_char, Absent, Absent) -> Status;
    clGetProgramInfo(Object, u32, usize, *mut c_void, *mut usize) -> Status;
    clGetProgramBuildInfo(Object, Object, u32, usize, *mut c_void, *mut usize) -> Status;
    clReleaseProgram(Object) -> Status;
    clCreateKernel(Object, *const c_char, &mut Status) -> Object;
    clGetKernelInfo(Object, u32, usize, *mut c_void, *mut usize) -> Status;
    clGetKernelWorkGroupInfo(Object, Object, u32, usize, *mut c_void, *mut usize) -> Status;
    clGetKernelSubGroupInfo(Object, Object, u32, usize, *const usize, usize, *mut c_void, *mut usize) -> Status;
    clSetKernelArg(Object, u32, usize, *const u8) -> Status;
    clSetKernelArgMemPointerINTEL(Object, u32, usize) -> Status;
    clReleaseKernel(Object) -> Status;
    clEnqueueNDRangeKernel(Object, Object, u32, Absent, &[usize; 3], &[usize; 3], u32, Absent, Absent) -> Status;
    clEnqueueMemcpyINTEL(Object, u32, *mut u8, *const u8, usize, u32, Absent, Absent) -> Status;
    clFinish(Object) -> Status;
}
