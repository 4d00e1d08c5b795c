//! Writes the `sys` modules of `ext/cublas` and `ext/nvml`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bindgen::{CodegenConfig, Formatter};
use object::{Object, ObjectSymbol};

use super::functions::{self, Function};
use super::{Api, Headers};

struct Library {
    folder: &'static str,
    api: Api,
    /// Matches what is wanted besides the API's own types and functions.
    others: &'static str,
    language: &'static str,
}

const LIBRARIES: [Library; 2] = [
    Library {
        folder: "cublas",
        api: Api {
            name: "blas",
            items: "cublas.*",
            status: "cublasStatus_t",
            status_enum: "cublasStatus_t",
            stream: "cudaStream_t",
            borrowed: ("CUstream_st", "cuda_sys::driver::CUstream_st"),
        },
        others: "cudaStream_t|cudaEmulation.*|libraryPropertyType|cu(Double)?Complex|__half|__nv_bfloat16|FILE",
        language: "c++",
    },
    Library {
        folder: "nvml",
        api: Api {
            name: "management",
            items: "nvml.*",
            status: "nvmlReturn_t",
            status_enum: "nvmlReturn_enum",
            stream: "",
            borrowed: ("", ""),
        },
        others: "NVML_DEVICE_ARCH_.*",
        language: "c",
    },
];

/// Each of `packages` has `include` and `lib/stubs`. Headers come from the first that has them.
pub fn generate(packages: &[PathBuf], cuda: &[PathBuf]) -> Result<()> {
    let folders: Vec<_> =
        packages.iter().map(|package| package.join("include")).chain(cuda.to_vec()).collect();
    let mut exported = BTreeSet::new();
    packages.iter().try_for_each(|package| add_exports(&package.join("lib/stubs"), &mut exported))?;

    for Library { folder, api, others, language } in &LIBRARIES {
        let builder = || {
            let builder = Headers { api, folders: &folders }.builder().clang_args(["-x", language]);
            builder.allowlist_function(api.items).allowlist_item(others).opaque_type("_IO_FILE")
        };
        let write = |file: &str, code: &str| crate::write(&format!("ext/{folder}/src/sys/{file}"), code);

        let file = syn::parse_file(&builder().formatter(Formatter::None).generate()?.to_string())?;
        let mut all = functions::declared(&file.items);
        all.retain(|function| exported.contains(&function.name));
        // NVIDIA's other libraries import some that no header declares, and would not load without them.
        let is_undeclared =
            |name: &&String| name.starts_with(folder) && all.iter().all(|one| one.name != **name);
        let undeclared: Vec<_> = exported.iter().filter(is_undeclared).cloned().collect();
        all.extend(undeclared.into_iter().map(|name| Function::without_parameters(name, api)));
        all.sort_by(|a, b| a.name.cmp(&b.name));
        write("functions.rs", &functions::list(api, &all, &file.items)?)?;

        let types = builder()
            .allowlist_type(api.items)
            .with_codegen_config(CodegenConfig::TYPES | CodegenConfig::VARS);
        let import =
            if api.borrowed.1.is_empty() { String::new() } else { format!("use {};\n\n", api.borrowed.1) };
        write("types.rs", &format!("{import}{}", types.generate()?))?;
    }
    Ok(())
}

/// The names that the libraries in `stubs`, which NVIDIA ships for programs to link with, export.
fn add_exports(stubs: &Path, names: &mut BTreeSet<String>) -> Result<()> {
    for entry in fs::read_dir(stubs)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "so") {
            for symbol in object::File::parse(&*fs::read(path)?)?.dynamic_symbols() {
                names.insert(symbol.name()?.into());
            }
        }
    }
    Ok(())
}
