//! Puts a shim in front of NVRTC and nvJitLink. `zluda_lineinfo` describes the shims.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use crate::names::{self, Library, SHIMMED};

/// A shim asks for NVIDIA's library by its own soname and this.
const SUFFIX: &[u8] = b".nvidia";

struct Shim {
    path: OnceLock<Option<CString>>,
    /// The file for which the loader was last given the shim. It may only have been probing.
    found: Mutex<Option<PathBuf>>,
    /// The file that the shim has been loaded with.
    original: OnceLock<CString>,
}

static SHIMS: [Shim; SHIMMED.len()] =
    [const { Shim { path: OnceLock::new(), found: Mutex::new(None), original: OnceLock::new() } }; _];

/// What the loader is to open in place of `asked`, if it concerns a shim.
pub fn redirect(asked: &[u8]) -> Option<&'static CStr> {
    if let Some(soname) = asked.strip_suffix(SUFFIX) {
        return SHIMS[SHIMMED.iter().position(|library| library.soname.as_bytes() == soname)?].original();
    }
    // A bare name comes back with each folder that the loader tries, so the loader finds the program's copy.
    if !asked.contains(&b'/') {
        return None;
    }
    names::matching(SHIMMED, asked).next()?;
    let asked = Path::new(OsStr::from_bytes(asked));
    let file = asked.canonicalize().ok()?;
    let index = [asked, &file]
        .into_iter()
        .find_map(|path| names::sole_match(SHIMMED, path.as_os_str().as_bytes()))?;
    SHIMS[index].stand_before(&SHIMMED[index], asked, &file)
}

impl Shim {
    /// A shim serves one copy of its library. The program gets any other copy as it is.
    fn stand_before(&'static self, library: &Library, asked: &Path, file: &Path) -> Option<&'static CStr> {
        match self.original.get() {
            Some(original)
                if Path::new(OsStr::from_bytes(original.to_bytes())).canonicalize().ok()? != file =>
            {
                return None;
            }
            Some(_) => {}
            None => *self.found.lock().ok()? = Some(asked.to_owned()),
        }
        self.path.get_or_init(|| crate::beside_us(&format!("lineinfo/{}", library.soname))).as_deref()
    }

    fn original(&'static self) -> Option<&'static CStr> {
        let found = std::path::absolute(self.found.lock().ok()?.as_ref()?).ok()?;
        // The loader gives out a loaded library by its path without asking us, so spell that as no program does.
        let path =
            CString::new(found.parent()?.join(".").join(found.file_name()?).into_os_string().into_vec())
                .ok()?;
        Some(self.original.get_or_init(|| path))
    }
}
