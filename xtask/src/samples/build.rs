//! Builds samples with their own Makefiles. The results hold nothing of ours, so they stay in the
//! tool cache.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::list::{Library, Sample};
use crate::stage::{self, Profile};
use crate::tools::{self, cache};

const ARCHITECTURE: &str = "SMS=80";

pub struct Builder {
    sources: PathBuf,
    /// A copy of the sources' tree, filled one sample at a time.
    pub root: PathBuf,
}

impl Builder {
    pub fn new(package: &Path) -> Result<Self> {
        let sources = package.join("usr/share/doc/nvidia-cuda-toolkit/examples");
        let recipe = format!(
            "{:?}",
            (package, tools::CUDA.fetch()?, tools::GCC.fetch()?, tools::NVCC_FLAGS, ARCHITECTURE)
        );
        let root = cache::folder("built-samples", &recipe, |root| {
            Ok(symlink(sources.join("Common"), root.join("Common"))?)
        })?;
        Ok(Self { sources, root })
    }

    /// The path of the sample's program, built if this is its first use.
    pub fn build(&self, sample: &Sample) -> Result<PathBuf> {
        let relative = sample.cmake_project.as_ref().unwrap_or(&sample.path);
        let folder = self.root.join(if sample.is_debug { "DebugSamples" } else { "Samples" }).join(relative);
        let programs =
            if sample.cmake_project.is_some() { folder.join("install/bin") } else { folder.clone() };
        let program = programs.join(sample.program());
        cache::fill_once(&folder, |folder| {
            let start = Instant::now();
            let sh = Shell::new()?;
            let sources = self.sources.join("Samples").join(relative).join(".");
            cmd!(sh, "cp --recursive {sources} {folder}").quiet().run()?;
            let log = folder.join("build.log");
            make(sample, folder, &log).with_context(|| format!("the build failed; see {}", log.display()))?;
            ensure!(program.exists(), "its Makefile waived it; see {}", log.display());
            eprintln!("Built {} in {:.1} s", sample.label(), start.elapsed().as_secs_f64());
            Ok(())
        })?;
        Ok(program)
    }
}

fn make(sample: &Sample, folder: &Path, log: &Path) -> Result<()> {
    let mut commands = vec![tools::CUDA, tools::GCC];
    commands.extend(sample.cmake_project.as_ref().map(|_| tools::CMAKE));
    let mut cuda = tools::CUDA.fetch()?;
    let log = File::create(log)?;
    let mut make = Command::new("make");
    let mut flags = Vec::new();
    if sample.static_runtime {
        make = Command::new(stage::build(Profile::Debug)?.join("bin/zluda"));
        make.args(["run", "make"]);
    } else {
        flags.extend(tools::NVCC_FLAGS.map(String::from));
    }
    if let Some(library) = sample.library {
        let (tool, inside) = library.place();
        let root = tool.fetch()?.join(inside);
        let (headers, binaries) = (root.join("include"), root.join("lib"));
        flags.push(format!("-I{} -L{1} -Xlinker -rpath={1}", headers.display(), binaries.display()));
        // The Makefiles waive a sample unless they find what it needs by these means.
        match library {
            Library::Cublas => flags.push(format!("-L{}/stubs", binaries.display())),
            Library::Nvrtc => {
                make.arg("NVCC=nvcc");
                cuda.push(tools::CUDA_TARGET);
            }
            Library::OpenGl => _ = make.env("DFLT_PATH", binaries).env("HEADER_SEARCH_PATH", headers),
        }
    }
    let status = make
        .arg(ARCHITECTURE)
        .args(sample.is_debug.then_some("dbg=1"))
        .current_dir(folder)
        .env("PATH", tools::path_with(&commands)?)
        .env("NVCC_APPEND_FLAGS", flags.join(" "))
        .env("CUDA_PATH", &cuda)
        .env("CUDA_HOME", &cuda)
        .stdout(log.try_clone()?)
        .stderr(log)
        .status()
        .context("could not run make")?;
    ensure!(status.success(), "make ended with {status}");
    Ok(())
}
