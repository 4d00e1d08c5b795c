//! `cargo xtask dist`: the product as a tarball and as a wheel. Neither holds anything of Intel's or NVIDIA's.

use std::path::{self, PathBuf};

use anyhow::Result;
use xshell::cmd;

use crate::stage::{self, InstallOptions};

const DOCUMENTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

#[derive(clap::Args)]
pub struct Options {
    /// The folder that gets the two files [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Pack what `cargo xtask build` staged in this folder, instead of a new release build
    #[arg(long, value_name = "STAGE")]
    from: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let sh = crate::shell()?;
    let out =
        sh.create_dir(path::absolute(options.out_dir.unwrap_or(crate::target_folder().join("dist")))?)?;
    let (scratch, name) = (sh.create_temp_dir()?, concat!("zluda-", env!("CARGO_PKG_VERSION")));
    let (scratch, product) = (scratch.path(), scratch.path().join(name));
    stage::install(&InstallOptions {
        destination: product.clone(),
        from: options.from,
        without_cpu_runtime: true,
    })?;
    let built = cmd!(sh, "find {product}/bin {product}/lib -type f").read()?;
    let built = built.lines();
    cmd!(sh, "strip --strip-debug {built...}").quiet().run()?;

    let wheel = cmd!(sh, "python3 -m pip wheel --quiet --no-deps --wheel-dir {out} .");
    wheel.env("ZLUDA_WHEEL_FROM", &product).quiet().run()?;
    cmd!(sh, "cp --recursive {DOCUMENTS...} {product}").quiet().run()?;
    let tarball = out.join(format!("{name}-x86_64-linux.tar.gz"));
    cmd!(sh, "tar --create --gzip --owner=0 --group=0 --force-local --file {tarball} -C {scratch} {name}")
        .quiet()
        .run()?;
    eprintln!("Wrote the tarball and the wheel to {}", out.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_wheel_asks_for_the_cpu_runtime_that_is_tested() {
        let project: toml::Table = include_str!("../../pyproject.toml").parse().unwrap();
        let extra = project["project"]["optional-dependencies"]["cpu"].as_array().unwrap();
        let extra: Vec<_> = extra.iter().map(|package| package.as_str().unwrap()).collect();
        assert_eq!(extra, crate::tools::OPENCL_WHEELS);
    }
}
