//! The outside programs that the project uses, with their pinned versions.
//!
//! Each is fetched on first use into a folder of its own in the tool cache. None needs root.

pub mod cache;
mod conda;
mod debian;
mod pypi;

use std::env;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use self::debian::recorded_versions;

pub const CUDA: Tool = Tool {
    name: "cuda",
    source: Source::CondaForge(&[
        "cuda-version=12.4",
        "cuda-nvcc-impl=12.4.131",
        "cuda-nvcc-tools=12.4.131",
        "cuda-cccl=12.4.127",
        "cuda-cudart-dev=12.4.127",
        "cuda-cudart-static=12.4.127",
        "cuda-cuobjdump=12.4.127",
        "cuda-driver-dev=12.4.127",
        "cuda-profiler-api=12.4.127",
    ]),
    commands: Commands::All,
};

/// Where conda-forge's CUDA packages keep `include` and `lib`.
pub const CUDA_TARGET: &str = "targets/x86_64-linux";

/// The toolkit of the next major version, with its run-time compiler and linker. It stays off `PATH`.
pub const CUDA_13: Tool = Tool {
    name: "cuda-13",
    source: Source::CondaForge(&[
        "cuda-version=13.2",
        "cuda-nvcc-impl=13.2.51",
        "cuda-nvcc-tools=13.2.51",
        "cuda-cccl=13.2.27",
        "cuda-cudart-dev=13.2.51",
        "cuda-driver-dev=13.2.51",
        "cuda-nvrtc=13.2.51",
        "cuda-profiler-api=13.2.20",
        "libnvjitlink=13.2.51",
    ]),
    commands: Commands::NONE,
};

/// The headers from which the bindings are generated: the last of CUDA 12.
pub const HEADERS_12: Tool = Tool {
    name: "headers-12",
    source: Source::PyPi(&[
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cuda-nvcc-cu12==12.9.86",
        "nvidia-cuda-profiler-api-cu12==12.9.79",
    ]),
    commands: Commands::NONE,
};

/// And those of the version that libcuda reports.
pub const HEADERS_13: Tool = Tool {
    name: "headers-13",
    source: Source::PyPi(&[
        "nvidia-cuda-runtime==13.5.76",
        "nvidia-cuda-crt==13.5.79",
        "nvidia-cuda-profiler-api==13.5.76",
    ]),
    commands: Commands::NONE,
};

/// What `zluda run` adds to nvcc's flags, for builds that must not depend on our own code.
pub const NVCC_FLAGS: [&str; 3] = ["-cudart", "shared", "-lineinfo"];

/// nvcc 12.4 refuses gcc above 13, and the headers of recent C libraries. This compiler puts its own `lib`
/// on every program's run path, so it must not share a folder with NVIDIA's libcudart.
pub const GCC: Tool = Tool {
    name: "gcc",
    source: Source::CondaForge(&[
        "gcc_impl_linux-64=12.4.0",
        "gxx_impl_linux-64=12.4.0",
        "sysroot_linux-64=2.34",
    ]),
    commands: Commands::Only(&[("gcc", "x86_64-conda-linux-gnu-gcc"), ("g++", "x86_64-conda-linux-gnu-g++")]),
};

pub const NVRTC: Tool =
    Tool { name: "nvrtc", source: Source::CondaForge(&["cuda-nvrtc=12.4.127"]), commands: Commands::NONE };

/// Releases before 12.5 start only on NVIDIA's driver.
pub const NVJITLINK: Tool = Tool {
    name: "nvjitlink",
    source: Source::CondaForge(&["libnvjitlink=12.6.85"]),
    commands: Commands::NONE,
};

/// cuBLAS's headers, and the stubs that programs link with. NVIDIA's library itself is not needed.
pub const CUBLAS: Tool = Tool {
    name: "cublas",
    source: Source::CondaForgeAlone(&["libcublas-dev=12.4.5.8"]),
    commands: Commands::NONE,
};

/// The same of cuBLAS and NVML in CUDA 13.
pub const LIBRARIES_13: Tool = Tool {
    name: "libraries-13",
    source: Source::CondaForgeAlone(&["libcublas-dev=13.3.0.5", "cuda-nvml-dev=13.2.51"]),
    commands: Commands::NONE,
};

/// The host BLAS that our cuBLAS is checked against.
pub const OPENBLAS: Tool =
    Tool { name: "openblas", source: Source::CondaForge(&["openblas=0.3.34"]), commands: Commands::NONE };

/// The OpenCL BLAS that our cuBLAS is timed beside.
pub const CLBLAST: Tool = Tool {
    name: "clblast",
    source: Source::CondaForgeAlone(&["clblast=1.5.2", "ocl-icd"]),
    commands: Commands::NONE,
};

pub const CLANG: Tool = Tool {
    name: "clang",
    source: Source::CondaForge(&["clang-19=19.1.7", "libclang=19.1.7"]),
    commands: Commands::Only(&[("clang", "clang-19")]),
};

pub const CMAKE: Tool = Tool {
    name: "cmake",
    source: Source::CondaForge(&["cmake=3.31.8"]),
    commands: Commands::Only(&[("cmake", "cmake")]),
};

pub const SPIRV_TOOLS: Tool = Tool {
    name: "spirv-tools",
    source: Source::CondaForge(&["spirv-tools=2026.4"]),
    commands: Commands::Only(&[
        ("spirv-val", "spirv-val"),
        ("spirv-dis", "spirv-dis"),
        ("spirv-as", "spirv-as"),
    ]),
};

/// The loader and its validation layer. Later builds do not load beside Debian 12's libstdc++.
pub const LEVEL_ZERO: Tool =
    Tool { name: "level-zero", source: Source::CondaForge(&["level-zero=1.21.2"]), commands: Commands::NONE };

pub const OPENCL_WHEELS: &[&str] =
    &["intel-opencl-rt==2026.2.1", "intel-cmplr-lib-rt==2026.2.1", "tbb==2023.2.0"];

/// Intel's OpenCL CPU runtime as one flat folder. PyPI's build, unlike conda-forge's, loads beside
/// Debian 12's libstdc++.
pub const OPENCL: Tool = Tool {
    name: "opencl",
    source: Source::PyPiLibraries {
        wheels: OPENCL_WHEELS,
        files: &[
            "cl.cfg",
            "clbltfn*.rtl",
            "cllibrary*",
            "libcommon_clang.so.*",
            "libimf.so",
            "libintelocl.so",
            "libintlc.so.5",
            "libirng.so",
            "libocl_svml_*.so",
            "libsvml.so",
            "libtbb.so.12",
            "libtbbmalloc.so.2",
        ],
    },
    commands: Commands::NONE,
};

/// NVIDIA's samples for CUDA 12.4, the release that this suite of Debian carries.
pub const SAMPLES: Tool = Tool {
    name: "cuda-samples",
    source: Source::Debian { suite: "trixie", component: "contrib", packages: &["nvidia-cuda-samples"] },
    commands: Commands::NONE,
};

/// What the samples that use NVRTC are built with.
pub const NVRTC_DEVELOPMENT: Tool = Tool {
    name: "nvrtc-dev",
    source: Source::CondaForge(&["cuda-nvrtc-dev=12.4.127"]),
    commands: Commands::NONE,
};

/// What the graphics samples link, even to run without a window.
pub const OPENGL: Tool = Tool {
    name: "opengl",
    source: Source::CondaForge(&["libgl-devel=1.7.0", "libglu=9.0.3", "freeglut=3.2.2"]),
    commands: Commands::NONE,
};

/// Intel's GPU driver with the C library that it was built for. Debian unstable drops old versions, so
/// these cannot be pinned: `versions.txt` in the folder records what was fetched.
pub const INTEL_GPU: Tool = Tool {
    name: "intel-gpu",
    source: Source::Debian {
        suite: "sid",
        component: "main",
        packages: &[
            "libze-intel-gpu1",
            "intel-ocloc",
            "libze1",
            "libze-dev",
            "libigc2",
            "libigdfcl2",
            "libigdgmm12",
            "libc6",
            "libstdc++6",
            "libgcc-s1",
            "zlib1g",
            "libzstd1",
        ],
    },
    commands: Commands::NONE,
};

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    pub source: Source,
    pub commands: Commands,
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    CondaForge(&'static [&'static str]),
    /// Without their dependencies.
    CondaForgeAlone(&'static [&'static str]),
    PyPi(&'static [&'static str]),
    /// The native libraries inside wheels; `files` are names with at most one `*`.
    PyPiLibraries {
        wheels: &'static [&'static str],
        files: &'static [&'static str],
    },
    Debian {
        suite: &'static str,
        component: &'static str,
        packages: &'static [&'static str],
    },
}

/// What a tool adds to `PATH`.
#[derive(Clone, Copy, Debug)]
pub enum Commands {
    /// Its whole `bin`.
    All,
    /// These commands, each with its file in `bin`. The rest of `bin` would hide the system's programs.
    Only(&'static [(&'static str, &'static str)]),
}

impl Commands {
    pub const NONE: Self = Self::Only(&[]);
}

impl Tool {
    /// The tool's folder, filled if this is its first use.
    pub fn fetch(&self) -> Result<PathBuf> {
        cache::folder(self.name, &format!("{:?} {:?}", self.source, self.commands), |folder| {
            eprintln!("Fetching {} into {}", self.name, folder.display());
            self.install(folder)
        })
        .with_context(|| format!("could not fetch {}", self.name))
    }

    /// Like `fetch`, but where the tool cannot be had, says why. With `CI` set that is an error.
    pub fn fetch_or_skip(&self) -> Result<Option<PathBuf>> {
        if !matches!(self.source, Source::Debian { .. }) || debian::is_this_system() {
            return self.fetch().map(Some);
        }
        let reason = format!("{} comes from a Debian mirror, and this system is not Debian", self.name);
        ensure!(env::var_os("CI").is_none(), "{reason}; with CI set, nothing may be skipped");
        eprintln!("Skipping what needs it: {reason}");
        Ok(None)
    }

    fn install(&self, folder: &Path) -> Result<()> {
        match self.source {
            Source::CondaForge(packages) => conda::install(folder, packages, true)?,
            Source::CondaForgeAlone(packages) => conda::install(folder, packages, false)?,
            Source::PyPi(packages) => pypi::install(folder, packages)?,
            Source::PyPiLibraries { wheels, files } => pypi::unpack_libraries(folder, wheels, files)?,
            Source::Debian { suite, component, packages } => {
                debian::unpack(folder, suite, component, packages)?
            }
        }
        if let Commands::Only(commands) = self.commands {
            for (command, file) in commands {
                let links = self.command_folder(folder);
                fs::create_dir_all(&links)?;
                symlink(Path::new("../bin").join(file), links.join(command))?;
            }
        }
        Ok(())
    }

    fn command_folder(&self, folder: &Path) -> PathBuf {
        folder.join(match self.commands {
            Commands::All => "bin",
            Commands::Only(_) => "commands",
        })
    }
}

/// `PATH` with the commands of `tools` in front.
pub fn path_with(tools: &[Tool]) -> Result<OsString> {
    let ours =
        tools.iter().map(|tool| Ok(tool.command_folder(&tool.fetch()?))).collect::<Result<Vec<_>>>()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let others = env::split_paths(&inherited).filter(|folder| !ours.contains(folder));
    Ok(env::join_paths(ours.iter().cloned().chain(others))?)
}

/// Runs an installer with its progress on stderr, since stdout may be going to a shell's `eval`.
fn run_on_stderr(command: xshell::Cmd) -> Result<()> {
    let text = command.to_string();
    let status = Command::from(command)
        .stdout(io::stderr())
        .status()
        .with_context(|| format!("could not run `{text}`"))?;
    ensure!(status.success(), "`{text}` ended with {status}");
    Ok(())
}
