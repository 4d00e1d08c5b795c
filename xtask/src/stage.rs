//! Builds the product and lays it out as users get it.
//!
//! ```text
//! bin/zluda
//! lib/zluda/libcuda.so.1, libcudart.so.1[23] and their unversioned names
//! lib/zluda/libcublas*, libnvidia-ml*, bin/  cuBLAS, NVML and nvidia-smi
//! lib/zluda/libze_cpu.so, opencl/            the CPU device
//! lib/zluda/libzluda_audit.so, linker/       what `zluda run` puts under a program
//! lib/zluda/lineinfo/                        and in front of its NVRTC and nvJitLink
//! lib/zluda/selftest                         the cases of `zluda selftest`
//! ```

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::tools;

const PACKAGES: [&str; 9] = [
    "zluda",
    "cudart",
    "cublas",
    "nvml",
    "ze_cpu",
    "zluda_inject",
    "zluda_audit",
    "zluda_lineinfo",
    "zluda_tests",
];

/// A library that stands in for one of NVIDIA's. rustc cannot give a `cdylib` versioned symbols, so these
/// are static libraries that the C compiler links.
struct StandIn<'a> {
    soname: &'a str,
    archive: Option<&'a str>,
    /// The linker script that names and versions its symbols.
    exports: &'a str,
    needs: Option<&'a str>,
}

const NO_EXPORTS: &str = "VERSION { { local: *; }; }";

const STAND_INS: &[StandIn] = &[
    StandIn {
        soname: "libcuda.so.1",
        archive: Some("libcuda.a"),
        exports: "VERSION { { global: cu[A-Z]*; local: *; }; }",
        needs: None,
    },
    // A copy would have state of its own, and some package formats hold no symbolic links.
    StandIn { soname: "libcuda.so", archive: None, exports: NO_EXPORTS, needs: Some("libcuda.so.1") },
    StandIn {
        soname: "libcudart.so.12",
        archive: Some("libcudart.a"),
        exports: include_str!("../../ext/cudart/exports/libcudart.so.12.ld"),
        needs: Some("libcuda.so.1"),
    },
    StandIn {
        soname: "libcudart.so.13",
        archive: Some("libcudart.a"),
        exports: include_str!("../../ext/cudart/exports/libcudart.so.13.ld"),
        needs: Some("libcuda.so.1"),
    },
    StandIn {
        soname: "libcublas.so.12",
        archive: Some("libcublas.a"),
        exports: include_str!("../../ext/cublas/exports/libcublas.so.12.ld"),
        needs: Some("libcuda.so.1"),
    },
    StandIn {
        soname: "libcublas.so.13",
        archive: Some("libcublas.a"),
        exports: include_str!("../../ext/cublas/exports/libcublas.so.13.ld"),
        needs: Some("libcuda.so.1"),
    },
    StandIn {
        soname: "libcublasLt.so.12",
        archive: Some("libcublas.a"),
        exports: include_str!("../../ext/cublas/exports/libcublasLt.so.12.ld"),
        needs: Some("libcuda.so.1"),
    },
    StandIn {
        soname: "libcublasLt.so.13",
        archive: Some("libcublas.a"),
        exports: include_str!("../../ext/cublas/exports/libcublasLt.so.13.ld"),
        needs: Some("libcuda.so.1"),
    },
    StandIn {
        soname: "libnvidia-ml.so.1",
        archive: Some("libnvml.a"),
        exports: "VERSION { { global: nvml[A-Z]*; local: *; }; }",
        needs: None,
    },
];

/// Cargo's outputs that are staged as they are, and their folders.
const COPIES: [(&str, &str); 5] = [
    ("zluda", "bin"),
    ("nvidia-smi", "lib/zluda/bin"),
    ("selftest", "lib/zluda"),
    ("libze_cpu.so", "lib/zluda"),
    ("libzluda_audit.so", "lib/zluda"),
];

const LINKS: [(&str, &str); 7] = [
    ("lib/zluda/libcudart.so", "libcudart.so.12"),
    ("lib/zluda/libcublas.so", "libcublas.so.12"),
    ("lib/zluda/libcublasLt.so", "libcublasLt.so.12"),
    ("lib/zluda/libnvidia-ml.so", "libnvidia-ml.so.1"),
    ("lib/zluda/linker/ld", "../../../bin/zluda"),
    ("lib/zluda/linker/ld.bfd", "../../../bin/zluda"),
    ("lib/zluda/linker/ld.gold", "../../../bin/zluda"),
];

const CPU_RUNTIME: &str = "lib/zluda/opencl";

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

#[derive(clap::Args)]
pub struct BuildOptions {
    /// Build with optimisations
    #[arg(long)]
    release: bool,
}

#[derive(clap::Args)]
pub struct InstallOptions {
    /// The folder that gets bin/zluda and lib/zluda
    #[arg(value_name = "DIR")]
    pub destination: PathBuf,
    /// Install what `cargo xtask build` staged in this folder, instead of a new release build
    #[arg(long, value_name = "STAGE")]
    pub from: Option<PathBuf>,
    /// Leave out Intel's OpenCL CPU runtime, which the CPU device needs
    #[arg(long)]
    pub without_cpu_runtime: bool,
}

pub fn build_command(options: &BuildOptions) -> Result<()> {
    let stage = build(if options.release { Profile::Release } else { Profile::Debug })?;
    eprintln!("Staged in {}", stage.display());
    Ok(())
}

pub fn install_command(options: &InstallOptions) -> Result<()> {
    install(options)?;
    eprintln!("Installed {}", options.destination.join("bin/zluda").display());
    Ok(())
}

pub fn install(options: &InstallOptions) -> Result<()> {
    let stage = options.from.clone().map_or_else(|| build_our_own(Profile::Release), Ok)?;
    ensure!(stage.join("bin/zluda").exists(), "{} is no stage; run `cargo xtask build`", stage.display());
    copy_tree(&stage, &options.destination)?;
    if !options.without_cpu_runtime {
        copy_tree(&tools::OPENCL.fetch()?, &options.destination.join(CPU_RUNTIME))?;
    }
    Ok(())
}

/// Builds and stages the product, and returns the root of the stage.
pub fn build(profile: Profile) -> Result<PathBuf> {
    let (opencl, stage) = (tools::OPENCL.fetch()?, build_our_own(profile)?);
    let _lock = tools::cache::lock(&stage)?;
    replace(&stage.join(CPU_RUNTIME), |new| Ok(symlink(opencl, new)?))?;
    Ok(stage)
}

fn build_our_own(profile: Profile) -> Result<PathBuf> {
    let (name, flag) = match profile {
        Profile::Debug => ("debug", None),
        Profile::Release => ("release", Some("--release")),
    };
    let target = crate::checkout().join("target");
    let (built, stage) = (target.join(name), target.join("stage").join(name));

    let sh = crate::shell()?;
    let packages = PACKAGES.map(|package| format!("--package={package}"));
    cmd!(sh, "cargo build {flag...} {packages...} --target-dir {target}").quiet().run()?;

    let _lock = tools::cache::lock(&stage)?;
    for library in STAND_INS {
        // `c_api` gives each library this function, for `zluda doctor`.
        let exports = &library.exports.replace("global:", "global: zludaImplements_*;");
        link(&StandIn { exports, ..*library }, &built, &stage.join("lib/zluda"), profile)?;
    }
    link_shims(&built, &stage.join("lib/zluda/lineinfo"), profile)?;
    for (file, folder) in COPIES {
        let source = built.join(file);
        refresh(&stage.join(folder).join(file), Some(&source), |new| copy(&source, new))?;
    }
    for (link, target) in LINKS {
        replace(&stage.join(link), |new| Ok(symlink(target, new)?))?;
    }
    Ok(stage)
}

/// The shims of `zluda_lineinfo`. Each is linked with an empty library under the name by which it asks for NVIDIA's.
fn link_shims(built: &Path, folder: &Path, profile: Profile) -> Result<()> {
    for (library, function) in [("nvrtc", "nvrtcCompileProgram"), ("nvJitLink", "nvJitLinkCreate")] {
        for major in [12, 13] {
            let soname = &format!("lib{library}.so.{major}");
            let original = format!("{soname}.nvidia");
            link(
                &StandIn { soname: &original, archive: None, exports: NO_EXPORTS, needs: None },
                built,
                built,
                profile,
            )?;
            let exports = &format!(
                "{function} = zluda_{library}_{major};
                 VERSION {{ {soname} {{ global: {function}; __{function}_{major}_*; local: *; }}; }}"
            );
            let original = built.join(original);
            let shim =
                StandIn { soname, archive: Some("libzluda_lineinfo.a"), exports, needs: original.to_str() };
            link(&shim, built, folder, profile)?;
        }
    }
    Ok(())
}

fn link(library: &StandIn, built: &Path, folder: &Path, profile: Profile) -> Result<()> {
    let StandIn { soname, exports, .. } = library;
    let archive = library.archive.map(|archive| built.join(archive));
    let needed = library.needs.map(|needed| folder.join(needed));
    let strip = (profile == Profile::Release).then_some("-Wl,--strip-debug");
    refresh(&folder.join(soname), archive.as_deref(), |new| {
        let sh = crate::shell()?;
        sh.change_dir(built);
        sh.write_file(format!("{soname}.ld"), exports)?;
        let archive = archive.as_ref();
        // `nodelete`: our threads outlive `dlclose`. The old kind of run path comes before all others, so a
        // library always gets the libcuda beside it.
        let link = cmd!(
            sh,
            "cc -shared -o {new} -Wl,-soname,{soname} {strip...}
             -Wl,-z,nodelete,-z,defs,-z,noexecstack,-z,relro,-z,now,-Bsymbolic,--gc-sections
             -Wl,--disable-new-dtags,-rpath,$ORIGIN
             -Wl,--whole-archive {archive...} -Wl,--no-whole-archive {soname}.ld
             -Wl,--no-as-needed {needed...} -Wl,--as-needed -lm -ldl -lrt -pthread"
        );
        Ok(link.quiet().run()?)
    })
}

/// Makes `output` again if `input` or this file has changed. `output` takes their time, to tell next time.
fn refresh(output: &Path, input: Option<&Path>, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let modified = |path: &Path| {
        path.metadata().and_then(|data| data.modified()).with_context(|| format!("{}", path.display()))
    };
    let recipe = modified(&crate::checkout().join(file!()))?;
    let time = input.map(modified).transpose()?.map_or(recipe, |input| input.max(recipe));
    if modified(output).is_ok_and(|made| made == time) {
        return Ok(());
    }
    replace(output, |new| {
        make(new)?;
        Ok(File::open(new)?.set_modified(time)?)
    })
}

/// Has `make` write a file, then renames it to `path`, so that running programs keep the old one.
fn replace(path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let new = path.with_added_extension("new");
    let attempt = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        if new.symlink_metadata().is_ok() {
            fs::remove_file(&new)?;
        }
        make(&new)?;
        anyhow::Ok(fs::rename(&new, path)?)
    };
    attempt().with_context(|| format!("could not write {}", path.display()))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to)?;
    Ok(())
}

/// Relative links stay links. An absolute one leads out of the tree, and is left out.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    match fs::read_link(from) {
        Ok(target) if target.is_relative() => replace(to, |new| Ok(symlink(target, new)?)),
        Ok(_) => Ok(()),
        _ if from.is_dir() => fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            let hidden = name.as_encoded_bytes().starts_with(b".");
            if hidden { Ok(()) } else { copy_tree(&from.join(&name), &to.join(&name)) }
        }),
        _ => replace(to, |new| copy(from, new)),
    }
}
