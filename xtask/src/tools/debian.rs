//! Packages from the machine's own Debian mirror, unpacked without touching the system.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::run_on_stderr;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const VERSIONS: &str = "versions.txt";

pub fn is_this_system() -> bool {
    os_release("ID").as_deref() == Some("debian")
}

pub fn unpack(folder: &Path, suite: &str, component: &str, packages: &[&str]) -> Result<()> {
    let sh = Shell::new()?;
    let state = sh.create_dir(folder.join("apt"))?;
    sh.change_dir(&state);
    sh.create_dir("lists/partial")?;
    sh.write_file(
        "sources.list",
        format!("deb [signed-by={KEYRING}] {} {suite} {component}\n", mirror(&sh)?),
    )?;
    let settings = [
        format!("Dir::Etc::SourceList={}/sources.list", state.display()),
        format!("Dir::State::Lists={}/lists", state.display()),
        format!("Dir::Cache={}", state.display()),
        "Dir::Etc::SourceParts=-".into(),
        "Acquire::Languages=none".into(),
        // Run by root, apt would switch to a user who cannot reach the tool cache.
        "APT::Sandbox::User=root".into(),
    ];
    let options = &settings.map(|setting| format!("-o{setting}"));
    let packages = packages.iter().map(|package| format!("{package}/{suite}"));
    run_on_stderr(cmd!(sh, "apt-get {options...} update --error-on=any"))?;
    run_on_stderr(cmd!(sh, "apt-get {options...} download {packages...}"))?;

    let mut versions = String::new();
    for archive in crate::files_ending_in(&sh, ".", "deb")? {
        run_on_stderr(cmd!(sh, "dpkg-deb --extract {archive} {folder}"))?;
        versions += &(cmd!(sh, "dpkg-deb --show {archive}").read()? + "\n");
    }
    sh.write_file(folder.join(VERSIONS), versions)?;
    Ok(sh.remove_path(state)?)
}

/// The version of each package that was unpacked into `folder`.
pub fn recorded_versions(folder: &Path) -> Result<BTreeMap<String, String>> {
    let text = fs::read_to_string(folder.join(VERSIONS))?;
    let entries = text.lines().filter_map(|line| line.split_once('\t'));
    Ok(entries.map(|(package, version)| (package.into(), version.into())).collect())
}

/// The source from which apt takes this release's own packages.
fn mirror(sh: &Shell) -> Result<String> {
    let format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    let sources = cmd!(sh, "apt-get indextargets --no-release-info --format {format}").read()?;
    let codename = os_release("VERSION_CODENAME").unwrap_or_default();
    let suites = [&codename, "oldstable", "stable", "testing", "unstable", "sid"];
    let is_debian = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [uri, suite, "main"] if uri.contains("debian") && suites.contains(&suite) => Some(uri.to_owned()),
        _ => None,
    };
    sources.lines().find_map(is_debian).context("apt's sources name no Debian mirror; add one")
}

fn os_release(key: &str) -> Option<String> {
    let text = fs::read_to_string("/etc/os-release").ok()?;
    text.lines()
        .find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim_matches('"').to_owned()))
}
