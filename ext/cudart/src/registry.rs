//! The kernels and variables that nvcc's start-up code registers, by their host addresses.
//!
//! Registration runs before `main` and only takes notes. A fatbin becomes a library of the driver when one
//! of its symbols is first used, and the driver loads that into each context that needs it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{mem, ptr};

use cuda_sys::driver::{CUdeviceptr, CUfunction, CUkernel, CUlibrary};
use cuda_sys::runtime::cudaError_t;
use parking_lot::{Mutex, RwLock};

use crate::context;
use crate::driver::{output, store};
use crate::error::{INVALID_VALUE, Result, explained};

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { binaries: BTreeMap::new(), symbols: BTreeMap::new() });

static EXITING: AtomicBool = AtomicBool::new(false);

/// Changes whenever an address may have stopped meaning the kernel that it did.
static GENERATION: AtomicUsize = AtomicUsize::new(1);

/// A kernel that a thread has looked up.
#[derive(Clone, Copy)]
struct Recent {
    stub: usize,
    generation: usize,
    kernel: usize,
}

const RECENT_KERNELS: usize = 61;

thread_local! {
    /// By the stub's address, modulo that prime. It spares a launch the registry's lock.
    static RECENT: [Cell<Recent>; RECENT_KERNELS] =
        const { [const { Cell::new(Recent { stub: 0, generation: 0, kernel: 0 }) }; _] };
}

/// The handle that the program holds for a binary. Earlier binaries have lower ones.
type BinaryId = usize;

struct Registry {
    binaries: BTreeMap<BinaryId, Arc<Binary>>,
    /// Several binaries register one address when each has an instance of the same template.
    symbols: BTreeMap<(usize, BinaryId), Arc<Symbol>>,
}

struct Binary {
    id: BinaryId,
    wrapper: usize,
    library: Mutex<Option<Result<usize>>>,
    /// Those of its symbols, so that unregistering it need not search the others.
    addresses: Mutex<Vec<usize>>,
    /// Its `__managed__` variables that have no address yet, each with the pointer through which the host uses it.
    managed: Mutex<Vec<(usize, Arc<Symbol>)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernel,
    Variable,
}

struct Symbol {
    kind: Kind,
    binary: Arc<Binary>,
    name: CString,
    kernel: OnceLock<usize>,
}

c_api::implement! {
    __cudaRegisterFatBinary => register_binary,
    // Symbols can be used as soon as they are registered, so the end of the list changes nothing.
    __cudaRegisterFatBinaryEnd => |_| Ok(()),
    __cudaUnregisterFatBinary => unregister_binary,
    __cudaRegisterFunction => |binary, stub, _, name, _, _, _, _, _, _| {
        // SAFETY: nvcc passes a C string.
        unsafe { register(binary, Kind::Kernel, stub, name) }
    },
    __cudaRegisterVar => |binary, shadow, _, name, _, _, _, _| {
        // SAFETY: nvcc passes a C string.
        unsafe { register(binary, Kind::Variable, shadow, name) }
    },
    __cudaRegisterManagedVar => |binary, pointer, _, name, _, _, _, _| {
        // SAFETY: nvcc passes a C string.
        let symbol = unsafe { Symbol::new(binary, Kind::Variable, name) }?;
        symbol.binary.managed.lock().push((pointer as usize, symbol.clone()));
        Ok(())
    },
    __cudaInitModule => |binary| place_managed_variables(&*Binary::find(binary)?).map(|()| 1),
}

fn register_binary(wrapper: *mut c_void) -> Result<*mut *mut c_void> {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    let binary = Binary {
        id,
        wrapper: wrapper as usize,
        library: Mutex::new(None),
        addresses: Mutex::default(),
        managed: Mutex::default(),
    };
    REGISTRY.write().binaries.insert(id, Arc::new(binary));
    Ok(ptr::without_provenance_mut(id))
}

unsafe fn register(
    binary: *mut *mut c_void,
    kind: Kind,
    address: *const c_char,
    name: *const c_char,
) -> Result<()> {
    // SAFETY: the caller passes a C string.
    let symbol = unsafe { Symbol::new(binary, kind, name) }?;
    REGISTRY.write().add(address.addr(), symbol);
    Ok(())
}

/// nvcc's code calls this before the host first uses a `__managed__` variable. From then on, the variable's
/// address is also its symbol.
fn place_managed_variables(binary: &Binary) -> Result<()> {
    let mut waiting = binary.managed.lock();
    while let Some((pointer, symbol)) = waiting.last() {
        let find = |address| {
            context::enter()?;
            let library = binary.library()?;
            driver!(cuLibraryGetManaged(address, ptr::null_mut(), library, symbol.name.as_ptr()))
        };
        let address = output(find).map_err(|error| {
            let (name, cause) =
                (symbol.name.to_string_lossy(), error.name().unwrap_or_default().to_string_lossy());
            explained(
                error,
                format_args!(
                    "the __managed__ variable `{name}` has no memory ({cause}), so its use will crash"
                ),
            )
        })?;
        // SAFETY: nvcc registered a pointer, which lasts as long as the binary.
        unsafe { store(*pointer as *mut CUdeviceptr, || Ok(address)) }?;
        REGISTRY.write().add(address as usize, symbol.clone());
        waiting.pop();
    }
    Ok(())
}

/// Runs on `dlclose` and at exit. At exit everything stays: later handlers may still launch kernels, and
/// unloading would wait for those that are running.
fn unregister_binary(binary: *mut *mut c_void) -> Result<()> {
    if EXITING.load(Ordering::Relaxed) {
        return Ok(());
    }
    let binary = {
        let mut registry = REGISTRY.write();
        let binary = registry.binaries.remove(&binary.addr()).ok_or(INVALID_VALUE)?;
        for address in binary.addresses.lock().drain(..) {
            registry.symbols.remove(&(address, binary.id));
        }
        GENERATION.fetch_add(1, Ordering::Release);
        binary
    };
    binary.managed.lock().clear();
    let library = mem::take(&mut *binary.library.lock());
    match library {
        Some(Ok(library)) => driver!(cuLibraryUnload(library as CUlibrary)),
        _ => Ok(()),
    }
}

impl Registry {
    fn add(&mut self, address: usize, symbol: Arc<Symbol>) {
        let binary = symbol.binary.clone();
        if self.symbols.insert((address, binary.id), symbol).is_none() {
            binary.addresses.lock().push(address);
        }
    }
}

impl Binary {
    fn find(handle: *mut *mut c_void) -> Result<Arc<Self>> {
        REGISTRY.read().binaries.get(&handle.addr()).cloned().ok_or(INVALID_VALUE)
    }

    fn library(&self) -> Result<CUlibrary> {
        let mut library = self.library.lock();
        let loaded = library.unwrap_or_else(|| self.load());
        // A fault of the image will not go away, and has been explained once.
        if let Ok(_)
        | Err(
            cudaError_t::cudaErrorNoKernelImageForDevice
            | cudaError_t::cudaErrorInvalidKernelImage
            | cudaError_t::cudaErrorInvalidPtx,
        ) = loaded
        {
            *library = Some(loaded);
        }
        loaded.map(|library| library as CUlibrary)
    }

    fn load(&self) -> Result<usize> {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> c_int;
        }
        extern "C" fn note_exit() {
            EXITING.store(true, Ordering::Relaxed);
        }
        // Handlers run newest first, so this comes before the one that unregisters this binary.
        atexit(note_exit);

        let (image, none) = (self.wrapper as *const c_void, ptr::null_mut());
        let load = |library| {
            driver!(cuLibraryLoadData(library, image, none, none.cast(), 0, none.cast(), none.cast(), 0))
        };
        output(load).map(|library| library as usize)
    }
}

impl Symbol {
    unsafe fn new(binary: *mut *mut c_void, kind: Kind, name: *const c_char) -> Result<Arc<Self>> {
        if name.is_null() {
            return Err(INVALID_VALUE);
        }
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_owned();
        Ok(Arc::new(Self { kind, binary: Binary::find(binary)?, name, kernel: OnceLock::new() }))
    }

    /// Finds a symbol, with a context ready for its use.
    fn find(address: *const c_void, kind: Kind) -> Result<Arc<Self>> {
        context::enter()?;
        let address = address.addr();
        let symbol = REGISTRY
            .read()
            .symbols
            .range((address, 0)..=(address, BinaryId::MAX))
            .next()
            .map(|(_, s)| s.clone());
        symbol.filter(|symbol| symbol.kind == kind).ok_or_else(|| {
            let advice = match kind {
                Kind::Kernel => "is not a kernel; pass a __global__ function",
                Kind::Variable => "is not a device variable; pass a __device__ or __constant__ variable itself, not its name or address",
            };
            explained(kind.invalid(), format_args!("{address:#x} {advice}"))
        })
    }

    fn kernel(&self) -> Result<CUkernel> {
        if let Some(kernel) = self.kernel.get() {
            return Ok(*kernel as CUkernel);
        }
        let library = self.binary.library()?;
        let kernel = output(|kernel| driver!(cuLibraryGetKernel(kernel, library, self.name.as_ptr())))
            .map_err(|error| self.missing(error))?;
        Ok(*self.kernel.get_or_init(|| kernel as usize) as CUkernel)
    }

    fn missing(&self, error: cudaError_t) -> cudaError_t {
        if error == cudaError_t::cudaErrorSymbolNotFound { self.kind.invalid() } else { error }
    }
}

impl Kind {
    fn invalid(self) -> cudaError_t {
        match self {
            Self::Kernel => cudaError_t::cudaErrorInvalidDeviceFunction,
            Self::Variable => cudaError_t::cudaErrorInvalidSymbol,
        }
    }
}

/// The driver's handle, good in any context, for the kernel whose host stub is at `stub`.
/// A program may pass such a handle wherever it could pass a stub.
pub fn kernel(stub: *const c_void) -> Result<CUkernel> {
    let (place, generation) = (stub.addr() % RECENT_KERNELS, GENERATION.load(Ordering::Acquire));
    let recent = RECENT.with(|recent| recent[place].get());
    if (recent.stub, recent.generation) == (stub.addr(), generation) {
        return context::enter().map(|()| recent.kernel as CUkernel);
    }
    context::enter()?;
    let handle: CUkernel = stub.cast_mut().cast();
    if output(|library| driver!(cuKernelGetLibrary(library, handle))).is_ok() {
        return Ok(handle);
    }
    let kernel = Symbol::find(stub, Kind::Kernel)?.kernel()?;
    RECENT
        .with(|recent| recent[place].set(Recent { stub: stub.addr(), generation, kernel: kernel as usize }));
    Ok(kernel)
}

/// The opposite of [`kernel`].
pub fn stub(kernel: CUkernel) -> Result<*mut c_void> {
    let registry = REGISTRY.read();
    let found = registry.symbols.iter().find(|(_, symbol)| symbol.kernel.get() == Some(&kernel.addr()));
    let (&(stub, _), _) = found.ok_or(Kind::Kernel.invalid())?;
    Ok(stub as *mut c_void)
}

/// The kernel's function in the current context.
pub fn function(stub: *const c_void) -> Result<CUfunction> {
    let kernel = kernel(stub)?;
    output(|function| driver!(cuKernelGetFunction(function, kernel)))
}

/// The kernel's mangled name, which lasts while its binary is registered.
pub fn kernel_name(stub: *const c_void) -> Result<*const c_char> {
    let kernel = kernel(stub)?;
    output(|name| driver!(cuKernelGetName(name, kernel)))
}

/// The address and size, in the current context, of the variable whose host shadow is at `shadow`.
pub fn variable(shadow: *const c_void) -> Result<(CUdeviceptr, usize)> {
    let symbol = Symbol::find(shadow, Kind::Variable)?;
    let library = symbol.binary.library()?;
    let (mut address, mut size) = (0, 0);
    driver!(cuLibraryGetGlobal(&mut address, &mut size, library, symbol.name.as_ptr()))
        .map_err(|error| symbol.missing(error))?;
    Ok((address, size))
}
