//! The tool cache: folders that are filled once and shared by every checkout.

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

const MARK: &str = ".complete";

pub fn root() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = variable("ZLUDA_TOOLS")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("zluda-tools")))
        .or_else(|| Some(env::home_dir()?.join(".cache/zluda-tools")))
        .context("there is no home folder; set ZLUDA_TOOLS to a folder for the tool cache")?;
    let root = path::absolute(root)?;
    // conda-forge's gcc and NVIDIA's Makefiles split paths at spaces, and search paths split at colons.
    ensure!(
        !root.to_string_lossy().contains(|letter: char| letter.is_whitespace() || letter == ':'),
        "the tools cannot work from {}; set ZLUDA_TOOLS to a path without spaces or colons",
        root.display()
    );
    Ok(root)
}

/// The folder that `fill` makes from `recipe`. Another recipe gives another folder.
pub fn folder(name: &str, recipe: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = root()?.join(format!("{name}-{:.8}", blake3::hash(recipe.as_bytes()).to_hex().as_str()));
    fill_once(&folder, fill)?;
    Ok(folder)
}

/// Gives `fill` an empty folder, unless some run has filled it to the end.
///
/// Conda packages hold their own paths, so a folder is filled in place and then marked, not renamed.
pub fn fill_once(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let mark = folder.join(MARK);
    if mark.exists() {
        return Ok(());
    }
    let _lock = lock(folder)?;
    if mark.exists() {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("could not clear {}", folder.display()))?;
    }
    fs::create_dir(folder)?;
    fill(folder)?;
    Ok(fs::write(mark, "")?)
}

/// Removes the files that were put straight into `folder` after it was filled.
pub fn remove_later_files(folder: &Path) -> Result<()> {
    let mark = folder.ancestors().map(|folder| folder.join(MARK)).find(|mark| mark.exists());
    let filled = mark.context("the folder is not in the tool cache")?.metadata()?.modified()?;
    for entry in fs::read_dir(folder)? {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        if metadata.is_file() && metadata.modified()? > filled {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// Keeps other runs away from `folder` until the result is dropped or the process ends.
pub fn lock(folder: &Path) -> Result<File> {
    let path = folder.with_added_extension("lock");
    let file = fs::create_dir_all(folder.parent().unwrap_or(folder))
        .and_then(|()| File::create(&path))
        .with_context(|| {
            format!("could not write {}; set ZLUDA_TOOLS to a writable folder", path.display())
        })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another run to finish with {}", folder.display());
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;

    use anyhow::bail;

    use super::*;

    #[test]
    fn an_interrupted_fill_starts_again_from_nothing() {
        let root = xshell::Shell::new().unwrap().create_temp_dir().unwrap();
        let folder = root.path().join("tool");
        let interrupted = fill_once(&folder, |folder| {
            fs::write(folder.join("half"), "")?;
            bail!("interrupted")
        });
        assert!(interrupted.is_err());
        fill_once(&folder, |folder| Ok(fs::write(folder.join("whole"), "")?)).unwrap();
        assert!(folder.join("whole").exists() && !folder.join("half").exists());
    }

    #[test]
    fn concurrent_runs_fill_a_folder_once() {
        let root = xshell::Shell::new().unwrap().create_temp_dir().unwrap();
        let folder = root.path().join("tool");
        let fills = AtomicUsize::new(0);
        let fill = |folder: &Path| {
            fills.fetch_add(1, Ordering::Relaxed);
            thread::yield_now();
            Ok(fs::write(folder.join("whole"), "")?)
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    fill_once(&folder, fill).unwrap();
                    assert!(folder.join("whole").exists());
                });
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }
}
