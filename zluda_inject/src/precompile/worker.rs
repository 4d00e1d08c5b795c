//! A process that loads every so-manyth kernel of some files, and prints a line for each.

use std::path::PathBuf;
use std::process::ExitCode;
use std::ptr::{null, null_mut};

use anyhow::Result;
use clap::Parser;
use cuda_sys::driver::{CUfunction, CUjitInputType, CUmodule, CUresult, Library};

use crate::device_code::{self, CAPABILITY};
use crate::driver::{self, call};
use crate::{linked, say};

pub const NAME: &str = "zluda-precompile";
pub const COMPILED: &str = "compiled";
pub const FAILED: &str = "failed";

#[derive(Parser)]
struct Share {
    first: usize,
    step: usize,
    #[arg(allow_hyphen_values = true)]
    files: Vec<PathBuf>,
}

pub fn run() -> Result<ExitCode> {
    let (Share { mut first, step, files }, cuda) = (Share::parse(), driver::open()?);
    // SAFETY: each call gets what the driver API asks for.
    unsafe {
        call!(cuda.cuInit(0));
        call!(cuda.cuCtxCreate_v2(&mut null_mut(), 0, 0));
    }
    let mut seen = 0;
    for file in files {
        let bytes = linked::read(&file)?;
        for images in device_code::images(&bytes)?.iter().filter(|images| has_ptx(images)) {
            let Ok((module, kernels)) = load(&cuda, images) else { continue };
            while let Some(&kernel) = kernels.get(first - seen) {
                // SAFETY: the kernel's module is loaded.
                say(if unsafe { cuda.cuFuncLoad(kernel) } == CUresult::CUDA_SUCCESS {
                    COMPILED
                } else {
                    FAILED
                });
                first += step;
            }
            seen += kernels.len();
            // SAFETY: its kernels are used no more.
            unsafe {
                call!(cuda.cuModuleUnload(module));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Most programs have a module without any, of which libcuda would complain.
fn has_ptx(images: &[&[u8]]) -> bool {
    images.iter().all(|image| ptx::image::sources("", image, CAPABILITY).is_ok())
}

fn load(cuda: &Library, images: &[&[u8]]) -> Result<(CUmodule, Vec<CUfunction>)> {
    let (mut module, mut count) = (null_mut(), 0);
    // SAFETY: each call gets what the driver API asks for. Text ends in a NUL.
    unsafe {
        if let [image] = images {
            call!(cuda.cuModuleLoadData(&mut module, [image, &[0][..]].concat().as_ptr().cast()));
        } else {
            let (mut link, mut linked, kind) =
                (null_mut(), null_mut(), CUjitInputType::CU_JIT_INPUT_FATBINARY);
            call!(cuda.cuLinkCreate_v2(0, null_mut(), null_mut(), &mut link));
            for image in images {
                let bytes = image.as_ptr().cast_mut().cast();
                call!(cuda.cuLinkAddData_v2(
                    link,
                    kind,
                    bytes,
                    image.len(),
                    null(),
                    0,
                    null_mut(),
                    null_mut()
                ));
            }
            call!(cuda.cuLinkComplete(link, &mut linked, &mut 0));
            call!(cuda.cuModuleLoadData(&mut module, linked));
            call!(cuda.cuLinkDestroy(link));
        }
        call!(cuda.cuModuleGetFunctionCount(&mut count, module));
        let mut kernels = vec![null_mut(); count as usize];
        if count > 0 {
            call!(cuda.cuModuleEnumerateFunctions(kernels.as_mut_ptr(), count, module));
        }
        Ok((module, kernels))
    }
}
