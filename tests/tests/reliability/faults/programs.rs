//! Small programs that stop at their first error, and check their results if there is none.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use cuda_sys::driver::*;
use zluda_tests::cu;
use zluda_tests::cuda::{Kernel, c_string};

use crate::support::{KERNELS, SMALL};

pub type Outcome<T = ()> = Result<T, CUresult>;
pub type Program = fn() -> Outcome;

pub const PROGRAMS: [(&str, Program); 10] = [
    ("context", context),
    ("copies", copies),
    ("launch", launch),
    ("streams", streams),
    ("graph", graph),
    ("special_launches", special_launches),
    ("arrays", arrays),
    ("virtual_memory", virtual_memory),
    ("runtime_launch", super::runtime::launch),
    ("runtime_graph", super::runtime::graph),
];

pub fn checked(status: CUresult) -> Outcome {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(status) }
}

/// Makes a call, or returns its error. With `|out|` in front, it gives what the function writes there.
macro_rules! call {
    (|$out:ident| $($call:tt)+) => {{
        let mut value = Default::default();
        let $out = &raw mut value;
        call!($($call)+);
        value
    }};
    ($($call:tt)+) => { checked(cu!($($call)+))? };
}

/// Calls what destroys an object that no reset would, whether or not the program ends early.
struct Finally<F: FnMut() -> CUresult>(F);

impl<F: FnMut() -> CUresult> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn zeros() -> Outcome<CUdeviceptr> {
    let values = call!(|address| cuMemAlloc_v2(address, 16));
    call!(cuMemsetD32_v2(values, 0, 4));
    Ok(values)
}

#[track_caller]
fn expect(values: CUdeviceptr, wanted: [u32; 4]) -> Outcome {
    let mut found = [0u32; 4];
    call!(cuMemcpyDtoH_v2(found.as_mut_ptr().cast(), values, 16));
    assert_eq!(found, wanted);
    Ok(())
}

fn kernel(ptx: &CStr, name: &CStr) -> Outcome<Kernel> {
    let module = call!(|module| cuModuleLoadData(module, ptx.as_ptr().cast()));
    Ok(Kernel::new(call!(|function| cuModuleGetFunction(function, module, name.as_ptr()))))
}

fn context() -> Outcome {
    let context = call!(|context| cuCtxCreate_v2(context, 0, 0));
    let _destroy = Finally(|| cu!(cuCtxDestroy_v2(context)));
    expect(zeros()?, [0; 4])
}

fn copies() -> Outcome {
    let (values, own) = (zeros()?, [1u32, 2, 3, 4]);
    let managed = call!(|address| cuMemAllocManaged(address, 16, 1));
    let pinned: *mut c_void = call!(|start| cuMemAllocHost_v2(start, 16));
    call!(cuMemcpyHtoDAsync_v2(managed, own.as_ptr().cast(), 16, null_mut()));
    call!(cuMemPrefetchAsync(managed, 16, 0, null_mut()));
    call!(cuMemcpyDtoHAsync_v2(pinned, managed, 16, null_mut()));
    call!(cuMemcpyHtoD_v2(values, pinned, 16));
    call!(cuMemsetD2D32_v2(values, 8, 9, 1, 2));
    expect(values, [9, 2, 9, 4])?;
    let registered = Box::leak(Box::new([0u32; 4])).as_mut_ptr();
    call!(cuMemHostRegister_v2(registered.cast(), 16, 0));
    call!(cuMemHostUnregister(registered.cast()));
    checked(cu!(cuMemFree_v2(values)))
}

pub fn launch() -> Outcome {
    let values = zeros()?;
    checked(kernel(SMALL, c"add_step")?.try_launch(1, 4, &[&values]))?;
    expect(values, [3; 4])
}

fn streams() -> Outcome {
    unsafe extern "C" fn count(counter: *mut c_void) {
        // SAFETY: the counter is never freed.
        unsafe { &*counter.cast::<AtomicU32>() }.fetch_add(1, Ordering::SeqCst);
    }
    let calls: &AtomicU32 = Box::leak(Box::default());
    let [first, second] =
        [call!(|stream| cuStreamCreate(stream, 0)), call!(|stream| cuStreamCreate(stream, 1))];
    let [start, end] = [call!(|event| cuEventCreate(event, 0)), call!(|event| cuEventCreate(event, 0))];
    let values = call!(|address| cuMemAllocAsync(address, 16, first));
    let _free = Finally(|| cu!(cuMemFree_v2(values)));
    call!(cuEventRecord(start, first));
    call!(cuLaunchHostFunc(first, Some(count), calls.as_ptr().cast()));
    call!(cuMemsetD32Async(values, 1, 4, first));
    call!(cuEventRecord(end, first));
    call!(cuStreamWaitEvent(second, end, 0));
    call!(cuMemsetD32Async(values, 2, 2, second));
    call!(cuStreamWriteValue32_v2(second, values, 3, 0));
    call!(cuStreamSynchronize(second));
    call!(cuEventElapsedTime(&mut 0.0, start, end));
    assert_eq!(calls.load(Ordering::SeqCst), 1);
    call!(cuStreamDestroy_v2(first));
    expect(values, [3, 2, 1, 1])
}

fn graph() -> Outcome {
    let (values, stream) = (zeros()?, call!(|stream| cuStreamCreate(stream, 0)));
    let add_step = kernel(SMALL, c"add_step")?.on(stream);
    call!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL));
    checked(add_step.try_launch(1, 4, &[&values]))?;
    call!(cuMemsetD32Async(values, 1, 1, stream));
    let graph = call!(|graph| cuStreamEndCapture(stream, graph));
    let _destroy = Finally(|| cu!(cuGraphDestroy(graph)));
    let executable = call!(|executable| cuGraphInstantiateWithFlags(executable, graph, 0));
    let _destroy = Finally(|| cu!(cuGraphExecDestroy(executable)));
    call!(cuGraphLaunch(executable, stream));
    call!(cuGraphLaunch(executable, stream));
    expect(values, [1, 6, 6, 6])
}

/// With parameters that go through memory, with a buffer for output, and with all blocks at once.
fn special_launches() -> Outcome {
    let (mut values, silence) = (zeros()?, zeros()?);
    checked(kernel(&c_string(KERNELS), c"large")?.try_launch(4, 1, &[&values, &[1u32; 8189]]))?;
    let output = c_string(include_str!("../../../programs/driver/output.ptx"));
    checked(kernel(&output, c"say")?.try_launch(1, 1, &[&silence, &silence]))?;
    let (function, mut parameters) = (kernel(SMALL, c"add_step")?.function, [(&raw mut values).cast()]);
    call!(cuLaunchCooperativeKernel(function, 1, 1, 1, 4, 1, 1, 0, null_mut(), parameters.as_mut_ptr()));
    expect(values, [4; 4])
}

fn arrays() -> Outcome {
    let (values, own) = (zeros()?, [1u32, 2, 3, 4]);
    let format = CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32;
    let shape = CUDA_ARRAY_DESCRIPTOR { Width: 4, Height: 0, Format: format, NumChannels: 1 };
    let mut resource = CUDA_RESOURCE_DESC::default();
    let array = call!(|array| cuArrayCreate_v2(array, &shape));
    resource.res.array.hArray = array;
    let texture =
        call!(|texture| cuTexObjectCreate(texture, &resource, &CUDA_TEXTURE_DESC::default(), null()));
    call!(cuMemcpyHtoA_v2(array, 0, own.as_ptr().cast(), 16));
    call!(cuMemcpyAtoD_v2(values, array, 0, 16));
    call!(cuTexObjectDestroy(texture));
    expect(values, own)
}

fn virtual_memory() -> Outcome {
    const SIZE: usize = 2 << 20;
    let location = CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };
    let type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    let properties = CUmemAllocationProp { type_, location, ..Default::default() };
    let physical = call!(|physical| cuMemCreate(physical, SIZE, &properties, 0));
    let _release = Finally(|| cu!(cuMemRelease(physical)));
    let values = call!(|address| cuMemAddressReserve(address, SIZE, 0, 0, 0));
    let _free = Finally(|| cu!(cuMemAddressFree(values, SIZE)));
    call!(cuMemMap(values, SIZE, 0, physical, 0));
    let _unmap = Finally(|| cu!(cuMemUnmap(values, SIZE)));
    let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    call!(cuMemSetAccess(values, SIZE, &CUmemAccessDesc { location, flags }, 1));
    call!(cuMemsetD32_v2(values, 5, 4));
    expect(values, [5; 4])
}
