//! What a compiled kernel and the runtime that launches it agree on.

pub mod check;
pub mod device_runtime;
pub mod heap;
mod index_bound;
pub mod texture;

use serde::{Deserialize, Serialize};

pub use self::index_bound::IndexBound;

/// The name of the entry point in every SPIR-V module: a module holds one kernel, and PTX allows
/// names that Intel's compilers reserve.
pub const ENTRY_POINT: &str = "ptx_kernel";

/// Threads in a warp, and so the sub-group size of a kernel that uses warp operations.
pub const WARP_SIZE: u32 = 32;

/// The bytes that precede the variables in a module's data. The runtime fills them in.
pub mod module_header {
    /// Offset of the `u64` address of the context's fault word, a `u32` in host-visible memory that
    /// is zero until a kernel stores a [`Fault`](super::Fault) in it.
    pub const FAULT_WORD: u64 = 0;
    /// Offset of the `u64` address of the context's [output buffer](super::output). It may be null
    /// until the first launch of a kernel that [prints](super::Interface::prints).
    pub const OUTPUT: u64 = 8;
    /// Offset of the `u64` address of the program's [managed variables](crate::Data::managed), if it has any.
    pub const MANAGED: u64 = 120;
    /// Offset of a `u32` that starts as zero. A kernel stores its fault here too, in the device's own memory,
    /// where threads that wait for the stopped one look for it.
    pub const FAULT_COPY: u64 = 128;
    /// The header's size.
    pub const SIZE: u64 = 256;
}

/// The device buffer in which `printf` and `assert` leave records for the host to format.
///
/// A record is a `u32` size (of the whole record, a multiple of 8), a `u32` stream, the format, and
/// one item for each `*` and conversion of the format, in order. The format and `%s` items are
/// NUL-terminated and padded to a multiple of 8 bytes; any other item takes 8 bytes, and holds a
/// double or an integer of the size that the conversion names.
pub mod output {
    /// Offset of the `u32` count of record bytes in use. It never passes the capacity.
    pub const USED: u64 = 0;
    /// Offset of the `u32` count of bytes available for records.
    pub const CAPACITY: u64 = 4;
    /// Offset of the `u32` count of records that did not fit.
    pub const DROPPED: u64 = 8;
    /// Offset of the first record.
    pub const RECORDS: u64 = 16;
    /// The stream of `printf`.
    pub const STDOUT: u32 = 1;
    /// The stream of `assert`.
    pub const STDERR: u32 = 2;
}

/// Why a kernel stopped itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Fault {
    /// A failed `assert`.
    Assert = 1,
    /// `trap` or `brkpt`.
    Trap = 2,
    /// An indirect call or branch to something that is not one of its targets.
    InvalidTarget = 3,
    /// Recursion or `alloca` past the thread's stack.
    StackOverflow = 4,
    /// An access that a [checked](Options::checked) kernel refused, and has [reported](check::Report).
    StrayAccess = 5,
    /// An access outside a surface, under the rule `.trap`.
    OutsideSurface = 16,
}

impl Fault {
    /// The fault that a fault word holds, if any.
    pub fn from_word(word: u32) -> Option<Self> {
        [
            Self::Assert,
            Self::Trap,
            Self::InvalidTarget,
            Self::StackOverflow,
            Self::StrayAccess,
            Self::OutsideSurface,
        ]
        .into_iter()
        .find(|&fault| fault as u32 == word)
    }
}

/// What a kernel is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// The only block shape that the kernel will be launched with. Without one it takes any shape,
    /// and is slower.
    pub block: Option<[u32; 3]>,
    /// The device's limit on the total size of a kernel's arguments.
    pub max_argument_bytes: u32,
    /// Each thread's stack, in kernels that recurse or use `alloca`.
    pub stack_bytes: u32,
    /// What to tune for, and whose compiler's faults to avoid. The code is valid on any.
    pub processor: Processor,
    /// Whether a GPU lacks instructions for 64-bit integers. This too only tunes the code.
    pub emulates_i64: bool,
    /// A promise to launch the result only where its [`Interface::index_bound`] admits that. Loops and accesses are
    /// faster if their 32-bit indices are known not to wrap around.
    pub bounded_indices: bool,
    /// A promise that every launch has these values, which become constants. Results stay the same, to the bit.
    /// [`Interface::worth_knowing`] lists the quantities that matter.
    pub known: Vec<(Quantity, u64)>,
    /// A promise that every launch has these structs behind its marked pointers.
    pub pointees: Vec<Pointee>,
    /// A promise that every launch has, at each of these offsets in its parameter block, the handle of a texture
    /// with this [mode](texture::mode). Results stay the same, to the bit.
    pub textures: Vec<(u32, u32)>,
    /// Whether each access is first tested for its alignment, and against a [`check::Table`].
    pub checked: bool,
}

/// An integer that a launch fixes for all of its threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Quantity {
    /// An integer of 1, 2, 4 or 8 bytes in the parameter block.
    Scalar {
        /// Its offset in the block.
        offset: u32,
        /// Its size.
        size: u32,
    },
    /// The threads along this axis of a block.
    BlockSize(u8),
    /// The blocks along this axis of the grid.
    GridSize(u8),
    /// The size of the dynamic shared memory.
    DynamicSharedBytes,
}

/// The contents of an unchanging struct that a kernel's parameter points to.
///
/// rust-cuda marks such a pointer with the comment `// <rust-cuda-ptx-jit-const-load-%rN-P> //` after
/// `ld.global.u32 %rN, [base]`, where `P` is the parameter's number. Loads from that base plus a constant become
/// constants, and any other load stays a load. It is an error if such a load lies outside the struct, or if the
/// kernel has no mark for the parameter.
///
/// ```
/// use ptx::abi::{Argument, Options, Pointee};
/// use ptx::{Program, Source};
///
/// let text = ".version 8.4 .target sm_86 .address_size 64
///     .entry second_field(.param .u64 out, .param .u64 settings) {
///         .reg .u32 %r<3>;
///         .reg .u64 %rd<3>;
///         ld.param.u64 %rd1, [out];
///         ld.param.u64 %rd2, [settings];
///         ld.global.u32 %r1, [%rd2];
///         // <rust-cuda-ptx-jit-const-load-%r1-1> //
///         ld.global.u32 %r2, [%rd2+4];
///         st.global.u32 [%rd1], %r2;
///     }";
/// let program = Program::link(vec![Source::new("settings.ptx", text)])?;
/// let kernel = program.kernel("second_field").expect("the module defines it");
/// let settings = Pointee { parameter: 1, bytes: [7_u32, 42].map(u32::to_le_bytes).concat() };
/// let compiled = ptx::compile(&program, kernel, &Options { pointees: vec![settings], ..Options::default() })?;
/// // The kernel stores 42, and no longer needs `settings`.
/// assert_eq!(compiled.interface.arguments, [Argument::Pointer { offset: 0 }]);
/// # Ok::<(), ptx::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pointee {
    /// The number that the mark gives, which counts parameters from 0.
    pub parameter: u32,
    /// The whole struct.
    pub bytes: Vec<u8>,
}

/// A kind of device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Processor {
    /// Lanes are hardware threads' SIMD channels.
    #[default]
    Gpu,
    /// Lanes are made by vectorising a loop over the work-group.
    Cpu,
    /// A CPU that stands in for a GPU in tests. It gets a GPU's code, less what a CPU's compiler gets wrong.
    EmulatedGpu,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            block: None,
            max_argument_bytes: 2048,
            stack_bytes: 1024,
            processor: Processor::Gpu,
            emulates_i64: false,
            bounded_indices: false,
            known: Vec::new(),
            pointees: Vec::new(),
            textures: Vec::new(),
            checked: false,
        }
    }
}

/// Where the runtime finds the value of one argument of the SPIR-V entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    /// A scalar of 1, 2, 4 or 8 bytes from the launch's parameter block.
    Scalar {
        /// Its offset in the block.
        offset: u32,
        /// Its size.
        size: u32,
    },
    /// Eight bytes of the parameter block, as a global pointer. They can hold any value: a pointer
    /// that the kernel never follows may be null or point nowhere.
    Pointer {
        /// Its offset in the block.
        offset: u32,
    },
    /// A pointer to a copy of the whole parameter block, aligned to 256 bytes, that the device can
    /// read until the kernel ends.
    ParameterBlock,
    /// A pointer to the module's data.
    Module,
    /// Work-group local memory: [`Interface::shared_bytes`] plus the launch's dynamic shared memory.
    SharedMemory,
    /// The launch's dynamic shared memory size, as a `u32`.
    DynamicSharedBytes,
    /// The launch's block size along this axis, as a `u32`.
    BlockSize(u8),
    /// The number of the launch in its context, from 1, as a `u64`.
    GridId,
    /// The nanoseconds in 2³² ticks of the device's clock, as a `u64`.
    ClockPeriod,
    /// A `u32` zero that the driver's compiler cannot see through.
    Zero,
    /// The address of memory that the runtime keeps for this purpose, as a `u64`.
    Service(Service),
}

/// Memory that the runtime provides only to the kernels that ask for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Service {
    /// [`GRID_WORKSPACE_BYTES`] zeroed bytes that a cooperative launch has to itself. Any other launch gets null.
    GridWorkspace,
    /// The context's [`heap`].
    Heap,
    /// The [`device_runtime::Facts`].
    Facts,
    /// The grid's [mailbox](device_runtime). The runtime must carry out the requests that the grid leaves there.
    Mailbox,
    /// The launch's [`check::Table`].
    Checks,
}

/// The size of what cooperative groups find through `%envreg1` and `%envreg2`: a spare word, and the grid's barrier.
pub const GRID_WORKSPACE_BYTES: usize = 8;

/// How to launch a compiled kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    /// The entry point's arguments, in order.
    pub arguments: Vec<Argument>,
    /// Whether the work-group is `(x * y * z, 1, 1)` rather than the block's own shape. The group
    /// counts are the grid's either way.
    pub flattened: bool,
    /// Local memory that precedes the dynamic shared memory, the compiler's own included.
    pub shared_bytes: u32,
    /// Whether the kernel can write to the [output buffer](output).
    pub prints: bool,
    /// Whether the kernel computes in fp64, which some devices must emulate.
    pub uses_f64: bool,
    /// What could make the kernel faster as part of [`Options::known`]. It leaves out floats, and what the kernel is
    /// seen to use as a pointer.
    pub worth_knowing: Vec<Quantity>,
    /// The pointer arguments that may have to be given a copy of their memory.
    pub shared_inputs: Vec<SharedInput>,
    /// The launches that it is right for: all of them, without [`Options::bounded_indices`].
    pub index_bound: IndexBound,
}

/// An [`Argument::Pointer`] that the kernel only reads through, with `ld.global.nc`, and at addresses that
/// several blocks have in common.
///
/// A program that passes the same pointer as an output has a race. NVIDIA's GPUs hide it, since later blocks
/// find the old contents in a cache that stores do not update. So such a launch should read a copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedInput {
    /// Its offset in the parameter block.
    pub offset: u32,
    /// For each axis of the grid, whether the blocks along it read the same address.
    pub axes: [bool; 3],
    /// The offsets of the pointers that the kernel stores through.
    pub outputs: Vec<u32>,
}

/// The Level Zero flags with which to build a kernel. fp64 must be emulated if the kernel
/// [uses it](Interface::uses_f64) and the device has none.
pub fn build_flags(uses_f64: bool, device_has_f64: bool) -> String {
    // Without the first, pointer arguments on older GPUs reach only 4 GiB, and only their own allocation.
    let always = "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt";
    // Tiger Lake needs this to emulate, and the compiler reads it only in a process's first build.
    let allow = if device_has_f64 { "" } else { " -igc_opts 'EnableDPEmulation=1'" };
    let emulate = if uses_f64 && !device_has_f64 { " -ze-fp64-gen-emu" } else { "" };
    format!("{always}{allow}{emulate}")
}

/// A translated kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    /// A SPIR-V module whose entry point is [`ENTRY_POINT`].
    pub spirv: Vec<u32>,
    /// How to launch it.
    pub interface: Interface,
}

impl Compiled {
    /// The SPIR-V as a file holds it.
    pub fn bytes(&self) -> Vec<u8> {
        self.spirv.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}
