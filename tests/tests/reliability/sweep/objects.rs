//! A live and a stale handle of each kind. The runtime's handles are the driver's.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use cuda_sys::driver::*;
use zluda_tests::cuda::{context, output};
use zluda_tests::{cu, get, ok};

use super::table::{Parameter, Word};

/// Whatever a function looks for by name is there.
pub const NAME: &CStr = c"k";
pub const IMAGE: &CStr = c".version 8.1 .target sm_80 .address_size 64
    .global .texref texture; .global .surfref surface; .entry k(.param .u64 unused) { ret; }";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Kind {
    Context, Stream, Event, Module, Function, Library, Kernel, Link, Pool, Physical, Array, Mipmap, Texture, Surface,
    TextureReference, SurfaceReference, Graph, Node, Exec, UserObject, Blas, ManagedDevice,
    /// One that nothing makes, such as a graphics resource.
    Other,
}

impl Kind {
    /// Of the handle that a parameter is, or leads to.
    pub fn of(parameter: &Parameter) -> Option<Self> {
        let last_word = |text: &'static str| text.rsplit([':', ' ']).next().unwrap_or(text);
        Some(match (last_word((parameter.type_name)()), last_word(parameter.spelling)) {
            ("CUctx_st", _) => Self::Context,
            ("CUstream_st", _) => Self::Stream,
            ("CUevent_st", _) => Self::Event,
            ("CUmod_st", _) => Self::Module,
            ("CUfunc_st", _) => Self::Function,
            ("CUlib_st", _) => Self::Library,
            ("CUkern_st", _) => Self::Kernel,
            ("CUlinkState_st", _) => Self::Link,
            ("CUmemPoolHandle_st", _) => Self::Pool,
            ("CUarray_st" | "cudaArray", _) => Self::Array,
            ("CUmipmappedArray_st" | "cudaMipmappedArray", _) => Self::Mipmap,
            ("CUtexref_st", _) => Self::TextureReference,
            ("CUsurfref_st", _) => Self::SurfaceReference,
            ("CUgraph_st", _) => Self::Graph,
            ("CUgraphNode_st", _) => Self::Node,
            ("CUgraphExec_st", _) => Self::Exec,
            ("CUuserObject_st", _) => Self::UserObject,
            ("cublasContext", _) => Self::Blas,
            ("nvmlDevice_st", _) => Self::ManagedDevice,
            (_, "CUmemGenericAllocationHandle") => Self::Physical,
            (_, "CUtexObject" | "cudaTextureObject_t") => Self::Texture,
            (_, "CUsurfObject" | "cudaSurfaceObject_t") => Self::Surface,
            ("c_void", _) if ["func", "stub", "entryFuncAddr"].contains(&parameter.name) => Self::Kernel,
            _ => return (parameter.pointee_bytes == Some(0)).then_some(Self::Other),
        })
    }
}

/// Objects that fit together, made when they are first asked for.
pub struct Objects<'a> {
    library: &'a libloading::Library,
    /// The function under test, whose name tells which type of graph node it wants.
    symbol: &'static str,
    live: HashMap<Kind, Word>,
}

pub extern "C" fn do_nothing(_: *mut c_void) {}

impl<'a> Objects<'a> {
    pub fn new(library: &'a libloading::Library, symbol: &'static str) -> Self {
        Self { library, symbol, live: HashMap::new() }
    }

    pub fn live(&mut self, kind: Kind) -> Word {
        let handle = self.live.get(&kind).copied().unwrap_or_else(|| self.make(kind));
        *self.live.entry(kind).or_insert(handle)
    }

    fn get<T>(&mut self, kind: Kind) -> *mut T {
        self.live(kind) as _
    }

    fn make(&mut self, kind: Kind) -> Word {
        let (image, name, none) = (IMAGE.as_ptr().cast(), NAME.as_ptr(), null_mut::<c_void>());
        let shape = CUDA_ARRAY3D_DESCRIPTOR {
            Width: 4,
            Height: 4,
            Format: CUarray_format::CU_AD_FORMAT_FLOAT,
            NumChannels: 1,
            Flags: CUDA_ARRAY3D_SURFACE_LDST,
            ..Default::default()
        };
        let device = CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };
        let pinned = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        macro_rules! made {
            ($function:ident($($argument:expr),*)) => { get!(|out| $function(out, $($argument),*)) as Word };
        }
        match kind {
            Kind::Context => context() as Word,
            Kind::Stream => made!(cuStreamCreate(0)),
            Kind::Event => made!(cuEventCreate(0)),
            Kind::Module => made!(cuModuleLoadData(image)),
            Kind::Function => made!(cuModuleGetFunction(self.get(Kind::Module), name)),
            Kind::TextureReference => made!(cuModuleGetTexRef(self.get(Kind::Module), c"texture".as_ptr())),
            Kind::SurfaceReference => made!(cuModuleGetSurfRef(self.get(Kind::Module), c"surface".as_ptr())),
            Kind::Library => {
                made!(cuLibraryLoadData(image, none.cast(), none.cast(), 0, none.cast(), none.cast(), 0))
            }
            Kind::Kernel => made!(cuLibraryGetKernel(self.get(Kind::Library), name)),
            Kind::Link => get!(|link| cuLinkCreate_v2(0, none.cast(), none.cast(), link)) as Word,
            Kind::Pool => {
                made!(cuMemPoolCreate(&CUmemPoolProps {
                    allocType: pinned,
                    location: device,
                    ..Default::default()
                }))
            }
            Kind::Physical => {
                let properties =
                    CUmemAllocationProp { type_: pinned, location: device, ..Default::default() };
                made!(cuMemCreate(2 << 20, &properties, 0))
            }
            Kind::Array => made!(cuArray3DCreate_v2(&shape)),
            Kind::Mipmap => made!(cuMipmappedArrayCreate(&shape, 2)),
            Kind::Texture => {
                made!(cuTexObjectCreate(&self.resource(), &CUDA_TEXTURE_DESC::default(), null()))
            }
            Kind::Surface => made!(cuSurfObjectCreate(&self.resource())),
            Kind::Graph => made!(cuGraphCreate(0)),
            Kind::Node => self.node() as Word,
            Kind::Exec => {
                self.live(Kind::Node);
                made!(cuGraphInstantiateWithFlags(self.get(Kind::Graph), 0))
            }
            Kind::UserObject => made!(cuUserObjectCreate(none, Some(do_nothing), 1, 1)),
            Kind::Blas => output(|handle: *mut Word| self.call("cublasCreate_v2", [handle as Word, 0])),
            Kind::ManagedDevice => {
                self.call("nvmlInit_v2", [0, 0]);
                output(|device: *mut Word| self.call("nvmlDeviceGetHandleByIndex_v2", [0, device as Word]))
            }
            Kind::Other => 0,
        }
    }

    fn resource(&mut self) -> CUDA_RESOURCE_DESC {
        let mut resource = CUDA_RESOURCE_DESC::default();
        resource.res.array.hArray = self.get(Kind::Array);
        resource
    }

    fn node(&mut self) -> CUgraphNode {
        let (graph, symbol) = (self.get(Kind::Graph), self.symbol);
        let memory = || get!(|address| cuMemAlloc_v2(address, 8));
        macro_rules! added {
            ($function:ident($($argument:expr),*)) => { get!(|out| $function(out, graph, null(), 0, $($argument),*)) };
        }
        if symbol.contains("Kernel") {
            let mut parameters = [IMAGE.as_ptr().cast_mut().cast()];
            let mut node = CUDA_KERNEL_NODE_PARAMS { func: self.get(Kind::Function), ..Default::default() };
            [node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY, node.blockDimZ] =
                [1; _];
            node.kernelParams = parameters.as_mut_ptr();
            added!(cuGraphAddKernelNode_v2(&node))
        } else if symbol.contains("Memcpy") {
            let mut node = CUDA_MEMCPY3D { srcDevice: memory(), dstDevice: memory(), ..Default::default() };
            [node.srcMemoryType, node.dstMemoryType] = [CUmemorytype::CU_MEMORYTYPE_DEVICE; _];
            [node.WidthInBytes, node.Height, node.Depth] = [1; _];
            added!(cuGraphAddMemcpyNode(&node, context()))
        } else if symbol.contains("Memset") {
            let node = CUDA_MEMSET_NODE_PARAMS {
                dst: memory(),
                elementSize: 1,
                width: 1,
                height: 1,
                pitch: 1,
                value: 0,
            };
            added!(cuGraphAddMemsetNode(&node, context()))
        } else if symbol.contains("Host") {
            added!(cuGraphAddHostNode(&CUDA_HOST_NODE_PARAMS { fn_: Some(do_nothing), userData: null_mut() }))
        } else if symbol.contains("EventRecord") {
            added!(cuGraphAddEventRecordNode(self.get(Kind::Event)))
        } else if symbol.contains("EventWait") {
            added!(cuGraphAddEventWaitNode(self.get(Kind::Event)))
        } else if symbol.contains("Child") {
            added!(cuGraphAddChildGraphNode(get!(|child| cuGraphCreate(child, 0))))
        } else if symbol.contains("BatchMemOp") {
            let mut operation = CUstreamBatchMemOpParams::default();
            operation.operation = CUstreamBatchMemOpType::CU_STREAM_MEM_OP_WRITE_VALUE_32;
            operation.writeValue.address = memory();
            added!(cuGraphAddBatchMemOpNode(&CUDA_BATCH_MEM_OP_NODE_PARAMS {
                ctx: context(),
                count: 1,
                paramArray: &mut operation,
                flags: 0
            }))
        } else {
            added!(cuGraphAddEmptyNode())
        }
    }

    /// The handle of an object that has been destroyed, if there can be such.
    pub fn stale(&self, kind: Kind) -> Option<Word> {
        let mut own = Self::new(self.library, self.symbol);
        let handle = match kind {
            Kind::Context => get!(|context| cuCtxCreate_v2(context, 0, 0)) as Word,
            _ => own.live(kind),
        };
        match kind {
            Kind::Context => ok!(cuCtxDestroy_v2(handle as _)),
            Kind::Stream => ok!(cuStreamDestroy_v2(handle as _)),
            Kind::Event => ok!(cuEventDestroy_v2(handle as _)),
            Kind::Module | Kind::Function | Kind::TextureReference | Kind::SurfaceReference => {
                ok!(cuModuleUnload(own.get(Kind::Module)))
            }
            Kind::Library | Kind::Kernel => ok!(cuLibraryUnload(own.get(Kind::Library))),
            Kind::Link => ok!(cuLinkDestroy(handle as _)),
            Kind::Pool => ok!(cuMemPoolDestroy(handle as _)),
            Kind::Physical => ok!(cuMemRelease(handle)),
            Kind::Array => ok!(cuArrayDestroy(handle as _)),
            Kind::Mipmap => ok!(cuMipmappedArrayDestroy(handle as _)),
            Kind::Texture => ok!(cuTexObjectDestroy(handle)),
            Kind::Surface => ok!(cuSurfObjectDestroy(handle)),
            Kind::Graph | Kind::Node => ok!(cuGraphDestroy(own.get(Kind::Graph))),
            Kind::Exec => ok!(cuGraphExecDestroy(handle as _)),
            Kind::UserObject => ok!(cuUserObjectRelease(handle as _, 1)),
            Kind::Blas => self.call("cublasDestroy_v2", [handle, 0]),
            Kind::ManagedDevice | Kind::Other => return None,
        }
        Some(handle)
    }

    fn call(&self, symbol: &str, [first, second]: [Word; 2]) {
        // SAFETY: these functions take at most two integers or pointers, and ignore further ones.
        let status =
            unsafe { self.library.get::<extern "C" fn(Word, Word) -> u32>(symbol) }.unwrap()(first, second);
        assert_eq!(status, 0, "{symbol}");
    }
}

/// Undoes whatever a call has done, and leaves the primary context current.
pub fn start_afresh() {
    while cu!(cuCtxPopCurrent_v2(null_mut())) == CUresult::CUDA_SUCCESS {}
    cu!(cuDevicePrimaryCtxReset_v2(0));
    context();
}
