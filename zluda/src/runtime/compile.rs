//! From a kernel's PTX to the device's machine code, or from the cache.

use std::ffi::CString;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use std::{fs, thread};

use parking_lot::{Mutex, RwLock};
use ptx::abi::{ENTRY_POINT, Interface, Options};

use super::cache::Key;
use super::code::Entry;
use super::config::CONFIG;
use super::device::Device;
use super::platform;
use crate::error::{Error, Result};
use crate::ze::{self, BuildError, Format};

/// A kernel compiled with one set of [`Options`].
pub struct Variant {
    pub(super) interface: Interface,
    /// Its arguments are part of its state, so it stays locked from setting them to the launch.
    pub(super) kernel: Mutex<ze::Kernel>,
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

    /// It widens `options` to any shape once there are enough shapes.
    fn find(&self, options: &mut Options) -> Option<Result<Arc<Variant>>> {
        let known = self.known.read();
        let find = |options: &Options| {
            known.iter().find(|(own, _)| own == options).map(|(_, variant)| variant.clone())
        };
        find(options).or_else(|| {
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
pub(super) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("zluda compiler".into()).stack_size(256 << 20);
        builder
            .spawn_scoped(scope, work)
            .map_err(|_| Error::OUT_OF_MEMORY)?
            .join()
            .map_err(|_| Error::UNKNOWN)
    })
}

fn load_or_compile(entry: &Entry, device: &Device, options: &Options) -> Result<Variant> {
    let program = &entry.code.program;
    let fingerprint = program.fingerprint(entry.id).map_err(|error| entry.failure(error))?;
    let key =
        Key::new(device, &("kernel", fingerprint, options, [flags(device, false), flags(device, true)]));
    let variant = |interface, kernel| Variant { interface, kernel: Mutex::new(kernel) };

    // A dump needs the SPIR-V, which the cache does not keep.
    if CONFIG.dump.is_none()
        && let Some((interface, binary)) = key.load::<Interface>()
        && let Ok(kernel) = build(device, Format::Native, &binary, &interface)?
    {
        return Ok(variant(interface, kernel));
    }

    let start = Instant::now();
    let compiled = ptx::compile(program, entry.id, options).map_err(|error| entry.failure(error))?;
    let translated = start.elapsed();
    let spirv: Vec<u8> = compiled.spirv.iter().flat_map(|word| word.to_le_bytes()).collect();
    if let Some(folder) = &CONFIG.dump {
        dump(folder, entry, &key, &spirv);
    }
    let kernel =
        build(device, Format::SpirV, &spirv, &compiled.interface)?.map_err(|error| refusal(entry, error))?;
    if CONFIG.log_compiles {
        let shape = options.block.map_or("any shape".into(), |[x, y, z]| format!("{x}x{y}x{z}"));
        let (ours, driver) = (translated.as_millis(), (start.elapsed() - translated).as_millis());
        c_api::report(format_args!(
            "compiled {entry} for blocks of {shape} ({ours} ms, and {driver} ms in the driver)"
        ));
    }
    if let Ok(binary) = platform::delay_exit().map(|_alive| kernel.native_binary())? {
        key.store(&compiled.interface, &binary);
    }
    Ok(variant(compiled.interface, kernel))
}

fn flags(device: &Device, uses_f64: bool) -> String {
    // Without the first, pointer arguments on older GPUs reach only 4 GiB, and only their own allocation.
    let always = "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt";
    if uses_f64 && !device.ze.has_f64 { format!("{always} -ze-fp64-gen-emu") } else { always.into() }
}

fn build(
    device: &Device,
    format: Format,
    code: &[u8],
    interface: &Interface,
) -> Result<std::result::Result<ze::Kernel, BuildError>> {
    let c_string = |text: &str| CString::new(text).map_err(|_| Error::UNKNOWN);
    let (flags, name) = (c_string(&flags(device, interface.uses_f64))?, c_string(ENTRY_POINT)?);
    let _alive = platform::delay_exit()?;
    Ok(ze::Kernel::build(&device.ze, format, code, &flags, &name))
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

fn dump(folder: &Path, entry: &Entry, key: &Key, spirv: &[u8]) {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = entry.declaration().name.chars().take(160).map(safe).collect();
    let path = folder.join(format!("{name}-{:.12}.spv", key.to_string()));
    if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, spirv)) {
        c_api::report(format_args!("cannot write {path:?} ({error}); set ZLUDA_DUMP to a writable folder"));
    }
}
