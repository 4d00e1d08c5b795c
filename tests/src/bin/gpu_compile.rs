//! `gpu_compile DRIVER FAMILY KERNEL.spv…` compiles kernels in Intel's GPU driver, as libcuda would.
//!
//! For each it prints `result: ` and then the bytes that the kernel spills, or why it did not compile.
//! `gpu_compile --flags` prints the build flags.

use std::ffi::{CStr, CString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::{env, fs, ptr};

use anyhow::{Context, Result, bail, ensure};
use level_zero_sys::*;
use zluda_tests::dry_run;

/// Marks the second start of this program, inside the dry run.
const INSIDE: &str = "--inside";

fn main() -> Result<()> {
    match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [mark, files @ ..] if mark == INSIDE => {
            let gpu = Gpu::open()?;
            for file in files {
                match gpu.compile(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?)
                {
                    Ok(spilled) => println!("result: {spilled}"),
                    Err(error) => println!("result: {}", format!("{error:#}").replace('\n', " ")),
                }
            }
            Ok(())
        }
        [option] if option == "--flags" => {
            println!("{}", ptx::abi::build_flags(true, false));
            Ok(())
        }
        [driver, family, files @ ..] => {
            let mut command =
                dry_run::command(Path::new(driver), &family.to_string_lossy(), &env::current_exe()?, &[]);
            Err(command.arg(INSIDE).args(files).exec()).context("cannot start the driver's dynamic loader")
        }
        _ => bail!("usage: gpu_compile DRIVER FAMILY KERNEL.spv..."),
    }
}

struct Gpu {
    ze: LevelZero,
    device: ze_device_handle_t,
    context: ze_context_handle_t,
    has_f64: bool,
}

impl Gpu {
    fn open() -> Result<Self> {
        let (mut driver, mut device, mut context) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        let description = ze_context_desc_t {
            stype: ze_structure_type_t::ZE_STRUCTURE_TYPE_CONTEXT_DESC,
            ..Default::default()
        };
        let mut properties = ze_device_module_properties_t {
            stype: ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES,
            ..Default::default()
        };
        // SAFETY: this is Level Zero's loader, each handle comes from the call before, and each output has
        // room for the one item asked for.
        unsafe {
            let ze = LevelZero::open("libze_loader.so.1")?;
            check("zeInit", ze.zeInit(0))?;
            check("zeDriverGet", ze.zeDriverGet(&mut 1, &mut driver))?;
            check("zeDeviceGet", ze.zeDeviceGet(driver, &mut 1, &mut device))?;
            check("zeDeviceGetModuleProperties", ze.zeDeviceGetModuleProperties(device, &mut properties))?;
            check("zeContextCreate", ze.zeContextCreate(driver, &description, &mut context))?;
            Ok(Self { ze, device, context, has_f64: properties.fp64flags != 0 })
        }
    }

    /// The bytes that the module's kernel spills.
    fn compile(&self, spirv: &[u8]) -> Result<u32> {
        let flags = CString::new(ptx::abi::build_flags(uses_f64(spirv), self.has_f64))?;
        let description = ze_module_desc_t {
            stype: ze_structure_type_t::ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize: spirv.len(),
            pInputModule: spirv.as_ptr(),
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        };
        let (mut module, mut log) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the description points to live data, and the module and its log are used only if made,
        // and destroyed once.
        unsafe {
            let status =
                self.ze.zeModuleCreate(self.context, self.device, &description, &mut module, &mut log);
            let spilled = check("zeModuleCreate", status).and_then(|()| {
                let spilled = self.spilled_bytes(module);
                check("zeModuleDestroy", self.ze.zeModuleDestroy(module)).and(spilled)
            });
            let log = self.take_log(log)?;
            spilled.with_context(|| format!("build log \"{}\"", log.trim()))
        }
    }

    /// Fails if the module lacks the kernel: Intel's compiler can drop one and report success.
    ///
    /// # Safety
    /// `module` is live.
    unsafe fn spilled_bytes(&self, module: ze_module_handle_t) -> Result<u32> {
        let name = CString::new(ptx::abi::ENTRY_POINT)?;
        let description = ze_kernel_desc_t {
            stype: ze_structure_type_t::ZE_STRUCTURE_TYPE_KERNEL_DESC,
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        let mut properties = ze_kernel_properties_t {
            stype: ze_structure_type_t::ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
            ..Default::default()
        };
        let mut kernel = ptr::null_mut();
        // SAFETY: the caller vouches for the module, and the kernel lives between its two calls.
        unsafe {
            check("zeKernelCreate", self.ze.zeKernelCreate(module, &description, &mut kernel))?;
            check("zeKernelGetProperties", self.ze.zeKernelGetProperties(kernel, &mut properties))?;
            check("zeKernelDestroy", self.ze.zeKernelDestroy(kernel))?;
        }
        Ok(properties.spillMemSize)
    }

    /// # Safety
    /// `log` is null or live, and is not used again.
    unsafe fn take_log(&self, log: ze_module_build_log_handle_t) -> Result<String> {
        if log.is_null() {
            return Ok(String::new());
        }
        let mut size = 0;
        // SAFETY: the caller vouches for the log, and the buffer has the size that the driver asked for.
        unsafe {
            self.ze.zeModuleBuildLogGetString(log, &mut size, ptr::null_mut());
            let mut text = vec![0u8; size + 1];
            self.ze.zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast());
            check("zeModuleBuildLogDestroy", self.ze.zeModuleBuildLogDestroy(log))?;
            Ok(CStr::from_bytes_until_nul(&text)?.to_string_lossy().into_owned())
        }
    }
}

fn check(function: &str, status: ze_result_t) -> Result<()> {
    ensure!(status == ze_result_t::ZE_RESULT_SUCCESS, "{function} returned {:#x}", status.0);
    Ok(())
}

/// Whether `OpCapability Float64` is among the capabilities, which follow the module's header.
fn uses_f64(spirv: &[u8]) -> bool {
    const HEADER_WORDS: usize = 5;
    const OP_CAPABILITY: u32 = 2 << 16 | 17;
    const FLOAT64: u32 = 10;
    let words: Vec<_> =
        spirv.as_chunks().0.iter().skip(HEADER_WORDS).map(|&word| u32::from_le_bytes(word)).collect();
    let mut capabilities = words.as_chunks().0.iter().take_while(|[opcode, _]| *opcode == OP_CAPABILITY);
    capabilities.any(|[_, capability]| *capability == FLOAT64)
}
