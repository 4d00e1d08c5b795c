//! From a kernel's PTX to the device's machine code, or from the cache.

use std::collections::HashSet;
use std::ffi::CString;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use parking_lot::{Mutex, RwLock};
use ptx::abi::{ENTRY_POINT, Interface, Options, Quantity};
use serde::Serialize;

use super::cache::Key;
use super::code::Entry;
use super::config::CONFIG;
use super::device::Device;
use super::specialise::Versions;
use super::{dump, exit, platform};
use crate::error::{Error, Result};
use crate::ze::{self, BuildError, Format};

/// A kernel compiled with one set of [`Options`].
pub struct Variant {
    pub(super) interface: Interface,
    /// Its arguments are part of its state, so it stays locked from setting them to the launch.
    pub(super) kernel: Mutex<ze::Kernel>,
    pub(super) recipe: Recipe,
    /// What it took to make, in whichever process did that.
    pub(super) compile_seconds: f64,
    pub(super) from_cache: bool,
    pub(super) versions: Versions,
}

/// What has come of compiling one kernel for one device.
#[derive(Default)]
pub struct Variants {
    known: RwLock<Vec<(Options, Result<Arc<Variant>>)>>,
    /// Held while compiling, so that threads which want the same variant compile it once.
    compiling: Mutex<()>,
}

impl Variants {
    /// How many block shapes get code of their own. Further ones share code that takes any shape.
    const MAX_SHAPES: usize = 4;

    /// How many combinations of textures do. Further ones share code that takes any textures.
    const MAX_TEXTURE_MODES: usize = 8;

    pub fn has_any(&self) -> bool {
        self.known.read().iter().any(|(_, variant)| variant.is_ok())
    }

    pub(super) fn get(&self, entry: &Entry, device: &Device, mut options: Options) -> Result<Arc<Variant>> {
        if let Some(variant) = self.find(&mut options) {
            return variant;
        }
        let _alone = self.compiling.lock();
        if let Some(variant) = self.find(&mut options) {
            return variant;
        }
        let variant = on_large_stack(|| load_or_compile(entry, device, &options))?.map(Arc::new);
        if variant.as_ref().is_err_and(|error| error.code == Error::OUT_OF_MEMORY.code) {
            return variant;
        }
        self.known.write().push_mut((options, variant)).1.clone()
    }

    /// It widens `options` to any shape or any textures once there are enough of those.
    fn find(&self, options: &mut Options) -> Option<Result<Arc<Variant>>> {
        let known = self.known.read();
        let find = |options: &Options| {
            known.iter().find(|(own, _)| own == options).map(|(_, variant)| variant.clone())
        };
        find(options).or_else(|| {
            let modes: HashSet<_> = known.iter().map(|(own, _)| &own.textures).collect();
            if modes.len() >= Self::MAX_TEXTURE_MODES && !modes.contains(&options.textures) {
                options.textures.clear();
            }
            let alike =
                known.iter().filter(|(own, _)| *own == Options { block: own.block, ..options.clone() });
            if alike.count() >= Self::MAX_SHAPES {
                options.block = None;
            }
            find(options)
        })
    }
}

/// Parsers and compilers recurse, and the program's thread may have little stack.
pub(super) fn large_thread() -> thread::Builder {
    thread::Builder::new().name("zluda compiler".into()).stack_size(256 << 20)
}

pub(super) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = large_thread().spawn_scoped(scope, work).map_err(|_| Error::OUT_OF_MEMORY)?;
        thread.join().map_err(|_| Error::UNKNOWN)
    })
}

fn load_or_compile(entry: &Entry, device: &Device, options: &Options) -> Result<Variant> {
    let fingerprint = entry.code.program.fingerprint(entry.id).map_err(|error| entry.failure(error))?;
    let recipe = Recipe { fingerprint, options: options.clone() };
    if let Some(variant) = recipe.load(device)? {
        return Ok(variant);
    }
    // `cuFuncLoad` may have left code for any launch. Its specialised versions are for this kind of launch.
    let widest =
        Options { block: entry.declaration().required_threads, textures: Vec::new(), ..options.clone() };
    if widest != *options
        && let Some(variant) = (Recipe { fingerprint, options: widest }).load(device)?
    {
        return Ok(Variant { recipe, ..variant });
    }
    announce_if_slow(entry, || recipe.build(entry, device, &recipe.translate(entry)?))
}

/// Tells a person at a terminal why the program has gone quiet.
fn announce_if_slow<T>(entry: &Entry, compile: impl FnOnce() -> T) -> T {
    const PATIENCE: Duration = Duration::from_secs(3);
    if !io::stderr().is_terminal() {
        return compile();
    }
    let (compiling, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                c_api::report(format_args!("compiling {entry}; later runs will find it in the cache"));
            }
        });
        let _compiling = compiling;
        compile()
    })
}

/// All that a [`Variant`] follows from, on a given device.
#[derive(Clone, Serialize)]
pub(super) struct Recipe {
    pub fingerprint: [u8; 32],
    pub options: Options,
}

pub(super) struct Translation {
    spirv: Vec<u8>,
    interface: Interface,
    time: Duration,
}

impl Recipe {
    pub fn key(&self, device: &Device) -> Key {
        Key::new(device, &("kernel", self, [flags(device, false), flags(device, true)]))
    }

    pub fn load_or_build(&self, entry: &Entry, device: &Device) -> Result<Variant> {
        self.load(device)?.map_or_else(|| self.build(entry, device, &self.translate(entry)?), Ok)
    }

    pub fn load(&self, device: &Device) -> Result<Option<Variant>> {
        // A dump needs the SPIR-V, which the cache does not keep.
        let cached = CONFIG.dump.is_none().then(|| self.key(device).load::<(Interface, _)>()).flatten();
        let Some(((interface, seconds), binary)) = cached else { return Ok(None) };
        let kernel = build(device, Format::Native, &binary, &flags(device, interface.uses_f64))?;
        Ok(kernel.ok().map(|kernel| Variant { from_cache: true, ..self.variant(interface, kernel, seconds) }))
    }

    pub fn translate(&self, entry: &Entry) -> Result<Translation> {
        let start = Instant::now();
        let compiled = match &CONFIG.dump {
            Some(folder) => dump::compile(folder, entry, self),
            None => ptx::compile(&entry.code.program, entry.id, &self.options),
        };
        let compiled = compiled.map_err(|error| entry.failure(error))?;
        Ok(Translation { spirv: compiled.bytes(), interface: compiled.interface, time: start.elapsed() })
    }

    pub fn build(&self, entry: &Entry, device: &Device, translation: &Translation) -> Result<Variant> {
        let (Translation { spirv, interface, time: ours }, key) = (translation, self.key(device));
        let start = Instant::now();
        let flags = flags(device, interface.uses_f64);
        let mut kernel =
            build(device, Format::SpirV, spirv, &flags)?.map_err(|error| refusal(entry, error))?;
        let (spilled, mut registers) = (kernel.spilled_bytes()?, "");
        if spilled > 0
            && self.fits_large_registers(interface)
            && let Ok(roomier) =
                build(device, Format::SpirV, spirv, &format!("{flags} -ze-opt-large-register-file"))?
            && roomier.spilled_bytes()? < spilled
        {
            (kernel, registers) = (roomier, ", with large registers");
        }
        let driver = start.elapsed();
        if CONFIG.log.compiles {
            let (ours, driver) = (ours.as_millis(), driver.as_millis());
            c_api::report(format_args!(
                "compiled {entry} {self}{registers} ({ours} ms, and {driver} ms in the driver)"
            ));
        }
        let seconds = (*ours + driver).as_secs_f64();
        if let Ok(binary) = platform::delay_exit().map(|_alive| kernel.native_binary())? {
            key.store(&(interface, seconds), &binary);
        }
        Ok(self.variant(interface.clone(), kernel, seconds))
    }

    /// The large register file halves the hardware threads of a group. That leaves room for any block in
    /// sub-groups of 32, and for 256 threads at the narrowest width.
    fn fits_large_registers(&self, interface: &Interface) -> bool {
        interface.flattened || self.options.block.is_some_and(|[x, y, z]| x * y * z <= 256)
    }

    fn variant(&self, interface: Interface, kernel: ze::Kernel, compile_seconds: f64) -> Variant {
        let (recipe, versions) = (self.clone(), Versions::default());
        Variant {
            interface,
            kernel: Mutex::new(kernel),
            recipe,
            compile_seconds,
            from_cache: false,
            versions,
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.options.block {
            Some([x, y, z]) => write!(f, "for blocks of {x}x{y}x{z}"),
            None => write!(f, "for blocks of any shape"),
        }?;
        if self.options.checked {
            f.write_str(", with checks")?;
        }
        if !self.options.bounded_indices {
            f.write_str(", for indices that may wrap around")?;
        }
        for (offset, mode) in &self.options.textures {
            write!(f, ", texture at param+{offset} in mode {mode:#x}")?;
        }
        let name = |axis: u8| char::from(b'x' + axis);
        self.options.known.iter().enumerate().try_for_each(|(index, &(quantity, value))| {
            f.write_str(if index == 0 { ", specialised to " } else { " " })?;
            match quantity {
                Quantity::Scalar { offset, .. } => write!(f, "param+{offset}={value}"),
                Quantity::BlockSize(axis) => write!(f, "ntid.{}={value}", name(axis)),
                Quantity::GridSize(axis) => write!(f, "nctaid.{}={value}", name(axis)),
                Quantity::DynamicSharedBytes => write!(f, "dynamic_smem_size={value}"),
            }
        })
    }
}

fn flags(device: &Device, uses_f64: bool) -> String {
    ptx::abi::build_flags(uses_f64, device.ze.has_f64)
}

fn build(
    device: &Device,
    format: Format,
    code: &[u8],
    flags: &str,
) -> Result<std::result::Result<ze::Kernel, BuildError>> {
    let c_string = |text: &str| CString::new(text).map_err(|_| Error::UNKNOWN);
    let (flags, name) = (c_string(flags)?, c_string(ENTRY_POINT)?);
    let _alive = platform::delay_exit()?;
    Ok(exit::guard_build(format, || ze::Kernel::build(&device.ze, format, code, &flags, &name)))
}

fn refusal(entry: &Entry, BuildError { error, log }: BuildError) -> Error {
    const MAX_LOG_BYTES: usize = 600;
    let log = log.split_whitespace().collect::<Vec<_>>().join(" ");
    let log = &log[..log.floor_char_boundary(MAX_LOG_BYTES)];
    let general = Error::from(error);
    let code = if general.code == Error::UNKNOWN.code { Error::INVALID_PTX } else { general };
    code.because(format_args!(
        "the device's driver did not build {entry} ({error}; its log: \"{log}\"); \
         please report this, with the files that ZLUDA_DUMP=FOLDER writes"
    ))
}
