//! hashcat's benchmark, which starts with a self-test. Its kernels come from NVRTC.

use std::os::unix::fs::symlink;

use anyhow::Result;

use super::debian::Packages;
use super::{Application, Report, Row, Trial};
use crate::tools::{self, Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "hashcat", check, slice: None };

const PACKAGES: Tool = Tool {
    name: "hashcat",
    source: Source::Debian {
        suite: "sid",
        component: "main",
        packages: &[
            "hashcat",
            "hashcat-data",
            "libc6",
            "libgcc-s1",
            "libstdc++6",
            "libminizip1t64",
            "libxxhash0",
            "zlib1g",
        ],
    },
    commands: Commands::NONE,
};

const MODES: [(u32, &str); 10] = [
    (0, "MD5"),
    (100, "SHA-1"),
    (1400, "SHA-256"),
    (1700, "SHA-512"),
    (1000, "NTLM"),
    (5600, "NetNTLMv2"),
    (500, "md5crypt"),
    (1800, "sha512crypt"),
    (3200, "bcrypt"),
    (22000, "WPA"),
];

const NOTES: &str =
    "It needs `libnvrtc.so` on the library path. Its hardware monitor finds no sensors, and says so.";

fn check(trial: &Trial) -> Result<Report> {
    Ok(Report {
        build: Packages::fetch(PACKAGES)?.describe("hashcat")? + ", with NVRTC 12.4",
        rows: MODES.iter().map(|&(mode, name)| row(trial, mode, name)).collect::<Result<_>>()?,
        notes: NOTES.into(),
    })
}

fn row(trial: &Trial, mode: u32, name: &str) -> Result<Row> {
    let mut packages = Packages::fetch(PACKAGES)?;
    // It takes the loader for itself, and so looks for its data, and keeps its cache, beside that.
    let sh = crate::shell()?;
    let folder = sh.create_dir(trial.folder.join(mode.to_string()))?;
    for data in sh.read_dir(packages.root.join("usr/share/hashcat"))? {
        symlink(&data, folder.join(data.file_name().unwrap_or_default()))?;
    }
    sh.copy_file(&packages.loader, folder.join("loader"))?;
    packages.loader = folder.join("loader");

    let nvrtc = tools::NVRTC_DEVELOPMENT.fetch()?.join("lib");
    let mut command = packages.command(trial, 900, "usr/bin/hashcat", &[&nvrtc])?;
    command.args(["-b", "-m", &mode.to_string()]);
    // A device that fails the self-test gets no benchmark.
    let outcome = trial.cold_and_warm(&mode.to_string(), &mut command);
    let outcome = outcome.inspect_err(|error| eprintln!("{name}: {error:#}")).ok();
    let passed = outcome
        .as_ref()
        .is_some_and(|(output, _)| output.contains("Speed.#") && !output.contains("self-test"));
    Ok(Row {
        command: format!("zluda run hashcat -b -m {mode}"),
        result: format!("{name} {} its self-test", if passed { "passes" } else { "does not pass" }),
        passed,
        times: outcome.map(|(_, times)| times),
    })
}
