//! Writes `ext/cuda_sys` from the CUDA toolkit's headers.

mod functions;
pub mod libraries;
mod majors;

use std::path::{Path, PathBuf};

use anyhow::Result;
use bindgen::callbacks::{DeriveInfo, DeriveTrait, ImplementsTrait, ParseCallbacks, TypeKind};
use bindgen::{Builder, CodegenConfig, Formatter};

struct Api {
    /// The module of `cuda_sys`, and the header in `include/` that gathers the API.
    name: &'static str,
    /// Matches the names of its functions, types and constants.
    items: &'static str,
    status: &'static str,
    status_enum: &'static str,
    stream: &'static str,
    /// Matches the types that are declared elsewhere, and names the place.
    borrowed: (&'static str, &'static str),
}

const DRIVER: Api = Api {
    name: "driver",
    items: "(cu|CU).*",
    status: "CUresult",
    status_enum: "cudaError_enum",
    stream: "CUstream",
    borrowed: ("CUmemLocation_st.*", "super::CUmemLocation_st"),
};

const RUNTIME: Api = Api {
    name: "runtime",
    items: "(__cuda[A-Z]|cuda|CUDART_).*|uint3",
    status: "cudaError_t",
    status_enum: "cudaError",
    stream: "cudaStream_t",
    borrowed: (
        "CU(stream|event|func|kern|lib|graph|graphNode|graphExec|userObject|memPoolHandle|uuid)_st",
        "crate::driver::*",
    ),
};

/// Each argument lists the header folders of the last release of a major version.
pub fn generate(cuda_12: &[PathBuf], cuda_13: &[PathBuf]) -> Result<()> {
    // The driver keeps every function that it has ever had.
    let driver = Headers { api: &DRIVER, folders: cuda_13 };
    driver.write_types()?;
    let items = driver.items()?;
    driver.write("functions.rs", &functions::list(&DRIVER, &functions::declared(&items), &items)?)?;

    let [older, newer] = [cuda_12, cuda_13].map(|folders| Headers { api: &RUNTIME, folders });
    older.write_types()?;
    majors::generate(&older, &newer)
}

/// One release's declarations of an API.
struct Headers<'a> {
    api: &'a Api,
    folders: &'a [PathBuf],
}

impl Headers<'_> {
    /// A builder that has yet to be told which items are wanted.
    fn builder(&self) -> Builder {
        let own = crate::workspace_root().join("xtask/generate/include");
        let include = |folder: &Path| format!("-I{}", folder.display());
        crate::builder(&own.join(self.api.name).with_extension("h"))
            .clang_args(self.folders.iter().chain([&own]).map(|folder| include(folder)))
            .blocklist_type(self.api.borrowed.0)
            .impl_debug(true)
            .parse_callbacks(Box::new(Derives))
    }

    fn whole_api(&self) -> Builder {
        self.builder().allowlist_item(self.api.items).allowlist_type("(GL|EGL|Vdp).*")
    }

    fn items(&self) -> Result<Vec<syn::Item>> {
        let everything = self.whole_api().allowlist_type("PFN_.*").formatter(Formatter::None).generate()?;
        Ok(syn::parse_file(&everything.to_string())?.items)
    }

    fn write_types(&self) -> Result<()> {
        let types = self
            .whole_api()
            .with_codegen_config(CodegenConfig::TYPES | CodegenConfig::VARS)
            .blocklist_type("PFN_.*")
            .generate()?;
        self.write("types.rs", &format!("use {};\n\n{types}", self.api.borrowed.1))
    }

    fn write(&self, file: &str, code: &str) -> Result<()> {
        crate::write(&format!("ext/cuda_sys/src/{}/{file}", self.api.name), code)
    }
}

#[derive(Debug)]
struct Derives;

impl ParseCallbacks for Derives {
    fn add_derives(&self, info: &DeriveInfo) -> Vec<String> {
        if info.kind == TypeKind::Enum { vec!["Default".to_owned()] } else { Vec::new() }
    }

    fn blocklisted_type_implements_trait(&self, _: &str, _: DeriveTrait) -> Option<ImplementsTrait> {
        Some(ImplementsTrait::Yes)
    }
}
